"""Times each case. A wrong output fails; a slow one is only reported."""

import statistics
import time
from itertools import pairwise

import pytest

from benches.case import FASTBOW, REFERENCE, TENFOLD, THREADS, Measurement
from benches.cases import CASES
from benches.first_call import first_call
from tests import corpora

SECONDS_EACH = 6 if corpora.FOLDER else 1
FEWEST_ROUNDS, MOST_ROUNDS = 2, 24
# A call that takes this many seconds is made only once, as is the reference's.
LONG_CALL = 60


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
    """A shared machine changes speed by the minute, so fastbow has a turn around every call."""
    ours = case.call(FASTBOW)
    call = ours if contender == FASTBOW else case.call(contender)
    expected, turns = ours(), []

    def take_turn(seconds):
        turns.append(median_seconds(ours, min(seconds, SECONDS_EACH / 4)))

    take_turn(SECONDS_EACH / 8)
    start = time.perf_counter()
    output = call()
    times = [time.perf_counter() - start]
    take_turn(times[0])
    if contender not in (FASTBOW, TENFOLD):
        case.check(expected, output)
    del expected, output

    is_repeated = times[0] < (SECONDS_EACH if contender == REFERENCE else LONG_CALL)
    if is_repeated:
        benchmark.group = case.name
        rounds = min(max(int(SECONDS_EACH / times[0]), FEWEST_ROUNDS), MOST_ROUNDS)
        benchmark.pedantic(call, teardown=lambda: take_turn(times[0]), rounds=rounds)
        times += benchmark.stats.stats.data
    has_first_call = contender != REFERENCE and (is_repeated or case.memory_target)
    measurements[case][contender] = Measurement(
        statistics.median(times),
        [taken / statistics.mean(pair) for taken, pair in zip(times, pairwise(turns), strict=True)],
        *first_call(case, contender) if has_first_call else (),
        serial_share=serial_share(call) if contender == FASTBOW else None,
    )


def median_seconds(call, duration):
    """Of as many calls as fill the duration."""
    ends = [time.perf_counter()]
    while ends[-1] - ends[0] < duration:
        call()
        ends.append(time.perf_counter())
    return statistics.median(end - start for start, end in pairwise(ends))


def serial_share(call):
    """The share of the processor time that is spent while the other thread is idle."""
    shares = []
    for _ in range(5):
        start, used = time.perf_counter(), time.process_time()
        call()
        elapsed, used = time.perf_counter() - start, time.process_time() - used
        shares.append(min((THREADS * elapsed - used) / (THREADS - 1) / used, 1))
    return statistics.median(shares)
