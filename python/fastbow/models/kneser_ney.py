"""Kneser-Ney language models over documents that are sequences of columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.reader import DocumentReader
from fastbow.engine import native
from fastbow.features.vocabulary import Vocabulary
from fastbow.sparse.csr import Rows, plain

_NO_VALUES = np.empty(0)


def sequences(reader: DocumentReader, documents: Any, vocabulary: Vocabulary) -> Rows:
    """Turn each word or character into its column. All unknown ones share one more column."""
    index, placeholders = vocabulary.terms().index(reader.analyzer)
    offsets, columns = reader.run(native.sequences, documents, placeholders.find, index)
    return Rows(offsets, columns, _NO_VALUES, len(vocabulary) + 1)


def equal_sequences(table: NDArray[Any], width: int) -> Rows:
    """The rows of a 2-D array as sequences."""
    offsets = np.arange(len(table) + 1, dtype=np.int64) * table.shape[1]
    return Rows(offsets, plain(table, np.int32).reshape(-1), _NO_VALUES, width)


class LanguageModel:
    """One model for each class. ``state`` is the plain data that is pickled and saved."""

    def __init__(self, state: dict[str, Any]) -> None:
        self._state = state
        offsets, columns = plain(state["offsets"], np.int64), plain(state["columns"], np.int32)
        weights = Rows(offsets, columns, plain(state["values"], np.float64), state["classes"])
        keys = plain(state["keys"], np.uint64)
        self._native = native.LanguageModel(keys, weights, state["order"])

    @classmethod
    def fit(
        cls, documents: Rows, classes: NDArray[np.intp], order: int, discount: float
    ) -> "LanguageModel":
        counted = native.count_ngrams(documents, plain(classes, np.int64), order, discount)
        keys, (values, columns, offsets) = counted
        arrays = {"keys": keys, "values": values, "columns": columns, "offsets": offsets}
        return cls(arrays | {"order": order, "classes": int(classes.max()) + 1})

    def to_state(self) -> dict[str, Any]:
        return self._state

    def log_likelihoods(self, documents: Rows, threads: int) -> NDArray[np.float64]:
        return self._native.log_likelihoods(documents, threads).reshape(-1, self._state["classes"])
