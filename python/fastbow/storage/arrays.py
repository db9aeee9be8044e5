"""Arrays of numbers, stored in less room than they take and restored bit for bit."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPES = frozenset(
    [
        "bool",
        *(f"float{bits}" for bits in (16, 32, 64)),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    ]
)

_SMALL = 256
_SAMPLE = 1024
# So that no array outgrows its file by more than a mask lets it, which loading checks.
_LONGEST_RUN = 16


def pack(array: Array, keep: Callable[[Array], str]) -> dict[str, Any]:
    """Describe the array. ``keep`` stores a tensor and gives its name."""
    order: Any = "F" if np.isfortran(array) else "C"
    array = np.asarray(array, array.dtype.newbyteorder("="), order)
    node = {"dtype": array.dtype.name, "shape": array.shape, "order": order}
    values = array.ravel(order)
    if array.size >= _SMALL and array.ndim <= 2:
        # Most terms are unseen in any one class, and so have the same weight there.
        rows = np.atleast_2d(_bits(array))
        fills = np.array([_commonest(row) for row in rows])
        differs = (rows != fills[:, np.newaxis]).ravel(order)
        if np.count_nonzero(differs) + len(fills) < 0.75 * array.size:
            node |= {"fills": keep(fills.view(array.dtype)), "mask": keep(np.packbits(differs))}
            values = values[differs]
    if array.ndim == 1 and len(values) >= _SMALL:
        name, numbers, values = _shortened(values, is_whole="mask" not in node)
        node |= {name: keep(_narrowed(numbers))} if name else {}
    return node | {"values": keep(_narrowed(values) if len(values) >= _SMALL else values)}


def _shortened(values: Array, *, is_whole: bool) -> tuple[str | None, Array, Array]:
    """Fewer values, and the numbers that restore them. Terms in order share prefixes and idfs."""
    bits, starts_run = _bits(values), np.ones(len(values), bool)
    starts_run[1:] = bits[1:] != bits[:-1]
    starts_run[::_LONGEST_RUN] = True
    if is_whole and len(starts := np.flatnonzero(starts_run)) < len(values) / 3:
        return "repeats", np.diff(starts, append=len(values)), values[starts]
    sample = bits[:: len(bits) // _SAMPLE + 1]
    if _narrowed(values).itemsize == 8 and len(np.unique(sample)) < len(sample) / 2:
        distinct, places = np.unique(bits, return_inverse=True)
        return "places", places, distinct.view(values.dtype)
    return None, values, values


def unpack(node: dict[str, Any], tensors: dict[str, Array], spend: Callable[[int], None]) -> Array:
    """``spend`` is told the size before anything is allocated."""
    shape, order, values = node["shape"], node["order"], tensors[node["values"]]
    if node["dtype"] not in DTYPES or order not in ("C", "F"):
        raise ValueError("an array has an unknown type")
    dtype, size = np.dtype(node["dtype"]), checked_size(shape)
    spend(size * dtype.itemsize)
    if "repeats" in node:
        repeats = tensors[node["repeats"]]
        if repeats.max() > _LONGEST_RUN or repeats.sum() != size:
            raise ValueError("an array does not fit its shape")
        values = values.repeat(repeats)
    elif "places" in node:
        values = values.take(tensors[node["places"]])
    if "mask" not in node:
        return values.astype(dtype, copy=False).reshape(shape, order=order)
    array = np.empty(shape, dtype, order)
    np.atleast_2d(array)[...] = tensors[node["fills"]][:, np.newaxis]
    differs = np.unpackbits(tensors[node["mask"]], count=size).view(bool)
    array.ravel(order)[np.flatnonzero(differs)] = values
    return array


def checked_size(shape: Any) -> int:
    if len(shape) > 8 or not all(type(length) is int and length >= 0 for length in shape):
        raise ValueError("an array has an impossible shape")
    return math.prod(max(length, 1) for length in shape) if all(shape) else 0


def _bits(array: Array) -> Array:
    """Compared so, NaN equals itself and the two zeros differ."""
    return array.view(f"u{array.itemsize}")


def _commonest(row: Array) -> Any:
    values, counts = np.unique(row[:: len(row) // _SAMPLE + 1], return_counts=True)
    return values[counts.argmax()]


def _narrowed(values: Array) -> Array:
    if not 0 <= values.min() <= (highest := values.max().item()) < 2**32:
        return values
    narrow = values.astype(np.min_scalar_type(int(highest)))
    return narrow if np.array_equal(_bits(narrow.astype(values.dtype)), _bits(values)) else values
