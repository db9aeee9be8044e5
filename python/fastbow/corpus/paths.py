"""The sources behind the paths that a user gives: files, globs and folders of documents."""

import errno
import glob
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from importlib import import_module
from pathlib import PurePath

import pyarrow as pa

from fastbow.core import native
from fastbow.corpus.formats import EXTENSIONS, READERS
from fastbow.corpus.formats.blocks import first_bytes, head, read_whole
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    Chunk,
    CorpusError,
    Faults,
    Options,
    Source,
    listed,
)
from fastbow.corpus.formats.text import looks_like_fasttext
from fastbow.storage import locations
from fastbow.storage.atomic import PipeCopy

STDIN_NAME = "standard input"

_SYSTEM_FILES = frozenset(["__MACOSX", "Thumbs.db", "desktop.ini", "_SUCCESS"])
_PARTITION_FILES = 1 << 16


def all_sources(names: list[str], options: Options, copies: list[PipeCopy]) -> list[Source]:
    """Open the paths. The copy of each pipe is added to ``copies``, and must be held."""
    found = [s for name in _without_listed_folders(names) for s in _sources(name, options, copies)]
    folders = [source for source in found if isinstance(source, Folder)]
    for folder in folders if len(folders) > 1 else ():
        folder.use_as_a_class()
    return found


def _without_listed_folders(names: list[str]) -> list[str]:
    """A shell expands ``d/**`` to folders as well as their files, which must be read only once."""
    given = set(map(os.path.normpath, names))

    def is_listed(folder: str) -> bool:
        inside = locations.files_under(folder, _is_data)
        return all(os.path.normpath(f"{folder}/{file}") in given for file in inside)

    files = [name for name in names if not os.path.isdir(name)]
    return [n for n in names if not (files and os.path.isdir(n) and is_listed(n))]


def _sources(given: str, options: Options, copies: list[PipeCopy]) -> Iterator[Source]:
    if given == "-":
        if sys.stdin is None:
            raise OSError(errno.EBADF, "It is closed", STDIN_NAME)
        copies.append(PipeCopy(sys.stdin.buffer))
        yield _file(STDIN_NAME, copies[-1].path, options)
        return
    if not (matches := locations.matches(given, _is_data)):
        cause = "No file matches" if glob.has_magic(given) else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, cause, given)
    for match in matches:
        if locations.is_folder(match):
            yield from _folder(match, options)
        elif locations.is_pipe(match):
            with open(match, "rb") as pipe:
                copies.append(PipeCopy(pipe))
            yield _file(match, copies[-1].path, options)
        else:
            yield _file(match, match, options)


def _folder(path: str, options: Options) -> Iterator[Source]:
    inside = locations.files_under(path, _is_data)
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
    unread = Source(name, path, options)
    kind = options.format or format_by_name(name) or _format_by_content(unread)
    if kind in ("json", "jsonl"):
        is_array = first_bytes(unread).lstrip().startswith(b"[")
        kind = "json" if is_array and not options.skip_rows else "jsonl"
    return reader_of(kind)(name, path, options)


def reader_of(kind: str) -> type[Source]:
    module, reader = READERS[kind].split(".")
    return getattr(import_module(f"fastbow.corpus.formats.{module}"), reader)


def format_by_name(name: str) -> str | None:
    path = PurePath(name.lower())
    path = path.with_suffix("") if path.suffix in (".gz", ".gzip", ".zst", ".zstd") else path
    return EXTENSIONS.get(path.suffix)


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
    return "csv" if is_described or native.looks_like_a_table(block, options) else "lines"


class Folder(Source):
    """A file for each document, in a folder for each class. A document's id is its path."""

    unit = "file"
    #: The label of every document, if the folder is one of several that were given for classes.
    label: str | None = None

    def _inspect(self) -> None:
        self._paths, kind = locations.files_under(self.path, _is_data), "a folder of documents"
        if not (classed := [inside for inside in self._paths if "/" in inside]):
            self.fix_columns(kind, {"text": "text", "id": "file"})
            self.lacks_labels = (f"{self.name} has no labels: it needs a folder for each class.",)
        else:
            self.fix_columns(kind, {"text": "text", "label": "label", "id": "file"})
        if self.places("label"):
            if loose := [inside for inside in self._paths if "/" not in inside]:
                doubt = f"in no class's folder, and not read: {listed(loose)}"
                warnings.warn(f"{self.name}: {doubt}.", stacklevel=2)
            if all(inside.count("/") > 1 for inside in classed):
                labels = listed(sorted({inside.partition("/")[0] for inside in classed}))
                doubt = f"the labels are the outer folders, {labels}, not those within them"
                warnings.warn(f"{self.name}: {doubt}.", stacklevel=2)
            self._paths = classed
        self._sizes = list(map(locations.size_of, self.files()))
        self.size = sum(self._sizes)

    def use_as_a_class(self) -> None:
        """If it has no subfolders, its own name becomes the label."""
        if self.lacks_labels:
            self.label = _printable(os.path.basename(self.path.rstrip("/")))
            self.chosen = {**self.chosen, "label": [len(self.names)]}
            self.names, self.lacks_labels = [*self.names, "label"], None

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
        cells, faults = list[bytes](), Faults()
        for row, path in enumerate(self._paths[piece]):
            try:
                cells.append(read_whole(self, locations.joined(self.path, path)))
            except CorpusError as fault:
                faults[row] = fault.args
                cells.append(b"")
        paths, found = list(map(_printable, self._paths[piece])), native.decode_cells(cells)
        faults |= self.faults(found)
        labels = pa.array([self.label or path.partition("/")[0] for path in paths])
        columns = {"text": found.cells[0], "label": labels, "file": pa.array(paths)}
        size = sum(self._sizes[piece])
        return self.assembled(lambda _, at: columns[self.names[at]], paths, size, faults)


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _is_data(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _SYSTEM_FILES
