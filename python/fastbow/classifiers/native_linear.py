"""What ``LogisticRegression`` and ``LinearSVC`` share: the choice of solver, and scoring."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp
import sklearn
from numpy.typing import ArrayLike
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import validate_data

from fastbow.core.csr import NOT_SPARSE, check_structure, plain, require_sparse
from fastbow.core.linear import LinearModel
from fastbow.core.solvers import Target
from fastbow.core.threads import Report, progress_bar, thread_count
from fastbow.core.types import Array, Attributes, Csr, MatrixLike
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import class_weights, draft_of, snapshot
from fastbow.sklearn_compat.labels import sorted_classes
from fastbow.sklearn_compat.options import HasOptions, has_our_constructor, option, store_parameters
from fastbow.sklearn_compat.rows import checked_examples, checked_rows

ADDED_PARAMETERS: dict[str, list[object]] = {
    "n_jobs": internals.N_JOBS,
    "progress": ["boolean", None],
}
_VERSION = "scikit-learn version"


class NativeLinear(HasOptions):
    """Goes before a scikit-learn class among the bases, and fits it natively where it can."""

    _parent: ClassVar[type]
    #: The parameters that the native solver follows, whatever their values.
    _followed: ClassVar[tuple[str, ...]]
    #: The values that it supports of some others. All the rest must have their defaults.
    _supported: ClassVar[Mapping[str, tuple[object, ...]]]

    # These defaults serve subclasses whose constructors set only scikit-learn's parameters.
    n_jobs: int | None = None
    progress: bool | None = None

    def get_params(self, deep: bool = True) -> Attributes:
        """The parameters. Those that fastbow adds are left out unless they are set.

        So code that hands the result on to scikit-learn keeps working.
        """
        unset = {name for name in self._added_parameters() if option(self, name) is None}
        parameters = super().get_params(deep)
        return {name: value for name, value in parameters.items() if name not in unset}

    def set_params(self, **params: object) -> Self:
        """Set parameters, also those that ``get_params`` leaves out."""
        added = {name: params.pop(name) for name in self._added_parameters() & params.keys()}
        super().set_params(**params)
        store_parameters({"self": self} | added)
        return self

    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> Self:
        """Learn from rows and their labels."""
        with draft_of(self) as draft:
            try:
                if params:
                    check_structure(X)
                    raise NotNativeError(f"fit was given {', '.join(params)}")
                draft.fit_each([draft], X, [y], sample_weight)
                return self
            except NotNativeError as error:
                reason = str(error)
            super(NativeLinear, draft).fit(X, y, sample_weight, **params)
            draft.fallback_reason_ = reason
        return self

    def decision_function(self, X: MatrixLike) -> Array:
        """Each class's score; with two classes, the score of the second."""
        model = snapshot(self)  # The copy holds one fit, even if another thread refits.
        weights = getattr(model, "coef_", None)
        if not (isinstance(weights, np.ndarray) and weights.ndim == 2):
            check_structure(X)
            return super(NativeLinear, model).decision_function(X)
        rows = checked_rows(model, X)
        scores = LinearModel(weights, model.intercept_).scores(rows, self._threads())
        dtype = (np.zeros(1, np.result_type(rows.dtype, weights)) + model.intercept_).dtype
        return (scores[:, 0] if len(weights) == 1 else scores).astype(dtype, copy=False)

    def predict(self, X: MatrixLike) -> Array:
        """The class with the highest score."""
        model = snapshot(self)
        weights = getattr(model, "coef_", None)
        is_multiclass = isinstance(weights, np.ndarray) and weights.ndim == 2 and len(weights) > 1
        # `snapshot` returns the estimator itself if a user's method may change the scores. Scores
        # of lower precision could be rounded into a tie. In both cases they are computed as usual.
        if model is self or not is_multiclass or model.coef_.dtype != float:
            return super(NativeLinear, model).predict(X)
        rows, linear = checked_rows(model, X), LinearModel(model.coef_, model.intercept_)
        return np.take(model.classes_, linear.best_classes(rows, self._threads()), axis=0)

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose class is right."""
        from fastbow.metrics import accuracy_score

        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def __getstate__(self) -> Attributes:
        return super().__getstate__() | {_VERSION: sklearn.__version__}

    def __setstate__(self, state: Attributes) -> None:
        """Parameters change between versions of scikit-learn, so this warns as its classes do."""
        state = defaults_of(self._parent) | vars(self) | state
        if (version := state.pop(_VERSION, sklearn.__version__)) != sklearn.__version__:
            warning = InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=version,
            )
            warnings.warn(warning, stacklevel=2)
        super().__setstate__(state)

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
        self.require_native_settings()
        require_sparse(X)
        rows, first = checked_examples(models[0], X, labels[0])
        if not sp.issparse(rows):
            raise NotNativeError(NOT_SPARSE)
        targets = list[Target]()
        # The labels of any later models are fastbow's own, so they need no checks.
        for model, y in zip(models, [first, *map(np.asarray, labels[1:])], strict=True):
            if targets:
                validate_data(model, X, skip_check_array=True)
            model.classes_, target = self._target(y, sample_weight)
            model.fallback_reason_ = None
            targets.append(target)
        self._solve(models, rows, targets)

    def _solve(self, models: Sequence[Self], rows: Csr, targets: list[Target]) -> None:
        raise NotImplementedError

    def _added_parameters(self) -> set[str]:
        """A subclass with a constructor of its own lists exactly that one's parameters."""
        added = ADDED_PARAMETERS.keys() - defaults_of(self._parent).keys()
        return added if has_our_constructor(self) else set()

    def _threads(self) -> int:
        return thread_count(option(self, "n_jobs"))

    def _progress_bar(self) -> AbstractContextManager[Report | None]:
        is_shown = self.verbose if (progress := option(self, "progress")) is None else progress
        return progress_bar(bool(is_shown), None, " iterations")

    def require_native_settings(self) -> None:
        """Raise `NotNativeError` if the parameters call for scikit-learn's solver."""
        if internals.has_callbacks(self):
            raise NotNativeError("callbacks are set")
        # A parameter that a later scikit-learn adds is thus never ignored.
        for name, default in defaults_of(self._parent).items():
            value = getattr(self, name, default)
            if name not in self._followed and value not in self._supported.get(name, (default,)):
                raise NotNativeError(f"{name}={value!r} has no native solver")

    def _target(self, y: Array, sample_weight: ArrayLike | None) -> tuple[Array, Target]:
        classes, numbers = sorted_classes(y)
        if len(classes) < 2:
            raise NotNativeError("there is only one class")
        by_row = internals.check_sample_weight(sample_weight, numbers)
        if by_row is not None and by_row.min() < 0:
            raise NotNativeError("a sample weight is negative")
        by_class = class_weights(self.class_weight, classes, y, by_row)
        if not np.all((by_class >= 0) & np.isfinite(by_class)):
            raise NotNativeError("a class weight is negative or not finite")
        return classes, Target(plain(numbers, np.int32), plain(by_class, np.float64), by_row)


@cache
def defaults_of(cls: type) -> Attributes:
    return {name: each.default for name, each in inspect.signature(cls).parameters.items()}
