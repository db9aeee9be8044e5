"""The way to scikit-learn's private names. Any of them may move, so none is imported outright.

If one is missing, fastbow leaves the work to scikit-learn, or says which feature is lost.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from inspect import ismethod
from numbers import Integral
from pkgutil import resolve_name
from types import CellType
from typing import Any, TypeVar, cast

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from fastbow.core.threads import register_with_threadpoolctl

# scikit-learn has just imported threadpoolctl, so its limits can now be followed at no cost.
register_with_threadpoolctl()

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

NGRAM_HOOKS = ("_word_ngrams", "_char_ngrams", "_char_wb_ngrams", "_white_spaces")
COUNTING_HOOKS = ("_count_vocab", "_sort_features", "_limit_features", "_validate_vocabulary")
HASHING_HOOKS = ("_get_hasher",)
NAIVE_BAYES_HOOKS = ("_check_X_y", "_init_counters", "_count", "_update_feature_log_prob")
NAIVE_BAYES_STEPS = ("_check_alpha", "_update_class_log_prior")
CONSTANT_PREDICTOR = "_ConstantPredictor"
CALIBRATION_PARTS = ("_CalibratedClassifier", "_SigmoidCalibration", "_TemperatureScaling")
#: The private attributes that a model file holds, by their names in the file.
STORED_ATTRIBUTES = {
    "transformer": "_tfidf",
    "rows": "_fit_X",
    "class_numbers": "_y",
    "label_binarizer": "_label_binarizer",
    "output": "_sklearn_output_config",
    # These are a ColumnTransformer's.
    "columns": "_columns",
    "remainder": "_remainder",
    "input_columns": "_transformer_to_input_indices",
    # These are a OneHotEncoder's.
    "has_infrequent": "_infrequent_enabled",
    "infrequent": "_infrequent_indices",
    "infrequent_places": "_default_to_infrequent_mappings",
    "dropped": "_drop_idx_after_grouping",
    "output_widths": "_n_features_outs",
}


def _find(path: str) -> Any:
    try:
        return resolve_name(f"sklearn.{path}")
    except (ImportError, AttributeError):
        return None


def moved(name: str, loss: str) -> str:
    return (
        f"scikit-learn {sklearn.__version__} has no {name} where fastbow expects it, so {loss}. "
        "Upgrade fastbow, or install an earlier scikit-learn."
    )


def method(estimator: Any, name: str) -> Any:
    """A private method that one feature cannot do without."""
    if not hasattr(estimator, name):
        raise ImportError(moved(name, f"{type(estimator).__name__} cannot do this"))
    return getattr(estimator, name)


def run_check(estimator: Any, name: str, *arguments: Any) -> None:
    """Call a private method that only raises or warns."""
    if hasattr(estimator, name):
        getattr(estimator, name)(*arguments)
    else:
        warnings.warn(moved(name, "some parameters are not checked"), stacklevel=2)


_fit_context = _find("base:_fit_context")
_validate_params = _find("utils._param_validation:validate_params")
_RULES = [_find(f"utils._param_validation:{n}") for n in ("HasMethods", "Interval", "StrOptions")]
_can_check = all([_fit_context, _validate_params, *_RULES])
HasMethods, Interval, StrOptions = _RULES if _can_check else [lambda *_, **__: None] * 3
N_JOBS = [
    None,
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
]

_check_sample_weight = _find("utils.validation:_check_sample_weight")
check_pos_label = _find("utils.validation:_check_pos_label_consistency")
neighbor_weights = _find("neighbors._base:_get_weights")
start_partial_fit = _find("utils.multiclass:_check_partial_fit_first_call")


def checks_parameters(fit: F) -> F:
    """Check the estimator's parameters first, as scikit-learn's ``fit`` methods do."""

    @wraps(fit)
    def unchecked(*arguments: Any, **keywords: Any) -> Any:
        warnings.warn(moved("parameter validation", "parameters are not checked"), stacklevel=2)
        return fit(*arguments, **keywords)

    return cast(
        F, _fit_context(prefer_skip_nested_validation=True)(fit) if _can_check else unchecked
    )


def check_parameters(*estimators: Any) -> None:
    for estimator in estimators:
        run_check(estimator, "_validate_params")


@lru_cache(maxsize=64)
def _parameter_names(cls: Any, constructor: Any) -> list[str]:
    """scikit-learn reads the signature again in every fit, which is most of a small fit's time."""
    return BaseEstimator._get_param_names.__func__(cls)


def _get_param_names(cls: Any) -> list[str]:
    return list(_parameter_names(cls, cls.__init__))


def accepts(parent: Any, **more: list[Any]) -> Callable[[C], C]:
    """Give a class the parameter constraints of ``parent``, if any, with ``more`` added to them."""

    def decorate(cls: Any) -> Any:
        inherited = getattr(parent, "_parameter_constraints", {})
        added = {name: [*inherited.get(name, []), *rules] for name, rules in more.items()}
        is_known = _can_check and (parent is None or inherited)
        cls._parameter_constraints = inherited | added if is_known else {}
        if ismethod(getattr(BaseEstimator, "_get_param_names", None)):
            cls._get_param_names = classmethod(_get_param_names)
        return cls

    return decorate


def drop_constraints(cls: Any, names: set[str]) -> None:
    """Stop checking these parameters, unless the class has constraints of its own."""
    if "_parameter_constraints" not in vars(cls):
        inherited = getattr(cls, "_parameter_constraints", {})
        cls._parameter_constraints = {k: v for k, v in inherited.items() if k not in names}


def checks_arguments_like(original: Any) -> Callable[[F], F]:
    """Check a function's arguments as scikit-learn checks those of ``original``."""
    constraints = getattr(original, "_skl_parameter_constraints", None)
    if constraints and _can_check and _check_sample_weight and check_pos_label:
        return _validate_params(
            constraints | {"n_jobs": N_JOBS}, prefer_skip_nested_validation=True
        )

    def call_original(*arguments: Any, n_jobs: Any = None, **keywords: Any) -> Any:
        return original(*arguments, **keywords)

    return lambda function: cast("Any", wraps(function)(call_original))


def check_sample_weight(weights: Any, samples: Any) -> Any:
    """Checked float64 weights, or None if none were given."""
    if weights is not None and _check_sample_weight is None:
        raise ImportError(moved("_check_sample_weight", "sample_weight cannot be used"))
    return None if weights is None else _check_sample_weight(weights, samples).astype(np.float64)


def check_metric_weights(weights: Any, samples: Any) -> Any:
    """Checked weights, which stay integers if they are."""
    checked, given = check_sample_weight(weights, samples), np.asarray(weights)
    is_whole = given.dtype.kind in "iub" and given.shape == checked.shape
    return given.astype(np.int64) if is_whole else checked


def check_stop_words(vectorizer: Any) -> None:
    """Warn, once for each list, of stop words that the analyzer would never produce."""
    if id(vectorizer.stop_words) != getattr(vectorizer, "_stop_words_id", None):
        steps = vectorizer.build_preprocessor(), vectorizer.build_tokenizer()
        run_check(vectorizer, "_check_stop_words_consistency", vectorizer.get_stop_words(), *steps)


@contextmanager
def unmarked_on_failure(vectorizer: Any) -> Iterator[None]:
    """Keep a failed first fit from leaving the attribute that `check_stop_words` sets."""
    was_marked = "_stop_words_id" in vars(vectorizer)
    try:
        yield
    except BaseException:
        if not was_marked:
            vars(vectorizer).pop("_stop_words_id", None)
        raise


def training_set(model: Any) -> tuple[Any, Any]:
    """A neighbours model's rows, and their labels as class numbers. Both may be None."""
    has_labels = hasattr(model, "_y") or not hasattr(model, "classes_")
    is_known = neighbor_weights and hasattr(model, "_fit_X") and has_labels
    return (model._fit_X, getattr(model, "_y", None)) if is_known else (None, None)


def has_callbacks(estimator: Any) -> bool:
    """Whether ``set_callbacks``, which came in scikit-learn 1.9, has given it any."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def transformer_of(vectorizer: Any) -> Any:
    """The transformer that owns a tf-idf vectorizer's weights, or None."""
    return getattr(vectorizer, STORED_ATTRIBUTES["transformer"], None)


def inner_function_cell(function: Any) -> CellType | None:
    """Where a function that checks its arguments keeps the one that does its work."""
    inner = getattr(function, "__wrapped__", None)
    return next((cell for cell in function.__closure__ or () if cell.cell_contents is inner), None)
