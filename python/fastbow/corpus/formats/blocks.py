"""A text file as blocks of whole lines in UTF-8, whatever its compression and encoding."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple, Self

import pyarrow as pa

from fastbow.core import native
from fastbow.core.native import count_lines
from fastbow.corpus.cells import as_strings
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    LARGEST_RECORD,
    TOO_LARGE,
    Chunk,
    CorpusError,
    Source,
)
from fastbow.storage import locations
from fastbow.storage.container import is_model_file

_GZIP = b"\x1f\x8b\x08"
# Parallel compressors start a zstd file with a frame that holds no data.
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_DAMAGE = (OSError, EOFError, zlib.error)
_QUOTED = re.compile(rb'"[^"]*"')
_LONE_RETURN = re.compile(rb"\r(?!\n)")
# A NUL after a text is only padding. NULs between the first letters mean UTF-16 or binary data.
_BINARY = re.compile(rb".*\0[^\0]\0|\xff\xfe|\xfe\xff")
_HEAD_SIZE = 1 << 18
OLD_WORKBOOK_START = b"\xd0\xcf\x11\xe0"
OLD_WORKBOOK = "is an .xls workbook, or has a password. Save it as .xlsx without one, or as CSV"


class Block(NamedTuple):
    #: Whole lines, the last of which ends with a line feed too.
    data: bytes
    #: The number of the block's first line, from 1.
    line: int
    #: How many bytes of the file were read for the block.
    size: int
    #: Where the block ends in the file, if that `can_be_split`.
    end: int = 0


class Span(NamedTuple):
    """Whole lines of a file: from byte ``start``, which begins that ``line``, up to ``end``."""

    start: int = 0
    end: int | None = None
    line: int = 1


_WHOLE_FILE = Span()


def blocks(source: Source, span: Span = _WHOLE_FILE, length: int | None = None) -> Iterator[Block]:
    """Read a file in blocks, without its BOM and the lines that ``skip_rows`` leaves out."""
    line, pending, position = span.line, bytearray(), span.start
    has_only_returns = span == _WHOLE_FILE and _has_only_returns(source)
    pieces = byte_pieces(source, span, length)
    for data, reached in _with_line_feeds(pieces) if has_only_returns else pieces:
        cut = data.rfind(b"\n") + 1
        if len(pending) + (data.find(b"\n") if cut else len(data)) > LARGEST_RECORD:
            raise CorpusError(f"{source.name}, line {line}: the record {TOO_LARGE}.")
        if not data and pending:
            data, cut = b"\n", 1
        if cut:
            whole, pending = b"".join([pending, memoryview(data)[:cut]]), bytearray()
            if (unwanted := source.options.skip_rows - line + 1) > 0:
                *skipped, whole = whole.split(b"\n", unwanted)
                line += len(skipped)
            if whole:
                yield Block(whole, line, reached - position, reached - (len(data) - cut))
                line, position = line + count_lines(whole), reached
        pending += data[cut:]


def byte_pieces(
    source: Source, span: Span = _WHOLE_FILE, length: int | None = None
) -> Iterator[tuple[bytes, int]]:
    """Pieces of UTF-8, each with the position reached in the file. The last piece is empty."""
    length, is_first = length or CHUNK_SIZE, span.start == 0
    with _opened(source) as (file, read):
        if span.start:
            file.seek(span.start)
        while data := read(length if span.end is None else min(length, span.end - file.tell())):
            yield data.removeprefix(codecs.BOM_UTF8) if is_first else data, file.tell()
            is_first = False
        yield b"", file.tell()


def _with_line_feeds(pieces: Iterator[tuple[bytes, int]]) -> Iterator[tuple[bytes, int]]:
    """A return before a line feed is part of a text, even if the two are in separate pieces."""
    waiting = b""
    for data, reached in pieces:
        whole = waiting + data
        waiting = b"\r" if data.endswith(b"\r") else b""
        if whole := whole.removesuffix(waiting):
            yield _LONE_RETURN.sub(b"\n", whole), reached
        if not data:
            yield b"", reached


def has_bom(source: Source) -> bool:
    """Excel reads a CSV as UTF-8 only if it has one, so a copy of the cells needs it too."""
    if getattr(source, "delimiter", None) is None:
        return False
    with locations.open_bytes(source.path) as file:
        return file.read(3) == codecs.BOM_UTF8


def first_bytes(source: Source) -> bytes:
    return next(byte_pieces(source, length=_HEAD_SIZE))[0]


def _has_only_returns(source: Source) -> bool:
    """Whether lines end in a carriage return, as on old Macs. An occasional one is only text."""
    start = _QUOTED.sub(b"", first_bytes(source))
    return start.count(b"\r") - start.count(b"\r\n") > start.count(b"\n")


def can_be_split(source: Source) -> bool:
    """Whether each line feed in the file ends a line, so that reading can start after any."""
    with locations.open_bytes(source.path) as file:
        is_compressed = _decompressed(file) is not file
    return not is_compressed and _is_utf8(source.options.encoding) and not _has_only_returns(source)


def head(source: Source) -> Block:
    """Read the first lines, from which a file's layout is judged."""
    found = blocks(source, length=_HEAD_SIZE)
    block = next((b for b in found if b.data.strip(b" \t\r\n,;|")), Block(b"", 1, 0))
    start = block.data[:64]
    if is_model_file(source.path):
        raise CorpusError(f"{source.name} is a fastbow model or index, not data.")
    if start.startswith(b"PK\x03\x04"):
        raise CorpusError(
            f"{source.name} is a zip archive. If it is an Excel workbook, pass --format xlsx. "
            "If not, unpack it or save it as CSV."
        )
    if start.startswith(OLD_WORKBOOK_START):
        raise CorpusError(f"{source.name} {OLD_WORKBOOK}.")
    if re.match(rb"BZh\d1AY&SY|\xfd7zXZ", start):
        raise CorpusError(f"{source.name} is compressed, but not with gzip or zstd. Unpack it.")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CorpusError(f"{source.name} starts as UTF-16 does. Pass --encoding utf-16.")
    if _BINARY.match(start):
        raise CorpusError(f"{source.name} is binary, or {source.undecodable()}.")
    return block


def read_whole(path: str, encoding: str) -> bytes:
    """Read one document's file. A ``ValueError`` says what is wrong with it."""
    if not locations.is_remote(path) and not os.path.isfile(path):
        raise ValueError("is not a plain file")
    parts, length = [], 0
    with _reader(path, encoding) as (_, read):
        try:
            while part := read(_HEAD_SIZE):
                parts.append(part)
                if (length := length + len(part)) > LARGEST_RECORD:
                    raise ValueError(TOO_LARGE)
        except _DAMAGE as error:
            raise ValueError(f"is damaged or cut short: {error}") from error
    return b"".join(parts).removeprefix(codecs.BOM_UTF8)


@contextmanager
def _opened(source: Source) -> Iterator[tuple[Any, Callable[[int], bytes]]]:
    with _reader(source.path, source.options.encoding) as opened:
        try:
            yield opened
        except UnicodeError as error:
            raise CorpusError(f"{source.name} {source.undecodable()}.") from error
        except _DAMAGE as error:
            raise CorpusError(f"{source.name} is damaged or cut short: {error}") from error


@contextmanager
def _reader(path: str, encoding: str) -> Iterator[tuple[Any, Callable[[int], bytes]]]:
    """Give the file, and a function that reads about a given number of bytes of it as UTF-8."""
    with locations.open_bytes(path) as file:
        stream = _decompressed(file)
        if _is_utf8(encoding):
            yield file, stream.read
        else:
            # What cannot be decoded stays invalid, so that its record can be named.
            text = io.TextIOWrapper(stream, encoding, "surrogateescape", "")
            yield file, lambda length: text.read(length).encode("utf-8", "surrogatepass")


def _decompressed(file: io.BufferedReader) -> Any:
    if (start := file.peek(4)).startswith(_GZIP):
        return gzip.GzipFile(fileobj=file)
    return pa.CompressedInputStream(file, "zstd") if _ZSTD.match(start) else file


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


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


class Lines(TextFile):
    """A blank line is an empty document, so that results line up with the file."""

    def _inspect(self) -> None:
        self.refuse_columns("one document to a line", "text", "label", "id")
        self.lacks_labels = (
            f"{self.name} is read as one document to a line, so it has no labels. If it is a "
            "table, choose its columns with --text and --label, and --no-header if unnamed."
        )
        self.kept = [("text", pa.large_string()) for _ in self.choose_kept(["text"])]

    def decode(self, piece: Block) -> Chunk:
        chunk = self.chunk_of(native.read_lines(piece), piece.size)
        chunk.kept = [chunk.texts for _ in self.kept]
        return chunk


class FastText(TextFile):
    def _inspect(self) -> None:
        self.refuse_columns("fastText's lines", "text", "label", "id")
        names = ["text", "label"]
        self.kept = [(names[at], pa.large_string()) for at in self.choose_kept(names)]

    def decode(self, piece: Block) -> Chunk:
        chunk = self.chunk_of(native.read_fasttext(piece), piece.size)
        columns = {"text": chunk.texts, "label": chunk.labels}
        chunk.kept = [as_strings(columns[name]) for name, _ in self.kept]
        chunk.labels = None if self.options.label is False else chunk.labels
        return chunk
