"""Classifying by the nearest training rows."""

from collections.abc import Callable
from numbers import Integral
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import check_pairwise_arrays
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbow.core import search
from fastbow.core.csr import check_structure
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import draft_of
from fastbow.sklearn_compat.options import HasOptions, option, store_parameters

_METRICS = {"cosine": "cosine_distance", "euclidean": "squared_distance", "l2": "squared_distance"}


@internals.accepts(neighbors.KNeighborsClassifier, progress=["boolean"])
class KNeighborsClassifier(HasOptions, neighbors.KNeighborsClassifier):
    """Give each row the labels that most of its nearest training rows have.

    It has every parameter, method and attribute of
    :class:`sklearn.neighbors.KNeighborsClassifier`, and ``progress``. Cosine and Euclidean
    distances between sparse rows are searched in Rust, where tied neighbours come in index
    order and ``n_jobs=None`` is every core. Other metrics and dense data go to scikit-learn.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> model = KNeighborsClassifier(1, metric="cosine")
    >>> model.fit(csr_array([[2, 0], [0, 1]]), ["a", "b"]).predict(csr_array([[1, 5]])).tolist()
    ['b']
    """

    # This default serves subclasses whose constructors set only scikit-learn's parameters.
    progress = False

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[Array], Array] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str | Callable[..., float] = "minkowski",
        metric_params: Attributes | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        store_parameters(locals())
        self.radius = None

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Keep the training rows and their labels."""
        check_structure(X)
        with draft_of(self) as draft:
            super(KNeighborsClassifier, draft).fit(X, y)
        return self

    def kneighbors(
        self,
        X: MatrixLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Array | tuple[Array, Array]:
        """Find each row's nearest training rows; without ``X``, each training row's others."""
        if not searches_natively(self, X):
            return super().kneighbors(X, n_neighbors, return_distance)
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(count, Integral):
            raise TypeError(f"n_neighbors does not take {type(count)} value, enter integer value")
        if not 0 < (count := int(count)) <= self.n_samples_fit_ - (X is None):
            # scikit-learn raises its own error for a number that is out of range.
            return super().kneighbors(X, count, return_distance)
        train, _ = internals.training_set(self)
        queries = train if X is None else validate_data(self, X, accept_sparse="csr", reset=False)
        queries, train = check_pairwise_arrays(queries, train)
        metric = _METRICS[self.effective_metric_]
        pair = search.pair(queries, train, metric, thread_count(self.n_jobs))
        distances, found, _ = pair.best_matches(
            most=count, is_self_join=X is None, best_first=True, progress=option(self, "progress")
        )
        if len(found) != count * queries.shape[0]:
            raise ValueError(f"The values are too large: their distances overflow {train.dtype}.")
        indices = found.astype(np.intp).reshape(-1, count)
        if not return_distance:
            return indices
        distances = distances.astype(train.dtype, copy=False).reshape(-1, count)
        return np.sqrt(distances) if metric == "squared_distance" else distances, indices

    def predict(self, X: MatrixLike) -> Array:
        """The label with the most votes for each output; of tied ones, the first in order."""
        if not searches_natively(self, X):
            return super().predict(X)
        votes = self._tally_votes(X)
        if not self.outputs_2d_:
            return self.classes_[votes[0].argmax(axis=1)]
        winners = zip(self.classes_, votes, strict=True)
        return np.stack([classes[tally.argmax(axis=1)] for classes, tally in winners], axis=1)

    def predict_proba(self, X: MatrixLike) -> Array | list[Array]:
        """Each class's share of the votes; with several outputs, a list of such arrays."""
        if not searches_natively(self, X):
            return super().predict_proba(X)
        shares = [tally / tally.sum(axis=1, keepdims=True) for tally in self._tally_votes(X)]
        return shares if self.outputs_2d_ else shares[0]

    def _tally_votes(self, X: MatrixLike) -> list[Array]:
        """For each output, the weight of each class among each row's neighbours."""
        distances, indices = self.kneighbors(X)
        weights = internals.neighbor_weights(distances, self.weights)
        weights = np.ones(indices.shape) if weights is None else np.asarray(weights, np.float64)
        if not weights.any(axis=1).all():
            row = weights.any(axis=1).argmin()
            raise ValueError(f"All neighbors of the sample in row {row} are getting zero weights.")
        labels = internals.training_set(self)[1].reshape(self.n_samples_fit_, -1)
        rows, tallies = np.arange(len(indices))[:, np.newaxis], []
        for output, classes in enumerate(self.classes_ if self.outputs_2d_ else [self.classes_]):
            cells = rows * len(classes) + labels[indices, output]
            tally = np.bincount(cells.ravel(), weights.ravel(), len(rows) * len(classes))
            tallies.append(tally.reshape(len(rows), -1))
        return tallies


def searches_natively(model: BaseEstimator, X: MatrixLike | None) -> bool:
    """``model`` may be any of scikit-learn's estimators that find neighbours."""
    check_is_fitted(model)
    check_structure(X)
    return (
        sp.issparse(internals.training_set(model)[0])
        and (X is None or sp.issparse(X))
        and isinstance(model.effective_metric_, str)
        and model.effective_metric_ in _METRICS
        and not model.effective_metric_params_
    )
