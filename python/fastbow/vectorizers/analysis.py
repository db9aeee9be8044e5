"""Deciding how much of a vectorizer's analysis the core can do."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from operator import attrgetter
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text

from fastbow import _sklearn
from fastbow.engine import scripts
from fastbow.engine.analysis import native_analyzer
from fastbow.engine.documents import Plan
from fastbow.engine.forms import rewriter
from fastbow.engine.negation import cues_of
from fastbow.engine.patterns import recognize
from fastbow.estimators import Hooks, shallow_copy
from fastbow.vectorizers.words import word_analyzer

DEFAULT_PATTERN = r"(?u)\b\w\w+\b"

EXTRA_PARAMETERS = {
    "analyzer": [_sklearn.StrOptions({"tokens"})],
    "tokenizer": [_sklearn.StrOptions({"unicode"})],
    "negation": ["boolean", list, tuple, Mapping],
    "stemmer": [str, None],
    "lemmatizer": [str, Mapping, None],
    "missing": [_sklearn.StrOptions({"error", "empty"})],
    "n_jobs": _sklearn.N_JOBS,
    "progress": ["boolean"],
}

# The stages of analysis, in order. Python does those up to the last that it must.
NOTHING, DECODING, PREPROCESSING, TOKENIZING, EVERYTHING = range(5)
_STAGES = (
    "",
    "decoding runs",
    "preprocessing runs",
    "tokenizing runs",
    "all of the analysis runs",
)


class AnalysisPath(NamedTuple):
    """Whether documents are analysed wholly in Rust, and if not, why.

    >>> from fastbow import CountVectorizer
    >>> CountVectorizer().analysis_path()
    AnalysisPath(native=True, reason='all of the analysis runs in Rust')
    """

    native: bool
    reason: str


class Analysis(BaseEstimator):
    """What the three vectorizers share. It goes before scikit-learn's class among the bases."""

    # For subclasses whose constructors set only scikit-learn's parameters.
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
        stage, cause = self._python_share(self._active_stop_words())
        if stage == NOTHING:
            return AnalysisPath(True, "all of the analysis runs in Rust")
        return AnalysisPath(False, f"{_STAGES[stage]} in Python, because {cause}")

    def build_analyzer(self) -> Callable[[Any], Any]:
        """Return a Python function from one document to its terms.

        >>> from fastbow import CountVectorizer
        >>> CountVectorizer(analyzer="tokens", ngram_range=(2, 2)).build_analyzer()(["a", "b"])
        ['a b']
        """
        if self.analyzer == "tokens" or self._changes_words():
            return word_analyzer(self)
        return super().build_analyzer()

    def build_tokenizer(self) -> Callable[[str], Any]:
        """Return a Python function from preprocessed text to its tokens.

        >>> from fastbow import CountVectorizer
        >>> CountVectorizer(tokenizer="unicode").build_tokenizer()("海边 नदी")
        ['海边', 'नदी']
        """
        return scripts.tokenize if self.tokenizer == "unicode" else super().build_tokenizer()

    def _changes_words(self) -> bool:
        changes = (
            self.negation is not False or self.stemmer is not None or self.lemmatizer is not None
        )
        if changes and self.analyzer not in ("word", "tokens"):
            raise ValueError(
                'negation, stemmer and lemmatizer apply to words, so they need analyzer="word" '
                f'or "tokens", not {self.analyzer!r}.'
            )
        return changes

    def _normalization(self) -> tuple[bool, str | None]:
        """The lowercasing and accent stripping that are known to be done to text."""
        if self.preprocessor is not None or self.analyzer == "tokens":
            return False, None
        accents = self.strip_accents if self.strip_accents in ("ascii", "unicode") else None
        return bool(self.lowercase), accents

    def _check_analysis(self) -> None:
        _sklearn.check_ngram_range(self)
        if self.analyzer != "tokens":
            checked = shallow_copy(self) if self.tokenizer == "unicode" else self
            if checked is not self and self.token_pattern == DEFAULT_PATTERN:
                checked.token_pattern = None
            _sklearn.warn_of_unused_parameters(checked)
            return
        defaults = {
            "input": "content",
            "preprocessor": None,
            "tokenizer": None,
            "strip_accents": None,
        }
        if given := [name for name, default in defaults.items() if getattr(self, name) != default]:
            raise ValueError(
                f'analyzer="tokens" takes tokens as they are, so {given[0]} cannot apply.'
            )

    def _active_stop_words(self) -> Any:
        return self.get_stop_words() if self.analyzer in ("word", "tokens") else None

    def _python_share(self, stop_words: Any) -> tuple[int, str]:
        """The last stage that Python must do, and why."""
        if self.analyzer not in ("word", "char", "char_wb", "tokens"):
            return EVERYTHING, "analyzer is a callable"
        if hook := _ANALYZER_HOOKS.overridden(self) or _sklearn.NGRAM_HOOKS.overridden(self):
            return EVERYTHING, f"{hook} is overridden"
        lowest, highest = self.ngram_range
        if not (_is_integer(lowest) and _is_integer(highest) and 1 <= lowest <= highest):
            return EVERYTHING, "ngram_range is not a range of positive integers"
        if stop_words is not None and not _is_set_of_strings(stop_words):
            return EVERYTHING, "the stop words are not a collection of strings"
        stage, cause = self._python_stage()
        # Scopes are found in the text, which the core does not see if it is given tokens.
        if (stage == TOKENIZING or self.analyzer == "tokens") and cues_of(self.negation):
            return EVERYTHING, f"negation is marked on tokens{cause and ', and ' + cause}"
        return stage, cause

    def _python_stage(self) -> tuple[int, str]:
        if self.analyzer == "tokens":
            return NOTHING, ""
        if self.analyzer == "word":
            if self.tokenizer not in (None, "unicode"):
                return TOKENIZING, "tokenizer is a callable"
            if hook := _TOKENIZER_HOOKS.overridden(self):
                return TOKENIZING, f"{hook} is overridden"
            pattern = self.token_pattern
            if self.tokenizer is None and not (isinstance(pattern, str) and recognize(pattern)):
                return TOKENIZING, "token_pattern is not of a form proven equal in Rust"
        if self.preprocessor is not None:
            return PREPROCESSING, "preprocessor is a callable"
        if hook := _PREPROCESSOR_HOOKS.overridden(self):
            return PREPROCESSING, f"{hook} is overridden"
        if self.strip_accents not in (None, "ascii", "unicode"):
            return PREPROCESSING, "strip_accents is a callable"
        if hook := _DECODER_HOOKS.overridden(self):
            return DECODING, f"{hook} is overridden"
        if self.input != "content":
            return DECODING, "the documents are files"
        return NOTHING, ""

    def _reading_plan(self) -> Plan:
        """Parameters are read on every call, as scikit-learn reads them."""
        key = self._plain_parameters()
        if (plan := _PLAIN_PLANS.get(key)) is None:
            plan = self._new_plan()
            if key is not None and plan.settings is not None:
                if len(_PLAIN_PLANS) >= _MOST_PLANS:
                    _PLAIN_PLANS.clear()
                # With a decoder of its own, the plan does not keep this vectorizer alive.
                decode = partial(bytes.decode, encoding=self.encoding, errors=self.decode_error)
                plan = _PLAIN_PLANS[key] = replace(plan, decode=decode, is_shared=True)
        elif self.stop_words is not None and self.analyzer == "word":
            _sklearn.check_stop_words(self, self.get_stop_words())
        return plan

    def _plain_parameters(self) -> tuple[Any, ...] | None:
        """All that a plan depends on, if none of it can change unseen or hold state."""
        values = _plan_values(self)
        is_plain = (
            _SCALARS.issuperset(map(type, values))
            and type(orders := self.ngram_range) is tuple
            and tuple(map(type, orders)) == (int, int)
            and self.stemmer is self.lemmatizer is None
            and not PLAN_HOOKS.overridden(self)
        )
        return (values, orders) if is_plain else None

    def _new_plan(self) -> Plan:
        if self.missing not in ("error", "empty"):
            raise ValueError(f'missing must be "error" or "empty", not {self.missing!r}.')
        stop_words = self._active_stop_words()
        stage, _ = self._python_share(stop_words)
        prepare = self._python_function(stage)
        unit = "tokens" if stage >= TOKENIZING else self.analyzer
        cues = forms = None
        if stage == EVERYTHING:
            arguments: tuple[Any, ...] = (unit,)
        else:
            if self.analyzer == "word":
                _sklearn.check_stop_words(self, stop_words)
            if self._changes_words():
                cues = cues_of(self.negation)
                forms = self.stemmer, self.lemmatizer, bool(self.lowercase), self.strip_accents
            unit = "unicode" if unit == "word" and self.tokenizer == "unicode" else unit
            arguments = (
                unit,
                self.token_pattern if unit == "word" else None,
                tuple(self.ngram_range),
                frozenset(stop_words or ()),
                self._normalization() if stage < PREPROCESSING else (False, None),
                cues,
                self.lemmatizer is not None,
            )
        rewrite = rewriter(*forms) if forms else None
        return Plan(
            native_analyzer(*arguments),
            reads_tokens=unit == "tokens",
            decode=self.decode,
            prepare=prepare,
            reads_objects=stage != NOTHING and self._has_own_reader(),
            allows_objects=stage == EVERYTHING or (self.ngram_range[1] == 1 and not rewrite),
            rewrite=rewrite,
            allows_missing=self.missing == "empty",
            progress=self.progress,
            # A mapping that is no dict, such as a database, may belong to the calling thread.
            n_jobs=self.n_jobs if isinstance(self.lemmatizer, str | dict | None) else 1,
            settings=(arguments, forms) if stage == NOTHING and unit != "tokens" else None,
        )

    def _has_own_reader(self) -> bool:
        """Whether the user's code gets each document first, so that it need not be text."""
        return bool(
            callable(self.analyzer)
            or self.analyzer == "tokens"
            or self.input != "content"
            or self.preprocessor is not None
            or (callable(self.tokenizer) and not self.lowercase)
            or any(hooks.overridden(self) for hooks in _READING_HOOKS)
        )

    def _python_function(self, stage: int) -> Callable[[Any], Any] | None:
        if stage == NOTHING:
            return None
        if stage == EVERYTHING:
            return self.build_analyzer()
        decode = self.decode
        if stage == DECODING:
            return decode
        preprocess = self.build_preprocessor()
        if stage == PREPROCESSING:
            return lambda document: preprocess(decode(document))
        tokenize = self.build_tokenizer()
        return lambda document: tokenize(preprocess(decode(document)))


def _is_integer(value: Any) -> bool:
    return type(value) is int or isinstance(value, Integral)


def _is_set_of_strings(words: Any) -> bool:
    return words is text.ENGLISH_STOP_WORDS or (
        type(words) in (frozenset, set, list, tuple)
        and all(issubclass(kind, str) for kind in set(map(type, words)))
    )


_ANALYZER_HOOKS = Hooks(Analysis, "build_analyzer")
_TOKENIZER_HOOKS = Hooks(Analysis, "build_tokenizer")
_PREPROCESSOR_HOOKS = Hooks(text.CountVectorizer, "build_preprocessor")
_DECODER_HOOKS = Hooks(text.CountVectorizer, "decode")
_READING_HOOKS = (_ANALYZER_HOOKS, _TOKENIZER_HOOKS, _PREPROCESSOR_HOOKS, _DECODER_HOOKS)
PLAN_HOOKS = Hooks.of_all(
    *_READING_HOOKS, _sklearn.NGRAM_HOOKS, Hooks(text.CountVectorizer, "get_stop_words")
)

# A short text takes less time to score than its plan does to make, so the usual plans are kept.
_PLAIN_PLANS: dict[Any, Plan] = {}
_MOST_PLANS = 64
_SCALARS = frozenset([str, bool, int, type(None)])
PLAN_PARAMETERS = (
    *("input", "encoding", "decode_error", "strip_accents", "lowercase", "preprocessor"),
    *("tokenizer", "token_pattern", "stop_words", "analyzer", "negation"),
    *("missing", "progress", "n_jobs"),
)
_plan_values = attrgetter(*PLAN_PARAMETERS)
