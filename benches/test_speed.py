"""Times each case. A wrong output fails; a slow one is only reported."""

import statistics
import time
from itertools import pairwise
from typing import NamedTuple

import pytest

from benches.case import FASTBOW, ONE_THREAD, PORTABLE, REFERENCE, TENFOLD, THREADS, Measurement
from benches.cases import CASES
from benches.first_call import first_call
from tests import corpora


class Effort(NamedTuple):
    seconds_each: float
    fewest_rounds: int
    # A call that takes this many seconds is made only once.
    long_call: float


FULL = Effort(6 if corpora.FOLDER else 1, 2, 60)
QUICK = Effort(1.5 if corpora.FOLDER else 0.25, 1, 2)
MOST_ROUNDS = 24


@pytest.mark.parametrize(
    ("case", "contender"),
    [
        pytest.param(case, contender, id=f"{case.name}-{contender}")
        for case in CASES
        if case.peers
        for contender in (FASTBOW, *case.peers, *case.variants)
    ],
)
@pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")
def test_speed(case, contender, benchmark, measurements, quick):
    """A shared machine changes speed by the minute, so fastbow has a turn around every call."""
    if quick and contender in (REFERENCE, *case.slow_peers):
        pytest.skip("--quick leaves out the reference and the peers that take minutes")
    seconds_each, fewest_rounds, long_call = QUICK if quick else FULL
    ours = case.call(FASTBOW)
    call = ours if contender == FASTBOW else case.call(contender)
    expected, turns = ours(), []

    def take_turn(seconds):
        turns.append(median_seconds(ours, min(seconds, seconds_each / 4)))

    take_turn(seconds_each / 8)
    start = time.perf_counter()
    output = call()
    times = [time.perf_counter() - start]
    take_turn(times[0])
    if contender not in (FASTBOW, TENFOLD):
        case.check(expected, output)
    del expected, output

    if times[0] < (seconds_each if contender == REFERENCE else long_call):
        benchmark.group = case.name
        rounds = min(max(int(seconds_each / times[0]), fewest_rounds), MOST_ROUNDS)
        benchmark.pedantic(call, teardown=lambda: take_turn(times[0]), rounds=rounds)
        times += benchmark.stats.stats.data
    is_left_out = contender in (REFERENCE, ONE_THREAD, PORTABLE, *case.slow_peers)
    measurements[case][contender] = Measurement(
        statistics.median(times),
        [taken / statistics.mean(pair) for taken, pair in zip(times, pairwise(turns), strict=True)],
        *first_call(case, contender) if case.has_first_call and not is_left_out else (),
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
