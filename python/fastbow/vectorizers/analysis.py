"""The analysis parameters that the three vectorizers share, and how much of them Rust can do."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text

from fastbow.adapter import compat
from fastbow.adapter.conventions import shallow_copy
from fastbow.adapter.hooks import Hooks
from fastbow.analysis import patterns, unicode_words
from fastbow.analysis.negation import cues_of
from fastbow.analysis.word_forms import library_versions, warn_of_other_versions
from fastbow.vectorizers.python_analyzer import word_analyzer

ADDED_PARAMETERS: dict[str, list[Any]] = {
    "analyzer": [compat.StrOptions({"tokens"})],
    "tokenizer": [compat.StrOptions({"unicode"})],
    "negation": ["boolean", list, tuple, Mapping],
    "stemmer": [str, None],
    "lemmatizer": [str, Mapping, None],
    "missing": [compat.StrOptions({"error", "empty"})],
    "n_jobs": compat.N_JOBS,
    "progress": ["boolean"],
}


class Stage(IntEnum):
    """The stages of analysis, in order. Python does all of them up to the last that it must."""

    NOTHING, DECODING, PREPROCESSING, TOKENIZING, EVERYTHING = range(5)


class AnalysisPath(NamedTuple):
    """Whether documents are analysed wholly in Rust, and if not, why.

    >>> from fastbow import CountVectorizer
    >>> CountVectorizer().analysis_path()
    AnalysisPath(native=True, reason='all of the analysis runs in Rust')
    """

    native: bool
    reason: str


class AnalysisMixin(BaseEstimator):
    """It goes before scikit-learn's class among a vectorizer's bases."""

    # These defaults serve subclasses whose constructors set only scikit-learn's parameters.
    n_jobs: int | None = None
    progress = False
    missing = "error"
    negation: Any = False
    stemmer: str | None = None
    lemmatizer: Any = None

    def analysis_path(self) -> AnalysisPath:
        """Tell where documents are analysed under the current parameters, and why.

        Counting, hashing and weighting run in Rust on either path, and the result is the same.

        >>> from fastbow import CountVectorizer
        >>> CountVectorizer().analysis_path().native
        True
        >>> CountVectorizer(tokenizer=str.split).analysis_path().reason
        'tokenizing runs in Python, because tokenizer is a callable'
        """
        stage, cause = python_stage(self, active_stop_words(self))
        if stage == Stage.NOTHING:
            return AnalysisPath(True, "all of the analysis runs in Rust")
        work = "all of the analysis" if stage == Stage.EVERYTHING else stage.name.lower()
        return AnalysisPath(False, f"{work} runs in Python, because {cause}")

    def build_analyzer(self) -> Callable[[Any], Any]:
        """Return a Python function from one document to its terms.

        >>> from fastbow import CountVectorizer
        >>> CountVectorizer(analyzer="tokens", ngram_range=(2, 2)).build_analyzer()(["a", "b"])
        ['a b']
        """
        if self.analyzer == "tokens" or changes_words(self):
            return word_analyzer(self)
        return super().build_analyzer()

    def build_tokenizer(self) -> Callable[[str], Any]:
        """Return a Python function from preprocessed text to its tokens.

        >>> from fastbow import CountVectorizer
        >>> CountVectorizer(tokenizer="unicode").build_tokenizer()("海边 नदी")
        ['海边', 'नदी']
        """
        return unicode_words.tokenize if self.tokenizer == "unicode" else super().build_tokenizer()

    def __getstate__(self) -> dict[str, Any]:
        state, versions = super().__getstate__(), library_versions(self.stemmer, self.lemmatizer)
        return state | {"_library_versions": versions} if versions else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        warn_of_other_versions(self.__dict__.pop("_library_versions", {}))


class StockVectorizer(AnalysisMixin, text.CountVectorizer):
    """A vectorizer in which nothing is overridden."""


_BUILDERS = ("build_analyzer", "build_tokenizer", "build_preprocessor", "decode")
_HOOKS = {name: Hooks(StockVectorizer, name) for name in _BUILDERS}
_NGRAM_HOOKS = Hooks(StockVectorizer, *compat.NGRAM_HOOKS)
BUILDER_HOOKS = Hooks(StockVectorizer, *_BUILDERS)
ANALYSIS_METHODS = (*_BUILDERS, *compat.NGRAM_HOOKS, "get_stop_words")
ANALYSIS_HOOKS = Hooks(StockVectorizer, *ANALYSIS_METHODS)


def check_analysis(vectorizer: Any) -> None:
    """Refuse parameters that do not go together, and warn of those that have no effect."""
    compat.run_check(vectorizer, "_validate_ngram_range")
    if vectorizer.analyzer == "tokens":
        unset = {"input": "content", "preprocessor": None, "tokenizer": None, "strip_accents": None}
        if given := [name for name, value in unset.items() if getattr(vectorizer, name) != value]:
            raise ValueError(
                f'analyzer="tokens" takes tokens as they are, so {given[0]} cannot apply.'
            )
        return
    if vectorizer.tokenizer == "unicode" and vectorizer.token_pattern == patterns.DEFAULT_PATTERN:
        vectorizer = shallow_copy(vectorizer)
        vectorizer.token_pattern = None
    compat.run_check(vectorizer, "_warn_for_unused_params")


def changes_words(vectorizer: Any) -> bool:
    is_plain = vectorizer.negation is False and vectorizer.stemmer is vectorizer.lemmatizer is None
    if not is_plain and vectorizer.analyzer not in ("word", "tokens"):
        raise ValueError(
            'negation, stemmer and lemmatizer apply to words, so they need analyzer="word" '
            f'or "tokens", not {vectorizer.analyzer!r}.'
        )
    return not is_plain


def active_stop_words(vectorizer: Any) -> Any:
    return vectorizer.get_stop_words() if vectorizer.analyzer in ("word", "tokens") else None


def python_stage(vectorizer: Any, stop_words: Any) -> tuple[Stage, str]:
    """The last stage that Python must do, and why."""
    if vectorizer.analyzer not in ("word", "char", "char_wb", "tokens"):
        return Stage.EVERYTHING, "analyzer is a callable"
    if hook := _HOOKS["build_analyzer"].overridden(vectorizer) or _NGRAM_HOOKS.overridden(
        vectorizer
    ):
        return Stage.EVERYTHING, f"{hook} is overridden"
    lowest, highest = vectorizer.ngram_range
    if not (
        isinstance(lowest, int | Integral)
        and isinstance(highest, int | Integral)
        and 1 <= int(lowest) <= int(highest)
    ):
        return Stage.EVERYTHING, "ngram_range is not a range of positive integers"
    if stop_words is not None and not _are_strings(stop_words):
        return Stage.EVERYTHING, "the stop words are not a collection of strings"
    has_tokens = vectorizer.analyzer == "tokens"
    stage, cause = (Stage.NOTHING, "") if has_tokens else _stage_for_text(vectorizer)
    # Negation is found in the text, which the core does not see if it is given tokens.
    if (stage == Stage.TOKENIZING or has_tokens) and cues_of(vectorizer.negation):
        return Stage.EVERYTHING, f"negation is marked on tokens{cause and ', and ' + cause}"
    return stage, cause


def _stage_for_text(vectorizer: Any) -> tuple[Stage, str]:
    if vectorizer.analyzer == "word":
        if vectorizer.tokenizer not in (None, "unicode"):
            return Stage.TOKENIZING, "tokenizer is a callable"
        if hook := _HOOKS["build_tokenizer"].overridden(vectorizer):
            return Stage.TOKENIZING, f"{hook} is overridden"
        pattern = vectorizer.token_pattern
        if vectorizer.tokenizer is None and not (
            isinstance(pattern, str) and patterns.recognize(pattern)
        ):
            if patterns.PARSER is None:
                return Stage.TOKENIZING, "this Python has no re._parser to read token_pattern with"
            return Stage.TOKENIZING, "token_pattern is not of a form proven equal in Rust"
    if vectorizer.preprocessor is not None:
        return Stage.PREPROCESSING, "preprocessor is a callable"
    if hook := _HOOKS["build_preprocessor"].overridden(vectorizer):
        return Stage.PREPROCESSING, f"{hook} is overridden"
    if vectorizer.strip_accents not in (None, "ascii", "unicode"):
        return Stage.PREPROCESSING, "strip_accents is a callable"
    if hook := _HOOKS["decode"].overridden(vectorizer):
        return Stage.DECODING, f"{hook} is overridden"
    if vectorizer.input != "content":
        return Stage.DECODING, "the documents are files"
    return Stage.NOTHING, ""


def _are_strings(words: Any) -> bool:
    return words is text.ENGLISH_STOP_WORDS or (
        type(words) in (frozenset, set, list, tuple)
        and all(issubclass(kind, str) for kind in set(map(type, words)))
    )
