"""From text to matrices, and Naive Bayes on them."""

from benches.case import LIBRARIES, NEWS, REFERENCE, Case, matrices
from tests.support import as_rows


def vectorizing(name, method, **parameters):
    def prepare(contender, corpus):
        vectorizer, texts = getattr(LIBRARIES[contender], name)(**parameters), corpus.texts()
        if method == "transform":
            vectorizer.fit(texts)
        return lambda: getattr(vectorizer, method)(texts)

    return prepare


def naive_bayes_from_a_matrix(contender, corpus):
    (train, test), labels = matrices(corpus), corpus.labels("train")
    if contender == REFERENCE:
        train, test = as_rows(train), as_rows(test)
    return lambda: LIBRARIES[contender].MultinomialNB().fit(train, labels).predict(test)


BIGRAMS = {"ngram_range": (1, 2)}
CASES = [
    Case("tf-idf fit_transform", NEWS, vectorizing("TfidfVectorizer", "fit_transform"), target=15),
    Case("tf-idf transform", NEWS, vectorizing("TfidfVectorizer", "transform"), target=15),
    Case(
        "tf-idf 1-2-grams fit_transform",
        NEWS,
        vectorizing("TfidfVectorizer", "fit_transform", **BIGRAMS),
        target=15,
        memory_target=0.5,
    ),
    Case(
        "hashing 1-2-grams",
        NEWS,
        vectorizing("HashingVectorizer", "transform", **BIGRAMS),
        target=15,
    ),
    Case(
        "tf-idf char_wb 2-4-grams fit_transform",
        "langid_sentences",
        vectorizing("TfidfVectorizer", "fit_transform", analyzer="char_wb", ngram_range=(2, 4)),
        target=15,
    ),
    Case("MultinomialNB fit and predict", NEWS, naive_bayes_from_a_matrix),
]
