"""Writing tables of results, in which no text can act as a formula or a terminal command."""

import json
import os
import sys
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from gzip import GzipFile
from itertools import chain
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastbow.corpus.formats.folders import Folder
from fastbow.corpus.formats.source import Source
from fastbow.corpus.paths import EXTENSIONS, STDIN_NAME
from fastbow.corpus.reading import Corpus, sources_of
from fastbow.display.tables import printable
from fastbow.storage.atomic import StrPath, check_writable, refuse_overwriting, replacing

_FORMATS = EXTENSIONS | {"": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv"}
# A spreadsheet would run a cell that starts like this, unless it is a number or a bare sign.
_FORMULA = r"^[\s\p{Z}]*[-=+@]|^[\t\r]"
_HARMLESS = r"^[-+][0-9.]*$"
_NEEDS_QUOTES = '[",;\t\r\n]'


def id_name(source: Source, taken: Collection[str]) -> str:
    given = source.options.id
    name = "file" if isinstance(source, Folder) else str(given)
    return "id" if name.casefold() in taken or not source.options.header else name


def check_output(output: Any, corpus: Corpus) -> None:
    """Refuse an output, which is a path or a stream, if the corpus is read from it."""
    inputs = ([sys.stdin] if s.name == STDIN_NAME else s.files() for s in sources_of(corpus))
    refuse_overwriting(output, chain.from_iterable(inputs))


def check_outside(path: StrPath, corpus: Corpus) -> None:
    """Refuse to write what the next reading of the corpus would take for data."""
    for folder in corpus._folders:
        if PurePath(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
            raise ValueError(
                f"{os.fspath(path)} is within {folder}, and would be read as input the next time. "
                "Choose another output, or name the input's files."
            )


def check_table_output(path: StrPath, corpus: Corpus) -> tuple[str, str]:
    """Refuse a bad output. Return its format, and its compression's extension or ""."""
    check_output(sys.stdout if path == "-" else path, corpus)
    if path != "-":
        check_writable(path)
        check_outside(path, corpus)
    name = PurePath(os.fspath(path).lower())
    compression = name.suffix if name.suffix in (".gz", ".zst") else ""
    extension = (name.with_suffix("") if compression else name).suffix
    if extension not in _FORMATS or (compression and _FORMATS[extension] == "parquet"):
        raise ValueError(
            f"{os.fspath(path)} has no known format. End it in .parquet, or in .csv, .tsv or "
            ".jsonl with or without .gz or .zst."
        )
    return _FORMATS[extension], compression


def as_column(cells: list[Any]) -> Any:
    """An Arrow array of the values or, if they are of mixed kinds, of their text."""
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if cell is None else str(cell) for cell in cells])


def write_table(table: Any, path: StrPath, corpus: Corpus) -> None:
    write_tables((table.slice(at, 4096) for at in range(0, max(len(table), 1), 4096)), path, corpus)


def write_tables(tables: Iterable[Any], path: StrPath, corpus: Corpus) -> None:
    """Write one or more tables as one file. The path ``"-"`` is standard output."""
    kind, compression = check_table_output(path, corpus)
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path == "-" else stack.enter_context(replacing(path))
        first = next(tables := iter(tables))
        if kind == "parquet":
            from pyarrow import parquet

            writer = stack.enter_context(parquet.ParquetWriter(file, first.schema))
        is_terminal = file.isatty()
        if compression == ".gz":
            file = stack.enter_context(GzipFile("", "wb", 6, file, mtime=0))
        for number, table in enumerate(chain([first], tables)):
            if table.column_names != first.column_names:
                raise ValueError("Folders and files cannot share one output, as their ids differ.")
            if kind == "parquet":
                writer.write_table(table.cast(first.schema))
                continue
            data = _as_text(table, kind, number == 0, is_terminal).encode()
            data = pa.compress(data, "zstd", asbytes=True) if compression == ".zst" else data
            # An unbuffered standard output may take only part of a write.
            while data:
                data = data[file.write(data) :]
            if path == "-":
                file.flush()


def _as_text(table: Any, kind: str, has_header: bool, is_terminal: bool) -> str:
    if kind == "jsonl":
        return "".join(f"{json.dumps(row)}\n" for row in table.to_pylist())
    if has_header:
        header = pa.table({name: [name] for name in table.column_names})
        return "".join(_as_text(part, kind, False, is_terminal) for part in (header, table))
    cells = [_cells(column, is_terminal) for column in table.columns]
    delimiter = "," if kind == "csv" else "\t"
    lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace").to_pylist()
    return "\n".join([*lines, ""])


def as_strings(column: Any) -> Any:
    """Turn a column into strings. A list of labels is joined by bars."""
    if pa.types.is_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), "|")
    return column.cast(pa.string())


def _cells(column: Any, is_terminal: bool) -> Any:
    cells = as_strings(column)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return cells
    if is_terminal:
        cells = pa.array([c and printable(c, 400) for c in cells.to_pylist()], pa.string())
    matches = pc.match_substring_regex
    is_formula = pc.and_not(matches(cells, _FORMULA), matches(cells, _HARMLESS))
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(matches(cells, _NEEDS_QUOTES), quoted, cells)
