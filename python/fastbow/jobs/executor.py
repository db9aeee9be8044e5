"""The interface between a job and whatever runs it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from fastbow.corpus.summary import ReadSummary

T = TypeVar("T")
#: Chunks of records or, from a spool, whatever an earlier task left there.
Parts = Iterator[Any]
#: A task takes a value that all partitions share, such as a model, and some parts.
Task = Callable[[Any, Parts], Iterable[T]]
#: A function that merges results into one. It passes over None, and gives None if none is left.
Combine = Callable[[Iterable[T | None]], T | None]
#: A function that is told what has been read, in the order of the records.
OnRead = Callable[[ReadSummary], None]


class Executor(Protocol):
    """Runs tasks over the partitions that it was made with."""

    def map(self, task: Task[T], shared: Any, on_read: OnRead) -> Iterator[T]:
        """Yield the task's results in the order of the records."""

    def reduce(self, task: Task[T], shared: Any, on_read: OnRead, combine: Combine[T]) -> T | None:
        """Return the task's results, combined in the order of the records."""

    def spool(
        self, task: Task[tuple[Any, T]], shared: Any, on_read: OnRead, combine: Combine[T]
    ) -> AbstractContextManager[tuple["Executor", T | None]]:
        """The task gives pairs of a part, which is kept unless it is None, and a result.

        For the block, this gives an executor over the kept parts, and the combined results.
        """
