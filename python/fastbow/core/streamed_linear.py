"""Rows that do not fit in memory, which a solver reads a block at a time, again and again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastbow.core.csr import Rows, as_rows
from fastbow.core.types import Csr


@dataclass(frozen=True)
class RowBlock:
    """Consecutive rows. They have only the ``columns`` that they use, so their weights are few."""

    matrix: Csr
    columns: NDArray[np.int32]

    @property
    def rows(self) -> Rows:
        """The matrix as `solvers.rs` reads it. Its values must be floats."""
        return as_rows(self.matrix)


@dataclass(frozen=True)
class StreamedRows:
    """A matrix whose ``blocks`` are yielded again, in the same order, for each pass."""

    blocks: Callable[[], Iterator[RowBlock]]
    width: int
    threads: int
