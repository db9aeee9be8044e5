"""A corpus: files that can be read again and again, a batch at a time."""

import codecs
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, count
from typing import Any, Literal, NamedTuple, Protocol

import pyarrow as pa

from fastbow.core.threads import thread_count
from fastbow.corpus import prefetching
from fastbow.corpus.chunks import CheckedChunk, ReadSummary, checked_chunks, joined_labels
from fastbow.corpus.formats import FILE_OPTIONS, READERS
from fastbow.corpus.formats.source import CorpusError, Name, Options, Source, columns_named
from fastbow.corpus.labels import merged_note, respelled, respellings
from fastbow.corpus.paths import all_sources
from fastbow.errors import Message, Parameter, ParameterWarning, renamed, renaming
from fastbow.storage.atomic import PipeCopy
from fastbow.storage.locations import StrPath, is_folder, located

Names = str | int | Sequence[str | int]

# Decoding a file takes about this share of a job's work.
_DECODING_SHARE = 1 / 3
# That is two groups, so that decoding goes on while a job gathers one.
_PREFETCHED_CHUNKS = 8


class Batch(NamedTuple):
    """Consecutive records, as pyarrow arrays. ``labels`` and ``ids`` are None if there are none.

    >>> batch = next(read("examples/reviews.csv").batches())
    >>> len(batch.texts), batch.labels[0].as_py(), batch.ids
    (120, 'positive', None)
    """

    texts: pa.Array
    labels: pa.Array | None
    ids: pa.Array | None


class Corpus:
    """What :func:`read` returns. Iterating it gives the texts, so any vectorizer takes it.

    >>> corpus = read("examples/reviews.csv")
    >>> len(list(corpus)), corpus.labels()[0], [len(batch.texts) for batch in corpus.batches()]
    (120, 'positive', [120])
    """

    def __init__(self, sources: list[Source], *_: object, **__: object) -> None:
        # Any arguments are accepted, so that a call meant for `read` gets this advice.
        if not isinstance(sources, list) or not all(isinstance(s, Source) for s in sources):
            raise TypeError('To open files, use corpus.read, as in corpus.read("reviews.csv").')
        self._sources = sources
        #: How many bad records the last whole reading skipped.
        self.skipped = 0
        #: How many records the last job left out because they had no label.
        self.unlabelled = 0
        #: Other names for the options in messages, if the corpus is a command's second input.
        self._option_names: Mapping[str, str] = {}
        self._warned: set[Message] = set()
        self._copies: list[PipeCopy] = []
        self._folders: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(batch.texts.to_pylist() for batch in self.batches())

    def __repr__(self) -> str:
        more = f" and {len(self._sources) - 1:,} more" if len(self._sources) > 1 else ""
        return f"<Corpus of {self._sources[0].name if self._sources else 'nothing'}{more}>"

    def batches(self) -> Iterator[Batch]:
        """Read the records in order, about 8 MB at a time."""
        return (Batch(p.texts, p.labels, p.ids) for p in parts_of(self) if len(p.texts))

    def labels(self) -> list[Any]:
        """Read each record's label or, if any record has several, each record's list of them.

        The spellings of one class are replaced by its commonest, as in :func:`train`.
        """
        require_labels(self)
        columns: list[pa.Array] = [batch.labels for batch in self.batches()]
        flat = (c.flatten() if pa.types.is_list(c.type) else c for c in columns)
        if classes := respellings(Counter(chain.from_iterable(c.to_pylist() for c in flat))):
            warnings.warn(merged_note(classes), stacklevel=2)
            columns = [respelled(column, classes) for column in columns]
        return joined_labels(columns)

    def __arrow_columns__(self) -> Iterator[pa.Array]:
        """Give fastbow's vectorizers the texts without making Python strings."""
        return (batch.texts for batch in self.batches())


def sources_of(corpus: Corpus) -> list[Source]:
    return corpus._sources


def copies_of(corpus: Corpus) -> list[str]:
    """Return the temporary files that hold what came from standard input or a pipe."""
    return [copy.path for copy in corpus._copies]


class Delayed(Protocol):
    def compute(self) -> Source: ...


def read_chunks(
    sources: Sequence[Source | Delayed],
    on_read: Callable[[ReadSummary], None],
    first_partition: int = 0,
) -> Iterator[CheckedChunk]:
    """Yield the chunks of the sources, which may be delayed, while other threads read on."""
    threads = max(int(thread_count(None) * _DECODING_SHARE), 1)
    readers = max(min(threads, len(sources)), 1)

    def chunks_of(source: Source | Delayed, partition: int) -> Iterator[CheckedChunk]:
        source = source if isinstance(source, Source) else source.compute()
        yield from checked_chunks(source, partition, threads // readers - 1)

    streams = list(map(chunks_of, sources, count(first_partition)))
    with closing(prefetching.chained(streams, readers, _PREFETCHED_CHUNKS)) as chunks:
        for chunk in chunks:
            on_read(ReadSummary.of(chunk))
            yield chunk


def finish_reading(corpus: Corpus, summary: ReadSummary) -> None:
    """Record a whole pass over the corpus, and give the warnings that no earlier pass gave."""
    corpus.skipped, corpus.unlabelled = summary.skipped, summary.unlabelled
    for message in summary.warnings():
        if message not in corpus._warned:
            corpus._warned.add(message)
            warnings.warn(ParameterWarning(*renamed(message, corpus._option_names)), stacklevel=2)


def parts_of(corpus: Corpus) -> Iterator[CheckedChunk]:
    """Read the whole corpus. Unlike a batch, a chunk tells where each record came from."""
    summary = ReadSummary()
    with renaming(corpus._option_names):
        yield from read_chunks(corpus._sources, summary.merge)
    finish_reading(corpus, summary)


def require_labels(corpus: Corpus) -> None:
    for source in corpus._sources:
        if source.lacks_labels or source.options.label is False:
            unread = "The corpus was read with ", Parameter("label", False), "."
            raise CorpusError(*source.lacks_labels or unread)


def read(
    paths: StrPath | Iterable[StrPath],
    text: Names | None = None,
    label: Names | Literal[False] | None = None,
    *,
    id: str | int | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    skip_rows: int = 0,
    header: bool = True,
    quotes: bool | None = None,
    skip_bad: bool = False,
    label_separator: str | None = None,
    keep: Names | bool = False,
    sheet: str | int | None = None,
    backslash_escapes: bool = False,
    numeric_labels: bool = False,
) -> Corpus:
    """Open files of texts. Only their first lines are read until the corpus is iterated.

    Parameters
    ----------
    paths : path or list of paths
        Files, globs, folders with a folder for each class, or ``"-"`` for standard input.
        Files may be compressed with gzip or zstd. A path may be a URL, such as ``s3://b/key``.
    text, label, id : str or int, default=None
        Columns, by name or, in a table, by number from 1. The defaults are those named
        "text" and "label" in any letter case. With ``label=False``, no labels are read.
        A list of text columns is read as one text. In a list of label columns, each has 0 or 1.
    format : {"csv", "tsv", "jsonl", "json", "parquet", "xlsx", "lines", "fasttext"}, default=None
        ``None`` goes by each file's extension, or else by its first lines.
    encoding : str, default="utf-8"
        Any text encoding that Python knows.
    delimiter : str, default=None
        ``None`` finds a comma, tab, semicolon or bar.
    skip_rows : int, default=0
        Lines to leave out at the top of each text file.
    header : bool, default=True
        Whether a table has a row that names its columns.
    quotes : bool, default=None
        Whether quotes enclose cells. ``None`` is True, except in a TSV whose quotes are text.
    skip_bad : bool, default=False
        Whether to leave out bad records, counting them in ``skipped``, and not to raise.
    label_separator : str, default=None
        What stands between several labels in one cell, such as ``"|"``.
    keep : list of columns, or True for all, default=False
        The columns that :func:`predict` copies to its output.
    sheet : str or int, default=None
        A workbook's sheet, by name or by number from 1. ``None`` is the one with the text column.
    backslash_escapes : bool, default=False
        Whether a quote inside a quoted cell has a backslash before it, as Spark writes CSV.
    numeric_labels : bool, default=False
        Whether each number is a class. Otherwise :func:`train` refuses what looks like a quantity.

    Examples
    --------
    >>> from fastbow import TextClassifier
    >>> corpus = read("examples/reviews.csv")
    >>> TextClassifier().fit(corpus, corpus.labels()).predict(["It broke in a week"]).tolist()
    ['negative']
    """
    keywords = dict(locals())
    return opened(keywords.pop("paths"), Options(**keywords))


def opened(paths: StrPath | Iterable[StrPath], options: Options, prefix: str = "") -> Corpus:
    """`read`, with its keywords as one value. Messages put ``prefix`` before a file's options."""
    with renaming(names := {name: prefix + name for name in FILE_OPTIONS}):
        (corpus := _opened(paths, options))._option_names = names
    return corpus


def _opened(paths: StrPath | Iterable[StrPath], options: Options) -> Corpus:
    options = _checked(options)
    names = [located(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not names or names.count("-") > 1:
        raise ValueError("Give at least one path, and standard input at most once.")
    corpus = Corpus([])
    corpus._folders = list(filter(is_folder, map(os.path.expanduser, names)))
    corpus._sources = all_sources(names, options, corpus._copies)
    if options.sheet is not None and not any(s.has_sheets for s in corpus._sources):
        raise CorpusError(f"{names[0]} is not a workbook, so leave ", Parameter("sheet"), " out.")
    _align_kept_columns(corpus._sources)
    # Beside a CSV's label "1", the number 1 must be text too.
    are_typed = all(source.has_typed_labels for source in corpus._sources)
    for source in corpus._sources:
        source.has_typed_labels = are_typed
    return corpus


def reopened(corpus: Corpus, **options: Any) -> Corpus:
    """The same files with other options. It may be read only while ``corpus`` is held."""
    sources = [type(s)(s.name, s.path, replace(s.options, **options)) for s in corpus._sources]
    _align_kept_columns(sources)
    return Corpus(sources)


def _align_kept_columns(sources: list[Source]) -> None:
    """Give every source the kept columns of all. A column whose types differ becomes text."""
    types, places = dict[str, pa.DataType](), list[dict[str, int]]()
    for source in sources:
        places.append(own := {})
        for place in source.places("keep"):
            name, kind = source.names[place].strip(), source.kept_type(place)
            free = [known for known in types if known not in own]
            name = next((free[at] for at in columns_named(name, free)), name)
            # A file may have a name twice.
            name = next(n for n in chain([name], (f"{name}_{k}" for k in count(2))) if n not in own)
            types[name] = kind if types.get(name, kind) == kind else pa.large_string()
            own[name] = place
    for source, own in zip(sources, places, strict=True):
        source.output_columns = [(name, kind, own.get(name)) for name, kind in types.items()]


def _checked(options: Options) -> Options:
    """Refuse bad values, and give each value one spelling."""

    def refuse(name: str, needed: str) -> CorpusError:
        return CorpusError(Parameter(name), f" must be {needed}, not {getattr(options, name)!r}.")

    if options.format not in (None, *READERS):
        raise refuse("format", f"one of {list(READERS)}")
    if not isinstance(options.skip_rows, int) or options.skip_rows < 0:
        raise refuse("skip_rows", "0 or more")
    try:
        "".encode(codecs.lookup(options.encoding).name)
    except LookupError:
        raise refuse("encoding", "a text encoding that Python knows") from None
    delimiter = options.delimiter or ("\t" if options.format == "tsv" else None)
    delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
        raise refuse("delimiter", "one ASCII character or 'tab'")
    if options.label_separator == "":
        raise refuse("label_separator", "at least one character")
    if options.backslash_escapes and options.quotes is False:
        both = Parameter("backslash_escapes", True), " and ", Parameter("quotes", False)
        raise CorpusError("Pass only one of ", *both, ".")
    text, label = _columns(options.text, "text"), _columns(options.label, "label")
    if options.label_separator and isinstance(label, tuple):
        advice = "so leave ", Parameter("label_separator"), " out."
        raise CorpusError("Several ", Parameter("label"), " columns hold 0 or 1, ", *advice)
    keep = options.keep
    keep = keep if isinstance(keep, bool) else (keep,) if isinstance(keep, Name) else tuple(keep)
    return replace(options, delimiter=delimiter, text=text, label=label, keep=keep or False)


def _columns(given: Names | None, role: str) -> Name | tuple[Name, ...] | None:
    """A tuple only if there are several."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return given
    if not (names := tuple(dict.fromkeys(given))):
        raise CorpusError(Parameter(role), " must name at least one column.")
    return names if len(names) > 1 else names[0]
