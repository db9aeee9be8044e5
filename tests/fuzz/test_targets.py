"""A short, seeded run of each fuzz target. `make fuzz` searches for longer."""

import random

import pytest
from fastbow.engine.native import PanicError

from tests.fuzz.targets import TARGETS, Choices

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
