"""Tf-idf weights. Logarithms come from NumPy, whose last bit depends on the processor."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import _native
from fastbow.engine.matrices import as_rows, plain

Tf = tuple[str, NDArray[Any] | None, tuple[float, float, float]]

_LOGGED_COUNTS = 4096


class Weights(NamedTuple):
    """Weights as `matrices.rs` reads them."""

    tf: Tf | None = None
    idf: NDArray[Any] | None = None
    norm: str | None = None


BINARY_TF: Tf = ("binary", None, (0, 0, 0))


def bm25_tf(k1: float, b: float, mean_length: float) -> Tf:
    return "bm25", None, (k1, b, mean_length or 1.0)


@lru_cache(maxsize=32)
def log_tf(scheme: str, base: float | None, dtype: Any) -> Tf:
    """``scheme`` is "log", "log1p", or "sublinear", in which a stored zero becomes -inf."""
    inner, outer = (1, 0) if scheme == "log1p" else (0, 1)
    ln_base = 1.0 if base is None else math.log(base)
    table = log_table(inner, outer, ln_base, dtype)
    if scheme != "sublinear":
        table[0] = 0
    return "log", table, (inner, outer, ln_base)


def log_table(inner: int, outer: int, ln_base: float, dtype: Any) -> NDArray[Any]:
    with np.errstate(divide="ignore"):
        return np.log(np.arange(inner, inner + _LOGGED_COUNTS, dtype=dtype)) / ln_base + outer


def checked_idf(idf: Any) -> NDArray[Any] | None:
    if idf is None:
        return None
    idf = np.asarray(idf)
    if idf.ndim != 1:
        raise ValueError(f"idf_ must have one value for each column, not shape {idf.shape}.")
    return plain(idf, np.float32 if idf.dtype == np.float32 else np.float64)


def inverse_frequencies(
    frequencies: NDArray[np.int64], documents: int, scheme: str, base: float | None, dtype: Any
) -> NDArray[Any]:
    """``scheme`` is "smooth", "textbook", "bm25", or "unsmoothed", which is textbook plus 1."""
    # BM25's 1 + (N - df + 0.5) / (df + 0.5) is (N + 1) / (df + 0.5).
    more_documents, more_frequency = {"smooth": (1, 1), "bm25": (1, 0.5)}.get(scheme, (0, 0))
    idf = frequencies.astype(dtype)
    idf += more_frequency
    np.divide(idf.dtype.type(documents + more_documents), idf, out=idf)
    np.log(idf, out=idf)
    if base is not None:
        idf /= math.log(base)
    if scheme in ("smooth", "unsmoothed"):
        idf += 1
    return idf


def weighted(matrix: Any, weights: Weights, threads: int) -> Any:
    """Weight and sort a CSR matrix of floats, in its own memory if that can be written."""
    if not matrix.data.flags.carray:
        matrix = matrix.copy()
    _native.weight(as_rows(matrix), weights, threads)
    # Another matrix may share the indices, so they are never sorted in place.
    return matrix if matrix.has_sorted_indices else matrix.sorted_indices()
