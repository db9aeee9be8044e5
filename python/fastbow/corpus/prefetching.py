"""Working ahead on other threads, while results still come in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_END = object()


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads, "fastbow")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def mapped(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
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


def chained(streams: Sequence[Iterator[T]], threads: int, depth: int) -> Iterator[T]:
    """Like ``chain``. The threads take the streams in turns, and each stays ``depth`` ahead."""
    with ExitStack() as stack:
        lanes = []
        for first in range(threads):
            items = chain.from_iterable(chain(own, [_END]) for own in streams[first::threads])
            pool = stack.enter_context(_pool(1))
            lanes.append((pool, items, deque(pool.submit(next, items, _END) for _ in range(depth))))
        for number in range(len(streams)):
            pool, items, coming = lanes[number % threads]
            item: Any = None
            while item is not _END:
                item = coming.popleft().result()
                coming.append(pool.submit(next, items, _END))
                if item is not _END:
                    yield item
