"""Writing tables of results, in which users' text stays text."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from gzip import GzipFile
from itertools import chain
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastbow.atomic import StrPath, check_writable, replacing
from fastbow.corpus.formats.folders import Folder
from fastbow.corpus.formats.source import Source
from fastbow.corpus.reading import Corpus
from fastbow.display import printable

_FORMATS = {
    **dict.fromkeys(["", ".csv", ".txt"], "csv"),
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}
# What a spreadsheet would run: unless it is a number or a bare sign, a cell that starts so.
_FORMULA = r"^[\s\p{Z}]*[-=+@]|^[\t\r]"
_HARMLESS = r"^[-+][0-9.]*$"
_NEEDS_QUOTES = '[",;\t\r\n]'


def id_name(source: Source, taken: Collection[str]) -> str:
    given = source.options.id
    name = "file" if isinstance(source, Folder) else str(given)
    return "id" if name.casefold() in taken or not source.options.header else name


def check_output(path: StrPath, corpus: Corpus) -> None:
    """Refuse to write over the data."""
    inputs = (file for source in corpus._sources for file in source.files())
    if os.path.isfile(path) and any(os.path.samefile(path, file) for file in inputs):
        raise ValueError(f"{os.fspath(path)} is part of the input. Choose another output.")


def check_outside(path: StrPath, corpus: Corpus) -> None:
    """Refuse to write what the next reading of the corpus would take for data."""
    for folder in corpus._folders:
        if PurePath(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
            raise ValueError(
                f"{os.fspath(path)} is within {folder}, and would be read as input the next time. "
                "Choose another output, or name the input's files."
            )


def check_table_output(path: StrPath, corpus: Corpus) -> tuple[str, str]:
    """Gives the format, and the extension of the compression if there is one."""
    if path != "-":
        check_writable(path)
        check_output(path, corpus)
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


def write_tables(tables: Iterable[Any], path: StrPath, corpus: Corpus) -> None:
    """There must be at least one table. ``"-"`` is standard output."""
    kind, compression = check_table_output(path, corpus)
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path == "-" else stack.enter_context(replacing(path))
        tables = _alike(iter(tables))
        if kind == "parquet":
            _write_parquet(tables, file)
            return
        write: Callable[[bytes], object] = file.write
        if compression == ".gz":
            write = stack.enter_context(GzipFile("", "wb", 6, file, mtime=0)).write
        for number, table in enumerate(tables):
            if kind == "jsonl":
                text = "".join(f"{json.dumps(row)}\n" for row in table.to_pylist())
            else:
                header = [pa.array([name]) for name in table.column_names]
                blocks = [header, table.columns][min(number, 1) :]
                delimiter = "," if kind == "csv" else "\t"
                text = "".join(_lines(columns, delimiter, file.isatty()) for columns in blocks)
            data = text.encode()
            write(pa.compress(data, "zstd", asbytes=True) if compression == ".zst" else data)
        file.flush()


def _alike(tables: Iterator[Any]) -> Iterator[Any]:
    first = next(tables)
    yield first
    for table in tables:
        if table.column_names != first.column_names:
            raise ValueError("Folders and files cannot share one output, as their ids differ.")
        yield table


def _write_parquet(tables: Iterator[Any], file: Any) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _lines(columns: list[Any], delimiter: str, is_terminal: bool) -> str:
    cells = [_cells(column, is_terminal) for column in columns]
    lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace").to_pylist()
    return "\n".join([*lines, ""])


def as_strings(column: Any) -> Any:
    """Several labels are joined by bars."""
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
