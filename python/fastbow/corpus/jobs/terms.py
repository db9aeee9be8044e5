"""Fitting a vectorizer in one pass, under a cap on its vocabulary."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from numbers import Integral
from typing import Any

from sklearn.base import clone

from fastbow.adapter import compat
from fastbow.adapter.fitted_state import swap_state
from fastbow.adapter.options import option
from fastbow.analysis.containers import python_objects
from fastbow.corpus.chunks import NO_RECORDS, chunk_groups, texts_of
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.features.term_counter import TermCounter
from fastbow.features.term_statistics import TermStatistics
from fastbow.vectorizers.learning import finalize, term_counter

MOST_TERMS = 25_000_000
# Each pass ends in a sort and a merge, and only then is the cap checked.
_GROUPS_PER_PASS = 8


def fitted_vectorizer(job: Job, vectorizer: Any, max_terms: int) -> Any:
    compat.check_parameters(vectorizer := clone(vectorizer))
    merge = capped(partial(TermStatistics.merge, n_jobs=option(vectorizer, "n_jobs")), max_terms)
    statistics = job.total("Counting terms", _term_statistics, term_counter(vectorizer), merge)
    if statistics is None:
        raise ValueError(NO_RECORDS)
    swap_state(vectorizer, finalize(vectorizer, statistics)[0])
    return vectorizer


def capped(merge: Callable[[Sequence[Any]], Any], max_terms: int) -> Callable[[Sequence[Any]], Any]:
    if not isinstance(max_terms, Integral) or max_terms < 1:
        raise ValueError(f"max_terms must be an integer of at least 1, not {max_terms!r}.")
    return partial(_merged_under_cap, merge, max_terms)


def _term_statistics(counter: TermCounter, parts: Parts) -> Iterator[TermStatistics]:
    columns = map(texts_of, chunk_groups(parts))
    for first in columns:
        texts = _Streamed(chain(iter([first]), islice(columns, _GROUPS_PER_PASS - 1)))
        del first
        yield counter.count_batch(texts)


class _Streamed:
    """Arrow columns that a vectorizer reads one by one, as it does those of a corpus."""

    def __init__(self, columns: Iterator[Any]) -> None:
        self._columns = columns

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(python_objects, self._columns))

    def __arrow_columns__(self) -> Iterator[Any]:
        return self._columns


def _merged_under_cap(merge: Any, max_terms: int, parts: Sequence[Any]) -> Any:
    merged = merge(parts)
    terms = merged if isinstance(merged, TermStatistics) else merged.terms
    if terms is not None and terms.terms is not None and terms.size > max_terms:
        raise ValueError(
            f"The vocabulary has passed the cap of {max_terms:,} terms, and none was pruned. "
            "Hash the terms (--hash, or HashingVectorizer), or raise --max-terms (max_terms)."
        )
    return merged
