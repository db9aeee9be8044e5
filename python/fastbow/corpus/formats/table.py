"""What the formats with named columns share: choosing columns, and making records of them."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from fastbow.analysis.frames import joined_texts
from fastbow.corpus.formats.source import (
    Chunk,
    CorpusError,
    Source,
    columns_named,
    listed,
    names_of,
)
from fastbow.corpus.label_lists import from_indicators

# Spark and Hive move a column's value out of the file, into a folder's name such as label=spam.
_FOLDER_COLUMN = re.compile(r"(?:^|[/\\])([^/\\=]+)=([^/\\]*)(?=[/\\])")
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


class Chosen(NamedTuple):
    """Places among a table's columns."""

    texts: Sequence[int] = ()
    labels: Sequence[int] = ()
    ids: Sequence[int] = ()
    kept: Sequence[int] = ()
    #: The classes that several columns of labels stand for.
    classes: Sequence[str] = ()


class Table(Source):
    """A source with named columns."""

    names: Sequence[str] = ()
    _chosen = Chosen()
    _constants: Mapping[int, str | None] = {}

    def choose_columns(self, names: Sequence[str], nested: Sequence[str] = ()) -> None:
        """Find the wanted columns. The ``nested`` ones, such as a.b, are left out of "all"."""
        own, self.lacks_labels = [*names, *nested], None
        pairs = {unquote(k): unquote(v) for k, v in _FOLDER_COLUMN.findall(self.name)}
        pairs = {name: value for name, value in pairs.items() if not columns_named(name, own)}
        self.names = [*own, *pairs]
        values = (None if value == _NULL_FOLDER else value for value in pairs.values())
        self._constants = dict(enumerate(values, len(own)))

        options = self.options
        texts = self._places("text", self._wanted("text", options.remembered_text))
        classes = self._wanted("label", options.remembered_label)
        absent = [name for name in classes if not columns_named(name, self.names)]
        if options.label is None and absent:
            advice = " Choose one with --label."
            self.lacks_labels, classes = self.no_column(absent[0], self.names, advice), []
        labels = self._places("label", classes)
        if set(texts) & set(labels):
            if options.label is not None:
                raise CorpusError(f"The text and the label of {self.name} are the same column.")
            labels = []
            self.lacks_labels = f"Choose the column of {self.name} with the labels with --label."
        ids = self._places("id", names_of(options.id))
        kept = self.choose_kept(self.names, [*range(len(names)), *self._constants])
        self._chosen = Chosen(texts, labels, ids, kept, classes)
        self.kept = [
            (
                self.names[at].strip(),
                pa.large_string() if at in self._constants else self.type_of(at),
            )
            for at in kept
        ]

    def _wanted(self, role: str, remembered: Sequence[str]) -> list[str]:
        if (given := getattr(self.options, role)) is not None:
            return names_of(given)
        has_some = any(columns_named(name, self.names) for name in remembered)
        if remembered and (has_some or not columns_named(role, self.names)):
            return list(remembered)
        if remembered and role == "label":
            # It may be the column that `predict` wrote, against which any model is always right.
            warnings.warn(
                f"{self.name} lacks the model's {listed(remembered)}, so the true labels are "
                "taken from its column 'label'. If that is right, pass --label label.",
                stacklevel=2,
            )
        return [role]

    def _places(self, role: str, wanted: Sequence[str]) -> list[int]:
        advice = f" Choose one with --{role}."
        return list(dict.fromkeys(self.place_of(name, self.names, advice) for name in wanted))

    def type_of(self, place: int) -> Any:
        """The Arrow type in which a column is kept."""
        return pa.large_string()

    @property
    def chosen(self) -> Chosen:
        return self._chosen._replace(labels=()) if self.options.label is False else self._chosen

    def stored(self, *groups: Sequence[int]) -> list[int]:
        """Those of the places whose cells are in the file itself, each once."""
        places = (at for group in groups for at in group if at not in self._constants)
        return list(dict.fromkeys(places))

    def assembled(
        self,
        chunk: Chunk,
        count: int,
        *,
        texts: Mapping[int, Any],
        labels: Mapping[int, Any],
        ids: Mapping[int, Any],
        kept: Mapping[int, Any],
    ) -> Chunk:
        """Fill in a chunk of ``count`` records. Each mapping has its `stored` columns, by place."""
        constants = {
            at: pa.repeat(pa.scalar(value, pa.large_string()), count)
            for at, value in self._constants.items()
        }
        of_texts, of_labels, of_ids, of_kept = (
            [constants[at] if at in constants else columns[at] for at in places]
            for columns, places in zip((texts, labels, ids, kept), self.chosen[:4], strict=True)
        )
        if len(of_labels) > 1:
            of_labels = [from_indicators(of_labels, self.chosen.classes, chunk.faults)]
        label, key = (next(iter(columns), None) for columns in (of_labels, of_ids))
        return replace(chunk, texts=joined_texts(of_texts), labels=label, ids=key, kept=of_kept)
