"""Forms of a linear model's weights that take less room than one array of classes by terms.

Each has the ``shape`` of that array, and gives parts of it as ``weights[:, columns]``.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import native
from fastbow.sparse.csr import as_rows, check_structure, plain
from fastbow.state.memoized import memoized, without_memoized

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class SparseWeights:
    """``cells + class_bases[:, None] + class_factors[:, None] * term_bases``."""

    #: A CSR matrix of classes by terms.
    cells: Any
    class_bases: Floats
    term_bases: Floats | None = None
    #: None stands for ones.
    class_factors: Floats | None = None

    __getstate__ = without_memoized

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape

    @memoized
    def _by_term(self) -> Any:
        return self.cells.T.tocsr()

    @memoized
    def native(self) -> native.SparseWeights:
        term_bases = () if self.term_bases is None else self.term_bases
        bases = (plain(part, np.float64) for part in (self.class_bases, term_bases, self._factors))
        cells = self.cells.T.tocsr().astype(np.float64, copy=False)
        return native.SparseWeights(as_rows(cells), *bases)

    @property
    def _factors(self) -> Floats:
        return np.ones(self.shape[0]) if self.class_factors is None else self.class_factors

    def __getitem__(self, index: tuple[slice, Any]) -> Floats:
        by_term = self._by_term[index[1]].toarray() + self.class_bases
        if self.term_bases is not None:
            by_term += np.outer(self.term_bases[index[1]], self._factors)
        return by_term.T

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self[:, :]

    def __mul__(self, factor: float) -> "SparseWeights":
        terms = None if self.term_bases is None else self.term_bases * factor
        return SparseWeights(
            self.cells * factor, self.class_bases * factor, terms, self.class_factors
        )

    def __add__(self, other: Any) -> Any:
        both = self, other
        if not all(isinstance(w, SparseWeights) and w.class_factors is None for w in both):
            return np.asarray(self) + np.asarray(other)
        terms = [weights.term_bases for weights in both if weights.term_bases is not None]
        return SparseWeights(
            self.cells + other.cells,
            self.class_bases + other.class_bases,
            np.sum(terms, axis=0) if terms else None,
        )

    def to_state(self) -> dict[str, Any]:
        return without_memoized(self)


@dataclass(frozen=True, eq=False)
class BlockWeights:
    """Arrays or `SparseWeights` side by side, one for each set of features."""

    blocks: tuple[Any, ...]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(block.shape[1] for block in self.blocks)

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks[0].shape[0], sum(self.widths)

    def __getitem__(self, index: tuple[slice, Any]) -> Floats:
        columns = index[1]
        columns = np.arange(self.shape[1])[columns] if isinstance(columns, slice) else columns
        weights = np.empty((self.shape[0], len(columns)), order="F")
        for block, span in zip(self.blocks, spans(self.widths), strict=True):
            is_inside = (span.start <= columns) & (columns < span.stop)
            weights[:, is_inside] = block[:, columns[is_inside] - span.start]
        return weights

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return np.concatenate([np.asarray(block).T for block in self.blocks]).T

    def to_state(self) -> list[Any]:
        return [b.to_state() if isinstance(b, SparseWeights) else b for b in self.blocks]


def spans(widths: tuple[int, ...]) -> list[slice]:
    """The columns of each of several blocks that stand side by side."""
    ends = np.cumsum(widths).tolist()
    return [slice(end - width, end) for width, end in zip(widths, ends, strict=True)]


def weights_from_state(state: Any) -> Any:
    if isinstance(state, list):
        return BlockWeights(tuple(map(weights_from_state, state)))
    if isinstance(state, dict):
        check_structure(state["cells"])
        return SparseWeights(**state)
    return state
