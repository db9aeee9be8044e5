"""JSON objects as records, whether they stand on lines or in one array."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from fastbow.corpus.cells import MIXED, JsonFraction, cell_of, mixed_column, well_formed
from fastbow.corpus.formats.blocks import Block, TextFile, blocks, byte_pieces, head
from fastbow.corpus.formats.source import LARGEST_RECORD, Chunk, CorpusError, Table, columns_named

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


class JsonLines(JsonObjects, TextFile):
    def _inspect(self) -> None:
        start = head(self)
        lines = [line for _, line in _lines(start)]
        if not lines:
            return
        if lines[0].strip() == b"{" or (len(lines) == 1 and self._is_whole_table(lines[0])):
            raise CorpusError(
                f"{self.name} is not JSON Lines (one object on each line) or an array of objects. "
                'Save only the list of records, as pandas does with to_json(orient="records").'
            )
        if not any(isinstance(self._parsed(line), dict) for line in lines):
            raise CorpusError(
                f"{self.name} is not JSON Lines (one object on each line) or an array of "
                f"objects: the first line {self._parsed(lines[0])}."
            )
        read = blocks(self) if self.options.keep else [start]
        self.choose_keys(self._parsed(line) for block in read for _, line in _lines(block))

    def _is_whole_table(self, line: bytes) -> bool:
        """Whether an object wraps a list of records, or is a table by columns or by row numbers."""
        if not isinstance(record := self._parsed(line), dict):
            return False
        wanted = self.options.text_names()
        values = [value_at(record, tuple(name.split("."))) for name in wanted]
        values += [record[name] for name in wanted if name in record]
        if any(isinstance(value, str | int | None) for value in values):
            return False
        return any(
            key.isdecimal()
            or (isinstance(value, dict) and "0" in value)
            or (isinstance(value, list) and any(isinstance(item, dict | list) for item in value))
            for key, value in record.items()
        )

    def whole_records(self, *, has_more: bool) -> Iterator[Block]:
        return super().whole_records(has_more=has_more) if self.names else iter(())

    def decode(self, piece: Block) -> Chunk:
        return self._parse_fast(piece) or self._parse_slowly(piece)

    def _parse_fast(self, block: Block) -> Chunk | None:
        fields = self._fields()
        schema = {self._paths[at][0]: TYPES[kind] for _, at, kind in fields}
        is_nested = any(len(self._paths[at]) > 1 for _, at, _ in fields)
        if is_nested or self.chosen.kept or len(schema) < len(fields):
            return None
        codes = np.frombuffer(block.data, np.uint8)
        feeds = np.flatnonzero(codes == ord("\n"))
        # pyarrow lets an object run over several lines, and a line hold several objects.
        if (codes[np.append(0, feeds[:-1] + 1)] != ord("{")).any():
            return None
        try:
            table = arrow_json.read_json(
                pa.BufferReader(block.data),
                arrow_json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
                arrow_json.ParseOptions(
                    explicit_schema=pa.schema(schema), unexpected_field_behavior="ignore"
                ),
            )
            table.validate(full=True)
        except (pa.ArrowException, UnicodeError):
            return None
        if len(table) != len(feeds) or any(column.null_count for column in table.columns):
            return None
        chunk = _blank_chunk(range(block.line, block.line + len(table)), block.size)
        return self._with_columns(chunk, len(table), [table[k].combine_chunks() for k in schema])

    def _parse_slowly(self, block: Block) -> Chunk:
        lines = _lines(block)
        chunk = _blank_chunk([number for number, _ in lines], block.size)
        return self.with_records(chunk, [self._parsed(line) for _, line in lines])

    def _parsed(self, line: bytes) -> Record:
        try:
            record = DECODER.decode(line.removeprefix(codecs.BOM_UTF8).decode())
        except UnicodeDecodeError:
            return self.undecodable()
        except json.JSONDecodeError as error:
            return f"is not valid JSON ({error.msg}, column {error.colno})"
        except (RecursionError, ValueError):
            return TOO_DEEP
        return record if isinstance(record, dict) else "is not a JSON object"


def _blank_chunk(lines: range | list[int], size: int) -> Chunk:
    return Chunk(None, None, None, lambda row: f"line {lines[row]}", size, lines=lines)


def _lines(block: Block) -> list[tuple[int, bytes]]:
    """Each line that is not blank, with its number."""
    lines = enumerate(block.data.split(b"\n")[:-1], block.line)
    return [(number, line.rstrip(b"\r")) for number, line in lines if line.strip()]


# What may come before the first item, and before a later one. The group matches at the end.
_OPENING = re.compile(r"\s*\[\s*(?:(\])|(?=\S))")
_BETWEEN = re.compile(r"\s*(?:(\])|,\s*(?=\S))")


class _Items(NamedTuple):
    records: list[Record]
    #: How many items came before these, and how many bytes were read for these.
    first: int
    size: int


class JsonArray(JsonObjects):
    def _inspect(self) -> None:
        pieces = self.pieces()
        if first := next(pieces, None):
            if not any(isinstance(record, dict) for record in first.records):
                raise CorpusError(f"{self.name} is a JSON array, but its items are not objects.")
            self.choose_keys(record for piece in chain([first], pieces) for record in piece.records)

    def pieces(self) -> Iterator[_Items]:
        decoder, text, count, position = codecs.getincrementaldecoder("utf-8")(), "", 0, 0
        separator: re.Pattern[str] | None = _OPENING
        for data, reached in byte_pieces(self):
            try:
                text += decoder.decode(data, not data)
            except UnicodeDecodeError:
                raise CorpusError(f"{self.name} {self.undecodable()}.") from None
            records, at, cause = list[Record](), 0, "a comma or a bracket is missing"
            while separator and (found := separator.match(text, at)):
                if found[1]:
                    at, separator = found.end(), None
                    break
                try:
                    item, end = DECODER.raw_decode(text, found.end())
                except (RecursionError, ValueError) as error:
                    cause = error.msg if isinstance(error, json.JSONDecodeError) else TOO_DEEP
                    break
                # A number at the end of the text may go on in the next piece.
                if end == len(text) and data:
                    break
                records.append(item if isinstance(item, dict) else "is not a JSON object")
                at, separator = end, _BETWEEN
            if records:
                yield _Items(records, count, reached - position)
                count, position = count + len(records), reached
            text = text[at:]
            if separator is None and text.strip():
                raise CorpusError(f"{self.name} has more text after its JSON array.")
            if separator and (not data or len(text) > LARGEST_RECORD):
                limit = f", or is over {LARGEST_RECORD >> 20} MiB" if data else ""
                fault = f"is not valid JSON ({cause}){limit}"
                raise CorpusError(f"{self.name}, item {count + 1}: the array {fault}.")

    def decode(self, piece: _Items) -> Chunk:
        chunk = Chunk(None, None, None, lambda row: f"item {piece.first + row + 1}", piece.size)
        return self.with_records(chunk, piece.records)
