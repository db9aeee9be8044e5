"""Fitting linear models on rows that are seen a block at a time, again and again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.core import native
from fastbow.core.csr import as_rows
from fastbow.core.linear import LinearModel
from fastbow.core.solvers import LinearFit, LogisticSettings, Target
from fastbow.core.types import Floats

# Conjugate gradients stop at this share of the gradient's size. A rough step can be far shorter
# than the way to the optimum, so the steps near the end are solved more closely.
_ROUGH, _CLOSE = 0.1, 0.01
_PASSES_PER_ITERATION = 5
_PRECONDITIONING = 0.01
_MOST_CONJUGATE_STEPS = 200
_LINE_SEARCH_STEPS = 20


class RowBlock(NamedTuple):
    """Consecutive rows. They have only the ``columns`` that they use, so their weights are few."""

    matrix: Any
    columns: NDArray[np.int32]


@dataclass(frozen=True)
class StreamedRows:
    """A matrix that is read block by block for each product.

    Weights are laid out terms by outputs, with the intercepts as one more term.
    """

    blocks: Callable[[], Iterator[RowBlock]]
    width: int
    threads: int

    def _each(self) -> Iterator[tuple[slice, Any, NDArray[np.intp]]]:
        start = 0
        for matrix, columns in self.blocks():
            rows = slice(start, start := start + matrix.shape[0])
            yield rows, matrix, np.append(columns, np.intp(self.width))

    def _scores(self, matrix: Any, weights: Floats) -> Floats:
        return LinearModel(weights[:-1].T, weights[-1]).scores(matrix, self.threads)

    def _sums(self, matrix: Any, factors: Floats, direction: Floats | None = None) -> Floats:
        outputs, flat = factors.shape[1], None if direction is None else direction.ravel()
        sums = native.row_sums(as_rows(matrix), factors.ravel(), outputs, flat, self.threads)
        return sums.reshape(-1, outputs)

    def scores(self, weights: Floats) -> Floats:
        return np.vstack([self._scores(m, weights[terms]) for _, m, terms in self._each()])

    def sums(self, factors: Floats, direction: Floats | None = None) -> Floats:
        """The sum of the rows times their factors and, with a direction, times their scores."""
        total = np.zeros((self.width + 1, factors.shape[1]))
        for rows, matrix, terms in self._each():
            along = None if direction is None else direction[terms]
            total[terms] += self._sums(matrix, factors[rows], along)
        return total

    def squared_sums(self, factors: Floats) -> Floats:
        total = np.zeros((self.width + 1, factors.shape[1]))
        for rows, matrix, terms in self._each():
            squares = sp.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
            total[terms] += self._sums(squares, factors[rows])
        return total

    def loss_and_gradient(
        self, weights: Floats, loss: Callable[[slice, Floats], tuple[float, Floats]]
    ) -> tuple[float, Floats]:
        """``loss`` takes some rows and their scores, and gives a loss and its derivatives."""
        total, gradient = 0.0, np.zeros_like(weights)
        for rows, matrix, terms in self._each():
            value, slopes = loss(rows, self._scores(matrix, weights[terms]))
            gradient[terms] += self._sums(matrix, slopes)
            total += value
        return total, gradient


def fit_streamed_logistic(
    data: StreamedRows, target: Target, settings: LogisticSettings
) -> LinearFit:
    """SciPy's L-BFGS with scikit-learn's settings, so that it takes the same steps."""
    from scipy import optimize, special

    shares = target.class_weights[target.labels]
    penalty, shares = settings.penalty / shares.sum(), shares / shares.sum()
    shape = data.width + 1, len(target.scored_classes)

    def loss(rows: slice, scores: Floats) -> tuple[float, Floats]:
        if shape[1] == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        logs = special.log_softmax(scores, axis=1)
        truth, slopes = (np.arange(len(logs)), target.labels[rows]), np.exp(logs)
        slopes[truth] -= 1
        return -(shares[rows] * logs[truth]).sum(), slopes[:, -shape[1] :] * shares[rows, None]

    def objective(point: Floats) -> tuple[float, Floats]:
        value, gradient = data.loss_and_gradient(weights := point.reshape(shape), loss)
        gradient[:-1] += penalty * weights[:-1]
        gradient[-1] *= settings.has_intercept
        return value + penalty / 2 * np.square(weights[:-1]).sum(), gradient.ravel()

    limits: dict[str, Any] = {"maxiter": settings.most_iterations, "maxls": 50}
    limits |= {"gtol": settings.tolerance, "ftol": 64 * np.finfo(float).eps}
    start = np.zeros(shape).ravel()
    found = optimize.minimize(objective, start, method="L-BFGS-B", jac=True, options=limits)
    failure = (None, "iterations", "line search")[found.status]
    return _as_fit(found.x.reshape(shape), min(found.nit, settings.most_iterations), failure)


def fit_streamed_svm(
    data: StreamedRows, target: Target, C: float, tolerance: float, most_iterations: int
) -> LinearFit:
    """Newton's method on the squared hinge, for each class against the rest.

    Unlike coordinate descent, it does not need the rows in a random order. It ends once a step
    that was solved closely moves no score by more than ten times the tolerance. It gives up after
    a few passes over the rows for each of the iterations that are allowed.
    """
    scored, by_class = np.array(target.scored_classes), target.class_weights
    is_positive = target.labels[:, np.newaxis] == scored
    # Of more than two classes, liblinear weights only the one that is set against the rest.
    costs = 2 * C * np.where(is_positive, by_class[scored], by_class[0] if len(scored) == 1 else 1)
    signs = np.where(is_positive, 1, -1).astype(np.int8)
    weights, scores = np.zeros((data.width + 1, len(scored))), np.zeros(costs.shape)
    is_open, accuracy, passes = np.ones(len(scored), bool), np.full(len(scored), _ROUGH), 0
    for iteration in range(1, most_iterations + 1):
        curvatures = costs * (signs * scores < 1) * is_open
        gradient = (weights + data.sums(curvatures * (scores - signs))) * is_open
        diagonal = 1 + _PRECONDITIONING * data.squared_sums(curvatures)
        curvature = partial(data.sums, curvatures)
        step, is_solved, steps = _conjugate_gradients(curvature, -gradient, diagonal, accuracy)
        changes = data.scores(step)
        lengths = _step_lengths(weights, step, signs * scores, signs * changes, costs)
        weights += lengths * step
        scores += lengths * changes
        moves = np.abs(changes).max(axis=0)
        is_open &= (moves > 10 * tolerance) | ~is_solved | (accuracy == _ROUGH)
        accuracy = np.where(moves > 100 * tolerance, _ROUGH, _CLOSE)
        if not is_open.any():
            return _as_fit(weights, iteration, None)
        if (passes := passes + steps) > max(_PASSES_PER_ITERATION * most_iterations, 1000):
            break
    return _as_fit(weights, most_iterations, "iterations")


def _conjugate_gradients(
    curvature: Callable[[Floats], Floats], residual: Floats, diagonal: Floats, accuracy: Floats
) -> tuple[Floats, NDArray[np.bool_], int]:
    """Solve ``x + curvature(x) = residual`` for each column. Also tell which, in how many steps."""
    solution, direction = np.zeros_like(residual), residual / diagonal
    size = _dots(residual, direction)
    goal, steps = accuracy**2 * size, 0
    while (size > goal).any() and steps < _MOST_CONJUGATE_STEPS:
        steps += 1
        product = curvature(direction)
        product += direction
        length = _ratios(size, _dots(direction, product))
        solution += length * direction
        residual -= length * product
        scaled = np.divide(residual, diagonal, out=product)
        previous, size = size, _dots(residual, scaled)
        direction *= _ratios(size, previous)
        direction += scaled
    return solution, size <= goal, steps


def _step_lengths(
    weights: Floats, step: Floats, margins: Floats, changes: Floats, costs: Floats
) -> Floats:
    """Where the objective is lowest along each column of the step. It needs no rows."""
    lengths, along, squared = np.ones(step.shape[1]), _dots(weights, step), _dots(step, step)
    for _ in range(_LINE_SEARCH_STEPS):
        slacks = 1 - margins - lengths * changes
        pulls = costs * (slacks > 0) * changes
        slopes = along + lengths * squared - _dots(pulls, slacks)
        correction = _ratios(slopes, squared + _dots(pulls, changes))
        lengths = np.maximum(lengths - correction, lengths / 2)
        if np.abs(correction).max() < 1e-6:
            break
    return lengths


def _dots(a: Floats, b: Floats) -> Floats:
    """Of each pair of columns. BLAS is not used, since its sums depend on its threads."""
    return np.einsum("ij,ij->j", a, b)


def _ratios(a: Floats, b: Floats) -> Floats:
    return np.divide(a, b, out=np.zeros_like(a), where=b > 0)


def _as_fit(weights: Floats, iterations: int, failure: str | None) -> LinearFit:
    return LinearFit(weights[:-1].T, weights[-1].copy(), iterations, failure)
