"""Fitting a classifier on a corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fastbow.analysis.text_columns import readable_by
from fastbow.classifiers import linear_view
from fastbow.classifiers.batches import BatchLearner
from fastbow.classifiers.fitted_parts import FittedParts
from fastbow.classifiers.streamed import can_stream, fit_streamed
from fastbow.classifiers.text import batch_learner, fit_on_rows
from fastbow.core.csr import document_frequencies
from fastbow.core.streamed_linear import RowBlock, StreamedRows
from fastbow.core.threads import progress_bar, thread_count
from fastbow.corpus.chunks import (
    NO_RECORDS,
    filled_groups,
    joined_label_columns,
    joined_labels,
    texts_of,
)
from fastbow.jobs.counting import MOST_TERMS, Columns, batches_of, capped
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.jobs.labelled_rows import Subset
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.fitted_state import swap_state
from fastbow.sklearn_compat.labels import (
    check_kinds,
    find_classes,
    label_array,
    numbered,
    require_two_classes,
)
from fastbow.sklearn_compat.options import option
from fastbow.text_model.class_statistics import ClassCounter, ClassStatistics
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.packed_rows import PackedRows
from fastbow.text_model.term_counter import TermCounter
from fastbow.vectorizers.any_vectorizer import features_of

ONLY_NAIVE_BAYES = "A cluster trains only Naive Bayes, on one label for each text."

# The memory that an in-memory fit needs for each stored value, and a streamed one for each weight.
_BYTES_PER_CELL = 25
_BYTES_PER_WEIGHT = {"LinearSVC": 100, "LogisticRegression": 300}
_LEAST_MATRIX_MEGABYTES = 600


class MultilabelError(ValueError):
    """A record has several labels, so it cannot be counted under one class."""


class Fitting(NamedTuple):
    """The options of a fit that are not parameters of the model."""

    #: Whether every class's texts weigh the same in all.
    is_balanced: bool
    #: Past this, a linear model's rows stay on disk. None leaves it to the size of the model.
    matrix_megabytes: float | None


def fitted_in_one_pass(job: Job, model: Any, max_terms: int, fitting: Fitting) -> Any:
    """A fitted copy of a Naive Bayes model whose learner `can_sum`."""
    learner = batch_learner(model)
    internals.check_parameters(model, learner.vectorizer, learner.classifier)
    job = job.through(partial(_batches, learner.counter().source))
    return _naive_bayes(job, model, learner, max_terms, fitting)


def fitted_on_counts(
    records: Subset, left_out: Subset | None, model: Any, fitting: Fitting
) -> tuple[Any, Columns]:
    """A fitted copy of a `TextClassifier` whose vectorizer counted the corpus, and its columns."""
    corpus, learner = records.corpus, batch_learner(model)
    others = left_out and left_out.with_counts(corpus.columns).through(_documents)
    vectorizer, columns = corpus.fitted(others)
    features: Any = features_of(vectorizer)
    job, labels = records.with_rows(columns, features), corpus.survey.labels
    is_multilabel = None in labels
    if not is_multilabel and not learner.obstacle():
        learner = learner._replace(vectorizer=vectorizer, is_fitted=True)
        return _naive_bayes(
            records.with_counts(columns), model, learner, MOST_TERMS, fitting
        ), columns
    if job.client is not None:
        raise ValueError(ONLY_NAIVE_BAYES)
    model, classifier = clone(model), learner.classifier
    if not is_multilabel and can_stream(classifier):
        weights = features.width * (len(labels) if len(labels) > 2 else 1)
        usual = max(
            _LEAST_MATRIX_MEGABYTES, weights * _BYTES_PER_WEIGHT[type(classifier).__name__] / 1e6
        )
        limit = usual if fitting.matrix_megabytes is None else fitting.matrix_megabytes
        if corpus.cells * _BYTES_PER_CELL / 1e6 > limit:
            _balancing(model, [], fitting.is_balanced)
            return _fitted_on_disk(job, model, vectorizer, features), columns
    parts, labels = _parts_and_labels(job)
    blocks = [part.documents.matrix for part in parts]
    matrix = sp.csr_matrix(sp.vstack(blocks, format="csr") if len(blocks) > 1 else blocks[0])
    del parts, blocks
    fit_on_rows(model, vectorizer, matrix, labels, **_balancing(model, labels, fitting.is_balanced))
    return model, columns


def fitted_on_texts(texts: Any, labels: list[Any], model: Any, fitting: Fitting) -> Any:
    weights = _balancing(model := clone(model), labels, fitting.is_balanced)
    return model.fit(readable_by(model, texts), labels, **weights)


def in_memory(job: Job) -> tuple[Any, list[Any]]:
    """All the texts, as Arrow strings, and their labels."""
    parts, labels = _parts_and_labels(job)
    return texts_of(parts), labels


def _parts_and_labels(job: Job) -> tuple[list[Any], list[Any]]:
    parts = list(job.parts("Reading"))
    if not (labels := joined_labels(part.labels for part in parts)):
        raise ValueError(NO_RECORDS)
    return parts, labels


def _balancing(model: Any, labels: list[Any], is_balanced: bool) -> dict[str, Any]:
    """Set the classifier's ``class_weight``, or else return the weights to pass to ``fit``."""
    if not is_balanced:
        return {}
    if hasattr(classifier := batch_learner(model).classifier, "class_weight"):
        classifier.set_params(class_weight="balanced")
        return {}
    if isinstance(labels[0], list) or not has_fit_parameter(classifier, "sample_weight"):
        raise ValueError(
            f"{type(classifier).__name__} cannot weight these classes. "
            "Leave --class-weight out, or pass --model svm without --tune."
        )
    sizes = np.bincount(numbers := numbered(labels)[1])
    return {"sample_weight": (sizes.mean() / sizes)[numbers]}


def _naive_bayes(
    job: Job, model: Any, learner: BatchLearner, max_terms: int, fitting: Fitting
) -> Any:
    internals.check_parameters(model, learner.vectorizer, learner.classifier)
    merge = capped(learner.merge, max_terms)
    if (statistics := job.total("Training", _class_statistics, learner.counter(), merge)) is None:
        raise ValueError(NO_RECORDS)
    if fitting.is_balanced:
        factors = statistics.weights.mean() / statistics.weights
        rows = statistics.rows.multiply(factors[:, np.newaxis]).tocsr()
        statistics = replace(statistics, rows=rows, weights=statistics.weights * factors)
    parts = learner.finalize(statistics)
    parts.rule(model).check(len(statistics.classes))
    swap_state(model := clone(model), parts)
    return model


class _Batch(NamedTuple):
    documents: Any
    labels: Any


def _batches(source: FittedFeatures | TermCounter, parts: Parts) -> Iterator[_Batch]:
    groups = filled_groups(parts)
    if isinstance(source, TermCounter):
        yield from (_Batch(texts_of(group), _labels_of(group)) for group in groups)
        return
    for texts in batches_of(groups, _labels_of):
        packed = PackedRows.of(source.counts(texts))
        yield _Batch(packed, joined_label_columns([labels for labels, _ in texts.groups]))


def _labels_of(group: list[Any]) -> Any:
    return joined_label_columns([part.labels for part in group])


def _documents(parts: Parts) -> Parts:
    return (part.documents for part in parts)


def _classes_of(labels: Any) -> tuple[NDArray[Any], NDArray[np.intp]]:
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


@dataclass
class _Labels:
    columns: list[Any]
    size = 1


def _fitted_on_disk(job: Job, model: Any, vectorizer: Any, features: FittedFeatures) -> Any:
    """Fit a linear model on weighted rows that are spooled, and read again for each step."""
    classifier = clone(batch_learner(model).classifier)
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
        parts = FittedParts(vectorizer, is_multilabel=False)
        parts.rule(model).check(len(classes))

        def each_block() -> Iterator[RowBlock]:
            yield from blocks.parts(None)
            if report:
                report(1)

        threads = thread_count(option(classifier, "n_jobs"))
        rows = StreamedRows(each_block, features.width, threads)
        fit_streamed(classifier, rows, classes, numbers, features.dtype)
    swap_state(model, parts.replace(classifier=linear_view.watched(classifier)))
    return model


def _row_blocks(dtype: Any, parts: Parts) -> Iterator[tuple[RowBlock, _Labels]]:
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
