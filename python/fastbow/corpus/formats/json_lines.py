"""JSON Lines. pyarrow reads a block that is wholly regular, and any other goes line by line."""

import codecs
import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from fastbow.corpus.formats.blocks import Block, blocks, head
from fastbow.corpus.formats.json_objects import (
    DECODER,
    TOO_DEEP,
    TYPES,
    JsonObjects,
    Record,
    value_at,
)
from fastbow.corpus.formats.source import Chunk, CorpusError
from fastbow.corpus.formats.text_file import TextFile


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
