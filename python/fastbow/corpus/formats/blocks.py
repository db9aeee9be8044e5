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
from fastbow.engine.native import count_lines
from fastbow.storage.container import is_model_file

_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f": "zstd"}
_QUOTED = re.compile(rb'"[^"]*"')
# A NUL after a text is only padding. NULs between the first letters mean UTF-16 or binary data.
_BINARY = re.compile(rb".*\0[^\0]\0|\xff\xfe|\xfe\xff")
_HEAD_SIZE = 1 << 18


class Block(NamedTuple):
    #: Whole lines, the last of which ends with a line feed too.
    data: bytes
    #: The number of the block's first line, from 1.
    line: int
    #: How many bytes of the file were read for the block.
    size: int


def blocks(source: Source, length: int | None = None) -> Iterator[Block]:
    """Read a file in blocks, without its BOM and the lines that ``skip_rows`` leaves out."""
    line, pending, position, length = 1, bytearray(), 0, length or CHUNK_SIZE
    has_only_returns = _has_only_returns(source)
    with _opened(source) as (file, read):
        data = read(length).removeprefix(codecs.BOM_UTF8)
        while data or pending:
            data = data.replace(b"\r", b"\n") if has_only_returns else data
            data = data or b"\n"
            cut = data.rfind(b"\n") + 1
            if len(pending) + (data.find(b"\n") if cut else len(data)) > LARGEST_RECORD:
                raise CorpusError(f"{source.name}, line {line}: the record {TOO_LARGE}.")
            if cut:
                whole, pending = b"".join([pending, memoryview(data)[:cut]]), bytearray()
                if (unwanted := source.options.skip_rows - line + 1) > 0:
                    *skipped, whole = whole.split(b"\n", unwanted)
                    line += len(skipped)
                if whole:
                    yield Block(whole, line, file.tell() - position)
                    line, position = line + count_lines(whole), file.tell()
            pending += data[cut:]
            data = read(length)


def _has_only_returns(source: Source) -> bool:
    """Whether lines end in a carriage return, as on old Macs. An occasional one is only text."""
    with _opened(source) as (_, read):
        start = _QUOTED.sub(b"", read(_HEAD_SIZE))
    return start.count(b"\r") - start.count(b"\r\n") > start.count(b"\n")


def head(source: Source) -> Block:
    """Read the first lines, from which a file's layout is judged."""
    filled = (block for block in blocks(source, _HEAD_SIZE) if block.data.strip(b" \t\r\n,;|"))
    block = next(filled, Block(b"", 1, 0))
    start = block.data[:64]
    if is_model_file(source.path):
        raise CorpusError(f"{source.name} is a fastbow model or index, not data.")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise CorpusError(f"{source.name} is a workbook or a zip archive. Save it as CSV.")
    if re.match(rb"BZh\d1AY&SY|\xfd7zXZ", start):
        raise CorpusError(f"{source.name} is compressed, but not with gzip or zstd. Unpack it.")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CorpusError(f"{source.name} starts as UTF-16 does. Pass --encoding utf-16.")
    if _BINARY.match(start):
        raise CorpusError(f"{source.name} is binary, or {source.undecodable()}.")
    return block


def read_whole(path: str, encoding: str) -> bytes:
    """Read one document's file. A ``ValueError`` says what is wrong with it."""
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
    """Give the file, and a function that reads about a given number of bytes of it as UTF-8."""
    with open(path, "rb") as file:
        compression = _COMPRESSIONS.get(file.peek(3)[:3])
        stream = pa.CompressedInputStream(file, compression) if compression else file
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            yield file, stream.read
        else:
            # What cannot be decoded stays invalid, so that its record can be named.
            text = io.TextIOWrapper(stream, encoding, "surrogateescape", "")
            yield file, lambda length: text.read(length).encode("utf-8", "surrogatepass")
