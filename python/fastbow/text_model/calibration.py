"""Turning scores into probabilities, and fitting that to held-out texts. See docs/formulas.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from fastbow.core.types import Array, Flags, Floats, Integers, Label

#: Infinite scores are treated as this large.
LARGEST_SCORE = 1e9
_LEAST_CHANCE = 1e-6
# Fitting the scale and the power needs this many scores or, with many classes, this many texts.
_ENOUGH_SCORES = 400_000
_ENOUGH_TEXTS = 1500
_MOST_LABEL_SCORES = 1 << 22
# The standard deviation of a label's offset around the common one, before any text is seen.
_OFFSET_SPREAD = 1.0
_WEIGHT_OF_RIVALS = 0.1
_LOWEST_CUTOFF = 0.02
# A label that fewer held-out texts have is given only if it is likelier than not. A model of one or
# two examples scores other texts wildly, and so few texts cannot show where to put a cut-off.
_FEWEST_EXAMPLES = 3
EVEN_ODDS = 0.5


@dataclass(frozen=True)
class Calibration:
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
    #: The accuracy that a ``min_confidence`` was chosen for, if one was, and that cut-off.
    goal: float | None = None
    min_confidence: float | None = None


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
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def for_labels(
    calibration: Calibration, known: Sequence[Label], wanted: list[Label]
) -> Calibration:
    """The calibration for a model with other labels. A new label is treated as a rare one."""
    if calibration.offsets is None or calibration.cutoffs is None:
        return calibration
    places = {label: place for place, label in enumerate(known)}
    order = [places.get(label, len(known)) for label in wanted]
    offsets = np.append(calibration.offsets, np.median(calibration.offsets))[order]
    cutoffs = np.append(calibration.cutoffs, EVEN_ODDS)[order]
    return replace(calibration, offsets=offsets, cutoffs=cutoffs)


def sample_for_fitting(truth: Array, classes: int) -> Integers:
    """The rows that `fit_calibration` needs."""
    scores = _ENOUGH_SCORES if truth.ndim == 1 else _MOST_LABEL_SCORES
    count = max(scores // classes, _ENOUGH_TEXTS)
    return np.sort(np.random.default_rng(0).permutation(len(truth))[:count])


def fit_calibration(scores: Floats, truth: Array) -> Calibration:
    """``truth`` has class numbers, with -1 for another class, or a column for each label."""
    scores = np.nan_to_num(scores, posinf=LARGEST_SCORE, neginf=-LARGEST_SCORE)
    return _for_classes(scores, truth) if truth.ndim == 1 else _for_labels(scores, truth > 0)


def minimized(
    loss: Callable[[Floats], tuple[float, Floats]],
    start: ArrayLike,
    bounds: Sequence[tuple[float | None, float | None]],
) -> tuple[Floats, float]:
    """The best parameters and their loss. ``loss`` gives its gradient too."""
    from scipy.optimize import minimize

    found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-7)
    return found.x, found.fun


def _for_classes(scores: Floats, truth: Array) -> Calibration:
    """The fit is mostly to the log loss of the best class's confidence, since cut-offs use that."""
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
        errors = chance_wrong - logistic(odds_wrong) - _WEIGHT_OF_RIVALS * was_rival
        slopes = errors[:, np.newaxis] * shares
        slopes[true_cells] += _WEIGHT_OF_RIVALS
        slopes *= penalties
        gradient = np.array([slopes.sum(), (slopes * logs).sum() + 4 * (power - 1)])
        return (value + 2 * (power - 1) ** 2) / count, gradient / count

    (log_scale, power), _ = minimized(loss, [0.0, 1.0], [(-7, 7), (0.2, 2)])
    return Calibration(count, float(np.exp(log_scale) / unit**power), float(power))


def _for_labels(scores: Floats, truth: Flags) -> Calibration:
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
        errors = (logistic(log_odds) - wanted) * is_varying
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
    cutoffs = _label_cutoffs(probabilities(calibration, scores))
    return replace(
        calibration, cutoffs=np.where(truth.sum(axis=0) < _FEWEST_EXAMPLES, EVEN_ODDS, cutoffs)
    )


def _label_cutoffs(chances: Floats) -> Floats:
    """F1 is highest when the cut-off is half of that F1 (Lipton, Elkan and Naryanaswamy, 2014).

    The F1 is the one that the probabilities expect. A rare label's few true texts would give noise.
    """
    found = np.cumsum(-np.sort(-chances, axis=0), axis=0)
    given = np.arange(1, len(chances) + 1)[:, np.newaxis]
    return np.maximum((found / (given + found[-1])).max(axis=0), _LOWEST_CUTOFF)
