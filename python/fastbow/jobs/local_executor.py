"""Running a job in this process."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastbow.corpus import prefetching
from fastbow.corpus.summary import ReadSummary
from fastbow.jobs.executor import Combine, Executor, OnRead, Parts, T, Task
from fastbow.jobs.spool import Spool
from fastbow.storage.locations import StrPath


@dataclass
class LocalExecutor:
    """Calls a task once, on the parts of all partitions. The core spreads it over threads."""

    read: Callable[[OnRead], Parts]
    temp_dir: StrPath | None

    def map(self, task: Task[T], shared: Any, on_read: OnRead) -> Iterator[T]:
        parts: Any = self.read(on_read)
        with closing(parts):
            yield from task(shared, parts)

    def reduce(self, task: Task[T], shared: Any, on_read: OnRead, combine: Combine[T]) -> T | None:
        return combine(self.map(task, shared, on_read))

    @contextmanager
    def spool(
        self, task: Task[tuple[Any, T]], shared: Any, on_read: OnRead, combine: Combine[T]
    ) -> Iterator[tuple[Executor, T | None]]:
        """Another thread writes each part, while the task goes on."""
        progress = ReadSummary()

        def noting(summary: ReadSummary) -> None:
            on_read(summary)
            progress.documents += summary.documents
            progress.size += summary.size

        def write(pair: tuple[Any, T]) -> T:
            if pair[0] is not None:
                spool.append(pair[0])
            return pair[1]

        def with_progress() -> Iterator[tuple[Any, T]]:
            for part, result in self.map(task, shared, noting):
                if part is not None:
                    part = part, ReadSummary(progress.documents, progress.size)
                    progress.documents = progress.size = 0
                yield part, result
                del part, result

        with closing(Spool(self.temp_dir)) as spool:
            results: Any = prefetching.mapped(write, with_progress(), 1)
            with closing(results):
                total = combine(results)
            yield LocalExecutor(partial(_spooled_parts, spool), self.temp_dir), total


def _spooled_parts(spool: Spool, on_read: OnRead) -> Parts:
    for part, summary in spool:
        on_read(summary)
        yield part
