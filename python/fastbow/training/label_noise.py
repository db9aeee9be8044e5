"""Calibrating held-out scores on labels of which some are wrong. See docs/formulas.md.

A label is taken to be the text's true class, except that at some rate it is any other class.
"""

from dataclasses import dataclass

import numpy as np

from fastbow.core.types import Array, Floats, Integers
from fastbow.text_model.calibration import gaps_to_best, logistic, minimized
from fastbow.training.split import interval_of

_RATES = (1e-6, 0.5)
_SCALES = (0, 1e3)
# Half a wrong label is counted beside the texts, so that a few right ones do not prove a rate of 0.
_IMAGINED = 0.5
_SCORES_AT_ONCE = 1 << 18
_BISECTIONS = 30


@dataclass(frozen=True)
class WrongShare:
    """The share of the labels that are wrong, and a 95% interval for it."""

    rate: float
    interval: tuple[float, float]


def wrong_share(scores: Array, given: Integers) -> WrongShare:
    """Fit how often the best class is the given one, which nears 1 - rate as scores get surer.

    Which other class was given is not used, so the rate also counts errors that follow a pattern.
    """
    views = _views(scores)[:1]
    views /= _units(views)
    best, others = scores.argmax(axis=1), scores.shape[1] - 1
    signs = np.where(best == given, 1, -1)

    def fits(parameters: Floats) -> tuple[Floats, Floats]:
        """Each text's likelihood, and the gradient of its logarithm."""
        chances, slopes = _chances_of(best, views, parameters[:1], parameters[1], others)
        likelihoods = np.where(signs > 0, chances, 1 - chances)
        return likelihoods, signs * slopes / likelihoods

    def loss(parameters: Floats) -> tuple[float, Floats]:
        (likelihoods, slopes), rate = fits(parameters), parameters[1]
        value = np.log(likelihoods).sum() + _IMAGINED * np.log(rate)
        return -value / len(best), -np.add(slopes.sum(axis=1), [0, _IMAGINED / rate]) / len(best)

    found, _ = minimized(loss, [2, 0.05], [_SCALES, _RATES])
    rate, (by_scale, by_rate) = float(found[1]), fits(found)[1]
    # Fisher's information on the rate, less what it shares with the scale.
    shared = (by_scale * by_rate).sum() ** 2 / max(np.square(by_scale).sum(), 1e-12)
    information = max(np.square(by_rate).sum() - shared, 0) + _IMAGINED / rate**2
    return WrongShare(rate, interval_of(rate, information * rate * (1 - rate)))


def doubts(scores: Array, given: Integers, sample: Integers, rate: float) -> Floats:
    """The log-odds that each text's label is wrong. They are fitted on the rows of ``sample``."""
    views, others, labels = _views(scores[sample]), scores.shape[1] - 1, given[sample]
    views /= (units := _units(views))

    def loss(scales: Floats) -> tuple[float, Floats]:
        chances, slopes = _chances_of(labels, views, scales, rate, others)
        return -np.log(chances).mean(), -(slopes[:-1] / chances).mean(axis=1)

    scales = minimized(loss, np.ones(len(views)), [(1e-3, _SCALES[1])] * len(views))[0]
    scales, step = scales / units.ravel(), _SCORES_AT_ONCE // others + 1
    log_odds = np.empty(len(given))
    for rows in (slice(start, start + step) for start in range(0, len(given), step)):
        table = np.einsum("v,vct->ct", scales, _views(scores[rows]))
        own = table[cells := (given[rows], np.arange(table.shape[1]))]
        table[cells] = -np.inf
        table -= (highest := table.max(axis=0))
        log_odds[rows] = np.log(np.exp(table).sum(axis=0)) + highest - own
    return log_odds + _shift_to_mean(log_odds[sample], rate)


def _views(scores: Array) -> Floats:
    """As views by classes by texts: the gaps to the best score, plain and in standard deviations.

    The second view tells a runner-up from an outsider, however long or sure the text is.
    """
    gaps = -np.ascontiguousarray(gaps_to_best(scores).T, np.float64)
    # The second of two classes always lies two standard deviations behind.
    return gaps[np.newaxis] if len(gaps) == 2 else np.array([gaps, gaps / _units(gaps, 0)])


def _units(values: Floats, axis: int | tuple[int, int] = (1, 2)) -> Floats:
    spreads = values.std(axis=axis, keepdims=True)
    return np.where(spreads > 0, spreads, 1)


def _chances_of(
    labels: Integers, views: Floats, scales: Floats, rate: float, others: int
) -> tuple[Floats, Floats]:
    """Each text's chance of being given that label, and its slopes in the scales and the rate."""
    texts, shares = np.arange(len(labels)), np.exp(np.einsum("v,vct->ct", scales, views))
    totals = shares.sum(axis=0)
    is_true = shares[labels, texts] / totals
    leads = views[:, labels, texts] - np.einsum("vct,ct->vt", views, shares) / totals
    by_rate = (1 - is_true) / others - is_true
    by_scales = (1 - rate - rate / others) * is_true * leads
    return is_true + rate * by_rate, np.vstack([by_scales, by_rate])


def _shift_to_mean(log_odds: Floats, mean: float) -> float:
    """What to add to the log-odds, for their chances to have that mean."""
    low, high = -log_odds.max() - 20, -log_odds.min() + 20
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if logistic(log_odds + middle).mean() < mean else (low, middle)
    return float(low)
