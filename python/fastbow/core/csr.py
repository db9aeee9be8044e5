"""SciPy's sparse matrices to and from the arrays that the core reads.

A served model never imports SciPy. So the modules that it uses take ``sp`` from here.
"""

import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.core import native
from fastbow.core.threads import thread_count
from fastbow.core.types import Csr
from fastbow.errors import NotNativeError

CsrParts = tuple[NDArray[Any], NDArray[np.int32], NDArray[np.int64]]

# Past this many stored values, indices are int64.
LARGEST_INT32_SIZE = 2**31 - 1
MOST_COLUMNS = 2**31

#: A dense matrix is mostly zeros if no more than this share of its cells are anything else.
MOST_DENSITY = 0.1
NOT_SPARSE = "X is not a sparse matrix"

_FLOATS = frozenset(map(np.dtype, (np.float64, np.float32)))
_NATIVE_DTYPES = _FLOATS | {np.dtype(np.int64)}


class _LateImport:
    """Stands for ``scipy.sparse``, and imports it when one of its names is first read."""

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module("scipy.sparse"), name))


sp = _LateImport()


@dataclass(frozen=True, eq=False)
class CsrArrays:
    """A sorted CSR matrix without SciPy. It has SciPy's attributes, and none of its methods."""

    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]

    format, ndim, has_sorted_indices = "csr", 2, True


def is_sparse_matrix(matrix: object) -> bool:
    """Whether it is one of SciPy's sparse matrices, or `CsrArrays`."""
    return isinstance(matrix, CsrArrays) or ("scipy.sparse" in sys.modules and sp.issparse(matrix))


def with_values(matrix: Csr, values: NDArray[Any]) -> Csr:
    """A matrix that has other values in the same cells."""
    if isinstance(matrix, CsrArrays):
        return replace(matrix, data=values)
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def row_sums(matrix: Csr) -> NDArray[np.float64]:
    sums, filled = np.zeros(matrix.shape[0]), np.flatnonzero(np.diff(matrix.indptr))
    sums[filled] = np.add.reduceat(matrix.data, matrix.indptr[filled])
    return sums


@dataclass(frozen=True)
class Rows:
    """A CSR matrix as `matrices.rs` reads it. The core checks it before use."""

    offsets: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[Any]
    width: int

    @property
    def height(self) -> int:
        return len(self.offsets) - 1


def is_float(dtype: Any) -> bool:
    """Whether it is one of the two types in which the core weights rows."""
    return np.dtype(dtype) in _FLOATS


def as_rows(matrix: Any) -> Rows:
    """The arrays of a CSR matrix, copied only where the core cannot read them as they are."""
    values = matrix.data
    dtype = values.dtype if values.dtype in _NATIVE_DTYPES else np.float64
    return _rows(matrix, plain(values, dtype))


def plain(array: Any, dtype: Any) -> NDArray[Any]:
    """A contiguous, aligned array of ``dtype``."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def _rows(matrix: Any, values: NDArray[Any]) -> Rows:
    height, width = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
    indptr, indices = matrix.indptr, matrix.indices
    if width > MOST_COLUMNS:
        raise ValueError(f"A sparse matrix can have {MOST_COLUMNS:,} columns, not {width:,}.")
    if indptr.shape != (height + 1,) or indices.ndim != 1 or indices.shape != values.shape:
        raise ValueError(
            f"The sparse matrix is malformed: its shape is {matrix.shape}, but it has "
            f"{indptr.size} offsets, {indices.size} indices and {values.size} values."
        )
    if indices.dtype != np.int32:
        # An index that is out of range must not wrap around into the range.
        indices = np.where((indices < 0) | (indices >= MOST_COLUMNS), -1, indices)
    return Rows(plain(indptr, np.int64), plain(indices, np.int32), values, width)


def check_structure(matrix: Any) -> None:
    """Refuse a malformed sparse matrix before SciPy, which may crash on one, converts it."""
    if not is_sparse_matrix(matrix) or matrix.ndim != 2:
        return
    if matrix.format in ("csr", "csc"):
        native.check_structure(_rows(matrix, matrix.data))
    elif matrix.format == "bsr":
        matrix.check_format(full_check=True)
        # SciPy's own check skips this if the last offset is 0.
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("The sparse matrix is malformed: its offsets decrease.")
    elif matrix.format == "coo":
        sp.coo_array((matrix.data, matrix.coords), shape=matrix.shape)


def from_parts(parts: CsrParts, width: int, container: Any, is_sorted: bool = True) -> Any:
    """Wrap rows from the core in a ``container``: ``csr_matrix``, ``csr_array`` or `CsrArrays`."""
    values, columns, offsets = parts
    if container is CsrArrays:
        return CsrArrays(*parts, (len(offsets) - 1, width))
    index_dtype = np.int32 if len(values) <= LARGEST_INT32_SIZE else np.int64
    indices, indptr = columns.astype(index_dtype, copy=False), offsets.astype(index_dtype)
    shape, blank = (len(offsets) - 1, int(width)), _blank_attributes(container)
    if values.dtype in _NATIVE_DTYPES and "_shape" in blank:
        # The constructor's checks take longer than vectorizing a few texts does.
        matrix = object.__new__(container)
        matrix.__dict__ = blank | {"_shape": shape, "data": values}
    else:
        matrix = container((values, indices, indptr), shape=shape)
    matrix.indices, matrix.indptr = indices, indptr
    if is_sorted:
        matrix.has_canonical_format = True
    return matrix


@lru_cache(maxsize=8)
def _blank_attributes(container: Any) -> dict[str, Any]:
    return vars(container((1, 1)))


def require_sparse(matrix: object) -> None:
    """Refuse at a glance what is neither sparse nor likely to be mostly zeros."""
    if not sp.issparse(matrix) and _likely_sparse_array(matrix, MOST_DENSITY) is None:
        raise NotNativeError(NOT_SPARSE)


def _likely_sparse_array(matrix: Any, density: float) -> NDArray[Any] | None:
    pandas = sys.modules.get("pandas")
    if pandas and type(matrix) is pandas.DataFrame and all(map(_is_real, set(matrix.dtypes))):
        matrix = matrix.to_numpy()
    if type(matrix) not in (np.ndarray, np.memmap) or matrix.ndim != 2 or not matrix.size:
        return None
    if not _is_real(matrix.dtype) or max(matrix.shape) > MOST_COLUMNS:
        return None
    sample = matrix[:: len(matrix) // 16 + 1, :: matrix.shape[1] // 1024 + 1]
    return matrix if np.count_nonzero(sample) <= 3 * density * sample.size else None


def sparse_if_mostly_zero(
    given: object, density: float = MOST_DENSITY, threads: int | None = None
) -> Csr | None:
    """The non-zeros of an array or a pandas table of numbers. For anything else, None."""
    if (matrix := _likely_sparse_array(given, density)) is None:
        return None
    is_by_column = matrix.strides[0] < matrix.strides[1]
    dtype = matrix.dtype if matrix.dtype in _NATIVE_DTYPES else np.float64
    cells, most = plain(matrix.T if is_by_column else matrix, dtype), int(density * matrix.size)
    parts = native.non_zeros(cells.reshape(-1), cells.shape[1], most, thread_count(threads))
    if parts is None:
        return None
    rows = from_parts(parts, cells.shape[1], sp.csr_array)
    return (rows.T.tocsr() if is_by_column else rows).astype(matrix.dtype, copy=False)


def _is_real(dtype: object) -> bool:
    """Whether it is a type of NumPy's that SciPy's sparse matrices and the core can both hold."""
    return dtype in _FLOATS or (
        isinstance(dtype, np.dtype) and dtype.kind in "biu" and dtype.isnative
    )


def stored_values(matrix: Any) -> NDArray[Any]:
    """The values of a dense, CSR or CSC matrix. SciPy's ``sum`` and ``min`` would sort it."""
    return matrix.data[: matrix.indptr[-1]] if sp.issparse(matrix) else matrix


def holds_counts(matrix: Any) -> bool:
    """True, in one pass, for a CSR matrix of floats that are all finite and have no minus sign."""
    if not sp.issparse(matrix) or matrix.format != "csr" or matrix.dtype not in ("=f4", "=f8"):
        return False
    # Read as unsigned integers, exactly those floats are below infinity.
    bits = f"u{matrix.dtype.itemsize}"
    return bool(matrix.data.view(bits).max(initial=0) < matrix.dtype.type(np.inf).view(bits))


def document_frequencies(matrix: Any) -> NDArray[np.int64]:
    """The number of stored values in each column of a CSR or CSC matrix."""
    if matrix.format == "csc":
        return np.diff(matrix.indptr).astype(np.int64)
    return native.column_counts(_rows(matrix, matrix.data))
