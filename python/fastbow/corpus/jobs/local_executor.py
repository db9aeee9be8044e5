"""Running a job in this process."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastbow.corpus.formats.source import Source
from fastbow.corpus.jobs.executor import Combine, OnRead, T, Task
from fastbow.corpus.reading import read_chunks


@dataclass
class LocalExecutor:
    """Calls a task once, on the chunks of all partitions. The core spreads it over threads."""

    #: Each is a source, or a delayed one if the data is a Dask collection.
    partitions: list[Any]

    def map(self, task: Task[T], shared: Any, on_read: OnRead) -> Iterator[T]:
        sources = (p if isinstance(p, Source) else p.compute() for p in self.partitions)
        yield from task(shared, read_chunks(sources, on_read))

    def reduce(self, task: Task[T], shared: Any, on_read: OnRead, combine: Combine[T]) -> T | None:
        return combine(self.map(task, shared, on_read))
