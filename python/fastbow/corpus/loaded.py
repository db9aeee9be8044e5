"""A whole corpus in memory, and copies of its files that leave some records out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from fastbow.corpus import writing
from fastbow.corpus.cells import as_strings
from fastbow.corpus.chunks import NO_RECORDS, CheckedChunk, texts_of
from fastbow.corpus.formats.blocks import TextFile, blocks
from fastbow.corpus.formats.source import CorpusError, columns_named
from fastbow.corpus.paths import Folder, format_by_name, reader_of
from fastbow.corpus.reading import Corpus, parts_of, reopened, sources_of
from fastbow.corpus.writing import Columns
from fastbow.storage.atomic import replacing


class LoadedCorpus:
    """The good records of a corpus. Rows count only those, and ``numbers`` count all, from 1."""

    def __init__(
        self,
        corpus: Corpus,
        parts: Iterable[CheckedChunk] | None = None,
        *,
        may_be_empty: bool = False,
    ) -> None:
        """``parts`` are the corpus's own, from a job that shows its progress."""
        self.corpus, self._parts = corpus, list(parts_of(corpus) if parts is None else parts)
        self.texts = texts_of(self._parts)
        if not len(self.texts) and not may_be_empty:
            raise ValueError(NO_RECORDS)
        #: For each record, whether it was read and not skipped.
        self.is_good = np.concatenate([np.zeros(0, bool), *(p.is_kept for p in self._parts)])
        self.numbers = np.flatnonzero(self.is_good) + 1

    @property
    def ids(self) -> pa.ChunkedArray:
        """None unless every record has a place for one."""
        ids = [part.ids for part in self._parts if part.ids is not None]
        if not ids or len(ids) < len(self._parts):
            return None
        is_mixed = len({column.type for column in ids}) > 1
        return pa.chunked_array(list(map(as_strings, ids)) if is_mixed else ids)

    def described(
        self, rows: ArrayLike | pa.Array, before: Columns, after: Columns, kept: Iterable[str]
    ) -> dict[str, pa.Array]:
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
        return writing.with_results(copied, {**before, **own, **after})

    @property
    def text_names(self) -> list[str]:
        source = sources_of(self.corpus)[0]
        return [source.names[at].strip() for at in source.places("text")]

    @cached_property
    def columns(self) -> dict[str, pa.Array]:
        """Those that the corpus was told to keep."""
        return {
            name: pa.chunked_array([part.copied[name] for part in self._parts], kind)
            for source in sources_of(self.corpus)[:1]
            for name, kind, _ in source.output_columns
        }

    def column_names(self, wanted: Iterable[str]) -> list[str]:
        """The kept columns that users' names or numbers stand for. A name may stand for several."""
        source, names, found = sources_of(self.corpus)[0], list(self.columns), list[str]()
        for name in wanted:
            places = source.places_named(name)
            found += [kept for kept, _, at in source.output_columns if at in places] or [
                names[at] for at in columns_named(name, names)
            ]
        return list(dict.fromkeys(found))

    def column_name(self, wanted: str) -> str:
        """The first of those, which must exist."""
        if not (found := self.column_names([wanted])):
            raise CorpusError(sources_of(self.corpus)[0].no_column(wanted, list(self.columns)))
        return found[0]


def check_copy(corpus: Corpus, path: str) -> None:
    """Refuse a path to which `copy_without` could not copy the corpus."""
    writing.check_path(path, corpus)
    sources, wanted = sources_of(corpus), format_by_name(path)
    if len(kinds := set(map(type, sources))) > 1 or Folder in kinds:
        raise ValueError("Only files of one format can be copied without their duplicates.")
    if re.search(r"\.(bz2|xz|lz4|zip|7z|tar|tgz|tar\.gz|parquet\.gz|parquet\.zst)$", path.lower()):
        raise ValueError(f"{path} cannot be packed that way. Only text can be, as .gz or .zst.")
    # The two kinds of JSON share their extensions.
    is_other = wanted and reader_of("jsonl" if wanted == "json" else wanted) not in kinds
    if path == "-" or (is_other and isinstance(sources[0], TextFile | reader_of("parquet"))):
        name = sources[0].name
        raise ValueError(f"The copy has the format of {name}, so give it a name like that.")


def copy_without(
    records: LoadedCorpus, rows: NDArray[np.intp], path: str, *, guards_formulas: bool
) -> None:
    """Copy the input but for those rows. Lines and Parquet's rows are copied even if skipped."""
    from fastbow.corpus.formats.parquet import Parquet, write_parquet

    is_copied, sources = np.ones(len(records.is_good), bool), sources_of(records.corpus)
    is_copied[records.numbers[rows] - 1] = False
    flags, texts = iter(is_copied.tolist()), [s for s in sources if isinstance(s, TextFile)]
    # Lines lack the columns that folders name, and cannot be joined if quoted in two ways.
    is_uneven = len({text.prepared().options.quotes for text in texts if text.names}) > 1
    if texts and not is_uneven and not any(text.constants for text in texts):
        with replacing(path) as file:
            lines = chain([writing.bom_of(texts[0])], _copied_lines(texts, flags))
            writing.write_bytes(lines, file, path)
    elif isinstance(sources[0], Parquet):
        wholes = sources_of(reopened(records.corpus, keep=True))
        table = writing.stacked([s.copy_of(flags) for s in wholes if isinstance(s, Parquet)])
        with replacing(path) as file:
            write_parquet(iter([table]), file)
    else:
        corpus, guards = records.corpus, guards_formulas and not texts
        whole = LoadedCorpus(reopened(corpus, keep=True))
        writer = writing.TableWriter(path, corpus, guards_formulas=guards, copies_cells=True)
        writer.header = sources_of(whole.corpus)[0].kept_header()
        writer.write(pa.table(whole.columns).filter(is_copied[whole.numbers - 1]))


def _copied_lines(sources: Sequence[TextFile], is_copied: Iterator[bool]) -> Iterator[bytes]:
    """A line goes with the last record that starts at or above it. One header is enough.

    Only the last file's footer is copied, since any other would lie among the records.
    """
    for source in sources:
        if source.header != sources[0].header:
            cause = f"{source.name} has other columns than the first file"
            raise ValueError(f"{cause}, so they cannot be joined.")
        found = [(chunk.positions, chunk.footer) for chunk in source.chunks()]
        starts = np.fromiter(chain.from_iterable(positions for positions, _ in found), int)
        flags = np.array([source is sources[0], *(next(is_copied) for _ in starts)])
        for top in filter(None, (footer for _, footer in found)):
            starts, flags = np.append(starts, top), np.append(flags, source is sources[-1])
        for block in blocks(source):
            lines = block.data.split(b"\n")[:-1]
            owners = starts.searchsorted(block.line + np.arange(len(lines)), side="right")
            yield b"".join(line + b"\n" for line in compress(lines, flags[owners]))
