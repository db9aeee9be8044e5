"""Turning acceleration on and off, in this process and in joblib's workers."""

from collections.abc import Callable
from functools import partial
from typing import Self

from fastbow.acceleration import imports
from fastbow.acceleration.report import Report, Totals, record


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
        """Stop recording. Once every acceleration is undone, the libraries are as they were."""
        self._close()
        imports.release(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def accelerate() -> Acceleration:
    """Make scikit-learn's and NLTK's own classes and functions use fastbow, in the whole process.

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
    imports.hold(acceleration := Acceleration())
    return acceleration


def following_into_workers(
    _: type, reduce: Callable[[object], tuple[object, ...]]
) -> Callable[..., object]:
    """joblib pickles a batch of tasks only to send it to another process.

    So a batch that is pickled under acceleration is made to unpickle as one that runs under it.
    """
    return lambda batch: (partial, (_run_in_worker, *reduce(batch)))


class _Results:
    """A batch's results. They unpickle as the plain list, and add the worker's calls to reports."""

    def __init__(self, results: object, totals: Totals) -> None:
        self._parts = results, totals

    def __reduce__(self) -> tuple[object, ...]:
        return _received, self._parts


def _run_in_worker(make: Callable[..., Callable[[], object]], parts: list[object]) -> _Results:
    with accelerate() as calls:
        return _Results(make(*parts)(), calls.totals)


def _received(results: object, totals: Totals) -> object:
    record(totals)
    return results
