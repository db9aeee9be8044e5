"""`TruncatedSVD` and the start of `NMF` under the switch, against scikit-learn."""

import pickle

import fastbow
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from fastbow.acceleration import decomposition
from fastbow.core import native
from fastbow.core.linear import product
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from threadpoolctl import threadpool_limits

ROUNDING, LOW_RANK = "rounding could decide", "rank is too low"


def rows(height, width, cells=12, seed=0):
    """Unsorted rows with common and rare columns, some twice, and with copies and empty rows."""
    random = np.random.default_rng(seed)
    columns = ((width + 1) ** random.random((height, cells))).astype(np.int32) - 1
    values = random.random((height, cells))
    columns[5::11], values[5::11], values[7::17] = columns[0], values[0], 0
    starts = np.arange(0, values.size + 1, cells)
    return sp.csr_matrix((values.ravel(), columns.ravel(), starts), (height, width))


def outcome(model, X):
    model = clone(model).set_params(random_state=(random := np.random.RandomState(1)))
    found = {"fit_transform": model.fit_transform(X.copy()), "transform": model.transform(X * 2)}
    return (
        found | {k: v for k, v in vars(model).items() if k[-1] == "_"} | {"next": random.randn(3)}
    )


def assert_same(model, X, tolerance=1e-9):
    """Returns the reason, if the decomposition was declined."""
    expected = outcome(model, X)
    with fastbow.accelerate() as report:
        found = outcome(model, X)
    assert found.keys() == expected.keys()
    for name, theirs in expected.items():
        assert type(found[name]) is type(theirs), name
        margin = tolerance * np.abs(np.nan_to_num(theirs)).max()
        assert_allclose(found[name], theirs, rtol=0, atol=margin, err_msg=name)
        assert np.shape(found[name]) == np.shape(theirs), name
        assert np.result_type(found[name]) == np.result_type(theirs), name
    name = "TruncatedSVD.fit_transform" if isinstance(model, TruncatedSVD) else "randomized_svd"
    return next(call["reason"] for call in report.calls if call["name"] == name)


@pytest.mark.parametrize("shape", [(90, 400), (400, 90), (80, 80), (4, 30), (30, 5), (300, 20_000)])
@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csc_array, sp.coo_array])
def test_shapes_and_formats(shape, form):
    X = form(rows(*shape, cells=120 if shape[1] > 1000 else 12))
    assert assert_same(TruncatedSVD(min(*shape, 20) - 1), X) is None


@pytest.mark.parametrize("normalizer", ["auto", "LU", "none"])
@pytest.mark.parametrize(("rounds", "extra"), [(0, 1), (1, 10), (2, 3), (3, 14)])
def test_options(normalizer, rounds, extra):
    model = TruncatedSVD(3, n_iter=rounds, n_oversamples=extra)
    model.set_params(power_iteration_normalizer=normalizer)
    assert assert_same(model, rows(70, 200)) is assert_same(model, rows(200, 70)) is None


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8, bool])
@pytest.mark.parametrize("shape", [(70, 200), (200, 70)])
def test_dtypes(dtype, shape):
    X = sp.csr_array((rows(*shape) * 3).toarray().astype(dtype))
    assert assert_same(TruncatedSVD(5), X, 1e-4 if dtype is np.float32 else 1e-9) is None


@pytest.mark.parametrize(
    ("X", "options", "reason"),
    [
        (sp.vstack([rows(4, 60)] * 9), {}, LOW_RANK),
        (sp.csr_array((20, 30)), {}, LOW_RANK),
        (rows(40, 60) * 1e-120, {}, LOW_RANK),
        (sp.eye_array(30, format="csr"), {}, ROUNDING),
        (sp.block_diag([rows(20, 30)] * 2), {"n_iter": 40}, ROUNDING),
        (sp.hstack([rows(40, 30), -rows(40, 30)]), {}, ROUNDING),
        (rows(40, 60), {"n_iter": 30, "power_iteration_normalizer": "none"}, ROUNDING),
        (sp.vstack([rows(1, 60)] * 2), {"n_components": 1}, LOW_RANK),
        (rows(1, 60), {"n_components": 1}, ROUNDING),
        (rows(3, 60), {}, "more components"),
        (rows(40, 60), {"algorithm": "arpack"}, "algorithm"),
        (rows(40, 60).toarray(), {}, "not a sparse"),
    ],
)
def test_what_rounding_decides_is_left_to_scikit_learn(X, options, reason):
    with np.errstate(invalid="ignore"):
        assert reason in assert_same(TruncatedSVD(6).set_params(**options), X, tolerance=0)


@pytest.mark.parametrize("seed", range(40))
def test_awkward_matrices_give_the_same_or_are_declined(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(2, 60, 2)
    X = rows(height, width, random.integers(1, 20), seed)
    X.data = np.ceil(X.data) if seed % 3 == 0 else X.data - seed % 2 / 2
    X = X @ sp.diags_array(10 ** random.uniform(0, seed % 5, width).round())
    model = TruncatedSVD(random.integers(1, width), n_iter=random.integers(7))
    assert_same(model.set_params(n_oversamples=random.integers(1, 12)), X, 1e-7)


@pytest.mark.parametrize("init", ["nndsvd", "nndsvda", "nndsvdar"])
@pytest.mark.parametrize("shape", [(90, 300), (300, 90), (30, 40)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_start_of_nmf(init, shape):
    assert assert_same(NMF(5, init=init, max_iter=3), sp.csr_array(rows(*shape).toarray())) is None


@pytest.mark.parametrize("X", [rows(40, 60) * 1e15, rows(40, 60).astype(np.float32)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_start_whose_cut_off_rounding_decides_is_declined(X):
    assert "NMF" in assert_same(NMF(5, max_iter=1), sp.csr_array(X.toarray()), 1e-4)


@pytest.mark.parametrize("outputs", [1, 2, 3, 7, 8, 20, 33, 100])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_are_scipys(outputs, dtype):
    X = rows(50, 70).astype(dtype)
    for matrix in X, X.T:
        dense = np.random.default_rng(0).normal(size=(outputs, matrix.shape[1])).astype(dtype).T
        margin = 50 * np.finfo(dtype).eps
        assert_allclose(found := product(matrix, dense, 2), matrix @ dense, margin, margin)
        assert found.dtype == dtype


def test_threads_and_simd_levels_change_no_bit(simd_level):
    X, model = rows(900, 30_000, 150), TruncatedSVD(29, n_iter=1, random_state=0)
    with fastbow.accelerate():
        found = clone(model).fit(X).components_
        native.use_simd("portable")
        with threadpool_limits(1):
            assert_array_equal(found, model.fit(X).components_)


@pytest.mark.parametrize("earlier", [0, 1, 2, 311])
@pytest.mark.parametrize("height", [15, 16, 203])
def test_the_generator_is_left_as_scikit_learn_leaves_it(earlier, height):
    """Normal numbers come in pairs, so an odd count leaves one over."""

    def later_draws():
        (random := np.random.RandomState(3)).randn(earlier), random.bytes(earlier)
        model = TruncatedSVD(3, n_iter=0, random_state=random).fit(rows(height, 300))
        return model.singular_values_, random.randn(3), random.rand(700)

    expected = later_draws()
    with fastbow.accelerate() as report:
        for pair in zip(later_draws(), expected, strict=True):
            assert_allclose(*pair, rtol=1e-12)
    assert all(call["native"] for call in report.calls)


def test_another_generator_is_declined():
    def model():
        return TruncatedSVD(random_state=np.random.RandomState(np.random.PCG64(0)))

    expected = model().fit_transform(rows(30, 40))
    with fastbow.accelerate() as report:
        assert_array_equal(model().fit_transform(rows(30, 40)), expected)
    assert not any(call["native"] for call in report.calls)


def test_set_output_is_obeyed():
    model, X = TruncatedSVD(3, random_state=0).set_output(transform="pandas"), rows(40, 60)
    expected = clone(model).fit_transform(X)
    with fastbow.accelerate() as report:
        pd.testing.assert_frame_equal(model.fit_transform(X), expected)
        pd.testing.assert_frame_equal(model.transform(X), expected)
    assert all(call["native"] for call in report.calls)


@pytest.mark.parametrize(
    "call",
    [
        lambda: TruncatedSVD(0).fit(rows(20, 30)),
        lambda: TruncatedSVD(31).fit(rows(40, 30)),
        lambda: TruncatedSVD().fit(rows(20, 30) * np.nan),
        lambda: TruncatedSVD(1).fit(rows(20, 1)),
        lambda: TruncatedSVD().transform(rows(20, 30)),
        lambda: TruncatedSVD().fit(rows(20, 30)).transform(rows(20, 31)),
    ],
)
def test_errors_are_scikit_learns(call):
    with pytest.raises(ValueError, match=r"\w") as expected:
        call()
    with fastbow.accelerate(), pytest.raises(expected.type) as found:
        call()
    assert str(found.value) == str(expected.value)


def test_an_interrupt_leaves_the_model_and_its_generator(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = TruncatedSVD(random_state=np.random.RandomState(0)).fit(rows(20, 30))
    before = pickle.dumps(model)
    monkeypatch.setattr(decomposition, "_require_settled", interrupt)
    with fastbow.accelerate(), pytest.raises(KeyboardInterrupt):
        model.fit(rows(40, 50))
    assert pickle.dumps(model) == before


def test_a_scikit_learn_that_takes_other_steps_is_declined(monkeypatch):
    monkeypatch.setattr(TruncatedSVD, "fit", lambda m, X: m.fit_transform(X[::-1]) is X or m)
    probe = decomposition._agrees_with_scikit_learn.__wrapped__
    monkeypatch.setattr(decomposition, "_agrees_with_scikit_learn", probe)
    assert "other steps" in assert_same(TruncatedSVD(), rows(40, 60), tolerance=0)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"ngram_range": (1, 2)}, {"max_features": 500}])
def test_real_text(passages, options):
    texts = [passage.text for passage in passages[:: len(passages) // 1500]]
    assert assert_same(TruncatedSVD(40), TfidfVectorizer(**options).fit_transform(texts)) is None
