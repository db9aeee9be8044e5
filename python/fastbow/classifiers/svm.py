"""A linear SVM that reaches the optimum of scikit-learn's, in Rust."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Self

import numpy as np
from sklearn import svm
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from fastbow.classifiers.native_linear import ADDED_PARAMETERS, NativeLinear
from fastbow.core.solvers import LinearFit, Svm, SvmSettings, Target, fit_svms
from fastbow.core.types import Csr
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import extends_constructor, warn_unconverged
from fastbow.sklearn_compat.options import store_parameters

# These are scikit-learn's words, as users filter the warning by them.
NOT_CONVERGED = "Liblinear failed to converge, increase the number of iterations."


@internals.accepts(svm.LinearSVC, **ADDED_PARAMETERS)
class LinearSVC(NativeLinear, svm.LinearSVC):
    """A linear SVM, which is fitted natively on sparse rows with an L2 penalty.

    It has every parameter, method and attribute of the installed
    :class:`sklearn.svm.LinearSVC`, and these besides.

    Parameters
    ----------
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use.
    progress : bool, default=None
        Whether to show a bar of the native solver's iterations. ``None`` follows ``verbose``.

    Attributes
    ----------
    fallback_reason_ : str or None
        Why scikit-learn's solver did the fit, or None if the native one did.

    Examples
    --------
    >>> from fastbow import TfidfVectorizer
    >>> rows = TfidfVectorizer().fit_transform(["cheap pills", "see you soon"])
    >>> model = LinearSVC().fit(rows, ["spam", "ham"])
    >>> model.decision_function(rows).round(2).tolist(), model.fallback_reason_
    ([0.67, -0.67], None)
    >>> LinearSVC(penalty="l1").fit(rows, ["spam", "ham"]).fallback_reason_
    "penalty='l1' has no native solver"
    """

    _parent = svm.LinearSVC
    _followed = (
        *("C", "tol", "max_iter", "fit_intercept", "intercept_scaling", "class_weight"),
        *("dual", "random_state", "verbose"),
    )
    _supported = MappingProxyType({"loss": ("squared_hinge", "hinge")})

    @extends_constructor(_parent)
    def __init__(
        self,
        *arguments: object,
        n_jobs: int | None = None,
        progress: bool | None = None,
        **parameters: object,
    ) -> None:
        super().__init__(*arguments, **parameters)
        store_parameters({"self": self, "n_jobs": n_jobs, "progress": progress})

    def _solve(self, models: Sequence[Self], rows: Csr, targets: list[Target]) -> None:
        if self.loss == "hinge" and not self.dual:
            raise NotNativeError("scikit-learn refuses loss='hinge' with dual=False")
        if not all(np.bincount(t.labels, t.row_weights).all() for t in targets):
            raise NotNativeError("all the sample weights of one class are zero")
        settings = replace(
            svm_settings(self, rows.shape),
            is_squared=self.loss == "squared_hinge",
            bias=self.intercept_scaling if self.fit_intercept else 0,
        )
        if self.random_state is None:
            # scikit-learn draws a seed for each fit, and later random numbers depend on that.
            for _ in models:
                check_random_state(None).randint(2**31 - 1)
        svms = [Svm(target, self.C) for target in targets]
        with self._progress_bar() as report:
            fits = fit_svms(rows, svms, settings, self._threads(), report)
        for model, fit in zip(models, fits, strict=True):
            model.coef_, model.n_iter_ = fit.weights, fit.iterations
            model.intercept_ = fit.intercepts if self.fit_intercept else 0.0
        warn_of_failures(self, fits)


def svm_settings(model: BaseEstimator, shape: tuple[int, int]) -> SvmSettings:
    """The settings for a ``LinearSVC`` or an ``NBSVM``, with the squared hinge and an intercept."""
    random_state, dual = model.random_state, getattr(model, "dual", "auto")
    seed = 0 if random_state is None else check_random_state(random_state).randint(2**31 - 1)
    is_primal = shape[0] >= shape[1] if dual == "auto" else not dual
    return SvmSettings(model.tol, min(model.max_iter, sys.maxsize), seed, is_primal=is_primal)


def warn_of_failures(model: BaseEstimator, fits: Iterable[LinearFit]) -> None:
    if any(fit.failure for fit in fits):
        warn_unconverged(model, NOT_CONVERGED)
