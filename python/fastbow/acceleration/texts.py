"""What fastbow does in place of the methods of scikit-learn's vectorizers.

As in scikit-learn, ``vocabulary_`` and the rows of a fit have terms in the order in which they were
first met. That order shows when they are printed, and decides the last bits of sums over a row.
"""

import inspect
import weakref
from collections.abc import Callable
from functools import cache, partial
from numbers import Number
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.feature_extraction import text

from fastbow.acceleration.patches import Attempt, Declined, Native, declined, declining
from fastbow.analysis.containers import plain_column, refuse_string
from fastbow.analysis.reader import DocumentReader
from fastbow.core.csr import is_float
from fastbow.core.types import Array, Csr, Documents
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.term_statistics import Counted, NoTermsError, PruningError, TermCounter
from fastbow.text_model.vocabulary import Vocabulary
from fastbow.vectorizers import analysis
from fastbow.vectorizers.parameters import (
    check_counting,
    counted_values,
    given_terms,
    hashed_features,
    hashed_rows,
    learn_idf,
    pruning_of,
    require_documents,
    stock_transformer,
    weighted_values,
)
from fastbow.vectorizers.plan import Vectorizer

# A subclass of str may have methods of its own, such as `lower`.
_TEXTS = frozenset([str, bytes, np.str_, np.bytes_])
_NORMS = ("l1", "l2", None)
_NOT_A_DICT = "vocabulary_ is not a plain dict"
_STOCK_CLASSES = (text.CountVectorizer, text.TfidfVectorizer)
_SCALARS = (type(None), str, int, float, Number)
_MOST_REMEMBERED = 256

#: By the id of each live vectorizer, the terms of its ``vocabulary_``, whose hash tables last until
#: the dict is edited. They are kept here, so that the vectorizer holds nothing of fastbow's.
_vocabularies: dict[int, tuple[weakref.ref[Vectorizer], Vocabulary]] = {}
#: Parameters that have passed scikit-learn's check, which takes longer than a small fit.
_valid_parameters: set[tuple[object, ...]] = set()


def _on_texts(work: Callable[[Vectorizer, DocumentReader, Documents], object]) -> Attempt:
    def attempt(
        owner: type, method: str, /, *arguments: Any, **keywords: object
    ) -> Native | Declined:
        try:
            if keywords or len(arguments) != 2:
                arguments = _signature(owner, method).bind(*arguments, **keywords).args
            vectorizer, documents = arguments[:2]
            if reason := _obstacle(vectorizer, owner, method):
                return Declined(reason)
            if method != "transform":
                _check_parameters(vectorizer)
            refuse_string(documents)
            reader = analysis.document_reader(vectorizer)
            documents = plain_column(documents, is_plain_text=reader.reads_plain_text)
        except Exception as error:
            return declined(error)
        if not reader.reads_plain_text:
            reason = reader.prepare and analysis.described(analysis.plan_of(vectorizer)).reason
            # A user's function, file or tokens must not be used twice, so errors are final.
            try:
                return Native(run(vectorizer, reader, documents), reason)
            except (NoTermsError, PruningError) as error:
                raise ValueError(error.args[0]) from None
        documents = list(documents) if hasattr(documents, "__next__") else documents
        if isinstance(documents, list) and not _TEXTS.issuperset(map(type, documents)):
            return Declined("a document is not str or bytes", (vectorizer, documents))
        try:
            return Native(run(vectorizer, reader, documents))
        except Exception as error:
            return declined(error, (vectorizer, documents))

    def run(vectorizer: Vectorizer, reader: DocumentReader, documents: Documents) -> object:
        result = work(vectorizer, reader, documents)
        # scikit-learn notes that it has checked the stop words, even if there are none.
        if vectorizer.analyzer == "word":
            internals.check_stop_words(vectorizer, are_sound=vectorizer.stop_words is None)
        return result

    return attempt


@cache
def _signature(owner: type, method: str) -> inspect.Signature:
    return inspect.signature(getattr(owner, method))


def _obstacle(vectorizer: Vectorizer, owner: type, method: str) -> str | None:
    """Why scikit-learn must run this method of ``owner`` itself, if it must."""
    terms = getattr(vectorizer, "vocabulary_", {})
    if owner is text.TfidfVectorizer:
        counting = "transform" if method == "transform" else "fit_transform"
        reached = getattr(super(text.TfidfVectorizer, vectorizer), counting)
        if getattr(reached, "__func__", None) is not getattr(text.CountVectorizer, counting):
            return f"a base class overrides {counting}"
        weights = internals.transformer_of(vectorizer)
        is_stock = type(weights) is text.TfidfTransformer and weights.norm in _NORMS
        is_fitted = is_stock and getattr(weights, "n_features_in_", None) == len(terms)
        if method == "transform" and not is_fitted:
            return "the weights did not come from a fit"
        if vectorizer.dtype is None or not is_float(vectorizer.dtype):
            # The counting and the weighting are then accelerated one by one.
            return "dtype is not float32 or float64"
    if owner is text.HashingVectorizer and vectorizer.norm not in _NORMS:
        return f"norm={vectorizer.norm!r} is not native"
    if hook := analysis.overridden_counting(vectorizer):
        return f"{hook} is overridden"
    # In these cases, fastbow's own classes differ from scikit-learn's on purpose.
    if vectorizer.analyzer == "tokens" or isinstance(vectorizer.tokenizer, str):
        return "only fastbow's own classes take that analyzer or tokenizer"
    if type(terms) is not dict:
        return _NOT_A_DICT
    if getattr(vectorizer, "max_features", None) and np.dtype(vectorizer.dtype).itemsize < 4:
        return "max_features would go by counts that may wrap around"
    return None


def _check_parameters(vectorizer: Vectorizer) -> None:
    cls: type = type(vectorizer)
    if cls not in _STOCK_CLASSES:
        internals.check_parameters(vectorizer)
        return
    # The check goes by the type of each parameter, and by the value of a string or a number.
    values = _parameters_of(cls)(vectorizer)
    key = (*map(type, values), *[each for each in values if isinstance(each, _SCALARS)])
    if key not in _valid_parameters:
        internals.check_parameters(vectorizer)
        if len(_valid_parameters) >= _MOST_REMEMBERED:
            _valid_parameters.clear()
        _valid_parameters.add(key)


@cache
def _parameters_of(cls: type) -> Callable[[Vectorizer], tuple[object, ...]]:
    return attrgetter(*inspect.signature(cls).parameters)


def _remember(vectorizer: Vectorizer, vocabulary: Vocabulary) -> Vocabulary:
    forget = partial(_vocabularies.pop, id(vectorizer))
    _vocabularies[id(vectorizer)] = weakref.ref(vectorizer, forget), vocabulary
    return vocabulary


def _vocabulary_of(vectorizer: Vectorizer) -> Vocabulary:
    internals.method(vectorizer, "_check_vocabulary")()
    _, known = _vocabularies.get(id(vectorizer), (None, None))
    if known is not None and known.handed_over is vectorizer.vocabulary_:
        return known
    return _remember(vectorizer, Vocabulary(vectorizer.vocabulary_))


def _learn(
    vectorizer: Vectorizer, reader: DocumentReader, documents: Documents, keeps_rows: bool
) -> Counted:
    check_counting(vectorizer)
    pruning, given = pruning_of(vectorizer), given_terms(vectorizer, reader)
    counter = TermCounter(reader, {}, pruning.needs_totals, given, with_order=True)
    return counter.count(documents, pruning, keeps_rows)


def _store_terms(vectorizer: Vectorizer, counted: Counted) -> None:
    # With `max_features`, scikit-learn's last step takes the columns from an array.
    as_scalars, threads = vectorizer.max_features is not None, counted.counts.threads
    vectorizer.vocabulary_ = counted.vocabulary.hand_over(counted.order, as_scalars, threads)
    vectorizer.fixed_vocabulary_ = vectorizer.vocabulary is not None
    _remember(vectorizer, counted.vocabulary)


def _fit_counts(vectorizer: Vectorizer, reader: DocumentReader, documents: Documents) -> Csr:
    counted = _learn(vectorizer, reader, documents, keeps_rows=True)
    rows = counted.counts.take(sparse_container(), *counted_values(vectorizer))
    _store_terms(vectorizer, counted)
    return rows


def _fit_tfidf(
    vectorizer: Vectorizer, reader: DocumentReader, documents: Documents, *, keeps_rows: bool
) -> object:
    counted = _learn(vectorizer, reader, documents, keeps_rows)
    require_documents(counted.statistics.documents)
    learn_idf(transformer := stock_transformer(vectorizer), counted.statistics, vectorizer.dtype)
    values = weighted_values(vectorizer, transformer)
    result = counted.counts.take(sparse_container(), *values) if keeps_rows else vectorizer
    _store_terms(vectorizer, counted)
    setattr(vectorizer, internals.STORED_ATTRIBUTES["transformer"], transformer)
    return result


def _count(vectorizer: Vectorizer, reader: DocumentReader, documents: Documents) -> Csr:
    features = FittedFeatures(reader, _vocabulary_of(vectorizer), *counted_values(vectorizer))
    return features.rows(documents, sparse_container())


def _weigh(vectorizer: Vectorizer, reader: DocumentReader, documents: Documents) -> Csr:
    values = weighted_values(vectorizer, internals.transformer_of(vectorizer))
    rows = FittedFeatures(reader, _vocabulary_of(vectorizer), *values).rows(
        documents, sparse_container()
    )
    require_documents(rows.shape[0])
    return rows


def _hash(vectorizer: Vectorizer, _: DocumentReader, documents: Documents) -> Csr:
    features = hashed_features(vectorizer)
    assert features is not None
    return hashed_rows(features, documents)


@declining
def list_terms(_: type, __: str, vectorizer: Vectorizer, input_features: object = None) -> Array:
    if type(getattr(vectorizer, "vocabulary_", {})) is not dict:
        raise NotNativeError(_NOT_A_DICT)
    return _vocabulary_of(vectorizer).terms().names()


fit_counts = _on_texts(_fit_counts)
count = _on_texts(_count)
fit_weights = _on_texts(partial(_fit_tfidf, keeps_rows=False))
fit_and_weigh = _on_texts(partial(_fit_tfidf, keeps_rows=True))
weigh = _on_texts(_weigh)
hash_terms = _on_texts(_hash)
