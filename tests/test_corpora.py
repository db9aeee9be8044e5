"""Agreement with scikit-learn on real corpora. Skipped unless FASTBOW_CORPORA is set."""

import pytest
from fastbow import MultinomialNB, TfidfVectorizer

from tests import corpora
from tests.support import compare, pair


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("TfidfVectorizer", {}),
        ("CountVectorizer", {"analyzer": "char_wb", "ngram_range": (3, 3), "max_features": 5000}),
        ("HashingVectorizer", {"ngram_range": (1, 2), "strip_accents": "unicode"}),
    ],
)
@pytest.mark.parametrize("corpus", corpora.NAMES)
def test_matrices(corpus, name, parameters):
    texts = corpora.load(corpus).texts()
    assert compare(*pair(name, **parameters), texts, texts[::20]) is not None


@pytest.mark.parametrize(
    ("name", "terms", "stored", "accuracy"),
    [
        ("20newsgroups", 130_107, 1_787_565, 0.7739),
        ("ag_news_7600", 19_745, 188_997, 0.8743),
        ("banking77", 2_320, 102_326, 0.7886),
        ("imdb", 74_849, 3_445_861, 0.8296),
        ("langid_sentences", 326_167, 846_652, 0.9457),
        ("sms_spam", 7_783, 59_425, 0.9623),
        ("tweets_emoji", 58_376, 503_838, 0.2285),
    ],
)
def test_scikit_learns_figures(name, terms, stored, accuracy):
    corpus, vectorizer = corpora.load(name), TfidfVectorizer()
    rows = vectorizer.fit_transform(corpus.texts("train"))
    assert (rows.shape[1], rows.nnz) == (terms, stored)
    model = MultinomialNB().fit(rows, corpus.labels("train"))
    score = model.score(vectorizer.transform(corpus.texts("test")), corpus.labels("test"))
    assert round(score, 4) == accuracy
