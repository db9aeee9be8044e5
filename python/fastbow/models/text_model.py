"""A fitted model from text to answers. Predicting, jobs and the model file all use it."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import native
from fastbow.features.fitted_features import FittedFeatures
from fastbow.models.decision_rule import DecisionRule, Flags, Floats
from fastbow.sparse.linear_model import LinearModel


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
        return has_scores or has_probabilities(self.classifier)

    def scores(self, texts: Any) -> Floats:
        """A column for each class. Of two classes, the first may be given a score of zero."""
        if self.linear is None:
            scores = self.classifier.decision_function(self.features.rows(texts))
        else:
            scores = self.features.scores(texts, self.linear)
        if scores.ndim == 2 and scores.shape[1] == len(self.classes):
            return scores
        return np.column_stack([np.zeros(len(scores)), scores])

    def confidences(self, texts: Any) -> Floats:
        if self.classifier is not None and has_probabilities(self.classifier):
            return self.classifier.predict_proba(self.features.rows(texts))
        return self.rule.normalized(self.scores(texts))

    def labels(self, texts: Any) -> Any:
        if not self.rule.is_argmax:
            return self.answers(list(texts) if isinstance(texts, Iterator) else texts)[0]
        if self.linear is None:
            return self.classifier.predict(self.features.rows(texts))
        scores, classes = self.features.scores(texts, self.linear), self.classes
        return classes[native.best_classes(scores, len(classes))]

    def answers(self, texts: Any) -> tuple[Any, Floats]:
        """Labels and confidences. The texts may be read more than once."""
        if not self.rule.is_argmax:
            confidences = self.confidences(texts)
            return self.rule.labels(self.classes, confidences, self.have_words(texts)), confidences
        if self.classifier is not None:
            return self.labels(texts), self.confidences(texts)
        scores = self.scores(texts)
        return self.classes[scores.argmax(1)], self.rule.normalized(scores)

    def have_words(self, texts: Any) -> Flags | None:
        return None if self.rule.min_confidence is None else self.features.have_known_words(texts)

    def to_state(self) -> dict[str, Any] | None:
        """None if it needs an estimator or a Python function."""
        features, linear = self.features, self.linear
        is_native = isinstance(features, FittedFeatures) and features.reader.reads_plain_text
        if not is_native or linear is None or self.classifier is not None:
            return None
        weights = linear.weights, linear.intercepts, linear.binarize
        return {"features": features, "classes": self.classes, "rule": self.rule, "linear": weights}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TextModel":
        features, rule = FittedFeatures.from_state(state["features"]), DecisionRule(*state["rule"])
        return cls(features, state["classes"], rule, LinearModel(*state["linear"]))


def has_probabilities(classifier: Any) -> bool:
    # A one-against-the-rest classifier claims to have them if its first label is on every text.
    is_multilabel = getattr(classifier, "multilabel_", False)
    inner = getattr(classifier, "estimator", classifier) if is_multilabel else classifier
    return hasattr(inner, "predict_proba")
