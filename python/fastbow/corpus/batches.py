"""Between the readers and those who use them: bad records, labels, and reading ahead."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastbow.corpus.formats.source import CHUNK_SIZE, CorpusError, Source, listed
from fastbow.display import printable

T = TypeVar("T")

STRETCH_SIZE = 4 * CHUNK_SIZE
_DOCUMENT_SIZE = 16
NO_RECORDS = "There are no records in the data."


@dataclass
class Sifted:
    """The good records of a chunk."""

    texts: Any
    labels: Any
    ids: Any
    source: Source
    #: The number of the chunk's first record in its file, from 0.
    first: int
    #: For each of the chunk's records, whether it was kept.
    is_kept: NDArray[np.bool_]
    #: How many of the source's bytes it stands for.
    size: int
    first_fault: str | None
    #: The number of its source among those of a job.
    piece: int
    doubt: str | None


def sifted(source: Source, piece: int = 0) -> Iterator[Sifted]:
    first = source.first
    for chunk in source.chunks():
        columns = [_filled(chunk.texts), chunk.labels, chunk.ids]
        is_kept, fault = np.ones(len(chunk.texts), bool), None
        if chunk.labels is not None and not source.passes_labels:
            is_kept &= ~_is_missing(chunk.labels)
        is_kept[list(chunk.faults)] = False
        if not is_kept.all():
            row = int(is_kept.argmin())
            cause = chunk.faults.get(row, "has no label")
            fault = f"{source.name}, {chunk.place(row)}: the record {cause}."
            if not source.options.skip_bad:
                raise CorpusError(f"{fault} To go on without bad records, pass --skip-bad.")
            columns = [None if column is None else column.filter(is_kept) for column in columns]
        texts, labels, ids = columns
        yield Sifted(
            texts, labels, ids, source, first, is_kept, chunk.size, fault, piece, chunk.doubt
        )
        first += len(is_kept)


def _filled(texts: Any) -> Any:
    """A null text is what an empty cell of a CSV becomes in other formats."""
    return texts.fill_null("") if texts.null_count else texts


def _is_missing(labels: Any) -> NDArray[np.bool_]:
    missing = np.array(labels.is_null())
    if pa.types.is_list(labels.type):
        owners = np.asarray(pc.list_parent_indices(labels))
        missing[owners[_is_missing(labels.flatten())]] = True
    elif labels.type in (pa.string(), pa.large_string()):
        missing |= np.asarray(pc.equal(pc.utf8_trim_whitespace(labels), "").fill_null(True))
    return missing


@dataclass
class LabelWatch:
    """What a reading has to say at its end. Those of separate readings add up."""

    skipped: int = 0
    first_fault: str | None = None
    first_doubt: str | None = None
    #: Each label, with the file in which it was first met.
    labels: dict[Any, str] = field(default_factory=dict)
    is_multilabel: bool = False

    def add(self, part: Sifted) -> None:
        met = LabelWatch(len(part.is_kept) - len(part.texts), part.first_fault, part.doubt)
        if part.labels is not None and not part.source.passes_labels:
            met.is_multilabel = pa.types.is_list(part.labels.type)
            distinct = (part.labels.flatten() if met.is_multilabel else part.labels).unique()
            met.labels = dict.fromkeys(distinct.to_pylist(), part.source.name)
        self.merge(met)

    def merge(self, other: "LabelWatch") -> Self:
        self.skipped += other.skipped
        self.first_fault = self.first_fault or other.first_fault
        self.first_doubt = self.first_doubt or other.first_doubt
        self.is_multilabel |= other.is_multilabel
        if self.labels and other.labels:
            (ours, here), (theirs, there) = (next(iter(w.labels.items())) for w in (self, other))
            if type(ours) is not type(theirs):
                raise CorpusError(
                    f"The labels of {here} and {there} are of different types, such as "
                    f"{printable(repr(ours))} and {printable(repr(theirs))}."
                )
        for label, name in other.labels.items():
            self.labels.setdefault(label, name)
        return self

    def warnings(self) -> Iterator[str]:
        if self.skipped:
            records = f"{self.skipped:,} bad record{'s' * (self.skipped > 1)}"
            yield f"Skipped {records}. The first: {self.first_fault}"
        if self.first_doubt:
            yield self.first_doubt
        spellings = defaultdict(list)
        for label in self.labels:
            spellings[str(label).strip().casefold()].append(label)
        if alike := [label for same in spellings.values() if len(same) > 1 for label in same]:
            yield f"Labels that differ only in case or spaces are kept apart: {listed(alike)}."


def joined_labels(columns: Iterable[Any]) -> list[Any]:
    """If some are lists, the single ones become lists too."""
    parts = [(pa.types.is_list(column.type), column.to_pylist()) for column in columns]
    has_lists = any(are_lists for are_lists, _ in parts)
    return [
        [label] if has_lists and not are_lists else label
        for are_lists, labels in parts
        for label in labels
    ]


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Make the next few items on another thread while the ones before them are in use."""
    reader = ThreadPoolExecutor(1, "fastbow-reader")
    try:
        coming = deque(reader.submit(next, items, None) for _ in range(STRETCH_SIZE // CHUNK_SIZE))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item
    finally:
        reader.shutdown(cancel_futures=True)


def stretches(parts: Iterable[Sifted]) -> Iterator[list[Sifted]]:
    """Runs of chunks that are worth a pass of the core and a merge."""
    stretch, size = [], 0
    for part in parts:
        stretch.append(part)
        size += part.texts.nbytes + _DOCUMENT_SIZE * len(part.texts)
        # A chunk is a little under its full size, for the columns that are not text.
        if size >= STRETCH_SIZE - CHUNK_SIZE // 2:
            yield stretch
            stretch, size = [], 0
    if stretch:
        yield stretch


def texts_of(parts: Iterable[Sifted]) -> Any:
    return pa.chunked_array([p.texts.cast(pa.large_string()) for p in parts], pa.large_string())
