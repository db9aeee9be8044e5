"""From a model file's description back to objects, trusting none of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from fastbow import migrations
from fastbow.analysis.word_forms import warn_of_other_versions
from fastbow.core.csr import check_structure
from fastbow.core.native import PanicError
from fastbow.core.types import (
    Array,
    Attributes,
    Csr,
)
from fastbow.storage import arrays, container
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.model import TextModel

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

DEEPEST = 40
LITERALS = frozenset([type(None), bool, int, float, str])

# An array is at most 64 times its packed size, so a file that asks for more is false.
_MOST_GROWTH = 65
_ALLOWANCE = 64 << 20
# These errors are not the file's fault. A warning is one if the user has made warnings errors.
_NOT_DAMAGE = (MemoryError, ImportError, PanicError, Warning)


class ModelFile:
    """A file whose checksum has matched."""

    def __init__(
        self, path: container.PathOrFile, contents: container.Contents | None = None
    ) -> None:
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

    def _items(self, nodes: list[Any], depth: int) -> list[Any]:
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
            case "dtype" | "type" if body in arrays.DTYPES:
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
                return arrays.unpack(body, self._tensors, self._spend)
            case "objects":
                return self._objects(body, depth)
            case "csr":
                return self._matrix(body, depth)
            case "estimator":
                return self._estimator(body, depth)
        raise ValueError(f"it holds a value of the unknown kind {kind!r}")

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
