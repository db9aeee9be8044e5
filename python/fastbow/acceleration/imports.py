"""Keeping libraries patched: those that are imported already, and the others as they arrive.

``fastbow run`` imports this before every program, so it imports next to nothing.
"""

import sys
from _thread import RLock
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from fastbow.acceleration import collection_paused, holders
from fastbow.acceleration.targets import ATTEMPTS, WRAPPERS

_MODULES = dict.fromkeys(["sklearn", "nltk", *ATTEMPTS, *WRAPPERS])
_undos: dict[str, list[Callable[[], None]]] = {}
_lock = RLock()


def hold(holder: object) -> None:
    with _lock:
        holders.append(holder)
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)
    for name in filter(sys.modules.get, _MODULES):
        # Another thread may be halfway through the import, and this waits for it.
        _patch(import_module(name))


def release(holder: object) -> None:
    with _lock:
        holders[:] = [each for each in holders if each is not holder]
        if holders:
            return
        # A new list leaves alone any import that is walking through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not _FINDER]
        while _undos:
            for undo in reversed(_undos.popitem()[1]):
                undo()


def _patch(module: ModuleType) -> None:
    from fastbow.acceleration.patches import patches_of

    # The patches may import modules, so they are found before the lock is taken.
    patches = patches_of(module)
    with _lock:
        if holders and module.__name__ not in _undos:
            _undos[module.__name__] = [patch() for patch in patches]


class _Finder:
    """Finds a module as the other finders do, and has it patched once it has run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        # Some tools put a finder in front that asks all the others, so only later ones are asked.
        finders = sys.meta_path
        for finder in finders[finders.index(self) + 1 :] if self in finders else ():
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        # This saves a tenth of the import's time, which pays for fastbow's own imports.
        with collection_paused():
            self._loader.exec_module(module)
        _patch(module)


_FINDER = _Finder()
