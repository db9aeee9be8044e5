"""`LatentDirichletAllocation` under the switch, against scikit-learn's own steps."""

import os
import pickle
import signal
import threading
from copy import deepcopy

import fastbow
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from fastbow import core
from fastbow.acceleration import lda
from joblib import parallel_backend
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from threadpoolctl import threadpool_limits

from tests.support import not_on_windows

METHODS = ["batch", "online"]


def counts(height=30, width=90, longest=120, seed=0):
    """Unsorted rows of many lengths, of which some are empty, and some unused columns."""
    random = np.random.default_rng(seed)
    dense = np.zeros((height, width), np.int64)
    for row in np.flatnonzero(np.arange(height) % 11):
        words = random.zipf(1.2, random.integers(1, longest)) + 20 * (row % 3)
        np.add.at(dense[row], words % (width - 5), 1)
    return sp.csr_matrix(dense)[:, random.permutation(width)]


def model_of(topics=3, **options):
    defaults = {"max_iter": 2, "batch_size": 8, "random_state": 0}
    return LatentDirichletAllocation(topics, **defaults | options)


def assert_near(ours, theirs, name=""):
    assert type(ours) is type(theirs), name
    if isinstance(theirs, np.random.RandomState):
        assert pickle.dumps(ours) == pickle.dumps(theirs)
    elif isinstance(theirs, LatentDirichletAllocation):
        assert list(vars(ours)) == list(vars(theirs))
        for key, expected in vars(theirs).items():
            assert_near(vars(ours)[key], expected, key)
    elif np.asarray(theirs).dtype.kind == "f":
        assert np.shape(ours) == np.shape(theirs), name
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype, name
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-250, err_msg=name)
    else:
        assert_array_equal(ours, theirs, err_msg=name)


def assert_same(model, use, reason=None):
    """`use` gives the same results with the switch, and leaves the model the same."""
    ours, theirs = deepcopy(model), deepcopy(model)
    with fastbow.accelerate() as report:
        found = use(ours)
    for each, expected in zip(found, use(theirs), strict=True):
        assert_near(each, expected)
    assert_near(ours, theirs)
    calls = [call for call in report.calls if call["name"].startswith("Latent")]
    assert calls
    for call in calls:
        assert reason in call["reason"] if reason else call["native"], call


def everything(X):
    return lambda model: [
        model.fit_transform(X),
        model.transform(X[:1], normalize=False),
        model.score(X[3:9]),
        model.perplexity(X[3:9], sub_sampling=True),
        # This can be 1e30, and the exponential then magnifies the bound's rounding seventy times.
        np.log(model.partial_fit(X[:12]).perplexity(X[3:9])),
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("topics", [1, 2, 5, 7, 8, 21])
def test_any_number_of_topics(method, topics):
    assert_same(model_of(topics, learning_method=method), everything(counts(seed=topics)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "options",
    [
        {"max_iter": 0},
        {"max_doc_update_iter": 0},
        {"max_doc_update_iter": 3, "mean_change_tol": 0},
        {"mean_change_tol": np.finfo(float).max},
        {"doc_topic_prior": 1, "topic_word_prior": 1},
        {"doc_topic_prior": 1e-3, "topic_word_prior": 2e-3},
        {"doc_topic_prior": 1e-7, "topic_word_prior": 1e-12},
        {"learning_decay": 0, "total_samples": 10},
        {"learning_decay": 1.0, "learning_offset": 1, "batch_size": 1},
        {"evaluate_every": 1, "max_iter": 9, "perp_tol": 3},
        {"evaluate_every": 2, "max_iter": 3},
        pytest.param({"random_state": np.random.RandomState(np.random.PCG64(1))}, id="PCG64"),
    ],
    ids=str,
)
def test_options(method, options):
    assert_same(model_of(learning_method=method, **options), everything(counts()))


@pytest.mark.parametrize(
    "form",
    [
        sp.csc_array,
        lambda X: TfidfTransformer().fit_transform(X),
        lambda X: X * 1e6,
        lambda X: X * 1e-6,
        lambda X: X.toarray(),
        lambda X: np.asfortranarray(X.toarray() + 0.5),
        lambda X: X.toarray().tolist(),
        lambda X: pd.DataFrame(X.toarray()).add_prefix("word"),
        lambda X: X[:, :1] + sp.csr_matrix(np.ones((30, 1))),
    ],
)
def test_forms_of_input(form):
    assert_same(model_of(learning_method="online"), everything(form(counts())))


def test_rows_of_several_tiles_and_a_batch_with_no_words():
    X = sp.vstack([counts(9, 1500, 3000), sp.csr_matrix((8, 1500))]).tocsr()
    assert_same(model_of(6, learning_method="online"), everything(X))


def test_tables_come_out_if_asked_for():
    model = model_of().set_output(transform="pandas")
    with fastbow.accelerate():
        ours = model.fit_transform(counts())
    pd.testing.assert_frame_equal(ours, model.fit_transform(counts()))


def test_the_global_generator_is_left_the_same():
    def use(model):
        np.random.seed(3)
        return [model.fit(counts()).components_, np.random.rand()]

    assert_same(model_of(random_state=None), use)


def test_partial_fit_reads_edits_and_updates_the_very_array():
    def use(model):
        held = model.partial_fit(counts()).components_
        held[0] *= 3
        model.exp_dirichlet_component_[1] /= 2
        before = model.transform(counts())
        return [before, model.partial_fit(counts(seed=1)).components_ is held, held]

    assert_same(model_of(), use)


def test_the_log_is_the_same(capsys):
    model = model_of(verbose=1, evaluate_every=2, max_iter=3)
    model.fit(counts())
    expected = capsys.readouterr()
    with fastbow.accelerate() as report:
        model.fit(counts())
    assert (capsys.readouterr(), report.calls[0]["native"]) == (expected, True)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_the_draws_of_worker_processes(method):
    assert_same(model_of(learning_method=method, n_jobs=2), everything(counts(25)))


def test_the_draws_of_joblibs_other_backends():
    with parallel_backend("sequential"):
        assert_same(model_of(n_jobs=2), everything(counts()))
    with parallel_backend("threading"), fastbow.accelerate() as report:
        model_of(n_jobs=2).fit(counts())
    assert "backend" in report.calls[0]["reason"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("options", "X", "reason"),
    [
        ({}, counts().astype(np.float32), "float32"),
        ({}, pd.DataFrame(counts().toarray(), dtype=np.float32), "float32"),
        ({"doc_topic_prior": np.float32(0.1)}, counts(), "float32"),
        ({"doc_topic_prior": 0}, counts(), "prior"),
        ({"topic_word_prior": 0}, counts(), "prior"),
        ({"verbose": 2}, counts(), "verbose"),
        ({}, sp.csr_array(([1.0, 2, 3], [1, 0, 1], [0] * 10 + [3]), (10, 2)), "twice"),
        ({}, sp.csr_array(np.full((3, 3), 1e308)), "too large"),
    ],
)
def test_what_is_declined_starts_from_the_same_draws(options, X, reason):
    model = model_of(learning_method="online", random_state=np.random.RandomState(0), **options)
    assert_same(model, lambda model: [model.fit(X.copy())], reason)


def test_a_step_that_is_overridden_or_replaced_is_obeyed(monkeypatch):
    class Unbounded(LatentDirichletAllocation):
        def _approx_bound(self, *_):
            return 0.0

    with fastbow.accelerate():
        assert Unbounded(max_iter=1).fit(counts()).bound_ == 1
        monkeypatch.setattr(LatentDirichletAllocation, "_approx_bound", Unbounded._approx_bound)
        assert model_of().fit(counts()).bound_ == 1


def test_another_digamma_function_is_noticed(monkeypatch):
    from scipy.special import digamma

    def exact(counts):
        return digamma(counts) - digamma(counts.sum(axis=1, keepdims=True))

    assert lda._agrees_with_scikit_learn.__wrapped__()
    monkeypatch.setattr("sklearn.decomposition._lda._dirichlet_expectation_2d", exact)
    assert not lda._agrees_with_scikit_learn.__wrapped__()


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: model_of().fit(-counts()), "Negative values"),
        (lambda: model_of().transform(counts()), "not fitted"),
        (lambda: model_of(0).fit(counts()), "n_components"),
        (lambda: model_of().fit(counts()).score(counts(width=50)), "50 features"),
    ],
)
def test_errors_are_scikit_learns(use, message):
    with fastbow.accelerate(), pytest.raises(ValueError, match=message):
        use()


@pytest.mark.parametrize("method", METHODS)
def test_threads_and_simd_levels_give_the_same_bits(method, simd_level):
    X, model = counts(400, 3000, 300), model_of(10, learning_method=method, batch_size=200)
    with fastbow.accelerate():
        found = pickle.dumps(everything(X)(deepcopy(model)))
        core.use_simd(core.simd_levels()[0])
        with threadpool_limits(1):
            assert pickle.dumps(everything(X)(model)) == found


@not_on_windows("signals")
@pytest.mark.parametrize("name", ["fit", "partial_fit"])
def test_ctrl_c_leaves_the_model_as_it_was(name):
    model = model_of(random_state=np.random.RandomState(0)).fit(counts())
    before = pickle.dumps(model.set_params(max_doc_update_iter=10**15, mean_change_tol=0))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    with fastbow.accelerate():
        model_of().fit(counts())
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            getattr(model, name)(counts())
    assert pickle.dumps(model) == before


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_real_text(texts, method):
    X = CountVectorizer().fit_transform(texts[:: len(texts) // 300])
    assert_same(model_of(10, learning_method=method, max_iter=5, batch_size=128), everything(X))
