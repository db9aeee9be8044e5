"""Fitting a `Calibration` and cut-offs to held-out scores."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from fastbow.core.types import Floats
from fastbow.text_model.calibration import (
    LARGEST_SCORE,
    Calibration,
    gaps_to_best,
    median_scores,
    probabilities,
)

# Two numbers need no more scores than this, or this many texts if the classes are very many.
_ENOUGH_SCORES = 400_000
_ENOUGH_TEXTS = 1500
_MOST_LABEL_SCORES = 1 << 22
# A cut-off must answer this many texts, or half of them, so that a lucky few cannot meet a goal.
_FEWEST_ANSWERED = 20
# The standard deviation of a label's offset around the common one, before any text is seen.
_OFFSET_SPREAD = 1.0
_WEIGHT_OF_RIVALS = 0.1
_LOWEST_CUTOFF = 0.02


def sample_for_fitting(truth: NDArray[Any], classes: int) -> NDArray[np.intp]:
    """The rows that `fit_calibration` needs."""
    scores = _ENOUGH_SCORES if truth.ndim == 1 else _MOST_LABEL_SCORES
    count = max(scores // classes, _ENOUGH_TEXTS)
    return np.sort(np.random.default_rng(0).permutation(len(truth))[:count])


def fit_calibration(scores: Floats, truth: NDArray[Any]) -> Calibration:
    """``truth`` has class numbers, with -1 for another class, or a column for each label."""
    scores = np.nan_to_num(scores, posinf=LARGEST_SCORE, neginf=-LARGEST_SCORE)
    return _for_classes(scores, truth) if truth.ndim == 1 else _for_labels(scores, truth > 0)


def minimized(loss: Callable[[Floats], Any], start: Any, bounds: Any) -> tuple[Floats, float]:
    """The best parameters and their loss. ``loss`` gives its gradient too."""
    found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-7)
    return found.x, found.fun


def _for_classes(scores: Floats, truth: NDArray[Any]) -> Calibration:
    """Mostly by the log loss of the best class's confidence, which is what cut-offs apply to."""
    (count, classes), rows, winners = scores.shape, np.arange(len(scores)), scores.argmax(axis=1)
    is_rival = np.arange(classes) != winners[:, np.newaxis]
    gaps = gaps_to_best(scores)[is_rival].reshape(count, -1)
    closest = gaps.min(axis=1)
    unit = float(np.median(closest[closest > 0])) if closest.any() else 1.0
    logs = np.log(np.clip(gaps / unit, 1e-9, 1e3))
    # A few texts that are all right must not make the model certain.
    chance_wrong = np.where(winners == truth, 1 / (count + 2), 1.0)
    was_rival = (winners != truth) & (truth >= 0)
    true_cells = rows[was_rival], (truth - (truth > winners))[was_rival]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_scale, power = parameters
        penalties = np.exp(log_scale + power * logs)
        least = penalties.min(axis=1, keepdims=True)
        shares = np.exp(least - penalties)
        totals = shares.sum(axis=1, keepdims=True)
        shares /= totals
        odds_wrong = (np.log(totals) - least)[:, 0]
        value = (np.logaddexp(0, odds_wrong) - chance_wrong * odds_wrong).sum()
        # This part is the loss of telling which rival was right.
        value += _WEIGHT_OF_RIVALS * (penalties[true_cells] + odds_wrong[was_rival]).sum()
        errors = chance_wrong - expit(odds_wrong) - _WEIGHT_OF_RIVALS * was_rival
        slopes = errors[:, np.newaxis] * shares
        slopes[true_cells] += _WEIGHT_OF_RIVALS
        slopes *= penalties
        gradient = np.array([slopes.sum(), (slopes * logs).sum() + 4 * (power - 1)])
        return (value + 2 * (power - 1) ** 2) / count, gradient / count

    (log_scale, power), _ = minimized(loss, [0.0, 1.0], [(-7, 7), (0.2, 2)])
    return Calibration(count, float(np.exp(log_scale) / unit**power), float(power))


def _for_labels(scores: Floats, truth: NDArray[np.bool_]) -> Calibration:
    """Platt's method with one slope for all labels, since rare ones could not fit their own."""
    count, is_varying = len(scores), np.abs(scores) < LARGEST_SCORE
    unit = float(np.std(scores[is_varying])) if is_varying.any() else 0.0
    values = np.where(is_varying, scores, 0) / (unit := unit or 1.0)
    medians = median_scores(scores) / unit
    positives, negatives = truth.sum(), (~truth).sum()
    wanted = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        (slope, median_weight, common), own = parameters[:3], parameters[3:]
        log_odds = slope * values + median_weight * medians + (common + _OFFSET_SPREAD * own)
        errors = (expit(log_odds) - wanted) * is_varying
        value = ((np.logaddexp(0, log_odds) - wanted * log_odds) * is_varying).sum() + own @ own / 2
        by_label = errors.sum(axis=0)
        shared = [(errors * values).sum(), (errors * medians).sum() + median_weight, by_label.sum()]
        gradient = np.append(shared, _OFFSET_SPREAD * by_label + own)
        return (value + median_weight**2 / 2) / count, gradient / count

    start = np.append(1.0, np.zeros(scores.shape[1] + 2))
    found, _ = minimized(loss, start, [(1e-3, 1e3), (None, 0)] + [(None, None)] * (len(start) - 2))
    scale, median_weight = (found[:2] / unit).tolist()
    offsets, gives_best = found[2] + _OFFSET_SPREAD * found[3:], bool(truth.any(axis=1).all())
    calibration = Calibration(count, scale, 1.0, offsets, None, gives_best, median_weight)
    return calibration._replace(cutoffs=_label_cutoffs(probabilities(calibration, scores)))


def _label_cutoffs(chances: Floats) -> Floats:
    """F1 is highest when the cut-off is half of that F1 (Lipton, Elkan and Naryanaswamy, 2014).

    The F1 is the one that the probabilities expect. A rare label's few true texts would give noise.
    """
    found = np.cumsum(-np.sort(-chances, axis=0), axis=0)
    given = np.arange(1, len(chances) + 1)[:, np.newaxis]
    return np.maximum((found / (given + found[-1])).max(axis=0), _LOWEST_CUTOFF)


def lowest_cutoff(confidences: Floats, are_right: NDArray[np.bool_], accuracy: float) -> float:
    """The cut-off that answers the most texts with at least that share of them right."""
    order = np.argsort(-confidences, kind="stable")
    ranked, answered = confidences[order], np.arange(1, len(order) + 1)
    shares = np.cumsum(are_right[order]) / answered
    # No cut-off can part texts of equal confidence.
    is_possible = np.diff(ranked, append=-1) < 0
    is_possible &= answered >= min(_FEWEST_ANSWERED, len(order) / 2)
    if not len(meeting := np.flatnonzero(is_possible & (shares >= accuracy))):
        highest = np.floor(1000 * shares[is_possible].max(initial=0)) / 1000
        raise ValueError(
            f"No cut-off gives an accuracy of {accuracy:g} on the held-out texts. The highest is "
            f"{highest:g}: aim for that, or train on more texts."
        )
    if (last := meeting[-1]) == len(order) - 1:
        return 0.0
    return float(max((ranked[last] + ranked[last + 1]) / 2, np.nextafter(ranked[last + 1], 1)))
