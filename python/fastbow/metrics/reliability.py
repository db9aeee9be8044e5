"""How often answers of each confidence are right."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.core.types import Floats

_STEPS = 1000
_BINS = 10


class Curve(NamedTuple):
    """Three numbers for each group of texts."""

    confidence: Floats
    accuracy: Floats
    #: The group's share of all the texts.
    share: Floats


def by_confidence(confidences: Floats, are_right: NDArray[Any]) -> Floats | None:
    """For each step of confidence: its texts, the right ones, and the sum of their confidences.

    Two such tables add up. There is none for scores that cannot be probabilities.
    """
    if not len(confidences) or not np.all((confidences >= 0) & (confidences <= 1)):
        return None
    steps = np.minimum(confidences * _STEPS, _STEPS - 1).astype(np.intp)
    return np.array([np.bincount(steps, w, _STEPS) for w in (None, are_right, confidences)], float)


def reliability(table: Floats) -> Curve:
    """The mean confidence and the accuracy in each of ten equal bins that has any text."""
    bins = table.reshape(3, _BINS, -1).sum(axis=2)
    texts, right, confidence = bins[:, bins[0] > 0]
    return Curve(confidence / texts, right / texts, texts / texts.sum())


def coverage_curve(table: Floats) -> Curve:
    """For each cut-off from the highest down, the accuracy and the share of the texts above it."""
    steps = np.flatnonzero(table[0])[::-1]
    texts, right = table[:2, steps].cumsum(axis=1)
    return Curve(steps / _STEPS, right / texts, texts / texts[-1])
