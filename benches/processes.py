"""Timing whole processes."""

import compileall
import json
import statistics
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import fastbow

COMMAND = str(Path(sysconfig.get_path("scripts"), "fastbow"))
#: The command of the last release, once `make release` has built it.
RELEASED = Path(__file__).parents[1] / ".venv/release/bin/fastbow"

# A child's peak memory starts from its parent's, so a small process starts it.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.check_output(sys.argv[1:], text=True)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
unit = 1 if sys.platform == "darwin" else 1024
print(json.dumps([seconds, usage.ru_maxrss * unit / 1e6, output]))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def compile_fastbow():
    """As pip does for an installed package, and has done for the peers."""
    compileall.compile_dir(fastbow.__path__[0], quiet=1)


def timed(*command, rounds=1, before=lambda: None):
    """The median time and the highest memory."""
    runs = []
    for _ in range(rounds):
        before()
        launcher = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
        runs.append(Run(*json.loads(subprocess.check_output(launcher))))
    seconds, megabytes, outputs = zip(*runs, strict=True)
    return Run(statistics.median(seconds), max(megabytes), outputs[0])
