"""Fitting logistic regression with an L2 penalty."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import native
from fastbow.engine.progress import Report
from fastbow.models.linear_fits import LinearFit, Target, by_target
from fastbow.sparse.csr import as_rows
from fastbow.sparse.linear_model import Floats


class LogisticProblem(NamedTuple):
    """A target as `solvers.rs` reads it."""

    labels: NDArray[np.int32]
    class_weights: Floats
    row_weights: Floats | None
    #: The weights to start from, laid out terms by scored classes, and then the intercepts.
    start: Floats | None


class LogisticSettings(NamedTuple):
    #: The inverse of C.
    penalty: float
    has_intercept: bool
    tolerance: float
    most_iterations: int


def fit_logistic(
    matrix: Any,
    targets: Sequence[Target],
    settings: LogisticSettings,
    threads: int,
    report: Report | None = None,
    start: Floats | None = None,
) -> list[LinearFit]:
    problems = [LogisticProblem(*target, start) for target in targets]
    rows = as_rows(matrix)
    weights, intercepts, outcomes = native.solve_logistic(rows, problems, settings, threads, report)
    results = zip(by_target(weights, intercepts, targets), outcomes, strict=True)
    # Like SciPy's, the solver takes one step even if it may take none.
    return [
        LinearFit(*model, min(iterations, settings.most_iterations), failure)
        for model, (iterations, failure) in results
    ]
