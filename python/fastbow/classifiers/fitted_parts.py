"""The state of a `TextClassifier`: a vectorizer and a classifier, each with its own state."""

from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from fastbow.classifiers.linear_view import LinearView, arrange_weights, watched
from fastbow.classifiers.naive_bayes import counts_of
from fastbow.classifiers.trials import Trials, trials_from_state, trials_state
from fastbow.core.editable import Editable
from fastbow.core.values import State, memoized
from fastbow.sklearn_compat.fitted_state import state_of
from fastbow.text_model.calibration import Calibration
from fastbow.text_model.class_statistics import ClassStatistics
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.model import TextModel
from fastbow.vectorizers.any_vectorizer import CurrentFeatures, CurrentUnion, current_features
from fastbow.vectorizers.count import CountVectorizer


@dataclass(frozen=True)
class FittedParts(State):
    vectorizer: Any = None
    classifier: Editable[Any, LinearView] | None = None
    #: The labels, if they are not the classifier's own: it lacks them, or the user renamed them.
    labels: NDArray[Any] | None = None
    is_multilabel: bool | None = None
    gives_lists: bool = False
    tuning: Any = None
    #: What ``partial_fit`` counted, if the parts do not hold all of it.
    statistics: ClassStatistics | None = None
    #: The `checksums` of the parts as ``partial_fit`` made them.
    first_checksums: Any = None
    calibration: Calibration | None = None
    #: What pruning cost, if it made this model.
    pruning: dict[str, Any] | None = None
    #: Where the labels were in the files that it was trained on.
    label_columns: dict[str, Any] | None = None

    KEYS = (
        *("vectorizer_", "classifier_", "classes_", "multilabel_", "_gives_label_lists", "tuning_"),
        # Only version 1 has the last two, which are now derived from the parts.
        *("_sums", "calibration_", "pruning_", "label_columns_", "_label_models", "_word_terms"),
    )

    @property
    def classes(self) -> Any:
        """A multilabel model's classifier knows its labels only by number."""
        own = None if self.classifier is None else getattr(self.classifier.value, "classes_", None)
        if self.labels is None or own is None:
            return own if self.labels is None else self.labels
        return self.labels if self.is_multilabel or len(self.labels) == len(own) else own

    def replace(self, **fields: Any) -> Any:
        """``classes`` is kept only if it differs from the classifier's, which may be refitted."""
        if "classifier" in fields:
            fields = {"calibration": None, "pruning": None} | fields
        if "classes" not in fields:
            return super().replace(**fields)
        names = fields.pop("classes")
        parts = super().replace(**fields, labels=None)
        is_own = not parts.is_multilabel and np.array_equal(parts.classes, names)
        return parts if is_own else parts.replace(labels=names)

    @memoized
    def _features(self) -> CurrentFeatures | CurrentUnion:
        return current_features(self.vectorizer)

    def rule(self, owner: Any) -> DecisionRule:
        """``owner`` is the `TextClassifier`, whose parameters are read on every call."""
        limits = owner.threshold, owner.min_confidence, owner.abstain_label
        return DecisionRule(*limits, bool(self.is_multilabel), self.gives_lists, self.calibration)

    def text_model(self, owner: Any) -> TextModel:
        """The model that the parts make at this moment."""
        if self.classifier is None or self.vectorizer is None:
            raise NotFittedError("This TextClassifier is not fitted yet. Call fit(texts, labels).")
        (linear, has_own_probabilities), classes = self.classifier.derived(), self.classes
        classifier, rule = self.classifier.value, self.rule(owner)
        if rule.is_multilabel and len(getattr(classifier, "classes_", classes)) != len(classes):
            raise ValueError(
                f"classifier_ has {len(classifier.classes_)} labels, but classes_ has "
                f"{len(classes)}. Assign their names to classes_."
            )
        offsets = rule.calibration and rule.calibration.offsets
        if offsets is not None and len(offsets) != len(classes):
            raise ValueError("The labels have changed since calibrate. Set calibration_ to None.")
        needs_classifier = linear is None or (has_own_probabilities and not rule.calibration)
        needed = classifier if needs_classifier else None
        return TextModel(self._features.get(), classes, rule, linear, needed)

    def checksums(self) -> tuple[int | None, ...] | None:
        """They change if the vocabulary or Naive Bayes's counts are edited or refitted."""
        classifier: Any = self.classifier and self.classifier.value
        if (counts := counts_of(classifier)) is None:
            return None
        has_terms = isinstance(self.vectorizer, CountVectorizer)
        vocabulary = state_of(self.vectorizer).finalized.vocabulary if has_terms else None
        sums = counts.sum(axis=0), counts.sum(axis=1), classifier.class_count_
        labels = hash(tuple(classifier.classes_.tolist()))
        return vocabulary and vocabulary.terms().checksum, labels, crc32(np.hstack(sums).data)

    def is_as_learned(self) -> bool:
        """Whether the batches that made the parts still describe them."""
        return self.classifier is None or self.first_checksums == self.checksums() is not None

    def to_state(self) -> dict[str, Any]:
        classifier = self.classifier and self.classifier.lend()
        statistics = self.statistics if self.statistics and self.is_as_learned() else None
        kind = self.is_multilabel, self.gives_lists or None
        tuning = trials_state(self.tuning) if isinstance(self.tuning, Trials) else self.tuning
        values = self.vectorizer, classifier, self.classes, *kind, tuning, statistics
        later = self.calibration, self.pruning, self.label_columns
        return dict(zip(self.KEYS, (*values, *later), strict=False))

    @classmethod
    def from_state(
        cls, stored: dict[str, Any], statistics: ClassStatistics | None
    ) -> "FittedParts":
        vectorizer, classifier, classes, is_multilabel, gives_lists, tuning = map(
            stored.get, cls.KEYS[:6]
        )
        if classifier is not None:
            arrange_weights(classifier)
            classifier = watched(classifier)
        tuning = (
            trials_from_state(tuning) if isinstance(tuning, dict) and "rows" in tuning else tuning
        )
        parts = cls(vectorizer, classifier, None, is_multilabel, bool(gives_lists), tuning)
        calibration = (fields := stored.get("calibration_")) and Calibration(**fields)
        parts = parts.replace(calibration=calibration, pruning=stored.get("pruning_"))
        parts = parts.replace(label_columns=stored.get("label_columns_"))
        checksums = statistics and parts.checksums()
        return parts.replace(classes=classes, statistics=statistics, first_checksums=checksums)
