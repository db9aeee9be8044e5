"""The conditions of ``where``, which select indexed texts by their metadata."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from fastbow.analysis.containers import label_list, require_ordered
from fastbow.core.types import Flags
from fastbow.similarity.records import (
    Records,
    Scale,
    items_of,
    plain_value,
    single_value,
    with_types,
)

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_DAY = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CUTS = {">=": bisect_left, ">": bisect_right, "<": bisect_left, "<=": bisect_right}


def _number(value: object) -> object:
    if type(value) in (int, float):
        return value
    if isinstance(value, str) and _NUMBER.fullmatch(value := value.strip()):
        value = Decimal(value)
    if isinstance(value, Decimal):
        # As a float, the decimal 0.1 equals the float 0.1. One that would lose digits is kept.
        is_short = abs(near := float(value)) < 2**53 and Decimal(repr(near)) == value
        return near if is_short else value
    return value if isinstance(value, Real) and not isinstance(value, bool) else None


def _moment(value: object) -> datetime | None:
    if isinstance(value, str) and _DAY.match(value := value.strip()):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    if isinstance(value, datetime):
        return value
    return datetime.combine(value, time()) if isinstance(value, date) else None


def _instant(value: object) -> timedelta | None:
    return moment - _EPOCH if (moment := _moment(value)) and moment.tzinfo else None


def _clock_time(value: object) -> datetime | None:
    return (moment := _moment(value)) and moment.replace(tzinfo=None)


# A bound is compared on the first of these that it fits.
_SCALES: dict[Scale, str] = {
    _number: "a number such as 1234.5",
    _instant: "a time with a zone",
    _clock_time: "a date such as 2024-01-31",
}


@dataclass(frozen=True)
class Condition:
    """What a cell must meet: one of the ``values``, unless that is None, and all the ``bounds``."""

    values: Sequence[Hashable] | None = None
    #: Pairs of an operator and a bound.
    bounds: Sequence[tuple[str, object]] = ()
    #: How an error names the text that has an id.
    record_name: Callable[[Any], str] = "the text with the id {!r}".format

    @classmethod
    def of(cls, given: object) -> "Condition":
        if isinstance(given, Condition):
            return given
        if isinstance(given, Mapping) and given and given.keys() <= _CUTS.keys():
            return cls(bounds=list(given.items()))
        if callable(given) or isinstance(given, Mapping):
            raise ValueError(
                "A filter is a value or a list of values, or a dict of bounds under "
                f"'>=', '>', '<' and '<=', not {given!r:.80}."
            )
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            given = [given]
        require_ordered(given, "A filter", allows_set=True)
        values = given if isinstance(given, Set) else label_list(with_types(given))
        items = [item for value in values for item in items_of(value)]
        # A cell may hold a float32 that was widened before it was indexed.
        widened = [float(item) for item in items if isinstance(item, np.float32) and item == item]
        return cls([*map(plain_value, items), *widened])

    def masks(self, records: Records, name: Hashable, live: Flags | None) -> list[Flags]:
        """The masks that a row must pass. Only ``live`` rows need to suit the bounds."""
        column = records.column(name)
        masks = [] if self.values is None else [column.equal_to(self.values)]
        if not self.bounds:
            return masks
        bounds = [(sign, single_value(bound)) for sign, bound in self.bounds]
        scales = [next((s for s in _SCALES if s(bound) is not None), None) for _, bound in bounds]
        shown = " and ".join(f"{name} {sign} {bound}" for sign, bound in self.bounds)
        if (scale := scales[0]) is None or len(set(scales)) > 1:
            needs = "all be numbers, all dates such as 2024-01-31, or all times with a zone"
            raise ValueError(f"Cannot filter by {shown}: the bounds of a range must {needs}.")
        if misfits := column.sorted_by(scale)[2]:
            is_misfit = np.isin(column.codes, list(misfits)) & (True if live is None else live)
            for row in np.flatnonzero(is_misfit)[:1]:
                record, cell = self.record_name(records.ids.item(row)), misfits[column.codes[row]]
                fault = f"{record} has {str(cell)[:60]!r}, which is not {_SCALES[scale]}"
                raise ValueError(f"Cannot filter by {shown}: {fault}.")
        keys = column.sorted_by(scale)[0]
        cuts = [(sign[0], _CUTS[sign](keys, scale(bound))) for sign, bound in bounds]
        start = max((cut for side, cut in cuts if side == ">"), default=0)
        end = min((cut for side, cut in cuts if side == "<"), default=len(keys))
        return [*masks, column.between(scale, start, end)]
