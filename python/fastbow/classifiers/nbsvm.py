"""A linear SVM on Naive Bayes features (Wang and Manning, 2012)."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbow.adapter import compat
from fastbow.adapter.conventions import draft_of, snapshot, store_parameters
from fastbow.engine.threads import thread_count
from fastbow.labels.classes import find_classes, require_two_classes
from fastbow.sparse.csr import check_structure
from fastbow.sparse.linear_model import LinearModel, binarized, class_sums

_POSITIVE = [compat.Interval(Real, 0, None, closed="neither")]


@compat.accepts(
    None,
    alpha=_POSITIVE,
    beta=[compat.Interval(Real, 0, 1, closed="both")],
    C=_POSITIVE,
    tol=_POSITIVE,
    max_iter=[compat.Interval(Integral, 1, None, closed="left")],
    random_state=["random_state"],
    n_jobs=compat.N_JOBS,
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
        Passed to :class:`sklearn.svm.LinearSVC`.
    n_jobs : int, default=None
        The most threads for counting and scoring. The solver uses one.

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
        tol: float = 1e-2,
        max_iter: int = 1000,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    @compat.checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from rows of counts and their labels."""
        with draft_of(self) as draft:
            check_structure(X)
            X, y = validate_data(draft, X, y, accept_sparse="csr")
            draft.classes_, numbers = find_classes(y)
            require_two_classes(draft.classes_)
            weights = compat.check_sample_weight(sample_weight, X)
            present = sp.csr_matrix(binarized(X, 0), dtype=np.float64)
            threads = thread_count(self.n_jobs)
            counts = class_sums(present, numbers, len(draft.classes_), weights, threads)

            positives = range(len(counts)) if len(counts) > 2 else [1]
            draft.coef_ = np.empty((len(positives), X.shape[1]), order="F")
            draft.intercept_ = np.empty(len(positives))
            draft.n_iter_ = 0
            everywhere = counts.sum(axis=0)
            for row, positive in enumerate(positives):
                p, q = counts[positive] + self.alpha, everywhere - counts[positive] + self.alpha
                ratios = np.log(p / p.sum()) - np.log(q / q.sum())
                values = present.data * ratios[present.indices]
                scaled = sp.csr_matrix((values, present.indices, present.indptr), X.shape)
                svm = LinearSVC(
                    C=self.C, tol=self.tol, max_iter=self.max_iter, random_state=self.random_state
                )
                (w,) = svm.fit(scaled, numbers == positive, weights).coef_
                draft.coef_[row] = ratios * ((1 - self.beta) * np.abs(w).mean() + self.beta * w)
                draft.intercept_[row] = self.beta * svm.intercept_[0]
                draft.n_iter_ = max(svm.n_iter_, draft.n_iter_)
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each class's score; with two classes, the score of the second."""
        check_is_fitted(self)
        check_structure(X)
        rows = validate_data(self, X, accept_sparse="csr", reset=False)
        model = snapshot(self)  # The copy holds one fit, even if another thread refits.
        linear = LinearModel(model.coef_, model.intercept_, binarize=0)
        scores = linear.scores(rows, thread_count(self.n_jobs))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest score."""
        model = snapshot(self)
        scores = model.decision_function(X)
        winners = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return model.classes_[winners]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.poor_score = True
        return tags
