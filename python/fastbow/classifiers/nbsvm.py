"""A linear SVM on Naive Bayes features (Wang and Manning, 2012)."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbow.classifiers.svm import svm_settings, warn_of_failures
from fastbow.core.csr import check_structure, plain
from fastbow.core.linear import LinearModel, binarized
from fastbow.core.solvers import Svm, Target, fit_nbsvms
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Floats, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import draft_of, snapshot
from fastbow.sklearn_compat.labels import find_classes, require_two_classes
from fastbow.sklearn_compat.options import store_parameters

_POSITIVE = [internals.Interval(Real, 0, None, closed="neither")]


@internals.accepts(
    None,
    alpha=_POSITIVE,
    beta=[internals.Interval(Real, 0, 1, closed="both")],
    C=_POSITIVE,
    tol=_POSITIVE,
    max_iter=[internals.Interval(Integral, 1, None, closed="left")],
    random_state=["random_state"],
    n_jobs=internals.N_JOBS,
)
class NBSVM(ClassifierMixin, BaseEstimator):
    """A linear SVM on the presence of terms, each scaled by its Naive Bayes log-count ratio.

    With more than two classes, each is set against the rest.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to each count.
    beta : float, default=0.25
        Interpolates between the SVM's weights, at 1, and scaled Naive Bayes weights, at 0.
    C, tol, max_iter, random_state
        As in :class:`LinearSVC`.
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use.

    Attributes
    ----------
    coef_, intercept_ : arrays
        The weights of the terms that are present, with a row for each class, or one for two.

    Examples
    --------
    >>> NBSVM().fit([[2, 0], [0, 1]], ["ham", "spam"]).predict([[0, 7]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        beta: float = 0.25,
        C: float = 1.0,
        tol: float = 1e-3,
        max_iter: int = 1000,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from rows of counts and their labels."""
        with draft_of(self) as draft:
            draft.fit_each([draft], X, [y], sample_weight)
        return self

    @internals.checks_parameters
    def fit_each(
        self,
        models: Sequence[Self],
        X: MatrixLike,
        labels: Sequence[ArrayLike],
        sample_weight: ArrayLike | None = None,
    ) -> None:
        """Fit each of the models, which have this one's parameters, to its own labels."""
        check_structure(X)
        svms: list[Svm] = []
        for model, y in zip(models, labels, strict=True):
            # The values need checking only once.
            rows, y = validate_data(model, X, y, accept_sparse="csr", ensure_all_finite=not svms)
            model.classes_, numbers = find_classes(y)
            require_two_classes(model.classes_)
            weights = internals.check_sample_weight(sample_weight, rows)
            target = Target(plain(numbers, np.int32), np.ones(len(model.classes_)), weights)
            svms.append(Svm(target, self.C))
        presence = sp.csr_array(binarized(rows, 0))
        settings, threads = svm_settings(self, rows.shape), thread_count(self.n_jobs)
        fits = fit_nbsvms(presence, svms, settings, threads, alpha=self.alpha, beta=self.beta)
        for model, fit in zip(models, fits, strict=True):
            model.coef_, model.intercept_ = fit.weights, fit.intercepts
            model.n_iter_ = fit.iterations
        warn_of_failures(self, fits)

    def decision_function(self, X: MatrixLike) -> Floats:
        """Each class's score; with two classes, the score of the second."""
        check_is_fitted(self)
        check_structure(X)
        rows = validate_data(self, X, accept_sparse="csr", reset=False)
        model = snapshot(self)  # The copy holds one fit, even if another thread refits.
        linear = LinearModel(model.coef_, model.intercept_, binarize=0)
        scores = linear.scores(rows, thread_count(self.n_jobs))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: MatrixLike) -> Array:
        """The class with the highest score."""
        model = snapshot(self)
        scores = model.decision_function(X)
        winners = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return model.classes_[winners]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.poor_score = True
        return tags
