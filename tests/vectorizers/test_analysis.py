"""Worked examples of analysis, and which path does it."""

import re
import sys

import fastbow
import numpy as np
import pytest
from fastbow import CountVectorizer, reference
from sklearn.feature_extraction import text

from tests.strategies import NATIVE_PATTERNS
from tests.support import assert_same_matrix, assert_same_rows, compare, pair, terms

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DOCUMENTS = ["The Café's #red kite, the RED sky", "ab c <ab> cd ab:] 12", "red kite ab\n", ""]
VECTORIZERS = ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"]


@pytest.mark.parametrize(
    ("document", "parameters", "expected"),
    [
        ("हिन्दी भाषा", {}, []),
        ("नदी किनारे पानी", {}, ["नद"]),
        ("我们明天去海边", {}, ["我们明天去海边"]),
        ("x²y m² cafe\u0301s ½½", {}, ["x²y", "m²", "cafe", "½½"]),
        ("a\x1cb\x0bc", {"analyzer": "char_wb", "ngram_range": (3, 3)}, [" a ", " b ", " c "]),
        ("ΟΔΟΣ ΟΔΟΣ.ΑΒ", {}, ["οδος", "οδοσ", "αβ"]),
        ("İstanbul", {}, ["stanbul"]),
        ("İstanbul", {"strip_accents": "unicode"}, ["istanbul"]),
        ("STRAßE \u212a\u212a", {}, ["straße", "kk"]),
        ("™ №5", {"strip_accents": "ascii"}, ["TM", "No5"]),
        ("aa—bb don’t Straße 中文", {"strip_accents": "ascii"}, ["aabb", "dont", "strae"]),
        ("łódź 한", {"strip_accents": "unicode"}, ["łodz", "\u1112\u1161\u11ab"]),
        ("ab\ud800cd ef\x00gh", {}, ["ab", "cd", "ef", "gh"]),
        ("a\ud800", {"analyzer": "char"}, ["a", "\ud800"]),
        ("a\tb\t\tc \n", {"analyzer": "char"}, ["a", "\t", "b", " ", "c", " "]),
        ("a", {"analyzer": "char_wb", "ngram_range": (5, 6)}, [" a "]),
        ("a", {"analyzer": "char_wb", "ngram_range": (2, 5)}, [" a", "a ", " a "]),
        ("a b", {"analyzer": "char_wb"}, [" ", "a", " ", " ", "b", " "]),
        ("aa the bb", {"stop_words": ["the"], "ngram_range": (1, 2)}, ["aa", "bb", "aa bb"]),
        ("The cat", {"stop_words": ["The"]}, ["the", "cat"]),
        ("aa bb", {"ngram_range": (0, 2)}, ["", "", "", "aa", "bb", "aa bb"]),
        ("#ab cd", {"token_pattern": r"#(\w+)"}, ["ab"]),
        ("#ab cd", {"token_pattern": r"(#)?\w+"}, ["#", ""]),
        ("ab c", {"token_pattern": r"\w*"}, ["ab", "", "c", ""]),
        ("#ab cd", {"token_pattern": r"(?<=#)\w+"}, ["ab"]),
        ("ab\n", {"token_pattern": r"\w+$"}, ["ab"]),
        ("<ab> cd", {"token_pattern": r"\<\w+\>"}, ["<ab>"]),
        ("ÉÉ Ab", {"preprocessor": str.strip, "strip_accents": "ascii"}, ["ÉÉ", "Ab"]),
        (b"AB cd", {"analyzer": str.split}, ["AB", "cd"]),
        ("x", {"analyzer": lambda _: iter([30, 1, 4, 1.0])}, [30, 1, 4, 1]),
        (b"ab\xffcd", {"decode_error": "ignore"}, ["abcd"]),
        (b"ab\xffcd", {"decode_error": "replace"}, ["ab", "cd"]),
        (b"\xef\xbb\xbfa", {"analyzer": "char"}, ["\ufeff", "a"]),
        (
            "a b,c,a,b c",
            {"token_pattern": "[^,]+", "ngram_range": (2, 2)},
            ["a b c", "c a", "a b c"],
        ),
    ],
)
def test_worked_example(document, parameters, expected):
    assert terms(document, **parameters) == {term: expected.count(term) for term in expected}


def python_calls(work):
    calls = []
    sys.setprofile(lambda frame, event, arg: calls.append(event))
    try:
        work()
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("name", VECTORIZERS)
@pytest.mark.parametrize(
    "parameters",
    [
        *({"token_pattern": pattern} for pattern in NATIVE_PATTERNS),
        {"analyzer": "char", "strip_accents": "ascii"},
        {"analyzer": "char_wb", "ngram_range": (2, 4)},
        {"stop_words": "english", "strip_accents": "unicode", "ngram_range": (1, 2)},
    ],
)
def test_native_analysis_calls_no_python_for_each_document(name, parameters):
    vectorizer = getattr(fastbow, name)(n_jobs=1, **parameters)

    def calls_for(count):
        documents = ["Red kite 42 ΟΔΟΣ, 中文!"] * count
        return python_calls(lambda: vectorizer.fit(documents).transform(documents))

    calls_for(2)
    assert vectorizer.analysis_path().native
    # The margin is for finalizers that the garbage collector may run meanwhile.
    assert calls_for(5000) < calls_for(2) + 1000


@pytest.mark.parametrize("name", VECTORIZERS)
@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2)])
@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"token_pattern": r"\w+(?:'\w+)?(?!ing)", "stop_words": ["the"]}, "token_pattern"),
        ({"token_pattern": r"(?i)[a-z]++"}, "token_pattern"),
        ({"token_pattern": r"(\w)(\w)"}, "token_pattern"),
        ({"tokenizer": str.rsplit, "stop_words": "english"}, "tokenizer"),
        ({"tokenizer": lambda text: list(map(len, text.split()))}, "tokenizer"),
        ({"preprocessor": str.upper, "analyzer": "char"}, "preprocessor"),
        ({"strip_accents": str.swapcase}, "strip_accents"),
        ({"analyzer": lambda text: text.encode().split()}, "analyzer"),
        ({"analyzer": lambda text: [(word, 1) for word in text.split()]}, "analyzer"),
        ({"stop_words": ["red", 7]}, "stop words"),
    ],
)
def test_python_steps_give_the_same_result(name, ngram_range, parameters, cause):
    ours, theirs = pair(name, ngram_range=ngram_range, **parameters)
    path = ours.analysis_path()
    assert not path.native
    assert cause in path.reason
    compare(ours, theirs, DOCUMENTS)


OVERRIDES = {
    "build_analyzer": lambda self: str.split,
    "build_tokenizer": lambda self: re.compile(r"\S").findall,
    "build_preprocessor": lambda self: str.upper,
    "decode": lambda self, document: document[::-1],
    "get_stop_words": lambda self: ["red"],
    "_word_ngrams": lambda self, tokens, stop_words=None: tokens[:2],
}


@pytest.mark.parametrize("name", VECTORIZERS)
@pytest.mark.parametrize("hook", OVERRIDES)
@pytest.mark.parametrize("on_instance", [False, True])
def test_overridden_hooks_are_honoured(name, hook, on_instance):
    def overriding(library):
        if not on_instance:
            return type("Custom", (getattr(library, name),), {hook: OVERRIDES[hook]})()
        vectorizer = getattr(library, name)()
        setattr(vectorizer, hook, OVERRIDES[hook].__get__(vectorizer))
        return vectorizer

    assert compare(overriding(fastbow), overriding(text), DOCUMENTS) is not None


@pytest.mark.parametrize("name", VECTORIZERS[:2])
def test_overridden_pruning_is_honoured(name):
    def overriding(library):
        class OnlyRepeated(getattr(library, name)):
            def _limit_features(self, X, vocabulary, high=None, low=None, limit=None):
                return super()._limit_features(X, vocabulary, high, 2, limit)

        return OnlyRepeated()

    ours, theirs = overriding(fastbow), overriding(text)
    assert_same_matrix(ours.fit(DOCUMENTS).transform(DOCUMENTS), theirs.fit_transform(DOCUMENTS))
    assert sorted(ours.vocabulary_) == ["ab", "kite", "red"]


@pytest.mark.parametrize("name", VECTORIZERS)
def test_tokens_are_taken_as_they_are(name):
    documents = [["New York", "the", "Kite", ""], ("New", "York Kite"), np.array(["é"]), []]
    parameters = {"stop_words": ["the"], "ngram_range": (1, 2)}
    ours = getattr(fastbow, name)(analyzer="tokens", **parameters)
    theirs = getattr(text, name)(tokenizer=list, preprocessor=list, **parameters)
    matrix = compare(ours, theirs, documents)
    assert ours.analysis_path().native
    plain = getattr(reference, name)(analyzer="tokens", **parameters)
    assert_same_rows(matrix, plain.fit_transform(documents))


def test_tokens_and_text_are_not_mistaken_for_each_other():
    with pytest.raises(ValueError, match=r'row 0 is of type list.*analyzer="tokens"'):
        CountVectorizer().fit([["red", "kite"]])
    with pytest.raises(ValueError, match=r"row 1 is of type str.*list of tokens"):
        CountVectorizer(analyzer="tokens").fit([["red"], "red kite"])
    with pytest.raises(ValueError, match="strip_accents cannot apply"):
        CountVectorizer(analyzer="tokens", strip_accents="ascii").fit([["red"]])


def test_inconsistent_stop_words_warn():
    with pytest.warns(UserWarning, match="inconsistent"):
        CountVectorizer(stop_words=["The"]).fit(["The cat"])
