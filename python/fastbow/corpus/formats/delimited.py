"""CSV and TSV. This module gathers blocks of whole records, and the core reads their cells."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Self

from fastbow.core import native
from fastbow.corpus.formats.blocks import Block, blocks, head
from fastbow.corpus.formats.layout import Dialect, Layout, find_layout
from fastbow.corpus.formats.source import CHUNK_SIZE, LARGEST_RECORD, Chunk, CorpusError
from fastbow.corpus.formats.table import Table
from fastbow.corpus.formats.text_file import TextFile

_NOTICES = {
    "empty row": "{} has one column, and its empty rows, from line {}, are left out. "
    'If they are documents, write each as "".',
    "like the header": "{}, line {}: this is read as a document, though it is the same as the "
    "header.",
    "reordered header": "{}, line {}: this header has the columns in another order than the "
    "first. Pass the tables as separate files.",
}


class Delimited(Table, TextFile):
    def _inspect(self) -> None:
        layout = find_layout(self, head(self))
        self._is_blank, self._layout = layout is None, layout or Layout(b",", 1)
        self.header, self._file_size = (self._layout.delimiter, self._layout.header), self.size

    @property
    def delimiter(self) -> str | None:
        """None if the table has a single column."""
        return self._layout.delimiter.decode() if self._layout.width > 1 else None

    def whole_records(self, *, has_more: bool) -> Iterator[Block]:
        return iter(()) if self._is_blank else self._whole_records(self._has_quotes, has_more)

    def prepared(self) -> Self:
        return self.with_options(quotes=self._has_quotes)

    def _dialect(self, quotes: bool) -> Dialect:
        return Dialect(self._layout.delimiter, quotes, self.options.backslash_escapes)

    @cached_property
    def _has_quotes(self) -> bool:
        """Decide if quotes enclose cells. Some programs quote a TSV's cells, and others do not."""
        is_known = self.options.quotes is not None or self.options.backslash_escapes
        if is_known or self._layout.delimiter != b"\t":
            return self.options.quotes is not False
        ambiguous = None
        for block in self._whole_records(quotes=True, has_more=False):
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

    def _whole_records(self, quotes: bool, has_more: bool) -> Iterator[Block]:
        """Yield blocks of whole records from after the header. An open quote waits for more."""
        data, line, size, reached, limits = b"", 0, 0, 0, (2 * CHUNK_SIZE, LARGEST_RECORD)
        for block in chain(blocks(self, self.span), [] if has_more else [None]):
            if block is not None:
                line = line if data else block.line
                data, size, reached = data + block.data, size + block.size, block.end
            if line < self._layout.first_line:
                *above, data = data.split(b"\n", self._layout.first_line - line)
                line += len(above)
            start = 0
            for end in native.block_ends(data, self._dialect(quotes), block is not None, limits):
                share = size * (end - start) // (len(data) - start)
                yield (whole := Block(data[start:end], line, share, reached - (len(data) - end)))
                start, line, size = end, line + native.count_lines(whole.data), size - share
            data = data[start:]

    def decode(self, piece: Block) -> Chunk:
        needed = self.stored(*self.chosen[:3])
        text, *others = places = self.stored(needed, self.chosen.kept)
        layout = self._layout._replace(text=text, others=others, fewest_cells=max(needed) + 1)
        dialect = self._dialect(self._has_quotes)
        columns = native.read_table(piece, layout, dialect, LARGEST_RECORD, self._file_size)
        cells = dict(zip(places, [columns.texts, *columns.others], strict=True))
        chunk, count = self.chunk_of(columns, piece.size), len(columns.lines)
        chunk = self.assembled(chunk, count, texts=cells, labels=cells, ids=cells, kept=cells)
        if columns.notice:
            notice, line = columns.notice
            chunk.warning = _NOTICES[notice].format(self.name, line)
            if notice == "reordered header":
                raise CorpusError(chunk.warning)
        return chunk
