"""A partition of a Dask collection, read like a file."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastbow.corpus.formats.source import CHUNK_SIZE, Chunk, CorpusError, Options, Source

_PRINTED_LIST = r"""(?s)^(?:[\[({](?:['"].*['"],?)?[\])}]|\[[-\d, ]+\]|set\(\))$"""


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

    def pieces(self) -> Iterator[slice]:
        length = CHUNK_SIZE * len(self._texts) // max(self.size, 1) + 1
        return (slice(first, first + length) for first in range(0, len(self._texts), length))

    def decode(self, piece: slice) -> Chunk:
        texts, labels = self._texts[piece], None if self._labels is None else self._labels[piece]
        return Chunk(texts, labels, None, lambda row: f"row {piece.start + row + 1}", texts.nbytes)

    def _column(self, values: Any, role: str) -> Any:
        try:
            column = pa.array(values, from_pandas=True)
        except (pa.ArrowException, UnicodeError) as error:
            raise CorpusError(f"The {role} of {self.name} cannot be read: {error}") from error
        if isinstance(column, pa.ChunkedArray):
            # Over 2 GiB of text comes in chunks, which fit together only with wide offsets.
            column = column.cast(pa.large_string()) if column.type == pa.string() else column
            column = column.combine_chunks()
        if role == "labels" and _holds_printed_lists(column):
            raise CorpusError(
                f"The labels of {self.name} are lists that Dask has turned into text, such as "
                f"{column[0].as_py():.60}. Make the frame under "
                'dask.config.set({"dataframe.convert-string": False}). If each really is one '
                'label, pass them as astype("category").'
            )
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _holds_printed_lists(column: Any) -> bool:
    is_text = column.type in (pa.string(), pa.large_string())
    return is_text and bool(pc.all(pc.match_substring_regex(column, _PRINTED_LIST)).as_py())
