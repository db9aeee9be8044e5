"""CSV and TSV: finding the delimiter and the header, and gathering whole records for the core."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

from fastbow.core import native
from fastbow.corpus.formats.blocks import Block, TextFile, blocks, head
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    LARGEST_RECORD,
    ROLES,
    TEXT,
    Chunk,
    CorpusError,
    Source,
    columns_named,
    listed,
)
from fastbow.errors import Message, Parameter

#: How many rows are searched for the header.
SAMPLE = 50

_DELIMITERS = (b",", b"\t", b";", b"|")
# A table of one column gets this delimiter, since a comma in it can only be text.
_NO_DELIMITER = b"\x1f"
_NAME = re.compile(rb" *[\w.\-]{0,30}(?: [\w.\-]{1,15})? *")
_NO_HEADER = "; if they are no header, pass ", Parameter("header", False), " and numbers from 1"
_OR_LINES = ", or ", Parameter("format", "lines"), " for one document to a line"
_NOTICES = {
    "empty row": "{} has one column, and its empty rows, from line {}, are left out. "
    'If they are documents, write each as "".',
    "like the header": "{}, line {}: this is read as a document, though it is the same as the "
    "header.",
    "reordered header": "{}, line {}: this header has the columns in another order than the "
    "first. Pass the tables as separate files.",
}


@dataclass(frozen=True)
class Record:
    cells: list[bytes]
    #: The record's first line, and the line after its last.
    line: int
    next_line: int


@dataclass(frozen=True)
class Dialect:
    """How cells are written, as `records.rs` reads it."""

    delimiter: bytes
    quotes: bool
    backslashes: bool


@dataclass(frozen=True)
class Layout:
    """Where a table's header and wanted cells are."""

    delimiter: bytes
    width: int
    #: The header's cells and the first line after it, if there is one.
    header: list[bytes] | None = None
    first_line: int = 0
    #: The places of the cells to read. A record is bad if it has fewer than ``fewest_cells``.
    text: int = 0
    others: Sequence[int] = ()
    fewest_cells: int = 1


#: For each possible delimiter, a table's first rows that are not empty.
Samples = dict[bytes, list[Record]]


class Delimited(TextFile):
    def _inspect(self) -> None:
        samples = _samples(self, start := head(self))
        if not samples or not start.data.translate(None, b"".join(samples) + b" \r\n"):
            return
        if self.options.header and not header_rows(self, samples) and looks_like_fasttext(start):
            advice = Parameter("format", "fasttext")
            raise CorpusError(f"{self.name} has fastText's labels. Pass ", advice, ".")
        self._layout = layout = find_layout(self, samples, _OR_LINES)
        self.header, self._file_size = (layout.delimiter, layout.header), self.size
        self.delimiter = layout.delimiter.decode() if layout.width > 1 else None

    def pieces(self, *, has_more: bool = False) -> Iterator[Block]:
        return self._whole_records(self._has_quotes, has_more) if self.names else iter(())

    def prepared(self) -> Self:
        return self.with_options(quotes=self._has_quotes) if self.names else self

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
                "record if quotes enclose cells, and several if quotes are text. ",
                *("Pass ", Parameter("quotes", True), " or ", Parameter("quotes", False), "."),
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
        text, *others = places = self.stored(*ROLES)
        fewest = max(self.stored("text", "label", "id")) + 1
        layout = replace(self._layout, text=text, others=others, fewest_cells=fewest)
        dialect = self._dialect(self._has_quotes)
        found = native.read_table(piece, layout, dialect, LARGEST_RECORD, self._file_size)
        cells = dict(zip(places, [found.texts, *found.others], strict=True))
        warning = None
        if found.notice:
            notice, line = found.notice
            warning = _NOTICES[notice].format(self.name, line)
            if notice == "reordered header":
                raise CorpusError(warning)
        return replace(self.records_of(found, cells, piece.size), warning=warning)


def find_layout(source: Source, samples: Samples, hint: Message = ()) -> Layout:
    """Find the header and choose the columns. ``hint`` is more advice for a missing header."""
    if not source.options.header:
        return _numbered_layout(source, samples)
    if not (headers := header_rows(source, samples)):
        rows = samples[_most_even(samples)[0]]
        widest = max(rows[:10], key=lambda row: (_is_header_like(row), _filled(row)))
        is_lower = _is_header_like(widest) or _filled(rows[0]) < 2
        wanted = source.options.text_names()[0]
        names = _names(widest if is_lower and not wanted.isdigit() else rows[0])
        if "\ufffd" in "".join(names) and not wanted.isascii():
            raise CorpusError(f"The header of {source.name} ", *source.undecodable(), ".")
        advice = " Choose one with ", TEXT, *_NO_HEADER, *hint, "."
        raise CorpusError(source.no_column(wanted, names), *advice)

    found = {delimiter: samples[delimiter][at] for delimiter, at in headers.items()}
    delimiter = min(found, key=lambda d: (found[d].line, -len(found[d].cells)))
    *above, header = samples[delimiter][: headers[delimiter] + 1]
    # A title is narrower than the table, or stands apart from it.
    stands_apart = above and above[-1].next_line < header.line and _filled(header) > 1
    if not stands_apart and any(_filled(row) >= _filled(header) for row in above):
        doubt = f"{source.name} has the columns {listed(_names(above[0]))}, but"
        raise _two_headers(doubt, header, "if not, choose a column with ", TEXT)
    if _filled(header) == 1 and (lower := _wider_header(source, samples, header)):
        doubt = f"{source.name}: line {header.line} names the text's column, but"
        advice = "if the table has one column, pass ", Parameter("delimiter", "tab")
        raise _two_headers(doubt, lower, *advice)
    source.choose_columns(_names(header, None))
    if len(header.cells) == 1 and source.options.delimiter is None:
        delimiter = _NO_DELIMITER
    return Layout(delimiter, len(header.cells), header.cells, header.next_line)


def _two_headers(doubt: str, lower: Record, *advice: str | Parameter) -> CorpusError:
    cause = f"{doubt} line {lower.line} looks like a header too. If it is the header, pass "
    return CorpusError(cause, Parameter("skip_rows", lower.line - 1), "; ", *advice, ".")


def looks_like_fasttext(start: Block) -> bool:
    first = start.data.lstrip().partition(b"\n")[0]
    return any(word.startswith(b"__label__") for word in first.split())


def looks_like_a_table(source: Source, start: Block) -> bool:
    """Whether a file with no known extension seems to have a header."""
    samples = _samples(source, start)
    for delimiter, at in header_rows(source, samples).items():
        header, *rows = samples[delimiter][at:]
        if _filled(header) == 1 or not rows:
            is_header = at == 0
        else:
            # Prose can have "text" between commas, but then the next lines split unevenly.
            is_header = _evenness(rows) > 0.5 or bool(columns_named("label", _names(header)))
        if is_header:
            return True
    return any(
        len(rows) > 2 and _is_header_like(rows[0]) and _evenness(rows) == 1
        for rows in samples.values()
    )


def _samples(source: Source, start: Block) -> Samples:
    given, quotes = source.options.delimiter, source.options.quotes is not False
    samples, backslashes = {}, source.options.backslash_escapes
    for delimiter in _DELIMITERS if given is None else [given.encode()]:
        if rows := native.first_records(start, Dialect(delimiter, quotes, backslashes), SAMPLE):
            samples[delimiter] = [Record(*row) for row in rows]
    return samples


def header_rows(source: Source, samples: Samples) -> dict[bytes, int]:
    """For each delimiter, find the first row that names a column of text, if any does."""
    wanted, found = source.options.text_names(), {}
    for delimiter, rows in samples.items():
        for at, names in enumerate(map(_names, rows)):
            # A number is more likely a value than a name, unless it is in the first row.
            if any(columns_named(name, names) for name in wanted if at == 0 or not name.isdigit()):
                found[delimiter] = at
                break
    return found


def _wider_header(source: Source, samples: Samples, title: Record) -> Record | None:
    """Find a wider header just below ``title``, which would then not be the header itself."""
    below = {d: [row for row in rows if row.line > title.line] for d, rows in samples.items()}
    for delimiter, at in header_rows(source, below).items():
        rows = below[delimiter]
        if at == 0 and len(rows) > 1 and _is_header_like(rows[0]) and _evenness(rows) > 0.9:
            return rows[0]
    return None


def _numbered_layout(source: Source, samples: Samples) -> Layout:
    delimiter, *rivals = _most_even(samples)
    if rivals and delimiter != b"\t":
        shown = " and ".join(repr(rival.decode()) for rival in (delimiter, *rivals))
        advice = "Choose with ", Parameter("delimiter", ...), "."
        raise CorpusError(f"{source.name} can be split at both {shown}. ", *advice)
    width = Counter(len(row.cells) for row in samples[delimiter]).most_common(1)[0][0]
    if width == 1 and source.options.delimiter is None:
        delimiter = _NO_DELIMITER
    is_alone = width == 1 and source.options.text is None and source.options.label in (None, False)
    if is_alone:
        source.options = replace(source.options, remembered_text=("1",), remembered_label=())
    source.choose_columns([str(number) for number in range(1, width + 1)])
    if is_alone:
        source.lacks_labels = (f"{source.name} has only one column, so it has no labels.",)
    return Layout(delimiter, width)


def _most_even(samples: Samples) -> list[bytes]:
    """Find the delimiters that split rows most evenly. A tab comes first, being rare in text."""
    scores = {delimiter: _evenness(rows) for delimiter, rows in samples.items()}
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
    return sorted(best, key=b"\t".__ne__) if max(scores.values()) else best[:1]


def _evenness(rows: list[Record]) -> float:
    width, count = Counter(len(row.cells) for row in rows).most_common(1)[0]
    return count / len(rows) if width > 1 else 0


def _is_header_like(row: Record) -> bool:
    return _filled(row) > 1 and all(map(_NAME.fullmatch, row.cells))


def _filled(row: Record) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _names(row: Record, longest: int | None = 1000) -> list[str]:
    return [cell[:longest].decode(errors="replace") for cell in row.cells]
