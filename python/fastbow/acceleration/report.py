"""Reports of the calls that were made under the switch, and of where a program's time went."""

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from time import perf_counter, sleep
from traceback import walk_stack
from types import FrameType

from fastbow.display import Displayed, Table

#: A method's name, whether fastbow ran it, and why it or a step of it was left to Python.
CallKind = tuple[str, bool, str | None]
#: The number of calls of each kind, and their seconds.
Totals = dict[CallKind, tuple[int, float]]

#: The reports that are open.
recording: list["Report"] = []
#: Native wrappers count their own calls. Each of these returns those since it was last asked.
tallies: list[Callable[[], Totals]] = []
_lock = threading.RLock()

_INTERVAL = 0.004
_MOST_STEPS = 8
_ACCELERATED = ""
_ESTIMATOR_METHODS = ("fit", "partial_fit", "transform", "predict", "decision_function")
# These only pass a call or an import on.
_RELAYS = ("fastbow.acceleration.patches", "fastbow.acceleration.imports")
# When fastbow calls any other library, it is running a function that the program gave it.
_CALLED_BY_FASTBOW = {"numpy", "scipy", "sklearn", "pandas", "pyarrow", *sys.stdlib_module_names}


class Report(Displayed):
    """The calls that were recorded while it was open."""

    def __init__(self) -> None:
        self.totals: Totals = {}
        with _lock:
            collect()
            recording.append(self)

    def _close(self) -> None:
        with _lock:
            collect()
            recording[:] = [report for report in recording if report is not self]

    @property
    def calls(self) -> list[dict[str, object]]:
        """A row for each method and way of running it, the most time first."""
        fields = "name", "native", "reason", "calls", "seconds"
        return [dict(zip(fields, (*kind, *total), strict=True)) for kind, total in self._sorted()]

    def _sorted(self) -> list[tuple[CallKind, tuple[int, float]]]:
        with _lock:
            collect()
            return sorted(self.totals.items(), key=lambda item: -item[1][1])

    def _blocks(self) -> Iterator[str | Table]:
        rows = [
            (name, "fastbow" if native else "the original", f"{n:,}", f"{time:.3f}", reason or "")
            for (name, native, reason), (n, time) in self._sorted()
        ]
        table = Table(("call", "ran in", "calls", "seconds", "because"), rows, "llrrl")
        yield table if rows else "No call that fastbow accelerates was made."


def record(totals: Totals) -> None:
    with _lock:
        for report in recording:
            for kind, (calls, seconds) in totals.items():
                earlier_calls, earlier_seconds = report.totals.get(kind, (0, 0.0))
                report.totals[kind] = earlier_calls + calls, earlier_seconds + seconds


def collect() -> None:
    """Move what the native wrappers have counted into the open reports."""
    for tally in tallies.copy():
        record(tally())


class RunReport(Report):
    """A report that also says how the calling thread spent its time, from samples of its stack."""

    def __init__(self) -> None:
        super().__init__()
        self._seconds: dict[str, float] = defaultdict(float)
        # If the watcher had to wait long for the GIL, it would see only the calls that release it.
        sys.setswitchinterval(_INTERVAL / 20)
        watched = threading.get_ident(), perf_counter()
        threading.Thread(target=self._watch, args=watched, daemon=True).start()

    def _watch(self, thread: int, last: float) -> None:
        while frame := sys._current_frames().get(thread):
            now = perf_counter()
            self._seconds[step_of(frame)] += now - last
            # A frame that is kept would keep the program's objects alive.
            last, frame = now, None
            sleep(_INTERVAL)

    def _blocks(self) -> Iterator[str | Table]:
        seconds = self._seconds.copy()
        calls = list(super()._blocks())
        if total := sum(seconds.values()):
            share = seconds.pop(_ACCELERATED, 0) / total
            yield f"Accelerated calls took {share:.0%} of this run's {total:.2f} s."
            largest = sorted(seconds.items(), key=lambda step: -step[1])[:_MOST_STEPS]
            rows = [(name, f"{time:.2f}", f"{time / total:.0%}") for name, time in largest]
            yield Table(
                ("largest steps that were not accelerated", "seconds", "share"), rows, "lrr"
            )
        yield from calls


def step_of(innermost: FrameType) -> str:
    """Name what the program is doing: an import, a call to a library, or a line of its own."""
    stack = [frame for frame, _ in walk_stack(innermost) if _module(frame) not in _RELAYS]
    # These are the calls inside the program's current line, the innermost first.
    calls = list(takewhile(_is_library, stack))
    if not calls:
        return f"{Path(stack[0].f_code.co_filename).name}, line {stack[0].f_lineno}"
    if len(calls) == len(stack):
        return "starting and ending"
    if imported := [frame for frame in calls if _is_import(frame)]:
        return f"importing {_package(imported[-1])}"
    inner = list(takewhile(lambda frame: _package(frame) != "fastbow", calls))
    if len(inner) < len(calls) and _CALLED_BY_FASTBOW.issuperset(map(_package, inner)):
        return _ACCELERATED
    # A pipeline or a search is named by the estimator inside it that is at work.
    for frame in inner:
        if (name := frame.f_code.co_name).startswith(_ESTIMATOR_METHODS):
            owner = frame.f_locals.get("self")
            if hasattr(owner, "get_params"):
                return f"{type(owner).__name__}.{name}"
    # A decorator's wrapper has no telling name.
    named = [frame for frame in inner if "<" not in frame.f_code.co_qualname] or inner
    return f"{_package(named[-1])}: {named[-1].f_code.co_qualname}"


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(frame: FrameType) -> str:
    return _module(frame).partition(".")[0]


def _is_import(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and not frame.f_code.co_filename.startswith("<")


def _is_library(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    # Code that a library generates has a name such as "<string>".
    is_installed = file.startswith("<") or ("-packages" in file and _module(frame) != "__main__")
    return (
        is_installed or _package(frame) in sys.stdlib_module_names or _package(frame) == "fastbow"
    )
