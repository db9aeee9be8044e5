"""Training a classifier on a corpus."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import clone

from fastbow.adapter import compat
from fastbow.adapter.fitted_state import swap_state
from fastbow.classifiers.text import TextClassifier, batch_learner
from fastbow.corpus.chunks import NO_RECORDS, CheckedChunk, chunk_groups, joined_labels, texts_of
from fastbow.corpus.jobs.answers import readable_by
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.corpus.jobs.terms import MOST_TERMS, capped, fitted_vectorizer
from fastbow.labels import check_kinds, label_array
from fastbow.labels.classes import find_classes
from fastbow.models.class_statistics import ClassCounter, ClassStatistics


class _Multilabel(ValueError):
    """A record has several labels, so it cannot be counted under one class."""


def train(
    data: Any,
    model: Any = None,
    *,
    labels: Any = None,
    client: Any = None,
    max_terms: int = MOST_TERMS,
    progress: bool = False,
) -> Any:
    """Return a copy of ``model``, fitted on all the records.

    A Naive Bayes :class:`~fastbow.TextClassifier`, which is the default, needs memory only for its
    vocabulary. Any other model, or multilabel data, is fitted in memory and not on a cluster.

    Parameters
    ----------
    data : corpus, Dask bag or column of a Dask dataframe
    model : estimator that takes raw text, default=None
    labels : Dask bag or column, default=None
        The labels of a Dask collection, in the same partitions.
    client : distributed.Client, default=None
        The cluster to run on. Its workers read the files, at the same paths.
    max_terms : int, default=25_000_000
        Past this many distinct terms, a ``ValueError`` is raised.
    progress : bool, default=False

    Examples
    --------
    >>> from fastbow import corpus
    >>> corpus.train(corpus.read("examples/reviews.csv")).predict(["Great value"]).tolist()
    ['positive']
    """
    job = Job(data, labels, client, progress)
    return trained(job, TextClassifier() if model is None else model, max_terms)


def trained(job: Job, model: Any, max_terms: int) -> Any:
    job.require_labels()
    model = clone(model)
    if type(model) is not TextClassifier or batch_learner(model).obstacle():
        texts, labels = in_memory(job)
        return model.fit(readable_by(model, texts), labels)
    learner = batch_learner(model)
    compat.check_parameters(model, learner.vectorizer, learner.classifier)
    try:
        if not learner.can_sum:
            vectorizer = fitted_vectorizer(job, learner.vectorizer, max_terms)
            learner = learner._replace(vectorizer=vectorizer, is_fitted=True)
        merge = capped(learner.merge, max_terms)
        statistics = job.total("Training", _class_statistics, learner.counter(), merge)
    except _Multilabel:
        return model.fit(*in_memory(job))
    if statistics is None:
        raise ValueError(NO_RECORDS)
    parts = learner.finalize(statistics)
    parts.rule(model).check(len(statistics.classes))
    swap_state(model, parts)
    return model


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
