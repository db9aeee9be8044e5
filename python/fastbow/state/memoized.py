"""Results that an immutable value computes on first use, and keeps for as long as it lives."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class memoized(Generic[T]):
    """Like ``cached_property``, but two threads that race both get the first one's result."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, value: Any, owner: type | None = None) -> T:
        if value is None:
            return self  # type: ignore[return-value]
        return vars(value).setdefault(self._compute.__name__, self._compute(value))


def without_memoized(value: Any) -> dict[str, Any]:
    """A ``__getstate__`` that leaves out whatever the copy can compute again."""
    return {name: vars(value)[name] for name in value.__dataclass_fields__}
