"""Paths on this machine and URLs such as ``s3://bucket/key``, behind the same few functions."""

import errno
import io
import os
import re
import shutil
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

StrPath = str | os.PathLike[str]

# A scheme has at least two letters, so that a Windows drive is not one.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://([^/]*)/?(.*)", re.S)
_PYARROW_SCHEMES = ("s3", "gs", "gcs", "hdfs", "viewfs", "file")
_SYNONYMS = {"gcs": "gs", "s3a": "s3"}
_BUFFER_SIZE = 1 << 18


class Status(NamedTuple):
    size: int
    #: In nanoseconds, if the store tells.
    modified: int | None
    is_folder: bool


def is_remote(path: Any) -> bool:
    return isinstance(path, str) and _URL.match(path) is not None


def absolute(path: StrPath) -> str:
    return str(path) if is_remote(path) else os.path.abspath(path)


def canonical(path: StrPath) -> str:
    """One spelling for each place: a URL, or the real path if it is on this machine."""
    if not isinstance(path, str) or not (parts := _URL.match(path)):
        return os.path.realpath(path)
    scheme, rest = parts[1].lower(), "/".join(filter(None, parts[3].split("/")))
    if scheme in ("file", "local"):
        return os.path.realpath(f"/{rest}")
    return f"{_SYNONYMS.get(scheme, scheme)}://{parts[2].rpartition('@')[2]}/{rest}"


def check_bucket(url: str) -> None:
    parts = _URL.match(url)
    if parts and has_atomic_uploads(url):
        try:
            is_missing = status(f"{parts[1]}://{parts[2]}") is None
        except OSError:
            # One may be allowed to write to a bucket, but not to ask about it.
            return
        if is_missing:
            raise FileNotFoundError(errno.ENOENT, "Its bucket does not exist", url)


def joined(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if is_remote(folder) else os.path.join(folder, name)


def status(path: StrPath) -> Status | None:
    """None if there is nothing at the path."""
    if not is_remote(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            found = os.stat(path)
            return Status(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))
        return None
    with _store_of(path) as (store, inner):
        found = store.get_file_info(inner)
    if found.type.name == "NotFound":
        return None
    return Status(found.size or 0, found.mtime_ns, not found.is_file)


def size_of(path: StrPath) -> int:
    if (found := status(path)) is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    return found.size


def remote_files(folder: str, *, is_recursive: bool = True) -> list[str]:
    """The files under a URL, relative to it."""
    from pyarrow.fs import FileSelector

    with _store_of(folder) as (store, inner):
        found = store.get_file_info(FileSelector(inner, True, is_recursive))
    start = len(inner.strip("/"))
    return [each.path.lstrip("/")[start:].lstrip("/") for each in found if each.is_file]


def names_in(folder: str) -> list[str]:
    return remote_files(folder, is_recursive=False) if is_remote(folder) else os.listdir(folder)


def open_bytes(path: StrPath) -> io.BufferedReader:
    if not is_remote(path):
        return open(path, "rb")
    return io.BufferedReader(_RemoteFile(open_arrow(path)), _BUFFER_SIZE)


def open_arrow(path: StrPath) -> Any:
    """A file that pyarrow reads without holding the GIL."""
    import pyarrow as pa

    if not is_remote(path):
        return pa.OSFile(os.fspath(path))
    size_of(path)
    with _store_of(path) as (store, inner):
        return store.open_input_file(inner)


def has_atomic_uploads(url: str) -> bool:
    """In an object store, a file appears only once its upload is complete."""
    with _store_of(url) as (store, _):
        return store.type_name in ("s3", "gcs")


def upload(file: BinaryIO, url: str) -> None:
    def send() -> None:
        with _store_of(url) as (store, inner), store.open_output_stream(inner, None) as stream:
            shutil.copyfileobj(file, stream, 32 * _BUFFER_SIZE)

    # pyarrow would complete an upload that Ctrl-C had cut short, and that reaches no other thread.
    with ThreadPoolExecutor(1, "fastbow") as pool:
        pool.submit(send).result()


def move(url: str, new_url: str) -> None:
    with _store_of(url) as (_, old), _store_of(new_url) as (store, new):
        store.move(old, new)


def make_folder(path: str) -> None:
    if not is_remote(path):
        Path(path).mkdir(parents=True, exist_ok=True)
    # In an object store, a folder is only the start of some names.
    elif not has_atomic_uploads(path):
        with _store_of(path) as (store, inner):
            store.create_dir(inner)


def remove(path: str) -> None:
    if not is_remote(path):
        Path(path).unlink(missing_ok=True)
    elif status(path) is not None:
        with _store_of(path) as (store, inner):
            store.delete_file(inner)


class _RemoteFile(io.RawIOBase):
    """Lets the standard library buffer one of pyarrow's files."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(buffer)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def close(self) -> None:
        self._file.close()
        super().close()


@contextmanager
def _store_of(url: Any) -> Iterator[tuple[Any, str]]:
    """A pyarrow file system, and the path within it. An error in the block gets the URL."""
    parts = _URL.match(url)
    assert parts is not None
    scheme, host, rest = parts[1].lower(), parts[2], parts[3].rstrip("/")
    try:
        if scheme not in _PYARROW_SCHEMES:
            yield _fsspec_store(url)
            return
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        store, root = _pyarrow_store(scheme, host, endpoint)
        yield store, f"{root.rstrip('/')}/{rest}" if rest else root
    except OSError as error:
        if error.filename is not None:
            raise
        cause = error.strerror or str(error) or type(error).__name__
        raise OSError(error.errno or errno.EIO, cause.rstrip("."), url) from error


@lru_cache(maxsize=16)
def _pyarrow_store(scheme: str, host: str, endpoint: str | None) -> tuple[Any, str]:
    from pyarrow import fs

    if scheme != "s3" or endpoint is None:
        return fs.FileSystem.from_uri(f"{scheme}://{host}/")
    # Given only the URL, pyarrow may ask Amazon for the region of a bucket that is elsewhere.
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return fs.S3FileSystem(endpoint_override=endpoint, region=region), host


def _fsspec_store(url: str) -> tuple[Any, str]:
    from pyarrow import fs

    try:
        import fsspec
    except ImportError as error:
        raise ImportError(f"To open {url}, pip install fsspec.") from error
    store, inner = fsspec.url_to_fs(url)
    return fs.PyFileSystem(fs.FSSpecHandler(store)), inner
