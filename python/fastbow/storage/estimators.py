"""The classes that a model file may hold, and what is stored of each."""

import inspect
import re
import warnings
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import neighbors

from fastbow import _sklearn
from fastbow.classifiers.trials import Trials
from fastbow.engine.language import LanguageModel

_NAIVE_BAYES = "BernoulliNB ComplementNB MultinomialNB"
_LISTED = {
    "fastbow.classifiers.language": "LanguageModelClassifier",
    "fastbow.classifiers.naive_bayes": _NAIVE_BAYES,
    "fastbow.classifiers.nbsvm": "NBSVM",
    "fastbow.classifiers.neighbors": "KNeighborsClassifier",
    "fastbow.classifiers.rules": "RuleClassifier",
    "fastbow.classifiers.text": "TextClassifier",
    "fastbow.similarity.index": "SimilarityIndex",
    "fastbow.vectorizers.count": "CountVectorizer",
    "fastbow.vectorizers.hashing": "HashingVectorizer",
    "fastbow.vectorizers.stats": "TextStats",
    "fastbow.vectorizers.tfidf": "TfidfTransformer TfidfVectorizer",
    "sklearn.feature_extraction.text": "CountVectorizer HashingVectorizer TfidfTransformer "
    "TfidfVectorizer",
    "sklearn.linear_model": "LogisticRegression LogisticRegressionCV PassiveAggressiveClassifier "
    "Perceptron RidgeClassifier RidgeClassifierCV SGDClassifier",
    "sklearn.multiclass": f"OneVsRestClassifier {_sklearn.CONSTANT_PREDICTOR}",
    "sklearn.naive_bayes": _NAIVE_BAYES,
    "sklearn.pipeline": "FeatureUnion Pipeline",
    "sklearn.preprocessing": "LabelBinarizer MaxAbsScaler Normalizer",
    "sklearn.svm": "LinearSVC",
}
# By the name in the file: the module and the name there. Nothing else is ever imported or called.
_CLASSES = {
    f"{module.partition('.')[0]}.{name.lstrip('_')}": (module, name)
    for module, names in _LISTED.items()
    for name in names.split()
}

_FITTED = re.compile(r"[A-Za-z]\w*_")
# Private attributes have names of their own in the file, so that they may be renamed.
_PRIVATE = {
    "label_lists": "_gives_label_lists",
    "label_models": "_label_models",
    "language_model": "_model",
    "index": "_index",
    "sums": "_sums",
    **_sklearn.STORED_ATTRIBUTES,
}
_STORED_AS = {attribute: stored for stored, attribute in _PRIVATE.items()}
# A pipeline's cache is a folder of pickles, which fitting it again would open.
_NEVER_STORED = "memory"


def name_of(value: Any) -> str | None:
    """The name of its class in a file, if it is one that can be stored."""
    cls = type(value)
    name = f"{cls.__module__.partition('.')[0]}.{cls.__name__.lstrip('_')}"
    return name if name in _CLASSES and _class_named(name) is cls else None


def parameters_of(estimator: Any) -> dict[str, Any]:
    """scikit-learn's defaults are left out, as it renames and removes parameters."""
    parameters = estimator.get_params(deep=False)
    if type(estimator).__module__.startswith("fastbow."):
        return parameters
    defaults = inspect.signature(type(estimator)).parameters
    return {
        name: value
        for name, value in parameters.items()
        if name != _NEVER_STORED and not _is_same(value, defaults[name].default)
    }


def state_of(estimator: Any) -> dict[str, Any]:
    """What it has learned, by the names in the file, in sorted order."""
    state = {}
    for name, value in estimator.__getstate__().items():
        if callable(value) and callable(getattr(type(estimator), name, None)):
            raise ValueError(f"its method {name} is replaced by a Python function")
        if _FITTED.fullmatch(name) or name in _STORED_AS:
            state[_STORED_AS.get(name, name)] = _plain(value)
    if "coef_" in state:
        # Some versions of scikit-learn keep them elsewhere.
        state["classes_"] = estimator.classes_
    return dict(sorted(state.items()))


def rebuild(name: str, parameters: dict[str, Any], stored: dict[str, Any]) -> Any:
    if name not in _CLASSES:
        raise ValueError(f"it holds a {name!r}, which this fastbow does not know")
    cls = _class_named(name)
    accepted = inspect.signature(cls).parameters.keys() - {_NEVER_STORED}
    if (unknown := sorted(parameters.keys() - accepted)) and name.startswith("sklearn."):
        warnings.warn(f"{name} no longer takes {unknown}, which are left out.", stacklevel=2)
        parameters = {key: value for key, value in parameters.items() if key in accepted}
    estimator = cls(**parameters)
    state = {k if _FITTED.fullmatch(k) else _PRIVATE[k]: value for k, value in stored.items()}

    if isinstance(estimator, neighbors.KNeighborsClassifier) and state:
        # Its search tree is not stored.
        estimator.fit(stored["rows"], stored["class_numbers"])
    if "language_model" in stored:
        if stored["language_model"]["classes"] != len(state["classes_"]):
            raise ValueError("a language model does not fit its classes")
        state["_model"] = LanguageModel(stored["language_model"])
    if "tuning_" in state:
        state["tuning_"] = Trials._from_state(state["tuning_"])
    if name == "fastbow.BernoulliNB" and state:
        # It can be watched for edits only if it owns its memory.
        state["feature_log_prob_"] = np.array(state["feature_log_prob_"])
    if name.startswith("fastbow."):
        estimator.__setstate__(state)
    else:
        vars(estimator).update(state)
    return estimator


def _class_named(name: str) -> Any:
    module, attribute = _CLASSES[name]
    return getattr(import_module(module), attribute)


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and bool(value == default)


def _plain(value: Any) -> Any:
    if isinstance(value, LanguageModel):
        return value.state
    if isinstance(value, Trials):
        return value._state()
    return np.asarray(value) if hasattr(value, "lend") else value
