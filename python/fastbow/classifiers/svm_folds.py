"""Cross-validating SVMs, with several folds and values of C in one run of the solver.

A fold's tf-idf rows are the term frequencies of all the texts, with each column scaled by the
fold's idf and each row by its norm. So the folds can share one matrix, and each pass over it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.svm import svm_settings
from fastbow.engine.threads import thread_count
from fastbow.models.linear_fits import LinearFit, Target
from fastbow.models.svm import Svm, fit_nbsvms, fit_svms
from fastbow.sparse.linear_model import Floats, LinearModel

# The solver gains nothing from more binary problems at a time, and their weights take memory.
_PROBLEMS_AT_ONCE = 32


class Fold(NamedTuple):
    """One fold's view of a matrix, and the rows that it is to predict."""

    #: Weighted as the training rows are, but without the terms' scales.
    held_out: Any
    #: 1 for a training row and 0 for any other.
    row_weights: Floats | None = None
    row_scales: Floats | None = None
    term_scales: Floats | None = None


def scaled_fold(
    frequencies: Any, is_held_out: NDArray[np.bool_], term_scales: Floats, has_unit_rows: bool
) -> Fold:
    held_out, row_scales = frequencies[is_held_out], None
    if has_unit_rows:
        lengths = np.sqrt(frequencies.power(2) @ term_scales**2)
        row_scales = 1 / np.where(lengths > 0, lengths, 1)
        held_out.data *= np.repeat(row_scales[is_held_out], np.diff(held_out.indptr))
    return Fold(held_out, np.where(is_held_out, 0.0, 1.0), row_scales, term_scales)


def held_out_scores(
    classifiers: Sequence[Any], matrix: Any, targets: NDArray[Any], folds: Sequence[Fold]
) -> list[list[NDArray[Any]]]:
    """For each classifier, its scores in each fold. The classifiers differ only in C.

    ``targets`` are class numbers, or a 0/1 matrix with a column for each label.
    """
    columns = np.ascontiguousarray(targets.reshape(len(targets), -1).T, np.int32)
    class_weights = np.ones(max(columns.max() + 1, 2))
    pairs = [(classifier.C, fold) for classifier in classifiers for fold in folds]
    svms = [
        Svm(Target(labels, class_weights, fold.row_weights), C, fold.row_scales, fold.term_scales)
        for C, fold in pairs
        for labels in columns
    ]
    fits, threads = _fits(classifiers[0], matrix, svms), thread_count(classifiers[0].n_jobs)
    tables = [np.hstack([_scores(next(fits), fold, threads) for _ in columns]) for _, fold in pairs]
    return [tables[at : at + len(folds)] for at in range(0, len(pairs), len(folds))]


def _fits(classifier: Any, matrix: Any, svms: list[Svm]) -> Iterator[LinearFit]:
    settings, threads = svm_settings(classifier, matrix.shape), thread_count(classifier.n_jobs)
    at_once = max(_PROBLEMS_AT_ONCE // len(svms[0].target.scored_classes), 1)
    for first in range(0, len(svms), at_once):
        arguments = matrix, svms[first : first + at_once], settings, threads
        if isinstance(classifier, NBSVM):
            yield from fit_nbsvms(*arguments, alpha=classifier.alpha, beta=classifier.beta)
        else:
            yield from fit_svms(*arguments)


def _scores(fit: LinearFit, fold: Fold, threads: int) -> Floats:
    weights = fit.weights if fold.term_scales is None else fit.weights * fold.term_scales
    return LinearModel(weights, fit.intercepts).scores(fold.held_out, threads)
