"""A vectorizer and Naive Bayes that learn from batches of text what one fit would."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from fastbow.classifiers.fitted_parts import FittedParts
from fastbow.classifiers.linear_view import watched
from fastbow.classifiers.naive_bayes import (
    BernoulliNB,
    ComplementNB,
    MultinomialNB,
    counts_of,
    from_counts,
)
from fastbow.core.batches import PendingBatches, add_batch, cannot_resume, require_same_settings
from fastbow.core.linear import binarized
from fastbow.core.threads import thread_count
from fastbow.sklearn_compat.conventions import parameter_snapshot
from fastbow.sklearn_compat.fitted_state import state_of, swap_state
from fastbow.sklearn_compat.labels import require_two_classes
from fastbow.sklearn_compat.options import option
from fastbow.text_model.class_statistics import ClassCounter, ClassStatistics
from fastbow.text_model.features import FittedFeatures
from fastbow.vectorizers.analysis import term_settings
from fastbow.vectorizers.any_vectorizer import features_of
from fastbow.vectorizers.count import CountVectorizer, finalize, term_counter
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer


class BatchLearner(NamedTuple):
    """Counts and finalizes batches by the parameters of two estimators, which it never changes."""

    vectorizer: Any
    classifier: Any
    #: Whether the vectorizer is to be used as it has been fitted.
    is_fitted: bool = False

    def obstacle(self) -> str | None:
        """Why it cannot learn in batches, if it cannot."""
        if type(self.classifier) not in (MultinomialNB, ComplementNB, BernoulliNB):
            return f"needs one of fastbow's Naive Bayes classifiers, not {self.classifier!r}"
        if type(self.vectorizer) not in (CountVectorizer, TfidfVectorizer, HashingVectorizer):
            return f"needs one of fastbow's vectorizers, not {self.vectorizer!r}"
        return None

    @property
    def can_sum(self) -> bool:
        """Whether rows can be summed by class now. Tf-idf rows cannot, as the idf is not final."""
        return self.is_fitted or type(self.vectorizer) is not TfidfVectorizer

    @property
    def merge(self) -> partial[ClassStatistics]:
        return partial(ClassStatistics.merge, n_jobs=option(self.vectorizer, "n_jobs"))

    def settings(self) -> dict[str, Any]:
        """What batches must share, beyond what their term statistics record."""
        vectorizer, settings = self.vectorizer, {}
        if type(vectorizer) is HashingVectorizer:
            settings = term_settings(vectorizer, "n_features", "alternate_sign", "norm")
        threshold = getattr(self.classifier, "binarize", None) if self.can_sum else None
        kind, binary = type(vectorizer).__name__, bool(getattr(vectorizer, "binary", False))
        return {"vectorizer": kind, "binary": binary, "binarize": threshold, **settings}

    def counter(self, earlier: Sequence[ClassStatistics] = ()) -> ClassCounter:
        """Build the counter. Raise if its settings differ from those of the earlier batches."""
        vectorizer, settings = self.vectorizer, self.settings()
        for statistics in earlier:
            require_same_settings(statistics.settings, settings)
        source: Any
        if not self.is_fitted and type(vectorizer) is not HashingVectorizer:
            source = term_counter(vectorizer, [s.terms for s in earlier if s.terms])
        elif not isinstance(source := features_of(vectorizer), FittedFeatures):
            raise ValueError(f"{vectorizer!r} cannot learn in batches: check its norm and methods.")
        values = vectorizer.dtype if self.can_sum else np.int32, bool(vectorizer.binary)
        is_signed = getattr(vectorizer, "alternate_sign", False)
        needs_counts = is_signed and type(self.classifier) is not BernoulliNB
        return ClassCounter(source, settings, values, self.can_sum, needs_counts)

    def finalize(self, statistics: ClassStatistics) -> FittedParts:
        """Build the parts that one ``fit`` would from merged statistics."""
        require_two_classes(statistics.classes)
        vectorizer = self.vectorizer if self.is_fitted else clone(self.vectorizer)
        rows, threads = statistics.rows, thread_count(option(vectorizer, "n_jobs"))
        if statistics.terms is not None:
            state, kept = finalize(vectorizer, statistics.terms)
            swap_state(vectorizer, state)
            rows = rows if kept is None else rows[:, kept]
        if not statistics.is_summed:
            features: Any = features_of(vectorizer)
            rows = features.weighting.apply(rows.astype(features.dtype), threads)
            rows = binarized(rows, getattr(self.classifier, "binarize", None))
            statistics = replace(statistics, rows=rows).summed(threads)
            rows = statistics.rows
        classifier = from_counts(self.classifier, statistics.classes, statistics.weights, rows)
        return FittedParts(vectorizer, watched(classifier), is_multilabel=False)

    def pending(
        self, earlier: Sequence[ClassStatistics], newest: ClassStatistics
    ) -> PendingBatches:
        """The state after ``partial_fit``, which no later change of a parameter reaches."""
        learner = BatchLearner(*map(parameter_snapshot, self[:2]))
        batches = add_batch(earlier, newest, self.merge)
        classes = np.unique(np.concatenate([batch.classes for batch in batches]))
        known = FittedParts(labels=classes, is_multilabel=False)
        return PendingBatches(batches, self.merge, partial(_resumable, learner), known)


def _resumable(learner: BatchLearner, statistics: ClassStatistics) -> FittedParts:
    parts = learner.finalize(statistics)
    is_pruned = statistics.terms is not None and state_of(parts.vectorizer).statistics is None
    kept = statistics if is_pruned or not statistics.is_summed else None
    return parts.replace(statistics=kept, first_checksums=parts.checksums())


def earlier_batches(state: Any) -> tuple[ClassStatistics, ...]:
    """What ``partial_fit`` goes on from: the batches so far or, failing that, the fitted parts."""
    if isinstance(state, PendingBatches):
        if state.known.is_as_learned():
            return state.batches
        state = state.finalized
    if state.statistics is not None and state.is_as_learned():
        return (state.statistics,)
    if state.classifier is None:
        return ()
    vectorizer, classifier = state.vectorizer, state.classifier.value
    if (learner := BatchLearner(vectorizer, classifier)).obstacle():
        raise cannot_resume("it was of another kind of model")
    if not learner.can_sum:
        raise cannot_resume("tf-idf needs each document's counts, which a fit or an edit discards")
    terms, rows = None, sp.csr_array(counts_of(classifier))
    if type(vectorizer) is CountVectorizer:
        terms = state_of(vectorizer).finalized.resumable_statistics()
        if terms is None or terms.size != rows.shape[1]:
            raise cannot_resume("its vectorizer_ and classifier_ were not fitted together")
    by_class = state.classes, np.arange(rows.shape[0]), classifier.class_count_.copy()
    return (ClassStatistics(terms, rows, *by_class, True, learner.settings()),)


def restored_statistics(stored: Any, learner: BatchLearner) -> ClassStatistics:
    """Version 1 did not store the settings, and sometimes stored a list of batches."""
    parts = []
    for batch in [stored] if isinstance(stored, dict) else stored:
        if "settings" not in batch:
            batch = batch | {"settings": learner.settings()}
            if batch["terms"]:
                settings = term_settings(learner.vectorizer, "vocabulary")
                batch["terms"] = batch["terms"] | {"settings": settings}
        parts.append(ClassStatistics.from_state(batch))
    return ClassStatistics.merge(parts)
