"""Counting how often each term occurs. The statistics of batches, files or workers merge."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastbow.analysis.patterns import DEFAULT_PATTERN
from fastbow.analysis.reader import DocumentReader
from fastbow.core import native
from fastbow.core.csr import sp
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, Documents
from fastbow.core.values import downcast
from fastbow.errors import Message, Parameter, ParameterError
from fastbow.text_model.vocabulary import (
    Placeholders,
    Terms,
    Vocabulary,
    terms_from_state,
    terms_to_state,
)
from fastbow.text_model.weighting import CountMatrix

Positions = NDArray[np.intp]

_SUMMED = ("documents", "frequencies", "totals", "occurrences", "tokens_found", "tokens_kept")


class Statistics(Protocol):
    @property
    def size(self) -> int:
        """How much work it is to merge."""


S = TypeVar("S", bound=Statistics)


def add_batch(batches: Sequence[S], newest: S, merge: Callable[[Sequence[S]], S]) -> tuple[S, ...]:
    """Append a batch's statistics to earlier ones, which are in falling order of size.

    Only those of similar size are merged, so that a small batch does not cost a whole vocabulary.
    """
    start, size = len(batches), newest.size
    while start and batches[start - 1].size <= 2 * size:
        start -= 1
        size += batches[start].size
    return (*batches[:start], merge([*batches[start:], newest]))


def require_same_settings(earlier: Mapping[str, object], now: Mapping[str, object]) -> None:
    """Refuse to add up counts that were made under different settings."""
    for name in () if earlier == now else (*earlier, *now):
        if earlier.get(name) != now.get(name):
            raise ValueError(
                f"{name} has changed since the earlier batches, from {earlier.get(name)!r} to "
                f"{now.get(name)!r}. Set it back to go on, or start again with a new estimator."
            )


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

    def select(self, kept: Positions | None, terms: native.Vocabulary | None) -> Self:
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

    def keeping(self, kept: Positions, threads: int) -> Self:
        """The statistics of only these learned terms."""
        assert self.terms is not None
        is_kept = np.zeros(self.size, bool)
        is_kept[kept] = True
        return self.select(kept, native.merge_vocabularies([(self.terms, is_kept)], threads)[0])

    def without(self, other: Self, threads: int) -> Self:
        """The statistics as if the documents of ``other`` had not been counted."""
        names = ["documents", "frequencies", "occurrences"] + ["totals"] * (self.totals is not None)
        rest = replace(self, **{name: getattr(self, name) - getattr(other, name) for name in names})
        if self.terms is None:
            return rest
        return rest.keeping(np.flatnonzero(rest.frequencies), threads)

    def to_state(self, known: native.Vocabulary | None = None) -> Attributes:
        terms, frequencies = terms_to_state(self.terms, known), downcast(self.frequencies)
        totals = None if self.totals is None else downcast(self.totals)
        return vars(self) | {"terms": terms, "frequencies": frequencies, "totals": totals}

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


class PruningError(ParameterError):
    """The limits leave no term. The first piece of the message is all of scikit-learn's."""


class NoTermsError(ValueError):
    """The documents have no term at all."""


@dataclass(frozen=True, eq=False, repr=False)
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

        def limits() -> Message:
            return (
                f" Of {documents:,} documents, a term must be in at least {float(fewest):,g} (",
                Parameter("min_df", self.min_df),
                f") and at most {float(most):,g} (",
                Parameter("max_df", self.max_df),
                ").",
            )

        if most < fewest:
            raise PruningError("max_df corresponds to < documents than min_df", ".", *limits())

        if fewest > 1 or most < documents:
            passes = (frequencies >= fewest) & (frequencies <= most)
            kept = np.flatnonzero(passes) if kept is None else kept[passes[kept]]
            if not len(kept):
                raise PruningError(
                    "After pruning, no terms remain. Try a lower min_df or a higher max_df.",
                    *limits(),
                    f" The terms are in {frequencies.min():,} to {frequencies.max():,}.",
                )
        limit = self.max_features
        if limit is not None and limit < len(frequencies if kept is None else kept):
            kept = np.arange(len(frequencies)) if kept is None else kept
            totals = statistics.totals if self.needs_totals else frequencies
            assert totals is not None
            # The order of ties in NumPy's sort depends on the dtype, so this uses scikit-learn's.
            totals = totals[kept].astype(sp.csr_array((1, 1), dtype=self.dtype).sum(axis=0).dtype)
            kept = kept[np.sort((-totals).argsort()[:limit])]
        is_all = kept is not None and np.array_equal(kept, np.arange(len(frequencies)))
        return None if is_all else kept


class NotStringsError(ValueError):
    """Some terms are other objects, which only Python can put in order."""


@dataclass(frozen=True, eq=False, repr=False)
class Counted:
    """All that one pass over the documents found."""

    vocabulary: Vocabulary
    statistics: TermStatistics
    counts: CountMatrix
    #: Whether the statistics have every term that was met, so that more batches can be added.
    is_complete: bool
    #: If it was asked for, the columns in the order in which their terms were first met.
    order: NDArray[np.int32] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class TermCounter:
    """Learns terms, or counts those that were given, with one set of settings."""

    reader: DocumentReader
    #: What to record in `TermStatistics.settings`.
    settings: Mapping[str, object]
    with_totals: bool = False
    #: If it is given, only its terms are counted, and none is pruned.
    vocabulary: Vocabulary | None = None
    #: Whether rows have learned terms in the order in which they were first met, and not sorted.
    with_order: bool = False

    def count(self, documents: Documents, pruning: Pruning | None, keeps_rows: bool) -> Counted:
        """Read the documents once. Without ``keeps_rows``, the counts have no rows."""
        if self.vocabulary is not None:
            return self._count_given(documents, self.vocabulary, keeps_rows)
        placeholders, threads = Placeholders(), self.reader.threads_for(documents)
        found = self.reader.run(
            native.learn, documents, placeholders.add, self.with_totals, keeps_rows, self.with_order
        )
        sums = found.documents, found.frequencies, found.totals, 0, *found.units
        statistics = TermStatistics(None, *sums, self.settings)
        columns, order = np.arange(statistics.size, dtype=np.int32), None
        if placeholders.codes:
            if pruning is None:
                raise NotStringsError("To be learned in batches, terms must be strings.")
            # Only Python can compare terms that are not strings.
            met = placeholders.restore(found.terms())
            # As in scikit-learn, only `max_features` needs the order of terms that are then pruned.
            kept = None if pruning.max_features else pruning.kept(statistics)
            order = np.array(sorted(range(len(met)) if kept is None else kept, key=met.__getitem__))
        if (kept := pruning.kept(statistics, order) if pruning else None) is not None:
            columns = np.full(statistics.size, -1, np.int32)
            columns[kept] = np.arange(len(kept))
        terms, rows, first_met = found.select(columns, threads)
        source = Terms(terms)
        if placeholders.codes:
            source = Terms(None, (placeholders.restore(terms.terms()), list(range(len(terms)))))
        counts = CountMatrix(rows, len(terms), threads, is_sorted=first_met is None)
        statistics, is_complete = statistics.select(kept, terms), kept is None and order is None
        return Counted(Vocabulary(source), statistics, counts, is_complete, first_met)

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


def _why_empty(statistics: TermStatistics) -> str:
    settings = statistics.settings
    if not settings:
        # Only scikit-learn's own vectorizers record none, and these are its words.
        return "perhaps the documents only contain stop words"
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
