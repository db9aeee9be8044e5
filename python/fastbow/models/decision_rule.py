"""From confidences to labels: thresholds and abstaining."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class DecisionRule(NamedTuple):
    """`TextClassifier` documents the first three fields."""

    threshold: float | None = None
    min_confidence: float | None = None
    abstain_label: Any = None
    is_multilabel: bool = False
    #: Whether multilabel answers are lists of labels, and not the rows of a 0/1 matrix.
    gives_lists: bool = False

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
        is_uniform = type(labels[0]) is type(labels[-1])
        return np.array(labels, None if is_uniform else object)[np.where(abstains, -1, winners)]

    def _reaches_threshold(self, confidences: Floats) -> Flags:
        return confidences > 0.5 if self.threshold is None else confidences >= self.threshold

    def normalized(self, scores: Floats) -> Floats:
        """Confidences from scores that are log-odds for each label, or else log-likelihoods."""
        if not self.is_multilabel:
            return softmax(scores)
        # The import takes longer than a short prediction from the command line.
        from scipy.special import expit

        return expit(scores)


def softmax(scores: Floats) -> Floats:
    """Probabilities from log-likelihoods, rounded at the steps where scikit-learn's are."""
    best = scores.max(axis=1, keepdims=True)
    return np.exp(scores - (best + np.log(np.exp(scores - best).sum(axis=1, keepdims=True))))
