"""The state of a `TextClassifier`: a vectorizer and a classifier, each with its own state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from fastbow.adapter.fitted_state import state_of
from fastbow.classifiers.linear_view import LinearView, arrange_weights, watched
from fastbow.classifiers.trials import Trials, trials_from_state, trials_state
from fastbow.models.class_statistics import ClassStatistics
from fastbow.models.decision_rule import DecisionRule
from fastbow.models.text_model import TextModel
from fastbow.state.base import State
from fastbow.state.editable import Editable
from fastbow.state.memoized import memoized
from fastbow.vectorizers.any_vectorizer import CurrentFeatures
from fastbow.vectorizers.count import CountVectorizer


@dataclass(frozen=True)
class FittedParts(State):
    vectorizer: Any = None
    classifier: Editable[Any, LinearView] | None = None
    #: The labels, for when the classifier does not know them. See `classes`.
    labels: NDArray[Any] | None = None
    is_multilabel: bool | None = None
    gives_lists: bool = False
    tuning: Any = None
    #: What ``partial_fit`` counted, if the parts do not hold all of it.
    statistics: ClassStatistics | None = None
    #: The `checksum` of the parts as ``partial_fit`` made them.
    first_checksum: Any = None

    KEYS = (
        *("vectorizer_", "classifier_", "classes_", "multilabel_", "_gives_label_lists", "tuning_"),
        # Only version 1 has the last two, which are now derived from the parts.
        *("_sums", "_label_models", "_word_terms"),
    )

    @property
    def classes(self) -> Any:
        """A multilabel model's classifier knows its labels only by number."""
        if self.is_multilabel or self.classifier is None:
            return self.labels
        return getattr(self.classifier.value, "classes_", self.labels)

    @memoized
    def _features(self) -> CurrentFeatures:
        return CurrentFeatures(self.vectorizer)

    def rule(self, settings: Any) -> DecisionRule:
        """``settings`` has the `TextClassifier`'s parameters, which are read on every call."""
        limits = settings.threshold, settings.min_confidence, settings.abstain_label
        return DecisionRule(*limits, bool(self.is_multilabel), self.gives_lists)

    def text_model(self, settings: Any) -> TextModel:
        """The model that the parts make at this moment."""
        if self.classifier is None or self.vectorizer is None:
            raise NotFittedError("This TextClassifier is not fitted yet. Call fit(texts, labels).")
        (linear, is_calibrated), classes = self.classifier.derived(), self.classes
        classifier, rule = self.classifier.value, self.rule(settings)
        if rule.is_multilabel and len(getattr(classifier, "classes_", classes)) != len(classes):
            raise ValueError(
                f"classifier_ has {len(classifier.classes_)} labels, but classes_ has "
                f"{len(classes)}. Assign their names to classes_."
            )
        needed = classifier if linear is None or is_calibrated else None
        return TextModel(self._features.get(), classes, rule, linear, needed)

    def checksum(self) -> Any:
        """It changes if the vocabulary or Naive Bayes's counts are edited, refitted or replaced."""
        counts = getattr(self.classifier and self.classifier.value, "feature_count_", None)
        if counts is None:
            return None
        has_terms = isinstance(self.vectorizer, CountVectorizer)
        terms = state_of(self.vectorizer).finalized.unedited_terms() if has_terms else None
        return terms, id(counts), counts.sum(axis=1).tolist(), self.classes.tolist()

    def is_as_learned(self) -> bool:
        """Whether the batches that made the parts still describe them."""
        return self.classifier is None or self.first_checksum == self.checksum() is not None

    def to_state(self) -> dict[str, Any]:
        classifier = self.classifier and self.classifier.lend()
        statistics = self.statistics if self.statistics and self.is_as_learned() else None
        kind = self.is_multilabel, self.gives_lists or None
        tuning = trials_state(self.tuning) if isinstance(self.tuning, Trials) else self.tuning
        values = self.vectorizer, classifier, self.classes, *kind, tuning, statistics
        return dict(zip(self.KEYS, values, strict=False))

    @classmethod
    def from_state(
        cls, stored: dict[str, Any], statistics: ClassStatistics | None
    ) -> "FittedParts":
        vectorizer, classifier, classes, is_multilabel, gives_lists, tuning = map(
            stored.get, cls.KEYS[:6]
        )
        if classifier is not None:
            arrange_weights(classifier)
            own: Any = getattr(classifier, "classes_", classes)
            if classes is not None and not is_multilabel and not np.array_equal(own, classes):
                # Version 1 let users rename the model's classes without renaming the classifier's.
                classifier.classes_ = classes
            classifier = watched(classifier)
        tuning = (
            trials_from_state(tuning) if isinstance(tuning, dict) and "rows" in tuning else tuning
        )
        parts = cls(vectorizer, classifier, classes, is_multilabel, bool(gives_lists), tuning)
        return parts.replace(statistics=statistics, first_checksum=statistics and parts.checksum())
