"""Token patterns. Python parses one and says what its classes hold, and the core builds a matcher.

The syntax, the case folding and Unicode's version are therefore those of the running ``re``. The
core refuses any pattern that it is not known to match as ``re.findall`` does.
"""

import re
import sys
from collections.abc import Sequence
from functools import lru_cache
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
        # `re` skips to the next `X` faster when it looks for `XX*` than for `X+`.
        runs = re.finditer(f"{character}{character}*", _characters(0, sys.maxunicode), flags)
        return [(run.start(), run.end() - 1) for run in runs]

    @staticmethod
    def symbols_between(ranges: list[tuple[int, int]]) -> bytes:
        return bytes(set(symbols("".join(_characters(*ends) for ends in ranges))))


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
