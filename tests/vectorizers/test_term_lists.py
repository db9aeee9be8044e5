"""The core's lists of each document's terms."""

import pytest
from fastbow import CountVectorizer
from fastbow.core import native
from fastbow.vectorizers.analysis import document_reader
from sklearn.feature_extraction import text

TEXTS = [
    "The cats weren't running, but the CAFÉ is not open",
    "",
    "a 我们明天去海边 \ud800 नदी  किनारे",
    " ".join(f"walking w{number} never" for number in range(2000)),
] * 3


def listed(vectorizer, documents, encode_other=bytes):
    return document_reader(vectorizer).run(native.list_terms, documents, encode_other)


@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 3), (4, 5)])
@pytest.mark.parametrize(
    ("cls", "parameters"),
    [
        (text.CountVectorizer, {"stop_words": "english", "strip_accents": "unicode"}),
        (text.CountVectorizer, {"analyzer": "char"}),
        (text.CountVectorizer, {"analyzer": "char_wb"}),
        (CountVectorizer, {"analyzer": "tokens"}),
        (CountVectorizer, {"tokenizer": "unicode"}),
        (CountVectorizer, {"stemmer": "english", "stop_words": ["the"]}),
        (CountVectorizer, {"negation": True}),
        (CountVectorizer, {"negation": True, "stemmer": "english"}),
    ],
)
def test_terms_of_each_length_are_those_of_build_analyzer(cls, parameters, ngram_range):
    kind = parameters.get("analyzer", "word")
    documents = [document.split() for document in TEXTS] if kind == "tokens" else TEXTS
    length = len if "char" in kind else lambda term: term.count(" ")
    analyze = cls(ngram_range=ngram_range, **parameters).build_analyzer()
    found = listed(CountVectorizer(ngram_range=ngram_range, n_jobs=2, **parameters), documents)
    expected = [sorted(analyze(document), key=length) for document in documents]
    assert [sorted(terms, key=length) for terms in found] == expected


def test_a_placeholder_comes_back_as_bytes():
    found = listed(CountVectorizer(analyzer=list), [["plum", 7]], lambda _: b"\xfe7")
    assert found == [["plum", b"\xfe7"]]
