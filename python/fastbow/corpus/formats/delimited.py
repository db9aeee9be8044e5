"""CSV and TSV. pyarrow reads a block that is wholly regular; any other goes record by record."""

import codecs
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastbow.corpus.formats.blocks import Block, blocks, count_lines, head
from fastbow.corpus.formats.layout import Layout, find_layout
from fastbow.corpus.formats.records import UNCLOSED, Record, has_line_break, records, regular_length
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    LARGEST_RECORD,
    TOO_LARGE,
    Chunk,
    CorpusError,
    Source,
    strings,
)

_LONGEST_NAME = 1000
_EMPTY_ROW = (
    "{} has one column, and its empty rows, from line {}, are left out. "
    'If they are documents, write each as "".'
)
_LIKE_THE_HEADER = "{}, line {}: this is read as a document, though it is the same as the header."


class Delimited(Source):
    def _inspect(self) -> None:
        layout = find_layout(self, head(self))
        self._is_blank, self._layout = layout is None, layout or Layout(b",", 1, [0, None, None])

    def chunks(self) -> Iterator[Chunk]:
        # A space after each delimiter of the header shows that the cells are padded.
        later = (self._layout.header or [])[1:]
        is_padded = bool(later) and all(name.startswith(b" ") for name in later)
        if not self._is_blank:
            for block, is_regular in self._whole_records(self._has_quotes):
                chunk = (is_regular and self._parse_fast(block)) or self._parse_slowly(block)
                if is_padded:
                    columns = chunk.texts, chunk.labels, chunk.ids
                    chunk.texts, chunk.labels, chunk.ids = (
                        None if cells is None else pc.ascii_trim(cells, " ") for cells in columns
                    )
                yield chunk

    @cached_property
    def _has_quotes(self) -> bool:
        """Decide if quotes enclose cells. Some programs quote a TSV's cells, and others do not."""
        if self.options.quotes is not None or self._layout.delimiter != b"\t":
            return self.options.quotes is not False
        ambiguous = None
        for block, is_regular in self._whole_records(quotes=True):
            if b'"' not in block.data or (is_regular and not has_line_break(block.data)):
                continue
            start = 0
            for record in records(block.data, block.line, b"\t", quotes=True):
                if record.fault:
                    return False
                lines, start = block.data[start : record.end].splitlines(), record.end
                if len(lines) > 1 and {x.count(b"\t") + 1 for x in lines} == {self._layout.width}:
                    ambiguous = ambiguous or record
        if ambiguous:
            raise CorpusError(
                f"{self.name}, lines {ambiguous.line} to {ambiguous.next_line - 1}: these are one "
                "record if quotes enclose cells, and several if quotes are text. "
                "Pass --quotes or --no-quotes."
            )
        return True

    def _whole_records(self, quotes: bool) -> Iterator[tuple[Block, bool]]:
        """Yield blocks of whole records from after the header, and whether each is regular."""
        data, line, size = b"", 0, 0
        for block in chain(blocks(self), [None]):
            if block is not None:
                line = line if data else block.line
                data, size = data + block.data, size + block.size
            if line < self._layout.first_line:
                *above, data = data.split(b"\n", self._layout.first_line - line)
                line += len(above)
            start = 0
            for end, is_regular in self._cuts(data, quotes, has_more=block is not None):
                whole = Block(data[start:end], line, size * (end - start) // (len(data) - start))
                yield whole, is_regular
                start, line, size = end, line + count_lines(whole.data), size - whole.size
            data = data[start:]

    def _cuts(self, data: bytes, quotes: bool, has_more: bool) -> Iterator[tuple[int, bool]]:
        """Yield where blocks end. A record with an open quote is held back for more data."""
        delimiter, start, end = self._layout.delimiter, 0, 0
        may_be_regular = has_more and len(data) <= LARGEST_RECORD
        if may_be_regular and (length := regular_length(data, delimiter, quotes)):
            yield length, True
            return
        for record in records(data, 1, delimiter, quotes, has_more):
            if has_more and record.fault == UNCLOSED and len(data) - end <= LARGEST_RECORD:
                break
            if end - start >= 2 * CHUNK_SIZE:
                yield (start := end), False
            end = record.end
        if end > start:
            yield end, False

    def _parse_fast(self, block: Block) -> Chunk | None:
        layout = self._layout
        wanted = {str(at): pa.large_string() for at in layout.columns if at is not None}
        names = list(map(str, range(layout.width)))
        try:
            table = csv.read_csv(
                pa.BufferReader(block.data),
                csv.ReadOptions(use_threads=False, block_size=len(block.data), column_names=names),
                csv.ParseOptions(
                    delimiter=layout.delimiter.decode(),
                    quote_char=self._has_quotes and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=layout.width > 1,
                ),
                csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
            )
        except pa.ArrowException:
            return None
        texts, labels, ids = (
            None if at is None else table[str(at)].combine_chunks() for at in layout.columns
        )
        # Such rows may be empty, or a repeated header, which only the other parser leaves out.
        suspects = _is_blank(texts) if labels is None else _is_blank(labels)
        if pc.any(suspects).as_py() or self._has_a_name(texts) or _has_inner_bom(block.data):
            return None
        # Line numbers are worked out only if a bad record needs one.
        return Chunk(texts, labels, ids, lambda at: self._parse_slowly(block).place(at), block.size)

    @cached_property
    def _names(self) -> list[bytes]:
        return _normalized(self._layout.header or [])

    def _has_a_name(self, texts: Any) -> bool:
        longest = max(map(len, self._layout.header or [b""])) + 2
        short = texts.filter(np.asarray(pc.binary_length(texts)) <= longest).unique()
        return any(
            _normalized([text.encode()])[0] in self._names for text in short.to_pylist() if text
        )

    def _parse_slowly(self, block: Block) -> Chunk:
        rows, lines, faults, start = list[list[bytes]](), [], {}, 0
        is_one_column, empty_line, warning = self._layout.width == 1, None, None
        for record in records(block.data, block.line, self._layout.delimiter, self._has_quotes):
            cells, length, start = record.cells, record.end - start, record.end
            # In a table of one column, an empty text is written as two quotes.
            is_quoted = is_one_column and block.data.startswith(b'"', start - length)
            if not (is_quoted or any(map(bytes.strip, cells))):
                empty_line = empty_line or record.line
                continue
            if is_one_column and empty_line:
                warning = warning or _EMPTY_ROW.format(self.name, empty_line)
            if self._is_header(record):
                if not is_one_column:
                    continue
                warning = warning or _LIKE_THE_HEADER.format(self.name, record.line)
            if fault := TOO_LARGE if length > LARGEST_RECORD else self._fault(record):
                faults[len(rows)], cells = fault, []
            rows.append(cells)
            lines.append(record.line)
        texts, labels, ids = (
            None
            if at is None
            else self.decoded([r[at] if at < len(r) else b"" for r in rows], faults)
            for at in self._layout.columns
        )
        return Chunk(
            texts, labels, ids, lambda row: f"line {lines[row]}", block.size, faults, warning
        )

    def _is_header(self, record: Record) -> bool:
        """Recognize a repeated header, as is found in files that were joined."""
        if len(record.cells) != len(self._names) or len(record.cells[0]) > _LONGEST_NAME:
            return False
        names = _normalized(record.cells)
        if names != self._names and sorted(names) == sorted(self._names):
            raise CorpusError(
                f"{self.name}, line {record.line}: this header has the columns in another order "
                "than the first. Pass the tables as separate files."
            )
        return names == self._names

    def _fault(self, record: Record) -> str | None:
        cells, (_, width, columns, *_) = record.cells, self._layout
        if record.fault:
            is_far = record.fault == UNCLOSED and self.size > LARGEST_RECORD
            limit = f" within {LARGEST_RECORD >> 20} MiB" if is_far else ""
            return f"{record.fault}{limit}. If quotes are only text in this file, pass --no-quotes"
        if len(cells) == width:
            return None
        counted = f"has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has {width}"
        if any(map(bytes.strip, cells[width:])):
            return f"{counted}. A text with {self._layout.delimiter.decode()!r} in it needs quotes"
        if len(cells) > max(at or 0 for at in columns):
            return None
        is_title = self._layout.header is None and record.line < 10
        return counted + (". To leave out a title, pass --skip-rows" if is_title else "")


def _normalized(cells: list[bytes]) -> list[bytes]:
    return [cell.strip().lower() for cell in cells]


def _has_inner_bom(data: bytes) -> bool:
    # Searching for one byte is far quicker, and usually gives the answer.
    return codecs.BOM_UTF8[0] in data and b"\n" + codecs.BOM_UTF8 in data


def _is_blank(cells: Any) -> Any:
    return pc.or_(pc.equal(cells, strings([b""])[0]), pc.ascii_is_space(cells))
