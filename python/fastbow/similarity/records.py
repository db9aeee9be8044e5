"""The ids and the metadata of indexed texts."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache, partial, reduce
from numbers import Integral
from operator import or_
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.containers import is_missing, label_list, require_ordered
from fastbow.analysis.frames import as_frame
from fastbow.core.values import downcast, memoized
from fastbow.sklearn_compat.labels import numbered

Mask = NDArray[np.bool_]

# Comparing every row with a value is much quicker than looking each one up.
_FEW_VALUES = 4
_REMEMBERED_FILTERS = 8


@dataclass(frozen=True, eq=False)
class Column:
    """One column of metadata: its distinct values, and each row's place among them."""

    values: list[Any]
    codes: NDArray[Any]

    @classmethod
    def of(cls, cells: list[Any]) -> "Column":
        values, codes = numbered(cells)
        values, places = numbered([plain_value(value) for value in values])
        return cls(values, downcast(places[codes]))

    @memoized
    def _places(self) -> dict[Any, int]:
        return {value: place for place, value in enumerate(self.values)}

    @memoized
    def _mask_of_many(self) -> Any:
        return lru_cache(_REMEMBERED_FILTERS)(partial(_looked_up, self.codes, len(self.values)))

    def mask(self, wanted: list[Any]) -> Mask:
        places = frozenset(self._places[value] for value in wanted if value in self._places)
        if len(places) > _FEW_VALUES:
            return self._mask_of_many(places)
        masks = [self.codes == place for place in places]
        return reduce(or_, masks) if masks else np.zeros(len(self.codes), bool)

    def cells(self) -> NDArray[np.object_]:
        return np.fromiter(self.values, object, len(self.values))[self.codes]


def _looked_up(codes: NDArray[Any], count: int, places: frozenset[int]) -> Mask:
    return np.isin(np.arange(count), list(places)).take(codes)


@dataclass(frozen=True, eq=False)
class Records:
    """The id and the metadata of each of some texts."""

    ids: NDArray[Any]
    metadata: Mapping[Any, Column]

    @memoized
    def rows(self) -> dict[Any, int]:
        """The row of each id."""
        return dict(zip(self.ids.tolist(), range(len(self.ids)), strict=True))

    def column(self, name: Any) -> Column:
        """A column that these records were not given holds nulls."""
        return self.metadata.get(name) or Column([None], np.zeros(len(self.ids), np.uint8))

    def to_state(self) -> dict[str, Any]:
        columns = {name: (c.values, c.codes) for name, c in self.metadata.items()}
        return {"ids": self.ids, "metadata": columns}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Records":
        records = cls(state["ids"], {name: Column(*c) for name, c in state["metadata"].items()})
        for column in records.metadata.values():
            if column.codes.shape != records.ids.shape or column.codes.max(initial=0) >= max(
                len(column.values), 1
            ):
                raise ValueError("The metadata does not fit the texts.")
        return records


def plain_value(value: Any) -> Any:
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


def id_list(ids: Any) -> list[Any]:
    """Refuse an id that is null, or that is neither a string nor an integer."""
    if isinstance(ids, str | bytes | Integral):
        raise ValueError(f"ids must be a list. For a single id, pass [{ids!r}].")
    values = label_list(ids, "ids")
    if set(map(type, values)) <= {str, int}:
        return values
    if (row := next((at for at, v in enumerate(values) if is_missing(v)), None)) is not None:
        raise ValueError(f"The id in row {row} is missing.")
    for row, value in enumerate(values):
        if isinstance(value, bool) or not isinstance(value, str | Integral):
            raise ValueError(f"The id {value!r} in row {row} is not a string or an integer.")
    return [str.__str__(value) if isinstance(value, str) else int(value) for value in values]


def id_array(ids: list[Any]) -> NDArray[Any]:
    if str not in set(map(type, ids)):
        with suppress(OverflowError):
            return np.array(ids, np.int64)
    return np.fromiter(ids, object, len(ids))


def new_records(ids: NDArray[Any], metadata: Any, *, are_given: bool) -> Records:
    columns = {}
    if metadata is not None and not hasattr(metadata, "keys") and not hasattr(metadata, "columns"):
        raise ValueError(
            f"metadata must be a table or a dict of columns, not a {type(metadata).__name__}."
        )
    for name in [] if metadata is None else (frame := as_frame(metadata, "metadata")).names:
        if len(cells := frame.cells(name)) != len(ids):
            raise ValueError(
                f"There are {len(ids):,} texts, but {name!r} has {len(cells):,} values."
            )
        try:
            columns[name] = Column.of(cells)
        except TypeError:
            raise ValueError(
                f"The metadata {name!r} must have one plain value for each text."
            ) from None
    records = Records(ids, columns)
    if are_given and len(records.rows) < len(ids):
        row, repeated = next((r, i) for r, i in enumerate(ids.tolist()) if records.rows[i] != r)
        raise ValueError(
            f"The id {repeated!r} is in row {row}, and again in row {records.rows[repeated]}."
        )
    return records


def joined_records(parts: Sequence[tuple[Records, Any]]) -> Records:
    """The rows of each part that its index selects, one part after another."""
    ids = np.concatenate([records.ids[rows] for records, rows in parts])
    columns = {}
    for name in dict.fromkeys(name for records, _ in parts for name in records.metadata):
        cells = np.concatenate([records.column(name).cells()[rows] for records, rows in parts])
        columns[name] = Column.of(cells.tolist())
    return Records(ids, columns)


def wanted_values(given: Any) -> list[Any]:
    """The value of a filter, or each of its values."""
    if callable(given) or isinstance(given, Mapping):
        raise ValueError(f"A filter is a value or a list of values, not a {type(given).__name__}.")
    is_single = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    if not is_single:
        require_ordered(given, "A filter", allows_set=True)
    values = [given] if is_single else list(given) if isinstance(given, Set) else label_list(given)
    return [plain_value(value) for value in values]
