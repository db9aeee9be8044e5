"""What becomes of a word once it is found: its lemma, its stem, and a mark if it is negated.

The core calls back into Python for lemmas and stems, with lists of distinct words.

A cue is a word or a punctuation mark that opens or closes a negated scope. The core finds scopes.
"""

import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType

from fastbow.analysis.characters import normalize
from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.errors import Parameter, ParameterError

Rewrite = Callable[[list[str]], list[str]]

PREFIX = "NOT_"
NEGATORS = ("not", "no", "never", "cannot", "n't")
SCOPE_ENDS = ("but", "and", "or", *'.,;:!?()[]{}"…—–“”«»¡¿。、，；：！？।،؛؟')

# Stripping to ASCII turns "don’t" into "dont", so these verbs followed by "nt" negate too.
_VERBS = "ai are ca could did do does had has have is must need sha should was were wo would"
_PIECES = re.compile(WORDS_AND_SYMBOLS)


@dataclass(frozen=True)
class WordForms:
    """The parameters that replace a word by its lemma and then by its stem."""

    stemmer: str | None
    lemmatizer: str | Mapping[str, str] | None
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


def library_versions(stemmer: object, lemmatizer: object) -> dict[str, str | None]:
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


def _library(name: str, parameter: str) -> ModuleType:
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
        fault = f" must be one of {known}; not {language!r}."
        raise ParameterError(Parameter("stemmer"), fault) from None

    def stems(words: list[str]) -> list[str]:
        try:
            return stem_all(words)
        except UnicodeEncodeError:
            # Snowball reads UTF-8, so a word with a lone surrogate stays as it is.
            return words if len(words) == 1 else [stems([word])[0] for word in words]

    return stems


def _lemma_source(lemmatizer: str | Mapping[str, str]) -> Callable[[str], object]:
    if isinstance(lemmatizer, Mapping):
        return lemmatizer.get
    lemmatize = _library("simplemma", "lemmatizer").lemmatize
    try:
        lemmatize("probe", lang=lemmatizer)
    except ValueError:
        raise ParameterError(
            Parameter("lemmatizer"),
            ' must be a language code that simplemma knows, such as "en", '
            f"or a mapping from word to lemma; not {lemmatizer!r}.",
        ) from None

    def lemma(word: str) -> str | None:
        try:
            return lemmatize(word, lang=lemmatizer) if word else None
        except UnicodeEncodeError:
            return None

    return lemma


@dataclass(frozen=True)
class SpelledCue:
    """A cue as a normalized text may have it. `core/src/text/negation.rs` describes the fields."""

    text: str
    last_piece: str
    opens: bool
    is_suffix: bool


@dataclass(frozen=True)
class Cues:
    negators: tuple[str, ...] = NEGATORS
    scope_ends: tuple[str, ...] = SCOPE_ENDS

    def spelled(self, lowercase: bool, strip_accents: str | None) -> list[SpelledCue]:
        negators = list(self.negators)
        if strip_accents == "ascii" and "n't" in negators:
            negators += [f"{verb}nt" for verb in _VERBS.split()]
        found = set()
        for words, opens in ((negators, True), (self.scope_ends, False)):
            for word in (word.strip().replace("’", "'") for word in words):
                for cased in (word, word.lower(), word.capitalize(), word.upper()):
                    text = normalize(cased, lowercase, strip_accents).strip()
                    for each in {text, text.replace("'", "’")} - {""}:
                        found.add(SpelledCue(each, _PIECES.findall(each)[-1], opens, word == "n't"))
        return list(found)


def cues_of(negation: object) -> Cues | None:
    """Read a vectorizer's ``negation`` parameter."""
    if not isinstance(negation, Mapping | list | tuple):
        return Cues() if negation else None
    given = negation if isinstance(negation, Mapping) else {"negators": negation}
    for key, words in given.items():
        if key not in ("negators", "scope_ends"):
            raise ValueError(f'negation takes the keys "negators" and "scope_ends", not {key!r}.')
        if isinstance(words, str) or not all(isinstance(w, str) and w.strip() for w in words):
            raise ValueError(f"negation's {key} must be a list of words, not {words!r}.")
    return Cues(**{key: tuple(sorted(words)) for key, words in given.items()})
