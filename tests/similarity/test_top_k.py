import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow import TfidfVectorizer, reference, top_k
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import pairwise

from tests.strategies import random_matrix, seeds
from tests.support import as_rows, assert_identical


def brute_force(A, B=None, k=10, threshold=None, metric="cosine"):
    """scikit-learn's scores for all pairs, ranked by a stable sort."""
    if metric == "cosine":
        scores = pairwise.cosine_similarity(A, B).clip(-1, 1)
    else:
        scores = pairwise.linear_kernel(A, B)
    is_kept = scores != 0
    if B is None:
        np.fill_diagonal(is_kept, False)
    if threshold is not None:
        least = 1e-6 if scores.dtype == np.float32 else 1e-12
        share = np.maximum(
            least, sp.csr_matrix(A).getnnz(axis=1) * float(np.finfo(scores.dtype).eps)
        )
        is_kept &= scores >= (threshold - abs(threshold) * share).astype(scores.dtype)[:, None]
    if k is not None:
        ranked = np.argsort(np.where(is_kept, -scores, np.inf), axis=1, kind="stable")
        np.put_along_axis(is_kept, ranked[:, k:], False, axis=1)
    return sp.csr_matrix(np.where(is_kept, scores, 0))


limits = st.tuples(
    st.sampled_from([1, 2, 5, 1000, None]), st.sampled_from([None, -0.5, 0, 0.5, 1, 4])
)


@given(
    seeds,
    st.integers(1, 150),
    st.integers(1, 30),
    limits.filter(lambda limit: limit != (None, None)),
    st.sampled_from(["cosine", "dot"]),
    st.sampled_from([np.float32, np.float64]),
    st.fixed_dictionaries({"signed": st.booleans(), "whole": st.booleans()}),
    st.booleans(),
)
def test_equals_brute_force(seed, height, width, limit, metric, dtype, kind, is_self_join):
    A = random_matrix(seed, height, width, dtype, **kind)
    B = None if is_self_join else random_matrix(seed + 1, 70, width, dtype, **kind)
    k, threshold = limit
    found = top_k(A, B, k, threshold=threshold, metric=metric)
    assert (found.shape, found.dtype) == ((height, height if is_self_join else 70), dtype)
    assert_identical(found, brute_force(A, B, k, threshold, metric))
    if dtype == np.float64 and (metric == "dot" or not kind["whole"]) and width > 20:
        others = None if is_self_join else as_rows(B)
        plain = reference.top_k(as_rows(A), others, k, threshold=threshold, metric=metric)
        for ours, theirs in zip(as_rows(found), plain, strict=True):
            assert sorted(ours.values()) == pytest.approx(sorted(theirs.values()))
            assert metric == "cosine" or ours == theirs


@pytest.fixture(scope="module")
def names():
    """Short texts with many shared trigrams, which is what pruning is chosen for."""
    random = np.random.default_rng(0)
    parts = ["san", "ta", "ville", "burg", "on", "la", " ", "new ", "ford", "ia", "ko", "x"]
    return ["".join(random.choice(parts, random.integers(1, 6))) for _ in range(3000)]


@pytest.mark.slow
@pytest.mark.parametrize(("k", "threshold"), [(10, None), (3, 0.8), (None, 0.7), (None, 1.0)])
@pytest.mark.parametrize(("dtype", "metric"), [(np.float32, "cosine"), (np.float64, "dot")])
@pytest.mark.parametrize("kind", ["short", "long"])
def test_every_kernel_thread_count_and_simd_level(k, threshold, dtype, metric, kind, names, texts):
    if kind == "short":
        A = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=dtype).fit_transform(
            names
        )
    else:
        A = TfidfVectorizer(dtype=dtype).fit_transform(texts[:2000] + texts[:50])
    expected = brute_force(A, None, k, threshold, metric)
    assert expected.nnz
    best = fastbow.core.simd_level()
    try:
        for level, n_jobs in zip(fastbow.core.simd_levels(), (5, 1, 2), strict=False):
            fastbow.core.use_simd(level)
            found = top_k(A, k=k, threshold=threshold, metric=metric, n_jobs=n_jobs)
            assert_identical(found, expected)
    finally:
        fastbow.core.use_simd(best)


@pytest.mark.parametrize(
    "form", ["csc", "coo", "lil", "dok", "bsr", "dia", "array", "dense", "int"]
)
def test_any_format(form):
    A = random_matrix(3, 20, 9, whole=True)
    special = {"array": sp.csr_array(A), "dense": A.toarray().tolist(), "int": A.astype(np.int8)}
    given = special[form] if form in special else A.asformat(form)
    assert_identical(top_k(given, A.astype(np.float32), k=3), top_k(A, A, k=3))


def test_repeated_cells_are_summed_and_the_input_is_left_alone():
    A = sp.csr_matrix(([1.0, 2, 3, 0], [1, 0, 1, 1], [0, 3, 4]))
    kept = A.copy()
    assert top_k(A, A, metric="dot").toarray().tolist() == [[20, 0], [0, 0]]
    assert_identical(A, kept)


def test_ties_go_to_the_lower_index():
    rows = sp.csr_matrix(np.ones((300, 3)))
    assert top_k(rows[:1], rows, k=2).indices.tolist() == [0, 1]
    assert top_k(rows, k=2).indices[:8].tolist() == [1, 2, 0, 2, 0, 1, 0, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_copies_reach_a_threshold_of_one(dtype):
    documents = ["oak elm", " ".join(f"w{number}" for number in range(30_000))]
    found = top_k(TfidfVectorizer(dtype=dtype).fit_transform(documents * 2), threshold=1.0)
    assert found.indices.tolist() == [2, 3, 0, 1]
    assert found.max() <= 1


def test_memory_follows_the_result_and_not_the_shape():
    count, width = 400_000, 2**31 - 1
    columns = np.arange(count) // 2 * 10_000
    A = sp.csr_matrix((np.ones(count), columns, np.arange(count + 1)), shape=(count, width))
    assert np.array_equal(top_k(A).indices, np.arange(count) ^ 1)


def test_empty_sides():
    rows, none = sp.csr_matrix(np.eye(2)), sp.csr_matrix((0, 2))
    assert top_k(none, rows).shape == (0, 2)
    assert top_k(rows, none).shape == (2, 0)
    assert top_k(sp.csr_matrix((3, 0))).nnz == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"B": sp.csr_matrix((1, 3))}, "A has 2 columns and B has 3"),
        ({"B": sp.csr_matrix([[0, 0], [0, np.nan]])}, "B contains NaN in row 1, column 1"),
        ({"B": sp.csr_matrix([[np.inf, 0]])}, "infinity in row 0"),
        ({"B": ["red kite"]}, "SimilarityIndex"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"k": None}, "needs a threshold"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"metric": "euclidean"}, "metric must be"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        top_k(sp.csr_matrix(np.eye(2)), **arguments)


def test_progress(capsys):
    top_k(sp.csr_matrix(np.eye(7)), progress=True)
    assert "7/7" in capsys.readouterr().err


def table(library, function, rows):
    return np.asarray(function(as_rows(rows) if library is reference else sp.csr_matrix(rows)))


@pytest.mark.parametrize("library", [fastbow, reference])
def test_the_textbook_cosines(library):
    counts = library.CountVectorizer().fit_transform(
        [
            "dog chase cat dog",
            "cat chase cat",
            "car chase tv",
            "dog watch dog tv",
            "dog cat sit car",
        ]
    )
    counts = fastbow.cli.demo.as_matrix(counts, 7).toarray()
    tf = np.where(counts > 0, 1 + np.log10(np.maximum(counts, 1)), 0)
    weights = tf * np.log10(5 / (counts > 0).sum(axis=0))
    expected = [0.7297, 0.1908, 0.2287, 0.3077, 0.2235, 0, 0.2037, 0.3063, 0.3032, 0.0868]
    cosines = table(library, library.cosine_similarity, weights)
    assert cosines[np.triu_indices(5, 1)].round(4).tolist() == expected
    nearest = library.top_k(as_rows(weights) if library is reference else weights, k=1)
    nearest = nearest if library is reference else as_rows(nearest)
    assert [list(row) for row in nearest] == [[1], [0], [3], [2], [0]]
    doubled = np.array([counts[0], 2 * counts[0]])
    assert table(library, library.cosine_similarity, doubled)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("library", [fastbow, reference])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[1, 1, 0, 0, 0], [1, 1, 1, 1, 1], [0, 0, 1, 1, 1]], [0.3675, 0.2254, 1]),
        ([[4, 3, 0, 0, 0], [4, 6, 2, 1, 0], [0, 0, 2, 1, 0]], [0.0993, 0.7038, 1]),
    ],
)
def test_weighting_changes_who_is_nearest(library, rows, expected):
    distances = table(library, library.cosine_distances, rows)
    assert distances[[0, 1, 0], [1, 2, 2]].round(4).tolist() == expected
