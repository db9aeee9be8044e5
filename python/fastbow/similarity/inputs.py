"""What every search takes, in checked form: ``k``, a threshold, and rows of floats."""

import math
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from fastbow.core.csr import check_structure, stored_values


def checked_k(k: Any, threshold: Any) -> int | None:
    if k is None and threshold is None:
        raise ValueError("k=None keeps every pair that reaches threshold, so it needs a threshold.")
    if k is not None and (not isinstance(k, Integral) or isinstance(k, bool) or int(k) < 1):
        raise ValueError(
            f"k must be an integer of at least 1, or None with a threshold, not {k!r}."
        )
    return None if k is None else min(int(k), sys.maxsize)


def checked_threshold(threshold: Any) -> float:
    if threshold is None:
        return -math.inf
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise ValueError(f"threshold must be a number or None, not {threshold!r}.")
    return float(threshold)


def checked_share(threshold: Any) -> float:
    if not 0 < checked_threshold(threshold) <= 1:
        raise ValueError(f"threshold must be above 0 and at most 1, not {threshold!r}.")
    return float(threshold)


def float_rows(matrix: Any, name: str, dtype: Any = None) -> Any:
    """Return finite CSR with sorted rows and no repeated cell, leaving ``matrix`` unchanged."""
    check_structure(matrix)
    matrix = matrix if sp.issparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be a 2-D matrix of real numbers, not {matrix.ndim}-D of {matrix.dtype}. "
            "To search raw text, use SimilarityIndex."
        )
    dtype = dtype or (np.float32 if matrix.dtype == np.float32 else np.float64)
    if not sp.issparse(matrix):
        matrix = sp.csr_array(matrix.astype(dtype, copy=False))
    elif matrix.format != "csr" or matrix.dtype != dtype or not matrix.has_canonical_format:
        matrix = matrix.copy().astype(dtype, copy=False).tocsr()
        matrix.sum_duplicates()
    if not (is_finite := np.isfinite(stored_values(matrix))).all():
        at = is_finite.argmin()
        row = matrix.indptr.searchsorted(at, side="right") - 1
        fault = "NaN" if np.isnan(matrix.data[at]) else "infinity"
        raise ValueError(f"{name} contains {fault} in row {row}, column {matrix.indices[at]}.")
    return matrix


def fitted_rows(vectorizer: Any, texts: Any) -> Any:
    """The rows of a copy that is fitted on Arrow strings, or None if they have no terms at all."""
    try:
        readable = texts if hasattr(vectorizer, "analysis_path") else texts.to_pylist()
        return float_rows(clone(vectorizer).fit_transform(readable), "The vectorizer's output")
    except ValueError as error:
        if not str(error).startswith("empty vocabulary"):
            raise
        return None
