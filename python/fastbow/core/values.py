"""Helpers for frozen values: memoized results, and plain data.

A value is stored as dicts, tuples and arrays, so that no pickle names a class that a later release
might move.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from fastbow.core.types import Array, Attributes


def plain_data(value: object) -> Any:
    """What ``to_state`` gives or, for any other of fastbow's dataclasses, a dict of its fields."""
    if not is_value(value):
        return value
    if hasattr(value, "to_state"):
        return value.to_state()
    return {key: plain_data(part) for key, part in without_memoized(value).items()}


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

    def __get__(self, value: object, owner: type | None = None) -> T:
        if value is None:
            return self  # type: ignore[return-value]
        return vars(value).setdefault(self._compute.__name__, self._compute(value))


def without_memoized(value: Any) -> Attributes:
    """A ``__getstate__`` that leaves out whatever the copy can compute again."""
    return {name: vars(value)[name] for name in value.__dataclass_fields__}
