"""Native analyzers, built once for each set of parameters."""

import sys
from collections.abc import Collection
from functools import lru_cache

from fastbow.engine import _native, scripts
from fastbow.engine.characters import alphabet
from fastbow.engine.negation import Cues, native_cues
from fastbow.engine.patterns import recognize


@lru_cache(maxsize=64)
def native_analyzer(
    unit: str,
    pattern: str | None = None,
    orders: tuple[int, int] = (1, 1),
    stop_words: Collection[str] = frozenset(),
    normalization: tuple[bool, str | None] = (False, None),
    cues: Cues | None = None,
    has_lemmas: bool = False,
) -> _native.Analyzer:
    """``unit`` is "word" with a recognised pattern, "unicode", "char", "char_wb" or "tokens".

    ``normalization`` is the parameters ``lowercase`` and ``strip_accents``.
    """
    runs = scripts.RUNS if unit == "unicode" else None if pattern is None else recognize(pattern)
    lowest, highest = (min(int(order), sys.maxsize // 2) for order in orders)
    negation = None if cues is None else native_cues(cues, *normalization)
    return _native.Analyzer(
        alphabet(*normalization), unit, runs, (lowest, highest), stop_words, negation, has_lemmas
    )
