"""Comparing the rows of two CSR matrices of one float dtype: all pairs, or the best."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.core import native
from fastbow.core.csr import CsrParts, Rows, as_rows, plain
from fastbow.core.threads import Report, progress_bar

Norms = NDArray[np.float64]
#: For each row, the row to keep in its place, and their score.
Groups = tuple[NDArray[np.uint32], NDArray[np.float64]]

# An inverted index takes memory for every column, so a very wide one leaves out the unused ones.
_WIDEST_DENSE_INDEX = 1 << 16


@dataclass(frozen=True)
class Metric:
    """A similarity or a distance, with the fields that `bindings/src/search.rs` reads."""

    name: str  # "dot", "cosine", "cosine_distance" or "squared_distance"
    norms: tuple[Norms, Norms] | None = None  # The squared norms of the queries and of the rows.
    single: bool = False  # Whether distances are computed in float64 but returned as float32.


@dataclass(frozen=True)
class Request:
    """The options of a search, with the fields that `bindings/src/search.rs` reads."""

    metric: Metric
    threads: int
    most: int | None = None  # The most matches to keep for each query.
    threshold: float = -np.inf
    is_self_join: bool = False
    best_first: bool = False
    allowed: NDArray[np.bool_] | None = None  # If set, only these rows can match.
    report: Report | None = None


@dataclass(frozen=True)
class Pair:
    """Two matrices that `pair` has prepared for comparing by a metric."""

    queries: Rows
    rows: Rows
    metric: Metric
    threads: int

    def compare_all(self, *, takes_root: bool = False) -> NDArray[Any]:
        dtype = np.float32 if self.metric.single else self.rows.values.dtype
        try:
            results = np.empty((self.queries.height, self.rows.height), dtype)
        except MemoryError as error:
            hint = "fastbow.top_k keeps only each row's best matches, in far less memory"
            raise MemoryError(f"{error}. {hint}.") from None
        cells = results.reshape(-1)
        native.compare_all(self.queries, self.rows, self.metric, takes_root, cells, self.threads)
        return results

    def best_matches(self, *, progress: bool = False, **request: Any) -> CsrParts:
        with progress_bar(progress, self.queries.height, "row") as report:
            options = Request(self.metric, self.threads, report=report, **request)
            return native.best_matches(self.queries, self.rows, options)


def pair(
    left: Any, right: Any, name: str, threads: int, norms: tuple[Norms | None, ...] = (None, None)
) -> Pair:
    """Prepare two matrices for the metric ``name``. ``norms`` may give their squared row norms."""
    # A matrix that is compared with itself is prepared only once.
    sides = [as_rows(left)] if right is left else [as_rows(left), as_rows(right)]
    if name.startswith("cosine"):
        sides = [_unit_rows(rows, threads) for rows in sides]
    if (used := _used_columns(sides[-1])) is not None:
        sides = [_renumbered(rows, used) for rows in sides]
    if name != "squared_distance":
        return Pair(sides[0], sides[-1], Metric(name), threads)
    # The distance is |x|² - 2xy + |y|², which would lose too many digits in float32.
    sides = [replace(rows, values=rows.values.astype(np.float64, copy=False)) for rows in sides]
    first, second = (
        native.squared_norms(rows) if known is None else known
        for rows, known in zip((sides[0], sides[-1]), norms, strict=True)
    )
    metric = Metric(name, (first, second), single=left.dtype == np.float32)
    return Pair(sides[0], sides[-1], metric, threads)


class Index:
    """Rows that are indexed once and searched many times."""

    def __init__(self, matrix: Any, name: str, threads: int) -> None:
        self.metric, self.shape, self.dtype = Metric(name), matrix.shape, matrix.dtype
        rows = as_rows(matrix)
        self._used = _used_columns(rows)
        self._native = native.SearchIndex(self._prepared(rows, threads))

    def _prepared(self, rows: Rows, threads: int) -> Rows:
        rows = _unit_rows(rows, threads) if self.metric.name == "cosine" else rows
        return rows if self._used is None else _renumbered(rows, self._used)

    def best_matches(self, queries: Any, threads: int, progress: bool, **request: Any) -> CsrParts:
        with progress_bar(progress, queries.shape[0], "query") as report:
            options = Request(self.metric, threads, best_first=True, report=report, **request)
            return self._native.best_matches(self._prepared(as_rows(queries), threads), options)

    def rows(self) -> Rows:
        """A copy of the indexed rows."""
        values, columns, offsets = self._native.parts()
        width = self.shape[1] if self._used is None else len(self._used) + 1
        return Rows(offsets, columns, values, width)

    def to_state(self) -> dict[str, Any]:
        """Plain data from which `from_state` rebuilds the index, bit for bit."""
        values, columns, offsets = self._native.parts()
        described = {"metric": self.metric.name, "width": self.shape[1], "used": self._used}
        return described | {"values": values, "columns": columns, "offsets": offsets}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Index":
        index, used = cls.__new__(cls), state["used"]
        width = state["width"] if used is None else len(used) + 1
        offsets, columns = plain(state["offsets"], np.int64), plain(state["columns"], np.int32)
        rows = Rows(offsets, columns, plain(state["values"], state["values"].dtype), width)
        if used is None and _used_columns(rows) is not None:
            raise ValueError("The index is damaged: it is far wider than its rows.")
        index.metric, index.shape = Metric(state["metric"]), (rows.height, state["width"])
        index.dtype, index._used, index._native = rows.values.dtype, used, native.SearchIndex(rows)
        return index


def cosine_groups(
    rows: Rows, threshold: float, has_chains: bool, threads: int, progress: bool
) -> Groups:
    """Group sorted rows, whose values it changes. The first row of each group is kept."""
    native.weight(rows, (None, None, "l2"), threads)
    rows = rows if (used := _used_columns(rows)) is None else _renumbered(rows, used)
    with progress_bar(progress, rows.height, "row") as report:
        request = Request(Metric("cosine"), threads, None, threshold, True, report=report)
        return native.cosine_groups(rows, request, has_chains)


def _unit_rows(rows: Rows, threads: int) -> Rows:
    rows = replace(rows, values=rows.values.copy())
    native.weight(rows, (None, None, "l2"), threads)
    return rows


def _used_columns(rows: Rows) -> NDArray[np.int32] | None:
    is_too_wide = rows.width > _WIDEST_DENSE_INDEX + 16 * len(rows.columns)
    return np.unique(rows.columns) if is_too_wide else None


def _renumbered(rows: Rows, used: NDArray[np.int32]) -> Rows:
    """Number columns by their place in ``used``. All others match nothing, and share one more."""
    places = used.searchsorted(rows.columns).astype(np.int32)
    if len(used):
        places[used.take(places, mode="clip") != rows.columns] = len(used)
    return replace(rows, columns=places, width=len(used) + 1)
