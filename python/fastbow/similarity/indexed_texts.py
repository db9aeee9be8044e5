"""The state of a `SimilarityIndex`. A change makes a new one, which shares its segments."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.core.search import Index
from fastbow.core.threads import thread_count
from fastbow.core.values import State, memoized
from fastbow.similarity import text_counts
from fastbow.similarity.bm25 import Bm25
from fastbow.similarity.records import Mask, Records, id_list, wanted_values
from fastbow.similarity.segments import CountedTexts, Segment, merged, tidied
from fastbow.similarity.text_counts import LiveTerms
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.sklearn_compat.fitted_state import state_of, swap_state
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.learned_terms import LearnedTerms

_OLD = "an earlier release saved it without the texts' counts. Fit it again"


@dataclass(frozen=True)
class IndexedTexts(State):
    vectorizer: Any = None
    documents: int | None = None
    #: The weighted rows of an index that cannot change. ``obstacle`` says why it cannot.
    fixed_index: Index | None = None
    obstacle: str | None = None
    segments: tuple[Segment, ...] = ()
    #: The parameters that the texts were counted under.
    settings: Any = None
    #: The position of the next text to be added, or None if texts have ids.
    next_position: int | None = None
    #: The names of the metadata's columns.
    columns: tuple[Any, ...] = ()

    KEYS = ("vectorizer_", "n_documents_", "_index", "_texts")

    @memoized
    def bm25(self) -> Bm25 | None:
        """None unless the segments can be searched as they are."""
        is_direct = self.obstacle is None and text_counts.has_direct_search(self.vectorizer)
        return Bm25.of(self.segments, self.vectorizer) if is_direct else None

    @memoized
    def index(self) -> Index | None:
        """The weighted rows of the live texts, or None if those have no terms."""
        if self.obstacle is not None:
            return self.fixed_index
        return text_counts.weighted_index(self.vectorizer, self.segments)

    def prepare(self) -> object:
        """Build what a search needs, so that the first one does not have to."""
        return self.bm25 or self.index

    @memoized
    def live_ids(self) -> NDArray[Any]:
        return np.concatenate([s.batch.records.ids[s.selection] for s in self.segments])

    def ids_at(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The ids of rows that are numbered through all the segments, with the removed ones."""
        tables = [segment.batch.records.ids for segment in self.segments]
        if len(tables) == 1:
            return tables[0][rows]
        ids = np.empty(len(rows), np.result_type(*tables))
        starts = np.cumsum([0, *map(len, tables)])
        owners = starts.searchsorted(rows, side="right") - 1
        for owner in set(owners.tolist()):
            is_own = owners == owner
            ids[is_own] = tables[owner][rows[is_own] - starts[owner]]
        return ids

    def rows_of(self, ids: list[Any], *, must_exist: bool) -> list[list[int]]:
        """For each segment, the rows of those ids."""
        rows = [segment.rows_of(ids) for segment in self.segments]
        if must_exist and sum(map(len, rows)) < len(set(ids)):
            parts = zip(self.segments, rows, strict=True)
            found = {each for s, own in parts for each in s.batch.records.ids[own].tolist()}
            raise ValueError(f"No text has the id {next(i for i in ids if i not in found)!r}.")
        return rows

    def require_columns(self, names: Mapping[Any, Any]) -> None:
        for name in names.keys() - self.columns:
            raise ValueError(f"The metadata has no column {name!r}. It has {list(self.columns)}.")

    def filters(self, where: Any) -> list[list[Mask]]:
        """For each segment, masks that a row must pass."""
        if not isinstance(where, Mapping):
            ids = id_list(list(where) if isinstance(where, Set) else where)
            masks = [np.zeros(len(segment.batch.records.ids), bool) for segment in self.segments]
            for mask, rows in zip(masks, self.rows_of(ids, must_exist=True), strict=True):
                mask[rows] = True
            return [[mask] for mask in masks]
        self.require_columns(where)
        wanted = [(name, wanted_values(given)) for name, given in where.items()]
        return [[s.batch.records.column(n).mask(v) for n, v in wanted] for s in self.segments]

    def live_mask(self, filters: list[list[Mask]]) -> Mask | None:
        """The filters as one mask for the rows of `index`."""
        if not filters[0]:
            return None
        pairs = zip(self.segments, filters, strict=True)
        return np.concatenate([np.logical_and.reduce(masks)[s.selection] for s, masks in pairs])

    def changed(
        self, removed: list[list[int]], added: CountedTexts | None = None
    ) -> "IndexedTexts":
        """The state without the ``removed`` rows of each segment, and with the ``added`` texts."""
        segments = [s.without(rows) for s, rows in zip(self.segments, removed, strict=True)]
        segments += [] if added is None else [Segment.of(added)]
        kept, vectorizer = tidied(segments, thread_count(self.vectorizer.n_jobs)), self.vectorizer
        if isinstance(vectorizer, CountVectorizer):
            # Searches that began earlier go on with the old vectorizer.
            swap_state(parameters := shallow_copy(vectorizer), LearnedTerms())
            swap_state(vectorizer := shallow_copy(parameters), LiveTerms(parameters, kept))
        documents = sum(segment.documents for segment in kept)
        return self.replace(vectorizer=vectorizer, documents=documents, segments=kept)

    def to_state(self) -> dict[str, Any]:
        texts, vectorizer, known = None, self.vectorizer, None
        if self.segments:
            if self.obstacle is None and isinstance(vectorizer, CountVectorizer):
                known = state_of(vectorizer).finalized.unedited_terms()
            fields = ("obstacle", "settings", "next_position", "columns")
            texts = merged(self.segments, 1).to_state(known) | {f: getattr(self, f) for f in fields}
        return dict(
            zip(self.KEYS, (vectorizer, self.documents, self.fixed_index, texts), strict=True)
        )

    @classmethod
    def from_state(cls, stored: dict[str, Any]) -> "IndexedTexts":
        vectorizer: Any
        vectorizer, documents, index, texts = map(stored.get, cls.KEYS)
        index = index and Index.from_state(index)
        if texts is None:
            if index is None:
                return cls(vectorizer, documents)
            segment = Segment.of(CountedTexts(Records(np.arange(index.shape[0]), {})))
            return cls(vectorizer, documents, index, _OLD, (segment,), None, index.shape[0])
        known = state_of(vectorizer).finalized.unedited_terms() if texts["terms"] is True else None
        segment = Segment.of(CountedTexts.from_state(texts, known))
        if (index is None) == (segment.batch.counts is None) or (
            index and index.shape[0] != segment.documents
        ):
            raise ValueError("The index does not fit its texts.")
        rest = texts["settings"], texts["next_position"], tuple(texts["columns"])
        return cls(vectorizer, documents, index, texts["obstacle"], (segment,), *rest)
