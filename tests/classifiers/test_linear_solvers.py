"""The numbers that the native solvers give, against scikit-learn, the reference and the theory."""

import warnings

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow import LinearSVC, LogisticRegression, reference
from fastbow.classifiers.logistic import with_inverse_penalty
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear, nnls
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning

from tests.strategies import random_problem, seeds
from tests.support import as_rows

pytestmark = pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")


problems = st.builds(
    random_problem, seeds, st.integers(30, 70), st.sampled_from([5, 40, 600]), st.integers(2, 7)
)
options = st.fixed_dictionaries(
    {
        "fit_intercept": st.booleans(),
        "class_weight": st.sampled_from([None, "balanced", {0: 3, 1: 0.5}]),
    }
)
costs = st.sampled_from([0.05, 1, 10])
losses = st.sampled_from(["squared_hinge", "hinge"])


def fit_with_warnings(model, *data):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(*data)
    assert getattr(model, "fallback_reason_", None) is None
    return any(warning.category is ConvergenceWarning for warning in caught)


def signs_of(model, y):
    return np.where(y[:, None] == model.classes_[-len(model.coef_) :], 1, -1)


def svm_objective(model, X, y):
    shortfalls = np.maximum(1 - signs_of(model, y) * (X @ model.coef_.T + model.intercept_), 0)
    loss = (shortfalls if model.loss == "hinge" else shortfalls**2).sum()
    return ((model.coef_**2).sum() + np.sum(model.intercept_**2)) / 2 + model.C * loss


@given(problems, options, costs, st.booleans(), st.sampled_from([0, 1, 4, 100]))
def test_logistic_regression_takes_scikit_learns_steps(problem, options, C, is_weighted, max_iter):
    data = problem if is_weighted else problem[:2]
    options = options | with_inverse_penalty(C) | {"max_iter": max_iter}
    ours, theirs = LogisticRegression(**options), linear_model.LogisticRegression(**options)
    assert fit_with_warnings(ours, *data) == fit_with_warnings(theirs, *data)
    assert (ours.n_iter_.tolist(), ours.n_iter_.dtype) == (theirs.n_iter_.tolist(), np.int32)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.predict_proba(data[0]), theirs.predict_proba(data[0]), atol=1e-6)


@settings(max_examples=40)
@given(problems, options)
def test_a_warm_start_goes_on_from_the_last_fit(problem, options):
    X, y, weights = problem
    models = [
        library.LogisticRegression(warm_start=True, max_iter=3, **options)
        for library in (fastbow, linear_model)
    ]
    for model in models:
        fit_with_warnings(model, X, y)
        fit_with_warnings(model, X[:20], y[:20], weights[:20])
    assert_allclose(models[0].predict_proba(X), models[1].predict_proba(X), atol=1e-9)


@settings(max_examples=40)
@given(problems, costs)
def test_the_gradient_of_the_logistic_objective_vanishes(problem, C):
    X, y, weights = problem
    model = LogisticRegression(**with_inverse_penalty(C), tol=1e-7, max_iter=999).fit(*problem)
    residuals = model.predict_proba(X) - (y[:, None] == model.classes_)
    residuals = residuals[:, -len(model.coef_) :] * weights[:, None]
    assert abs(X.T @ residuals + model.coef_.T / C).max() / weights.sum() < 1e-6
    assert abs(residuals.sum(axis=0)).max() / weights.sum() < 1e-6


@settings(max_examples=80)
@given(problems, options, costs, st.booleans(), losses, st.sampled_from([1, 0.3, 4]), st.booleans())
def test_the_svm_reaches_scikit_learns_optimum(problem, options, C, is_weighted, loss, bias, dual):
    data = problem if is_weighted else problem[:2]
    options = options | {"C": C, "loss": loss, "intercept_scaling": bias, "max_iter": 10**6}
    ours = LinearSVC(**options, dual=dual or loss == "hinge")
    assert not fit_with_warnings(ours, *data)
    theirs = svm.LinearSVC(**options, dual=True, tol=1e-7, random_state=0).fit(*data)
    difference = ours.decision_function(data[0]) - theirs.decision_function(data[0])
    # The plain hinge's dual is not strictly convex, so a small gradient says less.
    assert abs(difference).max() < (3e-3 if loss == "hinge" else 1e-3)
    assert (type(ours.n_iter_), type(ours.intercept_)) == (int, type(theirs.intercept_))


@settings(max_examples=60)
@given(problems, costs, losses, st.sampled_from([60, 10**6]))
def test_the_svm_meets_the_conditions_of_optimality(problem, C, loss, max_iter):
    """The weights are a sum of rows, whose multipliers follow from their margins."""
    X, y, weights = problem
    # With few iterations in the primal, Newton's method does most of the work.
    options = {"max_iter": max_iter, "dual": False} if loss != "hinge" else {"max_iter": 10**6}
    model = LinearSVC(C=C, loss=loss, tol=1e-9, **options)
    assert not fit_with_warnings(model, *problem)
    rows = np.column_stack([X.toarray(), np.ones(len(y))])
    solutions = np.column_stack([model.coef_, model.intercept_])
    for solution, signs in zip(solutions, signs_of(model, y).T, strict=True):
        signed = rows * signs[:, None]
        shortfalls = 1 - signed @ solution
        if loss == "hinge":
            multipliers = C * weights * (shortfalls > 1e-6)
            if (is_free := (abs(shortfalls) <= 1e-6) & (weights > 0)).any():
                rest, bounds = solution - multipliers @ signed, (0, C * weights[is_free])
                multipliers[is_free] = lsq_linear(signed[is_free].T, rest, bounds, "bvls").x
        else:
            multipliers = 2 * C * weights * np.maximum(shortfalls, 0)
        assert_allclose(multipliers @ signed, solution, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LogisticRegression", {}),
        ("LogisticRegression", {"fit_intercept": False}),
        ("LinearSVC", {"C": 0.5}),
        ("LinearSVC", {"loss": "hinge", "fit_intercept": False}),
    ],
)
def test_the_reference_agrees(name, options, classes):
    X, y, weights = random_problem(classes, 14, 9, classes)
    ours = getattr(fastbow, name)(tol=1e-7, **options).fit(X, y, weights)
    rows = as_rows(X)
    plain = getattr(reference, name)(tol=1e-7, **options).fit(rows, y.tolist(), weights.tolist(), 9)
    assert_allclose(ours.coef_, plain.coef_, atol=1e-4)
    assert_allclose(ours.decision_function(X), plain.decision_function(rows), atol=1e-4)
    filled = X.getnnz(axis=1) > 0
    assert np.array_equal(ours.predict(X)[filled], np.array(plain.predict(rows))[filled])


@pytest.fixture(scope="module")
def counts(passages):
    kept = passages[::3]
    rows = fastbow.CountVectorizer().fit_transform([passage.text for passage in kept])
    return rows, np.unique([passage.package for passage in kept], return_inverse=True)[1]


@pytest.mark.parametrize("cls", [LogisticRegression, LinearSVC, fastbow.NBSVM])
@pytest.mark.parametrize("classes", [2, 30])
def test_threads_and_simd_change_no_bit(cls, classes, counts, simd_level):
    def fitted(n_jobs):
        model = cls(max_iter=12, n_jobs=n_jobs)
        assert fit_with_warnings(model, counts[0], counts[1] % classes)
        return model.coef_.tobytes(), model.intercept_.tobytes()

    found = fitted(3)
    fastbow.core.use_simd("portable")
    assert found == fitted(1)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
@pytest.mark.parametrize(("C", "opposed"), [(1, 0), (1000, 0), (1, 40), (100, 40)])
def test_the_svm_converges_no_worse_on_badly_scaled_rows(counts, loss, C, opposed):
    X, y = counts[0][:400], np.arange(400) // 7 % 2
    X, y = sp.vstack([X, X[:opposed]]).tocsr(), np.concatenate([y, 1 - y[:opposed]])
    ours, theirs = LinearSVC(C=C, loss=loss), svm.LinearSVC(C=C, loss=loss, random_state=0)
    we_warn, they_warn = fit_with_warnings(ours, X, y), fit_with_warnings(theirs, X, y)
    assert we_warn <= (they_warn and loss == "hinge")
    # The plain hinge has a corner at the optimum, so the cost multiplies each row's error.
    allowed = 1e-4 * C * len(y) if loss == "hinge" else 1e-5 * svm_objective(theirs, X, y)
    assert svm_objective(ours, X, y) <= svm_objective(theirs, X, y) + allowed


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("C", "spread"), [(100, 0), (1e4, 0), (1, 3)])
def test_a_badly_conditioned_svm_stops_only_at_the_optimum(seed, C, spread):
    random = np.random.default_rng(seed)
    rows = random.poisson(np.outer(random.lognormal(3, 1, 60), 1 / np.arange(1, 151)))
    rows, y = rows * 10 ** random.uniform(-spread, spread, 150), np.arange(60) % 2
    model = LinearSVC(C=C)
    assert not fit_with_warnings(model, sp.csr_array(rows), y)
    # The dual is a least-squares problem with non-negative unknowns, which has an exact method.
    signed = np.column_stack([rows, np.ones(60)]) * (2 * y - 1)[:, None]
    system = np.vstack([signed.T, np.eye(60) / np.sqrt(2 * C)])
    multipliers = nnls(system, np.r_[np.zeros(151), np.full(60, np.sqrt(2 * C))], maxiter=10**4)[0]
    margins = signed @ (multipliers @ signed)
    assert_allclose(model.decision_function(rows) * (2 * y - 1), margins, atol=1e-3)


@pytest.mark.slow
def test_logistic_regression_converges_no_worse_on_raw_counts(counts):
    X, y = counts[0][:400], np.arange(400) // 7 % 3
    X, y = sp.vstack([X, X[:40]]).tocsr(), np.concatenate([y, (y[:40] + 1) % 3])
    objectives = []
    for library in (fastbow, linear_model):
        model = library.LogisticRegression(**with_inverse_penalty(100), max_iter=5000)
        assert not fit_with_warnings(model, X, y)
        loss = -model.predict_log_proba(X)[np.arange(len(y)), y].sum()
        objectives.append(loss + (model.coef_**2).sum() / 200)
    assert objectives[0] <= 1.01 * objectives[1]


@pytest.mark.parametrize("cls", [LogisticRegression, LinearSVC])
@pytest.mark.parametrize("scale", [0, 1e-200, 1e20, 1e160, 1e307])
def test_extreme_values_end_in_finite_weights(cls, scale):
    X, y, _ = random_problem(0, 40, 60, 3)
    fit_with_warnings(model := cls(), X * scale, y)
    assert np.isfinite(model.coef_).all()
    assert np.isfinite(model.intercept_).all()
