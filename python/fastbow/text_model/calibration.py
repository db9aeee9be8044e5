"""Turning a model's scores into probabilities. docs/formulas.md has the formulas."""

from typing import Any, NamedTuple

import numpy as np

from fastbow.core.types import Floats

#: Infinite scores are treated as this large.
LARGEST_SCORE = 1e9
_LEAST_CHANCE = 1e-6


class Calibration(NamedTuple):
    """How scores become probabilities, as ``TextClassifier.calibrate`` found it.

    >>> from fastbow import TextClassifier
    >>> model = TextClassifier().fit(["warm", "dull"], ["good", "bad"])
    >>> model.calibrate(["so warm", "so dull", "warm"], ["good", "bad", "bad"]).calibration_.texts
    3
    """

    #: The number of held-out texts that it was fitted on.
    texts: int
    scale: float
    #: With one label for each text, the power to which the gaps between scores are raised.
    power: float = 1.0
    #: With multilabel targets, what is added to each label's log-odds.
    offsets: Floats | None = None
    #: With multilabel targets, the probability from which each label is given.
    cutoffs: Floats | None = None
    #: Whether a text that reaches no cut-off gets its likeliest label.
    gives_best: bool = False
    #: With multilabel targets, the weight of a text's median score in each of its log-odds.
    median_weight: float = 0.0
    #: The accuracy that ``min_confidence`` was chosen for, if it was.
    goal: float | None = None

    def to_state(self) -> dict[str, Any]:
        return self._asdict()


def probabilities(calibration: Calibration, scores: Floats) -> Floats:
    if calibration.offsets is not None:
        shifts = calibration.median_weight * median_scores(scores)
        return logistic(calibration.scale * scores + shifts + calibration.offsets)
    odds = np.exp(-calibration.scale * gaps_to_best(scores) ** calibration.power)
    return odds / odds.sum(axis=1, keepdims=True)


def scores_from_chances(chances: Floats, *, is_multilabel: bool) -> Floats:
    """Finite scores for a classifier that has only probabilities."""
    chances = np.clip(np.asarray(chances, np.float64), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return np.log(chances / (1 - chances) if is_multilabel else chances)


def median_scores(scores: Floats) -> Floats:
    """A longer text moves all of Naive Bayes's scores, and this tells by how much."""
    return np.median(np.where(np.abs(scores) < LARGEST_SCORE, scores, 0), axis=1, keepdims=True)


def gaps_to_best(scores: Floats) -> Floats:
    scores = np.maximum(scores, -LARGEST_SCORE)
    return scores.max(axis=1, keepdims=True) - scores


def logistic(log_odds: Floats) -> Floats:
    # The import takes longer than a short prediction from the command line.
    from scipy.special import expit

    return expit(log_odds)


def for_labels(calibration: Calibration, known: list[Any], wanted: list[Any]) -> Calibration:
    """The calibration for a model with other labels. A new label is treated as a typical one."""
    if calibration.offsets is None or calibration.cutoffs is None:
        return calibration
    places = {label: place for place, label in enumerate(known)}
    order = [places.get(label, len(known)) for label in wanted]
    offsets, cutoffs = (
        np.append(values, np.median(values))[order]
        for values in (calibration.offsets, calibration.cutoffs)
    )
    return calibration._replace(offsets=offsets, cutoffs=cutoffs)
