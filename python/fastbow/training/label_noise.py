"""Calibrating held-out scores on labels of which some are wrong. See docs/formulas.md.

A label is taken to be the text's true class, except that at some rate it is any other class.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fastbow.core.types import Array, Floats, Integers
from fastbow.text_model.calibration import logistic, minimized
from fastbow.training.split import interval_of

_RATES = (1e-6, 0.5)
_UNIT_OF_RATE = 0.05
_SCALES = (1e-3, 1e3)
# Half a wrong label is counted beside the texts, so that a few right ones do not prove a rate of 0.
_IMAGINED = 0.5
# Weighing the models needs this many scores or, with many classes, this many texts.
_SCORES_TO_RANK = 100_000
_TEXTS_TO_RANK = 1000
_SCORES_AT_ONCE = 1 << 16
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
    views = _views([scores])
    views /= _units(views)
    best, others = scores.argmax(axis=1), scores.shape[1] - 1
    signs = np.where(best == given, 1, -1)

    def fits(parameters: Floats) -> tuple[Floats, Floats]:
        """Each text's likelihood, and the gradient of its logarithm."""
        chances, slopes = _chances_of(best, views, parameters[:-1], parameters[-1], others)
        likelihoods = np.where(signs > 0, chances, 1 - chances)
        return likelihoods, signs * slopes / likelihoods

    def loss(parameters: Floats) -> tuple[float, Floats]:
        (likelihoods, slopes), rate = fits(parameters), parameters[-1]
        gradient = slopes.sum(axis=1)
        gradient[-1] += _IMAGINED / rate
        return -np.log(likelihoods).sum() - _IMAGINED * np.log(rate), -gradient

    found = _fitted(loss, len(views))
    rate, slopes = float(found[-1]), fits(found)[1]
    # Fisher's information on the rate, less what it shares with the scales.
    fisher = np.einsum("at,bt->ab", slopes, slopes)
    shared = fisher[-1, :-1] @ np.linalg.pinv(fisher[:-1, :-1]) @ fisher[:-1, -1]
    information = max(fisher[-1, -1] - shared, 0) + _IMAGINED / rate**2
    return WrongShare(rate, interval_of(rate, information * rate * (1 - rate)))


def doubts(tables: Sequence[Array], given: Integers, sample: Integers) -> Floats:
    """The log-odds against each text's label. ``tables`` has each model's held-out scores.

    The weights of the models' `_views` are fitted on the rows of ``sample``.
    """
    others = tables[0].shape[1] - 1
    sample = sample[: max(_SCORES_TO_RANK // others, _TEXTS_TO_RANK)]
    views, labels = _views([table[sample] for table in tables]), given[sample]
    views /= (units := _units(views))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        chances, slopes = _chances_of(labels, views, parameters[:-1], parameters[-1], others)
        return -np.log(chances).sum(), -(slopes / chances).sum(axis=1)

    scales = _fitted(loss, len(views))[:-1] / units.ravel()
    log_odds, step = np.empty(len(given)), _SCORES_AT_ONCE // others + 1
    for rows in (slice(start, start + step) for start in range(0, len(given), step)):
        scores = np.einsum("v,vct->ct", scales, _views([table[rows] for table in tables]))
        own = scores[cells := (given[rows], np.arange(scores.shape[1]))]
        scores[cells] = -np.inf
        scores -= (highest := scores.max(axis=0))
        log_odds[rows] = np.log(np.exp(scores).sum(axis=0)) + highest - own
    return log_odds


def _fitted(loss: Callable[[Floats], tuple[float, Floats]], views: int) -> Floats:
    """The views' scales, and then the rate. The optimizer needs few steps if they are of a size."""
    units, start = np.append(np.ones(views), _UNIT_OF_RATE), np.append(np.full(views, 2 / views), 1)
    # It stops on a gain that is small beside the loss, which would be too soon with weak models.
    first = loss(start * units)[0]

    def in_units(values: Floats) -> tuple[float, Floats]:
        value, gradient = loss(values * units)
        return value - first, gradient * units

    bounds = [_SCALES] * views + [(_RATES[0] / _UNIT_OF_RATE, _RATES[1] / _UNIT_OF_RATE)]
    return minimized(in_units, start, bounds)[0] * units


def _views(tables: Sequence[Array]) -> Floats:
    """As views by classes by texts: the gaps to each best score, plain and in standard deviations.

    The second kind tells a runner-up from an outsider, however long or sure the text is.
    """
    # Of two classes, the second always lies two standard deviations behind.
    count, (texts, classes) = len(tables), tables[0].shape
    views = np.empty((count * (1 + (classes > 2)), classes, texts))
    for at, table in enumerate(tables):
        views[at] = table.T
        views[at] -= views[at].max(axis=0)
        if classes > 2:
            np.divide(views[at], _units(views[at], 0), out=views[count + at])
    return views


def _units(values: Floats, axis: int | tuple[int, int] = (1, 2)) -> Floats:
    spreads = values.std(axis=axis, keepdims=True)
    return np.where(spreads > 0, spreads, 1)


def _chances_of(
    labels: Integers, views: Floats, scales: Floats, rate: float, others: int
) -> tuple[Floats, Floats]:
    """Each text's chance of being given that label, and its slopes in the scales and the rate."""
    texts, shares = np.arange(len(labels)), np.einsum("v,vct->ct", scales, views)
    shares -= shares.max(axis=0)
    np.exp(shares, out=shares)
    totals = shares.sum(axis=0)
    is_true = shares[labels, texts] / totals
    leads = views[:, labels, texts] - np.einsum("vct,ct->vt", views, shares) / totals
    by_rate = (1 - is_true) / others - is_true
    by_scales = (1 - rate - rate / others) * is_true * leads
    return is_true + rate * by_rate, np.vstack([by_scales, by_rate])


def shift_to_mean(log_odds: Floats, mean: float) -> float:
    """What to add to the log-odds, for their chances to have that mean."""
    low, high = -log_odds.max() - 20, -log_odds.min() + 20
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if logistic(log_odds + middle).mean() < mean else (low, middle)
    return float(low)
