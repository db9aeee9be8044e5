"""Stemming and lemmatizing. The core calls back into Python with lists of distinct words."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from fastbow.analysis.characters import normalize

Rewrite = Callable[[list[str]], list[str]]


class WordForms(NamedTuple):
    """The parameters that replace a word by its lemma and then by its stem."""

    stemmer: str | None
    lemmatizer: Any
    #: Lemmas are lowercased and stripped of accents as the text was.
    lowercase: bool
    strip_accents: str | None

    def rewriter(self) -> Rewrite:
        """Make a function for one pass over texts. It caches lemmas, which users may edit later."""
        stem = list if self.stemmer is None else _stemming(self.stemmer)
        if self.lemmatizer is None:
            return stem
        look_up = _lemma_source(self.lemmatizer)

        @cache
        def lemma(word: str) -> str:
            found = look_up(word)
            if found is not None and not isinstance(found, str):
                raise TypeError(f"The lemma of {word!r} must be a string, not {found!r}.")
            if found is None or found == word:
                return word
            return normalize(found, self.lowercase, self.strip_accents)

        return lambda words: stem(list(map(lemma, words)))


def library_versions(stemmer: Any, lemmatizer: Any) -> dict[str, str | None]:
    """The installed versions of the libraries that these parameters use."""
    uses = {"PyStemmer": isinstance(stemmer, str), "simplemma": isinstance(lemmatizer, str)}
    return {name: _version(name) for name, is_used in uses.items() if is_used}


def warn_of_other_versions(saved: dict[str, str | None]) -> None:
    for name, version in saved.items():
        if version and (installed := _version(name)) not in (None, version):
            warnings.warn(
                f"The model was saved with {name} {version}, and {installed} is installed. "
                f"Words may now get other forms, and so other answers. Install {name}=={version}, "
                "or train the model again.",
                stacklevel=2,
            )


def _version(name: str) -> str | None:
    metadata = import_module("importlib.metadata")
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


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
