"""Copies of standard input and other pipes, which can be read again and again."""

import errno
import os
import shutil
import sys
import tempfile
import weakref
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

from fastbow.storage.atomic import naming_the_folder
from fastbow.storage.locations import StrPath

STDIN_NAME = "standard input"
_PREFIX, _SUFFIX = "fastbow-", ".pipe"


class PipeCopy:
    """A temporary file that lasts as long as this object. ``pipe`` is None for standard input."""

    def __init__(self, pipe: str | None) -> None:
        if pipe is None and sys.stdin is None:
            raise OSError(errno.EBADF, "It is closed", STDIN_NAME)
        remove_abandoned_copies(folder := tempfile.gettempdir())
        with (
            nullcontext(sys.stdin.buffer) if pipe is None else open(pipe, "rb") as source,
            naming_the_folder(folder),
        ):
            handle, self.path = tempfile.mkstemp(_SUFFIX, _PREFIX)
            weakref.finalize(self, _delete, handle, self.path, os.getpid())
            with open(handle, "wb", closefd=False) as copy:
                with suppress(OSError):
                    _lock(copy)
                shutil.copyfileobj(source, copy)


def remove_abandoned_copies(folder: StrPath) -> None:
    """Delete those of killed processes. A copy is locked before anything is written to it."""
    for path in Path(folder).glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size:
                with open(path, "r+b") as file:
                    _lock(file)
                path.unlink()


def _lock(file: IO[bytes]) -> None:
    # Windows needs no lock, as it deletes no file that is open.
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _delete(handle: int, path: str, owner: int) -> None:
    os.close(handle)
    if os.getpid() == owner:
        Path(path).unlink(missing_ok=True)
