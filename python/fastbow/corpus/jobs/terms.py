"""Fitting a vectorizer in one pass, under a cap on its vocabulary."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from numbers import Integral
from typing import Any

from sklearn.base import clone

from fastbow.corpus.batches import NO_RECORDS, stretches, texts_of
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.engine.containers import python_objects
from fastbow.engine.sums import TermSums
from fastbow.estimators import shallow_copy

MOST_TERMS = 25_000_000
# Each pass ends in a sort and a merge, and only then is the cap checked.
_STRETCHES_PER_PASS = 8


def fitted_vectorizer(job: Job, vectorizer: Any, max_terms: int) -> Any:
    vectorizer = clone(vectorizer)
    sums = job.total(
        "Counting terms", _term_sums, vectorizer, capped(vectorizer._merged, max_terms)
    )
    if sums is None:
        raise ValueError(NO_RECORDS)
    vectorizer._adopt(sums)
    return vectorizer


def capped(merge: Callable[[Sequence[Any]], Any], max_terms: int) -> Callable[[Sequence[Any]], Any]:
    if not isinstance(max_terms, Integral) or max_terms < 1:
        raise ValueError(f"max_terms must be an integer of at least 1, not {max_terms!r}.")
    return partial(_merged_under_cap, merge, max_terms)


def _term_sums(vectorizer: Any, parts: Parts) -> Iterator[TermSums]:
    reader, columns = shallow_copy(vectorizer), map(texts_of, stretches(parts))
    for first in columns:
        texts = _Streamed(chain(iter([first]), islice(columns, _STRETCHES_PER_PASS - 1)))
        del first
        yield reader._sums_of(texts, keeps_rows=False).sums


class _Streamed:
    """Arrow columns that a vectorizer reads one by one, as it does those of a corpus."""

    def __init__(self, columns: Iterator[Any]) -> None:
        self._columns = columns

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(python_objects, self._columns))

    def _arrow_columns(self) -> Iterator[Any]:
        return self._columns


def _merged_under_cap(merge: Any, max_terms: int, parts: Sequence[Any]) -> Any:
    merged = merge(parts)
    sums = merged if isinstance(merged, TermSums) else merged.terms
    if sums is not None and sums.terms is not None and sums.size > max_terms:
        raise ValueError(
            f"The vocabulary has passed the cap of {max_terms:,} terms, and none was pruned. "
            "Hash the terms (--hash, or HashingVectorizer), or raise --max-terms (max_terms)."
        )
    return merged
