"""Classifying by the nearest training rows."""

from collections.abc import Callable
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import check_pairwise_arrays
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fastbow.core import search
from fastbow.core.csr import check_structure
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import draft_of
from fastbow.sklearn_compat.options import HasOptions, option, store_parameters

METRICS = {"cosine": "cosine_distance", "euclidean": "squared_distance", "l2": "squared_distance"}


@internals.accepts(neighbors.KNeighborsClassifier, progress=["boolean"])
class KNeighborsClassifier(HasOptions, neighbors.KNeighborsClassifier):
    """Give each row the labels that most of its nearest training rows have.

    It has every parameter, method and attribute of
    :class:`sklearn.neighbors.KNeighborsClassifier`, and ``progress``. Cosine and Euclidean
    distances are searched in Rust if the rows are sparse, or are long and mostly zeros. There,
    tied neighbours come in index order and ``n_jobs=None`` is every core. Other metrics and other
    dense data go to scikit-learn.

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
        if not searches_natively(self):
            check_structure(X)
            return super().kneighbors(X, n_neighbors, return_distance)
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(count, Integral):
            raise TypeError(f"n_neighbors does not take {type(count)} value, enter integer value")
        if not 0 < (count := int(count)) <= self.n_samples_fit_ - (X is None):
            # scikit-learn raises its own error for a number that is out of range.
            return super().kneighbors(X, count, return_distance)
        train, threads = internals.training_set(self)[0], thread_count(self.n_jobs)
        if (sides := search.sparse_sides(train if X is None else X, train, threads)) is None:
            check_structure(X)
            return super().kneighbors(X, count, return_distance)
        metric, progress, every = METRICS[self.effective_metric_], option(self, "progress"), None
        if X is not None:
            check_structure(X)
            sides = check_array(sides[0], "csr", estimator=self, input_name="X"), sides[1]
            validate_data(self, X, skip_check_array=True, reset=False)
            every = None if progress else search.in_one_pass(*sides, metric, threads)
        if every is None:
            queries, rows = check_pairwise_arrays(*sides)
            pair = search.pair(queries, rows, metric, threads)
            distances, indices = pair.nearest(count, is_self_join=X is None, progress=progress)
        else:
            indices = _least_in_index_order(every, count)
            distances = np.take_along_axis(every, indices, axis=1)
        if not return_distance:
            return indices
        return np.sqrt(distances) if metric == "squared_distance" else distances, indices

    def predict(self, X: MatrixLike) -> Array:
        """The label with the most votes for each output; of tied ones, the first in order."""
        if not searches_natively(self):
            check_structure(X)
            return super().predict(X)
        votes = self._tally_votes(X)
        if not self.outputs_2d_:
            return self.classes_[votes[0].argmax(axis=1)]
        winners = zip(self.classes_, votes, strict=True)
        return np.stack([classes[tally.argmax(axis=1)] for classes, tally in winners], axis=1)

    def predict_proba(self, X: MatrixLike) -> Array | list[Array]:
        """Each class's share of the votes; with several outputs, a list of such arrays."""
        if not searches_natively(self):
            check_structure(X)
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
            raise ValueError(
                # The first two sentences are scikit-learn's, as programs may match on them.
                "All neighbors of some sample is getting zero weights. Please modify 'weights' to "
                "avoid this case if you are using a user-defined function. "
                f"The first such sample is in row {row}."
            )
        labels = internals.training_set(self)[1].reshape(self.n_samples_fit_, -1)
        rows, tallies = np.arange(len(indices))[:, np.newaxis], []
        for output, classes in enumerate(self.classes_ if self.outputs_2d_ else [self.classes_]):
            cells = rows * len(classes) + labels[indices, output]
            tally = np.bincount(cells.ravel(), weights.ravel(), len(rows) * len(classes))
            tallies.append(tally.reshape(len(rows), -1))
        return tallies


def _least_in_index_order(distances: Array, count: int) -> Array:
    """The columns of the ``count`` least in each row, the least first."""
    highest = np.partition(distances, count - 1, axis=1)[:, count - 1 : count]
    rows, columns = np.nonzero(distances <= highest)
    columns = columns[np.lexsort((distances[rows, columns], rows))]
    return columns[rows.searchsorted(np.arange(len(distances)))[:, np.newaxis] + np.arange(count)]


def searches_natively(model: BaseEstimator) -> bool:
    """Whether the core has the metric of ``model``, which may be any that finds neighbours."""
    check_is_fitted(model)
    return (
        internals.searches_by_brute_force(model)
        and isinstance(model.effective_metric_, str)
        and model.effective_metric_ in METRICS
        and not model.effective_metric_params_
    )
