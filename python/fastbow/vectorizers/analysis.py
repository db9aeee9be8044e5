"""What the three vectorizers share: their methods of analysis, and the reader of their documents.

As in scikit-learn, the parameters are read on every call.
"""

import re
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import replace
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple

from sklearn.feature_extraction import text

from fastbow import migrations
from fastbow.analysis import patterns, unicode_words
from fastbow.analysis.reader import DocumentReader
from fastbow.analysis.word_forms import library_versions, warn_of_other_versions
from fastbow.core.types import Attributes
from fastbow.errors import Parameter, ParameterError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks, shallow_copy
from fastbow.sklearn_compat.options import HasOptions, option, options_are_attributes
from fastbow.vectorizers import plan
from fastbow.vectorizers.plan import OPTIONS, AnalysisPlan, Stage, Vectorizer

#: The values that fastbow adds to two of scikit-learn's parameters.
ADDED_VALUES = {
    "analyzer": [internals.StrOptions({"tokens"})],
    "tokenizer": [internals.StrOptions({"standard", "unicode"})],
}
_TERM_OPTIONS = [name for name, each in OPTIONS.items() if each.decides_terms]
_TEXT_PARAMETERS = (
    *("analyzer", "lowercase", "strip_accents", "preprocessor", "tokenizer", "token_pattern"),
    "stop_words",
)
_INHERITED = (*_TEXT_PARAMETERS, "input", "encoding", "decode_error")
#: All that decides a reader, apart from ``ngram_range``.
_READER_ATTRIBUTES = (*_INHERITED, *OPTIONS, "tokenizer_version")
_STOCK_OPTIONS = (*(each.default for each in OPTIONS.values()), None)
_read_inherited, _read_attributes = attrgetter(*_INHERITED), attrgetter(*_READER_ATTRIBUTES)
_SCALARS = frozenset([str, bool, int, float, type(None)])
_WORD_LISTS = (list, tuple, set, frozenset)
_STOP_WORDS_PLACE = _READER_ATTRIBUTES.index("stop_words")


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

    #: Not a parameter. A stored vectorizer keeps the ``tokenizer="unicode"`` of its release.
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
        return described(plan_of(self))

    def build_analyzer(self) -> Callable[[object], list[str]]:
        """Return a Python function from one document to its terms.

        >>> from fastbow import CountVectorizer
        >>> CountVectorizer(analyzer="tokens", ngram_range=(2, 2)).build_analyzer()(["a", "b"])
        ['a b']
        """
        if self.analyzer != "tokens" and not _changes_words(self):
            return super().build_analyzer()
        words_of, ngrams = plan.word_reader(self), internals.method(self, "_word_ngrams")
        return lambda document: ngrams(words_of(document)[1])

    def build_tokenizer(self) -> Callable[[str], list[str]]:
        """Return a Python function from preprocessed text to its tokens.

        >>> from fastbow import CountVectorizer
        >>> CountVectorizer(tokenizer="unicode").build_tokenizer()("海边 नदी")
        ['海边', 'नदी']
        """
        if self.tokenizer == "unicode":
            return unicode_words.TOKENIZERS[self.tokenizer_version]
        if self.tokenizer == "standard":
            return partial(unicode_words.standard_tokens, bool(self.lowercase))
        return super().build_tokenizer()

    def __getstate__(self) -> Attributes:
        state = super().__getstate__() | stored_tokenizer_version(self)
        versions = library_versions(option(self, "stemmer"), option(self, "lemmatizer"))
        return state | {"_library_versions": versions} if versions else state

    def __setstate__(self, state: Attributes) -> None:
        super().__setstate__(state)
        warn_of_other_versions(self.__dict__.pop("_library_versions", {}))
        if stored_tokenizer_version(self):
            self.tokenizer_version = migrations.tokenizer_version(state)


def stored_tokenizer_version(vectorizer: Vectorizer) -> dict[str, int]:
    tokenizer = vars(vectorizer).get("tokenizer") if isinstance(vectorizer, AnalysisMixin) else None
    has_version = isinstance(tokenizer, str) and tokenizer == "unicode"
    return {"tokenizer_version": vectorizer.tokenizer_version} if has_version else {}


_BUILDERS = ("build_analyzer", "build_tokenizer", "build_preprocessor", "decode")
ANALYSIS_METHODS = (*_BUILDERS, *internals.NGRAM_HOOKS, "get_stop_words")


class _StockVectorizer(AnalysisMixin, text.CountVectorizer):
    """A vectorizer in which nothing is overridden."""


_stock_hooks = partial(Hooks, _StockVectorizer, parent=text.CountVectorizer)
_STEP_HOOKS = {name: _stock_hooks(name) for name in _BUILDERS}
_STEP_HOOKS["n-grams"] = _stock_hooks(*internals.NGRAM_HOOKS)
_BUILDER_HOOKS, _ANALYSIS_HOOKS = _stock_hooks(*_BUILDERS), _stock_hooks(*ANALYSIS_METHODS)
COUNTING_HOOKS = Hooks(text.CountVectorizer, *internals.COUNTING_HOOKS)
HASHING_HOOKS = Hooks(text.HashingVectorizer, *internals.HASHING_HOOKS)


def overridden_counting(vectorizer: Vectorizer) -> str | None:
    """The name of a step of counting or hashing that the vectorizer overrides, if there is one."""
    is_hashing = isinstance(vectorizer, text.HashingVectorizer)
    return (HASHING_HOOKS if is_hashing else COUNTING_HOOKS).overridden(vectorizer)


def plan_of(vectorizer: Vectorizer) -> AnalysisPlan:
    return plan.make_plan(vectorizer, lambda step: _STEP_HOOKS[step].overridden(vectorizer))


def described(found: AnalysisPlan) -> AnalysisPath:
    if found.stage == Stage.NOTHING:
        return AnalysisPath(True, "all of the analysis runs in Rust")
    work = "all of the analysis" if found.stage == Stage.EVERYTHING else found.stage.name.lower()
    return AnalysisPath(False, f"{work} runs in Python, because {found.cause}")


def check_analysis(vectorizer: Vectorizer) -> None:
    """Refuse parameters that do not go together, and warn of those that have no effect."""
    internals.method(vectorizer, "_validate_ngram_range")()
    if vectorizer.analyzer == "tokens":
        unset = {"input": "content", "preprocessor": None, "tokenizer": None, "strip_accents": None}
        if given := [name for name, value in unset.items() if getattr(vectorizer, name) != value]:
            raise ValueError(
                f'analyzer="tokens" takes tokens as they are, so {given[0]} cannot apply.'
            )
        return
    if (
        isinstance(vectorizer.tokenizer, str)
        and vectorizer.token_pattern == patterns.DEFAULT_PATTERN
    ):
        vectorizer = shallow_copy(vectorizer)
        vectorizer.token_pattern = None
    internals.method(vectorizer, "_warn_for_unused_params")()


def _changes_words(vectorizer: Vectorizer) -> bool:
    names = [n for n in _TERM_OPTIONS if option(vectorizer, n) is not OPTIONS[n].default]
    if names and vectorizer.analyzer not in ("word", "tokens"):
        analyzer = Parameter("analyzer", vectorizer.analyzer)
        raise ParameterError(
            Parameter(names[0]), " can only apply to words, not with ", analyzer, "."
        )
    return bool(names)


def _reader_key(vectorizer: Vectorizer) -> tuple[object, ...] | None:
    """The plain values that decide its reader, or None if an object or an override also does."""
    if options_are_attributes(vectorizer):
        values = _read_attributes(vectorizer)
    elif not isinstance(vectorizer, HasOptions):
        values = _read_inherited(vectorizer) + _STOCK_OPTIONS
    else:
        version = getattr(vectorizer, "tokenizer_version", None)
        values = (*_read_inherited(vectorizer), *[option(vectorizer, n) for n in OPTIONS], version)
    if type(orders := vectorizer.ngram_range) is not tuple or _ANALYSIS_HOOKS.overridden(
        vectorizer
    ):
        return None
    key, words = values + orders, values[at := _STOP_WORDS_PLACE]
    if type(words) not in _WORD_LISTS:
        return key if _SCALARS.issuperset(map(type, key)) else None
    is_plain = _SCALARS.issuperset(map(type, key[:at] + key[at + 1 :]))
    return (*key[:at], frozenset(words), *key[at + 1 :]) if is_plain else None


def document_reader(vectorizer: Vectorizer) -> DocumentReader:
    # A short text takes less time to read than its reader takes to make.
    key = _reader_key(vectorizer)
    reader = _new_reader(vectorizer) if key is None else _shared_reader(*key)
    if reader.settings.stop_words and vectorizer.analyzer == "word":
        # The check takes longer than a small fit, and one that has passed would pass again.
        internals.check_stop_words(vectorizer, key is not None and _has_sound_stop_words(*key))
    # scikit-learn's own classes lack the parameters that the advice in errors names.
    is_explained = reader.reads_plain_text or isinstance(vectorizer, HasOptions)
    return reader if is_explained else replace(reader, explains=False)


def _stock_vectorizer(key: tuple[object, ...]) -> Vectorizer:
    stock = _StockVectorizer(ngram_range=key[len(_READER_ATTRIBUTES) :])
    stock.__dict__.update(zip(_READER_ATTRIBUTES, key, strict=False))
    return stock


@lru_cache(maxsize=64, typed=True)
def _shared_reader(*key: object) -> DocumentReader:
    return _new_reader(_stock_vectorizer(key))


@lru_cache(maxsize=64, typed=True)
def _has_sound_stop_words(*key: object) -> bool:
    """Whether the tokens of every stop word are stop words too."""
    stock = _stock_vectorizer(key)
    words, preprocess, tokenize = (
        stock.get_stop_words(),
        stock.build_preprocessor(),
        stock.build_tokenizer(),
    )
    return all(words.issuperset(tokenize(preprocess(word))) for word in words)


def _new_reader(vectorizer: Vectorizer) -> DocumentReader:
    if (missing := option(vectorizer, "missing")) not in ("error", "empty"):
        raise ValueError(f'missing must be "error" or "empty", not {missing!r}.')
    _changes_words(vectorizer)  # This refuses options that the analyzer cannot follow.
    found = plan_of(vectorizer)
    stage, settings = found.stage, plan.settings_of(vectorizer, found)
    # A mapping that is no dict, such as a database, may belong to the calling thread.
    allows_threads = isinstance(option(vectorizer, "lemmatizer"), str | dict | None)
    return DocumentReader(
        settings,
        decode=partial(bytes.decode, encoding=vectorizer.encoding, errors=vectorizer.decode_error),
        prepare=plan.python_part(vectorizer, stage),
        reads_objects=stage != Stage.NOTHING and _users_code_reads_first(vectorizer),
        iterates_anything=not stage and settings.unit == "tokens" != vectorizer.analyzer,
        allows_objects=settings.ngram_range[1] == 1 and settings.forms is None,
        allows_missing=missing == "empty",
        progress=option(vectorizer, "progress"),
        n_jobs=option(vectorizer, "n_jobs") if allows_threads else 1,
    )


def _users_code_reads_first(vectorizer: Vectorizer) -> bool:
    """If so, a document need not be text."""
    return bool(
        callable(vectorizer.analyzer)
        or vectorizer.analyzer == "tokens"
        or vectorizer.input != "content"
        or vectorizer.preprocessor is not None
        or (callable(vectorizer.tokenizer) and not vectorizer.lowercase)
        or _BUILDER_HOOKS.overridden(vectorizer)
    )


def term_settings(vectorizer: Vectorizer, *more: str) -> Attributes:
    """The parameters that batches must share for their counts to add up.

    They are described by scalars, which can be saved, and compared between processes.
    """
    names = (*_TEXT_PARAMETERS, *_TERM_OPTIONS, "ngram_range", *more)
    settings = {name: option(vectorizer, name) for name in names}
    return {n: v if type(v) in _SCALARS else _described(n, v) for n, v in settings.items()}


def _described(name: str, value: object) -> str:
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


def _function_name(function: object) -> str:
    """Lambdas and a pattern's methods share their names, so what they use is added."""
    name = getattr(function, "__qualname__", type(function).__qualname__)
    if name.endswith("<lambda>") and (code := getattr(function, "__code__", None)):
        return f"a lambda of {[*code.co_names, *(c for c in code.co_consts if type(c) is str)]}"
    pattern = getattr(function, "__self__", None)
    return f"{name} of {pattern.pattern!r}" if isinstance(pattern, re.Pattern) else name
