"""Fitting classifiers on rows that stay on disk, or with a cluster's workers."""

import math
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from fastbow.classifiers.logistic import LogisticRegression, solver_for, store_fit
from fastbow.classifiers.multilabel import holding, naive_bayes_of_sums, outline
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.svm import NOT_CONVERGED, LinearSVC, svm_settings
from fastbow.core import native
from fastbow.core.csr import as_rows, document_frequencies, from_parts, is_float, plain
from fastbow.core.linear import binarized
from fastbow.core.solvers import (
    LinearFit,
    LogisticSettings,
    Output,
    SvmSettings,
    interpolate,
    log_count_ratios,
    scored_classes,
    svm_costs,
)
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr, Floats, Label
from fastbow.errors import NotNativeError
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import class_weights
from fastbow.sklearn_compat.labels import (
    check_kinds,
    find_classes,
    label_array,
    places_among,
    require_two_classes,
)
from fastbow.sklearn_compat.options import option
from fastbow.storage.atomic import naming_the_folder
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.naive_bayes import require_counts

_NAIVE_BAYES = MultinomialNB, ComplementNB, BernoulliNB

#: Where each row's class numbers start, the numbers, and any weight for each class's rows.
RowLabels = tuple[NDArray[np.int64], NDArray[np.int32], Floats | None]
#: The weights, terms by outputs, the intercepts, and each problem's iterations and failure.
Solution = tuple[Floats, Floats, list[tuple[int, str | None]]]

_LOOSEST_TOLERANCE, _PASSES_PER_ITERATION = 1e-4, 5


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
        _offsets, distinct, places = _flat_labels(part.labels)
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
    labelled = _StreamedRows.reading(job, tally.classes.tolist(), weights, cut)
    rows = _StreamedRows(labelled, (height, width), option(template, "n_jobs"))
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
    rows: "_StreamedRows",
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


@dataclass(frozen=True)
class _StreamedRows:
    """Labelled rows that a job can go through again and again."""

    #: Its parts are pairs of a matrix and its `RowLabels`.
    job: Job
    shape: tuple[int, int]
    n_jobs: int | None

    @staticmethod
    def reading(job: Job, classes: list[Label], weights: Floats | None, cut: float | None) -> Job:
        """``job`` is over records with `ReadyRows`. A ``cut`` binarizes those."""
        return job.through(partial(_labelled, classes, weights, cut))

    def label_sums(self, labels: int) -> tuple[Csr, Floats]:
        """The sum of each label's rows, and that of all the rows."""
        sums: Csr = self.job.total("Counting", _label_sums, labels, sum)
        return sums[:labels], sums[[labels]].toarray()[0]

    def logistic(
        self, outputs: Sequence[Output], totals: Sequence[float], settings: LogisticSettings
    ) -> list[LinearFit]:
        """A problem has one output, or all of them. ``totals`` has the weight of its rows."""
        each = len(outputs) // len(totals)
        shares = [_divided(own, totals[at // each]) for at, own in enumerate(outputs)]
        search = native.Search.logistic(totals, self.shape[1], each, settings)
        # Its steps are sensitive to rounding, where the SVM's optimum is not.
        return _fits(self._searched(search, shares, np.float64), each)

    def svms(
        self, outputs: Sequence[Output], settings: SvmSettings, cache: float
    ) -> list[LinearFit]:
        """A fit for each output. Up to ``cache`` bytes of rows are kept in memory."""
        start, done = None, 0
        if self.job.client is None:
            weights, intercepts, passes, done = self._descent(outputs, settings, cache)
            if max(passes) < settings.most_iterations:
                return _fits((weights, intercepts, [(count, None) for count in passes]), 1)
            start = np.append(weights, intercepts)
        # This method's steps are shorter, and it stops further from the optimum.
        most, tolerance = settings.most_iterations, min(settings.tolerance, _LOOSEST_TOLERANCE)
        rest = replace(
            settings,
            tolerance=tolerance,
            most_iterations=min(_PASSES_PER_ITERATION * most, sys.maxsize),
        )
        given = [(self.shape[0] * max(*own.costs, 1), own.term_scales) for own in outputs]
        shares = [_divided(own, total) for own, (total, _) in zip(outputs, given, strict=True)]
        search = native.Search.svm(given, self.shape[1], rest, start)
        fits = _fits(self._searched(search, shares, np.float32, done), 1)
        return [
            replace(fit, iterations=most if fit.failure else min(done + fit.iterations, most - 1))
            for fit in fits
        ]

    def _descent(
        self, outputs: Sequence[Output], settings: SvmSettings, cache: float
    ) -> tuple[Floats, Floats, list[int], int]:
        threads, folder = thread_count(self.n_jobs), self.job.temp_dir
        with naming_the_folder(folder):
            file = native.RowFile(folder, self.shape[1])
            for matrix, labels in self.job.parts("Weighting"):
                file.append(as_rows(matrix), labels, threads)
                del matrix
            with self._bar() as (report, bar):
                found = file.solve(outputs, settings, int(min(cache, sys.maxsize)), threads, report)
        return *found, bar.passes

    def _searched(
        self, search: native.Search, outputs: Sequence[Output], dtype: DTypeLike, passes: int = 0
    ) -> Solution:
        threads, spool = (
            thread_count(self.n_jobs),
            self.job.spooled("Weighting", _blocks, dtype, any),
        )
        with spool as (blocks, _), self._bar() as (report, _):
            while request := search.request(threads):
                sums = blocks.total_in_place(_sums, (request, outputs, self.n_jobs), _joined)
                assert sums is not None
                # Neither way to join the values depends on their order.
                join = max if request[0] == "largest score" else math.fsum
                values = [join(own) for own in zip(*sums.values, strict=True)]
                share = search.answer(values, plain(sums.columns, np.float64), threads)
                report(passes := passes + 1, share)
        return search.solution()

    @contextmanager
    def _bar(self) -> Iterator[tuple[Callable[[int, float], None], tqdm]]:
        """Gives a function to call with the passes so far, and the share that seems done."""

        def report(passes: int, share: float) -> None:
            bar.passes = passes
            bar.set_description_str(f"Fitting, pass {passes}", False)
            bar.update(max(100 * share - bar.n, 0))

        form, is_off = "{l_bar}{bar}| {remaining} left", not self.job.shows_progress
        with tqdm(
            None, "Fitting", 100, bar_format=form, disable=is_off, miniters=0, smoothing=0
        ) as bar:
            yield report, bar
            bar.update(100 - bar.n)


def _divided(output: Output, total: float) -> Output:
    return Output(output.positive, (output.costs[0] / total, output.costs[1] / total))


def _fits(solution: Solution, outputs: int) -> list[LinearFit]:
    weights, intercepts, outcomes = solution
    by_output = weights.reshape(-1, len(intercepts)).T
    parts = (np.split(own, len(intercepts) // outputs) for own in (by_output, intercepts))
    return [LinearFit(w, b, *outcome) for w, b, outcome in zip(*parts, outcomes, strict=True)]


def _flat_labels(labels: pa.Array) -> tuple[NDArray[np.int64], list[Label], NDArray[np.intp]]:
    """Where each record's labels start, the distinct labels, and the place of each among those."""
    are_lists, offsets = pa.types.is_list(labels.type), np.arange(len(labels) + 1)
    encoded = (labels.flatten() if are_lists else labels).dictionary_encode()
    distinct, places = encoded.dictionary.to_pylist(), np.asarray(encoded.indices, np.intp)
    if are_lists:
        # A record may name a label twice.
        offsets[1:] = np.cumsum(labels.value_lengths())
        shape = len(labels), len(distinct)
        (
            table := sp.csr_array((np.ones(len(places), bool), places, offsets), shape)
        ).sum_duplicates()
        offsets, places = table.indptr, table.indices
    return plain(offsets, np.int64), distinct, places


def _labelled(
    classes: list[Label], weights: Floats | None, cut: float | None, parts: Parts
) -> Iterator[tuple[Csr, RowLabels]]:
    for part in parts:
        offsets, distinct, places = _flat_labels(part.labels)
        numbers, rows = (
            plain(places_among(classes, distinct)[places], np.int32),
            part.documents.matrix,
        )
        del part
        rows = binarized(rows, cut)
        yield rows if is_float(rows.dtype) else rows.astype(np.float64), (offsets, numbers, weights)
        del rows


def _label_sums(labels: int, parts: Parts) -> Iterator[Csr]:
    for rows, (offsets, numbers, weights) in parts:
        shape, by_class = (rows.shape[0], labels), np.ones(labels) if weights is None else weights
        own = sp.csr_array((by_class[numbers], numbers, offsets), shape)
        by_row = np.ones(shape[0]) if weights is None else own.data
        yield sp.csr_array(sp.vstack([own.T, sp.csr_array(by_row[np.newaxis])], "csr") @ rows)


@dataclass(frozen=True)
class _Sums:
    """Totals for each column, and each block's own values."""

    columns: Floats
    values: list[list[float]]


def _joined(parts: Sequence[_Sums]) -> _Sums:
    columns = sum((part.columns for part in parts[1:]), parts[0].columns)
    return _Sums(columns, [own for part in parts for own in part.values])


def _blocks(dtype: DTypeLike, parts: Parts) -> Iterator[tuple[object, None]]:
    """A block has only the columns that it uses, so its weights are few."""
    for rows, labels in parts:
        frequencies = document_frequencies(rows)
        used = np.flatnonzero(frequencies).astype(np.int32)
        # With the common terms side by side, their weights stay in the cache.
        used = used[np.argsort(-frequencies[used], kind="stable")]
        places = np.zeros(rows.shape[1], np.int32)
        places[used] = np.arange(len(used))
        arrays = rows.data.astype(dtype, copy=False), places.take(rows.indices), rows.indptr
        rows = from_parts(arrays, len(used), sp.csr_array)
        yield (rows, used, labels), None
        del rows, arrays


def _sums(
    shared: tuple[tuple[str, Floats], Sequence[Output], int | None], blocks: Parts
) -> Iterator[_Sums]:
    request, outputs, n_jobs = shared
    gradient, values = np.zeros(len(request[1])), []
    for rows, terms, labels in blocks:
        block = as_rows(rows), terms, labels
        values.append(native.add_sums(block, request, outputs, gradient, thread_count(n_jobs)))
    yield _Sums(gradient, values)
