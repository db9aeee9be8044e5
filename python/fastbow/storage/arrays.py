"""Arrays of numbers, stored in less room than they take and restored bit for bit."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.core import native

Array = NDArray[Any]

DTYPES = frozenset(
    [
        "bool",
        *(f"float{bits}" for bits in (16, 32, 64)),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    ]
)


def pack(array: Array, keep: Callable[[Array], str]) -> dict[str, Any]:
    """Describe the array. ``keep`` stores a tensor and gives its name."""
    order: Any = "F" if array.flags.fnc else "C"
    array = np.asarray(array, array.dtype.newbyteorder("="), order)
    node = {"dtype": array.dtype.name, "shape": array.shape, "order": order}
    return node | {part: keep(tensor) for part, tensor in native.pack_array(array).items()}


def unpack(node: dict[str, Any], tensors: dict[str, Array], spend: Callable[[int], None]) -> Array:
    """Restore an array. ``spend`` is told its size before anything is allocated."""
    shape, order, values = node["shape"], node["order"], tensors[node["values"]]
    if node["dtype"] not in DTYPES or order not in ("C", "F"):
        raise ValueError("an array has an unknown type")
    if len(shape) > 8 or not all(type(length) is int and length >= 0 for length in shape):
        raise ValueError("an array has an impossible shape")
    dtype = np.dtype(node["dtype"])
    spend(math.prod(shape) * dtype.itemsize)
    values = values.astype(dtype, copy=False)
    types = {"fills": dtype.name, "mask": "uint8", "repeats": "uint8", "places": "uint32"}
    parts = {
        part: tensors[node[part]].astype(types[part], casting="safe", copy=False)
        for part in types
        if part in node
    }
    if not parts:
        return values.reshape(shape, order=order)
    array = np.empty(shape, dtype, order)
    native.unpack_array(parts | {"values": values}, array)
    return array
