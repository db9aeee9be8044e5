"""Kneser-Ney language models over documents that are sequences of columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import _native
from fastbow.engine.documents import Plan
from fastbow.engine.matrices import Rows, plain
from fastbow.engine.vocabulary import Vocabulary

_NO_VALUES = np.empty(0)


def sequences(plan: Plan, documents: Any, vocabulary: Vocabulary) -> Rows:
    """Each document's units as columns, with one more column for all unknown units."""
    index, stand_ins = vocabulary.index(plan.analyzer)
    offsets, columns = plan.run(_native.sequences, documents, stand_ins.find, index)
    return Rows(offsets, columns, _NO_VALUES, len(vocabulary) + 1)


def equal_sequences(table: NDArray[Any], width: int) -> Rows:
    """The rows of a 2-D array as sequences."""
    offsets = np.arange(len(table) + 1, dtype=np.int64) * table.shape[1]
    return Rows(offsets, plain(table, np.int32).reshape(-1), _NO_VALUES, width)


def count_ngrams(
    documents: Rows, classes: NDArray[np.intp], order: int, discount: float
) -> dict[str, Any]:
    """The plain data of a `LanguageModel`."""
    keys, (values, columns, offsets) = _native.count_ngrams(
        documents, plain(classes, np.int64), order, discount
    )
    arrays = {"keys": keys, "values": values, "columns": columns, "offsets": offsets}
    return arrays | {"order": order, "classes": int(classes.max()) + 1}


class LanguageModel:
    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        weights = Rows(
            plain(state["offsets"], np.int64),
            plain(state["columns"], np.int32),
            plain(state["values"], np.float64),
            state["classes"],
        )
        self._native = _native.LanguageModel(
            plain(state["keys"], np.uint64), weights, state["order"]
        )

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        """It pickles as its plain data."""
        return dict, (self.state,)

    def log_likelihoods(self, documents: Rows, threads: int) -> NDArray[np.float64]:
        return self._native.log_likelihoods(documents, threads).reshape(-1, self.state["classes"])
