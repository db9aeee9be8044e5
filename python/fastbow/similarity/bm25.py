"""BM25 search of segments, which needs no pass over the texts after a change."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.reader import DocumentReader
from fastbow.core import native
from fastbow.core.csr import CsrParts, Rows
from fastbow.core.threads import progress_bar
from fastbow.similarity.records import Mask
from fastbow.similarity.segments import Segment
from fastbow.text_model.weighting import idf_constants
from fastbow.vectorizers.tfidf import idf_scheme_of

#: A segment as `bm25.rs` reads it: its indexes, its counts, what was removed, and its filters.
SegmentView = tuple[
    native.ImpactIndex,
    native.Index,
    NDArray[np.int64],
    NDArray[np.int32],
    NDArray[np.float32],
    NDArray[np.int64] | None,
    list[Mask],
]


class Bm25(NamedTuple):
    """What the core needs to search some segments: their views, and the constants of tf and idf."""

    views: list[SegmentView]
    weights: tuple[tuple[float, ...], tuple[float, ...] | None]

    @classmethod
    def of(cls, segments: Sequence[Segment], vectorizer: Any) -> "Bm25":
        k1, b, views = float(vectorizer.k1), float(vectorizer.b), list[SegmentView]()
        for segment in segments:
            batch, masks = segment.batch, [] if segment.live is None else [segment.live]
            indexes = batch.impacts(k1, b), batch.term_index
            views.append((*indexes, *batch.rows[:3], segment.removed_frequencies, masks))
        documents = sum(segment.documents for segment in segments)
        occurrences = sum(s.batch.occurrences - s.removed_occurrences for s in segments)
        saturation = k1, b, occurrences / documents if occurrences else 1.0
        if (scheme := idf_scheme_of(vectorizer)) is None:
            return cls(views, (saturation, None))
        more_documents, more_frequency, plus = idf_constants(scheme)
        ln_base = 1.0 if vectorizer.log_base is None else math.log(vectorizer.log_base)
        return cls(views, (saturation, (documents + more_documents, more_frequency, ln_base, plus)))

    def best_matches(
        self,
        reader: DocumentReader,
        queries: Any,
        filters: list[list[Mask]] | None,
        request: tuple[int | None, float, int],
        *,
        is_binary: bool,
        progress: bool,
    ) -> CsrParts:
        """Rows are numbered through all the segments, with the removed ones."""
        # A term that is not a string gets bytes that no indexed term has.
        found = reader.run(native.learn, queries, lambda _: b"\xfe", False, True)
        threads, width = request[2], len(found.frequencies)
        terms, counts = found.select(np.arange(width, dtype=np.int32), threads)
        values, columns, offsets = counts.take_csr("float64", is_binary, None, threads)
        views = self.views
        if filters is not None:
            views = [
                (*view[:6], masks + view[6]) for view, masks in zip(views, filters, strict=True)
            ]
        rows = Rows(offsets, columns, values, width)
        if not progress:
            return native.search_bm25(views, self.weights, terms, rows, (*request, None))
        with progress_bar(True, rows.height, "query") as report:
            return native.search_bm25(views, self.weights, terms, rows, (*request, report))
