"""Collects the measurements, and prints them as ratios."""

import os
from collections import defaultdict

import pytest
from fastbow import engine

from benches.case import FASTBOW, REFERENCE, SCIKIT_LEARN, THREADS
from tests import corpora

# fastbow, and the peers that have threads, all take their default from this.
os.environ["OMP_NUM_THREADS"] = str(THREADS)

_MEASUREMENTS = defaultdict(dict)
_NOTES = []


@pytest.fixture
def measurements():
    """By case and contender: the seconds and the megabytes."""
    return _MEASUREMENTS


@pytest.fixture
def note():
    """Adds a line to the report, with a verdict if it has a target."""
    return lambda line, is_met=None: _NOTES.append(
        line if is_met is None else f"{line}: {_verdict(is_met)}"
    )


def _verdict(is_met):
    return "not judged on the demo text" if not corpora.FOLDER else "met" if is_met else "MISSED"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    terminalreporter.section(f"medians, {THREADS} threads, {engine.simd_level()}")
    for case, results in _MEASUREMENTS.items():
        if FASTBOW not in results:
            continue
        ours, our_memory = results[FASTBOW]
        write(case.name)
        for contender, (seconds, megabytes) in results.items():
            ratio = "" if contender == FASTBOW else f"{seconds / ours:.2f}x"
            memory = "" if megabytes is None else f"{megabytes:+7.0f} MB"
            write(f"  {contender:16}{seconds * 1000:12.3f} ms{ratio:>9}  {memory}")
        peers = [time for name, (time, _) in results.items() if name not in (FASTBOW, REFERENCE)]
        if case.target and peers:
            write(f"  target {case.target}x: {_verdict(min(peers) / ours >= case.target)}")
        if case.memory_target and our_memory and SCIKIT_LEARN in results:
            share = our_memory / results[SCIKIT_LEARN][1]
            verdict = _verdict(share <= case.memory_target)
            write(f"  memory share {share:.0%}, target {case.memory_target:.0%}: {verdict}")
    for line in _NOTES:
        write(line)
