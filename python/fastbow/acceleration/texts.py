"""What fastbow does in place of the methods of scikit-learn's vectorizers.

Nothing is kept between calls, so whatever a user does to ``vocabulary_`` or ``idf_`` takes effect.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.feature_extraction import text

from fastbow.acceleration.patches import Attempt, Declined, Native, declined
from fastbow.analysis.containers import refuse_string
from fastbow.core.types import Csr, Documents
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.term_statistics import Counted
from fastbow.text_model.vocabulary import Vocabulary
from fastbow.vectorizers import analysis
from fastbow.vectorizers.count import RowValues, count_terms, counted_values
from fastbow.vectorizers.hashing import hashed_features, hashed_rows
from fastbow.vectorizers.plan import Vectorizer
from fastbow.vectorizers.tfidf import (
    learn_idf,
    require_documents,
    stock_transformer,
    weighted_values,
)

# A subclass of str may have methods of its own, such as `lower`.
_TEXTS = frozenset([str, bytes, np.str_, np.bytes_])
_NORMS = ("l1", "l2", None)


def _on_texts(work: Callable[[Vectorizer, Documents], object]) -> Attempt:
    def attempt(
        owner: type, method: str, /, *arguments: Any, **keywords: object
    ) -> Native | Declined:
        try:
            if keywords or len(arguments) != 2:
                arguments = _signature(owner, method).bind(*arguments, **keywords).args
            vectorizer, documents = arguments[:2]
            if reason := _obstacle(vectorizer, owner, method):
                return Declined(reason)
            refuse_string(documents)
            items, plan = iter(documents), analysis.plan_of(vectorizer)
        except Exception as error:
            return declined(error)
        if plan.stage or plan.steps.unit is None:
            # A user's function, file or tokens must not be used twice, so errors are final.
            reason = analysis.described(plan).reason if plan.stage else None
            return Native(run(vectorizer, items), reason)
        documents = list(items)
        if not _TEXTS.issuperset(map(type, documents)):
            return Declined("a document is not str or bytes", (vectorizer, documents))
        try:
            return Native(run(vectorizer, documents))
        except Exception as error:
            return declined(error, (vectorizer, documents))

    def run(vectorizer: Vectorizer, documents: Documents) -> object:
        result = work(vectorizer, documents)
        # scikit-learn notes that it has checked the stop words, even if there are none.
        if vectorizer.analyzer == "word":
            internals.check_stop_words(vectorizer)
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
    if owner is text.HashingVectorizer and vectorizer.norm not in _NORMS:
        return f"norm={vectorizer.norm!r} is not native"
    if hook := analysis.overridden_counting(vectorizer):
        return f"{hook} is overridden"
    # In these cases, fastbow's own classes differ from scikit-learn's on purpose.
    if vectorizer.analyzer == "tokens" or vectorizer.tokenizer == "unicode":
        return "only fastbow's own classes take that analyzer or tokenizer"
    if type(terms) is not dict:
        return "vocabulary_ is not a plain dict"
    if getattr(vectorizer, "max_features", None) and np.dtype(vectorizer.dtype).itemsize < 4:
        return "max_features would go by counts that may wrap around"
    return None


def _store_terms(vectorizer: Vectorizer, counted: Counted) -> None:
    vectorizer.fixed_vocabulary_ = vectorizer.vocabulary is not None
    vectorizer.vocabulary_ = counted.vocabulary.as_dict()


def _fit_counts(vectorizer: Vectorizer, documents: Documents) -> Csr:
    counted = count_terms(vectorizer, documents, keeps_rows=True)
    rows = counted.counts.take(sparse_container(), *counted_values(vectorizer))
    _store_terms(vectorizer, counted)
    return rows


def _fit_tfidf(vectorizer: Vectorizer, documents: Documents, *, keeps_rows: bool) -> object:
    counted = count_terms(vectorizer, documents, keeps_rows=keeps_rows)
    require_documents(counted.statistics.documents)
    learn_idf(transformer := stock_transformer(vectorizer), counted.statistics, vectorizer.dtype)
    values = weighted_values(vectorizer, transformer)
    result = counted.counts.take(sparse_container(), *values) if keeps_rows else vectorizer
    _store_terms(vectorizer, counted)
    setattr(vectorizer, internals.STORED_ATTRIBUTES["transformer"], transformer)
    return result


def _count(vectorizer: Vectorizer, documents: Documents, values: RowValues | None = None) -> Csr:
    internals.method(vectorizer, "_check_vocabulary")()
    reader, vocabulary = analysis.document_reader(vectorizer), Vocabulary(vectorizer.vocabulary_)
    features = FittedFeatures(reader, vocabulary, *values or counted_values(vectorizer))
    return features.rows(documents, sparse_container())


def _weigh(vectorizer: Vectorizer, documents: Documents) -> Csr:
    values = weighted_values(vectorizer, internals.transformer_of(vectorizer))
    require_documents((rows := _count(vectorizer, documents, values)).shape[0])
    return rows


def _hash(vectorizer: Vectorizer, documents: Documents) -> Csr:
    features = hashed_features(vectorizer)
    assert features is not None
    return hashed_rows(features, documents)


fit_counts = _on_texts(_fit_counts)
count = _on_texts(_count)
fit_weights = _on_texts(partial(_fit_tfidf, keeps_rows=False))
fit_and_weigh = _on_texts(partial(_fit_tfidf, keeps_rows=True))
weigh = _on_texts(_weigh)
hash_terms = _on_texts(_hash)
