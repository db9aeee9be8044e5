"""Writing tables of results, in which no text can act as a formula or a terminal command."""

import json
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from gzip import GzipFile
from itertools import chain
from pathlib import PurePath
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from fastbow.corpus.cells import MIXED, as_json, as_strings, cells_of
from fastbow.corpus.chunks import CheckedChunk
from fastbow.corpus.formats import EXTENSIONS
from fastbow.corpus.formats.source import Source
from fastbow.corpus.paths import STDIN_NAME, Folder
from fastbow.corpus.reading import Corpus, sources_of
from fastbow.display import printable
from fastbow.errors import Parameter, ParameterError, ParameterWarning
from fastbow.storage import locations
from fastbow.storage.atomic import File, check_writable, refuse_overwriting, replacing
from fastbow.storage.locations import StrPath

_ONLY_READ = (".xlsm", ".xlsb", ".xls", ".ods")
_FORMATS = EXTENSIONS | {"": "csv", ".txt": "csv"} | dict.fromkeys(_ONLY_READ)
# A spreadsheet would run a cell that starts like this, unless it is a number or a bare sign.
_FORMULA = r"^[\s\p{Z}]*[-=+@]|^[\t\r]"
_HARMLESS = r"^[-+][0-9.,]*(?:[0-9][eE][-+]?[0-9]+)?$"
_ID = re.compile(r"(?i:(^|[-_. ])id(_right)?$)|[a-z]I[dD]$")
_UNGUARDED = "write .xlsx, .jsonl or .parquet, or pass ", Parameter("formula_guard", False), "."
_NOT_ASCII = re.compile("[^ -~]+")
_ROWS_AT_ONCE = 4096

Columns = Mapping[str, pa.Array]


def id_column(source: Source) -> str:
    """The name of the input's column of ids."""
    name = "file" if isinstance(source, Folder) else str(source.options.id)
    numbered = (source.names[at].strip() for at in source.places("id") if name.isdecimal())
    return next(numbered, name) or "id"


def id_name(source: Source, taken: Collection[str]) -> str:
    """The name of the output's column of ids."""
    name = id_column(source)
    return "id" if name.casefold() in taken or not source.options.header else name


def with_results(copied: Columns, results: Columns) -> dict[str, pa.Array]:
    """The user's columns, and then the results. A result whose name is taken gets a prefix."""
    columns, taken = dict(copied), {name.casefold() for name in copied}
    for name, column in results.items():
        while name.casefold() in taken:
            name = f"fastbow_{name}"
        columns[name] = column
        taken.add(name.casefold())
    return columns


def record_rows(part: CheckedChunk, results: Columns) -> pa.Table:
    """A row for each record: any id, the kept columns and the results. A skipped one is empty."""
    copied, source = part.copied, part.source
    if part.ids is not None and not set(source.places("id")) & set(source.places("keep")):
        name = next(reversed(with_results(copied, {id_name(source, results): None})))
        copied = {name: part.ids} | copied
    table = pa.table(with_results(copied, results))
    if part.is_kept.all():
        return table
    return table.take(pa.array(part.is_kept.cumsum() - 1, mask=~part.is_kept))


def check_output(output: File, corpus: Corpus) -> None:
    """Refuse an output, which is a path or a stream, if the corpus is read from it."""
    inputs = ([sys.stdin] if s.name == STDIN_NAME else s.files() for s in sources_of(corpus))
    refuse_overwriting(output, chain.from_iterable(inputs))


def check_outside(path: StrPath, corpus: Corpus) -> None:
    """Refuse to write what the next reading of the corpus would take for data."""
    for folder in corpus._folders:
        inner, outer = map(locations.canonical, (path, folder))
        if PurePath(inner).is_relative_to(outer):
            raise ValueError(
                f"{os.fspath(path)} is within {folder}, and would be read as input the next time. "
                "Choose another output, or name the input's files."
            )


def check_path(path: StrPath, corpus: Corpus) -> None:
    """Refuse a path that cannot be written, or that would spoil the corpus."""
    check_output(sys.stdout if path == "-" else path, corpus)
    if path != "-":
        check_writable(path)
        check_outside(path, corpus)


def bom_of(source: Source) -> bytes:
    """Excel reads a CSV as UTF-8 only if it has a BOM, so a copy of the cells needs it too."""
    if source.delimiter is None:
        return b""
    with locations.open_bytes(source.path) as file:
        return start if (start := file.read(3)) == "\ufeff".encode() else b""


def write_bytes(pieces: Iterable[bytes], file: BinaryIO, path: StrPath) -> None:
    """Write to the open file of ``path``, compressed if its extension says so."""
    suffix = PurePath(path).suffix.lower()
    with GzipFile("", "wb", 6, file, mtime=0) if suffix == ".gz" else nullcontext(file) as stream:
        for data in pieces:
            data = pa.compress(data, "zstd", asbytes=True) if suffix == ".zst" else data
            # An unbuffered standard output may take only part of a write.
            while data:
                data = data[stream.write(data) :]
            file.flush()


class TableWriter:
    """Writes to a path in the format of its extension. The path ``"-"`` is standard output.

    Making one refuses a bad output, so that no work is done in vain. If it ``copies_cells`` from
    the corpus, a CSV gets the delimiter that the corpus has, and a file gets its BOM.
    """

    #: The rows that a sheet or a CSV gets in place of the names of its columns.
    header: Sequence[Sequence[str]] | None = None

    def __init__(
        self, path: StrPath, corpus: Corpus, *, guards_formulas: bool, copies_cells: bool
    ) -> None:
        if path == "-" and sys.stdout is None:
            advice = "Name a file to write with ", Parameter("output", ...), "."
            raise ParameterError("Standard output is closed. ", *advice)
        check_path(path := locations.located(path), corpus)
        name = PurePath(os.fspath(path).lower())
        is_compressed = name.suffix in (".gz", ".zst")
        self._format = _FORMATS.get((name.with_suffix("") if is_compressed else name).suffix)
        if self._format is None or (is_compressed and self._format in ("parquet", "xlsx")):
            raise ValueError(
                f"{os.fspath(path)} has no known format. End it in .xlsx or .parquet, or in .csv, "
                ".tsv, .json or .jsonl with or without .gz or .zst."
            )
        if self._format == "xlsx":
            from fastbow.corpus.formats.workbook import library

            library("xlsxwriter")
        self._path, self._guards_formulas, self._guarded = path, guards_formulas, list[str]()
        ids = [(source, at) for source in sources_of(corpus) for at in source.places("id")]
        self._ids = {source.names[at].strip().casefold() for source, at in ids}
        self._has_mixed_ids = len({source.id_type(at) for source, at in ids}) > 1
        self._delimiter, self._bom = "\t" if self._format == "tsv" else ",", b""
        for source in sources_of(corpus)[:1] if copies_cells else ():
            self._bom = b"" if path == "-" else bom_of(source)
            # Tabs go into a file named .csv only if they came from one.
            fits = source.delimiter != "\t" or ".csv" in source.name.lower()
            if self._format == "csv" and source.delimiter and fits:
                self._delimiter = source.delimiter

    def write(self, table: pa.Table) -> None:
        starts = range(0, max(len(table), 1), _ROWS_AT_ONCE)
        self.write_all(table.slice(at, _ROWS_AT_ONCE) for at in starts)

    def write_all(self, tables: Iterable[pa.Table]) -> None:
        """Write one or more tables as one file."""
        path, tables = self._path, _with_the_same_columns(tables)
        with nullcontext(sys.stdout.buffer) if path == "-" else replacing(path) as file:
            if self._format == "xlsx":
                from fastbow.corpus.formats.workbook import write_workbook

                write_workbook(tables, file, self.header)
            elif self._format == "parquet":
                from fastbow.corpus.formats.parquet import write_parquet

                is_text = self._is_id if self._has_mixed_ids else lambda _: False
                write_parquet((_with_texts(table, is_text) for table in tables), file)
            elif self._format == "jsonl":
                lines = ("\n".join([*_json_objects(table), ""]).encode() for table in tables)
                write_bytes(lines, file, path)
            elif self._format == "json":
                write_bytes(_json_array(tables), file, path)
            else:
                write_bytes(self._delimited(tables, file.isatty()), file, path)
        if self._guarded:
            notice = (
                f"Cells such as {printable(self._guarded[0], 40)} got a ' in front, so that a "
                "spreadsheet does not run them. To keep them as they are, "
            )
            warnings.warn(ParameterWarning(notice, *_UNGUARDED), stacklevel=3)

    def _is_id(self, name: str) -> bool:
        return name.casefold() in self._ids or _ID.search(name) is not None

    def _delimited(self, tables: Iterator[pa.Table], is_terminal: bool) -> Iterator[bytes]:
        def lines(table: pa.Table) -> bytes:
            cells = [self._cells(table[name], name, is_terminal) for name in table.column_names]
            rows = pc.binary_join_element_wise(*cells, self._delimiter, null_handling="replace")
            # A reader leaves a blank line out.
            return "\n".join([*(row or '""' for row in rows.to_pylist()), ""]).encode()

        first = next(tables)
        rows = [first.column_names] if self.header is None else self.header
        header = (pa.table([[cell] for cell in row], first.column_names) for row in rows)
        yield self._bom + b"".join(map(lines, header)) + lines(first)
        yield from map(lines, tables)

    def _cells(self, column: pa.Array, name: str, is_terminal: bool) -> pa.Array:
        cells, matches = as_strings(column).cast(pa.string()), pc.match_substring_regex
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return cells
        if is_terminal:
            cells = pa.array([c and printable(c, 400) for c in cells.to_pylist()], pa.string())
        is_formula = pc.and_not(matches(cells, _FORMULA), matches(cells, _HARMLESS))
        if self._guards_formulas and pc.any(is_formula).as_py():
            first = cells.filter(is_formula)[0].as_py()
            if self._is_id(name) and first != name:
                cause = f"A spreadsheet would run the id {printable(first, 40)} in {name!r} as a "
                raise ParameterError(cause, "formula. To keep the ids as they are, ", *_UNGUARDED)
            self._guarded = self._guarded or [first]
            cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        return pc.if_else(matches(cells, f'[",;\t\r\n{re.escape(self._delimiter)}]'), quoted, cells)


def _with_texts(table: pa.Table, is_text: Callable[[str], bool]) -> pa.Table:
    """Those columns become text, and so do the `MIXED` ones."""
    for at, field in enumerate(table.schema):
        if field.type == MIXED or is_text(field.name):
            table = table.set_column(at, field.name, as_strings(table.column(at)))
    return table


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """One table with all their columns. One whose type differs between them becomes text."""
    types = {(f.name, f.type) for table in tables for f in table.schema if f.type != pa.null()}
    counts = Counter(name for name, _ in types)
    plain = [_with_texts(table, lambda name: counts[name] > 1) for table in tables]
    return pa.concat_tables(plain, promote_options="default")


def joined_tables(tables: Iterable[pa.Table]) -> pa.Table:
    return stacked(list(_with_the_same_columns(tables)))


def _with_the_same_columns(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    names = None
    for table in tables:
        if (names := names or table.column_names) != table.column_names:
            raise ValueError("Folders and files cannot share one output, as their ids differ.")
        yield table


def _json_array(tables: Iterator[pa.Table]) -> Iterator[bytes]:
    opening = b"[\n"
    for table in filter(len, tables):
        yield opening + ",\n".join(_json_objects(table)).encode()
        opening = b",\n"
    yield b"[]\n" if opening == b"[\n" else b"\n]\n"


def _json_objects(table: pa.Table) -> list[str]:
    columns = [
        [f"{key}: {as_json(cell)}" for cell in cells_of(column)]
        for key, column in zip(map(json.dumps, table.column_names), table.columns, strict=True)
    ]
    rows = (f"{{{', '.join(pairs)}}}" for pairs in zip(*columns, strict=True))
    # In ASCII, no character can act on a terminal.
    return [_NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], row) for row in rows]
