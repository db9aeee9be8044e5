"""The pass over documents that learns their terms and counts them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fastbow.analysis.reader import DocumentReader
from fastbow.core import native
from fastbow.core.types import Documents
from fastbow.text_model.term_statistics import Pruning, TermStatistics
from fastbow.text_model.vocabulary import Placeholders, Terms, Vocabulary
from fastbow.text_model.weighting import CountMatrix


class NotStringsError(ValueError):
    """Some terms are other objects, which only Python can put in order."""


@dataclass(frozen=True)
class Counted:
    """All that one pass over the documents found."""

    vocabulary: Vocabulary
    statistics: TermStatistics
    counts: CountMatrix
    #: Whether the statistics have every term that was met, so that more batches can be added.
    is_complete: bool


@dataclass(frozen=True)
class TermCounter:
    """Learns terms, or counts those that were given, with one set of settings."""

    reader: DocumentReader
    #: What to record in `TermStatistics.settings`.
    settings: Mapping[str, object]
    with_totals: bool = False
    #: If it is given, only its terms are counted, and none is pruned.
    vocabulary: Vocabulary | None = None

    def count(self, documents: Documents, pruning: Pruning | None, keeps_rows: bool) -> Counted:
        """Read the documents once. Without ``keeps_rows``, the counts have no rows."""
        if self.vocabulary is not None:
            return self._count_given(documents, self.vocabulary, keeps_rows)
        placeholders, threads = Placeholders(), self.reader.threads_for(documents)
        found = self.reader.run(
            native.learn, documents, placeholders.add, self.with_totals, keeps_rows
        )
        sums = found.documents, found.frequencies, found.totals, 0, *found.units
        statistics = TermStatistics(None, *sums, self.settings)
        columns, order = np.arange(statistics.size, dtype=np.int32), None
        if placeholders.codes:
            if pruning is None:
                raise NotStringsError("To be learned in batches, terms must be strings.")
            # Only Python can compare terms that are not strings.
            met = placeholders.restore(found.vocabulary(columns).terms())
            # As in scikit-learn, only `max_features` needs the order of terms that are then pruned.
            kept = None if pruning.max_features else pruning.kept(statistics)
            order = np.array(sorted(range(len(met)) if kept is None else kept, key=met.__getitem__))
        if (kept := pruning.kept(statistics, order) if pruning else None) is not None:
            columns = np.full(statistics.size, -1, np.int32)
            columns[kept] = np.arange(len(kept))
        terms, rows = found.select(columns, threads)
        source = Terms(terms)
        if placeholders.codes:
            source = Terms(None, (placeholders.restore(terms.terms()), list(range(len(terms)))))
        counts, is_complete = CountMatrix(rows, len(terms), threads), kept is None and order is None
        return Counted(Vocabulary(source), statistics.select(kept, terms), counts, is_complete)

    def count_batch(self, documents: Documents) -> TermStatistics:
        return self.count(documents, None, keeps_rows=False).statistics

    def _count_given(
        self, documents: Documents, vocabulary: Vocabulary, keeps_rows: bool
    ) -> Counted:
        index, placeholders = vocabulary.terms().index(self.reader.analyzer)
        read, rows, frequencies, occurrences = self.reader.run(
            native.count, documents, placeholders.find, index, True, keeps_rows
        )
        assert frequencies is not None
        statistics = TermStatistics(
            None, read, frequencies, None, occurrences, settings=self.settings
        )
        counts = CountMatrix(rows, len(vocabulary), self.reader.threads_for(documents))
        return Counted(vocabulary, statistics, counts, True)
