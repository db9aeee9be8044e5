"""Fitting a classifier on a corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from fastbow.classifiers.batches import BatchLearner
from fastbow.classifiers.fitting import Recipe
from fastbow.classifiers.streamed import can_stream, fit_streamed
from fastbow.classifiers.text import TextClassifier, adopt, recipe_of
from fastbow.classifiers.text_state import TextState
from fastbow.core.csr import document_frequencies
from fastbow.core.solvers import RowBlock, StreamedRows
from fastbow.core.threads import progress_bar, thread_count
from fastbow.core.types import (
    Array,
    Label,
)
from fastbow.corpus.chunks import (
    NO_RECORDS,
    CheckedChunk,
    filled_groups,
    joined_label_columns,
    joined_labels,
    texts_of,
)
from fastbow.jobs.counting import MOST_TERMS, batches_of, capped
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.labels import (
    check_kinds,
    find_classes,
    label_array,
    read_targets,
    require_two_classes,
)
from fastbow.sklearn_compat.options import option
from fastbow.text_model.class_statistics import ClassCounter, ClassStatistics
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.model import TextModel
from fastbow.text_model.packed_rows import PackedRows
from fastbow.text_model.term_statistics import TermCounter
from fastbow.training.examples import prepare_to_fit
from fastbow.training.path import Plan
from fastbow.vectorizers.any_vectorizer import native_features

ONLY_NAIVE_BAYES = "A cluster trains only Naive Bayes, on one label for each text."

# The memory that an in-memory fit needs for each stored value, and a streamed one for each weight.
_BYTES_PER_CELL = 25
_BYTES_PER_WEIGHT = {"LinearSVC": 100, "LogisticRegression": 300}
_LEAST_MATRIX_MEGABYTES = 600


class MultilabelError(ValueError):
    """A record has several labels, so it cannot be counted under one class."""


@dataclass(frozen=True)
class Counts:
    """A counted corpus, in the columns of one fitted vectorizer."""

    #: Jobs over labelled records, whose documents are `PackedRows` and `ReadyRows`.
    packed: Job
    rows: Job
    #: At most this many values are stored in all the rows.
    cells: int
    #: The distinct labels. Any list of labels counts as None.
    labels: Sequence[Label]


def fitted_in_one_pass(job: Job, plan: Plan, max_terms: int) -> TextClassifier:
    """A fitted copy of a Naive Bayes model whose learner `can_sum`. It needs no spool."""
    learner = BatchLearner(recipe_of(plan.template))
    internals.check_parameters(plan.template, learner.recipe.vectorizer, learner.recipe.classifier)
    statistics = _class_sums(
        job.through(partial(_batches, learner.counter().source)), learner, max_terms
    )
    template = plan.for_corpus_of(int(statistics.weights.sum())).template
    return _naive_bayes(template, BatchLearner(recipe_of(template)), statistics, plan.is_balanced)


def fitted_on_counts(
    template: TextClassifier,
    vectorizer: BaseEstimator,
    counts: Counts,
    is_balanced: bool,
    matrix_megabytes: float | None,
) -> TextClassifier:
    """A fitted copy of ``template``, whose fitted vectorizer is given."""
    recipe, is_multilabel = recipe_of(template), None in counts.labels
    internals.check_parameters(template)
    if not is_multilabel and not recipe.obstacle_to_batches():
        learner = BatchLearner(replace(recipe, vectorizer=vectorizer), is_fitted=True)
        statistics = _class_sums(counts.packed, learner, MOST_TERMS)
        return _naive_bayes(template, learner, statistics, is_balanced)
    if counts.rows.client is not None:
        raise ValueError(ONLY_NAIVE_BAYES)
    model, features = clone(template), native_features(vectorizer)
    if features and not is_multilabel and can_stream(recipe.classifier):
        if matrix_megabytes is None:
            outputs = len(counts.labels) if len(counts.labels) > 2 else 1
            size = features.width * outputs * _BYTES_PER_WEIGHT[type(recipe.classifier).__name__]
            matrix_megabytes = max(_LEAST_MATRIX_MEGABYTES, size / 1e6)
        if counts.cells * _BYTES_PER_CELL / 1e6 > matrix_megabytes:
            prepare_to_fit(model, [], 0, is_balanced=is_balanced)
            classifier = _fitted_on_disk(counts.rows, recipe_of(model), features)
            return _holding(model, recipe.model_of(vectorizer, classifier, classifier.classes_))
    parts = list(counts.rows.parts("Reading"))
    labels, blocks = joined_labels(p.labels for p in parts), [p.documents.matrix for p in parts]
    matrix = sp.csr_matrix(sp.vstack(blocks, format="csr") if len(blocks) > 1 else blocks[0])
    del parts, blocks
    weights = prepare_to_fit(model, labels, len(labels), is_balanced=is_balanced)
    recipe, targets = recipe_of(model), read_targets(labels)
    classes = recipe.classes_of(targets, weights)
    return _holding(model, recipe.fit_rows(vectorizer, matrix, targets, classes, weights))


def _holding(estimator: TextClassifier, model: TextModel) -> TextClassifier:
    adopt(estimator, TextState(model))
    return estimator


def _class_sums(job: Job, learner: BatchLearner, max_terms: int) -> ClassStatistics:
    merge = capped(learner.merge, max_terms)
    if (statistics := job.total("Training", _class_statistics, learner.counter(), merge)) is None:
        raise ValueError(NO_RECORDS)
    return statistics


def _naive_bayes(
    template: TextClassifier, learner: BatchLearner, statistics: ClassStatistics, is_balanced: bool
) -> TextClassifier:
    if is_balanced:
        factors = statistics.weights.mean() / statistics.weights
        rows = statistics.rows.multiply(factors[:, np.newaxis]).tocsr()
        statistics = replace(statistics, rows=rows, weights=statistics.weights * factors)
    vectorizer, classifier = learner.estimators(statistics)
    learner.recipe.rule.check(len(statistics.classes))
    return _holding(
        clone(template), learner.recipe.model_of(vectorizer, classifier, classifier.classes_)
    )


@dataclass(frozen=True)
class _Batch:
    documents: pa.ChunkedArray | PackedRows
    labels: pa.Array


def _batches(source: FittedFeatures | TermCounter, parts: Parts) -> Iterator[_Batch]:
    groups = filled_groups(parts)
    if isinstance(source, TermCounter):
        yield from (_Batch(texts_of(group), _labels_of(group)) for group in groups)
        return
    for texts in batches_of(groups, _labels_of):
        packed = PackedRows.of(source.counts(texts))
        yield _Batch(packed, joined_label_columns([labels for labels, _ in texts.groups]))


def _labels_of(group: list[CheckedChunk]) -> pa.Array:
    return joined_label_columns([part.labels for part in group])


def _classes_of(labels: pa.Array) -> tuple[Array, NDArray[np.intp]]:
    """The sorted classes of an Arrow column, and each record's place among them."""
    if pa.types.is_list(labels.type):
        raise MultilabelError(ONLY_NAIVE_BAYES)
    encoded = labels.dictionary_encode()
    check_kinds(distinct := encoded.dictionary.to_pylist())
    classes, places = find_classes(label_array(distinct))
    return classes, places[np.asarray(encoded.indices)]


def _class_statistics(counter: ClassCounter, parts: Parts) -> Iterator[ClassStatistics]:
    # Unlike a loop's variable, `map` lets go of a part before the next is made.
    return map(lambda part: counter.count(part.documents, *_classes_of(part.labels)), parts)  # noqa: C417


@dataclass(frozen=True)
class _Labels:
    columns: list[pa.Array]
    size = 1


def _fitted_on_disk(job: Job, recipe: Recipe, features: FittedFeatures) -> BaseEstimator:
    """Fit a linear model on weighted rows that are spooled, and read again for each step."""
    classifier = clone(recipe.classifier)
    # The steps of logistic regression are sensitive to rounding, and the SVM's optimum is not.
    dtype = np.float32 if type(classifier).__name__ == "LinearSVC" else np.float64
    with (
        job.spooled("Weighting", _row_blocks, dtype, _joined_labels) as (blocks, labels),
        progress_bar(job.shows_progress, None, " passes") as report,
    ):
        if labels is None:
            raise ValueError(NO_RECORDS)
        classes, numbers = _classes_of(joined_label_columns(labels.columns))
        require_two_classes(classes)
        recipe.rule.check(len(classes))

        def each_block() -> Iterator[RowBlock]:
            yield from blocks.parts(None)
            if report:
                report(1)

        threads = thread_count(option(classifier, "n_jobs"))
        rows = StreamedRows(each_block, features.width, threads)
        fit_streamed(classifier, rows, classes, numbers, features.dtype)
    return classifier


def _row_blocks(dtype: type[np.floating], parts: Parts) -> Iterator[tuple[RowBlock, _Labels]]:
    for part in parts:
        matrix, labels = part.documents.matrix, _Labels([part.labels])
        del part
        frequencies = document_frequencies(matrix)
        used = np.flatnonzero(frequencies).astype(np.int32)
        # With the common terms side by side, their weights stay in the cache.
        used = used[np.argsort(-frequencies[used], kind="stable")]
        places = np.zeros(matrix.shape[1], np.int32)
        places[used] = np.arange(len(used))
        arrays = matrix.data.astype(dtype, copy=False), places[matrix.indices], matrix.indptr
        matrix = sp.csr_array(arrays, (matrix.shape[0], len(used)))
        yield RowBlock(matrix, used), labels


def _joined_labels(parts: Sequence[_Labels]) -> _Labels:
    return _Labels([column for part in parts for column in part.columns])
