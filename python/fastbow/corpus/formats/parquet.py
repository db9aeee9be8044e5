"""Parquet files, which are split into partitions between row groups."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import chain, islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from fastbow.core import native
from fastbow.corpus.cells import as_strings
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    LARGEST_RECORD,
    ROLES,
    TOO_LARGE,
    Chunk,
    CorpusError,
    Faults,
    Role,
    Source,
    listed,
)
from fastbow.storage import locations

_PARTITION_SIZE = 8 * CHUNK_SIZE
# A column that is stored as a dictionary can be far larger once it is read.
_MOST_ROWS = 1 << 15

#: A column's path through the structs, and its type.
_Field = tuple[tuple[str, ...], pa.DataType]


class Parquet(Source):
    #: The unit in which the old INT96 timestamps of Spark, Hive and Impala are read.
    _time_unit = "us"
    has_typed_labels = True

    def _inspect(self) -> None:
        with self._opened() as file:
            schema, metadata = file.schema_arrow, file.metadata
            self._fields = _fields_of(schema)
            names = [".".join(path) for path, _ in self._fields]
            self.choose_columns(schema.names, nested=names[len(schema) :])
            groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
            leaves = [f"{leaf.path}." for leaf in file.schema if leaf.physical_type == "INT96"]
        if old := [n for n in self._wanted_fields() if any(p.startswith(f"{n}.") for p in leaves)]:
            self._choose_time_unit(old)
        # Each row group is described by its number, its rows and its bytes.
        self._groups = [(at, g.num_rows, g.total_byte_size) for at, g in enumerate(groups)]

    def _choose_time_unit(self, names: list[str]) -> None:
        """Microseconds reach any year. Nanoseconds end in 2262, so they are used only if needed."""
        with self._opened() as coarse, self._opened("ns") as fine:
            times, finer = coarse.read(names), fine.read(names)
            if times.cast(finer.schema, safe=False).equals(finer):
                return
            self._time_unit, self._fields = "ns", _fields_of(fine.schema_arrow)
        try:
            times.cast(finer.schema)
        except pa.ArrowInvalid:
            cause = "have both nanoseconds and years outside 1678 to 2261, so they cannot be copied"
            raise CorpusError(f"{self.name}: the times in {listed(names)} {cause}.") from None

    def _wanted_fields(self) -> list[str]:
        return list(dict.fromkeys(self._fields[at][0][0] for at in self.stored(*ROLES)))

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

    def stored_type(self, place: int) -> pa.DataType:
        """Few of pyarrow's functions take dictionaries, views or half floats, so they are cast."""
        kind = self._fields[place][1]
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        return pa.float32() if kind == pa.float16() else _without_views(kind)

    def pieces(self) -> Iterator[tuple[pa.RecordBatch, int]]:
        """Batches, each with the number of its first row."""
        if not (rows := self._rows()):
            return
        numbers, _, sizes = zip(*self._groups, strict=True)
        length = min(CHUNK_SIZE * rows // max(sum(sizes), 1) + 1, _MOST_ROWS)
        with self._opened() as file:
            first, wanted = self.first + 1, self._wanted_fields()
            for batch in file.iter_batches(length, numbers, wanted, use_threads=False):
                yield batch, first
                first += len(batch)

    def _rows(self) -> int:
        return sum(rows for _, rows, _ in self._groups)

    def decode(self, piece: tuple[pa.RecordBatch, int]) -> Chunk:
        (batch, first), faults = piece, Faults()

        def column(role: Role, place: int) -> pa.Array:
            name, *inner = self._fields[place][0]
            cells = pc.struct_field(batch[name], inner) if inner else batch[name]
            cells = cells if cells.type == (kind := self.stored_type(place)) else cells.cast(kind)
            if role not in ("text", "label"):
                return cells
            is_list = role == "label" and hasattr(kind, "value_type")
            if pa.types.is_nested(kind.value_type if is_list else kind):
                raise CorpusError(f"{self.name}: {self.names[place]!r} holds {kind}, not {role}s.")
            return _texts(cells, faults) if role == "text" else _labels(cells, is_list)

        size = self.size * len(batch) // self._rows()
        return self.assembled(column, range(first, first + len(batch)), size, faults)

    def copy_of(self, is_copied: Iterator[bool]) -> pa.Table:
        """Those rows in the file's own types, with the columns that its folders' names give."""
        with self._opened() as file:
            table = file.read()
        flags = pa.array(islice(is_copied, len(table)), pa.bool_())
        plain = pa.schema(_without_views(pa.struct(table.schema)))
        table = table.cast(plain).filter(flags).cast(table.schema)
        for place, value in self.constants.items():
            cells = pa.repeat(pa.scalar(value, pa.string()), len(table))
            table = table.append_column(self.names[place], cells)
        return table

    @contextmanager
    def _opened(self, time_unit: str | None = None) -> Iterator[parquet.ParquetFile]:
        with locations.open_arrow(self.path) as raw:
            try:
                yield parquet.ParquetFile(
                    raw,
                    buffer_size=1 << 20,
                    pre_buffer=False,
                    coerce_int96_timestamp_unit=time_unit or self._time_unit,
                    page_checksum_verification=True,
                )
            except (OSError, pa.ArrowException) as error:
                raise CorpusError(f"{self.name} is damaged, or is not Parquet: {error}") from error


def write_parquet(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _texts(texts: pa.Array, faults: Faults) -> pa.Array:
    if texts.type not in (pa.string(), pa.binary(), pa.large_binary()):
        texts = as_strings(texts)
    try:
        texts = texts if texts.type == pa.string() else texts.cast(pa.large_string())
        texts.validate(full=True)
    except pa.ArrowInvalid:
        found = native.decode_cells(texts.cast(pa.large_binary()).fill_null(b"").to_pylist())
        texts = found.cells[0]
        faults |= dict.fromkeys(found.undecodable, ("is not valid UTF-8",))
    if texts.nbytes > LARGEST_RECORD:
        too_large = pc.indices_nonzero(pc.greater(pc.binary_length(texts), LARGEST_RECORD))
        faults |= dict.fromkeys(too_large.to_pylist(), (TOO_LARGE,))
    return texts


def _labels(labels: pa.Array, is_list: bool) -> pa.Array:
    kind = labels.type.value_type if is_list else labels.type
    if pa.types.is_floating(labels.type):
        # A whole float is spelled as in Python, so that it matches a CSV of the same table.
        labels = pc.replace_substring_regex(as_strings(labels), r"^(-?\d+)$", r"\1.0")
    if not pa.types.is_boolean(kind):
        kind = pa.int64() if pa.types.is_integer(kind) else pa.string()
    return labels.cast(pa.list_(kind) if is_list else kind)


def _without_views(kind: pa.DataType) -> pa.DataType:
    if not re.search("(string|binary)_view", str(kind)):
        return kind
    inner = [
        (f := kind.field(at)).with_type(_without_views(f.type)) for at in range(kind.num_fields)
    ]
    if pa.types.is_map(kind):
        return pa.map_(*inner[0].type)
    if inner:
        return pa.struct(inner) if pa.types.is_struct(kind) else pa.list_(inner[0])
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def _fields_of(schema: pa.Schema) -> list[_Field]:
    nested = (f for f in _nested_fields(schema, ()) if ".".join(f[0]) not in schema.names)
    return [*(((field.name,), field.type) for field in schema), *nested]


def _nested_fields(fields: Iterable[pa.Field], above: tuple[str, ...]) -> Iterator[_Field]:
    for field in fields:
        yield from [((*above, field.name), field.type)] if above else []
        if pa.types.is_struct(field.type):
            yield from _nested_fields(field.type, (*above, field.name))
