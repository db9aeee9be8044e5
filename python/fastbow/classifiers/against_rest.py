"""Fitting all the models of a ``OneVsRestClassifier`` in one call."""

from collections.abc import Callable, Sequence
from typing import Self

from sklearn.base import BaseEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.validation import validate_data

from fastbow.core.types import Array, LabelsLike, MatrixLike
from fastbow.sklearn_compat import internals


class Column(BaseEstimator):
    """Stands in for one label's classifier, and keeps the labels that it would get."""

    def fit(self, X: MatrixLike, y: Array) -> Self:
        self.labels_ = y
        validate_data(self, X, skip_check_array=True)
        return self


def fit_together(
    wrapper: OneVsRestClassifier,
    rows: MatrixLike,
    y: LabelsLike,
    fit_all: Callable[[Sequence[Array]], Sequence[BaseEstimator]],
) -> OneVsRestClassifier:
    """Fit ``wrapper``. ``fit_all`` returns a fitted model for each of the binary targets."""
    internals.check_parameters(wrapper)
    outline = OneVsRestClassifier(Column()).fit(rows, y)
    # A label that is on every row or on none has a constant predictor instead.
    columns = {at: each for at, each in enumerate(outline.estimators_) if type(each) is Column}
    models = fit_all([column.labels_ for column in columns.values()]) if columns else ()
    for place, model in zip(columns, models, strict=True):
        outline.estimators_[place] = model
    vars(wrapper).update(vars(outline) | wrapper.get_params(deep=False))
    return wrapper
