"""Setting each label against the rest, in one run of the solver where there is a native one."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.multiclass import OneVsRestClassifier

from fastbow.classifiers.logistic import LogisticRegression
from fastbow.classifiers.native_linear import NotNativeError
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.svm import LinearSVC


class _Column(BaseEstimator):
    """Stands in for one label's classifier, and keeps the labels that it would get."""

    def fit(self, X: Any, y: Any) -> Self:
        self.labels_, self.n_features_in_ = y, X.shape[1]
        return self


def one_against_rest(classifier: Any, rows: Any, indicator: Any) -> OneVsRestClassifier:
    """Like ``OneVsRestClassifier(classifier).fit(rows, indicator)``."""
    # A user's subclass may fit in a way of its own.
    if type(classifier) not in (LogisticRegression, LinearSVC, NBSVM):
        return OneVsRestClassifier(classifier).fit(rows, indicator)
    wrapper = OneVsRestClassifier(_Column()).fit(rows, indicator).set_params(estimator=classifier)
    # A label that is on every row or on none has a constant predictor instead.
    places = np.flatnonzero([isinstance(each, _Column) for each in wrapper.estimators_])
    labels = [wrapper.estimators_[place].labels_ for place in places]
    models = [clone(classifier) for _ in places]
    try:
        if models:
            classifier._fit_each(models, rows, labels)
    except NotNativeError:
        models = [clone(classifier).fit(rows, column) for column in labels]
    for place, model in zip(places, models, strict=True):
        wrapper.estimators_[place] = model
    return wrapper
