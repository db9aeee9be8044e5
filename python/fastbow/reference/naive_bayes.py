"""Naive Bayes, scored in log space."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

from fastbow.reference.metrics import Labels
from fastbow.reference.vectorizers import Row

Vector = list[float]


def log(value: float) -> float:
    return math.log(value) if value else -math.inf


def dot(weights: Vector, row: Row) -> float:
    return sum(weights[column] * value for column, value in row.items())


def softmax(scores: Sequence[float]) -> list[float]:
    best = max(scores)
    shares = [math.exp(score - best) for score in scores]
    total = sum(shares)
    return [share / total for share in shares]


@dataclass(kw_only=True)
class _NaiveBayes:
    """In the methods, ``width`` is the number of terms; by default, up to the last one in use."""

    alpha: float = 1.0
    fit_prior: bool = True
    class_prior: Sequence[float] | None = None
    prior_alpha: float = 0.0

    def fit(
        self,
        rows: Sequence[Row],
        labels: Labels,
        sample_weight: Sequence[float] | None = None,
        width: int | None = None,
    ) -> Self:
        vars(self).pop("classes_", None)
        return self.partial_fit(rows, labels, labels, sample_weight, width)

    def partial_fit(
        self,
        rows: Sequence[Row],
        labels: Labels,
        classes: Labels | None = None,
        sample_weight: Sequence[float] | None = None,
        width: int | None = None,
    ) -> Self:
        """Learn from one more batch. The first call must be given all the ``classes``."""
        if not hasattr(self, "classes_"):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            width = max(max(row, default=0) for row in rows) + 1 if width is None else width
            self.classes_ = sorted(set(classes))
            self.class_count_ = [0.0] * len(self.classes_)
            self.feature_count_ = [[0.0] * width for _ in self.classes_]
        elif classes is not None and set(classes) != set(self.classes_):
            raise ValueError(f"classes is not the same as on last call, {self.classes_}.")
        numbers = {label: number for number, label in enumerate(self.classes_)}
        weights = [1.0] * len(rows) if sample_weight is None else sample_weight
        for row, label, weight in zip(rows, labels, weights, strict=True):
            self.class_count_[numbers[label]] += weight
            counts = self.feature_count_[numbers[label]]
            for column, value in self._features(row).items():
                counts[column] += value * weight
        self.class_log_prior_ = [log(prior) for prior in self._priors()]
        self.feature_log_prob_ = self._smoothed()
        return self

    def predict_joint_log_proba(self, rows: Sequence[Row]) -> list[list[float]]:
        model = list(zip(*self._linear_model(), strict=True))
        return [[b + dot(w, row) for w, b in model] for row in map(self._features, rows)]

    def predict_proba(self, rows: Sequence[Row]) -> list[list[float]]:
        return [softmax(scores) for scores in self.predict_joint_log_proba(rows)]

    def predict(self, rows: Sequence[Row]) -> list[Hashable]:
        all_scores = self.predict_joint_log_proba(rows)
        return [self.classes_[scores.index(max(scores))] for scores in all_scores]

    def _priors(self) -> Sequence[float]:
        if self.class_prior is not None:
            return self.class_prior
        counts = [count + self.prior_alpha if self.fit_prior else 1 for count in self.class_count_]
        return [count / sum(counts) for count in counts]

    def _features(self, row: Row) -> Row:
        return row

    def _log_shares(self, counts: list[float]) -> list[float]:
        total = math.fsum(counts) + self.alpha * len(counts)
        return [log((count + self.alpha) / total) for count in counts]

    def _smoothed(self) -> list[Vector]:
        return [self._log_shares(counts) for counts in self.feature_count_]

    def _linear_model(self) -> tuple[list[Vector], Vector]:
        """Each class's weights and intercept, from the fitted attributes as they are now."""
        return self.feature_log_prob_, self.class_log_prior_


@dataclass(kw_only=True)
class MultinomialNB(_NaiveBayes):
    """Each class is a distribution over terms.

    >>> MultinomialNB().fit([{0: 3}, {1: 2}], ["ham", "spam"]).predict([{0: 1, 1: 4}])
    ['spam']
    """


@dataclass(kw_only=True)
class ComplementNB(_NaiveBayes):
    """A class scores by how badly a row fits all the other classes together.

    >>> ComplementNB().fit([{0: 3}, {1: 2}], ["ham", "spam"]).predict([{0: 4, 1: 1}])
    ['ham']
    """

    norm: bool = False

    def _smoothed(self) -> list[Vector]:
        everywhere, weights = [sum(of) for of in zip(*self.feature_count_, strict=True)], []
        for counts in self.feature_count_:
            logs = self._log_shares([a - b for a, b in zip(everywhere, counts, strict=True)])
            divisor = math.fsum(logs) if self.norm else -1
            weights.append([value / divisor for value in logs])
        return weights

    def _linear_model(self) -> tuple[list[Vector], Vector]:
        classes = len(self.classes_)
        return self.feature_log_prob_, self.class_log_prior_ if classes == 1 else [0.0] * classes


@dataclass(kw_only=True)
class BernoulliNB(_NaiveBayes):
    """Each term is present or absent, and both count as evidence. ``alpha`` must be above 0.

    >>> BernoulliNB().fit([{0: 3}, {1: 2}], ["ham", "spam"]).predict([{1: 9}])
    ['spam']
    """

    binarize: float | None = 0.0

    def _features(self, row: Row) -> Row:
        if self.binarize is None:
            return row
        return {column: 1 for column, value in row.items() if value > self.binarize}

    def _smoothed(self) -> list[Vector]:
        return [
            [math.log((count + self.alpha) / (documents + 2 * self.alpha)) for count in counts]
            for counts, documents in zip(self.feature_count_, self.class_count_, strict=True)
        ]

    def _linear_model(self) -> tuple[list[Vector], Vector]:
        weights, intercepts = [], []
        for present, log_prior in zip(self.feature_log_prob_, self.class_log_prior_, strict=True):
            # Start from a row with every term absent; each term present then changes the odds.
            absent = [math.log(-math.expm1(value)) for value in present]
            intercepts.append(log_prior + math.fsum(absent))
            weights.append([a - b for a, b in zip(present, absent, strict=True)])
        return weights, intercepts
