"""The formats of text files. The core finds their layout and splits their records."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa

from fastbow.core import native
from fastbow.core.native import Block
from fastbow.corpus.cells import MIXED
from fastbow.corpus.formats.blocks import Dialect, TextFile, blocks, byte_pieces, head
from fastbow.corpus.formats.source import (
    LABEL,
    LARGEST_RECORD,
    ROLES,
    TEXT,
    Chunk,
    CorpusError,
    Source,
    columns_named,
    listed,
    names_of,
)
from fastbow.errors import Message, Parameter, ParameterWarning

_OR_LINES = ", or ", Parameter("format", "lines"), " for one document to a line"
_NOTICES = {
    "empty row": "{} has one column, and its empty rows, from line {}, are left out. "
    'If they are documents, write each as "".',
    "like the header": "{}, line {}: this is read as a document, though it is the same as the "
    "header.",
    "reordered header": "{}, line {}: this header has the columns in another order than the "
    "first. Pass the tables as separate files.",
}
_LABEL_PREFIX = re.compile(rb"(?<!\S)__[a-zA-Z]+__(?=[^\s.,:;()])")
_TSV_NAME = re.compile(r"\.(tsv|tab)(\.\w+)?$", re.IGNORECASE)
# Quotes are text if so many are broken for each that is needed, and are not if so many pair up.
_MANY = 10
_JSON_SAMPLE = 100
_LONGEST_PATH = 17


class Lines(TextFile):
    """A blank line is an empty document, so that results line up with the file."""

    def _inspect(self) -> None:
        self.fix_columns("one document to a line", {"text": "text"})
        cause = f"{self.name} is read as one document to a line, so it has no labels. "
        advice = "If it is a table, choose its columns with ", TEXT, " and ", LABEL, ", and "
        self.lacks_labels = cause, *advice, Parameter("header", False), " if unnamed."

    def decode(self, piece: Block) -> Chunk:
        return self.records_of(native.read_lines(piece), piece.size)


class FastText(TextFile):
    def _inspect(self) -> None:
        self.fix_columns("fastText's lines", {"text": "text", "label": "label"})
        self._prefix = fasttext_prefix(head(self)) or b"__label__"

    def decode(self, piece: Block) -> Chunk:
        return self.records_of(native.read_fasttext(piece, self._prefix), piece.size)


def fasttext_prefix(start: Block) -> bytes | None:
    """What begins a label on the first line. An unusual prefix must be on most lines."""
    lines = start.data.strip().split(b"\n", 20)[:20]
    if any(word.startswith(b"__label__") for word in lines[0].split()):
        return b"__label__"
    found = [_LABEL_PREFIX.findall(line) for line in lines if line.strip()] or [[]]
    return next((p for p in found[0] if 2 * sum(p in each for each in found) > len(found)), None)


@dataclass(frozen=True)
class Layout:
    """What the first rows of a table or a sheet show."""

    #: If the doubt is about the delimiter, this has each one that fits.
    delimiter: str
    width: int
    #: Why the table cannot be read without more options. `layout.rs` describes each cause.
    doubt: str | None
    #: The header's cells, its line and the first line after it, if there is one.
    header: Sequence[bytes] = ()
    header_line: int = 0
    first_line: int = 0
    #: The cells of the further rows that belong to the header, as in a survey's export.
    subheaders: Sequence[Sequence[bytes]] = ()
    #: The line of the first record, if it looks like one more row of the header.
    caption_line: int = 0
    #: A lower line that may be the header too.
    rival_line: int = 0

    def left_out(self, source: Source, is_top: bool, footer: int | None) -> str | None:
        """Say which rows are not records, in a chunk that may be the first or have the footer."""
        unit, parts = source.unit, []
        if is_top and self.subheaders:
            parts.append(f"the rest of its header, down to {unit} {self.first_line - 1}")
        if footer:
            parts.append(f"its footer, from {unit} {footer}")
        return f"{source.name}: left out {', and '.join(parts)}." if parts else None


class Delimited(TextFile):
    """A CSV or TSV."""

    def _inspect(self) -> None:
        if not (found := native.text_layout(start := head(self), self.options)):
            return
        self._layout = layout = Layout(**found)
        if layout.doubt == "no header" and fasttext_prefix(start):
            advice = Parameter("format", "fasttext")
            raise CorpusError(f"{self.name} has fastText's labels. Pass ", advice, ".")
        name_columns(self, layout, _OR_LINES)
        self.header, self._file_size = (layout.delimiter, layout.header), self.size
        self.delimiter = layout.delimiter if layout.width > 1 else None

    def pieces(self) -> Iterator[Block]:
        return blocks(self, self.span, self._dialect(self._has_quotes)) if self.names else iter(())

    def prepared(self) -> Self:
        return self.with_options(quotes=self._has_quotes) if self.names else self

    def _dialect(self, quotes: bool) -> Dialect:
        layout = self._layout
        return Dialect(layout.delimiter, quotes, self.options.backslash_escapes, layout.first_line)

    @cached_property
    def _has_quotes(self) -> bool:
        """Decide if quotes enclose cells. Some programs quote a TSV's cells, and others do not."""
        layout, options = self._layout, self.options
        is_tsv = layout.delimiter == "\t" or (layout.width == 1 and _TSV_NAME.search(self.name))
        if options.quotes is not None or options.backslash_escapes or not is_tsv:
            return options.quotes is not False
        shape = layout.width, max(self.stored("text"), default=0)
        counts, full_rows, rows = np.zeros(3, int), None, None
        for block in blocks(self, dialect=Dialect("\t", True, False, layout.header_line)):
            found = native.quote_evidence(block, shape)
            counts, full_rows, rows = counts + found[0], full_rows or found[1], rows or found[2]
        broken, quoted, doubtful = counts
        if broken > _MANY * quoted:
            return False
        if ambiguous := full_rows or (not quoted and doubtful < _MANY and rows):
            raise CorpusError(
                f"{self.name}, lines {ambiguous[0]} to {ambiguous[1]}: these are one "
                "record if quotes enclose cells, and read otherwise if quotes are text. ",
                *("Pass ", Parameter("quotes", True), " or ", Parameter("quotes", False), "."),
            )
        return True

    def decode(self, piece: Block) -> Chunk:
        places, dialect = self.stored(*ROLES), self._dialect(self._has_quotes)
        ends_file = self.span.end is None or self.span.end >= self._file_size
        wanted = places, max(self.stored("text", "label", "id")) + 1, ends_file
        found = native.read_table(
            piece, self._layout, wanted, dialect, LARGEST_RECORD, self._file_size
        )
        warning = None
        if found.notice:
            notice, line = found.notice
            warning = _NOTICES[notice].format(self.name, line)
            if notice == "reordered header":
                raise CorpusError(warning)
        cells = dict(zip(places, found.cells, strict=True))
        chunk = self.assembled(lambda _, at: cells[at], found.lines, piece.size, self.faults(found))
        top, footer = found.footer or (None, None)
        left_out = self._layout.left_out(self, piece.line == self._layout.first_line, footer)
        warning = " ".join(filter(None, [left_out, warning])) or None
        return replace(chunk, warning=warning, footer=top)


def name_columns(source: Source, layout: Layout, hint: Message = ()) -> None:
    """Name and choose a table's columns. ``hint`` is more advice for a missing header."""
    options, names = source.options, [cell.decode(errors="replace") for cell in layout.header]
    # A column's number does not show that there is a header, so the row itself must.
    has_clue = layout.subheaders or columns_named("text", names) or _repeats_a_name(names)
    if layout.doubt == "no header" and has_clue and options.text_names()[0].isdecimal():
        if not layout.subheaders:
            doubt = f"{source.name}, {source.unit} {layout.header_line}: this is read as a header."
            advice = " If it is a record, pass ", Parameter("header", False), "."
            warnings.warn(ParameterWarning(doubt, *advice), stacklevel=2)
    elif layout.doubt:
        raise CorpusError(*_doubt(source, layout, names, hint))
    is_alone = not names and layout.width == 1
    if is_alone := is_alone and options.text is None and options.label in (None, False):
        source.options = replace(options, remembered_text=("1",), remembered_label=())
    source.has_places, source.header_rows = True, [layout.header, *layout.subheaders]
    source.choose_columns(names or [str(number + 1) for number in range(layout.width)])
    if is_alone:
        source.lacks_labels = (f"{source.name} has only one column, so it has no labels.",)


def _repeats_a_name(names: list[str]) -> bool:
    filled = [name for name in names if name.strip()]
    return len(set(filled)) < len(filled) and all(any(map(str.isalpha, n)) for n in filled)


def _doubt(source: Source, layout: Layout, names: list[str], hint: Message) -> Message:
    name, wanted = source.name, source.options.text_names()[0]
    rival = f", but line {layout.rival_line} looks like a header too. If it is the header, pass "
    skip = rival, Parameter("skip_rows", layout.rival_line - 1)
    if layout.doubt == "header below":
        advice = "; if not, choose a column with ", TEXT
        return f"{name} has the columns {listed(names)}", *skip, *advice, "."
    if layout.doubt == "wider header below":
        advice = "; if the table has one column, pass ", Parameter("delimiter", "tab")
        return f"{name}: line {layout.header_line} names the text's column", *skip, *advice, "."
    if layout.doubt == "delimiter":
        cause = f"{name} can be split at both {' and '.join(map(repr, layout.delimiter))}."
        return cause, " Choose with ", Parameter("delimiter", ...), "."
    if "\ufffd" in "".join(names) and not wanted.isascii():
        return f"The header of {name} ", *source.undecodable(), "."
    numbers = "; if they are no header, pass ", Parameter("header", False), " and numbers from 1"
    return source.no_column(wanted, names), " Choose one with ", TEXT, *numbers, *hint, "."


class _JsonObjects(Source):
    """A source whose pieces are blocks with an object on each line."""

    has_typed_labels = True

    def choose_keys(self, start: Iterator[Block], whole: Iterator[Block]) -> None:
        """The ``start`` gives the keys. The ``whole`` is read only to find columns to keep."""
        sample, keep = native.json_sample(start, _JSON_SAMPLE), self.options.keep
        paths = native.json_paths(sample, _LONGEST_PATH)
        keys = {path[0]: path for path in paths if len(path) == 1}
        nested = {".".join(path): path for path in paths if len(path) > 1}
        if keep is True or not all(columns_named(n, [*keys, *nested]) for n in names_of(keep)):
            keys |= {path[0]: path for block in whole for path in native.json_paths(block, 1)}
        nested = {name: path for name, path in nested.items() if name not in keys}
        self._paths = [*keys.values(), *nested.values()]
        self.choose_columns(list(keys), nested=list(nested))
        # The first labels and ids decide the type of the later ones. Columns of 0 and 1 are text.
        typed = self.stored("id") if len(self.places("label")) > 1 else self.stored("label", "id")
        self._types = {at: native.json_type(sample, self._paths[at]) for at in typed}

    def fault_of_all(self, block: Block) -> Message | None:
        """If no record of the block is an object, say what is wrong with the first."""
        faults = self.faults(found := native.read_json(block, []))
        return faults.get(0) if len(faults) == len(found.lines) else None

    def stored_type(self, place: int) -> pa.DataType:
        return MIXED

    def id_type(self, place: int) -> object:
        return self._types.get(place)

    def decode(self, piece: Block) -> Chunk:
        wanted = [(role, at) for role in ROLES for at in self.stored(role)]
        fields = [(role, self._paths[at], self._types.get(at)) for role, at in wanted]
        found = native.read_json(piece, fields)
        cells = dict(zip(wanted, found.cells, strict=True))
        return self.assembled(lambda *key: cells[key], found.lines, piece.size, self.faults(found))


class JsonLines(_JsonObjects, TextFile):
    def _inspect(self) -> None:
        if not (start := head(self)).data.strip():
            return
        cause = f"{self.name} is not JSON Lines (one object on each line) or an array of objects"
        if native.holds_a_whole_table(start, self.options):
            advice = 'Save only the list of records, as pandas does with to_json(orient="records")'
            raise CorpusError(f"{cause}. {advice}.")
        if fault := self.fault_of_all(start):
            raise CorpusError(f"{cause}: the first line ", *fault, ".")
        self.choose_keys(blocks(self) if self.options.keep else iter([start]), blocks(self))


class JsonArray(_JsonObjects):
    """A file that is one array of objects. It is read a few items at a time."""

    unit = "item"

    def _inspect(self) -> None:
        if start := next(rest := self.pieces(), None):
            if self.fault_of_all(start):
                raise CorpusError(f"{self.name} is a JSON array, but its items are not objects.")
            self.choose_keys(chain([start], rest), self.pieces())

    def pieces(self) -> Iterator[Block]:
        items = native.ItemCutter(LARGEST_RECORD)
        for data, reached in byte_pieces(self):
            found = items.feed(data, reached)
            if items.is_undecodable:
                raise CorpusError(f"{self.name} ", *self.undecodable(), ".")
            yield from found
            if items.fault:
                raise CorpusError(self.name + items.fault)
