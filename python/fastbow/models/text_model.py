"""Fitted models from text to answers. Predicting, jobs and the model file all use these."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastbow.features.fitted_features import FittedFeatures
from fastbow.models.decision_rule import DecisionRule, Flags, Floats
from fastbow.sparse.linear_model import LinearModel


class Features(Protocol):
    """What a model needs of `FittedFeatures`."""

    def rows(self, documents: Any) -> Any: ...
    def scores(self, documents: Any, model: LinearModel) -> Floats: ...
    def have_known_words(self, documents: Any) -> Flags | None: ...


@dataclass(frozen=True)
class TextModel:
    """The steps from confidences to answers, which both kinds of model share."""

    features: Features
    classes: NDArray[Any]
    rule: DecisionRule

    @property
    def has_confidences(self) -> bool:
        return True

    def best_labels(self, texts: Any) -> Any:
        raise NotImplementedError

    def confidences(self, texts: Any) -> Floats:
        raise NotImplementedError

    def labels(self, texts: Any) -> Any:
        if self.rule.takes_the_best:
            return self.best_labels(texts)
        return self.answers(list(texts) if isinstance(texts, Iterator) else texts)[0]

    def answers(self, texts: Any) -> tuple[Any, Floats]:
        """Labels and confidences. The texts may be read more than once."""
        confidences = self.confidences(texts)
        if self.rule.takes_the_best:
            return self.best_labels(texts), confidences
        return self.rule.labels(self.classes, confidences, self.have_words(texts)), confidences

    def have_words(self, texts: Any) -> Flags | None:
        return None if self.rule.min_confidence is None else self.features.have_known_words(texts)


@dataclass(frozen=True)
class LinearTextModel(TextModel):
    """Goes from text to scores in one native pass, if its features are `FittedFeatures`."""

    #: Its rows score the classes or, if there is only one, the second class against the first.
    linear: LinearModel
    #: A classifier whose ``predict_proba`` is asked, if confidences do not follow from the scores.
    calibration: Any = None

    def scores(self, texts: Any) -> Floats:
        return for_each_class(self.features.scores(texts, self.linear), len(self.classes))

    def best_labels(self, texts: Any) -> Any:
        return self.classes[self.scores(texts).argmax(axis=1)]

    def confidences(self, texts: Any) -> Floats:
        if self.calibration is None:
            return self.rule.normalized(self.scores(texts))
        return self.calibration.predict_proba(self.features.rows(texts))

    def answers(self, texts: Any) -> tuple[Any, Floats]:
        if self.calibration is not None or not self.rule.takes_the_best:
            return super().answers(texts)
        scores = self.scores(texts)
        return self.classes[scores.argmax(axis=1)], self.rule.normalized(scores)

    def to_state(self) -> dict[str, Any] | None:
        """None if it needs an estimator or a Python function."""
        is_native = (
            isinstance(self.features, FittedFeatures) and self.features.reader.reads_plain_text
        )
        if not is_native or self.calibration is not None:
            return None
        linear = self.linear.weights, self.linear.intercepts, self.linear.binarize
        return {
            "features": self.features,
            "classes": self.classes,
            "rule": self.rule,
            "linear": linear,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "LinearTextModel":
        features, rule = FittedFeatures.from_state(state["features"]), DecisionRule(*state["rule"])
        return cls(features, state["classes"], rule, LinearModel(*state["linear"]))


@dataclass(frozen=True)
class TwoStepTextModel(TextModel):
    """Makes rows, and gives them to a classifier that is not linear."""

    classifier: Any

    @property
    def has_confidences(self) -> bool:
        return has_probabilities(self.classifier) or hasattr(self.classifier, "decision_function")

    def best_labels(self, texts: Any) -> Any:
        return self.classifier.predict(self.features.rows(texts))

    def confidences(self, texts: Any) -> Floats:
        if has_probabilities(self.classifier):
            return self.classifier.predict_proba(self.features.rows(texts))
        margins = self.classifier.decision_function(self.features.rows(texts))
        return self.rule.normalized(for_each_class(margins, len(self.classes)))


def has_probabilities(classifier: Any) -> bool:
    # A one-against-the-rest classifier claims to have them if its first label is on every text.
    is_multilabel = getattr(classifier, "multilabel_", False)
    return hasattr(
        getattr(classifier, "estimator", classifier) if is_multilabel else classifier,
        "predict_proba",
    )


def for_each_class(scores: Floats, classes: int) -> Floats:
    """A two-class model may score only the second class against the first."""
    has_all = scores.shape[1:] == (classes,)
    return scores if has_all else np.column_stack([np.zeros(len(scores)), scores])
