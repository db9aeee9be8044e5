"""From a vectorizer's parameters to values. They are read on every call, as in scikit-learn."""

import re
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from functools import lru_cache, partial
from operator import attrgetter, methodcaller
from typing import Any

from fastbow.analysis.callables import Steps, steps_of
from fastbow.analysis.negation import cues_of
from fastbow.analysis.reader import DocumentReader
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.options import option, options_are_attributes
from fastbow.vectorizers import analysis
from fastbow.vectorizers.plan import Stage
from fastbow.vectorizers.python_analyzer import word_forms_of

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
        and not analysis.ANALYSIS_HOOKS.overridden(vectorizer)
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
    stock = analysis.StockVectorizer(ngram_range=orders)
    stock.__dict__.update(zip(_READER_PARAMETERS, values, strict=True))
    return _new_reader(stock)


def _new_reader(vectorizer: Any) -> DocumentReader:
    if (missing := option(vectorizer, "missing")) not in ("error", "empty"):
        raise ValueError(f'missing must be "error" or "empty", not {missing!r}.')
    changes_words = analysis.changes_words(vectorizer)
    stage, _, settings = analysis.plan_of(vectorizer, analysis.active_stop_words(vectorizer))
    if changes_words and stage != Stage.EVERYTHING:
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
        or analysis.BUILDER_HOOKS.overridden(vectorizer)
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
