"""A fitted model from text to answers. Predicting, jobs and the model file all use it."""

from operator import length_hint
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastbow.core import native
from fastbow.core.linear import LinearModel, weights_from_state
from fastbow.core.types import Flags, Floats
from fastbow.text_model.calibration import scores_from_chances
from fastbow.text_model.decision_rule import DecisionRule, compact
from fastbow.text_model.features import (
    FittedFeatures,
    UnionFeatures,
    features_from_state,
    rereadable,
)

_MOST_SCORES = 1 << 21


class Features(Protocol):
    """What a model needs of `FittedFeatures`."""

    def rows(self, documents: Any) -> Any: ...
    def scores(self, documents: Any, model: LinearModel) -> Floats: ...
    def have_known_words(self, documents: Any) -> Flags | None: ...


class TextModel(NamedTuple):
    """Features, a classifier, and the rule that turns its confidences into labels."""

    features: Features
    classes: NDArray[Any]
    rule: DecisionRule
    #: The classifier's weights, if it is linear. Texts then become scores in one native pass.
    #: Its rows score the classes or, if there is only one, the second class against the first.
    linear: LinearModel | None
    #: The estimator, if it is not linear or its probabilities do not follow from its scores.
    classifier: Any = None

    @property
    def has_confidences(self) -> bool:
        has_scores = self.linear is not None or hasattr(self.classifier, "decision_function")
        return has_scores or has_probabilities(self.classifier) or bool(self.rule.calibration)

    @property
    def texts_at_once(self) -> int:
        """Few enough texts that a score for each class takes little memory."""
        return _MOST_SCORES // len(self.classes) + 1

    def scores(self, texts: Any) -> Floats:
        """A column for each class. Of two classes, the first may be given a score of zero."""
        if self.linear is None:
            scores = self.classifier.decision_function(self.features.rows(texts))
        else:
            scores = self.features.scores(texts, self.linear)
        if scores.ndim == 2 and scores.shape[1] == len(self.classes):
            return scores
        return np.column_stack([np.zeros(len(scores)), scores])

    def evidence(self, texts: Any) -> Floats:
        """What calibration starts from: the scores, or whatever the classifier has instead."""
        classifier = self.classifier
        if self.linear is None and has_probabilities(classifier):
            chances = classifier.predict_proba(self.features.rows(texts))
        elif self.linear is not None or hasattr(classifier, "decision_function"):
            return self.scores(texts)
        elif (chances := classifier.predict(self.features.rows(texts))).ndim == 1:
            chances = chances[:, np.newaxis] == classifier.classes_
        return scores_from_chances(chances, is_multilabel=self.rule.is_multilabel)

    def confidences(self, texts: Any) -> Floats:
        if self.rule.calibration is not None:
            return self.rule.normalized(self.evidence(texts))
        if self.classifier is not None and has_probabilities(self.classifier):
            return self.classifier.predict_proba(self.features.rows(texts))
        return self.rule.normalized(self.scores(texts))

    def labels(self, texts: Any) -> Any:
        if not self.rule.is_argmax:
            labels = self.answers(rereadable(texts))[0]
            if self.rule.min_confidence is not None:
                abstained = labels.tolist().count(self.rule.abstain_label)
                self.rule.warn_of_abstaining(abstained, len(labels))
            return labels
        if self.linear is None:
            return self.classifier.predict(self.features.rows(texts))
        features, classes = self.features, self.classes
        score = features.scores
        # Only a batch gains from rough scores, which still pick the same class.
        if length_hint(texts) > 1 and isinstance(features, FittedFeatures):
            score = features.rough_scores
        return compact(classes)[native.best_classes(score(texts, self.linear), len(classes))]

    def answers(self, texts: Any) -> tuple[Any, Floats]:
        """Labels and confidences. The texts may be read more than once."""
        if not self.rule.is_argmax:
            confidences = self.confidences(texts)
            return self.rule.labels(
                compact(self.classes), confidences, self.have_words(texts)
            ), confidences
        if self.classifier is not None:
            return self.labels(texts), self.confidences(texts)
        scores = self.scores(texts)
        return compact(self.classes)[scores.argmax(1)], self.rule.normalized(scores)

    def have_words(self, texts: Any) -> Flags | None:
        return None if self.rule.min_confidence is None else self.features.have_known_words(texts)

    def to_state(self) -> dict[str, Any] | None:
        """None if it needs an estimator or a Python function."""
        features, linear = self.features, self.linear
        is_native = isinstance(features, FittedFeatures | UnionFeatures) and features.needs_no_code
        if not is_native or linear is None or self.classifier is not None:
            return None
        weights = linear.weights, linear.intercepts, linear.binarize
        return {"features": features, "classes": self.classes, "rule": self.rule, "linear": weights}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TextModel":
        features = features_from_state(state["features"])
        rule = DecisionRule.from_state(state["rule"])
        weights, intercepts, binarize = state["linear"]
        linear = LinearModel(weights_from_state(weights), intercepts, binarize)
        return cls(features, state["classes"], rule, linear)


def has_probabilities(classifier: Any) -> bool:
    # A one-against-the-rest classifier claims to have them if its first label is on every text.
    is_multilabel = getattr(classifier, "multilabel_", False)
    inner = getattr(classifier, "estimator", classifier) if is_multilabel else classifier
    return hasattr(inner, "predict_proba")
