"""Working ahead on other threads, while results still come in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, cycle, islice
from threading import get_ident
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    pool, owner = ThreadPoolExecutor(threads, "fastbow"), get_ident()
    try:
        yield pool
    finally:
        # The garbage collector may close an abandoned generator on any thread, even on one that
        # holds a lock which joining needs. So only the thread that started the pool waits for it.
        pool.shutdown(wait=get_ident() == owner, cancel_futures=True)


def mapped(function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R]:
    """Like ``map``, but that many calls go on while the next item is made. With 0, none does."""
    if not threads:
        yield from map(function, items)
        return
    with _pool(threads) as pool:
        running, remaining = deque[Future[R]](), iter(items)
        while True:
            try:
                running.append(pool.submit(function, next(remaining)))
            except Exception as error:
                # An earlier item's result or error comes first.
                yield from (future.result() for future in running)
                if isinstance(error, StopIteration):
                    return
                raise
            if len(running) > threads:
                yield running.popleft().result()


def chained(streams: Sequence[Iterator[T]], threads: int, depth: int) -> Generator[T]:
    """Like ``chain``. The threads take the streams in turns, and each stays ``depth`` ahead.

    No item may be None, which marks the end of a stream.
    """
    with ExitStack() as stack:
        lanes = []
        for first in range(threads):
            items = chain.from_iterable(chain(own, [None]) for own in streams[first::threads])
            pool, step = stack.enter_context(_pool(1)), partial(next, items, None)
            lanes.append((pool, step, deque(pool.submit(step) for _ in range(depth))))
        for pool, step, coming in islice(cycle(lanes), len(streams)):
            while (item := coming.popleft().result()) is not None:
                coming.append(pool.submit(step))
                yield item
            coming.append(pool.submit(step))
