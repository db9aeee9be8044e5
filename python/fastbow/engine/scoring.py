"""Class counts and linear scores. Dense input goes to NumPy, whose BLAS is made for it."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.engine import _native
from fastbow.engine.matrices import as_rows, from_parts, plain


class LinearModel(NamedTuple):
    """Scores that are ``row @ weights.T + intercepts``."""

    weights: NDArray[np.float64]
    intercepts: NDArray[np.float64]
    # If set, the model sees only whether each value is above this.
    binarize: float | None = None


def binarized(matrix: Any, threshold: float | None) -> Any:
    """Ones where ``matrix`` is above ``threshold``; with None, the matrix as it is."""
    if threshold is None:
        return matrix
    if not sp.issparse(matrix):
        return (threshold < matrix).astype(matrix.dtype if matrix.dtype.kind == "f" else np.float64)
    present = (matrix.data > threshold).astype(np.float32 if matrix.dtype == np.float32 else float)
    return sp.csr_array((present, matrix.indices, matrix.indptr), shape=matrix.shape)


def class_sums(
    matrix: Any, classes: Any, count: int, weights: Any, threads: int, *, is_sparse: bool = False
) -> Any:
    """A row for each of ``count`` classes: the sum of its rows, each times its weight, if any."""
    if not sp.issparse(matrix):
        membership = np.zeros((len(classes), count))
        membership[np.arange(len(classes)), classes] = 1.0 if weights is None else weights
        return (membership.T @ matrix).astype(np.float64, copy=False)
    rows, weights = as_rows(matrix), None if weights is None else plain(weights, np.float64)
    sums = _native.class_sums(rows, plain(classes, np.int64), count, weights, is_sparse, threads)
    if is_sparse:
        return from_parts(sums, rows.width, sp.csr_array)
    return sums.reshape(count, rows.width)


def linear_scores(matrix: Any, weights: Any, intercepts: Any, threads: int) -> NDArray[np.float64]:
    """``matrix @ weights.T + intercepts``, in which zero times infinity is zero.

    Weights in Fortran order are read in place, so the time follows the rows and not the model.
    """
    weights = np.asarray(weights)
    if not sp.issparse(matrix):
        with np.errstate(invalid="ignore"):
            scores = matrix @ weights.T + intercepts
        if not np.isnan(scores).any():
            return scores
        matrix = sp.csr_array(matrix.astype(np.float64))
    if np.shape(intercepts) != (len(weights),):
        intercepts = np.broadcast_to(intercepts, (1, len(weights)))[0]
    by_term = plain(weights.T, np.float64).reshape(-1)
    scores = _native.linear_scores(as_rows(matrix), by_term, plain(intercepts, np.float64), threads)
    return scores.reshape(matrix.shape[0], -1)


def for_each_class(scores: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """A two-class model may score only the second class against the first."""
    has_all = scores.shape[1:] == (classes,)
    return scores if has_all else np.column_stack([np.zeros(len(scores)), scores])


def softmax(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Probabilities from log-likelihoods, rounded at the steps where scikit-learn's are."""
    best = scores.max(axis=1, keepdims=True)
    return np.exp(scores - (best + np.log(np.exp(scores - best).sum(axis=1, keepdims=True))))
