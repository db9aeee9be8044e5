"""Carrying acceleration into joblib's worker processes, and their reports back.

joblib pickles a batch of tasks only to send it to another process. So a batch that is pickled under
acceleration is made to unpickle as one that runs under it.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from joblib import parallel

from fastbow.acceleration.patches import Undo
from fastbow.acceleration.report import Totals, record


def follow_into_workers(start: Callable[[], Any]) -> Undo:
    """``start`` turns acceleration on, and gives a context manager that is its report."""
    if (batch_class := getattr(parallel, "BatchedCalls", None)) is None:
        warnings.warn("This joblib's worker processes cannot be accelerated.", stacklevel=4)
        return lambda: None
    original = batch_class.__reduce__

    def reduce(batch: Any) -> tuple[Any, ...]:
        return _Batch, (start, *original(batch))

    batch_class.__reduce__ = reduce
    return partial(setattr, batch_class, "__reduce__", original)


class _Batch:
    def __init__(self, start: Callable[[], Any], make: Any, arguments: tuple[Any, ...]) -> None:
        self._start, self._tasks = start, make(*arguments)

    def __call__(self) -> "_Results":
        with self._start() as report:
            return _Results(self._tasks(), report.totals)


class _Results:
    """A batch's results. They unpickle as the plain list, and add the worker's calls to reports."""

    def __init__(self, results: list[Any], totals: Totals) -> None:
        self._parts = results, totals

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, self._parts


def _received(results: list[Any], totals: Totals) -> list[Any]:
    for kind, (calls, seconds) in totals.items():
        record(kind, calls, seconds)
    return results
