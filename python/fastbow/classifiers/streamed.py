"""Fitting ``LinearSVC`` or ``LogisticRegression`` on rows that do not fit in memory."""

import warnings

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from fastbow.classifiers.logistic import LogisticRegression, store_fit
from fastbow.classifiers.svm import NOT_CONVERGED, LinearSVC, svm_settings
from fastbow.core.csr import plain
from fastbow.core.solvers import StreamedRows, Svm, Target, fit_logistic, fit_svms
from fastbow.core.types import Array, Integers
from fastbow.errors import NamesParameters, NotNativeError, Parameter
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import class_weights


class StreamedConvergenceWarning(NamesParameters, ConvergenceWarning):
    """A fit from disk did not converge."""


def can_stream(model: BaseEstimator) -> bool:
    if type(model) not in (LinearSVC, LogisticRegression):
        return False
    internals.check_parameters(model)
    try:
        model.require_native_settings()
    except NotNativeError:
        return False
    if isinstance(model, LogisticRegression):
        return getattr(model, "multi_class", "") != "multinomial"
    return model.loss == "squared_hinge" and model.fit_intercept and model.intercept_scaling == 1


def fit_streamed(
    model: LinearSVC | LogisticRegression,
    rows: StreamedRows,
    classes: Array,
    numbers: Integers,
    dtype: DTypeLike,
) -> None:
    """Leave a model that `can_stream` as ``fit`` would. ``numbers`` has each row's class."""
    labels = None if model.class_weight is None else classes.astype(object)[numbers]
    by_class = class_weights(model.class_weight, classes, labels, None)
    target = Target(plain(numbers, np.int32), plain(by_class, np.float64))
    model.classes_, model.n_features_in_, model.fallback_reason_ = classes, rows.width, None
    if isinstance(model, LogisticRegression):
        probe = model._probe_fit(len(classes), np.float32 if dtype == np.float32 else np.float64)
        store_fit(model, fit_logistic(rows, [target], model._settings(), rows.threads)[0], probe)
        return
    settings = svm_settings(model, (len(numbers), rows.width))
    (fit,) = fit_svms(rows, [Svm(target, model.C)], settings, rows.threads)
    model.coef_, model.intercept_, model.n_iter_ = fit.weights, fit.intercepts, fit.iterations
    if fit.failure:
        advice = " From disk, it needs fewer with tf-idf or a lower C. Or raise "
        pieces = NOT_CONVERGED, advice, Parameter("matrix_memory"), "."
        warnings.warn(StreamedConvergenceWarning(*pieces), stacklevel=5)
