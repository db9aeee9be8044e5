"""A vectorizer and Naive Bayes that learn from batches of text what one fit would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone

from fastbow.classifiers.fitting import Recipe
from fastbow.classifiers.naive_bayes import (
    BernoulliNB,
    counts_of,
    from_counts,
)
from fastbow.classifiers.text_state import TextState
from fastbow.core.linear import binarized
from fastbow.core.threads import thread_count
from fastbow.core.types import (
    Attributes,
)
from fastbow.sklearn_compat.conventions import parameter_snapshot
from fastbow.sklearn_compat.fitted_state import PendingBatches, cannot_resume, state_of, swap_state
from fastbow.sklearn_compat.labels import require_two_classes
from fastbow.sklearn_compat.options import option
from fastbow.text_model.class_statistics import ClassCounter, ClassStatistics
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.term_statistics import TermCounter, add_batch, require_same_settings
from fastbow.vectorizers.analysis import term_settings
from fastbow.vectorizers.any_vectorizer import native_features
from fastbow.vectorizers.count import CountVectorizer, finalize, term_counter
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer

# Sums of tf-idf weights that were made on another machine may differ by this share.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class BatchLearner:
    """Counts and finalizes batches by a recipe that has no obstacle to them."""

    recipe: Recipe
    #: Whether the recipe's vectorizer is to be used as it has been fitted.
    is_fitted: bool = False

    @property
    def can_sum(self) -> bool:
        """Whether rows can be summed by class now. Tf-idf rows cannot, as the idf is not final."""
        return self.is_fitted or type(self.recipe.vectorizer) is not TfidfVectorizer

    @property
    def merge(self) -> partial[ClassStatistics]:
        return partial(ClassStatistics.merge, n_jobs=option(self.recipe.vectorizer, "n_jobs"))

    def settings(self) -> Attributes:
        """What batches must share, beyond what their term statistics record."""
        vectorizer, settings = self.recipe.vectorizer, {}
        if type(vectorizer) is HashingVectorizer:
            settings = term_settings(vectorizer, "n_features", "alternate_sign", "norm")
        threshold = getattr(self.recipe.classifier, "binarize", None) if self.can_sum else None
        kind, binary = type(vectorizer).__name__, bool(getattr(vectorizer, "binary", False))
        return {"vectorizer": kind, "binary": binary, "binarize": threshold, **settings}

    def counter(self, earlier: Sequence[ClassStatistics] = ()) -> ClassCounter:
        """Build the counter. Raise if its settings differ from those of the earlier batches."""
        vectorizer, settings = self.recipe.vectorizer, self.settings()
        for statistics in earlier:
            require_same_settings(statistics.settings, settings)
        source: TermCounter | FittedFeatures | None
        if not self.is_fitted and type(vectorizer) is not HashingVectorizer:
            source = term_counter(vectorizer, [s.terms for s in earlier if s.terms])
        elif (source := native_features(vectorizer)) is None:
            raise ValueError(f"{vectorizer!r} cannot learn in batches: check its norm and methods.")
        values = vectorizer.dtype if self.can_sum else np.int32, bool(vectorizer.binary)
        is_signed = getattr(vectorizer, "alternate_sign", False)
        needs_counts = is_signed and type(self.recipe.classifier) is not BernoulliNB
        return ClassCounter(source, settings, values, self.can_sum, needs_counts)

    def estimators(self, statistics: ClassStatistics) -> tuple[BaseEstimator, BaseEstimator]:
        """The vectorizer and the classifier that one ``fit`` would make, from merged statistics."""
        require_two_classes(statistics.classes)
        vectorizer, template = self.recipe.vectorizer, self.recipe.classifier
        vectorizer = vectorizer if self.is_fitted else clone(vectorizer)
        rows, threads = statistics.rows, thread_count(option(vectorizer, "n_jobs"))
        if statistics.terms is not None:
            state, kept = finalize(vectorizer, statistics.terms)
            swap_state(vectorizer, state)
            rows = rows if kept is None else rows[:, kept]
        if not statistics.is_summed:
            features = native_features(vectorizer)
            if features and features.weighting:
                rows = features.weighting.apply(rows.astype(features.dtype), threads)
            rows = binarized(rows, getattr(template, "binarize", None))
            statistics = replace(statistics, rows=rows).summed(threads)
            rows = statistics.rows
        return vectorizer, from_counts(template, statistics.classes, statistics.weights, rows)

    def pending(
        self, earlier: Sequence[ClassStatistics], newest: ClassStatistics
    ) -> PendingBatches:
        """The state after ``partial_fit``, which no later change of a parameter reaches."""
        vectorizer, classifier = map(
            parameter_snapshot, (self.recipe.vectorizer, self.recipe.classifier)
        )
        learner = BatchLearner(Recipe(vectorizer, classifier, self.recipe.rule))
        batches = add_batch(earlier, newest, self.merge)
        classes = np.unique(np.concatenate([batch.classes for batch in batches]))
        known = TextState(given={"classes": classes, "is_multilabel": False})
        return PendingBatches(batches, self.merge, learner._finalized, known)

    def _finalized(self, statistics: ClassStatistics) -> TextState:
        vectorizer, classifier = self.estimators(statistics)
        is_pruned = statistics.terms is not None and state_of(vectorizer).statistics is None
        kept = statistics if is_pruned or not statistics.is_summed else None
        return TextState(
            self.recipe.model_of(vectorizer, classifier, classifier.classes_), statistics=kept
        )


def earlier_batches(
    state: TextState | PendingBatches, *, must_resume: bool = True
) -> tuple[ClassStatistics, ...]:
    """What ``partial_fit`` goes on from: the batches so far, or the fitted model's sums."""
    if isinstance(state, PendingBatches) and not state.known.is_handed_over:
        return state.batches
    # The estimators are read from a copy of the state, so that they are not handed over.
    if (fitted := state.finalized.replace()).classifier is None:
        return () if fitted.statistics is None else (fitted.statistics,)
    try:
        return (_resumed(fitted),)
    except ValueError:
        if must_resume:
            raise
        return ()


def _resumed(state: TextState) -> ClassStatistics:
    recipe = Recipe(state.vectorizer, state.classifier, DecisionRule())
    vectorizer, classifier, learner = recipe.vectorizer, recipe.classifier, BatchLearner(recipe)
    if recipe.obstacle_to_batches():
        raise cannot_resume("it was of another kind of model")
    rows, classes = sp.csr_array(counts_of(classifier)), classifier.classes_
    has_terms = isinstance(vectorizer, CountVectorizer)
    learned = state_of(vectorizer).finalized if has_terms else None
    if (kept := state.statistics) and (not learned or learned.is_fixed or learned.unedited_terms()):
        # Going on from the kept batches must not undo a user's refit or edit of the counts.
        sums = sp.csr_array(counts_of(learner.estimators(kept)[1]))
        is_alike = sums.shape == rows.shape and np.array_equal(kept.classes, classes)
        if is_alike and abs(sums - rows).max() <= _ROUNDING * sums.max():
            return kept
    if not learner.can_sum:
        raise cannot_resume("tf-idf needs each document's counts, which a fit or an edit discards")
    terms = learned and learned.resumable_statistics()
    if learned and (terms is None or terms.size != rows.shape[1]):
        raise cannot_resume("its vectorizer_ and classifier_ were not fitted together")
    by_class = np.asarray(state.classes), np.arange(len(classes)), classifier.class_count_.copy()
    return ClassStatistics(terms, rows, *by_class, True, learner.settings())
