"""Text files, read as blocks of whole lines in UTF-8, whatever their compression and encoding."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

import pyarrow as pa

from fastbow.core import native
from fastbow.core.native import Block
from fastbow.corpus.formats.source import CHUNK_SIZE, LARGEST_RECORD, TOO_LARGE, CorpusError, Source
from fastbow.errors import Parameter
from fastbow.storage import locations
from fastbow.storage.container import is_model_file

OLD_WORKBOOK_START = b"\xd0\xcf\x11\xe0"

_GZIP = b"\x1f\x8b\x08"
# Parallel compressors start a zstd file with a frame that holds no data.
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_ZIP = "is a zip archive or an Office file. Unpack it, or save it as text"
# How the files start that are not text. Some of them would pass for it, in some encoding.
_NOT_TEXT = {
    rb"PK\x03\x04|PK\x05\x06": _ZIP,
    rb".{257}ustar(?:\0|  \0)|[^\0].{98}\0[0-7 ]{6}": "is a tar archive. Unpack it",
    rb"7z\xbc\xaf|Rar!\x1a": "is a 7z or RAR archive. Unpack it",
    rb"BZh\d1AY&SY|\xfd7zXZ|\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY|\x1f\x9d": (
        "is compressed, but not with gzip or zstd. Unpack it"
    ),
    rb"\x1f\x8b\x08|\x28\xb5\x2f\xfd": "is compressed twice. Unpack it",
    rb"%PDF-\d\.\d\s": "is a PDF. Save its text as a text file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,8}\0|II\*\0|MM\0\*|RIFF.{4}WEBP": "is an image, not text",
    rb"PAR1\x15": "is Parquet, not text. Unpack it if it is compressed, and name it .parquet",
    rb"Obj\x01|ARROW1\0|SQLite format 3\0": "is Avro, Arrow or SQLite. Save it as Parquet or CSV",
    OLD_WORKBOOK_START: "is an old Office file, or has a password. Save it as text, CSV or .xlsx",
}
_SIGNATURE = re.compile(b"|".join(b"(%b)" % start for start in _NOT_TEXT), re.S)
# A NUL after a text is only padding. NULs between letters mean UTF-16 or binary data.
_BINARY = re.compile(rb".*\0[^\0]\0|\xff\xfe|\xfe\xff")
_HEAD_SIZE = 1 << 18
_PARTITION_SIZE = 8 * CHUNK_SIZE
# This stands for a line number that is not yet known. It is below any header or skipped line.
_LATER_LINE = 1 << 48

#: Calls a function on each of some values, on the workers.
ParallelMap = Callable[[Callable[[Any], Any], list[Any]], list[Any]]


@dataclass(frozen=True)
class Dialect:
    """How a table's cells are written, and the first line after its header."""

    delimiter: str
    quotes: bool
    backslashes: bool
    first_line: int


@dataclass(frozen=True)
class Span:
    """Whole lines of a file: from byte ``start``, which begins that ``line``, up to ``end``."""

    start: int = 0
    end: int | None = None
    line: int = 1
    #: If this is set, a record that may go on after the span is left out.
    has_more: bool = False


_WHOLE_FILE = Span()


@dataclass(frozen=True)
class _Extent:
    """The whole records in a span."""

    start: int
    end: int
    lines: int
    records: int


class TextFile(Source):
    """A source made of lines, or one `Span` of such a file."""

    unit = "line"
    span = _WHOLE_FILE
    #: What must be the same for two files to be joined line by line.
    header: object = None

    def pieces(self) -> Iterator[Block]:
        return blocks(self, self.span) if self.names else iter(())

    def prepared(self) -> Self:
        """A copy that knows whatever must be found out from the whole file."""
        return self

    def split(self, run: ParallelMap) -> list[Self]:
        """Partitions of about 64 MB that together give the same records.

        Only a reading from the start can tell whether a line begins a record. So workers measure
        a span each on the guess that its first line does. A span is measured again if the one
        before it shows that the guess was wrong.
        """
        if self.size <= _PARTITION_SIZE or not self._can_be_split():
            return [self]
        (whole,) = run(type(self).prepared, [self])
        guesses = [
            whole._part(Span(at, at + _PARTITION_SIZE, _LATER_LINE if at else 1))
            for at in range(0, self.size, _PARTITION_SIZE)
        ]
        parts, start, line, first = list[Self](), 0, 1, 0
        for guess, extent in zip(guesses, run(TextFile._guessed_extent, guesses), strict=True):
            if extent is None or extent.start != start or (guess.span.start and not parts):
                (extent,) = run(TextFile._extent, [whole._part(Span(start, guess.span.end, line))])
            if extent.end > start:
                parts.append(whole._part(Span(start, extent.end, line), first))
                start, line, first = extent.end, line + extent.lines, first + extent.records
        return parts

    def _can_be_split(self) -> bool:
        """Whether each line feed in the file ends a line, so that reading can start after any."""
        with locations.open_bytes(self.path) as file:
            return _as_utf8(file, self.options.encoding) == file.read and not _has_returns(self)

    def _part(self, span: Span, first: int = 0) -> Self:
        part = copy(self)
        part.span, part.first, part.size = span, first, (span.end or self.size) - span.start
        return part

    def _guessed_extent(self) -> _Extent | None:
        try:
            return self._extent()
        except CorpusError:
            # The error may come from the wrong guess, and would have no true line number.
            return None

    def _extent(self) -> _Extent:
        """The span is first widened to whole lines."""
        size, line = locations.size_of(self.path), self.span.line
        start, end = (self._line_start(at or 0, size) for at in (self.span.start, self.span.end))
        reached, next_line, records = start, line, 0
        for block in self._part(Span(start, end, line, has_more=end < size)).pieces():
            reached, next_line = block.end, block.next_line
            records += len(self.decode(block).texts)
        return _Extent(start, reached, next_line - line, records)

    def _line_start(self, position: int, size: int) -> int:
        """The first start of a line at or after the position."""
        if not 0 < position < size:
            return min(position, size)
        with locations.open_bytes(self.path) as file:
            file.seek(position - 1)
            return position - 1 + len(file.readline(2 * LARGEST_RECORD))


def blocks(
    source: Source,
    span: Span = _WHOLE_FILE,
    dialect: Dialect | None = None,
    length: int | None = None,
) -> Iterator[Block]:
    """Read whole lines, or whole records of a ``dialect``, without a BOM or the skipped rows."""
    has_returns, first = span == _WHOLE_FILE and _has_returns(source), source.options.skip_rows + 1
    cutter = native.BlockCutter(span, first, has_returns, dialect, 2 * CHUNK_SIZE, LARGEST_RECORD)
    for data, reached in byte_pieces(source, span, length):
        try:
            yield from cutter.feed(data, reached)
        except OverflowError as line:
            raise CorpusError(f"{source.name}, line {line}: the record {TOO_LARGE}.") from None


def byte_pieces(
    source: Source, span: Span = _WHOLE_FILE, length: int | None = None
) -> Iterator[tuple[bytes, int]]:
    """Pieces of UTF-8, each with the position reached in the file. The last piece is empty."""
    length, is_first = length or CHUNK_SIZE, span.start == 0
    try:
        with _opened(source, source.path) as (file, read):
            if span.start:
                file.seek(span.start)
            while data := read(length if span.end is None else min(length, span.end - file.tell())):
                yield data.removeprefix(codecs.BOM_UTF8) if is_first else data, file.tell()
                is_first = False
            yield b"", file.tell()
    except CorpusError as fault:
        raise CorpusError(f"{source.name} ", *fault.args, ".") from fault.__cause__


def read_whole(source: Source, path: str) -> bytes:
    """Read one document of a folder. A `CorpusError` says what is wrong with the record."""
    if locations.is_pipe(path):
        raise CorpusError("is not a plain file")
    parts, length = [], 0
    with _opened(source, path) as (_, read):
        while part := read(_HEAD_SIZE):
            parts.append(part)
            if (length := length + len(part)) > LARGEST_RECORD:
                raise CorpusError(TOO_LARGE)
    if parts and b"\0" in (start := parts[0][:64]) and _BINARY.match(start):
        raise CorpusError("is binary, or ", *source.undecodable())
    return b"".join(parts).removeprefix(codecs.BOM_UTF8)


def first_bytes(source: Source) -> bytes:
    return next(byte_pieces(source, length=_HEAD_SIZE))[0]


def head(source: Source) -> Block:
    """Read the first lines, from which a file's layout is judged. Refuse what is not text."""
    found = blocks(source, length=_HEAD_SIZE)
    block = next((b for b in found if b.data.strip(b" \t\r\n,;|")), Block())
    if is_model_file(source.path):
        raise CorpusError(f"{source.name} is a fastbow model or index, not data.")
    if _BINARY.match(block.data[:64]):
        raise CorpusError(f"{source.name} is binary, or ", *source.undecodable(), ".")
    return block


def _has_returns(source: Source) -> bool:
    return native.ends_lines_in_returns(first_bytes(source))


@contextmanager
def _opened(source: Source, path: str) -> Iterator[tuple[BinaryIO, Callable[[int], bytes]]]:
    """The file, and a function that reads it. The message of a `CorpusError` lacks its subject."""
    with locations.open_bytes(path) as file:
        try:
            yield file, _as_utf8(file, source.options.encoding)
        except UnicodeError as error:
            raise CorpusError(*source.undecodable()) from error
        except (OSError, EOFError, zlib.error) as error:
            raise CorpusError(f"is damaged or cut short: {error}") from error


def _as_utf8(file: io.BufferedReader, encoding: str) -> Callable[[int], bytes]:
    """A function that reads about a given number of bytes, unpacked and in UTF-8."""
    start = file.peek(4)
    stream = pa.CompressedInputStream(file, "zstd") if _ZSTD.match(start) else file
    stream = gzip.GzipFile(fileobj=file) if start.startswith(_GZIP) else stream
    stream = file if stream is file else io.BufferedReader(stream)
    if found := _SIGNATURE.match(stream.peek(512)):
        cause = [*_NOT_TEXT.values()][(found.lastindex or 0) - 1]
        advice = ". If it is a workbook, pass ", Parameter("format", "xlsx")
        raise CorpusError(cause, *advice if cause == _ZIP else ())
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return stream.read
    # What cannot be decoded stays invalid, so that its record can be named.
    text = io.TextIOWrapper(stream, encoding, "surrogateescape", "")
    return lambda length: text.read(length).encode("utf-8", "surrogatepass")
