"""Drafts, locks and temporary files, so that no failure, kill or second writer spoils a file."""

import errno
import os
import shutil
import stat
import sys
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from fastbow.errors import NamesParameters, Parameter
from fastbow.storage import locations
from fastbow.storage.locations import StrPath

DRAFT_SUFFIX = ".fastbow-draft"
_COPY_PREFIX, _COPY_SUFFIX = "fastbow-", ".pipe"

#: A path, an open stream, or None for a stream that is closed or a path that was not given.
File = StrPath | TextIO | None


def check_writable(path: StrPath) -> None:
    """Raise the error that writing to ``path`` would, before any work is done."""
    place = locations.place_of(path)
    if locations.is_folder(place.name):
        raise IsADirectoryError(errno.EISDIR, "It is a folder", str(place.name))
    place.check_writable()


def refuse_overwriting(
    output: File, inputs: Iterable[File], role: str = "part of the input"
) -> None:
    if (identity := _file_identity(output)) and identity in map(_file_identity, inputs):
        name = "Standard output" if output is sys.stdout else locations.located(cast(str, output))
        raise ValueError(f"{name} is {role}. Choose another output.")


def _file_identity(file: File) -> tuple[int, int] | str | None:
    """Only a regular file has one, since a terminal or a socket may be both read and written."""
    if isinstance(file, str | os.PathLike):
        file = locations.canonical(locations.container_of(file))
        if locations.is_remote(file):
            return file
    with suppress(OSError, ValueError, AttributeError):
        if file is not None:
            status = os.stat(file if isinstance(file, str) else file.fileno())
            return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a draft file that takes the place of ``path`` only once the block has finished."""
    check_writable(path := locations.located(path))
    name = os.path.basename(locations.canonical(path))
    draft = f".{name[:50]}.{os.urandom(6).hex()}{DRAFT_SUFFIX}"
    place = locations.place_of(path)
    with open(path, "wb") if locations.is_pipe(path) else place.replacing(draft) as file:
        yield file


@contextmanager
def locked(folder: StrPath) -> Iterator[None]:
    """Refuse other jobs in ``folder``. The system drops the lock if this process is killed."""
    folder = locations.located(folder)
    with ExitStack() as stack:
        try:
            if locations.is_remote(folder):
                # An object store has no lock that would end with a killed process.
                pass
            elif sys.platform == "win32":
                # Windows cannot lock a folder, but it deletes this file once it is closed.
                flags = os.O_CREAT | os.O_EXCL | os.O_TEMPORARY
                stack.callback(os.close, os.open(Path(folder, ".fastbow-lock"), flags))
            else:
                stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
                _lock(handle)
                # Closing is not enough if a forked child has a copy of the handle.
                stack.callback(_lock, handle, releases=True)
        except (BlockingIOError, FileExistsError):
            raise ValueError(f"Another job is writing {folder}. Choose another folder.") from None
        except OSError as error:
            warnings.warn(f"{folder} cannot be locked against other jobs: {error}", stacklevel=3)
        yield


def _lock(handle: int, *, releases: bool = False) -> None:
    """On Windows this does nothing, since no file that is open can be deleted there."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(handle, fcntl.LOCK_UN if releases else fcntl.LOCK_EX | fcntl.LOCK_NB)


class _TemporaryFolderError(NamesParameters, OSError):
    def __init__(self, *pieces: str | Parameter) -> None:
        # OSError's own constructor would take the pieces for a number, a text and a file.
        self.args = pieces


@contextmanager
def naming_the_folder(folder: str) -> Iterator[None]:
    """Add advice to an error in a job's temporary folder, such as a full disk."""
    try:
        yield
    except OSError as error:
        advice = f"{folder}: {error.strerror}. Name another folder for temporary files with "
        named = _TemporaryFolderError(advice, Parameter("temp_dir", ...), " or TMPDIR.")
        named.errno, named.filename = error.errno, folder
        raise named from error


class PipeCopy:
    """A temporary file that holds what a pipe gave, and lasts as long as this object."""

    def __init__(self, pipe: BinaryIO) -> None:
        remove_abandoned_copies(folder := tempfile.gettempdir())
        try:
            handle, self.path = tempfile.mkstemp(_COPY_SUFFIX, _COPY_PREFIX)
            weakref.finalize(self, _delete, handle, self.path, os.getpid())
            with suppress(OSError):
                _lock(handle)
            with open(handle, "wb", closefd=False) as copy:
                shutil.copyfileobj(pipe, copy)
        except OSError as error:
            advice = "Name another folder for temporary files with TMPDIR"
            raise OSError(error.errno, f"{error.strerror}. {advice}", folder) from error


def remove_abandoned_copies(folder: StrPath) -> None:
    """Delete the pipe copies of killed processes. A live one is locked before it gets any data."""
    for path in Path(folder).glob(f"{_COPY_PREFIX}*{_COPY_SUFFIX}"):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size:
                with open(path, "r+b") as file:
                    _lock(file.fileno())
                path.unlink()


def _delete(handle: int, path: str, owner: int) -> None:
    os.close(handle)
    if os.getpid() == owner:
        Path(path).unlink(missing_ok=True)
