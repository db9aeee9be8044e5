"""Comparing the rows of matrices: all pairs of them, or each row's best matches.

Sparse input is computed in Rust, as is dense input that is mostly zeros. For all pairs, other dense
input goes to scikit-learn, where BLAS is faster.
"""

from numbers import Integral

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, DTypeLike
from sklearn.metrics import pairwise
from sklearn.utils import check_array

from fastbow.core import search
from fastbow.core.csr import check_structure, from_parts, plain, stored_values
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr, Floats, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container

_METRICS = {
    "cosine_similarity": "cosine_unclipped",
    "cosine_distances": "cosine_distance",
    "linear_kernel": "dot",
    "euclidean_distances": "squared_distance",
}


def top_k(
    A: MatrixLike,
    B: MatrixLike | None = None,
    k: int | None = 10,
    *,
    threshold: float | None = None,
    metric: str = "cosine",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Csr:
    """Find, exactly, the rows of ``B`` that are most like each row of ``A``.

    Parameters
    ----------
    A, B : sparse matrices of the same width
        Without ``B``, ``A`` is joined with itself, and no row matches its own index.
    k : int or None, default=10
        The most matches to keep for a row. Ties go to the lower index. ``None`` keeps every
        match that reaches ``threshold``.
    threshold : float, default=None
        The lowest score to keep. So that rounding loses no pair, a score may fall short by a
        share of 1e-12 (float32: 1e-6), or by one epsilon for each term of a longer row.
    metric : {"cosine", "dot"}, default="cosine"
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    CSR matrix of shape (rows of A, rows of B)
        The kept scores, none of them zero, with each row sorted by column. It is float32 if
        both inputs are, and otherwise float64.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> top_k(csr_array([[3, 4], [0, 2], [1, 0]]), k=1).toarray().tolist()
    [[0.0, 0.8, 0.0], [0.8, 0.0, 0.0], [0.6, 0.0, 0.0]]
    """
    if metric not in ("cosine", "dot"):
        raise ValueError(f'metric must be "cosine" or "dot", not {metric!r}.')
    if isinstance(B, Integral):
        raise ValueError(f"The second argument is the matrix B. For {B} matches, pass k={B}.")
    (most, lowest), threads = search.checked_limits(k, threshold), thread_count(n_jobs)
    left = float_rows(A, "A")
    right = left if B is None or B is A else float_rows(B, "B")
    if left.shape[1] != right.shape[1]:
        raise ValueError(
            f"A has {left.shape[1]} columns and B has {right.shape[1]}. "
            "Both must come from the same fitted vectorizer."
        )
    if left.dtype != right.dtype:
        left, right = (side.astype(np.float64, copy=False) for side in (left, right))
    parts = search.pair(left, right, metric, threads).best_matches(
        most=most, threshold=lowest, is_self_join=B is None, progress=progress
    )
    return from_parts(parts, right.shape[0], sparse_container())


def float_rows(given: MatrixLike, name: str, dtype: DTypeLike | None = None) -> Csr:
    """Return finite CSR with sorted rows and no repeated cell, leaving ``given`` unchanged."""
    check_structure(given)
    matrix: Csr = given if sp.issparse(given) else np.asarray(given)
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


def compared(
    name: str,
    /,
    X: MatrixLike,
    Y: MatrixLike | None = None,
    dense_output: bool = True,
    *,
    squared: bool = False,
    X_norm_squared: ArrayLike | None = None,
    Y_norm_squared: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Array | Csr | None:
    """What scikit-learn's function ``name`` returns, or None if the rows are better left to it."""
    Y, metric, threads = X if Y is None else Y, _METRICS[name], thread_count(n_jobs)
    is_dense = dense_output or not (sp.issparse(X) and sp.issparse(Y))
    takes_root, results = metric == "squared_distance" and not squared, None
    sides = search.sparse_sides(X, Y, threads)
    if sides and is_dense and X_norm_squared is None and Y_norm_squared is None:
        results = search.in_one_pass(*sides, metric, threads, takes_root=takes_root)
    if results is None:
        check_structure(X)
        check_structure(Y)
        if not sides:
            return None
        left, right = pairwise.check_pairwise_arrays(*sides)
        norms = _given_norms(X_norm_squared, left, "X"), _given_norms(Y_norm_squared, right, "Y")
        pair = search.pair(left, right, metric, threads, (norms[0],) * 2 if Y is X else norms)
        if not is_dense:
            container = type(left) if metric == "dot" else sparse_container(left)
            return from_parts(pair.best_matches(), pair.rows.height, container)
        results = pair.compare_all(takes_root=takes_root)
    if Y is X and metric.endswith("distance"):
        np.fill_diagonal(results, 0)
    return results


@internals.checks_arguments_like(pairwise.cosine_similarity)
def cosine_similarity(
    X: MatrixLike,
    Y: MatrixLike | None = None,
    dense_output: bool = True,
    *,
    n_jobs: int | None = None,
) -> Array | Csr:
    """The cosine of every row of ``X`` with every row of ``Y``, which defaults to ``X``.

    >>> from scipy.sparse import csr_array
    >>> cosine_similarity(csr_array([[3, 4], [0, 2], [0, 0]])).tolist()
    [[1.0, 0.8, 0.0], [0.8, 1.0, 0.0], [0.0, 0.0, 0.0]]
    """
    results = compared("cosine_similarity", X, Y, dense_output, n_jobs=n_jobs)
    return pairwise.cosine_similarity(X, Y, dense_output) if results is None else results


@internals.checks_arguments_like(pairwise.cosine_distances)
def cosine_distances(
    X: MatrixLike, Y: MatrixLike | None = None, *, n_jobs: int | None = None
) -> Array:
    """One minus :func:`cosine_similarity`, kept between 0 and 2.

    >>> from scipy.sparse import csr_array
    >>> cosine_distances(csr_array([[1, 0]]), csr_array([[5, 0], [0, 1], [-1, 0]])).tolist()
    [[0.0, 1.0, 2.0]]
    """
    results = compared("cosine_distances", X, Y, n_jobs=n_jobs)
    return pairwise.cosine_distances(X, Y) if results is None else results


@internals.checks_arguments_like(pairwise.linear_kernel)
def linear_kernel(
    X: MatrixLike,
    Y: MatrixLike | None = None,
    dense_output: bool = True,
    *,
    n_jobs: int | None = None,
) -> Array | Csr:
    """The dot product of every row of ``X`` with every row of ``Y``, which defaults to ``X``.

    >>> from scipy.sparse import csr_array
    >>> linear_kernel(csr_array([[1, 2], [0, 3]])).tolist()
    [[5.0, 6.0], [6.0, 9.0]]
    """
    results = compared("linear_kernel", X, Y, dense_output, n_jobs=n_jobs)
    return pairwise.linear_kernel(X, Y, dense_output) if results is None else results


@internals.checks_arguments_like(pairwise.euclidean_distances)
def euclidean_distances(
    X: MatrixLike,
    Y: MatrixLike | None = None,
    *,
    Y_norm_squared: ArrayLike | None = None,
    squared: bool = False,
    X_norm_squared: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The distance from every row of ``X`` to every row of ``Y``, which defaults to ``X``.

    >>> from scipy.sparse import csr_array
    >>> euclidean_distances(csr_array([[3, 0], [0, 4]])).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    norms = {"X_norm_squared": X_norm_squared, "Y_norm_squared": Y_norm_squared}
    results = compared("euclidean_distances", X, Y, True, squared=squared, n_jobs=n_jobs, **norms)
    if results is None:
        return pairwise.euclidean_distances(X, Y, squared=squared, **norms)
    return results


def _given_norms(given: ArrayLike | None, matrix: Csr, name: str) -> Floats | None:
    if given is None:
        return None
    norms, height = check_array(given, ensure_2d=False), matrix.shape[0]
    if norms.shape not in ((height,), (1, height), (height, 1)):
        raise ValueError(
            f"Incompatible dimensions for {name} of shape {matrix.shape} "
            f"and {name}_norm_squared of shape {norms.shape}."
        )
    # As in scikit-learn, float32 norms are too coarse to use.
    return None if norms.dtype == np.float32 else plain(norms.ravel(), np.float64)
