"""Times each case. A wrong output fails; a slow one is only reported."""

import statistics
import time

import pytest

from benches.case import FASTBOW, REFERENCE, TENFOLD, THREADS, Measurement
from benches.cases import CASES
from benches.first_call import first_call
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
        for contender in (FASTBOW, *case.peers, *case.variants)
    ],
)
@pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")
def test_speed(case, contender, benchmark, measurements):
    # The first call loads tables and gives the output to check.
    call, start = case.call(contender), time.perf_counter()
    output = call()
    seconds = time.perf_counter() - start
    if contender not in (FASTBOW, TENFOLD):
        case.check(case.call(FASTBOW)(), output)
    del output

    found = Measurement(seconds)
    if seconds < LONG_CALL or (case.memory_target and contender != REFERENCE):
        benchmark.group = case.name
        benchmark.pedantic(call, rounds=min(int(SECONDS_EACH / seconds) + 1, MOST_ROUNDS))
        found = Measurement(
            benchmark.stats.stats.median,
            *() if contender == REFERENCE else first_call(case, contender),
            serial_share=serial_share(call) if contender == FASTBOW else None,
        )
    measurements[case][contender] = found


def serial_share(call):
    """The share of the processor time that is spent while the other thread is idle."""
    shares = []
    for _ in range(5):
        start, used = time.perf_counter(), time.process_time()
        call()
        elapsed, used = time.perf_counter() - start, time.process_time() - used
        shares.append(min((THREADS * elapsed - used) / (THREADS - 1) / used, 1))
    return statistics.median(shares)
