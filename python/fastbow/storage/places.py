"""Paths on this machine and URLs such as ``s3://bucket/key``, behind one interface.

`place_of` chooses the file system: the standard library's, one of pyarrow's, or one of fsspec's.
"""

import errno
import io
import os
import posixpath
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar
from urllib.parse import quote, unquote

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

StrPath = str | os.PathLike[str]
_T = TypeVar("_T")

_URL = re.compile(
    # A scheme has at least two letters, so that a Windows drive is not one.
    r"(?P<caches>(?:\w+::)*)(?P<scheme>[A-Za-z][A-Za-z0-9+]+)://"
    # A password may hold a bare / or @. Digits after the colon are a port.
    r"(?P<user>(?:[^/:?]*:(?!:|\d+[/?])[^@]*@)?(?:[^/?]*@)?)(?P<rest>.*)",
    re.S,
)
# Outside HTTP, a question mark is a wildcard unless a name and a value follow it.
_QUERY = r"\?[\w.-]+=[^*]*$"
_IN_ARROW = ("s3", "gs", "gcs", "hdfs", "viewfs")
_NO_CHILD = re.compile(r"^$|_\$folder\$$|^\?\w+=")
_BUFFER_SIZE = 1 << 18
_LOST = errno.ECONNRESET, "The connection was lost"
_NO_RANGES = errno.ESPIPE, "The server cannot send parts of this file, so download it first"
#: What to report for the errors that the libraries give no number, by their class or their text.
_CAUSES = {
    r"^(ClientPayload|ServerDisconnected|\w*ConnectionReset|EOF)Error|curlCode: (18|5[256])": _LOST,
    r"^\w*TimeoutError": (errno.ETIMEDOUT, "The server took too long to answer"),
    r"range requests|Cannot seek": _NO_RANGES,
    r"^ValueError: Protocol not known": (errno.EINVAL, "fsspec does not know this scheme"),
    r"^PermissionError|ACCESS_DENIED": (errno.EACCES, "Permission denied"),
    r"^FileNotFoundError": (errno.ENOENT, os.strerror(errno.ENOENT)),
}


class Url(str):
    """As a string, this is a name that may be shown, with no user, password or query.

    So nothing that formats it can give them away. Only `address` has them.
    """

    scheme: str
    #: The name is the root and a path. The address has that path between the other two.
    root: str
    before: str
    after: str

    @property
    def address(self) -> str:
        return self.before + self.removeprefix(self.root) + self.after


def located(path: StrPath) -> str:
    """A plain path as it is, and a URL as a `Url`. Call it on what a user gives, before all else.

    A file URL is named by its path, and ``zip://a.csv::s3://b/c.zip`` by ``s3://b/c.zip/a.csv``.
    """
    if isinstance(path, PurePath):
        # pathlib makes one slash of the two after a scheme.
        path = re.sub(r"(^|::)(?!file:)[a-z][a-z0-9+]+:/", r"\g<0>/", str(path))
    if isinstance(path := os.fsdecode(path), Url) or not (parts := _URL.match(path)):
        return path
    scheme, rest = parts["scheme"].lower(), parts["rest"]
    before, root = path[: parts.start("rest")], f"{parts['scheme']}://"
    if scheme in ("file", "local"):
        rest = unquote(parts["user"] + rest.removeprefix("localhost"), errors="surrogateescape")
        scheme, root, before, after = "file", "", root, ""
        rest = re.sub("^/(?=[A-Za-z]:)", "", rest) if os.name == "nt" else rest
    else:
        ends = "[?#]" if "http" in scheme else _QUERY if scheme in _IN_ARROW else f"::|{_QUERY}"
        rest, after = (own := re.split(ends, rest)[0]), rest.removeprefix(own)
        root = f"{located(after[2:])}/" if after.startswith("::") else root
    url = Url(root + rest)
    url.scheme, url.root, url.before, url.after = scheme, root, before, after
    return url


def beside(known: str, name: str) -> str:
    """Another place in the same file system, which is opened with the same password and query."""
    if isinstance(known, Url):
        vars(name := Url(name)).update(vars(known))
    return name


def container_of(path: StrPath) -> str:
    """The file that holds this one's bytes: the archive of a chained URL, or else itself."""
    if isinstance(name := located(path), Url) and name.after.startswith("::"):
        return container_of(name.after[2:])
    return name


def address_of(path: str) -> str:
    return path.address if isinstance(path, Url) else path


@dataclass(frozen=True)
class Status:
    size: int
    #: In nanoseconds, if the store tells.
    modified: int | None
    is_folder: bool


class Place:
    """A file or a folder, which need not exist. This class is for those on this machine."""

    def __init__(self, name: str) -> None:
        self.name = name

    def ask(self, action: Callable[..., _T], *arguments: object) -> _T:
        """Call the file system, so that a failure is an `OSError` with the name of the place."""
        return action(*arguments)

    def canonical(self) -> str:
        return os.path.realpath(self.name)

    def status(self) -> Status:
        found = os.stat(self.name)
        return Status(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def version(self) -> object:
        """A value that changes when the file does, or None if the store keeps none."""
        return self.status().modified

    def entries(self) -> dict[str, bool]:
        """The names in a folder, and whether each is a folder."""
        with os.scandir(self.name) as found:
            return {entry.name: entry.is_dir() for entry in found}

    def open(self) -> io.BufferedReader:
        return open(self.name, "rb")

    def make_folder(self) -> None:
        os.makedirs(self.name, exist_ok=True)

    def remove(self) -> None:
        os.unlink(self.name)

    def check_writable(self) -> None:
        exists, folder = os.path.exists(self.name), os.path.dirname(self.canonical())
        if not exists and not os.path.isdir(folder):
            raise FileNotFoundError(errno.ENOENT, "Its folder does not exist", self.name)
        if not os.access(self.name if exists else folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), self.name)

    @contextmanager
    def replacing(self, draft_name: str) -> Iterator[BinaryIO]:
        draft = (target := Path(self.canonical())).with_name(draft_name)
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
                error.filename = self.name
            raise
        finally:
            draft.unlink(missing_ok=True)


class _Remote(Place):
    """A place in one of fsspec's file systems."""

    name: Url

    @cached_property
    def _found(self) -> tuple[Any, str]:
        """The file system, and the path within it."""
        try:
            import fsspec
        except ImportError as error:
            raise ImportError(f"To open {self.name}, pip install fsspec.") from error
        store, inner = fsspec.url_to_fs(self.name.address)
        # Some keep their listings, and would not see that a file has changed.
        store.invalidate_cache()
        return store, inner

    def ask(self, action: Callable[..., _T], *arguments: object) -> _T:
        try:
            return action(*arguments)
        except (ImportError, MemoryError):
            raise
        except Exception as error:
            number, cause = self._cause(error)
        # The library's error may quote the address, so this is raised where it is not chained.
        raise OSError(number, cause, str(self.name))

    def _cause(self, error: BaseException) -> tuple[int, str]:
        if "http" in self.name.scheme and isinstance(error, FileNotFoundError):
            # fsspec reports every failed request for a file's size as a missing file.
            error = error.__cause__ or error
        if isinstance(code := getattr(error, "status", None), int) and code != 404:
            return errno.EIO, f"The server answered with status {code}"
        number = errno.ENOENT if code == 404 else getattr(error, "errno", None) or 0
        if number in (errno.ECONNRESET, errno.ECONNABORTED, errno.EPIPE):
            return _LOST
        kind, text = type(error).__name__, getattr(error, "strerror", None) or str(error)
        for pattern, cause in _CAUSES.items():
            if re.search(pattern, f"{kind}: {text}"):
                return cause
        if number == errno.ENOENT or self.name.address != self.name or not text:
            text = (
                os.strerror(number)
                if number in errno.errorcode and "SSL" not in text
                else f"It failed with {kind}"
            )
        return number or errno.EIO, text.rstrip(".")

    def canonical(self) -> str:
        if not (parts := _URL.match(self.name)):
            return super().canonical()
        scheme = {"gcs": "gs", "s3a": "s3"}.get(lower := parts["scheme"].lower(), lower)
        return f"{scheme}://{'/'.join(filter(None, parts['rest'].split('/')))}"

    def status(self) -> Status:
        store, inner = self._found
        found = store.info(inner)
        modified = int(time * 1e9) if isinstance(time := found.get("mtime"), int | float) else None
        # A web server shows a folder as a page of links.
        is_page = found.get("mimetype") == "text/html" and found.get("url", "").endswith("/")
        return Status(found["size"] or 0, modified, is_page or found["type"] == "directory")

    def version(self) -> object:
        # Times will not do, as many stores give whole seconds.
        store, inner = self._found
        return next((v for k, v in store.info(inner).items() if k.lower() == "etag"), None)

    def entries(self) -> dict[str, bool]:
        store, inner = self._found
        found = [(e["name"].strip("/"), e["type"] == "directory") for e in store.ls(inner, True)]
        return _children(inner, found)

    def open(self) -> io.BufferedReader:
        store, inner = self._found
        size = getattr(file := store.open(inner, "rb"), "size", None)
        # The store in memory gives one open file to every thread.
        file = io.BytesIO(file.getvalue()) if isinstance(file, io.BytesIO) else file
        return _Download(self, file, size if isinstance(size, int) else store.size(inner))

    def make_folder(self) -> None:
        store, inner = self._found
        store.makedirs(inner, exist_ok=True)

    def remove(self) -> None:
        # `rm`, `copy` and the usual `mv` would read a name with brackets as a glob.
        store, inner = self._found
        store.rm_file(inner)

    def check_writable(self) -> None:
        if "http" in self.name.scheme:
            raise PermissionError(errno.EROFS, "HTTP is only for reading", str(self.name))

    @contextmanager
    def replacing(self, draft_name: str) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            self._upload(file, draft_name)

    def _upload(self, file: BinaryIO, draft_name: str) -> None:
        draft = type(self)(beside(self.name, self.name[: self.name.rfind("/") + 1] + draft_name))
        is_new, spoiled = status(self.name) is None, [draft]
        try:
            self.ask(draft._send, file)
            # A move may be a copy that stops half way, and then only the draft is whole.
            spoiled = [self] * is_new
            self.ask(self._move_from, draft)
            spoiled = [draft]
        except OSError as error:
            if draft not in spoiled:
                error.strerror = f"{error.strerror}. The whole new file is at {draft.name}"
            raise
        finally:
            for place in spoiled:
                with suppress(OSError):
                    place.ask(place.remove)

    def _send(self, file: BinaryIO) -> None:
        store, inner = self._found
        with store.open(inner, "wb") as stream:
            shutil.copyfileobj(file, stream, 32 * _BUFFER_SIZE)

    def _move_from(self, draft: "_Remote") -> None:
        from fsspec import AbstractFileSystem

        store, inner = self._found
        is_copy = type(store).mv is AbstractFileSystem.mv
        (store.cp_file if is_copy else store.mv)(draft._found[1], inner)


class _InArrow(_Remote):
    """A place in one of pyarrow's file systems, which need no other package."""

    @cached_property
    def _found(self) -> tuple[Any, str]:
        (parts,) = _URL.finditer(self.name.address)
        host, _, rest = parts["rest"].rstrip("/").partition("/")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        store, root = _pyarrow_store(self.name.scheme, unquote(parts["user"]), host, endpoint)
        return store, f"{root.rstrip('/')}/{rest}" if rest else root

    @property
    def _holds_objects(self) -> bool:
        """If so, a file appears only once it is whole, and a folder is only the start of names."""
        return self.name.scheme in ("s3", "gs", "gcs")

    def status(self) -> Status:
        store, inner = self._found
        if (found := store.get_file_info(inner)).type.name == "NotFound":
            raise FileNotFoundError
        # Some tools mark a folder with an empty object of the same name.
        is_folder = not found.is_file or bool(
            self._holds_objects and not found.size and self.entries()
        )
        return Status(found.size or 0, found.mtime_ns, is_folder)

    def version(self) -> object:
        store, inner = self._found
        with store.open_input_file(inner) as file:
            return file.metadata().get("ETag") or self.status().modified

    def entries(self) -> dict[str, bool]:
        from pyarrow.fs import FileSelector

        store, inner = self._found
        found = store.get_file_info(FileSelector(inner, allow_not_found=True))
        return _children(inner, [(each.path.strip("/"), not each.is_file) for each in found])

    def open(self) -> io.BufferedReader:
        store, inner = self._found
        return _Download(self, file := store.open_input_file(inner), file.size())

    def make_folder(self) -> None:
        if not self._holds_objects:
            self._found[0].create_dir(self._found[1])

    def remove(self) -> None:
        self._found[0].delete_file(self._found[1])

    def check_writable(self) -> None:
        # One may be allowed to write to a bucket, but not to ask about it.
        is_missing = False
        with suppress(OSError):
            bucket = beside(self.name, "/".join(self.name.split("/")[:3]))
            is_missing = self._holds_objects and status(bucket) is None
        if is_missing:
            raise FileNotFoundError(errno.ENOENT, "Its bucket does not exist", str(self.name))

    def _upload(self, file: BinaryIO, draft_name: str) -> None:
        if not self._holds_objects:
            return super()._upload(file, draft_name)
        # pyarrow would complete an upload that Ctrl-C cut short. Ctrl-C spares other threads.
        with ThreadPoolExecutor(1, "fastbow") as pool:
            return pool.submit(self.ask, self._send, file).result()

    def _send(self, file: BinaryIO) -> None:
        with self._found[0].open_output_stream(self._found[1], None) as stream:
            shutil.copyfileobj(file, stream, 32 * _BUFFER_SIZE)

    def _move_from(self, draft: _Remote) -> None:
        self._found[0].move(draft._found[1], self._found[1])


@lru_cache(maxsize=16)
def _pyarrow_store(
    scheme: str, user: str, host: str, endpoint: str | None
) -> tuple["FileSystem", str]:
    from pyarrow import fs

    if scheme != "s3" or endpoint is None:
        return fs.FileSystem.from_uri(f"{scheme}://{quote(user, ':@')}{host}/")
    # Given only the URL, pyarrow may ask Amazon for the region of a bucket that is elsewhere.
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    keys = zip(("access_key", "secret_key"), user[:-1].split(":", 1) if user else (), strict=False)
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, **dict(keys)), host


def _children(folder: str, listing: list[tuple[str, bool]]) -> dict[str, bool]:
    """A listing may hold the folder itself, marks of folders, and links that sort a page."""
    found = ((*posixpath.split(path), is_folder) for path, is_folder in sorted(listing))
    own = folder.strip("/")
    return {n: kind for at, n, kind in found if at == own and not _NO_CHILD.search(n)}


class _Download(io.BufferedReader):
    """Its block ends with the store's error, even if a parser hid that or blamed the file."""

    def __init__(self, place: Place, file: BinaryIO, size: int | None) -> None:
        self._stream = _Stream(place, file, size)
        super().__init__(self._stream, _BUFFER_SIZE)

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._stream.failure:
            raise self._stream.failure from None


class _Stream(io.RawIOBase):
    """A store's open file. One that ends before its size has lost its connection."""

    def __init__(self, place: Place, file: BinaryIO, size: int | None) -> None:
        self._place, self._file, self._size, self._position = place, file, size, 0
        self.failure: OSError | None = None

    def _read(self, length: int) -> bytes:
        self._file.seek(self._position)
        if not (data := self._file.read(length)) and self._size:
            raise EOFError
        return data

    def readinto(self, buffer: Any) -> int:
        left = len(buffer) if self._size is None else self._size - self._position
        try:
            data = self._place.ask(self._read, min(len(buffer), left)) if left > 0 else b""
        except OSError as error:
            self.failure = error
            raise
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        # The usual method asks for a few kilobytes at a time.
        return b"".join(iter(lambda: self.read(32 * _BUFFER_SIZE), b""))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (start := (0, self._position, self._size)[whence]) is None:
            self.failure = OSError(*_NO_RANGES, str(self._place.name))
            raise self.failure
        if start + offset < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = start + offset
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        super().close()
        self._place.ask(self._file.close)


def place_of(path: StrPath) -> Place:
    if not isinstance(name := located(path), Url) or name.scheme == "file":
        return Place(str(name))
    is_in_arrow = name.address.partition("://")[0].lower() in _IN_ARROW
    return _InArrow(name) if is_in_arrow else _Remote(name)


def status(path: StrPath) -> Status | None:
    """None if there is nothing at the path."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return (place := place_of(path)).ask(place.status)
    return None


def is_remote(path: StrPath) -> bool:
    return isinstance(place_of(path), _Remote)
