"""The ids and the metadata of indexed texts."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache, reduce
from numbers import Integral
from operator import or_
from uuid import UUID

import numpy as np

from fastbow.analysis.containers import is_missing, label_list, require_ordered
from fastbow.analysis.frames import as_frame
from fastbow.core.types import Array, Attributes, Flags
from fastbow.core.values import downcast, memoized
from fastbow.sklearn_compat.labels import numbered

Id = str | int

# Comparing every row with a value is much quicker than looking each row up.
_FEW_VALUES = 4
_REMEMBERED_FILTERS = 8


@dataclass(frozen=True, eq=False)
class Column:
    """One column of metadata: its distinct values, and each row's place among them."""

    values: list[Hashable]
    codes: Array

    @classmethod
    def of(cls, cells: Sequence[object]) -> "Column":
        values, codes = numbered(cells)
        values, places = numbered([plain_value(value) for value in values])
        return cls(values, downcast(places[codes]))

    @memoized
    def _places(self) -> dict[Hashable, int]:
        return {value: place for place, value in enumerate(self.values)}

    @memoized
    def _looked_up(self) -> Callable[[frozenset[int]], Flags]:
        codes, places = self.codes, np.arange(len(self.values))
        return lru_cache(_REMEMBERED_FILTERS)(lambda some: np.isin(places, list(some)).take(codes))

    def mask(self, wanted: list[Hashable]) -> Flags:
        places = frozenset(self._places[value] for value in wanted if value in self._places)
        if not 0 < len(places) <= _FEW_VALUES:
            return self._looked_up(places)
        return reduce(or_, [self.codes == place for place in places])

    def cells(self, rows: Array | slice) -> list[Hashable]:
        return np.fromiter(self.values, object, len(self.values))[self.codes[rows]].tolist()


@dataclass(frozen=True, eq=False)
class Records:
    """The id and the metadata of each of some texts."""

    ids: Array
    metadata: Mapping[Hashable, Column]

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
        columns = {name: (c.values, c.codes) for name, c in self.metadata.items()}
        return {"ids": self.ids, "metadata": columns}

    @classmethod
    def from_state(cls, state: Attributes) -> "Records":
        for values, codes in state["metadata"].values():
            if codes.shape != state["ids"].shape or (codes >= len(values)).any():
                raise ValueError("The metadata does not fit the texts.")
        return cls(state["ids"], {name: Column(*c) for name, c in state["metadata"].items()})


def plain_value(value: object) -> Hashable:
    """A value that a model file can hold. Every null is None, and a date is its ISO text."""
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else plain_value(value.astype("M8[us]").item())
    if isinstance(value, date):
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC)
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and not value % 1 else plain_value(float(value))
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, UUID | time | timedelta) else value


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
    frame, columns = as_frame(metadata, "metadata"), {}
    for name in frame.names:
        if len(cells := frame.cells(name)) != count:
            raise ValueError(f"There are {count:,} texts, but {name!r} has {len(cells):,} values.")
        try:
            columns[name] = Column.of(cells)
        except TypeError:
            fault = f"The metadata {name!r} must have one plain value for each text."
            raise ValueError(fault) from None
    return columns


def joined_records(parts: Sequence[tuple[Records, Flags | slice]]) -> Records:
    """The selected rows of each part, one part after another."""
    columns = {
        name: Column.of([cell for part, rows in parts for cell in part.column(name).cells(rows)])
        for name in dict.fromkeys(name for part, _ in parts for name in part.metadata)
    }
    return Records(np.concatenate([part.ids[rows] for part, rows in parts]), columns)


def wanted_values(given: object) -> list[Hashable]:
    """The value of a filter, or each of its values."""
    if callable(given) or isinstance(given, Mapping):
        raise ValueError(f"A filter is a value or a list of values, not a {type(given).__name__}.")
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [plain_value(given)]
    require_ordered(given, "A filter", allows_set=True)
    return list(map(plain_value, given if isinstance(given, Set) else label_list(given)))
