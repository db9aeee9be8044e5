"""JSON Lines. pyarrow reads a block that is wholly regular, and any other goes line by line."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from fastbow.corpus.formats.blocks import Block, blocks, head
from fastbow.corpus.formats.source import Chunk, CorpusError, Source, columns_named

_TYPES = {str: pa.large_string(), int: pa.int64(), bool: pa.bool_()}
_KINDS = {str: "a string", int: "a whole number", bool: "true or false"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_SAMPLE = 100

# Fractions stay as they were typed, and the NaN that pandas writes is a missing value.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda name: None, strict=False)


class JsonLines(Source):
    def _inspect(self) -> None:
        block = head(self)
        lines = [line for line in _lines(block) if line.strip()][:_SAMPLE]
        sample = [record for record in map(self._parsed, lines) if isinstance(record, dict)]
        if lines and (not sample or lines[0].strip() in (b"[", b"{")):
            is_array = lines[0].lstrip().startswith(b"[")
            fault = "starts an array" if is_array else self._parsed(lines[0])
            raise CorpusError(
                f"{self.name} is not JSON Lines (one object on each line): the first {fault}."
            )
        keys = list(dict.fromkeys(key for record in sample for key in record))
        places = self.choose_columns(keys) if lines else [None] * 3
        self._keys = [None if at is None else keys[at] for at in places]
        # The first labels and ids decide the type of the later ones.
        self._kinds = [
            str if key == self._keys[0] else _first_kind(sample, key) for key in self._keys
        ]

    def chunks(self) -> Iterator[Chunk]:
        if self._keys[0] is not None:
            yield from (self._parse_fast(b) or self._parse_slowly(b) for b in blocks(self))

    def columns(self) -> list[tuple[str, Any]]:
        """A column whose values are not all of one plain kind holds their text."""
        lines = (line for block in blocks(self) for line in _lines(block) if line.strip())
        records = [r if isinstance(r, dict) else {} for r in map(self._parsed, lines)]
        columns = []
        for key in dict.fromkeys(key for record in records for key in record):
            kind = _first_kind(records, key)
            values = [record.get(key) for record in records]
            if any(isinstance(value, list | dict) for value in values):
                kind, values = str, [v if v is None else json.dumps(v) for v in values]
            columns.append((key, _column([_scalar(v, kind, key) for v in values], kind)))
        return columns

    def _parse_fast(self, block: Block) -> Chunk | None:
        fields = {key: _TYPES[kind] for key, kind in zip(self._keys, self._kinds, strict=True)}
        fields.pop(None, None)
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
                    explicit_schema=pa.schema(fields), unexpected_field_behavior="ignore"
                ),
            )
            table.validate(full=True)
        except pa.ArrowException:
            return None
        if len(table) != len(feeds) or any(column.null_count for column in table.columns):
            return None
        texts, labels, ids = (None if k is None else table[k].combine_chunks() for k in self._keys)
        lines = range(block.line, block.line + len(table))
        return Chunk(texts, labels, ids, lambda row: f"line {lines[row]}", block.size, lines=lines)

    def _parse_slowly(self, block: Block) -> Chunk:
        rows, numbers, faults = list[list[Any]](), [], {}
        for number, line in enumerate(_lines(block), block.line):
            if line.strip():
                try:
                    rows.append(self._values(self._parsed(line)))
                except ValueError as fault:
                    faults[len(rows)] = str(fault)
                    rows.append([None] * 3)
                numbers.append(number)
        texts, labels, ids = (
            None if key is None else _column([row[at] for row in rows], self._kinds[at])
            for at, key in enumerate(self._keys)
        )
        return Chunk(
            texts,
            labels,
            ids,
            lambda row: f"line {numbers[row]}",
            block.size,
            faults,
            lines=numbers,
        )

    def _parsed(self, line: bytes) -> dict[str, Any] | str:
        """Return the object on a line, or a phrase that says what is wrong with the line."""
        try:
            record = _DECODER.decode(line.removeprefix(codecs.BOM_UTF8).decode())
        except UnicodeDecodeError:
            return self.undecodable()
        except json.JSONDecodeError as error:
            return f"is not valid JSON ({error.msg}, column {error.colno})"
        except (RecursionError, ValueError):
            return "is nested too deep, or has a number that is too long"
        return record if isinstance(record, dict) else "is not a JSON object"

    def _values(self, record: dict[str, Any] | str) -> list[Any]:
        if isinstance(record, str):
            raise ValueError(record)
        values = list[Any]()
        for role, key, kind in zip(("text", "label", "id"), self._keys, self._kinds, strict=True):
            if key is not None and key not in record:
                names = list(record)
                if not (found := columns_named(key, names)) and role == "text":
                    raise ValueError(f"has no key {key!r}")
                key = names[found[0]] if found else None
            value = None if key is None else record[key]
            if role == "label" and isinstance(value, list) and None not in value:
                values.append([_scalar(item, kind, role) for item in value])
            else:
                values.append(_scalar(value, kind, role))
        return values


def _lines(block: Block) -> list[bytes]:
    return [line.rstrip(b"\r") for line in block.data.split(b"\n")[:-1]]


def _first_kind(sample: list[dict[str, Any]], key: str | None) -> type:
    values = [record.get(key) for record in sample] if key is not None else []
    flat = [v for value in values for v in (value if isinstance(value, list) else [value])]
    kinds = {type(value) for value in flat if value is not None}
    is_huge = kinds == {int} and max(abs(value or 0) for value in flat) >= 2**63
    return kinds.pop() if kinds in ({int}, {bool}) and not is_huge else str


def _scalar(value: Any, kind: type, role: str) -> Any:
    if kind is str and type(value) in (int, bool):
        return json.dumps(value)
    if value is not None and (
        type(value) is not kind or (isinstance(value, int) and abs(value) >= 2**63)
    ):
        like = "" if kind is str else ", as those before it are"
        raise ValueError(
            f"has the {role} {json.dumps(value):.40}, which is not {_KINDS[kind]}{like}"
        )
    # UTF-8 cannot hold a lone surrogate, which is what is left of an emoji cut in half.
    return _SURROGATE.sub("\ufffd", value) if type(value) is str and not value.isascii() else value


def _column(values: list[Any], kind: type) -> Any:
    if not any(isinstance(value, list) for value in values):
        return pa.array(values, _TYPES[kind])
    sets = [value if value is None or isinstance(value, list) else [value] for value in values]
    return pa.array(sets, pa.list_(_TYPES[kind]))
