"""Fitted features: everything that takes texts to rows."""

from collections.abc import Callable, Hashable, Mapping, Sized
from dataclasses import dataclass
from operator import length_hint
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbow.analysis.characters import has_word
from fastbow.analysis.reader import AnalysisSettings, DocumentError, DocumentReader
from fastbow.core import native
from fastbow.core.csr import CsrArrays, is_float, sp
from fastbow.core.types import Attributes, Csr, Documents, Flags, Floats
from fastbow.core.values import memoized, plain_data, without_memoized
from fastbow.text_model.term_statistics import TermStatistics
from fastbow.text_model.vocabulary import Placeholders, Vocabulary
from fastbow.text_model.weighting import CountMatrix, NativeWeights, Weighting

if TYPE_CHECKING:
    from fastbow.core.linear import LinearModel, NativeModel

# Looking up one character of text through Python costs about as much as indexing one term of a
# dict, or as checking that this many are unedited.
_TERMS_PER_CHARACTER = 4
# A document whose length is not known counts as this many characters.
_USUAL_LENGTH = 100

#: One set of features and its model, as `linear_model.rs` reads them.
ScoredPart = tuple[
    native.Analyzer,
    native.Index | tuple[int, bool],
    tuple[bool, bool, NativeWeights],
    "NativeModel",
]


@dataclass(frozen=True)
class Hashing:
    """Columns that come from a hash of each term."""

    width: int
    is_signed: bool

    def __len__(self) -> int:
        return self.width


@dataclass(frozen=True, eq=False)
class FittedFeatures:
    """How texts are read, which column each term has, and what becomes of its count."""

    reader: DocumentReader
    columns: Vocabulary | Hashing
    dtype: np.dtype[Any]
    binary: bool = False
    weighting: Weighting | None = None
    #: How often each term occurred in the fit, if no term was pruned. Answers do not need it.
    statistics: TermStatistics | None = None

    __getstate__ = without_memoized

    @property
    def width(self) -> int:
        return len(self.columns)

    def rows(self, documents: Documents, container: type[Csr] | None = None) -> Csr:
        container = container or sp.csr_array
        return self.counts(documents).take(container, self.dtype, self.binary, self.weighting)

    def counts(self, documents: Documents) -> CountMatrix:
        reader, columns = self.reader, self.columns
        if isinstance(columns, Hashing):
            _, rows = reader.run(
                native.hash, documents, _only_bytes, columns.width, columns.is_signed
            )
        elif (mapping := _dict_to_search(columns, documents)) is not None:
            rows = _count_through(mapping, reader, documents, mapping.get)
        else:
            index, placeholders = columns.terms().index(reader.analyzer)
            rows = reader.run(native.count, documents, placeholders.find, index, False, True)[1]
        return CountMatrix(rows, len(columns), reader.threads_for(documents))

    def scores(self, documents: Documents, model: "LinearModel") -> Floats:
        """Each document's scores. The core scores each row as it counts it, with no matrix."""
        if (found := self.scored_part(documents, model)) is None:
            rows = self.rows(documents, None if model.needs_copy else CsrArrays)
            return model.scores(rows, self.reader.threads_for(documents))
        return self.reader.run(native.score_texts, documents, found[1], [found[0]])

    def rough_scores(self, documents: Documents, model: "LinearModel") -> Floats:
        """Like `scores`, but only which class is best for each document is exact."""
        are_counts = self.weighting is None and not self.binary and type(self.columns) is Vocabulary
        if not are_counts or (found := self.scored_part(documents, model)) is None:
            return self.scores(documents, model)
        rounded = model.rounded_for(length_hint(documents), self.reader.threads_for(documents))
        return self.reader.run(native.score_texts, documents, found[1], [found[0]], rounded)

    def scored_part(
        self, documents: Documents, model: "LinearModel"
    ) -> tuple[ScoredPart, Callable[[Hashable], bytes]] | None:
        """What the core needs for `scores`, and the encoder of terms. None if it needs a matrix."""
        analyzer, columns, values = self.reader.analyzer, self.columns, self._native_values
        # With a matrix, a few texts avoid the cost of reading all of a user's weights or dict.
        if values is None or model.needs_copy:
            return None
        if isinstance(columns, Hashing):
            return (
                analyzer,
                (columns.width, columns.is_signed),
                values,
                model.by_term,
            ), _only_bytes
        if _dict_to_search(columns, documents) is not None:
            return None
        index, placeholders = columns.terms().index(analyzer)
        return (analyzer, index, values, model.by_term), placeholders.find

    @memoized
    def _native_values(self) -> tuple[bool, bool, NativeWeights] | None:
        """None for narrow integers. They wrap around, which only a matrix of them reproduces."""
        dtype, weighting = self.dtype, self.weighting
        if dtype.itemsize < 4 or (weighting is not None and not is_float(dtype)):
            return None
        weights = (None, None, None) if weighting is None else weighting.native(dtype)
        return dtype.char == "f", self.binary, weights

    def have_known_words(self, documents: Documents) -> Flags | None:
        if isinstance(self.columns, Hashing):
            return None
        if (mapping := _dict_to_search(self.columns, documents)) is not None:
            rows = _count_through(
                mapping,
                self.reader,
                documents,
                lambda term: mapping.get(term) if has_word(term) else None,
            )
            return np.diff(rows.take_csr("int64", True, None, 1)[2]) > 0
        return self.scores(documents, self.columns.terms().word_counter)[:, 0] != 0

    def to_state(self) -> Attributes:
        """Of the reader, only what the core does is stored. The rest needs the vectorizer."""
        columns, weighting, statistics = self.columns, self.weighting, self.statistics
        learned = None if isinstance(columns, Hashing) else columns.terms().learned
        return {
            "analysis": plain_data(self.reader.settings),
            "hashing": plain_data(columns) if isinstance(columns, Hashing) else None,
            "vocabulary": None if isinstance(columns, Hashing) else columns.to_state(),
            "dtype": self.dtype.name,
            "binary": self.binary,
            "weighting": plain_data(weighting),
            "statistics": statistics and statistics.to_state(learned),
        }

    @classmethod
    def from_state(cls, state: Attributes) -> "FittedFeatures":
        reader = DocumentReader(AnalysisSettings.from_state(state["analysis"]))
        weighting = state["weighting"] and Weighting(**state["weighting"])
        values = np.dtype(state["dtype"]), state["binary"], weighting
        if state["hashing"]:
            return cls(reader, Hashing(**state["hashing"]), *values)
        vocabulary, sums = Vocabulary.from_state(state["vocabulary"]), state["statistics"]
        statistics = sums and TermStatistics.from_state(sums, vocabulary.terms().learned)
        return cls(reader, vocabulary, *values, statistics)


def _dict_to_search(columns: Vocabulary, documents: Documents) -> Mapping[Hashable, int] | None:
    """A user's dict, unless the documents are so long that reading all of it costs less."""
    if (mapping := columns.handed_over) is None or not isinstance(documents, Sized):
        return mapping
    characters = len(mapping) // (_TERMS_PER_CHARACTER if columns.last_read else 1)
    if isinstance(documents, list | tuple) and len(documents) < characters:
        return mapping if sum(map(length_hint, documents)) < characters else None
    return mapping if len(documents) * _USUAL_LENGTH < characters else None


def _count_through(
    mapping: Mapping[Hashable, int],
    reader: DocumentReader,
    documents: Documents,
    find: Callable[[Hashable], int | None],
) -> native.Counts:
    """Find the documents' distinct terms in the core, and look each of them up in the mapping."""
    placeholders = Placeholders()
    found = reader.run(native.learn, documents, placeholders.add, False, True)
    terms = placeholders.restore(found.terms())
    return found.take_counts(terms, find, len(mapping), reader.threads_for(documents))


def _only_bytes(term: Hashable) -> bytes:
    if isinstance(term, bytes):
        return term
    raise DocumentError(f"feature names must be strings, not {type(term).__name__}")
