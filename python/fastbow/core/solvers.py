"""The calls to the solvers of logistic regression, linear SVMs and the SVD, and their results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fastbow.core import native
from fastbow.core.csr import as_rows, is_float
from fastbow.core.linear import class_sums
from fastbow.core.threads import Report
from fastbow.core.types import Array, Csr, Floats, Integers
from fastbow.errors import NotNativeError


@dataclass(frozen=True)
class Target:
    """The labels of one classifier. Several may be fitted on the same matrix together."""

    #: Each row's class number.
    labels: NDArray[np.int32]
    class_weights: Floats
    #: A row whose weight is zero is left out.
    row_weights: Floats | None = None

    @property
    def scored_classes(self) -> range:
        return scored_classes(len(self.class_weights))


def scored_classes(count: int) -> range:
    """The classes that get a row of weights. Of two classes, only the second does."""
    return range(count) if count > 2 else range(1, 2)


@dataclass(frozen=True)
class LinearFit:
    #: Scored classes by terms, in Fortran order.
    weights: Floats
    intercepts: Floats
    iterations: int
    #: Why the solver stopped before it converged, if it did.
    failure: str | None


def _by_target(
    weights: Floats, intercepts: Floats, targets: Sequence[Target]
) -> Iterator[tuple[Floats, Floats]]:
    """Cut the core's result into each target's weights and intercepts."""
    cuts = np.cumsum([len(target.scored_classes) for target in targets])[:-1]
    blocks = map(np.asfortranarray, np.split(weights.reshape(-1, len(intercepts)).T, cuts))
    return zip(blocks, np.split(intercepts, cuts), strict=True)


@dataclass(frozen=True)
class LogisticSettings:
    #: The inverse of C.
    penalty: float
    has_intercept: bool
    tolerance: float
    most_iterations: int
    #: The weights to start from, laid out terms by scored classes, and then the intercepts.
    start: Floats | None = None


def fit_logistic(
    matrix: Csr,
    targets: Sequence[Target],
    settings: LogisticSettings,
    threads: int,
    report: Report | None = None,
) -> list[LinearFit]:
    rows = as_rows(matrix)
    weights, intercepts, outcomes = native.solve_logistic(rows, targets, settings, threads, report)
    results = zip(_by_target(weights, intercepts, targets), outcomes, strict=True)
    # Like SciPy's, the solver takes one step even if it may take none.
    return [
        LinearFit(*model, min(iterations, settings.most_iterations), failure)
        for model, (iterations, failure) in results
    ]


# If coordinate descent would take longer than this, Newton's method is usually quicker.
_MOST_PASSES = 2000


@dataclass(frozen=True)
class Svm:
    """One classifier to fit, which sets each of its classes against the rest."""

    target: Target
    C: float
    #: It sees each value of the matrix multiplied by its row's and its term's scale.
    row_scales: Floats | None = None
    term_scales: Floats | None = None


@dataclass(frozen=True)
class SvmProblem:
    """One class of an `Svm`, as `solvers.rs` reads it."""

    labels: NDArray[np.int32]
    positive: int
    #: The cost of an error on a row of the other classes, and on a row of the positive one.
    costs: tuple[float, float]
    row_weights: Floats | None
    row_scales: Floats | None
    term_scales: Floats | None


@dataclass(frozen=True)
class Output:
    """One class against the rest, on rows that carry their own labels."""

    positive: int
    costs: tuple[float, float]
    term_scales: Floats | None = None


@dataclass(frozen=True)
class SvmSettings:
    tolerance: float
    most_iterations: int
    seed: int
    is_squared: bool = True
    #: The value of the constant feature whose weight gives the intercept, or zero.
    bias: float = 1.0
    #: Whether ``most_iterations`` was chosen for a Newton method, which needs few.
    is_primal: bool = False

    @property
    def most_passes(self) -> int:
        """How many of the iterations may go to coordinate descent, before Newton's method."""
        tenth = self.most_iterations // 10
        return min(tenth if self.is_primal else self.most_iterations - tenth, _MOST_PASSES)


def fit_svms(
    matrix: Csr,
    svms: Sequence[Svm],
    settings: SvmSettings,
    threads: int,
    report: Report | None = None,
) -> list[LinearFit]:
    """Each result's weights apply to the matrix as its SVM sees it."""
    problems = [problem for svm in svms for problem in _problems(svm)]
    return _solve(matrix, svms, problems, settings, threads, report)


def fit_nbsvms(
    presence: Csr,
    svms: Sequence[Svm],
    settings: SvmSettings,
    threads: int,
    *,
    alpha: float,
    beta: float,
) -> list[LinearFit]:
    """Fit NBSVMs on a 0/1 matrix. A term's scale can only be 1, or 0 to leave the term out."""
    ratios = [_log_count_ratios(presence, svm, alpha, threads) for svm in svms]
    problems = [
        replace(problem, term_scales=of_class)
        for svm, of_svm in zip(svms, ratios, strict=True)
        for problem, of_class in zip(_problems(svm), of_svm, strict=True)
    ]
    fits = _solve(presence, svms, problems, settings, threads, None)
    for svm, of_svm, fit in zip(svms, ratios, fits, strict=True):
        terms = presence.shape[1] if svm.term_scales is None else svm.term_scales.sum()
        interpolate(fit, of_svm, beta, terms)
    return fits


def interpolate(fit: LinearFit, ratios: Floats, beta: float, terms: float) -> None:
    """Turn an SVM's weights on scaled terms into NBSVM's, in place."""
    weights, intercepts = fit.weights, fit.intercepts
    mean_sizes = np.abs(weights).sum(axis=1, keepdims=True) / terms
    weights *= beta
    weights += (1 - beta) * mean_sizes
    weights *= ratios
    intercepts *= beta


def term_contrasts(presence: Csr, numbers: Integers, threads: int) -> Floats:
    """The size of each term's log-count ratio between two classes, or 0 if no row has the term."""
    counts = class_sums(presence, numbers, 2, None, threads)
    is_used = counts.any(axis=0)
    counts += is_used
    counts /= counts.sum(axis=1, keepdims=True)
    return np.abs(np.log(np.divide(counts[0], counts[1], out=np.ones(len(is_used)), where=is_used)))


def _log_count_ratios(presence: Csr, svm: Svm, alpha: float, threads: int) -> Floats:
    """For each scored class and term, the log of how much likelier it is there than elsewhere."""
    target = svm.target
    classes = len(target.class_weights)
    counts = class_sums(presence, target.labels, classes, target.row_weights, threads)
    everywhere = counts.sum(axis=0)
    kept = slice(None) if svm.term_scales is None else svm.term_scales > 0
    ratios = np.zeros((len(target.scored_classes), presence.shape[1]))
    for of_class, positive in zip(ratios, target.scored_classes, strict=True):
        of_class[kept] = log_count_ratios(counts[positive, kept], everywhere[kept], alpha)
    return ratios


def log_count_ratios(inside: Floats, everywhere: Floats, alpha: float) -> Floats:
    p, q = inside + alpha, everywhere - inside + alpha
    if min(p.min(), q.min()) <= 0:
        raise ValueError("The negative sample weights leave a term with a count below zero.")
    return np.log(p / q * (q.sum() / p.sum()))


def svm_costs(C: float, class_weights: Floats, positive: int) -> tuple[float, float]:
    # Of more than two classes, liblinear weights only the one that is set against the rest.
    return C * (class_weights[0] if len(class_weights) == 2 else 1), C * class_weights[positive]


def _problems(svm: Svm) -> list[SvmProblem]:
    target = svm.target
    class_weights, row_weights = target.class_weights, target.row_weights
    if row_weights is not None and row_weights.min() < 0:
        # liblinear leaves such rows out.
        row_weights = np.maximum(row_weights, 0)
    arrays = row_weights, svm.row_scales, svm.term_scales
    return [
        SvmProblem(target.labels, positive, svm_costs(svm.C, class_weights, positive), *arrays)
        for positive in target.scored_classes
    ]


def _solve(
    matrix: Csr,
    svms: Sequence[Svm],
    problems: list[SvmProblem],
    settings: SvmSettings,
    threads: int,
    report: Report | None,
) -> list[LinearFit]:
    solution = native.solve_svm(as_rows(matrix), problems, settings, threads, report)
    fits, remaining = [], iter(solution[2])
    for weights, intercepts in _by_target(*solution[:2], [svm.target for svm in svms]):
        iterations = max(islice(remaining, len(intercepts)))
        failure = "iterations" if iterations >= settings.most_iterations else None
        fits.append(LinearFit(weights, intercepts, iterations, failure))
    return fits


@dataclass(frozen=True)
class Svd:
    """The largest singular values, and a column for each in ``left`` and in ``right``."""

    left: Array
    values: Array
    right: Array
    #: The sum of the variances of the matrix's columns, if it was projected.
    variance: float
    #: The largest singular value that was looked at, over the smallest.
    spread: float
    #: Roughly how many times cancellation has magnified rounding.
    loss: float
    #: The least relative gap between a component's value and another.
    gap: float
    #: Roughly the least relative change in the matrix that could turn a component's sign.
    sign_margin: float


def randomized_svd(
    matrix: Csr,
    components: int,
    random: np.random.RandomState,
    threads: int,
    *,
    rounds: int = 5,
    extra: int = 10,
    projects: bool = True,
) -> Svd:
    """What ``TruncatedSVD`` finds from the same draws, computed in float64.

    With ``projects``, ``left`` is ``matrix @ right``, and the largest magnitude in each column of
    ``right`` is positive. Otherwise ``left`` has unit columns, and it decides the signs. Raises
    `NotNativeError` if the rank is below both ``components + extra`` and the shorter side.
    """
    if components > min(matrix.shape):
        raise NotNativeError("there are more components than rows or columns")
    state = random.get_state(legacy=False)
    if type(random) is not np.random.RandomState or state["bit_generator"] != "MT19937":
        raise NotNativeError("the random generator is not NumPy's Mersenne twister")
    rows, spare = as_rows(matrix), state["gauss"] if state["has_gauss"] else None
    rows = rows if is_float(matrix.dtype) else replace(rows, values=rows.values.astype(float))
    twister = state["state"]["key"].tolist(), state["state"]["pos"], spare
    found = native.randomized_svd(rows, twister, (components, extra, rounds, projects), threads)
    if found is None:
        raise NotNativeError("the matrix's rank is too low for the components, or nearly so")
    (left, right, values, leads, loss, variance), (words, used, spare) = found
    random.set_state(
        ("MT19937", np.array(words, np.uint32), used, int(spare is not None), spare or 0)
    )
    gaps = (1 - values[1:] / values[:-1])[:components]
    # A component turns towards its nearer neighbour by the change over their gap.
    nearest = np.minimum(np.r_[1, gaps][:components], np.r_[gaps, 1][:components])
    left, right = left.reshape(-1, components), right.reshape(-1, components)
    kept, spread = values[:components].astype(left.dtype), values[0] / values[-1]
    return Svd(left, kept, right, variance, spread, loss, nearest.min(), (nearest * leads).min())
