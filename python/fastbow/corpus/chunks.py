"""Chunks of good records: leaving the bad ones out, totalling chunks, and grouping them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import methodcaller
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastbow.analysis.frames import stacked_texts
from fastbow.corpus import prefetching
from fastbow.corpus.cells import as_strings, from_separated
from fastbow.corpus.formats.source import CHUNK_SIZE, CorpusError, Source
from fastbow.corpus.labels import doubts_about_lists
from fastbow.display import counted, printable
from fastbow.errors import Message, Parameter

GROUP_SIZE = 4 * CHUNK_SIZE
_DOCUMENT_SIZE = 16
_MOST_NOTICES = 10
NO_RECORDS = "There are no records in the data."


@dataclass(frozen=True)
class CheckedChunk:
    """The good records of a chunk, as Arrow arrays, and where they came from."""

    texts: pa.Array
    #: Each of these two is None if the source has no such column.
    labels: pa.Array
    ids: pa.Array
    source: Source
    #: The number of the chunk's first record in its file, from 0.
    first: int
    #: For each of the chunk's records, whether it was kept.
    is_kept: NDArray[np.bool_]
    #: How many bytes of the source were read for this chunk.
    size: int
    first_fault: Message | None
    #: The number of the source among the partitions of a job.
    partition: int
    warning: str | None
    #: The columns that are to be copied to the output, by name.
    copied: dict[str, pa.Array]
    #: How many of the records that were not kept only lack a label, and where the first is.
    unlabelled: tuple[int, str]

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def documents(self) -> pa.Array:
        return self.texts

    def select(self, rows: slice) -> Self:
        """Those of the good records. Each skipped record goes with the next good one."""
        start, end, _ = rows.indices(len(self))
        ends = np.append(0, np.flatnonzero(self.is_kept) + 1)
        is_kept = self.is_kept[ends[start] : ends[end] if end < len(self) else None]
        return replace(self._with_rows(lambda column: column[rows]), is_kept=is_kept)

    def _with_rows(self, take: Callable[[pa.Array], pa.Array]) -> Self:
        texts, labels, ids = (
            c if c is None else take(c) for c in (self.texts, self.labels, self.ids)
        )
        copied = {name: take(column) for name, column in self.copied.items()}
        return replace(self, texts=texts, labels=labels, ids=ids, copied=copied)


def checked_chunks(source: Source, partition: int, helpers: int = 0) -> Iterator[CheckedChunk]:
    """Read a source, with that many more threads to decode it.

    A bad record raises, or is left out if the source has ``skip_bad``.
    """
    first = source.first
    for chunk in prefetching.mapped(source.decode, source.pieces(), helpers):
        # An empty cell of a CSV becomes a null in other formats.
        texts = chunk.texts.fill_null("") if chunk.texts.null_count else chunk.texts
        labels, is_kept, fault = chunk.labels, np.ones(len(texts), bool), None
        if labels is not None and not source.has_typed_labels:
            are_lists = pa.types.is_list(labels.type)
            labels = labels.cast(pa.list_(pa.string())) if are_lists else as_strings(labels)
        if labels is not None and (separator := source.options.label_separator):
            labels = from_separated(labels, separator)
        is_kept[list(chunk.faults)] = False
        is_passed = labels is None or source.blank_labels == "passed"
        blanks = np.flatnonzero(False if is_passed else is_kept & _is_missing(labels))
        if source.blank_labels == "bad":
            is_kept[blanks], blanks = False, blanks[:0]
        if not is_kept.all():
            row = int(is_kept.argmin())
            cause = chunk.faults.get(row, ("has no label",))
            fault = f"{source.name}, {chunk.place(row)}: the record ", *cause, "."
            if not source.options.skip_bad:
                advice = " To go on without bad records, pass ", Parameter("skip_bad", True), "."
                raise CorpusError(*fault, *advice)
        is_kept[blanks] = False
        lacking = len(blanks), f"{source.name}, {chunk.place(blanks[0])}" if len(blanks) else ""
        place = source, first, is_kept, chunk.size, fault, partition
        part = CheckedChunk(texts, labels, chunk.ids, *place, chunk.warning, chunk.copied, lacking)
        yield part if is_kept.all() else part._with_rows(methodcaller("filter", is_kept))
        first += len(is_kept)


def _is_missing(labels: pa.Array) -> NDArray[np.bool_]:
    missing = np.array(labels.is_null())
    if pa.types.is_list(labels.type):
        owners = np.asarray(pc.list_parent_indices(labels))
        missing[owners[_is_missing(labels.flatten())]] = True
    elif labels.type in (pa.string(), pa.large_string()):
        missing |= np.asarray(pc.equal(pc.utf8_trim_whitespace(labels), "").fill_null(True))
    return missing


def chunk_groups(parts: Iterable[CheckedChunk]) -> Iterator[list[CheckedChunk]]:
    """Group consecutive chunks until they are large enough to be worth a call to the core."""
    group, size = [], 0
    for part in parts:
        group.append(part)
        size += weight_of(part)
        # A chunk's texts are a little under CHUNK_SIZE, because it has other columns too.
        if size >= GROUP_SIZE - CHUNK_SIZE // 2:
            yield group
            group, size = [], 0
    if group:
        yield group


def filled_groups(parts: Iterable[CheckedChunk]) -> Iterator[list[CheckedChunk]]:
    """Like `chunk_groups`, without the chunks that have no good record."""
    return chunk_groups(part for part in parts if len(part))


def weight_of(part: CheckedChunk) -> int:
    """The bytes of its texts, and some more for each, so that empty ones count too."""
    return part.texts.nbytes + _DOCUMENT_SIZE * len(part.texts)


class HasTexts(Protocol):
    @property
    def texts(self) -> pa.Array: ...


def texts_of(parts: Iterable[HasTexts]) -> pa.ChunkedArray:
    return stacked_texts(part.texts for part in parts)


def joined_label_columns(columns: Sequence[pa.Array]) -> pa.Array:
    """One array. If any column holds lists, single labels become lists too."""
    is_text = (pa.string(), pa.large_string())
    columns = [c.cast(pa.large_string()) if c.type in is_text else c for c in columns]
    if len({column.type for column in columns}) == 1:
        return pa.concat_arrays(columns)
    return pa.array(joined_labels(columns))


def joined_labels(columns: Iterable[pa.Array]) -> list[object]:
    """Join columns of labels. If any column holds lists, single labels become lists too."""
    parts = [(pa.types.is_list(column.type), column.to_pylist()) for column in columns]
    has_lists = any(are_lists for are_lists, _ in parts)
    return [
        [label] if has_lists and not are_lists else label
        for are_lists, labels in parts
        for label in labels
    ]


def _by_kind(warning: str | None) -> dict[str, str]:
    return {re.sub(r"\b(line|row) \d+", "", warning): warning} if warning else {}


@dataclass
class ReadSummary:
    """The totals of some chunks. Summaries that workers made separately can be merged."""

    documents: int = 0
    size: int = 0
    skipped: int = 0
    first_fault: Message | None = None
    #: Each file's first warning of each kind, by its wording without the place.
    notices: dict[str, str] = field(default_factory=dict)
    unlabelled: int = 0
    first_unlabelled: str = ""
    #: How often each label occurs, and the first file that has any.
    labels: Counter[object] = field(default_factory=Counter)
    labelled_file: str = ""
    has_label_lists: bool = False

    @classmethod
    def of(cls, part: CheckedChunk) -> "ReadSummary":
        skipped = len(part.is_kept) - len(part) - part.unlabelled[0]
        summary = cls(
            len(part),
            part.size,
            skipped,
            part.first_fault,
            _by_kind(part.warning),
            *part.unlabelled,
        )
        if part.labels is not None and part.source.blank_labels != "passed":
            summary.has_label_lists = pa.types.is_list(part.labels.type)
            labels = part.labels.flatten() if summary.has_label_lists else part.labels
            values, counts = (column.to_pylist() for column in labels.value_counts().flatten())
            summary.labels.update(dict(zip(values, counts, strict=True)))
            summary.labelled_file = part.name if values else ""
        return summary

    def merge(self, other: "ReadSummary") -> None:
        self.documents += other.documents
        self.size += other.size
        self.skipped += other.skipped
        self.unlabelled += other.unlabelled
        self.first_unlabelled = self.first_unlabelled or other.first_unlabelled
        self.labelled_file = self.labelled_file or other.labelled_file
        self.has_label_lists |= other.has_label_lists
        self.first_fault = self.first_fault or other.first_fault
        for kind, notice in other.notices.items():
            self.notices.setdefault(kind, notice)
        if self.labels and other.labels:
            (ours, here), (theirs, there) = (
                (next(iter(s.labels)), s.labelled_file) for s in (self, other)
            )
            if type(ours) is not type(theirs):
                raise CorpusError(
                    f"The labels of {here} and {there} are of different types, such as "
                    f"{printable(repr(ours))} and {printable(repr(theirs))}."
                )
        self.labels.update(other.labels)

    def warnings(self) -> Iterator[Message]:
        if self.first_fault:
            records = f"{self.skipped:,} bad record{'s' * (self.skipped > 1)}"
            yield f"Skipped {records}. The first: ", *self.first_fault
        yield from ((notice,) for notice in islice(self.notices.values(), _MOST_NOTICES))
        if (more := len(self.notices) - _MOST_NOTICES) > 0:
            yield (f"Later files have such warnings too: {more:,} more.",)
        if self.unlabelled:
            records = counted(self.unlabelled, "record")
            yield (f"Left out {records} with no label. The first: {self.first_unlabelled}.",)
        if not self.has_label_lists:
            yield from doubts_about_lists(self.labels)
