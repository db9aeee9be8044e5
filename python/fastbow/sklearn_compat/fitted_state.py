"""How an estimator holds what it has learned: as one immutable value, which it swaps whole."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from fastbow.core.types import Attributes
from fastbow.core.values import memoized, plain_data

_KEY = "_fastbow_state"


class State:
    """All that one estimator has learned. Subclasses are frozen dataclasses."""

    #: The keys that hold it in a pickled estimator of any release.
    KEYS: ClassVar[tuple[str, ...]]

    @property
    def finalized(self) -> Any:
        """The state with every field filled in. Only `PendingBatches` has work to do for that."""
        return self

    #: As much of the state as can be had without finalizing.
    known = finalized

    def replace(self: Any, **fields: object) -> Any:
        return dataclasses.replace(self, **fields)

    def to_state(self) -> Attributes:
        """Its fields under their `KEYS`. A field that is None is not stored."""
        return dict(zip(self.KEYS, vars(self).values(), strict=True))

    def __reduce__(self) -> tuple[object, ...]:
        # If a user's subclass pickles its `__dict__` directly, the state goes in as a plain dict.
        return dict, (plain_values(self.to_state()),)


def plain_values(attributes: Attributes) -> Attributes:
    return {name: plain_data(value) for name, value in attributes.items()}


class NotFinalizedError(ValueError, AttributeError):
    """The batches make no model yet. As an ``AttributeError``, it makes ``hasattr`` false."""


@dataclasses.dataclass(frozen=True)
class PendingBatches(State):
    """The state that ``partial_fit`` leaves: batches that have been counted but not finalized.

    Finalizing costs a whole vocabulary, and may be impossible until more batches come.
    """

    batches: tuple[Any, ...]
    merge: Callable[[Sequence[Any]], object]
    #: Builds the fitted state, with the parameters as they were at the last ``partial_fit``.
    finalize: Callable[[Any], State]
    #: A state with only those fields that need no finalizing.
    outline: State

    @memoized
    def finalized(self) -> Any:
        try:
            return self.finalize(self.merge(self.batches))
        except ValueError as error:
            advice = "Give partial_fit more texts, or change a parameter and give it no texts."
            raise NotFinalizedError(f"{str(error).rstrip('.')}. {advice}") from None

    @property
    def known(self) -> Any:
        return vars(self).get("finalized", self.outline)

    def replace(self, **fields: object) -> Any:
        try:
            return self.finalized.replace(**fields)
        except NotFinalizedError:
            # Batches that make no model yet are still worth keeping.
            return self.outline.replace(statistics=self.merge(self.batches), **fields)

    def to_state(self) -> Attributes:
        return self.replace().to_state()


def cannot_resume(cause: str) -> ValueError:
    return ValueError(
        f"partial_fit cannot go on from this fit, because {cause}. "
        "To learn in batches, give every batch to partial_fit of a new or cloned estimator."
    )


class StateOwner(BaseEstimator):
    """An estimator with one `State`, which is pickled as plain data under that state's keys."""

    _empty_state: ClassVar[State]
    #: What fitted attributes read as until a fit, if the user has set a default such as None.
    _unfitted_values: Mapping[str, object] = MappingProxyType({})

    def __init_subclass__(cls, **keywords: object) -> None:
        # A default such as `classes_ = None` in a subclass would hide the fitted attribute.
        for name, value in list(vars(cls).items()):
            hides = isinstance(getattr(super(cls, cls), name, None), FittedAttribute)
            if hides and not hasattr(value, "__get__"):
                delattr(cls, name)
                cls._unfitted_values = {**cls._unfitted_values, name: value}
        super().__init_subclass__(**keywords)

    def _restore_state(self, stored: Attributes) -> State:
        raise NotImplementedError

    def __getstate__(self) -> Attributes:
        # If this is copied into another estimator's `__dict__`, it must displace that one's state.
        return plain_values(stored_attributes(self)) | {_KEY: None}

    def __setstate__(self, state: Attributes) -> None:
        self.__dict__.pop(_KEY, None)
        super().__setstate__(state)
        state_of(self)


def swap_state(estimator: StateOwner, state: State) -> None:
    estimator.__dict__[_KEY] = state


def set_until_fitted(estimator: StateOwner, values: Attributes) -> None:
    """Give fitted attributes values to show for as long as the state has none."""
    estimator._unfitted_values = {**estimator._unfitted_values, **values}


def state_of(estimator: StateOwner) -> Any:
    """The state as the last fit left it. A caller that asks only once never mixes two fits."""
    own, empty = estimator.__dict__, estimator._empty_state
    state = own.get(_KEY, empty)
    if isinstance(state, State) and own.keys().isdisjoint(empty.KEYS):
        return state
    # Fitted attributes were written straight into `__dict__`, as unpickling does.
    attributes = (plain_values(state.to_state()) if isinstance(state, State) else state or {}) | own
    stored = {key: attributes[key] for key in empty.KEYS if key in attributes}
    swap_state(estimator, state := estimator._restore_state(stored))
    if nones := {key: None for key in stored if own.pop(key, True) is None and key.endswith("_")}:
        set_until_fitted(estimator, nones)
    return state


def stored_attributes(estimator: BaseEstimator) -> Attributes:
    """What to pickle or save. The values in a state are not yet plain data."""
    if not isinstance(estimator, StateOwner):
        return estimator.__getstate__()
    attributes = {_KEY: None} | state_of(estimator).to_state()
    stored = BaseEstimator.__getstate__(estimator) | attributes
    return {k: value for k, value in stored.items() if value is not None or k not in attributes}


class FittedAttribute:
    """Shows one field of the state under scikit-learn's name. Assigning it swaps the state.

    ``read`` and ``write`` convert between the field and what users see.
    """

    def __init__(
        self,
        field: str,
        read: Callable[[Any], object] = lambda x: x,
        write: Callable[[Any], object] = lambda x: x,
    ) -> None:
        self._field, self._read, self._write = field, read, write

    _swap: Callable[[StateOwner, State], None] = staticmethod(swap_state)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: StateOwner | None, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        value = getattr((state := state_of(estimator)).known, self._field)
        if value is None and (value := getattr(state.finalized, self._field)) is None:
            if self._name in estimator._unfitted_values:
                return estimator._unfitted_values[self._name]
            raise AttributeError(
                f"{type(estimator).__name__!r} object has no attribute {self._name!r}"
            )
        return self._read(value)

    def __set__(self, estimator: StateOwner, value: object) -> None:
        if value is None:
            set_until_fitted(estimator, {self._name: None})
        value = None if value is None else self._write(value)
        self._swap(estimator, state_of(estimator).replace(**{self._field: value}))

    def __delete__(self, estimator: StateOwner) -> None:
        self.__get__(estimator)
        self._swap(estimator, state_of(estimator).replace(**{self._field: None}))
        vars(estimator).get("_unfitted_values", {}).pop(self._name, None)
