"""What fastbow does in place of ``SVC``'s calls to libsvm. All else stays scikit-learn's."""

import sys
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import ddot
from sklearn.svm import SVC

from fastbow.acceleration.patches import declining
from fastbow.core import native
from fastbow.core.csr import NOT_SPARSE, Rows, as_rows, plain, require_sparse, sparse_if_mostly_zero
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr, Floats
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import shallow_copy, sparse_container

_UNFIT = "a row has a column twice, or its values are too large for the kernel"
_STEEP = "the scores are so alike that their last bits decide the probabilities"
_STEEPEST = 1e4


def _sparse(X: Csr | Array) -> Csr:
    if (rows := X if sp.issparse(X) else sparse_if_mostly_zero(X)) is None:
        raise NotNativeError(NOT_SPARSE)
    return rows


def _narrowed(*matrices: Csr) -> list[Rows]:
    """The core has a table with a place for each column, so wide rows lose the unused ones."""
    sides = list(map(as_rows, matrices))
    if sides[0].width <= 2**16 + 16 * sum(len(side.columns) for side in sides):
        return sides
    used = np.unique(np.concatenate([side.columns for side in sides]))
    columns = (used.searchsorted(side.columns).astype(np.int32) for side in sides)
    return [replace(side, columns=next(columns), width=len(used)) for side in sides]


def _kernel(model: SVC) -> tuple[str, float, float, int]:
    if model.kernel not in ("linear", "poly", "rbf", "sigmoid"):
        raise NotNativeError("the kernel is precomputed or a function")
    return model.kernel, internals.libsvm_part(model, "gamma"), model.coef0, model.degree


@declining
def fit(_: type, __: str, /, model: SVC, X: Csr | Array, *rest: Any, random_seed: int) -> None:
    require_sparse(X)
    if model.verbose:
        raise NotNativeError("verbose asks for libsvm's log")
    if not _agrees_with_scikit_learn():
        raise NotNativeError("this scikit-learn's libsvm takes other steps")
    _fit(model, X, *rest[:2], seed=random_seed)


def _fit(model: SVC, X: Csr | Array, y: Floats, row_weights: Floats, *, seed: int) -> None:
    kernel, rows, labels = _kernel(model), _sparse(X), y.astype(np.intp)
    if is_sparse := sp.issparse(X):
        # scikit-learn does this to the user's matrix, and later results can depend on it.
        rows.sort_indices()
    row_weights = row_weights if len(row_weights) else np.ones(len(y))
    # libsvm leaves out rows without weight, and then numbers the support vectors among the rest.
    places = np.argsort(labels[kept := np.flatnonzero(row_weights > 0)], kind="stable")
    order = kept[places]
    sizes = np.bincount(labels[order], minlength=len(model.classes_))
    costs = row_weights[order] * (model.C * model.class_weight_)[labels[order]]
    if not (sizes.all() and np.all((costs > 0) & (costs < np.inf))):
        raise NotNativeError("a class has no weight, or a weight is infinite")
    draws = None
    if internals.fits_probabilities(model):
        # The folds of each pair of classes are shuffled by a Mersenne twister that starts afresh.
        draws = np.random.RandomState(seed).randint(2**32, size=2 * len(y) + 64, dtype=np.uint32)
    steps = sys.maxsize if model.max_iter == -1 else model.max_iter
    found = native.fit_kernel_svm(
        _narrowed(rows[order])[0],
        kernel,
        sizes.tolist(),
        costs,
        # The last bit of a norm can break a tie, and libsvm has BLAS compute those of dense rows.
        squares=None if is_sparse else np.array([ddot(X[row], X[row]) for row in order]),
        limits=(model.tol, steps, int(min(model.cache_size * 2**20, sys.maxsize))),
        shrinks=bool(model.shrinking),
        draws=draws,
        threads=thread_count(None),
    )
    if found is None:
        raise NotNativeError(_UNFIT)
    weights, intercepts, iterations, sigmoids, is_cut_short = found
    is_support = (weights := weights.reshape(-1, len(order))).any(axis=0)
    if not is_support.any():
        raise NotNativeError("there are no support vectors")
    weights, vectors = plain(weights[:, is_support], np.float64), X[order[is_support]]
    slopes, offsets = np.reshape(sigmoids, (-1, 2)).T.copy()
    if not np.all(np.abs(slopes) <= _STEEPEST):
        raise NotNativeError(_STEEP)
    if is_sparse:
        # Every weight is stored, zero or not.
        starts = np.arange(0, weights.size + 1, weights.shape[1])
        cells = weights.reshape(-1), np.arange(weights.size) % weights.shape[1], starts
        weights, vectors = sparse_container()(cells, weights.shape), sparse_container()(vectors)
    model.support_, model.support_vectors_ = places[is_support].astype(np.int32), vectors
    model.dual_coef_, model.intercept_ = weights, np.array(intercepts)
    model.fit_status_ = int(is_cut_short)
    counts = np.bincount(labels[order[is_support]], minlength=len(sizes)).astype(np.int32)
    internals.end_libsvm_fit(model, counts, slopes, offsets, np.array(iterations, np.intc))


@declining
def answer(owner: type, name: str, /, model: SVC, X: Csr | Array) -> Floats:
    """The classes' numbers, the scores or the probabilities, as the method's name asks."""
    require_sparse(X)
    if sp.issparse(X) and X.shape[0] == 1:
        raise NotNativeError("libsvm is as quick for one row")
    kernel, rows, vectors = _kernel(model), _sparse(X), _sparse(model.support_vectors_)
    sizes, weights, intercepts, *sigmoids = (
        internals.libsvm_part(model, part)
        for part in ("sizes", "weights", "intercepts", "slopes", "offsets")
    )
    weights = (weights.data if sp.issparse(weights) else weights).reshape(-1)
    votes, has_chances = name.endswith("predict"), name.endswith("proba")
    if has_chances and np.any(np.abs(sigmoids[0]) > _STEEPEST):
        raise NotNativeError(_STEEP)
    if model.kernel == "linear" and len(sizes) == 2 and _is_worth_summing(rows, vectors, weights):
        vectors, sizes, weights = sp.csr_array([weights @ vectors]), [1, 0], np.ones(1)
    queries, support = _narrowed(rows, vectors)
    machine, chances = (support, list(sizes), weights, intercepts), tuple(sigmoids)
    answers = native.kernel_svm_answers(
        queries, kernel, machine, chances if has_chances else None, votes, thread_count(None)
    )
    if answers is None:
        raise NotNativeError(_UNFIT)
    table = answers.reshape(X.shape[0], -1)
    # Where rounding could turn a vote, libsvm's own rounding decides.
    if len(close := np.flatnonzero(np.isnan(table[:, 0]))):
        table[close] = getattr(owner, name)(model, X[close]).reshape(len(close), -1)
    return answers if votes else table


def _is_worth_summing(rows: Csr, vectors: Csr, weights: Floats) -> bool:
    """Whether one dense sum of the vectors saves time, and rounds to far less than 1e-6."""
    if rows.shape[0] * vectors.nnz < 100 * vectors.shape[1]:
        return False
    largest = np.abs(rows.data).max(initial=0) * np.abs(vectors.data).max(initial=0)
    return bool(largest * np.abs(weights).sum() < 1e7)


@cache
def _agrees_with_scikit_learn() -> bool:
    """Whether both take the very same steps on a few rows. Fused multiplying would change them."""
    rows = sp.csr_array(np.random.default_rng(0).choice([0, 0, 0.7, 1.9], (30, 5)))
    labels, weights = np.arange(30.0) % 3, 1 + np.arange(30) / 7
    theirs = SVC(C=9, random_state=0).fit(rows, labels, weights)
    _fit(ours := shallow_copy(theirs), rows, labels, weights, seed=0)
    return bool(np.array_equal(ours.dual_coef_.toarray(), theirs.dual_coef_.toarray()))
