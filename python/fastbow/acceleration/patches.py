"""Replacing a method or function by one that tries fastbow first, and recording how it went."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, wraps
from time import perf_counter

from fastbow.core.types import Attributes
from fastbow.display import Displayed, Table
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.options import HasOptions

Undo = Callable[[], None]


@dataclass(frozen=True)
class CallKind:
    """One way in which a method ran."""

    name: str
    native: bool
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
    def calls(self) -> list[Attributes]:
        """A row for each method and way of running it, the most time first."""
        rows = sorted(self.totals.copy().items(), key=lambda item: -item[1][1])
        return [vars(kind) | {"calls": n, "seconds": seconds} for kind, (n, seconds) in rows]

    def _blocks(self) -> Iterator[str | Table]:
        rows = [
            (
                call["name"],
                "fastbow" if call["native"] else "scikit-learn",
                f"{call['calls']:,}",
                f"{call['seconds']:.3f}",
                call["reason"] or "",
            )
            for call in self.calls
        ]
        table = Table(("call", "ran in", "calls", "seconds", "because"), rows, "llrrl")
        yield table if rows else "No call that fastbow accelerates was made."


def record(kind: CallKind, calls: int, seconds: float) -> None:
    with _lock:
        for report in recording:
            earlier_calls, earlier_seconds = report.totals.get(kind, (0, 0.0))
            report.totals[kind] = earlier_calls + calls, earlier_seconds + seconds


@dataclass(frozen=True)
class Native:
    """fastbow has done the work."""

    result: object
    #: Why a step ran in Python, if one did.
    reason: str | None = None


@dataclass(frozen=True)
class Declined:
    """The original must do the work."""

    reason: str
    #: What to call it with, if the first arguments have been used up.
    arguments: tuple[object, ...] | None = None


@dataclass(frozen=True)
class Replacement:
    """A method or function of scikit-learn, and what to try before it."""

    #: A class or a module of scikit-learn.
    owner: object
    name: str
    #: It takes the original's arguments.
    attempt: Callable[..., Native | Declined]


class _ThisThread(threading.local):
    #: Whether fastbow is at work. What it asks of scikit-learn then goes straight to the originals.
    is_attempting = False
    #: The time in all recorded calls. An outer call is not charged for the calls inside it.
    seconds = 0.0


_thread = _ThisThread()
_FAILED: Native | Declined = Native(None, "it raised an error")


def patch(replacement: Replacement) -> Undo:
    """Put the replacement in place, and return the function that takes it out."""
    owner, name, attempt = replacement.owner, replacement.name, replacement.attempt
    original = getattr(owner, name)
    if not isinstance(owner, type) and (cell := internals.inner_function_cell(original)):
        # Replacing the function inside reaches those who have already imported the outer one.
        inner = cell.cell_contents
        cell.cell_contents = _trying_first(attempt, inner, name)
        return partial(setattr, cell, "cell_contents", inner)
    is_inherited = name not in vars(owner)
    label = f"{owner.__name__}.{name}" if isinstance(owner, type) else name
    setattr(owner, name, _trying_first(attempt, original, label))
    return (
        partial(delattr, owner, name) if is_inherited else partial(setattr, owner, name, original)
    )


def _trying_first(
    attempt: Callable[..., Native | Declined], original: Callable[..., object], name: str
) -> Callable[..., object]:
    @wraps(original)
    def call(*arguments: object, **keywords: object) -> object:
        # fastbow's own classes call their parents only for what they cannot do themselves.
        is_ours = arguments and isinstance(arguments[0], HasOptions)
        if is_ours or _thread.is_attempting or not recording:
            return original(*arguments, **keywords)
        start, outcome = perf_counter() - _thread.seconds, _FAILED
        try:
            _thread.is_attempting = True
            try:
                outcome = attempt(*arguments, **keywords)
            finally:
                _thread.is_attempting = False
            if isinstance(outcome, Native):
                return outcome.result
            if outcome.arguments is not None:
                return original(*outcome.arguments)
            return original(*arguments, **keywords)
        finally:
            seconds = perf_counter() - _thread.seconds - start
            _thread.seconds += seconds
            record(CallKind(name, isinstance(outcome, Native), outcome.reason), 1, seconds)

    return call
