"""What all estimators share that needs none of scikit-learn's private names."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, TypeVar

import scipy.sparse as sp
from sklearn import get_config

F = TypeVar("F")


def store_parameters(arguments: dict[str, Any]) -> None:
    """A constructor only stores its arguments, so it may just pass its ``locals()`` here."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)


def sparse_container(given: Any = None) -> Any:
    """The class of a sparse result. Before there was a setting, it was that of the input."""
    interface = get_config().get("sparse_interface")
    is_array = interface == "sparray" if interface else isinstance(given, sp.sparray)
    return sp.csr_array if is_array else sp.csr_matrix


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Put the estimator's attributes back if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def shallow_copy(estimator: F) -> F:
    """Unlike ``copy``, it does not go through the state that is pickled."""
    twin = object.__new__(type(estimator))
    twin.__dict__.update(vars(estimator))
    return twin


class Hooks:
    """Methods that users may override, in a subclass or on an instance."""

    def __init__(self, owner: type, *names: str) -> None:
        self._watch({name: getattr(owner, name) for name in names})

    @classmethod
    def of_all(cls, *parts: "Hooks") -> "Hooks":
        hooks = object.__new__(cls)
        hooks._watch(
            {name: original for part in parts for name, original in part._originals.items()}
        )
        return hooks

    def _watch(self, originals: dict[str, Any]) -> None:
        self._originals, self._fetch = originals, attrgetter(*originals)
        self._all_originals = self._fetch(SimpleNamespace(**originals))

    def overridden(self, estimator: object) -> str | None:
        """The first of them that ``estimator`` does not have as ``owner`` had it."""
        cls, own = type(estimator), vars(estimator)
        if self._fetch(cls) == self._all_originals and own.keys().isdisjoint(self._originals):
            return None
        for name, original in self._originals.items():
            if name in own or getattr(cls, name, original) is not original:
                return name
        return None
