"""How many threads a call may use, and lending them to NumPy."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from fastbow.engine import _native

T = TypeVar("T")

MOST_THREADS = 256


def thread_count(n_jobs: Any) -> int:
    """Resolve ``n_jobs``; negative values count back from all cores, as in joblib."""
    if n_jobs is None:
        # joblib sets this in its workers, so that they do not fight over the cores.
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(_cores(), int(limit)) if limit.isdecimal() and int(limit) else _cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    count = int(n_jobs)
    return min(count, MOST_THREADS) if count > 0 else max(_cores() + 1 + count, 1)


def for_each(work: Callable[[T], object], items: Sequence[T], threads: int) -> None:
    """Call ``work`` on every item. The calls overlap wherever NumPy lets go of the GIL."""
    _native.share_out(lambda at: work(items[at]), len(items), threads)


def _cores() -> int:
    return _cores_given(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)


@cache
def _cores_given(affinity: int) -> int:
    """Reading the container's quota is slow, so it is done again only if the affinity changes."""
    return min(_native.available_cores(), MOST_THREADS)
