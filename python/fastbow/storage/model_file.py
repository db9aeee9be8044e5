"""Reading the values in a model file. Nothing in its description is trusted."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastbow import migrations
from fastbow.analysis.word_forms import warn_of_other_versions
from fastbow.core import native
from fastbow.core.csr import CsrArrays, check_structure
from fastbow.core.types import Array, Attributes, Csr
from fastbow.storage import container
from fastbow.storage.container import DEEPEST, DTYPES, LITERALS, Contents, PathOrFile

# An array is at most 64 times its packed size, so a file that asks for more is false.
_MOST_GROWTH = 65
_ALLOWANCE = 64 << 20
# These errors are not the file's fault. A warning is one if the user has made warnings errors.
_NOT_DAMAGE = (MemoryError, ImportError, native.PanicError, Warning)


class _Fields(Mapping[str, Any]):
    """Values by name. Each is decoded when it is read, so the others cost nothing."""

    def __init__(self, nodes: Attributes, decode: Callable[[object, int], Any], depth: int) -> None:
        self._nodes, self._decode, self._depth = dict(nodes), decode, depth

    def __getitem__(self, name: str) -> Any:
        return self._decode(self._nodes[name], self._depth)

    def __contains__(self, name: object) -> bool:
        return name in self._nodes

    def get(self, name: str, default: object = None) -> Any:
        # `Mapping.get` would take a damaged value's KeyError for a missing name.
        return self[name] if name in self._nodes else default

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


@dataclass(frozen=True)
class StoredEstimator:
    #: The name of its class in the file, such as "fastbow.NBSVM".
    name: str
    parameters: Mapping[str, Any]
    state: Mapping[str, Any]


class ModelFile:
    """A file whose checksum has matched. Its values are plain data, and need only NumPy.

    Read them inside `reading`. A subclass may make other objects in the three ``as_`` methods.
    """

    def __init__(self, path: PathOrFile, contents: Contents | None = None) -> None:
        """``contents`` is what `container.read` gave for the path, if it has been called."""
        self.name, self.contents = container.name_of(path), contents or container.read(path)
        self.version, description, self._tensors = self.contents
        self._room = 0
        with self.reading():
            self._description = migrations.description(description, self.version)

    @property
    def sections(self) -> Mapping[str, Any]:
        """The ``model`` and, in older versions, a second form of it."""
        return _Fields(self._description, self._decode, 0)

    def as_estimator(self, stored: StoredEstimator) -> object:
        return stored

    def as_function(self, name: str) -> object:
        return name

    def as_matrix(self, arrays: CsrArrays, *, is_array: bool) -> Csr:
        return arrays

    def check_libraries(self) -> None:
        warn_of_other_versions(self._description.get("libraries", {}))

    def columns(self) -> dict[str, str | tuple[str, ...]]:
        """The ``text`` and ``label`` columns and the ``label_separator`` that a model remembers."""
        with self.reading():
            text = self._field("parameters", "text_columns")
            found = {"text": [text] if isinstance(text, str | int) else text}
            found |= self._field("state", "label_columns_") or {}
            given = {
                name: value for name, value in found.items() if value is not None and len(value)
            }
            return {k: v if isinstance(v, str) else tuple(map(str, v)) for k, v in given.items()}

    def _field(self, part: str, name: str) -> Any:
        """A parameter or a fitted attribute of the outermost estimator, or None."""
        return self._decode(self._description["model"]["estimator"][part].get(name), 0)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Allow memory in proportion to the file, and report what goes wrong as damage."""
        self._room = _ALLOWANCE + _MOST_GROWTH * sum(t.nbytes for t in self._tensors.values())
        try:
            yield
        except _NOT_DAMAGE:
            raise
        except Exception as error:
            raise container.damaged(self.name, error) from error

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise ValueError("it describes far more data than it holds")

    def _items(self, nodes: list[object], depth: int) -> list[Any]:
        if set(map(type, nodes)) <= LITERALS:
            return list(nodes)
        return [self._decode(node, depth + 1) for node in nodes]

    def _decode(self, node: Any, depth: int) -> Any:
        if type(node) in LITERALS:
            return node
        if depth > 2 * DEEPEST:
            raise ValueError("its values are nested too deep")
        if isinstance(node, list):
            return self._items(node, depth)
        ((kind, body),) = node.items()
        match kind:
            case "float":
                return float(body)
            case "bytes":
                self._spend(self._tensors[body].nbytes)
                return self._tensors[body].tobytes()
            case "scalar":
                return self._decode(body, depth + 1)[()]
            case "dtype" | "type" if body in DTYPES:
                return np.dtype(body) if kind == "dtype" else np.dtype(body).type
            case "tuple":
                return tuple(self._items(body, depth))
            case "slice":
                return slice(*self._items(body, depth))
            case "function":
                return self.as_function(body)
            case "set":
                return set(self._items(body, depth))
            case "dict":
                return dict(zip(*(self._items(side, depth) for side in body), strict=True))
            case "array":
                return self._array(body)
            case "objects":
                return self._objects(body, depth)
            case "csr":
                return self._matrix(body, depth)
            case "estimator":
                parts = (_Fields(body[p], self._decode, depth + 1) for p in ("parameters", "state"))
                return self.as_estimator(StoredEstimator(body["class"], *parts))
        raise ValueError(f"it holds a value of the unknown kind {kind!r}")

    def _array(self, body: Attributes) -> Array:
        """Restore an array bit for bit. Its size is checked before anything is allocated."""
        shape, order, values = body["shape"], body["order"], self._tensors[body["values"]]
        if body["dtype"] not in DTYPES or order not in ("C", "F"):
            raise ValueError("an array has an unknown type")
        if len(shape) > 8 or not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError("an array has an impossible shape")
        dtype = np.dtype(body["dtype"])
        self._spend(math.prod(shape) * dtype.itemsize)
        values = values.astype(dtype, copy=False)
        types = {"fills": dtype.name, "mask": "uint8", "repeats": "uint8", "places": "uint32"}
        parts = {
            part: self._tensors[body[part]].astype(types[part], casting="safe", copy=False)
            for part in types
            if part in body
        }
        if not parts:
            return values.reshape(shape, order=order)
        array = np.empty(shape, dtype, order)
        native.unpack_array(parts | {"values": values}, array)
        return array

    def _objects(self, body: Attributes, depth: int) -> Array:
        if not re.fullmatch(r"O|[US][0-9]{1,8}", body["dtype"]):
            raise ValueError("an array has an unknown type")
        items, dtype = self._items(body["items"], depth), np.dtype(body["dtype"])
        self._spend(len(items) * dtype.itemsize)
        return np.fromiter(items, dtype, len(items)).reshape(body["shape"])

    def _matrix(self, body: Attributes, depth: int) -> Csr:
        values, columns, offsets = self._items(body["parts"], depth)
        height, width = body["shape"]
        check_structure(arrays := CsrArrays(values, columns, offsets, (height, width)))
        if columns.dtype.kind != "i" or offsets.dtype.kind != "i" or offsets[-1] != len(values):
            raise ValueError("a matrix has impossible indices")
        return self.as_matrix(arrays, is_array=body["is_array"])
