"""The first call in a new process: its time, and the memory that it adds at its peak."""

import gc
import subprocess
import sys
import time
from pathlib import Path

from benches.cases import CASES


def first_call(case, contender):
    """Seconds and megabytes, or None twice where the system has no resettable high-water mark."""
    if sys.platform != "linux":
        return None, None
    command = [sys.executable, "-m", "benches.first_call", str(CASES.index(case)), contender]
    root = Path(__file__).parent.parent
    return tuple(map(float, subprocess.check_output(command, cwd=root).split()))


def _high_water_mark():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


if __name__ == "__main__":
    call = CASES[int(sys.argv[1])].call(sys.argv[2])
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _high_water_mark(), time.perf_counter()
    call()
    print(time.perf_counter() - start, _high_water_mark() - before)
