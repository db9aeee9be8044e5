"""Searching raw text."""

from collections import Counter
from collections.abc import Set, Sized
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fastbow.analysis.containers import require_ordered
from fastbow.analysis.reader import advises_on_missing
from fastbow.analysis.text_columns import texts_for
from fastbow.core.csr import CsrParts
from fastbow.core.search import Index, cosine_groups
from fastbow.core.threads import thread_count
from fastbow.core.values import State
from fastbow.similarity import text_counts
from fastbow.similarity.deduplication import warn_of_long_chains
from fastbow.similarity.indexed_texts import IndexedTexts
from fastbow.similarity.inputs import checked_k, checked_share, checked_threshold, float_rows
from fastbow.similarity.records import Records, id_array, id_list, new_records
from fastbow.similarity.segments import CountedTexts, Segment
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.fitted_state import FittedAttribute, StateOwner, state_of, swap_state
from fastbow.sklearn_compat.options import store_parameters
from fastbow.text_model.features import rereadable
from fastbow.text_model.term_counter import NotStringsError
from fastbow.vectorizers.analysis import AnalysisMixin, document_reader
from fastbow.vectorizers.count import CountVectorizer, is_bm25
from fastbow.vectorizers.tfidf import TfidfTransformer, TfidfVectorizer

_reads_texts = advises_on_missing('call vectorizer_.set_params(missing="empty")')


class SimilarityIndex(StateOwner):
    """An inverted index of texts, for finding similar ones and near-duplicates.

    Scores are cosines, found exactly, with the ties and tolerance of :func:`top_k`. If the
    vectorizer has ``tf_scheme="bm25"``, they are BM25 scores: the sum of a text's weights,
    without ``norm``, over the terms of the query. After any ``add`` and ``remove``, they are
    those of a fresh fit on the texts that are left.

    Parameters
    ----------
    vectorizer : vectorizer, default=None
        Turns text into rows. A copy of it is fitted. ``None`` is ``TfidfVectorizer()``.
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
    >>> index.duplicates(0.9)
    [[0, 2]]
    """

    _empty_state = IndexedTexts()
    vectorizer_ = FittedAttribute("vectorizer")
    n_documents_ = FittedAttribute("documents")
    # This default serves older pickles, and subclasses with constructors of their own.
    text_columns: Any = None

    def __init__(
        self,
        vectorizer: Any = None,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
        text_columns: Any = None,
    ) -> None:
        store_parameters(locals())

    @advises_on_missing('pass vectorizer=TfidfVectorizer(missing="empty")')
    def fit(self, texts: Any, y: Any = None, *, ids: Any = None, metadata: Any = None) -> Self:
        """Fit the vectorizer, and index the texts by their ``ids`` or else by their positions.

        Ids are distinct strings or integers. ``metadata`` is a table or a dict of columns, with a
        value for each text, which ``search`` can filter by. ``y`` is for pipelines: labels are
        ignored, and values that are all different are refused, as they were likely meant as ids.
        """
        if ids is None and y is not None and _could_be_ids(y):
            raise ValueError("An index learns from no labels. Pass ids as fit(texts, ids=...).")
        texts = texts_for(self, texts)
        require_ordered(texts, "texts", allows_set=ids is None and metadata is None)
        ids, vectorizer = None if ids is None else id_list(ids), self._new_vectorizer()
        rows: Any = None
        settings = index = terms = None
        if (obstacle := text_counts.obstacle_to_changes(vectorizer)) is None:
            internals.check_parameters(vectorizer)
            settings = text_counts.counting_settings(vectorizer)
            # Only a user's own analysis can give terms that are not strings, and need a second try.
            texts = texts if document_reader(vectorizer).reads_plain_text else rereadable(texts)
            try:
                rows, terms = text_counts.fit_and_count(vectorizer, texts)
            except NotStringsError:
                obstacle = "its terms are not all strings"
        if obstacle is not None:
            weighted = float_rows(vectorizer.fit_transform(texts), "The vectorizer's output")
            index = Index(weighted, text_counts.metric_of(vectorizer), thread_count(self.n_jobs))
        count = rows.shape[0] if index is None else index.shape[0]
        records = _records(count, ids, metadata, 0)
        segments = (Segment.of(CountedTexts(records, rows, terms)),)
        position = None if ids is not None else count
        state = IndexedTexts(
            vectorizer,
            count,
            index,
            obstacle,
            segments,
            settings,
            position,
            tuple(records.metadata),
        )
        state.prepare()
        swap_state(self, state)
        return self

    def _new_vectorizer(self) -> Any:
        if self.vectorizer is None:
            vectorizer = TfidfVectorizer(n_jobs=self.n_jobs, progress=self.progress)
        else:
            vectorizer = clone(self.vectorizer)
            # Only fastbow's parts get n_jobs, because in scikit-learn's it starts processes.
            for part in (vectorizer, *vectorizer.get_params().values()):
                if isinstance(part, AnalysisMixin | TfidfTransformer) and part.n_jobs is None:
                    part.n_jobs = self.n_jobs
        return vectorizer.set_params(norm=None) if is_bm25(vectorizer) else vectorizer

    @_reads_texts
    def add(self, texts: Any, *, ids: Any = None, metadata: Any = None) -> Self:
        """Index more texts. One whose id is known takes the place of the old text and metadata.

        >>> index = SimilarityIndex().fit(["red kite", "grey heron"], ids=["a", "b"])
        >>> index = index.add(["red fox", "red deer"], ids=["b", "c"]).remove(["a"])
        >>> index.search("red")[0].tolist()
        ['b', 'c']
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(texts, ids=ids, metadata=metadata)
        state = self._changeable_state()
        texts = texts_for(self, texts)
        require_ordered(texts, "texts", allows_set=ids is None and metadata is None)
        if (ids is None) != (state.next_position is not None):
            raise ValueError(
                "The indexed texts have ids, so pass ids= for these too."
                if ids is None
                else "The indexed texts are known by their positions. Fit with ids= to use ids."
            )
        ids = None if ids is None else id_list(ids)
        rows, terms = text_counts.count(state.vectorizer, texts, state.settings)
        records = _records(rows.shape[0], ids, metadata, state.next_position or 0)
        state.require_columns(records.metadata)
        replaced = state.rows_of(ids, must_exist=False) if ids else [[]] * len(state.segments)
        state = state.changed(replaced, CountedTexts(records, rows, terms))
        if state.next_position is not None:
            state = state.replace(next_position=state.next_position + rows.shape[0])
        swap_state(self, state)
        return self

    def remove(self, ids: Any) -> Self:
        """Take texts out, by id or by position. The other texts keep their positions."""
        state, ids = self._changeable_state(), id_list(list(ids) if isinstance(ids, Set) else ids)
        if len(set(ids)) < len(ids):
            raise ValueError(f"The id {Counter(ids).most_common(1)[0][0]!r} is given twice.")
        swap_state(self, state.changed(state.rows_of(ids, must_exist=True)))
        return self

    @_reads_texts
    def search(
        self, queries: Any, k: int | None = 10, threshold: float | None = None, *, where: Any = None
    ) -> tuple[Any, Any]:
        """Find the indexed texts that are most like each query.

        Returns ``ids, scores``: two lists with an array for each query, best first. Without ids,
        they are positions. An array is shorter than ``k`` if fewer texts share a term with the
        query or reach ``threshold``. For a single string, the two arrays themselves are returned.

        ``where`` limits the texts before the best are picked. It is a list of ids, or a dict that
        gives columns of the metadata each a value or a list of values.

        >>> index = SimilarityIndex().fit(["red kite", "red fox"], metadata={"legs": [2, 4]})
        >>> index.search("red", where={"legs": 4})[0].tolist()
        [1]
        """
        state, is_single = self._fitted_state(), isinstance(queries, str)
        request = checked_k(k, threshold), checked_threshold(threshold), thread_count(self.n_jobs)
        filters = None if where is None else state.filters(where)
        queries = [queries] if is_single else texts_for(self, queries)
        require_ordered(queries, "queries", allows_set=True)
        if isinstance(queries, Sized) and not len(queries):
            return [], []
        vectorizer = state.vectorizer
        if state.bm25 is not None:
            options = {"is_binary": bool(vectorizer.binary), "progress": self.progress}
            reader = document_reader(vectorizer)
            scores, rows, offsets = state.bm25.best_matches(
                reader, queries, filters, request, **options
            )
            ids = state.ids_at(rows)
            scores = scores.astype(np.float32) if vectorizer.dtype == np.float32 else scores
        else:
            scores, rows, offsets = self._weighted_matches(state, queries, filters, request)
            ids = state.live_ids[rows]
        return (ids, scores) if is_single else (_split(ids, offsets), _split(scores, offsets))

    def _weighted_matches(
        self, state: IndexedTexts, queries: Any, filters: Any, request: tuple[Any, float, int]
    ) -> CsrParts:
        if (index := state.index) is None:
            count = text_counts.count(state.vectorizer, queries, state.settings)[0].shape[0]
            return np.zeros(0), np.zeros(0, np.int32), np.zeros(count + 1, np.int64)
        if index.metric.name == "dot":
            # The indexed rows hold the BM25 weights, so a query needs only its counts.
            rows = CountVectorizer.transform(state.vectorizer, queries)
        else:
            rows = state.vectorizer.transform(queries)
        rows = float_rows(rows, "The queries' rows", index.dtype)
        if rows.shape[1] != index.shape[1]:
            raise ValueError("The vectorizer has changed since the index was fitted.")
        (most, threshold, threads), allowed = request, filters and state.live_mask(filters)
        return index.best_matches(
            rows, threads, self.progress, most=most, threshold=threshold, allowed=allowed
        )

    def duplicates(self, threshold: float, *, chains: bool = True) -> list[list[Any]]:
        """Group the texts that are joined by a chain of cosines of at least ``threshold``.

        With ``chains=False``, every member of a group is that close to its first. Each group has
        two or more ids or positions, in order, and groups are in order of their first. A text
        with no terms is in no group.
        """
        state, threshold = self._fitted_state(), checked_share(threshold)
        if (index := state.index) is None:
            return []
        kept, scores = cosine_groups(
            index.rows(), threshold, bool(chains), thread_count(self.n_jobs), self.progress
        )
        warn_of_long_chains(kept, scores, threshold, "Pass chains=False")
        sizes = np.bincount(kept)
        members = np.flatnonzero(sizes[kept] > 1)
        members = members[np.argsort(kept[members], kind="stable")]
        return _split(state.live_ids[members].tolist(), np.cumsum([0, *sizes[sizes > 1]]))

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

    def _restore_state(self, stored: dict[str, Any]) -> State:
        return IndexedTexts.from_state(stored)


def _records(count: int, ids: list[Any] | None, metadata: Any, first_position: int) -> Records:
    if ids is not None and len(ids) != count:
        raise ValueError(f"There are {count:,} texts but {len(ids):,} ids.")
    array = first_position + np.arange(count) if ids is None else id_array(ids)
    return new_records(array, metadata, are_given=ids is not None)


def _split(items: Any, offsets: NDArray[np.int64]) -> list[Any]:
    return [items[start:end] for start, end in pairwise(offsets.tolist())]


def _could_be_ids(values: Any) -> bool:
    try:
        ids = id_list(values)
    except (TypeError, ValueError):
        return False
    return len(set(ids)) == len(ids)
