"""Finding, opening and removing files, in the same way for a path and for any URL."""

import hashlib
import io
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import TYPE_CHECKING

from fastbow.storage.places import StrPath as StrPath
from fastbow.storage.places import Url, beside
from fastbow.storage.places import address_of as address_of
from fastbow.storage.places import container_of as container_of
from fastbow.storage.places import is_remote as is_remote
from fastbow.storage.places import located as located
from fastbow.storage.places import place_of as place_of
from fastbow.storage.places import status as status

if TYPE_CHECKING:
    from pyarrow import NativeFile

_WILD_PART = re.compile(rf"[^/{re.escape(os.sep)}]*[*?[]")


def is_pipe(path: StrPath) -> bool:
    """Whether it is a pipe or a device, which can be neither read twice nor replaced."""
    return not os.path.isfile(path) and os.path.exists(path) and not os.path.isdir(path)


def is_folder(path: StrPath) -> bool:
    return bool((found := status(path)) and found.is_folder)


def absolute(path: StrPath) -> str:
    return name if isinstance(name := located(path), Url) else os.path.abspath(name)


def canonical(path: StrPath) -> str:
    """One spelling for each place: a URL, or the real path if it is on this machine."""
    return place_of(path).canonical()


def joined(folder: str, name: str) -> str:
    join = posixpath.join if isinstance(folder := located(folder), Url) else os.path.join
    return beside(folder, join(folder, name))


def parent(path: str) -> str:
    """The folder that holds it. A URL's is never above its host, its bucket or its archive."""
    if not isinstance(path := absolute(path), Url) or path.scheme == "file":
        return os.path.dirname(path)
    inner = path.removeprefix(path.root).rstrip("/")
    top = "" if path.after.startswith("::") else inner
    return beside(path, path.root + (posixpath.dirname(inner) or top))


def size_of(path: StrPath) -> int:
    return (place := place_of(path)).ask(place.status).size


def version_of(path: StrPath) -> object:
    """A value that changes when the file does. If the store keeps none, the file is read."""
    if (version := (place := place_of(path)).ask(place.version)) is not None:
        return version
    with open_bytes(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def names_in(folder: str) -> dict[str, bool]:
    """The names in order, each with whether it is a folder. A missing folder has none."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return dict(sorted((place := place_of(folder or ".")).ask(place.entries).items()))
    return {}


def files_under(folder: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """The relative paths whose parts are all wanted, in order and with ``/`` between parts."""
    seen = set[str]()

    def files(at: str, start: str) -> Iterator[str]:
        if (real := canonical(at)) in seen:
            raise ValueError(f"{at} is reached twice, through a link.")
        seen.add(real)
        for name, is_a_folder in names_in(at).items():
            if is_wanted(name):
                inside = start + name
                yield from files(joined(at, name), f"{inside}/") if is_a_folder else [inside]

    return list(files(located(folder), ""))


def matches(pattern: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """The path itself if it exists, and else what it matches as a glob, in order."""

    def found(at: str, parts: list[str]) -> Iterator[str]:
        part, *rest = parts
        if part == "**" and not any(rest):
            # Folders are left out, so that no file is read twice.
            yield from (joined(at, inside) for inside in files_under(at, is_wanted))
        elif not _WILD_PART.match(part):
            path = joined(at, part)
            yield from found(path, rest) if rest else [path] * _exists(path)
        else:
            yield from found(at, rest) if part == "**" else ()
            for name, is_a_folder in names_in(at).items():
                # A pattern such as ".*" asks for names that are otherwise left out.
                if fnmatch(name, part) and (is_wanted(name) or not is_wanted(part)):
                    if rest and is_a_folder:
                        yield from found(joined(at, name), parts if part == "**" else rest)
                    elif not rest and not (is_a_folder and "**" in path_pattern):
                        yield joined(at, name)

    if _exists(pattern := located(pattern)):
        return [pattern]
    path_pattern = os.path.expanduser(pattern)
    if not (wild := _WILD_PART.search(path_pattern, len(getattr(pattern, "root", "")))):
        return [path_pattern] * (path_pattern != pattern and _exists(path_pattern))
    start, parts = path_pattern[: wild.start()], path_pattern[wild.start() :].replace(os.sep, "/")
    return sorted(set(found(beside(pattern, start), parts.split("/"))))


def _exists(path: str) -> bool:
    return os.path.lexists(path) or status(path) is not None


def open_bytes(path: StrPath) -> io.BufferedReader:
    return (place := place_of(path)).ask(place.open)


def open_arrow(path: StrPath) -> "NativeFile | io.BufferedReader":
    """pyarrow reads a file on this machine without holding the GIL."""
    import pyarrow as pa

    return open_bytes(path) if is_remote(path) else pa.OSFile(place_of(path).name)


def make_folder(path: str) -> None:
    (place := place_of(path)).ask(place.make_folder)


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        (place := place_of(path)).ask(place.remove)
