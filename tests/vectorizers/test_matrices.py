"""Worked examples of vocabularies, weights and hashes."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from fastbow import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from fastbow.core import csr as matrices
from sklearn.exceptions import NotFittedError

from tests.support import assert_identical, assert_same_matrix, compare, pair


@pytest.mark.parametrize(
    ("documents", "parameters", "expected"),
    [
        (["zz éé Zz 10 __ aa"], {"lowercase": False}, ["10", "Zz", "__", "aa", "zz", "éé"]),
        (
            ["\uffff \U00010000 \ud800"],
            {"token_pattern": r"\S"},
            ["\ud800", "\uffff", "\U00010000"],
        ),
        (["aa bb", "aa"], {"max_df": 1}, ["bb"]),
        (["aa bb", "aa"], {"min_df": 1.0}, ["aa"]),
        (["aa bb"] * 7 + ["bb"] * 93, {"min_df": 0.07}, ["bb"]),
        (["aa"] * 29 + ["bb"] + [""] * 70, {"max_df": 0.29}, ["bb"]),
        (["aa aa aa", "bb", "bb"], {"max_features": 1}, ["aa"]),
        (["aa aa aa", "bb", "bb"], {"max_features": 1, "binary": True}, ["bb"]),
        (["aa"], {"vocabulary": ["zz", "bb"], "min_df": 5, "max_features": 1}, ["zz", "bb"]),
        (["aa"], {"vocabulary": {"zz", "bb"}}, ["bb", "zz"]),
        (
            ["aa bb", "aa cc", "bb dd"],
            {"ngram_range": (1, 2), "max_df": 1},
            ["aa bb", "aa cc", "bb dd", "cc", "dd"],
        ),
    ],
)
def test_kept_terms(documents, parameters, expected):
    ours, theirs = pair("CountVectorizer", **parameters)
    compare(ours, theirs, documents)
    assert ours.get_feature_names_out().tolist() == expected
    assert ours.get_feature_names_out().dtype == object


@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64, np.uint32])
def test_max_features_ties_fall_as_in_scikit_learn(dtype, texts):
    compare(*pair("CountVectorizer", max_features=2000, dtype=dtype), texts[:600])


def test_vocabulary_is_a_plain_dict_of_ints_in_column_order():
    vocabulary = CountVectorizer(max_features=9).fit(["cc aa", "bb aa"]).vocabulary_
    assert type(vocabulary) is dict
    assert json.dumps(vocabulary) == '{"aa": 0, "bb": 1, "cc": 2}'


def test_inverse_transform():
    vectorizer = CountVectorizer()
    matrix = vectorizer.fit_transform(["cc aa", "", "bb"])
    for form in (matrix, matrix.toarray()):
        rows = vectorizer.inverse_transform(form)
        assert [row.tolist() for row in rows] == [["aa", "cc"], [], ["bb"]]
        assert rows[0].dtype == "<U2"


@pytest.mark.parametrize(
    ("documents", "parameters", "message"),
    [
        (["7 8", "9"], {}, "^empty vocabulary; nothing .* matches token_pattern.*two characters"),
        (["7 8", "9"], {"stop_words": "english"}, "^empty vocabulary; nothing .* matches"),
        (["the and"], {"stop_words": "english"}, "^empty vocabulary; .* stop words"),
        (["red kite"], {"ngram_range": (3, 3)}, "^empty vocabulary; .* ngram_range"),
        ([], {}, "^empty vocabulary; there are no documents"),
        (["red kite"], {"max_df": 0.9}, "^max_df corresponds.* at least 1 .* at most 0.9 "),
        (["aa", "bb"], {"min_df": 2}, "^After pruning.* at least 2 .* in 1 to 1"),
        (["aa"], {"min_df": 0}, "min_df"),
        (["aa"], {"stop_words": {"the"}}, "stop_words"),
        (["aa"], {"ngram_range": [1, 2]}, "ngram_range"),
        (["aa"], {"missing": "skip"}, "missing"),
        (["aa"], {"n_jobs": 0}, "n_jobs"),
    ],
)
@pytest.mark.parametrize("cls", [CountVectorizer, TfidfVectorizer])
def test_a_failed_fit_names_its_cause_and_changes_nothing(cls, documents, parameters, message):
    vectorizer = cls(**parameters)
    with pytest.raises(ValueError, match=message):
        vectorizer.fit(documents)
    assert vars(vectorizer).keys() == vars(cls()).keys()


def test_narrow_counts_warn_of_overflow():
    with pytest.warns(RuntimeWarning, match="overflow: 300 in row 1 does not fit uint8"):
        matrix = CountVectorizer(dtype=np.uint8).fit_transform(["ox", "ox " * 300])
    assert matrix.data.tolist() == [1, 44]


def test_tfidf_dtypes():
    single = TfidfVectorizer(dtype=np.float32)
    assert single.fit_transform(["aa"]).dtype == single.idf_.dtype == np.float32
    with pytest.warns(UserWarning, match="converted to np.float64"):
        assert TfidfVectorizer(dtype=np.int64).fit_transform(["aa"]).dtype == np.float64


def test_float16_is_refused_as_scipy_refuses_it():
    try:
        sp.csr_array((1, 1), dtype=np.float16)
    except ValueError:
        assert compare(*pair("TfidfVectorizer", dtype=np.float16), ["aa"]) is None
    else:
        pytest.skip("this SciPy takes float16 at first, and fails later")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transform_matches_to_the_last_bit(dtype, texts):
    ours, theirs = pair("TfidfVectorizer", dtype=dtype, sublinear_tf=True)
    assert_identical(ours.fit(texts).transform(texts), theirs.fit(texts).transform(texts))


def test_indices_widen_past_the_int32_limit(monkeypatch):
    monkeypatch.setattr(matrices, "LARGEST_INT32_SIZE", 2)
    assert CountVectorizer().fit_transform(["aa bb"]).indices.dtype == np.int32
    matrix = TfidfVectorizer(norm=None, use_idf=False).fit_transform(["aa bb", "bb"])
    assert (matrix.indices.dtype, matrix.indptr.dtype) == (np.int64, np.int64)
    assert matrix.toarray().tolist() == [[1, 1], [0, 1]]


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
def test_the_class_follows_sparse_interface():
    assert type(TfidfTransformer().fit_transform(sp.csr_array([[1.0]]))) is sp.csr_matrix
    with sklearn.config_context(sparse_interface="sparray"):
        for cls in (CountVectorizer, TfidfVectorizer, HashingVectorizer):
            assert type(cls().fit_transform(["aa"])) is sp.csr_array
        assert type(TfidfTransformer().fit_transform(sp.csr_matrix([[1.0]]))) is sp.csr_array


def test_a_fixed_vocabulary_without_fit():
    assert CountVectorizer(vocabulary=["bb", "aa"]).transform(["aa"]).toarray().tolist() == [[0, 1]]
    with pytest.raises(NotFittedError):
        TfidfVectorizer(vocabulary=["aa"]).transform(["aa"])


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_an_unseen_term_without_smoothing():
    vectorizer = TfidfVectorizer(vocabulary=["aa", "zz"], smooth_idf=False).fit(["aa"])
    assert vectorizer.idf_.tolist() == [1, np.inf]
    assert vectorizer.transform(["aa"]).data.tolist() == [1]
    with pytest.raises(ValueError, match="infinity"):
        vectorizer.transform(["zz"])


def test_a_stored_zero_counts_as_an_occurrence():
    stored = sp.csr_matrix(([1.0, 0.0], [0, 1], [0, 1, 2]))
    assert TfidfTransformer().fit(stored).idf_[1] == pytest.approx(1.405, abs=1e-3)
    assert TfidfTransformer().fit(stored.toarray()).idf_[1] == pytest.approx(2.099, abs=1e-3)


def test_only_copy_false_writes_into_the_input():
    matrix = sp.csr_matrix([[3.0, 4.0]])
    transformer = TfidfTransformer().fit(matrix)
    transformer.transform(matrix)
    assert matrix.data.tolist() == [3, 4]
    transformer.transform(matrix, copy=False)
    assert matrix.data.tolist() == [0.6, 0.8]


def test_the_transformer_sorts_rows_and_reads_any_layout():
    data = np.array([2.0, 0, 1, 0])[::2]
    data.flags.writeable = False
    matrix = sp.csr_matrix((data, np.array([1, 0]), np.array([0, 2])))
    ours, theirs = pair("TfidfTransformer")
    expected = theirs.fit_transform(matrix)
    assert_same_matrix(ours.fit(matrix).transform(matrix, copy=False), expected)


@pytest.mark.parametrize(
    ("document", "parameters", "columns", "values"),
    [
        ("foo", {"n_features": 10}, [2], [-1]),
        ("akqlrggi", {"n_features": 10}, [8], [-1]),
        ("akqlrggi", {"n_features": 1000}, [648], [-1]),
        ("akqlrggi", {}, [0], [-1]),
        ("aa cc", {"n_features": 1}, [0], [0]),
        ("aa cc", {"n_features": 1, "binary": True}, [0], [1]),
        ("foo foo", {"n_features": 10, "dtype": np.int32}, [2], [-1]),
        ("foo foo", {"n_features": 10, "dtype": np.int32, "norm": None}, [2], [-2]),
        ("a\ud800 foo", {"n_features": 10}, [2], [-1]),
    ],
)
def test_hashes(document, parameters, columns, values):
    matrix = compare(*pair("HashingVectorizer", **parameters), [document])
    assert (matrix.indices.tolist(), matrix.data.tolist()) == (columns, values)


def test_hashing_limits():
    assert HashingVectorizer(stop_words={"the"}).transform(["the"]).nnz == 0
    assert HashingVectorizer(n_features=2**31 - 1).fit_transform(["foo"]).indices[0] == 156908512
    with pytest.raises(OverflowError, match="alternate_sign=False"):
        HashingVectorizer(dtype=np.uint8).transform(["foo"])
    with pytest.raises(UnicodeEncodeError, match="row 1"):
        HashingVectorizer(analyzer="char").transform(["a", "a\ud800"])
    with pytest.raises(ValueError, match="single string"):
        HashingVectorizer(analyzer=str.lower).transform(["foo"])


def test_sorting_leaves_a_matrix_that_shares_indices_alone():
    original = sp.csr_matrix(([1.0, 5.0], [1, 0], [0, 2]))
    sharing = sp.csr_matrix((original.data + 1, original.indices, original.indptr))
    TfidfTransformer().fit(sharing).transform(sharing, copy=False)
    assert original.toarray().tolist() == [[5, 1]]


def test_parameters_that_only_transform_would_meet():
    ours, theirs = pair("HashingVectorizer", norm="max")
    assert_same_matrix(ours.transform(["aa aa bb"]), theirs.transform(["aa aa bb"]))
    assert compare(*pair("CountVectorizer", dtype=None), ["aa"]).dtype == np.intc


def test_bm25_leaves_its_input_as_it_was():
    matrix = sp.csr_array(([1.0, 2, 3, 4], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    assert TfidfTransformer(tf_scheme="bm25").fit(matrix).mean_length_ == 5
    assert matrix.indices.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2), (2, 3)])
@pytest.mark.parametrize("name", ["TfidfVectorizer", "HashingVectorizer"])
@pytest.mark.parametrize("pattern", [r"(?u)\b\w\w+\b", r"\w+|[^\w\s]", r"[^,]+"])
def test_nothing_crosses_from_one_short_document_to_the_next(pattern, name, ngram_range):
    pieces = ["", "a", "red", "ΟΔΟΣ", "Σ the kite", "é!", " ", "sky, red ", "long " * 900]
    documents = [piece for before in pieces for after in pieces for piece in (before, after)]
    options = {"token_pattern": pattern, "ngram_range": ngram_range, "stop_words": ["the"]}
    assert compare(*pair(name, **options), documents).nnz


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([[np.nan, 1]], "NaN"), ([[1j, 1]], "Complex"), (np.ones((0, 2)), "0 sample")],
)
def test_the_transformer_refuses_sparse_rows_that_scikit_learn_does(rows, cause):
    with pytest.raises(ValueError, match=cause):
        TfidfTransformer().fit(sp.csr_array(np.array(rows)))


@pytest.mark.parametrize("width", [64, 2**24, 2**24 + 2**23])
def test_counts_and_columns_on_both_sides_of_what_four_bytes_hold(width):
    texts = [f"w{word} " * count + "end" for count in (1, 127, 128, 129, 256) for word in range(9)]
    ours, theirs = pair("HashingVectorizer", n_features=width, norm=None)
    assert_same_matrix(ours.transform(texts), theirs.transform(texts))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("CountVectorizer", {"ngram_range": (1, 3)}),
        ("CountVectorizer", {"token_pattern": r"\w+ \w+"}),
        ("CountVectorizer", {"token_pattern": r"\w+(?:'\w+)?", "ngram_range": (2, 2)}),
        ("HashingVectorizer", {"ngram_range": (1, 2)}),
    ],
)
def test_a_string_that_is_read_a_piece_at_a_time(name, options):
    texts = ["first one", "ΟΔΟΣ'ΑΑΑΑΑΑΑΑΑΑ Ёлкаёлкаёлка ΟΔΟΣ. " * 125_000, "last ёлка"]
    ours, theirs = pair(name, **options)
    assert_same_matrix(ours.fit_transform(texts), theirs.fit_transform(texts))
