"""Running a job on a Dask cluster, which does the scheduling and the retries."""

import math
import pickle
import platform
import sys
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib import metadata
from itertools import chain, groupby
from operator import call, itemgetter
from typing import Any, Self
from uuid import uuid4

import cloudpickle
import dask
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow.core.types import Array, Attributes
from fastbow.corpus.chunks import ReadSummary
from fastbow.corpus.formats.blocks import TextFile
from fastbow.corpus.formats.source import CHUNK_SIZE, Chunk, CorpusError, Options, Source
from fastbow.corpus.reading import read_chunks
from fastbow.jobs.executor import Combine, OnRead, T, Work, keeping_parts

_FAN_IN = 4
# The bytes of files that one task reads, unless a thread would then get too few tasks.
_BUNDLE_SIZE, _FEWEST_BUNDLES = 16 * CHUNK_SIZE, 2
_TASKS_PER_THREAD = 3
_PRINTED_LIST = r"""(?s)^(?:[\[({](?:['"].*['"],?)?[\])}]|\[[-\d, ]+\]|set\(\))$"""
_REQUIRED = ("fastbow", "scikit-learn")
# These matter only if they are used, and then a missing one gives an error of its own.
_OPTIONAL = ("PyStemmer", "simplemma")

delayed: Any = partial(vars(dask)["delayed"], pure=False)


def current_client() -> Any:
    """Return the client that Dask itself would use, so that partitions stay on its workers."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_client()


def delayed_partitions(collections: list[Any]) -> list[Any]:
    """Return a delayed source for each partition of the texts and, if given, the labels."""
    for collection in collections:
        if not hasattr(collection, "npartitions") or getattr(collection, "ndim", 1) != 1:
            kind = type(collection).__name__
            raise ValueError(f"Expected a Dask bag or one column of a dataframe, not a {kind}.")
    if len({collection.npartitions for collection in collections}) > 1:
        raise ValueError("The texts and the labels must have the same partitions.")
    # If Dask optimized two columns separately, their rows might no longer line up.
    is_alone = len(collections) == 1
    parts = zip(*(each.to_delayed(optimize_graph=is_alone) for each in collections), strict=True)
    return [delayed(Partition)(number, *columns) for number, columns in enumerate(parts)]


@dataclass(frozen=True)
class DaskExecutor:
    """Like `LocalExecutor`, but a worker reads each partition and does the work on it alone."""

    #: Each is a source, a delayed one, or the future of an earlier call that kept its parts.
    partitions: list[Any]
    client: Any

    @classmethod
    def on(cls, sources: list[Source], client: Any) -> Self:
        """Refuse workers with other versions, and split large text files."""
        check_workers(client)

        def run(function: Callable[..., T], values: Iterable[object]) -> list[T]:
            return client.gather(client.map(function, values, pure=False))

        parts = (s.split(run) if isinstance(s, TextFile) else [s] for s in sources)
        return cls(list(chain.from_iterable(parts)), client)

    def map(self, work: Work[T], on_read: OnRead) -> Iterator[T]:
        """Only a few partitions run at once, so that unread results do not fill the memory."""
        with self._calls(work, lambda _, results: list(results), self.partitions) as calls:
            waiting, running = deque(calls), deque[Any]()
            try:
                while waiting or running:
                    threads = max(sum(self.client.nthreads().values()), 1)
                    room = min(_TASKS_PER_THREAD * threads - len(running), len(waiting))
                    running += self.client.compute([waiting.popleft() for _ in range(room)])
                    results, summary, _ = running[0].result()
                    running.popleft()
                    on_read(summary)
                    yield from results
            finally:
                self.client.cancel(list(running))

    def reduce(self, work: Work[T], on_read: OnRead, combine: Combine[T]) -> T | None:
        """The workers combine the results in a tree, and only its root is sent back."""
        with self._calls(work, lambda _, results: combine(results), self._bundles()) as calls:
            return self._combined(calls, on_read, combine)

    def reduce_in_place(self, work: Work[T], combine: Combine[T]) -> T | None:
        """Each worker goes through the parts that it keeps, and sends back one result."""
        holders, kept = self.client.who_has(self.partitions), defaultdict[Any, list[Any]](list)
        for future in self.partitions:
            # A partition that is being made again has no holder yet.
            kept[min(holders.get(future.key) or [None]) or future.key].append(future)
        submit, totals = partial(self.client.submit, call, pure=False), []
        with self._sent(partial(_on_kept, work, combine)) as sent, self._sent(combine) as joins:
            for own in kept.values():
                # A task needs all its inputs in memory at once, so it gets only a few.
                groups = (own[at : at + _FAN_IN] for at in range(0, len(own), _FAN_IN))
                parts = [submit(sent, *group) for group in groups]
                totals.append(submit(joins, parts) if len(parts) > 1 else parts[0])
            try:
                return combine(self.client.gather(totals))
            finally:
                self.client.cancel(totals)

    @contextmanager
    def spool(
        self, work: Work[tuple[object, T]], on_read: OnRead, combine: Combine[T]
    ) -> Iterator[tuple[Self, T | None]]:
        """The parts stay with the workers. Dask spills them to disk, and remakes any it loses."""
        with self._calls(work, partial(keeping_parts, combine=combine), self._bundles()) as calls:
            futures = self.client.compute(calls)
            try:
                yield type(self)(futures, self.client), self._combined(futures, on_read, combine)
            finally:
                self.client.cancel(futures)

    @contextmanager
    def amended(self, work: Work[Attributes]) -> Iterator[Self]:
        """The new parts take the place of the old ones, whose arrays they share."""
        with self._sent(partial(_amended, work)) as sent:
            futures = self.client.compute([_call("amend", sent, old) for old in self.partitions])
        for old in self.partitions:
            old.release()
        try:
            yield type(self)(futures, self.client)
        finally:
            self.client.cancel(futures)

    def _bundles(self) -> list[Any]:
        """Runs of sources, as many for each thread. Every task costs a vocabulary in every pass."""
        sources, threads = self.partitions, sum(self.client.nthreads().values())
        if not threads or not all(isinstance(source, Source) for source in sources):
            return sources
        sizes = np.array([source.size + 1 for source in sources])
        count = threads * max(math.ceil(sizes.sum() / threads / _BUNDLE_SIZE), _FEWEST_BUNDLES)
        numbers = iter((sizes.cumsum() - sizes / 2) * count // sizes.sum())
        return [list(run) for _, run in groupby(sources, lambda _: next(numbers))]

    def _combined(self, calls: list[object], on_read: OnRead, combine: Combine[T]) -> T | None:
        if not calls:
            return None
        level, summaries = ([delayed(itemgetter(at))(each) for each in calls] for at in (0, 1))
        with self._sent(combine) as sent:
            while len(level) > 1:
                starts = range(0, len(level), _FAN_IN)
                level = [_call("combine", sent, level[at : at + _FAN_IN]) for at in starts]
            root, *summaries = self.client.compute([*level, *summaries])
        try:
            for summary in summaries:
                on_read(summary.result())
                if root.status == "error":
                    break
            return root.result()
        finally:
            self.client.cancel([root, *summaries])

    @contextmanager
    def _calls(
        self, work: Work[T], collect: Callable[..., object], inputs: list[Any]
    ) -> Iterator[list[object]]:
        """Each input is a partition, or a list of sources that are to be read as one."""
        with self._sent(partial(_run_on_worker, collect, installed(), work)) as sent:
            calls, at = [], 0
            for given in ([each] if isinstance(each, Source) else each for each in inputs):
                is_run = isinstance(given, list)
                calls.append(_call("work", sent, cloudpickle.dumps(given) if is_run else given, at))
                at += len(given) if is_run else 1
            yield calls

    @contextmanager
    def _sent(self, work: Callable[..., object]) -> Iterator[object]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Dask can run a task again if its worker dies, but would lose scattered data.
            pickled = pickle.dumps(_Sent(cloudpickle.dumps(work)))
            sent = self.client.submit(pickle.loads, pickled, pure=False)
        try:
            yield sent
        finally:
            # The work is only released, since cancelling it would cancel the tasks that use it.
            sent.release()


def _call(name: str, sent: object, *arguments: object) -> Any:
    """The task names nothing of fastbow's, which the scheduler would take a second to import."""
    return delayed(call)(sent, *arguments, dask_key_name=f"{name}-{uuid4().hex}")


@dataclass(frozen=True)
class _Sent:
    """A function that moves between workers as bytes, as Dask would put its arrays at any byte."""

    pickled: bytes

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return _Sent, (self.pickled,)

    @cached_property
    def _work(self) -> Callable[..., object]:
        return pickle.loads(self.pickled)

    def __call__(self, *arguments: object) -> object:
        return self._work(*arguments)


@dataclass(frozen=True)
class _Kept:
    parts: list[object]

    def __reduce__(self) -> tuple[object, tuple[bytes, list[Array]]]:
        buffers = list[pickle.PickleBuffer]()
        pickled = pickle.dumps(self.parts, 5, buffer_callback=buffers.append)
        return self._restored, (pickled, [np.frombuffer(each.raw(), np.uint8) for each in buffers])

    @classmethod
    def _restored(cls, pickled: bytes, buffers: list[Array]) -> Self:
        """Arrays that Dask has moved or spilled start at any byte, which the core refuses."""
        aligned = (each.copy() if each.ctypes.data % 8 else each for each in buffers)
        return cls(pickle.loads(pickled, buffers=aligned))

    def __sizeof__(self) -> int:
        """Dask goes by this to decide when to spill."""
        pickled, buffers = self.__reduce__()[1]
        return len(pickled) + sum(map(len, buffers))


def _on_kept(work: Work[T], combine: Combine[T], *calls: tuple[object, object, _Kept]) -> T | None:
    return combine(work(chain.from_iterable(kept.parts for *_, kept in calls)))


def _run_on_worker(
    collect: Callable[..., object], expected: dict[str, str], work: Work[T], source: Any, at: int
) -> tuple[object, ReadSummary, _Kept]:
    """``collect`` takes a function that keeps a part for later passes, and the work's results."""
    # A worker may have joined since the job began.
    _require_same(expected, installed(), "that joined later")
    if isinstance(source, Source | bytes):
        sources = pickle.loads(source) if isinstance(source, bytes) else [source]
        parts = read_chunks(sources, (summary := ReadSummary()).merge, at)
    else:
        _, read, earlier = source
        parts, summary = iter(earlier.parts), ReadSummary(read.documents, read.size)
    kept = _Kept([])
    return collect(kept.parts.append, work(parts)), summary, kept


def _amended(work: Work[Attributes], earlier: tuple[object, ReadSummary, _Kept]) -> object:
    _, read, kept = earlier
    pairs: Any = zip(kept.parts, work(iter(kept.parts)), strict=True)
    return None, read, _Kept([replace(part, **fields) for part, fields in pairs])


class Partition(Source):
    """A partition of a Dask collection, read like a file."""

    blank_labels = "left out"
    has_typed_labels = True

    def __init__(self, number: int, texts: Any, labels: Any = None) -> None:
        self.name, self.options = f"partition {number}", Options()
        self._texts = self._column(texts, "texts")
        if self._texts.type not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
            raise CorpusError(f"{self.name} holds {self._texts.type}, not text.")
        self._texts = self._texts.cast(pa.large_string())
        self._labels = None if labels is None else self._column(labels, "labels")
        if self._labels is not None and len(self._labels) != len(self._texts):
            counts = f"{len(self._texts):,} texts but {len(self._labels):,} labels"
            raise CorpusError(f"{self.name} has {counts}.")
        are_series = hasattr(texts, "iloc") and hasattr(labels, "iloc")
        if are_series and not texts.index.equals(labels.index):
            raise CorpusError(
                f"The texts and the labels of {self.name} have different indexes. Take both from "
                "one dataframe or, to pair them by position, call reset_index(drop=True) on each."
            )
        self.size = self._texts.nbytes

    def pieces(self) -> Iterator[slice]:
        length = CHUNK_SIZE * len(self._texts) // max(self.size, 1) + 1
        return (slice(first, first + length) for first in range(0, len(self._texts), length))

    def decode(self, piece: slice) -> Chunk:
        texts, labels = self._texts[piece], None if self._labels is None else self._labels[piece]
        return Chunk(texts, labels, None, lambda row: f"row {piece.start + row + 1}", texts.nbytes)

    def _column(self, values: object, role: str) -> pa.Array:
        try:
            column = pa.array(values, from_pandas=True)
        except (pa.ArrowException, UnicodeError) as error:
            raise CorpusError(f"The {role} of {self.name} cannot be read: {error}") from error
        if isinstance(column, pa.ChunkedArray):
            # Over 2 GiB of text comes in chunks, which fit together only with wide offsets.
            column = column.cast(pa.large_string()) if column.type == pa.string() else column
            column = column.combine_chunks()
        if role == "labels" and _holds_printed_lists(column):
            raise CorpusError(
                f"The labels of {self.name} are lists that Dask has turned into text, such as "
                f"{column[0].as_py():.60}. Make the frame under "
                'dask.config.set({"dataframe.convert-string": False}). If each really is one '
                'label, pass them as astype("category").'
            )
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _holds_printed_lists(column: pa.Array) -> bool:
    is_text = column.type in (pa.string(), pa.large_string())
    return is_text and bool(pc.all(pc.match_substring_regex(column, _PRINTED_LIST)).as_py())


@cache
def installed() -> dict[str, str]:
    found = {"Python": _minor(platform.python_version())}
    for name in (*_REQUIRED, *_OPTIONAL):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def check_workers(client: Any) -> None:
    """Only the standard library is called there, as a worker may have no fastbow, or an old one."""
    pythons = client.run(platform.python_version, on_error="ignore")
    found = {worker: {"Python": _minor(version)} for worker, version in pythons.items()}
    for name in (*_REQUIRED, *_OPTIONAL):
        answers = client.run(metadata.version, name, on_error="return")
        for worker in list(found):
            if isinstance(answer := answers.get(worker), str):
                found[worker][name] = answer
            elif not isinstance(answer, metadata.PackageNotFoundError):
                # The worker has gone. One that joins later is checked by its first task.
                del found[worker]
    for worker, theirs in found.items():
        _require_same(installed(), theirs, worker)


def _require_same(ours: dict[str, str], theirs: dict[str, str], worker: str) -> None:
    if differing := [n for n in ours if n in (*_REQUIRED, *theirs) and ours[n] != theirs.get(n)]:
        there = [f"{n} {theirs[n]}" if n in theirs else f"no {n}" for n in differing]
        here = [f"{name} {ours[name]}" for name in differing]
        raise ValueError(
            f"The worker {worker} has {' and '.join(there)}, but the client has "
            f"{' and '.join(here)}. Install the same versions everywhere."
        )


def _minor(version: str) -> str:
    """Python's character tables change only with its minor version."""
    return version.rpartition(".")[0]
