"""Times each case. A wrong output fails; a slow one is only reported."""

import time

import pytest

from benches.case import FASTBOW, REFERENCE
from benches.cases import CASES
from benches.memory import added_megabytes
from tests import corpora

SECONDS_EACH = 6 if corpora.FOLDER else 1
MOST_ROUNDS = 25
# A call that takes this many seconds is made only once.
LONG_CALL = 30


@pytest.mark.parametrize(
    ("case", "contender"),
    [
        pytest.param(case, contender, id=f"{case.name}-{contender}")
        for case in CASES
        for contender in (FASTBOW, *case.peers)
    ],
)
@pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")
def test_speed(case, contender, benchmark, measurements):
    # The first call loads tables and gives the output to check.
    call, start = case.call(contender), time.perf_counter()
    output = call()
    seconds = time.perf_counter() - start
    if contender != FASTBOW:
        case.check(case.call(FASTBOW)(), output)
    del output

    megabytes = None
    if seconds < LONG_CALL:
        benchmark.group = case.name
        benchmark.pedantic(call, rounds=min(int(SECONDS_EACH / seconds) + 1, MOST_ROUNDS))
        seconds = benchmark.stats.stats.median
        megabytes = None if contender == REFERENCE else added_megabytes(case, contender)
    measurements[case][contender] = seconds, megabytes
