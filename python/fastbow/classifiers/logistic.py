"""Logistic regression that takes the steps of scikit-learn's ``lbfgs`` solver, in Rust."""

import sys
from collections.abc import Sequence
from functools import cache
from types import MappingProxyType
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn import linear_model

from fastbow.classifiers.native_linear import ADDED_PARAMETERS, NativeLinear, defaults_of
from fastbow.core.csr import plain
from fastbow.core.solvers import LinearFit, LogisticSettings, Target, fit_logistic
from fastbow.core.types import Csr, Floats
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import extends_constructor, warn_unconverged
from fastbow.sklearn_compat.options import store_parameters

# SciPy's status and message for each way to fail. Users filter warnings by them.
_FAILURES = {
    "iterations": (1, "STOP: TOTAL NO. OF ITERATIONS REACHED LIMIT"),
    "evaluations": (1, "STOP: TOTAL NO. OF F,G EVALUATIONS EXCEEDS LIMIT"),
    "line search": (2, "ABNORMAL: the line search found no lower point"),
}


@internals.accepts(linear_model.LogisticRegression, **ADDED_PARAMETERS)
class LogisticRegression(NativeLinear, linear_model.LogisticRegression):
    """Logistic regression, which is fitted natively on sparse rows with an L2 penalty.

    It has every parameter, method and attribute of the installed
    :class:`sklearn.linear_model.LogisticRegression`, and these besides.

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
    >>> model = LogisticRegression().fit(rows, ["spam", "ham"])
    >>> model.predict_proba(rows).round(2).tolist(), model.fallback_reason_
    ([[0.4, 0.6], [0.6, 0.4]], None)
    >>> LogisticRegression(solver="newton-cg").fit(rows, ["spam", "ham"]).fallback_reason_
    "solver='newton-cg' has no native solver"
    """

    _parent = linear_model.LogisticRegression
    _followed = (
        *("C", "alpha", "tol", "max_iter", "fit_intercept", "class_weight", "warm_start"),
        *("dual", "intercept_scaling", "random_state", "verbose", "n_jobs"),
    )
    _supported = MappingProxyType(
        {
            "solver": ("lbfgs", "auto"),
            "penalty": ("l2", None, "deprecated"),
            "l1_ratio": (0, None),
            "multi_class": ("auto", "multinomial", "deprecated"),
        }
    )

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
        for target in targets:
            self._require_native_target(target)
        start = self._start(len(targets[0].scored_classes), rows.shape[1])
        probe = self._probe_fit(len(targets[0].class_weights), rows.dtype)
        with self._progress_bar() as report:
            fits = fit_logistic(rows, targets, self._settings(start), self._threads(), report)
        for model, fit in zip(models, fits, strict=True):
            store_fit(model, fit, probe)

    def _settings(self, start: Floats | None = None) -> LogisticSettings:
        most = min(self.max_iter, sys.maxsize)
        return LogisticSettings(self._penalty(), bool(self.fit_intercept), self.tol, most, start)

    def _require_native_target(self, target: Target) -> None:
        if getattr(self, "multi_class", "") == "multinomial" and len(target.class_weights) == 2:
            raise NotNativeError("multi_class='multinomial' has no native solver for two classes")
        by_class = np.bincount(target.labels, target.row_weights)
        if not 0 < by_class @ target.class_weights < np.inf:
            raise NotNativeError("the sum of the weights is zero or not finite")

    def _penalty(self) -> float:
        if getattr(self, "penalty", "l2") is None:
            return 0.0
        return self.alpha if getattr(self, "C", "deprecated") == "deprecated" else 1 / self.C

    def _start(self, outputs: int, terms: int) -> Floats | None:
        weights = getattr(self, "coef_", None) if self.warm_start else None
        if weights is None:
            return None
        if not isinstance(weights, np.ndarray) or weights.shape != (outputs, terms):
            raise NotNativeError("the coef_ to start from is sparse or has another shape")
        intercepts = np.zeros(outputs) + (self.intercept_ if self.fit_intercept else 0)
        return plain(np.vstack([weights.T, intercepts]), np.float64).reshape(-1)

    def _probe_fit(self, classes: int, dtype: DTypeLike) -> linear_model.LogisticRegression:
        """Have scikit-learn fit a tiny problem with these parameters.

        That gives the installed version's own errors and warnings, and its types of results.
        """
        given = {name: getattr(self, name) for name in _parameter_names() & vars(self).keys()}
        defaults = defaults_of(self._parent)
        changed = {name for name, value in given.items() if value != defaults[name]}
        if not changed or (changed == {"C"} and defaults["C"] == 1 and np.inf > self.C):
            return _default_probe(min(classes, 3), np.dtype(dtype))
        return _probe(min(classes, 3), dtype, **given)


@cache
def _parameter_names() -> set[str]:
    """Those that can draw an error or a warning from the fit itself, or change a result's type."""
    unrelated = {"n_jobs", "class_weight", "verbose", "tol", "max_iter", "random_state"}
    return defaults_of(linear_model.LogisticRegression).keys() - unrelated


def _probe(size: int, dtype: DTypeLike, **parameters: object) -> linear_model.LogisticRegression:
    # With a tolerance of 1, the solver stops before its first step.
    probe = linear_model.LogisticRegression(tol=1, **parameters)
    return probe.fit(sp.identity(size, dtype, "csr"), np.arange(size))


# That fit takes longer than a small native one, and the defaults draw no warning with any finite C.
_default_probe = cache(_probe)


def solver_for(
    model: LogisticRegression, classes: int, dtype: DTypeLike
) -> tuple[LogisticSettings, linear_model.LogisticRegression]:
    """The settings of a fit from the start, and the probe that `store_fit` needs."""
    return model._settings(), model._probe_fit(classes, dtype)


def store_fit(
    model: LogisticRegression, fit: LinearFit, probe: linear_model.LogisticRegression
) -> None:
    """Give the model the fit's results, in the types that scikit-learn gave to ``probe``."""
    model.coef_ = fit.weights.astype(probe.coef_.dtype, copy=False)
    model.intercept_ = fit.intercepts.astype(probe.intercept_.dtype)
    model.n_iter_ = np.array([fit.iterations], np.int32)
    if hasattr(probe, "solver_"):
        model.solver_ = probe.solver_
    if fit.failure is not None:
        status, message = _FAILURES[fit.failure]
        advice = "Increase max_iter, or scale" if fit.failure == "iterations" else "Scale"
        warn_unconverged(
            model,
            f"lbfgs failed to converge after {fit.iterations} iteration(s) (status={status}):\n"
            f"{message}\n\n{advice} the rows, for instance with TfidfTransformer.",
        )


def with_inverse_penalty(C: float) -> dict[str, float]:
    """The parameter that stands for ``C`` in the installed scikit-learn. 1.10 takes its inverse."""
    return {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
