"""The sources behind the paths that a user gives: files, globs and folders of documents."""

import errno
import glob
import os
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import PurePath

import pyarrow as pa

from fastbow.corpus.formats import READERS
from fastbow.corpus.formats.blocks import first_bytes, head, read_whole
from fastbow.corpus.formats.layout import looks_like_a_table, looks_like_fasttext
from fastbow.corpus.formats.source import CHUNK_SIZE, Chunk, CorpusError, Options, Source, listed
from fastbow.storage import locations
from fastbow.storage.atomic import STDIN_NAME, PipeCopy

_SYSTEM_FILES = frozenset(["__MACOSX", "Thumbs.db", "desktop.ini", "_SUCCESS"])
_PARTITION_FILES = 1 << 16


def files_under(folder: str) -> list[str]:
    """List relative paths in order, with ``/`` between parts. Hidden files are left out."""
    found, seen, is_remote = [], set(), locations.is_remote(folder)
    if is_remote:
        found = [p for p in locations.remote_files(folder) if all(map(_is_data, p.split("/")))]
    for root, folders, names in () if is_remote else os.walk(folder, True, _raise, True):
        if (real := os.path.realpath(root)) in seen:
            raise CorpusError(f"{root} is reached twice, through a link.")
        seen.add(real)
        folders[:] = filter(_is_data, folders)
        inside = os.path.relpath(root, folder).replace(os.sep, "/")
        found += [name if inside == "." else f"{inside}/{name}" for name in filter(_is_data, names)]
    return sorted(found, key=lambda path: path.split("/"))


class Folder(Source):
    """The id of each document is its path within the folder."""

    #: The label of every document, if the folder is one of several that were given for classes.
    label: str | None = None

    def __init__(self, name: str, path: str, options: Options) -> None:
        super().__init__(name, path, options)
        self.refuse_columns("a folder of documents", "text", "label")
        self._paths = files_under(path)
        loose = [inside for inside in self._paths if "/" not in inside]
        if len(loose) == len(self._paths):
            self.lacks_labels = f"{name} has no labels: it needs a folder for each class."
        elif loose and options.label is not False:
            warnings.warn(
                f"{name}: in no class's folder, and not read: {listed(loose)}.", stacklevel=2
            )
            self._paths = [inside for inside in self._paths if "/" in inside]
        is_nested = self._paths and all(inside.count("/") > 1 for inside in self._paths)
        if is_nested and options.label is not False:
            labels = listed(sorted({inside.partition("/")[0] for inside in self._paths}))
            warnings.warn(
                f"{name}: the labels are the outer folders, {labels}, not those within them.",
                stacklevel=2,
            )
        self._sizes = list(map(locations.size_of, self.files()))
        self.size, names = sum(self._sizes), ["text", "label", "file"]
        names = [name for name in names if name != "label" or not self.lacks_labels]
        self.kept = [(names[at], pa.large_string()) for at in self.choose_kept(names)]

    def use_as_a_class(self) -> None:
        """If it has no subfolders, its own name becomes the label."""
        if self.lacks_labels:
            self.label = _printable(os.path.basename(self.path.rstrip("/")))
            self.lacks_labels = None

    def files(self) -> list[str]:
        return [locations.joined(self.path, inside) for inside in self._paths]

    def partitions(self) -> Sequence[Source]:
        partitions = []
        for first in range(0, len(self._paths), _PARTITION_FILES):
            partitions.append(partition := copy(self))
            own = slice(first, first + _PARTITION_FILES)
            partition._paths, partition._sizes = self._paths[own], self._sizes[own]
            partition.first, partition.size = first, sum(partition._sizes)
        return partitions

    def pieces(self) -> Iterator[slice]:
        first, length = 0, 0
        for end, size in enumerate(self._sizes, 1):
            if (length := length + size + 100) >= CHUNK_SIZE or end == len(self._sizes):
                yield slice(first, end)
                first, length = end, 0

    def decode(self, piece: slice) -> Chunk:
        cells, faults = list[bytes](), dict[int, str]()
        for path in self._paths[piece]:
            try:
                cells.append(read_whole(locations.joined(self.path, path), self.options.encoding))
            except ValueError as fault:
                is_code = isinstance(fault, UnicodeError)
                faults[len(cells)] = self.undecodable() if is_code else str(fault)
                cells.append(b"")
        paths, texts = list(map(_printable, self._paths[piece])), self.decoded(cells, faults)
        ids, labels = pa.array(paths), pa.array([self.label or p.partition("/")[0] for p in paths])
        columns = {"text": texts, "label": labels, "file": ids}
        kept = [columns[name].cast(kind) for name, kind in self.kept]
        labels = None if self.options.label is False or self.lacks_labels else labels
        size = sum(self._sizes[piece])
        return Chunk(texts, labels, ids, lambda row: f"file {paths[row]}", size, faults, kept=kept)


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _is_data(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _SYSTEM_FILES


def _raise(error: OSError) -> None:
    raise error


EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}


def all_sources(names: list[str], options: Options, copies: list[PipeCopy]) -> list[Source]:
    """Open the paths. The copy of each pipe is added to ``copies``, and must be held."""
    found = [s for name in _without_listed_folders(names) for s in sources(name, options, copies)]
    folders = [source for source in found if isinstance(source, Folder)]
    for folder in folders if len(folders) > 1 else ():
        folder.use_as_a_class()
    return found


def _without_listed_folders(names: list[str]) -> list[str]:
    """A shell expands ``d/**`` to folders as well as their files, which must be read only once."""
    given = set(map(os.path.normpath, names))

    def is_listed(folder: str) -> bool:
        return all(os.path.normpath(f"{folder}/{file}") in given for file in files_under(folder))

    files = [name for name in names if not os.path.isdir(name)]
    return [n for n in names if not (files and os.path.isdir(n) and is_listed(n))]


def sources(given: str, options: Options, copies: list[PipeCopy]) -> Iterator[Source]:
    def copied(pipe: str | None) -> str:
        copies.append(PipeCopy(pipe))
        return copies[-1].path

    if given == "-":
        yield _file(STDIN_NAME, copied(None), options)
        return
    if is_remote := locations.is_remote(given):
        matches = [given] if locations.status(given) else _remote_matches(given)
    else:
        path = given if os.path.lexists(given) else os.path.expanduser(given)
        matches = [path] if os.path.lexists(path) else _matches(path)
    if not matches:
        cause = "No file matches" if glob.has_magic(given) else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, cause, given)
    for match in matches:
        if is_folder(match):
            yield from _folder(match, options)
        else:
            is_file = is_remote or os.path.isfile(match)
            yield _file(match, match if is_file else copied(match), options)


def is_folder(path: str) -> bool:
    return bool((found := locations.status(path)) and found.is_folder)


def _remote_matches(pattern: str) -> list[str]:
    if not (magic := re.search(r"[^/]*[*?[]", pattern)):
        return []
    folder, parts = pattern[: magic.start()], pattern[magic.start() :].split("/")
    return [folder + path for path in files_under(folder) if _fits(path.split("/"), parts)]


def _fits(parts: list[str], patterns: list[str]) -> bool:
    if not (parts and patterns):
        return parts == patterns
    if patterns[0] == "**":
        return any(_fits(parts[at:], patterns[1:]) for at in range(len(parts) + 1))
    return fnmatchcase(parts[0], patterns[0]) and _fits(parts[1:], patterns[1:])


def _matches(pattern: str) -> list[str]:
    # "**" matches a folder as well as its files, which must not be read twice.
    found = set(glob.glob(pattern, recursive=True))
    return sorted(path for path in found if "**" not in pattern or not os.path.isdir(path))


def _folder(path: str, options: Options) -> Iterator[Source]:
    inside = files_under(path)
    formats = {name: format_by_name(name) for name in inside}
    # A workbook beside other tables is usually a copy of them, or notes.
    unread = (None,) if set(formats.values()) <= {None, "xlsx"} else (None, "xlsx")
    tables = [name for name in inside if formats[name] not in unread]
    others = [name for name in inside if formats[name] in unread]
    # A table beside its README is read as a table, and not as one of two documents.
    is_pair = len(tables) == len(others) == 1 and "/" not in tables[0] + others[0]
    if options.format is None and len(tables) <= len(others) and not is_pair:
        yield Folder(path, path, options)
        return
    if options.format is None and others:
        warnings.warn(f"{path}: not tables, and not read: {listed(others)}.", stacklevel=2)
    for name in inside if options.format else tables:
        file = locations.joined(path, name)
        yield _file(file, file, options)


def _file(name: str, path: str, options: Options) -> Source:
    kind = options.format or format_by_name(name)
    kind = kind or _format_by_content(Source(name, path, options))
    if kind in ("json", "jsonl"):
        is_array = first_bytes(Source(name, path, options)).lstrip().startswith(b"[")
        kind = "json" if is_array and not options.skip_rows else "jsonl"
    module, reader = READERS[kind].split(".")
    return getattr(import_module(f"fastbow.corpus.formats.{module}"), reader)(name, path, options)


def format_by_name(name: str) -> str | None:
    path = PurePath(name.lower())
    path = path.with_suffix("") if path.suffix in (".gz", ".gzip", ".zst", ".zstd") else path
    return "jsonl" if path.suffix == ".json" else EXTENSIONS.get(path.suffix)


def _format_by_content(source: Source) -> str:
    with locations.open_bytes(source.path) as file:
        if (start := file.read(5)) == b"PAR1\x15":
            return "parquet"
        with suppress(zipfile.BadZipFile):
            if start[:2] == b"PK" and "xl/workbook.xml" in zipfile.ZipFile(file).namelist():
                return "xlsx"
    if re.match(rb'\s*\[\s*{\s*"', first_bytes(source)):
        return "json"
    block, options = head(source), source.options
    first = block.data.lstrip().partition(b"\n")[0].strip()
    if re.match(rb'{\s*"', first) and first.endswith(b"}"):
        return "jsonl"
    if looks_like_fasttext(block):
        return "fasttext"
    columns = (options.text, options.label or None, options.id, options.delimiter)
    is_described = any(option is not None for option in columns) or not options.header
    return "csv" if is_described or looks_like_a_table(source, block) else "lines"
