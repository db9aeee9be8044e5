"""A whole corpus in memory, and copies of its files that leave some records out."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import compress
from pathlib import PurePath
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastbow.corpus import writing
from fastbow.corpus.cells import as_strings
from fastbow.corpus.chunks import NO_RECORDS, texts_of
from fastbow.corpus.formats.blocks import TextFile, blocks, has_bom
from fastbow.corpus.formats.parquet import Parquet
from fastbow.corpus.formats.source import CorpusError, Source, Table, columns_named
from fastbow.corpus.paths import Folder, format_by_name
from fastbow.corpus.reading import Corpus, parts_of, reopened, sources_of
from fastbow.storage import locations
from fastbow.storage.atomic import check_writable, replacing


class LoadedCorpus:
    """The good records of a corpus. Rows count only those, and ``numbers`` count all, from 1."""

    def __init__(self, corpus: Corpus, *, may_be_empty: bool = False) -> None:
        self.corpus, self._parts = corpus, list(parts_of(corpus))
        self.texts = texts_of(self._parts)
        if not len(self.texts) and not may_be_empty:
            raise ValueError(NO_RECORDS)
        #: For each record, whether it was read and not skipped.
        self.is_good = np.concatenate([np.zeros(0, bool), *(p.is_kept for p in self._parts)])
        self.numbers = np.flatnonzero(self.is_good) + 1

    @property
    def ids(self) -> Any:
        """None unless every record has a place for one."""
        ids = [part.ids for part in self._parts]
        if not ids or any(column is None for column in ids):
            return None
        is_mixed = len({column.type for column in ids}) > 1
        return pa.chunked_array(list(map(as_strings, ids)) if is_mixed else ids)

    def described(
        self, rows: Any, before: dict[str, Any], after: dict[str, Any], kept: Iterable[str]
    ) -> dict[str, Any]:
        """The number, any id and the text of ``rows``, between other results, and ``kept``.

        A row may be null. Kept columns come first, and are not shown twice.
        """
        places, source = pa.array(rows, pa.int64()), sources_of(self.corpus)[0]
        copied = {name: self.columns[name].take(places) for name in kept}
        own = {"record": pa.array(self.numbers).take(places)}
        id_name = writing.id_column(source)
        if (ids := self.ids) is not None and not columns_named(id_name, list(copied)):
            own[writing.id_name(source, [*before, *after, "record", "text"])] = ids.take(places)
        if not all(columns_named(name, list(copied)) for name in self.text_names):
            own["text"] = self.texts.take(places)
        return writing.with_results(copied, before | own | after)

    @property
    def text_names(self) -> list[str]:
        source = sources_of(self.corpus)[0]
        return (
            [source.names[at].strip() for at in source.chosen.texts]
            if isinstance(source, Table)
            else ["text"]
        )

    @cached_property
    def columns(self) -> dict[str, Any]:
        """Those that the corpus was told to keep."""
        return {
            name: pa.chunked_array([part.copied[name] for part in self._parts], kind)
            for source in sources_of(self.corpus)[:1]
            for name, kind, _ in source.output_columns
        }

    def column_name(self, wanted: str) -> str:
        """The column that a user's name stands for, whatever its letter case."""
        names = list(self.columns)
        if not (found := columns_named(wanted, names)):
            raise CorpusError(sources_of(self.corpus)[0].no_column(wanted, names, ""))
        return names[found[0]]


def copy_without(records: LoadedCorpus, rows: NDArray[Any], path: str) -> None:
    """Copy the input as it is, but for those rows. A skipped record is copied too."""
    if _is_copied_by_columns(records.corpus):
        whole = LoadedCorpus(reopened(records.corpus, keep=True))
        writer = writing.TableWriter(path, records.corpus, guards_formulas=True, copies_cells=True)
        writer.write(pa.table(whole.columns).filter(~np.isin(whole.numbers, records.numbers[rows])))
        return
    is_copied = np.ones(len(records.is_good), bool)
    is_copied[records.numbers[rows] - 1] = False
    sources = sources_of(records.corpus)
    with ExitStack() as stack:
        file: Any = stack.enter_context(replacing(path))
        if isinstance(sources[0], Parquet):
            _copy_parquet(sources, is_copied, file)
            return
        if compression := {".gz": "gzip", ".zst": "zstd"}.get(PurePath(path).suffix.lower()):
            file = stack.enter_context(pa.CompressedOutputStream(_Unclosed(file), compression))
        remaining, headers = iter(is_copied.tolist()), list[Any]()
        file.write(codecs.BOM_UTF8 if has_bom(sources[0]) else b"")
        for source in sources:
            file.writelines(_copied_lines(source, remaining, headers))


def _is_copied_by_columns(corpus: Corpus) -> bool:
    """A workbook or a JSON array has no lines to copy."""
    return not all(isinstance(source, TextFile | Parquet) for source in sources_of(corpus))


def check_copy(corpus: Corpus, path: str) -> None:
    """Refuse a path to which `copy_without` could not copy the corpus."""
    writing.check_output(path, corpus)
    writing.check_outside(path, corpus)
    check_writable(path)
    sources = sources_of(corpus)
    if len(kinds := set(map(type, sources))) > 1 or Folder in kinds:
        raise ValueError("Only files of one format can be copied without their duplicates.")
    wanted = format_by_name(path)
    own = {"Delimited": "csv", "JsonLines": "jsonl", "Parquet": "parquet"}.get(kinds.pop().__name__)
    if path == "-" or (wanted not in (None, own) and not _is_copied_by_columns(corpus)):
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

    tables = [parquet.ParquetFile(locations.open_arrow(source.path)).read() for source in sources]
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
