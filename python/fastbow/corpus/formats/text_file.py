"""What the formats made of lines share: one large file can be split among workers.

Only a reading from the start can tell whether a line begins a record. So workers measure a span
each on the guess that its first line does, and a span is measured again if the one before it
shows that the guess was wrong.
"""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple, Self

from fastbow.core.native import count_lines
from fastbow.corpus.formats.blocks import Block, Span, blocks, can_be_split
from fastbow.corpus.formats.source import CHUNK_SIZE, LARGEST_RECORD, CorpusError, Source
from fastbow.storage import locations

_PARTITION_SIZE = 8 * CHUNK_SIZE
# This stands for a line number that is not yet known. It is below any header or skipped line.
_LATER_LINE = 1 << 48

#: Calls a function on each of some values, on the workers.
ParallelMap = Callable[[Callable[[Any], Any], list[Any]], list[Any]]


class _Extent(NamedTuple):
    """The whole records in a span."""

    start: int
    end: int
    lines: int
    records: int


class TextFile(Source):
    """A source made of lines, or one `Span` of such a file."""

    span = Span()

    def pieces(self) -> Iterator[Block]:
        return self.whole_records(has_more=False)

    def whole_records(self, *, has_more: bool) -> Iterator[Block]:
        """If the file ``has_more`` after the span, a record that may go on there is left out."""
        return blocks(self, self.span)

    def prepared(self) -> Self:
        """A copy that knows whatever must be found out from the whole file."""
        return self

    def split(self, run: ParallelMap) -> list[Self]:
        """Partitions of about 64 MB that together give the same records."""
        if self.size <= _PARTITION_SIZE or not can_be_split(self):
            return [self]
        (whole,) = run(type(self).prepared, [self])
        guesses = [
            whole._part(Span(at, at + _PARTITION_SIZE, _LATER_LINE if at else 1))
            for at in range(0, self.size, _PARTITION_SIZE)
        ]
        parts, start, line, first = list[Self](), 0, 1, 0
        for guess, extent in zip(guesses, run(_guessed_extent, guesses), strict=True):
            if extent is None or extent.start != start or (guess.span.start and not parts):
                (extent,) = run(_extent, [whole._part(Span(start, guess.span.end, line))])
            if extent.end > start:
                parts.append(whole._part(Span(start, extent.end, line), first))
                start, line, first = extent.end, line + extent.lines, first + extent.records
        return parts

    def _part(self, span: Span, first: int = 0) -> Self:
        part = copy(self)
        part.span, part.first, part.size = span, first, (span.end or self.size) - span.start
        return part


def _guessed_extent(part: TextFile) -> _Extent | None:
    try:
        return _extent(part)
    except CorpusError:
        # The error may come from the wrong guess, and would have no true line number.
        return None


def _extent(part: TextFile) -> _Extent:
    """The span is first widened to whole lines."""
    size, line = locations.size_of(part.path), part.span.line
    start, end = (_line_start(part.path, at or 0, size) for at in part.span[:2])
    reached, next_line, records = start, line, 0
    for block in part._part(Span(start, end, line)).whole_records(has_more=end < size):
        reached, next_line = block.end, block.line + count_lines(block.data)
        records += len(part.decode(block).texts)
    return _Extent(start, reached, next_line - line, records)


def _line_start(path: str, position: int, size: int) -> int:
    """The first start of a line at or after the position."""
    if not 0 < position < size:
        return min(position, size)
    with locations.open_bytes(path) as file:
        file.seek(position - 1)
        return position - 1 + len(file.readline(2 * LARGEST_RECORD))
