"""From a document to its terms."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from fastbow.reference import words as wording
from fastbow.reference.checks import check_choice, not_a_string


@dataclass(kw_only=True)
class Analyzer:
    """The parameters that all vectorizers share.

    The standard library has no stop list, stemmer or lemmas. So ``stop_words`` is a collection
    of words, ``stemmer`` a function of a word, and ``lemmatizer`` a mapping.
    """

    analyzer: str = "word"
    lowercase: bool = True
    strip_accents: str | None = None
    token_pattern: str = r"(?u)\b\w\w+\b"
    stop_words: Collection[str] | None = None
    ngram_range: tuple[int, int] = (1, 1)
    tokenizer: str | Callable[[str], list[str]] | None = None
    negation: bool | Sequence[str] | Mapping[str, Sequence[str]] = False
    stemmer: Callable[[str], str] | None = None
    lemmatizer: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        for name in ("stop_words", "stemmer", "lemmatizer"):
            if isinstance(getattr(self, name), str):
                raise ValueError(f"The reference has no built-in {name}: pass your own.")
        check_choice("analyzer", self.analyzer, "word", "char", "char_wb", "tokens")
        check_choice("strip_accents", self.strip_accents, None, "ascii", "unicode")
        if not callable(self.tokenizer) or self.negation:
            check_choice("tokenizer", self.tokenizer, None, "unicode")
        if self.ngram_range[0] > self.ngram_range[1]:
            raise ValueError(f"ngram_range must not fall, as {self.ngram_range} does.")
        self._stop_set = frozenset(self.stop_words or ())
        self._orders = range(self.ngram_range[0], self.ngram_range[1] + 1)
        self._cues = self._cue_pattern()
        changes_words = self._cues or self.stemmer or self.lemmatizer
        if changes_words and self.analyzer not in ("word", "tokens"):
            raise ValueError(
                "negation, stemmer and lemmatizer need an analyzer of words or tokens."
            )
        self._is_plain = not (self.tokenizer or changes_words)

    def analyze(self, document: Any) -> list[str]:
        """Every term of the document, as often as it occurs."""
        if self.analyzer == "tokens":
            return self._word_ngrams(self._given_words(list(not_a_string(document, "tokens"))))
        text = self._normalize(document)
        if self.analyzer == "word":
            return self._word_ngrams(self._words(text))
        if self.analyzer == "char":
            return self._char_ngrams(re.sub(r"\s{2,}", " ", text))
        padded_words = [f" {word} " for word in text.split()]
        # A word too short for any n-gram counts once, whole.
        return [term for word in padded_words for term in self._char_ngrams(word) or [word]]

    def _cue_pattern(self) -> re.Pattern[str] | None:
        given: Any = self.negation
        if isinstance(given, list | tuple):
            given = {"negators": given}
        elif not isinstance(given, Mapping):
            check_choice("negation, if no list or mapping,", given, True, False)
            if not given:
                return None
            given = {}
        cues: dict[str, Any] = {"negators": wording.NEGATORS, "scope_ends": wording.SCOPE_ENDS}
        for key, words in given.items():
            check_choice("key of negation", key, *cues)
            cues[key] = not_a_string(words, key)
        # Ready-made tokens are not normalized, so the cues that must match them are not either.
        normalize = str if self.analyzer == "tokens" else self._normalize
        if self.strip_accents == "ascii" and "n't" in cues["negators"]:
            cues["negators"] = [*cues["negators"], *wording.BARE_CONTRACTIONS.split()]
        return wording.cue_pattern(cues["negators"], cues["scope_ends"], normalize)

    def _normalize(self, text: str) -> str:
        if self.lowercase:
            text = text.lower()
        if self.strip_accents is None or text.isascii():
            return text
        parts = unicodedata.normalize("NFKD", text)
        if self.strip_accents == "ascii":
            return "".join(part for part in parts if part.isascii())
        return "".join(part for part in parts if not unicodedata.combining(part))

    def _words(self, text: str) -> list[str]:
        if self._is_plain:
            return self._drop_stop_words(re.findall(self.token_pattern, text))
        if callable(self.tokenizer):
            return self._given_words(self.tokenizer(text))
        if self.tokenizer == "unicode":
            return self._marked(text, wording.unicode_words(text))
        pattern = re.compile(self.token_pattern)
        # As in findall, a pattern's group is the token.
        group, matches = pattern.groups, pattern.finditer(text)
        return self._marked(text, ((m.start(group), m[group] or "") for m in matches))

    def _given_words(self, tokens: list[str]) -> list[str]:
        if not self._cues:
            return [self._word_form(word) for word in self._drop_stop_words(tokens)]
        starts = accumulate((len(token) + 1 for token in tokens), initial=0)
        return self._marked(" ".join(tokens), zip(starts, tokens, strict=False))

    def _marked(self, text: str, tokens: Iterable[tuple[int, str]]) -> list[str]:
        """Drop stop words, take word forms, and mark negation. Each token comes with its start."""
        negated = wording.negated_places(text, self._cues) if self._cues else set()
        return [
            "NOT_" * (start in negated and any(map(wording.is_word_character, word)))
            + self._word_form(word)
            for start, word in tokens
            if word not in self._stop_set
        ]

    def _drop_stop_words(self, words: list[str]) -> list[str]:
        return [word for word in words if word not in self._stop_set] if self._stop_set else words

    def _word_form(self, word: str) -> str:
        if self.lemmatizer and self.lemmatizer.get(word, word) != word:
            word = self._normalize(self.lemmatizer[word])
        return self.stemmer(word) if self.stemmer else word

    def _word_ngrams(self, words: list[str]) -> list[str]:
        return [term for order in self._orders for term in _ngrams(words, order)]

    def _char_ngrams(self, text: str) -> list[str]:
        return [text[at : at + n] for n in self._orders for at in range(len(text) - n + 1)]


def _ngrams(words: Sequence[str], order: int) -> Sequence[str]:
    if order == 1:
        return words
    return list(map(" ".join, zip(*(words[start:] for start in range(order)), strict=False)))
