"""scikit-learn's own vectorizers under `accelerate()`."""

import gc
import io
import random
import subprocess
import sys
import warnings
import weakref
from collections import UserString

import fastbow
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.feature_extraction import text
from threadpoolctl import threadpool_limits

from tests.acceleration.test_switch import assert_same_state, paths
from tests.support import assert_close, assert_identical


@pytest.fixture(scope="module")
def examples(passages):
    kept = passages[::9]
    return [p.text for p in kept], np.array([p.package for p in kept])


def assert_same_bits(ours, theirs):
    def traits(X):
        dtypes = X.dtype, X.indices.dtype, X.indptr.dtype
        return type(X), X.shape, dtypes, bool(X.has_sorted_indices), bool(X.has_canonical_format)

    assert traits(ours) == traits(theirs)
    assert_identical(ours, theirs)


def listed(vectorizer):
    return [(term, type(column), column) for term, column in vectorizer.vocabulary_.items()]


@pytest.mark.parametrize(
    "vectorizer",
    [
        text.CountVectorizer(ngram_range=(1, 2), min_df=2, binary=True),
        text.CountVectorizer(vocabulary=["self", "return"], dtype=np.float32),
        text.TfidfVectorizer(),
        text.TfidfVectorizer(stop_words="english", sublinear_tf=True, dtype=np.float32),
        text.TfidfVectorizer(analyzer="char_wb", use_idf=False, norm=None),
        text.TfidfVectorizer(tokenizer=str.splitlines, token_pattern=None),
        text.HashingVectorizer(n_features=999),
    ],
)
def test_vectorizers_get_scikit_learns_rows_and_state(vectorizer, examples):
    texts, theirs, ours = examples[0], clone(vectorizer), clone(vectorizer)
    expected = (
        theirs.fit_transform(texts[::2]),
        theirs.transform(texts),
        theirs.transform(texts[:1]),
    )
    with fastbow.accelerate() as report:
        found = ours.fit_transform(iter(texts[::2])), theirs.transform(pd.Series(texts))
        found += (clone(vectorizer).fit(texts[::2]).transform(texts[:1]),)
    for pair in zip(found, expected, strict=True):
        assert_same_bits(*pair)
    assert {native for _, native in paths(report)} == {True}
    assert_same_state(ours, theirs)


def test_edits_take_effect(examples):
    vectorizer = text.TfidfVectorizer().fit(examples[0])
    with fastbow.accelerate():
        vectorizer.transform(examples[0])
        vectorizer.vocabulary_["zebra"] = vectorizer.vocabulary_.pop("self")
        vectorizer.idf_[::2] = 9
        found = vectorizer.transform([*examples[0], "zebra"])
    assert_same_bits(found, vectorizer.transform([*examples[0], "zebra"]))


class Shouting(str):
    def lower(self):
        return self.upper()


@pytest.mark.parametrize(
    ("options", "make_documents"),
    [
        ({}, lambda: pd.DataFrame({"red kite": [1], "fox": [2]})),
        ({}, lambda: (each for each in ["red", Shouting("kite")])),
        ({}, lambda: {"red": 1, "kite": 2}),
        ({"analyzer": lambda text: text.split()}, lambda: [UserString("red kite")]),
        ({"analyzer": lambda tokens: tokens}, lambda: ((n for n in (3, 1)) for _ in "ab")),
        ({"input": "file"}, lambda: (io.StringIO(text) for text in ("red kite", "fox"))),
        ({"ngram_range": (0, 1)}, lambda: ["red kite"]),
        ({}, lambda: iter(["red", None])),
        ({}, lambda: iter([""])),
        ({}, lambda: "one string"),
        ({}, lambda: 3),
        ({"min_df": 5}, lambda: ["red kite"]),
        ({"analyzer": lambda tokens: tokens, "min_df": 2}, lambda: [[1, "a"], ["a"]]),
        ({"dtype": np.int8, "max_features": 1}, lambda: ["aa " * 200 + "bb"]),
        ({"analyzer": "tokens"}, lambda: [["red"]]),
    ],
)
def test_unusual_input_gets_scikit_learns_result_or_error(options, make_documents):
    def outcome():
        vectorizer = text.TfidfVectorizer(**options)
        try:
            rows = vectorizer.fit_transform(make_documents())
        except Exception as error:
            return type(error), str(error)[:40]
        return rows.toarray().round(9).tolist(), vectorizer.vocabulary_

    expected = outcome()
    with fastbow.accelerate():
        assert outcome() == expected


class Stemming(text.TfidfVectorizer):
    stemmer, negation, tf_scheme = "mine", True, "binary"

    def build_analyzer(self):
        analyze = super().build_analyzer()
        return lambda document: [word[:4] for word in analyze(document)]


class Doubling(text.CountVectorizer):
    def fit_transform(self, raw_documents, y=None):
        return super().fit_transform(raw_documents) * 2


class DoubledTfidf(text.TfidfVectorizer, Doubling):
    pass


class Unlimited(text.CountVectorizer):
    def _sort_features(self, X, vocabulary):
        return X


@pytest.mark.parametrize(
    ("vectorizer", "reason"),
    [
        (Stemming(), "build_analyzer is overridden"),
        (DoubledTfidf(norm=None), "a base class overrides fit_transform"),
        (Unlimited(), "_sort_features is overridden"),
    ],
)
def test_subclasses_are_obeyed_and_reported(vectorizer, reason, examples):
    expected = clone(vectorizer).fit_transform(examples[0])
    with fastbow.accelerate() as report:
        assert_close(vectorizer.fit_transform(examples[0]).toarray(), expected.toarray())
    assert reason in repr(report)


def chunks(document):
    """Some of these tokens hold spaces, so one text can be an n-gram of two orders."""
    return [token.replace("c", " ") for token in document.split()]


def random_texts(rng, lengths):
    def word():
        return "".join(rng.choices("abcdé", k=rng.choice([1, 2, 2, 3, 4, 7])))

    return [" ".join(word() for _ in range(length)) for length in lengths]


def assert_same_fit(vectorizer, texts):
    ours, theirs = clone(vectorizer), clone(vectorizer)
    expected = theirs.fit_transform(texts), theirs.transform(texts[::-2])
    with fastbow.accelerate() as report:
        found = ours.fit_transform(texts), ours.transform(texts[::-2])
        fitted, names = clone(vectorizer).fit(texts), ours.get_feature_names_out()
    assert repr(names.tolist()) == repr(theirs.get_feature_names_out().tolist())
    assert any(native for name, native in paths(report) if "fit" in name)
    assert listed(ours) == listed(theirs) == listed(fitted)
    for pair in zip(found, expected, strict=True):
        assert_same_bits(*pair)


@pytest.mark.filterwarnings("ignore:Only .* should be used")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "analysis",
    [
        {},
        {"stop_words": ["aa", "ab"]},
        {"token_pattern": r"\w+ ?"},
        {"analyzer": "char"},
        {"analyzer": "char_wb"},
        {"tokenizer": chunks, "token_pattern": None},
    ],
)
def test_terms_and_rows_are_in_scikit_learns_order(analysis, seed):
    rng = random.Random(f"{analysis.keys()} {seed}")
    choices = {
        "ngram_range": [[(1, 1), (1, 2), (2, 4), (4, 6), (3, 3), (1, 9)][seed]],
        "min_df": [1, 1, 2],
        "max_df": [1.0, 0.8],
        "max_features": [None, None, 30, 10**6],
        "binary": [False, False, True],
        "dtype": [np.float64, np.float64, np.float32, np.int64, np.int32],
    }
    options = analysis | {name: rng.choice(values) for name, values in choices.items()}
    cls = rng.choice([text.CountVectorizer, text.TfidfVectorizer])
    # The longest text is read in several windows.
    texts = random_texts(rng, [3, 0, 2500, *rng.choices(range(30), k=20), 300])
    assert_same_fit(cls(**options), texts + texts[-3:])


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, None])
@pytest.mark.parametrize(
    "options", [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 4)}]
)
def test_the_order_does_not_depend_on_threads(options, threads):
    rng = random.Random(5)
    with threadpool_limits(threads):
        assert_same_fit(
            text.TfidfVectorizer(**options), random_texts(rng, rng.choices(range(90), k=1500))
        )


@pytest.mark.parametrize(
    "options",
    [{"vocabulary": {"b": 1, "c": 2, "a": 0}}, {}, {"max_features": 2}, {"min_df": 2}],
)
def test_the_order_of_given_terms_and_of_other_objects(options):
    documents = [["c", "b"], ["a", "c", "a"], ["b"]]
    if "vocabulary" not in options:
        documents = [[(ord(token), token) for token in tokens] for tokens in documents]
    assert_same_fit(text.TfidfVectorizer(analyzer=list, **options), documents)


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("width", [None, 2**24])
def test_the_transformer_keeps_scikit_learns_order(dtype, width, examples):
    counts = text.CountVectorizer(dtype=dtype).fit_transform([*examples[0], " ".join(examples[0])])
    # The first row has a column twice.
    counts.indices[0] = counts.indices[1]
    counts = sp.csr_matrix(
        (counts.data, counts.indices, counts.indptr), (counts.shape[0], width or counts.shape[1])
    )
    transformer, before = text.TfidfTransformer(use_idf=not width), counts.copy()
    expected = clone(transformer).fit_transform(counts.copy())
    with fastbow.accelerate() as report:
        assert_same_bits(transformer.fit_transform(counts), expected)
    assert ("TfidfTransformer.transform", True) in paths(report)
    assert_identical(counts, before)


def swap_columns(terms):
    terms["self"], terms["return"] = terms["return"], terms["self"]


@pytest.mark.parametrize(
    "edit",
    [
        swap_columns,
        lambda terms: terms.update(zebra=terms.popitem()[1]),
        lambda terms: terms.update(zebra=len(terms)),
        lambda terms: terms.update(self=terms["return"]),
        lambda terms: terms.update(self=np.int16(terms["return"])),
    ],
)
@pytest.mark.parametrize("is_assigned", [False, True])
def test_remembered_terms_never_hide_an_edit(edit, is_assigned, examples):
    texts = [*examples[0], "zebra"]
    with fastbow.accelerate():
        vectorizer = text.CountVectorizer().fit(texts[:-1])
        vectorizer.transform(texts)
        if is_assigned:
            vectorizer.vocabulary_ = dict(vectorizer.vocabulary_)
            vectorizer.transform(texts)
        edit(vectorizer.vocabulary_)
        found, names = vectorizer.transform(texts), vectorizer.get_feature_names_out()
    assert names.tolist() == vectorizer.get_feature_names_out().tolist()
    assert_same_bits(found, vectorizer.transform(texts))


def test_remembered_terms_go_with_their_vectorizer():
    class Term:
        pass

    with fastbow.accelerate():
        vectorizer = text.CountVectorizer(analyzer=list).fit([[term := Term()]])
        alive = weakref.ref(term)
        del vectorizer, term
        gc.collect()
        assert alive() is None


@pytest.mark.parametrize(
    "wrap",
    [
        tuple,
        np.array,
        lambda texts: np.array(texts, object),
        lambda texts: pd.Series(texts, dtype=object),
        lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
        lambda texts: pd.Series(texts, dtype="string[python]"),
        lambda texts: pd.Series(texts, dtype="category"),
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"analyzer": lambda text: [type(text).__name__, str(text)]}]
)
def test_columns_of_texts(wrap, options):
    assert_same_fit(text.TfidfVectorizer(**options), wrap(["red kite", "", "crème red", "ox"]))


def failing(document):
    raise KeyError(document)


@pytest.mark.parametrize("cls", [text.CountVectorizer, text.TfidfVectorizer])
@pytest.mark.parametrize(
    ("options", "documents"),
    [
        ({"preprocessor": str.strip}, ["plum", np.nan]),
        ({"preprocessor": str.strip}, ["plum", None]),
        ({"preprocessor": str.split}, ["plum"]),
        ({"preprocessor": lambda _: None}, ["plum"]),
        ({"preprocessor": lambda _: float("nan")}, ["plum"]),
        ({"preprocessor": str.encode}, ["plum"]),
        ({"tokenizer": chunks}, ["plum", pd.NA]),
        ({"tokenizer": chunks}, [["plum"]]),
        ({"tokenizer": chunks}, [b"\xff"]),
        ({"tokenizer": chunks}, [""]),
        ({"tokenizer": chunks, "min_df": 2}, ["plum"]),
        ({"tokenizer": chunks, "min_df": 2}, ["plum", "pear"]),
        ({"tokenizer": chunks, "min_df": -1}, ["plum"]),
        ({"tokenizer": lambda _: None}, ["plum"]),
        ({"analyzer": failing}, ["plum"]),
        ({"analyzer": lambda tokens: tokens}, [["plum"], None]),
        ({"analyzer": lambda tokens: tokens}, [["plum"], np.nan]),
        ({"token_pattern": r"(\w)\1"}, ["apple", np.nan]),
        ({"input": "file"}, [None]),
        ({}, pd.Series(["plum", None], dtype="string[pyarrow]")),
        ({}, [["plum"]]),
    ],
)
def test_errors_are_scikit_learns(cls, options, documents):
    def error():
        with warnings.catch_warnings(action="ignore"), pytest.raises(Exception) as caught:  # noqa: PT011
            cls(**options).fit(documents)
        return caught.type, str(caught.value)

    expected = error()
    with fastbow.accelerate():
        assert error() == expected


def test_checks_that_once_passed_still_find_faults():
    with fastbow.accelerate():
        for _ in range(2):
            text.CountVectorizer(min_df=1.0, stop_words=["red"]).fit(["red kite"])
            with pytest.raises(ValueError, match="'min_df' parameter"):
                text.CountVectorizer(min_df=1.5, stop_words=["red"]).fit(["red kite"])
            with pytest.warns(UserWarning, match="inconsistent"):
                text.CountVectorizer(stop_words=["Red"]).fit(["red kite"])


@pytest.mark.slow
def test_a_first_call_imports_little():
    code = """if True:
        import sys, fastbow
        from sklearn.feature_extraction import text
        with fastbow.accelerate() as report:
            before = set(sys.modules)
            for cls in text.HashingVectorizer, text.CountVectorizer, text.TfidfVectorizer:
                cls().fit(["red kite"]).transform(["red fox"])
        assert all(call["native"] for call in report.calls), report
        added = set(sys.modules) - before
        assert not [name for name in added if name.startswith(("sklearn", "scipy"))], added
        assert not added & {"fastbow.vectorizers.count", "fastbow.core.linear"}
    """
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
