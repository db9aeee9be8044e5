"""Paths on this machine and URLs such as ``s3://bucket/key``, behind the same few functions.

Every URL goes to one of pyarrow's file systems, which `_store_of` chooses. Paths go to the standard
library, which loads faster and knows links, pipes and names that are not UTF-8.
"""

import errno
import glob
import io
import os
import posixpath
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from pyarrow import NativeFile
    from pyarrow.fs import FileSystem

StrPath = str | os.PathLike[str]

# A scheme has at least two letters, so that a Windows drive is not one.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://([^/]*)/?(.*)", re.S)
_PYARROW_SCHEMES = ("s3", "gs", "gcs", "hdfs", "viewfs", "file")
_SYNONYMS = {"gcs": "gs", "s3a": "s3"}
# In these, a file appears only once it is whole, and a folder is only the start of some names.
_OBJECT_STORES = ("s3", "gcs")
_BUFFER_SIZE = 1 << 18


@dataclass(frozen=True)
class Status:
    size: int
    #: In nanoseconds, if the store tells.
    modified: int | None
    is_folder: bool


def is_remote(path: object) -> bool:
    return isinstance(path, str) and _URL.match(path) is not None


def is_pipe(path: StrPath) -> bool:
    """Whether it is a pipe or a device, which can be neither read twice nor replaced."""
    return not os.path.isfile(path) and os.path.exists(path) and not os.path.isdir(path)


def is_folder(path: StrPath) -> bool:
    return bool((found := status(path)) and found.is_folder)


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


def joined(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if is_remote(folder) else os.path.join(folder, name)


def status(path: StrPath) -> Status | None:
    """None if there is nothing at the path."""
    if is_remote(path):
        with _store_of(path) as (store, inner):
            found = store.get_file_info(inner)
        exists = found.type.name != "NotFound"
        return Status(found.size or 0, found.mtime_ns, not found.is_file) if exists else None
    with suppress(FileNotFoundError, NotADirectoryError):
        found = os.stat(path)
        return Status(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))
    return None


def size_of(path: StrPath) -> int:
    if (found := status(path)) is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    return found.size


def names_in(folder: str) -> list[str]:
    return _remote_files(folder, is_recursive=False) if is_remote(folder) else os.listdir(folder)


def files_under(folder: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """The relative paths whose parts are all wanted, in order and with ``/`` between parts."""
    found = _remote_files(folder) if is_remote(folder) else _local_files(folder, is_wanted)
    paths = sorted(path.split("/") for path in found)
    return ["/".join(parts) for parts in paths if all(map(is_wanted, parts))]


def matches(pattern: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """The path itself if it exists, and else what it matches as a glob, in order."""
    if is_remote(pattern):
        if (found := status(pattern)) or not (magic := re.search(r"[^/]*[*?[]", pattern)):
            return [pattern] if found else []
        folder, parts = pattern[: magic.start()], pattern[magic.start() :].split("/")
        return [folder + p for p in files_under(folder, is_wanted) if _fits(p.split("/"), parts)]
    path = pattern if os.path.lexists(pattern) else os.path.expanduser(pattern)
    if os.path.lexists(path):
        return [path]
    # "**" matches a folder as well as its files, which must not be read twice.
    paths = set(glob.glob(path, recursive=True))
    return sorted(each for each in paths if "**" not in path or not os.path.isdir(each))


def open_bytes(path: StrPath) -> io.BufferedReader:
    return (
        io.BufferedReader(open_arrow(path), _BUFFER_SIZE) if is_remote(path) else open(path, "rb")
    )


def open_arrow(path: StrPath) -> "NativeFile":
    """A file that pyarrow reads without holding the GIL."""
    import pyarrow as pa

    if not is_remote(path):
        return pa.OSFile(os.fspath(path))
    # Stores have various errors for a missing file, and this raises the usual one.
    size_of(path)
    with _store_of(path) as (store, inner):
        return store.open_input_file(inner)


def make_folder(path: str) -> None:
    if not is_remote(path):
        Path(path).mkdir(parents=True, exist_ok=True)
        return
    with _store_of(path) as (store, inner):
        if store.type_name not in _OBJECT_STORES:
            store.create_dir(inner)


def remove(path: str) -> None:
    if not is_remote(path):
        Path(path).unlink(missing_ok=True)
    elif status(path) is not None:
        with _store_of(path) as (store, inner):
            store.delete_file(inner)


def lacks_bucket(url: str) -> bool:
    with _store_of(url) as (store, inner), suppress(OSError):
        # One may be allowed to write to a bucket, but not to ask about it.
        if store.type_name in _OBJECT_STORES:
            return store.get_file_info(inner.partition("/")[0]).type.name == "NotFound"
    return False


def upload(file: BinaryIO, url: str, draft_name: str) -> None:
    """The file appears whole or not at all. A store that cannot promise that gets a draft first."""

    def send(store: "FileSystem", inner: str) -> None:
        with store.open_output_stream(inner, None) as stream:
            shutil.copyfileobj(file, stream, 32 * _BUFFER_SIZE)

    with _store_of(url) as (store, inner):
        if store.type_name in _OBJECT_STORES:
            # pyarrow would complete an upload that Ctrl-C cut short. Ctrl-C spares other threads.
            with ThreadPoolExecutor(1, "fastbow") as pool:
                return pool.submit(send, store, inner).result()
        draft = posixpath.join(posixpath.dirname(inner), draft_name)
        try:
            send(store, draft)
            return store.move(draft, inner)
        finally:
            with suppress(OSError):
                store.delete_file(draft)


def _local_files(folder: str, is_wanted: Callable[[str], bool]) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for root, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            raise ValueError(f"{root} is reached twice, through a link.")
        seen.add(real)
        folders[:] = filter(is_wanted, folders)
        inside = os.path.relpath(root, folder).replace(os.sep, "/")
        yield from (name if inside == "." else f"{inside}/{name}" for name in names)


def _remote_files(folder: str, *, is_recursive: bool = True) -> list[str]:
    from pyarrow.fs import FileSelector

    with _store_of(folder) as (store, inner):
        found = store.get_file_info(FileSelector(inner, True, is_recursive))
    start = len(inner.strip("/"))
    return [each.path.lstrip("/")[start:].lstrip("/") for each in found if each.is_file]


def _fits(parts: list[str], patterns: list[str]) -> bool:
    if not (parts and patterns):
        return parts == patterns
    if patterns[0] == "**":
        return any(_fits(parts[at:], patterns[1:]) for at in range(len(parts) + 1))
    return fnmatchcase(parts[0], patterns[0]) and _fits(parts[1:], patterns[1:])


@contextmanager
def _store_of(url: StrPath) -> Iterator[tuple["FileSystem", str]]:
    """A pyarrow file system, and the path within it. An error in the block gets the URL."""
    parts = _URL.match(str(url))
    assert parts is not None
    scheme, host, rest = parts[1].lower(), parts[2], parts[3].rstrip("/")
    try:
        if scheme not in _PYARROW_SCHEMES:
            yield _fsspec_store(str(url))
            return
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        store, root = _pyarrow_store(scheme, host, endpoint)
        yield store, f"{root.rstrip('/')}/{rest}" if rest else root
    except OSError as error:
        cause = error.strerror or str(error) or type(error).__name__
        raise OSError(error.errno or errno.EIO, cause.rstrip("."), url) from error


@lru_cache(maxsize=16)
def _pyarrow_store(scheme: str, host: str, endpoint: str | None) -> tuple["FileSystem", str]:
    from pyarrow import fs

    if scheme != "s3" or endpoint is None:
        return fs.FileSystem.from_uri(f"{scheme}://{host}/")
    # Given only the URL, pyarrow may ask Amazon for the region of a bucket that is elsewhere.
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return fs.S3FileSystem(endpoint_override=endpoint, region=region), host


def _fsspec_store(url: str) -> tuple["FileSystem", str]:
    from pyarrow import fs

    try:
        import fsspec
    except ImportError as error:
        raise ImportError(f"To open {url}, pip install fsspec.") from error
    store, inner = fsspec.url_to_fs(url)
    return fs.PyFileSystem(fs.FSSpecHandler(store)), inner
