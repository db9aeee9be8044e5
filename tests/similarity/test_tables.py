from itertools import pairwise

import fastbow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastbow import SimilarityIndex, dedupe, match
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

KINDS = [
    (pd.DataFrame, pd.DataFrame),
    (pl.DataFrame, pl.DataFrame),
    (pa.table, pa.Table),
    (dict, pa.Table),
]


def columns(table):
    table = pa.table(table.reset_index(drop=True) if isinstance(table, pd.DataFrame) else table)
    return table.to_pydict()


def pair_scores(texts, method):
    if method == "cosine":
        return cosine_similarity(TfidfVectorizer(token_pattern=r"\w+").fit_transform(texts))
    sets = [set(pairwise(words)) or set(words) for words in map(str.split, texts)]
    return np.array([[len(a & b) / (len(a | b) or 1) for b in sets] for a in sets])


@pytest.mark.filterwarnings("ignore:A chain")
@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0.3, 0.5, 0.8, 1.0]),
    st.sampled_from(["cosine", "jaccard"]),
)
def test_groups_are_those_of_comparing_every_pair(seed, threshold, method):
    """Few words make most rows close to dozens of others."""
    random = np.random.default_rng(seed)
    words = list("abcdefghijklmnop"[: random.integers(3, 16)])
    texts = ["a", *(" ".join(random.choice(words, random.integers(0, 9))) for _ in range(250))]
    scores, options = pair_scores(texts, method), {"method": method, "threshold": threshold}
    options |= {"shingle": 2} if method == "jaccard" else {"strict": False}
    links, rows = scores >= threshold - 1e-12, np.arange(len(texts))

    found = dedupe(texts, **options).to_pydict()
    keep = np.array(found["keep"])
    is_kept = keep == rows
    assert not np.triu(links[np.ix_(is_kept, is_kept)], 1).any()
    assert (links[rows, keep] | is_kept).all()
    assert (is_kept[keep] & (keep <= rows)).all()
    assert found["score"] == pytest.approx(np.where(is_kept, 1, scores[rows, keep]))
    assert found["group"] == np.unique(keep, return_inverse=True)[1].tolist()

    chained = dedupe(texts, chains=True, **options).to_pydict()
    assert chained["group"] == connected_components(links)[1].tolist()
    assert chained["score"] == pytest.approx(
        np.where(chained["keep"] == rows, 1, scores[rows, chained["keep"]])
    )

    leaks = dedupe(texts[:100], against=texts[100:], **options).to_pydict()
    for row, (other, score) in enumerate(zip(leaks["match"], leaks["score"], strict=True)):
        best = scores[row, 100:].max()
        assert (
            (other, score) == (None, None)
            if best < threshold - 1e-12
            else score == pytest.approx(best)
        )
        assert other is None or scores[row, 100 + other] == pytest.approx(best)


@pytest.mark.parametrize("method", ["cosine", "jaccard"])
def test_one_letter_or_mark_tells_texts_apart(method):
    texts = [
        "Unit 5 Mill Road",
        "Unit 7 Mill Road",
        "कमल नदी",
        "कमला नदी",
        "ดี",
        "ดู",
        "unit 5, mill road!",
        None,
        "",
    ]
    assert dedupe(texts, threshold=1, method=method)["keep"].to_pylist() == [*range(6), 0, 7, 8]


def test_a_long_chain_draws_a_warning_whose_advice_works():
    texts = [" ".join(chr(0x1E01 + 2 * n) for n in range(start, start + 10)) for start in range(60)]
    index = SimilarityIndex().fit(texts)
    with pytest.warns(UserWarning, match="A chain joins 60 texts.*Leave chains out"):
        assert len(index.duplicates(0.7, chains=True)) == 1
    assert max(map(len, index.duplicates(0.7))) <= 4


@pytest.mark.parametrize(("make", "kind"), KINDS)
def test_dedupe_keeps_the_table(make, kind):
    data = {"first": ["Ann", "Bo", "ann"], "last": ["Lee", None, "LEE"], "score": [7, 8, 9]}
    found = dedupe(make(data), on=["first", "last"])
    assert type(found) is kind
    added = {"group": [0, 1, 0], "keep": [0, 1, 0], "score_dedupe": pytest.approx([1, 1, 1])}
    assert columns(found) == data | added


@pytest.mark.parametrize(("make", "kind"), KINDS)
@pytest.mark.parametrize("make_right", [kind[0] for kind in KINDS])
def test_match_keeps_the_left_rows(make, kind, make_right):
    left = {
        "name": ["Smith, John", None, "Acme Corp", "Zzyzx", "Acme Corp"],
        "land": [1, 1, 2, 1, None],
    }
    right = {
        "name": ["ACME Corp.", "John Smith", "Acme Crop"],
        "land": [1, 1, 2],
        "big": [2**60 + n for n in (1, 2, 3)],
    }
    found = match(make(left), make_right(right), on="name", by="land")
    assert type(found) is kind
    found = columns(found)
    assert list(found) == ["name", "land", "name_right", "big", "score"]
    assert found["name"] == left["name"]
    assert found["big"] == [2**60 + 2, None, 2**60 + 3, None, None]
    assert [score is None for score in found["score"]] == [big is None for big in found["big"]]


def test_edit_distance_ranks_the_candidates():
    names = ["Marston", "Martsonville", "Son Mart", "Oslo"]
    left = pd.Series(["Martson", "OSLO", "qq"], index=list("xyz"), name="typed")
    found = match(left, names, k=2, threshold=0.3)
    assert found.index.tolist() == list("xxyz")
    assert found["right_row"].tolist() == [0, 1, 3, pd.NA]
    assert found["score"].iloc[2] == 1


@pytest.mark.parametrize(("left", "right"), [([], ["a"]), (["a"], []), ([], []), ([""], [None])])
def test_nothing_to_compare(left, right):
    assert match(left, right)["score"].to_pylist() == [None] * len(left)
    for method in ("cosine", "jaccard"):
        assert dedupe(left, method=method)["keep"].to_pylist() == [0] * len(left)
        assert dedupe(left, against=right, method=method)["match"].to_pylist() == [None] * len(left)


TWO = {"a": ["x"], "b": ["y"]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: match(TWO, TWO), "with on="),
        (lambda: match(TWO, {"a": ["x"], "c": ["y"]}, "b"), "right has no column 'b'"),
        (lambda: match(TWO, TWO, "a", by="c"), "left has no column 'c'"),
        (lambda: match(["x"], ["x"], k=0), "k must be"),
        (lambda: match(["x"], ["x"], threshold=80), "from 0 to 1"),
        (lambda: match("x", ["x"]), "table or a list"),
        (lambda: match(TWO, TWO, {"a": 1, "b": 0}), "above 0, not 0"),
        (lambda: match(TWO, TWO, {"a": 1, "b": "2"}), "above 0, not '2'"),
        (lambda: match(TWO, ["x"], {"a": 1, "b": 2}), "as many columns"),
        (lambda: match(TWO, TWO, ["a"], right_on={"b": 2}), "Give the weights in on"),
        (lambda: dedupe(TWO, {"a": 1, "b": 2}, method="jaccard"), "takes no weights"),
        (lambda: dedupe(TWO, "a", by="c"), "no column 'c'"),
        (lambda: dedupe(TWO, on="c"), "no column 'c'"),
        (lambda: dedupe(["x", ["y"]]), "row 1 of 'text' is a list"),
        (lambda: dedupe({"a": ["x"], "b": []}, "a"), "different lengths"),
        (lambda: dedupe(["x"], threshold=0), "above 0"),
        (lambda: dedupe(["x"], method="minhash"), "method must be"),
        (lambda: dedupe(["x"], shingle=2), "shingle does not go"),
        (lambda: dedupe(["x"], method="jaccard", shingle=0), "from 1 to 100"),
        (lambda: dedupe(["x"], against=["x"], chains=True), "chains does not go"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_keys_that_never_agree_draw_a_warning():
    with pytest.warns(UserWarning, match="No two rows agree"):
        match({"a": ["xyz"], "n": [1]}, {"a": ["xyz"], "n": ["1"]}, "a", by="n")


@pytest.mark.parametrize(
    ("name", "names", "row"),
    [
        ("Sao Jose dos Campos", ["Sao Jose dos Campo", "São José dos Campos"], 1),
        ("Café\xa0Noir", ["Cafe Noire", "Cafe\u0301\tNoir"], 1),
        ("John Smith", ["Smith John"] * 30 + ["John Smith"], 30),
        ("C#", ["C", "C#"], 1),
        ("Malmö", ["Malmo", "MALMÖ", "Malmö"], 2),
    ],
)
def test_the_same_name_is_the_best_match(name, names, row):
    found = match([name], names).to_pylist()[0]
    assert (found["right_row"], found["score"]) == (row, 1)


def test_copies_on_the_right_are_matched_in_order():
    found = match(["Oslo"], ["Oslo", "Bergen", "Oslo", "Oslo"], k=2)
    assert found["right_row"].to_pylist() == [0, 2]


def test_right_ids_stay_whole():
    left, right = pd.DataFrame({"n": ["Acme"]}), {"n": ["Acme", "b"], "id": [2**60 + 1, None]}
    assert match(left, right, on=left.columns)["id"].tolist() == [2**60 + 1]
    indexed = pd.DataFrame({"n": ["b", "Acme"], "id": ["x", "y"]}).set_index("id")
    assert match(left, indexed, on="n")["id"].tolist() == ["y"]


def test_a_column_of_mixed_kinds_is_named():
    with pytest.raises(ValueError, match="'b' must hold one kind"):
        dedupe({"a": ["x", "x"], "b": [1, "a"]}, on="a")


@pytest.mark.parametrize("kind", [fastbow.TfidfVectorizer, TfidfVectorizer])
def test_only_a_lack_of_terms_leaves_every_row_alone(kind):
    vectorizer = kind(min_df=3)
    assert dedupe(["!", "!"], vectorizer=vectorizer)["keep"].to_pylist() == [0, 1]
    with pytest.raises(ValueError, match="min_df"):
        dedupe(["red", "red"], vectorizer=vectorizer)
