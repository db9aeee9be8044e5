"""Token patterns. Python parses one and says what its classes hold, and the core builds a matcher.

The syntax, the case folding and Unicode's version are therefore those of the running ``re``. The
core refuses any pattern that it is not known to match as ``re.findall`` does.
"""

import re
import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from fastbow.analysis.characters import symbols
from fastbow.core import native

#: Python's own parser, which is private. Without it, only the common patterns run natively.
PARSER = sys.modules.get("re._parser")
DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
WORDS_AND_SYMBOLS = r"\w+|[^\w\s]"

#: The patterns that fastbow itself uses, which need no parser.
_COMMON_PATTERNS = {
    r"\w+": native.Pattern.words(1),
    DEFAULT_PATTERN: native.Pattern.words(2),
    WORDS_AND_SYMBOLS: native.Pattern.words_and_symbols(),
}
# One character stands for each symbol, so that `re` can say which symbols a class matches.
_EXAMPLES = "".join(map(chr, range(128))) + (
    "¡é中\N{NO-BREAK SPACE}\N{ARABIC-INDIC DIGIT ZERO}\N{COMBINING ACUTE ACCENT}"
)
_PLANE, _END = 1 << 16, sys.maxunicode + 1
#: A code point or a named class, as `bindings/src/pattern.rs` writes them.
_CLASS_PARTS = r"\\U(\w{8})|(\\[dswDSW])"


class Meanings:
    """What `bindings/src/pattern.rs` asks of ``re``. A range is its first and last code points."""

    #: How the parser says that a repeat has no limit.
    endless = getattr(PARSER, "MAXREPEAT", None)
    #: This depends on the version of Python.
    empty_text_has_non_boundary = bool(re.match(r"\B", ""))

    @staticmethod
    def symbols_in(character: str, flags: int) -> bytes:
        return symbols("".join(re.findall(character, _EXAMPLES, flags)))

    @staticmethod
    @lru_cache(maxsize=512)
    def ranges_in(character: str, flags: int) -> list[tuple[int, int]]:
        # Searching all of Unicode for each class would be slow. Where no character has case, a run
        # starts or ends only where a named class or a listed range does.
        folds = bool(flags & re.IGNORECASE)
        limit = _caseless_from() if folds else _classless_from()
        edges = {limit, _END}
        for digits, name in re.findall(_CLASS_PARTS, character) if folds else ():
            ends = Meanings.ranges_in(name, flags & re.ASCII) if name else [(int(digits, 16),) * 2]
            edges.update(at for first, last in ends for at in (first, last + 1) if at > limit)
        # `re` skips to the next `X` faster when it looks for `XX*` than for `X+`.
        pattern = re.compile(f"{character}{character}*", flags)
        runs = [run.span() for run in pattern.finditer(_characters(0, limit - 1))]
        runs += [span for span in pairwise(sorted(edges)) if pattern.match(chr(span[0]))]
        return [(first, end - 1) for first, end in runs]

    @staticmethod
    def symbols_between(ranges: list[tuple[int, int]]) -> bytes:
        return bytes(set(symbols("".join(_characters(*ends) for ends in ranges))))


@cache
def _caseless_from() -> int:
    """A code point from which on no character has case."""
    rest = _characters(2 * _PLANE, _END - 1)
    return 2 * _PLANE if (rest + "a").islower() and (rest + "A").isupper() else _END


@cache
def _classless_from() -> int:
    """A code point from which on no character is a digit, a space or part of a word."""
    return _END if re.search(r"[\w\s]", _characters(4 * _PLANE, _END - 1)) else 4 * _PLANE


def _characters(first: int, last: int) -> str:
    return str(np.arange(first, last + 1, dtype="<u4").data, "utf-32-le", "surrogatepass")


@lru_cache(maxsize=64)
def native_pattern(pattern: str) -> native.Pattern | None:
    """None if the pattern must run in Python."""
    if pattern in _COMMON_PATTERNS or PARSER is None:
        return _COMMON_PATTERNS.get(pattern)
    try:
        tree = PARSER.parse(pattern)
        if _starts_with_scoped_class(tree, tree.state.flags):
            return None
        return native.Pattern(tree, Meanings())
    except (re.error, ValueError, RecursionError, OverflowError):
        return None
    except (AttributeError, TypeError, LookupError):
        # These mean that the parser describes patterns in another way.
        return None


def is_native_pattern(pattern: object) -> bool:
    return isinstance(pattern, str) and native_pattern(pattern) is not None


def _starts_with_scoped_class(nodes: Sequence[tuple[Any, Any]], flags: int) -> bool:
    r"""Whether a class comes first that may hold more under its group's flags, as in ``(?a:\W)``.

    ``re`` looks for the first character under the outer flags, and so misses some matches.
    """
    is_switched = False
    while nodes and nodes[0][0].name == "SUBPATTERN":
        _, turned_on, _, nodes = nodes[0][1]
        is_switched |= bool(turned_on & (re.ASCII | re.UNICODE) & ~flags)
    items = nodes[0][1] if is_switched and nodes and nodes[0][0].name == "IN" else []
    categories = [value.name for kind, value in items if kind.name == "CATEGORY"]
    # A switch to ASCII only takes characters out of `\w`, `\d` and `\s`.
    return bool(categories) and (
        bool(flags & re.ASCII) or items[0][0].name == "NEGATE" or "NOT" in "".join(categories)
    )
