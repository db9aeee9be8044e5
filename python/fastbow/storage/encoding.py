"""From an estimator to its description, a tree of JSON values, and the tensors that it names."""

import hashlib
import json
import math
from collections import UserList
from collections.abc import Iterable, Mapping, Set
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils.validation import check_is_fitted

from fastbow.analysis.word_forms import library_versions
from fastbow.core import native
from fastbow.core.types import Array, Attributes, Csr
from fastbow.core.values import is_value, plain_data
from fastbow.storage import known_classes
from fastbow.storage.container import DEEPEST, DTYPES, LITERALS, Tensors


def describe(model: BaseEstimator) -> tuple[Attributes, Tensors]:
    if isinstance(model, str | type) or not hasattr(model, "get_params"):
        raise ValueError(f"save takes a fitted estimator and then a path, not {model!r:.80}.")
    encoder = _Encoder()
    description = {"model": encoder.encode(model, ()), "libraries": encoder.libraries}
    # A HashingVectorizer needs no fit, but scikit-learn 1.6 reports it as unfitted.
    if not isinstance(model, HashingVectorizer):
        check_is_fitted(model)
    return description, encoder.tensors


def fingerprint(estimator: BaseEstimator) -> str:
    """A digest of its parameters and of all that it has learned."""
    encoder = _Encoder()
    digest = hashlib.sha256(json.dumps(encoder.encode(estimator, ())).encode())
    for tensor in encoder.tensors.values():
        digest.update(tensor.tobytes())
    return digest.hexdigest()


class _Encoder:
    def __init__(self) -> None:
        self.tensors: Tensors = {}
        self.libraries: dict[str, str | None] = {}

    def encode(self, value: Any, path: tuple[str, ...]) -> object:
        """``path`` has the name of each enclosing parameter, and "" for each container."""
        if type(value) in LITERALS and (type(value) is not float or math.isfinite(value)):
            return value
        if len(path) > DEEPEST:
            raise _refusal(path[:8], f"is nested more than {DEEPEST} deep")
        inner = (*path, "")
        if type(value) is float:
            return {"float": repr(value)}
        if type(value) is bytes:
            return {"bytes": self._keep(np.frombuffer(value, np.uint8))}
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value), path)}
        if isinstance(value, np.dtype) and value.name in DTYPES:
            return {"dtype": value.name}
        if isinstance(value, type) and np.dtype(value).name in DTYPES:
            return {"type": np.dtype(value).name}
        if sp.issparse(value):
            return {"csr": self._matrix(value.tocsr(), inner)}
        if is_value(value):
            return self.encode(plain_data(value), path)
        if isinstance(value, list | range | UserList):
            return self._items(getattr(value, "data", value), inner)
        if isinstance(value, tuple):
            return {"tuple": self._items(value, inner)}
        if isinstance(value, slice):
            return {"slice": self._items([value.start, value.stop, value.step], inner)}
        if name := known_classes.function_name(value):
            return {"function": name}
        if isinstance(value, Set):
            return {"set": sorted(self._items(value, inner), key=json.dumps)}
        if isinstance(value, Mapping):
            return {"dict": [self._items(value, inner), self._items(value.values(), inner)]}
        if name := known_classes.name_of(value):
            return {"estimator": self._estimator(name, value, path)}
        if hasattr(value, "__array__") and not isinstance(value, type):
            return self._array(np.asarray(value), inner)
        if callable(value):
            raise _refusal(path, "is a Python callable, and a model file holds no code")
        kind = f"{type(value).__module__}.{type(value).__qualname__}"
        raise _refusal(path, f"is a {kind}, which a model file cannot hold")

    def _items(self, items: Iterable[object], path: tuple[str, ...]) -> list[object]:
        items = list(items)
        if set(map(type, items)) <= LITERALS - {float}:
            return items
        return [self.encode(item, path) for item in items]

    def _keep(self, tensor: Array) -> str:
        name = str(len(self.tensors))
        self.tensors[name] = np.ascontiguousarray(tensor)
        return name

    def _array(self, array: Array, path: tuple[str, ...]) -> Attributes:
        if array.dtype.name in DTYPES:
            return {"array": self._numbers(array)}
        if array.dtype.kind not in "OUS":
            raise _refusal(path, f"has the dtype {array.dtype}, which a model file cannot hold")
        items = self._items(array.ravel().tolist(), path)
        return {"objects": {"dtype": array.dtype.str[1:], "shape": array.shape, "items": items}}

    def _numbers(self, array: Array) -> Attributes:
        """The core packs an array of numbers into tensors that take less room."""
        order: Literal["F", "C"] = "F" if array.flags.fnc else "C"
        array = np.asarray(array, array.dtype.newbyteorder("="), order)
        parts = {part: self._keep(tensor) for part, tensor in native.pack_array(array).items()}
        return {"dtype": array.dtype.name, "shape": array.shape, "order": order} | parts

    def _matrix(self, matrix: Csr, path: tuple[str, ...]) -> Attributes:
        parts = self._items([matrix.data, matrix.indices, matrix.indptr], path)
        return {"shape": matrix.shape, "is_array": isinstance(matrix, sp.sparray), "parts": parts}

    def _estimator(self, name: str, estimator: BaseEstimator, path: tuple[str, ...]) -> Attributes:
        parameters = {
            key: self.encode(value, (*path, key))
            for key, value in known_classes.parameters_of(estimator).items()
        }
        self.libraries |= library_versions(*(parameters.get(n) for n in ("stemmer", "lemmatizer")))
        try:
            learned = known_classes.learned_attributes(estimator)
        except ValueError as error:
            raise _refusal(path, f"cannot be stored: {error}") from None
        state = {key: self.encode(value, (*path, key)) for key, value in learned.items()}
        return {"class": name, "parameters": parameters, "state": state}


def _refusal(path: tuple[str, ...], fault: str) -> ValueError:
    subject = "__".join(filter(None, path)) or "it"
    return ValueError(f"The model cannot be saved, because {subject} {fault}.")
