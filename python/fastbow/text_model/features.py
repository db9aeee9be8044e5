"""Fitted features: everything that takes texts to rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.analysis.characters import has_word
from fastbow.analysis.reader import AnalysisSettings, DocumentError, DocumentReader
from fastbow.core import native
from fastbow.core.csr import is_float
from fastbow.core.linear import LinearModel, NativeModel
from fastbow.core.values import memoized, without_memoized
from fastbow.text_model.vocabulary import Placeholders, Vocabulary, as_columns
from fastbow.text_model.weighting import CountMatrix, NativeWeights, Weighting

# Looking up one character of text through Python costs about as much as checking this many
# terms of a dict for edits.
_TERMS_PER_CHARACTER = 4


class Hashing(NamedTuple):
    """Columns that come from a hash of each term."""

    width: int
    is_signed: bool


#: One set of features and its model, as `linear_model.rs` reads them.
ScoredPart = tuple[
    native.Analyzer, native.Index | Hashing, tuple[bool, bool, NativeWeights], NativeModel
]


class FittedFeatures(NamedTuple):
    """How texts are read, which column each term has, and what becomes of its count."""

    reader: DocumentReader
    columns: Vocabulary | Hashing
    dtype: np.dtype[Any]
    binary: bool = False
    weighting: Weighting | None = None

    def rows(self, documents: Any, container: Any = sp.csr_array) -> Any:
        return self.counts(documents).take(container, self.dtype, self.binary, self.weighting)

    def counts(self, documents: Any) -> CountMatrix:
        reader, columns = self.reader, self.columns
        if isinstance(columns, Hashing):
            width = columns.width
            _, rows = reader.run(native.hash, documents, _only_bytes, *columns)
        elif (mapping := _dict_to_search(columns, documents)) is not None:
            width, rows = len(mapping), _count_through(mapping, reader, documents)
        else:
            index, placeholders = columns.terms().index(reader.analyzer)
            counted = reader.run(native.count, documents, placeholders.find, index, False, True)
            width, rows = len(columns), counted[1]
        return CountMatrix(rows, width, reader.threads_for(documents))

    def scores(self, documents: Any, model: LinearModel) -> NDArray[np.float64]:
        """Each document's scores. The core scores each row as it counts it, with no matrix."""
        if (found := self.scored_part(documents, model)) is None:
            return model.scores(self.rows(documents), self.reader.threads_for(documents))
        return self.reader.run(native.score_texts, documents, found[1], [found[0]])

    def rough_scores(self, documents: Any, model: LinearModel) -> NDArray[np.float64]:
        """Like `scores`, but all that is exact is which class is best for each document."""
        are_counts = self.weighting is None and not self.binary and type(self.columns) is Vocabulary
        if not are_counts or (found := self.scored_part(documents, model)) is None:
            return self.scores(documents, model)
        rounded = model.rounded_for(length_hint(documents), self.reader.threads_for(documents))
        return self.reader.run(native.score_texts, documents, found[1], [found[0]], rounded)

    def scored_part(
        self, documents: Any, model: LinearModel
    ) -> tuple[ScoredPart, Callable[[Any], bytes]] | None:
        """What the core needs for `scores`, and the encoder of terms. None if it needs a matrix."""
        reader, columns, dtype, binary, weighting = self
        # Narrow integers wrap around, which only a matrix of them reproduces.
        needs_matrix = dtype.itemsize < 4 or (weighting is not None and not is_float(dtype))
        target: Any = columns
        encode, has_dict = _only_bytes, type(columns) is Vocabulary and columns.has_dict
        # With a matrix, a few texts also avoid the cost of weights or a dict that a user holds.
        if needs_matrix or model.needs_copy or (has_dict and _dict_to_search(columns, documents)):
            return None
        if type(columns) is Vocabulary:
            target, placeholders = columns.terms().index(reader.analyzer)
            encode = placeholders.find
        weights = (None, None, None) if weighting is None else weighting.native(dtype)
        values = dtype.char == "f", binary, weights
        return (reader.analyzer, target, values, model.by_term), encode

    @property
    def width(self) -> int:
        return self.columns.width if isinstance(self.columns, Hashing) else len(self.columns)

    @property
    def needs_no_code(self) -> bool:
        """Whether `to_state` describes it wholly."""
        return self.reader.reads_plain_text

    def have_known_words(self, documents: Any) -> NDArray[np.bool_] | None:
        """Whether each document has a known term that is a word. Hashing cannot tell."""
        if isinstance(self.columns, Hashing):
            return None
        if (mapping := _dict_to_search(self.columns, documents)) is not None:
            rows = _count_through(mapping, self.reader, documents, has_word)
            return np.diff(rows.take_csr("int64", True, None, 1)[2]) > 0
        counter = LinearModel(self.columns.terms().are_words[np.newaxis], np.zeros(1))
        return self.scores(documents, counter)[:, 0] != 0

    def to_state(self) -> tuple[Any, ...]:
        """Plain data for the model file."""
        return self.reader.settings, *self[1:]

    @classmethod
    def from_state(cls, state: tuple[Any, ...]) -> "FittedFeatures":
        settings, columns, dtype, binary, weighting = state
        is_hashed = isinstance(columns, tuple) and len(columns) == len(Hashing._fields)
        columns = Hashing(*columns) if is_hashed else Vocabulary.from_state(columns)
        reader = DocumentReader(AnalysisSettings.from_state(settings))
        return cls(reader, columns, dtype, binary, weighting and Weighting(*weighting))


def _dict_to_search(columns: Vocabulary | Hashing, documents: Any) -> Mapping[Any, Any] | None:
    """Return a user's dict if a few lookups in it cost less than checking all of it for edits."""
    if type(columns) is not Vocabulary or (mapping := columns.held_dict()) is None:
        return None
    characters = len(mapping) // _TERMS_PER_CHARACTER
    is_short = (
        isinstance(documents, list | tuple)
        and len(documents) < characters
        and all(isinstance(document, str) for document in documents)
        and sum(map(len, documents)) < characters
    )
    return mapping if is_short else None


def _count_through(
    mapping: Mapping[Any, Any],
    reader: DocumentReader,
    documents: Any,
    is_wanted: Callable[[Any], bool] = lambda _: True,
) -> native.Counts:
    placeholders = Placeholders()
    found = reader.run(native.learn, documents, placeholders.add, False, True)
    everything = np.arange(len(found.frequencies), dtype=np.int32)
    terms = placeholders.restore(found.vocabulary(everything).terms())
    known = [at for at, term in enumerate(terms) if term in mapping and is_wanted(term)]
    columns = np.full(len(terms), -1, dtype=np.int32)
    columns[known] = as_columns([mapping[terms[at]] for at in known])
    if columns.max(initial=-1) >= len(mapping):
        raise ValueError(
            f"The column of {terms[columns.argmax()]!r} is {columns.max()}, "
            f"but the vocabulary has only {len(mapping)} terms."
        )
    return found.take_counts(columns, reader.threads_for(documents))


def _only_bytes(term: Any) -> bytes:
    if isinstance(term, bytes):
        return term
    raise DocumentError(f"feature names must be strings, not {type(term).__name__}")


@dataclass(frozen=True, eq=False)
class UnionFeatures:
    """Features whose columns are those of the parts, one part after another."""

    parts: tuple[FittedFeatures, ...]

    __getstate__ = without_memoized

    @memoized
    def widths(self) -> tuple[int, ...]:
        return tuple(part.width for part in self.parts)

    @property
    def needs_no_code(self) -> bool:
        return all(part.needs_no_code for part in self.parts)

    @memoized
    def _shares_batches(self) -> bool:
        """Whether every part can take the documents as the first part's reader gives them."""
        readers = [part.reader for part in self.parts]
        ways = {(reader.allows_missing, reader.settings.forms is None) for reader in readers}
        return self.needs_no_code and ways == {(readers[0].allows_missing, True)}

    def rows(self, documents: Any) -> Any:
        documents = rereadable(documents)
        return sp.hstack([part.rows(documents) for part in self.parts], format="csr")

    def scores(self, documents: Any, model: LinearModel) -> NDArray[np.float64]:
        """The core reads each batch of documents once, and scores it for every part."""
        pairs = list(zip(self.parts, model.split(self.widths), strict=True))
        found: list[Any] = [part.scored_part(documents, block) for part, block in pairs]
        if self._shares_batches and all(found):
            scored = [each[0] for each in found]
            return self.parts[0].reader.run(native.score_texts, documents, found[0][1], scored)
        documents = rereadable(documents)
        return np.sum([part.scores(documents, block) for part, block in pairs], axis=0)

    def have_known_words(self, documents: Any) -> NDArray[np.bool_] | None:
        known: Any = False
        for part in self.parts:
            if (of_part := part.have_known_words(documents)) is None:
                return None
            if (known := known | of_part).all():
                break
        return known

    def to_state(self) -> list[FittedFeatures]:
        return list(self.parts)


def features_from_state(state: Any) -> FittedFeatures | UnionFeatures:
    if isinstance(state, list):
        return UnionFeatures(tuple(map(FittedFeatures.from_state, state)))
    return FittedFeatures.from_state(state)


def rereadable(documents: Any) -> Any:
    return list(documents) if isinstance(documents, Iterator) else documents
