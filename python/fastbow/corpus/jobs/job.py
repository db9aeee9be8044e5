"""The data of a job, and the two ways of going through it: in order, and adding up."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import Any, TypeVar

from fastbow.corpus.batches import LabelWatch, Sifted, ahead, sifted
from fastbow.corpus.formats.folders import Folder
from fastbow.corpus.formats.source import Source
from fastbow.corpus.reading import Corpus, require_labels
from fastbow.engine.sums import S, piled

T = TypeVar("T")
Parts = Iterator[Sifted]
#: From what all pieces share, such as a model, and some records, to results.
Task = Callable[[Any, Parts], Iterable[T]]


@dataclass
class Receipt:
    """What was read, beside what came of it."""

    watch: LabelWatch
    documents: int = 0
    size: int = 0


def without_labels(source: Source) -> Source:
    """For a job with no use for labels, so that no fault in them can stop it."""
    # A folder's labels have no faults, and without them it would have more records.
    if source.lacks_labels or source.options.label is False or isinstance(source, Folder):
        return source
    return type(source)(source.name, source.path, replace(source.options, label=False))


def passing_labels(source: Source) -> Source:
    """For a job that only copies labels: a record may lack one, unless their column was named."""
    source = copy(source)
    source.passes_labels = source.options.label is None
    return source


class Job:
    def __init__(
        self,
        data: Any,
        labels: Any,
        client: Any,
        progress: bool,
        view: Callable[[Source], Source] = lambda source: source,
    ) -> None:
        self.client, self.progress = client, progress
        #: If set, it chooses among the records.
        self.choice: Callable[[Parts], Parts] | None = None
        self.collections: list[Any] = []
        if isinstance(data, Corpus):
            if labels is not None:
                raise ValueError("A corpus has its own labels, so leave labels= out.")
            if client is not None and data._spooled:
                raise ValueError("Workers cannot read standard input or a pipe. Save it to a file.")
            self.corpus = data
            self.pieces: list[Any] = [p for source in data._sources for p in view(source).pieces()]
        elif hasattr(data, "__dask_graph__"):
            from fastbow.corpus.jobs import cluster

            self.corpus, self.collections = Corpus([]), [data, labels][: 1 + (labels is not None)]
            self.pieces = cluster.partitions(self.collections)
            self.client = client or cluster.current_client()
        else:
            raise ValueError(
                "A job takes what corpus.read returns, a Dask bag or a column of a Dask dataframe, "
                f"not a {type(data).__name__}."
            )

    def require_labels(self) -> None:
        if len(self.collections) == 1:
            raise ValueError("Pass the labels of a Dask collection as labels=.")
        require_labels(self.corpus)

    def only(self, choice: Callable[[Parts], Parts]) -> "Job":
        job = copy(self)
        job.choice = choice
        return job

    def results(self, title: str, task: Task[T], shared: Any) -> Iterator[T]:
        """The task's results, in the order of the records."""
        if self.client is None:
            with self._reading(title) as note:
                sources = (p.compute() if self.collections else p for p in self.pieces)
                yield from task(shared, _read(sources, 0, self.choice, note))
            return
        from fastbow.corpus.jobs import cluster

        work = partial(_work, task, list, self.choice)
        with self._reading(title) as note:
            yield from chain.from_iterable(
                cluster.in_order(self.client, work, shared, self.pieces, note)
            )

    def total(
        self, title: str, task: Task[S], shared: Any, merge: Callable[[Sequence[S]], S]
    ) -> S | None:
        """The task's results merged, or None if there are none."""
        add_up = partial(_added_up, merge)
        if self.client is None:
            return add_up(self.results(title, task, shared))
        from fastbow.corpus.jobs import cluster

        work = partial(_work, task, add_up, self.choice)
        with self._reading(title) as note:
            return cluster.in_a_tree(self.client, work, shared, self.pieces, note, add_up)

    @contextmanager
    def _reading(self, title: str) -> Iterator[Callable[[Receipt], None]]:
        total, start, bar = Receipt(LabelWatch()), time.monotonic(), None
        if self.progress:
            from tqdm.auto import tqdm

            size = None if self.collections else sum(piece.size for piece in self.pieces)
            layout = "{l_bar}{bar}| {remaining} left{postfix}" if size else "{desc}{postfix}"
            bar = tqdm(desc=title, total=size, bar_format=layout, file=sys.stderr)

        def note(receipt: Receipt) -> None:
            _add(total, receipt)
            if bar is not None:
                speed = total.size / 1e6 / max(time.monotonic() - start, 1e-3)
                bar.set_postfix_str(f"{total.documents:,} documents, {speed:.0f} MB/s", False)
                bar.update(min(receipt.size, (bar.total or total.size) - bar.n))

        try:
            yield note
            if bar is not None and bar.total:
                bar.update(bar.total - bar.n)
        finally:
            if bar is not None:
                bar.close()
        self.corpus._conclude(total.watch)


def _add(total: Receipt, more: Receipt) -> None:
    total.watch.merge(more.watch)
    total.documents += more.documents
    total.size += more.size


def _read(sources: Iterable[Source], first: int, choice: Any, note: Callable[..., None]) -> Parts:
    def noted() -> Parts:
        for part in ahead(chain.from_iterable(map(sifted, sources, count(first)))):
            receipt = Receipt(LabelWatch(), len(part.texts), part.size)
            receipt.watch.add(part)
            note(receipt)
            yield part

    return noted() if choice is None else choice(noted())


def _work(
    task: Task[Any], finish: Any, choice: Any, shared: Any, source: Source, piece: int
) -> tuple[Any, Receipt]:
    """What a worker does with one piece."""
    receipt = Receipt(LabelWatch())
    return finish(task(shared, _read([source], piece, choice, partial(_add, receipt)))), receipt


def _added_up(merge: Callable[[Sequence[S]], S], results: Iterable[S | None]) -> S | None:
    pile: tuple[S, ...] = ()
    for result in results:
        pile = pile if result is None else piled(pile, result, merge)
    return merge(pile) if pile else None
