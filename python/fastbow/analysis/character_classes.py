"""Sorting all characters into the classes that a pattern cannot tell apart.

``re`` itself says which characters each part of the pattern matches, so case folding and the
Unicode version are those of the running interpreter.
"""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: A pattern for one character, and its flags.
CharacterSet = tuple[str, int]

# As `core/src/text/automaton.rs` defines them: the class beyond either end of the text, and that of
# a newline which ends it.
EDGE, FINAL_NEWLINE = 0, 1


class CharacterClasses(NamedTuple):
    #: The first code point of each range, and the range's class.
    ranges: list[tuple[int, int]]
    members: dict[CharacterSet, frozenset[int]]
    size: int

    def of(self, character: str) -> int:
        return max(each for each in self.ranges if each[0] <= ord(character))[1]


def classes_for(sets: Iterable[CharacterSet]) -> CharacterClasses:
    """The space and the newline always have a class each."""
    edges = {each: _edges(*each) for each in (*sets, (" ", 0), ("\n", 0))}
    firsts = np.unique(np.concatenate([[0], *edges.values()]))
    is_member = np.array([np.searchsorted(e, firsts, side="right") % 2 for e in edges.values()])
    kinds, numbers = np.unique(is_member, axis=1, return_inverse=True)
    numbers = numbers.ravel() + FINAL_NEWLINE + 1
    newline = numbers[np.searchsorted(firsts, ord("\n"))]
    members = {}
    for each, row in zip(edges, kinds, strict=True):
        found = (np.flatnonzero(row) + FINAL_NEWLINE + 1).tolist()
        members[each] = frozenset(found + [FINAL_NEWLINE] * bool(newline in found))
    ranges = list(zip(firsts.tolist(), numbers.tolist(), strict=True))
    return CharacterClasses(ranges, members, int(numbers.max()) + 1)


@lru_cache(maxsize=512)
def _edges(pattern: str, flags: int) -> NDArray[np.int64]:
    """The code points at which the set's ranges start and end, alternating."""
    is_narrow = not flags & re.IGNORECASE and re.fullmatch(_ASCII_ONLY, pattern)
    codes = np.arange(128 if is_narrow else sys.maxunicode + 1, dtype="<u4")
    characters = codes.tobytes().decode("utf-32-le", "surrogatepass")
    runs = re.finditer(f"(?:{pattern})+", characters, flags)
    return np.array([edge for run in runs for edge in run.span()], np.int64)


# A set that lists only ASCII characters needs no search through the other million.
_ASCII_ONLY = r"[ \n]|\[?(?:\\U000000[0-7].-?)+\]?"
