"""Knowing in constant time that a plain dict or array has not been edited."""

import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T")


class Watched(Generic[T]):
    """A value that users may edit, and from which something costly is derived.

    Only someone who holds a reference can edit it. So it needs another look only if
    it has been lent out since the last one, or was held elsewhere at that time.
    """

    def __init__(self, value: T) -> None:
        self.value = value
        self._loans = 1
        self._loans_seen = 0

    def lend(self) -> T:
        value = self.value  # taken first, so that another thread already sees it as held
        self._loans += 1
        return value

    def is_held(self) -> bool:
        """Whether anyone else could edit it now, directly or through what it is a view of."""
        stands_alone = type(self.value) is dict or (
            isinstance(self.value, np.ndarray) and self.value.flags.owndata
        )
        return not stands_alone or _references(self) > _UNHELD

    def refresh(self, update: Callable[[T], None]) -> None:
        """Call ``update`` with the value if it may have changed since the last time."""
        loans = self._loans
        if loans != self._loans_seen:
            is_held = self.is_held()
            update(self.value)
            if not is_held:
                self._loans_seen = loans


def _references(watched: Watched[Any]) -> int:
    return sys.getrefcount(watched.value)


_UNHELD = _references(Watched(object()))
