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
# Among more classes, one class's errors cannot outweigh the cost of so many rates.
_MOST_RATES = 10
# Without this pull on the scales, a few texts that a model happens to part would make it certain.
_PULL = 0.5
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
    #: The share among the texts that truly are of each class.
    by_class: Floats


def wrong_share(scores: Array, given: Integers) -> WrongShare:
    """Fit how often the best class is the given one, which nears 1 - rate as scores get surer.

    Which other class was given is not used, so the rate also counts errors that follow a pattern.
    Errors often run one way, as with missed spam, so each class gets its own rate if that fits.
    """
    views = _views([scores])
    views /= _units(views)
    best, classes = scores.argmax(axis=1), scores.shape[1]
    groupings = [np.zeros(classes, int), *[np.arange(classes)] * (classes <= _MOST_RATES)]
    fits = (_share_by_groups(views, best, given, groups) for groups in groupings)
    return min(fits, key=lambda fit: fit[0])[1]


def _share_by_groups(
    views: Floats, best: Integers, given: Integers, groups: Integers
) -> tuple[float, WrongShare]:
    """Fit a rate for each group of true classes. Lower is better by Schwarz's criterion."""
    count, others, signs = len(views), len(groups) - 1, np.where(best == given, 1, -1)
    members = groups[best] == np.arange(groups.max() + 1)[:, np.newaxis]
    shares = (members.sum(axis=1) + 1) / (len(best) + len(members))

    def fits(parameters: Floats) -> tuple[Floats, Floats]:
        """Each text's likelihood, and the gradient of its logarithm."""
        scales, rates = parameters[:count], parameters[count:][groups[best]]
        chances, slopes = _chances_of(best, views, scales, rates, others)
        likelihoods = np.where(signs > 0, chances, 1 - chances)
        return likelihoods, signs * np.vstack([slopes[:-1], slopes[-1] * members]) / likelihoods

    def loss(parameters: Floats) -> tuple[float, Floats]:
        (likelihoods, slopes), rates = fits(parameters), parameters[count:]
        gradient = slopes.sum(axis=1)
        gradient[count:] += _IMAGINED * shares / rates
        return -np.log(likelihoods).sum() - _IMAGINED * shares @ np.log(rates), -gradient

    found = _fitted(loss, count, len(shares))
    (likelihoods, slopes), rates = fits(found), found[count:]
    # Fisher's information on the rates, less what they share with the scales.
    fisher, rate = np.einsum("at,bt->ab", slopes, slopes), float(shares @ rates)
    mixed = fisher[count:, :count]
    information = fisher[count:, count:] - mixed @ np.linalg.pinv(fisher[:count, :count]) @ mixed.T
    variance = shares @ np.linalg.solve(
        information + np.diag(_IMAGINED * shares / rates**2), shares
    )
    criterion = len(rates) * np.log(len(best)) / 2 - np.log(likelihoods).sum()
    return criterion, WrongShare(
        rate, interval_of(rate, rate * (1 - rate) / variance), rates[groups]
    )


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
        pull = _PULL * np.append(parameters[:-1], 0)
        return pull @ parameters / 2 - np.log(chances).sum(), pull - (slopes / chances).sum(axis=1)

    scales = _fitted(loss, len(views))[:-1] / units.ravel()
    log_odds, step = np.empty(len(given)), _SCORES_AT_ONCE // others + 1
    for rows in (slice(start, start + step) for start in range(0, len(given), step)):
        scores = np.einsum("v,vct->ct", scales, _views([table[rows] for table in tables]))
        own = scores[cells := (given[rows], np.arange(scores.shape[1]))]
        scores[cells] = -np.inf
        scores -= (highest := scores.max(axis=0))
        log_odds[rows] = np.log(np.exp(scores).sum(axis=0)) + highest - own
    return log_odds


def _fitted(loss: Callable[[Floats], tuple[float, Floats]], views: int, rates: int = 1) -> Floats:
    """The views' scales, and then the rates. The optimizer needs few steps if all are of a size."""
    units, start = np.repeat([[1, _UNIT_OF_RATE], [2 / views, 1]], [views, rates], axis=1)
    # It stops on a gain that is small beside the loss, which would be too soon with weak models.
    first = loss(start * units)[0]

    def in_units(values: Floats) -> tuple[float, Floats]:
        value, gradient = loss(values * units)
        return value - first, gradient * units

    bounds = [_SCALES] * views + [(_RATES[0] / _UNIT_OF_RATE, _RATES[1] / _UNIT_OF_RATE)] * rates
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
    labels: Integers, views: Floats, scales: Floats, rate: Floats, others: int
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
