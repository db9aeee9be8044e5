"""What the readers of all formats share."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import unquote

import pyarrow as pa

from fastbow.analysis.frames import joined_texts
from fastbow.core import native
from fastbow.corpus.cells import from_indicators
from fastbow.display import printable
from fastbow.storage import locations

CHUNK_SIZE = 8 << 20
LARGEST_RECORD = 128 << 20
TOO_LARGE = f"is longer than the limit of {LARGEST_RECORD >> 20} MiB"

Name = str | int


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
    #: The columns that a model was trained on. They are the default in a file that has them.
    remembered_text: tuple[str, ...] = field(default=(), repr=False)
    remembered_label: tuple[str, ...] = field(default=(), repr=False)

    def text_names(self) -> list[str]:
        """The names that a column of texts may have."""
        return names_of(self.text) or [*self.remembered_text, "text"]

    def described(self) -> list[Any]:
        """What decides the records, in a form that stays the same when an option is added."""
        later = [each for each in fields(self) if not each.repr]
        return [(f.name, value) for f in later if (value := getattr(self, f.name)) != f.default]


_KEYWORDS = {f"--{o.name.replace('_', '-')}": f"{o.name}=..." for o in fields(Options)} | {
    "--no-header": "header=False",
    "--quotes": "quotes=True",
    "--no-quotes": "quotes=False",
    "--skip-bad": "skip_bad=True",
    "--backslash-escapes": "backslash_escapes=True",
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
    # The columns that are to be copied to the output, in the order of `Source.kept`.
    kept: Sequence[Any] = ()


class Source:
    """A file, a folder, or a partition of one. It can be pickled and sent to a worker."""

    #: The number of the source's first record within the whole file.
    first = 0
    #: Whether labels are only passed along, so that a record may lack one.
    passes_labels = False
    has_sheets = False
    #: What must be the same for two text files to be joined line by line.
    header: Any = None
    #: The name and the Arrow type of each column that the ``keep`` option asks for.
    kept: Sequence[tuple[str, Any]] = ()
    #: The kept columns of the whole corpus: a name, a type, and their place in `kept` or None.
    output_columns: Sequence[tuple[str, Any, int | None]] = ()

    def __init__(self, name: str, path: str, options: Options) -> None:
        self.name, self.path, self.options = name, locations.absolute(path), options
        self.size = locations.size_of(path)
        #: If the source has no labels, this is the error message for those who need them.
        self.lacks_labels: str | None = None
        self._inspect()

    def _inspect(self) -> None:
        """Check the options against the start of the file, and find its columns."""

    def pieces(self) -> Iterator[Any]:
        """Read the source in order, leaving to `decode` the work that threads can share."""
        raise NotImplementedError

    def decode(self, piece: Any) -> Chunk:
        raise NotImplementedError

    def chunks(self) -> Iterator[Chunk]:
        return map(self.decode, self.pieces())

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

    def choose_kept(self, names: Sequence[str], everything: Sequence[int] = ()) -> list[int]:
        """The places among ``names`` that ``keep`` asks for. True asks for ``everything``."""
        if isinstance(keep := self.options.keep, bool):
            return list(everything or range(len(names))) if keep else []
        return list(dict.fromkeys(self.place_of(str(name), names, "") for name in keep))

    def place_of(self, wanted: str, names: Sequence[str], advice: str) -> int:
        if len(found := columns_named(wanted, names)) > 1:
            raise CorpusError(f"{self.name} has {len(found)} columns named {wanted!r}.")
        if not found:
            raise CorpusError(self.no_column(wanted, names, advice))
        return found[0]

    def no_column(self, wanted: str, names: Sequence[str], advice: str) -> str:
        return f"{self.name} has no column {wanted!r}. Its columns are {listed(names)}.{advice}"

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
        texts, labels, lines = columns.texts, columns.labels, columns.lines
        faults = dict.fromkeys(columns.undecodable, self.undecodable()) | dict(columns.faults)
        return Chunk(
            texts, labels, None, lambda row: f"line {lines[row]}", size, faults, lines=lines
        )

    def undecodable(self) -> str:
        return (
            f"is not valid {self.options.encoding}. Name the file's encoding with --encoding, "
            "such as latin-1, cp1252 or utf-16"
        )


def names_of(given: Any) -> list[str]:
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


# Spark and Hive move a column's value out of the file, into a folder's name such as label=spam.
_FOLDER_COLUMN = re.compile(r"(?:^|[/\\])([^/\\=]+)=([^/\\]*)(?=[/\\])")
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


class Chosen(NamedTuple):
    """Places among a table's columns."""

    texts: Sequence[int] = ()
    labels: Sequence[int] = ()
    ids: Sequence[int] = ()
    kept: Sequence[int] = ()
    #: The classes that several columns of labels stand for.
    classes: Sequence[str] = ()


class Table(Source):
    """A source with named columns."""

    names: Sequence[str] = ()
    _chosen = Chosen()
    _constants: Mapping[int, str | None] = {}

    def choose_columns(self, names: Sequence[str], nested: Sequence[str] = ()) -> None:
        """Find the wanted columns. The ``nested`` ones, such as a.b, are left out of "all"."""
        own, self.lacks_labels = [*names, *nested], None
        pairs = {unquote(k): unquote(v) for k, v in _FOLDER_COLUMN.findall(self.name)}
        pairs = {name: value for name, value in pairs.items() if not columns_named(name, own)}
        self.names = [*own, *pairs]
        values = (None if value == _NULL_FOLDER else value for value in pairs.values())
        self._constants = dict(enumerate(values, len(own)))

        options = self.options
        texts = self._places("text", self._wanted("text", options.remembered_text))
        classes = self._wanted("label", options.remembered_label)
        absent = [name for name in classes if not columns_named(name, self.names)]
        if options.label is None and absent:
            advice = " Choose one with --label."
            self.lacks_labels, classes = self.no_column(absent[0], self.names, advice), []
        labels = self._places("label", classes)
        if set(texts) & set(labels):
            if options.label is not None:
                raise CorpusError(f"The text and the label of {self.name} are the same column.")
            labels = []
            self.lacks_labels = f"Choose the column of {self.name} with the labels with --label."
        ids = self._places("id", names_of(options.id))
        kept = self.choose_kept(self.names, [*range(len(names)), *self._constants])
        self._chosen = Chosen(texts, labels, ids, kept, classes)
        self.kept = [
            (
                self.names[at].strip(),
                pa.large_string() if at in self._constants else self.type_of(at),
            )
            for at in kept
        ]

    def _wanted(self, role: str, remembered: Sequence[str]) -> list[str]:
        if (given := getattr(self.options, role)) is not None:
            return names_of(given)
        has_some = any(columns_named(name, self.names) for name in remembered)
        if remembered and (has_some or not columns_named(role, self.names)):
            return list(remembered)
        if remembered and role == "label":
            # It may be the column that `predict` wrote, against which any model is always right.
            warnings.warn(
                f"{self.name} lacks the model's {listed(remembered)}, so the true labels are "
                "taken from its column 'label'. If that is right, pass --label label.",
                stacklevel=2,
            )
        return [role]

    def _places(self, role: str, wanted: Sequence[str]) -> list[int]:
        advice = f" Choose one with --{role}."
        return list(dict.fromkeys(self.place_of(name, self.names, advice) for name in wanted))

    def type_of(self, place: int) -> Any:
        """The Arrow type in which a column is kept."""
        return pa.large_string()

    @property
    def chosen(self) -> Chosen:
        return self._chosen._replace(labels=()) if self.options.label is False else self._chosen

    def stored(self, *groups: Sequence[int]) -> list[int]:
        """Those of the places whose cells are in the file itself, each once."""
        places = (at for group in groups for at in group if at not in self._constants)
        return list(dict.fromkeys(places))

    def assembled(
        self,
        chunk: Chunk,
        count: int,
        *,
        texts: Mapping[int, Any],
        labels: Mapping[int, Any],
        ids: Mapping[int, Any],
        kept: Mapping[int, Any],
    ) -> Chunk:
        """Fill in a chunk of ``count`` records. Each mapping has its `stored` columns, by place."""
        constants = {
            at: pa.repeat(pa.scalar(value, pa.large_string()), count)
            for at, value in self._constants.items()
        }
        of_texts, of_labels, of_ids, of_kept = (
            [constants[at] if at in constants else columns[at] for at in places]
            for columns, places in zip((texts, labels, ids, kept), self.chosen[:4], strict=True)
        )
        if len(of_labels) > 1:
            of_labels = [from_indicators(of_labels, self.chosen.classes, chunk.faults)]
        label, key = (next(iter(columns), None) for columns in (of_labels, of_ids))
        return replace(chunk, texts=joined_texts(of_texts), labels=label, ids=key, kept=of_kept)
