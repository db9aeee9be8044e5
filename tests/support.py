"""Comparisons with scikit-learn and the reference."""

import sys
import warnings

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow.cli.demo import as_matrix
from sklearn.feature_extraction import text


def not_on_windows(need):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"needs {need}")


def tolerance(dtype):
    return 1e-6 if dtype == np.float32 else 1e-12


def assert_close(ours, theirs):
    ours = np.asarray(ours)
    limit = tolerance(ours.dtype)
    assert ours.shape == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=limit, atol=limit)


def assert_same_matrix(ours, theirs):
    """The same class, dtypes, stored cells and values, and with sorted rows."""
    assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
    assert (ours.indices.dtype, ours.indptr.dtype) == (np.int32, np.int32)
    theirs = theirs.copy()
    theirs.has_sorted_indices = False
    theirs.sort_indices()
    np.testing.assert_array_equal(ours.indptr, theirs.indptr)
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    assert_close(ours.data, theirs.data)


def assert_identical(a, b):
    for part in ("indptr", "indices", "data"):
        assert getattr(a, part).tobytes() == getattr(b, part).tobytes()


def assert_same_rows(ours, rows):
    """``rows`` come from the reference."""
    assert_same_matrix(ours, sp.csr_matrix(as_matrix(rows, ours.shape[1]), dtype=ours.dtype))


def as_rows(matrix):
    matrix = sp.csr_array(matrix)
    cells = map(slice, matrix.indptr[:-1], matrix.indptr[1:])
    return [
        dict(zip(matrix.indices[row].tolist(), matrix.data[row].tolist(), strict=True))
        for row in cells
    ]


def pair(name, **parameters):
    return getattr(fastbow, name)(**parameters), getattr(text, name)(**parameters)


def compare(ours, theirs, documents, others=None):
    """Check that two vectorizers give the same results, or refuse alike.

    Returns our matrix, or None if they refused.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = theirs.fit_transform(documents)
        except (ValueError, TypeError) as error:
            with pytest.raises(type(error)):
                ours.fit_transform(documents)
            return None
        matrix = ours.fit_transform(documents)
        assert_same_matrix(matrix, expected)
        others = documents if others is None else others
        assert_same_matrix(ours.transform(others), theirs.transform(others))
    if hasattr(theirs, "vocabulary_"):
        assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    return matrix


def terms(document, **parameters):
    """Each term of one document with its count, once scikit-learn has agreed."""
    ours, theirs = pair("CountVectorizer", **parameters)
    matrix = compare(ours, theirs, [document])
    if matrix is None:
        return {}
    return dict(zip(ours.get_feature_names_out(), matrix.toarray()[0].tolist(), strict=True))
