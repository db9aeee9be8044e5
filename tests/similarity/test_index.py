import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from fastbow import (
    HashingVectorizer,
    SimilarityIndex,
    TfidfTransformer,
    TfidfVectorizer,
    reference,
    top_k,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline, make_union

from tests.support import as_rows

phrases = st.lists(st.sampled_from(["oak", "elm", "ash", "yew", "fir"]), max_size=5).map(" ".join)


@pytest.mark.slow
@given(
    st.lists(phrases, max_size=25), st.lists(phrases, max_size=4), st.sampled_from([0.31, 0.83, 1])
)
def test_agrees_with_the_reference(documents, queries, threshold):
    documents = [*documents, "oak"]
    ours, plain = SimilarityIndex().fit(documents), reference.SimilarityIndex().fit(documents)
    for strict in (None, False):
        options = {"chains": True, "strict": strict}
        assert ours.duplicates(threshold, **options) == plain.duplicates(threshold, **options)
    assert ours.duplicates(1) == plain.duplicates(1)
    found, expected = ours.search(queries, None, threshold), plain.search(queries, None, threshold)
    for indices, scores, *theirs in zip(*found, *expected, strict=True):
        assert dict(zip(indices, scores, strict=True)) == pytest.approx(
            dict(zip(*theirs, strict=True))
        )


@pytest.mark.parametrize(
    "vectorizer",
    [
        TfidfVectorizer(),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32),
        HashingVectorizer(n_features=2**31 - 1),
        text.CountVectorizer(),
    ],
    ids=["words", "characters", "hashing", "scikit-learn"],
)
def test_search_is_top_k_best_first(vectorizer, texts):
    index, queries = (
        SimilarityIndex(vectorizer).fit(iter(texts[:800])),
        [*texts[700:900], "", "qzx"],
    )
    assert not hasattr(vectorizer, "vocabulary_")
    expected = top_k(*map(index.vectorizer_.transform, (queries, texts[:800])), k=4)
    expected = [
        sorted(row.items(), key=lambda cell: (-cell[1], cell[0])) for row in as_rows(expected)
    ]

    def cells(indices, scores):
        return list(zip(indices.tolist(), scores.tolist(), strict=True))

    for searched in (index, pickle.loads(pickle.dumps(index))):
        assert list(map(cells, *searched.search(pd.Series(queries), k=4))) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda query: cells(*index.search(query, k=4)), queries)) == expected


def test_duplicates_are_the_connected_pairs(texts):
    index = SimilarityIndex(n_jobs=3).fit(texts)
    _, labels = connected_components(
        top_k(index.vectorizer_.transform(texts), k=None, threshold=0.6)
    )
    groups = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
    assert index.duplicates(0.6, chains=True, strict=False) == sorted(
        group for group in groups if len(group) > 1
    )


def test_a_million_copies_make_no_million_squared_pairs():
    groups = SimilarityIndex().fit(["oak elm", "ash", ""] * 330_000).duplicates(1)
    assert groups == [list(range(start, 990_000, 3)) for start in (0, 1)]


def test_unknown_words_do_not_lower_a_score():
    index = SimilarityIndex().fit(["red kite", "heron"])
    assert index.search("heron zzzz")[1].tolist() == [1]
    assert index.search("zzzz")[0].tolist() == []
    assert index.search([]) == ([], [])


def test_n_jobs_reaches_a_vectorizer_that_has_none():
    def fitted(vectorizer):
        return SimilarityIndex(vectorizer, n_jobs=1).fit(["red kite"]).vectorizer_

    given = TfidfVectorizer()
    assert (fitted(given).n_jobs, given.n_jobs) == (1, None)
    assert fitted(TfidfVectorizer(n_jobs=2)).n_jobs == 2
    union, weights = fitted(make_pipeline(make_union(HashingVectorizer()), TfidfTransformer()))
    assert (union.n_jobs, union.transformer_list[0][1].n_jobs, weights.n_jobs) == (None, 1, 1)


def test_mistakes():
    with pytest.raises(NotFittedError):
        SimilarityIndex().search("kite")
    index = SimilarityIndex().fit(["red kite"])
    with pytest.raises(ValueError, match="row 1"):
        index.fit(["heron", None])
    assert index.search("kite")[0].tolist() == [0]
    with pytest.raises(ValueError, match="k must be"):
        index.search("kite", k=-1)
    for threshold in (0, 80, None):
        with pytest.raises(ValueError, match="above 0 and at most 1"):
            index.duplicates(threshold)
