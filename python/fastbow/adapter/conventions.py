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


def parameter_snapshot(estimator: E) -> E:
    """A copy whose parameters stay as they are now. It is many times quicker than ``clone``."""
    twin = shallow_copy(estimator)
    for name, value in vars(estimator).items():
        if isinstance(value, (list, dict, set, np.ndarray)):
            vars(twin)[name] = copy(value)
    return twin


@contextmanager
def draft_of(estimator: E) -> Iterator[E]:
    """A copy to fit, whose attributes replace the estimator's in one step if the block succeeds.

    It serves fits in which scikit-learn's own code sets fitted attributes one by one.
    """
    draft = shallow_copy(estimator)
    yield draft
    estimator.__dict__ = vars(draft)
