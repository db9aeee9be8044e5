"""The one reading of a job's texts, which counts them and keeps the counts for later passes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from fastbow.analysis.containers import python_objects
from fastbow.core.threads import thread_count
from fastbow.core.types import Attributes, Integers
from fastbow.corpus import prefetching
from fastbow.corpus.chunks import GROUP_SIZE, NO_RECORDS, CheckedChunk, texts_of, weight_of
from fastbow.errors import Parameter, ParameterError
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.fitted_state import swap_state
from fastbow.sklearn_compat.options import option
from fastbow.text_model.features import FittedFeatures, Hashing
from fastbow.text_model.packed_rows import PackedRows
from fastbow.text_model.term_statistics import TermCounter, TermStatistics
from fastbow.text_model.vocabulary import StoredTerms, Vocabulary
from fastbow.vectorizers.any_vectorizer import native_features
from fastbow.vectorizers.count import CountVectorizer, finalize, term_counter
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer

MOST_TERMS = 25_000_000
# A batch has a vocabulary of its own. It ends in a sort and a merge, and then the cap is checked.
_GROUPS_PER_BATCH = 4
_MOST_PLACERS = 4

#: Takes a group of chunks, and gives what a job needs to keep of them beside their counts.
Describe = Callable[[list[CheckedChunk]], Any]


@dataclass(frozen=True)
class CountedBatch:
    """Consecutive groups of records, each with its description and its number of rows."""

    groups: list[tuple[Any, int]]
    packed: PackedRows
    #: The batch's own terms, as `Vocabulary.to_state` gives them, until the corpus's are known.
    terms: StoredTerms | None
    #: From then on, the place of each among those. Without it, the two are the same.
    places: NDArray[np.int32] | None = None


@dataclass(frozen=True)
class Columns:
    """How the terms of any batch become columns."""

    #: The column of each term of the corpus, or -1. Without it, all are kept.
    kept: NDArray[np.int32] | None = None

    def of(self, batch: CountedBatch) -> PackedRows:
        columns = self.kept
        if batch.places is not None:
            columns = batch.places if columns is None else columns.take(batch.places)
        return replace(batch.packed, columns=columns)


@dataclass(frozen=True)
class _Totals:
    terms: TermStatistics | None
    rows: int
    cells: int
    #: What the job found out from the descriptions of the groups.
    survey: Any

    @property
    def size(self) -> int:
        return (self.terms.size if self.terms else 1) + (self.survey.size if self.survey else 0)


@dataclass(frozen=True)
class Surveyor:
    """Makes a survey of a batch's descriptions, and merges surveys."""

    survey: Callable[[list[Any]], Any] = lambda _: None
    merge: Callable[[Sequence[Any]], Any] = lambda _: None
    #: What later passes need of a description once it has been surveyed.
    rest: Callable[[Any], Any] = lambda description: description


@dataclass(frozen=True)
class CountedCorpus:
    """A corpus that has been read once. Later passes go over its spooled counts."""

    #: Its parts are `CountedBatch` values.
    job: Job
    #: The unfitted vectorizer whose terms were counted.
    vectorizer: BaseEstimator
    terms: TermStatistics | None
    cells: int
    survey: Any

    def columns_of(self, features: FittedFeatures) -> Columns:
        """The columns of features whose terms, if they were learned, are among the corpus's."""
        merged = self.terms.terms if self.terms else None
        if merged is None or isinstance(features.columns, Hashing) or features.width == len(merged):
            return Columns()
        learned = features.columns.terms().learned
        assert learned is not None
        return self._keeping(learned.positions_in(merged))

    def _keeping(self, positions: Integers) -> Columns:
        """A column for each of the corpus's terms that is at one of these positions."""
        assert self.terms is not None
        if self.terms.terms is None or len(positions) == self.terms.size:
            return Columns()
        kept = np.full(self.terms.size, -1, np.int32)
        kept[positions] = np.arange(len(positions))
        return Columns(kept)

    def fitted(self, left_out: Job | None = None) -> tuple[BaseEstimator, Columns]:
        """A copy of the vectorizer as ``fit`` would leave it, and its columns.

        ``left_out`` is a job over the `PackedRows` of texts that the fit is not to see.
        """
        vectorizer, statistics = clone(self.vectorizer), self.terms
        if statistics is None:
            return vectorizer.fit([]), Columns()
        threads, positions = thread_count(option(vectorizer, "n_jobs")), np.arange(statistics.size)
        if left_out is not None:
            needs_totals = statistics.totals is not None or statistics.occurrences > 0
            shared = statistics.size, needs_totals, threads
            others = left_out.total("Counting terms", _column_sums, shared, TermStatistics.merge)
            if others is not None:
                positions = np.flatnonzero(statistics.frequencies > others.frequencies)
                statistics = statistics.without(others, threads)
        learned, kept = finalize(vectorizer, statistics)
        swap_state(vectorizer, learned)
        return vectorizer, self._keeping(positions if kept is None else positions[kept])


def can_be_counted(vectorizer: BaseEstimator) -> bool:
    """Whether its rows follow from counts alone. A subclass may have a transform of its own."""
    if type(vectorizer) is HashingVectorizer:
        internals.check_parameters(vectorizer)
        return native_features(vectorizer) is not None
    return type(vectorizer) in (CountVectorizer, TfidfVectorizer)


@contextmanager
def counted(
    job: Job,
    groups: Callable[[Parts], Iterator[list[CheckedChunk]]],
    describe: Describe,
    vectorizer: BaseEstimator,
    max_terms: int,
    surveyor: Surveyor,
) -> Iterator[CountedCorpus]:
    """Read the job's chunks in ``groups``."""
    internals.check_parameters(vectorizer := clone(vectorizer))
    is_hashed = isinstance(vectorizer, HashingVectorizer)
    counter = native_features(vectorizer) if is_hashed else term_counter(vectorizer)
    n_jobs = option(vectorizer, "n_jobs")
    merge_terms = capped(partial(TermStatistics.merge, n_jobs=n_jobs), max_terms)
    shared = groups, describe, counter, surveyor
    merge = partial(_merged, merge_terms, surveyor.merge)
    with ExitStack() as stack:
        reading = job.spooled("Reading", _counted_batches, shared, merge)
        batches, totals = stack.enter_context(reading)
        if totals is None or not totals.rows:
            raise ValueError(NO_RECORDS)
        # Arrow would keep the memory that the texts were in.
        pa.default_memory_pool().release_unused()
        if totals.terms and totals.terms.terms is not None:
            batches = stack.enter_context(batches.amended(_placed, Vocabulary(totals.terms.terms)))
        yield CountedCorpus(batches, vectorizer, totals.terms, totals.cells, totals.survey)


def _placed(merged: Vocabulary, batches: Parts) -> Iterator[Attributes]:
    def placed(batch: CountedBatch) -> Attributes:
        if not batch.terms or batch.packed.width == len(merged):
            return {"terms": None}
        own: Any = Vocabulary.from_state(batch.terms).terms().learned
        return {"terms": None, "places": own.positions_in(merged.terms().learned)}

    return prefetching.mapped(placed, batches, min(thread_count(None), _MOST_PLACERS))


def _counted_batches(shared: Any, parts: Parts) -> Iterator[tuple[CountedBatch, _Totals]]:
    make_groups, describe, counter, surveyor = shared

    # A loop's variables would hold on to one batch's counts while the next is counted.
    def count(texts: BatchOfTexts) -> tuple[CountedBatch, _Totals]:
        statistics = terms = None
        if isinstance(counter, TermCounter):
            counted = counter.count(texts, None, keeps_rows=True)
            statistics, packed = counted.statistics, PackedRows.of(counted.counts)
            terms = None if statistics.terms is None else counted.vocabulary.to_state()
        else:
            packed = PackedRows.of(counter.counts(texts))
        found = surveyor.survey([description for description, _ in texts.groups])
        groups = [(surveyor.rest(description), rows) for description, rows in texts.groups]
        totals = _Totals(statistics, len(packed.rows), len(packed.cells), found)
        return CountedBatch(groups, packed, terms), totals

    return map(count, batches_of(make_groups(parts), describe))


def batches_of(
    groups: Iterator[list[CheckedChunk]], describe: Describe
) -> Iterator["BatchOfTexts"]:
    """Each batch must be read to its end before the next is asked for."""
    for first in groups:
        texts = BatchOfTexts(chain(iter([first]), groups), describe)
        del first
        yield texts


class BatchOfTexts:
    """Arrow columns that a vectorizer reads one by one, as it does those of a corpus."""

    def __init__(self, groups: Iterator[list[CheckedChunk]], describe: Describe) -> None:
        self.groups: list[tuple[Any, int]] = []
        self._columns = self._read(groups, describe)

    def _read(self, groups: Iterator[list[CheckedChunk]], describe: Describe) -> Iterator[Any]:
        room = (_GROUPS_PER_BATCH - 0.5) * GROUP_SIZE
        while room > 0 and (group := next(groups, None)):
            texts, room = texts_of(group), room - sum(map(weight_of, group))
            self.groups.append((describe(group), len(texts)))
            del group
            yield texts
            del texts

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(python_objects, self._columns))

    def __arrow_columns__(self) -> Iterator[Any]:
        return self._columns


def _merged(merge_terms: Any, merge_surveys: Any, parts: Sequence[_Totals]) -> _Totals:
    terms = parts[0].terms and merge_terms([part.terms for part in parts])
    rows, cells = sum(part.rows for part in parts), sum(part.cells for part in parts)
    return _Totals(terms, rows, cells, merge_surveys([part.survey for part in parts]))


def _column_sums(shared: tuple[int, bool, int], parts: Parts) -> Iterator[TermStatistics]:
    width, needs_totals, threads = shared
    sums, documents = np.zeros((2, width), np.int64), 0
    for packed in parts:
        at = slice(None) if packed.columns is None else packed.columns
        sums[0, at] += packed.column_sums(True, threads)
        if needs_totals:
            sums[1, at] += packed.column_sums(False, threads)
        documents += len(packed.rows)
    totals = sums[1] if needs_totals else None
    yield TermStatistics(None, documents, sums[0], totals, int(sums[1].sum()))


def capped(merge: Callable[[Sequence[Any]], Any], max_terms: int) -> Callable[[Sequence[Any]], Any]:
    if not isinstance(max_terms, Integral) or max_terms < 1:
        raise ValueError(f"max_terms must be an integer of at least 1, not {max_terms!r}.")
    return partial(_merged_under_cap, merge, max_terms)


def _merged_under_cap(merge: Any, max_terms: int, parts: Sequence[Any]) -> Any:
    merged = merge(parts)
    terms = merged if isinstance(merged, TermStatistics) else merged.terms
    if terms is not None and terms.terms is not None and terms.size > max_terms:
        raise ParameterError(
            f"The vocabulary has passed the cap of {max_terms:,} terms, and none was pruned. "
            "Hash the terms with ",
            Parameter("HashingVectorizer"),
            ", or raise ",
            Parameter("max_terms"),
            ".",
        )
    return merged
