"""A whole corpus in memory, with its kept columns."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fastbow.corpus import writing
from fastbow.corpus.cells import as_strings
from fastbow.corpus.chunks import NO_RECORDS, texts_of
from fastbow.corpus.formats.source import CorpusError, columns_named
from fastbow.corpus.formats.table import Table
from fastbow.corpus.reading import Corpus, parts_of, sources_of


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
