"""A model's labels and confidences for a corpus, whatever kind of model it is."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.corpus.jobs.job import Parts
from fastbow.engine.containers import python_objects
from fastbow.engine.scorer import Scorer
from fastbow.engine.scoring import for_each_class, softmax

_MOST_SCORES = 1 << 21
_MOST_ROWS = 1 << 16


def classes_of(model: Any) -> NDArray[Any]:
    if isinstance(model, Scorer):
        return model.classes
    if not hasattr(model, "predict"):
        raise ValueError(f"The model is a {type(model).__name__}, which does not predict labels.")
    if not hasattr(model, "classes_"):
        raise ValueError(f"This {type(model).__name__} is not fitted yet.")
    return np.asarray(model.classes_)


def answers(model: Any, texts: Any) -> tuple[Any, NDArray[np.float64] | None]:
    """Each text's label or list of them and, if the model has any, its confidence in each class."""
    if isinstance(model, Scorer):
        return model.answers(texts)
    texts = readable_by(model, texts)
    if hasattr(model, "_answers"):
        labels, confidences = model._answers(texts)
    elif hasattr(model, "predict_proba"):
        labels, confidences = model.predict(texts), model.predict_proba(texts)
    elif hasattr(model, "decision_function"):
        scores = for_each_class(model.decision_function(texts), len(model.classes_))
        labels, confidences = model.predict(texts), softmax(scores)
    else:
        labels, confidences = model.predict(texts), None
    if isinstance(labels, np.ndarray) and labels.ndim == 2:
        labels = [classes_of(model)[row > 0].tolist() for row in labels]
    return labels, confidences


def readable_by(model: Any, texts: Any) -> Any:
    """Only fastbow's own vectorizers read Arrow."""
    reader = getattr(model, "vectorizer_", getattr(model, "vectorizer", model))
    is_ours = reader is None or hasattr(reader, "_reading_plan")
    return texts if is_ours else list(python_objects(texts))


def in_slices(model: Any, parts: Parts) -> Parts:
    """Parts short enough that a score for each class takes little memory."""
    length = min(_MOST_SCORES // len(classes_of(model)) + 1, _MOST_ROWS)
    for part in parts:
        yield from _slices(part, length) if len(part.is_kept) > length else [part]


def _slices(part: Any, length: int) -> Iterator[Any]:
    start = 0
    for at in range(0, len(part.is_kept), length):
        is_kept = part.is_kept[at : at + length]
        rows = slice(start, start := start + int(is_kept.sum()))
        texts, labels, ids = (
            c if c is None else c[rows] for c in (part.texts, part.labels, part.ids)
        )
        yield replace(part, texts=texts, labels=labels, ids=ids, is_kept=is_kept)
