"""The vectorizers' methods, on scikit-learn's own objects.

Nothing is kept between calls, so whatever a user does to ``vocabulary_`` or ``idf_`` takes effect.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction import text

from fastbow.acceleration.patches import Declined, Native, Replacement, refusal
from fastbow.analysis.containers import refuse_string
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.term_counter import Counted
from fastbow.text_model.vocabulary import Vocabulary
from fastbow.vectorizers import analysis, learning
from fastbow.vectorizers.count import counted_values
from fastbow.vectorizers.hashing import hashed_features
from fastbow.vectorizers.parameters import document_reader
from fastbow.vectorizers.plan import Stage
from fastbow.vectorizers.tfidf import learn_idf, stock_transformer, weighted_values

#: From a vectorizer and documents to the method's result.
Work = Callable[[Any, Any], Any]

# A subclass of str may have methods of its own, such as `lower`.
_TEXTS = frozenset([str, bytes, np.str_, np.bytes_])


def _attempt(work: Work, vectorizer: Any, documents: Any) -> Native | Declined:
    """Do the work if the vectorizer allows it, or say why scikit-learn must."""
    if hook := analysis.overridden_counting(vectorizer):
        return Declined(f"{hook} is overridden")
    try:
        if reason := _unusual_setting(vectorizer):
            return Declined(reason)
        refuse_string(documents)
        items = iter(documents)
        plan = analysis.plan_of(vectorizer, analysis.active_stop_words(vectorizer))
    except Exception as error:
        return Declined(refusal(error))
    if plan.stage != Stage.NOTHING or plan.settings.unit == "tokens":
        # A user's function, file or iterator of tokens must not be used twice, so errors are final.
        reason = None if plan.stage == Stage.NOTHING else analysis.described(plan).reason
        return Native(_run(work, vectorizer, items), reason)

    documents = list(items)
    if not _TEXTS.issuperset(map(type, documents)):
        return Declined("a document is not str or bytes", (vectorizer, documents))
    try:
        return Native(_run(work, vectorizer, documents))
    except Exception as error:
        return Declined(refusal(error), (vectorizer, documents))


def _unusual_setting(vectorizer: Any) -> str | None:
    """Where fastbow's own classes differ from scikit-learn's on purpose."""
    if vectorizer.analyzer == "tokens" or vectorizer.tokenizer == "unicode":
        return "only fastbow's own classes take that analyzer or tokenizer"
    if type(getattr(vectorizer, "vocabulary_", {})) is not dict:
        return "vocabulary_ is not a plain dict"
    if getattr(vectorizer, "max_features", None) and np.dtype(vectorizer.dtype).itemsize < 4:
        return "max_features would go by counts that may wrap around"
    return None


def _run(work: Work, vectorizer: Any, documents: Any) -> Any:
    result = work(vectorizer, documents)
    # scikit-learn notes that it has checked the stop words, even if there are none.
    if vectorizer.analyzer == "word":
        internals.check_stop_words(vectorizer)
    return result


def _store_terms(vectorizer: Any, counted: Counted) -> None:
    vectorizer.fixed_vocabulary_ = vectorizer.vocabulary is not None
    vectorizer.vocabulary_ = counted.vocabulary.as_dict()


def _fit_counts(vectorizer: Any, documents: Any) -> Any:
    counted = learning.count_terms(vectorizer, documents, keeps_rows=True)
    rows = counted.counts.take(sparse_container(), *counted_values(vectorizer))
    _store_terms(vectorizer, counted)
    return rows


def _fit_tfidf(vectorizer: Any, documents: Any, *, keeps_rows: bool) -> Any:
    counted = learning.count_terms(vectorizer, documents, keeps_rows=keeps_rows)
    _require_rows(counted.statistics.documents)
    learn_idf(transformer := stock_transformer(vectorizer), counted.statistics, vectorizer.dtype)
    values = weighted_values(vectorizer, transformer)
    result = counted.counts.take(sparse_container(), *values) if keeps_rows else vectorizer
    _store_terms(vectorizer, counted)
    setattr(vectorizer, internals.STORED_ATTRIBUTES["transformer"], transformer)
    return result


def _rows(vectorizer: Any, documents: Any, values: tuple[Any, ...]) -> Any:
    internals.method(vectorizer, "_check_vocabulary")()
    vocabulary = Vocabulary(vectorizer.vocabulary_)
    features = FittedFeatures(document_reader(vectorizer), vocabulary, *values)
    return features.rows(documents, sparse_container())


def _count(vectorizer: Any, documents: Any) -> Any:
    return _rows(vectorizer, documents, counted_values(vectorizer))


def _weigh(vectorizer: Any, documents: Any) -> Any:
    values = weighted_values(vectorizer, internals.transformer_of(vectorizer))
    _require_rows((rows := _rows(vectorizer, documents, values)).shape[0])
    return rows


def _hash(vectorizer: Any, documents: Any) -> Any:
    features = hashed_features(vectorizer)
    assert features is not None
    _require_rows((rows := features.rows(documents, sparse_container())).shape[0])
    return rows


def _require_rows(count: int) -> None:
    if not count:
        raise ValueError("Found 0 documents, while a minimum of 1 is required.")


def _count_fitting(vectorizer: Any, raw_documents: Any, y: Any = None) -> Native | Declined:
    return _attempt(_fit_counts, vectorizer, raw_documents)


def _count_transform(vectorizer: Any, raw_documents: Any) -> Native | Declined:
    return _attempt(_count, vectorizer, raw_documents)


def _tfidf_fitting(
    vectorizer: Any, raw_documents: Any, y: Any = None, *, keeps_rows: bool
) -> Native | Declined:
    if not _counts_as_usual(vectorizer, "fit_transform"):
        return Declined("a base class overrides fit_transform")
    return _attempt(partial(_fit_tfidf, keeps_rows=keeps_rows), vectorizer, raw_documents)


def _tfidf_transform(vectorizer: Any, raw_documents: Any) -> Native | Declined:
    if not _counts_as_usual(vectorizer, "transform"):
        return Declined("a base class overrides transform")
    transformer, terms = (
        internals.transformer_of(vectorizer),
        getattr(vectorizer, "vocabulary_", ()),
    )
    is_stock = type(transformer) is text.TfidfTransformer and transformer.norm in ("l1", "l2", None)
    if not is_stock or getattr(transformer, "n_features_in_", None) != len(terms):
        return Declined("the weights did not come from a fit")
    return _attempt(_weigh, vectorizer, raw_documents)


def _counts_as_usual(vectorizer: Any, method: str) -> bool:
    """Whether ``TfidfVectorizer``'s call through ``super()`` would reach ``CountVectorizer``."""
    reached = getattr(super(text.TfidfVectorizer, vectorizer), method)
    return getattr(reached, "__func__", None) is getattr(text.CountVectorizer, method)


def _hashing(vectorizer: Any, X: Any) -> Native | Declined:
    if vectorizer.norm not in ("l1", "l2", None):
        return Declined(f"norm={vectorizer.norm!r} is not native")
    return _attempt(_hash, vectorizer, X)


REPLACEMENTS = [
    # `CountVectorizer.fit` and `HashingVectorizer.fit_transform` call one of these.
    Replacement(text.CountVectorizer, "fit_transform", _count_fitting),
    Replacement(text.CountVectorizer, "transform", _count_transform),
    Replacement(text.TfidfVectorizer, "fit", partial(_tfidf_fitting, keeps_rows=False)),
    Replacement(text.TfidfVectorizer, "fit_transform", partial(_tfidf_fitting, keeps_rows=True)),
    Replacement(text.TfidfVectorizer, "transform", _tfidf_transform),
    Replacement(text.HashingVectorizer, "transform", _hashing),
]
