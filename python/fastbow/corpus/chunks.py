"""Chunks of good records: leaving the bad ones out, and joining chunks into larger groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastbow.analysis.frames import stacked_texts
from fastbow.corpus import prefetching
from fastbow.corpus.cells import as_strings
from fastbow.corpus.formats.source import CHUNK_SIZE, Chunk, CorpusError, Source
from fastbow.corpus.label_lists import from_separated

GROUP_SIZE = 4 * CHUNK_SIZE
_DOCUMENT_SIZE = 16
NO_RECORDS = "There are no records in the data."


@dataclass
class CheckedChunk:
    """The good records of a chunk, as Arrow arrays, and where they came from."""

    texts: Any
    labels: Any
    ids: Any
    source: Source
    #: The number of the chunk's first record in its file, from 0.
    first: int
    #: For each of the chunk's records, whether it was kept.
    is_kept: NDArray[np.bool_]
    #: How many bytes of the source were read for this chunk.
    size: int
    first_fault: str | None
    #: The number of the source among the partitions of a job.
    partition: int
    warning: str | None
    #: The columns that are to be copied to the output, by name.
    copied: dict[str, Any]

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def documents(self) -> Any:
        return self.texts

    def select(self, rows: slice) -> "CheckedChunk":
        """Those of the good records. Each skipped record goes with the next good one."""
        start, end, _ = rows.indices(len(self))
        ends = np.append(0, np.flatnonzero(self.is_kept) + 1)
        is_kept = self.is_kept[ends[start] : ends[end] if end < len(self) else None]
        texts, labels, ids = (
            c if c is None else c[rows] for c in (self.texts, self.labels, self.ids)
        )
        copied = {name: column[rows] for name, column in self.copied.items()}
        return replace(self, texts=texts, labels=labels, ids=ids, is_kept=is_kept, copied=copied)


def checked_chunks(source: Source, partition: int, helpers: int = 0) -> Iterator[CheckedChunk]:
    """Read a source, with that many more threads to decode it.

    A bad record raises, or is left out if the source has ``skip_bad``.
    """
    first = source.first
    for chunk in prefetching.mapped(source.decode, source.pieces(), helpers):
        # An empty cell of a CSV becomes a null in other formats.
        texts = chunk.texts.fill_null("") if chunk.texts.null_count else chunk.texts
        labels, ids, is_kept, fault = chunk.labels, chunk.ids, np.ones(len(texts), bool), None
        copied = _copied_columns(source, chunk)
        if labels is not None and (separator := source.options.label_separator):
            labels = from_separated(labels, separator)
        if labels is not None and not source.passes_labels:
            is_kept &= ~_is_missing(labels)
        is_kept[list(chunk.faults)] = False
        if not is_kept.all():
            row = int(is_kept.argmin())
            cause = chunk.faults.get(row, "has no label")
            fault = f"{source.name}, {chunk.place(row)}: the record {cause}."
            if not source.options.skip_bad:
                raise CorpusError(f"{fault} To go on without bad records, pass --skip-bad.")
            texts, labels, ids = (
                c if c is None else c.filter(is_kept) for c in (texts, labels, ids)
            )
            copied = {name: column.filter(is_kept) for name, column in copied.items()}
        place = source, first, is_kept, chunk.size, fault, partition
        yield CheckedChunk(texts, labels, ids, *place, chunk.warning, copied)
        first += len(is_kept)


def _copied_columns(source: Source, chunk: Chunk) -> dict[str, Any]:
    columns = {}
    for name, kind, place in source.output_columns:
        column = pa.nulls(len(chunk.texts), kind) if place is None else chunk.kept[place]
        columns[name] = column if column.type == kind else as_strings(column)
    return columns


def _is_missing(labels: Any) -> NDArray[np.bool_]:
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


def texts_of(parts: Iterable[Any]) -> Any:
    return stacked_texts(part.texts for part in parts)


def joined_label_columns(columns: Sequence[Any]) -> Any:
    """One array. If any column holds lists, single labels become lists too."""
    is_text = (pa.string(), pa.large_string())
    columns = [c.cast(pa.large_string()) if c.type in is_text else c for c in columns]
    if len({column.type for column in columns}) == 1:
        return pa.concat_arrays(columns)
    return pa.array(joined_labels(columns))


def joined_labels(columns: Iterable[Any]) -> list[Any]:
    """Join columns of labels. If any column holds lists, single labels become lists too."""
    parts = [(pa.types.is_list(column.type), column.to_pylist()) for column in columns]
    has_lists = any(are_lists for are_lists, _ in parts)
    return [
        [label] if has_lists and not are_lists else label
        for are_lists, labels in parts
        for label in labels
    ]
