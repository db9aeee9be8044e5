"""Confusion matrices. Rows are true labels, and columns are predicted ones."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from fastbow.metrics.outcomes import MULTILABEL, Tally
from fastbow.sklearn_compat import internals


@internals.checks_arguments_like(metrics.confusion_matrix)
def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> NDArray[Any]:
    """Count the samples of each true label, by row, that got each predicted label.

    >>> confusion_matrix([0, 0, 1], [0, 0, 0]).tolist()
    [[2, 0], [1, 0]]
    """
    tally = Tally(y_true, y_pred, sample_weight)
    if tally.kind == MULTILABEL:
        raise ValueError(f"{MULTILABEL} is not supported")
    labels = tally.labels if labels is None else np.asarray(labels)
    if not labels.size:
        raise ValueError("'labels' should contain at least one label.")
    # Each label that is present gets its row, or -1 if its samples are left out.
    row_of = np.full(len(tally.labels) + 1, -1)
    row_of[tally.places(labels)] = np.arange(len(labels))
    rows, columns = row_of[tally.truth], row_of[tally.prediction]
    if rows.max() < 0:
        raise ValueError("At least one label specified must be in y_true")
    is_integer = tally.weights is None or tally.weights.dtype.kind in "iub"
    matrix = np.zeros((len(labels), len(labels)), np.int64 if is_integer else np.float64)
    is_kept = (rows >= 0) & (columns >= 0)
    matrix[rows[is_kept], columns[is_kept]] = tally.pair_weights[is_kept]
    if normalize is not None:
        totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
        with np.errstate(all="ignore"):
            matrix = np.nan_to_num(matrix / totals)
    if len(labels) == 1:
        warnings.warn(
            "A single label was found in 'y_true' and 'y_pred'. Pass all the known ones as "
            "'labels' to get a matrix of the right shape.",
            stacklevel=3,
        )
    return matrix


@internals.checks_arguments_like(metrics.multilabel_confusion_matrix)
def multilabel_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    samplewise: bool = False,
) -> NDArray[Any]:
    """Give ``[[tn, fp], [fn, tp]]`` for each label against the rest, or for each sample.

    >>> multilabel_confusion_matrix([0, 0, 1], [0, 1, 1])[0].tolist()
    [[1, 0], [1, 1]]
    """
    return Tally(y_true, y_pred, sample_weight).counts(labels, by_sample=samplewise).matrices()
