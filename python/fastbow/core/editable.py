"""The one place that notices users' edits to fitted attributes such as ``vocabulary_``."""

import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from threading import RLock
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T")
D = TypeVar("D")


class Editable(Generic[T, D]):
    """An object that users may edit, and a result that is costly to derive from it.

    Only someone who holds a reference can edit the object. So the result is reused unless a user
    has fetched the object since it was derived, or held the object at that time. An edit through
    a weak reference is not noticed.

    ``parts`` lists the objects inside it that the result depends on, as those can be held too.
    ``prepare`` does work on a result that is worth doing only if the result will be reused.
    """

    def __init__(
        self,
        value: T,
        derive: Callable[[T], D],
        parts: Callable[[T], Iterable[Any]] = lambda _: (),
        prepare: Callable[[D], object] = lambda _: None,
    ) -> None:
        #: For fastbow's own reading. Users get it from `lend`.
        self.value = value
        self._derive, self._parts, self._prepare, self._loans = derive, parts, prepare, 0
        # Each process has its own lock, since one that is held during a fork is never released.
        self._locks: dict[int, RLock] = {}
        # The number of loans up to which the result is known to be right, and the result.
        self._memo: tuple[int, Any] = (-1, None)

    def lend(self) -> T:
        value = self.value  # The reference is taken first, so that other threads see it as held.
        self._loans += 1
        return value

    def derived(self) -> D:
        """The result for the object as it is now."""
        loans, result = self._memo
        if loans == self._loans:
            return result
        del result
        # The lock keeps another thread's temporary references from being counted as a user's.
        with self._locks.setdefault(os.getpid(), RLock()):
            if self._memo[0] == (loans := self._loans):
                return self._memo[1]
            self._memo = (-1, None)
            is_held, result = self.is_held(), self._derive(self.value)
            if not is_held:
                self._prepare(result)
                self._memo = loans, result
        return result

    def is_held(self) -> bool:
        """Whether anyone else may have a reference. Being unsure counts as yes."""
        if self._memo[0] == self._loans:
            return False
        return _most_references([self.value, *self._parts(self.value)]) > _UNHELD

    def to_state(self) -> T:
        return self.lend()

    def __reduce__(self) -> tuple[Any, ...]:
        return copy, (self.value,)


def _most_references(objects: list[Any]) -> float:
    """The most references that any object has, apart from one owner for each time it is listed."""
    if hasattr(objects[0], "keys") and type(objects[0]) is not dict:
        # A mapping of another kind may be a view of anything.
        return math.inf
    objects[:] = filter(_is_editable, objects)
    listed = Counter(map(id, objects))
    for item in objects:
        # An array can also be edited through the object whose memory it shares.
        inner = next((getattr(item, n) for kind, n in _WRAPPERS if isinstance(item, kind)), None)
        if inner is not None and _is_editable(inner):
            objects.append(inner)
            listed[id(inner)] += 1
    item = inner = None
    # Each listing accounts for two references: one from the owner, and one from this list.
    return max((sys.getrefcount(item) - 2 * listed[id(item)] for item in objects), default=0)


def _is_editable(item: Any) -> bool:
    return not (isinstance(item, np.memmap) and item.mode == "r")


_WRAPPERS = ((np.ndarray, "base"), (memoryview, "obj"), (Editable, "value"))
_PROBE = [object()]
_UNHELD = _most_references([_PROBE[0]])
