"""The settings that decide a text's terms, and the native analyzer that applies them."""

import sys
from functools import lru_cache
from typing import Any, NamedTuple

from fastbow.analysis import unicode_words
from fastbow.analysis.automata import automaton_of
from fastbow.analysis.characters import alphabet
from fastbow.analysis.negation import Cues, native_cues
from fastbow.analysis.patterns import recognize
from fastbow.analysis.word_forms import WordForms
from fastbow.core import native


class AnalysisSettings(NamedTuple):
    """What the core does to a document. By default it takes ready tokens as they are."""

    #: "word", "unicode", "field", "char", "char_wb", "tokens", or the older "unicode 1".
    unit: str = "tokens"
    #: For "word", a token pattern that is native. For "field", the separator.
    pattern: str | None = None
    ngram_range: tuple[int, int] = (1, 1)
    stop_words: frozenset[str] = frozenset()
    lowercase: bool = False
    strip_accents: str | None = None
    negation: Cues | None = None
    forms: WordForms | None = None

    def analyzer(self) -> native.Analyzer:
        # The core calls back for word forms, so it need only know whether lemmas are among them.
        has_lemmas = self.forms is not None and self.forms.lemmatizer is not None
        return _native_analyzer(self._replace(forms=None), has_lemmas)

    @classmethod
    def from_state(cls, state: tuple[Any, ...]) -> "AnalysisSettings":
        stored = cls(*state)
        return stored._replace(
            stop_words=frozenset(stored.stop_words),
            negation=stored.negation and Cues(*stored.negation),
            forms=stored.forms and WordForms(*stored.forms),
        )


def is_native_pattern(pattern: Any) -> bool:
    return isinstance(pattern, str) and _native_pattern("word", pattern) is not None


def _native_pattern(unit: str, pattern: str | None) -> Any:
    if pattern is None:
        return unicode_words.RUNS if unit.startswith("unicode") else None
    if unit == "field":
        return pattern.encode(errors="surrogatepass")
    # Runs are matched with SIMD, which is several times as fast as an automaton.
    return recognize(pattern) or automaton_of(pattern)


@lru_cache(maxsize=64)
def _native_analyzer(settings: AnalysisSettings, has_lemmas: bool) -> native.Analyzer:
    normalization = settings.lowercase, settings.strip_accents
    lowest, highest = (min(int(order), sys.maxsize // 2) for order in settings.ngram_range)
    return native.Analyzer(
        alphabet(*normalization),
        settings.unit,
        _native_pattern(settings.unit, settings.pattern),
        (lowest, highest),
        settings.stop_words,
        settings.negation and native_cues(settings.negation, *normalization),
        has_lemmas,
    )
