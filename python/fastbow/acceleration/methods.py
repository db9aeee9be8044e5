"""What fastbow does in place of each method or function, on scikit-learn's own objects.

Nothing is kept between calls, so whatever a user does to ``vocabulary_`` or ``idf_`` takes effect.

A method that takes a matrix runs on a *twin*: an object of fastbow's class that shares the
estimator's attributes. What a fit leaves on the twin is then copied back.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model, naive_bayes, neighbors, svm
from sklearn.feature_extraction import text
from sklearn.metrics import pairwise

from fastbow.acceleration.patches import Declined, Native, Replacement, refusal
from fastbow.analysis.containers import refuse_string
from fastbow.classifiers.logistic import LogisticRegression
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.classifiers.native_linear import NativeLinear, NotNativeError, fit_natively
from fastbow.classifiers.neighbors import KNeighborsClassifier, searches_natively
from fastbow.classifiers.svm import LinearSVC
from fastbow.core.values import plain_data
from fastbow.similarity import pairwise as native_pairwise
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.term_counter import Counted
from fastbow.text_model.vocabulary import Vocabulary
from fastbow.vectorizers import analysis, count
from fastbow.vectorizers.analysis import document_reader
from fastbow.vectorizers.count import counted_values
from fastbow.vectorizers.hashing import hashed_features
from fastbow.vectorizers.plan import Stage
from fastbow.vectorizers.tfidf import (
    TfidfTransformer,
    learn_idf,
    stock_transformer,
    weighted_values,
)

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
        plan = analysis.plan_of(vectorizer)
    except Exception as error:
        return Declined(refusal(error))
    if plan.stage != Stage.NOTHING or plan.steps.unit is None:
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
    counted = count.count_terms(vectorizer, documents, keeps_rows=True)
    rows = counted.counts.take(sparse_container(), *counted_values(vectorizer))
    _store_terms(vectorizer, counted)
    return rows


def _fit_tfidf(vectorizer: Any, documents: Any, *, keeps_rows: bool) -> Any:
    counted = count.count_terms(vectorizer, documents, keeps_rows=keeps_rows)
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


def _require_rows(rows: int) -> None:
    if not rows:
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


_OF_VECTORIZERS = [
    # `CountVectorizer.fit` and `HashingVectorizer.fit_transform` call one of these.
    Replacement(text.CountVectorizer, "fit_transform", _count_fitting),
    Replacement(text.CountVectorizer, "transform", _count_transform),
    Replacement(text.TfidfVectorizer, "fit", partial(_tfidf_fitting, keeps_rows=False)),
    Replacement(text.TfidfVectorizer, "fit_transform", partial(_tfidf_fitting, keeps_rows=True)),
    Replacement(text.TfidfVectorizer, "transform", _tfidf_transform),
    Replacement(text.HashingVectorizer, "transform", _hashing),
]


#: With fewer stored values than this, a call is nearly all checks, and scikit-learn's are quicker.
FEWEST_VALUES = 2000

_TWINS: dict[type, Any] = {
    text.TfidfTransformer: TfidfTransformer,
    naive_bayes.MultinomialNB: MultinomialNB,
    naive_bayes.ComplementNB: ComplementNB,
    naive_bayes.BernoulliNB: BernoulliNB,
    linear_model.LogisticRegression: LogisticRegression,
    svm.LinearSVC: LinearSVC,
    neighbors.KNeighborsClassifier: KNeighborsClassifier,
    neighbors.NearestNeighbors: KNeighborsClassifier,
}


def _unless_sparse(*matrices: Any) -> Declined | None:
    if not all(map(sp.issparse, matrices)):
        return Declined("X is not a sparse matrix")
    if sum(matrix.nnz for matrix in matrices) < FEWEST_VALUES:
        return Declined("X is small")
    return None


def _guarded(work: Callable[[], Any]) -> Native | Declined:
    """A matrix can be read again, so after any error scikit-learn gives its own result or error."""
    try:
        return Native(work())
    except NotNativeError as error:
        return Declined(str(error))
    except Exception as error:
        return Declined(refusal(error))


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


@cache
def _parameter_names(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters)


def _twin(owner: type, estimator: Any) -> Any:
    """fastbow's estimator with the parameters of ``owner``, and none of a subclass's attributes."""
    for base in type(estimator).__mro__:
        for name in () if base in owner.__mro__ else vars(base):
            is_step = name.startswith("_") and inspect.isroutine(getattr(owner, name, None))
            if (is_step and not name.endswith("__")) or _is_fitted_name(name):
                raise NotNativeError(f"{name} is overridden")
    twin = object.__new__(_TWINS[owner])
    vars(twin).update({k: v for k, v in vars(estimator).items() if "_" in (k[0], k[-1])})
    vars(twin).update({name: getattr(estimator, name) for name in _parameter_names(owner)})
    return twin


def _fit(owner: type, method: str, estimator: Any, /, *arguments: Any, **keywords: Any) -> Any:
    twin = _twin(owner, estimator)
    if not isinstance(twin, NativeLinear):
        getattr(twin, method)(*arguments, **keywords)
    elif twin.verbose:
        raise NotNativeError("verbose asks for scikit-learn's log")
    else:
        fit_natively(twin, *arguments, **keywords)
        del twin.fallback_reason_
    for name in [name for name in vars(estimator) if _is_fitted_name(name)]:
        delattr(estimator, name)
    vars(estimator).update({k: plain_data(v) for k, v in vars(twin).items() if _is_fitted_name(k)})
    return estimator


def _use(owner: type, method: str, estimator: Any, /, *arguments: Any, **keywords: Any) -> Any:
    return getattr(_twin(owner, estimator), method)(*arguments, **keywords)


def _on_twin(work: Callable[..., Any], owner: type, method: str) -> Replacement:
    def attempt(estimator: Any, X: Any = None, *arguments: Any, **keywords: Any) -> Any:
        call = partial(work, owner, method, estimator, X, *arguments, **keywords)
        return _unless_sparse(X) or _guarded(call)

    return Replacement(owner, method, attempt)


def _nearest(owner: type) -> Replacement:
    def search(estimator: Any, X: Any, *arguments: Any, **keywords: Any) -> Any:
        if not searches_natively(estimator, X):
            raise NotNativeError("the rows are dense, or the metric is not cosine or Euclidean")
        return _twin(owner, estimator).kneighbors(X, *arguments, **keywords)

    def attempt(estimator: Any, X: Any = None, *arguments: Any, **keywords: Any) -> Any:
        return _guarded(partial(search, estimator, X, *arguments, **keywords))

    return Replacement(owner, "kneighbors", attempt)


def _of_pairs(name: str) -> Replacement:
    def attempt(X: Any, Y: Any = None, *arguments: Any, **keywords: Any) -> Any:
        call = partial(getattr(native_pairwise, name), X, Y, *arguments, **keywords)
        return _unless_sparse(X, X if Y is None else Y) or _guarded(call)

    return Replacement(pairwise, name, attempt)


_NAIVE_BAYES = naive_bayes.MultinomialNB, naive_bayes.ComplementNB, naive_bayes.BernoulliNB
_LINEAR = linear_model.LogisticRegression, svm.LinearSVC
# `predict_proba` and `score`, and the `predict` of the other models, call one of these.
_NAIVE_BAYES_ANSWERS = ("predict", "predict_log_proba", "predict_joint_log_proba")
_FUNCTIONS = ("cosine_similarity", "cosine_distances", "euclidean_distances", "linear_kernel")
REPLACEMENTS = [
    *_OF_VECTORIZERS,
    *(_on_twin(_fit, cls, "fit") for cls in (text.TfidfTransformer, *_NAIVE_BAYES, *_LINEAR)),
    *(_on_twin(_fit, cls, "partial_fit") for cls in _NAIVE_BAYES),
    _on_twin(_use, text.TfidfTransformer, "transform"),
    *(_on_twin(_use, cls, method) for cls in _NAIVE_BAYES for method in _NAIVE_BAYES_ANSWERS),
    *(_on_twin(_use, cls, "decision_function") for cls in _LINEAR),
    *map(_nearest, (neighbors.KNeighborsClassifier, neighbors.NearestNeighbors)),
    *map(_of_pairs, _FUNCTIONS),
]
