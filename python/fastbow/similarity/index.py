"""Searching raw text."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from fastbow.analysis.containers import require_ordered
from fastbow.analysis.reader import advises_on_missing
from fastbow.analysis.text_columns import texts_for
from fastbow.core.search import Grouping, checked_limits, cosine_groups
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, Documents, Integers
from fastbow.errors import Parameter, ParameterError
from fastbow.similarity.deduplication import checked_share, grouped_rows, warn_of_long_chains
from fastbow.similarity.indexed_texts import IndexedTexts
from fastbow.similarity.records import Id, arrow_column, id_list, unused_name
from fastbow.sklearn_compat.fitted_state import FittedAttribute, StateOwner, state_of, swap_state
from fastbow.sklearn_compat.options import store_parameters
from fastbow.vectorizers.analysis import AnalysisMixin
from fastbow.vectorizers.count import is_bm25
from fastbow.vectorizers.tfidf import TfidfTransformer, TfidfVectorizer

_reads_texts = advises_on_missing('call vectorizer_.set_params(missing="empty")')


class SimilarityIndex(StateOwner):
    """An inverted index of texts, for finding similar ones and near-duplicates.

    Scores are cosines, found exactly, with the ties and tolerance of :func:`top_k`. If the
    vectorizer has ``tf_scheme="bm25"``, they are BM25 scores: the sum of a text's weights,
    without ``norm``, over the terms of the query. After any ``add`` and ``remove``, they are
    those of a fresh fit on the texts that are left.

    Like a dict, an index has a ``len``, iterates over its ids, and answers ``id in index``.
    ``index[id]`` is that text's metadata.

    Parameters
    ----------
    vectorizer : vectorizer, default=None
        Turns text into rows. A copy of it is fitted. ``None`` is
        ``TfidfVectorizer(tokenizer="standard")``, which finds words of any length and script.
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use. It holds for
        the vectorizer too, unless that has an ``n_jobs`` of its own.
    progress : bool, default=False
        Whether to show progress bars.
    text_columns : column name, or list of them, default=None
        With it, a table may stand in for texts or queries. These columns are read as one.

    Attributes
    ----------
    vectorizer_ : vectorizer
        The fitted copy. Each change replaces it by one that is fitted on the live texts.
    n_documents_ : int
        How many texts are indexed.

    Examples
    --------
    >>> index = SimilarityIndex().fit(["red kite", "grey heron", "a red, red kite"])
    >>> indices, scores = index.search(["heron", "kite"])
    >>> [found.tolist() for found in indices]
    [[1], [0, 2]]
    >>> index.duplicates(0.7)
    [[0, 2]]
    """

    _empty_state = IndexedTexts()
    vectorizer_ = FittedAttribute("vectorizer")
    n_documents_ = FittedAttribute("documents")
    # This default serves older pickles, and subclasses with constructors of their own.
    text_columns: Hashable | Sequence[Hashable] = None

    def __init__(
        self,
        vectorizer: BaseEstimator | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
        text_columns: Hashable | Sequence[Hashable] = None,
    ) -> None:
        store_parameters(locals())

    @advises_on_missing('pass vectorizer=TfidfVectorizer(missing="empty")')
    def fit(
        self,
        texts: Documents,
        y: object = None,
        *,
        ids: Iterable[Id] | None = None,
        metadata: object = None,
    ) -> Self:
        """Fit the vectorizer, and index the texts by their ``ids`` or else by their positions.

        Ids are distinct strings or integers. ``metadata`` is a table or a dict of columns, with a
        value or a list of tags for each text, which ``search`` can filter by. ``y`` is for
        pipelines: labels are ignored, and values that are all different are refused, as they were
        likely meant as ids.
        """
        if ids is None and y is not None and _could_be_ids(y):
            raise ValueError("An index learns from no labels. Pass ids as fit(texts, ids=...).")
        texts, keys = self._checked(texts, ids, metadata)
        rest = keys, metadata, thread_count(self.n_jobs), self.vectorizer is None
        swap_state(self, IndexedTexts.of(self._new_vectorizer(), texts, *rest))
        return self

    def _checked(
        self, texts: Documents, ids: object, metadata: object
    ) -> tuple[Documents, list[Id] | None]:
        texts = texts_for(self, texts)
        require_ordered(texts, "texts", allows_set=ids is None and metadata is None)
        return texts, None if ids is None else id_list(ids)

    def _new_vectorizer(self) -> BaseEstimator:
        if self.vectorizer is None:
            return TfidfVectorizer(tokenizer="standard", n_jobs=self.n_jobs, progress=self.progress)
        vectorizer = clone(self.vectorizer)
        # Only fastbow's parts get n_jobs, because in scikit-learn's it starts processes.
        for part in (vectorizer, *vectorizer.get_params().values()):
            is_ours = isinstance(part, AnalysisMixin | TfidfTransformer)
            if is_ours and part.get_params(deep=False).get("n_jobs", 1) is None:
                part.set_params(n_jobs=self.n_jobs)
        return vectorizer.set_params(norm=None) if is_bm25(vectorizer) else vectorizer

    @_reads_texts
    def add(
        self, texts: Documents, *, ids: Iterable[Id] | None = None, metadata: object = None
    ) -> Self:
        """Index more texts. One whose id is known takes the place of the old text and metadata.

        >>> index = SimilarityIndex().fit(["red kite", "grey heron"], ids=["a", "b"])
        >>> index = index.add(["red fox", "red deer"], ids=["b", "c"]).remove(["a"])
        >>> index.search("red")[0].tolist()
        ['b', 'c']
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(texts, ids=ids, metadata=metadata)
        state = self._changeable_state()
        texts, keys = self._checked(texts, ids, metadata)
        if ids is None and state.has_ids:
            raise ParameterError("The index has ids, so pass ", Parameter("ids", ...), " too.")
        if ids is not None and not state.has_ids:
            raise ParameterError("The index goes by position, so leave ", Parameter("ids"), " out.")
        swap_state(self, state.with_texts(texts, keys, metadata))
        return self

    def remove(self, ids: Iterable[Id]) -> Self:
        """Take texts out, by id or by position. The other texts keep their positions."""
        state, ids = self._changeable_state(), id_list(ids, allows_set=True)
        if len(set(ids)) < len(ids):
            raise ValueError(f"The id {Counter(ids).most_common(1)[0][0]!r} is given twice.")
        swap_state(self, state.changed(state.rows_of(ids)))
        return self

    def __len__(self) -> int:
        return state_of(self).documents or 0

    def __bool__(self) -> bool:
        # Code that takes an estimator tests its truth to learn whether one was given.
        return True

    def __iter__(self) -> Iterator[Id]:
        return iter(state.live_ids.tolist() if (state := state_of(self)).segments else ())

    def __contains__(self, key: object) -> bool:
        return state_of(self).has(key)

    def __getitem__(self, key: Id) -> dict[Any, Any]:
        if not (state := state_of(self)).has(key):
            raise KeyError(key)
        cells = state.metadata_of([key])
        return {n: list(c) if isinstance(c, tuple | frozenset) else c for n, (c,) in cells.items()}

    @_reads_texts
    def search(
        self,
        queries: Documents,
        k: int | None = 10,
        threshold: float | None = None,
        *,
        where: Iterable[Id] | Mapping[Any, object] | None = None,
    ) -> tuple[Any, Any]:
        """Find the indexed texts that are most like each query.

        Returns ``ids, scores``: two lists with an array for each query, best first. Without ids,
        they are positions. An array is shorter than ``k`` if fewer texts share a term with the
        query or reach ``threshold``. For a single string, the two arrays themselves are returned.

        ``where`` limits the texts before the best are picked. It is a list of ids, or a dict that
        gives columns of the metadata each a value, a list of values, or a range of numbers or
        dates such as ``{">=": 10, "<": 50}``.

        >>> index = SimilarityIndex().fit(["red kite", "red fox"], metadata={"legs": [2, 4]})
        >>> index.search("red", where={"legs": 4})[0].tolist()
        [1]
        """
        ids, scores, offsets = self._matches(self._fitted_state(), queries, k, threshold, where)
        if isinstance(queries, str):
            return ids, scores
        spans = list(pairwise(offsets.tolist()))
        return [ids[a:b] for a, b in spans], [scores[a:b] for a, b in spans]

    @_reads_texts
    def search_table(
        self,
        queries: Documents,
        k: int | None = 10,
        threshold: float | None = None,
        *,
        where: Iterable[Id] | Mapping[Any, object] | None = None,
    ) -> pa.Table:
        """Like ``search``, but gives a pyarrow table with a row for each match.

        Its columns are ``query``, which is the query's position, ``rank`` from 1, ``score``,
        ``id``, and the metadata. A name that is taken gets ``_metadata`` added.

        >>> index = SimilarityIndex().fit(["kite", "fox"], metadata={"legs": [2, 4]})
        >>> index.search_table("fox").to_pylist()
        [{'query': 0, 'rank': 1, 'score': 1.0, 'id': 1, 'legs': 4}]
        """
        state = self._fitted_state()
        ids, scores, offsets = self._matches(state, queries, k, threshold, where)
        owners = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        ranks = np.arange(len(ids)) - offsets[owners] + 1
        keys = arrow_column(ids.tolist()) if ids.dtype == object else ids
        columns = {"query": owners, "rank": ranks, "score": scores, "id": keys}
        for name, cells in state.metadata_of(ids.tolist()).items():
            columns[unused_name(name, columns)] = arrow_column(cells)
        return pa.table(columns)

    def _matches(
        self,
        state: IndexedTexts,
        queries: Documents,
        k: int | None,
        threshold: float | None,
        where: object,
    ) -> tuple[Array, Array, Integers]:
        request = *checked_limits(k, threshold), thread_count(self.n_jobs)
        filters = None if where is None else state.filters(where)
        queries = [queries] if isinstance(queries, str) else texts_for(self, queries)
        require_ordered(queries, "queries", allows_set=True)
        if isinstance(queries, Sized) and not len(queries):
            return state.live_ids[:0], np.zeros(0), np.zeros(1, np.int64)
        return state.best_matches(queries, filters, request, self.progress)

    def duplicates(
        self, threshold: float = 0.9, *, chains: bool = False, strict: bool | None = None
    ) -> list[list[Id]]:
        """Group the texts whose cosines reach ``threshold``, with the defaults of :func:`dedupe`.

        Each group has two or more ids or positions, in order, and groups are in order of their
        first. A text with no terms is in no group.
        """
        state, threshold = self._fitted_state(), checked_share(threshold)
        if strict and not state.has_outlines:
            raise ValueError("strict=True needs an index that is fitted with no vectorizer given.")
        is_strict = state.has_outlines if strict is None else strict
        rules = Grouping(bool(chains), outlines=state.outlines() if is_strict else None)
        if (index := state.index) is None:
            return []
        threads = thread_count(self.n_jobs)
        kept, scores = cosine_groups(index.rows(), threshold, rules, threads, self.progress)
        warn_of_long_chains(kept, scores, threshold, "Leave ", Parameter("chains"), " out")
        rows, groups = grouped_rows(kept)
        ids, ends = state.live_ids[rows].tolist(), np.bincount(groups).cumsum().tolist()
        return [ids[start:end] for start, end in pairwise([0, *ends])]

    def __sklearn_is_fitted__(self) -> bool:
        return bool(state_of(self).segments)

    def _fitted_state(self) -> IndexedTexts:
        if not (state := state_of(self)).segments:
            raise NotFittedError("This SimilarityIndex is not fitted yet. Call fit(texts) first.")
        return state

    def _changeable_state(self) -> IndexedTexts:
        if (state := self._fitted_state()).obstacle is not None:
            raise ValueError(f"This index cannot change, because {state.obstacle}.")
        return state

    def _restore_state(self, stored: Attributes) -> IndexedTexts:
        return IndexedTexts.from_state(stored)


def _could_be_ids(values: object) -> bool:
    try:
        ids = id_list(values)
    except (TypeError, ValueError):
        return False
    return len(set(ids)) == len(ids)
