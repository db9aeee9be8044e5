"""How results vary with confidence: precision and recall, reliability, and coverage."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn import metrics
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target

from fastbow.analysis.containers import is_plain_array, numbered
from fastbow.core.types import Array, Flags, Floats, Label
from fastbow.sklearn_compat import internals

_STEPS = 1000
_BINS = 10
# A stream's thresholds are evenly spaced in log-odds, which float64 tells apart up to about 37.
_LEVELS, _WIDEST = 2048, 38.0
_THRESHOLDS = expit(np.linspace(-_WIDEST, _WIDEST, _LEVELS))

#: The data of one label's precision-recall curve. Texts may be grouped by score to save memory, so
#: three arrays say whether each group has the label, what its score is, and how many texts it has.
ScoreGroups = tuple[Array, ...]


@internals.checks_arguments_like(metrics.precision_recall_curve)
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Give precision and recall for each distinct score taken as the threshold, and those scores.

    The thresholds rise. One more point, of precision 1 and recall 0, ends the curve.

    >>> [part.tolist() for part in precision_recall_curve([0, 1], [0.2, 0.9])]
    [[0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.9]]
    """
    # scikit-learn's checks sort all the labels, though three distinct ones decide them.
    is_plain = is_plain_array(y_true, "biuU") and np.ndim(y_true) == 1
    examples = np.array(numbered(y_true)[0][:3]) if is_plain else y_true
    kind = type_of_target(examples, input_name="y_true")
    if kind != "binary" and (kind != "multiclass" or pos_label is None):
        raise ValueError(f"{kind} format is not supported")
    check_consistent_length(y_true, y_score, sample_weight)
    truth, scores = column_or_1d(y_true), column_or_1d(y_score)
    assert_all_finite(scores, input_name="y_score")
    if not len(truth):
        raise ValueError("Found empty input array, while a minimum of 1 sample is required.")
    weights = np.ones(len(truth))
    if sample_weight is not None:
        weights *= internals.check_sample_weight(column_or_1d(sample_weight), truth)
        truth, scores, weights = (part[weights != 0] for part in (truth, scores, weights))
    labels = examples if is_plain and sample_weight is None else truth
    is_positive = truth == internals.check_pos_label(pos_label, labels)

    thresholds, steps = np.unique(scores, return_inverse=True)
    # For each threshold, add up the weights at or above it: of all samples, and of the positives.
    chosen, found = (
        np.bincount(steps, w)[::-1].cumsum()[::-1] for w in (weights, weights * is_positive)
    )
    if drop_intermediate and len(found) > 2:
        is_level = (found[:-2] == found[1:-1]) & (found[1:-1] == found[2:])
        kept = ~np.concatenate([[False], is_level, [False]])
        thresholds, chosen, found = thresholds[kept], chosen[kept], found[kept]
    precision = np.divide(found, chosen, out=np.zeros(len(found)), where=chosen != 0)
    if not found[0]:
        warnings.warn(
            "No positive class found in y_true, recall is set to one for all thresholds.",
            stacklevel=3,
        )
    recall = found / found[0] if found[0] else np.ones(len(found))
    return np.append(precision, 1.0), np.append(recall, 0.0), thresholds


def at_thresholds(has_label: Flags, confidences: Floats, sizes: Array) -> ScoreGroups:
    """Move each group to the nearest of 2,048 confidences, and join the groups that meet."""
    with np.errstate(all="ignore"):
        log_odds = np.log(confidences / (1 - confidences))
    # Unlike `clip`, these two also bring NaN into the range.
    steps = np.fmin(np.fmax((log_odds / _WIDEST + 1) * ((_LEVELS - 1) / 2), 0), _LEVELS - 1)
    texts = np.bincount((steps + 0.5).astype(np.intp) * 2 + has_label, sizes)
    used = (texts > 0).nonzero()[0]
    return (used & 1).astype(bool), _THRESHOLDS[used >> 1], texts[used]


@dataclass(frozen=True)
class Curve:
    """Three numbers for each group of texts."""

    confidence: Floats
    accuracy: Floats
    #: The group's share of all the texts.
    share: Floats


def by_confidence(confidences: Floats, are_right: Flags) -> Floats | None:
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
