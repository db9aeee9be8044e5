"""How a call into the core runs: on how many threads, and with what progress bar."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, lru_cache
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import TypeVar

from fastbow.core import native

T = TypeVar("T")

MOST_THREADS = 256
_threadpoolctl_limit = MOST_THREADS


def thread_count(n_jobs: object) -> int:
    """Resolve ``n_jobs``. Negative values count back from all cores, as in joblib."""
    if n_jobs is None:
        return min(_cores(), _environment_limit(), _threadpoolctl_limit)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    count = int(n_jobs)
    return min(count, MOST_THREADS) if count > 0 else max(_cores() + 1 + count, 1)


def for_each(work: Callable[[T], object], items: Sequence[T], threads: int) -> None:
    """Call ``work`` on every item. The calls overlap wherever NumPy releases the GIL."""
    native.parallel_for(lambda at: work(items[at]), len(items), threads)


def _cores() -> int:
    return _cores_given(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)


@cache
def _cores_given(affinity: int) -> int:
    """Reading the container's quota is slow, so it is done again only if the affinity changes."""
    return min(native.available_cores(), MOST_THREADS)


def _environment_limit() -> int:
    """Dask and joblib set this variable in their workers, so that those share the cores."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    has_dask = limit == "1" and "distributed.nanny" in sys.modules
    if not limit.isdecimal() or (has_dask and _is_left_by_dask(os.getpid(), len(os.environ))):
        return MOST_THREADS
    return int(limit) or MOST_THREADS


@lru_cache(1)
def _is_left_by_dask(process: int, variables: int) -> bool:
    """Whether a local Dask cluster set the variable here, only for its workers to inherit.

    Dask never replaces a user's value. It adds its own straight after MALLOC_TRIM_THRESHOLD_, and
    ``os.environ`` keeps that order. The arguments only tell the cache when to look again.
    """
    if sys.modules["multiprocessing"].parent_process():
        return False
    with suppress(OSError), open("/proc/self/environ", "rb") as at_start:
        if b"\0OMP_NUM_THREADS=" in b"\0" + at_start.read():
            return False
    return ("MALLOC_TRIM_THRESHOLD_", "OMP_NUM_THREADS") in pairwise(os.environ)


@cache
def register_with_threadpoolctl() -> None:
    """Make ``threadpoolctl.threadpool_limits`` apply to fastbow, as it does to OpenMP and BLAS."""
    import threadpoolctl

    class Controller(threadpoolctl.LibController):
        user_api = internal_api = "fastbow"
        filename_prefixes = (os.path.basename(native.__file__).lower(),)

        def get_num_threads(self) -> int:
            return min(_cores(), _threadpoolctl_limit)

        def set_num_threads(self, num_threads: int) -> None:
            global _threadpoolctl_limit
            _threadpoolctl_limit = num_threads if 0 < num_threads < _cores() else MOST_THREADS

        def get_version(self) -> None:
            return None

    threadpoolctl.register(Controller)


# scikit-learn imports threadpoolctl. A command that needs neither does not pay for the import.
if "threadpoolctl" in sys.modules:
    register_with_threadpoolctl()


Report = Callable[[int], object]

_SILENT = nullcontext(None)


def progress_bar(
    is_shown: bool, total: int | None, unit: str
) -> AbstractContextManager[Report | None]:
    """Gives a function to call with each number of steps done, or None if no bar is shown."""
    return _shown(total, unit) if is_shown else _SILENT


@contextmanager
def _shown(total: int | None, unit: str) -> Iterator[Report]:
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=unit) as bar:
        yield bar.update


def usable_memory() -> float:
    """The bytes that this process may use: the machine's, or fewer in a container or by a limit."""
    if sys.platform == "win32":
        kilobytes = ctypes.c_ulonglong()
        ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
        return 1024.0 * kilobytes.value
    import resource

    page, status = os.sysconf("SC_PAGE_SIZE"), Path("/proc/self/statm")
    limits = [page * os.sysconf("SC_PHYS_PAGES"), *cgroup_limits(Path("/"))]
    # These limits also count the addresses that libraries have reserved and never use.
    reserved = status.read_text().split() if status.exists() else ["0"] * 6
    for kind, field in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            limits.append(max(limit - page * int(reserved[field]), 0))
    return min(limits)


def cgroup_limits(root: Path) -> Iterator[int]:
    """The limits on the memory of this process's control group, and of those above it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, own = line.split(":", 2)
        # Only the first version of cgroups names its controllers.
        names = ["memory.limit_in_bytes"] if controllers else ["memory.max", "memory.high"]
        for group in (Path(own), *Path(own).parents):
            for name in names:
                with suppress(OSError, ValueError):
                    yield int(Path(root, f"sys/fs/cgroup/{controllers}{group}", name).read_text())
