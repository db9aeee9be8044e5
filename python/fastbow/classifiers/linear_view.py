"""Seeing a fitted classifier as a linear model, so that it can be scored natively and explained."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from fastbow.classifiers.naive_bayes import NAIVE_BAYES, naive_bayes_model
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.models.text_model import has_probabilities
from fastbow.sparse.linear_model import LinearModel
from fastbow.state.editable import Editable

_LINEAR = (LinearSVC, NBSVM, LinearDiscriminantAnalysis, LogisticRegression)
_WEIGHTS = ("coef_", "intercept_", "feature_log_prob_", "class_log_prior_")


class LinearView(NamedTuple):
    #: None if the classifier is not linear.
    linear: LinearModel | None
    #: Whether it has probabilities that are not just its normalized scores.
    is_calibrated: bool


def watched(classifier: Any) -> Editable[Any, LinearView]:
    """The classifier with a view that follows any refit or edit."""
    return Editable(classifier, _view, _parts_with_weights)


def _view(classifier: Any) -> LinearView:
    is_multilabel = isinstance(classifier, OneVsRestClassifier) and classifier.multilabel_
    linear = _one_against_rest(classifier) if is_multilabel else _linear_model(classifier)
    has_own = linear is not None and has_probabilities(classifier)
    return LinearView(linear, has_own and not _scores_are_log_odds(classifier))


def _parts_with_weights(classifier: Any) -> Iterator[Any]:
    own = getattr(classifier, "__dict__", {})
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


def _one_against_rest(classifier: OneVsRestClassifier) -> LinearModel | None:
    """A row for each label, which scores its presence against its absence."""
    weights = np.zeros((len(classifier.estimators_), classifier.n_features_in_), order="F")
    intercepts, binarize = np.empty(len(weights)), None
    for row, estimator in enumerate(classifier.estimators_):
        if not hasattr(estimator, "classes_"):
            # The label was on every text or on none.
            intercepts[row] = np.inf if np.ravel(estimator.y_)[0] else -np.inf
            continue
        if (model := _linear_model(estimator)) is None:
            return None
        signs = [-1, 1][-len(model.weights) :]
        weights[row], intercepts[row] = signs @ model.weights, signs @ model.intercepts
        binarize = model.binarize
    return LinearModel(weights, intercepts, binarize) if np.isfinite(weights).all() else None


def _scores_are_log_odds(classifier: Any) -> bool:
    if isinstance(classifier, OneVsRestClassifier):
        classifier = classifier.estimator
    elif isinstance(classifier, LogisticRegression) and len(classifier.classes_) > 2:
        return classifier.solver != "liblinear" and getattr(classifier, "multi_class", "") != "ovr"
    return isinstance(classifier, (*NAIVE_BAYES, LogisticRegression))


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
