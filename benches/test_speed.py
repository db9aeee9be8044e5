"""Times each case. A wrong output fails; a slow one is only reported."""

import time

import pytest

from benches.cases import CASES, FASTBOW, REFERENCE
from benches.memory import added_megabytes

SECONDS_EACH = 6
MOST_ROUNDS = 25


@pytest.mark.parametrize(
    ("case", "contender"),
    [
        pytest.param(case, contender, id=f"{case.name}-{contender}")
        for case in CASES
        for contender in (FASTBOW, *case.peers)
    ],
)
def test_speed(case, contender, benchmark, measurements):
    # The first call loads tables and gives the output to check.
    call, start = case.call(contender), time.perf_counter()
    output = call()
    rounds = int(SECONDS_EACH / (time.perf_counter() - start))
    if contender != FASTBOW:
        case.check(case.call(FASTBOW)(), output)
    del output

    benchmark.group = case.name
    benchmark.pedantic(call, rounds=min(max(rounds, 1), MOST_ROUNDS))
    megabytes = None if contender == REFERENCE else added_megabytes(case, contender)
    measurements[case][contender] = benchmark.stats.stats.median, megabytes
