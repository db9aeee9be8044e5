"""Seeing a fitted classifier as a linear model, so that it can be scored natively and explained."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from fastbow.classifiers.blend import LinearBlend, blend_model
from fastbow.classifiers.multilabel import sparse_model
from fastbow.classifiers.naive_bayes import NAIVE_BAYES, naive_bayes_model
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.core.editable import Editable
from fastbow.core.linear import LinearModel
from fastbow.core.types import Floats
from fastbow.text_model.model import has_probabilities

_LINEAR = (LinearSVC, NBSVM, LinearDiscriminantAnalysis, LogisticRegression)
_WEIGHTS = ("coef_", "intercept_", "feature_log_prob_", "class_log_prior_")


class LinearView(NamedTuple):
    #: None if the classifier is not linear.
    linear: LinearModel | None
    #: Whether it has probabilities that are not just its normalized scores.
    has_own_probabilities: bool


def watched(classifier: Any) -> Editable[Any, LinearView]:
    """Wrap the classifier, so that its linear weights are read again after a refit or an edit."""
    return Editable(
        classifier, _view, _parts_with_weights, lambda v: v.linear and v.linear.prepare()
    )


def _view(classifier: Any) -> LinearView:
    is_multilabel = isinstance(classifier, OneVsRestClassifier) and classifier.multilabel_
    linear = _one_against_rest(classifier) if is_multilabel else _linear_model(classifier)
    has_own = linear is not None and has_probabilities(classifier)
    return LinearView(linear, has_own and not _scores_are_log_odds(classifier))


def _parts_with_weights(classifier: Any) -> Iterator[Any]:
    own = getattr(classifier, "__dict__", {})
    yield from [own] if own else ()
    yield from (own[name] for name in _WEIGHTS if isinstance(own.get(name), np.ndarray | Editable))
    if isinstance(classifier, OneVsRestClassifier) and "estimators_" in own:
        yield own["estimators_"]
        for estimator in own["estimators_"]:
            yield from (estimator, *_parts_with_weights(estimator))


def _is_stock(classifier: Any) -> bool:
    """A user's subclass may score in a way of its own."""
    return type(classifier).__module__.startswith(("fastbow.", "sklearn."))


def _linear_model(classifier: Any) -> LinearModel | None:
    if not _is_stock(classifier):
        return None
    if isinstance(classifier, LinearBlend):
        return blend_model(classifier)
    if isinstance(classifier, NAIVE_BAYES):
        return naive_bayes_model(classifier)
    is_linear = isinstance(classifier, _LINEAR) or ".linear_model." in type(classifier).__module__
    if not (is_linear and hasattr(classifier, "decision_function")) or sp.issparse(
        classifier.coef_
    ):
        return None
    weights = classifier.coef_ if classifier.coef_.ndim == 2 else classifier.coef_[np.newaxis]
    intercepts = np.zeros(len(weights)) + classifier.intercept_
    return LinearModel(weights, intercepts, 0.0 if isinstance(classifier, NBSVM) else None)


class _StackedWeights:
    """For each label, the weights of its presence less those of its absence.

    They are computed on request, so that a few texts cost only the columns that they have.
    """

    def __init__(self, models: list[LinearModel | None], width: int) -> None:
        self._models, self.shape = models, (len(models), width)

    def __getitem__(self, index: tuple[slice, Any]) -> Floats:
        columns = index[1]
        width = len(range(self.shape[1])[columns] if isinstance(columns, slice) else columns)
        weights = np.zeros((self.shape[0], width), order="F")
        for row, model in zip(weights, self._models, strict=True):
            if model is not None:
                row[:] = _difference(model.weights[:, columns])
        return weights

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self[:, :]


def _difference(by_class: Any) -> Any:
    return by_class[0] if len(by_class) == 1 else by_class[1] - by_class[0]


def _one_against_rest(classifier: OneVsRestClassifier) -> LinearModel | None:
    """A row for each label, which scores its presence against its absence."""
    if sparse := sparse_model(classifier):
        return sparse
    models, intercepts, binarize = list[LinearModel | None](), [], None
    for estimator in classifier.estimators_:
        if not hasattr(estimator, "classes_"):
            # The label was on every text or on none.
            models.append(None)
            intercepts.append(np.inf if np.ravel(estimator.y_)[0] else -np.inf)
            continue
        # Without smoothing, Naive Bayes has infinite weights, which cannot be subtracted.
        is_unsmoothed = isinstance(estimator, NAIVE_BAYES) and not np.all(estimator.alpha)
        if is_unsmoothed or (model := _linear_model(estimator)) is None:
            return None
        models.append(model)
        intercepts.append(_difference(model.intercepts))
        binarize = model.binarize
    weights = _StackedWeights(models, classifier.n_features_in_)
    return LinearModel(weights, np.array(intercepts, np.float64), binarize)


def _scores_are_log_odds(classifier: Any) -> bool:
    if isinstance(classifier, OneVsRestClassifier):
        classifier = classifier.estimator
    elif isinstance(classifier, LogisticRegression) and len(classifier.classes_) > 2:
        return classifier.solver != "liblinear" and getattr(classifier, "multi_class", "") != "ovr"
    return isinstance(classifier, (*NAIVE_BAYES, LogisticRegression, LinearBlend))


def arrange_weights(classifier: Any) -> None:
    """Store the weights by term, as the core reads them, so that they need no second copy."""
    own = getattr(classifier, "__dict__", {})
    if isinstance(own.get("coef_"), np.ndarray):
        # A solver that can go on learning needs them by class.
        order: Any = "C" if hasattr(classifier, "partial_fit") else "F"
        own["coef_"] = np.asarray(own["coef_"], order=order)
    if isinstance(own.get("feature_log_prob_"), np.ndarray) and not hasattr(classifier, "binarize"):
        own["feature_log_prob_"] = np.asfortranarray(own["feature_log_prob_"])


def has_scores(classifier: Any) -> bool:
    is_naive_bayes = isinstance(classifier, NAIVE_BAYES) and _is_stock(classifier)
    return is_naive_bayes or hasattr(classifier, "decision_function")
