"""A file that is one JSON array of objects. It is read a few items at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from fastbow.corpus.formats.blocks import byte_pieces
from fastbow.corpus.formats.json_objects import DECODER, TOO_DEEP, JsonObjects, Record
from fastbow.corpus.formats.source import LARGEST_RECORD, Chunk, CorpusError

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
