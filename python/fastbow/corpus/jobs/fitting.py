"""Fitting a classifier on a corpus."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fastbow.adapter import compat
from fastbow.adapter.fitted_state import swap_state
from fastbow.classifiers.text import TextClassifier, batch_learner
from fastbow.corpus.chunks import NO_RECORDS, CheckedChunk, chunk_groups, joined_labels, texts_of
from fastbow.corpus.jobs.answers import readable_by
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.corpus.jobs.terms import capped, fitted_vectorizer
from fastbow.labels import check_kinds, label_array, numbered
from fastbow.labels.classes import find_classes
from fastbow.models.class_statistics import ClassCounter, ClassStatistics


class _Multilabel(ValueError):
    """A record has several labels, so it cannot be counted under one class."""


def trained(job: Job, model: Any, max_terms: int, *, is_balanced: bool = False) -> Any:
    """A fitted copy. If ``is_balanced``, every class's texts weigh the same in all."""
    job.require_labels()
    model = clone(model)
    if type(model) is not TextClassifier or batch_learner(model).obstacle():
        return _fitted_in_memory(job, model, is_balanced)
    learner = batch_learner(model)
    compat.check_parameters(model, learner.vectorizer, learner.classifier)
    try:
        if not learner.can_sum:
            vectorizer = fitted_vectorizer(job, learner.vectorizer, max_terms)
            learner = learner._replace(vectorizer=vectorizer, is_fitted=True)
        merge = capped(learner.merge, max_terms)
        statistics = job.total("Training", _class_statistics, learner.counter(), merge)
    except _Multilabel:
        return _fitted_in_memory(job, model, is_balanced)
    if statistics is None:
        raise ValueError(NO_RECORDS)
    if is_balanced:
        factors = statistics.weights.mean() / statistics.weights
        rows = statistics.rows.multiply(factors[:, np.newaxis]).tocsr()
        statistics = replace(statistics, rows=rows, weights=statistics.weights * factors)
    parts = learner.finalize(statistics)
    parts.rule(model).check(len(statistics.classes))
    swap_state(model, parts)
    return model


def _fitted_in_memory(job: Job, model: Any, is_balanced: bool) -> Any:
    (texts, labels), weights = in_memory(job), {}
    classifier: Any = batch_learner(model).classifier if is_balanced else None
    if hasattr(classifier, "class_weight"):
        classifier.set_params(class_weight="balanced")
    elif is_balanced and (
        isinstance(labels[0], list) or not has_fit_parameter(classifier, "sample_weight")
    ):
        raise ValueError(
            f"{type(classifier).__name__} cannot weight these classes. "
            "Leave --class-weight out, or pass --model svm without --tune."
        )
    elif is_balanced:
        sizes = np.bincount(numbers := numbered(labels)[1])
        weights = {"sample_weight": (sizes.mean() / sizes)[numbers]}
    return model.fit(readable_by(model, texts), labels, **weights)


def in_memory(job: Job) -> tuple[Any, list[Any]]:
    """All the texts, as Arrow strings, and their labels."""
    if job.client is not None:
        raise ValueError("A cluster trains only Naive Bayes, on one label for each text.")
    parts = list(job.results("Reading", lambda _, parts: parts, None))
    if not (labels := joined_labels(part.labels for part in parts)):
        raise ValueError(NO_RECORDS)
    return texts_of(parts), labels


def _encoded(parts: list[CheckedChunk]) -> tuple[list[Any], NDArray[np.intp]]:
    """Labels, which may repeat, and each record's place among them."""
    labels, numbers = list[Any](), []
    for part in parts:
        if pa.types.is_list(part.labels.type):
            raise _Multilabel("A cluster trains only on one label for each text.")
        encoded = part.labels.dictionary_encode()
        numbers.append(np.asarray(encoded.indices, np.intp) + len(labels))
        labels += encoded.dictionary.to_pylist()
    return labels, np.concatenate(numbers)


def _class_statistics(counter: ClassCounter, parts: Parts) -> Iterator[ClassStatistics]:
    for group in chunk_groups(part for part in parts if len(part.texts)):
        labels, numbers = _encoded(group)
        check_kinds(labels)
        classes, places = find_classes(label_array(labels))
        yield counter.count(texts_of(group), classes, places[numbers])
