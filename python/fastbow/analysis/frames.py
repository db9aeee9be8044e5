"""Putting columns of Arrow strings together, side by side or end to end."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow.analysis.containers import is_missing, label_list
from fastbow.core.types import Integers
from fastbow.errors import Parameter, ParameterError

Column: TypeAlias = pa.Array | pa.ChunkedArray
#: The name of the one column that a plain list of texts has.
_LIST_COLUMN = "text"


def joined_texts(columns: Sequence[Column]) -> Column:
    """Several columns as one text, with a space between them. A null is empty."""
    if len(columns) == 1:
        return columns[0]
    texts = [column.cast(pa.large_string()).fill_null("") for column in columns]
    return pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))


def stacked_texts(columns: Iterable[Column]) -> pa.ChunkedArray:
    """The texts of several columns, one column after another, as one chunked array."""
    arrays = (array for column in columns for array in getattr(column, "chunks", [column]))
    return pa.chunked_array([array.cast(pa.large_string()) for array in arrays], pa.large_string())


@dataclass(frozen=True)
class Frame:
    """A user's table. ``kind`` is "pandas" or "polars" for such a frame, and else "pyarrow"."""

    kind: str
    columns: dict[Hashable, Any]
    #: What the caller calls it, for errors.
    role: str
    is_list: bool = False

    @property
    def names(self) -> list[Hashable]:
        return list(self.columns)

    def column(self, name: Hashable) -> Any:
        if name not in self.columns:
            raise ValueError(f"{self.role} has no column {name!r}. Its columns are {self.names}.")
        return self.columns[name]

    def cells(self, name: Hashable) -> list[Any]:
        return label_list(self.column(name), f"The column {name!r}")

    def text_columns(self, on: object) -> list[Column]:
        """The columns ``on``, as Arrow strings. A null is empty."""
        if on is None and len(self.columns) != 1:
            advice = "Name the column to compare with ", Parameter("on", ...)
            raise ParameterError(*advice, f" ({self.role} has {self.names}).")
        if not (names := self.names if on is None or self.is_list else listed_names(on)):
            raise ValueError("on must name at least one column.")
        return [_strings(self.column(name), name, self.role).fill_null("") for name in names]

    def texts(self, on: object) -> Column:
        return joined_texts(self.text_columns(on))


def listed_names(names: object) -> list[Hashable]:
    if isinstance(names, Iterable) and not isinstance(names, str | bytes):
        return list(names)
    return [] if names is None else [names]


def as_frame(table: Any, role: str) -> Frame:
    for kind in ("pandas", "polars"):
        module = sys.modules.get(kind)
        if module and isinstance(table, module.DataFrame | module.Series):
            if isinstance(table, module.Series):
                return Frame(kind, {table.name or _LIST_COLUMN: table}, role, True)
            return _table_frame(kind, list(table.columns), table, role)
    if isinstance(table, pa.Table | pa.RecordBatch):
        return _table_frame("pyarrow", table.column_names, table, role)
    if isinstance(table, Mapping):
        frame = Frame("pyarrow", dict(table), role)
        columns = {name: frame.cells(name) for name in table}
        if len(set(lengths := [len(cells) for cells in columns.values()])) > 1:
            raise ValueError(
                f"The columns of {role}, {list(table)}, have different lengths: {lengths}."
            )
        return replace(frame, columns=columns)
    if isinstance(table, str | bytes) or not hasattr(table, "__iter__"):
        raise ValueError(
            f"{role} must be a table or a list of texts, not a {type(table).__name__}."
        )
    cells = table if isinstance(table, Column) else label_list(table, role)
    return Frame("pyarrow", {_LIST_COLUMN: cells}, role, True)


def _table_frame(kind: str, names: list[Hashable], table: Any, role: str) -> Frame:
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise ValueError(f"{role} has more than one column named {repeated[0]!r}.")
    return Frame(kind, {name: table[name] for name in names}, role)


def _as_arrow(column: Any) -> Column:
    if isinstance(column, Column):
        return column
    if type(column).__module__.startswith("polars"):
        return column.to_arrow()
    return pa.array(column, from_pandas=True)


def _strings(column: object, name: Hashable, role: str) -> Column:
    try:
        return _as_arrow(column).cast(pa.large_string())
    except (pa.ArrowException, UnicodeError, OverflowError):
        cells = label_list(column)
    for row, cell in enumerate(cells):
        if not (isinstance(cell, str | int | float) or is_missing(cell)):
            raise ValueError(
                f"In {role}, row {row} of {name!r} is a {type(cell).__name__}, not text."
            )
    # Arrow cannot hold half of an emoji, or numbers among strings.
    texts = [None if is_missing(c) else str(c).encode(errors="replace") for c in cells]
    return pa.array(texts, pa.large_string())


def _taken(name: Hashable, column: Any, rows: Integers, kind: str) -> object:
    """Those rows of a column, for a table of that kind. The row -1 gives a null."""
    if kind == "pandas":
        pandas = sys.modules["pandas"]
        cells = column if isinstance(column, pandas.Series | np.ndarray) else label_list(column)
        has_gaps = isinstance(cells, list) and set(map(type, cells)) == {int, type(None)}
        series = pandas.Series(pandas.array(cells) if has_gaps else cells)
        if (rows < 0).any() and isinstance(series.dtype, np.dtype) and series.dtype.kind in "iub":
            # A null would otherwise turn whole numbers into floats.
            series = series.convert_dtypes()
        return series.array.take(rows, allow_fill=True)
    places = pa.array(rows, mask=rows < 0)
    if type(column).__module__.startswith("polars") and kind == "polars":
        return column.gather(sys.modules["polars"].from_arrow(places))
    try:
        column = _as_arrow(column)
    except UnicodeError:
        column = _strings(column, name, "the table")
    except pa.ArrowException as error:
        raise ValueError(f"The column {name!r} must hold one kind of value: {error}") from None
    # Arrow cannot take from string views.
    column = column.cast(pa.large_string()) if column.type == pa.string_view() else column
    return (
        sys.modules["polars"].from_arrow(column.take(places))
        if kind == "polars"
        else column.take(places)
    )


def extended(
    frame: Frame, rows: Integers, more: Sequence[tuple[Hashable, object, Integers]], suffix: str
) -> Any:
    """Those rows of the frame, followed by more columns, each given as (name, column, rows).

    A name that is already in use gets ``suffix``.
    """
    columns = {name: _taken(name, cells, rows, frame.kind) for name, cells in frame.columns.items()}
    for name, column, its_rows in more:
        while name in columns:
            name = f"{name}{suffix}"
        columns[name] = _taken(name, column, its_rows, frame.kind)
    if frame.kind == "pandas":
        index = next(iter(frame.columns.values())).index[rows]
        return sys.modules["pandas"].DataFrame(columns, index=index)
    columns = {str(name): column for name, column in columns.items()}
    return sys.modules["polars"].DataFrame(columns) if frame.kind == "polars" else pa.table(columns)
