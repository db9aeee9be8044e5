"""`SVC` under the switch, against libsvm."""

import os
import pickle
import platform
import signal
import threading
import warnings

import fastbow
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from fastbow.acceleration import kernel_svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from tests.support import assert_identical, not_on_windows

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*probability:FutureWarning"),
    pytest.mark.skipif(
        platform.machine() != "x86_64" and not kernel_svm._agrees_with_scikit_learn(),
        reason="libsvm was compiled with fused multiplying",
    ),
]
KERNELS = ["linear", "rbf", "poly", "sigmoid"]


def problem(height, classes=2, words=6, width=300, seed=0, weighted=True):
    """Short texts, with copies, empty rows and wrong labels, so that many choices are tied."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(height) % classes)
    columns = (random.zipf(1.3, (height, words)) + 7 * y[:, np.newaxis]) % width
    counts = np.zeros((height, width))
    np.add.at(counts, (np.arange(height)[:, np.newaxis], columns), 1)
    counts[::17], counts[1::11] = 0, counts[2]
    y[::9] = y[::9][::-1].copy()
    return TfidfTransformer().fit_transform(counts) if weighted else sp.csr_matrix(counts), y


def assert_near(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert_allclose(ours, theirs, atol=1e-9)


def assert_same_fit(ours, theirs):
    assert vars(ours).keys() == vars(theirs).keys()
    for name, expected in vars(theirs).items():
        found = vars(ours)[name]
        assert type(found) is type(expected), name
        if sp.issparse(expected):
            assert found.shape == expected.shape
            assert found.data.tobytes() == expected.data.tobytes()
            assert_array_equal(found.indices, expected.indices)
        elif name in ("_probA", "_probB"):
            assert_near(found, expected)
        elif isinstance(expected, np.ndarray):
            assert_array_equal(found, expected, strict=True, err_msg=name)
        else:
            assert found == expected, name


def answers(model, X):
    chances = [model.predict_proba(X)] if hasattr(model, "predict_proba") else []
    return [model.predict(X), model.decision_function(X), *chances]


def assert_same(model, X, y, weights=None, may_decline=None):
    theirs = clone(model).fit(X, y, weights)
    expected = answers(theirs, X[::3])
    with fastbow.accelerate() as report:
        ours = clone(model).fit(X, y, weights)
        found = answers(ours, X[::3])
    assert {call["reason"] for call in report.calls} | {may_decline} == {None, may_decline}, report
    assert_same_fit(ours, theirs)
    assert_array_equal(found[0], expected[0], strict=True)
    for pair in zip(found[1:], expected[1:], strict=True):
        assert_near(*pair)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csr_array, lambda X: X.toarray()])
@pytest.mark.parametrize("weighted", [True, False])
def test_the_fit_is_libsvms_to_the_last_bit(kernel, classes, form, weighted):
    X, y = problem(150, classes, weighted=weighted)
    assert_same(SVC(kernel=kernel, probability=True, random_state=1), form(X), y)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_and_settings(seed):
    random = np.random.default_rng(seed)
    classes, height = random.integers(2, 5), random.choice([9, 33, 130, 400])
    X, y = problem(height, classes, random.choice([1, 3, 12]), seed=seed, weighted=seed % 4 > 0)
    weights = [None, random.random(height) * 3, random.integers(0, 9, height)][seed % 3]
    model = SVC(
        kernel=random.choice(KERNELS),
        C=random.choice([0.01, 1, 30]),
        gamma=["scale", "auto", 0.7][random.integers(3)],
        degree=random.integers(5),
        coef0=random.choice([0, -0.5, 1]),
        tol=random.choice([1e-3, 1e-6]),
        shrinking=seed % 5 > 0,
        class_weight=[None, "balanced", {0: 2.5}][random.integers(3)],
        decision_function_shape=random.choice(["ovo", "ovr"]),
        cache_size=random.choice([0.001, 200]),
        random_state=seed,
        **({"probability": True} if seed % 2 else {}),
    )
    # Some of these kernels are nearly constant.
    assert_same(model, X, y, weights, may_decline=kernel_svm._STEEP)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("cache_size", [0.01, 1, 200])
def test_a_long_fit_that_shrinks_is_the_same_for_any_cache(cache_size, threads):
    X, y = problem(1200, words=10, width=60)
    model = SVC(kernel="linear", C=20, cache_size=cache_size)
    assert clone(model).fit(X, y).n_iter_[0] > 5000
    with threadpool_limits(threads):
        assert_same(model, X, y)


@pytest.mark.parametrize("most", [1, 40, 1500])
def test_a_fit_that_is_cut_short_warns(most):
    X, y = problem(600, width=60)
    model = SVC(kernel="linear", C=10, max_iter=most)
    with fastbow.accelerate(), pytest.warns(ConvergenceWarning, match=f"max_iter={most}"):
        clone(model).fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        assert_same(model, X, y)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 3])
def test_tied_votes_fall_libsvms_way(kernel, classes):
    X = sp.csr_array(np.eye(2 * classes, 40) * 0.3)
    model, queries = SVC(kernel=kernel).fit(X, np.arange(2 * classes) // 2), np.eye(9, 40, 4)
    expected = answers(model, queries)
    with fastbow.accelerate():
        found = answers(model, queries)
    assert_array_equal(found[0], expected[0])
    assert_allclose(found[1], expected[1], atol=1e-9)


def test_a_table_a_global_seed_and_a_pickle():
    X, y = problem(90, 3)
    table = pd.DataFrame(X.toarray()).add_prefix("term")

    def program():
        np.random.seed(4)
        model = SVC(probability=True).fit(table, np.array(list("abc"))[y])
        return pickle.dumps(model), np.random.random()

    theirs = program()
    with fastbow.accelerate():
        ours = program()
    assert ours[1] == theirs[1]
    assert b"fastbow" not in ours[0]
    assert_same_fit(pickle.loads(ours[0]), pickle.loads(theirs[0]))


def test_the_users_matrix_is_sorted_as_scikit_learn_sorts_it():
    X, y = problem(40)
    theirs, ours = (X[:, ::-1][:, np.arange(300) * 7 % 300] for _ in range(2))
    assert not ours.has_sorted_indices
    SVC().fit(theirs, y)
    with fastbow.accelerate():
        SVC().fit(ours, y)
    assert_identical(ours, theirs)


def twice(X):
    return sp.csr_matrix((X.data.repeat(2), X.indices.repeat(2), X.indptr * 2), X.shape)


@pytest.mark.parametrize(
    ("model", "change", "reason"),
    [
        (SVC(), lambda X: X.toarray() + 1, "not a sparse matrix"),
        (SVC(kernel=lambda A, B: (A @ B.T).toarray()), lambda X: X, "or a function"),
        (SVC(verbose=True), lambda X: X, "verbose"),
        (SVC(gamma=1), twice, "a column twice"),
        (SVC(gamma=1), lambda X: X * 1e4, "too large"),
        (SVC(class_weight={0: 0}), lambda X: X, "a class has no weight"),
    ],
)
def test_the_report_says_why_libsvm_did_a_fit(model, change, reason):
    X, y = problem(60, 3)

    def outcome():
        try:
            return clone(model).fit(change(X), y).decision_function(change(X)).ravel().tolist()
        except ValueError as error:
            return str(error)

    expected = outcome()
    with fastbow.accelerate() as report:
        assert outcome() == pytest.approx(expected)
    [fit] = [call for call in report.calls if call["name"] == "SVC.fit"]
    assert not fit["native"]
    assert reason in fit["reason"]


def test_a_libsvm_that_takes_other_steps_is_declined(monkeypatch):
    original = SVC._sparse_fit

    def looser(model, *arguments, **keywords):
        original(model, *arguments, **keywords)
        model.dual_coef_.data[0] += 1e-9

    monkeypatch.setattr(SVC, "_sparse_fit", looser)
    assert not kernel_svm._agrees_with_scikit_learn.__wrapped__()


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_simd_level_takes_the_same_steps(kernel, simd_level):
    assert_same(SVC(kernel=kernel, C=5), *problem(300, 3))


@not_on_windows("signals")
@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_ctrl_c_stops_a_fit_and_leaves_the_model(classes):
    X, y = problem(3000, classes, width=60)
    model = SVC(kernel="linear").fit(X[:40], y[:40] + 5).set_params(C=1e12, tol=1e-300)
    before = pickle.dumps(model)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    with fastbow.accelerate():
        SVC().fit(X[:40], y[:40])
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    assert pickle.dumps(model) == before


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
def test_real_text(passages, kernel):
    kept = passages[:: len(passages) // 700]
    X = TfidfVectorizer().fit_transform([passage.text for passage in kept])
    assert_same(SVC(kernel=kernel), X, np.array([len(passage.package) % 3 for passage in kept]))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_very_wide_rows(kernel):
    X, y = problem(90)
    wide = sp.csr_matrix((X.data, X.indices * 7_000_000, X.indptr), (90, 2**31 - 1))
    assert_same(SVC(kernel=kernel, gamma=1), wide, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model", [SVC(probability=True, random_state=0), SVC(kernel="linear", max_iter=50)]
)
def test_a_column_of_timestamps_beside_the_text(model):
    X, y = problem(200)
    X = sp.hstack([X, 1.7e9 + 1e3 * np.random.default_rng(0).random((200, 1))], "csr")
    expected = answers(clone(model).fit(X, y), X)
    with fastbow.accelerate():
        found = answers(clone(model).fit(X, y), X)
    for pair in zip(found, expected, strict=True):
        assert_allclose(*pair, atol=1e-6, rtol=0)
