"""A model's labels and confidences for a corpus, whatever kind of model it is."""

from typing import Any, NamedTuple

import numpy as np

from fastbow.analysis.text_columns import readable_by
from fastbow.core.types import Floats
from fastbow.jobs.executor import Parts
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.features import FittedFeatures, UnionFeatures
from fastbow.text_model.model import TextModel
from fastbow.text_model.packed_rows import ReadyFeatures

_MOST_ROWS = 1 << 16


class _RawTexts(NamedTuple):
    """The features of an estimator that takes the texts themselves."""

    estimator: Any

    def rows(self, texts: Any) -> Any:
        return readable_by(self.estimator, texts)

    def have_known_words(self, texts: Any) -> None:
        return None


def as_text_model(model: Any) -> TextModel:
    if isinstance(model, TextModel):
        return model
    # This import loads scikit-learn, which a model that is already a value does not need.
    from fastbow.classifiers.text import TextClassifier, text_model

    if not hasattr(model, "predict"):
        raise ValueError(f"The model is a {type(model).__name__}, which does not predict labels.")
    if not hasattr(model, "classes_"):
        raise ValueError(f"This {type(model).__name__} is not fitted yet.")
    if isinstance(model, TextClassifier):
        return text_model(model)
    features: Any = _RawTexts(model)
    rule = DecisionRule(abstain_label=getattr(model, "abstain_label", None))
    return TextModel(features, np.asarray(model.classes_), rule, None, model)


def abstaining(model: Any, min_confidence: float | None) -> Any:
    """The model with another ``min_confidence``, if one is given."""
    if min_confidence is None:
        return model
    if (model := as_text_model(model)).rule.is_multilabel:
        raise ValueError("A multilabel model does not abstain, so leave --min-confidence out.")
    if not model.has_confidences:
        raise ValueError("This model has no confidences, so leave --min-confidence out.")
    return model._replace(rule=model.rule._replace(min_confidence=min_confidence))


def answers(model: TextModel, texts: Any) -> tuple[Any, Floats | None]:
    """Each text's label or list of them and, if the model has any, its confidence in each class."""
    if not isinstance(model.features, FittedFeatures | UnionFeatures | ReadyFeatures | _RawTexts):
        texts = readable_by(model.features, texts)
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
