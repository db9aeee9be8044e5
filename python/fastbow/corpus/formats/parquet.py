"""Parquet files, which are split into partitions between row groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    LARGEST_RECORD,
    TOO_LARGE,
    Chunk,
    CorpusError,
    Source,
)

_PARTITION_SIZE = 8 * CHUNK_SIZE
# A column that is stored as a dictionary can be far larger once it is read.
_MOST_ROWS = 1 << 15


class Parquet(Source):
    def _inspect(self) -> None:
        with self._opened() as file:
            names, metadata = file.schema_arrow.names, file.metadata
            self._columns = [None if at is None else names[at] for at in self.choose_columns(names)]
            groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        # Each row group is described by its number, its rows and its bytes.
        self._groups = [(at, g.num_rows, g.total_byte_size) for at, g in enumerate(groups)]

    def partitions(self) -> Sequence[Source]:
        partitions, first, filled = [], 0, _PARTITION_SIZE
        for number, rows, size in self._groups:
            if filled >= _PARTITION_SIZE:
                partitions.append(partition := copy(self))
                partition._groups, partition.first, filled = [], first, 0
            partition._groups.append((number, rows, size))
            first, filled = first + rows, filled + size
        for partition in partitions:
            partition.size = self.size * partition._rows() // max(self._rows(), 1)
        return partitions

    def chunks(self) -> Iterator[Chunk]:
        if not (rows := self._rows()):
            return
        numbers, _, sizes = zip(*self._groups, strict=True)
        length = min(CHUNK_SIZE * rows // max(sum(sizes), 1) + 1, _MOST_ROWS)
        wanted, first = list(dict.fromkeys(c for c in self._columns if c is not None)), self.first
        with self._opened() as file:
            for batch in file.iter_batches(length, numbers, wanted, use_threads=False):
                yield self._chunk(batch, first, self.size * len(batch) // rows)
                first += len(batch)

    def columns(self) -> list[tuple[str, Any]]:
        with self._opened() as file:
            table = file.read(use_threads=False)
        return list(zip(table.column_names, table.columns, strict=True))

    def _rows(self) -> int:
        return sum(rows for _, rows, _ in self._groups)

    def _chunk(self, batch: Any, first: int, size: int) -> Chunk:
        texts, labels, ids = (None if c is None else _plain(batch[c]) for c in self._columns)
        assert texts is not None
        faults: dict[int, str] = {}
        if pa.types.is_nested(texts.type):
            raise CorpusError(f"{self.name}: {self._columns[0]!r} holds {texts.type}, not text.")
        try:
            texts = texts if texts.type == pa.string() else texts.cast(pa.large_string())
            texts.validate(full=True)
        except pa.ArrowInvalid:
            cells = texts.cast(pa.large_binary()).fill_null(b"").to_pylist()
            texts = self.decoded(cells, faults)
        if texts.nbytes > LARGEST_RECORD:
            too_large = pc.indices_nonzero(pc.greater(pc.binary_length(texts), LARGEST_RECORD))
            faults |= dict.fromkeys(too_large.to_pylist(), TOO_LARGE)
        labels = None if labels is None else self._labels(labels)
        return Chunk(texts, labels, ids, lambda row: f"row {first + row + 1}", size, faults)

    def _labels(self, labels: Any) -> Any:
        is_list = hasattr(labels.type, "value_type")
        kind = labels.type.value_type if is_list else labels.type
        if pa.types.is_nested(kind):
            raise CorpusError(f"{self.name}: {self._columns[1]!r} holds {labels.type}, not labels.")
        if pa.types.is_floating(labels.type):
            labels = pc.if_else(pc.is_nan(labels), None, labels).cast(pa.string())
            # A whole float is spelled as in Python, so that it matches a CSV of the same table.
            labels = pc.replace_substring_regex(labels, r"^(-?\d+)$", r"\1.0")
        if not pa.types.is_boolean(kind):
            kind = pa.int64() if pa.types.is_integer(kind) else pa.string()
        return labels.cast(pa.list_(kind) if is_list else kind)

    def undecodable(self) -> str:
        return "is not valid UTF-8"

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        # Given only the path, pyarrow might take it for the address of a remote store.
        with pa.OSFile(self.path) as raw:
            try:
                yield parquet.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
            except (OSError, pa.ArrowException) as error:
                raise CorpusError(f"{self.name} cannot be read as Parquet: {error}") from error


def _plain(column: Any) -> Any:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
