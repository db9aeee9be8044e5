"""Recording which calls were made under the switch, and how each ran."""

import threading
from collections.abc import Callable, Iterator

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
