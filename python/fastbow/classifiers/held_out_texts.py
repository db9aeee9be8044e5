"""What held-out texts tell about a fitted model: its calibration, cut-off and accuracy."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.containers import one_column, python_objects, require_ordered
from fastbow.sklearn_compat.labels import class_codes, require_one_each
from fastbow.text_model.calibration import Calibration
from fastbow.text_model.calibration_fits import fit_calibration, lowest_cutoff, sample_for_fitting
from fastbow.text_model.features import FittedFeatures, UnionFeatures
from fastbow.text_model.model import TextModel


def calibrate(
    model: TextModel, texts: Any, labels: Any, accuracy: float | None
) -> tuple[Calibration, float | None]:
    """The calibration and, if there is a goal for the accuracy, the confidence that meets it."""
    check_goal(model.rule.is_multilabel, accuracy)
    texts, truth = texts_and_truth(model, texts, labels)
    goal = None if accuracy is None else float(accuracy)
    calibration = fitted_calibration(model, texts, truth)._replace(goal=goal)
    model = model._replace(rule=model.rule._replace(calibration=calibration))
    return calibration, None if accuracy is None else cutoff_for(model, texts, truth, accuracy)


def fitted_calibration(model: TextModel, texts: list[Any], truth: NDArray[Any]) -> Calibration:
    is_needed = np.zeros(len(texts), bool)
    is_needed[sample_for_fitting(truth, len(model.classes))] = True
    scores = [model.evidence(texts[rows])[is_needed[rows]] for rows in _slices(model, len(texts))]
    return fit_calibration(np.vstack(scores), truth[is_needed])._replace(texts=len(texts))


def check_goal(is_multilabel: bool, accuracy: Any) -> None:
    if accuracy is not None and not (isinstance(accuracy, Real) and 0 < float(accuracy) <= 1):
        raise ValueError(f"accuracy must be a share above 0 and at most 1, not {accuracy!r}.")
    if accuracy is not None and is_multilabel:
        raise ValueError("A multilabel model does not abstain, so it takes no goal for accuracy.")


def texts_and_truth(model: TextModel, texts: Any, labels: Any) -> tuple[list[Any], NDArray[Any]]:
    """The texts as a list, and the `class_codes` of their labels."""
    require_ordered(texts, "texts")
    texts = list(python_objects(one_column(texts, rows_may_be_documents=False)))
    if isinstance(model.features, FittedFeatures | UnionFeatures):
        # The texts are scored in slices, in which a bad one would get the wrong row number.
        reader = getattr(model.features, "parts", [model.features])[0].reader
        for row, text in enumerate(texts if reader.reads_plain_text else ()):
            reader.text_of(text, row)
    truth = class_codes(labels, model.classes.tolist(), is_multilabel=model.rule.is_multilabel)
    require_one_each(len(texts), len(truth))
    return texts, truth


def cutoff_for(model: TextModel, texts: list[Any], truth: NDArray[Any], accuracy: float) -> float:
    """The ``min_confidence`` that answers the most of these texts at that accuracy."""
    model = model._replace(rule=model.rule._replace(min_confidence=0))
    confidences, are_right = [], []
    for rows in _slices(model, len(texts)):
        table = model.confidences(texts[rows])
        winners, abstains = model.rule.decide(table, model.have_words(texts[rows]))
        confidences.append(table[np.arange(len(table)), winners][~abstains])
        are_right.append((winners == truth[rows])[~abstains])
    return lowest_cutoff(np.concatenate(confidences), np.concatenate(are_right), accuracy)


def accuracy_of(
    model: TextModel, texts: list[Any], truth: NDArray[Any], calibration: Calibration
) -> float:
    """The share of texts that the model would get wholly right if it never abstained."""
    rule = model.rule._replace(min_confidence=None, gives_lists=False, calibration=calibration)
    model = model._replace(rule=rule)
    codes, right = np.arange(len(model.classes)), 0
    for rows in _slices(model, len(texts)):
        given = rule.labels(codes, model.confidences(texts[rows]), None)
        right += int((given == truth[rows]).reshape(len(given), -1).all(axis=1).sum())
    return right / len(texts)


def _slices(model: TextModel, texts: int) -> Iterator[slice]:
    step = model.texts_at_once
    return (slice(start, start + step) for start in range(0, texts, step))
