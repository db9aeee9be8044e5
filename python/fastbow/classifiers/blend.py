"""A weighted sum of linear classifiers, which is itself one linear model."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbow.classifiers.naive_bayes import NAIVE_BAYES, fit_compactly, naive_bayes_model
from fastbow.core.csr import check_structure
from fastbow.core.linear import BlockWeights, LinearModel, SparseWeights, spans, weights_from_state
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, Floats, MatrixLike
from fastbow.sklearn_compat.conventions import draft_of, snapshot
from fastbow.sklearn_compat.fitted_state import plain_values
from fastbow.text_model.decision_rule import DecisionRule


class LinearBlend(ClassifierMixin, BaseEstimator):
    """The ``classifier_`` of a blended or pruned model. It keeps only its members' summed weights.

    Parameters
    ----------
    members : list of (block, classifier, weight)
        Each classifier is fitted on one block of columns, and its scores count ``weight`` times.
    widths : tuple of int, default=None
        The number of columns in each block. A ``TextClassifier`` sets it from its vectorizer. If
        they do not add up to the rows' width, every member is fitted on all the columns.
    n_jobs : int, default=None
        The most threads to score with.

    Attributes
    ----------
    coef_, intercept_ : arrays
        A row for each class, or one for two. ``coef_`` is made on first use.

    Examples
    --------
    >>> from fastbow import LinearSVC, MultinomialNB
    >>> blend = LinearBlend([(0, LinearSVC(), 2.0), (0, MultinomialNB(), 0.5)])
    >>> blend.fit([[2, 0], [0, 1]], ["ham", "spam"]).predict([[0, 7]]).tolist()
    ['spam']
    """

    _weights: BlockWeights | None = None
    #: Only pruning makes a model with other values of these two.
    binarize_: float | None = None
    multilabel_ = False

    def __init__(
        self,
        members: Sequence[tuple[int, BaseEstimator, float]],
        widths: tuple[int, ...] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.members, self.widths, self.n_jobs = members, widths, n_jobs

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit each member, and add up their weights."""
        check_structure(X)
        with draft_of(self) as draft:
            matrix, labels = validate_data(
                draft, X, y, accept_sparse="csr", ensure_all_finite=False
            )
            widths = self.widths if sum(self.widths or ()) == matrix.shape[1] else None
            blocks = (matrix[:, span] for span in (spans(widths) if widths else [slice(None)]))
            fits = (
                (number, fit_compactly(clone(member), rows, labels, sample_weight), weight)
                for number, rows in enumerate(blocks)
                for block, member, weight in self.members
                if block == number or not widths
            )
            add_up(draft, fits)
        return self

    def __getattr__(self, name: str) -> Any:
        if name != "coef_" or self._weights is None:
            return object.__getattribute__(self, name)
        return self.__dict__.setdefault(name, np.asarray(self._weights))

    def decision_function(self, X: MatrixLike) -> Floats:
        """Each class's score; with two classes, the score of the second."""
        check_is_fitted(model := snapshot(self))
        check_structure(X)
        rows = validate_data(model, X, accept_sparse="csr", reset=False)
        scores = blend_model(model).scores(rows, thread_count(self.n_jobs))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: MatrixLike) -> Floats:
        """The softmax of the scores, or each label's logistic function."""
        scores = self.decision_function(X)
        scores = np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores
        return DecisionRule(is_multilabel=self.multilabel_).normalized(scores)

    def predict(self, X: MatrixLike) -> Array:
        """The class with the highest score."""
        scores = (model := snapshot(self)).decision_function(X)
        if model.multilabel_:
            return (scores > 0).astype(np.int64)
        return model.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def __getstate__(self) -> Attributes:
        state = plain_values(super().__getstate__())
        return state | {"_weights": None} if "coef_" in state else state

    def __setstate__(self, state: Attributes) -> None:
        super().__setstate__(state | {"_weights": weights_from_state(state.get("_weights"))})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def add_up(blend: LinearBlend, fits: Iterable[tuple[int, BaseEstimator, float]]) -> None:
    """Make ``blend`` the sum of its fitted members, which come in the order of their blocks."""
    blocks, intercepts = dict[int, Any](), []
    for block, member, weight in fits:
        blocks[block] = _added(blocks.get(block), (linear := _linear(member)).weights, weight)
        intercepts.append(weight * linear.intercepts)
    model = LinearModel(BlockWeights(tuple(blocks.values())), np.sum(intercepts, axis=0))
    use_weights(blend, model, member.classes_)


def use_weights(
    blend: LinearBlend, model: LinearModel, classes: Array, *, is_multilabel: bool = False
) -> None:
    """Make ``blend`` a fitted classifier that scores as ``model`` does."""
    weights: Any = model.weights
    blend.__dict__.pop("coef_", None)
    blend._weights = weights if isinstance(weights, BlockWeights) else BlockWeights((weights,))
    blend.intercept_, blend.classes_ = model.intercepts, classes
    blend.binarize_, blend.multilabel_ = model.binarize, is_multilabel
    blend.n_features_in_ = model.weights.shape[1]


def drop_weights(blend: LinearBlend) -> None:
    blend._weights = None
    blend.__dict__.pop("coef_", None)


def blend_model(blend: LinearBlend) -> LinearModel:
    """The weights to score with. Once a user has read ``coef_``, any edit to it counts."""
    weights = vars(blend).get("coef_", blend._weights)
    if isinstance(weights, BlockWeights) and len(weights.blocks) == 1:
        weights = weights.blocks[0]
    return LinearModel(weights, blend.intercept_, blend.binarize_)


def _linear(member: BaseEstimator) -> LinearModel:
    """A fitted member's weights. Of two classes, only the second gets a row."""
    if not isinstance(member, NAIVE_BAYES):
        return LinearModel(member.coef_, np.zeros(len(member.coef_)) + member.intercept_)
    if (model := naive_bayes_model(member)) is None or model.binarize is not None:
        raise ValueError(f"{member!r} cannot be blended, as it is not linear in the rows.")
    if len(member.classes_) > 2:
        return model
    return LinearModel(np.diff(model.weights, axis=0), np.diff(model.intercepts))


def _added(total: Any, weights: Any, factor: float) -> Any:
    """``total + weights * factor``. Dense arguments are overwritten, as they may be very large."""
    weights *= factor
    if total is None:
        return weights
    if isinstance(total, SparseWeights):
        total, weights = weights, total
    # If either is dense, `total` now is, and is changed in place.
    total += weights
    return total
