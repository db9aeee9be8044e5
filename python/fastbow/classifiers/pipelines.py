"""Turning a fitted scikit-learn pipeline into the parts of a `TextClassifier`."""

from copy import deepcopy

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.feature_extraction import text
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastbow.classifiers.logistic import LogisticRegression
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.classifiers.svm import LinearSVC
from fastbow.core.csr import is_float
from fastbow.sklearn_compat import internals
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfTransformer, TfidfVectorizer

_DROP_INS: tuple[type, ...] = (
    *(CountVectorizer, TfidfVectorizer, HashingVectorizer),
    *(MultinomialNB, ComplementNB, BernoulliNB, LogisticRegression, LinearSVC),
)
#: By scikit-learn's class, fastbow's subclass of it.
_TWINS = {cls.__bases__[-1]: cls for cls in _DROP_INS}
_COUNTERS = (text.CountVectorizer, CountVectorizer)
_TRANSFORMERS = (text.TfidfTransformer, TfidfTransformer)


def unfitted_twin(estimator: BaseEstimator) -> BaseEstimator:
    """A clone, of fastbow's class where there is one."""
    copy = clone(estimator)
    return _TWINS[type(copy)](**copy.get_params(deep=False)) if type(copy) in _TWINS else copy


def estimators_of(pipeline: Pipeline) -> tuple[BaseEstimator, BaseEstimator, bool]:
    """Copies of its vectorizer and its classifier, and whether that is multilabel."""
    if not isinstance(pipeline, Pipeline):
        raise TypeError(
            f"A Pipeline is needed, not a {type(pipeline).__name__}. Join a vectorizer and a "
            "classifier with make_pipeline, or pass a search's best_estimator_."
        )
    steps = [(name, step) for name, step in pipeline.steps if step not in (None, "passthrough")]
    if len(steps) < 2 or not is_classifier(steps[-1][1]):
        raise ValueError("The pipeline must start with a vectorizer and end with a classifier.")
    check_is_fitted(steps[-1][1])
    classifier = deepcopy(steps[-1][1])
    is_multilabel = isinstance(classifier, OneVsRestClassifier) and classifier.multilabel_
    return _vectorizer(steps[:-1]), classifier, bool(is_multilabel)


def _vectorizer(steps: list[tuple[str, BaseEstimator]]) -> BaseEstimator:
    first, *others = (step for _, step in steps)
    if any(
        hasattr(type(step), name) and callable(value)
        for _, step in steps
        for name, value in vars(step).items()
    ):
        # A method was replaced on the object itself.
        return deepcopy(Pipeline(steps) if others else first)
    if not others and type(first) in _TWINS:
        return _with_state(unfitted_twin(first), first, internals.transformer_of(first))
    is_tfidf = len(others) == 1 and type(first) in _COUNTERS and type(others[0]) in _TRANSFORMERS
    # Counts in a narrow type wrap around before they are weighted.
    if is_tfidf and (is_float(first.dtype) or np.dtype(first.dtype) in (np.int32, np.int64)):
        parameters = others[0].get_params() | clone(first).get_params(deep=False)
        parameters["dtype"] = first.dtype if is_float(first.dtype) else np.float64
        return _with_state(TfidfVectorizer(**parameters), first, others[0])
    return deepcopy(Pipeline(steps) if others else first)


def _with_state(
    vectorizer: BaseEstimator, fitted: BaseEstimator, transformer: BaseEstimator
) -> BaseEstimator:
    if not isinstance(vectorizer, HashingVectorizer):
        check_is_fitted(fitted, "vocabulary_")
        state: dict[str, object] = {"vocabulary_": dict(fitted.vocabulary_)}
        state["fixed_vocabulary_"] = getattr(fitted, "fixed_vocabulary_", False)
        if transformer is not None:
            state[internals.STORED_ATTRIBUTES["transformer"]] = deepcopy(transformer)
        vectorizer.__setstate__(state)
    return vectorizer
