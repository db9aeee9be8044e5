"""What the readers of all formats share."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from fastbow.display.tables import printable
from fastbow.engine import native

CHUNK_SIZE = 8 << 20
LARGEST_RECORD = 128 << 20
TOO_LARGE = f"is longer than the limit of {LARGEST_RECORD >> 20} MiB"


class CorpusError(ValueError):
    """A file cannot be read as it was described, or has a bad record."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        flags = dict.fromkeys(re.findall(r" (--[a-z-]+)", message))
        if meanings := [f"{flag} is {_KEYWORDS[flag]}" for flag in flags if flag in _KEYWORDS]:
            self.add_note(f"In corpus.read, {' and '.join(meanings)}")


@dataclass(frozen=True)
class Options:
    """The keywords of `read`."""

    text: str | int | None = None
    label: str | int | Literal[False] | None = None
    id: str | int | None = None
    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    skip_rows: int = 0
    header: bool = True
    quotes: bool | None = None
    skip_bad: bool = False


_KEYWORDS = {f"--{o.name.replace('_', '-')}": f"{o.name}=..." for o in fields(Options)} | {
    "--no-header": "header=False",
    "--quotes": "quotes=True",
    "--no-quotes": "quotes=False",
    "--skip-bad": "skip_bad=True",
}


@dataclass
class Chunk:
    """Consecutive records as Arrow arrays. A bad record keeps its row, listed in ``faults``."""

    texts: Any
    labels: Any
    ids: Any
    # This tells where a row is in the file, such as "line 7".
    place: Callable[[int], str]
    # How many bytes of the source were read for this chunk.
    size: int = 0
    faults: dict[int, str] = field(default_factory=dict)
    # This is set if the chunk could be read in two ways.
    warning: str | None = None
    # In a text file, the line on which each record starts.
    lines: Any = None


class Source:
    """A file, a folder, or a partition of one. It can be pickled and sent to a worker."""

    #: The number of the source's first record within the whole file.
    first = 0
    #: Whether labels are only passed along, so that a record may lack one.
    passes_labels = False
    #: What must be the same for two text files to be joined line by line.
    header: Any = None

    def __init__(self, name: str, path: str, options: Options) -> None:
        self.name, self.path, self.options = name, os.path.abspath(path), options
        self.size = os.path.getsize(path)
        #: If the source has no labels, this is the error message for those who need them.
        self.lacks_labels: str | None = None
        self._inspect()

    def _inspect(self) -> None:
        """Check the options against the start of the file, and find its columns."""

    def chunks(self) -> Iterator[Chunk]:
        raise NotImplementedError

    def columns(self) -> list[tuple[str, Any]]:
        """Every column's name and Arrow array, with a row for each record, the bad ones too."""
        chunks = list(self.chunks())
        parts = {"text": "texts", "label": "labels", "file": "ids"}
        found = {name: [getattr(c, part) for c in chunks] for name, part in parts.items()}
        return [(n, joined_arrays(a)) for n, a in found.items() if a and a[0] is not None]

    def partitions(self) -> Sequence["Source"]:
        """Split the source into parts that workers can read separately."""
        return [self]

    def files(self) -> list[str]:
        return [self.path]

    def choose_columns(self, names: Sequence[str], hint: str = "") -> list[int | None]:
        """Find the places of the text, the label and the id among ``names``."""
        options, places = self.options, list[int | None]()
        for role, given in (("text", options.text), ("label", options.label), ("id", options.id)):
            if given is False or (given is None and role == "id"):
                places.append(None)
                continue
            wanted = role if given is None else str(given)
            found = columns_named(wanted, names)
            if len(found) > 1:
                raise CorpusError(f"{self.name} has {len(found)} columns named {wanted!r}.")
            places.append(found[0] if found else None)
            if not found:
                message = (
                    f"{self.name} has no column {wanted!r}. Its columns are {listed(names)}. "
                    f"Choose one with --{role}{hint}."
                )
                if role != "label" or given is not None:
                    raise CorpusError(message)
                self.lacks_labels = message
        if places[0] == places[1]:
            if options.label is not None:
                raise CorpusError(f"The text and the label of {self.name} are the same column.")
            places[1] = None
            self.lacks_labels = f"Choose the column of {self.name} with the labels with --label."
        return places

    def refuse_columns(self, kind: str, *roles: str) -> None:
        for role in roles:
            if getattr(self.options, role) not in (None, False):
                raise CorpusError(
                    f"{self.name} is read as {kind}, so it has no --{role} column. "
                    "If it is something else, pass --format."
                )

    def decoded(self, cells: list[bytes], faults: dict[int, str]) -> Any:
        """Decode UTF-8 to Arrow strings. An invalid cell is left empty, and added to faults."""
        columns = native.decode_cells(cells)
        for row in columns.undecodable:
            faults.setdefault(row, self.undecodable())
        return columns.texts

    def chunk_of(self, columns: native.Columns, size: int) -> Chunk:
        """Wrap the records that the core found in ``size`` bytes of a text file."""
        texts, labels, ids, lines = columns.texts, columns.labels, columns.ids, columns.lines
        faults = dict.fromkeys(columns.undecodable, self.undecodable()) | dict(columns.faults)
        return Chunk(
            texts, labels, ids, lambda row: f"line {lines[row]}", size, faults, lines=lines
        )

    def undecodable(self) -> str:
        return (
            f"is not valid {self.options.encoding}. Name the file's encoding with --encoding, "
            "such as latin-1, cp1252 or utf-16"
        )


def joined_arrays(arrays: list[Any]) -> Any:
    """One column from its pieces. If their types differ, it holds their text."""
    import pyarrow as pa

    if len({array.type for array in arrays}) == 1:
        return pa.chunked_array(arrays)
    cells = [None if cell is None else str(cell) for array in arrays for cell in array.to_pylist()]
    return pa.chunked_array([pa.array(cells, pa.large_string())])


def columns_named(wanted: str, names: Sequence[str]) -> list[int]:
    """Find the exact matches, or else those that differ only in case or outer spaces."""
    loose = wanted.strip().casefold()
    return [at for at, name in enumerate(names) if name == wanted] or [
        at for at, name in enumerate(names) if name.strip().casefold() == loose
    ]


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"'{printable(name, 30)}'" for name in names[:20])
    return f"{shown} and {len(names) - 20:,} more" if len(names) > 20 else shown or "none"
