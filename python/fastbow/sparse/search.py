"""Comparing the rows of two CSR matrices of one float dtype: all pairs, or the best."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import native
from fastbow.engine.progress import Report, progress_bar
from fastbow.sparse.csr import CsrParts, Rows, as_rows, plain

Norms = NDArray[np.float64]

# An index takes memory for each column. Past this many, unused columns are left out.
_WIDEST_DENSE_INDEX = 1 << 16


class Metric(NamedTuple):
    """A measure as `search.rs` reads it."""

    name: str  # "dot", "cosine", "cosine_distance" or "squared_distance"
    norms: tuple[Norms, Norms] | None = None
    single: bool = False


class Request(NamedTuple):
    """A search as `search.rs` reads it."""

    metric: Metric
    threads: int
    most: int | None = None
    threshold: float = -np.inf
    is_self_join: bool = False
    best_first: bool = False
    report: Report | None = None


class Pair(NamedTuple):
    """Queries and rows, made ready for a metric."""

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
            wanted = Request(self.metric, self.threads, report=report, **request)
            return native.best_matches(self.queries, self.rows, wanted)


def pair(
    left: Any, right: Any, name: str, threads: int, norms: tuple[Norms | None, ...] = (None, None)
) -> Pair:
    """``norms`` are the squared norms of either side's rows, where they are already known."""
    both = [as_rows(left)] if right is left else [as_rows(left), as_rows(right)]
    if name.startswith("cosine"):
        both = [_unit_rows(rows, threads) for rows in both]
    if (used := _used_columns(both[-1])) is not None:
        both = [_renumbered(rows, used) for rows in both]
    if name != "squared_distance":
        return Pair(both[0], both[-1], Metric(name), threads)
    # Expanding the square cancels too many digits for float32.
    both = [rows._replace(values=rows.values.astype(np.float64, copy=False)) for rows in both]
    first, second = (
        native.squared_norms(rows) if known is None else known
        for rows, known in zip((both[0], both[-1]), norms, strict=True)
    )
    return Pair(both[0], both[-1], Metric(name, (first, second), left.dtype == np.float32), threads)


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
            wanted = Request(self.metric, threads, best_first=True, report=report, **request)
            return self._native.best_matches(self._prepared(as_rows(queries), threads), wanted)

    def components(self, threshold: float, threads: int, progress: bool) -> NDArray[np.uint32]:
        """For each row, the lowest row that a chain of cosines joins it to."""
        index = self._native
        if self.metric.name != "cosine":
            values, columns, offsets = index.parts()
            width = self.shape[1] if self._used is None else len(self._used) + 1
            index = native.SearchIndex(_unit_rows(Rows(offsets, columns, values, width), threads))
        with progress_bar(progress, self.shape[0], "row") as report:
            wanted = Request(
                Metric("cosine"), threads, threshold=threshold, is_self_join=True, report=report
            )
            return index.components(wanted)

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


def _unit_rows(rows: Rows, threads: int) -> Rows:
    rows = rows._replace(values=rows.values.copy())
    native.weight(rows, (None, None, "l2"), threads)
    return rows


def _used_columns(rows: Rows) -> NDArray[np.int32] | None:
    is_too_wide = rows.width > _WIDEST_DENSE_INDEX + 16 * len(rows.columns)
    return np.unique(rows.columns) if is_too_wide else None


def _renumbered(rows: Rows, used: NDArray[np.int32]) -> Rows:
    """Number the columns as in ``used``. The others, which match nothing, share a last one."""
    places = used.searchsorted(rows.columns).astype(np.int32)
    if len(used):
        places[used.take(places, mode="clip") != rows.columns] = len(used)
    return rows._replace(columns=places, width=len(used) + 1)
