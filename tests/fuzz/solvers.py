"""The input of the linear solvers, against scikit-learn's."""

import warnings

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow.classifiers.logistic import with_inverse_penalty
from fastbow.errors import NotNativeError
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning

from tests.fuzz.choices import any_simd_level

_VALUES = [1, 1, 1, 2, 3, 0, -1, 0.5, 0.125]
_EXTREMES = [1e300, -1e300, 1e154, 1e30, 1e-300, 5e-324]
_FORMATS = [sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_array, sp.lil_matrix, sp.bsr_array]


def _problem(choices):
    """Rows may be empty or unsorted, and may store a zero, or one cell twice."""
    height, width = 1 + choices.randrange(24), 1 + choices.randrange(choices.choice([4, 12, 60]))
    offsets = np.cumsum([0, *(choices.randrange(5) for _ in range(height))], dtype=np.int32)
    columns = np.array([choices.randrange(width) for _ in range(offsets[-1])], np.int32)
    values = np.array([choices.choice(_VALUES) for _ in columns], np.float64)
    values = values.astype(choices.choice([np.float64, np.float64, np.float32, np.int64, np.int8]))
    classes = choices.choice([2, 2, 3, 5, 20])
    labels = np.array([choices.randrange(classes) for _ in range(height)])
    weights = np.array([choices.choice([1, 1, 2, 0.25, 0]) for _ in labels], np.float64)
    rows = sp.csr_array((values, columns, offsets), (height, width))
    return rows, labels, choices.choice([None, weights])


def _models(choices):
    """Ours and scikit-learn's, which both go all the way to the optimum."""
    cost = choices.choice([1, 1, 0.01, 10])
    shared = {
        "fit_intercept": choices.choice([True, True, False]),
        "class_weight": choices.choice([None, None, "balanced", {0: 3}]),
        "tol": 1e-9,
        "max_iter": 5000,
    }
    if choices.randrange(2):
        shared |= with_inverse_penalty(cost)
        return fastbow.LogisticRegression(**shared), linear_model.LogisticRegression(**shared)
    shared |= {"C": cost, "intercept_scaling": choices.choice([1, 1, 0.1, 5]), "random_state": 0}
    shared["loss"] = choices.choice(["squared_hinge", "hinge"])
    dual = shared["loss"] == "hinge" or choices.choice([True, False, "auto"])
    return fastbow.LinearSVC(dual=dual, **shared), svm.LinearSVC(dual=True, **shared)


def _converges(model, *problem):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(*problem)
    return not any(issubclass(each.category, ConvergenceWarning) for each in caught)


def _check_the_optimum(ours, theirs, rows, labels, weights, choices):
    # scikit-learn's solvers need each cell once, and would compute in float32.
    tidy = sp.csr_array(rows.toarray().astype(np.float64))
    given = choices.choice(_FORMATS)(rows)
    try:
        they_converge = _converges(theirs, tidy, labels, weights)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            ours.fit(tidy, labels, weights)
        return
    we_converge = _converges(ours, given, labels, weights)
    assert np.array_equal(ours.classes_, theirs.classes_)
    if ours.fallback_reason_ is None and we_converge and they_converge:
        # A class of no weight has no finite intercept, but its probability still has a limit.
        method = "predict_proba" if hasattr(theirs, "predict_proba") else "decision_function"
        found, expected = getattr(ours, method)(given), getattr(theirs, method)(tidy)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def solvers(choices):
    """A sound problem gets scikit-learn's optimum. No other gets a silent NaN or a hang."""
    (ours, theirs), kind = _models(choices), choices.randrange(8)
    rows, labels, weights = _problem(choices)
    with any_simd_level(choices):
        if kind < 5 or not rows.nnz:
            _check_the_optimum(ours, theirs, rows, labels, weights, choices)
            return
        rows.data, at = rows.data.astype(np.float64), choices.randrange(rows.nnz)
        if kind == 5:
            part, value = choices.choice(
                [
                    *((rows.indices, column) for column in (-1, rows.shape[1], 2**31 - 1)),
                    *((rows.indptr, offset) for offset in (-1, rows.nnz + 1)),
                    *((rows.data, value) for value in (np.nan, np.inf)),
                ]
            )
            part[at % len(part)] = value
            with pytest.raises(ValueError, match=r"malformed|NaN|infinity"):
                ours.fit(rows, labels, weights)
            return
        part = rows.data if kind == 6 or weights is None else weights
        part[at % len(part)] = choices.choice(_EXTREMES)
        _check_an_extreme(ours.set_params(max_iter=50), rows, labels, weights)


def _check_an_extreme(model, rows, labels, weights):
    """scikit-learn is no judge here, since its SVM can loop for ever on such numbers."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model.fit_each([model], rows, [labels], weights)
        except (NotNativeError, ValueError):
            return
    is_warned = any(issubclass(each.category, ConvergenceWarning) for each in caught)
    assert is_warned or (np.isfinite(model.coef_).all() and np.isfinite(model.intercept_).all())
