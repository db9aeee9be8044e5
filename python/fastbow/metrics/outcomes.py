"""Counting right and wrong predictions once, so that every label metric can use the counts."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target, unique_labels

from fastbow.core.csr import check_structure
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.labels import label_array, numbered

MULTILABEL = "multilabel-indicator"


class Outcomes(NamedTuple):
    """Weighted counts for each label or each sample. ``right`` counts the true positives."""

    right: NDArray[Any]
    predicted: NDArray[Any]
    true: NDArray[Any]
    total: Any

    def matrices(self) -> NDArray[Any]:
        """Return ``[[tn, fp], [fn, tp]]`` for each label or sample."""
        fp, fn = self.predicted - self.right, self.true - self.right
        tn = self.total - self.right - fp - fn
        return np.column_stack([tn, fp, fn, self.right]).reshape(-1, 2, 2)


class Tally:
    """True and predicted labels, checked as scikit-learn checks them.

    With multilabel targets, ``truth`` and ``prediction`` are 0/1 matrices. Otherwise they hold the
    label numbers of each distinct pair, and ``pair_weights`` holds the pairs' total weights.
    """

    def __init__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        check_consistent_length(y_true, y_pred, sample_weight)
        truth, prediction = _LabelColumn(y_true, "y_true"), _LabelColumn(y_pred, "y_pred")
        self.kind = _common_kind(truth.kind, prediction.kind)
        self.weights = None
        if sample_weight is not None:
            self.weights = internals.check_metric_weights(sample_weight, np.empty(truth.length))
        self.total = truth.length if self.weights is None else self.weights.sum()
        self.labels = unique_labels(truth.distinct, prediction.distinct)
        if self.kind == MULTILABEL:
            self.truth, self.prediction = truth.indicator(), prediction.indicator()
            return
        self.kind = "multiclass" if len(self.labels) > 2 else self.kind
        width = len(self.labels)
        cells = truth.places(self.labels) * width + prediction.places(self.labels)
        if self.weights is None and width * width <= len(cells):
            used = np.flatnonzero(counts := np.bincount(cells))
            self.pair_weights: NDArray[Any] = counts[used]
        else:
            weights = np.ones(len(cells), np.int64) if self.weights is None else self.weights
            used, numbers = np.unique(cells, return_inverse=True)
            self.pair_weights = np.zeros(len(used), weights.dtype)
            np.add.at(self.pair_weights, numbers, weights)
        self.truth, self.prediction = np.divmod(used, width)

    def right(self) -> Any:
        """Return the weight of the samples that are wholly right."""
        if self.kind != MULTILABEL:
            return self.pair_weights[self.truth == self.prediction].sum()
        is_right = np.diff((self.truth != self.prediction).indptr) == 0
        return is_right.sum() if self.weights is None else self.weights[is_right].sum()

    def places(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        """Find each label among those present. An absent one gets the place after the last."""
        if len(labels) and (labels.dtype.kind in "US") and self.labels.dtype.kind not in "USO":
            raise ValueError(f"The labels {labels.tolist()} are strings, but the targets are not.")
        known = {label: place for place, label in enumerate(self.labels.tolist())}
        return np.array([known.get(label, len(known)) for label in labels.tolist()], np.intp)

    def counts(self, labels: Any = None, *, by_sample: bool = False) -> Outcomes:
        labels = self.labels if labels is None else np.asarray(labels)
        if self.kind == MULTILABEL:
            return self._indicator_counts(labels, by_sample)
        if by_sample:
            raise ValueError(
                "Samplewise metrics are not available outside of multilabel classification."
            )
        is_right, places = self.truth == self.prediction, self.places(labels)
        # scikit-learn's counts turn to floats when nothing is right, and its report shows it.
        dtype = np.int64 if self.weights is None and is_right.any() else np.float64

        def add_up(numbers: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
            return np.bincount(numbers, weights, len(self.labels) + 1)[places].astype(dtype)

        right = add_up(self.truth[is_right], self.pair_weights[is_right])
        predicted = add_up(self.prediction, self.pair_weights)
        return Outcomes(right, predicted, add_up(self.truth, self.pair_weights), self.total)

    def _indicator_counts(self, labels: NDArray[Any], by_sample: bool) -> Outcomes:
        last = len(self.labels) - 1
        if labels.max() > last or labels.min() < 0:
            fault = f"{labels.max()} > {last}" if labels.max() > last else f"{labels.min()} < 0"
            raise ValueError(
                f"All labels must be in [0, n labels) for multilabel targets. Got {fault}"
            )
        truth, prediction = self.truth[:, labels], self.prediction[:, labels]
        tables = (truth.multiply(prediction), prediction, truth)
        weights = np.ones(truth.shape[0], np.int64) if self.weights is None else self.weights
        if by_sample:
            right, predicted, true = (table.sum(axis=1) * weights for table in tables)
            return Outcomes(right, predicted, true, weights * len(labels))
        dtype = np.int64 if self.weights is None else np.float64
        right, predicted, true = ((weights @ table).astype(dtype) for table in tables)
        return Outcomes(right, predicted, true, self.total)


class _LabelColumn:
    """``y_true`` or ``y_pred``. For speed, only the distinct strings are sorted and checked."""

    def __init__(self, y: Any, name: str) -> None:
        check_structure(y)
        self.length = y.shape[0] if hasattr(y, "shape") else len(y)
        if not self.length:
            raise ValueError(
                "Found empty input array (e.g., `y_true` or `y_pred`) while a minimum of 1 sample "
                "is required."
            )
        if strings := _numbered_strings(y):
            self.distinct: Any = label_array(strings[0])
            self._numbers, self.kind = strings[1], type_of_target(self.distinct[:3], name)
            return
        holds_objects = isinstance(y, list) or getattr(getattr(y, "dtype", 0), "kind", 0) == "O"
        if holds_objects and any(label is None for label in y):
            raise ValueError(
                f"{name} has None among its labels. metrics.evaluate takes abstentions."
            )
        self.kind, self.distinct = type_of_target(y, input_name=name), y
        if self.kind in ("binary", "multiclass"):
            if sp.issparse(y):
                raise TypeError(
                    "Sparse input is only supported when targets are of multilabel type"
                )
            self.distinct, self._numbers = np.unique(column_or_1d(y), return_inverse=True)

    def places(self, labels: NDArray[Any]) -> NDArray[np.int64]:
        return np.searchsorted(labels, self.distinct).astype(np.int64)[self._numbers]

    def indicator(self) -> Any:
        table = self.distinct if sp.issparse(self.distinct) else np.asarray(self.distinct)
        return sp.csr_array(table != 0, dtype=np.int64)


def _numbered_strings(y: Any) -> tuple[list[Any], NDArray[np.intp]] | None:
    if not isinstance(y, list | tuple):
        if len(getattr(y, "shape", ())) != 1 or np.asarray(y[:1]).dtype.kind not in "OU":
            return None
        y = np.asarray(y).tolist()
    if not isinstance(y[0], str):
        return None
    try:
        distinct, numbers = numbered(y)
    except TypeError:
        return None
    return (distinct, numbers) if all(isinstance(label, str) for label in distinct) else None


def _common_kind(truth: str, prediction: str) -> str:
    if truth != prediction and {truth, prediction} != {"binary", "multiclass"}:
        raise ValueError(
            f"Classification metrics can't handle a mix of {truth} and {prediction} targets"
        )
    if truth not in ("binary", "multiclass", MULTILABEL):
        raise ValueError(f"{truth} is not supported")
    return truth if truth == prediction else "multiclass"
