"""Chunks of good records: leaving the bad ones out, and joining chunks into larger groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastbow.corpus.formats.source import CHUNK_SIZE, CorpusError, Source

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


def checked_chunks(source: Source, partition: int) -> Iterator[CheckedChunk]:
    """Read a source. A bad record raises, or is left out if the source has ``skip_bad``."""
    first = source.first
    for chunk in source.chunks():
        # An empty cell of a CSV becomes a null in other formats.
        texts = chunk.texts.fill_null("") if chunk.texts.null_count else chunk.texts
        labels, ids, is_kept, fault = chunk.labels, chunk.ids, np.ones(len(texts), bool), None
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
        yield CheckedChunk(
            texts, labels, ids, source, first, is_kept, chunk.size, fault, partition, chunk.warning
        )
        first += len(is_kept)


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
        size += part.texts.nbytes + _DOCUMENT_SIZE * len(part.texts)
        # A chunk's texts are a little under CHUNK_SIZE, because it has other columns too.
        if size >= GROUP_SIZE - CHUNK_SIZE // 2:
            yield group
            group, size = [], 0
    if group:
        yield group


def texts_of(parts: Iterable[CheckedChunk]) -> Any:
    return pa.chunked_array([p.texts.cast(pa.large_string()) for p in parts], pa.large_string())


def joined_labels(columns: Iterable[Any]) -> list[Any]:
    """Join columns of labels. If any column holds lists, single labels become lists too."""
    parts = [(pa.types.is_list(column.type), column.to_pylist()) for column in columns]
    has_lists = any(are_lists for are_lists, _ in parts)
    return [
        [label] if has_lists and not are_lists else label
        for are_lists, labels in parts
        for label in labels
    ]
