"""From confidences to labels: thresholds and abstaining."""

import warnings
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from fastbow.core.types import (
    Array,
    Flags,
    Floats,
    Label,
)
from fastbow.errors import Parameter, ParameterError
from fastbow.text_model.calibration import Calibration, logistic, probabilities

#: Labels of up to this many characters are held in arrays of NumPy's own strings.
LONGEST_LABEL = 100
# Abstaining on this share of at least this many texts draws a warning.
_NEARLY_ALL = 0.9
_ENOUGH_TEXTS = 10
# A cut-off's accuracy on held-out texts must beat its goal by this many standard errors.
_MARGIN = 1.45
# Fewer held-out texts than this can show no useful goal with that margin.
_FEWEST_FOR_A_MARGIN = 30
# A cut-off must answer this many texts, or a third of them, so that a lucky few meet no goal.
_FEWEST_ANSWERED = 20


@dataclass(frozen=True)
class DecisionRule:
    """`TextClassifier` documents the first three fields."""

    threshold: float | None = None
    min_confidence: float | None = None
    abstain_label: Label = None
    is_multilabel: bool = False
    #: Whether multilabel answers are lists of labels, and not the rows of a 0/1 matrix.
    gives_lists: bool = False
    calibration: Calibration | None = None

    @property
    def is_argmax(self) -> bool:
        """Whether the class with the highest score always wins, so no confidence is needed."""
        return self.threshold is None and self.min_confidence is None and not self.is_multilabel

    @property
    def goal(self) -> float | None:
        """The accuracy that ``min_confidence`` was chosen for, unless the user has set another."""
        if self.calibration is None or self.min_confidence is None:
            return None
        is_chosen = self.calibration.min_confidence == self.min_confidence
        return self.calibration.goal if is_chosen else None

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

    def decide(self, confidences: Floats, have_words: Flags | None) -> tuple[Array, Flags]:
        """Each text's class number, and whether to abstain on it."""
        winners = confidences.argmax(axis=1)
        if confidences.shape[1] == 2 and not self.is_multilabel:
            winners = self._reaches_threshold(confidences[:, 1]).astype(np.intp)
        if self.min_confidence is None:
            return winners, np.zeros(len(winners), bool)
        is_unsure = confidences[np.arange(len(winners)), winners] < self.min_confidence
        return winners, is_unsure if have_words is None else is_unsure | ~have_words

    def labels(
        self, classes: Array, confidences: Floats, have_words: Flags | None
    ) -> Array | list[list[Label]]:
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


def _has_long_text(labels: Array) -> bool:
    return labels.dtype.kind == "O" or (
        labels.dtype.kind == "U" and labels.itemsize > 4 * LONGEST_LABEL
    )


def compact(labels: Array) -> Array:
    """NumPy gives every string the room of the longest, so long ones are held as objects."""
    return labels.astype(object, copy=False) if _has_long_text(labels) else labels


def softmax(scores: Floats) -> Floats:
    """Probabilities from log-likelihoods, rounded at the steps where scikit-learn's are."""
    best = scores.max(axis=1, keepdims=True)
    return np.exp(scores - (best + np.log(np.exp(scores - best).sum(axis=1, keepdims=True))))


def check_goal(accuracy: float | None, *, is_multilabel: bool) -> None:
    if accuracy is not None and not (isinstance(accuracy, Real) and 0 < accuracy <= 1):
        raise ParameterError(
            Parameter("accuracy"), f" must be a share above 0 and at most 1, not {accuracy!r}."
        )
    if accuracy is not None and is_multilabel:
        raise ParameterError(
            "A multilabel model does not abstain, so leave ", Parameter("accuracy"), " out."
        )


def wilson_bound(share: ArrayLike, texts: ArrayLike, errors: float) -> Floats:
    """An end of Wilson's interval for a share: that many standard errors above it, or below."""
    share, weight = np.asarray(share), errors**2 / np.asarray(texts)
    spread = np.sqrt(weight * share * (1 - share) + weight**2 / 4)
    return (share + weight / 2 + np.copysign(spread, errors)) / (1 + weight)


def cutoff_for(accuracy: float, confidences: Floats, are_right: Flags, guessing: float) -> float:
    """The cut-off that answers the most texts, of those at which new texts should get ``accuracy``.

    ``guessing`` is the accuracy that needs no model. A goal below it is never advised.
    """
    if not len(confidences):
        raise ValueError("No cut-off can be chosen, as no held-out text has a known word.")
    order = np.argsort(-confidences, kind="stable")
    ranked, answered = confidences[order], np.arange(1, len(order) + 1)
    shares = np.cumsum(are_right[order]) / answered
    # No cut-off can part texts of equal confidence.
    is_possible = np.diff(ranked, append=-1) < 0
    if has_margin := len(order) >= _FEWEST_FOR_A_MARGIN:
        shares = wilson_bound(shares, answered, -_MARGIN)
    is_possible &= answered >= min(_FEWEST_ANSWERED, len(order) / 3)
    if not len(meeting := np.flatnonzero(is_possible & (shares >= accuracy))):
        highest = np.floor(1000 * shares[is_possible].max(initial=0)) / 1000
        advice = f"The highest that they support is {highest:g}: aim for that, or use more texts."
        if highest <= guessing:
            advice = (
                f"The model gets {(~are_right).sum():,} of them wrong, and no cut-off is shown to "
                "do better than guessing. Check the labels, or train on more texts."
            )
        raise ValueError(
            f"An accuracy of {accuracy:g} is out of reach on {len(order):,} held-out texts "
            f"with known words. {advice}"
        )
    if not has_margin:
        warnings.warn(
            f"{len(order)} held-out texts are too few to allow for chance, so new texts may well "
            f"miss the accuracy of {accuracy:g}. A cut-off that holds needs some hundreds.",
            stacklevel=5,
        )
    if (last := meeting[-1]) == len(order) - 1:
        return 0.0
    return float(max((ranked[last] + ranked[last + 1]) / 2, np.nextafter(ranked[last + 1], 1)))
