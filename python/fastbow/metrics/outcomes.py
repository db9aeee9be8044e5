"""Turning pairs of true and predicted labels into the counts that every label metric uses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target, unique_labels

from fastbow.analysis.containers import is_plain_array, numbered
from fastbow.core.csr import check_structure
from fastbow.core.types import Array, Integers, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.labels import label_array, places_among

MULTILABEL = "multilabel-indicator"


def distinct_pairs(truth: Integers, prediction: Integers, width: int) -> tuple[Integers, ...]:
    """Give both sides of each distinct pair of numbers below ``width``, and its count."""
    codes = truth * width + prediction
    if width * width > len(codes):
        used, counts = np.unique(codes, return_counts=True)
        return *np.divmod(used, width), counts
    used = np.flatnonzero(counts := np.bincount(codes))
    return *np.divmod(used, width), counts[used]


def count_outcomes(truth: Integers, prediction: Integers, width: int, weights: Array) -> Array:
    """Give three rows: the weight with which each label is rightly predicted, predicted, and true.

    Each side is a 0/1 table with a row for each weight and ``width`` columns, one for each label.
    It is given as the flat positions of its ones.
    """
    sides = np.intersect1d(truth, prediction, assume_unique=True), prediction, truth
    return np.array([np.bincount(ones % width, weights[ones // width], width) for ones in sides])


def one_vs_rest(counts: Array, total: ArrayLike) -> Array:
    """Turn each column of `count_outcomes` into ``[[tn, fp], [fn, tp]]``."""
    right, predicted, true = counts
    fp, fn = predicted - right, true - right
    return np.column_stack([total - right - fp - fn, fp, fn, right]).reshape(-1, 2, 2)


class Tally:
    """The arguments of a metric, checked as scikit-learn checks them.

    ``truth``, ``prediction``, ``width`` and ``weights`` are as `count_outcomes` takes them. Samples
    with the same single labels share a row, unless they have weights of their own.
    """

    def __init__(
        self, y_true: MatrixLike, y_pred: MatrixLike, sample_weight: ArrayLike | None
    ) -> None:
        check_consistent_length(y_true, y_pred, sample_weight)
        true, given = _read(y_true, "y_true"), _read(y_pred, "y_pred")
        self.kind = _common_kind(true.kind, given.kind)
        self.is_weighted = sample_weight is not None
        self.weights: Array = np.ones(true.values.shape[0], np.int64)
        if sample_weight is not None:
            self.weights = internals.check_metric_weights(sample_weight, self.weights)
        self.labels = _sorted_labels(true.distinct, given.distinct)
        # The last column is empty. It stands for any label that is asked for and is not present.
        self.width = len(self.labels) + 1
        if self.kind == MULTILABEL:
            ones = [_ones(side.values) for side in (true, given)]
        else:
            self.kind = "multiclass" if len(self.labels) > 2 else self.kind
            sides = [true.values, given.values]
            if not self.is_weighted:
                *sides, self.weights = distinct_pairs(true.values, given.values, self.width)
            places = (np.searchsorted(self.labels, side.distinct) for side in (true, given))
            ones = [(np.arange(len(s)), at[s]) for s, at in zip(sides, places, strict=True)]
        self.truth, self.prediction = (rows * np.int64(self.width) + at for rows, at in ones)

    def weight_right(self) -> float:
        """Return the weight of the samples that are wholly right."""
        errors = np.setxor1d(self.truth, self.prediction, assume_unique=True)
        return float(np.delete(self.weights, errors // self.width).sum())

    def columns(self, labels: ArrayLike | None) -> Integers:
        """Find the column of each of ``labels``, which by default are those present."""
        labels, last = self.labels if labels is None else np.asarray(labels), len(self.labels) - 1
        if self.kind == MULTILABEL and (labels.max() > last or labels.min() < 0):
            fault = f"{labels.max()} > {last}" if labels.max() > last else f"{labels.min()} < 0"
            raise ValueError(
                f"All labels must be in [0, n labels) for multilabel targets. Got {fault}"
            )
        if len(labels) and (labels.dtype.kind in "US") and self.labels.dtype.kind not in "USO":
            raise ValueError(f"The labels {labels.tolist()} are strings, but the targets are not.")
        return places_among(self.labels.tolist(), labels.tolist())

    def counts(self, labels: ArrayLike | None, *, by_sample: bool = False) -> Array:
        """Give the `count_outcomes` of each of ``labels`` or, over those labels, of each sample."""
        if by_sample and self.kind != MULTILABEL:
            raise ValueError(
                "Samplewise metrics are not available outside of multilabel classification."
            )
        columns, width, height = self.columns(labels), self.width, len(self.weights)
        if by_sample:
            # In the transposed tables, the samples are the columns.
            true, given = (
                at % width * height + at // width for at in (self.truth, self.prediction)
            )
            counts = count_outcomes(true, given, height, np.bincount(columns, minlength=width))
            return counts.astype(np.int64) * self.weights
        counts = count_outcomes(self.truth, self.prediction, width, self.weights)
        # scikit-learn's counts turn to floats when nothing is right, and its report shows it.
        are_whole = not self.is_weighted and (self.kind == MULTILABEL or counts[0].any())
        return counts[:, columns].astype(np.int64 if are_whole else np.float64)


@dataclass(frozen=True)
class _Side:
    """``y_true`` or ``y_pred``. For speed, only its distinct labels are sorted and checked."""

    kind: str
    distinct: MatrixLike
    #: Each sample's place among the distinct labels or, if multilabel, the 0/1 matrix.
    values: Array | sp.csr_array


def _read(y: Any, name: str) -> _Side:
    check_structure(y)
    if not (y.shape[0] if hasattr(y, "shape") else len(y)):
        raise ValueError(
            "Found empty input array (e.g., `y_true` or `y_pred`) while a minimum of 1 sample "
            "is required."
        )
    if strings := _numbered_strings(y):
        distinct = label_array(strings[0])
        return _single_labels(distinct, strings[1])
    if is_plain_array(y, "biu") and y.ndim == 1:
        whole, numbers = numbered(y)
        return _single_labels(np.array(whole, y.dtype), numbers)
    if is_plain_array(y, "biu") and y.ndim == 2 and y.shape[1] > 1 and 0 <= y.min() <= y.max() <= 1:
        return _Side(MULTILABEL, y[:1], y)
    holds_objects = isinstance(y, list) or getattr(getattr(y, "dtype", 0), "kind", 0) == "O"
    if holds_objects and any(label is None for label in y):
        raise ValueError(f"{name} has None among its labels. metrics.evaluate takes abstentions.")
    kind = type_of_target(y, input_name=name)
    if kind not in ("binary", "multiclass"):
        return _Side(kind, y, sp.csr_array(y != 0) if sp.issparse(y) else np.asarray(y))
    if sp.issparse(y):
        raise TypeError("Sparse input is only supported when targets are of multilabel type")
    return _Side(kind, *np.unique(column_or_1d(y), return_inverse=True))


def _single_labels(distinct: Array, numbers: Integers) -> _Side:
    return _Side("binary" if len(distinct) < 3 else "multiclass", distinct, numbers)


def _numbered_strings(y: Any) -> tuple[list[str], Integers] | None:
    if not isinstance(y, list | tuple) and len(getattr(y, "shape", ())) != 1:
        return None
    if not isinstance(next(iter(y)), str):
        return None
    try:
        distinct, numbers = numbered(y)
    except TypeError:
        return None
    return (distinct, numbers) if all(isinstance(label, str) for label in distinct) else None


def _sorted_labels(*sides: MatrixLike) -> Array:
    """Strings need none of scikit-learn's checks, which take longer than a small metric does."""
    if all(is_plain_array(side, "U") and np.ndim(side) == 1 for side in sides):
        return np.union1d(*sides)
    return unique_labels(*sides)


def _ones(table: Array | sp.csr_array) -> tuple[Integers, ...]:
    """The rows and the columns of a table's ones. NumPy finds them fastest among flat flags."""
    if isinstance(table, np.ndarray):
        return np.divmod(np.flatnonzero(table != 0), table.shape[1])
    return table.nonzero()


def _common_kind(truth: str, prediction: str) -> str:
    if truth != prediction and {truth, prediction} != {"binary", "multiclass"}:
        raise ValueError(
            f"Classification metrics can't handle a mix of {truth} and {prediction} targets"
        )
    if truth not in ("binary", "multiclass", MULTILABEL):
        raise ValueError(f"{truth} is not supported")
    return truth if truth == prediction else "multiclass"
