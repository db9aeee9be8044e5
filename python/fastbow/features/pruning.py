"""Choosing which terms a fit keeps, and saying why when it can keep none."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.analysis.patterns import DEFAULT_PATTERN
from fastbow.engine import native
from fastbow.engine.threads import thread_count
from fastbow.features.term_statistics import TermStatistics

Positions = NDArray[np.intp]


class Pruning(NamedTuple):
    """The parameters of a vectorizer that decide which terms it keeps."""

    min_df: float
    max_df: float
    max_features: int | None
    binary: bool
    dtype: Any

    @property
    def needs_totals(self) -> bool:
        """Whether ``max_features`` ranks terms by total count, not by document frequency."""
        is_binary = self.binary or np.dtype(self.dtype).kind == "b"
        return self.max_features is not None and not is_binary

    def kept(self, statistics: TermStatistics, order: Positions | None = None) -> Positions | None:
        """The positions of the kept terms in column order, or None if nothing changes.

        ``order`` sorts the terms, if the core could not.
        """
        frequencies, documents, kept = statistics.frequencies, statistics.documents, order
        if not len(frequencies):
            raise ValueError(f"empty vocabulary; {_why_empty(statistics)}")
        fewest, most = (
            int(limit) if isinstance(limit, Integral) else limit * documents
            for limit in (self.min_df, self.max_df)
        )
        limits = (
            f"Of {documents:,} documents, a term must be in at least {float(fewest):,g} "
            f"(min_df={self.min_df}) and at most {float(most):,g} (max_df={self.max_df})."
        )
        if most < fewest:
            raise ValueError(f"max_df corresponds to < documents than min_df. {limits}")

        if fewest > 1 or most < documents:
            passes = (frequencies >= fewest) & (frequencies <= most)
            kept = np.flatnonzero(passes) if kept is None else kept[passes[kept]]
            if not len(kept):
                raise ValueError(
                    "After pruning, no terms remain. Try a lower min_df or a higher max_df. "
                    f"{limits} The terms are in {frequencies.min():,} to {frequencies.max():,}."
                )
        limit = self.max_features
        if limit is not None and limit < len(frequencies if kept is None else kept):
            kept = np.arange(len(frequencies)) if kept is None else kept
            totals: Any = statistics.totals if self.needs_totals else frequencies
            # The order of ties in NumPy's sort depends on the dtype, so this uses scikit-learn's.
            totals = totals[kept].astype(sp.csr_array((1, 1), dtype=self.dtype).sum(axis=0).dtype)
            kept = kept[np.sort((-totals).argsort()[:limit])]
        is_all = kept is not None and np.array_equal(kept, np.arange(len(frequencies)))
        return None if is_all else kept

    def apply(
        self, statistics: TermStatistics, n_jobs: Any
    ) -> tuple[TermStatistics, Positions | None]:
        """The statistics of the kept terms, and their positions as `kept` gives them."""
        if statistics.terms is None or (kept := self.kept(statistics)) is None:
            return statistics, None
        is_kept = np.zeros(statistics.size, bool)
        is_kept[kept] = True
        terms, _ = native.merge_vocabularies([(statistics.terms, is_kept)], thread_count(n_jobs))
        return statistics.select(kept, terms), kept


def _why_empty(statistics: TermStatistics) -> str:
    settings = statistics.settings
    if not statistics.documents:
        return "there are no documents (a generator can be read only once)"
    if statistics.tokens_kept:
        return f"no document is long enough for ngram_range={settings['ngram_range']}"
    if statistics.tokens_found:
        return "perhaps the documents only contain stop words: every token found was one"
    if settings["analyzer"] != "word" or settings["tokenizer"] is not None:
        return "the analyzer found no term in any document"
    cause = f"nothing in the documents matches token_pattern=r'{settings['token_pattern']}'"
    if settings["token_pattern"] == DEFAULT_PATTERN:
        cause += r", which needs two characters in a word. To keep one, use r'(?u)\b\w+\b'"
    return cause
