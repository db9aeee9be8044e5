"""Running a job in this process, with a temporary file for what its later passes need."""

import mmap
import os
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from fastbow.core.types import Attributes
from fastbow.corpus import prefetching
from fastbow.corpus.chunks import ReadSummary
from fastbow.storage.atomic import naming_the_folder
from fastbow.storage.locations import StrPath

T = TypeVar("T")
#: Chunks of records or, from a spool, whatever an earlier task left there.
Parts = Iterator[Any]
#: A function from the parts of one or more partitions to its results.
Work = Callable[[Parts], Iterable[T]]
#: A function that merges results into one. It passes over None, and gives None if none is left.
Combine = Callable[[Iterable[T | None]], T | None]
#: A function that is told what has been read, in the order of the records.
OnRead = Callable[[ReadSummary], None]

_ALIGNMENT = 64


@dataclass(frozen=True)
class LocalExecutor:
    """Does the work once, on the parts of all partitions. The core spreads it over threads."""

    read: Callable[[OnRead], Parts]
    temp_dir: StrPath | None

    def map(self, work: Work[T], on_read: OnRead) -> Iterator[T]:
        """Yield the results in the order of the records."""
        parts: Any = self.read(on_read)
        with closing(parts):
            yield from work(parts)

    def reduce(self, work: Work[T], on_read: OnRead, combine: Combine[T]) -> T | None:
        """Return the results, combined in the order of the records."""
        return combine(self.map(work, on_read))

    def reduce_in_place(self, work: Work[T], combine: Combine[T]) -> T | None:
        return self.reduce(work, lambda _: None, combine)

    @contextmanager
    def spool(
        self, work: Work[tuple[object, T]], on_read: OnRead, combine: Combine[T]
    ) -> Iterator[tuple[Self, T | None]]:
        """The work gives a part with each result. The block gets an executor over those parts."""
        unwritten = deque[ReadSummary]()

        def note(summary: ReadSummary) -> None:
            on_read(summary)
            unwritten.append(summary)

        def write(part: object) -> None:
            # Later passes show their progress by what was read for each part.
            read = [unwritten.popleft() for _ in range(len(unwritten))]
            spool.append((part, sum(s.documents for s in read), sum(s.size for s in read)))

        def reread(on_read: OnRead) -> Parts:
            for part, documents, size in spool:
                on_read(ReadSummary(documents, size))
                yield part

        with closing(Spool(self.temp_dir)) as spool:
            total = keeping_parts(write, self.map(work, note), combine)
            yield type(self)(reread, self.temp_dir), total

    @contextmanager
    def amended(self, work: Work[Attributes]) -> Iterator[Self]:
        """The work gives new fields for each spooled part. Only those are written."""

        def reread(on_read: OnRead) -> Parts:
            for part, fields in zip(self.read(on_read), spool, strict=True):
                yield replace(part, **fields)

        with closing(Spool(self.temp_dir)) as spool:
            for fields in self.map(work, lambda _: None):
                spool.append(fields)
            yield type(self)(reread, self.temp_dir)


def keeping_parts(
    keep: Callable[[object], None], pairs: Iterable[tuple[object, T]], combine: Combine[T]
) -> T | None:
    """Combine the results, while another thread gives each part to ``keep``."""

    def result_of(pair: tuple[object, T]) -> T:
        keep(pair[0])
        return pair[1]

    results: Any = prefetching.mapped(result_of, pairs, 1)
    with closing(results):
        return combine(results)


class Spool:
    """Values in a file that has no name, so that the system removes it even after a kill."""

    def __init__(self, folder: StrPath | None) -> None:
        self._folder = os.fspath(folder or tempfile.gettempdir())
        # Where each value starts, and from there the place of its pickle and of each of its arrays.
        self._entries: dict[int, list[slice]] = {}
        with naming_the_folder(self._folder):
            # `close` closes it.
            self._file = tempfile.TemporaryFile(prefix="fastbow-", dir=self._folder)  # noqa: SIM115

    def append(self, value: object) -> None:
        buffers, parts = list[pickle.PickleBuffer](), []
        pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
        with naming_the_folder(self._folder):
            start = self._skip_to_multiple(mmap.ALLOCATIONGRANULARITY)
            for data in (memoryview(pickled), *(buffer.raw() for buffer in buffers)):
                at = self._skip_to_multiple(_ALIGNMENT if len(data) else 1) - start
                parts.append(slice(at, at + self._file.write(data)))
            self._file.flush()
        self._entries[start] = parts

    def __iter__(self) -> Parts:
        """A value's arrays are read-only views of the file, which last as long as they are held."""
        for start, parts in self._entries.items():
            descriptor, size = self._file.fileno(), parts[-1].stop
            whole = mmap.mmap(descriptor, size, access=mmap.ACCESS_READ, offset=start)
            pickled, *buffers = map(memoryview(whole).__getitem__, parts)
            yield pickle.loads(pickled, buffers=buffers)

    def close(self) -> None:
        # After a failed write, closing tries to write the rest again.
        with suppress(OSError):
            self._file.close()

    def _skip_to_multiple(self, size: int) -> int:
        self._file.write(bytes(-self._file.tell() % size))
        return self._file.tell()
