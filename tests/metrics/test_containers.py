"""Labels give the same figures in every container, since each is numbered in its own way."""

import fastbow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from fastbow import metrics
from sklearn import metrics as theirs

CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "array": np.array,
    "strided": lambda labels: np.repeat(labels, 2)[::2],
    "swapped": lambda labels: (cells := np.array(labels)).astype(cells.dtype.newbyteorder()),
    "pandas": lambda labels: pd.Series(labels, index=range(len(labels), 0, -1)),
    "categories": lambda labels: pd.Series(labels, dtype="category"),
    "polars": pl.Series,
}
CLASSES = {
    "strings": ["b", "", "é", "a longer label", "😀"],
    "short strings": ["ab", "a", "b"],
    "integers": [7, -1, 0, 2**40],
    "flags": [True, False],
    "many": [f"class {number}" for number in range(600)],
}


def drawn(classes, seed):
    return [classes[at] for at in np.random.default_rng(seed).integers(len(classes), size=2000)]


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("classes", CLASSES.values(), ids=CLASSES)
def test_figures_agree_with_scikit_learn(container, classes):
    truth, guesses = drawn(classes, 0), drawn(classes, 1)
    given, expected = (
        (container(truth), container(guesses)),
        theirs.confusion_matrix(truth, guesses),
    )
    np.testing.assert_array_equal(metrics.confusion_matrix(*given), expected)
    np.testing.assert_array_equal(metrics.evaluate(*given).confusion_matrix, expected)
    assert metrics.accuracy_score(*given) == theirs.accuracy_score(truth, guesses)


@pytest.mark.parametrize(
    "container",
    [list, iter, pd.Series, pl.Series, lambda cells: pa.chunked_array([cells[:2], cells[2:]])],
)
def test_a_null_is_an_abstention_or_names_its_row(container):
    labels = ["a", "a", "b", None, "b"]
    assert metrics.evaluate(list("aabbb"), container(labels)).abstained == 1
    with pytest.raises(ValueError, match="row 3 is missing"):
        metrics.evaluate(container(labels), list("aabbb"))


@pytest.mark.parametrize("name", ["MultinomialNB", "LogisticRegression", "LinearSVC"])
def test_score_is_the_accuracy(name):
    rows, labels = sp.csr_array(np.eye(40)[np.arange(2000) % 40]), drawn(["x", "y", "z"], 0)
    model, weights = getattr(fastbow, name)().fit(rows, labels), np.arange(2000)
    expected = theirs.accuracy_score(labels, model.predict(rows), sample_weight=weights)
    assert model.score(rows, labels, weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_accuracy_is_accelerated(container):
    given = [container(drawn(CLASSES["strings"], seed)) for seed in range(2)]
    calls = [{}, {"normalize": False}, {"sample_weight": np.arange(2000) / 7}]
    expected = [repr(theirs.accuracy_score(*given, **options)) for options in calls]
    with fastbow.accelerate() as report:
        assert [repr(theirs.accuracy_score(*given, **options)) for options in calls] == expected
    assert {call["native"]: call["calls"] for call in report.calls} == {True: 2, False: 1}
