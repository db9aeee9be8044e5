"""Ids, metadata, filters and changes of a `SimilarityIndex`."""

import datetime
import io
import operator
import pickle
import threading
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import fastbow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastbow import CountVectorizer, HashingVectorizer, SimilarityIndex, TfidfVectorizer
from fastbow.sklearn_compat.fitted_state import state_of
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from sklearn.base import clone
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

BM25 = {"tf_scheme": "bm25", "idf_scheme": "bm25", "norm": None}
VECTORIZERS = [
    TfidfVectorizer(**BM25),
    TfidfVectorizer(**BM25, ngram_range=(1, 2), b=1, stemmer="english"),
    TfidfVectorizer(**BM25 | {"idf_scheme": "textbook"}, binary=True, log_base=2, k1=0),
    TfidfVectorizer(**BM25 | {"idf_scheme": None}, analyzer="char", ngram_range=(2, 3)),
    TfidfVectorizer(**BM25, min_df=2),
    TfidfVectorizer(),
    TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), max_df=0.7, max_features=9),
    TfidfVectorizer(vocabulary=["aa", "dd", "zz"]),
    CountVectorizer(),
    HashingVectorizer(n_features=8),
]
WORDS = ["aa", "bb", "cc", "dd", "ee", "ff", "gg", "runs", "running"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join)
QUERIES = ["aa", "bb cc bb", "gg run dd ee", "zz", " ".join(WORDS)]


def reloaded(index):
    fastbow.save(index, file := io.BytesIO())
    return fastbow.load(io.BytesIO(file.getvalue()))


def all_scores(vectorizer, texts, queries):
    """By matrix products, with no index."""
    try:
        rows = (vectorizer := clone(vectorizer)).fit_transform(texts)
    except ValueError:
        return np.zeros((len(queries), len(texts)))
    if getattr(vectorizer, "tf_scheme", None) == "bm25":
        return (CountVectorizer.transform(vectorizer, queries) @ rows.T).toarray()
    return (normalize(vectorizer.transform(queries)) @ normalize(rows).T).toarray()


def assert_best(found, expected, ids, k):
    places = {key: at for at, key in enumerate(ids)}
    for got, scores, row in zip(*found, expected, strict=True):
        np.testing.assert_allclose(scores, np.sort(row[row != 0])[::-1][:k], rtol=1e-11)
        np.testing.assert_allclose(scores, row[[places[key] for key in got.tolist()]], rtol=1e-11)
        assert len(set(got.tolist())) == len(got)


class Changes(RuleBasedStateMachine):
    @initialize(vectorizer=st.sampled_from(VECTORIZERS))
    def start(self, vectorizer):
        self.vectorizer, self.live = vectorizer, {"a": ("aa bb", 0), 1: ("aa cc", 1), 2: ("dd", 1)}
        texts, shelves = zip(*self.live.values(), strict=True)
        self.index = SimilarityIndex(vectorizer).fit(
            texts, ids=list(self.live), metadata={"shelf": shelves}
        )

    @rule(new=st.dictionaries(st.integers(0, 30), st.tuples(TEXTS, st.integers(0, 7)), max_size=3))
    def add(self, new):
        texts, shelves = ([each[at] for each in new.values()] for at in (0, 1))
        self.index.add(texts, ids=list(new), metadata={"shelf": shelves})
        self.live = {key: value for key, value in self.live.items() if key not in new} | new

    @precondition(lambda self: self.live)
    @rule(data=st.data())
    def remove(self, data):
        ids = data.draw(st.lists(st.sampled_from(list(self.live)), unique=True))
        self.index.remove(ids)
        self.live = {key: value for key, value in self.live.items() if key not in ids}

    @rule(store=st.sampled_from([reloaded, lambda index: pickle.loads(pickle.dumps(index))]))
    def reopen(self, store):
        self.index = store(self.index)

    @invariant()
    def scores_are_those_of_a_fresh_fit(self):
        ids, texts = list(self.live), [text for text, _ in self.live.values()]
        expected = all_scores(self.vectorizer, texts, QUERIES)
        assert self.index.n_documents_ == len(ids)
        assert_best(self.index.search(QUERIES, 3), expected, ids, 3)
        shelves = np.array([shelf for _, shelf in self.live.values()])
        for where, is_allowed in (
            ({"shelf": 1}, shelves == 1),
            ({"shelf": [0, 2, 3, 4, 5, 9]}, np.isin(shelves, [0, 2, 3, 4, 5])),
            (ids[::2], np.arange(len(ids)) % 2 == 0),
        ):
            assert_best(self.index.search(QUERIES, 2, where=where), expected * is_allowed, ids, 2)


TestChanges = Changes.TestCase
TestChanges.settings = settings(max_examples=40, stateful_step_count=20)


@pytest.mark.parametrize("k", [1, 10, 400])
def test_bm25_is_exact_across_blocks_with_common_words_and_a_drifting_length(k, simd_level):
    random = np.random.default_rng(k)

    def texts(count, longest):
        lengths = random.integers(0, longest, count)
        return [" ".join(f"w{n}" for n in random.zipf(1.3, length) % 3000) for length in lengths]

    live, queries = texts(18_000, 16), texts(60, 9) + texts(3, 900)
    index = SimilarityIndex(VECTORIZERS[0]).fit(live, metadata={"n": np.arange(len(live)) % 50})
    more, ids = texts(1500, 200), list(range(3000, len(live) + 1500))
    assert_best(
        index.search(queries, k), all_scores(VECTORIZERS[0], live, queries), list(range(18_000)), k
    )
    index.add(more).remove(range(3000))
    expected = all_scores(VECTORIZERS[0], live[3000:] + more, queries)
    assert_best(index.search(queries, k), expected, ids, k)
    is_allowed = (np.array(ids) % 50 == 7) & (np.array(ids) < len(live))
    assert_best(index.search(queries, k, where={"n": 7}), expected * is_allowed, ids, k)
    assert_best(index.search(queries, None, 4.5), expected * (expected >= 4.5), ids, None)


@pytest.mark.parametrize("vectorizer", VECTORIZERS[:7:5])
def test_many_changes_leave_few_segments_and_the_bits_of_a_fresh_fit(vectorizer, texts):
    index, texts = SimilarityIndex(vectorizer).fit(texts[:9]), texts[:400]
    for text_ in texts[9:]:
        index.add([text_])
    assert len(state_of(index).segments) < 24
    fresh = SimilarityIndex(vectorizer).fit(texts)
    for ours, theirs in zip(index.search(texts[::9]), fresh.search(texts[::9]), strict=True):
        assert np.array_equal(np.concatenate(ours), np.concatenate(theirs))
    assert index.vectorizer_.vocabulary_ == fresh.vectorizer_.vocabulary_
    assert np.array_equal(index.vectorizer_.idf_, fresh.vectorizer_.idf_)
    assert index.duplicates(0.5) == fresh.duplicates(0.5)


@pytest.mark.parametrize("vectorizer", VECTORIZERS[:7:5])
def test_each_search_sees_a_whole_state(vectorizer):
    index = SimilarityIndex(vectorizer).fit(["aa bb", "aa bb", "cc"], ids=[0, 1, 2])
    seen, is_done = [], threading.Event()

    def search():
        while not is_done.is_set():
            try:
                ids, scores = index.search("aa")
                seen.append((ids.tolist(), len(set(scores))))
            except Exception as error:
                seen.append(error)

    threads = [threading.Thread(target=search) for _ in range(2)]
    for thread in threads:
        thread.start()
    for number in range(40):
        index.add([f"aa w{number} " + "bb " * number] * 2, ids=[0, 1])
    is_done.set()
    for thread in threads:
        thread.join()
    assert seen == [([0, 1], 1)] * len(seen) != []


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_kinds_of_metadata(table):
    days = [datetime.date(2026, 1, day) for day in (1, 2, 2)]
    metadata = table({"n": [1, None, 3], "kind": ["x", "y", "x"], "day": days})
    index = SimilarityIndex().fit(["aa"] * 3, ids=pd.Series(["p", "q", "r"]), metadata=metadata)
    index = reloaded(index.add(["aa"], ids=np.array(["s"]), metadata={"kind": [True]}))
    for where, ids in (
        ({"n": None}, "qs"),
        ({"n": np.array([1, 3]), "kind": {"x"}, "day": days[1]}, "r"),
        ({"kind": True}, "s"),
        ({"kind": "z"}, ""),
        ({}, "pqrs"),
        ({"q", "p"}, "pq"),
    ):
        assert "".join(index.search("aa", where=where)[0]) == ids


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda i: i.fit(["aa", "bb"], ["x", "y"]), "ids=..."),
        (lambda i: i.fit(["aa", "bb"], ids=["x", "x"]), "'x' is in row 0, and again in row 1"),
        (lambda i: i.add(["aa", "bb"], ids=["a", None]), "row 1 is missing"),
        (lambda i: i.add(["aa", "bb"], ids=pd.Series([1, None])), "row 1 is missing"),
        (lambda i: i.add(["aa"], ids=[1.5]), "1.5 in row 0"),
        (lambda i: i.add(["aa"], ids=["a", "c"]), "1 texts but 2 ids"),
        (lambda i: i.add(["aa"]), "pass ids="),
        (lambda i: i.add([None], ids=["a"]), "row 0 is missing"),
        (lambda i: i.add("aa", ids=["a", "b"]), "single document"),
        (lambda i: i.add(["aa"], ids=["a"], metadata={"n": [1, 2]}), "'n' has 2 values"),
        (lambda i: i.add(["aa"], ids=["a"], metadata={"n": [[[1]]]}), "Row 0 of the metadata 'n'"),
        (lambda i: i.add(["aa"], ids=["a"], metadata=[{"n": 1}]), "table or a dict"),
        (lambda i: i.remove(["a", "zz"]), "No text has the id 'zz'"),
        (lambda i: i.remove(["a", "a"]), "'a' is given twice"),
        (lambda i: i.remove("ab"), r"pass \['ab'\]"),
        (lambda i: i.search("aa", where={"shelf": 1}), "no column 'shelf'"),
        (lambda i: i.search("aa", where=["zz"]), "id 'zz'"),
    ],
)
def test_mistakes_change_nothing(call, message):
    index = SimilarityIndex().fit(["aa", "bb"], ids=["a", "b"], metadata={"n": [1, 2]})
    before = state_of(index)
    with pytest.raises(ValueError, match=message):
        call(index)
    assert state_of(index) is before


@pytest.mark.parametrize(
    ("vectorizer", "reason"),
    [
        (text.TfidfVectorizer(), "fastbow's own"),
        (CountVectorizer(analyzer=lambda text: [len(text)]), "not all strings"),
    ],
)
def test_an_index_that_cannot_change_says_why_and_still_filters(vectorizer, reason):
    index = SimilarityIndex(vectorizer).fit(iter(["aa", "aa"]), ids=["a", "b"])
    assert index.search("aa", where=["b"])[0].tolist() == ["b"]
    for call in (lambda: index.add(["bb"], ids=["c"]), lambda: index.remove(["a"])):
        with pytest.raises(ValueError, match=reason):
            call()


def test_another_analysis_is_refused_and_missing_texts_can_be_allowed():
    index = SimilarityIndex().fit(["aa", "bb"])
    index.vectorizer_.set_params(missing="empty")
    assert index.add([None]).add([None]).n_documents_ == 4
    index.vectorizer_.set_params(ngram_range=(1, 2))
    with pytest.raises(ValueError, match="ngram_range has changed"):
        index.add(["aa"])


def test_a_removed_text_leaves_no_word_in_the_file_and_wide_gaps_are_kept():
    texts = [" ".join(f"w{n:06}" for n in range(70_000)), "aa secret", "aa zz"]
    index = SimilarityIndex().fit(texts).remove([1])
    assert b"secret" not in pickle.dumps(index)
    assert reloaded(index).search("zz")[0].tolist() == [2]


@pytest.mark.parametrize(
    ("text", "query"), [("วันนี้อากาศดีมาก", "อากาศ"), ("ថ្ងៃនេះអាកាសធាតុល្អ", "អាកាសធាតុ")]
)
def test_thai_and_khmer_are_found_and_stored_vectorizers_keep_their_tokens(text, query):
    index = SimilarityIndex(TfidfVectorizer(tokenizer="unicode")).fit([text, "other"])
    for copy in (index, reloaded(index), pickle.loads(pickle.dumps(index))):
        assert copy.search(query)[0].tolist() == [0]
    assert sorted(set(index.vectorizer_.build_analyzer()(text))) == sorted(
        set(index.vectorizer_.vocabulary_) - {"other"}
    )
    state = CountVectorizer(tokenizer="unicode", vocabulary=[text]).fit([]).__getstate__()
    del state["tokenizer_version"]
    (old := CountVectorizer()).__setstate__(state)
    for copy in (old, reloaded(old), pickle.loads(pickle.dumps(old))):
        assert (copy.transform([text]).sum(), copy.build_analyzer()(text)) == (1, [text])


@pytest.mark.parametrize("labels", [["a", "b", "a"], [0.5, 1.5, 2.5], [["a"], ["b"], ["c"]]])
def test_a_pipelines_labels_are_ignored(labels):
    index = SimilarityIndex().fit(["aa", "bb", "cc"], labels)
    assert index.search("bb")[0].tolist() == [1]


@pytest.mark.parametrize("value", [Decimal("1.50"), UUID(int=7), datetime.timedelta(days=1)])
def test_metadata_of_other_types_is_saved(value, tmp_path):
    index = SimilarityIndex().fit(["aa", "aa"], metadata={"kind": [None, value]})
    fastbow.save(index, tmp_path / "index")
    assert fastbow.load(tmp_path / "index").search("aa", where={"kind": value})[0].tolist() == [1]


def test_a_misspelt_column_and_a_condition_are_refused():
    index = SimilarityIndex().fit(["aa"], metadata={"shelf": [1]})
    with pytest.raises(ValueError, match="no column 'shlef'"):
        index.add(["bb"], metadata={"shlef": [1]})
    assert index.n_documents_ == 1
    for condition in (bool, {"$gt": 1}):
        with pytest.raises(ValueError, match="a value or a list"):
            index.search("aa", where={"shelf": condition})


OPERATORS = {">=": operator.ge, ">": operator.gt, "<": operator.lt, "<=": operator.le}
DAY, TIME = datetime.date, datetime.datetime
EAST = datetime.timezone(datetime.timedelta(hours=9))


def index_of(cells, vectorizer=None):
    return SimilarityIndex(vectorizer).fit(["aa"] * len(cells), metadata={"c": cells})


def passing(index, condition):
    return sorted(index.search("aa", 1000, where={"c": condition})[0].tolist())


@pytest.mark.parametrize("vectorizer", VECTORIZERS[:7:5])
@pytest.mark.parametrize("has_tags", [False, True])
def test_ranges_agree_with_fractions_after_changes(vectorizer, has_tags):
    written = "-3 0 0.1 0.3 9 10 10.0 1e2 9007199254740992 9007199254740993 0.30000000000000000001"
    numbers = [*written.split(), str(10**400)]
    forms = [(kind(n), Fraction(n)) for n in numbers for kind in (str, Decimal)]
    forms += [(float(n), Fraction(n)) for n in numbers[:9]] + [(10**400, 10**400)]
    forms += [(np.int64(2**53 + 1), 2**53 + 1), (np.float64(0.3), Fraction("0.3"))]
    random, cells = np.random.default_rng(0), [None, np.nan, " "]
    exact = [[] for _ in cells]
    for _ in range(90):
        drawn = [forms[at] for at in random.integers(len(forms), size=random.integers(4))]
        drawn = drawn if has_tags else [forms[random.integers(len(forms))]]
        cells.append([value for value, _ in drawn] if has_tags else drawn[0][0])
        exact.append([value for _, value in drawn])
    index = index_of(cells[:50], vectorizer).add(["aa"] * 43, metadata={"c": cells[50:]})
    index.add(["aa"]).remove([7, 60])
    for copy in (index, reloaded(index), pickle.loads(pickle.dumps(index))):
        for _ in range(60):
            signs = random.choice(list(OPERATORS), random.integers(1, 4), replace=False).tolist()
            bounds = {sign: forms[random.integers(len(forms))] for sign in signs}
            assert passing(copy, {sign: bound for sign, (bound, _) in bounds.items()}) == [
                row
                for row, tags in enumerate(exact)
                if any(all(OPERATORS[s](tag, b) for s, (_, b) in bounds.items()) for tag in tags)
                if row not in (7, 60)
            ]


TIMES = ["2024-01-30T23:59:59", "2024-01-31T00:00:00", "2024-01-31T08:00:00", None]


@pytest.mark.parametrize(
    "cells",
    [
        TIMES,
        [DAY(2024, 1, 30), DAY(2024, 1, 31), TIME(2024, 1, 31, 8), pd.NaT],
        np.array(TIMES, "M8[ns]"),
        pd.Series(pd.to_datetime(TIMES)),
        pd.Series(pd.to_datetime(TIMES)).dt.tz_localize(EAST),
        pa.array(np.array(TIMES, "M8[ms]"), from_pandas=True),
        pl.Series(np.array(TIMES, "M8[us]")),
    ],
)
def test_dates_of_any_type_bound_times_of_any_type(cells):
    index = reloaded(index_of(cells))
    day = "2024-01-31"
    for bound in (day, DAY(2024, 1, 31), pd.Timestamp(day), np.datetime64(day, "ns")):
        found = [passing(index, {sign: bound}) for sign in OPERATORS]
        assert found == [[1, 2], [2], [0], [0, 1]]
    assert passing(index, None) == [3]


def test_times_with_zones_are_compared_as_instants():
    index = index_of([TIME(2024, 1, 31, 8, tzinfo=EAST), "2024-01-31T01:00Z"])
    assert passing(index, {"<": TIME(2024, 1, 31, tzinfo=datetime.UTC)}) == [0]
    assert passing(index, {">=": "2024-01-31T10:00+09:00"}) == [1]


@pytest.mark.parametrize(
    ("cells", "condition", "message"),
    [
        (["9", "n/a"], {">": 1}, "id 1 has 'n/a', which is not a number"),
        ([1, True], {">": 0}, "id 1 has 'True'"),
        ([[1], [2, "x"]], {">": 0}, "id 1 has 'x'"),
        ([DAY(2024, 1, 1)], {">": 2020}, "not a number"),
        ([2024], {">": DAY(2020, 1, 1)}, "not a date"),
        (["01/02/2024"], {">": "2020-01-01"}, "not a date"),
        ([TIME(2024, 1, 1)], {">": "2020-01-01T00:00Z"}, "not a time with a zone"),
        (["b"], {">": "a"}, "bounds of a range"),
        ([1], {">": None}, "bounds of a range"),
        ([1], {">": np.nan}, "bounds of a range"),
        ([1], {">": 0, "<": "2020-01-01"}, "bounds of a range"),
        ([1], {">": 0, "=>": 0}, "dict of bounds"),
        ([1], {}, "dict of bounds"),
    ],
)
def test_a_range_that_does_not_suit_its_column_is_refused(cells, condition, message):
    with pytest.raises(ValueError, match=message):
        passing(index_of(cells), condition)


def test_a_removed_cell_does_not_spoil_a_range():
    assert passing(index_of(["9", "10", "n/a"]).remove([2]), {">": 9}) == [1]


TAGS = [["raw", "vegan"], ["raw"], [], None]


@pytest.mark.parametrize(
    "cells",
    [
        TAGS,
        [{"vegan", "raw"}, ("raw",), np.array([]), np.nan],
        pa.array(TAGS),
        pa.array(TAGS).to_pandas(),
        pl.Series(TAGS),
    ],
)
def test_a_cell_matches_if_any_tag_does(cells):
    index = index_of(cells)
    for copy in (index, reloaded(index), pickle.loads(pickle.dumps(index))):
        found = [passing(copy, wanted) for wanted in ("vegan", ["raw", "x"], "r", None)]
        assert found == [[0], [0, 1], [], [3]]
        assert [copy[key]["c"] for key in copy] == copy.search_table("aa")["c"].to_pylist() == TAGS


def test_values_come_back_as_they_were_given():
    cells = [1, True, 1.0, Decimal("1.50"), "2024-01-31", DAY(2024, 1, 31), TIME(2024, 1, 31)]
    cells += [TIME(2024, 1, 31, 9, tzinfo=EAST), TIME(2024, 1, 31, tzinfo=datetime.UTC), None]
    cells += [UUID(int=7), datetime.time(9), datetime.timedelta(-1, 5), [DAY(2024, 1, 1), "x"]]
    index = index_of(cells).add(["aa"]).remove([len(cells)])
    for copy in (index, reloaded(index), pickle.loads(pickle.dumps(index))):
        assert repr([copy[key]["c"] for key in copy]) == repr(cells)
        assert passing(copy, DAY(2024, 1, 31)) == [4, 5, 6]


def test_an_index_is_a_container_of_its_live_records():
    index = SimilarityIndex()
    assert (len(index), list(index), "a" in index, bool(index)) == (0, [], False, True)
    index.add(["aa", "aa bb", "cc"], ids=["a", "b", "c"], metadata={"score": [1, 2, 3]})
    index.add(["aa"], ids=["a"], metadata={"score": [7]}).remove(["c"])
    assert (len(index), list(index), "c" in index) == (2, ["b", "a"], False)
    assert index["a"] == {"score": 7}
    with pytest.raises(KeyError, match="c"):
        index["c"]
    hits = index.search_table(["zz", "aa"])
    assert hits["score"].to_pylist() == index.search("aa")[1].tolist()
    expected = {"query": [1, 1], "rank": [1, 2], "id": ["a", "b"], "score_metadata": [7, 2]}
    assert hits.drop_columns("score").to_pydict() == expected
    assert index.search_table([]).column_names == hits.column_names
    assert len(reloaded(index.remove(["a", "b"]))) == 0
    pipeline = clone(make_pipeline(index)).fit(["aa"])
    check_is_fitted(pipeline)
    assert "SimilarityIndex()" in repr(pipeline)


@pytest.mark.parametrize("data", [["aa", "bb"], {"text": ["aa", "bb"]}])
@pytest.mark.parametrize(
    "call",
    [
        lambda data, **columns: SimilarityIndex(**columns).fit(data),
        lambda data, **columns: fastbow.TextClassifier(**columns).fit(data, [0, 1]),
        lambda data, **columns: fastbow.tune(data, [0, 1], **columns),
        lambda data, **columns: fastbow.corpus.audit(data, labels=[0, 1], **columns),
    ],
)
def test_weights_of_text_columns_are_refused(call, data):
    with pytest.raises(ValueError, match=r"no weights.*text_columns=\['text'\]"):
        call(data, text_columns={"text": 10})


def test_ranges_work_on_the_columns_of_version_2():
    state = index_of([0, 1, 2]).__getstate__()
    times = ["2024-01-30T23:00:00+00:00", "2024-01-31", None]
    state["_texts"]["metadata"] = {"c": (times, np.arange(3, dtype=np.uint8))}
    del state["_texts"]["id_column"]
    (index := SimilarityIndex()).__setstate__(state)
    index.add(["aa"], metadata={"c": [DAY(2024, 1, 31)]})
    assert passing(index, {">=": DAY(2024, 1, 31)}) == passing(index, DAY(2024, 1, 31)) == [1, 3]


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_float32_is_the_number_that_it_prints_as(table):
    cells = np.array([19.99, 0.1, np.nan], np.float32)
    index = SimilarityIndex().fit(["aa"] * 3, metadata=table({"c": cells}))
    for condition in (19.99, cells[0], cells[:1], {">=": 19.99}, {">": 0.1}, {">=": cells[0]}):
        assert passing(index, condition) == [0]
