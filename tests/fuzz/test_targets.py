"""A short, seeded run of each fuzz target. `make fuzz` searches for longer."""

import random

import pytest

from tests.fuzz.targets import TARGETS, Choices

ROUNDS = 200


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TARGETS)
def test_seeded_cases(name):
    chance = random.Random(name)
    for _ in range(ROUNDS):
        TARGETS[name](Choices(chance.randbytes(400)))
