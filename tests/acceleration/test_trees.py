"""Trees and forests under the switch, compared node by node with those of a plain run."""

import os
import pickle
import signal
import threading
import warnings

import fastbow
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from fastbow.acceleration import trees
from joblib import parallel_backend
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from tests import corpora

FORESTS = RandomForestClassifier, ExtraTreesClassifier
TREES = DecisionTreeClassifier, ExtraTreeClassifier
VALUES = [
    lambda random, size: random.geometric(0.6, size),
    lambda random, size: random.random(size),
    lambda random, size: random.choice([-2, -1, 1, 2, 3], size),
    lambda random, size: random.normal(size=size),
    lambda random, size: random.choice([-6e-8, 1e-60, 6e-8, 1.2e-7, 1, 1 + 1.2e-7, 3e38], size),
]
OPTIONS = {
    "criterion": ["entropy", "log_loss"],
    "max_depth": [1, 4, 30],
    "min_samples_split": [5, 0.1],
    "min_samples_leaf": [2, 4, 0.05],
    "min_weight_fraction_leaf": [0.01, 0.1],
    "max_features": [None, 1, 0.5, "log2", "sqrt", 10_000],
    "max_leaf_nodes": [2, 12, 500],
    "min_impurity_decrease": [0.001, 0.01],
    "ccp_alpha": [0.002],
    "class_weight": ["balanced", {0: 2}, {0: 0.3}],
}


def text_like(random, height=300, width=150, classes=3, values=VALUES[0]):
    """A few columns are nearly full, and most are nearly empty."""
    y = random.permutation(height) % classes
    chances = np.minimum(1.2 / random.permutation(np.arange(1, width + 1)), 1)
    is_typical = np.arange(width) % classes == y[:, np.newaxis]
    is_stored = random.random((height, width)) < chances * np.where(is_typical, 1.3, 0.85)
    return np.where(is_stored, values(random, is_stored.shape), 0), y


CELLS, Y = text_like(np.random.default_rng(0))
ROWS = sp.csr_array(CELLS)


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if type(ours).__name__ == "Tree" or hasattr(ours, "get_params"):
        assert_same(ours.__getstate__(), theirs.__getstate__())
    elif isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        assert_same([ours[name] for name in theirs], list(theirs.values()))
    elif isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(ours, np.ndarray):
        for field in ours.dtype.names or [...]:
            assert_array_equal(ours[field], theirs[field], strict=True)
    else:
        assert ours == theirs


def reasons(report):
    return {call["reason"] for call in report.calls}


def compare(model, X, y, weights=None, reason=None):
    """Fit and predict both ways. The fit is native, or is declined with this reason."""
    theirs = clone(model).fit(X.copy(), y, sample_weight=weights)
    with fastbow.accelerate() as report:
        ours = clone(model).fit(X.copy(), y, sample_weight=weights)
    assert reasons(report) == {reason}
    assert_same(ours, theirs)
    for rows in X, X[:1]:
        expected = [theirs.predict_proba(rows), theirs.predict(rows)]
        with fastbow.accelerate():
            assert_same([ours.predict_proba(rows), ours.predict(rows)], expected)
    return ours


def random_case(seed):
    random = np.random.default_rng(seed)

    def pick(choices):
        return choices[random.integers(len(choices))]

    shape = pick([30, 70, 200, 900]), pick([90, 300])
    cells, y = text_like(random, *shape, pick([1, 2, 2, 3, 11]), pick(VALUES))
    options = {name: pick(values) for name, values in OPTIONS.items() if random.random() < 0.2}
    cls = pick(FORESTS + TREES)
    if cls in FORESTS:
        options |= {"n_estimators": 3, "bootstrap": pick([True, False])}
        if options["bootstrap"]:
            options["max_samples"] = pick([None, 0.7, 25])
        if random.random() < 0.15:
            options["class_weight"] = "balanced_subsample"
    size = len(y)
    fractions = random.random(size), random.choice([0, 0.1, 0.7], size)
    weights = pick([None, None, random.integers(4, size=size), *fractions])
    X = pick([np.array, np.asfortranarray, sp.csr_matrix, sp.csc_array])(cells)
    return cls(random_state=seed, **options), X, y, weights


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Using the fractional value")
@pytest.mark.parametrize("seed", range(200))
def test_random_settings_give_the_same_trees(seed):
    compare(*random_case(seed))


def forest(**options):
    return RandomForestClassifier(**{"n_estimators": 5, "random_state": 0} | options)


@pytest.mark.parametrize("cls", FORESTS + TREES)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_nodes_of_thousands_of_rows(cls, class_weight, form):
    cells, y = text_like(np.random.default_rng(1), 2501, 120, 2, VALUES[1])
    options = {"n_estimators": 2, "bootstrap": False} if cls in FORESTS else {}
    compare(cls(class_weight=class_weight, random_state=1, **options), form(cells), y)


@pytest.mark.parametrize("weights", [None, np.tile([0.1, 0.7], 35_000)])
def test_more_rows_than_fit_in_16_bits(weights):
    cells, y = text_like(np.random.default_rng(2), 70_000, 12)
    compare(forest(n_estimators=2), sp.csr_array(cells), y, weights)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_threads_share_the_features_of_one_tree_and_keep_the_first_of_equals(splitter):
    cells, y = text_like(np.random.default_rng(3), 200, 60)
    rows = sp.hstack([sp.csr_array(cells)] * 500, format="csr")
    compare(DecisionTreeClassifier(splitter=splitter, max_depth=3, random_state=0), rows, y)


def test_values_that_defeat_a_quicksort_are_in_the_same_order():
    """Values that rise and then fall, with many ties, send scikit-learn's sort to its heapsort."""
    random = np.random.default_rng(4)
    pipe = 1.0 + np.minimum(np.arange(3000), np.arange(3000)[::-1]) // 2
    rows, y = sp.csr_array(np.c_[pipe, np.roll(pipe, 7)]), random.integers(2, size=3000)
    compare(DecisionTreeClassifier(max_depth=4, random_state=0), rows, y, random.random(3000))


@pytest.mark.parametrize("scale", [2.0**15, 2.0**40, 1e-30])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_very_large_and_small_weights(scale, criterion):
    weights = scale * np.random.default_rng(5).integers(1, 9, len(Y))
    compare(DecisionTreeClassifier(criterion=criterion, random_state=0), ROWS, Y, weights)


@pytest.mark.parametrize(
    "X",
    [
        CELLS > 0,
        CELLS.astype(np.float32),
        sp.lil_array(CELLS),
        sp.csr_array(CELLS.shape),
        sp.csr_array((ROWS.data - 1, ROWS.indices, ROWS.indptr), shape=ROWS.shape),
        pd.DataFrame(CELLS).add_prefix("term"),
    ],
    ids=["flags", "single", "lil", "empty", "stored zeros", "table"],
)
@pytest.mark.parametrize("model", [forest(), DecisionTreeClassifier(random_state=0)])
def test_other_kinds_of_rows_and_labels(X, model):
    compare(model, X, pd.Series(np.array(["a", "b", "c"])[Y]))


@pytest.mark.parametrize("X", [ROWS, CELLS])
@pytest.mark.parametrize("score", [True, balanced_accuracy_score])
def test_scores_out_of_bag_and_importances(X, score):
    model = forest(n_estimators=30, oob_score=score, class_weight="balanced")
    ours, theirs = compare(model, X, Y), clone(model).fit(X, Y)
    assert_same(ours.feature_importances_, theirs.feature_importances_)
    assert_same(ours.estimators_samples_, theirs.estimators_samples_)
    assert b"fastbow" not in pickle.dumps(ours)


def test_rows_that_are_never_out_of_bag_are_warned_of_once():
    with fastbow.accelerate(), pytest.warns(UserWarning, match="do not have OOB") as caught:
        ours = forest(oob_score=True).fit(ROWS, Y)
    assert len(caught) == 1
    with warnings.catch_warnings(action="ignore"):
        assert_same(ours, forest(oob_score=True).fit(ROWS, Y))


def test_a_warm_start_in_several_batches(monkeypatch):
    def grown():
        model = forest(n_estimators=25, warm_start=True, oob_score=True, n_jobs=1).fit(ROWS, Y)
        return model.set_params(n_estimators=36).fit(ROWS, Y)

    monkeypatch.setattr(trees, "_BATCH_BYTES", 0)
    with fastbow.accelerate() as report:
        ours = grown()
    assert reasons(report) == {None}
    assert_same(ours, grown())


@pytest.mark.parametrize("n_jobs", [1, 3, -1])
def test_threads_and_joblibs_backend_change_nothing(n_jobs):
    theirs = forest(n_estimators=40).fit(ROWS, Y)
    with fastbow.accelerate() as report, parallel_backend("loky"):
        ours = forest(n_estimators=40, n_jobs=n_jobs).fit(ROWS, Y)
        shares = ours.predict_proba(ROWS)
    assert reasons(report) == {None}
    assert_same([ours.estimators_, shares], [theirs.estimators_, theirs.predict_proba(ROWS)])


@pytest.mark.parametrize("model", [forest(), DecisionTreeClassifier(max_features=5)])
@pytest.mark.parametrize("y", [Y, np.c_[Y, Y]], ids=["native", "declined"])
@pytest.mark.parametrize("is_global", [True, False])
def test_generators_are_left_as_scikit_learn_leaves_them(model, y, is_global):
    def outcome():
        np.random.seed(6)
        random = None if is_global else np.random.RandomState(7)
        fitted = clone(model).set_params(random_state=random).fit(ROWS, y)
        return [getattr(fitted, "estimators_", None) or fitted.tree_, (random or np.random).rand()]

    with fastbow.accelerate():
        ours = outcome()
    assert_same(ours, outcome())


@pytest.mark.parametrize("cls", [AdaBoostClassifier, BaggingClassifier])
@pytest.mark.parametrize("X", [ROWS, CELLS])
def test_boosting_and_bagging(cls, X):
    model = cls(DecisionTreeClassifier(max_depth=3), n_estimators=8, random_state=0)
    with fastbow.accelerate() as report:
        ours = clone(model).fit(X, Y)
    assert [call["native"] for call in report.calls if call["name"].endswith(".fit")] == [True]
    assert_same(ours, model.fit(X, Y))


class OwnSteps(DecisionTreeClassifier):
    def _prune_tree(self):
        self.was_pruned_ = True


MISSING = np.where(CELLS == 3, np.nan, CELLS)
REPEATED = sp.csc_array((np.ones(4, "f4"), [0, 0, 1, 2], [0, 2, 4]), shape=(len(Y), 2))
REPEATED.indices, REPEATED.indptr = REPEATED.indices.astype("i4"), REPEATED.indptr.astype("i4")


@pytest.mark.parametrize(
    ("model", "X", "y", "weights", "reason"),
    [
        (forest(), CELLS + 1, Y, None, "X is not a sparse matrix"),
        (forest(), MISSING, Y, None, "X has missing values"),
        (forest(), REPEATED, Y, None, "X has a cell twice"),
        (forest(), ROWS, np.c_[Y, Y], None, "y has several columns, or X was not checked"),
        (forest(verbose=1), ROWS, Y, None, "verbose asks for scikit-learn's log"),
        (OwnSteps(random_state=0), ROWS, Y, None, "_prune_tree is overridden"),
        (
            forest(monotonic_cst=[1] * 150),
            *(ROWS, Y % 2, None),
            "the criterion is an object, or monotonic_cst is set",
        ),
        (
            forest(bootstrap=False),
            *(ROWS, Y, np.r_[-0.5, np.ones(299)]),
            "the weights are negative, huge or all zero",
        ),
    ],
)
def test_what_is_declined(model, X, y, weights, reason):
    compare(model, X, y, weights, reason)


@pytest.mark.parametrize(
    ("habits", "weights", "reason"),
    [
        ([(0.5, 1)], None, "this scikit-learn grows other trees than fastbow knows"),
        ([(1e-7, 60), (0, 60), (1e-7, None), (0, None)], None, None),
        (
            [(1e-7, 60), (0, 60), (1e-7, None), (0, None)],
            np.linspace(1, 2, len(Y)),
            "this scikit-learn adds up fractional weights in another order",
        ),
    ],
)
def test_a_release_whose_trees_differ_is_declined(habits, weights, reason, monkeypatch):
    monkeypatch.setattr(trees, "_HABITS", habits)
    monkeypatch.setattr(trees, "_probe", trees._probe.__wrapped__)
    compare(forest(bootstrap=False), ROWS, Y, weights, reason)


@pytest.mark.parametrize(
    "call",
    [
        lambda: forest(max_depth=0).fit(ROWS, Y),
        lambda: DecisionTreeClassifier(criterion="best").fit(ROWS, Y),
        lambda: forest().fit(ROWS, Y[1:]),
        lambda: forest().fit(ROWS * np.inf, Y),
        lambda: forest().predict(ROWS),
        lambda: forest().fit(ROWS, Y).predict(CELLS[:, 1:]),
        lambda: forest().fit(ROWS, Y).predict(np.where(CELLS == 3, np.inf, CELLS)),
        lambda: forest().fit(pd.DataFrame(CELLS).rename(columns={0: "a"}), Y),
    ],
)
def test_errors_are_scikit_learns(call):
    with pytest.raises((ValueError, TypeError)) as theirs:
        call()
    with fastbow.accelerate(), pytest.raises(theirs.type) as ours:
        call()
    assert str(ours.value) == str(theirs.value)


@pytest.mark.parametrize("X", [ROWS, ROWS[:1], CELLS, CELLS[:1]])
def test_predictions_follow_edits_to_the_trees(X):
    model = forest().fit(ROWS, Y)
    with fastbow.accelerate() as report:
        model.predict(X)
        model.estimators_[0].tree_.threshold[0] = 1 - 1e-12
        model.estimators_[1].tree_.children_left[1] = -1
        del model.estimators_[2]
        ours = model.predict_proba(X)
    assert reasons(report) == {None}
    assert_same(ours, model.predict_proba(X))


@pytest.mark.parametrize("rows", [ROWS, ROWS[:1]])
@pytest.mark.parametrize(("field", "value"), [("children_left", 0), ("feature", 150)])
def test_a_malformed_tree_is_refused(rows, field, value):
    tree = DecisionTreeClassifier(random_state=0).fit(ROWS, Y)
    tree.tree_.threshold[0], getattr(tree.tree_, field)[0] = np.inf, value
    with pytest.raises(fastbow.errors.NotNativeError, match="malformed"):
        trees._votes([tree], rows.astype(np.float32), 1)


def test_one_tree_predicts_many_dense_rows():
    model, cells = DecisionTreeClassifier().fit(ROWS, Y), np.tile(CELLS, (12, 1))
    with fastbow.accelerate() as report:
        ours = model.predict(cells)
    assert reasons(report) == {None}
    assert_same(ours, model.predict(cells))


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_leaves_the_forest_as_it_was():
    model = forest(warm_start=True).fit(ROWS, Y).set_params(n_estimators=100_000)
    before, handler = pickle.dumps(model), signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with fastbow.accelerate(), pytest.raises(KeyboardInterrupt):
        model.fit(ROWS, Y)
    timer.join()
    signal.signal(signal.SIGINT, handler)
    assert_same(model, pickle.loads(before))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sms_spam", "banking77", "20newsgroups"])
@pytest.mark.parametrize(
    "model",
    [
        forest(n_estimators=2),
        forest(n_estimators=2, class_weight="balanced_subsample", criterion="entropy"),
        ExtraTreesClassifier(2, random_state=0),
        DecisionTreeClassifier(random_state=0),
    ],
)
def test_real_texts(name, model):
    corpus = corpora.load(name)
    step = len(corpus.texts()) // 1000
    compare(model, TfidfVectorizer().fit_transform(corpus.texts()[::step]), corpus.labels()[::step])


def test_a_warm_start_extends_the_very_list():
    X, y = sp.csr_array(np.eye(30)), np.arange(30) % 2
    forest = RandomForestClassifier(2, warm_start=True).fit(X, y)
    trees = forest.estimators_
    with fastbow.accelerate() as report:
        assert forest.set_params(n_estimators=4).fit(X, y).estimators_ is trees
    assert (len(trees), report.calls[0]["native"]) == (4, True)
