"""A file for each document, in a folder for each class."""

import os
import warnings
from collections.abc import Iterator, Sequence
from copy import copy

import pyarrow as pa

from fastbow.corpus.formats.blocks import read_whole
from fastbow.corpus.formats.source import CHUNK_SIZE, Chunk, CorpusError, Options, Source, listed
from fastbow.storage import locations

_SYSTEM_FILES = frozenset(["__MACOSX", "Thumbs.db", "desktop.ini", "_SUCCESS"])
_PARTITION_FILES = 1 << 16


def files_under(folder: str) -> list[str]:
    """List relative paths in order, with ``/`` between parts. Hidden files are left out."""
    found, seen, is_remote = [], set(), locations.is_remote(folder)
    if is_remote:
        found = [p for p in locations.remote_files(folder) if all(map(_is_data, p.split("/")))]
    for root, folders, names in () if is_remote else os.walk(folder, True, _raise, True):
        if (real := os.path.realpath(root)) in seen:
            raise CorpusError(f"{root} is reached twice, through a link.")
        seen.add(real)
        folders[:] = filter(_is_data, folders)
        inside = os.path.relpath(root, folder).replace(os.sep, "/")
        found += [name if inside == "." else f"{inside}/{name}" for name in filter(_is_data, names)]
    return sorted(found, key=lambda path: path.split("/"))


class Folder(Source):
    """The id of each document is its path within the folder."""

    #: The label of every document, if the folder is one of several that were given for classes.
    label: str | None = None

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
        self._sizes = list(map(locations.size_of, self.files()))
        self.size, names = sum(self._sizes), ["text", "label", "file"]
        names = [name for name in names if name != "label" or not self.lacks_labels]
        self.kept = [(names[at], pa.large_string()) for at in self.choose_kept(names)]

    def use_as_a_class(self) -> None:
        """If it has no subfolders, its own name becomes the label."""
        if self.lacks_labels:
            self.label = _printable(os.path.basename(self.path.rstrip("/")))
            self.lacks_labels = None

    def files(self) -> list[str]:
        return [locations.joined(self.path, inside) for inside in self._paths]

    def partitions(self) -> Sequence[Source]:
        partitions = []
        for first in range(0, len(self._paths), _PARTITION_FILES):
            partitions.append(partition := copy(self))
            own = slice(first, first + _PARTITION_FILES)
            partition._paths, partition._sizes = self._paths[own], self._sizes[own]
            partition.first, partition.size = first, sum(partition._sizes)
        return partitions

    def pieces(self) -> Iterator[slice]:
        first, length = 0, 0
        for end, size in enumerate(self._sizes, 1):
            if (length := length + size + 100) >= CHUNK_SIZE or end == len(self._sizes):
                yield slice(first, end)
                first, length = end, 0

    def decode(self, piece: slice) -> Chunk:
        cells, faults = list[bytes](), dict[int, str]()
        for path in self._paths[piece]:
            try:
                cells.append(read_whole(locations.joined(self.path, path), self.options.encoding))
            except ValueError as fault:
                is_code = isinstance(fault, UnicodeError)
                faults[len(cells)] = self.undecodable() if is_code else str(fault)
                cells.append(b"")
        paths, texts = list(map(_printable, self._paths[piece])), self.decoded(cells, faults)
        ids, labels = pa.array(paths), pa.array([self.label or p.partition("/")[0] for p in paths])
        columns = {"text": texts, "label": labels, "file": ids}
        kept = [columns[name].cast(kind) for name, kind in self.kept]
        labels = None if self.options.label is False or self.lacks_labels else labels
        size = sum(self._sizes[piece])
        return Chunk(texts, labels, ids, lambda row: f"file {paths[row]}", size, faults, kept=kept)


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _is_data(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _SYSTEM_FILES


def _raise(error: OSError) -> None:
    raise error
