"""The records that `train` keeps from its one reading, and going through some of them again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastbow.analysis.frames import stacked_texts
from fastbow.corpus import prefetching
from fastbow.corpus.cells import as_strings
from fastbow.corpus.chunks import CheckedChunk, joined_label_columns, texts_of
from fastbow.jobs.counting import Columns, CountedBatch, CountedCorpus
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.packed_rows import ReadyRows
from fastbow.training.copies import fingerprints

Keys = NDArray[np.uint64]
#: Tells which records to take, from their fingerprints.
Choice = Callable[[Keys], NDArray[np.bool_]]


@dataclass(frozen=True)
class LabelledRows:
    """Consecutive records, as columns. Each column but the labels may be None."""

    labels: Any
    #: The fingerprint of each text.
    keys: Any
    texts: Any
    ids: Any
    #: The file of the first record, and the bytes of all the texts.
    name: str
    text_size: int
    #: What a model takes for the records: their texts, their `PackedRows` or their `ReadyRows`.
    documents: Any = None

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, rows: Any) -> "LabelledRows":
        """``rows`` is a slice or, if there are no documents yet, an array of places."""
        columns = (getattr(self, each.name) for each in fields(self))
        return LabelledRows(*(_taken(column, rows) for column in columns))


def _taken(column: Any, rows: Any) -> Any:
    if column is None or isinstance(column, str | int):
        return column
    return column[rows] if isinstance(rows, slice) else column.take(rows)


class Needs(NamedTuple):
    """Which columns of `LabelledRows` the later passes need."""

    keys: bool
    texts: bool
    ids: bool

    def describe(self, group: list[CheckedChunk]) -> LabelledRows:
        texts, labels = texts_of(group), joined_label_columns([part.labels for part in group])
        keys = fingerprints(texts) if self.keys else None
        ids = pa.chunked_array(map(_record_names, group)) if self.ids else None
        kept = texts if self.texts else None
        return LabelledRows(labels, keys, kept, ids, group[0].source.name, texts.nbytes)


def _record_names(part: CheckedChunk) -> Any:
    if part.ids is not None:
        return as_strings(part.ids)
    numbers = (part.first + 1 + np.flatnonzero(part.is_kept)).tolist()
    return pa.array([f"{part.source.name}, record {n}" for n in numbers], pa.large_string())


def joined(parts: Sequence[LabelledRows]) -> LabelledRows:
    first, labels = parts[0], joined_label_columns([part.labels for part in parts])
    keys = None if first.keys is None else np.concatenate([part.keys for part in parts])
    texts = None if first.texts is None else texts_of(parts)
    ids = None if first.ids is None else stacked_texts(part.ids for part in parts)
    return LabelledRows(labels, keys, texts, ids, first.name, sum(p.text_size for p in parts))


class Subset(NamedTuple):
    """Some of the records of a corpus that has been read."""

    corpus: CountedCorpus
    choice: Choice | None = None

    def with_texts(self) -> Job:
        """A job over `LabelledRows` whose documents are their texts."""
        return self.corpus.job.through(partial(_records, self.choice, None, None))

    def with_counts(self, columns: Columns) -> Job:
        return self.corpus.job.through(partial(_records, self.choice, columns, None))

    def with_rows(self, columns: Columns, features: FittedFeatures) -> Job:
        return self.corpus.job.through(partial(_records, self.choice, columns, features))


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
    documents = records.texts if columns is None else columns.of(batch)._replace(rows=rows)
    return replace(records, documents=documents)
