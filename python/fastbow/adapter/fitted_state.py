"""How an estimator holds what it has learned: as one immutable value, which it swaps whole."""

from collections.abc import Callable
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from fastbow.state.base import State, plain_data

_KEY = "_fastbow_state"


class StateOwner(BaseEstimator):
    """An estimator with one `State`, which is pickled as plain data under that state's keys."""

    _empty_state: ClassVar[State]

    def _restore_state(self, stored: dict[str, Any]) -> State:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {key: plain_data(value) for key, value in stored_attributes(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.pop(_KEY, None)
        super().__setstate__(state)
        state_of(self)


def swap_state(estimator: StateOwner, state: State) -> None:
    estimator.__dict__[_KEY] = state


def state_of(estimator: StateOwner) -> Any:
    """The state as the last fit left it. A reader asks once, and so sees one whole fit."""
    state = estimator.__dict__.get(_KEY)
    if isinstance(state, State):
        return state
    # The estimator is unfitted, or it was just unpickled and its state is still plain data.
    attributes = vars(estimator) | (state or {})
    stored = {key: attributes[key] for key in estimator._empty_state.KEYS if key in attributes}
    if not stored:
        return estimator._empty_state
    swap_state(estimator, state := estimator._restore_state(stored))
    for key in stored:
        estimator.__dict__.pop(key, None)
    return state


def stored_attributes(estimator: Any) -> dict[str, Any]:
    """What to pickle or save. The values in a state are not yet plain data."""
    if not isinstance(estimator, StateOwner):
        return estimator.__getstate__()
    attributes = {_KEY: None} | state_of(estimator).to_state()
    own = {k: v for k, v in BaseEstimator.__getstate__(estimator).items() if k not in attributes}
    return own | {key: value for key, value in attributes.items() if value is not None}


class FittedAttribute:
    """Shows one field of the state under scikit-learn's name. Assigning it swaps the state.

    ``read`` and ``write`` convert between the field and what users see.
    """

    def __init__(
        self,
        field: str,
        read: Callable[[Any], Any] = lambda x: x,
        write: Callable[[Any], Any] = lambda x: x,
    ) -> None:
        self._field, self._read, self._write = field, read, write

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        value = getattr((state := state_of(estimator)).known, self._field)
        if value is None and (value := getattr(state.finalized, self._field)) is None:
            raise AttributeError(
                f"{type(estimator).__name__!r} object has no attribute {self._name!r}"
            )
        return self._read(value)

    def __set__(self, estimator: Any, value: Any) -> None:
        value = None if value is None else self._write(value)
        swap_state(estimator, state_of(estimator).replace(**{self._field: value}))

    def __delete__(self, estimator: Any) -> None:
        self.__get__(estimator)
        self.__set__(estimator, None)
