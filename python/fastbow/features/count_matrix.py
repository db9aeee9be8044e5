"""Counted rows, on their way from the core to a SciPy matrix."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.features.weighting import Weighting
from fastbow.sparse.csr import from_parts, is_float


class CountMatrix(NamedTuple):
    """Rows that are still in the core, and can be taken from it once, or else `PackedRows`."""

    rows: Any
    width: int
    threads: int

    def take(self, container: Any, dtype: Any, binary: bool, weighting: Weighting | None) -> Any:
        """Build the matrix. Integers may overflow ``dtype`` before they are weighted as float64."""
        if is_float(dtype := np.dtype(dtype)):
            weights = weighting and weighting.native(dtype)
            name = "float32" if dtype.itemsize == 4 else "float64"
            parts = self.rows.take_csr(name, binary, weights, self.threads)
            return from_parts(parts, self.width, container)
        values, columns, offsets = self.rows.take_csr("int64", binary, None, self.threads)
        values = values if values.dtype == dtype else _converted(values, offsets, dtype)
        values = values if weighting is None else values.astype(np.float64)
        matrix = from_parts((values, columns, offsets), self.width, container)
        return matrix if weighting is None else weighting.apply(matrix, self.threads)


def check_dtype(dtype: Any) -> None:
    """Refuse, before any document is read, a dtype that SciPy cannot store."""
    if np.dtype(dtype) != np.int64 and not is_float(dtype):
        sp.csr_array((1, 1), dtype=dtype)


def _converted(counts: NDArray[np.int64], offsets: NDArray[np.int64], dtype: Any) -> NDArray[Any]:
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
