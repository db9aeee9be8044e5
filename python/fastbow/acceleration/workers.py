"""Taking the switch into joblib's worker processes, and bringing their calls back."""

from collections.abc import Callable
from functools import partial

from fastbow.acceleration import report
from fastbow.acceleration.switch import accelerate


def following(_: type, reduce: Callable[[object], tuple[object, ...]]) -> Callable[..., object]:
    """joblib pickles a batch of tasks only to send it to another process.

    So a batch that is pickled under acceleration is made to unpickle as one that runs under it.
    """
    return lambda batch: (partial, (_run_in_worker, *reduce(batch)))


class _Results:
    """A batch's results. They unpickle as the plain list, and add the worker's calls to reports."""

    def __init__(self, results: object, totals: report.Totals) -> None:
        self._parts = results, totals

    def __reduce__(self) -> tuple[object, ...]:
        return _received, self._parts


def _run_in_worker(make: Callable[..., Callable[[], object]], parts: list[object]) -> _Results:
    with accelerate() as calls:
        return _Results(make(*parts)(), calls.totals)


def _received(results: object, totals: report.Totals) -> object:
    report.record(totals)
    return results
