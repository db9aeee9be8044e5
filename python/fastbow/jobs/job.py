"""A job: the data to go through, and the executor that runs tasks on it."""

import errno
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from fastbow.core.types import Attributes
from fastbow.corpus.chunks import ReadSummary
from fastbow.corpus.formats.source import Source, listed
from fastbow.corpus.formats.text import FastText
from fastbow.corpus.labels import merged_note, refuse_quantities, respelled, respellings
from fastbow.corpus.paths import Folder
from fastbow.corpus.reading import (
    Corpus,
    copies_of,
    finish_reading,
    read_chunks,
    require_labels,
    sources_of,
)
from fastbow.errors import Parameter, ParameterError
from fastbow.jobs.executor import LocalExecutor, OnRead, Parts, T, Work
from fastbow.storage.atomic import remove_abandoned_copies
from fastbow.storage.locations import StrPath
from fastbow.text_model.term_statistics import add_batch

if TYPE_CHECKING:
    from dask.typing import DaskCollection
    from distributed import Client

    from fastbow.jobs.dask_executor import DaskExecutor

_LABELS = Parameter("labels", ...)

Shared = TypeVar("Shared")
#: A task takes a value that all partitions share, such as a model, and some parts.
Task = Callable[[Shared, Parts], Iterable[T]]
Merge = Callable[[Sequence[T]], T]


class Job:
    """Runs tasks over a corpus or a Dask collection, here or on ``client``'s cluster.

    ``view`` may replace each source of a corpus, to change how its labels are read.
    """

    def __init__(
        self,
        data: "Corpus | DaskCollection",
        labels: "DaskCollection | None",
        client: "Client | None",
        progress: bool,
        view: Callable[[Source], Source] = lambda source: source,
        temp_dir: StrPath | None = None,
    ) -> None:
        self.collections: list[DaskCollection] = []
        if isinstance(data, Corpus):
            if labels is not None:
                raise ParameterError("Leave ", _LABELS, " out, as a corpus has its own.")
            if client is not None and copies_of(data):
                raise ValueError("Workers cannot read standard input or a pipe. Save it to a file.")
            self.corpus = data
            sources = list(map(copy, sources_of(data)))
            for source in sources:
                source.blank_labels = "left out"
            partitions = [p for source in sources for p in view(source).partitions()]
        elif hasattr(data, "__dask_graph__"):
            from fastbow.jobs.dask_executor import current_client, delayed_partitions

            self.corpus, self.collections = Corpus([]), [data] if labels is None else [data, labels]
            partitions, client = delayed_partitions(self.collections), client or current_client()
        else:
            raise ValueError(
                "A job takes what corpus.read returns, a Dask bag or a column of a Dask dataframe, "
                f"not a {type(data).__name__}."
            )
        if temp_dir is not None and client is not None:
            fault = "On a cluster, Dask keeps the counts with its workers. Leave "
            raise ParameterError(fault, Parameter("temp_dir"), " out.")
        if temp_dir is not None and not os.path.isdir(temp_dir):
            raise NotADirectoryError(errno.ENOTDIR, "There is no such folder", os.fspath(temp_dir))
        self.temp_dir = os.fspath(temp_dir or tempfile.gettempdir())
        remove_abandoned_copies(self.temp_dir)
        self.client, self.shows_progress, self._reads_files = client, progress, True
        self._size = None if self.collections else sum(p.size for p in partitions)
        self._steps: tuple[Callable[[Parts], Parts], ...] = ()
        self._on_read: Callable[[ReadSummary], None] = _warn_of_spellings
        self._executor: LocalExecutor | DaskExecutor
        if client is None:
            self._executor = LocalExecutor(partial(read_chunks, partitions), temp_dir)
        else:
            from fastbow.jobs import dask_executor

            self._executor = dask_executor.DaskExecutor.on(partitions, client)
        #: How many partitions the data has.
        self.partitions = len(getattr(self._executor, "partitions", partitions))

    def require_labels(self) -> None:
        if len(self.collections) == 1:
            raise ParameterError("A Dask collection needs ", _LABELS, " in the same partitions.")
        require_labels(self.corpus)

    def with_classes(self, work: Callable[["Job"], T], known: Sequence[object] = ()) -> T:
        """Do ``work`` on a job in which each class has one spelling, unless it is ``known``.

        The commonest spellings are known only once all is read, so if there are others, the work
        starts again. Without known classes, the labels must not be a quantity.
        """
        self.require_labels()

        def check(summary: ReadSummary) -> None:
            for source in () if known or summary.has_label_lists else sources_of(self.corpus)[:1]:
                # Only a table's column can be chosen by mistake.
                if not (source.options.numeric_labels or isinstance(source, Folder | FastText)):
                    column = "".join(source.names[at] for at in source.places("label"))
                    refuse_quantities(summary.labels, summary.labelled_file, column)
            if classes := respellings(summary.labels, known):
                raise _SpelledApartError(classes)

        job = copy(self)
        job._on_read = check
        try:
            return work(job)
        except _SpelledApartError as found:
            classes = found.args[0]
        warnings.warn(merged_note(classes), stacklevel=3)
        job._on_read = lambda _: None
        return work(job.through(partial(_respelled, classes)))

    def through(self, step: Callable[[Parts], Parts]) -> "Job":
        """Return a job whose tasks see what ``step`` makes of the parts."""
        job = copy(self)
        job._steps = (*self._steps, step)
        return job

    def results(self, title: str | None, task: Task[Shared, T], shared: Shared) -> Iterator[T]:
        """Yield the task's results in the order of the records. With no title there is no bar."""
        with self._reading(title) as on_read:
            yield from self._executor.map(self._work(task, shared), on_read)

    def parts(self, title: str | None) -> Parts:
        """Yield the parts themselves."""
        return self.results(title, lambda _, parts: parts, None)

    def total(self, title: str, task: Task[Shared, T], shared: Shared, merge: Merge[T]) -> T | None:
        """Return the task's results merged into one, or None if there are none."""
        with self._reading(title) as on_read:
            return self._executor.reduce(self._work(task, shared), on_read, partial(_merged, merge))

    def total_in_place(self, task: Task[Shared, T], shared: Shared, merge: Merge[T]) -> T | None:
        """A quicker `total` for a job over a spool, which may merge the results in any order."""
        return self._executor.reduce_in_place(self._work(task, shared), partial(_merged, merge))

    @contextmanager
    def spooled(
        self, title: str, task: Task[Shared, tuple[object, T]], shared: Shared, merge: Merge[T]
    ) -> Iterator[tuple["Job", T | None]]:
        """Like `total`, but with each result the task gives a part for later passes.

        For the block, this gives a job over those parts, and the merged results.
        """
        job, work = copy(self), self._work(task, shared)
        job._steps, job._reads_files = (), False
        with ExitStack() as stack:
            with self._reading(title) as on_read:
                spool: Any = self._executor.spool(work, on_read, partial(_merged, merge))
                job._executor, total = stack.enter_context(spool)
            yield job, total

    @contextmanager
    def amended(self, task: Task[Shared, Attributes], shared: Shared) -> Iterator["Job"]:
        """On a job from `spooled`, the task gives new values for some fields of each part.

        For the block, this gives the job to use instead, whose parts have those values.
        """
        job = copy(self)
        amending: Any = self._executor.amended(partial(task, shared))
        with amending as job._executor:
            yield job

    def _work(self, task: Task[Shared, T], shared: Shared) -> Work[T]:
        return partial(_run, self._steps, partial(task, shared))

    @contextmanager
    def _reading(self, title: str | None) -> Iterator[OnRead]:
        """Follow one pass over the data: show its progress, and give its warnings at the end."""
        total, start, bar = ReadSummary(), time.monotonic(), None

        def on_read(summary: ReadSummary) -> None:
            total.merge(summary)
            if bar is not None:
                speed = total.size / 1e6 / max(time.monotonic() - start, 1e-3)
                bar.set_postfix_str(f"{total.documents:,} documents, {speed:.0f} MB/s", False)
                bar.update(min(summary.size, (bar.total or total.size) - bar.n))

        if self.shows_progress and title:
            from tqdm.auto import tqdm

            form = "{l_bar}{bar}| {remaining} left{postfix}" if self._size else "{desc}{postfix}"
            bar = tqdm(desc=title, total=self._size, bar_format=form, file=sys.stderr)
        with nullcontext() if bar is None else bar:
            yield on_read
            if bar is not None and bar.total:
                bar.update(bar.total - bar.n)
        if self._reads_files:
            finish_reading(self.corpus, total)
            self._on_read(total)


class _SpelledApartError(Exception):
    """Its argument has the class of each label that is to be spelled in another way."""


def _respelled(classes: dict[str, str], parts: Parts) -> Parts:
    return (replace(part, labels=respelled(part.labels, classes)) for part in parts)


def _warn_of_spellings(summary: ReadSummary) -> None:
    if alike := list(respellings(summary.labels)):
        doubt = f"Labels are copied as they are, though {listed(alike)} seem to be misspelt."
        warnings.warn(doubt, stacklevel=2)


def _run(steps: Iterable[Callable[[Parts], Parts]], work: Work[T], parts: Parts) -> Iterable[T]:
    for step in steps:
        parts = step(parts)
    return work(parts)


def _merged(merge: Merge[Any], results: Iterable[T | None]) -> T | None:
    """A result that has a ``size``, such as a vocabulary, waits for others of a similar size."""
    pending: tuple[Any, ...] = ()
    for result in results:
        if hasattr(result, "size"):
            pending = add_batch(pending, result, merge)
        elif result is not None:
            pending = (merge([*pending, result]),)
    return merge(pending) if pending else None
