"""A text file as blocks of whole lines in UTF-8, whatever its compression and encoding."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa

from fastbow.corpus.formats.source import CHUNK_SIZE, LARGEST_RECORD, TOO_LARGE, CorpusError, Source

_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f": "zstd"}
_LINE_END = re.compile(rb"\n|\r(?=[^\r\n])")
_HEAD_SIZE = 1 << 18


class Block(NamedTuple):
    #: It ends with a line feed.
    data: bytes
    #: The number of its first line.
    line: int
    #: The bytes of the file that were read for it.
    size: int


def blocks(source: Source, length: int = CHUNK_SIZE) -> Iterator[Block]:
    """Without the BOM and the lines to skip."""
    line, pending, position, has_only_returns = 1, list[bytes](), 0, None
    with _opened(source) as (file, read):
        data = read(length).removeprefix(codecs.BOM_UTF8)
        while data or pending:
            if has_only_returns is None and (ending := _LINE_END.search(data)):
                has_only_returns = ending[0] == b"\r"
            data = data.replace(b"\r", b"\n") if has_only_returns else data
            data = data or b"\n"
            cut = data.rfind(b"\n") + 1
            if sum(map(len, pending)) + (data.find(b"\n") if cut else len(data)) > LARGEST_RECORD:
                raise CorpusError(f"{source.name}, line {line}: the record {TOO_LARGE}.")
            if cut:
                whole, pending = b"".join([*pending, memoryview(data)[:cut]]), []
                if (unwanted := source.options.skip_rows - line + 1) > 0:
                    *skipped, whole = whole.split(b"\n", unwanted)
                    line += len(skipped)
                if whole:
                    yield Block(whole, line, file.tell() - position)
                    line, position = line + whole.count(b"\n"), file.tell()
            pending += [data[cut:]] if cut < len(data) else []
            data = read(length)


def head(source: Source) -> Block:
    """The first lines, from which a file's layout is judged."""
    block = next(blocks(source, _HEAD_SIZE), Block(b"", 1, 0))
    start = block.data[:64]
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise CorpusError(f"{source.name} is a workbook or a zip archive. Save it as CSV.")
    if b"\0" in start:
        raise CorpusError(f"{source.name} is binary, or {source.undecodable()}.")
    return block


def read_whole(path: str, encoding: str) -> bytes:
    """One document's file. A ``ValueError`` says what is wrong with it."""
    if not os.path.isfile(path):
        raise ValueError("is not a plain file")
    parts, length = [], 0
    with _reader(path, encoding) as (_, read):
        try:
            while part := read(_HEAD_SIZE):
                parts.append(part)
                if (length := length + len(part)) > LARGEST_RECORD:
                    raise ValueError(TOO_LARGE)
        except OSError as error:
            raise ValueError(f"is damaged or cut short: {error}") from error
    return b"".join(parts).removeprefix(codecs.BOM_UTF8)


@contextmanager
def _opened(source: Source) -> Iterator[tuple[Any, Any]]:
    with _reader(source.path, source.options.encoding) as opened:
        try:
            yield opened
        except UnicodeError as error:
            raise CorpusError(f"{source.name} {source.undecodable()}.") from error
        except OSError as error:
            raise CorpusError(f"{source.name} is damaged or cut short: {error}") from error


@contextmanager
def _reader(path: str, encoding: str) -> Iterator[tuple[Any, Any]]:
    """The file, and a function that reads about so many bytes of UTF-8 from it."""
    with open(path, "rb") as file:
        compression = _COMPRESSIONS.get(file.peek(3)[:3])
        stream = pa.CompressedInputStream(file, compression) if compression else file
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            yield file, stream.read
        else:
            # What cannot be decoded stays invalid, so that its record can be named.
            text = io.TextIOWrapper(stream, encoding, "surrogateescape", "")
            yield file, lambda length: text.read(length).encode("utf-8", "surrogatepass")
