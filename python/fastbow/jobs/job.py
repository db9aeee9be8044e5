"""A job: the data to go through, and the executor that runs tasks on it."""

import errno
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial
from typing import Any

from fastbow.core.batches import S, add_batch
from fastbow.corpus.chunks import ReadSummary
from fastbow.corpus.formats.source import Source
from fastbow.corpus.reading import (
    Corpus,
    copies_of,
    finish_reading,
    read_chunks,
    require_labels,
    sources_of,
)
from fastbow.jobs.executor import Executor, LocalExecutor, OnRead, Parts, T, Task
from fastbow.storage.atomic import remove_abandoned_copies
from fastbow.storage.locations import StrPath


class Job:
    """Runs tasks over a corpus or a Dask collection, here or on ``client``'s cluster.

    ``view`` may replace each source of a corpus, to change how its labels are read.
    """

    def __init__(
        self,
        data: Any,
        labels: Any,
        client: Any,
        progress: bool,
        view: Callable[[Source], Source] = lambda source: source,
        temp_dir: StrPath | None = None,
    ) -> None:
        self.collections: list[Any] = []
        if isinstance(data, Corpus):
            if labels is not None:
                raise ValueError("A corpus has its own labels, so leave labels= out.")
            if client is not None and copies_of(data):
                raise ValueError("Workers cannot read standard input or a pipe. Save it to a file.")
            self.corpus = data
            partitions = [p for source in sources_of(data) for p in view(source).partitions()]
        elif hasattr(data, "__dask_graph__"):
            from fastbow.jobs.dask_executor import current_client, delayed_partitions

            self.corpus, self.collections = Corpus([]), [data, labels][: 1 + (labels is not None)]
            partitions, client = delayed_partitions(self.collections), client or current_client()
        else:
            raise ValueError(
                "A job takes what corpus.read returns, a Dask bag or a column of a Dask dataframe, "
                f"not a {type(data).__name__}."
            )
        self.client, self.shows_progress, self._reads_files = client, progress, True
        self._size = None if self.collections else sum(p.size for p in partitions)
        self._steps: tuple[Callable[[Parts], Parts], ...] = ()
        self._executor: Executor = LocalExecutor(partial(read_chunks, partitions), temp_dir)
        if temp_dir is not None and client is not None:
            raise ValueError(
                "On a cluster, Dask keeps the counts, in each worker's --local-directory if its "
                "memory is full. Leave --temp-dir (temp_dir) out."
            )
        if temp_dir is not None and not os.path.isdir(temp_dir):
            raise NotADirectoryError(errno.ENOTDIR, "There is no such folder", os.fspath(temp_dir))
        remove_abandoned_copies(temp_dir or tempfile.gettempdir())
        if client is not None:
            from fastbow.jobs.dask_executor import DaskExecutor

            self._executor = DaskExecutor.on(partitions, client)
        #: How many partitions the data has.
        self.partitions = len(getattr(self._executor, "partitions", partitions))

    def require_labels(self) -> None:
        if len(self.collections) == 1:
            raise ValueError("Pass the labels of a Dask collection as labels=.")
        require_labels(self.corpus)

    def through(self, step: Callable[[Parts], Parts]) -> "Job":
        """Return a job whose tasks see what ``step`` makes of the parts."""
        job = copy(self)
        job._steps = (*self._steps, step)
        return job

    def results(self, title: str | None, task: Task[T], shared: Any) -> Iterator[T]:
        """Yield the task's results in the order of the records. With no title there is no bar."""
        with self._reading(title) as on_read:
            yield from self._executor.map(partial(_run, task), (self._steps, shared), on_read)

    def parts(self, title: str | None) -> Parts:
        """Yield the parts themselves."""
        return self.results(title, lambda _, parts: parts, None)

    def total(
        self, title: str, task: Task[S], shared: Any, merge: Callable[[Sequence[S]], S]
    ) -> S | None:
        """Return the task's results merged into one, or None if there are none."""
        with self._reading(title) as on_read:
            arguments = (self._steps, shared), on_read, partial(_combined, merge)
            return self._executor.reduce(partial(_run, task), *arguments)

    @contextmanager
    def spooled(
        self, title: str, task: Task[tuple[Any, S]], shared: Any, merge: Callable[[Sequence[S]], S]
    ) -> Iterator[tuple["Job", S | None]]:
        """Like `total`, but with each result the task gives a part for later passes.

        For the block, this gives a job over those parts, and the merged results.
        """
        job = copy(self)
        job._steps, job._reads_files = (), False
        with ExitStack() as stack:
            with self._reading(title) as on_read:
                arguments = (self._steps, shared), on_read, partial(_combined, merge)
                spool = self._executor.spool(partial(_run, task), *arguments)
                job._executor, total = stack.enter_context(spool)
            yield job, total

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

        with ExitStack() as stack:
            if self.shows_progress and title:
                from tqdm.auto import tqdm

                form = (
                    "{l_bar}{bar}| {remaining} left{postfix}" if self._size else "{desc}{postfix}"
                )
                bar = tqdm(desc=title, total=self._size, bar_format=form, file=sys.stderr)
                stack.enter_context(bar)
            yield on_read
            if bar is not None and bar.total:
                bar.update(bar.total - bar.n)
        if self._reads_files:
            finish_reading(self.corpus, total)


def _run(task: Task[T], steps_and_shared: tuple[Any, Any], parts: Parts) -> Iterable[T]:
    steps, shared = steps_and_shared
    for step in steps:
        parts = step(parts)
    return task(shared, parts)


def _combined(merge: Callable[[Sequence[S]], S], results: Iterable[S | None]) -> S | None:
    pending: tuple[S, ...] = ()
    for result in results:
        pending = pending if result is None else add_batch(pending, result, merge)
    return merge(pending) if pending else None
