"""From texts to the counts that an index keeps, and from those to what a fresh fit would give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastbow.core import native
from fastbow.core.batches import require_same_settings
from fastbow.core.csr import from_parts
from fastbow.core.search import Index
from fastbow.core.threads import thread_count
from fastbow.core.values import State, memoized
from fastbow.similarity.inputs import float_rows
from fastbow.similarity.segments import CountedTexts, Segment, merged
from fastbow.sklearn_compat.fitted_state import state_of, swap_state
from fastbow.text_model.term_statistics import TermStatistics
from fastbow.vectorizers.analysis import COUNTING_HOOKS, term_settings
from fastbow.vectorizers.any_vectorizer import features_of
from fastbow.vectorizers.count import CountVectorizer, finalize, is_bm25, term_counter
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.learned_terms import LearnedTerms
from fastbow.vectorizers.tfidf import TfidfVectorizer, weighted_values


def has_direct_search(vectorizer: Any) -> bool:
    """Whether a score needs nothing but the query's own terms. Pruning would change lengths."""
    if not is_bm25(vectorizer) or vectorizer.vocabulary is not None or vectorizer.max_features:
        return False
    # A whole number is a count of documents, and a float is a share of them.
    limits = vectorizer.min_df, vectorizer.max_df
    return limits == (1, 1) and tuple(map(type, limits)) == (int, float)


def obstacle_to_changes(vectorizer: Any) -> str | None:
    """Why an index with this vectorizer could not equal a fresh fit after a change."""
    if type(vectorizer) not in (CountVectorizer, TfidfVectorizer, HashingVectorizer):
        kind = f"{type(vectorizer).__module__}.{type(vectorizer).__name__}"
        return (
            f"it cannot tell what a {kind} would learn from other texts. "
            "Fit it with one of fastbow's own three vectorizers"
        )
    if type(vectorizer) is not HashingVectorizer and (
        hook := COUNTING_HOOKS.overridden(vectorizer)
    ):
        return f"its vectorizer's {hook} is overridden"
    return None


def counting_settings(vectorizer: Any) -> dict[str, Any]:
    is_hashing = isinstance(vectorizer, HashingVectorizer)
    more = ("n_features", "alternate_sign", "norm") if is_hashing else ("vocabulary",)
    return term_settings(vectorizer, "binary", *more)


def count(vectorizer: Any, texts: Any, settings: Any) -> tuple[Any, native.Vocabulary | None]:
    """The rows and the terms of more texts, if the vectorizer still has those ``settings``."""
    require_same_settings(settings, counting_settings(vectorizer))
    rows, statistics = _counted(vectorizer, texts)
    return rows, None if statistics is None else statistics.terms


def fit_and_count(vectorizer: Any, texts: Any) -> tuple[Any, native.Vocabulary | None]:
    """Like `count`, for an index's first texts."""
    rows, statistics = _counted(vectorizer, texts)
    if statistics is None:
        if not rows.shape[0]:
            raise ValueError("Cannot vectorize empty sequence: there are no documents.")
        return rows, None
    swap_state(vectorizer, finalize(vectorizer, statistics)[0])
    return rows, statistics.terms


def _counted(vectorizer: Any, texts: Any) -> tuple[Any, TermStatistics | None]:
    if isinstance(vectorizer, HashingVectorizer):
        rows = float_rows(features_of(vectorizer).rows(texts), "The vectorizer's output")
        return sp.csr_array(rows), None
    counted = term_counter(vectorizer).count(texts, None, keeps_rows=True)
    is_binary = bool(vectorizer.binary) or np.dtype(vectorizer.dtype).kind == "b"
    return counted.counts.take(sp.csr_array, np.float32, is_binary, None), counted.statistics


def _statistics(vectorizer: Any, batch: CountedTexts) -> TermStatistics:
    with_totals = is_bm25(vectorizer) or vectorizer.max_features is not None
    return batch.statistics(term_settings(vectorizer, "vocabulary"), with_totals=with_totals)


@dataclass(frozen=True)
class LiveTerms(State):
    """The state of the vectorizer of an index that has changed. It is worked out on first use."""

    parameters: Any
    segments: tuple[Segment, ...]

    @memoized
    def finalized(self) -> Any:
        batch = merged(self.segments, thread_count(self.parameters.n_jobs))
        return _finalize(self.parameters, batch)[0]

    @property
    def known(self) -> Any:
        return self.finalized

    def replace(self, **fields: Any) -> Any:
        return self.finalized.replace(**fields)

    def to_state(self) -> dict[str, Any]:
        return self.finalized.to_state()


def _finalize(vectorizer: Any, batch: CountedTexts) -> tuple[LearnedTerms, Any]:
    """The state is an unfitted one if no term is left, which a change may always bring about."""
    try:
        return finalize(vectorizer, _statistics(vectorizer, batch))
    except ValueError:
        return LearnedTerms(), None


def weighted_index(vectorizer: Any, segments: tuple[Segment, ...]) -> Index | None:
    """The live texts' rows as a fresh fit would weight them, or None if they have no terms."""
    threads = thread_count(vectorizer.n_jobs)
    rows = (batch := merged(segments, threads)).counts
    if isinstance(vectorizer, CountVectorizer):
        state, kept = _finalize(vectorizer, batch)
        if state.vocabulary is None:
            return None
        if isinstance(pending := state_of(vectorizer), LiveTerms):
            vars(pending).setdefault("finalized", state)
        rows = rows if kept is None else rows[:, kept]
        if state.transformer is None:
            rows = rows if np.dtype(vectorizer.dtype) == np.float32 else _copy_as(rows, np.float64)
        else:
            dtype, _, weighting = weighted_values(vectorizer, state.transformer)
            rows = weighting.apply(_copy_as(rows, dtype), threads)
    return Index(float_rows(rows, "The vectorizer's output"), metric_of(vectorizer), threads)


def metric_of(vectorizer: Any) -> str:
    return "dot" if is_bm25(vectorizer) else "cosine"


def _copy_as(rows: Any, dtype: Any) -> Any:
    """Only the values are copied."""
    return from_parts(
        (rows.data.astype(dtype), rows.indices, rows.indptr), rows.shape[1], sp.csr_array
    )
