"""Saving estimators in a model file, and rebuilding them from one, under any scikit-learn.

`storage` reads and writes the file itself. This module knows what is stored of each class.
"""

import hashlib
import inspect
import json
import math
import re
import warnings
from collections import UserList
from collections.abc import Callable, Container, Iterable, Mapping, Set
from importlib import import_module
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from scipy.special import expit
from sklearn import linear_model, neighbors
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils.validation import check_is_fitted

from fastbow.analysis.word_forms import library_versions
from fastbow.classifiers import logistic
from fastbow.core import native
from fastbow.core.csr import CsrArrays
from fastbow.core.types import Array, Attributes, Csr, Floats, MatrixLike
from fastbow.core.values import is_value, plain_data
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.fitted_state import stored_attributes
from fastbow.storage import container
from fastbow.storage.container import DEEPEST, DTYPES, LITERALS, Contents, PathOrFile, Tensors
from fastbow.storage.model_file import ModelFile, StoredEstimator
from fastbow.vectorizers.analysis import stored_tokenizer_version

_NAIVE_BAYES = "BernoulliNB ComplementNB MultinomialNB"
_LISTED = {
    "fastbow.classifiers.blend": "LinearBlend",
    "fastbow.classifiers.language": "LanguageModelClassifier",
    "fastbow.classifiers.logistic": "LogisticRegression",
    "fastbow.classifiers.multilabel": "OneVsRestNaiveBayes",
    "fastbow.classifiers.naive_bayes": _NAIVE_BAYES,
    "fastbow.classifiers.nbsvm": "NBSVM",
    "fastbow.classifiers.neighbors": "KNeighborsClassifier",
    "fastbow.classifiers.rules": "RuleClassifier",
    "fastbow.classifiers.svm": "LinearSVC",
    "fastbow.classifiers.text": "TextClassifier",
    "fastbow.similarity.index": "SimilarityIndex",
    "fastbow.vectorizers.count": "CountVectorizer",
    "fastbow.vectorizers.hashing": "HashingVectorizer",
    "fastbow.vectorizers.stats": "TextStats",
    "fastbow.vectorizers.tfidf": "TfidfTransformer TfidfVectorizer",
    "fastbow.vectorizers.union": "UnionVectorizer",
    "sklearn.calibration": f"CalibratedClassifierCV {' '.join(internals.CALIBRATION_PARTS)}",
    "sklearn.compose": "ColumnTransformer",
    "sklearn.feature_selection": "SelectKBest SelectPercentile",
    "sklearn.frozen": "FrozenEstimator",
    "sklearn.isotonic": "IsotonicRegression",
    "sklearn.model_selection": "KFold StratifiedKFold",
    "sklearn.feature_extraction.text": "CountVectorizer HashingVectorizer TfidfTransformer "
    "TfidfVectorizer",
    "sklearn.linear_model": "LogisticRegression LogisticRegressionCV PassiveAggressiveClassifier "
    "Perceptron RidgeClassifier RidgeClassifierCV SGDClassifier",
    "sklearn.multiclass": f"OneVsRestClassifier {internals.CONSTANT_PREDICTOR}",
    "sklearn.naive_bayes": _NAIVE_BAYES,
    "sklearn.pipeline": "FeatureUnion Pipeline",
    "sklearn.preprocessing": "FunctionTransformer LabelBinarizer MaxAbsScaler Normalizer "
    "OneHotEncoder StandardScaler",
    "sklearn.svm": "LinearSVC",
}
# By the name in the file: the module and the name there. Nothing else is ever imported or called.
_CLASSES = {
    f"{module.partition('.')[0]}.{name.lstrip('_')}": (module, name)
    for module, names in _LISTED.items()
    for name in names.split()
}
_FOLLOWERS = ("fastbow.LinearSVC", "fastbow.LogisticRegression", "fastbow.OneVsRestNaiveBayes")
# The only functions that a file may name. They score features for a selector.
_FUNCTIONS = ("chi2", "f_classif", "mutual_info_classif")

_FITTED = re.compile(r"[A-Za-z]\w*_")
# Private attributes have names of their own in the file, so that they may be renamed.
_PRIVATE = {
    "label_lists": "_gives_label_lists",
    "text_model": "_text_model",
    "shells": "_shells",
    "language_model": "_model",
    "index": "_index",
    "texts": "_texts",
    "tokenizer_version": "tokenizer_version",
    "sums": "_sums",
    "sparse_counts": "_sparse_counts",
    "weights": "_weights",
    **internals.STORED_ATTRIBUTES,
}
_STORED_AS = {attribute: stored for stored, attribute in _PRIVATE.items()}
_NEEDED: dict[str | None, tuple[str, ...]] = {
    "fastbow.KNeighborsClassifier": ("rows", "class_numbers"),
    "sklearn.TfidfVectorizer": ("transformer",),
}
# A pipeline's cache is a folder of pickles, which fitting it again would open.
_NEVER_STORED = "memory"


def save(obj: BaseEstimator, path: PathOrFile) -> None:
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
    container.write(path, *describe(obj))


def load(path: PathOrFile) -> BaseEstimator:
    """Read what :func:`save` wrote, from a path or an open file. No code from the file is run.

    A file that is cut short, altered, foreign or from a newer fastbow raises a ``ValueError``.

    >>> load(__file__)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ... is not a fastbow model file.
    """
    return EstimatorFile(path).model()


class EstimatorFile(ModelFile):
    """A model file whose values become scikit-learn's and SciPy's objects."""

    def __init__(self, path: PathOrFile, contents: Contents | None = None) -> None:
        super().__init__(path, contents)
        #: Every estimator that has been rebuilt, inner ones first.
        self.estimators: list[BaseEstimator] = []

    def model(self) -> BaseEstimator:
        with self.reading():
            model = self.sections["model"]
            if not self.estimators or model is not self.estimators[-1]:
                raise ValueError("it holds no estimator")
            self.check_libraries()
        return model

    def as_estimator(self, stored: StoredEstimator) -> BaseEstimator:
        self.estimators.append(rebuild(stored.name, dict(stored.parameters), dict(stored.state)))
        return self.estimators[-1]

    def as_function(self, name: str) -> Callable[..., object]:
        return function_named(name)

    def as_matrix(self, arrays: CsrArrays, *, is_array: bool) -> Csr:
        make = sp.csr_array if is_array else sp.csr_matrix
        return make((arrays.data, arrays.indices, arrays.indptr), shape=arrays.shape)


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
        if name := function_name(value):
            return {"function": name}
        if isinstance(value, Set):
            return {"set": sorted(self._items(value, inner), key=json.dumps)}
        if isinstance(value, Mapping):
            return {"dict": [self._items(value, inner), self._items(value.values(), inner)]}
        if name := name_of(value):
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
            key: self.encode(value, (*path, key)) for key, value in parameters_of(estimator).items()
        }
        self.libraries |= library_versions(*(parameters.get(n) for n in ("stemmer", "lemmatizer")))
        try:
            learned = learned_attributes(estimator)
        except ValueError as error:
            raise _refusal(path, f"cannot be stored: {error}") from None
        state = {key: self.encode(value, (*path, key)) for key, value in learned.items()}
        return {"class": name, "parameters": parameters, "state": state}


def _refusal(path: tuple[str, ...], fault: str) -> ValueError:
    subject = "__".join(filter(None, path)) or "it"
    return ValueError(f"The model cannot be saved, because {subject} {fault}.")


def name_of(value: object) -> str | None:
    """The name of its class in a file, if it is one that can be stored."""
    cls = type(value).__bases__[1] if isinstance(value, OlderProbabilities) else type(value)
    name = f"{cls.__module__.partition('.')[0]}.{cls.__name__.lstrip('_')}"
    return name if name in _CLASSES and _class_named(name) is cls else None


def function_name(value: object) -> str | None:
    name = getattr(value, "__name__", None) if inspect.isfunction(value) else None
    return name if name in _FUNCTIONS and function_named(name) is value else None


def function_named(name: str) -> Callable[..., object]:
    if name not in _FUNCTIONS:
        raise ValueError(f"it names the function {name!r}, which this fastbow does not know")
    return getattr(import_module("sklearn.feature_selection"), name)


def parameters_of(estimator: BaseEstimator) -> Attributes:
    """scikit-learn's defaults are left out, as it renames and removes parameters."""
    defaults = inspect.signature(type(estimator)).parameters
    if hasattr(estimator, "get_params"):
        parameters = estimator.get_params(deep=False)
    else:
        parameters = {name: getattr(estimator, name) for name in defaults}
    is_older = isinstance(estimator, OlderProbabilities)
    if not _has_foreign_parameters(name_of(estimator) or ""):
        return parameters
    return {
        name: value
        for name, value in parameters.items()
        if name != _NEVER_STORED and not _is_same(value, defaults[name].default)
    } | ({"multi_class": estimator.multi_class} if is_older else {})


def learned_attributes(estimator: BaseEstimator) -> Attributes:
    """What it has learned, by the names in the file, in sorted order."""
    state: Attributes = {}
    for name, value in (stored_attributes(estimator) | stored_tokenizer_version(estimator)).items():
        if callable(value) and callable(getattr(type(estimator), name, None)):
            raise ValueError(f"its method {name} is replaced by a Python function")
        if _FITTED.fullmatch(name) or name in _STORED_AS:
            state[_STORED_AS.get(name, name)] = value
    for needed in _NEEDED.get(name_of(estimator), ()) if state else ():
        if needed not in state:
            raise ValueError(
                internals.moved(_PRIVATE[needed], "its state is not known").rstrip(".")
            )
    if "vocabulary_" in state and type(estimator).__module__.startswith("sklearn."):
        state["vocabulary_"] = {term: int(column) for term, column in state["vocabulary_"].items()}
    if isinstance(tuning := state.get("tuning_"), dict):
        # The times differ from run to run, and the same fit must give the same bytes.
        rows = [{key: row[key] for key in row if key != "seconds"} for row in tuning["rows"]]
        state["tuning_"] = tuning | {"rows": rows}
    if "coef_" in state:
        # In some versions of scikit-learn, `classes_` is a property, and so is not in the state.
        state["classes_"] = estimator.classes_
    return dict(sorted(state.items()))


def rebuild(name: str, parameters: Attributes, stored: Attributes) -> BaseEstimator:
    if name not in _CLASSES:
        raise ValueError(f"it holds a {name!r}, which this fastbow does not know")
    replacement = successor(name, parameters, len(stored.get("classes_", ())))
    cls, parameters = replacement or (_class_named(name), parameters)
    accepted = inspect.signature(cls).parameters.keys() - {_NEVER_STORED}
    if name.endswith(".LogisticRegression"):
        parameters = with_accepted_penalty(parameters, accepted)
    if (unknown := sorted(parameters.keys() - accepted)) and _has_foreign_parameters(name):
        warnings.warn(f"{name} no longer takes {unknown}, which are left out.", stacklevel=2)
        parameters = {key: value for key, value in parameters.items() if key in accepted}
    estimator = cls(**parameters)
    state = {k if _FITTED.fullmatch(k) else _PRIVATE[k]: value for k, value in stored.items()}

    if isinstance(estimator, neighbors.KNeighborsClassifier) and state:
        # Its search tree is not stored.
        estimator.fit(stored["rows"], stored["class_numbers"])
    if name.startswith("fastbow."):
        estimator.__setstate__(state)
    elif name == "sklearn.IsotonicRegression":
        # The function that joins its points is not stored.
        vars(estimator).update(state)
        internals.method(estimator, "_build_f")(state["X_thresholds_"], state["y_thresholds_"])
    else:
        vars(estimator).update(state)
    return estimator


def _has_foreign_parameters(name: str) -> bool:
    """Whether the installed scikit-learn decides which parameters the class has."""
    return name.startswith("sklearn.") or name in _FOLLOWERS


def _class_named(name: str) -> type[BaseEstimator]:
    module, attribute = _CLASSES[name]
    if not hasattr(library := import_module(module), attribute):
        raise ImportError(internals.moved(attribute, "this model cannot be opened"))
    return getattr(library, attribute)


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and bool(value == default)


class OlderProbabilities:
    """A logistic model's probabilities as scikit-learn gave them while it had ``multi_class``."""

    @property
    def multi_class(self: BaseEstimator) -> str:
        return "ovr" if len(self.classes_) > 2 else "multinomial"

    def predict_proba(self: BaseEstimator, X: MatrixLike) -> Floats:
        scores = self.decision_function(X)
        odds = expit(np.column_stack([-2 * scores, 2 * scores]) if scores.ndim == 1 else scores)
        return odds / odds.sum(axis=1, keepdims=True)

    def fit(self: BaseEstimator, *arguments: object, **keywords: object) -> BaseEstimator:
        """A new fit is the installed scikit-learn's, and so are its probabilities."""
        self.__class__ = type(self).__bases__[1]
        return self.fit(*arguments, **keywords)


class LogisticRegression(OlderProbabilities, linear_model.LogisticRegression):
    pass


class LogisticRegressionCV(OlderProbabilities, linear_model.LogisticRegressionCV):
    pass


class FastbowLogisticRegression(OlderProbabilities, logistic.LogisticRegression):
    pass


# Users see the name that they saved. Pickles go by `__qualname__`, which stays.
FastbowLogisticRegression.__name__ = "LogisticRegression"


_WITH_OLDER_PROBABILITIES = {
    "sklearn.LogisticRegression": LogisticRegression,
    "sklearn.LogisticRegressionCV": LogisticRegressionCV,
    "fastbow.LogisticRegression": FastbowLogisticRegression,
}


def with_accepted_penalty(parameters: Attributes, accepted: Container[str]) -> Attributes:
    """Restate a logistic model's penalty in the parameters that the installed scikit-learn has."""
    translated = dict(parameters)
    if "penalty" in parameters and "penalty" not in accepted:
        if (penalty := translated.pop("penalty")) is None:
            translated.pop("C", None)
            translated["alpha"] = 0.0
        if penalty != "elasticnet":
            translated["l1_ratio"] = float(penalty == "l1")
    for name, inverse in (("C", "alpha"), ("alpha", "C")):
        if name in translated and name not in accepted:
            value = translated.pop(name)
            translated[inverse] = 1 / value if value else math.inf
    return translated


def successor(
    name: str, parameters: Attributes, classes: int
) -> tuple[type[BaseEstimator], Attributes] | None:
    """The class and parameters that give the same answers, if the named class does not."""
    if name == "sklearn.PassiveAggressiveClassifier" and not hasattr(linear_model, name[8:]):
        kept = {key: value for key, value in parameters.items() if key not in ("C", "loss")}
        rate = "pa1" if parameters.get("loss", "hinge") == "hinge" else "pa2"
        steps = {"penalty": None, "learning_rate": rate, "eta0": parameters.get("C", 1.0)}
        return linear_model.SGDClassifier, kept | steps
    cls = _WITH_OLDER_PROBABILITIES.get(name)
    if cls is None or "multi_class" in inspect.signature(cls).parameters:
        return None
    kept = dict(parameters)
    given = kept.pop("multi_class", "ovr" if kept.get("solver") == "liblinear" else "auto")
    is_older = classes > 0 and given == ("ovr" if classes > 2 else "multinomial")
    return cls if is_older else cls.__bases__[1], kept
