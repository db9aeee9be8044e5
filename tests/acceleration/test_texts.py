"""scikit-learn's own vectorizers under `accelerate()`."""

import io
from collections import UserString

import fastbow
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction import text

from tests.acceleration.test_switch import assert_same_state, paths
from tests.support import assert_close, assert_same_matrix


@pytest.fixture(scope="module")
def examples(passages):
    kept = passages[::9]
    return [p.text for p in kept], np.array([p.package for p in kept])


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
        assert_same_matrix(*pair)
    assert {native for _, native in paths(report)} == {True}
    assert_same_state(ours, theirs)


def test_edits_take_effect(examples):
    vectorizer = text.TfidfVectorizer().fit(examples[0])
    with fastbow.accelerate():
        vectorizer.transform(examples[0])
        vectorizer.vocabulary_["zebra"] = vectorizer.vocabulary_.pop("self")
        vectorizer.idf_[::2] = 9
        found = vectorizer.transform([*examples[0], "zebra"])
    assert_same_matrix(found, vectorizer.transform([*examples[0], "zebra"]))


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
