"""Tf-idf weights. Logarithms come from NumPy, whose last bit depends on the processor."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import _native
from fastbow.engine.matrices import as_rows, plain

_LOGGED_COUNTS = 4096


class Weights(NamedTuple):
    """Weights as `matrices.rs` reads them."""

    logs: NDArray[Any] | None = None
    idf: NDArray[Any] | None = None
    norm: str | None = None


def tfidf_weights(dtype: Any, sublinear_tf: bool, idf: Any, norm: str | None) -> Weights:
    if idf is not None:
        idf = np.asarray(idf)
        if idf.ndim != 1:
            raise ValueError(f"idf_ must have one value for each column, not shape {idf.shape}.")
        idf = plain(idf, np.float32 if idf.dtype == np.float32 else np.float64)
    return Weights(_log_table(np.dtype(dtype)) if sublinear_tf else None, idf, norm)


@cache
def _log_table(dtype: np.dtype[Any]) -> NDArray[Any]:
    with np.errstate(divide="ignore"):
        return np.log(np.arange(_LOGGED_COUNTS, dtype=dtype)) + 1


def inverse_frequencies(
    frequencies: NDArray[np.int64], documents: int, smooth: bool, dtype: Any
) -> NDArray[Any]:
    idf = frequencies.astype(dtype)
    idf += int(smooth)
    np.divide(idf.dtype.type(documents + int(smooth)), idf, out=idf)
    np.log(idf, out=idf)
    idf += 1
    return idf


def weighted(matrix: Any, weights: Weights, threads: int) -> Any:
    """Weight and sort a CSR matrix of floats, in its own memory if that can be written."""
    if not matrix.data.flags.carray:
        matrix = matrix.copy()
    _native.weight(as_rows(matrix), weights, threads)
    # Another matrix may share the indices, so they are never sorted in place.
    return matrix if matrix.has_sorted_indices else matrix.sorted_indices()
