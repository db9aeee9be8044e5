"""JSON objects as records, whether they stand on lines or in one array."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from fastbow.corpus.cells import MIXED, JsonFraction, cell_of, well_formed
from fastbow.corpus.formats.blocks import Block, TextFile, blocks, byte_pieces, head
from fastbow.corpus.formats.source import (
    LARGEST_RECORD,
    ROLES,
    Chunk,
    CorpusError,
    Faults,
    Role,
    Source,
    columns_named,
    names_of,
)
from fastbow.errors import Message

Object = dict[str, object]
#: An object, or a phrase that says what is wrong with the record.
Record = Object | Message

_TYPES = {str: pa.large_string(), int: pa.int64(), bool: pa.bool_()}
_KINDS = {str: "a string", int: "a whole number", bool: "true or false"}
# The NaN that pandas writes is a missing value.
_DECODER = json.JSONDecoder(parse_float=JsonFraction, parse_constant=lambda _: None, strict=False)
_TOO_DEEP = "is nested too deep, or has a number that is too long"
_NO_OBJECT = ("is not a JSON object",)
_SAMPLE = 100
_DEEPEST_KEY = 16
_ABSENT = object()
# What may come before an array's first item, and before a later one. The group matches its end.
_OPENING = re.compile(r"\s*\[\s*(?:(\])|(?=\S))")
_BETWEEN = re.compile(r"\s*(?:(\])|,\s*(?=\S))")


class _JsonObjects(Source):
    def choose_keys(self, records: Iterator[Record]) -> None:
        """The first records give the keys. Later ones are read only to find columns to keep."""
        sample = [record for record in islice(records, _SAMPLE) if isinstance(record, dict)]
        keys = dict.fromkeys(key for record in sample for key in record)
        nested = {".".join(path): path for record in sample for path in _paths(record, ())}
        keep = self.options.keep
        if keep is True or not all(columns_named(n, [*keys, *nested]) for n in names_of(keep)):
            for record in records:
                keys |= dict.fromkeys(record if isinstance(record, dict) else ())
        nested = {name: path for name, path in nested.items() if name not in keys}
        self._paths = [*((key,) for key in keys), *nested.values()]
        self.choose_columns(list(map(well_formed, keys)), nested=list(map(well_formed, nested)))
        # The first labels and ids decide the type of the later ones. Columns of 0 and 1 are text.
        typed = self.stored("id") if len(self.places("label")) > 1 else self.stored("label", "id")
        self._kinds = {at: _first_kind(sample, self._paths[at]) for at in typed}

    def stored_type(self, place: int) -> pa.DataType:
        return MIXED

    def _kind(self, role: Role, place: int) -> type:
        return str if role == "text" else self._kinds.get(place, str)

    def _chunk(self, records: Sequence[Record], positions: Sequence[int], size: int) -> Chunk:
        faults: Faults = {at: each for at, each in enumerate(records) if isinstance(each, tuple)}

        def column(role: Role, place: int) -> pa.Array:
            kind, values = self._kind(role, place), list[object]()
            for row, record in enumerate(records):
                try:
                    values.append(None if row in faults else self._value(record, role, place, kind))
                except (ValueError, RecursionError) as fault:
                    faults[row] = (str(fault) if isinstance(fault, ValueError) else _TOO_DEEP,)
                    values.append(None)
            return pa.array(values, MIXED) if role == "keep" else _column(values, kind)

        return self.assembled(column, positions, size, faults)

    def _value(self, record: Record, role: Role, place: int, kind: type) -> object:
        if (value := _value_at(record, self._paths[place])) is _ABSENT:
            texts = (_value_at(record, self._paths[at]) for at in self.stored("text"))
            if role == "text" and all(text is _ABSENT for text in texts):
                raise ValueError(f"has no key {self.names[place]!r}")
            return None
        if role == "keep":
            return (cell := cell_of(value)) and (cell.text, cell.kind)
        if role == "label" and isinstance(value, list) and None not in value:
            return [_scalar(item, kind, role) for item in value]
        return _scalar(value, kind, role)


class JsonLines(_JsonObjects, TextFile):
    """pyarrow reads a block that is wholly regular, and any other goes line by line."""

    def _inspect(self) -> None:
        if not (lines := list(_lines(start := head(self)).values())):
            return
        first = self._parsed(lines[0])
        cause = f"{self.name} is not JSON Lines (one object on each line) or an array of objects"
        if lines[0].strip() == b"{" or (len(lines) == 1 and self._is_whole_table(first)):
            advice = 'Save only the list of records, as pandas does with to_json(orient="records")'
            raise CorpusError(f"{cause}. {advice}.")
        if not any(isinstance(self._parsed(line), dict) for line in lines):
            raise CorpusError(f"{cause}: the first line ", *first, ".")
        read = blocks(self) if self.options.keep else [start]
        self.choose_keys(self._parsed(line) for block in read for line in _lines(block).values())

    def _is_whole_table(self, record: Record) -> bool:
        """Whether an object wraps a list of records, or is a table by columns or by row numbers."""
        if not isinstance(record, dict):
            return False
        wanted = self.options.text_names()
        values = [_value_at(record, tuple(name.split("."))) for name in wanted]
        values += [record[name] for name in wanted if name in record]
        if any(isinstance(value, str | int | None) for value in values):
            return False
        return any(
            key.isdecimal()
            or (isinstance(value, dict) and "0" in value)
            or (isinstance(value, list) and any(isinstance(item, dict | list) for item in value))
            for key, value in record.items()
        )

    def pieces(self, *, has_more: bool = False) -> Iterator[Block]:
        return super().pieces() if self.names else iter(())

    def decode(self, piece: Block) -> Chunk:
        if (table := self._read_by_arrow(piece)) is None:
            lines = _lines(piece)
            return self._chunk(list(map(self._parsed, lines.values())), list(lines), piece.size)
        numbers = range(piece.line, piece.line + len(table))
        return self.assembled(
            lambda _, at: table[self._paths[at][0]].combine_chunks(), numbers, piece.size, {}
        )

    def _read_by_arrow(self, block: Block) -> pa.Table | None:
        fields = [(self._paths[at], self._kind(r, at)) for r in ROLES for at in self.stored(r)]
        schema = {path[0]: _TYPES[kind] for path, kind in fields if len(path) == 1}
        # pyarrow cannot keep values as they were typed, nor read a nested key or one key twice.
        if self.places("keep") or len(schema) < len(fields):
            return None
        codes = np.frombuffer(block.data, np.uint8)
        feeds = np.flatnonzero(codes == ord("\n"))
        # pyarrow lets an object run over several lines, and a line hold several objects.
        if (codes[np.append(0, feeds[:-1] + 1)] != ord("{")).any():
            return None
        reading = arrow_json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)
        parsing = arrow_json.ParseOptions(pa.schema(schema), unexpected_field_behavior="ignore")
        try:
            table = arrow_json.read_json(pa.BufferReader(block.data), reading, parsing)
            table.validate(full=True)
        except (pa.ArrowException, UnicodeError):
            return None
        is_regular = len(table) == len(feeds) and not any(c.null_count for c in table.columns)
        return table if is_regular else None

    def _parsed(self, line: bytes) -> Record:
        try:
            record = _DECODER.decode(line.removeprefix(codecs.BOM_UTF8).decode())
        except UnicodeDecodeError:
            return self.undecodable()
        except json.JSONDecodeError as error:
            return (f"is not valid JSON ({error.msg}, column {error.colno})",)
        except (RecursionError, ValueError):
            return (_TOO_DEEP,)
        return record if isinstance(record, dict) else _NO_OBJECT


class JsonArray(_JsonObjects):
    """A file that is one array of objects. It is read a few items at a time."""

    unit = "item"

    def _inspect(self) -> None:
        pieces = (records for records, _, _ in self.pieces())
        if first := next(pieces, None):
            if not any(isinstance(record, dict) for record in first):
                raise CorpusError(f"{self.name} is a JSON array, but its items are not objects.")
            self.choose_keys(chain(first, chain.from_iterable(pieces)))

    def pieces(self) -> Iterator[tuple[list[Record], range, int]]:
        """Items, with their numbers and how many bytes were read for them."""
        decoder, text, count, position = codecs.getincrementaldecoder("utf-8")(), "", 0, 0
        separator: re.Pattern[str] | None = _OPENING
        for data, reached in byte_pieces(self):
            try:
                text += decoder.decode(data, not data)
            except UnicodeDecodeError:
                raise CorpusError(f"{self.name} ", *self.undecodable(), ".") from None
            records, at, cause = list[Record](), 0, "a comma or a bracket is missing"
            while separator and (found := separator.match(text, at)):
                if found[1]:
                    at, separator = found.end(), None
                    break
                try:
                    item, end = _DECODER.raw_decode(text, found.end())
                except (RecursionError, ValueError) as error:
                    cause = error.msg if isinstance(error, json.JSONDecodeError) else _TOO_DEEP
                    break
                # A number at the end of the text may go on in the next piece.
                if end == len(text) and data:
                    break
                records.append(item if isinstance(item, dict) else _NO_OBJECT)
                at, separator = end, _BETWEEN
            if records:
                yield records, range(count + 1, count + 1 + len(records)), reached - position
                count, position = count + len(records), reached
            text = text[at:]
            if separator is None and text.strip():
                raise CorpusError(f"{self.name} has more text after its JSON array.")
            if separator and (not data or len(text) > LARGEST_RECORD):
                limit = f", or is over {LARGEST_RECORD >> 20} MiB" if data else ""
                fault = f"is not valid JSON ({cause}){limit}"
                raise CorpusError(f"{self.name}, item {count + 1}: the array {fault}.")

    def decode(self, piece: tuple[list[Record], range, int]) -> Chunk:
        return self._chunk(*piece)


def _lines(block: Block) -> dict[int, bytes]:
    """Each line that is not blank, by its number."""
    lines = enumerate(block.data.split(b"\n")[:-1], block.line)
    return {number: line.rstrip(b"\r") for number, line in lines if line.strip()}


def _paths(record: Object, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        yield from [(*above, key)] if above else []
        if isinstance(value, dict) and len(above) < _DEEPEST_KEY:
            yield from _paths(value, (*above, key))


def _value_at(value: object, path: tuple[str, ...]) -> object:
    for key in path:
        if not isinstance(value, dict):
            return None if value is None else _ABSENT
        if key not in value:
            if not (places := columns_named(key, names := list(value))):
                return _ABSENT
            key = names[places[0]]
        value = value[key]
    return value


def _first_kind(sample: Iterable[Object], path: tuple[str, ...]) -> type:
    values = [_value_at(record, path) for record in sample]
    flat = [v for value in values for v in (value if isinstance(value, list) else [value])]
    kinds = {type(value) for value in flat if value is not None and value is not _ABSENT}
    is_huge = any(isinstance(value, int) and abs(value) >= 2**63 for value in flat)
    return kinds.pop() if kinds in ({int}, {bool}) and not is_huge else str


def _scalar(value: object, kind: type, role: Role) -> object:
    if value is None:
        return None
    if kind is str and not isinstance(value, list | dict):
        return well_formed(value) if isinstance(value, str) else json.dumps(value)
    if not isinstance(value, int) or type(value) is not kind or not -(2**63) < int(value) < 2**63:
        cause = _KINDS[kind] + ("" if kind is str else ", as those before it are")
        raise ValueError(f"has the {role} {json.dumps(value):.40}, which is not {cause}")
    return value


def _column(values: list[object], kind: type) -> pa.Array:
    if not any(isinstance(value, list) for value in values):
        return pa.array(values, _TYPES[kind])
    sets = [value if value is None or isinstance(value, list) else [value] for value in values]
    return pa.array(sets, pa.list_(_TYPES[kind]))
