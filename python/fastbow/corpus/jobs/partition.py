"""A partition of a Dask collection, read like a file."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fastbow.corpus.formats.source import CHUNK_SIZE, Chunk, CorpusError, Options, Source


class Partition(Source):
    def __init__(self, number: int, texts: Any, labels: Any = None) -> None:
        self.name, self.options = f"partition {number}", Options()
        self._texts = self._column(texts, "texts")
        if self._texts.type not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
            raise CorpusError(f"{self.name} holds {self._texts.type}, not text.")
        self._texts = self._texts.cast(pa.large_string())
        self._labels = None if labels is None else self._column(labels, "labels")
        if self._labels is not None and len(self._labels) != len(self._texts):
            counts = f"{len(self._texts):,} texts but {len(self._labels):,} labels"
            raise CorpusError(f"{self.name} has {counts}.")
        self.size = self._texts.nbytes

    def chunks(self) -> Iterator[Chunk]:
        length = CHUNK_SIZE * len(self._texts) // max(self.size, 1) + 1
        return (self._chunk(first, length) for first in range(0, len(self._texts), length))

    def _chunk(self, first: int, length: int) -> Chunk:
        texts = self._texts.slice(first, length)
        labels = None if self._labels is None else self._labels.slice(first, length)
        return Chunk(texts, labels, None, lambda row: f"row {first + row + 1}", texts.nbytes)

    def _column(self, values: Any, role: str) -> Any:
        try:
            column = pa.array(values, from_pandas=True)
        except (pa.ArrowException, UnicodeError) as error:
            raise CorpusError(f"The {role} of {self.name} cannot be read: {error}") from error
        if isinstance(column, pa.ChunkedArray):
            # Over 2 GiB of text comes in chunks, which fit together only with wide offsets.
            column = column.cast(pa.large_string()) if column.type == pa.string() else column
            column = column.combine_chunks()
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
