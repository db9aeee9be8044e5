"""The habits of scikit-learn's estimators, in terms of its public names."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

E = TypeVar("E")


def store_parameters(arguments: dict[str, Any]) -> None:
    """A constructor only stores its arguments, so it may just pass its ``locals()`` here."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)


def sparse_container(given: Any = None) -> Any:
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
    cls, twin = type(estimator), None
    if cls.__module__.startswith("fastbow."):
        twin = shallow_copy(estimator)
    if twin is None or any(callable(v) and hasattr(cls, name) for name, v in vars(twin).items()):
        return estimator
    return twin


def parameter_snapshot(estimator: E) -> E:
    """A copy whose parameters stay as they are now. It is many times quicker than ``clone``."""
    own = vars(twin := shallow_copy(estimator))
    for name, value in own.items():
        # A lemmatizer's mapping may be far larger than a batch.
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
