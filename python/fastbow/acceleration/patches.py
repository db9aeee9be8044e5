"""Replacing a method or function by one that tries fastbow first, and then the original."""

import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial, wraps
from pkgutil import resolve_name
from time import perf_counter
from types import ModuleType

from fastbow.acceleration import holders, report
from fastbow.acceleration.targets import ATTEMPTS, PUBLIC_NAMES, WRAPPERS
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import is_stock

Function = Callable[..., object]
Undo = Callable[[], None]

#: The oldest and the newest version of scikit-learn that fastbow has been tested with.
_TESTED_VERSIONS = (1, 6), (1, 10)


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


Attempt = Callable[..., Native | Declined]


def declined(error: Exception, arguments: tuple[object, ...] | None = None) -> Declined:
    """After an error in fastbow, the original gives its own result or its own error."""
    is_foreseen = isinstance(error, NotNativeError)
    reason = str(error) if is_foreseen else f"fastbow raised {type(error).__name__}"
    return Declined(reason, arguments)


def declining(work: Function) -> Attempt:
    """The attempt for arguments that can be read again, so the original can follow an error."""

    def attempt(*arguments: object, **keywords: object) -> Native | Declined:
        try:
            return Native(work(*arguments, **keywords))
        except Exception as error:
            return declined(error)

    return attempt


def undone_by_interrupt(_: type, fit: Function) -> Function:
    """For a fit that sets attributes before its native step, which Ctrl-C can stop."""

    @wraps(fit)
    def call(self: object, *arguments: object, **keywords: object) -> object:
        before = vars(self).copy()
        try:
            return fit(self, *arguments, **keywords)
        except KeyboardInterrupt:
            self.__dict__ = before
            raise

    return call


def patches_of(module: ModuleType) -> list[Callable[[], Undo]]:
    """For each name that is replaced in the module, a function that replaces it."""
    if module.__name__.startswith("sklearn."):
        _warn_if_untested(sys.modules["sklearn"].__version__)
    wrappers: dict[str, Function]
    wrappers = {path: _ours(name) for path, name in WRAPPERS.get(module.__name__, {}).items()}
    for path, name in ATTEMPTS.get(module.__name__, {}).items():
        wrappers[path] = partial(_trying_first, name, path)
    return [partial(_patch, module, *each) for each in wrappers.items()]


@cache
def _warn_if_untested(version: str) -> None:
    numbers = tuple(int(part) if part.isdecimal() else 0 for part in version.split(".")[:2])
    if not _TESTED_VERSIONS[0] <= numbers <= _TESTED_VERSIONS[1]:
        oldest, newest = (".".join(map(str, each)) for each in _TESTED_VERSIONS)
        warnings.warn(
            f"fastbow.accelerate() has been tested with scikit-learn {oldest} to {newest}, and "
            f"this is {version}. Compare its answers with a plain run's, or upgrade fastbow.",
            stacklevel=1,
        )


@cache
def _ours(name: str) -> Attempt:
    return resolve_name(f"fastbow.acceleration.{name}")


def _patch(module: ModuleType, path: str, wrap: Function) -> Undo:
    """Put the replacement in place, and return the function that takes it out."""
    class_name, _, name = path.rpartition(".")
    owner = getattr(module, class_name, None) if class_name else module
    if owner is None or (original := getattr(owner, name, None)) is None:
        # This version of the library does not have it, so the program cannot be calling it.
        return lambda: None
    inner = None if class_name else getattr(original, "__wrapped__", None)
    for cell in (inner and original.__closure__) or ():
        # Replacing the function inside a decorator reaches those who have imported the outer one.
        if cell.cell_contents is inner:
            cell.cell_contents = wrap(owner, inner)
            return partial(setattr, cell, "cell_contents", inner)
    is_inherited = name not in vars(owner)
    setattr(owner, name, replacement := wrap(owner, original))

    def undo() -> None:
        # Anything that the program has put there since then stays.
        if vars(owner).get(name) is replacement:
            delattr(owner, name) if is_inherited else setattr(owner, name, original)

    return undo


class _ThisThread(threading.local):
    #: Whether fastbow is at work. What it asks of scikit-learn then goes straight to the originals.
    is_attempting = False
    #: The time in all recorded calls. An outer call is not charged for the calls inside it.
    seconds = 0.0


_thread = _ThisThread()
_FAILED: Native | Declined = Native(None, "it raised an error")


@lru_cache(256)
def _is_ours(cls: type) -> bool:
    """fastbow's own classes call their parents only for what they cannot do themselves."""
    return any(base.__module__.startswith("fastbow.") for base in cls.__mro__)


def _attempted(attempt: Attempt, /, *arguments: object, **keywords: object) -> Native | Declined:
    try:
        _thread.is_attempting = True
        return attempt(*arguments, **keywords)
    finally:
        _thread.is_attempting = False


def _trying_first(attempt: str, path: str, owner: object, original: Function) -> Function:
    name, is_foreign = path.rpartition(".")[2], not is_stock(original)
    # An inherited method is looked up at each call, as the program may replace a base's.
    heir = owner if isinstance(owner, type) and name not in vars(owner) else None
    label = PUBLIC_NAMES.get(path, path)

    @wraps(original)
    def call(*arguments: object, **keywords: object) -> object:
        cls: type = type(arguments[0]) if arguments else object
        method = getattr(super(heir, cls), name) if heir and issubclass(cls, heir) else original
        if _thread.is_attempting or not holders or _is_ours(cls):
            return method(*arguments, **keywords)
        start, outcome = perf_counter() - _thread.seconds, _FAILED
        try:
            if is_foreign or (method is not original and not is_stock(method)):
                outcome = Declined("the program has replaced it")
            else:
                outcome = _attempted(_ours(attempt), owner, name, *arguments, **keywords)
            if isinstance(outcome, Native):
                return outcome.result
            if outcome.arguments is not None:
                return method(*outcome.arguments)
            return method(*arguments, **keywords)
        finally:
            if report.recording:
                seconds = perf_counter() - _thread.seconds - start
                _thread.seconds += seconds
                report.record({(label, isinstance(outcome, Native), outcome.reason): (1, seconds)})

    return call
