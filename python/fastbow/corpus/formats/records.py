"""Where the records and cells of delimited text start and end.

pyarrow's parser lets a stray quote swallow the rows after it, and cannot name a line. So it is
given only blocks whose quotes are all in order, and the others are cut up here.
"""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

UNCLOSED = "opens a quote that is never closed"
STRAY = "has a quote that is not doubled inside a quoted cell, or is never closed"

_QUOTE, _FEED, _RETURN = b'"\n\r'


class Record(NamedTuple):
    cells: list[bytes]
    #: Where the record ends in the data. `line` is its first, and `next_line` follows its last.
    end: int
    line: int
    next_line: int
    #: If set, ``cells`` are only those of its first line, with quotes taken as text.
    fault: str | None = None


def records(
    data: bytes, line: int, delimiter: bytes, quotes: bool, has_more: bool = False
) -> Iterator[Record]:
    """Split ``data``, which ends with a line feed. After a bad record, go on at the next line.

    With ``has_more``, any quote that is open at the end may yet be closed, and is reported.
    """
    splitter, start = _Splitter(data, delimiter, has_more), 0
    while start < len(data):
        # Files that were joined have a BOM at the start of each.
        start += len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8, start)
        end = data.index(b"\n", start) + 1
        text = data[start:end].rstrip(b"\r\n")
        cells, fault, lines = None, None, 1
        if quotes and _QUOTE in text:
            cells, after, fault = splitter.cells(start)
            if not fault and after > end:
                end, lines = after, 1 + data.count(b"\n", end, after)
        yield Record(cells or text.split(delimiter), end, line, line + lines, fault)
        start, line = end, line + lines


class _Splitter:
    """Splits the records that have quotes into cells."""

    def __init__(self, data: bytes, delimiter: bytes, has_more: bool) -> None:
        separator, pad = re.escape(delimiter), b"" if delimiter == b" " else b" *+"
        self._data, self._has_more = data, has_more
        self._quoted = re.compile(
            rb'%s"([^"]*+(?:""[^"]*+)*+)("?)%s(%s|\r*\n)?' % (pad, pad, separator)
        )
        self._bare = re.compile(rb"([^%s\n]*)(.)" % separator, re.DOTALL)
        # Faults are remembered by where each cell starts, so that no text is scanned twice.
        self._faults: dict[int, str] = {}

    def cells(self, at: int) -> tuple[list[bytes] | None, int, str | None]:
        """Return the cells of the record that starts at ``at``, its end, and any fault."""
        data, cells, starts = self._data, [], []
        while not (fault := self._faults.get(at)):
            starts.append(at)
            match = self._quoted.match(data, at)
            if match and match[3]:
                cells.append(match[1].replace(b'""', b'"'))
            elif match and (data[at] == _QUOTE or (self._has_more and not match[2])):
                fault = STRAY if match[2] else UNCLOSED
                break
            else:
                match = self._bare.match(data, at)
                assert match is not None
                cells.append(match[1].rstrip(b"\r") if match[2] == b"\n" else match[1])
            at = match.end()
            if data[at - 1] == _FEED:
                return cells, at, None
        self._faults.update(dict.fromkeys(starts, fault))
        return None, at, fault


def regular_length(data: bytes, delimiter: bytes, quotes: bool) -> int:
    """Measure the whole records in ``data``. Return 0 if a quote or a return is out of place."""
    codes = np.frombuffer(data, np.uint8)
    if _RETURN in data and (codes[np.flatnonzero(codes == _RETURN) + 1] != _FEED).any():
        return 0
    if not quotes or _QUOTE not in data:
        return len(data)
    marks = np.flatnonzero(codes == _QUOTE)
    # Quotes are paired in order, so a doubled quote closes a cell and reopens it at once.
    may_border = np.zeros(256, bool)
    may_border[[_QUOTE, _FEED, _RETURN, *delimiter]] = True
    if not (may_border[codes[marks[::2] - 1]].all() and may_border[codes[marks[1::2] + 1]].all()):
        return 0
    if len(marks) % 2 == 0:
        return len(data)
    feeds = np.flatnonzero(codes == _FEED)
    return int(feeds[marks.searchsorted(feeds) % 2 == 0].max(initial=-1)) + 1


def has_line_break(data: bytes) -> bool:
    """Whether a quoted cell runs over several lines. The data must be regular."""
    codes = np.frombuffer(data, np.uint8)
    marks, feeds = np.flatnonzero(codes == _QUOTE), np.flatnonzero(codes == _FEED)
    return bool((marks.searchsorted(feeds) % 2).any())
