"""Fitted attributes that ``partial_fit`` leaves to be worked out when they are first used.

Working them out costs a whole vocabulary, and may not be possible before more batches come.
"""

from collections.abc import Callable
from typing import Any, Generic

from fastbow.engine.sums import S


class _NotSettledError(ValueError, AttributeError):
    """The batches so far make no model. To ``hasattr``, its attributes are not there."""


def settle(estimator: Any) -> None:
    """For an attribute's getter."""
    try:
        estimator._settle()
    except ValueError as error:
        raise _NotSettledError(*error.args) from None


class Settled:
    """An attribute that the estimator's ``_settle`` puts in its ``__dict__``, which then wins."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        settle(estimator)
        if self._name not in vars(estimator):
            kind = type(estimator).__name__
            raise AttributeError(f"{kind!r} object has no attribute {self._name!r}")
        return vars(estimator)[self._name]


class _Pile(tuple[Any, ...]):
    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return list, ([sums.state() for sums in self],)


class Piled(Generic[S]):
    """The ``_sums`` that wait. They pickle as plain data, whatever a subclass's state is."""

    def __init__(self, from_state: Callable[[dict[str, Any]], S]) -> None:
        self._from_state = from_state

    def __get__(self, estimator: Any, owner: type | None = None) -> tuple[S, ...]:
        if estimator is None or "_sums" not in vars(estimator):
            return ()
        if not isinstance(pile := vars(estimator)["_sums"], _Pile):
            pile = vars(estimator)["_sums"] = _Pile(map(self._from_state, pile))
        return pile

    def __set__(self, estimator: Any, pile: tuple[S, ...]) -> None:
        vars(estimator)["_sums"] = _Pile(pile)


def cannot_go_on(cause: str) -> ValueError:
    return ValueError(
        f"partial_fit cannot go on from this fit, because {cause}. "
        "To learn in batches, use partial_fit from the first one."
    )
