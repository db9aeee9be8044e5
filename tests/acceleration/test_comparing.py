"""The pairwise functions and neighbours give scikit-learn's very bits, whichever way they run."""

import fastbow
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from fastbow.acceleration import comparing
from fastbow.core import search
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import pairwise
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from tests import corpora
from tests.support import assert_identical

NAMES = ["cosine_similarity", "cosine_distances", "euclidean_distances", "linear_kernel"]
DTYPES = [np.float64, np.float32, np.int64]
METRICS = ["cosine", "minkowski"]


def rows_of(seed, height, dtype, *, width=300, longest=150, order="shuffled", levels=1000):
    """Rows of very different lengths, some empty. Few ``levels`` of value make for many ties."""
    random = np.random.default_rng(seed)
    lengths = random.integers(longest + 1, size=height)
    rows = [random.choice(width, length, replace=order == "repeated") for length in lengths]
    columns = np.concatenate([np.sort(row) if order == "sorted" else row for row in rows])
    values = random.integers(1, levels + 1, len(columns)) / (
        7 if np.dtype(dtype).kind == "f" else 1
    )
    parts = values.astype(dtype), columns, np.concatenate([[0], lengths.cumsum()])
    return sp.csr_matrix(parts, shape=(height, width))


def accelerated(call, *, native=True):
    with fastbow.accelerate() as report:
        result = call()
    assert any(each["native"] for each in report.calls) == native, report
    return result


def assert_same_bits(ours, theirs):
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same_bits(*pair)
    else:
        assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
        assert ours.tobytes() == theirs.tobytes()


def assert_unchanged_by_the_switch(call, *, native=True):
    assert_same_bits(accelerated(call, native=native), call())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("order", ["sorted", "shuffled", "repeated"])
@pytest.mark.parametrize("dtype", [*DTYPES, np.uint8])
def test_any_number_of_queries_on_either_side(name, order, dtype):
    X = rows_of(0, 150, dtype, order=order, levels=100)
    stored = X.indices.copy(), X.data.copy()
    others = [X[3], X[:5], X[:90], *(rows_of(1, 2, each) for each in DTYPES)]
    for sides in [*((X, other) for other in others), *((other, X) for other in others), (X[:2],)]:
        expected = getattr(pairwise, name)(*sides)
        assert_same_bits(getattr(fastbow, name)(*sides), expected)
        assert_same_bits(accelerated(lambda s=sides: getattr(pairwise, name)(*s)), expected)
    assert_unchanged_by_the_switch(lambda: getattr(pairwise, name)(X))
    assert_same_bits((X.indices, X.data), stored)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_query_takes_one_pass_on_any_threads(name, dtype, simd_level, monkeypatch):
    X = sp.vstack([rows_of(0, 301, dtype)] * 30, format="csr")
    monkeypatch.setattr(search, "pair", None)
    for sides in (X[7], X), (X, X[7]), (X[:3], X), (X, X[:3]):
        assert_same_bits(getattr(fastbow, name)(*sides, n_jobs=3), getattr(pairwise, name)(*sides))


def test_an_edit_between_queries_takes_effect():
    X = rows_of(0, 40, np.float64)
    before = fastbow.cosine_similarity(X[1], X)
    X.data[::2] *= 3
    after = fastbow.cosine_similarity(X[1], X)
    assert_same_bits(after, pairwise.cosine_similarity(X[1], X))
    assert not np.array_equal(before, after)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("array", "at", "value", "message"),
    [
        ("data", -1, np.nan, "NaN"),
        ("data", 0, -np.inf, "infinity"),
        ("indices", -1, 300, "index 300"),
        ("indices", 5, -1, "index -1"),
        ("indptr", 0, 1, "start at 0"),
        ("indptr", 1, 10**6, "decreases"),
        ("indptr", 1, -4, "decreases"),
        ("indptr", -1, 10**6, "ends at"),
    ],
)
def test_faults_are_named_on_either_side(name, dtype, array, at, value, message):
    for height, other in (2, 100), (100, 1):
        faulty = rows_of(0, height, np.float32 if array == "data" and dtype is np.int64 else dtype)
        getattr(faulty, array)[at] = value
        for sides in (faulty, rows_of(1, other, dtype)), (rows_of(1, other, dtype), faulty):
            with pytest.raises(ValueError, match=message):
                getattr(fastbow, name)(*sides)


@pytest.mark.parametrize("name", NAMES[::3])
def test_sparse_results_of_unsorted_rows(name):
    X = rows_of(0, 200, np.float64)
    with fastbow.accelerate():
        ours = getattr(pairwise, name)(X, dense_output=False)
    assert_identical(ours, getattr(pairwise, name)(X, dense_output=False))


def test_tied_neighbours_of_a_few_jams():
    vectorizer = CountVectorizer()
    rows = vectorizer.fit_transform(["plum jam", "pear jam", "fig jam", "lime jam", "jam"])
    model, query = KNeighborsClassifier(3).fit(rows, list("ababb")), vectorizer.transform(["jam"])
    assert_unchanged_by_the_switch(lambda: (*model.kneighbors(query), model.predict(query)))
    ours = fastbow.KNeighborsClassifier(3).fit(rows, list("ababb"))
    assert ours.kneighbors(query)[1].tolist() == [[4, 0, 1]]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [{"width": 12, "longest": 4, "levels": 2}, {}])
def test_neighbours_labels_and_shares(metric, dtype, shape):
    X, queries = rows_of(0, 400, dtype, **shape), rows_of(1, 150, dtype, **shape)
    labels = np.arange(400) % 7
    for weights, count in ("uniform", 1), ("distance", 6), ("uniform", 399):
        model = KNeighborsClassifier(count, metric=metric, weights=weights).fit(X, labels)
        for given in None, queries, queries[4], queries[:9].astype(np.float64).tocoo():
            for method in model.predict, model.predict_proba:
                assert_unchanged_by_the_switch(lambda m=method, g=given: m(g))
            assert_unchanged_by_the_switch(lambda m=model, g=given: m.kneighbors(g))
    assert_unchanged_by_the_switch(lambda: model.kneighbors(queries, 400, return_distance=False))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("n_jobs", "megabytes"), [(None, 1024), (2, 1024), (None, 1)])
def test_a_row_among_its_copies_however_the_work_is_split(metric, dtype, n_jobs, megabytes):
    X = rows_of(0, 900, dtype, width=9, longest=3, levels=3)
    model = NearestNeighbors(metric=metric, n_jobs=n_jobs).fit(X)
    with sklearn.config_context(working_memory=megabytes):
        assert_unchanged_by_the_switch(lambda: model.kneighbors())


def test_another_way_of_choosing_is_left_alone():
    class Farthest(NearestNeighbors):
        def _kneighbors_reduce_func(self, distances, *rest, **named):
            return super()._kneighbors_reduce_func(1 - distances, *rest, **named)

    X = rows_of(0, 100, np.float64)
    model = Farthest(metric="cosine").fit(X)
    with fastbow.accelerate():
        found = model.kneighbors(X)
    assert_same_bits(found, model.kneighbors(X))
    model = NearestNeighbors(metric="l2").fit(rows_of(0, 100, np.float64, order="sorted"))
    assert_unchanged_by_the_switch(lambda: model.kneighbors(), native=False)


def test_a_scikit_learn_that_rounds_differently_is_left_alone(monkeypatch):
    def coarser(*sides, **named):
        return pairwise.cosine_distances(*sides, **named).round(9)

    monkeypatch.setitem(pairwise.PAIRWISE_DISTANCE_FUNCTIONS, "cosine", coarser)
    probe = comparing._agrees_with_scikit_learn.__wrapped__
    monkeypatch.setattr(comparing, "_agrees_with_scikit_learn", probe)
    model = NearestNeighbors(metric="cosine").fit(rows_of(0, 100, np.float64))
    with fastbow.accelerate() as report:
        found = model.kneighbors()
    assert_same_bits(found, model.kneighbors())
    assert "rounds distances" in repr(report)


@pytest.mark.parametrize("metric", METRICS)
def test_fastbows_own_ties_are_in_index_order_for_any_number_of_queries(metric):
    X = rows_of(0, 300, np.int64, longest=3, levels=1)
    for rows in X, X.toarray():
        model = fastbow.KNeighborsClassifier(6, metric=metric).fit(rows, np.arange(300) % 3)
        distances = (
            pairwise.cosine_distances if metric == "cosine" else pairwise.euclidean_distances
        )(X, X.copy())
        expected = distances.argsort(kind="stable")[:, :6]
        for count in 1, 9, 300:
            assert_same_bits(model.kneighbors(rows[:count])[1], expected[:count])


FORMS = [np.ascontiguousarray, np.asfortranarray, pd.DataFrame, sp.csr_matrix]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [*DTYPES, bool])
@pytest.mark.parametrize("form", FORMS)
def test_dense_rows_that_are_mostly_zeros(name, dtype, form):
    X, Y = (rows_of(seed, 80, dtype, longest=20, levels=9).toarray() for seed in (0, 1))
    for sides in (form(X), Y), (Y[:1], form(X)), (X,):
        expected = getattr(pairwise, name)(*sides)
        ours = accelerated(lambda s=sides: getattr(pairwise, name)(*s))
        assert_same_bits(getattr(fastbow, name)(*sides), ours)
        assert (type(ours), ours.dtype) == (type(expected), expected.dtype)
        tolerance = 1e-6 if ours.dtype == np.float32 else 1e-12
        np.testing.assert_allclose(ours, expected, tolerance, tolerance)


def test_dense_rows_keep_their_own_rules():
    X = rows_of(0, 30, np.float64, longest=20).toarray()
    assert type(accelerated(lambda: pairwise.linear_kernel(X, dense_output=False))) is np.ndarray
    for left in X * 1e-30, X + 1, X[:, :20]:
        assert_unchanged_by_the_switch(lambda x=left: pairwise.cosine_similarity(x), native=False)
    X[3, 4] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fastbow.cosine_similarity(X)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_dense_neighbours_are_native_only_where_sums_are_exact(form, metric, dtype):
    X = rows_of(0, 200, dtype, longest=5, levels=2).toarray()
    model = NearestNeighbors(metric=metric).fit(form(X))
    for queries in X, X[:1]:
        with fastbow.accelerate() as report:
            found = model.kneighbors(queries)
        assert_same_bits(found, model.kneighbors(queries))
        is_exact = metric == "minkowski" and dtype is np.int64
        assert any(each["native"] for each in report.calls) == is_exact


@pytest.mark.slow
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("vectorizer", [CountVectorizer(), TfidfVectorizer(dtype=np.float32)])
def test_neighbours_on_banking77(metric, vectorizer):
    corpus = corpora.load("banking77")
    rows = vectorizer.fit_transform(corpus.texts("train"))
    model = NearestNeighbors(metric=metric).fit(rows)
    queries = vectorizer.transform(corpus.texts("test"))
    assert_unchanged_by_the_switch(lambda: model.kneighbors(queries))
