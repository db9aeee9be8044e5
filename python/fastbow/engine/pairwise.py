"""Products and distances between all the rows of two CSR matrices of one float dtype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import _native
from fastbow.engine.matrices import Rows, as_rows, from_parts
from fastbow.engine.weights import Weights

# Postings take memory for each column. Past this many, unused columns are squeezed out.
_ROOMY_WIDTH = 1 << 16


def paired_rows(
    left: Any, right: Any, threads: int, *, normalize: bool = False
) -> tuple[Rows, Rows]:
    both = [as_rows(left)] if right is left else [as_rows(left), as_rows(right)]
    if both[0].width > _ROOMY_WIDTH + 16 * sum(len(rows.columns) for rows in both):
        used = np.unique(np.concatenate([rows.columns for rows in both]))
        both = [
            rows._replace(columns=used.searchsorted(rows.columns).astype(np.int32), width=len(used))
            for rows in both
        ]
    if normalize:
        both = [unit_rows(rows, threads) for rows in both]
    return both[0], both[-1]


def unit_rows(rows: Rows, threads: int) -> Rows:
    rows = rows._replace(values=rows.values.copy())
    _native.weight(rows, Weights(norm="l2"), threads)
    return rows


def sparse_products(left: Rows, right: Rows, container: Any, threads: int) -> Any:
    return from_parts(_native.sparse_products(left, right, threads), _height(right), container)


def dense_products(
    left: Rows, right: Rows, threads: int, *, cosine_distance: bool = False
) -> NDArray[Any]:
    results = _allocate(left, right)
    _native.dense_products(left, right, results.reshape(-1), cosine_distance, None, threads)
    return results


def euclidean_distances(
    left: Rows,
    right: Rows,
    norms: tuple[NDArray[np.float64] | None, NDArray[np.float64] | None],
    squared: bool,
    threads: int,
) -> NDArray[Any]:
    """``norms`` are the rows' squared norms, where they are already known."""
    results = _allocate(left, right)
    # Expanding the square cancels too many digits for float32.
    left, right = (
        rows._replace(values=rows.values.astype(np.float64, copy=False)) for rows in (left, right)
    )
    left_norms = _native.squared_norms(left) if norms[0] is None else norms[0]
    right_norms = _native.squared_norms(right) if norms[1] is None else norms[1]
    euclidean = (left_norms, right_norms, squared)
    _native.dense_products(left, right, results.reshape(-1), False, euclidean, threads)
    return results


def _height(rows: Rows) -> int:
    return len(rows.offsets) - 1


def _allocate(left: Rows, right: Rows) -> NDArray[Any]:
    try:
        return np.empty((_height(left), _height(right)), left.values.dtype)
    except MemoryError as error:
        raise MemoryError(f"{error}. Pass fewer rows at a time.") from None
