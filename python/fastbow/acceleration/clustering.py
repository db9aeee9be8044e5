"""What fastbow does in place of the inner steps of ``KMeans`` and ``NMF``."""

from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from fastbow.acceleration.patches import Declined, Native, declining
from fastbow.core import native
from fastbow.core.csr import NOT_SPARSE, as_rows, plain
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals

_OTHER_STEPS = "this scikit-learn or NumPy takes other steps"


def seed(_: object, __: str, /, X: Csr, *rest: object, **named: object) -> Native | Declined:
    """Run scikit-learn's k-means++, but turn the rows into columns once, not for each centre."""

    def distances(candidates: Csr | Array, _: Csr, Y_norm_squared: Array, squared: bool) -> Array:
        others = columns if sp.issparse(candidates) else rows
        given = Y_norm_squared if Y_norm_squared.dtype == np.float64 else squares
        found = internals.distances(candidates.astype(np.float64), others, None, given, squared)
        return plain(found, X.dtype)

    if not sp.issparse(X):
        return Declined(NOT_SPARSE)
    if (choose := internals.seeding_with(distances)) is None:
        return Declined("this scikit-learn's own is as quick")
    # Some versions of SciPy sort a matrix when they convert it.
    rows = X if X.dtype == np.float64 else X.copy().astype(np.float64)
    columns, squares = rows.tocsc(), row_norms(rows, squared=True)
    return Native(choose(X, *rest, **named))


@declining
def fit_centres(
    _: object, __: str, /, X: Csr, weights: Array, start: Array, verbose: int, **limits: Any
) -> tuple[Array, float, Array, int]:
    if verbose:
        raise NotNativeError("verbose asks for the inertia at each step")
    _require_same_lloyd(X, threads := limits["n_threads"])
    labels, centres, steps = _lloyd(X, weights, start, **limits)
    return labels, internals.inertia(X, weights, centres, labels, threads), centres, steps


@declining
def label(
    _: object,
    __: str,
    /,
    X: Csr,
    weights: Array,
    centres: Array,
    n_threads: int = 1,
    return_inertia: bool = True,
) -> Array | tuple[Array, float]:
    if sp.issparse(X) and X.nnz < 2 * X.shape[1]:
        raise NotNativeError("scikit-learn is as quick for so few rows")
    _require_same_lloyd(X, n_threads)
    labels = _lloyd(X, weights, centres, 0, 0, n_threads)[0]
    if return_inertia:
        return labels, internals.inertia(X, weights, centres, labels, n_threads)
    return labels


def _lloyd(
    X: Csr, weights: Array, start: Array, max_iter: int, tol: float, n_threads: int
) -> tuple[Array, Array, int]:
    def step(centres: Array) -> Array:
        return internals.lloyd_step(X, weights, centres.reshape(start.shape), n_threads)

    limits, start = (max_iter, tol, n_threads), plain(start, None)
    found = native.lloyd(as_rows(X), weights, start, limits, step, thread_count(None))
    labels, centres, squares, steps = found
    centres = centres.reshape(start.shape) if steps else start
    # The last bit of a norm breaks ties between centres, and depends on how NumPy was compiled.
    if len(start) > 1 and not np.array_equal(squares, row_norms(centres, squared=True)):
        raise NotNativeError(_OTHER_STEPS)
    return labels, centres, steps


def _require_same_lloyd(X: Csr | Array, threads: int) -> None:
    if not sp.issparse(X):
        raise NotNativeError(NOT_SPARSE)
    if not _lloyd_agrees(min(threads, 2)):
        raise NotNativeError(_OTHER_STEPS)


@cache
def _lloyd_agrees(threads: int) -> bool:
    """Whether both find the very same centres. Fused multiplying would change them."""
    cells = np.random.default_rng(0).choice([0, 0, 0.7, 1.9], (600, 5))
    problem = sp.csr_array(cells), 1 + np.arange(600) / 7, cells[:3]
    ours = _lloyd(*problem, 1, 0, threads)[1]
    return bool(np.array_equal(ours, internals.lloyd_step(*problem, threads)))


def factorize(_: object, __: str, /, X: Csr, *rest: object, **named: object) -> Native | Declined:
    """Run scikit-learn's coordinate descent, with the core's pass over each factor.

    It changes the factors and the random generator, so the original cannot follow an error.
    """
    sides: dict[str, native.FactorRows] = {}
    grams: dict[int, Array] = {}
    copies: dict[int, Array] = {}
    changed: dict[int, Array] = {}

    def improve(side: Csr, factor: Array, fixed: Array, *rest: Any) -> float:
        if not copies:
            copies.update({id(array): _on_cache_line(array) for array in (factor, fixed)})
        changed[id(factor)] = factor
        # The second factor is given the transpose, which has the other format.
        if side.format not in sides:
            sides[side.format] = native.FactorRows(as_rows(side.tocsr()))
        return _improve(sides[side.format], grams, copies[id(factor)], copies[id(fixed)], *rest)

    if not sp.issparse(X):
        return Declined(NOT_SPARSE)
    if (descend := internals.descent_with(improve)) is None or not _descent_agrees():
        return Declined(_OTHER_STEPS)
    found = descend(X, *rest, **named)
    for key, factor in changed.items():
        factor[...] = copies[key]
    return Native(found)


def _on_cache_line(array: Array) -> Array:
    """A copy whose rows span as few cache lines as they can. NumPy aligns less strictly."""
    room = np.empty(array.size + 64, array.dtype)
    copy = room[-room.ctypes.data % 64 // room.itemsize :][: array.size].reshape(array.shape)
    copy[...] = array
    return copy


def _improve(
    rows: native.FactorRows, grams: dict[int, Array], factor: Array, fixed: Array, *settings: Any
) -> float:
    """``grams`` keeps the Gram matrix of each factor, by its id, from one pass to the next."""
    (l1, l2, shuffles, random), rank = settings, fixed.shape[1]
    gram = grams.pop(id(fixed)) if id(fixed) in grams else np.dot(fixed.T, fixed)
    # The core's Gram matrix differs from NumPy's by rounding. That would show in single precision
    # or with few rows for each component, and NumPy is as quick for many components.
    new_gram = gram[:0].copy()
    if factor.dtype == np.float64 and rank <= min(64, len(factor) // 32, len(fixed) // 32):
        new_gram = grams[id(factor)] = np.empty_like(gram)
    gram.flat[:: rank + 1] += l2
    order = random.permutation(rank).tolist() if shuffles else range(rank)
    # NumPy subtracts a Python number in the factor's own precision.
    l1 = np.result_type(factor, l1).type(l1)
    return native.improve_factor(
        rows, factor, fixed, (gram, new_gram), l1, order, thread_count(None)
    )


@cache
def _descent_agrees() -> bool:
    cells = np.random.default_rng(0).random((9, 3))
    rows, ours, theirs = sp.csr_array(cells[:3]), cells[3:6].copy(), cells[3:6].copy()
    settings = cells[6:9], 0.1, 0.2, False, None
    size = _improve(native.FactorRows(as_rows(rows)), {}, ours, *settings)
    expected = internals.improve(rows, theirs, *settings)
    return bool(np.isclose(size, expected) and np.allclose(ours, theirs))
