"""Saving and loading models. Loading trusts nothing in the file's description."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from fastbow import migrations
from fastbow.analysis.word_forms import warn_of_other_versions
from fastbow.core import native
from fastbow.core.csr import check_structure
from fastbow.core.types import Array, Attributes, Csr
from fastbow.storage import container
from fastbow.storage.container import DEEPEST, DTYPES, LITERALS, Contents, PathOrFile
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.model import TextModel

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

# An array is at most 64 times its packed size, so a file that asks for more is false.
_MOST_GROWTH = 65
_ALLOWANCE = 64 << 20
# These errors are not the file's fault. A warning is one if the user has made warnings errors.
_NOT_DAMAGE = (MemoryError, ImportError, native.PanicError, Warning)


def save(obj: "BaseEstimator", path: PathOrFile) -> None:
    """Write a fitted estimator, index or pipeline as one file that is safe to open.

    ``path`` may also be a file that is open for writing bytes. The same fit gives the same bytes,
    and an old file at the path stays whole until the new one is. A parameter
    that is a Python function or another unknown object raises a ``ValueError``.

    >>> import tempfile, fastbow
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(fastbow.CountVectorizer().fit(["red kite"]), f"{folder}/words.fastbow")
    ...     load(f"{folder}/words.fastbow").vocabulary_
    {'kite': 0, 'red': 1}
    """
    from fastbow.storage.encoding import describe

    container.write(path, *describe(obj))


def load(path: PathOrFile) -> "BaseEstimator":
    """Read what :func:`save` wrote, from a path or an open file. No code from the file is run.

    A file that is cut short, altered, foreign or from a newer fastbow raises a ``ValueError``.

    >>> load(__file__)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ... is not a fastbow model file.
    """
    return ModelFile(path).model()


class ModelFile:
    """A file whose checksum has matched."""

    def __init__(self, path: PathOrFile, contents: Contents | None = None) -> None:
        """``contents`` is what `container.read` gave for the path, if it has been called."""
        self._name = container.name_of(path)
        self.version, description, self._tensors = contents or container.read(path)
        self._room = 0
        #: Every estimator that has been rebuilt, inner ones first.
        self.estimators: list[BaseEstimator] = []
        with self._reading():
            self._description = migrations.description(description, self.version)

    def model(self) -> "BaseEstimator":
        with self._reading():
            model = self._decode(self._description["model"], 0)
            if not self.estimators or model is not self.estimators[-1]:
                raise ValueError("it holds no estimator")
            warn_of_other_versions(self._description.get("libraries", {}))
        return model

    def text_model(self) -> TextModel | None:
        """The model without its estimators, if it needs none. scikit-learn is not imported."""
        with self._reading():
            if (state := self._field("state", "text_model")) is None or not state["stands_alone"]:
                return None
            names = "threshold", "min_confidence", "abstain_label"
            rule = DecisionRule(*(self._field("parameters", name) for name in names))
            warn_of_other_versions(self._description["libraries"])
            return TextModel.from_state(state, rule)

    def columns(self) -> dict[str, str | tuple[str, ...]]:
        """The ``text`` and ``label`` columns and the ``label_separator`` that a model remembers."""
        with self._reading():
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
    def _reading(self) -> Iterator[None]:
        """Allow memory in proportion to the file, and report what goes wrong as damage."""
        self._room = _ALLOWANCE + _MOST_GROWTH * sum(t.nbytes for t in self._tensors.values())
        try:
            yield
        except _NOT_DAMAGE:
            raise
        except Exception as error:
            raise container.damaged(self._name, error) from error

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
                from fastbow.storage.known_classes import function_named

                return function_named(body)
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
                return self._estimator(body, depth)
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
        make = sp.csr_array if body["is_array"] else sp.csr_matrix
        values, columns, offsets = self._items(body["parts"], depth)
        height, width = body["shape"]
        matrix = make((values, columns, offsets), shape=(height, width))
        check_structure(matrix)
        return matrix

    def _estimator(self, body: Attributes, depth: int) -> "BaseEstimator":
        from fastbow.storage.known_classes import rebuild

        parameters, state = (
            {name: self._decode(node, depth + 1) for name, node in body[part].items()}
            for part in ("parameters", "state")
        )
        self.estimators.append(rebuild(body["class"], parameters, state))
        return self.estimators[-1]
