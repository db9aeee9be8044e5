"""A model's labels and confidences for a corpus, whatever kind of model it is."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fastbow.core.types import Documents, Floats
from fastbow.errors import Parameter, ParameterError
from fastbow.jobs.executor import Parts
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.features import EstimatorFeatures
from fastbow.text_model.model import Answers, TextModel

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_MOST_ROWS = 1 << 16


class _Unchanged:
    """Stands for the vectorizer of an estimator that takes the texts themselves."""

    def transform(self, documents: Documents) -> Documents:
        return documents


def as_text_model(model: "BaseEstimator | TextModel") -> TextModel:
    """The model without its shells, which workers do not need."""
    if isinstance(model, TextModel):
        return replace(model, shells=None, counts=None)
    # This import loads scikit-learn, which a model that is already a value does not need.
    from fastbow.classifiers.text import TextClassifier, text_model

    if not hasattr(model, "predict"):
        raise ValueError(f"The model is a {type(model).__name__}, which does not predict labels.")
    if not hasattr(model, "classes_"):
        raise ValueError(f"This {type(model).__name__} is not fitted yet.")
    if isinstance(model, TextClassifier):
        return as_text_model(text_model(model))
    rule = DecisionRule(abstain_label=getattr(model, "abstain_label", None))
    return TextModel(EstimatorFeatures(_Unchanged()), np.asarray(model.classes_), rule, None, model)


def abstaining(model: "BaseEstimator | TextModel", min_confidence: float | None) -> TextModel:
    """The model with another ``min_confidence``, if one is given."""
    model = as_text_model(model)
    if min_confidence is None:
        return model
    if model.rule.is_multilabel or not model.has_confidences:
        cause = "is multilabel" if model.rule.is_multilabel else "has no confidences"
        raise ParameterError(
            f"This model {cause} and does not abstain, so leave ",
            Parameter("min_confidence"),
            " out.",
        )
    return model.with_rule(min_confidence=min_confidence)


def answers(model: TextModel, texts: Documents) -> tuple[Answers, Floats | None]:
    """Each text's label or list of them and, if the model has any, its confidence in each class."""
    labels, confidences = (
        model.answers(texts) if model.has_confidences else (model.labels(texts), None)
    )
    if isinstance(labels, np.ndarray) and labels.ndim == 2:
        labels = [model.classes[row > 0].tolist() for row in labels]
    return labels, confidences


def in_slices(model: TextModel, parts: Parts) -> Parts:
    """Parts short enough that a score for each class takes little memory."""
    length = min(model.texts_at_once, _MOST_ROWS)
    for part in parts:
        starts = range(0, len(part), length)
        yield from (
            (part.select(slice(at, at + length)) for at in starts) if len(starts) > 1 else [part]
        )
