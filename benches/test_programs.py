"""Whole programs, with and without `fastbow run`. A changed output fails; a slow run does not."""

import statistics
import sys
from pathlib import Path

import pytest

from benches.accelerating import has_nltk_data
from benches.processes import COMMAND, compile_fastbow, timed
from tests import corpora

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
ROUNDS = 3


@pytest.fixture(scope="module")
def gains(note):
    """Takes each program's gain, and ends the report with their median and range."""
    found = []
    yield found
    if len(found) > 1:
        spread = f"{min(found):.2f} to {max(found):.2f}"
        note(f"Median of {len(found)} programs: {statistics.median(found):.2f}x ({spread})")


@pytest.mark.skipif(not corpora.FOLDER, reason="FASTBOW_CORPORA is not set")
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_a_whole_program(program, gains, note, quick, monkeypatch):
    if "nltk" in program.read_text() and not has_nltk_data():
        pytest.skip("NLTK_DATA names no folder with NLTK's stopwords, wordnet and punkt_tab")
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    compile_fastbow()
    # A shared machine changes speed by the minute, so the two take turns.
    turns = []
    for _ in range(1 if quick else ROUNDS):
        plain, ours = timed(sys.executable, program), timed(COMMAND, "run", program)
        assert ours.output == plain.output
        turns.append((plain.seconds / ours.seconds, plain, ours))

    gain, plain, ours = statistics.median_low(turns)
    gains.append(gain)
    note(
        f"{program.name}: {plain.seconds:.1f} s, {plain.megabytes:.0f} MB; "
        f"under fastbow run {ours.seconds:.1f} s, {ours.megabytes:.0f} MB, {gain:.2f}x"
    )
