"""What fastbow does in place of the methods of scikit-learn's models.

A *twin* does the work: an estimator of fastbow's class that is given the attributes of
scikit-learn's. After a fit, the twin's fitted attributes are copied back.
"""

import inspect
from collections.abc import Sequence
from functools import cache
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import label_binarize

from fastbow.acceleration.patches import declining
from fastbow.core import native
from fastbow.core.csr import plain, require_sparse
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, MatrixLike
from fastbow.core.values import plain_data
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals

# Each is imported on first use, since it imports the part of scikit-learn that it extends.
_TWINS = {
    "TfidfTransformer": "vectorizers.tfidf:TfidfTransformer",
    "MultinomialNB": "classifiers.naive_bayes:MultinomialNB",
    "ComplementNB": "classifiers.naive_bayes:ComplementNB",
    "BernoulliNB": "classifiers.naive_bayes:BernoulliNB",
    "LogisticRegression": "classifiers.logistic:LogisticRegression",
    "LinearSVC": "classifiers.svm:LinearSVC",
}


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


@cache
def _twin_class(owner: type) -> tuple[type, list[str]]:
    """fastbow's class, and the names of scikit-learn's parameters."""
    names = list(inspect.signature(owner).parameters)
    return resolve_name(f"fastbow.{_TWINS[owner.__name__]}"), names


def require_stock_steps(owner: type, estimator: BaseEstimator) -> None:
    """Refuse a subclass that overrides a private step or a fitted attribute of ``owner``."""
    for base in type(estimator).__mro__:
        for name in () if base in owner.__mro__ else vars(base):
            is_step = name.startswith("_") and inspect.isroutine(getattr(owner, name, None))
            if (is_step and not name.endswith("__")) or _is_fitted_name(name):
                raise NotNativeError(f"{name} is overridden")


def twin_of(owner: type, estimator: BaseEstimator) -> BaseEstimator:
    """fastbow's estimator with the parameters of ``owner``, and none of a subclass's attributes."""
    require_stock_steps(owner, estimator)
    cls, parameters = _twin_class(owner)
    twin: BaseEstimator = object.__new__(cls)
    twin.__dict__.update({k: v for k, v in vars(estimator).items() if "_" in (k[0], k[-1])})
    twin.__dict__.update({name: getattr(estimator, name) for name in parameters})
    # This marks the twin for the few things that fastbow's own classes do in another way.
    twin.stands_in_for = owner.__module__
    return twin


def _take_fit(model: BaseEstimator, twin: BaseEstimator) -> BaseEstimator:
    for name in list(filter(_is_fitted_name, vars(model))):
        delattr(model, name)
    vars(twin).pop("fallback_reason_", None)
    model.__dict__.update({k: plain_data(v) for k, v in vars(twin).items() if _is_fitted_name(k)})
    return model


@declining
def fit(
    owner: type, name: str, /, model: BaseEstimator, X: MatrixLike, *rest: Any, **named: Any
) -> object:
    require_sparse(X)
    return _take_fit(model, getattr(twin_of(owner, model), name)(X, *rest, **named))


@declining
def use(
    owner: type, name: str, /, model: object, X: MatrixLike, *rest: Any, **named: Any
) -> object:
    require_sparse(X)
    return getattr(twin_of(owner, model), name)(X, *rest, **named)


@declining
def accuracy(
    _: object, __: str, /, *labels: MatrixLike, sample_weight: object = None, **named: Any
) -> float:
    """Every classifier's ``score`` calls this."""
    if sample_weight is not None:
        raise NotNativeError("the weights would be added up in another order")
    from fastbow.metrics import accuracy_score

    return accuracy_score(*labels, **named)


def is_stock_linear(model: object) -> bool:
    package, name = type(model).__module__.partition(".")[0], type(model).__name__
    return package == "sklearn" and name in ("LogisticRegression", "LinearSVC")


def _linear_twin(owner: type, model: BaseEstimator) -> BaseEstimator:
    if model.verbose:
        raise NotNativeError("verbose asks for scikit-learn's log")
    (twin := twin_of(owner, model)).require_native_settings()
    return twin


@declining
def fit_linear(
    owner: type, _: str, /, model: BaseEstimator, X: MatrixLike, y: Any, sample_weight: Any = None
) -> object:
    require_sparse(X)
    (twin := _linear_twin(owner, model)).fit_each([twin], X, [y], sample_weight)
    return _take_fit(model, twin)


@declining
def fit_against_rest(owner: Any, _: str, /, wrapper: Any, X: MatrixLike, y: Any) -> object:
    """The models of all the classes share their passes over the rows."""
    require_sparse(X)
    cls = type(estimator := wrapper.estimator)
    if not is_stock_linear(estimator) or wrapper.verbose:
        raise NotNativeError("each model is fitted by a call of its own")
    if cls.__name__ == "LinearSVC" and effective_n_jobs(wrapper.n_jobs) > 1:
        raise NotNativeError("the workers' random generators must be drawn from")
    _linear_twin(cls, estimator)
    from fastbow.classifiers.multilabel import fit_together

    def fit_all(labels: Sequence[Array]) -> list[BaseEstimator]:
        models = [clone(estimator) for _ in labels]
        twins = [twin_of(cls, model) for model in models]
        twins[0].fit_each(twins, X, labels)
        return list(map(_take_fit, models, twins))

    fitted = fit_together(owner(estimator, n_jobs=wrapper.n_jobs), X, y, fit_all)
    vars(wrapper).update({k: v for k, v in vars(fitted).items() if _is_fitted_name(k)})
    return wrapper


@declining
def fit_sigmoids(
    module: ModuleType,
    _: str,
    model: BaseEstimator,
    scores: Array,
    y: ArrayLike,
    classes: Array,
    method: str,
    *,
    xp: object = None,
    sample_weight: Array | None = None,
) -> object:
    """Another solver finds the same optimum, so this is only for models with a tolerance anyway."""
    if method != "sigmoid" or not is_stock_linear(model) or scores.dtype != np.float64:
        raise NotNativeError("it is not a sigmoid of a linear model's float64 scores")
    if not np.array_equal(model.classes_, classes):
        raise NotNativeError("a fold lacks a class")
    is_positive = plain(label_binarize(y, classes=classes).T, bool).reshape(-1)
    weights = plain(np.ones(len(scores)) if sample_weight is None else sample_weight, np.float64)
    by_class = plain(scores.T, np.float64).reshape(-1)
    fits = native.fit_sigmoids(by_class, is_positive, weights, thread_count(None))
    calibrated, sigmoid = (internals.method(module, n) for n in internals.CALIBRATION_PARTS[:2])
    sigmoids = [sigmoid() for _ in fits]
    for each, fit in zip(sigmoids, fits, strict=True):
        if fit is None:
            raise NotNativeError("a class's scores are all alike")
        each.a_, each.b_ = np.array(fit)
    return calibrated(model, sigmoids, method=method, classes=classes)
