"""Trees and forests under the switch, compared node by node with those of a plain run."""

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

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
        assert_array_equal(ours, theirs, strict=True)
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
