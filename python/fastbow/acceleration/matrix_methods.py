"""The methods and functions that take matrices, on scikit-learn's own objects.

Each method runs on a *twin*: an object of fastbow's class that shares the estimator's attributes.
What a fit leaves on the twin is then copied back.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import scipy.sparse as sp
from sklearn import linear_model, naive_bayes, neighbors, svm
from sklearn.feature_extraction import text
from sklearn.metrics import pairwise

from fastbow.acceleration.patches import Declined, Native, Replacement, refusal
from fastbow.classifiers.logistic import LogisticRegression
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.classifiers.native_linear import NativeLinear, NotNativeError, fit_natively
from fastbow.classifiers.neighbors import KNeighborsClassifier, searches_natively
from fastbow.classifiers.svm import LinearSVC
from fastbow.core.values import plain_data
from fastbow.similarity import pairwise as native_pairwise
from fastbow.vectorizers.tfidf import TfidfTransformer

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
    *(_on_twin(_fit, cls, "fit") for cls in (text.TfidfTransformer, *_NAIVE_BAYES, *_LINEAR)),
    *(_on_twin(_fit, cls, "partial_fit") for cls in _NAIVE_BAYES),
    _on_twin(_use, text.TfidfTransformer, "transform"),
    *(_on_twin(_use, cls, method) for cls in _NAIVE_BAYES for method in _NAIVE_BAYES_ANSWERS),
    *(_on_twin(_use, cls, "decision_function") for cls in _LINEAR),
    *map(_nearest, (neighbors.KNeighborsClassifier, neighbors.NearestNeighbors)),
    *map(_of_pairs, _FUNCTIONS),
]
