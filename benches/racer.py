"""One side of `benches.race`. It reads pickled requests, and answers each on standard output."""

import gc
import os
import pickle
import statistics
import sys
import time
import traceback
from itertools import pairwise

from benches.case import FASTBOW
from benches.cases import CASES
from benches.first_call import first_call
from benches.vectorizing import CHARTED

# Short calls are repeated until a turn lasts this many seconds.
TURN = 0.02
# A name with this ending is that case's first call, in a new process for each turn.
FIRST = ", first call"


def move_to_core(number):
    """Left alone, each side stays on a core of its own, and one core may be the slower."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[number % len(cores)]])
        os.sched_setaffinity(0, cores)


class Runner:
    def __init__(self):
        # In this order, each corpus is read only once.
        self.cases = {case.name: case for case in sorted(CASES, key=lambda case: case.corpus)}
        if sys.platform == "linux":
            self.cases |= {case.name + FIRST: case for case in CHARTED[:4]}
        self.name = self.call = None

    def names(self):
        return list(self.cases)

    def prepare(self, name):
        """Set the case up, and return the result of its first call."""
        self.name, self.call = name, None
        gc.unfreeze()
        self.call = self.cases[name].call(FASTBOW)
        # Otherwise a collection would walk the whole corpus in the middle of some calls.
        gc.collect()
        gc.freeze()
        return self.cases[name].result(self.call())

    def take_turn(self, round_number):
        """The median seconds of a call."""
        if self.name.endswith(FIRST):
            return first_call(self.cases[self.name], FASTBOW)[0]
        move_to_core(round_number)
        ends = [time.perf_counter()]
        while ends[-1] - ends[0] < TURN:
            self.call()
            ends.append(time.perf_counter())
        return statistics.median(end - start for start, end in pairwise(ends))


def main():
    # Whatever a case prints goes to standard error, and not among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    runner = Runner()
    while sys.stdin.buffer.peek(1):
        method, *arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = getattr(runner, method)(*arguments)
        except Exception:
            answer = RuntimeError(f"In {sys.prefix}:\n{traceback.format_exc()}")
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del answer


if __name__ == "__main__":
    main()
