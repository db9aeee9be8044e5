"""From counts to a weighted matrix.

Logarithms come from NumPy, as in scikit-learn, because their last bit depends on the processor.
"""

import math
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastbow.core import native
from fastbow.core.csr import CsrParts, as_rows, from_parts, is_float, plain, sp
from fastbow.core.types import Array, Csr

Tf = tuple[str, Array | None, tuple[float, float, float]]
#: Term frequency, idf and norm, as `weights.rs` reads them.
NativeWeights = tuple[Tf | None, Array | None, str | None]

_LOGGED_COUNTS = 4096


@dataclass(frozen=True)
class Weighting:
    """What becomes of a row of counts. docs/formulas.md defines each scheme."""

    norm: str | None = None
    idf: Array | None = None
    #: "raw", "binary", "bm25", "log", "log1p", or "sublinear", in which a stored zero is -inf.
    tf_scheme: str = "raw"
    log_base: float | None = None
    #: For BM25: k1, b, and the mean length of a document.
    bm25: tuple[float, float, float] = (0, 0, 0)

    def native(self, dtype: np.dtype[np.generic]) -> NativeWeights:
        tf: Tf | None = None
        if self.tf_scheme in ("binary", "bm25"):
            tf = self.tf_scheme, None, self.bm25
        elif self.tf_scheme != "raw":
            tf = _log_tf(self.tf_scheme, self.log_base, dtype)
        if self.idf is None:
            return tf, None, self.norm
        if (idf := np.asarray(self.idf)).ndim != 1:
            raise ValueError(f"idf_ must have one value for each column, not shape {idf.shape}.")
        return tf, plain(idf, np.float32 if idf.dtype.char == "f" else np.float64), self.norm

    def apply(self, matrix: Csr, threads: int, sorts: bool = True) -> Csr:
        """Weight and sort a CSR matrix of floats, in its own memory if that can be written."""
        if not matrix.data.flags.carray:
            matrix = matrix.copy()
        native.weight(as_rows(matrix), self.native(matrix.dtype), threads)
        # Another matrix may share the indices, so they are never sorted in place.
        return matrix.sorted_indices() if sorts and not matrix.has_sorted_indices else matrix


@lru_cache(maxsize=32)
def _log_tf(scheme: str, base: float | None, dtype: DTypeLike) -> Tf:
    """``log(count + inner) / ln_base + outer``, with a table for the small counts."""
    inner, outer = (1, 0) if scheme == "log1p" else (0, 1)
    ln_base = 1.0 if base is None else math.log(base)
    with np.errstate(divide="ignore"):
        table = np.log(np.arange(inner, inner + _LOGGED_COUNTS, dtype=dtype)) / ln_base + outer
    if scheme != "sublinear":
        table[0] = 0
    return "log", table, (inner, outer, ln_base)


def idf_constants(scheme: str) -> tuple[float, float, float]:
    """The a, b and c of ``log((documents + a) / (frequency + b)) + c``."""
    # BM25's 1 + (N - df + 0.5) / (df + 0.5) is (N + 1) / (df + 0.5).
    constants = {"smooth": (1, 1, 1), "unsmoothed": (0, 0, 1), "bm25": (1, 0.5, 0)}
    return constants.get(scheme, (0, 0, 0))


def inverse_frequencies(
    frequencies: NDArray[np.int64],
    documents: int,
    scheme: str,
    base: float | None,
    dtype: DTypeLike,
) -> Array:
    """``scheme`` is "smooth", "textbook", "bm25", or "unsmoothed", which is textbook plus 1."""
    if len(frequencies) > 2 * (documents + 1) and frequencies.max() <= documents:
        # Most terms share their frequency with others, so each logarithm is taken only once.
        by_frequency = np.zeros(documents + 1, dtype)
        possible = np.arange(frequencies.min(), documents + 1)
        by_frequency[possible] = inverse_frequencies(possible, documents, scheme, base, dtype)
        return by_frequency.take(frequencies)
    if scheme == "textbook":
        # A term that no document has counts as in one, so that its weight is finite.
        frequencies, documents = np.maximum(frequencies, 1), max(documents, 1)
    more_documents, more_frequency, plus = idf_constants(scheme)
    idf = frequencies.astype(dtype)
    idf += more_frequency
    np.divide(idf.dtype.type(documents + more_documents), idf, out=idf)
    np.log(idf, out=idf)
    if base is not None:
        idf /= math.log(base)
    if plus:
        idf += plus
    return idf


class CountedRows(Protocol):
    """Either `native.Counts`, whose rows can be taken only once, or `PackedRows`."""

    def take_csr(
        self, dtype: str, binary: bool, weights: NativeWeights | None, threads: int
    ) -> CsrParts: ...


@dataclass(frozen=True, eq=False, repr=False)
class CountMatrix:
    """Counted rows, on their way to a SciPy matrix."""

    rows: CountedRows
    width: int
    threads: int
    is_sorted: bool = True

    def take(
        self, container: type[Csr], dtype: DTypeLike, binary: bool, weighting: Weighting | None
    ) -> Csr:
        """Build the matrix. Integers may overflow ``dtype`` before they are weighted as float64."""
        if is_float(dtype := np.dtype(dtype)):
            weights = weighting.native(dtype) if weighting else None
            name = "float32" if dtype.itemsize == 4 else "float64"
            parts = self.rows.take_csr(name, binary, weights, self.threads)
            return from_parts(parts, self.width, container, self.is_sorted)
        values, columns, offsets = self.rows.take_csr("int64", binary, None, self.threads)
        values = values if values.dtype == dtype else _converted(values, offsets, dtype)
        values = values if weighting is None else values.astype(np.float64)
        matrix = from_parts((values, columns, offsets), self.width, container, self.is_sorted)
        return matrix if weighting is None else weighting.apply(matrix, self.threads)


def check_dtype(dtype: DTypeLike) -> None:
    """Refuse, before any document is read, a dtype that SciPy cannot store."""
    if np.dtype(dtype) != np.int64 and not is_float(dtype):
        sp.csr_array((1, 1), dtype=dtype)


def _converted(
    counts: NDArray[np.int64], offsets: NDArray[np.int64], dtype: np.dtype[np.generic]
) -> Array:
    if dtype.kind == "b":
        return np.ones(len(counts), dtype)
    values = counts.astype(dtype)
    if dtype.kind in "iu" and (wrong := np.flatnonzero(values != counts)).size:
        row = np.searchsorted(offsets, wrong[0], side="right") - 1
        fault = f"Count overflow: {counts[wrong[0]]} in row {row} does not fit {dtype}"
        if dtype.kind == "u" and counts.min() < 0:
            raise OverflowError(f"{fault}. Use a signed dtype, or alternate_sign=False.")
        warnings.warn(f"{fault} and wraps around. Use a wider dtype.", RuntimeWarning, stacklevel=2)
    return values
