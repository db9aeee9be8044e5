"""Fitting a vectorizer in one pass, under a cap on its vocabulary."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any

from sklearn.base import clone

from fastbow import _sklearn
from fastbow.corpus.batches import stretches, texts_of
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.engine.sums import TermSums

MOST_TERMS = 25_000_000
NO_RECORDS = "There are no records in the data."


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
    reader = _sklearn.shallow_copy(vectorizer)
    for stretch in stretches(parts):
        yield reader._sums_of(texts_of(stretch), keeps_rows=False).sums


def _merged_under_cap(merge: Any, max_terms: int, parts: Sequence[Any]) -> Any:
    merged = merge(parts)
    sums = merged if isinstance(merged, TermSums) else merged.terms
    if sums is not None and sums.terms is not None and sums.size > max_terms:
        raise ValueError(
            f"The vocabulary has passed the cap of {max_terms:,} terms, and none was pruned. "
            "Hash the terms (--hash, or HashingVectorizer), or raise --max-terms (max_terms)."
        )
    return merged
