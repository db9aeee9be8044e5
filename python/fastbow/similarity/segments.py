"""Segments: batches of counted texts that never change, with a note of which texts are removed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from fastbow.core import native
from fastbow.core.csr import as_rows, check_structure, document_frequencies, from_parts, plain
from fastbow.core.types import Array, Attributes, Flags, Integers
from fastbow.core.values import downcast, memoized
from fastbow.similarity.records import Id, Records, joined_records
from fastbow.text_model.vocabulary import terms_from_state, terms_to_state

#: A segment as `bm25.rs` reads it: its indexes, what was removed, and its filters.
SegmentView = tuple[native.ImpactIndex, native.Index, Integers | None, list[Flags]]

# This many segments of a like size are merged into one.
_MERGE_FACTOR = 8
_WIDEST_GAP = 2**16 - 1


@dataclass(frozen=True, eq=False)
class CountedTexts:
    """The texts of one ``fit`` or ``add``, or of several that have been merged."""

    records: Records
    #: The counts or hashed values by text, or the counts by term. None if the index cannot change.
    cells: sp.csr_array | native.PackedPostings | None = None
    #: The terms of the columns, or None if the vectorizer fixes those.
    terms: native.Vocabulary | None = None

    @memoized
    def counts(self) -> sp.csr_array:
        if isinstance(cells := self.cells, native.PackedPostings):
            return from_parts(cells.rows(), cells.shape[1], sp.csr_array)
        return cells

    @memoized
    def postings(self) -> native.PackedPostings:
        if isinstance(cells := self.cells, native.PackedPostings):
            return cells
        return native.PackedPostings.of(as_rows(cells))

    @memoized
    def occurrences(self) -> float:
        return self.postings.occurrences()

    @memoized
    def _bm25_indexes(self) -> dict[tuple[float, float], tuple[native.ImpactIndex, native.Index]]:
        return {}

    def bm25_indexes(self, k1: float, b: float) -> tuple[native.ImpactIndex, native.Index]:
        """One finds the texts that have a term, and the other finds a query's terms."""
        if (k1, b) not in self._bm25_indexes:
            assert self.terms is not None
            impacts = native.ImpactIndex(self.postings, k1, b)
            self._bm25_indexes[k1, b] = impacts, self.terms.index(None)
        return self._bm25_indexes[k1, b]

    def to_state(self, known: native.Vocabulary | None, is_by_term: bool) -> Attributes:
        """The counts are stored in the form that a search reads, so that opening is quick."""
        state = self.records.to_state() | {"terms": terms_to_state(self.terms, known)}
        if is_by_term:
            parts = tuple(downcast(np.asarray(part)) for part in self.postings.parts())
            return state | {"counts": None, "postings": parts}
        counts = None if self.cells is None else _packed(self.counts)
        return state | {"counts": counts, "postings": None}

    @classmethod
    def from_state(cls, state: Attributes, known: native.Vocabulary | None) -> "CountedTexts":
        terms = terms_from_state(state["terms"], known)
        cells = state["counts"] and _unpacked(*state["counts"])
        if state["postings"]:
            lists, sizes, lengths = map(plain, state["postings"], (np.uint8, np.uint64, np.uint64))
            cells = native.PackedPostings(lists, sizes, lengths)
        batch = cls(Records.from_state(state), cells, terms)
        width = None if cells is None else cells.shape[1] if terms is None else len(terms)
        if cells is not None and cells.shape != (len(batch.records.ids), width):
            raise ValueError("The counts do not fit the texts and their terms.")
        return batch


def _packed(counts: sp.csr_array) -> tuple[int, Array, Array, Array, Array]:
    """A row's columns are stored as the gaps between them, most of which fit in 16 bits."""
    gaps = np.diff(counts.indices, prepend=0)
    firsts = counts.indptr[:-1][np.diff(counts.indptr) > 0]
    gaps[firsts] = counts.indices[firsts]
    narrow = np.minimum(gaps, _WIDEST_GAP).astype(np.uint16)
    return counts.shape[1], np.diff(counts.indptr), narrow, gaps[gaps >= _WIDEST_GAP], counts.data


def _unpacked(
    width: int, lengths: Array, narrow: Array, wide: Array, values: Array
) -> sp.csr_array:
    gaps, offsets = narrow.astype(np.int32), np.append(0, np.cumsum(lengths, dtype=np.int64))
    gaps[narrow == _WIDEST_GAP] = wide
    if len(firsts := offsets[:-1][lengths > 0]):
        # A row's first gap is made to undo the gaps of the row before.
        gaps[firsts[1:]] -= np.add.reduceat(gaps, firsts, dtype=np.int32)[:-1]
    columns = np.cumsum(gaps, out=gaps)
    counts = from_parts((values, columns, offsets), width, sp.csr_array)
    check_structure(counts)
    return counts


@dataclass(frozen=True, eq=False)
class Segment:
    """Counted texts, and which of them are still in the index. ``documents`` counts those."""

    batch: CountedTexts
    documents: int
    #: Which of the batch's texts have not been removed. None stands for all.
    live: Flags | None = None
    #: For each term, the number of removed texts that have it, and the sum of all their counts.
    removed_frequencies: Integers | None = None
    removed_occurrences: float = 0

    @classmethod
    def of(cls, batch: CountedTexts) -> "Segment":
        return cls(batch, len(batch.records.ids))

    @property
    def selection(self) -> Flags | slice:
        """An index for the live rows of an array."""
        return slice(None) if self.live is None else self.live

    def rows_of(self, ids: list[Id]) -> list[int]:
        """The rows of those ids that are live here."""
        known = self.batch.records.rows
        rows = [known[each] for each in known.keys() & ids]
        return rows if self.live is None else [row for row in rows if self.live[row]]

    def bm25_view(self, k1: float, b: float) -> SegmentView:
        masks = [] if self.live is None else [self.live]
        return *self.batch.bm25_indexes(k1, b), self.removed_frequencies, masks

    def without(self, rows: list[int]) -> "Segment":
        if not rows:
            return self
        live = np.ones(self.documents, bool) if self.live is None else self.live.copy()
        live[rows] = False
        segment = replace(self, documents=self.documents - len(rows), live=live)
        if self.batch.terms is None:
            return segment
        removed = self.batch.counts[rows]
        frequencies = document_frequencies(removed)
        frequencies += 0 if self.removed_frequencies is None else self.removed_frequencies
        occurrences = self.removed_occurrences + float(removed.data.sum(dtype=np.float64))
        return replace(segment, removed_frequencies=frequencies, removed_occurrences=occurrences)


def merged(segments: Sequence[Segment], threads: int) -> CountedTexts:
    """The live texts as one batch, which has only their terms."""
    if len(segments) == 1 and segments[0].live is None:
        return segments[0].batch
    records = joined_records([(segment.batch.records, segment.selection) for segment in segments])
    blocks = [s.batch.counts if s.live is None else s.batch.counts[s.live] for s in segments]
    if not (vocabularies := [s.batch.terms for s in segments if s.batch.terms is not None]):
        return CountedTexts(records, sp.vstack(blocks, format="csr"))
    used = [document_frequencies(block) > 0 for block in blocks]
    terms, places = native.merge_vocabularies(list(zip(vocabularies, used, strict=True)), threads)
    columns = np.concatenate(
        [moved[block.indices] for block, moved in zip(blocks, places, strict=True)]
    )
    offsets = np.concatenate([[0], *(np.diff(block.indptr) for block in blocks)]).cumsum()
    parts = np.concatenate([block.data for block in blocks]), columns, offsets
    return CountedTexts(records, from_parts(parts, len(terms), sp.csr_array), terms)


def tidied(segments: Sequence[Segment], threads: int) -> tuple[Segment, ...]:
    """Merge segments so that they stay few, and so that each text is merged only a few times."""
    kept = [s for s in segments if s.documents] or list(segments[-1:])
    for at, segment in enumerate(kept):
        if 2 * segment.documents < len(segment.batch.records.ids):
            kept[at] = Segment.of(merged([segment], threads))
    while len(last := kept[-_MERGE_FACTOR:]) == _MERGE_FACTOR:
        # They wait while the earliest of them is larger than all the others together.
        if 2 * last[0].documents > sum(segment.documents for segment in last):
            break
        kept[-_MERGE_FACTOR:] = [Segment.of(merged(last, threads))]
    return tuple(kept)
