"""A whole corpus in memory, with all of its columns, and copying it without some records."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import compress
from pathlib import PurePath
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastbow.corpus import writing
from fastbow.corpus.chunks import NO_RECORDS, texts_of
from fastbow.corpus.formats import READERS
from fastbow.corpus.formats.blocks import blocks
from fastbow.corpus.formats.folders import Folder
from fastbow.corpus.formats.parquet import Parquet
from fastbow.corpus.formats.source import CorpusError, Source, columns_named, joined_arrays, listed
from fastbow.corpus.paths import format_by_name
from fastbow.corpus.reading import Corpus, parts_of, sources_of
from fastbow.storage.atomic import check_writable, replacing


class LoadedCorpus:
    """The good records of a corpus. Rows count only those, and ``numbers`` count all, from 1."""

    def __init__(self, corpus: Corpus, *, may_be_empty: bool = False) -> None:
        self.corpus, self._parts = corpus, list(parts_of(corpus))
        self.texts = texts_of(self._parts)
        if not len(self.texts) and not may_be_empty:
            raise ValueError(NO_RECORDS)
        self._is_good = np.concatenate([np.zeros(0, bool), *(p.is_kept for p in self._parts)])
        self.numbers = np.flatnonzero(self._is_good) + 1

    @property
    def ids(self) -> Any:
        """None unless every record has a place for one."""
        ids = [part.ids for part in self._parts]
        if not ids or any(column is None for column in ids):
            return None
        is_mixed = len({column.type for column in ids}) > 1
        return pa.chunked_array(list(map(writing.as_strings, ids)) if is_mixed else ids)

    def described(self, rows: Any, taken: list[str]) -> dict[str, Any]:
        """The number, any id and the text of each of ``rows``. The id gets no name in ``taken``."""
        places = pa.array(rows, pa.int64())
        columns = {"record": pa.array(self.numbers).take(places)}
        if (ids := self.ids) is not None:
            name = writing.id_name(self._parts[0].source, [*taken, "record", "text"])
            columns[name] = ids.take(places)
        return columns | {"text": self.texts.take(places)}

    @cached_property
    def columns(self) -> dict[str, Any]:
        """Every column of any file. A name that a file repeats gets a number."""
        tables = []
        for source in sources_of(self.corpus):
            table: dict[str, Any] = {}
            for name, column in source.columns():
                names = (f"{name}_{number}" for number in range(2, len(table) + 3))
                table[name if name not in table else next(n for n in names if n not in table)] = (
                    column
                )
            tables += [table] if table else []
        joined = {}
        for name in dict.fromkeys(name for table in tables for name in table):
            kind = next(table[name].type for table in tables if name in table)
            pieces = [t.get(name, pa.nulls(len(next(iter(t.values()))), kind)) for t in tables]
            chunks = [chunk for piece in pieces for chunk in getattr(piece, "chunks", [piece])]
            column = joined_arrays(chunks) if chunks else pa.chunked_array([], kind)
            joined[name] = column if self._is_good.all() else column.filter(self._is_good)
        return joined

    def column_name(self, wanted: str) -> str:
        """The column that a user's name stands for, whatever its letter case."""
        names = list(self.columns)
        if not (found := columns_named(wanted, names)):
            name = sources_of(self.corpus)[0].name
            raise CorpusError(f"{name} has no column {wanted!r}. Its columns are {listed(names)}.")
        return names[found[0]]

    def write_without(self, rows: NDArray[Any], path: str) -> None:
        """Copy the input as it is, but for those rows. A skipped record is copied too."""
        is_copied = np.ones(len(self._is_good), bool)
        is_copied[self.numbers[rows] - 1] = False
        sources = sources_of(self.corpus)
        with ExitStack() as stack:
            file: Any = stack.enter_context(replacing(path))
            if isinstance(sources[0], Parquet):
                _copy_parquet(sources, is_copied, file)
                return
            if compression := {".gz": "gzip", ".zst": "zstd"}.get(PurePath(path).suffix.lower()):
                file = stack.enter_context(pa.CompressedOutputStream(_Unclosed(file), compression))
            remaining, headers = iter(is_copied.tolist()), list[Any]()
            for source in sources:
                file.writelines(_copied_lines(source, remaining, headers))


def check_copy(corpus: Corpus, path: str) -> None:
    """Refuse a path to which `LoadedCorpus.write_without` could not copy the corpus."""
    writing.check_output(path, corpus)
    writing.check_outside(path, corpus)
    check_writable(path)
    sources = sources_of(corpus)
    if len(kinds := set(map(type, sources))) > 1 or Folder in kinds:
        raise ValueError("Only files of one format can be copied without their duplicates.")
    wanted = format_by_name(path)
    if path == "-" or (wanted and READERS[wanted].split(".")[1] != type(sources[0]).__name__):
        raise ValueError(
            f"The copy has the format of {sources[0].name}, so give it a name like that."
        )


class _Unclosed:
    """pyarrow closes what it compresses to, but `replacing` must finish the file itself."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self.write, self.flush = file.write, file.flush

    def close(self) -> None:
        pass


def _copy_parquet(sources: list[Source], is_copied: NDArray[np.bool_], file: BinaryIO) -> None:
    from pyarrow import parquet

    tables = [parquet.ParquetFile(pa.OSFile(source.path)).read() for source in sources]
    parquet.write_table(pa.concat_tables(tables, promote_options="default").filter(is_copied), file)


def _copied_lines(source: Source, is_copied: Iterator[bool], headers: list[Any]) -> Iterator[bytes]:
    """A line goes with the last record that starts at or above it. One header is enough."""
    starts = np.concatenate(
        [np.zeros(0, int), *(np.asarray(c.lines, int) for c in source.chunks())]
    )
    flags = np.array([not headers, *(next(is_copied) for _ in starts)])
    headers.append(source.header)
    if headers[-1] != headers[0]:
        raise ValueError(
            f"{source.name} has other columns than the first file, so they cannot be joined."
        )
    for block in blocks(source):
        lines = block.data.split(b"\n")[:-1]
        owners = starts.searchsorted(block.line + np.arange(len(lines)), side="right")
        yield b"".join(line + b"\n" for line in compress(lines, flags[owners]))
