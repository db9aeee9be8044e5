"""A job: the data to go through, and the executor that runs tasks on it."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial
from typing import Any

from fastbow.corpus.formats.source import Source
from fastbow.corpus.jobs.executor import Executor, OnRead, Parts, T, Task
from fastbow.corpus.jobs.local_executor import LocalExecutor
from fastbow.corpus.reading import Corpus, copies_of, finish_reading, require_labels, sources_of
from fastbow.corpus.summary import ReadSummary
from fastbow.state.batches import S, add_batch

__all__ = ["Job", "Parts"]


class Job:
    """``view`` may replace each source of a corpus, to change how its labels are read."""

    def __init__(
        self,
        data: Any,
        labels: Any,
        client: Any,
        progress: bool,
        view: Callable[[Source], Source] = lambda source: source,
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
            from fastbow.corpus.jobs.dask_executor import current_client, delayed_partitions

            self.corpus, self.collections = Corpus([]), [data, labels][: 1 + (labels is not None)]
            partitions, client = delayed_partitions(self.collections), client or current_client()
        else:
            raise ValueError(
                "A job takes what corpus.read returns, a Dask bag or a column of a Dask dataframe, "
                f"not a {type(data).__name__}."
            )
        self.client, self._progress = client, progress
        self._size = None if self.collections else sum(p.size for p in partitions)
        self._select: Callable[[Parts], Parts] = iter
        self._executor: Executor = LocalExecutor(partitions)
        if client is not None:
            from fastbow.corpus.jobs.dask_executor import DaskExecutor

            self._executor = DaskExecutor(partitions, client)

    def require_labels(self) -> None:
        if len(self.collections) == 1:
            raise ValueError("Pass the labels of a Dask collection as labels=.")
        require_labels(self.corpus)

    def only(self, select: Callable[[Parts], Parts]) -> "Job":
        """Return a job whose tasks see only the records that ``select`` lets through."""
        job = copy(self)
        job._select = select
        return job

    def results(self, title: str, task: Task[T], shared: Any) -> Iterator[T]:
        """Yield the task's results in the order of the records."""
        with self._reading(title) as on_read:
            yield from self._executor.map(partial(_selected, task, self._select), shared, on_read)

    def total(
        self, title: str, task: Task[S], shared: Any, merge: Callable[[Sequence[S]], S]
    ) -> S | None:
        """Return the task's results merged into one, or None if there are none."""
        task = partial(_selected, task, self._select)
        with self._reading(title) as on_read:
            return self._executor.reduce(task, shared, on_read, partial(_combined, merge))

    @contextmanager
    def _reading(self, title: str) -> Iterator[OnRead]:
        """Follow one pass over the data: show its progress, and give its warnings at the end."""
        total, start, bar = ReadSummary(), time.monotonic(), None

        def on_read(summary: ReadSummary) -> None:
            total.merge(summary)
            if bar is not None:
                speed = total.size / 1e6 / max(time.monotonic() - start, 1e-3)
                bar.set_postfix_str(f"{total.documents:,} documents, {speed:.0f} MB/s", False)
                bar.update(min(summary.size, (bar.total or total.size) - bar.n))

        with ExitStack() as stack:
            if self._progress:
                from tqdm.auto import tqdm

                form = (
                    "{l_bar}{bar}| {remaining} left{postfix}" if self._size else "{desc}{postfix}"
                )
                bar = tqdm(desc=title, total=self._size, bar_format=form, file=sys.stderr)
                stack.enter_context(bar)
            yield on_read
            if bar is not None and bar.total:
                bar.update(bar.total - bar.n)
        finish_reading(self.corpus, total)


def _selected(task: Task[T], select: Any, shared: Any, parts: Parts) -> Iterable[T]:
    return task(shared, select(parts))


def _combined(merge: Callable[[Sequence[S]], S], results: Iterable[S | None]) -> S | None:
    pending: tuple[S, ...] = ()
    for result in results:
        pending = pending if result is None else add_batch(pending, result, merge)
    return merge(pending) if pending else None
