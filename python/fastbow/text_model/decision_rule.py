"""From confidences to labels: thresholds and abstaining."""

import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.core.types import Flags, Floats
from fastbow.text_model.calibration import Calibration, logistic, probabilities

#: Labels of up to this many characters are held in arrays of NumPy's own strings.
LONGEST_LABEL = 100
# Abstaining on this share of at least this many texts draws a warning.
_NEARLY_ALL = 0.9
_ENOUGH_TEXTS = 10


class DecisionRule(NamedTuple):
    """`TextClassifier` documents the first three fields."""

    threshold: float | None = None
    min_confidence: float | None = None
    abstain_label: Any = None
    is_multilabel: bool = False
    #: Whether multilabel answers are lists of labels, and not the rows of a 0/1 matrix.
    gives_lists: bool = False
    calibration: Calibration | None = None

    @property
    def is_argmax(self) -> bool:
        """Whether the class with the highest score always wins, so no confidence is needed."""
        return self.threshold is None and self.min_confidence is None and not self.is_multilabel

    def check(self, classes: int) -> None:
        for name in ("threshold", "min_confidence"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise ValueError(f"{name} must be from 0 to 1, or None, not {value!r}.")
        if self.threshold is not None and not (self.is_multilabel or classes == 2):
            raise ValueError(
                f"threshold needs two classes or multilabel targets, but there are "
                f"{classes} classes. To abstain when unsure, set min_confidence."
            )
        if self.min_confidence is not None and self.is_multilabel:
            raise ValueError("A multilabel model may already give no label: set threshold instead.")

    def decide(self, confidences: Floats, have_words: Flags | None) -> tuple[NDArray[Any], Flags]:
        """Each text's class number, and whether to abstain on it."""
        winners = confidences.argmax(axis=1)
        if confidences.shape[1] == 2 and not self.is_multilabel:
            winners = self._reaches_threshold(confidences[:, 1]).astype(np.intp)
        if self.min_confidence is None:
            return winners, np.zeros(len(winners), bool)
        is_unsure = confidences[np.arange(len(winners)), winners] < self.min_confidence
        return winners, is_unsure if have_words is None else is_unsure | ~have_words

    def labels(self, classes: NDArray[Any], confidences: Floats, have_words: Flags | None) -> Any:
        self.check(len(classes))
        if self.is_multilabel:
            chosen = self._reaches_threshold(confidences)
            return (
                [classes[row].tolist() for row in chosen]
                if self.gives_lists
                else chosen.astype(np.int64)
            )
        winners, abstains = self.decide(confidences, have_words)
        if self.min_confidence is None:
            return classes[winners]
        labels = [*classes.tolist(), self.abstain_label]
        is_uniform = type(labels[0]) is type(labels[-1]) and not _has_long_text(classes)
        return np.array(labels, None if is_uniform else object)[np.where(abstains, -1, winners)]

    def _reaches_threshold(self, confidences: Floats) -> Flags:
        if self.threshold is not None:
            return confidences >= self.threshold
        if self.calibration is None or self.calibration.cutoffs is None:
            return confidences > 0.5
        chosen = confidences >= self.calibration.cutoffs
        if self.calibration.gives_best:
            empty = np.flatnonzero(~chosen.any(axis=1))
            chosen[empty, confidences[empty].argmax(axis=1)] = True
        return chosen

    def normalized(self, scores: Floats) -> Floats:
        """Confidences. Raw scores count as each label's log-odds, or as log-likelihoods."""
        if self.calibration is not None:
            return probabilities(self.calibration, scores)
        return logistic(scores) if self.is_multilabel else softmax(scores)

    def warn_of_abstaining(self, abstained: int, texts: int) -> None:
        if texts >= _ENOUGH_TEXTS and abstained >= _NEARLY_ALL * texts:
            remedy = "" if self.calibration else ", or calibrate the model first"
            warnings.warn(
                f"The model abstained on {abstained:,} of {texts:,} texts. Lower its minimum "
                f"confidence, which is {self.min_confidence:g}{remedy}.",
                stacklevel=5,
            )

    def to_state(self) -> tuple[Any, ...]:
        return tuple(self)

    @classmethod
    def from_state(cls, state: tuple[Any, ...]) -> "DecisionRule":
        rule: Any = cls(*state)
        return rule._replace(calibration=rule.calibration and Calibration(**rule.calibration))


def _has_long_text(labels: NDArray[Any]) -> bool:
    return labels.dtype.kind == "O" or (
        labels.dtype.kind == "U" and labels.itemsize > 4 * LONGEST_LABEL
    )


def compact(labels: NDArray[Any]) -> NDArray[Any]:
    """NumPy gives every string the room of the longest, so long ones are held as objects."""
    return labels.astype(object, copy=False) if _has_long_text(labels) else labels


def softmax(scores: Floats) -> Floats:
    """Probabilities from log-likelihoods, rounded at the steps where scikit-learn's are."""
    best = scores.max(axis=1, keepdims=True)
    return np.exp(scores - (best + np.log(np.exp(scores - best).sum(axis=1, keepdims=True))))
