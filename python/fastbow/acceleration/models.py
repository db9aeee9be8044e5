"""What fastbow does in place of the methods of scikit-learn's models.

A *twin* does the work: an estimator of fastbow's class that is given the attributes of
scikit-learn's. After a fit, the twin's fitted attributes are copied back.
"""

import inspect
from functools import cache
from typing import Any

import scipy.sparse as sp
from sklearn import linear_model, naive_bayes, neighbors, svm
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text

from fastbow.acceleration.patches import declining
from fastbow.classifiers.logistic import LogisticRegression
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.classifiers.native_linear import NativeLinear, fit_natively
from fastbow.classifiers.neighbors import KNeighborsClassifier
from fastbow.classifiers.svm import LinearSVC
from fastbow.core.types import Csr
from fastbow.core.values import plain_data
from fastbow.errors import NotNativeError
from fastbow.vectorizers.tfidf import (
    TfidfTransformer,
)

#: With fewer stored values than this, a call is nearly all checks, and scikit-learn's are quicker.
FEWEST_VALUES = 2000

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


def require_sparse(*matrices: Csr) -> None:
    if not all(map(sp.issparse, matrices)):
        raise NotNativeError("X is not a sparse matrix")
    if sum(matrix.nnz for matrix in matrices) < FEWEST_VALUES:
        raise NotNativeError("X is small")


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


@cache
def _parameter_names(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters)


def twin_of(owner: type, estimator: BaseEstimator) -> BaseEstimator:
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


@declining
def fit(owner: type, name: str, model: BaseEstimator, X: Csr, *rest: Any, **named: Any) -> object:
    require_sparse(X)
    twin = twin_of(owner, model)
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


@declining
def use(owner: type, name: str, model: object, X: Csr, *rest: object, **named: object) -> object:
    require_sparse(X)
    return getattr(twin_of(owner, model), name)(X, *rest, **named)
