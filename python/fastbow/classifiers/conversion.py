"""From a fitted vectorizer and classifier to a `TextModel`, and back.

The model takes the estimators' terms and weights. What is left of each estimator is its shell.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import LinearSVC

from fastbow.classifiers.blend import LinearBlend, blend_model, drop_weights, use_weights
from fastbow.classifiers.multilabel import sparse_model
from fastbow.classifiers.naive_bayes import NAIVE_BAYES, SPARSE_COUNTS, naive_bayes_model
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.core.linear import LinearModel, SparseWeights, Weights, listed_columns
from fastbow.core.types import Array, Floats, Integers
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.model import Shells, TextModel, has_probabilities
from fastbow.vectorizers.any_vectorizer import features_of, filled_vectorizer, vectorizer_shell

_LINEAR = (LinearSVC, NBSVM, LinearDiscriminantAnalysis, LogisticRegression)


def view_of(
    vectorizer: BaseEstimator, classifier: BaseEstimator, classes: Array, rule: DecisionRule
) -> TextModel:
    """The model that the estimators make at this moment. It shares their arrays."""
    features = features_of(vectorizer)
    linear = _one_against_rest(classifier) if _is_multilabel(classifier) else _linear(classifier)
    # Naive Bayes's weights no longer follow from its sparse counts once a user has the dense ones.
    counts = (
        vars(classifier).get(SPARSE_COUNTS)
        if linear and isinstance(linear.weights, SparseWeights)
        else None
    )
    shell = classifier if linear is None else _shell(classifier, has_counts=bool(counts))
    shells = Shells(vectorizer_shell(vectorizer, features), shell)
    needed = classifier if linear is None or _has_own_probabilities(classifier) else None
    return TextModel(features, classes, rule, linear, needed, counts, shells)


def frozen(model: TextModel) -> TextModel:
    """Detach a model from the estimators that it came from, and arrange it for quick answers.

    Its analysis, and any estimator that it needs, are made anew from its shells.
    """
    assert model.shells is not None
    shell = model.shells.classifier
    model = replace(model, linear=model.linear and model.linear.frozen())
    is_needed = model.linear is None or _has_own_probabilities(shell)
    features = features_of(as_vectorizer(model))
    return replace(model, features=features, classifier=as_classifier(model) if is_needed else None)


def with_blend(model: TextModel, source: TextModel) -> TextModel:
    """A model that was pruned from ``source``, with a `LinearBlend` as its classifier's shell."""
    assert source.shells is not None
    assert model.linear is not None
    original: BaseEstimator = source.shells.classifier
    members = original.members if isinstance(original, LinearBlend) else [(0, original, 1.0)]
    blend = clone(LinearBlend(members, n_jobs=getattr(original, "n_jobs", None)))
    use_weights(blend, model.linear, original.classes_, is_multilabel=model.rule.is_multilabel)
    drop_weights(blend)
    return replace(model, shells=Shells(source.shells.vectorizer, blend))


def as_vectorizer(model: TextModel) -> BaseEstimator:
    assert model.shells is not None
    return filled_vectorizer(model.shells.vectorizer, model.features)


def as_classifier(model: TextModel) -> BaseEstimator:
    assert model.shells is not None
    shell: BaseEstimator = model.shells.classifier
    if (linear := model.linear) is None:
        return shell
    if not (isinstance(shell, LinearBlend) or model.counts or _is_multilabel(shell)):
        return _with_weights(shell, linear.weights)
    classifier = shallow_copy(shell)
    if isinstance(shell, LinearBlend):
        use_weights(classifier, linear, shell.classes_, is_multilabel=shell.multilabel_)
    elif model.counts:
        vars(classifier)[SPARSE_COUNTS] = model.counts
    else:
        rows = np.split(np.ascontiguousarray(linear.weights), len(shell.estimators_))
        classifier.estimators_ = list(map(_with_weights, shell.estimators_, rows))
    return classifier


def _shell(classifier: BaseEstimator, *, has_counts: bool) -> BaseEstimator:
    shell = shallow_copy(classifier)
    if isinstance(shell, LinearBlend):
        drop_weights(shell)
    elif has_counts:
        del vars(shell)[SPARSE_COUNTS]
    elif _is_multilabel(shell):
        # A label's Naive Bayes has two rows of weights, and the model has only their difference.
        shell.estimators_ = [
            shallow_copy(each) if isinstance(each, NAIVE_BAYES) else _shell(each, has_counts=False)
            for each in shell.estimators_
        ]
    elif (name := _name_of_weights(shell)) in vars(shell):
        # An array with no columns keeps the dtype and the dimensions that the weights had.
        vars(shell)[name] = np.asarray(vars(shell)[name])[..., :0].copy()
    return shell


def _with_weights(shell: BaseEstimator, weights: Weights) -> BaseEstimator:
    own, name = vars(classifier := shallow_copy(shell)), _name_of_weights(shell)
    if name in own and not own[name].size:
        # A solver that can go on learning needs its weights by class.
        is_by_class = name == "coef_" and hasattr(shell, "partial_fit")
        array = np.asarray(weights, own[name].dtype, order="C" if is_by_class else None)
        own[name] = array if own[name].ndim == 2 else array[0]
    return classifier


def _name_of_weights(classifier: BaseEstimator) -> str:
    """The attribute that is the model's weights. `BernoulliNB` derives its weights, so has none."""
    if isinstance(classifier, NAIVE_BAYES) and not isinstance(classifier, BernoulliNB):
        return "feature_log_prob_"
    return "coef_"


def _is_multilabel(classifier: BaseEstimator) -> bool:
    is_one_against_rest = isinstance(classifier, OneVsRestClassifier) and _is_stock(classifier)
    return is_one_against_rest and classifier.multilabel_


def _is_stock(classifier: BaseEstimator) -> bool:
    """A user's subclass may score in a way of its own."""
    return type(classifier).__module__.startswith(("fastbow.", "sklearn."))


def _linear(classifier: BaseEstimator) -> LinearModel | None:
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
    weights = np.atleast_2d(classifier.coef_)
    intercepts = np.zeros(len(weights)) + classifier.intercept_
    return LinearModel(weights, intercepts, 0.0 if isinstance(classifier, NBSVM) else None)


class _StackedWeights:
    """For each label, the weights of its presence less those of its absence.

    They are computed on request, so that a few texts cost only the columns that they have.
    """

    def __init__(self, models: list[LinearModel | None], width: int) -> None:
        self._models, self.shape = models, (len(models), width)

    def __getitem__(self, index: tuple[slice, slice | Integers]) -> Floats:
        columns = index[1]
        width = len(listed_columns(columns, self.shape[1]))
        weights = np.zeros((self.shape[0], width), order="F")
        for row, model in zip(weights, self._models, strict=True):
            if model is not None:
                row[:] = _difference(model.weights[:, columns])
        return weights

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        return self[:, :]


def _difference(by_class: Floats) -> Floats:
    return by_class[0] if len(by_class) == 1 else by_class[1] - by_class[0]


def _one_against_rest(classifier: OneVsRestClassifier) -> LinearModel | None:
    """A row for each label, which scores its presence against its absence."""
    if sparse := sparse_model(classifier):
        return sparse
    models, intercepts, binarize = list[LinearModel | None](), list[Floats | float](), None
    for estimator in classifier.estimators_:
        if not hasattr(estimator, "classes_"):
            # The label was on every text or on none.
            models.append(None)
            intercepts.append(np.inf if np.ravel(estimator.y_)[0] else -np.inf)
            continue
        # Without smoothing, Naive Bayes has infinite weights, which cannot be subtracted.
        is_unsmoothed = isinstance(estimator, NAIVE_BAYES) and not np.all(estimator.alpha)
        if is_unsmoothed or isinstance(estimator, LinearBlend) or not (model := _linear(estimator)):
            return None
        models.append(model)
        intercepts.append(_difference(model.intercepts))
        binarize = model.binarize
    weights = _StackedWeights(models, classifier.n_features_in_)
    return LinearModel(weights, np.array(intercepts, np.float64), binarize)


def _has_own_probabilities(classifier: BaseEstimator) -> bool:
    """Whether a linear classifier has probabilities that are not just its normalized scores."""
    if not has_probabilities(classifier):
        return False
    if isinstance(classifier, OneVsRestClassifier):
        classifier = classifier.estimator
    elif isinstance(classifier, LogisticRegression) and len(classifier.classes_) > 2:
        return classifier.solver == "liblinear" or getattr(classifier, "multi_class", "") == "ovr"
    return not isinstance(classifier, (*NAIVE_BAYES, LogisticRegression, LinearBlend))


def has_scores(classifier: BaseEstimator) -> bool:
    is_naive_bayes = isinstance(classifier, NAIVE_BAYES) and _is_stock(classifier)
    return is_naive_bayes or hasattr(classifier, "decision_function")
