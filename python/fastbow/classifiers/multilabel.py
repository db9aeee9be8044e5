"""Setting each label against the rest, in one run of the solver where there is a native one."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.validation import check_array, validate_data

from fastbow.classifiers.logistic import LogisticRegression
from fastbow.classifiers.naive_bayes import (
    SPARSE_COUNTS,
    ComplementNB,
    HasSparseCounts,
    MultinomialNB,
    from_counts,
    has_plain_smoothing,
)
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.svm import LinearSVC
from fastbow.core.linear import LinearModel
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr, Floats, LabelsLike, MatrixLike
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.text_model.naive_bayes import SparseCounts, label_log_odds, label_sums, require_counts

# Naive Bayes's counts stay sparse from this many labels times terms.
_MANY_CELLS = 1 << 15


class _Column(BaseEstimator):
    """Stands in for one label's classifier, and keeps the labels that it would get."""

    def fit(self, X: MatrixLike, y: Array) -> Self:
        self.labels_ = y
        validate_data(self, X, skip_check_array=True)
        return self


class OneVsRestNaiveBayes(HasSparseCounts, OneVsRestClassifier):
    """Holds one sparse matrix of counts for all labels, and makes ``estimators_`` on first use."""

    def __getattr__(self, name: str) -> Any:
        if name != "estimators_" or (sparse := self._sparse_counts) is None:
            return object.__getattribute__(self, name)
        assert sparse.totals is not None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Label .* is present in all")
            estimators = outline(
                sparse.documents, self.n_documents_, len(sparse.totals)
            ).estimators_
        for label, count in enumerate(sparse.documents):
            if isinstance(estimators[label], _Column):
                sums = sparse.counts[[label]], sparse.totals
                estimators[label] = _of_label(self.estimator, *sums, count, self.n_documents_)
        return self.__dict__.setdefault(name, estimators)

    @property
    def decision_function(self) -> Callable[[MatrixLike], Floats]:
        """scikit-learn's would build ``estimators_`` only to find that they lack this method."""
        if "estimators_" in vars(self):
            return super().decision_function
        raise AttributeError("Naive Bayes has no decision_function.")

    def fit(self, X: MatrixLike, y: Array, **fit_params: object) -> Self:
        super().fit(X, y, **fit_params)
        self.__dict__.pop(SPARSE_COUNTS, None)
        return self

    def predict_proba(self, X: MatrixLike) -> Array:
        if (linear := sparse_model(self)) is None:
            return super().predict_proba(X)
        rows = validate_data(self, X, accept_sparse="csr", reset=False)
        return expit(linear.scores(rows, thread_count(self.estimator.n_jobs)))

    def predict(self, X: MatrixLike) -> Array:
        if sparse_model(self) is None:
            return super().predict(X)
        return (self.predict_proba(X) > 0.5).astype(np.int64)


def sparse_model(classifier: BaseEstimator) -> LinearModel | None:
    """The weights of a `OneVsRestNaiveBayes`, or None once its ``estimators_`` have been read."""
    own = vars(classifier)
    if (sparse := own.get(SPARSE_COUNTS)) is None or "estimators_" in own:
        return None
    return LinearModel(sparse.weights[0], classifier.log_odds_)


def _of_label(
    template: BaseEstimator, own: Csr, totals: Floats, count: float, height: int
) -> BaseEstimator:
    inside = own.toarray()[0]
    sums = sp.csr_array([np.maximum(totals - inside, 0), inside])
    return from_counts(template, np.arange(2), np.array([height - count, count]), sums)


def outline(documents: Floats, height: int, width: int) -> OneVsRestClassifier:
    """Get scikit-learn's fitted attributes cheaply, by fitting on two empty rows.

    A label differs between those rows unless all the real documents have it, or none does.
    """
    labels = np.array([documents > 0, documents == height], np.int64)
    return OneVsRestClassifier(_Column()).fit(sp.csr_array((2, width)), labels)


def _sparse_naive_bayes(
    template: BaseEstimator, counts: Csr, totals: Floats, documents: Floats, height: int
) -> OneVsRestNaiveBayes:
    internals.check_parameters(template)
    alpha = float(template.alpha)
    sparse = SparseCounts("one against the rest", counts, documents, alpha, totals)
    model = OneVsRestNaiveBayes(template)
    model.__dict__.update(vars(outline(documents, height, len(totals))), estimator=template)
    del model.estimators_
    model._sparse_counts, model.n_documents_ = sparse, height
    has_prior = isinstance(template, MultinomialNB) and template.fit_prior
    model.log_odds_ = label_log_odds(documents, height, template.prior_alpha, has_prior=has_prior)
    return model


def _shares_counts(classifier: BaseEstimator) -> bool:
    """Whether a label's weights differ from a common base only at the terms that it has."""
    is_plain = has_plain_smoothing(classifier) and classifier.class_prior is None
    is_multinomial = isinstance(classifier, MultinomialNB | ComplementNB)
    return is_plain and is_multinomial and not getattr(classifier, "norm", False)


def holding(
    template: BaseEstimator, shell: OneVsRestClassifier, fitted: Callable[[int], BaseEstimator]
) -> OneVsRestClassifier:
    """Fill an `outline` with the fitted model of each label that needs one."""
    every = enumerate(shell.estimators_)
    shell.estimators_ = [fitted(at) if isinstance(each, _Column) else each for at, each in every]
    return shell.set_params(estimator=template)


def naive_bayes_of_sums(
    template: BaseEstimator, counts: Csr, totals: Floats, documents: Floats, height: int
) -> OneVsRestClassifier:
    """Like `one_against_rest`, given each label's sum of rows and the sum of all ``height``."""
    if _shares_counts(template) and np.prod(counts.shape) >= _MANY_CELLS:
        return _sparse_naive_bayes(template, counts, totals, documents, height)
    return holding(
        template,
        outline(documents, height, len(totals)),
        lambda at: _of_label(template, counts[[at]], totals, documents[at], height),
    )


def fit_together(
    wrapper: OneVsRestClassifier,
    rows: MatrixLike,
    y: LabelsLike,
    fit_all: Callable[[Sequence[Array]], Sequence[BaseEstimator]],
) -> OneVsRestClassifier:
    """Fit ``wrapper``. ``fit_all`` returns a fitted model for each of the binary targets."""
    internals.check_parameters(wrapper)
    shell = OneVsRestClassifier(_Column()).fit(rows, y)
    # A label that is on every row or on none has a constant predictor instead.
    columns = {at: each for at, each in enumerate(shell.estimators_) if type(each) is _Column}
    models = fit_all([column.labels_ for column in columns.values()]) if columns else ()
    for place, model in zip(columns, models, strict=True):
        shell.estimators_[place] = model
    vars(wrapper).update(vars(shell) | wrapper.get_params(deep=False))
    return wrapper


def one_against_rest(classifier: BaseEstimator, rows: Csr, indicator: Array) -> OneVsRestClassifier:
    """Like ``OneVsRestClassifier(classifier).fit(rows, indicator)``."""
    if _shares_counts(classifier) and rows.shape[1] * indicator.shape[1] >= _MANY_CELLS:
        rows = check_array(rows, accept_sparse="csr", dtype=np.float64)
        require_counts(rows, type(classifier).__name__)
        sums = label_sums(rows, indicator), np.ravel(rows.sum(axis=0))
        documents = indicator.sum(axis=0, dtype=np.float64)
        return _sparse_naive_bayes(classifier, *sums, documents, len(indicator))
    # A user's subclass may fit in a way of its own.
    if type(classifier) not in (LogisticRegression, LinearSVC, NBSVM):
        return OneVsRestClassifier(classifier).fit(rows, indicator)

    def fit_all(labels: Sequence[Array]) -> list[BaseEstimator]:
        try:
            classifier.fit_each(models := [clone(classifier) for _ in labels], rows, labels)
        except NotNativeError:
            return [clone(classifier).fit(rows, column) for column in labels]
        return models

    return fit_together(OneVsRestClassifier(classifier), rows, indicator, fit_all)
