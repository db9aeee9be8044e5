import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow import cosine_distances, cosine_similarity, euclidean_distances, reference
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import pairwise

from tests.strategies import random_matrix, seeds
from tests.support import as_rows, assert_close, assert_same_matrix

NAMES = ["cosine_similarity", "cosine_distances", "euclidean_distances", "linear_kernel"]
dtypes = st.sampled_from([np.float64, np.float32, np.int64])


@pytest.mark.slow
@given(
    st.sampled_from(NAMES),
    seeds,
    st.integers(1, 90),
    dtypes,
    st.none() | dtypes,
    st.sampled_from(["csr", "csc", "coo", "lil", "dense"]),
)
def test_native_reference_and_scikit_learn_agree(name, seed, height, dtype, other_dtype, form):
    sparse = random_matrix(seed, height, 15, dtype, signed=True)
    X = sparse.toarray() if form == "dense" else sparse.asformat(form)
    Y = None if other_dtype is None else random_matrix(seed + 1, 30, 15, other_dtype)
    ours, theirs = getattr(fastbow, name)(X, Y), getattr(pairwise, name)(X, Y)
    assert ours.dtype == theirs.dtype
    assert_close(ours, theirs)
    if ours.dtype == np.float64:
        plain = getattr(reference, name)(as_rows(sparse), None if Y is None else as_rows(Y))
        np.testing.assert_allclose(ours, plain, atol=1e-6 if "euclid" in name else 1e-12)


@pytest.mark.slow
@given(st.sampled_from(NAMES[::3]), seeds, dtypes, st.sampled_from([sp.csr_array, sp.csr_matrix]))
def test_sparse_output(name, seed, dtype, container):
    X = container(random_matrix(seed, 60, 40, dtype, signed=True, whole=True))
    ours = getattr(fastbow, name)(X, dense_output=False)
    assert_same_matrix(ours, getattr(pairwise, name)(X, dense_output=False))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_threads_and_simd_levels_change_no_bit(name, dtype, texts, simd_level):
    X = fastbow.TfidfVectorizer(dtype=dtype).fit_transform(texts[:900])
    expected = getattr(fastbow, name)(X[:500], X, n_jobs=1)
    assert np.array_equal(getattr(fastbow, name)(X[:500], X, n_jobs=5), expected)
    assert np.array_equal(expected, getattr(pairwise, name)(X[:500], X))


@pytest.mark.parametrize("name", NAMES)
def test_unsorted_repeated_and_very_wide_rows(name):
    X = sp.csr_matrix(([0.1, 0.7, 0.3, 0.3, 0.9], [5, 0, 2, 2, 5], [0, 4, 5, 5]), shape=(3, 6))
    expected = getattr(pairwise, name)(X, X.copy())
    assert_close(getattr(fastbow, name)(X, X.copy()), expected)
    wide = sp.csr_matrix((X.data, X.indices * 400_000_000, X.indptr), shape=(3, 2**31 - 1))
    assert_close(getattr(fastbow, name)(wide, wide.copy()), expected)


def test_worked_examples():
    zero, ones = sp.csr_matrix((1, 3)), sp.csr_matrix([[1.0, 1, 1]])
    assert cosine_similarity(zero, ones) == 0
    assert cosine_distances(zero) == cosine_distances(zero, zero) == 0
    assert cosine_distances(zero, zero.copy()) == 1
    assert cosine_similarity(ones) == 1.0000000000000002
    assert cosine_distances(ones, ones.copy()) == 0
    assert cosine_similarity(sp.csr_matrix([[1e-16]])) == 1
    assert cosine_similarity([[1e-16]]) < 1e-30
    assert euclidean_distances(sp.csr_matrix([[1e8]]), sp.csr_matrix([[1e8 + 1]])) == 0
    twice = sp.csr_matrix(([1.0, 1.0], [0, 0], [0, 2]))
    assert cosine_similarity(twice) == pytest.approx(2)


def test_given_norms_and_squares():
    X, Y = random_matrix(0, 4, 5), random_matrix(1, 3, 5)
    given = {
        "X_norm_squared": np.full(4, 50.0),
        "Y_norm_squared": np.full((3, 1), 9),
        "squared": True,
    }
    assert_close(euclidean_distances(X, Y, **given), pairwise.euclidean_distances(X, Y, **given))
    with pytest.raises(ValueError, match="Y_norm_squared"):
        euclidean_distances(X, Y, Y_norm_squared=np.ones(4))


@pytest.mark.parametrize("name", NAMES)
def test_bad_input(name):
    function = getattr(fastbow, name)
    with pytest.raises(ValueError, match="Incompatible dimension"):
        function(sp.csr_matrix((1, 2)), sp.csr_matrix((1, 3)))
    with pytest.raises(ValueError, match="NaN"):
        function(sp.csr_matrix([[np.nan]]))
    with pytest.raises(MemoryError, match="top_k"):
        function(sp.csr_matrix((9_000_000, 1)))


@pytest.mark.parametrize("name", NAMES)
def test_sparse_rows_are_not_left_to_scikit_learn(name, monkeypatch):
    function = getattr(fastbow, name)
    monkeypatch.setattr(pairwise, name, None)
    assert function(random_matrix(0, 4, 5)).shape == (4, 4)
