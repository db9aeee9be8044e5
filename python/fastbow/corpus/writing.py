"""Writing tables of results, in which no text can act as a formula or a terminal command."""

import json
import os
import re
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from gzip import GzipFile
from itertools import chain
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastbow.corpus.cells import MIXED, as_json, as_strings, cells_of
from fastbow.corpus.formats.blocks import has_bom
from fastbow.corpus.formats.source import Source
from fastbow.corpus.paths import EXTENSIONS, Folder
from fastbow.corpus.reading import Corpus, sources_of
from fastbow.display import printable
from fastbow.storage import locations
from fastbow.storage.atomic import STDIN_NAME, check_writable, refuse_overwriting, replacing
from fastbow.storage.locations import StrPath

_FORMATS = EXTENSIONS | {"": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv", ".xlsm": None}
_FORMATS[".json"] = "json"
# A spreadsheet would run a cell that starts like this, unless it is a number or a bare sign.
_FORMULA = r"^[\s\p{Z}]*[-=+@]|^[\t\r]"
_HARMLESS = r"^[-+][0-9.,]*(?:[0-9][eE][-+]?[0-9]+)?$"
_NOT_ASCII = re.compile("[^ -~]+")
_ROWS_AT_ONCE = 4096


def id_column(source: Source) -> str:
    """The name of the input's column of ids."""
    return "file" if isinstance(source, Folder) else str(source.options.id)


def id_name(source: Source, taken: Collection[str]) -> str:
    """The name of the output's column of ids."""
    name = id_column(source)
    return "id" if name.casefold() in taken or not source.options.header else name


def with_results(copied: Mapping[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
    """The user's columns, and then the results. A result whose name is taken gets a prefix."""
    columns, taken = dict(copied), {name.casefold() for name in copied}
    for name, column in results.items():
        while name.casefold() in taken:
            name = f"fastbow_{name}"
        columns[name] = column
        taken.add(name.casefold())
    return columns


def shows_id(source: Source) -> bool:
    """Whether the output needs a column for the ids, as they are not among the kept columns."""
    name = id_column(source).strip().casefold()
    return all(name != kept.casefold() for kept, _ in source.kept)


def check_output(output: Any, corpus: Corpus) -> None:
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


class TableWriter:
    """Writes to a path in the format of its extension. The path ``"-"`` is standard output.

    Making one refuses a bad output, so that no work is done in vain. If it ``copies_cells`` from
    the corpus, a CSV gets the delimiter that the corpus has, and a file gets its BOM.
    """

    def __init__(
        self, path: StrPath, corpus: Corpus, *, guards_formulas: bool, copies_cells: bool
    ) -> None:
        if path == "-" and sys.stdout is None:
            raise ValueError("Standard output is closed. Name a file to write with -o.")
        check_output(sys.stdout if path == "-" else path, corpus)
        if path != "-":
            check_writable(path)
            check_outside(path, corpus)
        name = PurePath(os.fspath(path).lower())
        self._compression = name.suffix if name.suffix in (".gz", ".zst") else ""
        self._format = _FORMATS.get((name.with_suffix("") if self._compression else name).suffix)
        if self._format is None or (self._compression and self._format in ("parquet", "xlsx")):
            raise ValueError(
                f"{os.fspath(path)} has no known format. End it in .xlsx or .parquet, or in .csv, "
                ".tsv, .json or .jsonl with or without .gz or .zst."
            )
        if self._format == "xlsx":
            from fastbow.corpus.formats.workbook import require_library

            require_library()
        self._path, self._guards_formulas, self._guarded = path, guards_formulas, list[str]()
        self._delimiter = "\t" if self._format == "tsv" else ","
        for source in sources_of(corpus)[: copies_cells and self._format == "csv"]:
            # Tabs go into a file named .csv only if they came from one.
            given = getattr(source, "delimiter", None)
            if given and (given != "\t" or ".csv" in source.name.lower()):
                self._delimiter = given
        is_sheet = copies_cells and path != "-" and self._format in ("csv", "tsv")
        self._has_bom = is_sheet and any(map(has_bom, sources_of(corpus)[:1]))

    def write(self, table: Any) -> None:
        starts = range(0, max(len(table), 1), _ROWS_AT_ONCE)
        self.write_all(table.slice(at, _ROWS_AT_ONCE) for at in starts)

    def write_all(self, tables: Iterable[Any]) -> None:
        """Write one or more tables as one file."""
        path, tables = self._path, _with_the_same_columns(tables)
        with ExitStack() as stack:
            file: Any = sys.stdout.buffer if path == "-" else stack.enter_context(replacing(path))
            if self._format == "xlsx":
                from fastbow.corpus.formats.workbook import write_workbook

                write_workbook(tables, file)
            elif self._format == "parquet":
                _write_parquet(map(without_mixed_columns, tables), file)
            else:
                self._write_text(tables, file, stack)
        if self._guarded:
            warnings.warn(
                f"Cells such as {printable(self._guarded[0], 40)} got a ' in front, so that a "
                "spreadsheet does not run them. To keep them as they are, write .xlsx, .jsonl or "
                ".parquet, or pass --no-formula-guard (formula_guard=False).",
                stacklevel=3,
            )

    def _write_text(self, tables: Iterator[Any], file: Any, stack: ExitStack) -> None:
        is_terminal = file.isatty()
        if self._compression == ".gz":
            file = stack.enter_context(GzipFile("", "wb", 6, file, mtime=0))
        for text in self._texts(tables, is_terminal):
            data = text.encode()
            data = pa.compress(data, "zstd", asbytes=True) if self._compression == ".zst" else data
            # An unbuffered standard output may take only part of a write.
            while data:
                data = data[file.write(data) :]
            if self._path == "-":
                file.flush()

    def _texts(self, tables: Iterator[Any], is_terminal: bool) -> Iterator[str]:
        opening = "["
        if self._has_bom:
            yield "\ufeff"
        for number, table in enumerate(tables):
            if self._format == "jsonl":
                yield "".join(f"{row}\n" for row in _json_objects(table))
            elif self._format == "json" and len(table):
                yield f"{opening}\n" + ",\n".join(_json_objects(table))
                opening = ","
            elif self._format != "json":
                header = [pa.table({name: [name] for name in table.column_names})][number:]
                yield "".join(self._as_rows(part, is_terminal) for part in [*header, table])
        if self._format == "json":
            yield "[]\n" if opening == "[" else "\n]\n"

    def _as_rows(self, table: Any, is_terminal: bool) -> str:
        cells = [self._cells(column, is_terminal) for column in table.columns]
        lines = pc.binary_join_element_wise(*cells, self._delimiter, null_handling="replace")
        return "\n".join([*lines.to_pylist(), ""])

    def _cells(self, column: Any, is_terminal: bool) -> Any:
        cells, matches = as_strings(column).cast(pa.string()), pc.match_substring_regex
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return cells
        if is_terminal:
            cells = pa.array([c and printable(c, 400) for c in cells.to_pylist()], pa.string())
        is_formula = pc.and_not(matches(cells, _FORMULA), matches(cells, _HARMLESS))
        if self._guards_formulas and pc.any(is_formula).as_py():
            self._guarded = self._guarded or cells.filter(is_formula)[:1].to_pylist()
            cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        return pc.if_else(matches(cells, f'[",;\t\r\n{re.escape(self._delimiter)}]'), quoted, cells)


def without_mixed_columns(table: Any) -> Any:
    columns = [as_strings(column) if column.type == MIXED else column for column in table.columns]
    return pa.table(columns, table.column_names)


def _with_the_same_columns(tables: Iterable[Any]) -> Iterator[Any]:
    names = None
    for table in tables:
        if (names := names or table.column_names) != table.column_names:
            raise ValueError("Folders and files cannot share one output, as their ids differ.")
        yield table


def _write_parquet(tables: Iterator[Any], file: Any) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _json_objects(table: Any) -> list[str]:
    columns = [
        [f"{key}: {as_json(cell)}" for cell in cells_of(column)]
        for key, column in zip(map(json.dumps, table.column_names), table.columns, strict=True)
    ]
    rows = (f"{{{', '.join(pairs)}}}" for pairs in zip(*columns, strict=True))
    # In ASCII, no character can act on a terminal.
    return [_NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], row) for row in rows]
