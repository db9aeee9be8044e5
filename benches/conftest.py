"""Collects the measurements, and prints them as ratios."""

import os
from collections import defaultdict

import pytest
from fastbow import engine

from benches import chart
from benches.case import FASTBOW, ONE_THREAD, REFERENCE, SCIKIT_LEARN, THREADS
from tests import corpora

# fastbow, and the peers that have threads, all take their default from this.
os.environ["OMP_NUM_THREADS"] = str(THREADS)

_MEASUREMENTS = defaultdict(dict)
_NOTES = []


@pytest.fixture
def measurements():
    """A `Measurement` by case and contender."""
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
        if FASTBOW in results:
            write("\n  ".join([case.name, *_figures(results), *_verdicts(case, results)]))
    for line in _NOTES:
        write(line)
    if corpora.FOLDER and (path := chart.draw(_MEASUREMENTS)):
        write(f"Drew {path}.")


def _figures(results):
    for contender, found in results.items():
        ratio = f"{found.ratio:6.2f}x ({min(found.ratios):.2f} to {max(found.ratios):.2f})"
        line = f"{contender:16}{found.seconds * 1000:12.3f} ms  {ratio:27}"
        if found.megabytes is not None:
            line += f"  first call {found.first_seconds * 1000:9.1f} ms {found.megabytes:+6.0f} MB"
        yield line if found.serial_share is None else f"{line}  {found.serial_share:.0%} serial"


def _verdicts(case, results):
    peers = [results[name].ratio for name in case.peers if name in results and name != REFERENCE]
    for contender, target in ((FASTBOW, case.target), (ONE_THREAD, case.one_thread_target)):
        if target and peers and contender in results:
            ratio = min(peers) / (1 if contender == FASTBOW else results[contender].ratio)
            yield f"{contender} {ratio:.2f}x, target {target}x: {_verdict(ratio >= target)}"
    if case.memory_target and SCIKIT_LEARN in results and results[SCIKIT_LEARN].megabytes:
        share = results[FASTBOW].megabytes / results[SCIKIT_LEARN].megabytes
        verdict = _verdict(share <= case.memory_target)
        yield f"memory share {share:.0%}, target {case.memory_target:.0%}: {verdict}"
