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
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

from fastbow.storage import locations
from fastbow.storage.locations import StrPath

DRAFT_SUFFIX = ".fastbow-draft"


def check_writable(path: StrPath) -> None:
    """Raise the error that writing to ``path`` would, before any work is done."""
    if (found := locations.status(path)) and found.is_folder:
        raise IsADirectoryError(errno.EISDIR, "It is a folder", os.fspath(path))
    if locations.is_remote(path):
        locations.check_bucket(str(path))
        return
    folder = Path(os.path.realpath(path)).parent
    if not os.path.exists(path) and not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist", os.fspath(path))
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


def refuse_overwriting(output: Any, inputs: Iterable[Any], role: str = "part of the input") -> None:
    """Raise if ``output`` is one of ``inputs``. Each is a path, an open stream or None."""
    if (identity := _file_identity(output)) and identity in map(_file_identity, inputs):
        name = "Standard output" if output is sys.stdout else os.fspath(output)
        raise ValueError(f"{name} is {role}. Choose another output.")


def _file_identity(file: Any) -> tuple[int, int] | str | None:
    """Only a regular file has one, since a terminal or a socket may be both read and written."""
    if locations.is_remote(file) and locations.is_remote(file := locations.canonical(file)):
        return file
    try:
        status = os.stat(file.fileno() if hasattr(file, "fileno") else file)
    except (OSError, TypeError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a draft file that takes the place of ``path`` only once the block has finished."""
    check_writable(path)
    if locations.is_remote(path):
        with tempfile.TemporaryFile() as file:
            yield file
            _upload_whole(file, str(path))
        return
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device cannot be replaced, and has no contents to lose.
        with open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(_draft_name(target.name))
    try:
        with open(draft, "xb") as file:
            with suppress(OSError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _draft_name(name: str) -> str:
    return f".{name[:50]}.{os.urandom(6).hex()}{DRAFT_SUFFIX}"


def _upload_whole(file: BinaryIO, url: str) -> None:
    file.seek(0)
    if locations.has_atomic_uploads(url):
        locations.upload(file, url)
        return
    folder, _, name = url.rpartition("/")
    draft = f"{folder}/{_draft_name(name)}"
    try:
        locations.upload(file, draft)
        locations.move(draft, url)
    except BaseException as error:
        with suppress(OSError):
            locations.remove(draft)
        if isinstance(error, OSError):
            error.filename = url
        raise


@contextmanager
def locked(folder: StrPath) -> Iterator[None]:
    """Refuse other jobs in ``folder``. The system drops the lock if this process is killed."""
    if locations.is_remote(folder):
        # An object store has no lock that would end with a killed process.
        yield
        return
    with ExitStack() as stack:
        try:
            if sys.platform == "win32":
                # Windows cannot lock a folder, but it deletes this file once it is closed.
                flags = os.O_CREAT | os.O_EXCL | os.O_TEMPORARY
                stack.callback(os.close, os.open(Path(folder, ".fastbow-lock"), flags))
            else:
                import fcntl

                stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Closing is not enough if a forked child has a copy of the handle.
                stack.callback(fcntl.flock, handle, fcntl.LOCK_UN)
        except (BlockingIOError, FileExistsError):
            raise ValueError(f"Another job is writing {folder}. Choose another folder.") from None
        except OSError as error:
            warnings.warn(f"{folder} cannot be locked against other jobs: {error}", stacklevel=3)
        yield


@contextmanager
def naming_the_folder(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Name another folder for temporary files with --temp-dir, temp_dir= or TMPDIR"
        raise OSError(error.errno, f"{error.strerror}. {advice}", folder) from error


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
