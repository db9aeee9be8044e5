"""Collects the measurements, and prints them as ratios."""

import os
from collections import defaultdict

import pytest

from benches import chart
from benches.case import FASTBOW, THREADS, machine
from tests import corpora

# fastbow, and the peers that have threads, all take their default from this.
os.environ["OMP_NUM_THREADS"] = str(THREADS)

_MEASUREMENTS = defaultdict(dict)
_NOTES = []


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="make fewer calls, leave out the reference and the peers that take minutes, "
        "and run scikit-learn's out-of-core recipe on the smaller input",
    )


@pytest.fixture
def quick(request):
    return request.config.getoption("--quick")


@pytest.fixture
def measurements():
    """A `Measurement` by case and contender."""
    return _MEASUREMENTS


@pytest.fixture(scope="session")
def note():
    """Adds a line to the report."""
    return _NOTES.append


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    terminalreporter.section("medians")
    write(machine())
    for case, results in _MEASUREMENTS.items():
        if FASTBOW in results:
            write("\n  ".join([case.name, *_figures(results)]))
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
