"""Race this fastbow against another installation of it, on every case.

Each has a process of its own, and the two take short turns, so that the machine's noise hits both
alike. A ratio is this fastbow's time over the other's, in one pair of turns. A row gives the median
ratio and its 95% confidence interval. Only a difference in the outputs fails the run.
"""

import argparse
import contextlib
import os
import pickle
import statistics
import subprocess
import sys
import time
from pathlib import Path

from scipy.stats import binom

from benches.case import THREADS, machine, same_output

# With fewer pairs, even the lowest and the highest ratio give no 95% interval.
FEWEST_PAIRS = 6
# A row ends early once its interval is this narrow.
NARROW = 0.03
# While its interval holds this ratio, a row may take `PATIENCE` times as long.
RESOLUTION, PATIENCE = 1.05, 2.5


class Racer:
    """A process that runs `benches.racer`."""

    def __init__(self, python):
        self.process = subprocess.Popen(
            [python, "-m", "benches.racer"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[1],
            env=os.environ | {"OMP_NUM_THREADS": str(THREADS), "PYTHONHASHSEED": "0"},
        )

    def send(self, *request):
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()

    def receive(self):
        try:
            answer = pickle.load(self.process.stdout)
        except EOFError:
            raise SystemExit(f"The process of {self.process.args[0]} has ended.") from None
        if isinstance(answer, RuntimeError):
            raise answer
        return answer

    def ask(self, *request):
        self.send(*request)
        return self.receive()

    def close(self):
        self.process.communicate()


def ask_both(racers, *request):
    """Both work at once, so this is only for what is not timed."""
    answers = []
    for racer in racers:
        racer.send(*request)
    for racer in racers:
        try:
            answers.append(racer.receive())
        except RuntimeError as error:
            answers.append(error)
    for answer in answers:
        if isinstance(answer, RuntimeError):
            raise answer
    return answers


def interval(ratios):
    """A 95% confidence interval for the median, which assumes nothing about the noise."""
    rank = max(int(binom.ppf(0.025, len(ratios), 0.5)), 1)
    return sorted(ratios)[rank - 1], sorted(ratios)[-rank]


def is_enough(ratios, share_of_time):
    if len(ratios) < FEWEST_PAIRS:
        return False
    low, high = interval(ratios)
    if low < RESOLUTION < high:
        return share_of_time >= PATIENCE
    return share_of_time >= 1 or (len(ratios) >= 2 * FEWEST_PAIRS and high - low <= NARROW)


def race(racers, name, seconds):
    """Each racer's seconds for one call, and their ratios, for every pair of turns."""
    same_output(*ask_both(racers, "prepare", name))
    times, ratios, start = {racer: [] for racer in racers}, [], time.perf_counter()
    while not is_enough(ratios, (time.perf_counter() - start) / seconds):
        # Each goes first as often as the other.
        for racer in (*racers, *reversed(racers)):
            times[racer].append(racer.ask("take_turn", len(ratios) // 2))
        ratios = [ours / theirs for ours, theirs in zip(*times.values(), strict=True)]
    return *times.values(), ratios


def report(racers, names, seconds):
    """Print each row as it ends, and return whether all of them ran with the same output."""
    width, is_sound = max(map(len, names)), True
    print(f"{'':{width}}    ours, ms  theirs, ms  ratio   95% interval  pairs")
    for name in names:
        try:
            ours, theirs, ratios = race(racers, name, seconds)
        except (AssertionError, RuntimeError) as error:
            cause = "The outputs differ." if isinstance(error, AssertionError) else "It failed."
            print(f"{name:{width}}  {cause}\n{error}", flush=True)
            is_sound = False
            continue
        medians = "".join(f"{1000 * statistics.median(times):12.2f}" for times in (ours, theirs))
        low, high = interval(ratios)
        figures = f"{statistics.median(ratios):.3f}  {low:.3f} - {high:.3f}{len(ratios):7}"
        print(f"{name:{width}}{medians}  {figures}", flush=True)
    return is_sound


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="run the rows whose names hold any of these")
    parser.add_argument("--against", required=True, help="the Python that has the other fastbow")
    parser.add_argument("--seconds", type=float, default=4, help="for each row; 4 by default")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        pythons = sys.executable, os.path.abspath(options.against)
        racers = [stack.enter_context(contextlib.closing(Racer(python))) for python in pythons]
        ours, theirs = ask_both(racers, "names")
        names = [name for name in ours if name in theirs]
        names = [name for name in names if any(word in name for word in options.words or [""])]
        if not names:
            parser.error("No row has any of those words in its name.")
        print(f"{machine()}\nOurs is in {sys.prefix}, and theirs is run by {options.against}.")
        return 0 if report(racers, names, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
