"""What fastbow does in place of ``CalibratedClassifierCV``'s search for each class's sigmoid."""

from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.preprocessing import label_binarize

from fastbow.acceleration.models import is_stock_linear
from fastbow.acceleration.patches import declining
from fastbow.core import native
from fastbow.core.csr import plain
from fastbow.core.threads import thread_count
from fastbow.core.types import Array
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals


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
