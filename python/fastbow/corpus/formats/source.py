"""What the readers of all formats share: the options, choosing columns, and making records."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastbow.analysis.frames import joined_texts
from fastbow.core import native
from fastbow.corpus.cells import as_strings, from_indicators, from_separated
from fastbow.display import printable
from fastbow.errors import Message, Parameter, ParameterError, ParameterWarning
from fastbow.storage import locations

CHUNK_SIZE = 8 << 20
LARGEST_RECORD = 128 << 20
TOO_LARGE = f"is longer than the limit of {LARGEST_RECORD >> 20} MiB"
TEXT, LABEL = Parameter("text", ...), Parameter("label", ...)

Name = str | int
#: What a column is read for. Each is the name of the option that chooses such columns.
Role = Literal["text", "label", "id", "keep"]
#: A record is made of these. The kept columns only go along with it.
MAIN_ROLES: tuple[Role, ...] = ("text", "label", "id")
ROLES: tuple[Role, ...] = (*MAIN_ROLES, "keep")
#: For the row of each bad record, a phrase that completes "the record".
Faults = dict[int, Message]
#: Where each record is in its source, as the number of a line or a row, or the name of a file.
Positions = Sequence[int | str] | NDArray[np.uintp]

# Spark and Hive move a column's value out of the file, into a folder's name such as label=spam.
_FOLDER_COLUMN = re.compile(r"(?:^|[/\\])([^/\\=]+)=([^/\\]*)(?=[/\\])")
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
# What follows the cause of a bad record, by the keyword that the core says may help.
_ADVICE: dict[str | None, Message] = {
    None: (),
    "quotes": (". If quotes are only text in this file, pass ", Parameter("quotes", False)),
    "backslash_escapes": (
        ". If that is how the file writes a quote, as Spark does, pass ",
        Parameter("backslash_escapes", True),
    ),
    "skip_rows": (". To leave out a title, pass ", Parameter("skip_rows", ...)),
}


class CorpusError(ParameterError):
    """A file cannot be read as it was described, or has a bad record."""


@dataclass(frozen=True)
class Options:
    """The keywords of `read`."""

    text: Name | tuple[Name, ...] | None = None
    label: Name | tuple[Name, ...] | Literal[False] | None = None
    id: Name | None = None
    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    skip_rows: int = 0
    header: bool = True
    quotes: bool | None = None
    skip_bad: bool = False
    # A shard folder's fingerprint has the repr of the fields above, so these stay out of it.
    label_separator: str | None = field(default=None, repr=False)
    keep: tuple[Name, ...] | bool = field(default=False, repr=False)
    sheet: Name | None = field(default=None, repr=False)
    backslash_escapes: bool = field(default=False, repr=False)
    numeric_labels: bool = field(default=False, repr=False)
    #: The columns that a model was trained on. They are the default in a file that has them.
    remembered_text: tuple[str, ...] = field(default=(), repr=False)
    remembered_label: tuple[str, ...] = field(default=(), repr=False)

    def text_names(self) -> list[str]:
        """The names that a column of texts may have."""
        return names_of(self.text) or [*self.remembered_text, "text"]

    def described(self) -> list[tuple[str, object]]:
        """The options that the repr leaves out and that were given, for a shard's fingerprint."""
        later = [each for each in fields(self) if not each.repr]
        return [(f.name, value) for f in later if (value := getattr(self, f.name)) != f.default]


@dataclass(frozen=True)
class Chunk:
    """Consecutive records as Arrow arrays. A bad record keeps its row, listed in ``faults``."""

    texts: pa.Array
    labels: pa.Array | None
    ids: pa.Array | None
    #: Tells where a row is in the file, such as "line 7".
    place: Callable[[int], str]
    #: How many bytes of the source were read for this chunk.
    size: int
    faults: Faults = field(default_factory=dict)
    positions: Positions = ()
    #: The columns that are to be copied to the output, by name.
    copied: dict[str, pa.Array] = field(default_factory=dict)
    #: Set if rows were left out, or if the chunk could be read in two ways.
    warning: str | None = None
    #: The line from which the rest of the file is a footer.
    footer: int | None = None


class Source:
    """A file, a folder, or a partition of one. It can be pickled and sent to a worker.

    A format's subclass names the columns in `_inspect`, and implements `pieces` and `decode`.
    """

    #: What messages call the position of a record.
    unit = "row"
    #: The number of the source's first record within the whole file.
    first = 0
    #: What becomes of a record whose label is blank.
    blank_labels: Literal["bad", "left out", "passed"] = "bad"
    #: Whether labels may be numbers or booleans, and not only text.
    has_typed_labels = False
    has_sheets = False
    #: Whether the format decides the columns, so that users have none to choose.
    has_fixed_columns = False
    #: Whether cells go by their places, so that columns have numbers and may share a name.
    has_places = False
    #: Set in a CSV of several columns.
    delimiter: str | None = None
    #: If the source has no labels, this is the error message for those who need them.
    lacks_labels: Message | None = None
    #: The names of the columns, and for each role the places among them that were chosen.
    names: Sequence[str] = ()
    chosen: Mapping[Role, Sequence[int]] = {}
    #: The rows of a table's header as they were typed, with names that repeat or are blank.
    header_rows: Sequence[Sequence[bytes]] = ((),)
    #: The kept columns of the whole corpus: a name, a type, and their place in `names` or None.
    output_columns: Sequence[tuple[str, pa.DataType, int | None]] = ()
    #: The value of each column that a folder's name gives, by its place.
    constants: Mapping[int, str | None] = {}

    def __init__(self, name: str, path: str, options: Options) -> None:
        self.name, self.path, self.options = name, locations.absolute(path), options
        self.size = locations.size_of(path)
        self._inspect()

    def _inspect(self) -> None:
        """Check the options against the start of the file, and choose or fix the columns."""

    def pieces(self) -> Iterator[object]:
        """Read the source in order, leaving to `decode` the work that threads can share."""
        raise NotImplementedError

    def decode(self, piece: Any) -> Chunk:
        """Make records of one of the `pieces`, through `assembled`."""
        raise NotImplementedError

    def chunks(self) -> Iterator[Chunk]:
        return map(self.decode, self.pieces())

    def stored_type(self, place: int) -> pa.DataType:
        """The Arrow type in which one of the file's own columns is kept."""
        return pa.large_string()

    def kept_type(self, place: int) -> pa.DataType:
        return pa.large_string() if place in self.constants else self.stored_type(place)

    def kept_header(self) -> list[list[str]]:
        """The `header_rows` of the kept columns. One that the file lacks has just its name."""
        rows: list[list[str]] = []
        for row in self.header_rows if self.options.header else ():
            typed = {at: cell.decode(errors="replace") for at, cell in enumerate(row)}
            columns = ((-1 if at is None else at, name) for name, _, at in self.output_columns)
            rows.append([typed.get(at, "" if rows else name) for at, name in columns])
        return rows

    def id_type(self, place: int) -> object:
        """Sources that agree in this give ids of one Arrow type."""
        return self.kept_type(place)

    def partitions(self) -> Sequence["Source"]:
        """Split the source into parts that workers can read separately."""
        return [self]

    def files(self) -> list[str]:
        return [self.path]

    def with_options(self, **options: Any) -> Self:
        """A copy with other values for options that do not move the header."""
        source = copy(self)
        source.options = replace(self.options, **options)
        return source

    def choose_columns(self, names: Sequence[str], nested: Sequence[str] = ()) -> None:
        """Find the wanted columns of a table. Keeping all leaves out the ``nested`` ones."""
        own = [*names, *nested]
        pairs = {unquote(k): unquote(v) for k, v in _FOLDER_COLUMN.findall(self.name)}
        pairs = {name: value for name, value in pairs.items() if not columns_named(name, own)}
        self.names = [*own, *pairs]
        values = (None if value == _NULL_FOLDER else value for value in pairs.values())
        self.constants = dict(enumerate(values, len(own)))

        options = self.options
        texts = self._found("text", self._wanted("text", options.remembered_text))
        self._classes = self._wanted("label", options.remembered_label)
        absent = [name for name in self._classes if not columns_named(name, self.names)]
        if options.label is None and absent:
            self.lacks_labels = self.no_column(absent[0], self.names), *_choose("label")
        labels = [] if self.lacks_labels else self._found("label", self._classes)
        if set(texts) & set(labels):
            if options.label is not None:
                raise CorpusError(f"The text and the label of {self.name} are the same column.")
            labels, self.lacks_labels = (
                [],
                (f"{self.name} needs a label column.", *_choose("label")),
            )
        self.chosen = {
            "text": texts,
            "label": labels,
            "id": self._found("id", names_of(options.id)),
        }
        self._choose_kept([*range(len(names)), *self.constants])

    def fix_columns(self, kind: str, columns: Mapping[Role, str]) -> None:
        """Name the columns of a ``kind`` of source in which the user has none to choose."""
        for role in ("text", "label") if "id" in columns else MAIN_ROLES:
            if getattr(self.options, role) not in (None, False):
                cause = f"{self.name} is read as {kind}, so it has no ", Parameter(role), " column."
                raise CorpusError(
                    *cause, " If it is something else, pass ", Parameter("format", ...), "."
                )
        self.names, self.has_fixed_columns = list(columns.values()), True
        self.chosen = {role: [place] for place, role in enumerate(columns)}
        self._choose_kept(range(len(columns)))

    def _choose_kept(self, everything: Sequence[int]) -> None:
        keep = self.options.keep
        kept = everything if keep is True else self._found("keep", names_of(keep))
        self.chosen = {**self.chosen, "keep": kept}

    def _wanted(self, role: Role, remembered: Sequence[str]) -> list[str]:
        if (given := getattr(self.options, role)) is not None:
            return names_of(given)
        has_some = any(columns_named(name, self.names) for name in remembered)
        if remembered and (has_some or not columns_named(role, self.names)):
            return list(remembered)
        if remembered and role == "label":
            # It may be the column that `predict` wrote, against which any model is always right.
            doubt = (
                f"{self.name} lacks the model's {listed(remembered)}, so the true labels are "
                "taken from its column 'label'. If that is right, pass "
            )
            warnings.warn(ParameterWarning(doubt, Parameter("label", "label"), "."), stacklevel=2)
        return [role]

    def places_named(self, name: str) -> list[int]:
        """The columns that have the name, or else the one that has it as its number."""
        found, count = columns_named(name, self.names), len(self.names) - len(self.constants)
        is_number = self.has_places and name.isdecimal() and 0 < int(name) <= count
        return [int(name) - 1] if is_number and not found else found

    def _found(self, role: Role, wanted: Sequence[str]) -> list[int]:
        places = []
        for name in wanted:
            found = self.places_named(name)
            takes_one = role == "id" or (role == "label" and len(wanted) > 1)
            is_repeat = self.has_places and len({self.names[at].strip() for at in found}) == 1
            if len(found) > 1 and (takes_one or not is_repeat):
                numbers = " or ".join(str(at + 1) for at in found)
                advice = f" Give its number, {numbers}, as ", Parameter(role), "."
                cause = f"{self.name} has {len(found)} columns named {name!r}."
                raise CorpusError(cause, *advice if self.has_places else ())
            if not found:
                choice = () if role == "keep" else _choose(role)
                raise CorpusError(self.no_column(name, self.names), *choice)
            places += found
        return list(dict.fromkeys(places))

    def no_column(self, wanted: str, names: Sequence[str]) -> str:
        return f"{self.name} has no column {wanted!r}. Its columns are {listed(names)}."

    def places(self, role: Role) -> Sequence[int]:
        return () if role == "label" and self.options.label is False else self.chosen.get(role, ())

    def stored(self, *roles: Role) -> list[int]:
        """The places of the roles' columns whose cells are in the file itself, each once."""
        places = (at for role in roles for at in self.places(role) if at not in self.constants)
        return list(dict.fromkeys(places))

    def assembled(
        self, read: Callable[[Role, int], pa.Array], positions: Positions, size: int, faults: Faults
    ) -> Chunk:
        """Make a chunk. ``read`` gives the `stored` column at a place, and may add faults."""

        def column(role: Role, place: int) -> pa.Array:
            if place not in self.constants:
                return read(role, place)
            return pa.repeat(pa.scalar(self.constants[place], pa.large_string()), len(positions))

        def place(row: int) -> str:
            return f"{self.unit} {positions[row]}"

        texts, labels, ids = ([column(r, at) for at in self.places(r)] for r in MAIN_ROLES)
        copied = {}
        for name, kind, at in self.output_columns:
            cells = pa.nulls(len(positions), kind) if at is None else column("keep", at)
            copied[name] = cells if cells.type == kind else as_strings(cells)
        if len(labels) > 1 and len(self._classes) > 1:
            names = [self.names[at].strip() for at in self.places("label")]
            classes = [
                n if c.isdecimal() else c for c, n in zip(self._classes, names, strict=False)
            ]
            labels = [from_indicators(labels, classes, faults)]
        elif len(labels) > 1:
            # Jira repeats a column as often as any record has values for it.
            mark = pa.scalar(self.options.label_separator or "\0", pa.large_string())
            joined = pc.binary_join_element_wise(*labels, mark, null_handling="replace")
            labels = [from_separated(joined, mark.as_py())]
        label, key = (next(iter(columns), None) for columns in (labels, ids))
        text = joined_texts(texts)
        if len({self.names[at] for at in self.places("text")}) < len(texts):
            text = pc.utf8_rtrim(text, " ")
        return Chunk(text, label, key, place, size, faults, positions, copied)

    def records_of(self, found: native.Columns, size: int) -> Chunk:
        """Make a chunk of what the core found, which has all of the source's columns."""
        return self.assembled(lambda _, at: found.cells[at], found.lines, size, self.faults(found))

    def faults(self, found: native.Columns) -> Faults:
        faults = dict.fromkeys(found.undecodable, self.undecodable())
        return faults | {row: (cause, *_ADVICE[keyword]) for row, cause, keyword in found.faults}

    def undecodable(self) -> Message:
        cause = f"is not valid {self.options.encoding}. Name the file's encoding with "
        return cause, Parameter("encoding", ...), ", such as latin-1, cp1252 or utf-16"


def _choose(role: Role) -> Message:
    return " Choose one with ", Parameter(role, ...), "."


def names_of(given: Name | tuple[Name, ...] | None) -> list[str]:
    """The columns that an option names, which may be none, one or several."""
    if given is None or given is False:
        return []
    return list(map(str, given if isinstance(given, tuple) else [given]))


def columns_named(wanted: str, names: Sequence[str]) -> list[int]:
    """Find the exact matches, or else those that differ only in case or outer spaces."""
    loose = wanted.strip().casefold()
    return [at for at, name in enumerate(names) if name == wanted] or [
        at for at, name in enumerate(names) if name.strip().casefold() == loose
    ]


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"'{printable(name, 30)}'" for name in names[:20])
    return f"{shown} and {len(names) - 20:,} more" if len(names) > 20 else shown or "none"
