"""The memory that one call adds at its peak, measured in a process that has made no other."""

import gc
import subprocess
import sys
from pathlib import Path

from benches.cases import CASES


def added_megabytes(case, contender):
    """None where the system has no resettable high-water mark."""
    if sys.platform != "linux":
        return None
    command = [sys.executable, "-m", "benches.memory", str(CASES.index(case)), contender]
    root = Path(__file__).parent.parent
    return float(subprocess.run(command, cwd=root, capture_output=True, check=True).stdout)


def _high_water_mark():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


if __name__ == "__main__":
    call = CASES[int(sys.argv[1])].call(sys.argv[2])
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before = _high_water_mark()
    call()
    print(_high_water_mark() - before)
