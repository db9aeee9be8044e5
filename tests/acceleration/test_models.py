"""Dense rows, random generators and wrappers round models, against the run without the switch."""

import warnings

import fastbow
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.svm import LinearSVC

pytestmark = pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")

RANDOM = np.random.default_rng(0)
Y = np.arange(120) % 3
COUNTS = RANDOM.poisson(0.02 + 0.1 * (np.arange(200) % 9 == Y[:, np.newaxis]))
ROWS = TfidfTransformer().fit_transform(COUNTS)
MODELS = [
    (TfidfTransformer(), "transform", 1e-12),
    (MultinomialNB(), "predict_proba", 1e-12),
    (ComplementNB(), "predict_proba", 1e-12),
    (BernoulliNB(), "predict_proba", 1e-12),
    (LogisticRegression(), "predict_proba", 1e-6),
    (LinearSVC(tol=1e-8), "decision_function", 1e-5),
]


def table(cells):
    return pd.DataFrame(cells).add_prefix("term")


def dense(result):
    return result.toarray() if sp.issparse(result) else result


@pytest.mark.parametrize(("model", "method", "tolerance"), MODELS)
@pytest.mark.parametrize(
    "X",
    [COUNTS, COUNTS > 0, np.asfortranarray(COUNTS, np.int32), ROWS.toarray(), table(COUNTS)],
    ids=["counts", "flags", "by column", "tf-idf", "table"],
)
def test_dense_rows_that_are_mostly_zeros_are_native(model, method, tolerance, X):
    theirs = clone(model).fit(X, Y)
    expected = getattr(theirs, method)(X)
    with fastbow.accelerate() as report, warnings.catch_warnings(action="error"):
        found = getattr(ours := clone(model).fit(X, Y), method)(X)
    assert {call["native"] for call in report.calls} == {True}
    assert (type(found), found.dtype) == (type(expected), expected.dtype)
    assert_allclose(dense(found), dense(expected), atol=tolerance)
    assert vars(ours).keys() == vars(theirs).keys()
    assert_array_equal(*(getattr(each, "feature_names_in_", ()) for each in (ours, theirs)))


def with_cell(value):
    cells = ROWS.toarray()
    cells[7, 7] = value
    return cells


@pytest.mark.parametrize("model", [model for model, *_ in MODELS])
@pytest.mark.parametrize(
    ("X", "y", "later"),
    [
        (with_cell(np.nan), Y, COUNTS),
        (with_cell(-1), Y, COUNTS),
        (COUNTS, Y, with_cell(np.inf)),
        (COUNTS, Y, COUNTS[:, 1:]),
        (ROWS, Y, ROWS[:, 1:]),
        (ROWS, Y, ROWS[:0]),
        (ROWS, Y[1:], ROWS),
        (ROWS, None, ROWS),
        (ROWS, Y / 7, ROWS),
        (ROWS, Y[:, np.newaxis], ROWS),
        (ROWS, np.arange(120), ROWS),
        (ROWS, pd.Series(Y, dtype="Int64"), ROWS),
        (ROWS, pd.Series(Y.astype(str), dtype="category"), ROWS),
        (ROWS, pd.Series(Y.astype(str)), ROWS),
        (ROWS, pd.Series([*Y[1:].astype(str), None]), ROWS),
        (ROWS, Y.astype(object), ROWS),
        (ROWS.todense(), Y, ROWS),
        (table(COUNTS), Y, table(COUNTS).iloc[:, ::-1]),
        (table(COUNTS), Y, ROWS),
        (ROWS, Y, table(COUNTS)),
    ],
)
def test_odd_input_gets_the_same_errors_warnings_and_classes(model, X, y, later):
    def outcome():
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                fitted = clone(model).fit(X, y)
                getattr(fitted, "predict", getattr(fitted, "transform", None))(later)
            except (TypeError, ValueError) as error:
                return str(error)
        told = {str(each.message) for each in caught if each.category is not DeprecationWarning}
        return repr(getattr(fitted, "classes_", None)), told

    expected = outcome()
    with fastbow.accelerate():
        assert outcome() == expected


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda state: LinearSVC(random_state=state),
        lambda state: LinearSVC(random_state=state, dual=False),
        lambda state: LinearSVC(random_state=state, penalty="l1"),
        lambda state: LogisticRegression(random_state=state),
        lambda state: OneVsRestClassifier(LinearSVC(random_state=state)),
        lambda state: CalibratedClassifierCV(LinearSVC(random_state=state)),
        lambda state: RandomizedSearchCV(LinearSVC(), {"C": [1, 2, 3]}, n_iter=2, cv=2),
    ],
)
def test_random_generators_are_left_as_scikit_learn_leaves_them(make, own):
    def next_numbers():
        np.random.seed(1)
        state = np.random.RandomState(2)
        make(state if own else None).fit(ROWS, Y)
        return np.random.random(), state.random()

    expected = next_numbers()
    with fastbow.accelerate():
        assert next_numbers() == expected


INDICATOR = np.column_stack([Y == 0, Y > 0, Y < 9]).astype(int)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize("X", [ROWS, table(ROWS.toarray())], ids=["sparse", "table"])
@pytest.mark.parametrize("y", [Y, Y.astype(str), Y > 0, INDICATOR])
@pytest.mark.parametrize(
    "model", [LogisticRegression(class_weight="balanced", C=3), LinearSVC(tol=1e-8)]
)
def test_one_against_the_rest_is_one_native_fit(model, X, y):
    theirs = OneVsRestClassifier(model).fit(X, y)
    with fastbow.accelerate() as report:
        ours = OneVsRestClassifier(model).fit(X, y)
    assert [(call["name"], call["native"]) for call in report.calls] == [
        ("OneVsRestClassifier.fit", True)
    ]
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    for found, expected in zip(
        [ours, *ours.estimators_], [theirs, *theirs.estimators_], strict=True
    ):
        assert (type(found), vars(found).keys()) == (type(expected), vars(expected).keys())
    assert ours.estimator is model
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("weights", [None, RANDOM.random(120) * 3])
@pytest.mark.parametrize("y", [Y.astype(str), Y > 0])
@pytest.mark.parametrize("scale", [0.01, 1, 300])
def test_sigmoids_are_scikit_learns(y, weights, scale):
    # This solver is not native, so both runs calibrate the very same scores.
    model = CalibratedClassifierCV(LogisticRegression(solver="newton-cg"), cv=3)
    expected = clone(model).fit(ROWS * scale, y, weights).predict_proba(ROWS * scale)
    with fastbow.accelerate() as report:
        model.fit(ROWS * scale, y, weights)
    assert ("CalibratedClassifierCV.fit", True) in {
        (call["name"], call["native"]) for call in report.calls
    }
    assert_allclose(model.predict_proba(ROWS * scale), expected, atol=1e-5)


def test_scores_that_are_all_alike_are_left_to_scikit_learn():
    model, X = CalibratedClassifierCV(LogisticRegression()), np.zeros((120, 2))
    expected = clone(model).fit(X, Y).predict_proba(X)
    with fastbow.accelerate() as report:
        assert_allclose(model.fit(X, Y).predict_proba(X), expected)
    assert "a class's scores are all alike" in repr(report)


def test_one_against_the_rest_keeps_the_users_attributes():
    model = OneVsRestClassifier(LinearSVC())
    model.tags_ = "mine"
    with fastbow.accelerate():
        assert model.fit(ROWS, Y).tags_ == "mine"


@pytest.mark.parametrize("wrap", [clone, OneVsRestClassifier])
@pytest.mark.parametrize("model", [LogisticRegression(max_iter=1), LinearSVC(max_iter=1)])
def test_a_filter_on_scikit_learns_modules_catches_the_warning(model, wrap):
    with fastbow.accelerate():
        with pytest.warns(ConvergenceWarning):
            wrap(model).fit(ROWS, Y)
        with warnings.catch_warnings(record=True, action="always") as caught:
            warnings.filterwarnings("ignore", module="sklearn")
            wrap(model).fit(ROWS, Y)
    assert caught == []
