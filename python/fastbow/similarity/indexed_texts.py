"""The state of a `SimilarityIndex`. A change makes a new one, which shares its segments."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator

from fastbow import migrations
from fastbow.core import native
from fastbow.core.csr import CsrParts, Rows, document_frequencies, from_parts
from fastbow.core.search import Index, Outlines
from fastbow.core.threads import progress_bar, thread_count
from fastbow.core.types import Array, Attributes, Documents, Flags, Integers
from fastbow.core.values import memoized
from fastbow.similarity.filters import Condition
from fastbow.similarity.pairwise import float_rows
from fastbow.similarity.records import Id, Records, id_list
from fastbow.similarity.segments import CountedTexts, Segment, SegmentView, merged, tidied
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.sklearn_compat.fitted_state import State, state_of, swap_state
from fastbow.sklearn_compat.options import option
from fastbow.text_model.composite_features import rereadable
from fastbow.text_model.term_statistics import (
    NotStringsError,
    TermStatistics,
    require_same_settings,
)
from fastbow.text_model.weighting import idf_constants
from fastbow.vectorizers.analysis import COUNTING_HOOKS, document_reader, term_settings
from fastbow.vectorizers.any_vectorizer import features_of
from fastbow.vectorizers.count import CountVectorizer, LearnedTerms, finalize, is_bm25, term_counter
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.parameters import idf_scheme_of, weighted_values
from fastbow.vectorizers.tfidf import TfidfVectorizer

#: For each segment, the masks that a row must pass.
Filters = list[list[Flags]]
#: The most matches for a query, the lowest score, and the threads.
Request = tuple[int | None, float, int]


@dataclass(frozen=True)
class IndexedTexts(State):
    vectorizer: BaseEstimator = None
    documents: int | None = None
    #: The weighted rows of an index that cannot change. ``obstacle`` says why it cannot.
    fixed_index: Index | None = None
    obstacle: str | None = None
    segments: tuple[Segment, ...] = ()
    #: The parameters that the texts were counted under.
    settings: Attributes | None = None
    #: The position of the next text to be added, or None if texts have ids.
    next_position: int | None = None
    #: The names of the metadata's columns.
    columns: tuple[Hashable, ...] = ()
    #: The column of ids in the file that the index was built from.
    id_column: str | None = None

    KEYS = ("vectorizer_", "n_documents_", "_index", "_texts")

    @classmethod
    def of(
        cls,
        vectorizer: BaseEstimator,
        texts: Documents,
        ids: list[Id] | None,
        metadata: object,
        threads: int,
        has_outlines: bool,
    ) -> "IndexedTexts":
        """Fit the vectorizer, and index the texts."""
        texts = rereadable(texts) if has_outlines else texts
        rows = settings = index = statistics = None
        if (obstacle := _obstacle_to_changes(vectorizer)) is None:
            internals.check_parameters(vectorizer)
            settings = _counting_settings(vectorizer)
            # Only a user's own analysis can give terms that are not strings, and need a second try.
            texts = texts if document_reader(vectorizer).reads_plain_text else rereadable(texts)
            try:
                rows, statistics = _counted(vectorizer, texts)
            except NotStringsError:
                obstacle = "its terms are not all strings"
        if rows is None:
            index = _index_of(vectorizer, vectorizer.fit_transform(texts), threads)
            count = index.shape[0]
        else:
            count = rows.shape[0]
            if statistics is not None:
                swap_state(vectorizer, finalize(vectorizer, statistics)[0])
            elif not count:
                raise ValueError("Cannot vectorize empty sequence: there are no documents.")
        records = Records.of(count, ids, metadata, 0)
        records = _outlined(records, vectorizer, texts) if has_outlines else records
        segments = (Segment.of(CountedTexts(records, rows, _terms_of(statistics))),)
        position, columns = count if ids is None else None, tuple(records.metadata)
        state = cls(vectorizer, count, index, obstacle, segments, settings, position, columns)
        # Building this now spares the first search the wait.
        _ = state._bm25_views or state.index
        return state

    @property
    def has_ids(self) -> bool:
        return self.next_position is None

    @property
    def has_outlines(self) -> bool:
        return self.segments[0].batch.records.outlines is not None

    def outlines(self) -> Outlines:
        parts = [(s.batch.records.outlines, s.selection) for s in self.segments]
        rows = np.concatenate([own[live] for own, live in parts if own is not None])
        return np.arange(len(rows) + 1) * rows.shape[1], rows.ravel()

    @memoized
    def live_ids(self) -> Array:
        return np.concatenate([s.batch.records.ids[s.selection] for s in self.segments])

    def has(self, key: Id) -> bool:
        return any(segment.rows_of([key]) for segment in self.segments)

    def metadata_of(self, ids: list[Id]) -> dict[Hashable, list[Hashable]]:
        """For each column, the cells of those ids."""
        found: dict[Hashable, dict[Id, Hashable]] = {name: {} for name in self.columns}
        for segment, rows in zip(self.segments, self.rows_of(ids), strict=True):
            keys = (records := segment.batch.records).ids[rows].tolist()
            for name, cells in found.items():
                cells.update(zip(keys, records.column(name).cells(rows), strict=True))
        return {name: [cells[key] for key in ids] for name, cells in found.items()}

    def rows_of(self, ids: list[Id]) -> list[list[int]]:
        """For each segment, the rows of those ids. An unknown id is refused."""
        rows = [segment.rows_of(ids) for segment in self.segments]
        if sum(map(len, rows)) < len(set(ids)):
            known = set(self.live_ids.tolist())
            raise ValueError(f"No text has the id {next(i for i in ids if i not in known)!r}.")
        return rows

    def require_columns(self, names: Iterable[Hashable]) -> None:
        for name in (name for name in names if name not in self.columns):
            raise ValueError(f"The metadata has no column {name!r}. It has {list(self.columns)}.")

    def with_texts(
        self, texts: Documents, ids: list[Id] | None, metadata: object
    ) -> "IndexedTexts":
        """The state with more texts, which take the place of any that have their ids."""
        require_same_settings(self.settings or {}, _counting_settings(self.vectorizer))
        texts = rereadable(texts) if self.has_outlines else texts
        rows, statistics = _counted(self.vectorizer, texts)
        records = Records.of(rows.shape[0], ids, metadata, first := self.next_position or 0)
        self.require_columns(records.metadata)
        records = _outlined(records, self.vectorizer, texts) if self.has_outlines else records
        added = Segment.of(CountedTexts(records, rows, _terms_of(statistics)))
        replaced = [segment.rows_of(ids) if ids else [] for segment in self.segments]
        state = self.changed(replaced, added)
        return state if self.has_ids else state.replace(next_position=first + rows.shape[0])

    def changed(self, removed: list[list[int]], *added: Segment) -> "IndexedTexts":
        """The state without the ``removed`` rows of each segment, and with the ``added`` texts."""
        segments = [s.without(rows) for s, rows in zip(self.segments, removed, strict=True)]
        kept = tidied([*segments, *added], thread_count(option(self.vectorizer, "n_jobs")))
        if isinstance(vectorizer := self.vectorizer, CountVectorizer):
            # Searches that began earlier go on with the old vectorizer.
            swap_state(parameters := shallow_copy(vectorizer), LearnedTerms())
            swap_state(vectorizer := shallow_copy(parameters), _LiveTerms(parameters, kept))
        documents = sum(segment.documents for segment in kept)
        return self.replace(vectorizer=vectorizer, documents=documents, segments=kept)

    def filters(self, where: object) -> Filters:
        if not isinstance(where, Mapping):
            found = self.rows_of(id_list(where, allows_set=True))
            masks = [np.zeros(len(segment.batch.records.ids), bool) for segment in self.segments]
            for mask, rows in zip(masks, found, strict=True):
                mask[rows] = True
            return [[mask] for mask in masks]
        self.require_columns(where)
        wanted = [(name, Condition.of(given)) for name, given in where.items()]
        return [
            [mask for name, c in wanted for mask in c.masks(s.batch.records, name, s.live)]
            for s in self.segments
        ]

    def best_matches(
        self, queries: Documents, filters: Filters | None, request: Request, progress: bool
    ) -> tuple[Array, Array, Integers]:
        """The ids and the scores of all the matches, and where those of each query start."""
        if self._bm25_views:
            scores, rows, offsets = self._bm25_matches(queries, filters, request, progress)
            scores = scores.astype(np.float32) if self.vectorizer.dtype == np.float32 else scores
            return self._ids_at(rows), scores, offsets
        if (index := self.index) is None:
            count = _counted(self.vectorizer, queries)[0].shape[0]
            return self.live_ids[:0], np.zeros(0), np.zeros(count + 1, np.int64)
        if index.metric.name == "dot":
            # The indexed rows hold the BM25 weights, so a query needs only its counts.
            asked = CountVectorizer.transform(self.vectorizer, queries)
        else:
            asked = self.vectorizer.transform(queries)
        asked = float_rows(asked, "The queries' rows", index.dtype)
        if asked.shape[1] != index.shape[1]:
            raise ValueError("The vectorizer has changed since the index was fitted.")
        (most, threshold, threads), allowed = request, None
        if filters and filters[0]:
            pairs = zip(self.segments, filters, strict=True)
            allowed = np.concatenate([np.logical_and.reduce(m)[s.selection] for s, m in pairs])
        scores, rows, offsets = index.best_matches(
            asked, threads, progress, most=most, threshold=threshold, allowed=allowed
        )
        return self.live_ids[rows], scores, offsets

    @memoized
    def index(self) -> Index | None:
        """The live texts' rows as a fresh fit would weight them, or None if they have no terms."""
        if self.obstacle is not None:
            return self.fixed_index
        vectorizer, threads = self.vectorizer, thread_count(option(self.vectorizer, "n_jobs"))
        rows = (batch := merged(self.segments, threads)).counts
        if isinstance(vectorizer, CountVectorizer):
            state, kept = _learned(vectorizer, batch)
            if state.vocabulary is None:
                return None
            if isinstance(pending := state_of(vectorizer), _LiveTerms):
                vars(pending).setdefault("finalized", state)
            rows = rows if kept is None else rows[:, kept]
            if state.transformer is not None:
                dtype, _, weighting = weighted_values(vectorizer, state.transformer)
                rows = weighting.apply(_with_values_as(rows, dtype), threads)
            elif np.dtype(vectorizer.dtype) != np.float32:
                rows = _with_values_as(rows, np.float64)
        return _index_of(vectorizer, rows, threads)

    @property
    def _is_searched_by_term(self) -> bool:
        """Whether BM25 can search the segments as they are. Pruning would change lengths."""
        own = self.vectorizer
        if self.obstacle or not is_bm25(own) or own.vocabulary is not None or own.max_features:
            return False
        # A whole number is a count of documents, and a float is a share of them.
        return (own.min_df, own.max_df, type(own.min_df), type(own.max_df)) == (1, 1, int, float)

    @memoized
    def _bm25_views(self) -> list[SegmentView]:
        if not self._is_searched_by_term:
            return []
        return [segment.bm25_view(*self._bm25_weights[0][:2]) for segment in self.segments]

    @memoized
    def _bm25_weights(self) -> tuple[tuple[float, ...], tuple[float, ...] | None]:
        """The constants of tf and of any idf, in the order of `bm25.rs`."""
        own, documents = self.vectorizer, sum(segment.documents for segment in self.segments)
        occurrences = sum(s.batch.occurrences - s.removed_occurrences for s in self.segments)
        saturation = float(own.k1), float(own.b), occurrences / documents if occurrences else 1.0
        if (scheme := idf_scheme_of(own)) is None:
            return saturation, None
        more_documents, more_frequency, plus = idf_constants(scheme)
        ln_base = 1.0 if own.log_base is None else math.log(own.log_base)
        return saturation, (documents + more_documents, more_frequency, ln_base, plus)

    def _bm25_matches(
        self, queries: Documents, filters: Filters | None, request: Request, progress: bool
    ) -> CsrParts:
        vectorizer, views, threads = self.vectorizer, self._bm25_views, request[2]
        # A term that is not a string gets bytes that no indexed term has.
        found = document_reader(vectorizer).run(
            native.learn, queries, lambda _: b"\xfe", False, True
        )
        terms, counts, _ = found.select(np.arange(len(found.frequencies), dtype=np.int32), threads)
        values, columns, offsets = counts.take_csr(
            "float64", bool(vectorizer.binary), None, threads
        )
        if filters is not None:
            views = [(*v[:3], masks + v[3]) for v, masks in zip(views, filters, strict=True)]
        rows = Rows(offsets, columns, values, len(terms))
        with progress_bar(progress, rows.height, "query") as report:
            return native.search_bm25(views, self._bm25_weights, terms, rows, (*request, report))

    def _ids_at(self, rows: Integers) -> Array:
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

    def to_state(self) -> Attributes:
        texts, vectorizer, known = None, self.vectorizer, None
        if self.segments:
            batch = merged(self.segments, 1)
            if self.obstacle is None and isinstance(vectorizer, CountVectorizer):
                known = state_of(vectorizer).finalized.unedited_terms()
            fields = ("obstacle", "settings", "next_position", "columns", "id_column")
            texts = batch.to_state(known, self._is_searched_by_term)
            texts |= {field: getattr(self, field) for field in fields}
        values = vectorizer, self.documents, self.fixed_index, texts
        return dict(zip(self.KEYS, values, strict=True))

    @classmethod
    def from_state(cls, stored: Attributes) -> "IndexedTexts":
        vectorizer: BaseEstimator
        vectorizer, documents, index, texts = map(migrations.index(stored).get, cls.KEYS)
        index = index and Index.from_state(index)
        if texts is None:
            return cls(vectorizer, documents)
        known = state_of(vectorizer).finalized.unedited_terms() if texts["terms"] is True else None
        segment = Segment.of(CountedTexts.from_state(texts, known))
        if (index is None) == (segment.batch.cells is None) or (
            index and index.shape[0] != segment.documents
        ):
            raise ValueError("The index does not fit its texts.")
        rest = texts["settings"], texts["next_position"], tuple(texts["columns"])
        state = cls(vectorizer, documents, index, texts["obstacle"], (segment,), *rest)
        return state.replace(id_column=texts["id_column"])


@dataclass(frozen=True)
class _LiveTerms(State):
    """The state of the vectorizer of an index that has changed. It is worked out on first use."""

    parameters: CountVectorizer
    segments: tuple[Segment, ...]

    @memoized
    def finalized(self) -> LearnedTerms:
        batch = merged(self.segments, thread_count(self.parameters.n_jobs))
        return _learned(self.parameters, batch)[0]

    @property
    def known(self) -> LearnedTerms:
        return self.finalized

    def replace(self, **fields: object) -> LearnedTerms:
        return self.finalized.replace(**fields)

    def to_state(self) -> Attributes:
        return self.finalized.to_state()


def _obstacle_to_changes(vectorizer: BaseEstimator) -> str | None:
    """Why an index with this vectorizer could not equal a fresh fit after a change."""
    if (kind := type(vectorizer)) not in (CountVectorizer, TfidfVectorizer, HashingVectorizer):
        return (
            f"it cannot tell what a {kind.__module__}.{kind.__name__} would learn from other "
            "texts. Fit it with one of fastbow's own three vectorizers"
        )
    hook = None if kind is HashingVectorizer else COUNTING_HOOKS.overridden(vectorizer)
    return f"its vectorizer's {hook} is overridden" if hook else None


def _counting_settings(vectorizer: BaseEstimator) -> Attributes:
    is_hashing = isinstance(vectorizer, HashingVectorizer)
    more = ("n_features", "alternate_sign", "norm") if is_hashing else ("vocabulary",)
    return term_settings(vectorizer, "binary", *more)


def _counted(
    vectorizer: BaseEstimator, texts: Documents
) -> tuple[sp.csr_array, TermStatistics | None]:
    """The rows that the index keeps for the texts. Hashed rows have no statistics."""
    if isinstance(vectorizer, HashingVectorizer):
        rows = float_rows(features_of(vectorizer).rows(texts), "The vectorizer's output")
        return sp.csr_array(rows), None
    counted = term_counter(vectorizer).count(texts, None, keeps_rows=True)
    is_binary = bool(vectorizer.binary) or np.dtype(vectorizer.dtype).kind == "b"
    return counted.counts.take(sp.csr_array, np.float32, is_binary, None), counted.statistics


def _outlined(records: Records, vectorizer: BaseEstimator, texts: Documents) -> Records:
    reader = replace(document_reader(vectorizer), progress=False)
    _, hashes = reader.run(native.outlines, texts, bytes, False)
    return replace(records, outlines=hashes.reshape(len(records.ids), 4))


def _terms_of(statistics: TermStatistics | None) -> native.Vocabulary | None:
    return None if statistics is None else statistics.terms


def _learned(vectorizer: CountVectorizer, batch: CountedTexts) -> tuple[LearnedTerms, Array | None]:
    """What a fit on the texts would learn, and the columns that it would keep."""
    counts, totals = batch.counts, None
    if is_bm25(vectorizer) or vectorizer.max_features is not None:
        totals = np.bincount(counts.indices, counts.data, counts.shape[1]).astype(np.int64)
    sums = (
        counts.shape[0],
        document_frequencies(counts),
        totals,
        float(counts.data.sum(dtype=float)),
    )
    settings = term_settings(vectorizer, "vocabulary")
    try:
        return finalize(vectorizer, TermStatistics(batch.terms, *sums, settings=settings))
    except ValueError:
        # A change may leave no term. The vectorizer is then unfitted until the next change.
        return LearnedTerms(), None


def _index_of(vectorizer: BaseEstimator, rows: sp.csr_array, threads: int) -> Index:
    metric = "dot" if is_bm25(vectorizer) else "cosine"
    return Index(float_rows(rows, "The vectorizer's output"), metric, threads)


def _with_values_as(rows: sp.csr_array, dtype: DTypeLike) -> sp.csr_array:
    """Only the values are copied."""
    parts = rows.data.astype(dtype), rows.indices, rows.indptr
    return from_parts(parts, rows.shape[1], sp.csr_array)
