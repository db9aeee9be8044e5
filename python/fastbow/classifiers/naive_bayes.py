"""Naive Bayes for counts. Its fitted arrays are ordinary attributes, as in scikit-learn.

Inside a `TextClassifier` with many classes or terms, it keeps sparse counts instead, and makes each
dense attribute when it is first read.
"""

from collections.abc import Sized
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn import naive_bayes
from sklearn.base import BaseEstimator, clone

from fastbow.analysis.containers import numbered
from fastbow.core.csr import check_structure, holds_counts
from fastbow.core.linear import LinearModel, binarized, class_sums
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, Csr, Floats, LabelsLike, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks, draft_of, shallow_copy, snapshot
from fastbow.sklearn_compat.fitted_state import plain_values
from fastbow.sklearn_compat.labels import class_numbers, find_classes
from fastbow.sklearn_compat.options import HasOptions, option, store_parameters
from fastbow.sklearn_compat.rows import checked_examples, checked_rows
from fastbow.text_model import naive_bayes as log_probabilities
from fastbow.text_model.naive_bayes import SparseCounts

#: scikit-learn's classes, of which fastbow's are subclasses.
NAIVE_BAYES = (naive_bayes.MultinomialNB, naive_bayes.ComplementNB, naive_bayes.BernoulliNB)

SPARSE_COUNTS = "_sparse_counts"
# `BernoulliNB` caches its derived weights under this key, until a user reads its log-probabilities.
_PRESENCE = "_presence"
# Counts stay sparse from this many classes, if a dense array would have this many cells.
_MANY_CLASSES = 33
_MANY_CELLS = 1 << 20
# With fewer classes, dense weights score faster, so they go only if they are huge and mostly empty.
_HUGE_CELLS = 1 << 25
_MOST_COUNTED_SHARE = 0.25

_ADDED_PARAMETERS = {
    "n_jobs": internals.N_JOBS,
    "prior_alpha": [internals.Interval(Real, 0, None, closed="left")],
}


class HasSparseCounts(BaseEstimator):
    """An estimator that may hold `SparseCounts`, which it pickles as plain data."""

    _sparse_counts: SparseCounts | None = None

    def __getstate__(self) -> Attributes:
        return plain_values(super().__getstate__())

    def __setstate__(self, state: Attributes) -> None:
        super().__setstate__(state)
        if state.get(SPARSE_COUNTS):
            self._sparse_counts = SparseCounts.from_state(state[SPARSE_COUNTS])


class _NaiveBayes(HasSparseCounts, HasOptions):
    """The fitting and scoring of all three models. Each defines its own `_smooth_counts`."""

    _parent_hooks: Hooks
    # These defaults serve subclasses whose constructors set only scikit-learn's parameters.
    n_jobs: int | None = None
    prior_alpha = 0.0

    @internals.checks_parameters
    def fit(self, X: MatrixLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from rows of counts and their labels."""
        check_structure(X)
        with draft_of(self) as draft:
            if self._parent_hooks.overridden(self):
                super(_NaiveBayes, draft).fit(X, y, sample_weight)
            else:
                # String labels are numbered first, as copying them to an array would be slow.
                are_strings = type(y) is list and set(map(type, y)) == {str}
                names, y = numbered(y) if are_strings else (None, y)
                X, y = draft._checked_batch(X, y, reset=True)
                draft.classes_, numbers = find_classes(np.asarray(y if names is None else names))
                numbers = numbers if names is None else numbers[np.asarray(y)]
                draft._add_batch(X, numbers, sample_weight, is_first=True)
            draft._smooth_prior()
        return self

    @internals.checks_parameters
    def partial_fit(
        self,
        X: MatrixLike,
        y: LabelsLike,
        classes: Sized | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch. The first call must be given all the ``classes``."""
        check_structure(X)
        with draft_of(self) as draft:
            if self._parent_hooks.overridden(self):
                super(_NaiveBayes, draft).partial_fit(X, y, classes, sample_weight)
            else:
                X, y = draft._checked_batch(X, y, reset=not hasattr(self, "classes_"))
                is_first = internals.start_partial_fit(draft, classes)
                if not is_first and classes is not None:
                    self._check_repeats(classes)
                numbers = class_numbers(y, draft.classes_)
                draft._add_batch(X, numbers, sample_weight, is_first=is_first)
            draft._smooth_prior()
        return self

    def predict(self, X: MatrixLike) -> Array:
        """The likeliest class of each row."""
        # The copy keeps the scores and the classes from one fit, while another thread refits.
        model = snapshot(self)
        # No copy is made if a user's method may change the scores, so those are computed as usual.
        if model is not self and hasattr(model, "classes_"):
            linear, required = _as_linear(model)
            if required is None:
                threads = thread_count(option(model, "n_jobs"))
                return model.classes_[linear.best_classes(model._check_X(X), threads)]
        return super(_NaiveBayes, model).predict(X)

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose class is right."""
        from fastbow.metrics import accuracy_score

        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def __getattr__(self, name: str) -> Any:
        sparse = self._sparse_counts if name in ("feature_count_", "feature_log_prob_") else None
        if sparse is None:
            # This raises the usual error, also for a property that has just raised one.
            return object.__getattribute__(self, name)
        dense = sparse.counts.toarray()
        if name == "feature_log_prob_":
            twin = shallow_copy(self)
            twin.feature_count_, twin.class_count_ = dense, sparse.documents
            twin.norm = sparse.kind == "normalized complement"
            twin._smooth_counts(sparse.alpha)
            dense = vars(twin)[name]
        self.__dict__.setdefault(name, dense)
        return getattr(self, name)

    # scikit-learn's `predict` methods call the next two methods.

    def _check_X(self, X: MatrixLike) -> Csr | Array:
        return binarized(checked_rows(self, X), getattr(self, "binarize", None))

    def _joint_log_likelihood(self, X: MatrixLike) -> Floats:
        linear, required = _as_linear(snapshot(self))
        threads = thread_count(option(self, "n_jobs"))
        scores = linear.scores(X, threads)
        if required is not None:
            scores[required.scores(X, threads) < 0] = -np.inf
        return scores

    def _check_repeats(self, classes: Sized) -> None:
        if self.class_prior is not None and len(classes) != len(self.classes_):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit: "
                f"class_prior needs each of {self.classes_.tolist()} named once."
            )

    def _checked_batch(
        self, X: MatrixLike, y: LabelsLike, *, reset: bool
    ) -> tuple[Csr | Array, Array]:
        rows, labels = checked_examples(self, X, y, reset=reset)
        if isinstance(self, naive_bayes.BernoulliNB):
            return binarized(rows, self.binarize), labels
        log_probabilities.require_counts(rows, type(self).__name__)
        return rows, labels

    def _add_batch(
        self, X: MatrixLike, numbers: NDArray[np.intp], weights: ArrayLike | None, *, is_first: bool
    ) -> None:
        weights = internals.check_sample_weight(weights, X)
        class_count = np.bincount(numbers, weights, len(self.classes_)).astype(np.float64)
        feature_count = class_sums(
            X, numbers, len(class_count), weights, thread_count(option(self, "n_jobs"))
        )
        if not is_first:
            # The sums go into the new arrays, since other threads may be reading the old ones.
            class_count += self.class_count_
            feature_count += self.feature_count_
        self._use_counts(class_count, feature_count)

    def _use_counts(self, class_count: Floats, feature_count: Floats) -> None:
        self.__dict__.pop(SPARSE_COUNTS, None)
        self.class_count_: Floats = class_count
        self.feature_count_: Floats = feature_count
        self._smooth_counts(internals.method(self, "_check_alpha")())
        internals.method(self, "_update_class_log_prior")(class_prior=self.class_prior)

    def _use_sparse_counts(self, class_count: Floats, feature_count: Csr) -> None:
        kind = "bernoulli" if isinstance(self, BernoulliNB) else "multinomial"
        if isinstance(self, ComplementNB):
            kind = "normalized complement" if self.norm else "complement"
            self.feature_all_ = feature_count.sum(axis=0)
        alpha = float(internals.method(self, "_check_alpha")())
        self._sparse_counts = SparseCounts(kind, feature_count, class_count.copy(), alpha)
        self.class_count_ = class_count
        internals.method(self, "_update_class_log_prior")(class_prior=self.class_prior)

    def _smooth_prior(self) -> None:
        alpha = option(self, "prior_alpha")
        if alpha and self.fit_prior and self.class_prior is None:
            counts = self.class_count_ + alpha
            self.class_log_prior_ = np.log(counts) - np.log(counts.sum())


@internals.accepts(naive_bayes.MultinomialNB, **_ADDED_PARAMETERS)
class MultinomialNB(_NaiveBayes, naive_bayes.MultinomialNB):
    """Naive Bayes in which each class is a distribution over terms.

    It has every parameter, method and attribute of
    :class:`sklearn.naive_bayes.MultinomialNB`, and these besides.

    Parameters
    ----------
    prior_alpha : float, default=0.0
        Added to each class's count of documents when the prior is learned.
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use.

    Examples
    --------
    >>> model = MultinomialNB().fit([[3, 0], [0, 2]], ["ham", "spam"])
    >>> model.predict([[1, 4]]).tolist()
    ['spam']
    """

    _parent_hooks = Hooks(naive_bayes.MultinomialNB, *internals.NAIVE_BAYES_HOOKS)

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        prior_alpha: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def _smooth_counts(self, alpha: float | Floats) -> None:
        threads = thread_count(option(self, "n_jobs"))
        self.feature_log_prob_ = log_probabilities.multinomial(self.feature_count_, alpha, threads)


@internals.accepts(naive_bayes.ComplementNB, **_ADDED_PARAMETERS)
class ComplementNB(_NaiveBayes, naive_bayes.ComplementNB):
    """Naive Bayes from the counts outside each class, which suits classes of uneven size.

    It has every parameter, method and attribute of
    :class:`sklearn.naive_bayes.ComplementNB`, and those that :class:`MultinomialNB` adds.

    Examples
    --------
    >>> model = ComplementNB().fit([[3, 0], [0, 2]], ["ham", "spam"])
    >>> model.predict([[4, 1]]).tolist()
    ['ham']
    """

    _parent_hooks = Hooks(naive_bayes.ComplementNB, *internals.NAIVE_BAYES_HOOKS)

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        norm: bool = False,
        prior_alpha: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def _smooth_counts(self, alpha: float | Floats) -> None:
        self.feature_all_ = self.feature_count_.sum(axis=0)
        counts = self.feature_count_, self.feature_all_
        self.feature_log_prob_ = log_probabilities.complement(*counts, alpha, self.norm)


@internals.accepts(naive_bayes.BernoulliNB, **_ADDED_PARAMETERS)
class BernoulliNB(_NaiveBayes, naive_bayes.BernoulliNB):
    """Naive Bayes on whether each term is present or absent.

    It has every parameter, method and attribute of
    :class:`sklearn.naive_bayes.BernoulliNB`, and those that :class:`MultinomialNB` adds.

    Examples
    --------
    >>> model = BernoulliNB().fit([[3, 0], [0, 2]], ["ham", "spam"])
    >>> model.predict_proba([[9, 0]]).round(2).tolist()
    [[0.8, 0.2]]
    """

    _parent_hooks = Hooks(naive_bayes.BernoulliNB, *internals.NAIVE_BAYES_HOOKS)

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        prior_alpha: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    @property
    def feature_log_prob_(self) -> Floats:
        """The log-probability of each term in each class. Editing or assigning it takes effect.

        Once it has been read, each call derives its weights from it again, as in scikit-learn.
        """
        if "feature_log_prob_" not in vars(self):
            raise AttributeError("'BernoulliNB' object has no attribute 'feature_log_prob_'")
        self.__dict__.pop(_PRESENCE, None)
        return vars(self)["feature_log_prob_"]

    @feature_log_prob_.setter
    def feature_log_prob_(self, values: Floats) -> None:
        self.__dict__["feature_log_prob_"] = values
        self.__dict__.pop(_PRESENCE, None)

    def __getstate__(self) -> Attributes:
        return {name: value for name, value in super().__getstate__().items() if name != _PRESENCE}

    def __setstate__(self, state: Attributes) -> None:
        super().__setstate__(state | {_PRESENCE: []})

    def _smooth_counts(self, alpha: float | Floats) -> None:
        logs = log_probabilities.bernoulli(self.feature_count_, self.class_count_, alpha)
        self.__dict__.update({"feature_log_prob_": logs, _PRESENCE: []})


def _as_linear(
    model: BaseEstimator, binarize: float | None = None
) -> tuple[LinearModel, LinearModel | None]:
    """Return the joint log-likelihood and, for a Bernoulli model without smoothing, a second model.

    That one scores below zero for a row that lacks a term which the class is certain to have.
    """
    # In ComplementNB, the prior plays a part only if there is no other class to be a complement.
    has_prior = not isinstance(model, naive_bayes.ComplementNB) or len(model.classes_) == 1
    prior = model.class_log_prior_ if has_prior else np.zeros(len(model.classes_))
    # Once a user has had the dense weights, they may have been edited.
    own = vars(model)
    if (sparse := own.get(SPARSE_COUNTS)) and "feature_log_prob_" not in own:
        return LinearModel(sparse.weights[0], prior + sparse.weights[1], binarize), None
    if not isinstance(model, naive_bayes.BernoulliNB):
        return LinearModel(model.feature_log_prob_, prior), None
    if not (kept := own.get(_PRESENCE, [])):
        kept.append(log_probabilities.presence_weights(own["feature_log_prob_"]))
    weights, all_absent, certain = kept[0]
    required = None if certain is None else LinearModel(certain, -certain.sum(axis=1))
    return LinearModel(weights, prior + all_absent, binarize), required


def counts_of(model: BaseEstimator) -> Csr | Floats | None:
    """``feature_count_``, but as a sparse matrix if it has not been made. None if there is none."""
    if (sparse := vars(model).get(SPARSE_COUNTS)) and "feature_count_" not in vars(model):
        return sparse.counts
    return getattr(model, "feature_count_", None)


def naive_bayes_model(model: BaseEstimator) -> LinearModel | None:
    """The joint log-likelihood of a fitted model, fastbow's or scikit-learn's, if it is linear."""
    linear, required = _as_linear(model, getattr(model, "binarize", None))
    return linear if required is None else None


def has_plain_smoothing(model: BaseEstimator) -> bool:
    """Whether it is one of fastbow's own three classes, with a single alpha above zero."""
    is_ours = type(model) in (MultinomialNB, ComplementNB, BernoulliNB)
    return is_ours and isinstance(model.alpha, Real) and 1e-10 <= float(model.alpha) < np.inf


def _stays_sparse(template: BaseEstimator, classes: int, terms: int, counted: int = 0) -> bool:
    """``counted`` is the number of cells that are not zero, once that is known."""
    cells = classes * terms
    is_large = classes >= _MANY_CLASSES and cells >= _MANY_CELLS
    is_wasteful = cells >= _HUGE_CELLS and counted <= cells * _MOST_COUNTED_SHARE
    return (is_large or is_wasteful) and has_plain_smoothing(template)


def from_counts(
    template: BaseEstimator, classes: Array, class_count: Floats, feature_count: Csr
) -> BaseEstimator:
    """A copy of ``template`` as ``fit`` would leave it on rows with these sums, a CSR matrix."""
    model = clone(template)
    internals.check_parameters(model)
    model.n_features_in_, model.classes_ = (terms := feature_count.shape[1]), classes.copy()
    if _stays_sparse(model, len(classes), terms, feature_count.nnz) and holds_counts(feature_count):
        model._use_sparse_counts(class_count.copy(), sp.csr_array(feature_count))
    else:
        model._use_counts(class_count.copy(), feature_count.toarray())
    model._smooth_prior()
    return model


def fit_compactly(
    classifier: BaseEstimator, rows: Csr, labels: Array, sample_weight: ArrayLike | None = None
) -> BaseEstimator:
    """Fit any classifier and return it. For a large Naive Bayes, return a copy that is sparse."""
    if has_plain_smoothing(classifier) and sp.issparse(rows):
        classes, numbers = find_classes(labels)
        if _stays_sparse(classifier, len(classes), rows.shape[1]):
            rows, _ = clone(classifier)._checked_batch(rows, numbers, reset=True)
            weights = internals.check_sample_weight(sample_weight, rows)
            threads = thread_count(classifier.n_jobs)
            sums = class_sums(rows, numbers, len(classes), weights, threads, is_sparse=True)
            class_count = np.bincount(numbers, weights, len(classes)).astype(np.float64)
            return from_counts(classifier, classes, class_count, sums)
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    classifier.fit(rows, labels, **weights)
    return classifier
