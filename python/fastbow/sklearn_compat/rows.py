"""Checking the rows that a model is given, as scikit-learn's ``validate_data`` does."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_X_y
from sklearn.utils.validation import validate_data

from fastbow.core.csr import check_structure, sparse_if_mostly_zero
from fastbow.core.types import Array, Csr, MatrixLike
from fastbow.sklearn_compat.options import option

_PLAIN_DTYPES = np.float64, np.float32, np.int64


def _is_plain(matrix: Any) -> bool:
    """Whether it is a CSR matrix that scikit-learn's checks would pass on as it is."""
    return (
        type(matrix) in (sp.csr_matrix, sp.csr_array)
        and matrix.ndim == 2
        and 0 not in matrix.shape
        and matrix.dtype in _PLAIN_DTYPES
        and bool(matrix.dtype.kind == "i" or np.isfinite(matrix.data).all())
    )


def checked_rows(model: BaseEstimator, X: MatrixLike, *, reset: bool = False) -> Csr | Array:
    """Finite rows of the width that the model knows. Those that are mostly zeros become CSR."""
    check_structure(X)
    if _passes_as_it_is(model, X, reset):
        return X
    if (rows := _non_zeros(model, X, reset)) is None:
        return validate_data(model, X, accept_sparse="csr", reset=reset)
    return check_array(rows, accept_sparse="csr", estimator=model, input_name="X")


def checked_examples(
    model: BaseEstimator, X: MatrixLike, y: Any, *, reset: bool = True
) -> tuple[Csr | Array, Array]:
    """Like `checked_rows`, with a label for each row."""
    check_structure(X)
    labels = _plain_labels(y) if sp.issparse(X) else None
    if labels is not None and labels.shape == np.shape(X)[:1] and _passes_as_it_is(model, X, reset):
        return X, labels
    if y is None or (rows := _non_zeros(model, X, reset)) is None:
        return validate_data(model, X, y, accept_sparse="csr", reset=reset)
    return check_X_y(rows, y, accept_sparse="csr", estimator=model)


def _passes_as_it_is(model: BaseEstimator, X: Any, reset: bool) -> bool:
    """On a few rows, scikit-learn's checks take many times as long as the work."""
    if hasattr(model, "feature_names_in_") or not _is_plain(X):
        return False
    if reset:
        model.n_features_in_ = X.shape[1]
    return bool(getattr(model, "n_features_in_", None) == X.shape[1])


def _plain_labels(y: object) -> Array | None:
    """The labels as scikit-learn's checks would give them, if they are whole numbers or strings."""
    if type(y).__name__ not in ("list", "ndarray", "Series"):
        return None
    # The checks turn pandas's own types of numbers into floats.
    if not isinstance(dtype := getattr(y, "dtype", None), np.dtype | None) and str(dtype) != "str":
        return None
    kind = (labels := np.asarray(y)).dtype.kind
    return labels if kind in "biuU" or set(map(type, labels.flat)) == {str} else None


def _non_zeros(model: BaseEstimator, X: MatrixLike, reset: bool) -> Csr | None:
    rows = sparse_if_mostly_zero(X, threads=option(model, "n_jobs"))
    if rows is not None:
        # A table's column names are noted or compared before they are lost.
        validate_data(model, X, skip_check_array=True, reset=reset)
    return rows
