"""The classes that a model file may hold, and what is stored of each, in any scikit-learn."""

import inspect
import math
import re
import warnings
from collections.abc import Callable, Container
from importlib import import_module

import numpy as np
from scipy.special import expit
from sklearn import linear_model, neighbors
from sklearn.base import BaseEstimator

from fastbow.classifiers import logistic
from fastbow.core.types import Attributes, Floats, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.fitted_state import stored_attributes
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
