"""The analysis parameters that the three vectorizers share, and how much of them Rust can do."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from sklearn.feature_extraction import text

from fastbow.analysis import patterns, unicode_words
from fastbow.analysis.word_forms import library_versions, warn_of_other_versions
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks, shallow_copy
from fastbow.sklearn_compat.options import HasOptions, option
from fastbow.vectorizers.plan import Plan, Stage, make_plan
from fastbow.vectorizers.python_analyzer import word_analyzer

ADDED_PARAMETERS: dict[str, list[Any]] = {
    "analyzer": [internals.StrOptions({"tokens"})],
    "tokenizer": [internals.StrOptions({"unicode"})],
    "negation": ["boolean", list, tuple, Mapping],
    "stemmer": [str, None],
    "lemmatizer": [str, Mapping, None],
    "missing": [internals.StrOptions({"error", "empty"})],
    "n_jobs": internals.N_JOBS,
    "progress": ["boolean"],
}
_WORD_OPTIONS = ("negation", "stemmer", "lemmatizer")


class AnalysisPath(NamedTuple):
    """Whether documents are analysed wholly in Rust, and if not, why.

    >>> from fastbow import CountVectorizer
    >>> CountVectorizer().analysis_path()
    AnalysisPath(native=True, reason='all of the analysis runs in Rust')
    """

    native: bool
    reason: str


class AnalysisMixin(HasOptions):
    """It goes before scikit-learn's class among a vectorizer's bases."""

    # These defaults serve subclasses whose constructors set only scikit-learn's parameters.
    n_jobs: int | None = None
    progress = False
    missing = "error"
    negation: Any = False
    stemmer: str | None = None
    lemmatizer: Any = None
    #: This is no parameter. A stored vectorizer keeps the ``tokenizer="unicode"`` of its release.
    tokenizer_version = unicode_words.VERSION

    def analysis_path(self) -> AnalysisPath:
        """Tell where documents are analysed under the current parameters, and why.

        Counting, hashing and weighting run in Rust on either path, unless a subclass overrides a
        step of those. The result is the same.

        >>> from fastbow import CountVectorizer
        >>> CountVectorizer(tokenizer=str.split).analysis_path().native
        True
        >>> CountVectorizer(tokenizer=str.splitlines).analysis_path().reason
        'tokenizing runs in Python, because tokenizer is a callable'
        """
        if hook := overridden_counting(self):
            return AnalysisPath(False, f"scikit-learn does the work, because {hook} is overridden")
        return described(plan_of(self, active_stop_words(self)))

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
        if self.tokenizer == "unicode":
            return unicode_words.TOKENIZERS[self.tokenizer_version]
        return super().build_tokenizer()

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | stored_tokenizer_version(self)
        versions = library_versions(option(self, "stemmer"), option(self, "lemmatizer"))
        return state | {"_library_versions": versions} if versions else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        warn_of_other_versions(self.__dict__.pop("_library_versions", {}))
        if stored_tokenizer_version(self):
            self.tokenizer_version = state.get("tokenizer_version", 1)


def stored_tokenizer_version(vectorizer: Any) -> dict[str, int]:
    tokenizer = vars(vectorizer).get("tokenizer") if isinstance(vectorizer, AnalysisMixin) else None
    has_version = isinstance(tokenizer, str) and tokenizer == "unicode"
    return {"tokenizer_version": vectorizer.tokenizer_version} if has_version else {}


class StockVectorizer(AnalysisMixin, text.CountVectorizer):
    """A vectorizer in which nothing is overridden."""


_BUILDERS = ("build_analyzer", "build_tokenizer", "build_preprocessor", "decode")
_stock_hooks = partial(Hooks, StockVectorizer, parent=text.CountVectorizer)
_HOOKS = {name: _stock_hooks(name) for name in _BUILDERS} | {
    "n-grams": _stock_hooks(*internals.NGRAM_HOOKS)
}
BUILDER_HOOKS = _stock_hooks(*_BUILDERS)
ANALYSIS_METHODS = (*_BUILDERS, *internals.NGRAM_HOOKS, "get_stop_words")
ANALYSIS_HOOKS = _stock_hooks(*ANALYSIS_METHODS)
COUNTING_HOOKS = Hooks(text.CountVectorizer, *internals.COUNTING_HOOKS)
HASHING_HOOKS = Hooks(text.HashingVectorizer, *internals.HASHING_HOOKS)


def overridden_counting(vectorizer: Any) -> str | None:
    """The name of a step of counting or hashing that the vectorizer overrides, if there is one."""
    is_hashing = isinstance(vectorizer, text.HashingVectorizer)
    return (HASHING_HOOKS if is_hashing else COUNTING_HOOKS).overridden(vectorizer)


def plan_of(vectorizer: Any, stop_words: Any) -> Plan:
    return make_plan(vectorizer, stop_words, lambda step: _HOOKS[step].overridden(vectorizer))


def described(plan: Plan) -> AnalysisPath:
    stage, cause, _ = plan
    if stage == Stage.NOTHING:
        return AnalysisPath(True, "all of the analysis runs in Rust")
    work = "all of the analysis" if stage == Stage.EVERYTHING else stage.name.lower()
    return AnalysisPath(False, f"{work} runs in Python, because {cause}")


def check_analysis(vectorizer: Any) -> None:
    """Refuse parameters that do not go together, and warn of those that have no effect."""
    internals.run_check(vectorizer, "_validate_ngram_range")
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
    internals.run_check(vectorizer, "_warn_for_unused_params")


def changes_words(vectorizer: Any) -> bool:
    negation, stemmer, lemmatizer = (option(vectorizer, name) for name in _WORD_OPTIONS)
    is_plain = negation is False and stemmer is lemmatizer is None
    if not is_plain and vectorizer.analyzer not in ("word", "tokens"):
        raise ValueError(
            'negation, stemmer and lemmatizer apply to words, so they need analyzer="word" '
            f'or "tokens", not {vectorizer.analyzer!r}.'
        )
    return not is_plain


def active_stop_words(vectorizer: Any) -> Any:
    return vectorizer.get_stop_words() if vectorizer.analyzer in ("word", "tokens") else None
