"""Classification trees and forests.

scikit-learn's own ``fit`` runs on a copy of the model, checks everything and draws the samples.
Only the building of the trees is taken from it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp
from joblib import parallel_backend
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from fastbow.acceleration.models import require_stock_steps
from fastbow.acceleration.patches import declining
from fastbow.core import native
from fastbow.core.csr import NOT_SPARSE, as_rows, plain, sparse_if_mostly_zero
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr, Floats, MatrixLike
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import shallow_copy

#: How close two values may be and still be cut apart, and how many values are sorted by insertion.
Habits = tuple[float, int | None]
#: Those of scikit-learn 1.9, 1.8 and 1.6. Without the second, only whole weights are native.
_HABITS: list[Habits] = [(1e-7, 15), (1e-7, 1), (0.0, 1), (1e-7, None), (0.0, None)]
_STOCK_TREES = DecisionTreeClassifier, ExtraTreeClassifier
#: A node as the core gives it.
_NODE = np.dtype(
    [(name, "i8") for name in ("left_child", "right_child", "feature")]
    + [("threshold", "f8"), ("impurity", "f8"), ("n_node_samples", "i8")]
    + [("weighted_n_node_samples", "f8"), ("missing_go_to_left", "u1"), ("has_split", "?")],
    align=True,
)
_SEEDS = 2**31 - 1
#: Trees are grown in batches whose rows' weights take this much memory.
_BATCH_BYTES = 2**24


@dataclass(frozen=True)
class Settings:
    """What the trees of a forest share, as `trees.rs` reads it."""

    is_entropy: bool
    is_random: bool
    is_dense: bool
    most_features: int
    least_split_rows: int
    least_leaf_rows: int
    most_depth: int
    most_leaves: int | None
    least_gain: float


class _Builder:
    """Takes the place of scikit-learn's builder in one tree's fit, and can then grow its like."""

    def __init__(
        self, tree: BaseEstimator, is_dense: bool, threads: int, *given: object, **named: object
    ) -> None:
        if not isinstance(tree.criterion, str) or tree.monotonic_cst is not None:
            raise NotNativeError("the criterion is an object, or monotonic_cst is set")
        self._kind = tree.criterion != "gini", tree.splitter == "random", is_dense
        self._threads = threads
        self.waiting: list[tuple[BaseEstimator, tuple[Floats, float, int]]] = []
        internals.fit_unpruned(tree, self._set_up, *given, **named)
        self.add(tree, self._weights, self._random)

    def _set_up(
        self, splitter: Any, split: int, leaf: int, _: float, depth: int, *rest: Any
    ) -> Any:
        features, self._random, leaves = splitter[1], splitter[4], rest[0] if rest[1:] else None
        self._settings = Settings(*self._kind, features, split, leaf, depth, leaves, rest[-1])
        return self

    def build(self, empty: Any, X: Csr, y: Array, weights: Array | None, _: None) -> None:
        if empty.n_outputs != 1 or X.format != "csc" or X.indices.dtype != np.int32:
            raise NotNativeError("y has several columns, or X was not checked")
        self._weights, self._height, classes = weights, len(y), empty.max_n_classes
        labels, depth = plain(y[:, 0], np.uint32), self._settings.most_depth
        with _as_reason():
            self._grower = native.TreeGrower(as_rows(X), labels, classes, depth)
        self.batch = max(_BATCH_BYTES // (8 * len(y)), 4 * self._threads)

    def add(self, tree: BaseEstimator, weights: Array | None, random: Any) -> None:
        each = np.ones(self._height) if weights is None else plain(weights, np.float64)
        least = tree.min_weight_fraction_leaf * (len(each) if weights is None else each.sum())
        self.waiting.append((tree, (each, least, random.randint(0, _SEEDS))))

    def grow(self, habits: Habits | None = None) -> None:
        habits = habits or _habits(*self._kind, self._settings.most_leaves is not None)
        (trees, saplings), self.waiting = zip(*self.waiting, strict=True), []

        def take(number: int, nodes: bytes, shares: bytes, depth: int) -> None:
            cls, shape, state = (tree := trees[number]).tree_.__reduce__()
            state["nodes"] = _as_theirs(nodes, state["nodes"].dtype)
            state["values"] = np.frombuffer(shares).reshape(-1, *state["values"].shape[1:])
            tree.tree_ = cls(*shape)
            tree.tree_.__setstate__(state | {"max_depth": depth, "node_count": len(state["nodes"])})
            internals.prune(tree)

        with _as_reason():
            self._grower.grow(self._settings, habits, saplings, take, self._threads)


def _as_theirs(given: bytes, dtype: np.dtype) -> Array:
    """The nodes in scikit-learn's layout. Its 1.10 adds fields for splits on categories."""
    nodes, shared = np.frombuffer(bytearray(given), _NODE), list(_NODE.names or ())[:-1]
    if dtype == _NODE[shared]:
        # The last field is padding there.
        nodes["has_split"] = False
        return nodes.view(dtype)
    wider = np.zeros(len(nodes), dtype)
    wider[shared], wider["split_kind"] = nodes[shared], np.where(nodes["has_split"], 0, -1)
    return wider


@contextmanager
def _as_reason() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise NotNativeError(str(error)) from error


def _habits(*kind: bool) -> Habits:
    if (habits := _probe(*kind)) is None:
        raise NotNativeError("this scikit-learn grows other trees than fastbow knows")
    return habits


@cache
def _probe(is_entropy: bool, is_random: bool, is_dense: bool, has_leaves: bool) -> Habits | None:
    """The first habits that give scikit-learn's tree on rows with ties, signs and tiny gaps."""
    random = np.random.RandomState(0)
    cells = random.choice(np.array([0, 0, 0, 0, 0, 1, 1, 2, -1, 0.3, 6e-8], "f4"), (96, 8))
    cells[:, :2] = (cells[:, :2] > 0) * 6e-8
    rows, y, weights = sp.csc_array(cells), random.randint(3, size=96), random.rand(96) + 0.1
    tree = DecisionTreeClassifier(max_features=3, random_state=0)
    tree.criterion, tree.splitter = ("gini", "entropy")[is_entropy], ("best", "random")[is_random]
    tree.max_leaf_nodes = 30 if has_leaves else None

    def contents(tree: BaseEstimator, shares: Array) -> list[bytes]:
        return [part.tobytes() for part in (*_arrays(tree), shares)]

    for habits in _HABITS:
        given = y, weights if habits[1] else np.ceil(3 * weights), False
        theirs = shallow_copy(tree).fit(cells if is_dense else rows, *given)
        _Builder(ours := shallow_copy(tree), is_dense, 1, rows, *given).grow(habits)
        expected = contents(theirs, theirs.predict_proba(cells, False))
        if contents(ours, _votes([ours], rows.tocsr(), 1)) == expected:
            return habits
    return None


def _sparse(owner: type, model: BaseEstimator, X: MatrixLike) -> Csr:
    rows: Csr | None = X if sp.issparse(X) else sparse_if_mostly_zero(X, threads=_threads(model))
    if rows is None:
        raise NotNativeError(NOT_SPARSE)
    if rows is not X and np.isnan(rows.data).any():
        raise NotNativeError("X has missing values")
    if getattr(model, "is_categorical_", None) is not None:
        raise NotNativeError("some features are categories")
    if getattr(model, "verbose", 0):
        raise NotNativeError("verbose asks for scikit-learn's log")
    require_stock_steps(owner, model)
    return rows


def _threads(model: BaseEstimator) -> int:
    return thread_count(getattr(model, "n_jobs", None))


@contextmanager
def _fitting(model: BaseEstimator, X: MatrixLike) -> Iterator[BaseEstimator]:
    """A copy to fit. If that fails, the model and its generator are left as they were."""
    twin, seed = shallow_copy(model), model.random_state
    is_shared = seed is None or seed is np.random or isinstance(seed, np.random.RandomState)
    state = check_random_state(seed).get_state(legacy=False) if is_shared else None
    try:
        yield twin
        if not sp.issparse(X):
            validate_data(twin, X, skip_check_array=True)
    except Exception:
        if state is not None:
            check_random_state(seed).set_state(state)
        raise
    model.__dict__ = vars(twin)


@declining
def fit_tree(
    owner: type, _: str, /, model: BaseEstimator, X: MatrixLike, *rest: object, **named: object
) -> object:
    rows = _sparse(owner, model, X)
    with _fitting(model, X) as tree:
        _Builder(tree, rows is not X, _threads(tree), rows, *rest, **named).grow()
    return model


class _Planter:
    """Collects the trees that a forest asks for, and grows them in batches."""

    def __init__(self, forest: BaseEstimator, is_dense: bool) -> None:
        self._forest, self._is_dense, self._shared = forest, is_dense, np.random.RandomState(0)
        self._trees: list[BaseEstimator] = []

    def stand_in(self, append: bool, random_state: np.random.RandomState) -> object:
        return internals.TreeStandIn(random_state.randint(_SEEDS), self._shared, self._plant)

    def _plant(self, seed: int, X: Csr, y: Array, sample_weight: Any, **named: object) -> None:
        self._shared.seed(seed)
        if not self._trees:
            tree = internals.new_tree(self._forest, self._shared)
            self._shared.seed(seed)
            is_stock = type(tree) in _STOCK_TREES and tree.class_weight is None
            if not is_stock or tree.random_state != self._shared.randint(_SEEDS):
                raise NotNativeError("the forest makes its trees in another way")
            self._shared.seed(seed)
            tree.random_state, given = self._shared, (X, y, sample_weight)
            self._builder = _Builder(tree, self._is_dense, _threads(self._forest), *given, **named)
        else:
            if len(self._builder.waiting) >= self._builder.batch:
                self._builder.grow()
            tree = shallow_copy(self._trees[0])
            tree.classes_ = tree.classes_.copy()
            self._builder.add(tree, sample_weight, self._shared)
        tree.random_state = seed
        self._trees.append(tree)

    def finish(self) -> None:
        if self._trees:
            self._builder.grow()
            self._forest.estimators_[-len(self._trees) :], self._trees = self._trees, []

    def out_of_bag(self, X: Csr, y: Array, scoring_function: Any = None) -> None:
        self.finish()
        forest, votes, abstentions = self._forest, np.zeros(len(y), np.int64), []
        for bag in internals.bags(forest):
            votes += (is_out := np.bincount(bag, minlength=len(y)) == 0)
            abstentions.append(np.packbits(~is_out, bitorder="little"))
        if not votes.all() or forest.estimators_[0].n_classes_ != forest.n_classes_[0]:
            # scikit-learn has a warning for the first case, and an error for the second.
            internals.score_out_of_bag(forest, X, y, scoring_function)
            return
        sums = _votes(forest.estimators_, X.tocsr(), _threads(forest), abstentions)
        forest.oob_decision_function_ = sums / votes[:, np.newaxis]
        guesses = forest.oob_decision_function_.argmax(axis=1)
        forest.oob_score_ = (scoring_function or accuracy_score)(y, guesses)


@declining
def fit_forest(
    owner: Any, _: str, /, model: BaseEstimator, X: MatrixLike, *rest: object, **named: object
) -> object:
    rows = _sparse(owner, model, X)
    with _fitting(model, X) as forest, parallel_backend("sequential"):
        if hasattr(forest, "estimators_"):
            forest.estimators_ = list(forest.estimators_)
        planter = _Planter(forest, rows is not X)
        with internals.forest_steps(forest, planter.stand_in, planter.out_of_bag):
            owner.fit(forest, rows, *rest, **named)
        planter.finish()
        if model.warm_start and hasattr(model, "estimators_"):
            # scikit-learn extends the very list.
            model.estimators_[:], forest.estimators_ = forest.estimators_, model.estimators_
    return model


def _arrays(tree: BaseEstimator) -> tuple[Array, Floats]:
    state = tree.tree_.__getstate__()
    return state["nodes"].view(np.int64).reshape(state["node_count"], -1), state["values"]


def _votes(
    trees: Sequence[BaseEstimator], rows: Csr, threads: int, abstentions: Sequence[Array] = ()
) -> Floats:
    classes, width = trees[0].n_classes_, rows.shape[1]
    if any((t.n_outputs_, t.n_classes_, t.n_features_in_) != (1, classes, width) for t in trees):
        raise NotNativeError("the trees have several outputs, or do not fit together")
    with _as_reason():
        sums = native.sum_votes(
            as_rows(rows), [*map(_arrays, trees)], abstentions, classes, threads
        )
    return sums.reshape(-1, classes)


def _rows_to_predict(owner: type, model: BaseEstimator, X: MatrixLike) -> Csr:
    rows = _sparse(owner, model, X)
    _habits(False, False, False, False)
    if rows is X:
        return internals.checked_for_trees(model, X)
    validate_data(model, X, reset=False, skip_check_array=True)
    with np.errstate(over="ignore"):
        rows.data = rows.data.astype(np.float32)
    return rows


@declining
def predict_forest(owner: type, _: str, /, model: BaseEstimator, X: MatrixLike) -> object:
    rows, trees = _rows_to_predict(owner, model, X), model.estimators_
    if not all(type(tree) in _STOCK_TREES and "predict_proba" not in vars(tree) for tree in trees):
        raise NotNativeError("the forest's trees have been replaced")
    sums = _votes(trees, rows, _threads(model)).reshape(rows.shape[0], model.n_classes_)
    return np.divide(sums, len(trees), out=sums)


@declining
def predict_tree(
    owner: type, _: str, /, model: BaseEstimator, X: MatrixLike, check_input: bool = True
) -> object:
    """One tree is quick to walk, so all that can be saved is a copy of X in single precision."""
    if sp.issparse(X) or getattr(X, "size", 0) < 2**19 or getattr(X, "dtype", 0) == np.float32:
        raise NotNativeError("one tree gains only on a large dense X that must be converted")
    if not check_input:
        raise NotNativeError("X was not checked")
    rows = _rows_to_predict(owner, model, X)
    return model.classes_.take(_votes([model], rows, _threads(model)).argmax(axis=1), axis=0)
