"""Similarities and distances between all pairs of rows.

Two sparse inputs are computed in Rust. Dense input goes to scikit-learn, where BLAS is faster.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.metrics import pairwise
from sklearn.utils import check_array

from fastbow.core import search
from fastbow.core.csr import check_structure, from_parts, plain
from fastbow.core.threads import thread_count
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container


def _are_sparse(X: Any, Y: Any) -> bool:
    check_structure(X)
    check_structure(Y)
    return sp.issparse(X) and (Y is None or sp.issparse(Y))


@internals.checks_arguments_like(pairwise.cosine_similarity)
def cosine_similarity(
    X: Any, Y: Any = None, dense_output: bool = True, *, n_jobs: int | None = None
) -> Any:
    """The cosine of every row of ``X`` with every row of ``Y``, which defaults to ``X``.

    >>> from scipy.sparse import csr_array
    >>> cosine_similarity(csr_array([[3, 4], [0, 2], [0, 0]])).tolist()
    [[1.0, 0.8, 0.0], [0.8, 1.0, 0.0], [0.0, 0.0, 0.0]]
    """
    if not _are_sparse(X, Y):
        return pairwise.cosine_similarity(X, Y, dense_output)
    X, Y = pairwise.check_pairwise_arrays(X, Y)
    # The "cosine" metric clips at 1 and scikit-learn does not, so this takes plain dot products.
    pair = search.pair(X, Y, "cosine", thread_count(n_jobs))._replace(metric=search.Metric("dot"))
    if dense_output:
        return pair.compare_all()
    return from_parts(pair.best_matches(), Y.shape[0], sparse_container(X))


@internals.checks_arguments_like(pairwise.cosine_distances)
def cosine_distances(X: Any, Y: Any = None, *, n_jobs: int | None = None) -> NDArray[Any]:
    """One minus :func:`cosine_similarity`, kept between 0 and 2.

    >>> from scipy.sparse import csr_array
    >>> cosine_distances(csr_array([[1, 0]]), csr_array([[5, 0], [0, 1], [-1, 0]])).tolist()
    [[0.0, 1.0, 2.0]]
    """
    if not _are_sparse(X, Y):
        return pairwise.cosine_distances(X, Y)
    X, Y = pairwise.check_pairwise_arrays(X, Y)
    distances = search.pair(X, Y, "cosine_distance", thread_count(n_jobs)).compare_all()
    if Y is X:
        np.fill_diagonal(distances, 0)
    return distances


@internals.checks_arguments_like(pairwise.linear_kernel)
def linear_kernel(
    X: Any, Y: Any = None, dense_output: bool = True, *, n_jobs: int | None = None
) -> Any:
    """The dot product of every row of ``X`` with every row of ``Y``, which defaults to ``X``.

    >>> from scipy.sparse import csr_array
    >>> linear_kernel(csr_array([[1, 2], [0, 3]])).tolist()
    [[5.0, 6.0], [6.0, 9.0]]
    """
    if not _are_sparse(X, Y):
        return pairwise.linear_kernel(X, Y, dense_output)
    X, Y = pairwise.check_pairwise_arrays(X, Y)
    pair = search.pair(X, Y, "dot", thread_count(n_jobs))
    if dense_output:
        return pair.compare_all()
    return from_parts(pair.best_matches(), Y.shape[0], type(X))


@internals.checks_arguments_like(pairwise.euclidean_distances)
def euclidean_distances(
    X: Any,
    Y: Any = None,
    *,
    Y_norm_squared: Any = None,
    squared: bool = False,
    X_norm_squared: Any = None,
    n_jobs: int | None = None,
) -> NDArray[Any]:
    """The distance from every row of ``X`` to every row of ``Y``, which defaults to ``X``.

    >>> from scipy.sparse import csr_array
    >>> euclidean_distances(csr_array([[3, 0], [0, 4]])).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    if not _are_sparse(X, Y):
        return pairwise.euclidean_distances(
            X, Y, Y_norm_squared=Y_norm_squared, squared=squared, X_norm_squared=X_norm_squared
        )
    X, Y = pairwise.check_pairwise_arrays(X, Y)
    left, right = _given_norms(X_norm_squared, X, "X"), _given_norms(Y_norm_squared, Y, "Y")
    norms = (left, left if Y is X else right)
    pair = search.pair(X, Y, "squared_distance", thread_count(n_jobs), norms)
    distances = pair.compare_all(takes_root=not squared)
    if Y is X:
        np.fill_diagonal(distances, 0)
    return distances


def _given_norms(norms: Any, matrix: Any, name: str) -> NDArray[np.float64] | None:
    if norms is None:
        return None
    norms, height = check_array(norms, ensure_2d=False), matrix.shape[0]
    if norms.shape not in ((height,), (1, height), (height, 1)):
        raise ValueError(
            f"Incompatible dimensions for {name} of shape {matrix.shape} "
            f"and {name}_norm_squared of shape {norms.shape}."
        )
    # As in scikit-learn, float32 norms are too coarse to use.
    return None if norms.dtype == np.float32 else plain(norms.ravel(), np.float64)
