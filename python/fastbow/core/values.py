"""Frozen values: the base of every estimator's state, memoized results, and plain data.

A value is stored as dicts, tuples and arrays, so that no pickle names a class that a later release
might move.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from fastbow.core.types import Array, Attributes


class State:
    """All that one estimator has learned. Subclasses are frozen dataclasses."""

    #: The keys that hold it in a pickled estimator of any release.
    KEYS: ClassVar[tuple[str, ...]]

    @property
    def finalized(self) -> Any:
        """The state with every field filled in. Only a state that puts work off has any to do."""
        return self

    #: As much of the state as can be had without finalizing.
    known = finalized

    def replace(self: Any, **fields: Any) -> Any:
        return dataclasses.replace(self, **fields)

    def to_state(self) -> Attributes:
        """Its fields under their `KEYS`. A field that is None is not stored."""
        return dict(zip(self.KEYS, vars(self).values(), strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        # If a user's subclass pickles its `__dict__` directly, the state goes in as a plain dict.
        return dict, (plain_data(self),)


def plain_data(value: Any) -> Any:
    """What ``to_state`` gives or, for any other of fastbow's dataclasses, a dict of its fields."""
    if not is_value(value):
        return value
    if hasattr(value, "to_state") and not isinstance(value, State):
        return value.to_state()
    fields = value.to_state() if isinstance(value, State) else without_memoized(value)
    return {key: plain_data(part) for key, part in fields.items()}


def is_value(value: object) -> bool:
    is_ours = type(value).__module__.startswith("fastbow.")
    return is_ours and (hasattr(value, "to_state") or dataclasses.is_dataclass(value))


def downcast(counts: Array) -> Array:
    """Counts in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


T = TypeVar("T")


class memoized(Generic[T]):
    """Like ``cached_property``, but two threads that race both get the first one's result."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, value: Any, owner: type | None = None) -> T:
        if value is None:
            return self  # type: ignore[return-value]
        return vars(value).setdefault(self._compute.__name__, self._compute(value))


def without_memoized(value: Any) -> Attributes:
    """A ``__getstate__`` that leaves out whatever the copy can compute again."""
    return {name: vars(value)[name] for name in value.__dataclass_fields__}
