"""Values kept in a temporary file, to be gone through again and again."""

import mmap
import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from fastbow.storage.atomic import naming_the_folder
from fastbow.storage.locations import StrPath

_ALIGNMENT = 64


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
