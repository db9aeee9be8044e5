"""From a document to its terms."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastbow.reference import words as wording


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
    tokenizer: str | None = None
    negation: bool | Mapping[str, Sequence[str]] = False
    stemmer: Callable[[str], str] | None = None
    lemmatizer: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.stop_words, str):
            raise ValueError("The reference has no built-in stop list: pass the words themselves.")
        if self.analyzer not in ("word", "char", "char_wb", "tokens"):
            raise ValueError(f"Unknown analyzer {self.analyzer!r}.")
        self._stop_set = frozenset(self.stop_words or ())
        self._orders = range(self.ngram_range[0], self.ngram_range[1] + 1)
        cues = self.negation if isinstance(self.negation, Mapping) else {}
        self._cues = self.negation is not False and wording.cue_pattern(
            cues.get("negators", wording.NEGATORS), cues.get("scope_ends", wording.SCOPE_ENDS)
        )
        self._is_plain = not (self.tokenizer or self._cues or self.stemmer or self.lemmatizer)

    def analyze(self, document: Any) -> list[str]:
        """Every term of the document, as often as it occurs."""
        if self.analyzer == "tokens":
            return self._word_ngrams([self._form(word) for word in self._kept(document)])
        text = self._normalize(document)
        if self.analyzer == "word":
            return self._word_ngrams(self._words(text))
        if self.analyzer == "char":
            return self._slices(re.sub(r"\s{2,}", " ", text))
        # A word too short for any n-gram counts once, whole.
        return [
            term for word in text.split() for term in self._slices(f" {word} ") or [f" {word} "]
        ]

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
            return self._kept(re.findall(self.token_pattern, text))
        if self.tokenizer == "unicode":
            tokens = wording.unicode_words(text)
        else:
            tokens = ((match.start(), match[0]) for match in re.finditer(self.token_pattern, text))
        negated = wording.negated_places(text, self._cues) if self._cues else set()
        return [
            "NOT_" * (start in negated and any(map(wording.is_word_character, word)))
            + self._form(word)
            for start, word in tokens
            if word not in self._stop_set
        ]

    def _kept(self, words: list[str]) -> list[str]:
        return [word for word in words if word not in self._stop_set] if self._stop_set else words

    def _form(self, word: str) -> str:
        if self.lemmatizer and self.lemmatizer.get(word, word) != word:
            word = self._normalize(self.lemmatizer[word])
        return self.stemmer(word) if self.stemmer else word

    def _word_ngrams(self, words: list[str]) -> list[str]:
        return [term for order in self._orders for term in _joined(words, order)]

    def _slices(self, text: str) -> list[str]:
        return [text[at : at + n] for n in self._orders for at in range(len(text) - n + 1)]


def _joined(words: Sequence[str], order: int) -> Sequence[str]:
    if order == 1:
        return words
    return list(map(" ".join, zip(*(words[start:] for start in range(order)), strict=False)))
