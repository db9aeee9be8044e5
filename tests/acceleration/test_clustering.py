"""`KMeans` and `NMF` under the switch, against scikit-learn."""

import os
import platform
import signal
import threading
import warnings

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow.acceleration import clustering
from fastbow.core import native
from fastbow.core.csr import as_rows
from fastbow.sklearn_compat import internals
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import BisectingKMeans, KMeans, MiniBatchKMeans, kmeans_plusplus
from sklearn.decomposition import NMF, non_negative_factorization
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from tests.support import not_on_windows

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="scikit-learn may be compiled with fused multiplying"
)
FLOATS = [np.float64, np.float32]


@pytest.fixture(autouse=True)
def _two_threads():
    """With more threads, scikit-learn's own sums depend on which of them ends first."""
    with threadpool_limits(2, user_api="openmp"):
        yield


def texts(height, dtype=np.float64, words=8, width=301, seed=0, is_weighted=True):
    """Unsorted rows with copies, empty rows and unit norms, so that many choices are tied."""
    random = np.random.default_rng(seed)
    columns = (random.zipf(1.3, (height, words)) + 9 * random.integers(6, size=(height, 1))) % width
    counts = np.zeros((height, width))
    np.add.at(counts, (np.arange(height)[:, np.newaxis], columns), 1)
    counts[::17], counts[1::11] = 0, counts[2]
    rows = sp.csr_matrix((normalize(counts) if is_weighted else counts).astype(dtype))
    order = np.lexsort((random.random(rows.nnz), rows.tocoo().row))
    return sp.csr_matrix((rows.data[order], rows.indices[order], rows.indptr), rows.shape)


def outcome(model, X, use, **arguments):
    """All that a program can see of a fit: attributes, answers, draws, warnings and the rows."""
    model, X = clone(model), X.copy()
    model.random_state = random = np.random.RandomState(model.random_state or 0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        answers = [model.fit_transform(X, **arguments), *use(model, X)]
    seen = {name: value for name, value in vars(model).items() if name.endswith("_")}
    seen |= dict(enumerate(answers), draw=random.rand(), columns=X.indices)
    return seen, [str(warning.message) for warning in caught]


def assert_same(model, X, use, name, tolerance=0, **arguments):
    theirs, their_warnings = outcome(model, X, use, **arguments)
    with fastbow.accelerate() as report:
        ours, our_warnings = outcome(model, X, use, **arguments)
    assert {call["reason"] for call in report.calls if call["name"] == name} == {None}, report
    assert (ours.keys(), our_warnings) == (theirs.keys(), their_warnings)
    for key, expected in theirs.items():
        assert type(ours[key]) is type(expected), key
        assert np.asarray(ours[key]).dtype == np.asarray(expected).dtype, key
        assert_allclose(ours[key], expected, rtol=tolerance, atol=tolerance, err_msg=str(key))


def assert_same_clusters(model, X, name="KMeans.fit", **arguments):
    assert_same(model, X, lambda fit, X: (fit.predict(X), fit.score(X)), name, **arguments)


def assert_same_factors(model, X, **arguments):
    # The default start comes from the core's SVD, which agrees only to rounding.
    tolerance = 0 if model.init in ("random", "custom") else 1e-7
    # So does the core's Gram matrix, which serves when there are many rows for each component.
    if X.dtype == np.float64 and min(X.shape) >= 32 * model.n_components:
        tolerance = max(tolerance, 1e-9)

    def use(fit, X):
        # A large penalty leaves no components, and then scikit-learn refuses to transform.
        return [fit.transform(X[::3])] if fit.components_.any() else []

    assert_same(model, X, use, "NMF.fit_transform", tolerance, **arguments)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("seed", range(16))
def test_the_same_clusters(seed, dtype):
    random = np.random.default_rng(seed)
    height, count = int(random.choice([40, 300, 1400])), int(random.choice([2, 5, 11, 19, 37]))
    words, width = random.choice([2, 8, 30]), random.choice([7, 64, 301, 9001])
    X = texts(height, dtype, words, width, seed, is_weighted=seed % 3 > 0)
    model = KMeans(
        count,
        init=("k-means++", "random")[seed % 2],
        n_init=2,
        tol=random.choice([0, 1e-4, 0.3]),
        max_iter=int(random.choice([1, 6, 300, 300])),
        random_state=seed,
    )
    weights = random.choice([0, 0.3, 1, 40], height) if seed % 4 == 0 else None
    assert_same_clusters(model, X, sample_weight=weights)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("max_iter", [5, 300])
def test_a_long_fit_whose_steps_move_few_rows(tol, max_iter):
    X = sp.random(3000, 40, density=0.3, format="csr", random_state=0)
    weights = np.random.default_rng(0).random(3000)
    assert_same_clusters(KMeans(7, tol=tol, max_iter=max_iter), X, sample_weight=weights)


@pytest.mark.parametrize("dtype", FLOATS)
def test_empty_clusters_are_filled_by_the_same_rows(dtype):
    X = texts(300, dtype)
    start = np.asfortranarray(X[[2, 12, 23, 0, 17, 5]].toarray())
    assert_same_clusters(KMeans(6, init=start), X)
    assert_same_clusters(KMeans(9), X[[2, 3, 4] * 10])


def test_one_cluster_and_no_stored_values():
    assert_same_clusters(KMeans(1), texts(50, width=9001))
    assert_same_clusters(KMeans(2), sp.csr_array((5, 3)))


def test_rows_that_repeat_a_column():
    X = texts(600)
    assert_same_clusters(KMeans(5), sp.csr_array((X.data, X.indices % 13, X.indptr), (600, 13)))


def test_one_thread_of_scikit_learn():
    with threadpool_limits(1):
        assert_same_clusters(KMeans(8), texts(1400, np.float32))


def test_other_models_share_the_steps():
    X = texts(1400)
    assert_same_clusters(MiniBatchKMeans(6, batch_size=100), X, "KMeans.predict")
    assert_same_clusters(BisectingKMeans(6, init="k-means++"), X)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_same_seeds(dtype):
    X = texts(60, dtype, words=1)
    theirs = kmeans_plusplus(X, 50, random_state=1)
    with fastbow.accelerate():
        ours = kmeans_plusplus(X, 50, random_state=1)
    assert_array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("seed", range(10))
def test_the_same_factors(seed, dtype):
    random = np.random.default_rng(seed)
    X = texts(int(random.choice([5, 70, 300])), dtype, seed=seed, is_weighted=seed % 3 > 0)
    model = NMF(
        [1, 2, 3, 7, 10, 16, 20, 23, 31, 35][seed],
        init="random",
        alpha_W=[0, 1e-4, np.float64(1e-3), 3e-3][seed % 4],
        l1_ratio=float(random.choice([0, 0.5, 1])),
        shuffle=seed % 2 == 1,
        max_iter=40,
        random_state=seed,
    )
    assert_same_factors(model, X.tocsc() if seed % 5 == 0 else X)


@pytest.mark.parametrize("seed", range(8))
def test_the_same_factors_with_the_cores_gram_matrix(seed):
    X = texts(900, width=700, seed=seed, is_weighted=seed % 3 > 0)
    model = NMF([1, 5, 12, 20][seed % 4], init="random", shuffle=seed > 3, random_state=seed)
    assert_same_factors(model.set_params(alpha_W=1e-4 * (seed % 3), l1_ratio=0.5), X)


@pytest.mark.parametrize("init", [None, "nndsvd", "nndsvdar"])
def test_factors_that_start_from_an_svd(init):
    assert_same_factors(NMF(4, init=init), texts(400))


def test_a_given_start_is_changed_as_scikit_learn_changes_it():
    def factorize():
        W, H = np.split(np.random.default_rng(0).random((50 + 301, 3)), [50])
        found = non_negative_factorization(texts(50), W, H.T, init="custom", max_iter=5, tol=0)
        return W, H, *found

    with fastbow.accelerate():
        ours = factorize()
    for found, expected in zip(ours, factorize(), strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_threads_and_simd_change_nothing(dtype):
    X, found = sp.random(4000, 500, 0.12, "csr", dtype, random_state=0), set()
    rows, start, fixed = as_rows(X), X[:20].toarray(), X[:20].T.toarray(order="C")
    level = native.simd_level()
    try:
        for name, threads in [*((name, 3) for name in native.simd_levels()), (level, 1)]:
            native.use_simd(name)
            centres = native.lloyd(rows, np.ones(4000, dtype), start, (12, 0, 5), None, threads)[1]
            factor = np.ones((4000, 20), dtype)
            side, grams = native.FactorRows(rows), (start @ fixed, np.ones((20, 20), dtype))
            size = native.improve_factor(side, factor, fixed, grams, 0, range(20), threads)
            assert_allclose(grams[1], factor.T @ factor, rtol=1e3 * np.finfo(dtype).eps)
            found.add((centres.tobytes(), factor.tobytes(), grams[1].tobytes(), size))
    finally:
        native.use_simd(level)
    assert len(found) == 1


def reasons(model, X):
    with fastbow.accelerate() as report:
        model.fit(X)
    return {call["name"]: call["reason"] for call in report.calls}


def test_what_is_declined(capsys):
    X, model = texts(60), NMF(2, init="random", tol=0, max_iter=2)
    assert reasons(KMeans(2), X.toarray())["KMeans.fit"] == "X is not a sparse matrix"
    assert reasons(model, X.toarray())["NMF.fit_transform"] == "X is not a sparse matrix"
    assert "verbose" in reasons(KMeans(2, verbose=1), X)["KMeans.fit"]
    assert reasons(model.set_params(verbose=1), X)["NMF.fit_transform"] is None
    assert all(map(capsys.readouterr().out.__contains__, ["Iteration 0", "violation: 1.0"]))


@pytest.mark.parametrize(
    ("module", "name", "step", "model"),
    [
        (internals, "lloyd_step", lambda X, weights, centres, threads: centres, KMeans(2)),
        (clustering, "row_norms", lambda X, squared: np.ones(X.shape[0]), KMeans(2, init="random")),
        (internals, "improve", lambda *_: 0.0, NMF(2, tol=0, max_iter=2)),
    ],
)
def test_other_steps_are_noticed(monkeypatch, module, name, step, model):
    monkeypatch.setattr(module, name, step)
    for probe in ("_lloyd_agrees", "_descent_agrees"):
        monkeypatch.setattr(clustering, probe, getattr(clustering, probe).__wrapped__)
    assert clustering._OTHER_STEPS in reasons(model, texts(60)).values()


def test_shapes_that_do_not_fit_are_refused():
    rows, cells = as_rows(texts(5, width=4)), np.ones((4, 2))
    with pytest.raises(ValueError, match="wrong shape"):
        native.lloyd(rows, np.ones(5), np.ones((2, 3)), (1, 0, 1), None, 1)
    with pytest.raises(ValueError, match="do not fit"):
        native.lloyd(rows, np.ones(4), np.ones((2, 4)), (1, 0, 1), None, 1)
    side = native.FactorRows(rows)
    for room, order in (np.eye(2), [0, 2]), (np.eye(3), [0, 1]):
        with pytest.raises(ValueError, match="do not fit"):
            native.improve_factor(side, np.ones((5, 2)), cells, (np.eye(2), room), 0, order, 1)


@not_on_windows("signals")
@pytest.mark.parametrize("model", [KMeans(9, n_init=10**9), NMF(9, tol=0, max_iter=10**9)])
def test_an_interrupt_leaves_the_model_as_it_was(model):
    X, before = sp.random(2000, 300, 0.1, "csr", random_state=0), vars(model).copy()
    with fastbow.accelerate():
        clone(model).set_params(**{"n_init" if hasattr(model, "n_init") else "max_iter": 1}).fit(X)
        # A process started in the background ignores SIGINT.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            timer.start()
            model.fit(X)
    assert vars(model) == before
