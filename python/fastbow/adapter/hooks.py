"""Noticing that a user has overridden a method that fastbow would otherwise bypass."""

from operator import attrgetter
from typing import Any


class Hooks:
    """Detects whether a subclass or an instance overrides any of these methods of ``owner``.

    Those of ``parent``, the scikit-learn class that ``owner`` stands in for, count as its own.
    """

    def __init__(self, owner: type, *names: str, parent: type | None = None) -> None:
        self._originals = {
            name: (getattr(owner, name), getattr(parent or owner, name))
            for name in names
            if hasattr(owner, name)
        }
        self._names = tuple(self._originals)
        self._moved = [name for name in names if name not in self._originals]
        self._fetch = attrgetter("__class__", *self._originals)
        self._unchanged = self._fetch(owner), self._fetch(parent or owner)

    def are_on_class(self, cls: type) -> bool:
        """Whether ``cls`` has all the original methods. Its instances are not looked at."""
        return self._fetch(cls) in self._unchanged

    def overridden(self, estimator: Any) -> str | None:
        """The name of the first that ``estimator`` overrides, if any."""
        cls, own = type(estimator), estimator.__dict__
        if self._moved and not cls.__module__.startswith("fastbow."):
            # A subclass may override the method under whatever scikit-learn calls it now.
            return self._moved[0]
        if self._fetch(cls) in self._unchanged and own.keys().isdisjoint(self._names):
            return None
        for name, originals in self._originals.items():
            if name in own or getattr(cls, name) not in originals:
                return name
        return None
