"""The ids and the metadata of indexed texts."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache, partial, reduce
from numbers import Integral
from operator import or_
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from fastbow.analysis.containers import is_missing, label_list, numbered
from fastbow.analysis.frames import as_frame
from fastbow.core.types import Array, Attributes, Flags
from fastbow.core.values import downcast, memoized

Id = str | int
#: Gives what a range compares a value by, or None if the value is of another kind.
Scale = Callable[[Any], Any]

# Comparing every row with a value is much quicker than looking each row up.
_FEW_VALUES = 4
_REMEMBERED_FILTERS = 8
_PLAIN = {str, int, float, bool, type(None)}
_TAGS = tuple, frozenset
# A model file holds these types as text. A letter for each value says how to read it back.
_LETTERS = {date: "d", datetime: "m", time: "t", timedelta: "s", Decimal: "n", UUID: "u"}
_READERS: dict[str, Callable[[Any], object]] = {
    "d": date.fromisoformat,
    "m": datetime.fromisoformat,
    "t": time.fromisoformat,
    "s": lambda text: timedelta(microseconds=int(text)),
    "n": Decimal,
    "u": UUID,
    " ": lambda value: value,
}


@dataclass(frozen=True, eq=False)
class Column:
    """One column of metadata: its distinct cells, and each row's place among them.

    A cell is one value, or a tuple of tags.
    """

    values: list[Any]
    codes: Array

    @classmethod
    def of(cls, cells: Sequence[object]) -> "Column":
        if len(kinds := set(map(type, cells)) - {type(None)}) < 2 and kinds <= _PLAIN | {date}:
            values, codes = numbered(cells)
            values, places = numbered([value if value == value else None for value in values])
            return cls(values, downcast(places[codes]))
        codes = numbered(list(map(_identity, cells)))[1]
        firsts = np.unique(codes, return_index=True)[1].tolist()
        return cls([cells[row] for row in firsts], downcast(codes))

    @memoized
    def _has_tags(self) -> bool:
        return not set(map(type, self.values)).isdisjoint(_TAGS)

    @memoized
    def items(self) -> tuple[list[Any], Array]:
        """Each single value and each tag, and the place of the cell that has it."""
        if not self._has_tags:
            return self.values, np.arange(len(self.values))
        cells = list(map(items_of, self.values))
        owners = np.arange(len(cells)).repeat(list(map(len, cells)))
        return [item for cell in cells for item in cell], owners

    @memoized
    def _places(self) -> dict[Hashable, list[int]]:
        places: dict[Hashable, list[int]] = {}
        for item, place in zip(self.items[0], self.items[1].tolist(), strict=True):
            places.setdefault(plain_value(item), []).append(place)
        return places

    @memoized
    def _looked_up(self) -> Callable[[frozenset[int]], Flags]:
        codes, places = self.codes, np.arange(len(self.values))
        return lru_cache(_REMEMBERED_FILTERS)(lambda some: np.isin(places, list(some)).take(codes))

    def equal_to(self, wanted: Sequence[Hashable]) -> Flags:
        places = frozenset(place for value in wanted for place in self._places.get(value, ()))
        if not 0 < len(places) <= _FEW_VALUES:
            return self._looked_up(places)
        return reduce(or_, [self.codes == place for place in places])

    @memoized
    def sorted_by(self) -> Callable[[Scale], tuple[list[Any], Array, dict[int, object]]]:
        return cache(partial(_sorted, *self.items, None if self._has_tags else self.codes))

    def between(self, scale: Scale, start: int, end: int) -> Flags:
        """The rows that have an item at those places in the order of `sorted_by`."""
        order = self.sorted_by(scale)[1]
        if not self._has_tags:
            return (order >= start) & (order < end)
        return (np.bincount(order[start:end], minlength=len(self.values)) > 0).take(self.codes)

    def cells(self, rows: Array | list[int] | slice) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes[rows].tolist()))

    def to_state(self) -> tuple[list[Any], Array, str]:
        if set(map(type, items := self.items[0])).isdisjoint(_LETTERS):
            return self.values, self.codes, ""
        letters = "".join(_LETTERS.get(type(item), " ") for item in items)
        return _mapped(_written, self.values), self.codes, letters

    @classmethod
    def from_state(cls, values: list[Any], codes: Array, letters: str = "") -> "Column":
        if not letters:
            return cls(values, codes)
        readers = map(_READERS.__getitem__, letters)
        try:
            return cls(_mapped(lambda item: next(readers)(item), values), codes)
        except (ArithmeticError, AttributeError, StopIteration):
            raise ValueError("The metadata does not fit its types.") from None


def _identity(cell: object) -> Hashable:
    """Keeps apart what is equal but reads differently, such as 1 and True, or two time zones."""
    if isinstance(cell, tuple):
        return tuple(map(_identity, cell))
    return cell.utcoffset() if isinstance(cell, datetime) else type(cell), cell


def _mapped(change: Callable[[Any], object], cells: list[Any]) -> list[Any]:
    return [tuple([change(t) for t in c]) if isinstance(c, _TAGS) else change(c) for c in cells]


def _written(value: object) -> object:
    if type(value) is timedelta:
        return str(value // timedelta.resolution)
    return str(value) if type(value) in _LETTERS else value


def _sorted(
    items: list[Any], owners: Array, codes: Array | None, scale: Scale
) -> tuple[list[Any], Array, dict[int, object]]:
    """The items' keys in order, the place of each one's cell, and the misfits by their places.

    With the ``codes`` of rows that have one item each, the second is each row's rank, or -1.
    """
    keys = np.fromiter(map(scale, items), object, len(items))
    has_key = np.fromiter((key is not None for key in keys), bool, len(keys))
    misfits = {
        int(owners[at]): item
        for at in np.flatnonzero(~has_key).tolist()
        if (item := items[at]) is not None and str(item).strip()
    }
    order = np.array(sorted(np.flatnonzero(has_key).tolist(), key=keys.tolist().__getitem__), int)
    if codes is None:
        return keys[order].tolist(), owners[order], misfits
    ranks = np.full(len(items), -1, np.int32)
    ranks[order] = np.arange(len(order))
    return keys[order].tolist(), ranks[codes], misfits


@dataclass(frozen=True, eq=False)
class Records:
    """The id and the metadata of each of some texts."""

    ids: Array
    metadata: Mapping[Hashable, Column]
    #: A row for each text, as `outlines.rs` describes it. Only the default analysis makes them.
    outlines: Array | None = None

    @classmethod
    def of(cls, count: int, ids: list[Id] | None, metadata: object, first: int) -> "Records":
        """Check what a user gave. Without ``ids``, texts get positions from ``first`` on."""
        if ids is None:
            return cls(first + np.arange(count), _columns(metadata, count))
        if len(ids) != count:
            raise ValueError(f"There are {count:,} texts but {len(ids):,} ids.")
        records = cls(_id_array(ids), _columns(metadata, count))
        if len(lasts := records.rows) < count:
            row, key = next((row, key) for row, key in enumerate(ids) if lasts[key] != row)
            raise ValueError(f"The id {key!r} is in row {row}, and again in row {lasts[key]}.")
        return records

    @memoized
    def rows(self) -> dict[Id, int]:
        """The row of each id."""
        return dict(zip(self.ids.tolist(), range(len(self.ids)), strict=True))

    def column(self, name: Hashable) -> Column:
        """A column that these records were not given holds nulls."""
        return self.metadata.get(name) or Column([None], np.zeros(len(self.ids), np.uint8))

    def to_state(self) -> Attributes:
        columns = {name: c.to_state() for name, c in self.metadata.items()}
        return {"ids": self.ids, "metadata": columns, "outlines": self.outlines}

    @classmethod
    def from_state(cls, state: Attributes) -> "Records":
        columns = {name: Column.from_state(*c) for name, c in state["metadata"].items()}
        for column in columns.values():
            codes = column.codes
            if codes.shape != state["ids"].shape or (codes >= len(column.values)).any():
                raise ValueError("The metadata does not fit the texts.")
        if (outlines := state["outlines"]) is not None and outlines.shape != (len(state["ids"]), 4):
            raise ValueError("The outlines do not fit the texts.")
        return cls(state["ids"], columns, outlines)


def single_value(value: Any) -> Any:
    """The value in one of Python's own types. Every null is None."""
    if type(value) in _PLAIN:
        return value if value == value else None
    if isinstance(value, np.datetime64 | np.timedelta64):
        # Finer units would give a bare count.
        is_fine = np.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as")
        return (value.astype(f"{value.dtype.kind}8[us]") if is_fine else value).item()
    if is_missing(value) or (isinstance(value, Decimal) and value.is_nan()):
        return None
    if isinstance(value, np.float32):
        # Widened bit for bit, 19.99 would be less than 19.99.
        return float(str(value))
    if isinstance(value, np.generic | pa.Scalar):
        return single_value(value.as_py()) if isinstance(value, pa.Scalar) else value.item()
    if isinstance(value, datetime) and type(value) is not datetime:
        # Only text can hold the nanoseconds of a pandas Timestamp.
        if getattr(value, "nanosecond", 0):
            return (value.astimezone(UTC) if value.tzinfo else value).isoformat()
        return datetime.combine(value.date(), value.timetz())
    return value.to_pytimedelta() if hasattr(value, "to_pytimedelta") else value


def items_of(cell: Any) -> Collection[Any]:
    return cell if isinstance(cell, _TAGS) else [cell]


def _cell(given: Any) -> Hashable:
    """One value, or a tuple of tags. Anything else raises a ``TypeError``."""
    if type(given) in _PLAIN or isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return single_value(given)
    tags = list(map(single_value, given))
    if isinstance(given, Mapping) or any(isinstance(tag, _TAGS) for tag in tags):
        raise TypeError
    if isinstance(given, Set):
        tags.sort(key=lambda tag: (type(tag).__name__, tag))
    hash(cell := tuple(tags))
    return cell


def plain_value(value: object) -> Hashable:
    """What equal values have in common. Every null is None, and a date is its ISO text."""
    if isinstance(value := single_value(value), date):
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC)
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return str(value) if isinstance(value, UUID | time | timedelta) else value


def with_types(column: Any) -> Any:
    """A ``tolist`` widens floats and may turn times into numbers. An array's rows may be tags."""
    if isinstance(column, np.ndarray) and (column.dtype.kind in "Mm" or column.shape[1:] > (1,)):
        return list(column)
    if str(getattr(column, "dtype", getattr(column, "type", ""))).lower() in ("float32", "float"):
        return [None if is_missing(cell) else np.float32(cell) for cell in label_list(column)]
    return column


def arrow_column(cells: list[Any]) -> pa.Array:
    """Cells of several kinds become text, as Arrow would refuse them or change some."""
    if has_tags := any(isinstance(cell, _TAGS) for cell in cells):
        cells = [None if cell is None else tuple(items_of(cell)) for cell in cells]
    items = (item for cell in cells for item in items_of(cell))
    kinds = {(type(v), bool(getattr(v, "tzinfo", None))) for v in items if v is not None}
    if len(kinds) < 2 or {kind for kind, _ in kinds} == {int, float}:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            if (UUID, False) not in kinds:
                # A column has one zone, while its cells may each have another.
                is_zoned = kinds == {(datetime, True)} and not has_tags
                return pa.array(cells, pa.timestamp("us", "UTC") if is_zoned else None)
    return pa.array(_mapped(lambda item: None if item is None else str(item), cells))


def unused_name(name: Hashable, taken: Collection[str]) -> str:
    """What to call a column of metadata in a table of results."""
    return unused_name(f"{name}_metadata", taken) if str(name) in taken else str(name)


def id_list(ids: object, *, allows_set: bool = False) -> list[Id]:
    """Refuse an id that is null, or that is neither a string nor an integer."""
    if isinstance(ids, str | bytes | Integral):
        raise ValueError(f"ids must be a list. For a single id, pass [{ids!r}].")
    values = list(ids) if allows_set and isinstance(ids, Set) else label_list(ids, "ids")
    if set(map(type, values)) <= {str, int}:
        return values
    if (row := next((at for at, v in enumerate(values) if is_missing(v)), None)) is not None:
        raise ValueError(f"The id in row {row} is missing.")
    for row, value in enumerate(values):
        if isinstance(value, bool) or not isinstance(value, str | Integral):
            raise ValueError(f"The id {value!r} in row {row} is not a string or an integer.")
    return [str.__str__(value) if isinstance(value, str) else int(value) for value in values]


def _id_array(ids: list[Id]) -> Array:
    if str not in set(map(type, ids)):
        with suppress(OverflowError):
            return np.array(ids, np.int64)
    return np.fromiter(ids, object, len(ids))


def _columns(metadata: object, count: int) -> dict[Hashable, Column]:
    if metadata is None:
        return {}
    if not hasattr(metadata, "keys") and not hasattr(metadata, "columns"):
        kind = type(metadata).__name__
        raise ValueError(f"metadata must be a table or a dict of columns, not a {kind}.")
    if isinstance(metadata, Mapping):
        metadata = {name: with_types(column) for name, column in metadata.items()}
    frame, columns = as_frame(metadata, "metadata"), {}
    for name in frame.names:
        if len(cells := label_list(with_types(frame.column(name)))) != count:
            raise ValueError(f"There are {count:,} texts, but {name!r} has {len(cells):,} values.")
        if len(kinds := set(map(type, cells)) - {type(None)}) > 1 or not kinds <= _PLAIN:
            given, cells = cells, []
            try:
                for cell in given:
                    cells.append(_cell(cell))
            except TypeError:
                fault = f"Row {len(cells)} of the metadata {name!r} is {given[len(cells)]!r:.60}"
                raise ValueError(f"{fault}, not one plain value or a list of them.") from None
        columns[name] = Column.of(cells)
    return columns


def joined_records(parts: Sequence[tuple[Records, Flags | slice]]) -> Records:
    """The selected rows of each part, one part after another."""
    columns = {
        name: Column.of([cell for part, rows in parts for cell in part.column(name).cells(rows)])
        for name in dict.fromkeys(name for part, _ in parts for name in part.metadata)
    }
    outlines = [part.outlines[rows] for part, rows in parts if part.outlines is not None]
    ids = np.concatenate([part.ids[rows] for part, rows in parts])
    return Records(ids, columns, np.concatenate(outlines) if outlines else None)
