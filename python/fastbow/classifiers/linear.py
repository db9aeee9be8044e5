"""Seeing a fitted classifier as a linear model, so that it can be scored natively and explained."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import naive_bayes
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from fastbow import _sklearn
from fastbow.classifiers.naive_bayes import MultinomialNB, linear_model_of
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.engine.scoring import LinearModel

_NAIVE_BAYES = (naive_bayes.MultinomialNB, naive_bayes.ComplementNB, naive_bayes.BernoulliNB)
_LINEAR = (_sklearn.LinearClassifierMixin, LinearSVC, NBSVM)


def _is_stock(classifier: Any) -> bool:
    """A user's subclass may score in a way of its own."""
    return type(classifier).__module__.startswith(("fastbow.", "sklearn."))


def linear_model(classifier: Any) -> LinearModel | None:
    """Its rows score the classes or, if there is only one, the second class against the first."""
    if type(classifier) is MultinomialNB:
        # The usual case is spared the checks below, which are slow for abstract classes.
        return LinearModel(classifier.feature_log_prob_, classifier.class_log_prior_)
    if not _is_stock(classifier):
        return None
    if isinstance(classifier, _NAIVE_BAYES):
        return linear_model_of(classifier)
    if not isinstance(classifier, _LINEAR) or sp.issparse(classifier.coef_):
        return None
    weights = classifier.coef_ if classifier.coef_.ndim == 2 else classifier.coef_[np.newaxis]
    intercepts = np.zeros(len(weights)) + classifier.intercept_
    return LinearModel(weights, intercepts, 0.0 if isinstance(classifier, NBSVM) else None)


def arrange_by_term(classifier: Any) -> None:
    """Store the weights as the core reads them, so that no call has to copy them."""
    for name in ("coef_", "feature_log_prob_"):
        weights = vars(classifier).get(name)
        if isinstance(weights, np.ndarray) and not isinstance(classifier, naive_bayes.BernoulliNB):
            setattr(classifier, name, np.asfortranarray(weights))


def one_against_rest(classifier: OneVsRestClassifier) -> LinearModel | None:
    """A row for each label, which scores its presence against its absence."""
    weights = np.zeros((len(classifier.estimators_), classifier.n_features_in_), order="F")
    intercepts, binarize = np.empty(len(weights)), None
    for row, estimator in enumerate(classifier.estimators_):
        if not hasattr(estimator, "classes_"):
            # The label was on every text or on none.
            intercepts[row] = np.inf if np.ravel(estimator.y_)[0] else -np.inf
            continue
        if (model := linear_model(estimator)) is None:
            return None
        signs = [-1, 1][-len(model.weights) :]
        weights[row], intercepts[row] = signs @ model.weights, signs @ model.intercepts
        binarize = model.binarize
    return LinearModel(weights, intercepts, binarize) if np.isfinite(weights).all() else None


def scores_are_log_odds(classifier: Any) -> bool:
    """Whether its probabilities are the softmax of its scores."""
    if isinstance(classifier, OneVsRestClassifier):
        classifier = classifier.estimator
    elif isinstance(classifier, LogisticRegression) and len(classifier.classes_) > 2:
        return classifier.solver != "liblinear" and getattr(classifier, "multi_class", "") != "ovr"
    return isinstance(classifier, (*_NAIVE_BAYES, LogisticRegression))


def has_scores(classifier: Any) -> bool:
    is_naive_bayes = isinstance(classifier, _NAIVE_BAYES) and _is_stock(classifier)
    return is_naive_bayes or hasattr(classifier, "decision_function")
