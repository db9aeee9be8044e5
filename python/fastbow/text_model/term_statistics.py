"""How often each term occurs. The statistics of batches, files or workers merge into one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from fastbow.analysis.patterns import DEFAULT_PATTERN
from fastbow.core import native
from fastbow.core.batches import require_same_settings
from fastbow.core.threads import thread_count
from fastbow.core.types import (
    Array,
    Attributes,
)
from fastbow.core.values import downcast
from fastbow.errors import Parameter, ParameterError
from fastbow.text_model.vocabulary import terms_from_state, terms_to_state

_SUMMED = ("documents", "frequencies", "totals", "occurrences", "tokens_found", "tokens_kept")


@dataclass(frozen=True)
class TermStatistics:
    """The counts from which a vocabulary is pruned and its weights are worked out."""

    #: Every term that was met, in sorted order, or None if the columns are fixed.
    terms: native.Vocabulary | None
    documents: int
    #: By column, the number of documents that have the term.
    frequencies: NDArray[np.int64]
    #: By column, how often the term occurs in all. It is counted only if it is needed.
    totals: NDArray[np.int64] | None = None
    #: The sum of all counts, from which BM25 takes the mean length of a document.
    occurrences: float = 0
    #: The tokens before and after stop words are dropped, to explain an empty vocabulary.
    tokens_found: int = 0
    tokens_kept: int = 0
    #: The parameters that the terms were counted under, as plain values.
    settings: Mapping[str, object] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.frequencies)

    @classmethod
    def merge(cls, parts: Sequence[Self], n_jobs: int | None = None) -> Self:
        return parts[0] if len(parts) == 1 else cls.align(parts, n_jobs)[0]

    @classmethod
    def align(cls, parts: Sequence[Self], n_jobs: int | None) -> tuple[Self, list[Array]]:
        """The merged statistics and, for each part, where its columns went."""
        for part in parts[1:]:
            require_same_settings(parts[0].settings, part.settings)
        learned = [(p.terms, np.ones(p.size, bool)) for p in parts if p.terms is not None]
        places: list[Array]
        if learned:
            terms, places = native.merge_vocabularies(learned, thread_count(n_jobs))
            width = len(terms)
        else:
            terms, width = None, parts[0].size
            places = [np.arange(width, dtype=np.int32)] * len(parts)

        def added(name: str) -> Any:
            values = [getattr(part, name) for part in parts]
            if not all(isinstance(value, np.ndarray) for value in values):
                return None if any(value is None for value in values) else sum(values)
            sums = np.zeros(width, np.int64)
            for columns, value in zip(places, values, strict=True):
                sums[columns] += value
            return sums

        return cls(terms, **{n: added(n) for n in _SUMMED}, settings=parts[0].settings), places

    def select(self, kept: NDArray[np.intp] | None, terms: native.Vocabulary | None) -> Self:
        """The statistics of the columns ``kept``, or else of all, whose terms are ``terms``."""
        at = slice(None) if kept is None else kept
        totals = None if self.totals is None else self.totals[at]
        occurrences = 0 if totals is None else int(totals.sum())
        return replace(
            self,
            terms=terms,
            frequencies=self.frequencies[at],
            totals=totals,
            occurrences=occurrences,
        )

    def without(self, other: Self | None, threads: int) -> Self:
        """The statistics as if the documents of ``other`` had not been counted."""
        if other is None:
            return self
        names = ["documents", "frequencies", "occurrences"] + ["totals"] * (self.totals is not None)
        rest = replace(self, **{name: getattr(self, name) - getattr(other, name) for name in names})
        if self.terms is None:
            return rest
        terms, _ = native.merge_vocabularies([(self.terms, rest.frequencies > 0)], threads)
        return rest.select(np.flatnonzero(rest.frequencies), terms)

    def to_state(self, known: native.Vocabulary | None = None) -> Attributes:
        terms = terms_to_state(self.terms, known)
        totals = None if self.totals is None else downcast(self.totals)
        return vars(self) | {
            "terms": terms,
            "frequencies": downcast(self.frequencies),
            "totals": totals,
        }

    @classmethod
    def from_state(cls, state: Attributes, known: native.Vocabulary | None = None) -> Self:
        stored, terms = cls(**state), terms_from_state(state["terms"], known)
        totals = None if stored.totals is None else stored.totals.astype(np.int64)
        shapes = {np.shape(part) for part in (stored.frequencies, totals) if part is not None}
        if shapes != {(stored.size if terms is None else len(terms),)}:
            raise ValueError("The term statistics do not fit the vocabulary.")
        return replace(
            stored, terms=terms, frequencies=stored.frequencies.astype(np.int64), totals=totals
        )

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_state, (self.to_state(),)


Positions = NDArray[np.intp]


class NoTermsError(ValueError):
    """The documents have no term at all."""


@dataclass(frozen=True)
class Pruning:
    """The parameters of a vectorizer that decide which terms it keeps."""

    min_df: float
    max_df: float
    max_features: int | None
    binary: bool
    dtype: DTypeLike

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
            raise NoTermsError(f"empty vocabulary; {_why_empty(statistics)}")
        fewest, most = (
            int(limit) if isinstance(limit, Integral) else limit * documents
            for limit in (self.min_df, self.max_df)
        )
        limits = (
            f" Of {documents:,} documents, a term must be in at least {float(fewest):,g} (",
            Parameter("min_df", self.min_df),
            f") and at most {float(most):,g} (",
            Parameter("max_df", self.max_df),
            ").",
        )
        if most < fewest:
            raise ParameterError("max_df corresponds to < documents than min_df.", *limits)

        if fewest > 1 or most < documents:
            passes = (frequencies >= fewest) & (frequencies <= most)
            kept = np.flatnonzero(passes) if kept is None else kept[passes[kept]]
            if not len(kept):
                raise ParameterError(
                    "After pruning, no terms remain. Try a lower min_df or a higher max_df.",
                    *limits,
                    f" The terms are in {frequencies.min():,} to {frequencies.max():,}.",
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
        self, statistics: TermStatistics, n_jobs: int | None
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
