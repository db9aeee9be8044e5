"""Comparing the rows of two CSR matrices of one float dtype: all pairs, or the best."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.core import native
from fastbow.core.csr import CsrParts, Rows, as_rows, plain, sp, sparse_if_mostly_zero
from fastbow.core.threads import Report, for_each, progress_bar
from fastbow.core.types import Array, Csr, MatrixLike

Norms = NDArray[np.float64]
#: For each row, the row to keep in its place, and their score.
Groups = tuple[NDArray[np.uint32], NDArray[np.float64]]

# An inverted index takes memory for every column, so a very wide one leaves out the unused ones.
_WIDEST_DENSE_INDEX = 1 << 16
#: BLAS multiplies dense rows with fewer columns than this in less time than their non-zeros take.
NARROWEST_DENSE = 256
# This many results stay in the cache while they are used.
_CHUNK_CELLS = 1 << 18


@dataclass(frozen=True)
class Metric:
    """A similarity or a distance, with the fields that `bindings/src/search.rs` reads."""

    #: "dot", "cosine", "cosine_unclipped", "cosine_distance" or "squared_distance"
    name: str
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

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32) if self.metric.single else self.rows.values.dtype

    def compare_all(self, *, takes_root: bool = False) -> NDArray[Any]:
        try:
            results = np.empty((self.queries.height, self.rows.height), self.dtype)
        except MemoryError as error:
            hint = "fastbow.top_k keeps only each row's best matches, in far less memory"
            raise MemoryError(f"{error}. {hint}.") from None
        cells = results.reshape(-1)
        native.compare_all(self.queries, self.rows, self.metric, takes_root, cells, self.threads)
        return results

    def compare_in_chunks(self, chosen: Array, take: Callable[[Array, Array], None]) -> None:
        """Give ``take`` the numbers of some ``chosen`` queries and their results, on any thread."""
        if not len(chosen):
            return
        index, step = native.SearchIndex(self.rows), _CHUNK_CELLS // self.rows.height + 1

        def compare(first: int) -> None:
            numbers, metric = chosen[first : first + step], self.metric
            if metric.norms is not None:
                of_queries, of_rows = metric.norms
                metric = replace(metric, norms=(of_queries[numbers], of_rows))
            queries = _picked(self.queries, numbers)
            results = np.empty((len(numbers), self.rows.height), self.dtype)
            native.compare_all(queries, index, metric, False, results.reshape(-1), 1)
            take(numbers, results)

        for_each(compare, range(0, len(chosen), step), self.threads)

    def nearest(self, count: int, **request: Any) -> tuple[Array, Array]:
        """Each query's ``count`` least distances, and their rows. Ties come in index order."""
        distances, found, _ = self.best_matches(most=count, best_first=True, **request)
        if len(found) != count * self.queries.height:
            raise ValueError(f"The values are too large: their distances overflow {self.dtype}.")
        distances = distances.astype(self.dtype, copy=False)
        return distances.reshape(-1, count), found.astype(np.intp).reshape(-1, count)

    def best_matches(self, *, progress: bool = False, **request: Any) -> CsrParts:
        with progress_bar(progress, self.queries.height, "row") as report:
            options = Request(self.metric, self.threads, report=report, **request)
            return native.best_matches(self.queries, self.rows, options)


def sparse_sides(left: MatrixLike, right: MatrixLike, threads: int) -> tuple[Csr, Csr] | None:
    """Both matrices in sparse form, unless a dense one is better left to BLAS."""
    first = _sparse_side(left, threads)
    second = first if first is None or right is left else _sparse_side(right, threads)
    return None if first is None or second is None else (first, second)


def _sparse_side(matrix: MatrixLike, threads: int) -> Csr | None:
    if sp.issparse(matrix):
        return matrix
    if getattr(matrix, "ndim", None) != 2 or np.shape(matrix)[1] < NARROWEST_DENSE:
        return None
    rows = sparse_if_mostly_zero(matrix, threads=threads)
    if rows is None or rows.dtype.kind != "f":
        return rows
    # scikit-learn leaves a dense row unscaled if its norm is next to nothing, but not a sparse one.
    is_tiny = np.abs(rows.data) < 10 * np.finfo(rows.dtype).eps
    return None if is_tiny.any() else rows


def in_one_pass(
    left: Csr, right: Csr, name: str, threads: int, *, takes_root: bool = False
) -> Array | None:
    """All pairs of two sparse matrices that nothing has checked, if one has only a few rows.

    It is None for any other input, and for input with a fault.
    """
    for side in (left, right):
        if side.format != "csr" or side.ndim != 2 or side.dtype.kind not in "biuf":
            return None
    is_single = left.dtype == right.dtype == np.float32
    summed = np.float32 if is_single and name != "squared_distance" else np.float64
    sides = [(as_rows(side), side.dtype != summed) for side in (left, right)]
    few_are_left = left.shape[0] <= right.shape[0]
    results = native.compare_in_one_pass(
        sides if few_are_left else sides[::-1],
        few_are_left,
        Metric(name, single=is_single),
        name.startswith("cosine"),
        takes_root,
        threads,
    )
    if results is None:
        return None
    results = results.reshape(max(left.shape[0], right.shape[0]), -1)
    return plain(results.T if few_are_left else results, np.float32 if is_single else np.float64)


def pair(
    left: Any, right: Any, name: str, threads: int, norms: tuple[Norms | None, ...] = (None, None)
) -> Pair:
    """Prepare two matrices for the metric ``name``. ``norms`` may give their squared row norms."""
    # A matrix that is compared with itself is prepared only once.
    given = [left] if right is left else [left, right]
    if name == "squared_distance":
        # The distance is |x|² - 2xy + |y|², which would lose too many digits in float32.
        given = [side.astype(np.float64, copy=False) for side in given]
    sides = list(map(as_rows, given))
    if name.startswith("cosine"):
        sides = [_unit_rows(rows, threads) for rows in sides]
    if (used := _used_columns(sides[-1])) is not None:
        sides = [_renumbered(rows, used) for rows in sides]
    if name != "squared_distance":
        return Pair(sides[0], sides[-1], Metric(name), threads)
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


#: Where each text's hashes start, and the hashes, as `outlines.rs` describes them.
Outlines = tuple[NDArray[np.int64], NDArray[np.uint32]]


@dataclass(frozen=True)
class Grouping:
    """Which rows may share a group, besides being similar. `grouping.rs` describes the fields."""

    chains: bool
    references: int | None = None
    blocks: NDArray[np.uint64] | None = None
    outlines: Outlines | None = None


def cosine_groups(
    rows: Rows, threshold: float, rules: Grouping, threads: int, progress: bool
) -> Groups:
    """Group sorted rows, whose values it changes. The first row of each group is kept."""
    native.weight(rows, (None, None, "l2"), threads)
    rows = rows if (used := _used_columns(rows)) is None else _renumbered(rows, used)
    with progress_bar(progress, rows.height, "row") as report:
        request = Request(Metric("cosine"), threads, None, threshold, True, report=report)
        return native.cosine_groups(rows, request, rules)


def _picked(rows: Rows, numbers: Array) -> Rows:
    starts, ends = rows.offsets[numbers], rows.offsets[numbers + 1]
    offsets = np.concatenate([[0], np.cumsum(ends - starts)])
    cells = np.repeat(starts - offsets[:-1], ends - starts) + np.arange(offsets[-1])
    return Rows(offsets, rows.columns[cells], rows.values[cells], rows.width)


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


def checked_limits(k: object, threshold: object) -> tuple[int | None, float]:
    """The most matches for a row and the lowest score, as the core takes them."""
    if k is None and threshold is None:
        raise ValueError("k=None keeps every pair that reaches threshold, so it needs a threshold.")
    if k is not None and (not isinstance(k, Integral) or isinstance(k, bool) or int(k) < 1):
        raise ValueError(f"k must be an integer of at least 1, not {k!r}.")
    if threshold is not None and (not isinstance(threshold, Real) or math.isnan(threshold)):
        raise ValueError(f"threshold must be a number or None, not {threshold!r}.")
    most = None if k is None else min(int(k), sys.maxsize)
    return most, -math.inf if threshold is None else float(threshold)
