"""A short, seeded run of each fuzz target. `make fuzz` searches for longer."""

import random
from dataclasses import replace

import pytest
from fastbow import LogisticRegression
from fastbow.acceleration import trees
from fastbow.analysis import reader
from fastbow.core.native import PanicError
from fastbow.jobs import searching
from fastbow.similarity.segments import Segment
from fastbow.text_model.packed_rows import PackedRows

from tests.fuzz.choices import Choices
from tests.fuzz.targets import TARGETS

ROUNDS = 200


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TARGETS)
def test_seeded_cases(name):
    chance = random.Random(name)
    for _ in range(ROUNDS):
        TARGETS[name](Choices(chance.randbytes(400)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("step", ["fastbow.load", "tests.fuzz.targets.answers"])
def test_a_panic_is_a_finding(step, monkeypatch):
    def panic(*_):
        raise PanicError

    monkeypatch.setattr(step, panic)
    with pytest.raises(PanicError):
        test_seeded_cases("models")


# For each target, a function to wrap, and a wrapper that makes it slightly wrong.
FAULTS = {
    "patterns": (reader, "native_pattern", lambda real, text: real(text.replace("{1,3}", "{1,2}"))),
    "solvers": (LogisticRegression, "_penalty", lambda real, model: real(model) * 1.1),
    "trees": (trees, "_habits", lambda real, *kind: (2e-7, real(*kind)[1])),
    "index": (Segment, "without", lambda real, *a: replace(real(*a), removed_occurrences=0)),
    "filters": (searching, "_is_same_number", lambda real, *pair: False),
    "spool": (
        PackedRows,
        "of",
        lambda real, counts: replace((rows := real(counts)), large_counts=abs(rows.large_counts)),
    ),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found(name, monkeypatch):
    owner, attribute, wrong = FAULTS[name]
    real = getattr(owner, attribute)
    monkeypatch.setattr(owner, attribute, lambda *arguments: wrong(real, *arguments))
    with pytest.raises(AssertionError):
        test_seeded_cases(name)
