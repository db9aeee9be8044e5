"""Choosing which models to add up, and their weights, by the log loss of held-out scores."""

from collections.abc import Hashable, Sequence

import numpy as np

from fastbow.core.types import Array, Floats
from fastbow.text_model.calibration import gaps_to_best, minimized

# The loss is nearly that over all classes if it counts each text's likeliest few.
_RIVALS = 8
_MOST_TEXTS = 20_000
# Each set of features takes time to read, so there are few, and each must earn its place.
MOST_FEATURE_SETS = 3
_LEAST_GAIN_OF_FEATURES = 0.01
_LEAST_GAIN_OF_MEMBER = 0.003


class Blender:
    """Weighs models by their held-out scores. ``tables`` has each model's, as texts by classes."""

    def __init__(self, tables: Sequence[Array], truth: Array) -> None:
        rows = np.random.default_rng(0).permutation(len(truth))[:_MOST_TEXTS]
        truth, places = truth[rows], np.arange(len(rows))
        distances = np.zeros((len(rows), tables[0].shape[1]), tables[0].dtype)
        for table in tables:
            gaps = gaps_to_best(table[rows])
            distances += gaps / (np.median(gaps.max(axis=1)) or 1)
        distances[places, truth] = -1
        rivals = np.argsort(distances, axis=1, kind="stable")[:, :_RIVALS]
        leads = np.array([table[rows[:, np.newaxis], rivals] for table in tables], np.float64)
        # For each model and text, how far each rival is ahead of the true class.
        leads = leads[:, :, 1:] - leads[:, :, :1]
        spreads = np.sqrt((leads**2).mean(axis=(1, 2)))
        self._units = np.where(spreads > 0, spreads, 1)
        self._leads = leads.transpose(0, 2, 1) / self._units[:, np.newaxis, np.newaxis]

    def fit(self, members: Sequence[int], start: Floats | None = None) -> tuple[Floats, float]:
        """A weight for each model, which is zero outside ``members``, and the loss."""
        leads = np.ascontiguousarray(self._leads[members])
        count = leads.shape[2]

        def loss(weights: Floats) -> tuple[float, Floats]:
            ahead = np.einsum("m,mrt->rt", weights, leads)
            highest = ahead.max(axis=0, initial=0)
            odds = np.exp(ahead - highest)
            totals = odds.sum(axis=0) + np.exp(-highest)
            # The small penalty keeps the weights finite when every text is right.
            value = (np.log(totals) + highest).sum() + weights @ weights / 20
            return value / count, (
                np.einsum("mrt,rt->m", leads, odds / totals) + weights / 10
            ) / count

        first = np.ones(len(members)) if start is None else (start * self._units)[members]
        found, value = minimized(loss, first, [(0, None)] * len(members))
        weights = np.zeros(len(self._units))
        weights[members] = found
        return weights / self._units, value

    def choose(
        self, feature_sets: Sequence[Hashable], most_sets: int = MOST_FEATURE_SETS
    ) -> tuple[Floats, float]:
        """Start from all the models, and drop those that add little. Gives what `fit` does."""
        best = self.fit(list(range(len(feature_sets))))
        for keys, least_gain, most in (
            (feature_sets, _LEAST_GAIN_OF_FEATURES, most_sets),
            (range(len(feature_sets)), _LEAST_GAIN_OF_MEMBER, len(feature_sets)),
        ):
            while True:
                members = np.flatnonzero(best[0]).tolist()
                if len(used := dict.fromkeys(keys[member] for member in members)) < 2:
                    break
                fits = (self.fit([m for m in members if keys[m] != key], best[0]) for key in used)
                smaller = min(fits, key=lambda fit: fit[1])
                if len(used) <= most and smaller[1] > best[1] * (1 + least_gain):
                    break
                best = smaller
        return best
