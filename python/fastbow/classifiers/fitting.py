"""Fitting a vectorizer and a classifier on texts in memory, to make a `TextModel`."""

from collections.abc import Sized
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.classifiers.blend import LinearBlend
from fastbow.classifiers.conversion import frozen, view_of
from fastbow.classifiers.multilabel import one_against_rest
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB, fit_compactly
from fastbow.core.types import Array, Csr, Documents
from fastbow.sklearn_compat.labels import (
    Targets,
    find_classes,
    require_one_each,
    require_two_classes,
)
from fastbow.text_model.composite_features import without_arrow
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.model import TextModel
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer
from fastbow.vectorizers.union import UnionVectorizer, widths_of

_READING_TEXT = ("TextClassifier", "LanguageModelClassifier", "RuleClassifier")


def default_vectorizer() -> TfidfVectorizer:
    return TfidfVectorizer(token_pattern=WORDS_AND_SYMBOLS, ngram_range=(1, 2), sublinear_tf=True)


def default_classifier() -> MultinomialNB:
    return MultinomialNB(alpha=0.02)


@dataclass(frozen=True)
class Recipe:
    """What to fit. Only copies of the two estimators are fitted."""

    vectorizer: BaseEstimator
    classifier: BaseEstimator
    rule: DecisionRule

    def obstacle_to_batches(self) -> str | None:
        """Why sums of separate batches cannot make this model, if they cannot."""
        if type(self.classifier) not in (MultinomialNB, ComplementNB, BernoulliNB):
            return f"needs fastbow's Naive Bayes, not {type(self.classifier).__name__}"
        if type(self.vectorizer) not in (CountVectorizer, TfidfVectorizer, HashingVectorizer):
            return f"needs one of fastbow's vectorizers, not {type(self.vectorizer).__name__}"
        return None

    def fit(self, texts: Documents, targets: Targets, sample_weight: ArrayLike | None) -> TextModel:
        if isinstance(texts, Sized) and not isinstance(texts, str | bytes):
            require_one_each(len(texts), len(targets.values))
        classes, vectorizer = self.classes_of(targets, sample_weight), clone(self.vectorizer)
        texts = texts if hasattr(vectorizer, "analysis_path") else without_arrow(texts)
        rows = vectorizer.fit_transform(texts, targets.values)
        return self.fit_rows(vectorizer, rows, targets, classes, sample_weight)

    def classes_of(self, targets: Targets, sample_weight: ArrayLike | None) -> Array:
        """Find the classes. Refuse what no texts could make right, before any is read."""
        if any(base.__name__ in _READING_TEXT for base in type(self.classifier).__mro__):
            kind = type(self.classifier).__name__
            raise ValueError(f"{kind} takes raw text itself, so use it on its own.")
        if not targets.is_multilabel:
            require_two_classes(classes := find_classes(targets.values)[0])
        elif sample_weight is not None:
            raise ValueError("sample_weight is not supported with multilabel targets.")
        else:
            classes = np.arange(targets.values.shape[1]) if targets.names is None else targets.names
        replace(self.rule, is_multilabel=targets.is_multilabel).check(len(classes))
        return classes

    def fit_rows(
        self,
        vectorizer: BaseEstimator,
        rows: Csr,
        targets: Targets,
        classes: Array,
        sample_weight: ArrayLike | None,
    ) -> TextModel:
        """The rest of `fit`, given the fitted vectorizer and its rows."""
        require_one_each(rows.shape[0], len(targets.values))
        classifier = clone(self.classifier)
        if isinstance(classifier, LinearBlend) and isinstance(vectorizer, UnionVectorizer):
            classifier.widths = widths_of(vectorizer)
        if targets.is_multilabel:
            classifier = one_against_rest(classifier, rows, targets.values)
            rule = replace(self.rule, is_multilabel=True, gives_lists=targets.were_lists)
            return frozen(view_of(vectorizer, classifier, classes, rule))
        classifier = fit_compactly(classifier, rows, targets.values, sample_weight)
        return self.model_of(vectorizer, classifier, getattr(classifier, "classes_", classes))

    def model_of(
        self, vectorizer: BaseEstimator, classifier: BaseEstimator, classes: Array
    ) -> TextModel:
        """The model of two fitted estimators, with one label for each text."""
        return frozen(view_of(vectorizer, classifier, classes, self.rule))
