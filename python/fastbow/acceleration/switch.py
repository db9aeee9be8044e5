"""Turning acceleration on and off, in this process and in joblib's workers."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import sklearn
from joblib import parallel

from fastbow.acceleration import methods
from fastbow.acceleration.patches import Report, Totals, Undo, patch, record, recording

#: The oldest and the newest version of scikit-learn that fastbow has been tested with.
_TESTED_VERSIONS = (1, 6), (1, 10)

_lock = threading.Lock()
_undos: list[Undo] = []


class Acceleration(Report):
    """What :func:`accelerate` returns: a report of the calls made under it, and a way to end it.

    Attributes
    ----------
    calls : list of dicts
        For each method and way of running it: ``name``, ``native``, ``reason``, the number of
        ``calls``, and their ``seconds``.

    Examples
    --------
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> acceleration = accelerate()
    >>> model = MultinomialNB().fit([[1, 0], [0, 1]], ["a", "b"])
    >>> acceleration.undo()
    >>> [(call["name"], call["reason"]) for call in acceleration.calls]
    [('MultinomialNB.fit', 'X is not a sparse matrix')]
    """

    def undo(self) -> None:
        """Stop recording. Once every acceleration is undone, scikit-learn is as it was."""
        with _lock:
            recording[:] = [report for report in recording if report is not self]
            while _undos and not recording:
                _undos.pop()()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def accelerate() -> Acceleration:
    """Make scikit-learn's own classes and functions use fastbow, in the whole process.

    Objects stay scikit-learn's, with its parameters and state. A call that fastbow cannot do goes
    to the original method. As a context manager, it undoes itself at the end of the block.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> with accelerate() as report:
    ...     rows = TfidfVectorizer().fit_transform(["red kite", "red fox"])
    >>> [(call["name"], call["native"]) for call in report.calls]
    [('TfidfVectorizer.fit_transform', True)]
    """
    _warn_if_untested(sklearn.__version__)
    return _start()


def _start() -> Acceleration:
    with _lock:
        if not recording:
            _undos.extend(map(patch, methods.REPLACEMENTS))
            _undos.append(_follow_into_workers())
        recording.append(acceleration := Acceleration())
    return acceleration


@cache
def _warn_if_untested(version: str) -> None:
    numbers = tuple(int(part) if part.isdecimal() else 0 for part in version.split(".")[:2])
    if not _TESTED_VERSIONS[0] <= numbers <= _TESTED_VERSIONS[1]:
        oldest, newest = (".".join(map(str, each)) for each in _TESTED_VERSIONS)
        warnings.warn(
            f"fastbow.accelerate() has been tested with scikit-learn {oldest} to {newest}, and "
            f"this is {version}. Compare its answers with a plain run's, or upgrade fastbow.",
            stacklevel=3,
        )


def _follow_into_workers() -> Undo:
    """joblib pickles a batch of tasks only to send it to another process.

    So a batch that is pickled under acceleration is made to unpickle as one that runs under it.
    """
    if (batch_class := getattr(parallel, "BatchedCalls", None)) is None:
        warnings.warn("This joblib's worker processes cannot be accelerated.", stacklevel=4)
        return lambda: None
    original = batch_class.__reduce__
    batch_class.__reduce__ = lambda batch: (partial, (_run_in_worker, *original(batch)))
    return partial(setattr, batch_class, "__reduce__", original)


@dataclass(frozen=True)
class _Results:
    """A batch's results. They unpickle as the plain list, and add the worker's calls to reports."""

    results: object
    totals: Totals

    def __reduce__(self) -> tuple[object, ...]:
        return _received, (self.results, self.totals)


def _run_in_worker(make: Callable[..., Callable[[], object]], parts: list[object]) -> _Results:
    with _start() as report:
        return _Results(make(*parts)(), report.totals)


def _received(results: object, totals: Totals) -> object:
    for kind, (calls, seconds) in totals.items():
        record(kind, calls, seconds)
    return results
