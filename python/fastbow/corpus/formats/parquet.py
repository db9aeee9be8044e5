"""Parquet files, which are split into partitions between row groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from fastbow.corpus.cells import as_strings
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    LARGEST_RECORD,
    TOO_LARGE,
    Chunk,
    CorpusError,
    Source,
    Table,
)
from fastbow.storage import locations

_PARTITION_SIZE = 8 * CHUNK_SIZE
# A column that is stored as a dictionary can be far larger once it is read.
_MOST_ROWS = 1 << 15


class Parquet(Table):
    def _inspect(self) -> None:
        with self._opened() as file:
            schema, metadata = file.schema_arrow, file.metadata
            nested = {".".join(path): (path, kind) for path, kind in _nested_fields(schema, ())}
            nested = {name: found for name, found in nested.items() if name not in schema.names}
            #: Each column's path through the structs, and its type.
            self._fields = [*(((field.name,), field.type) for field in schema), *nested.values()]
            self.choose_columns(schema.names, nested=list(nested))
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

    def type_of(self, place: int) -> Any:
        return _plain_type(self._fields[place][1])

    def pieces(self) -> Iterator[tuple[Any, int]]:
        """Batches, each with the number of its first row."""
        if not (rows := self._rows()):
            return
        numbers, _, sizes = zip(*self._groups, strict=True)
        length = min(CHUNK_SIZE * rows // max(sum(sizes), 1) + 1, _MOST_ROWS)
        wanted = dict.fromkeys(self._fields[at][0][0] for at in self.stored(*self.chosen[:4]))
        with self._opened() as file:
            first = self.first
            for batch in file.iter_batches(length, numbers, list(wanted), use_threads=False):
                yield batch, first
                first += len(batch)

    def _rows(self) -> int:
        return sum(rows for _, rows, _ in self._groups)

    def decode(self, piece: tuple[Any, int]) -> Chunk:
        (batch, first), chosen = piece, self.chosen
        size = self.size * len(batch) // self._rows()
        chunk = Chunk(None, None, None, lambda row: f"row {first + row + 1}", size)
        cells = {at: self._column(batch, at) for at in self.stored(*chosen[:4])}
        texts = {at: self._texts(cells[at], at, chunk.faults) for at in self.stored(chosen.texts)}
        labels = {at: self._labels(cells[at], at) for at in self.stored(chosen.labels)}
        return self.assembled(chunk, len(batch), texts=texts, labels=labels, ids=cells, kept=cells)

    def _column(self, batch: Any, place: int) -> Any:
        name, *inner = self._fields[place][0]
        column = pc.struct_field(batch[name], inner) if inner else batch[name]
        return column if column.type == (kind := self.type_of(place)) else column.cast(kind)

    def _texts(self, texts: Any, place: int, faults: dict[int, str]) -> Any:
        if pa.types.is_nested(texts.type):
            raise CorpusError(f"{self.name}: {self.names[place]!r} holds {texts.type}, not text.")
        if texts.type not in (pa.string(), pa.binary(), pa.large_binary()):
            texts = as_strings(texts)
        try:
            texts = texts if texts.type == pa.string() else texts.cast(pa.large_string())
            texts.validate(full=True)
        except pa.ArrowInvalid:
            texts = self.decoded(texts.cast(pa.large_binary()).fill_null(b"").to_pylist(), faults)
        if texts.nbytes > LARGEST_RECORD:
            too_large = pc.indices_nonzero(pc.greater(pc.binary_length(texts), LARGEST_RECORD))
            faults |= dict.fromkeys(too_large.to_pylist(), TOO_LARGE)
        return texts

    def _labels(self, labels: Any, place: int) -> Any:
        is_list = hasattr(labels.type, "value_type")
        kind = labels.type.value_type if is_list else labels.type
        if pa.types.is_nested(kind):
            raise CorpusError(
                f"{self.name}: {self.names[place]!r} holds {labels.type}, not labels."
            )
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
        with locations.open_arrow(self.path) as raw:
            try:
                yield parquet.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
            except (OSError, pa.ArrowException) as error:
                raise CorpusError(f"{self.name} cannot be read as Parquet: {error}") from error


def _nested_fields(fields: Any, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for field in fields:
        yield from [((*above, field.name), field.type)] if above else []
        if pa.types.is_struct(field.type):
            yield from _nested_fields(field.type, (*above, field.name))


def _plain_type(kind: Any) -> Any:
    """Few of pyarrow's functions take dictionaries, views or half floats."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    others = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return (others | {"halffloat": pa.float32()}).get(str(kind), kind)
