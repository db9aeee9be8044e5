"""Joining two tables by the likeness of their names."""

import math
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.containers import numbered
from fastbow.analysis.frames import (
    Column,
    as_frame,
    extended,
    joined_texts,
    listed_names,
    stacked_texts,
)
from fastbow.analysis.unicode_words import STANDARD
from fastbow.core import native
from fastbow.core.search import checked_limits
from fastbow.core.threads import thread_count
from fastbow.core.types import Floats, Integers
from fastbow.similarity.records import plain_value

Names: TypeAlias = Hashable | Sequence[Hashable]
#: For each column that must agree, its cells in one table and then in the other.
Keys = Mapping[Hashable, Sequence[object]]


def match(
    left: object,
    right: object,
    on: Names | Mapping[Hashable, float] = None,
    k: int = 1,
    threshold: float = 0.5,
    *,
    right_on: Names = None,
    by: Names = None,
    one_to_one: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the left rows in order, each with the columns of its best right row and a ``score``.

    Rare words count for most, another number is no typo, and a close runner-up lowers a score.
    A row with no match stays, with nulls. A right column whose name is taken gets ``_right``.

    Parameters
    ----------
    left, right : pandas or polars frame, pyarrow table, dict of columns, or list of texts
        The result is a frame of the kind of ``left``, or else a pyarrow table. A list is a column
        named ``text``. If ``right`` is one, ``right_row`` gives the position in it.
    on : column name, list of them, or dict from them to weights
        What to compare, each column with its own. It is needed for a table of several columns.
    k : int, default=1
        The most matches for a left row, which is repeated for each, best first.
    threshold : float, default=0.5
        The lowest score to keep. Scores are from 0 to 1, which only a copy gets.
    right_on : column name, or list of them, default=None
        The right table's names for ``on``, if they differ.
    by : column name, or list of them, default=None
        Columns that must agree exactly. A null agrees with nothing.
    one_to_one : bool, default=False
        Whether to use each right row at most once. The best pairs are taken first.
    n_jobs : int, default=None

    Examples
    --------
    >>> found = match(["Reykjavic", "Oslo"], ["São Paulo", "Reykjavík"])
    >>> found["text_right"].to_pylist(), found["right_row"].to_pylist()
    (['Reykjavík', None], [1, None])
    """
    if isinstance(right_on, Mapping):
        raise ValueError("right_on takes only names. Give the weights in on.")
    ours, theirs = as_frame(left, "left"), as_frame(right, "right")
    sides = ours.text_columns(on), theirs.text_columns(on if right_on is None else right_on)
    keys = {name: [*ours.cells(name), *theirs.cells(name)] for name in listed_names(by)}
    tables = Compared.of(sides, keys, on)
    rows, matched, scores = best_pairs(tables, k, threshold, one_to_one, n_jobs)

    added = [(name, column, matched) for name, column in theirs.columns.items() if name not in keys]
    added += [("right_row", np.arange(len(sides[1][0])), matched)] if theirs.is_list else []
    if theirs.kind == "pandas":
        index = next(iter(theirs.columns.values())).index
        levels = (name for name in index.names if name is not None)
        added += [(name, index.get_level_values(name).to_series(), matched) for name in levels]
    is_matched = np.where(matched < 0, -1, np.arange(len(rows)))
    # The score keeps its name even if the right table has such a column.
    name = "score" if "score" not in ours.columns else "score_match"
    added = [(f"{n}_right" if n == name else n, column, at) for n, column, at in added]
    return extended(ours, rows, [*added, (name, scores, is_matched)], "_right")


@dataclass(frozen=True)
class Compared:
    """The compared columns of one table, or of two with the second's rows after the first's."""

    columns: list[Column]
    #: They add up to 1.
    weights: list[float]
    #: For each row, a number that is equal where all the keys are. None if there are no keys.
    blocks: NDArray[np.uint64] | None
    #: The number of rows in the first table.
    first: int

    @classmethod
    def of(cls, tables: Sequence[Sequence[Column]], keys: Keys, on: object = None) -> "Compared":
        """If ``on`` is a dict, its values are the weights."""
        if len(set(map(len, tables))) > 1:
            # A first name and a last name can then be compared with a full name.
            tables = [[joined_texts(columns)] for columns in tables]
        columns, first = list(map(stacked_texts, zip(*tables, strict=True))), len(tables[0][0])
        weights = list(on.values()) if isinstance(on, Mapping) else [1.0] * len(columns)
        if len(weights) != len(columns):
            raise ValueError(f"on has {len(weights)} weights, so each table needs as many columns.")
        for weight in weights:
            if not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
                raise ValueError(f"The weights in on must be numbers above 0, not {weight!r}.")
        # The floor keeps a share above zero in single precision.
        shares = [max(weight / math.fsum(weights), 1e-20) for weight in weights]
        return cls(columns, shares, _blocks(keys, first) if keys else None, first)

    @property
    def height(self) -> int:
        return len(self.columns[0])


def best_pairs(
    tables: Compared, k: int, threshold: float, one_to_one: bool, n_jobs: int | None = None
) -> tuple[Integers, Integers, Floats]:
    """Left rows, their right rows and the scores. A left row with no match has the right row -1."""
    most, lowest = checked_limits(k, 0 if threshold is None else threshold)
    if most is None:
        raise ValueError("k must be an integer of at least 1, not None.")
    if not 0 <= lowest <= 1:
        raise ValueError(f"threshold must be from 0 to 1, not {threshold!r}.")
    blocks = np.zeros(tables.height, np.uint64) if tables.blocks is None else tables.blocks
    cells = stacked_texts(tables.columns).__arrow_c_stream__(None)
    shape, limits = (tables.first, tables.weights, blocks), (most, lowest, bool(one_to_one))
    return native.match_rows(STANDARD.alphabet, cells, shape, limits, thread_count(n_jobs))


def _blocks(keys: Keys, first: int) -> NDArray[np.uint64]:
    names = list(keys)
    rows = list(zip(*(map(plain_value, cells) for cells in keys.values()), strict=True))
    try:
        _, numbers = numbered([at if None in set(row) else row for at, row in enumerate(rows)])
    except TypeError:
        raise ValueError(f"The columns {names} must have one plain value in each row.") from None
    if 0 < first < len(rows) and not np.isin(numbers[:first], numbers[first:]).any():
        examples = f"such as {rows[0]} in one table, and {rows[first]} in the other"
        warnings.warn(f"No two rows agree on {names}, which has values {examples}.", stacklevel=4)
    return numbers.astype(np.uint64)
