"""What fastbow does in place of scikit-learn's pairwise functions and its search for neighbours.

scikit-learn gives all of a query's distances to NumPy's ``argpartition``, whose choice among ties
depends on every one of them, and on the processor. So fastbow searches for one neighbour more than
was asked for. If any two are tied, it computes all of that query's distances, to the last bit, and
has scikit-learn's own code choose from them.

``sklearn.neighbors`` is slow to import, so only the functions for neighbours import it.
"""

import inspect
import traceback
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import check_pairwise_arrays
from sklearn.utils.validation import validate_data

from fastbow.acceleration.patches import declining
from fastbow.core import search
from fastbow.core.csr import check_structure
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr, MatrixLike
from fastbow.errors import NotNativeError
from fastbow.similarity.pairwise import compared
from fastbow.sklearn_compat import internals

#: Each query's distances to its neighbours, and their rows.
Neighbors = tuple[Array, Array]


@declining
def compare(
    _: object, name: str, /, X: MatrixLike, Y: MatrixLike | None = None, *rest: Any, **named: Any
) -> object:
    is_sparse = sp.issparse(X) and (Y is None or sp.issparse(Y))
    # Neighbours and clusters can turn on the last bit of a distance, which BLAS rounds its own way.
    if not is_sparse and _caller().startswith("sklearn."):
        raise NotNativeError("the rows are dense, and BLAS's rounding may decide a model's ties")
    if is_sparse and not named.get("dense_output", rest[0] if rest else True):
        raise NotNativeError("a sparse result must have SciPy's order of cells")
    if (results := compared(name, X, Y, *rest, **named)) is None:
        raise NotNativeError("the rows are dense, and are short or not mostly zeros")
    return results


def _caller() -> str:
    """The module that called the pairwise function, past the wrappers that are around it."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        module: str = frame.f_globals.get("__name__") or ""
        if not module.startswith(("fastbow.", "sklearn.utils.")):
            return module
    return ""


@declining
def kneighbors(
    owner: type,
    _: str,
    model: BaseEstimator,
    X: MatrixLike | None = None,
    n_neighbors: int | None = None,
    return_distance: bool = True,
) -> Array | Neighbors:
    from fastbow.classifiers.neighbors import searches_natively

    # For "l2", scikit-learn has another formula, and another way of choosing.
    if not searches_natively(model) or model.effective_metric_ == "l2":
        raise NotNativeError("the metric is not cosine or Euclidean, or the model has a tree")
    if internals.neighbor_chooser(type(model)) is not internals.neighbor_chooser(owner):
        raise NotNativeError("the choice of neighbours is overridden")
    count = model.n_neighbors if n_neighbors is None else n_neighbors
    if not isinstance(count, Integral) or not 0 < int(count) <= model.n_samples_fit_ - (X is None):
        raise NotNativeError("n_neighbors is out of range")
    train, metric = internals.training_set(model)[0], model.effective_metric_
    # This comes before the checks of X, so that a declined call does not pay for them twice.
    if not sp.issparse(train) or not (X is None or sp.issparse(X)):
        _require_exact_sums(metric, train)
    if not _agrees_with_scikit_learn(metric, train.dtype, sp.issparse(train)):
        raise NotNativeError("this scikit-learn rounds distances or breaks ties in another way")
    distances, indices = _neighbors(model, X, int(count))
    return (distances, indices) if return_distance else indices


def _require_exact_sums(metric: str, *matrices: Csr | Array) -> None:
    """BLAS rounds a dense sum by its place in the matrix, so only exact ones can be matched."""
    for matrix in matrices:
        is_exact = metric == "euclidean" and matrix.dtype.kind in "biu"
        if is_exact and sp.issparse(matrix):
            largest = np.abs(matrix.data, dtype=np.float64).max(initial=0)
            is_exact = largest**2 * matrix.shape[1] < 2**51
        if not is_exact:
            raise NotNativeError("the rows are dense, and BLAS's rounding would decide their ties")


def _neighbors(model: BaseEstimator, X: MatrixLike | None, count: int) -> Neighbors:
    train = internals.training_set(model)[0]
    if X is not None:
        # A CSR matrix is not converted, so its structure can be checked when it is read.
        if getattr(X, "format", None) != "csr":
            check_structure(X)
        return _nearest(model, validate_data(model, X, accept_sparse="csr", reset=False), count)
    distances, indices = _nearest(model, train, count + 1)
    # A row is not its own neighbour. If its copies have crowded it out, the first of them goes.
    is_kept = np.arange(count + 1) != (np.arange(len(indices)) == indices.T).argmax(0)[:, None]
    return distances[is_kept].reshape(-1, count), indices[is_kept].reshape(-1, count)


def _nearest(model: BaseEstimator, queries: Csr | Array, count: int) -> Neighbors:
    from fastbow.classifiers.neighbors import METRICS

    train, metric = internals.training_set(model)[0], model.effective_metric_
    threads, is_self_zero = thread_count(model.n_jobs), queries is train and _zeroes_diagonal(model)
    has_dense_side = not (sp.issparse(queries) and sp.issparse(train))
    if has_dense_side:
        _require_exact_sums(metric, queries)
    if (sides := search.sparse_sides(queries, train, threads)) is None:
        raise NotNativeError("the rows are dense, and are short or not mostly zeros")
    if has_dense_side:
        _require_exact_sums(metric, *sides)

    def chosen(numbers: Array, distances: Array) -> Neighbors:
        if is_self_zero:
            distances[np.arange(len(numbers)), numbers] = 0
        return internals.neighbor_chooser(type(model))(model, distances, 0, count, True)

    numbers = np.arange(queries.shape[0])
    if (every := search.in_one_pass(*sides, METRICS[metric], threads)) is not None:
        return chosen(numbers, every)
    for side in sides:
        check_structure(side)
    left, right = check_pairwise_arrays(*sides)
    pair = search.pair(left, right, METRICS[metric], threads)
    distances, indices = pair.nearest(min(count + 1, train.shape[0]))
    is_tied = (distances[:, 1:] == distances[:, :-1]).any(axis=1)
    if is_self_zero:
        is_tied |= indices[:, 0] != numbers
        distances[:, 0] = 0
    distances, indices = distances[:, :count].copy(), indices[:, :count].copy()
    distances = np.sqrt(distances) if metric == "euclidean" else distances

    def choose_again(numbers: Array, every: Array) -> None:
        distances[numbers], indices[numbers] = chosen(numbers, every)

    pair.compare_in_chunks(numbers[is_tied], choose_again)
    return distances, indices


def _zeroes_diagonal(model: BaseEstimator) -> bool:
    """Whether scikit-learn sets a training row's distance from itself to exactly 0.

    For cosines, it does so only if it has not split the rows into chunks or among jobs.
    """
    is_one_chunk = 8 * model.n_samples_fit_**2 <= get_config()["working_memory"] * 2**20
    is_whole = is_one_chunk and effective_n_jobs(model.n_jobs) == 1
    return is_whole or model.effective_metric_ == "euclidean"


@cache
def _agrees_with_scikit_learn(metric: str, dtype: np.dtype, is_sparse: bool) -> bool:
    """Whether both give the same bits for a few rows with many ties, copies and empty rows."""
    from sklearn.neighbors import NearestNeighbors

    rows = np.zeros((80, search.NARROWEST_DENSE))
    rows[:, :6] = np.random.default_rng(0).choice([0, 0, 0, 1.1, 3.7], (len(rows), 6))
    rows = sp.csr_array(rows.astype(dtype)) if is_sparse else rows.astype(dtype)
    model = NearestNeighbors(metric=metric).fit(rows)
    return all(
        all(map(np.array_equal, _neighbors(model, X, 5), model.kneighbors(X, 5)))
        for X in (None, rows[:9])
    )
