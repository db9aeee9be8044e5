"""Which calls ran natively, which did not and why, and the time in each."""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastbow.display import Displayed, Table


class CallKind(NamedTuple):
    """One way in which a method ran."""

    name: str
    is_native: bool
    #: Why it was left to scikit-learn, or why a step of a native call ran in Python.
    reason: str | None


#: The number of calls of each kind, and their seconds.
Totals = dict[CallKind, tuple[int, float]]

#: The reports that are open. scikit-learn is patched for as long as there is one.
recording: list["Report"] = []
_lock = threading.Lock()


class Report(Displayed):
    """The calls that were recorded while it was open."""

    def __init__(self) -> None:
        self.totals: Totals = {}

    @property
    def calls(self) -> list[dict[str, Any]]:
        """A row for each method and way of running it, the most time first."""
        rows = sorted(self.totals.copy().items(), key=lambda item: -item[1][1])
        names = ("name", "native", "reason", "calls", "seconds")
        return [dict(zip(names, (*kind, *totals), strict=True)) for kind, totals in rows]

    def _blocks(self) -> Iterator[str | Table]:
        if not (calls := self.calls):
            yield "No call that fastbow accelerates was made."
            return
        rows = [
            (
                call["name"],
                "fastbow" if call["native"] else "scikit-learn",
                f"{call['calls']:,}",
                f"{call['seconds']:.3f}",
                call["reason"] or "",
            )
            for call in calls
        ]
        yield Table(("call", "ran in", "calls", "seconds", "because"), rows, "llrrl")


def record(kind: CallKind, calls: int, seconds: float) -> None:
    with _lock:
        for report in recording:
            earlier_calls, earlier_seconds = report.totals.get(kind, (0, 0.0))
            report.totals[kind] = earlier_calls + calls, earlier_seconds + seconds
