"""Searching raw text."""

from collections.abc import Sized
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fastbow.adapter.fitted_state import FittedAttribute, StateOwner, state_of, swap_state
from fastbow.adapter.options import option, store_parameters
from fastbow.analysis.reader import advises_on_missing
from fastbow.engine.threads import thread_count
from fastbow.labels.targets import require_ordered
from fastbow.similarity.top_k import checked_k, checked_threshold, float_rows
from fastbow.sparse.search import Index
from fastbow.state.base import State
from fastbow.vectorizers.analysis import AnalysisMixin
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.tfidf import TfidfTransformer, TfidfVectorizer


@dataclass(frozen=True)
class _IndexedTexts(State):
    vectorizer: Any = None
    documents: int | None = None
    index: Index | None = None

    KEYS = ("vectorizer_", "n_documents_", "_index")


class SimilarityIndex(StateOwner):
    """An inverted index of texts, for finding similar ones and near-duplicates.

    Scores are cosines, found exactly, with the ties and tolerance of :func:`top_k`. If the
    vectorizer has ``tf_scheme="bm25"``, they are BM25 scores: the sum of a text's weights,
    without ``norm``, over the terms of the query.

    Parameters
    ----------
    vectorizer : vectorizer, default=None
        Turns text into rows. A copy of it is fitted. ``None`` is ``TfidfVectorizer()``.
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use. It holds for
        the vectorizer too, unless that has an ``n_jobs`` of its own.
    progress : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    vectorizer_ : vectorizer
        The fitted copy.
    n_documents_ : int
        How many texts are indexed.

    Examples
    --------
    >>> index = SimilarityIndex().fit(["red kite", "grey heron", "a red, red kite"])
    >>> indices, scores = index.search(["heron", "kite"])
    >>> [found.tolist() for found in indices]
    [[1], [0, 2]]
    >>> index.duplicates(0.9)
    [[0, 2]]
    """

    _empty_state = _IndexedTexts()
    vectorizer_ = FittedAttribute("vectorizer")
    n_documents_ = FittedAttribute("documents")

    def __init__(
        self, vectorizer: Any = None, *, n_jobs: int | None = None, progress: bool = False
    ) -> None:
        store_parameters(locals())

    @advises_on_missing('pass vectorizer=TfidfVectorizer(missing="empty")')
    def fit(self, texts: Any, y: Any = None) -> Self:
        """Fit the vectorizer, and index the texts by their position."""
        require_ordered(texts, "texts", allows_set=True)
        threads = thread_count(self.n_jobs)
        if self.vectorizer is None:
            vectorizer = TfidfVectorizer(n_jobs=self.n_jobs, progress=self.progress)
        else:
            vectorizer = clone(self.vectorizer)
            # Only fastbow's parts get n_jobs, because in scikit-learn's it starts processes.
            for part in (vectorizer, *vectorizer.get_params().values()):
                if isinstance(part, AnalysisMixin | TfidfTransformer) and part.n_jobs is None:
                    part.n_jobs = self.n_jobs
        is_bm25 = (
            isinstance(vectorizer, TfidfVectorizer) and option(vectorizer, "tf_scheme") == "bm25"
        )
        if is_bm25:
            vectorizer.set_params(norm=None)
        rows = float_rows(vectorizer.fit_transform(texts), "The vectorizer's output")
        index = Index(rows, "dot" if is_bm25 else "cosine", threads)
        swap_state(self, _IndexedTexts(vectorizer, rows.shape[0], index))
        return self

    @advises_on_missing('call vectorizer_.set_params(missing="empty")')
    def search(
        self, queries: Any, k: int | None = 10, threshold: float | None = None
    ) -> tuple[Any, Any]:
        """Find the indexed texts that are most like each query.

        Returns ``indices, scores``: two lists with an array for each query, best first. An
        array is shorter than ``k`` if fewer texts share a term with the query or reach
        ``threshold``. For a single string, the two arrays themselves are returned.
        """
        vectorizer, index = self._fitted_parts()
        most = checked_k(k, threshold)
        if isinstance(queries, str):
            indices, scores = self.search([queries], k, threshold)
            return indices[0], scores[0]
        require_ordered(queries, "queries", allows_set=True)
        if isinstance(queries, Sized) and not len(queries):
            return [], []
        lowest = checked_threshold(threshold)
        if index.metric.name == "dot":
            # The indexed rows hold the BM25 weights, so a query needs only its counts.
            rows = CountVectorizer.transform(vectorizer, queries)
        else:
            rows = vectorizer.transform(queries)
        rows = float_rows(rows, "The queries' rows", index.dtype)
        if rows.shape[1] != index.shape[1]:
            raise ValueError("The vectorizer has changed since the index was fitted.")
        scores, indices, offsets = index.best_matches(
            rows, thread_count(self.n_jobs), self.progress, most=most, threshold=lowest
        )
        return _split(indices.astype(np.intp), offsets), _split(scores, offsets)

    def duplicates(self, threshold: float) -> list[list[int]]:
        """Group the texts that are joined by a chain of cosines of at least ``threshold``.

        Each group has two or more indices, in order, and groups are in order of their first.
        A text with no terms is in no group.
        """
        _, index = self._fitted_parts()
        lowest = checked_threshold(threshold)
        if threshold is None or not 0 < threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {threshold!r}.")
        groups = index.components(lowest, thread_count(self.n_jobs), self.progress)
        sizes = np.bincount(groups)
        members = np.flatnonzero(sizes[groups] > 1)
        members = members[np.argsort(groups[members], kind="stable")]
        return _split(members.tolist(), np.cumsum([0, *sizes[sizes > 1]]))

    def __sklearn_is_fitted__(self) -> bool:
        return state_of(self).index is not None

    def _fitted_parts(self) -> tuple[Any, Index]:
        if (state := state_of(self)).index is None:
            raise NotFittedError("This SimilarityIndex is not fitted yet. Call fit(texts) first.")
        return state.vectorizer, state.index

    def _restore_state(self, stored: dict[str, Any]) -> State:
        vectorizer, documents, index = map(stored.get, _IndexedTexts.KEYS)
        return _IndexedTexts(vectorizer, documents, index and Index.from_state(index))


def _split(items: Any, offsets: NDArray[np.int64]) -> list[Any]:
    return [items[start:end] for start, end in pairwise(offsets.tolist())]
