"""Native analyzers, built once for each set of parameters."""

import sys
from collections.abc import Collection
from functools import lru_cache

from fastbow.engine import _native
from fastbow.engine.characters import alphabet
from fastbow.engine.patterns import recognize


@lru_cache(maxsize=64)
def native_analyzer(
    unit: str,
    pattern: str | None = None,
    orders: tuple[int, int] = (1, 1),
    stop_words: Collection[str] = frozenset(),
    lowercase: bool = False,
    strip_accents: str | None = None,
) -> _native.Analyzer:
    """``unit`` is "word" with a pattern that is recognised, "char", "char_wb" or "tokens"."""
    runs = None if pattern is None else recognize(pattern)
    lowest, highest = (min(int(order), sys.maxsize // 2) for order in orders)
    characters = alphabet(lowercase, strip_accents)
    return _native.Analyzer(characters, unit, runs, (lowest, highest), stop_words)
