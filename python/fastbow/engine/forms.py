"""Stems and lemmas, which the core asks for a list of distinct words at a time."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from fastbow.engine.characters import normalize

Rewrite = Callable[[list[str]], list[str]]


def rewriter(stemmer: Any, lemmatizer: Any, lowercase: bool, strip_accents: Any) -> Rewrite | None:
    """Lemmatize and then stem. What it remembers lasts as long as it does: for one call."""
    stem = None if stemmer is None else _stemming(stemmer)
    if lemmatizer is None:
        return stem
    look_up = _lemma_source(lemmatizer)
    accents = strip_accents if isinstance(strip_accents, str) else None

    @cache
    def lemma(word: str) -> str:
        found = look_up(word)
        if found is not None and not isinstance(found, str):
            raise TypeError(f"The lemma of {word!r} must be a string, not {found!r}.")
        return word if found is None or found == word else normalize(found, lowercase, accents)

    return lambda words: (stem or list)(list(map(lemma, words)))


def _library(name: str, parameter: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(
            f'{parameter} needs the "lang" extra: pip install ".[lang]" in a clone of fastbow, '
            "or pip install PyStemmer simplemma."
        ) from error


def _stemming(language: str) -> Rewrite:
    snowball = _library("Stemmer", "stemmer")
    try:
        stem_all = snowball.Stemmer(language, 0).stemWords
    except KeyError:
        known = ", ".join(snowball.algorithms())
        raise ValueError(f"stemmer must be one of {known}; not {language!r}.") from None

    def stems(words: list[str]) -> list[str]:
        try:
            return stem_all(words)
        except UnicodeEncodeError:
            # Snowball reads UTF-8, so a word with a lone surrogate stays as it is.
            return words if len(words) == 1 else [stems([word])[0] for word in words]

    return stems


def _lemma_source(lemmatizer: Any) -> Callable[[str], Any]:
    if isinstance(lemmatizer, Mapping):
        return lemmatizer.get
    lemmatize = _library("simplemma", "lemmatizer").lemmatize
    try:
        lemmatize("probe", lang=lemmatizer)
    except ValueError:
        raise ValueError(
            f'lemmatizer must be a language code that simplemma knows, such as "en", '
            f"or a mapping from word to lemma; not {lemmatizer!r}."
        ) from None

    def lemma(word: str) -> str | None:
        try:
            return lemmatize(word, lang=lemmatizer) if word else None
        except UnicodeEncodeError:
            return None

    return lemma
