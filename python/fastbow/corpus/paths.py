"""The sources behind the paths that a user gives: files, globs and folders of documents."""

import errno
import glob
import hashlib
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from importlib import import_module
from itertools import takewhile

import pyarrow as pa

from fastbow.core import native
from fastbow.corpus.cells import as_strings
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
from fastbow.corpus.formats.text import fasttext_prefix
from fastbow.corpus.formats.workbook import workbook_kind
from fastbow.errors import ParameterWarning
from fastbow.storage import locations
from fastbow.storage.atomic import PipeCopy

STDIN_NAME = "standard input"

_SYSTEM_FILE = re.compile(r"(^|/)(~\$|(__MACOSX|Thumbs\.db|desktop\.ini|_SUCCESS)(/|$))")
_PARTITION_FILES = 1 << 16
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata": "Iceberg"}
_COMPRESSED = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz|lz4|snappy|deflate)$")
# Spark, Hadoop and Hive name their results like this, often with no extension.
_PART = re.compile(r"(^|/)(part-([mr]-)?\d{5}(-.{36}-c\d+\.txt)?|0\d{5}_\d)$")
# These are not data even when they are given among other paths, as a shell's glob gives them.
_MARKER = re.compile(
    r"(^|/)(_(common_|spark_)?metadata|_change_data|_temporary|_(committed|started)_\w+)(/|$)"
    r"|_\$folder\$$|\.crc$|\.(csv|txt)\.metadata$|\._COPYING_$"
)
_README = re.compile(r"(^|/)(read_?me|licen[cs]e|copying)([-_.][^/]*)?$", re.I)
# These are not data in a folder of tables, unless they are tables of texts themselves.
_NOTE = re.compile(
    r"(^|[-_. /])(read_?me|licen[cs]e|copying|notice|notes?|about|changelog|changes|authors|"
    r"citation|codebook|dictionary|description|info|infos|manifest|metadata|schema|datapackage|"
    r"(check|md5|sha\d+)sums?)(\.\w+)?$",
    re.I,
)
_NO_TEXT = re.compile(r"\.(pdf|docx?|png|jpe?g|gif|zip)$", re.I)


def all_sources(names: list[str], options: Options, copies: list[PipeCopy]) -> list[Source]:
    """Open the paths. The copy of each pipe is added to ``copies``, and must be held."""
    paths = [path for name in _without_listed_folders(names) for path in _matches(name)]
    if len(paths) > 1 or paths != names:
        _refuse_logged_tables(paths)
    found = [s for path in _without_markers(paths) for s in _sources(path, options, copies)]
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


def _matches(given: str) -> list[str]:
    if matches := [given] if given == "-" else locations.matches(given, _is_data):
        return matches
    cause = "No file matches" if glob.has_magic(given) else os.strerror(errno.ENOENT)
    raise FileNotFoundError(errno.ENOENT, cause, given)


def _without_markers(paths: list[str]) -> list[str]:
    """Leave out what lies beside the data, unless nothing else was asked for."""
    parts = [path.replace(os.sep, "/").split("/") for path in paths]
    columns = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, columns)))
    tails = {path: "/".join(each[shared:]) for path, each in zip(paths, parts, strict=True)}
    aside = {p for p, tail in tails.items() if _MARKER.search(tail)}
    if notes := {p for p, tail in tails.items() if _README.search(tail)}:
        records = {p for p in paths if _is_table(p) or locations.is_folder(p)}
        aside |= notes - records if records else set()
    data = [p for p in paths if p not in aside and not _SYSTEM_FILE.search(tails[p])]
    if data and aside:
        _leave_out("Not data", sorted(tails[path] for path in aside))
    return data or paths


def _leave_out(reason: str, names: Sequence[str]) -> None:
    if names:
        warnings.warn(ParameterWarning(f"{reason}, and not read: {listed(names)}."), stacklevel=2)


def _refuse_logged_tables(paths: Iterable[str]) -> None:
    """The files of such a table still hold its deleted rows, and old copies of the others."""
    files = (p for p in paths if format_by_name(p) == "parquet" or p.endswith("_delta_log"))
    files = (file for file in files if not re.match("https?://", file))
    folders = set[str]()
    for folder in set(map(locations.parent, files)):
        while "=" in os.path.basename(folder) and folder != (above := locations.parent(folder)):
            folder = above
        # Hudi may have a folder for the year, the month and the day.
        for _ in range(4):
            folders.add(folder)
            folder = locations.parent(folder)
    for folder in sorted(folders):
        for log, kind in _LOGS.items():
            # One may not be allowed to look above the files.
            with suppress(OSError):
                if locations.is_folder(log := locations.joined(folder, log)) and (
                    kind != "Iceberg" or any(".metadata.json" in n for n in locations.names_in(log))
                ):
                    raise CorpusError(
                        f"{folder} is a table of {kind}, whose files may hold rows that were "
                        "changed or deleted. Export its rows to another folder, and read those."
                    )


def _sources(path: str, options: Options, copies: list[PipeCopy]) -> Iterator[Source]:
    if path == "-":
        if sys.stdin is None:
            raise OSError(errno.EBADF, "It is closed", STDIN_NAME)
        copies.append(PipeCopy(sys.stdin.buffer))
        yield _file(STDIN_NAME, copies[-1].path, options)
    elif locations.is_folder(path):
        yield from _folder(path, options)
    elif locations.is_pipe(path):
        with open(path, "rb") as pipe:
            copies.append(PipeCopy(pipe))
        yield _file(path, copies[-1].path, options)
    else:
        yield _file(path, path, options)


def _folder(path: str, options: Options) -> list[Source]:
    files = {name: locations.joined(path, name) for name in locations.files_under(path, _is_data)}
    if not (options.format or any(map(_is_table, files))):
        return [Folder(path, path, options)]
    _refuse_logged_tables(files.values())
    if options.format:
        return [_file(file, file, options) for file in _without_markers(list(files.values()))]

    def has_texts(name: str) -> bool:
        with suppress(CorpusError), warnings.catch_warnings(action="ignore"):
            return bool(_file(files[name], files[name], options).names)
        return False

    # A job's own files start with an underscore, but so may a folder that names a column or class.
    plain = [n for n in files if not re.search(r"(^|/)_[^/=]*(/|$)", n) and not _MARKER.search(n)]
    tables = list(filter(_is_table, plain)) or list(filter(_is_table, files))
    tables = [n for n in tables if not _NOTE.search(n) or has_texts(n)] or tables
    texts = [n for n in files if not (_is_table(n) or _MARKER.search(n) or _NO_TEXT.search(n))]
    documents = [n for n in texts if not (_NOTE.search(n) or _README.search(n))]
    if not (options.text or options.label or len(tables) > len(texts)):
        is_data = any(map(has_texts, tables[:20]))
        # A table beside the folders of classes is a list of their documents.
        classes = {n.partition("/")[0] for n in (documents if is_data else texts) if "/" in n}
        is_list = len(classes) > 1 and "/" not in "".join(tables)
        if is_list or (not is_data and len(documents) >= max(len(tables), 2)):
            return [Folder(path, path, options)]
        if len(tables) < len(others := sorted(set(documents).intersection(plain))):
            raise CorpusError(
                f"{path} holds both tables ({listed(tables[:3])}) and documents "
                f"({listed(others[:3])}). To read the tables, give their paths. To read the "
                "documents, move the tables out."
            )
    # Tables that differ only in their extensions are usually one table, saved again.
    firsts = dict[str, str]()
    for name in sorted(tables, key=lambda name: format_by_name(name) == "xlsx"):
        first = firsts.setdefault(_stem(name), name)
        if first != name and _digest(files[first], options) != _digest(files[name], options):
            raise CorpusError(
                f"{path} has {listed([first, name])}, which may be two versions of one table: "
                "their records differ. Give the paths of the files to read."
            )
    tables = [name for name in tables if firsts[_stem(name)] == name]
    _leave_out(f"{path}: beside the tables", sorted(files.keys() - tables))
    return [_file(files[name], files[name], options) for name in tables]


def _digest(path: str, options: Options) -> bytes:
    """A hash of a table's texts and labels that does not depend on its format."""
    digest = hashlib.sha256()
    with warnings.catch_warnings(action="ignore"):
        for chunk in _file(path, path, options).chunks():
            columns = (as_strings(c) for c in (chunk.texts, chunk.labels) if c is not None)
            for row in zip(*(c.fill_null("").to_pylist() for c in columns), strict=True):
                digest.update(repr(row).encode())
    return digest.digest()


def _is_table(name: str) -> bool:
    return bool(format_by_name(name) or _PART.search(_COMPRESSED.sub("", name)))


def _stem(name: str) -> str:
    return os.path.splitext(_COMPRESSED.sub("", name))[0]


def _file(name: str, path: str, options: Options) -> Source:
    unread = Source(name, path, options)
    kind = options.format or format_by_name(name) or _format_by_content(unread)
    if not options.format and name.lower().endswith(".xls"):
        # Many programs give this name to a table of text, so that Excel opens it.
        kind = found if (found := _format_by_content(unread)) in ("csv", "tsv") else kind
    if kind in ("json", "jsonl"):
        is_array = first_bytes(unread).lstrip().startswith(b"[")
        kind = "json" if is_array and not options.skip_rows else "jsonl"
    return reader_of(kind)(name, path, options)


def reader_of(kind: str) -> type[Source]:
    module, reader = READERS[kind].split(".")
    return getattr(import_module(f"fastbow.corpus.formats.{module}"), reader)


def format_by_name(name: str) -> str | None:
    return EXTENSIONS.get(os.path.splitext(_COMPRESSED.sub("", name.lower()))[1])


def _format_by_content(source: Source) -> str:
    with locations.open_bytes(source.path) as file:
        if file.read(5) == b"PAR1\x15":
            return "parquet"
        if workbook_kind(file):
            return "xlsx"
    if re.match(rb'\s*\[\s*{\s*"', first_bytes(source)):
        return "json"
    block, options = head(source), source.options
    first = block.data.lstrip().partition(b"\n")[0].strip()
    if re.match(rb'{\s*"', first) and first.endswith(b"}"):
        return "jsonl"
    if fasttext_prefix(block):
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
        # Only among the documents of a class may a file with a table's name be one of them.
        tables = set(filter(format_by_name, self._paths))
        if any("/" in inside and inside not in tables for inside in self._paths):
            tables = {inside for inside in tables if "/" not in inside}
        _leave_out(f"{self.name}: tables among documents", sorted(tables))
        self._paths = [inside for inside in self._paths if inside not in tables]
        if not (classed := [inside for inside in self._paths if "/" in inside]):
            self.fix_columns(kind, {"text": "text", "id": "file"})
            self.lacks_labels = (f"{self.name} has no labels: it needs a folder for each class.",)
        else:
            self.fix_columns(kind, {"text": "text", "label": "label", "id": "file"})
        if self.places("label"):
            loose = [inside for inside in self._paths if "/" not in inside]
            _leave_out(f"{self.name}: in no class's folder", loose)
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
    return not name.startswith(".") and not _SYSTEM_FILE.match(name)
