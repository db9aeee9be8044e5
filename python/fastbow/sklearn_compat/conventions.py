"""The habits of scikit-learn's estimators, in terms of its public names."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from operator import attrgetter
from typing import TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import compute_class_weight

from fastbow.core.types import Array, Csr, Floats
from fastbow.sklearn_compat import is_stock

E = TypeVar("E")
F = TypeVar("F", bound=Callable[..., None])


def extends_constructor(parent: type) -> Callable[[F], F]:
    """Declare that a constructor takes ``parent``'s parameters, and its own keyword-only ones.

    scikit-learn finds an estimator's parameters in this signature, and changes its own over time.
    """

    def decorate(constructor: F) -> F:
        parameters = dict(inspect.signature(vars(parent)["__init__"]).parameters)
        for own in inspect.signature(constructor).parameters.values():
            if own.kind is own.KEYWORD_ONLY:
                parameters.setdefault(own.name, own)
        vars(constructor)["__signature__"] = inspect.Signature(list(parameters.values()))
        return constructor

    return decorate


def class_weights(
    class_weight: object, classes: Array, labels: ArrayLike | None, sample_weight: ArrayLike | None
) -> Floats:
    """Each class's weight. From scikit-learn 1.7, "balanced" counts the sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    is_counted = "sample_weight" in inspect.signature(compute_class_weight).parameters
    weights = {"sample_weight": sample_weight} if is_counted else {}
    return compute_class_weight(class_weight, classes=classes, y=labels, **weights)


def warn_unconverged(model: object, message: str) -> None:
    """Programs filter by module, so a fit for scikit-learn's own class warns from that class's."""
    if (name := getattr(model, "stands_in_for", None)) is None:
        warnings.warn(message, ConvergenceWarning, stacklevel=7)
    else:
        module = vars(sys.modules[name])
        shown = module.setdefault("__warningregistry__", {})
        warnings.warn_explicit(message, ConvergenceWarning, module["__file__"], 0, name, shown)


def sparse_container(given: object = None) -> type[Csr]:
    """The class of a sparse result. A scikit-learn without the setting follows the input."""
    interface = get_config().get("sparse_interface")
    is_array = interface == "sparray" if interface else isinstance(given, sp.sparray)
    return sp.csr_array if is_array else sp.csr_matrix


def shallow_copy(estimator: E) -> E:
    """A copy that shares each attribute. Unlike ``copy``, it does not go through pickled state."""
    twin = object.__new__(type(estimator))
    twin.__dict__.update(vars(estimator))
    return twin


def snapshot(estimator: E) -> E:
    """A shallow copy, which holds one fit even while another thread refits the estimator.

    Users' own methods must see the object that they were called on, so if there are any, the
    estimator itself is returned.
    """
    if not (cls := type(estimator)).__module__.startswith("fastbow."):
        return estimator
    own = vars(twin := shallow_copy(estimator))
    return estimator if any(callable(own[name]) and hasattr(cls, name) for name in own) else twin


def parameter_snapshot(estimator: E) -> E:
    """A copy whose parameters stay as they are now. It is many times quicker than ``clone``."""
    own = vars(twin := shallow_copy(estimator))
    for name, value in own.items():
        # A lemmatizer's mapping is not copied, as that could cost far more than the batch.
        if isinstance(value, (list, dict, set, np.ndarray)) and name != "lemmatizer":
            own[name] = copy(value)
    return twin


@contextmanager
def draft_of(estimator: E) -> Iterator[E]:
    """A `snapshot` to fit. The estimator gets its attributes only if the block succeeds.

    It serves fits in which scikit-learn's own code sets fitted attributes one by one.
    """
    draft, outcome = snapshot(estimator), vars(estimator).copy()
    try:
        yield draft
        outcome = vars(draft)
    finally:
        estimator.__dict__ = outcome


class Hooks:
    """Detects whether a subclass or an instance overrides any of these methods of ``owner``.

    Those of ``parent``, the scikit-learn class that ``owner`` stands in for, count as its own.
    """

    def __init__(self, owner: type, *names: str, parent: type | None = None) -> None:
        self._originals = {
            name: tuple(filter(is_stock, (getattr(owner, name), getattr(parent or owner, name))))
            for name in names
            if hasattr(owner, name)
        }
        self._names = tuple(self._originals)
        self._moved = [name for name in names if name not in self._originals]
        self._fetch = attrgetter("__class__", *self._originals)
        states = self._fetch(owner), self._fetch(parent or owner)
        # The program may have replaced a method on the class before fastbow was imported.
        self._unchanged = [s for s in states if not self._names or all(map(is_stock, s))]

    def overridden(self, estimator: object) -> str | None:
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
