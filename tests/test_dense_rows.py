"""Finding the non-zeros of dense matrices, against SciPy."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from fastbow.core.csr import sparse_if_mostly_zero
from numpy.testing import assert_array_equal


def mostly_zeros(shape, dtype=np.float64, density=0.03):
    random = np.random.default_rng(0)
    return ((random.random(shape) < density) * random.integers(1, 9, shape)).astype(dtype)


def assert_is_scipys(found, dense):
    expected = sp.csr_array(np.asarray(dense))
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    for part in "indptr", "indices", "data":
        assert_array_equal(getattr(found, part), getattr(expected, part))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int32, np.uint8, bool])
@pytest.mark.parametrize("shape", [(1, 200), (200, 1), (37, 64), (9, 129), (900, 3001)])
@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, pd.DataFrame, lambda cells: cells[::-2, ::2]]
)
def test_the_non_zeros_are_scipys(dtype, shape, layout):
    dense = layout(mostly_zeros(shape, dtype))
    assert_is_scipys(sparse_if_mostly_zero(dense), dense)


def test_nan_and_infinity_are_kept_and_negative_zero_is_not():
    dense = np.zeros((3, 70))
    dense[0, 1], dense[1, 65], dense[2, 2] = np.nan, -np.inf, -0.0
    assert_is_scipys(sparse_if_mostly_zero(dense), dense)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_limit_is_exact_wherever_the_values_are(threads):
    dense = np.zeros((1600, 1000))
    dense[-99:], dense[1:62] = 1, 1
    assert_is_scipys(sparse_if_mostly_zero(dense, threads=threads), dense)
    dense[800, 1] = 1
    assert sparse_if_mostly_zero(dense, threads=threads) is None


@pytest.mark.parametrize(
    "given",
    [
        np.ones((40, 40)),
        np.zeros(9),
        np.zeros((0, 9)),
        np.zeros((9, 9), object),
        np.zeros((9, 9), np.float16),
        np.zeros((9, 9), ">i8"),
        np.ma.zeros((9, 9)),
        sp.csr_matrix((9, 9)).todense(),
        pd.DataFrame({"text": ["a"], "count": [0]}),
        pd.DataFrame({"count": [0, None]}, dtype="Int64"),
        [[0, 0]],
    ],
)
def test_anything_else_is_left(given):
    assert sparse_if_mostly_zero(given) is None
