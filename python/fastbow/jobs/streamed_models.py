"""Making fitted classifiers from rows that are never all in memory."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning

from fastbow.classifiers.logistic import LogisticRegression, solver_for, store_fit
from fastbow.classifiers.multilabel import holding, naive_bayes_of_sums, outline
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.svm import NOT_CONVERGED, LinearSVC, svm_settings
from fastbow.core.solvers import (
    LinearFit,
    Output,
    interpolate,
    log_count_ratios,
    scored_classes,
    svm_costs,
)
from fastbow.core.types import Array, Floats, Label
from fastbow.errors import NotNativeError
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.jobs.solving import StreamedRows, flat_labels
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import class_weights
from fastbow.sklearn_compat.labels import (
    check_kinds,
    find_classes,
    label_array,
    require_two_classes,
)
from fastbow.sklearn_compat.options import option
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.naive_bayes import require_counts

_NAIVE_BAYES = MultinomialNB, ComplementNB, BernoulliNB


def can_stream(model: BaseEstimator) -> bool:
    if type(model) not in (LinearSVC, LogisticRegression):
        return type(model) in (NBSVM, *_NAIVE_BAYES)
    internals.check_parameters(model)
    try:
        model.require_native_settings()
    except NotNativeError:
        return False
    if isinstance(model, LogisticRegression):
        return getattr(model, "multi_class", "") != "multinomial"
    return model.loss == "squared_hinge" and model.fit_intercept and model.intercept_scaling == 1


@dataclass(frozen=True)
class Tally:
    """The sorted labels of some records, how many records have each, and how many there are."""

    classes: Array
    sizes: Floats
    height: int
    is_multilabel: bool

    @classmethod
    def of(cls, job: Job, is_multilabel: bool) -> "Tally":
        counts = job.total("Counting labels", _counted_labels, None, _added) or Counter()
        height = counts.pop(None, 0)
        check_kinds(counts)
        if is_multilabel and len(counts) < 2:
            raise ValueError("Multilabel targets need at least two distinct labels.")
        require_two_classes(classes := find_classes(label_array(list(counts)))[0])
        sizes = np.array([counts[label] for label in classes.tolist()], np.float64)
        return cls(classes, sizes, height, is_multilabel)


def _counted_labels(_: None, parts: Parts) -> Iterator[Counter[Label]]:
    for part in parts:
        _offsets, distinct, places = flat_labels(part.labels)
        sizes = zip(distinct, np.bincount(places).tolist(), strict=True)
        yield Counter({None: len(part.labels), **dict(sizes)})


def _added(parts: Sequence[Counter[Label]]) -> Counter[Label]:
    return sum(parts, Counter())


@dataclass(frozen=True)
class _Problem:
    """One estimator to fit, with the sizes of its classes and the label of each of its outputs."""

    model: BaseEstimator
    sizes: Floats
    positives: Sequence[int]

    @property
    def class_weights(self) -> Floats:
        given, classes = getattr(self.model, "class_weight", None), self.model.classes_
        if given == "balanced":
            return self.sizes.sum() / (len(classes) * self.sizes)
        weights = class_weights(given, classes, classes, None)
        if not np.all((weights >= 0) & np.isfinite(weights)) or not weights.any():
            raise ValueError(f"The class weights must be finite, and 0 or more, not {given!r}.")
        return weights

    def outputs(self, C: float) -> list[Output]:
        pairs = zip(self.positives, scored_classes(len(self.sizes)), strict=True)
        return [Output(label, svm_costs(C, self.class_weights, own)) for label, own in pairs]


def fitted_on_stream(
    template: BaseEstimator,
    job: Job,
    tally: Tally,
    features: FittedFeatures,
    weights: Floats | None,
    cache: float,
) -> BaseEstimator:
    """A copy of a model that `can_stream`, as ``fit`` or `one_against_rest` would leave it.

    ``job`` is over records with `ReadyRows`. ``weights`` has the weight of each class's records.
    """
    internals.check_parameters(template)
    height, width, sizes = tally.height, features.width, tally.sizes
    cut = 0 if isinstance(template, NBSVM) else getattr(template, "binarize", None)
    labelled = StreamedRows.reading(job, tally.classes.tolist(), weights, cut)
    rows = StreamedRows(labelled, (height, width), option(template, "n_jobs"))
    if isinstance(template, _NAIVE_BAYES):
        counts, totals = rows.label_sums(len(sizes))
        require_counts(counts, type(template).__name__)
        return naive_bayes_of_sums(template, counts, totals, sizes, height)

    def problem(classes: Array, sizes: Floats, positives: Sequence[int]) -> _Problem:
        model = clone(template)
        model.classes_, model.n_features_in_ = classes, width
        if not isinstance(model, NBSVM):
            model.fallback_reason_ = None
        return _Problem(model, sizes, positives)

    if not tally.is_multilabel:
        _solve(
            [only := problem(tally.classes, sizes, scored_classes(len(sizes)))],
            rows,
            tally,
            features,
            cache,
        )
        return only.model
    problems = {
        label: problem(np.arange(2), np.array([height - size, size]), [label])
        for label, size in enumerate(sizes)
        if size < height
    }
    if problems:
        _solve(list(problems.values()), rows, tally, features, cache)
    return holding(template, outline(sizes, height, width), lambda label: problems[label].model)


def _solve(
    problems: list[_Problem],
    rows: StreamedRows,
    tally: Tally,
    features: FittedFeatures,
    cache: float,
) -> None:
    if isinstance(first := problems[0].model, LogisticRegression):
        dtype = np.float32 if features.dtype == np.float32 else np.float64
        steps, probe = solver_for(first, len(first.classes_), dtype)
        outputs = [output for problem in problems for output in problem.outputs(1)]
        totals = [float(problem.sizes @ problem.class_weights) for problem in problems]
        for own, fit in zip(problems, rows.logistic(outputs, totals, steps), strict=True):
            store_fit(own.model, replace(fit, weights=np.asfortranarray(fit.weights)), probe)
        return
    outputs = [output for problem in problems for output in problem.outputs(first.C)]
    settings = replace(svm_settings(first, rows.shape), is_primal=False)
    if isinstance(first, NBSVM):
        counts, everywhere = rows.label_sums(len(tally.sizes))
        for at, output in enumerate(outputs):
            inside = counts[[output.positive]].toarray()[0]
            outputs[at] = replace(
                output, term_scales=log_count_ratios(inside, everywhere, first.alpha)
            )
    fits = rows.svms(outputs, settings, cache)
    for output, fit in zip(outputs, fits, strict=True):
        if output.term_scales is not None:
            interpolate(fit, output.term_scales, first.beta, features.width)
    each = len(fits) // len(problems)
    for at, problem in enumerate(problems):
        _store(problem.model, fits[at * each : (at + 1) * each])
    if any(fit.failure for fit in fits):
        advice = " On rows that are not in memory, it needs fewer with tf-idf or a lower C."
        warnings.warn(NOT_CONVERGED + advice, ConvergenceWarning, stacklevel=5)


def _store(model: BaseEstimator, fits: Sequence[LinearFit]) -> None:
    model.coef_ = np.hstack([fit.weights.T for fit in fits]).T
    model.intercept_ = np.concatenate([fit.intercepts for fit in fits])
    model.n_iter_ = max(fit.iterations for fit in fits)
