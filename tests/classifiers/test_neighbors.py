import numpy as np
import pytest
import scipy.sparse as sp
from fastbow import KNeighborsClassifier, reference
from hypothesis import given
from hypothesis import strategies as st
from sklearn import neighbors
from sklearn.feature_extraction import text
from sklearn.metrics import pairwise

from tests.strategies import random_matrix, seeds
from tests.support import as_rows, assert_close

metrics = st.sampled_from(["cosine", "euclidean"])


def fitted(rows, labels, k, **parameters):
    return KNeighborsClassifier(k, **parameters).fit(sp.csr_matrix(rows), labels)


@given(seeds, metrics, st.integers(1, 39), st.sampled_from([np.float32, np.float64]), st.booleans())
def test_neighbours_equal_a_stable_sort_of_all_distances(seed, metric, k, dtype, is_self):
    train = random_matrix(seed, 40, 8, dtype, signed=True, whole=True)
    queries = train.copy() if is_self else random_matrix(seed + 1, 90, 8, dtype, whole=True)
    everything = pairwise.pairwise_distances(queries, train, metric)
    if is_self:
        np.fill_diagonal(everything, np.inf)
    expected = np.argsort(everything, axis=1, kind="stable")[:, :k]
    model = fitted(train, np.zeros(40), k, metric=metric)
    distances, indices = model.kneighbors(None if is_self else queries)
    assert np.array_equal(indices, expected)
    assert distances.dtype == dtype
    assert np.array_equal(distances, np.take_along_axis(everything, expected, axis=1))


@pytest.mark.slow
@given(
    seeds, metrics, st.integers(1, 9), st.sampled_from(["uniform", "distance"]), st.integers(0, 3)
)
def test_native_reference_and_scikit_learn_agree(seed, metric, k, weights, outputs):
    random = np.random.default_rng(seed)
    # Rows with every term, so that no two distances tie.
    train, queries = (sp.csr_matrix(random.normal(size=(rows, 5))) for rows in (30, 12))
    labels = random.integers(2, size=(30, outputs + 1)) if outputs else random.choice([*"cab"], 30)
    parameters = {"n_neighbors": k, "metric": metric, "weights": weights}
    ours = KNeighborsClassifier(**parameters).fit(train, labels)
    theirs = neighbors.KNeighborsClassifier(**parameters).fit(train, labels)
    plain = reference.KNeighborsClassifier(**parameters).fit(as_rows(train), labels.tolist())
    for other, rows in ((theirs, queries), (plain, as_rows(queries))):
        assert np.array_equal(ours.predict(queries), other.predict(rows))
        np.testing.assert_allclose(
            ours.predict_proba(queries), other.predict_proba(rows), atol=1e-9
        )
        assert_close(ours.kneighbors(queries), other.kneighbors(rows))
        assert_close(ours.kneighbors(), other.kneighbors())
    assert_close(
        ours.kneighbors_graph(queries).toarray(), theirs.kneighbors_graph(queries).toarray()
    )


@pytest.mark.parametrize("metric", ["cosine", "minkowski"])
def test_real_text_even_with_unsorted_rows(metric, texts):
    vectorizer = text.TfidfVectorizer()
    unsorted, rows = vectorizer.fit_transform(texts[:700]), vectorizer.transform(texts[500:900])
    for train, queries in ((unsorted, rows), (rows, unsorted), (rows, rows.copy())):
        labels = np.arange(train.shape[0]) % 3
        theirs = neighbors.KNeighborsClassifier(metric=metric).fit(train, labels)
        for n_jobs in (1, 4):
            ours = KNeighborsClassifier(metric=metric, n_jobs=n_jobs).fit(train, labels)
            assert_close(ours.kneighbors(queries)[0], theirs.kneighbors(queries)[0])


@pytest.mark.parametrize(("metric", "is_dense"), [("manhattan", False), ("cosine", True)])
def test_other_metrics_and_dense_data(metric, is_dense):
    X, y = np.random.default_rng(0).random((30, 4)), np.arange(30) % 3
    X = X if is_dense else sp.csr_matrix(X)
    theirs = neighbors.KNeighborsClassifier(metric=metric).fit(X, y)
    assert_close(
        KNeighborsClassifier(metric=metric).fit(X, y).predict_proba(X), theirs.predict_proba(X)
    )


def test_worked_examples():
    one = sp.csr_matrix([[1]])
    assert fitted([[2], [2], [1], [1]], [0] * 4, 1).kneighbors(one)[1].tolist() == [[2]]
    for metric in ("cosine", "euclidean"):
        same = fitted(np.ones((300, 1)), [0] * 300, 3, metric=metric)
        assert same.kneighbors(one, return_distance=False).tolist() == [[0, 1, 2]]
    query, train = sp.csr_matrix([[0, 1]]), [[1, 0], [0, 0]]
    assert fitted(train, [0, 1], 2).kneighbors(query)[1].tolist() == [[1, 0]]
    assert fitted(train, [0, 1], 2, metric="cosine").kneighbors(query)[0].tolist() == [[1, 1]]
    assert fitted([[1], [2]], ["b", "a"], 2).predict(one) == ["a"]
    exact = fitted([[1], [1.1], [0.9]], [0, 1, 1], 3, weights="distance")
    assert exact.predict_proba(one).tolist() == [[1, 0]]
    assert fitted([[1], [2], [4]], [0] * 3, 1).kneighbors()[1].ravel().tolist() == [1, 0, 1]


def test_mistakes():
    one, model = sp.csr_matrix([[1.0]]), fitted([[1], [2]], [0, 1], 3)
    with pytest.raises(ValueError, match="n_neighbors <= n_samples_fit"):
        model.predict(one)
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        model.kneighbors(n_neighbors=2)
    with pytest.raises(ValueError, match="n_neighbors > 0"):
        model.kneighbors(one, 0)
    with pytest.raises(ValueError, match="expecting 1 features"):
        model.kneighbors(sp.csr_matrix((1, 2)), 1)
    with pytest.raises(ValueError, match="NaN"):
        model.kneighbors(one * np.nan, 1)
    with pytest.raises(ValueError, match="overflow"):
        fitted([[1e200]], [0], 1).kneighbors(one * 1e200)
    with pytest.raises(ValueError, match="zero weights"):
        model.set_params(n_neighbors=1, weights=np.zeros_like).predict(one)


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "l2", "minkowski"])
def test_the_parent_does_none_of_the_work(metric, monkeypatch):
    for method in ("kneighbors", "predict", "predict_proba"):
        monkeypatch.setattr(neighbors.KNeighborsClassifier, method, None)
    assert fitted(np.eye(2), [5, 7], 1, metric=metric).predict(sp.csr_matrix([[0, 2]])) == [7]
