"""Naive Bayes for counts.

Logarithms and row sums are NumPy's, taken of the same arrays as in scikit-learn. A long
document's log-likelihood is so large that one differing bit would show in its probabilities.
"""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn import naive_bayes
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fastbow import _sklearn
from fastbow.classifiers.labels import class_numbers, find_classes
from fastbow.engine.matrices import check_structure, holds_counts, stored_values
from fastbow.engine.scoring import LinearModel, binarized, class_sums, linear_scores
from fastbow.engine.threads import for_each, thread_count
from fastbow.engine.watched import Watched
from fastbow.estimators import Hooks, all_or_nothing, store_parameters
from fastbow.targets import numbered

Floats = NDArray[np.float64]

_BLOCK_CELLS = 1 << 16
_EXTRA_PARAMETERS = {
    "n_jobs": _sklearn.N_JOBS,
    "prior_alpha": [_sklearn.Interval(Real, 0, None, closed="left")],
}


class _NaiveBayes(_sklearn.NaiveBayesScoring, BaseEstimator):
    """What the three share. Each has its own `_smooth_counts` and `_log_likelihoods`."""

    _parent_hooks: Hooks
    # For subclasses whose constructors set only scikit-learn's parameters.
    n_jobs: int | None = None
    prior_alpha = 0.0

    @_sklearn.checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from rows of counts and their labels."""
        with all_or_nothing(self):
            if self._parent_hooks.overridden(self):
                check_structure(X)
                super().fit(X, y, sample_weight)
            else:
                # Strings cost more to copy into an array than their rows do to add up.
                names, y = numbered(y) if _is_list_of_strings(y) else (None, y)
                X, y = self._checked_pair(X, y, reset=True)
                self.classes_, numbers = find_classes(y if names is None else np.array(names))
                numbers = numbers if names is None else numbers[y]
                self._add_batch(X, numbers, sample_weight, is_first=True)
            self._smooth_prior()
        return self

    @_sklearn.checks_parameters
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The first call must be given all the ``classes``."""
        with all_or_nothing(self):
            if self._parent_hooks.overridden(self):
                check_structure(X)
                super().partial_fit(X, y, classes, sample_weight)
            else:
                X, y = self._checked_pair(X, y, reset=not hasattr(self, "classes_"))
                is_first = _sklearn.start_partial_fit(self, classes)
                if not is_first and classes is not None:
                    self._check_repeats(classes)
                self._add_batch(
                    X, class_numbers(y, self.classes_), sample_weight, is_first=is_first
                )
            self._smooth_prior()
        return self

    def _check_repeats(self, classes: Any) -> None:
        if self.class_prior is not None and len(classes) != len(self.classes_):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit: "
                f"class_prior needs each of {self.classes_.tolist()} named once."
            )

    def _checked_pair(self, X: Any, y: Any, *, reset: bool) -> tuple[Any, Any]:
        check_structure(X)
        needs_look = not holds_counts(X)
        X, y = validate_data(
            self, X, y, accept_sparse="csr", reset=reset, ensure_all_finite=needs_look
        )
        if needs_look:
            self._check_counts(X)
        return self._binarized(X), y

    def _checked_rows(self, X: Any) -> Any:
        check_structure(X)
        return self._binarized(validate_data(self, X, accept_sparse="csr", reset=False))

    def _binarized(self, X: Any) -> Any:
        return X

    def _check_counts(self, X: Any) -> None:
        values = stored_values(X) if sp.issparse(X) else X
        if values.size and values.min() < 0:
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__} (input X). The first is "
                f"in row {(X < 0).nonzero()[0][0]}. If X comes from a HashingVectorizer, "
                "give that alternate_sign=False."
            )

    def _add_batch(
        self, X: Any, numbers: NDArray[np.intp], weights: Any, *, is_first: bool
    ) -> None:
        if weights is not None:
            weights = _sklearn.check_sample_weight(weights, X).astype(np.float64)
        class_count = np.bincount(numbers, weights, len(self.classes_)).astype(np.float64)
        feature_count = class_sums(X, numbers, len(class_count), weights, thread_count(self.n_jobs))
        if not is_first:
            # Into the new arrays, so that a failure leaves the old ones as they were.
            class_count += self.class_count_
            feature_count += self.feature_count_
        self._use_counts(class_count, feature_count)

    @_sklearn.checks_parameters
    def _adopt(self, classes: NDArray[Any], class_count: Floats, feature_count: Floats) -> None:
        """Become what ``fit`` would on rows with these sums."""
        self.n_features_in_, self.classes_ = feature_count.shape[1], classes
        self._use_counts(class_count, feature_count)
        self._smooth_prior()

    def _use_counts(self, class_count: Floats, feature_count: Floats) -> None:
        self.class_count_: Floats = class_count
        self.feature_count_: Floats = feature_count
        self._smooth_counts(_sklearn.checked_alpha(self))
        _sklearn.update_prior(self)

    def _smooth_prior(self) -> None:
        if self.prior_alpha and self.fit_prior and self.class_prior is None:
            counts = self.class_count_ + self.prior_alpha
            self.class_log_prior_ = np.log(counts) - np.log(counts.sum())


def _is_list_of_strings(labels: Any) -> bool:
    return type(labels) is list and set(map(type, labels)) == {str}


def _by_term(like: Floats) -> Floats:
    """Room for a model in which each term's weights lie together, as scoring reads them."""
    return np.empty(like.shape, order="F")


def _blocks(lines: int, length: int) -> list[slice]:
    """Runs of rows or columns that fit the cache, so that no whole copy of a model is made."""
    step = _BLOCK_CELLS // length + 1
    return [slice(start, start + step) for start in range(0, lines, step)]


@_sklearn.accepts(naive_bayes.MultinomialNB, **_EXTRA_PARAMETERS)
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

    _parent_hooks = _sklearn.naive_bayes_hooks(naive_bayes.MultinomialNB)

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        prior_alpha: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def _smooth_counts(self, alpha: Any) -> None:
        counts, logs = self.feature_count_, _by_term(self.feature_count_)
        (classes, terms), threads = counts.shape, thread_count(self.n_jobs)
        totals, runs = np.empty((classes, 1)), _blocks(terms, classes)
        alphas = np.broadcast_to(alpha, counts.shape)

        def add_up(at: slice) -> None:
            totals[at, 0] = (counts[at] + alphas[at]).sum(axis=1)

        def take_logs(at: slice) -> None:
            block = logs[:, at]
            block[...] = counts[:, at]
            block += alphas[:, at] if np.ndim(alpha) else alpha
            with np.errstate(divide="ignore"):
                np.log(block, out=block)
            block -= log_totals[:, : block.shape[1]]

        for_each(add_up, _blocks(classes, terms), threads)
        # NumPy is quickest on arrays of one shape and order.
        log_totals = _by_term(logs[:, runs[0]])
        log_totals[...] = np.log(totals)
        for_each(take_logs, runs, threads)
        self.feature_log_prob_ = logs

    def _log_likelihoods(self, X: Any) -> Floats:
        threads = thread_count(self.n_jobs)
        return linear_scores(X, self.feature_log_prob_, self.class_log_prior_, threads)


@_sklearn.accepts(naive_bayes.ComplementNB, **_EXTRA_PARAMETERS)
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

    _parent_hooks = _sklearn.naive_bayes_hooks(naive_bayes.ComplementNB)

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        prior_alpha: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def _smooth_counts(self, alpha: Any) -> None:
        self.feature_all_ = self.feature_count_.sum(axis=0)
        logs = self.feature_all_ + alpha - self.feature_count_
        logs /= logs.sum(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            np.log(logs, out=logs)
        divisor = logs.sum(axis=1, keepdims=True) if self.norm else -1.0
        self.feature_log_prob_ = np.divide(logs, divisor, out=_by_term(logs))

    def _log_likelihoods(self, X: Any) -> Floats:
        # The prior plays a part only if there is no other class to be a complement.
        prior = self.class_log_prior_ if len(self.classes_) == 1 else np.zeros(len(self.classes_))
        return linear_scores(X, self.feature_log_prob_, prior, thread_count(self.n_jobs))


class _Presence(Watched[Floats]):
    """Bernoulli log-probabilities, and the linear model that follows from them."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return (np.array if copy else np.asarray)(self.lend(), dtype)

    def __reduce__(self) -> tuple[Any, tuple[Floats]]:
        """It pickles as a plain array, and one that owns its memory, so it can be watched."""
        return np.array, (self.value,)

    def scores(self, X: Any, log_prior: Floats, threads: int) -> Floats:
        self.refresh(self._derive)
        weights, all_absent, required = self._model
        scores = linear_scores(X, weights, log_prior + all_absent, threads)
        if required is not None:
            scores[linear_scores(X, required, -required.sum(axis=1), threads) < 0] = -np.inf
        return scores

    def linear_model(self, log_prior: Floats, binarize: float | None) -> LinearModel | None:
        self.refresh(self._derive)
        weights, all_absent, required = self._model
        return LinearModel(weights, log_prior + all_absent, binarize) if required is None else None

    def _derive(self, log_present: Floats) -> None:
        log_absent = np.empty(np.shape(log_present))
        with np.errstate(divide="ignore"):
            # Class by class, between which Ctrl-C is noticed.
            for present, absent in zip(log_present, log_absent, strict=True):
                np.log(1 - np.exp(present), out=absent)
        # Unsmoothed, a term can be certain. Its infinities would cancel to NaN, so it is
        # left out of the sum, and a row that lacks it is ruled out afterwards.
        certain = np.isneginf(log_absent)
        log_absent[certain] = 0
        weights = np.subtract(log_present, log_absent, out=_by_term(log_absent))
        required = np.asfortranarray(certain, dtype=np.float64) if certain.any() else None
        self._model = weights, log_absent.sum(axis=1), required


@_sklearn.accepts(naive_bayes.BernoulliNB, **_EXTRA_PARAMETERS)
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

    _parent_hooks = _sklearn.naive_bayes_hooks(naive_bayes.BernoulliNB)

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        prior_alpha: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    @property
    def feature_log_prob_(self) -> Floats:
        """The log-probability of each term in each class. Editing or assigning it takes effect."""
        if "feature_log_prob_" not in self.__dict__:
            raise AttributeError("'BernoulliNB' object has no attribute 'feature_log_prob_'")
        return self._presence_model().lend()

    @feature_log_prob_.setter
    def feature_log_prob_(self, log_probabilities: Floats) -> None:
        self.__dict__["feature_log_prob_"] = _Presence(log_probabilities)

    def _presence_model(self) -> _Presence:
        stored = self.__dict__["feature_log_prob_"]
        if not isinstance(stored, _Presence):
            stored = self.__dict__["feature_log_prob_"] = _Presence(stored)
        return stored

    def _binarized(self, X: Any) -> Any:
        return binarized(X, self.binarize)

    def _check_counts(self, X: Any) -> None:
        """Any value will do, as only the threshold matters."""

    def _smooth_counts(self, alpha: Any) -> None:
        if np.size(alpha) > 1:
            fault = "BernoulliNB adds alpha to each class's total, so it needs a single alpha"
            if np.size(alpha) != len(self.classes_):
                raise ValueError(f"{fault}, not {np.size(alpha)}.")
            warnings.warn(f"{fault}. These probabilities are unsound.", stacklevel=2)
        log_totals = np.log(self.class_count_ + alpha * 2)[:, np.newaxis]
        smoothed = self.feature_count_ + alpha
        with np.errstate(divide="ignore"):
            np.log(smoothed, out=smoothed)
        self.feature_log_prob_ = np.subtract(smoothed, log_totals, out=smoothed)

    def _log_likelihoods(self, X: Any) -> Floats:
        return self._presence_model().scores(X, self.class_log_prior_, thread_count(self.n_jobs))


def linear_model_of(model: Any) -> LinearModel | None:
    """The joint log-likelihood of a fitted model, fastbow's or scikit-learn's, as a linear one."""
    if isinstance(model, naive_bayes.BernoulliNB):
        is_ours = isinstance(model, BernoulliNB)
        presence = model._presence_model() if is_ours else _Presence(model.feature_log_prob_)
        return presence.linear_model(model.class_log_prior_, model.binarize)
    if isinstance(model, naive_bayes.ComplementNB):
        return LinearModel(model.feature_log_prob_, np.zeros(len(model.classes_)))
    return LinearModel(model.feature_log_prob_, model.class_log_prior_)
