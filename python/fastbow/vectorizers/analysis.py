"""The analysis parameters that the three vectorizers share, and how much of them Rust can do."""

import re
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from functools import lru_cache, partial
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

from sklearn.feature_extraction import text

from fastbow.analysis import patterns, unicode_words
from fastbow.analysis.callables import Steps, steps_of
from fastbow.analysis.reader import DocumentReader
from fastbow.analysis.word_forms import cues_of, library_versions, warn_of_other_versions
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks, shallow_copy
from fastbow.sklearn_compat.options import HasOptions, option, options_are_attributes
from fastbow.vectorizers.plan import Plan, Stage, make_plan, word_analyzer, word_forms_of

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


#: With ``ngram_range``, the parameters that decide a text's terms.
_TERM_PARAMETERS = (
    *("analyzer", "lowercase", "strip_accents", "preprocessor", "tokenizer", "token_pattern"),
    *("stop_words", "negation", "stemmer", "lemmatizer"),
)
_READER_PARAMETERS = (
    *_TERM_PARAMETERS,
    *("input", "encoding", "decode_error", "missing", "progress", "n_jobs", "tokenizer_version"),
)
_read_attributes = attrgetter(*_READER_PARAMETERS)
_SCALARS = frozenset([str, bool, int, float, type(None)])


def _read_parameters(vectorizer: Any) -> tuple[Any, ...]:
    if options_are_attributes(vectorizer):
        return _read_attributes(vectorizer)
    return tuple(option(vectorizer, name) for name in _READER_PARAMETERS)


def has_constant_reader(vectorizer: Any) -> bool:
    """Whether its reader follows from scalars alone, so that it can be used again."""
    orders = vectorizer.ngram_range
    return (
        type(orders) is tuple
        and _SCALARS.issuperset(map(type, _read_parameters(vectorizer) + orders))
        and not ANALYSIS_HOOKS.overridden(vectorizer)
    )


def document_reader(vectorizer: Any) -> DocumentReader:
    if has_constant_reader(vectorizer):
        # A short text takes less time to read than its reader takes to make.
        reader = _shared_reader(_read_parameters(vectorizer), *vectorizer.ngram_range)
    else:
        reader = _new_reader(vectorizer)
    if reader.settings.stop_words and vectorizer.analyzer == "word":
        internals.check_stop_words(vectorizer)
    return reader


@lru_cache(maxsize=64, typed=True)
def _shared_reader(values: tuple[Any, ...], *orders: int) -> DocumentReader:
    stock = StockVectorizer(ngram_range=orders)
    stock.__dict__.update(zip(_READER_PARAMETERS, values, strict=True))
    return _new_reader(stock)


def _new_reader(vectorizer: Any) -> DocumentReader:
    if (missing := option(vectorizer, "missing")) not in ("error", "empty"):
        raise ValueError(f'missing must be "error" or "empty", not {missing!r}.')
    has_word_options = changes_words(vectorizer)
    stage, _, settings = plan_of(vectorizer, active_stop_words(vectorizer))
    if has_word_options and stage != Stage.EVERYTHING:
        cues = cues_of(option(vectorizer, "negation"))
        settings = settings._replace(negation=cues, forms=word_forms_of(vectorizer))
    is_identity = stage == Stage.NOTHING and settings.unit == "tokens" != vectorizer.analyzer
    # A mapping that is no dict, such as a database, may belong to the calling thread.
    allows_threads = isinstance(option(vectorizer, "lemmatizer"), str | dict | None)
    return DocumentReader(
        settings,
        decode=partial(bytes.decode, encoding=vectorizer.encoding, errors=vectorizer.decode_error),
        prepare=_python_function(vectorizer, stage),
        reads_objects=stage != Stage.NOTHING and _users_code_reads_first(vectorizer),
        iterates_anything=is_identity,
        allows_objects=settings.ngram_range[1] == 1 and settings.forms is None,
        allows_missing=missing == "empty",
        progress=option(vectorizer, "progress"),
        n_jobs=option(vectorizer, "n_jobs") if allows_threads else 1,
    )


def _python_function(vectorizer: Any, stage: Stage) -> Callable[[Any], Any] | None:
    if stage == Stage.EVERYTHING:
        return vectorizer.build_analyzer()
    if stage <= Stage.DECODING:
        return vectorizer.decode if stage == Stage.DECODING else None
    decode, preprocess = vectorizer.decode, vectorizer.build_preprocessor()
    if stage == Stage.PREPROCESSING:
        return lambda document: preprocess(decode(document))
    tokenize, steps = vectorizer.build_tokenizer(), steps_of(preprocess)
    preprocess = methodcaller("lower") if steps == Steps(lowercase=True) else preprocess
    if steps_of(tokenize) == Steps():
        return decode if steps == Steps() else lambda document: preprocess(decode(document))
    if steps == Steps():
        return lambda document: tokenize(decode(document))
    return lambda document: tokenize(preprocess(decode(document)))


def _users_code_reads_first(vectorizer: Any) -> bool:
    """If so, a document need not be text."""
    return bool(
        callable(vectorizer.analyzer)
        or vectorizer.analyzer == "tokens"
        or vectorizer.input != "content"
        or vectorizer.preprocessor is not None
        or (callable(vectorizer.tokenizer) and not vectorizer.lowercase)
        or BUILDER_HOOKS.overridden(vectorizer)
    )


def term_settings(vectorizer: Any, *more: str) -> dict[str, Any]:
    """The parameters that batches must share for their counts to add up.

    They are described by scalars, which can be saved, and compared between processes.
    """
    settings = {
        name: option(vectorizer, name) for name in (*_TERM_PARAMETERS, "ngram_range", *more)
    }
    return {n: v if type(v) in _SCALARS else _described(n, v) for n, v in settings.items()}


def _described(name: str, value: Any) -> str:
    if name == "ngram_range" and isinstance(value, Collection):
        return f"({', '.join(map(str, value))})"
    if callable(value):
        return _function_name(value)
    if name == "lemmatizer" and not isinstance(value, str):
        # It may be far larger than a batch, so its contents are not compared.
        return "a mapping"
    if isinstance(value, str) or not isinstance(value, Collection):
        return "an iterator" if hasattr(value, "__next__") else str(value)
    items: Iterable[str] = map(str, value)
    if isinstance(value, Mapping):
        items = (f"{k}:{sorted(v) if name == 'negation' else v}" for k, v in value.items())
    is_ordered = name == "vocabulary" and not isinstance(value, Mapping | Set)
    listed = "\0".join(items if is_ordered else sorted(items)).encode(errors="surrogatepass")
    return f"{len(value)} items with the checksum {zlib.crc32(listed):08x}"


def _function_name(function: Any) -> str:
    """Lambdas and a pattern's methods share their names, so what they use is added."""
    name = getattr(function, "__qualname__", type(function).__qualname__)
    if name.endswith("<lambda>") and (code := getattr(function, "__code__", None)):
        return f"a lambda of {[*code.co_names, *(c for c in code.co_consts if type(c) is str)]}"
    pattern = getattr(function, "__self__", None)
    return f"{name} of {pattern.pattern!r}" if isinstance(pattern, re.Pattern) else name
