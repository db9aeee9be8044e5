"""What fastbow does in place of each method or function, on scikit-learn's own objects.

Nothing is kept between calls, so whatever a user does to ``vocabulary_`` or ``idf_`` takes effect.

For a method that takes a matrix, a *twin* does the work: an estimator of fastbow's class that is
given the attributes of scikit-learn's. After a fit, the twin's fitted attributes are copied back.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model, naive_bayes, neighbors, svm
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text
from sklearn.metrics import pairwise

from fastbow.acceleration.patches import Declined, Native, Replacement
from fastbow.analysis.containers import refuse_string
from fastbow.classifiers.logistic import LogisticRegression
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.classifiers.native_linear import NativeLinear, NotNativeError, fit_natively
from fastbow.classifiers.neighbors import KNeighborsClassifier, searches_natively
from fastbow.classifiers.svm import LinearSVC
from fastbow.core.types import Csr, Documents
from fastbow.core.values import plain_data
from fastbow.similarity import pairwise as native_pairwise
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
    TfidfTransformer,
    learn_idf,
    require_documents,
    stock_transformer,
    weighted_values,
)

#: With fewer stored values than this, a call is nearly all checks, and scikit-learn's are quicker.
FEWEST_VALUES = 2000

# A subclass of str may have methods of its own, such as `lower`.
_TEXTS = frozenset([str, bytes, np.str_, np.bytes_])
_NORMS = ("l1", "l2", None)
_TWINS = {
    text.TfidfTransformer: TfidfTransformer,
    naive_bayes.MultinomialNB: MultinomialNB,
    naive_bayes.ComplementNB: ComplementNB,
    naive_bayes.BernoulliNB: BernoulliNB,
    linear_model.LogisticRegression: LogisticRegression,
    svm.LinearSVC: LinearSVC,
    neighbors.KNeighborsClassifier: KNeighborsClassifier,
    neighbors.NearestNeighbors: KNeighborsClassifier,
}


def _declined(error: Exception, arguments: tuple[object, ...] | None = None) -> Declined:
    """After an error in fastbow, scikit-learn gives its own result or its own error."""
    is_foreseen = isinstance(error, NotNativeError)
    reason = str(error) if is_foreseen else f"fastbow raised {type(error).__name__}"
    return Declined(reason, arguments)


def _on_texts(
    owner: type, method: str, work: Callable[[Vectorizer, Documents], object]
) -> Replacement:
    signature = inspect.signature(getattr(owner, method))

    def attempt(*arguments: Any, **keywords: object) -> Native | Declined:
        try:
            if keywords or len(arguments) != 2:
                arguments = signature.bind(*arguments, **keywords).args
            vectorizer, documents = arguments[:2]
            if reason := _obstacle(vectorizer, owner, method):
                return Declined(reason)
            refuse_string(documents)
            items, plan = iter(documents), analysis.plan_of(vectorizer)
        except Exception as error:
            return _declined(error)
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
            return _declined(error, (vectorizer, documents))

    def run(vectorizer: Vectorizer, documents: Documents) -> object:
        result = work(vectorizer, documents)
        # scikit-learn notes that it has checked the stop words, even if there are none.
        if vectorizer.analyzer == "word":
            internals.check_stop_words(vectorizer)
        return result

    return Replacement(owner, method, attempt)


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


def _on_matrices(owner: object, name: str, work: Callable[..., object]) -> Replacement:
    """A matrix can be read again, so scikit-learn can take over after any error."""

    def attempt(*arguments: object, **keywords: object) -> Native | Declined:
        try:
            return Native(work(owner, name, *arguments, **keywords))
        except Exception as error:
            return _declined(error)

    return Replacement(owner, name, attempt)


def _require_sparse(*matrices: Csr) -> None:
    if not all(map(sp.issparse, matrices)):
        raise NotNativeError("X is not a sparse matrix")
    if sum(matrix.nnz for matrix in matrices) < FEWEST_VALUES:
        raise NotNativeError("X is small")


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


@cache
def _parameter_names(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters)


def _twin(owner: type, estimator: BaseEstimator) -> BaseEstimator:
    """fastbow's estimator with the parameters of ``owner``, and none of a subclass's attributes."""
    for base in type(estimator).__mro__:
        for name in () if base in owner.__mro__ else vars(base):
            is_step = name.startswith("_") and inspect.isroutine(getattr(owner, name, None))
            if (is_step and not name.endswith("__")) or _is_fitted_name(name):
                raise NotNativeError(f"{name} is overridden")
    twin: BaseEstimator = object.__new__(_TWINS[owner])
    twin.__dict__.update({k: v for k, v in vars(estimator).items() if "_" in (k[0], k[-1])})
    twin.__dict__.update({name: getattr(estimator, name) for name in _parameter_names(owner)})
    return twin


def _fit(owner: type, name: str, model: BaseEstimator, X: Csr, *rest: Any, **named: Any) -> object:
    _require_sparse(X)
    twin = _twin(owner, model)
    if not isinstance(twin, NativeLinear):
        getattr(twin, name)(X, *rest, **named)
    elif twin.verbose:
        raise NotNativeError("verbose asks for scikit-learn's log")
    else:
        fit_natively(twin, X, *rest, **named)
        del twin.fallback_reason_
    for fitted in list(filter(_is_fitted_name, vars(model))):
        delattr(model, fitted)
    model.__dict__.update({k: plain_data(v) for k, v in vars(twin).items() if _is_fitted_name(k)})
    return model


def _use(owner: type, name: str, model: object, X: Csr, *rest: object, **named: object) -> object:
    _require_sparse(X)
    return getattr(_twin(owner, model), name)(X, *rest, **named)


def _search(
    owner: type, _: str, model: object, X: Csr | None = None, *rest: object, **named: object
) -> object:
    if not searches_natively(model, X):
        raise NotNativeError("the rows are dense, or the metric is not cosine or Euclidean")
    return _twin(owner, model).kneighbors(X, *rest, **named)


def _compare(
    _: object, name: str, X: Csr, Y: Csr | None = None, *rest: object, **named: object
) -> object:
    _require_sparse(X, X if Y is None else Y)
    return getattr(native_pairwise, name)(X, Y, *rest, **named)


_NAIVE_BAYES = naive_bayes.MultinomialNB, naive_bayes.ComplementNB, naive_bayes.BernoulliNB
_LINEAR = linear_model.LogisticRegression, svm.LinearSVC
_NEIGHBORS = neighbors.KNeighborsClassifier, neighbors.NearestNeighbors
# `predict_proba` and `score`, and the `predict` of the other models, call one of these.
_NAIVE_BAYES_ANSWERS = ("predict", "predict_log_proba", "predict_joint_log_proba")
_FUNCTIONS = ("cosine_similarity", "cosine_distances", "euclidean_distances", "linear_kernel")
REPLACEMENTS = [
    # `CountVectorizer.fit` and `HashingVectorizer.fit_transform` call one of these.
    _on_texts(text.CountVectorizer, "fit_transform", _fit_counts),
    _on_texts(text.CountVectorizer, "transform", _count),
    _on_texts(text.TfidfVectorizer, "fit", partial(_fit_tfidf, keeps_rows=False)),
    _on_texts(text.TfidfVectorizer, "fit_transform", partial(_fit_tfidf, keeps_rows=True)),
    _on_texts(text.TfidfVectorizer, "transform", _weigh),
    _on_texts(text.HashingVectorizer, "transform", _hash),
    *(_on_matrices(cls, "fit", _fit) for cls in (text.TfidfTransformer, *_NAIVE_BAYES, *_LINEAR)),
    *(_on_matrices(cls, "partial_fit", _fit) for cls in _NAIVE_BAYES),
    _on_matrices(text.TfidfTransformer, "transform", _use),
    *(_on_matrices(cls, name, _use) for cls in _NAIVE_BAYES for name in _NAIVE_BAYES_ANSWERS),
    *(_on_matrices(cls, "decision_function", _use) for cls in _LINEAR),
    *(_on_matrices(cls, "kneighbors", _search) for cls in _NEIGHBORS),
    *(_on_matrices(pairwise, name, _compare) for name in _FUNCTIONS),
]
