"""A corpus: files that can be read again and again, a batch at a time."""

import codecs
import os
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fastbow.corpus import paths as path_reading
from fastbow.corpus.chunks import CheckedChunk, checked_chunks, joined_labels
from fastbow.corpus.formats import READERS
from fastbow.corpus.formats.source import CorpusError, Options, Source
from fastbow.corpus.summary import ReadSummary
from fastbow.storage.atomic import StrPath

_PREFETCHED_CHUNKS = 4


class Batch(NamedTuple):
    """Consecutive records, as pyarrow arrays. ``labels`` and ``ids`` are None if there are none.

    >>> batch = next(read("examples/reviews.csv").batches())
    >>> len(batch.texts), batch.labels[0].as_py(), batch.ids
    (120, 'positive', None)
    """

    texts: Any
    labels: Any
    ids: Any


class Corpus:
    """What :func:`read` returns. Iterating it gives the texts, so any vectorizer takes it.

    >>> corpus = read("examples/reviews.csv")
    >>> len(list(corpus)), corpus.labels()[0], [len(batch.texts) for batch in corpus.batches()]
    (120, 'positive', [120])
    """

    def __init__(self, sources: list[Source], *_: Any, **__: Any) -> None:
        # Any arguments are accepted, so that a call meant for `read` gets this advice.
        if not isinstance(sources, list) or not all(isinstance(s, Source) for s in sources):
            raise TypeError('To open files, use corpus.read, as in corpus.read("reviews.csv").')
        self._sources = sources
        #: How many bad records the last whole reading skipped.
        self.skipped = 0
        self._warned: set[str] = set()
        # These temporary files hold what came from standard input or a pipe.
        self._spooled: list[str] = []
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
        """Read each record's label or, if any record has several, each record's list of them."""
        require_labels(self)
        return joined_labels(batch.labels for batch in self.batches())

    def __arrow_columns__(self) -> Iterator[Any]:
        """Give fastbow's vectorizers the texts without making Python strings."""
        return (batch.texts for batch in self.batches())


def sources_of(corpus: Corpus) -> list[Source]:
    return corpus._sources


def copies_of(corpus: Corpus) -> list[str]:
    """Return the temporary files that hold what came from standard input or a pipe."""
    return corpus._spooled


def read_chunks(
    sources: Iterable[Source], on_read: Callable[[ReadSummary], None], first_partition: int = 0
) -> Iterator[CheckedChunk]:
    """Yield the chunks of the sources, while another thread reads the next few."""
    chunks = chain.from_iterable(map(checked_chunks, sources, count(first_partition)))
    reader = ThreadPoolExecutor(1, "fastbow-reader")
    try:
        coming = deque(reader.submit(next, chunks, None) for _ in range(_PREFETCHED_CHUNKS))
        while (chunk := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, chunks, None))
            on_read(ReadSummary.of(chunk))
            yield chunk
    finally:
        reader.shutdown(cancel_futures=True)


def finish_reading(corpus: Corpus, summary: ReadSummary) -> None:
    """Record a whole pass over the corpus, and give the warnings that no earlier pass gave."""
    corpus.skipped = summary.skipped
    for message in summary.warnings():
        if message not in corpus._warned:
            corpus._warned.add(message)
            warnings.warn(message, stacklevel=2)


def parts_of(corpus: Corpus) -> Iterator[CheckedChunk]:
    """Read the whole corpus. Unlike a batch, a chunk tells where each record came from."""
    summary = ReadSummary()
    yield from read_chunks(corpus._sources, summary.merge)
    finish_reading(corpus, summary)


def require_labels(corpus: Corpus) -> None:
    for source in corpus._sources:
        if source.lacks_labels or source.options.label is False:
            raise CorpusError(source.lacks_labels or "The corpus was read with label=False.")


def read(
    paths: StrPath | Iterable[StrPath],
    text: str | int | None = None,
    label: str | int | Literal[False] | None = None,
    *,
    id: str | int | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    skip_rows: int = 0,
    header: bool = True,
    quotes: bool | None = None,
    skip_bad: bool = False,
) -> Corpus:
    """Open files of texts. Only their first lines are read until the corpus is iterated.

    Parameters
    ----------
    paths : path or list of paths
        Files, globs, folders with a folder for each class, or ``"-"`` for standard input.
        Files may be compressed with gzip or zstd.
    text, label, id : str or int, default=None
        Columns, by name or, without a header, by number from 1. The defaults are those named
        "text" and "label" in any letter case. With ``label=False``, no labels are read.
    format : {"csv", "tsv", "jsonl", "parquet", "lines", "fasttext"}, default=None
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
        Whether quotes enclose cells. ``None`` is True, except in a TSV whose quotes do not pair.
    skip_bad : bool, default=False
        Whether to leave out bad records, counting them in ``skipped``, and not to raise.

    Examples
    --------
    >>> from fastbow import TextClassifier
    >>> corpus = read("examples/reviews.csv")
    >>> TextClassifier().fit(corpus, corpus.labels()).predict(["It broke in a week"]).tolist()
    ['negative']
    """
    options = _checked(
        Options(text, label, id, format, encoding, delimiter, skip_rows, header, quotes, skip_bad)
    )
    names = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not names or names.count("-") > 1:
        raise ValueError("Give at least one path, and standard input at most once.")
    corpus = Corpus([])
    corpus._folders = [name for name in map(os.path.expanduser, names) if os.path.isdir(name)]

    def delete_in_the_end(path: str) -> None:
        corpus._spooled.append(os.path.abspath(path))
        weakref.finalize(corpus, _delete, path, os.getpid())

    for name in names:
        corpus._sources += path_reading.sources(name, options, delete_in_the_end)
    return corpus


def _delete(path: str, owner: int) -> None:
    if os.getpid() == owner:
        Path(path).unlink(missing_ok=True)


def _checked(options: Options) -> Options:
    if options.format not in (None, *READERS):
        raise ValueError(f"format must be one of {list(READERS)}, not {options.format!r}.")
    if not isinstance(options.skip_rows, int) or options.skip_rows < 0:
        raise ValueError(f"skip_rows must be 0 or more, not {options.skip_rows!r}.")
    try:
        codecs.lookup(options.encoding)
        "".encode(options.encoding)
    except LookupError:
        raise CorpusError(f"{options.encoding!r} is no text encoding: see --encoding.") from None
    delimiter = options.delimiter or ("\t" if options.format == "tsv" else None)
    delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
        raise CorpusError(
            f"The --delimiter must be one ASCII character or 'tab', not {delimiter!r}."
        )
    return replace(options, delimiter=delimiter)
