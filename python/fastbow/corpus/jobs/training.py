"""Training a classifier on a corpus."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import clone

from fastbow import _sklearn
from fastbow.classifiers.batches import Learner
from fastbow.classifiers.labels import find_classes
from fastbow.classifiers.text import TextClassifier
from fastbow.corpus.batches import NO_RECORDS, Sifted, joined_labels, stretches, texts_of
from fastbow.corpus.jobs.answers import readable_by
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.corpus.jobs.terms import MOST_TERMS, capped, fitted_vectorizer
from fastbow.engine.sums import ClassSums
from fastbow.targets import check_kinds, label_array


class _Multilabel(ValueError):
    """A record has several labels, which no sum of classes can take."""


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
    if type(model) is not TextClassifier or Learner(*model._parts()).obstacle():
        texts, labels = in_memory(job)
        return model.fit(readable_by(model, texts), labels)
    _sklearn.check_parameters(model, *model._parts())
    learner = Learner(*model._parts())
    try:
        if not learner.is_additive:
            vectorizer = fitted_vectorizer(job, learner.vectorizer, max_terms)
            learner = replace(learner, vectorizer=vectorizer, is_fitted=True)
        merge = capped(Learner(*model._parts()).merge, max_terms)
        sums = job.total("Training", _class_sums, learner, merge)
    except _Multilabel:
        return model.fit(*in_memory(job))
    if sums is None:
        raise ValueError(NO_RECORDS)
    model._start(sums.classes)
    model._check_decisions()
    model.vectorizer_, model.classifier_ = learner.fitted(sums)
    return model


def in_memory(job: Job) -> tuple[Any, list[Any]]:
    """All the texts, as Arrow strings, and their labels."""
    if job.client is not None:
        raise ValueError("A cluster trains only Naive Bayes, on one label for each text.")
    parts = list(job.results("Reading", lambda _, parts: parts, None))
    if not (labels := joined_labels(part.labels for part in parts)):
        raise ValueError(NO_RECORDS)
    return texts_of(parts), labels


def _encoded(parts: list[Sifted]) -> tuple[list[Any], NDArray[np.intp]]:
    """Labels, which may repeat, and each record's place among them."""
    labels, numbers = list[Any](), []
    for part in parts:
        if pa.types.is_list(part.labels.type):
            raise _Multilabel("A cluster trains only on one label for each text.")
        encoded = part.labels.dictionary_encode()
        numbers.append(np.asarray(encoded.indices, np.intp) + len(labels))
        labels += encoded.dictionary.to_pylist()
    return labels, np.concatenate(numbers)


def _class_sums(learner: Learner, parts: Parts) -> Iterator[ClassSums]:
    for stretch in stretches(part for part in parts if len(part.texts)):
        labels, numbers = _encoded(stretch)
        check_kinds(labels)
        classes, places = find_classes(label_array(labels))
        yield learner.sums_of(texts_of(stretch), classes, places[numbers])
