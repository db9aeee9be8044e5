"""A file for each document, in a folder for each class."""

import os
import warnings
from collections.abc import Iterator, Sequence
from copy import copy

import pyarrow as pa

from fastbow.corpus.formats.blocks import read_whole
from fastbow.corpus.formats.source import CHUNK_SIZE, Chunk, CorpusError, Options, Source, listed

_SYSTEM_FILES = frozenset(["__MACOSX", "Thumbs.db", "desktop.ini", "_SUCCESS"])
_PARTITION_FILES = 1 << 16


def files_under(folder: str) -> list[str]:
    """List relative paths in order, with ``/`` between parts. Hidden files are left out."""
    found, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            raise CorpusError(f"{root} is reached twice, through a link.")
        seen.add(real)
        folders[:] = filter(_is_data, folders)
        inside = os.path.relpath(root, folder).replace(os.sep, "/")
        found += [name if inside == "." else f"{inside}/{name}" for name in filter(_is_data, names)]
    return sorted(found, key=lambda path: path.split("/"))


class Folder(Source):
    """The id of each document is its path within the folder."""

    def __init__(self, name: str, path: str, options: Options) -> None:
        super().__init__(name, path, options)
        self.refuse_columns("a folder of documents", "text", "label")
        self._paths = files_under(path)
        loose = [inside for inside in self._paths if "/" not in inside]
        if len(loose) == len(self._paths):
            self.lacks_labels = f"{name} has no labels: it needs a folder for each class."
        elif loose and options.label is not False:
            warnings.warn(
                f"{name}: in no class's folder, and not read: {listed(loose)}.", stacklevel=2
            )
            self._paths = [inside for inside in self._paths if "/" in inside]
        is_nested = self._paths and all(inside.count("/") > 1 for inside in self._paths)
        if is_nested and options.label is not False:
            labels = listed(sorted({inside.partition("/")[0] for inside in self._paths}))
            warnings.warn(
                f"{name}: the labels are the outer folders, {labels}, not those within them.",
                stacklevel=2,
            )
        self.size = sum(map(os.path.getsize, self.files()))

    def files(self) -> list[str]:
        return [os.path.join(self.path, inside) for inside in self._paths]

    def partitions(self) -> Sequence[Source]:
        partitions = []
        for first in range(0, len(self._paths), _PARTITION_FILES):
            partitions.append(partition := copy(self))
            partition._paths, partition.first = self._paths[first : first + _PARTITION_FILES], first
            partition.size = sum(map(os.path.getsize, partition.files()))
        return partitions

    def chunks(self) -> Iterator[Chunk]:
        first, cells, faults, length, size = 0, list[bytes](), dict[int, str](), 0, 0
        for end, path in enumerate(self.files(), 1):
            try:
                cells.append(read_whole(path, self.options.encoding))
            except ValueError as fault:
                is_code = isinstance(fault, UnicodeError)
                faults[len(cells)] = self.undecodable() if is_code else str(fault)
                cells.append(b"")
            length, size = length + len(cells[-1]) + 100, size + os.path.getsize(path)
            if length >= CHUNK_SIZE or end == len(self._paths):
                yield self._chunk(self._paths[first:end], cells, size, faults)
                first, cells, faults, length, size = end, [], {}, 0, 0

    def _chunk(
        self, paths: list[str], cells: list[bytes], size: int, faults: dict[int, str]
    ) -> Chunk:
        paths = [os.fsencode(path).decode(errors="backslashreplace") for path in paths]
        has_labels = self.options.label is not False and self.lacks_labels is None
        labels = pa.array([path.partition("/")[0] for path in paths]) if has_labels else None
        texts = self.decoded(cells, faults)
        return Chunk(texts, labels, pa.array(paths), lambda row: f"file {paths[row]}", size, faults)


def _is_data(name: str) -> bool:
    return not name.startswith(".") and name not in _SYSTEM_FILES


def _raise(error: OSError) -> None:
    raise error
