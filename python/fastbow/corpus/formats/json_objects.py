"""Columns from JSON objects, whether they stand on lines or in an array."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from fastbow.corpus.cells import MIXED, JsonFraction, cell_of, mixed_column, well_formed
from fastbow.corpus.formats.source import Chunk, columns_named
from fastbow.corpus.formats.table import Table

#: An object, or a phrase that says what is wrong with the record.
Record = dict[str, Any] | str

TYPES = {str: pa.large_string(), int: pa.int64(), bool: pa.bool_()}
# The NaN that pandas writes is a missing value.
DECODER = json.JSONDecoder(parse_float=JsonFraction, parse_constant=lambda name: None, strict=False)
TOO_DEEP = "is nested too deep, or has a number that is too long"

_KINDS = {str: "a string", int: "a whole number", bool: "true or false"}
_SAMPLE = 100
_DEEPEST_KEY = 16
_ABSENT = object()


class JsonObjects(Table):
    def choose_keys(self, records: Iterable[Record]) -> None:
        """The first records give the keys. Later ones are read only to find columns to keep."""
        records = iter(records)
        sample = [record for record in islice(records, _SAMPLE) if isinstance(record, dict)]
        keys = dict.fromkeys(key for record in sample for key in record)
        nested = {".".join(path): path for record in sample for path in _paths(record, ())}
        keep = self.options.keep
        wanted = () if isinstance(keep, bool) else map(str, keep)
        if keep is True or not all(columns_named(name, [*keys, *nested]) for name in wanted):
            for record in records:
                keys |= dict.fromkeys(record if isinstance(record, dict) else ())
        nested = {name: path for name, path in nested.items() if name not in keys}
        self._paths = [*((key,) for key in keys), *nested.values()]
        self.choose_columns(list(map(well_formed, keys)), nested=list(map(well_formed, nested)))
        # The first labels and ids decide the type of the later ones.
        typed = [*self.chosen.labels[: len(self.chosen.labels) == 1], *self.chosen.ids]
        self._kinds = {at: _first_kind(sample, self._paths[at]) for at in self.stored(typed)}

    def type_of(self, place: int) -> Any:
        return MIXED

    def _fields(self) -> list[tuple[str, int, type]]:
        """The role, the place and the kind of each column to read."""
        roles = zip(("text", "label", "id", "kept"), self.chosen[:4], strict=True)
        return [
            (role, at, str if role == "text" else self._kinds.get(at, str))
            for role, places in roles
            for at in self.stored(places)
        ]

    def with_records(self, chunk: Chunk, records: Sequence[Record]) -> Chunk:
        fields, rows = self._fields(), []
        for row, record in enumerate(records):
            try:
                rows.append([self._value(record, *field) for field in fields])
            except (ValueError, RecursionError) as fault:
                chunk.faults[row] = str(fault) if isinstance(fault, ValueError) else TOO_DEEP
                rows.append([None] * len(fields))
        columns = []
        for at, (role, _, kind) in enumerate(fields):
            values = [row[at] for row in rows]
            columns.append(mixed_column(values) if role == "kept" else _column(values, kind))
        return self._with_columns(chunk, len(rows), columns)

    def _with_columns(self, chunk: Chunk, count: int, columns: Sequence[Any]) -> Chunk:
        found: dict[str, dict[int, Any]] = {"text": {}, "label": {}, "id": {}, "kept": {}}
        for (role, at, _), column in zip(self._fields(), columns, strict=True):
            found[role][at] = column
        texts, labels, ids, kept = found.values()
        return self.assembled(chunk, count, texts=texts, labels=labels, ids=ids, kept=kept)

    def _value(self, record: Record, role: str, place: int, kind: type) -> Any:
        if isinstance(record, str):
            raise ValueError(record)
        if (value := value_at(record, self._paths[place])) is _ABSENT:
            others = (value_at(record, self._paths[at]) for at in self.stored(self.chosen.texts))
            if role == "text" and all(other is _ABSENT for other in others):
                raise ValueError(f"has no key {self.names[place]!r}")
            return None
        if role == "kept":
            return cell_of(value)
        if role == "label" and isinstance(value, list) and None not in value:
            return [_scalar(item, kind, role) for item in value]
        return _scalar(value, kind, role)


def _paths(record: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        yield from [(*above, key)] if above else []
        if isinstance(value, dict) and len(above) < _DEEPEST_KEY:
            yield from _paths(value, (*above, key))


def value_at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None if value is None else _ABSENT
        if key not in value:
            if not (places := columns_named(key, names := list(value))):
                return _ABSENT
            key = names[places[0]]
        value = value[key]
    return value


def _first_kind(sample: list[dict[str, Any]], path: tuple[str, ...]) -> type:
    values = [value_at(record, path) for record in sample]
    flat = [v for value in values for v in (value if isinstance(value, list) else [value])]
    flat = [value for value in flat if value is not None and value is not _ABSENT]
    kinds = set(map(type, flat))
    is_huge = kinds == {int} and max(map(abs, flat)) >= 2**63
    return kinds.pop() if kinds in ({int}, {bool}) and not is_huge else str


def _scalar(value: Any, kind: type, role: str) -> Any:
    if value is None:
        return None
    if kind is str and not isinstance(value, list | dict):
        return well_formed(value) if isinstance(value, str) else json.dumps(value)
    if not isinstance(value, int) or type(value) is not kind or not -(2**63) < int(value) < 2**63:
        like = "" if kind is str else ", as those before it are"
        raise ValueError(
            f"has the {role} {json.dumps(value):.40}, which is not {_KINDS[kind]}{like}"
        )
    return value


def _column(values: list[Any], kind: type) -> Any:
    if not any(isinstance(value, list) for value in values):
        return pa.array(values, TYPES[kind])
    sets = [value if value is None or isinstance(value, list) else [value] for value in values]
    return pa.array(sets, pa.list_(TYPES[kind]))
