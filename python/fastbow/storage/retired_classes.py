"""Models that an older scikit-learn saved, and that the installed one lacks or scores otherwise."""

import inspect
import math
from collections.abc import Container

import numpy as np
from scipy.special import expit
from sklearn import linear_model
from sklearn.base import BaseEstimator

from fastbow.classifiers import logistic
from fastbow.core.types import Attributes, Floats, MatrixLike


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
