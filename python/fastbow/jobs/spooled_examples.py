"""The records that `train` keeps from its one reading, and going through some of them again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from fastbow.analysis.frames import stacked_texts
from fastbow.classifiers.text import TextClassifier, recipe_of, text_model
from fastbow.classifiers.whole_words import needs_words, sampled_share, telling_words
from fastbow.core.types import (
    Flags,
    Integers,
    LabelsLike,
    Texts,
)
from fastbow.corpus import prefetching
from fastbow.corpus.cells import as_strings
from fastbow.corpus.chunks import CheckedChunk, joined_label_columns, joined_labels, texts_of
from fastbow.jobs.counting import Columns, CountedBatch, CountedCorpus, Surveyor
from fastbow.jobs.executor import Parts
from fastbow.jobs.fitting import Counts, fitted_on_counts
from fastbow.jobs.job import Job
from fastbow.jobs.predicting import as_text_model
from fastbow.jobs.streamed_evaluation import evaluated
from fastbow.metrics.evaluation import Evaluation
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.model import TextModel
from fastbow.text_model.packed_rows import ReadyFeatures, ReadyRows
from fastbow.training.examples import ListedExamples
from fastbow.training.split import Choice, Keys, Signatures, Survey, distinct_rows, signatures
from fastbow.vectorizers.any_vectorizer import native_features


@dataclass(frozen=True)
class LabelledRows:
    """Consecutive records, as columns. Each column but the labels may be None."""

    labels: pa.Array
    signatures: Signatures | None
    texts: pa.ChunkedArray | None
    ids: pa.ChunkedArray | None
    #: The file of the first record, and the bytes of all the texts.
    name: str
    text_size: int
    #: What a model takes for the records: their texts, their `PackedRows` or their `ReadyRows`.
    documents: Any = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def keys(self) -> Keys:
        assert self.signatures is not None
        return self.signatures[:, 0]

    def select(self, rows: slice | Integers) -> "LabelledRows":
        """``rows`` is a slice or, if there are no documents yet, an array of places."""
        columns = (getattr(self, each.name) for each in fields(self))
        return LabelledRows(*(_taken(column, rows) for column in columns))


def _taken(column: Any, rows: slice | Integers) -> Any:
    if column is None or isinstance(column, str | int):
        return column
    return (
        column[rows]
        if isinstance(rows, slice) or isinstance(column, np.ndarray)
        else column.take(rows)
    )


@dataclass(frozen=True)
class Needs:
    """Which columns of `LabelledRows` the later passes need."""

    signatures: bool
    texts: bool
    ids: bool

    def describe(self, group: list[CheckedChunk]) -> LabelledRows:
        texts, labels = texts_of(group), joined_label_columns([part.labels for part in group])
        keys = signatures(texts) if self.signatures else None
        ids = pa.chunked_array(map(_record_names, group)) if self.ids else None
        kept = texts if self.texts else None
        return LabelledRows(labels, keys, kept, ids, group[0].source.name, texts.nbytes)


def _record_names(part: CheckedChunk) -> pa.Array:
    if part.ids is not None:
        return as_strings(part.ids)
    numbers = (part.first + 1 + np.flatnonzero(part.is_kept)).tolist()
    return pa.array([f"{part.source.name}, record {n}" for n in numbers], pa.large_string())


def joined(parts: Sequence[LabelledRows]) -> LabelledRows:
    first, labels = parts[0], joined_label_columns([part.labels for part in parts])
    keys = None if first.signatures is None else np.concatenate([p.signatures for p in parts])
    texts = None if first.texts is None else texts_of(parts)
    ids = None if first.ids is None else stacked_texts(part.ids for part in parts)
    return LabelledRows(labels, keys, texts, ids, first.name, sum(p.text_size for p in parts))


def listed(groups: Sequence[LabelledRows]) -> ListedExamples:
    records, labels = joined(groups), joined_labels(group.labels for group in groups)
    assert records.texts is not None
    assert records.signatures is not None
    strata = [None if isinstance(label, list) else label for label in labels]
    ids = None if records.ids is None else records.ids.to_pylist()
    return ListedExamples.of(records.texts.to_pylist(), labels, strata, records.signatures, ids)


def _survey(groups: list[LabelledRows]) -> Survey:
    records = joined(groups)
    if pa.types.is_list(records.labels.type):
        labels, numbers = [None], np.zeros(len(records), np.int32)
    else:
        encoded = records.labels.dictionary_encode()
        labels, numbers = encoded.dictionary.to_pylist(), np.asarray(encoded.indices, np.int32)
    found = np.zeros((0, 1), np.uint64) if records.signatures is None else records.signatures
    return Survey(found, numbers[: len(found)], labels, len(records), records.text_size)


def _with_keys_only(group: LabelledRows) -> LabelledRows:
    keys = None if group.signatures is None else group.signatures[:, :1].copy()
    return replace(group, signatures=keys)


SURVEYOR = Surveyor(_survey, Survey.merge, _with_keys_only)


@dataclass(frozen=True)
class SpooledExamples:
    """The records of a corpus that has been counted, or those that ``choice`` takes."""

    corpus: CountedCorpus
    #: Past this, a linear model's rows stay on disk. None leaves it to the size of the model.
    matrix_megabytes: float | None
    choice: Choice | None = None

    @property
    def survey(self) -> Survey:
        """The survey of the whole corpus."""
        return self.corpus.survey

    def chosen(self, choice: Choice) -> Self:
        return replace(self, choice=choice)

    def fitted(self, template: TextClassifier, *, is_balanced: bool) -> TextClassifier:
        corpus, others = self.corpus, None
        if self.choice is not None:
            left_out = self.chosen(partial(_are_not, self.choice))
            others = left_out._job(Columns()).through(_documents)
        # The counts do not depend on ``min_df``, which may have been chosen since they were made.
        vectorizer, columns = replace(corpus, vectorizer=recipe_of(template).vectorizer).fitted(
            others
        )
        counts = self.counts(vectorizer, columns)
        model = fitted_on_counts(template, vectorizer, counts, is_balanced, self.matrix_megabytes)
        return with_words(model, self._job(None), self.survey)

    def counts(self, vectorizer: BaseEstimator, columns: Columns) -> Counts:
        corpus, features = self.corpus, native_features(vectorizer)
        return Counts(
            self._job(columns), self._job(columns, features), corpus.cells, self.survey.labels
        )

    def distinct(self, model: TextModel | None) -> tuple[Texts, LabelsLike]:
        return distinct_of(self._job(None) if model is None else self._rows_for(model))

    def evaluation(self, model: TextModel) -> Evaluation:
        assert isinstance(model.features, FittedFeatures)
        ready = replace(model, features=ReadyFeatures(model.features))
        report = evaluated(self._rows_for(model), as_text_model(ready))
        assert report is not None
        return report

    def _rows_for(self, model: TextModel) -> Job:
        assert isinstance(model.features, FittedFeatures)
        return self._job(self.corpus.columns_of(model.features), model.features)

    def _job(self, columns: Columns | None, features: FittedFeatures | None = None) -> Job:
        """A job over `LabelledRows`, whose documents are texts, counts, or rows of ``features``."""
        return self.corpus.job.through(partial(_records, self.choice, columns, features))


def with_words(model: TextClassifier, texts: Job, survey: Survey) -> TextClassifier:
    """Give a model that was fitted on the job's texts its ``words_``, if it needs any."""
    if needs_words(unfitted := recipe_of(model).vectorizer):
        share = sampled_share(survey.texts, survey.text_size)
        sample = chain.from_iterable(texts.results(None, _sampled_texts, share))
        if words := telling_words(text_model(model), unfitted, sample, survey.texts):
            model.words_ = words
    return model


def distinct_of(job: Job) -> tuple[Texts, LabelsLike]:
    sample = job.total("Calibrating", _samples, None, _Sample.merge)
    assert sample is not None
    is_matrix = sp.issparse(sample.documents)
    return ReadyRows(sample.documents) if is_matrix else sample.documents, sample.labels


def _sampled_texts(share: float, parts: Parts) -> Iterator[list[str]]:
    """The low bits of the keys choose the texts, since the high ones decide the split."""
    for part in parts:
        yield part.texts.filter(part.keys % np.uint64(1 << 24) < share * (1 << 24)).to_pylist()


def _are_not(choice: Choice, keys: Keys) -> Flags:
    return ~choice(keys)


def _documents(parts: Parts) -> Parts:
    return (part.documents for part in parts)


def _records(
    choice: Choice | None, columns: Columns | None, features: FittedFeatures | None, parts: Parts
) -> Iterator[LabelledRows]:
    # Another thread prepares the next batch, while the core works on this one.
    for records in prefetching.mapped(partial(_chosen, choice, columns), parts, 1):
        if features is not None and len(records):
            records = replace(records, documents=ReadyRows(records.documents.matrix(features)))
        if len(records):
            yield records
        del records


def _chosen(choice: Choice | None, columns: Columns | None, batch: CountedBatch) -> LabelledRows:
    records = joined([description for description, _ in batch.groups])
    rows = np.arange(len(records)) if choice is None else np.flatnonzero(choice(records.keys))
    records = records if len(rows) == len(records) else records.select(rows)
    documents = records.texts if columns is None else replace(columns.of(batch), rows=rows)
    return replace(records, documents=documents)


@dataclass(frozen=True)
class _Sample:
    """Some records in memory. Merging samples drops repeated records, and sorts the rest."""

    keys: Keys
    labels: list[object]
    #: A matrix, or a list of texts.
    documents: Any

    @property
    def size(self) -> int:
        return len(self.keys)

    @classmethod
    def merge(cls, samples: Sequence[Self]) -> Self:
        keys, parts = np.concatenate([s.keys for s in samples]), [s.documents for s in samples]
        labels = [label for sample in samples for label in sample.labels]
        rows = distinct_rows(keys, labels)
        if sp.issparse(parts[0]):
            documents = (sp.vstack(parts, format="csr") if len(parts) > 1 else parts[0])[rows]
        else:
            texts = [text for part in parts for text in part]
            documents = [texts[row] for row in rows]
        return cls(keys[rows], [labels[row] for row in rows], documents)


def _samples(_: None, parts: Parts) -> Iterator[_Sample]:
    for part in parts:
        given = part.documents
        documents = given.matrix if isinstance(given, ReadyRows) else given.to_pylist()
        yield _Sample(part.keys, part.labels.to_pylist(), documents)
