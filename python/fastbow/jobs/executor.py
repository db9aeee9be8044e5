"""What runs a job's tasks: the interface, and the executor that works in this process."""

import mmap
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from fastbow.corpus import prefetching
from fastbow.corpus.chunks import ReadSummary
from fastbow.storage.atomic import naming_the_folder
from fastbow.storage.locations import StrPath

T = TypeVar("T")
#: Chunks of records or, from a spool, whatever an earlier task left there.
Parts = Iterator[Any]
#: A task takes a value that all partitions share, such as a model, and some parts.
Task = Callable[[Any, Parts], Iterable[T]]
#: A function that merges results into one. It passes over None, and gives None if none is left.
Combine = Callable[[Iterable[T | None]], T | None]
#: A function that is told what has been read, in the order of the records.
OnRead = Callable[[ReadSummary], None]
_ALIGNMENT = 64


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


def _spooled_parts(spool: "Spool", on_read: OnRead) -> Parts:
    for part, summary in spool:
        on_read(summary)
        yield part


class _Entry(NamedTuple):
    #: The value's pickle comes first, and then the bytes of each of its arrays.
    start: int
    parts: list[slice]


class Spool:
    """Values in a file that has no name, so that the system removes it even after a kill."""

    def __init__(self, folder: StrPath | None) -> None:
        self._folder, self._entries = os.fspath(folder or tempfile.gettempdir()), list[_Entry]()
        with naming_the_folder(self._folder):
            # `close` closes it.
            self._file = tempfile.TemporaryFile(prefix="fastbow-", dir=self._folder)  # noqa: SIM115

    def append(self, value: Any) -> None:
        buffers, parts = list[pickle.PickleBuffer](), []
        pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
        with naming_the_folder(self._folder):
            start = self._skip_to_multiple(mmap.ALLOCATIONGRANULARITY)
            for data in (memoryview(pickled), *(buffer.raw() for buffer in buffers)):
                at = self._skip_to_multiple(_ALIGNMENT if len(data) else 1) - start
                parts.append(slice(at, at + self._file.write(data)))
            self._file.flush()
        self._entries.append(_Entry(start, parts))

    def __iter__(self) -> Iterator[Any]:
        """A value's arrays are read-only views of the file, which last as long as they are held."""
        for start, parts in self._entries:
            whole = mmap.mmap(
                self._file.fileno(), parts[-1].stop, access=mmap.ACCESS_READ, offset=start
            )
            pickled, *buffers = map(memoryview(whole).__getitem__, parts)
            yield pickle.loads(pickled, buffers=buffers)

    def close(self) -> None:
        # After a failed write, closing tries to write the rest again.
        with suppress(OSError):
            self._file.close()

    def _skip_to_multiple(self, size: int) -> int:
        self._file.write(bytes(-self._file.tell() % size))
        return self._file.tell()
