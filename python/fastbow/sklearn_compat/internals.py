"""The way to scikit-learn's private names. If one has moved, its use raises one clear error."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache, partial
from inspect import unwrap
from numbers import Integral
from pkgutil import resolve_name
from types import FunctionType
from typing import Any, NoReturn, TypeVar

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from fastbow.core.threads import register_with_threadpoolctl
from fastbow.core.types import Array, Attributes, Csr, MatrixLike

# scikit-learn has just imported threadpoolctl, so its limits can now be followed at no cost.
register_with_threadpoolctl()

F = TypeVar("F", bound=Callable[..., object])
C = TypeVar("C", bound=type[BaseEstimator])
#: The kinds of value that a parameter accepts, as scikit-learn lists them.
Constraints = list[object]

NGRAM_HOOKS = ("_word_ngrams", "_char_ngrams", "_char_wb_ngrams", "_white_spaces")
COUNTING_HOOKS = ("_count_vocab", "_sort_features", "_limit_features", "_validate_vocabulary")
HASHING_HOOKS = ("_get_hasher",)
NAIVE_BAYES_HOOKS = ("_check_X_y", "_init_counters", "_count", "_update_feature_log_prob")
LDA_STEPS = ("_e_step", "_em_step", "_approx_bound")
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


def moved(name: str, loss: str) -> str:
    return (
        f"scikit-learn {sklearn.__version__} has no {name} where fastbow expects it, so {loss}. "
        "Upgrade fastbow, or install an earlier scikit-learn."
    )


def _refuse(name: str, /, *_: object, **__: object) -> NoReturn:
    raise ImportError(moved(name, "fastbow cannot do this"))


def _find(path: str) -> Callable[..., Any]:
    """A private function or class. If it has moved, the error waits until it is called."""
    try:
        return resolve_name(f"sklearn.{path}")
    except (ImportError, AttributeError):
        return partial(_refuse, path.partition(":")[2])


def method(owner: object, name: str) -> Any:
    """A private method or attribute."""
    return getattr(owner, name) if hasattr(owner, name) else _refuse(name)


HasMethods = _find("utils._param_validation:HasMethods")
Interval = _find("utils._param_validation:Interval")
StrOptions = _find("utils._param_validation:StrOptions")
_validate_params = _find("utils._param_validation:validate_params")
_validate_constraints = _find("utils._param_validation:validate_parameter_constraints")
_fit_context = _find("base:_fit_context")
_check_sample_weight = _find("utils.validation:_check_sample_weight")
check_pos_label = _find("utils.validation:_check_pos_label_consistency")
start_partial_fit = _find("utils.multiclass:_check_partial_fit_first_call")

N_JOBS: Constraints = [
    None,
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
]


def neighbor_weights(distances: Array, weights: object) -> Array | None:
    # Finding this imports most of scikit-learn, which a vectorizer should not pay for.
    return _find("neighbors._base:_get_weights")(distances, weights)


def checks_parameters(fit: F) -> F:
    """Check the estimator's parameters first, as scikit-learn's ``fit`` methods do."""
    return _fit_context(prefer_skip_nested_validation=True)(fit)


def check_parameters(*estimators: BaseEstimator) -> None:
    for estimator in estimators:
        method(estimator, "_validate_params")()


def check_with_options(estimator: BaseEstimator, options: Attributes) -> None:
    """Check the parameters. fastbow's constraint on an option applies to its value in ``options``.

    A subclass may have its own parameter of that name, which only its own constraint applies to.
    """
    constraints, values = estimator._parameter_constraints, estimator.get_params(deep=False)
    if options:
        ours = next(c for c in type(estimator).__mro__ if c.__module__.startswith("fastbow."))
        added = method(ours, "_parameter_constraints")
        values |= {k: v for k, v in options.items() if constraints.get(k) is added.get(k)}
    _validate_constraints(constraints, values, caller_name=type(estimator).__name__)


@lru_cache(maxsize=64)
def _parameter_names(cls: type, constructor: object) -> list[str]:
    """Cached, because reading the signature again takes most of a small fit's time."""
    return method(BaseEstimator, "_get_param_names").__func__(cls)


def _get_param_names(cls: BaseEstimator) -> list[str]:
    return list(_parameter_names(cls, cls.__init__))


def accepts(parent: type | None, **more: Constraints) -> Callable[[C], C]:
    """Give a class the parameter constraints of ``parent``, if any, with ``more`` added to them."""

    def decorate(cls: C) -> C:
        inherited = method(parent, "_parameter_constraints") if parent else {}
        added = {name: [*inherited.get(name, []), *rules] for name, rules in more.items()}
        cls._parameter_constraints = inherited | added
        cls._get_param_names = classmethod(_get_param_names)
        return cls

    return decorate


def checks_arguments_like(original: Callable[..., object]) -> Callable[[F], F]:
    """Check a function's arguments as scikit-learn checks those of ``original``."""
    constraints = method(original, "_skl_parameter_constraints") | {"n_jobs": N_JOBS}
    return _validate_params(constraints, prefer_skip_nested_validation=True)


def check_sample_weight(weights: ArrayLike | None, samples: MatrixLike) -> Any:
    """Checked float64 weights, or None if none were given."""
    return None if weights is None else _check_sample_weight(weights, samples).astype(np.float64)


def check_metric_weights(weights: ArrayLike, samples: MatrixLike) -> Array:
    """Checked weights, which stay integers if they are."""
    checked, given = check_sample_weight(weights, samples), np.asarray(weights)
    is_whole = given.dtype.kind in "iub" and given.shape == checked.shape
    return given.astype(np.int64) if is_whole else checked


def check_stop_words(vectorizer: BaseEstimator, are_sound: bool = False) -> None:
    """Warn, once for each list, of stop words that the analyzer would never produce."""
    if are_sound:
        vectorizer._stop_words_id = id(vectorizer.stop_words)
    elif id(vectorizer.stop_words) != getattr(vectorizer, "_stop_words_id", None):
        steps = vectorizer.build_preprocessor(), vectorizer.build_tokenizer()
        method(vectorizer, "_check_stop_words_consistency")(vectorizer.get_stop_words(), *steps)


@contextmanager
def unmarked_on_failure(vectorizer: BaseEstimator) -> Iterator[None]:
    """Keep a failed first fit from leaving the attribute that `check_stop_words` sets."""
    was_marked = "_stop_words_id" in vars(vectorizer)
    try:
        yield
    except BaseException:
        if not was_marked:
            vars(vectorizer).pop("_stop_words_id", None)
        raise


def training_set(model: BaseEstimator) -> tuple[Csr | Array, Any]:
    """A neighbours model's rows, and its labels as class numbers if it is a classifier."""
    return method(model, "_fit_X"), method(model, "_y") if hasattr(model, "classes_") else None


def searches_by_brute_force(model: BaseEstimator) -> bool:
    """Whether a fitted neighbours model has no tree."""
    return bool(method(model, "_fit_method") == "brute")


def neighbor_chooser(cls: type) -> Callable[..., tuple[Array, Array]]:
    """The method by which a neighbours model picks the nearest from rows of all distances."""
    return method(cls, "_kneighbors_reduce_func")


def has_callbacks(estimator: BaseEstimator) -> bool:
    """Whether ``set_callbacks``, which came in scikit-learn 1.9, has given it any."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def _with_globals(function: Any, **names: object) -> Callable[..., Any]:
    """A copy of the function, for which these names of its module mean something else."""
    names = function.__globals__ | names
    return FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)


def fit_unpruned(tree: BaseEstimator, builder: object, *arguments: object, **named: object) -> None:
    """Run a tree's own fit, with ``builder`` in place of the classes that build it.

    The builder's splitter is the tuple of a splitter's arguments. Other threads see no change.
    """
    fit = method(type(tree), "_fit")
    splitters = dict.fromkeys(("best", "random"), lambda *given: given)
    names = dict.fromkeys(("DepthFirstTreeBuilder", "BestFirstTreeBuilder"), builder)
    fit = _with_globals(fit, **names, SPARSE_SPLITTERS=splitters)
    with _shadowed(tree, _prune_tree=lambda: None):
        checks_parameters(fit)(tree, *arguments, **named)


def prune(tree: BaseEstimator) -> None:
    if tree.ccp_alpha:
        method(tree, "_prune_tree")()


@contextmanager
def _shadowed(estimator: BaseEstimator, **steps: object) -> Iterator[None]:
    for name in steps:
        method(estimator, name)
    vars(estimator).update(steps)
    try:
        yield
    finally:
        for name in steps:
            del vars(estimator)[name]


def forest_steps(
    forest: BaseEstimator, make_tree: object, out_of_bag: object
) -> AbstractContextManager[None]:
    """Give a forest other ways to make an unfitted tree, and to score the rows out of bag."""
    return _shadowed(forest, _make_estimator=make_tree, _set_oob_score_and_attributes=out_of_bag)


def lda_steps(model: BaseEstimator, *steps: object) -> AbstractContextManager[None]:
    """Give a topic model other ways to infer, to learn from a batch, and to compute its bound."""
    return _shadowed(model, **dict(zip(LDA_STEPS, steps, strict=True)))


def new_tree(forest: BaseEstimator, random: object) -> BaseEstimator:
    return method(type(forest), "_make_estimator")(forest, append=False, random_state=random)


def score_out_of_bag(forest: BaseEstimator, *arguments: object) -> None:
    method(type(forest), "_set_oob_score_and_attributes")(forest, *arguments)


def bags(forest: BaseEstimator) -> Iterator[Array]:
    """The rows that each tree was given."""
    return method(forest, "_get_estimators_indices")()


def checked_for_trees(model: BaseEstimator, X: MatrixLike) -> Csr:
    return method(model, "_validate_X_predict")(X)


class TreeStandIn:
    """Takes a tree's place in a forest's fit, and passes on the call that would fit the tree.

    Seeding a shared generator takes a tenth of the time that making one does.
    """

    def __init__(self, seed: int, shared: np.random.RandomState, fit: Callable[..., None]) -> None:
        self._seed, self._shared, self._fit = seed, shared, partial(fit, seed)

    @property
    def random_state(self) -> np.random.RandomState:
        self._shared.seed(self._seed)
        return self._shared


def _with_step(path: str, **step: object) -> Callable[..., Any] | None:
    """A private function with one of its steps replaced, or None if it has no such step."""
    function = unwrap(_find(path))
    names = function.__code__.co_names if isinstance(function, FunctionType) else ()
    return _with_globals(function, **step) if step.keys() <= set(names) else None


def seeding_with(distances: object) -> Callable[..., object] | None:
    return _with_step("cluster._kmeans:_kmeans_plusplus", _euclidean_distances=distances)


def descent_with(improve: object) -> Callable[..., object] | None:
    path = "decomposition._nmf:_fit_coordinate_descent"
    return _with_step(path, _update_coordinate_descent=improve)


def _found_later(path: str) -> Callable[..., Any]:
    return lambda *arguments: _find(path)(*arguments)


distances = _found_later("metrics.pairwise:_euclidean_distances")
inertia = _found_later("cluster._kmeans:_inertia_sparse")
improve = _found_later("decomposition._nmf:_update_coordinate_descent")


def lloyd_step(X: Csr, weights: Array, centres: Array, threads: int) -> Array:
    """The centres after one step of k-means on sparse rows."""
    moved, labels = np.zeros_like(centres), np.zeros(len(weights), np.int32)
    sizes, shifts = np.zeros((2, len(centres)), centres.dtype)
    step = _find("cluster._kmeans:lloyd_iter_chunked_sparse")
    step(X, weights, centres, moved, sizes, labels, shifts, threads)
    return moved


def transformer_of(vectorizer: BaseEstimator) -> BaseEstimator:
    """The transformer that owns a tf-idf vectorizer's weights, or None."""
    return getattr(vectorizer, STORED_ATTRIBUTES["transformer"], None)


_LIBSVM_PARTS = {
    "sizes": "_n_support",
    "slopes": "_probA",
    "offsets": "_probB",
    "steps": "_num_iter",
    "gamma": "_gamma",
    "weights": "_dual_coef_",
    "intercepts": "_intercept_",
}


def libsvm_part(model: BaseEstimator, name: str) -> Any:
    """What an ``SVC`` keeps in the form that libsvm reads."""
    return method(model, _LIBSVM_PARTS[name])


def fits_probabilities(model: BaseEstimator) -> bool:
    return bool(getattr(model, "_effective_probability", model.probability))


def end_libsvm_fit(model: BaseEstimator, *parts: Array) -> None:
    """Store the first four of libsvm's parts, and warn if the fit was cut short."""
    vars(model).update(zip(_LIBSVM_PARTS.values(), parts, strict=False))
    method(model, "_warn_from_fit_status")()
