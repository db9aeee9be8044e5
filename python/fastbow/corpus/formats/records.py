"""Where the records and cells of delimited text start and end.

pyarrow's parser lets a stray quote swallow the rows after it, and cannot name a line. So it is
given only blocks whose quotes are all in order, and the others are cut up here.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

UNCLOSED = "opens a quote that is never closed"
STRAY = "has a quote that is not doubled inside a quoted cell, or is never closed"

_QUOTE, _FEED, _RETURN = b'"\n\r'


class Record(NamedTuple):
    cells: list[bytes]
    #: Where it ends in the data, and the numbers of its first line and of the next record's.
    end: int
    line: int
    next_line: int
    #: If set, ``cells`` are only those of its first line, with quotes taken as text.
    fault: str | None = None


def records(data: bytes, line: int, delimiter: bytes, quotes: bool) -> Iterator[Record]:
    """``data`` ends with a line feed. After a bad record, the next starts on the next line."""
    separator = re.escape(delimiter)
    pad = b"" if delimiter == b" " else b" *"
    quoted = re.compile(rb'%s"([^"]*(?:""[^"]*)*)("?)%s(%s|\r*\n)?' % (pad, pad, separator))
    bare = re.compile(rb"([^%s\n]*)(.)" % separator, re.DOTALL)
    start = 0
    while start < len(data):
        end = data.index(b"\n", start) + 1
        text = data[start:end].rstrip(b"\r\n")
        cells, fault, lines = None, None, 1
        if quotes and _QUOTE in text:
            cells, after, fault = _quoted_cells(data, start, quoted, bare)
            if not fault:
                end, lines = after, data.count(b"\n", start, after)
        yield Record(cells or text.split(delimiter), end, line, line + lines, fault)
        start, line = end, line + lines


def _quoted_cells(
    data: bytes, at: int, quoted: re.Pattern[bytes], bare: re.Pattern[bytes]
) -> tuple[list[bytes] | None, int, str | None]:
    cells = []
    while True:
        match = quoted.match(data, at)
        if match and match[3]:
            cells.append(match[1].replace(b'""', b'"'))
        elif match and data[at] == _QUOTE:
            return None, at, STRAY if match[2] else UNCLOSED
        else:
            match = bare.match(data, at)
            assert match is not None
            cells.append(match[1].rstrip(b"\r") if match[2] == b"\n" else match[1])
        at = match.end()
        if data[at - 1] == _FEED:
            return cells, at, None


def regular_length(data: bytes, delimiter: bytes, quotes: bool) -> int:
    """The length of the whole records at the start of ``data``, or 0 if any of it is irregular."""
    if _RETURN in data and data.count(b"\r") != data.count(b"\r\n"):
        return 0
    if not quotes or _QUOTE not in data:
        return len(data)
    codes = np.frombuffer(data, np.uint8)
    marks = np.flatnonzero(codes == _QUOTE)
    # Counted in pairs, a doubled quote closes a cell and opens it again at once.
    may_border = np.zeros(256, bool)
    may_border[[_QUOTE, _FEED, _RETURN, *delimiter]] = True
    if not (may_border[codes[marks[::2] - 1]].all() and may_border[codes[marks[1::2] + 1]].all()):
        return 0
    if len(marks) % 2 == 0:
        return len(data)
    feeds = np.flatnonzero(codes == _FEED)
    return int(feeds[marks.searchsorted(feeds) % 2 == 0].max(initial=-1)) + 1
