"""Logistic regression and linear SVMs with an L2 penalty, by the simplest methods that work."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from fastbow.reference.checks import check_choice
from fastbow.reference.naive_bayes import softmax
from fastbow.reference.weights import Row

Vector = list[float]


def dot(weights: Vector, row: Row) -> float:
    return sum(weights[column] * value for column, value in row.items())


@dataclass(kw_only=True)
class _Linear(ABC):
    """In ``fit``, ``width`` is the number of terms; by default, up to the last one in use."""

    C: float = 1.0
    tol: float = 1e-4
    fit_intercept: bool = True

    def fit(
        self,
        rows: Sequence[Row],
        labels: Sequence[Any],
        sample_weight: Sequence[float] | None = None,
        width: int | None = None,
    ) -> Self:
        width = max(max(row, default=0) for row in rows) + 1 if width is None else width
        self.classes_ = sorted(set(labels))
        # Of two classes, only the second is scored.
        scored = self.classes_ if len(self.classes_) > 2 else self.classes_[1:]
        truths = [[label == each for each in scored] for label in labels]
        costs = [
            self.C * w for w in ([1.0] * len(rows) if sample_weight is None else sample_weight)
        ]
        # The intercept is the weight of one more column, which is always 1.
        extended = [row | {width: float(self.fit_intercept)} for row in rows]
        solution = self._solve(extended, truths, costs, width + 1)
        self.coef_, self.intercept_ = [w[:-1] for w in solution], [w[-1] for w in solution]
        return self

    def decision_function(self, rows: Sequence[Row]) -> list[Any]:
        by_row = [self._scores(row) for row in rows]
        return by_row if len(self.classes_) > 2 else [scores[1] for scores in by_row]

    def predict(self, rows: Sequence[Row]) -> list[Any]:
        return [self.classes_[scores.index(max(scores))] for scores in map(self._scores, rows)]

    def _scores(self, row: Row) -> Vector:
        scores = [dot(w, row) + b for w, b in zip(self.coef_, self.intercept_, strict=True)]
        return scores if len(scores) > 1 else [0.0, *scores]

    @abstractmethod
    def _solve(
        self, rows: list[Row], truths: list[list[bool]], costs: Vector, width: int
    ) -> list[Vector]: ...


@dataclass(kw_only=True)
class LinearSVC(_Linear):
    """Each class against the rest, by coordinate descent on the dual problem.

    >>> model = LinearSVC().fit([{0: 1}, {1: 1}], ["ham", "spam"])
    >>> [round(score, 2) for score in model.decision_function([{0: 1}, {1: 3}])]
    [-0.67, 2.0]
    """

    loss: str = "squared_hinge"

    def _solve(
        self, rows: list[Row], truths: list[list[bool]], costs: Vector, width: int
    ) -> list[Vector]:
        check_choice("loss", self.loss, "squared_hinge", "hinge")
        by_class = zip(*truths, strict=True)
        return [self._descend(rows, [2 * t - 1 for t in of], costs, width) for of in by_class]

    def _descend(self, rows: list[Row], signs: list[int], costs: Vector, width: int) -> Vector:
        weights, duals = [0.0] * width, [0.0] * len(rows)
        order = [at for at, row in enumerate(rows) if costs[at] and any(row.values())]
        shuffler, steepest = random.Random(0), math.inf
        while steepest > self.tol:
            shuffler.shuffle(order)
            steepest = 0.0
            for at in order:
                row, cost = rows[at], costs[at]
                ridge, most = (0, cost) if self.loss == "hinge" else (1 / (2 * cost), math.inf)
                slope = signs[at] * dot(weights, row) - 1 + ridge * duals[at]
                curvature = sum(value * value for value in row.values()) + ridge
                step = min(max(-slope / curvature, -duals[at]), most - duals[at])
                steepest = max(steepest, abs(step) * curvature)
                duals[at] += step
                for column, value in row.items():
                    weights[column] += step * signs[at] * value
        return weights


@dataclass(kw_only=True)
class LogisticRegression(_Linear):
    """Gradient descent on the cross-entropy. With a small ``tol``, it meets any other solver.

    >>> model = LogisticRegression().fit([{0: 1}, {1: 1}], ["ham", "spam"])
    >>> [round(chance, 2) for chance in model.predict_proba([{1: 1}])[0]]
    [0.4, 0.6]
    """

    def predict_proba(self, rows: Sequence[Row]) -> list[Vector]:
        return [softmax(self._scores(row)) for row in rows]

    def _solve(
        self, rows: list[Row], truths: list[list[bool]], costs: Vector, width: int
    ) -> list[Vector]:
        weights = [[0.0] * width for _ in truths[0]]
        # The objective curves no more than this, so a step of its inverse always goes downhill.
        lengths = (sum(value * value for value in row.values()) for row in rows)
        curvature = 1 + sum(cost * length for cost, length in zip(costs, lengths, strict=True)) / 2
        while True:
            # The intercepts are not penalised.
            gradient = [[*of_class[:-1], 0.0] for of_class in weights]
            for row, truth, cost in zip(rows, truths, costs, strict=True):
                scores = [dot(of_class, row) for of_class in weights]
                chances = softmax(scores) if len(scores) > 1 else softmax([0.0, *scores])[1:]
                for slopes, chance, is_true in zip(gradient, chances, truth, strict=True):
                    for column, value in row.items():
                        slopes[column] += cost * (chance - is_true) * value
            if max(max(map(abs, slopes)) for slopes in gradient) <= self.tol * sum(costs):
                return weights
            for of_class, slopes in zip(weights, gradient, strict=True):
                of_class[:] = [w - s / curvature for w, s in zip(of_class, slopes, strict=True)]
