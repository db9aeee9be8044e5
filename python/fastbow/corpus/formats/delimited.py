"""CSV and TSV. This module gathers blocks of whole records, and the core reads their cells."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from fastbow.corpus.formats.blocks import Block, blocks, head
from fastbow.corpus.formats.layout import Layout, find_layout
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    LARGEST_RECORD,
    Chunk,
    CorpusError,
    Source,
    joined_arrays,
)
from fastbow.engine import native

_NOTICES = {
    "empty row": "{} has one column, and its empty rows, from line {}, are left out. "
    'If they are documents, write each as "".',
    "like the header": "{}, line {}: this is read as a document, though it is the same as the "
    "header.",
    "reordered header": "{}, line {}: this header has the columns in another order than the "
    "first. Pass the tables as separate files.",
}


class Delimited(Source):
    def _inspect(self) -> None:
        layout = find_layout(self, head(self))
        self._is_blank, self._layout = layout is None, layout or Layout(b",", 1, [0, None, None])
        self.header = self._layout.delimiter, self._layout.header

    def chunks(self) -> Iterator[Chunk]:
        if not self._is_blank:
            yield from map(self._chunk, self._whole_records(self._has_quotes))

    def columns(self) -> list[tuple[str, Any]]:
        layout, found = self._layout, list[list[Any]]([] for _ in range(self._layout.width))
        for block in () if self._is_blank else self._whole_records(self._has_quotes):
            for place, pieces in enumerate(found):
                # The core reads a record's text and at most two other cells at a time.
                one = layout._replace(columns=[layout.columns[0], None, place])
                cells = native.read_table(block, one, self._has_quotes, LARGEST_RECORD, self.size)
                if cells.undecodable and not self.options.skip_bad:
                    line = cells.lines[cells.undecodable[0]]
                    raise CorpusError(f"{self.name}, line {line}: the record {self.undecodable()}.")
                pieces.append(cells.ids)
        header = layout.header or [b"%d" % number for number in range(1, layout.width + 1)]
        names = [cell.decode(errors="replace").strip() for cell in header]
        return list(zip(names, map(joined_arrays, found), strict=True))

    @cached_property
    def _has_quotes(self) -> bool:
        """Decide if quotes enclose cells. Some programs quote a TSV's cells, and others do not."""
        if self.options.quotes is not None or self._layout.delimiter != b"\t":
            return self.options.quotes is not False
        ambiguous = None
        for block in self._whole_records(quotes=True):
            has_fault, lines = native.quote_evidence(block, self._layout.width)
            if has_fault:
                return False
            ambiguous = ambiguous or lines
        if ambiguous:
            raise CorpusError(
                f"{self.name}, lines {ambiguous[0]} to {ambiguous[1]}: these are one "
                "record if quotes enclose cells, and several if quotes are text. "
                "Pass --quotes or --no-quotes."
            )
        return True

    def _whole_records(self, quotes: bool) -> Iterator[Block]:
        """Yield blocks of whole records from after the header. An open quote waits for more."""
        data, line, size, limits = b"", 0, 0, (2 * CHUNK_SIZE, LARGEST_RECORD)
        for block in chain(blocks(self), [None]):
            if block is not None:
                line = line if data else block.line
                data, size = data + block.data, size + block.size
            if line < self._layout.first_line:
                *above, data = data.split(b"\n", self._layout.first_line - line)
                line += len(above)
            start, has_more = 0, block is not None
            for end in native.block_ends(data, self._layout.delimiter, quotes, has_more, limits):
                whole = Block(data[start:end], line, size * (end - start) // (len(data) - start))
                yield whole
                start, line, size = end, line + native.count_lines(whole.data), size - whole.size
            data = data[start:]

    def _chunk(self, block: Block) -> Chunk:
        columns = native.read_table(
            block, self._layout, self._has_quotes, LARGEST_RECORD, self.size
        )
        chunk = self.chunk_of(columns, block.size)
        if columns.notice:
            notice, line = columns.notice
            chunk.warning = _NOTICES[notice].format(self.name, line)
            if notice == "reordered header":
                raise CorpusError(chunk.warning)
        return chunk
