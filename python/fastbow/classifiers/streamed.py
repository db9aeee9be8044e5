"""Fitting ``LinearSVC`` or ``LogisticRegression`` on rows that do not fit in memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.classifiers import logistic, svm
from fastbow.classifiers.native_linear import NotNativeError
from fastbow.core.solvers import Target
from fastbow.core.streamed_linear import StreamedRows, fit_streamed_logistic, fit_streamed_svm
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import class_weights


def can_stream(model: Any) -> bool:
    if type(model) not in (svm.LinearSVC, logistic.LogisticRegression):
        return False
    internals.check_parameters(model)
    try:
        model._require_native_settings()
    except NotNativeError:
        return False
    if isinstance(model, logistic.LogisticRegression):
        return getattr(model, "multi_class", "") != "multinomial"
    return model.loss == "squared_hinge" and model.fit_intercept and model.intercept_scaling == 1


def fit_streamed(
    model: Any, rows: StreamedRows, classes: NDArray[Any], numbers: NDArray[Any], dtype: Any
) -> None:
    """Leave a model that `can_stream` as ``fit`` would. ``numbers`` has each row's class."""
    labels = None if model.class_weight is None else classes.astype(object)[numbers]
    target = Target(numbers, class_weights(model.class_weight, classes, labels, None))
    model.classes_, model.n_features_in_, model.fallback_reason_ = classes, rows.width, None
    if isinstance(model, svm.LinearSVC):
        fit = fit_streamed_svm(rows, target, model.C, model.tol, model.max_iter)
        model.coef_, model.intercept_, model.n_iter_ = fit[:3]
        advice = " From disk, it needs fewer with tf-idf or a lower C. Or raise --matrix-memory."
        svm.warn_of_failures([fit], advice)
    else:
        probe = model._probe_fit(len(classes), np.float32 if dtype == np.float32 else np.float64)
        logistic.store_fit(model, fit_streamed_logistic(rows, target, model._settings()), probe)
