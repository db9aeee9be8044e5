"""Handing a job's pieces to Dask, which does the scheduling and the retries."""

import pickle
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from operator import itemgetter
from typing import Any

import cloudpickle
import dask

from fastbow.corpus.jobs.partition import Partition

_FAN_IN = 4
_PIECES_PER_THREAD = 3

delayed: Any = partial(vars(dask)["delayed"], pure=False)


def current_client() -> Any:
    """The client that Dask itself would use, so that no partition is brought here."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_client()


def partitions(collections: list[Any]) -> list[Any]:
    """A delayed source for each partition of the texts and, if given, the labels."""
    for collection in collections:
        if not hasattr(collection, "npartitions") or getattr(collection, "ndim", 1) != 1:
            kind = type(collection).__name__
            raise ValueError(f"Expected a Dask bag or one column of a dataframe, not a {kind}.")
    if len({collection.npartitions for collection in collections}) > 1:
        raise ValueError("The texts and the labels must have the same partitions.")
    # Optimized apart, each column would get a shuffle of its own, or be cut in other places.
    is_alone = len(collections) == 1
    parts = zip(
        *(column.to_delayed(optimize_graph=is_alone) for column in collections), strict=True
    )
    return [delayed(Partition)(number, *columns) for number, columns in enumerate(parts)]


def in_order(
    client: Any, work: Any, shared: Any, pieces: list[Any], note: Callable[[Any], None]
) -> Iterator[Any]:
    """Only a few pieces are under way at once, so that results do not pile up."""
    with _tasks(client, work, shared, pieces) as tasks:
        waiting, running = deque(tasks), deque[Any]()
        try:
            while waiting or running:
                room = _PIECES_PER_THREAD * max(sum(client.nthreads().values()), 1) - len(running)
                started = [waiting.popleft() for _ in range(min(room, len(waiting)))]
                running += client.compute(started)
                result, receipt = running[0].result()
                running.popleft()
                note(receipt)
                yield result
        finally:
            client.cancel(list(running))


def in_a_tree(
    client: Any, work: Any, shared: Any, pieces: list[Any], note: Callable[[Any], None], add: Any
) -> Any:
    if not pieces:
        return None
    with _tasks(client, work, shared, pieces) as tasks:
        level, receipts = ([delayed(itemgetter(at))(task) for task in tasks] for at in (0, 1))
        while len(level) > 1:
            level = [delayed(add)(level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        root, *receipts = client.compute([*level, *receipts])
        try:
            for receipt in receipts:
                note(receipt.result())
                if root.status == "error":
                    break
            return root.result()
        finally:
            client.cancel([root, *receipts])


@contextmanager
def _tasks(client: Any, work: Any, shared: Any, pieces: list[Any]) -> Iterator[list[Any]]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task, it is sent once and outlives any worker. Scattered, it could be lost.
        sent = client.submit(pickle.loads, cloudpickle.dumps(shared), pure=False)
    try:
        yield [delayed(work)(sent, piece, number) for number, piece in enumerate(pieces)]
    finally:
        # Cancelling it would reach the tasks between, which the scheduler does not allow.
        sent.release()
