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
from fastbow.classifiers.conversion import frozen, view_of
from fastbow.classifiers.text import TextClassifier, adopt, recipe_of
from fastbow.classifiers.text_state import TextState
from fastbow.core.threads import usable_memory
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
from fastbow.jobs.streamed_models import Tally, can_stream, fitted_on_stream
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.labels import (
    check_kinds,
    find_classes,
    label_array,
    read_targets,
)
from fastbow.text_model.class_statistics import ClassCounter, ClassStatistics
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.model import TextModel
from fastbow.text_model.packed_rows import PackedRows
from fastbow.text_model.term_statistics import TermCounter
from fastbow.training.examples import prepare_to_fit
from fastbow.training.path import Plan
from fastbow.vectorizers.any_vectorizer import native_features

NOT_ON_A_CLUSTER = (
    "A cluster trains Naive Bayes, NBSVM, LogisticRegression with its default solver, and "
    "LinearSVC with its default loss and intercept, on fastbow's vectorizers. Train any other "
    "model without a cluster."
)
# The memory that a fit in memory needs for each stored value, and for each record and label.
_BYTES_PER_CELL, _BYTES_PER_SCORE = 25, 32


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
    whole: TextClassifier | None = None,
) -> TextClassifier:
    """A fitted copy of ``template``, whose fitted vectorizer is given.

    A member of a blend balances its classes as the ``whole`` blend does, by the weights of rows.
    """
    recipe, is_multilabel = recipe_of(template), None in counts.labels
    internals.check_parameters(template)
    if not is_multilabel and not recipe.obstacle_to_batches():
        learner = BatchLearner(replace(recipe, vectorizer=vectorizer), is_fitted=True)
        statistics = _class_sums(counts.packed, learner, MOST_TERMS)
        return _naive_bayes(template, learner, statistics, is_balanced)
    model, features = clone(template), native_features(vectorizer)
    is_remote = counts.rows.client is not None
    prepared = partial(prepare_to_fit, model if whole is None else whole, is_balanced=is_balanced)
    if features and can_stream(recipe.classifier):
        room = usable_memory() / 2 if matrix_megabytes is None else matrix_megabytes * 1e6
        tally = Tally.of(counts.packed, is_multilabel)
        scores = tally.height * (len(tally.sizes) if len(tally.sizes) > 2 else 1)
        if is_remote or counts.cells * _BYTES_PER_CELL + scores * _BYTES_PER_SCORE > room:
            # One record of each class is enough to learn how the classes are to be weighted.
            some = [[label] if is_multilabel else label for label in tally.classes.tolist()]
            weights = prepared(some, tally.height)
            weights = None if weights is None else tally.sizes.mean() / tally.sizes
            rule = replace(recipe.rule, is_multilabel=True, gives_lists=True)
            (rule := rule if is_multilabel else recipe.rule).check(len(tally.sizes))
            arguments = counts.rows, tally, features, weights, room / 2
            classifier = fitted_on_stream(recipe_of(model).classifier, *arguments)
            return _holding(model, frozen(view_of(vectorizer, classifier, tally.classes, rule)))
    if is_remote:
        raise ValueError(NOT_ON_A_CLUSTER)
    parts = list(counts.rows.parts("Reading"))
    labels, blocks = joined_labels(p.labels for p in parts), [p.documents.matrix for p in parts]
    matrix = sp.csr_matrix(sp.vstack(blocks, format="csr") if len(blocks) > 1 else blocks[0])
    del parts, blocks
    weights = prepared(labels, len(labels))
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
        raise MultilabelError("A record has several labels.")
    encoded = labels.dictionary_encode()
    check_kinds(distinct := encoded.dictionary.to_pylist())
    classes, places = find_classes(label_array(distinct))
    return classes, places[np.asarray(encoded.indices)]


def _class_statistics(counter: ClassCounter, parts: Parts) -> Iterator[ClassStatistics]:
    # Unlike a loop's variable, `map` lets go of a part before the next is made.
    return map(lambda part: counter.count(part.documents, *_classes_of(part.labels)), parts)  # noqa: C417
