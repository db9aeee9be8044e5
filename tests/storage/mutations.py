"""Changes to what a model file holds."""

import copy
import warnings
from contextlib import contextmanager, suppress

import fastbow
import numpy as np
from fastbow.core.native import PanicError

from tests.storage.models import QUERIES

ODD_VALUES = [None, True, -1, 0, 1, 2**31, 2**40, 2**70, 0.5, "", "0", "object", [], [2**40], {}]


@contextmanager
def unless_a_panic():
    """An altered model may fail in any other way."""
    try:
        yield
    except PanicError:
        raise
    except Exception:
        pass


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutate(description, tensors, chance):
    if chance.random() < 0.5:
        spots = list(places(description))
        (holder, key), (other, other_key) = chance.choice(spots), chance.choice(spots)
        holder[key] = copy.deepcopy(chance.choice([chance.choice(ODD_VALUES), other[other_key]]))
    elif filled := sorted(name for name, tensor in tensors.items() if tensor.size):
        tensor = tensors[name := chance.choice(filled)].copy()
        tensor.view(np.uint8)[chance.randrange(tensor.nbytes)] = chance.choice([0, 1, 127, 255])
        tensors[name] = tensor[: chance.choice([None, None, -1, 0])]


def serve_or_refuse(path):
    """A service gets either a ValueError at the start, or a model that answers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            model = fastbow.TextModel.load(path)
    except (ValueError, ImportError, MemoryError):
        return
    with warnings.catch_warnings(action="ignore"):
        assert len(model.predict(QUERIES)) == len(model.confidences(QUERIES)) == len(QUERIES)
        with suppress(ValueError):
            repr(model.explain(QUERIES[0]))
