"""From text to matrices, and Naive Bayes on them."""

from benches.case import (
    LIBRARIES,
    NEWS,
    ONE_THREAD,
    REFERENCE,
    SCIKIT_LEARN,
    VARIANTS,
    Case,
    matrices,
)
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


def with_terms(contender, corpus):
    vectorizer, texts = LIBRARIES[contender].TfidfVectorizer(), corpus.texts()

    def call():
        rows = vectorizer.fit_transform(texts)
        assert len(vectorizer.get_feature_names_out()) == len(vectorizer.vocabulary_)
        return rows

    return call


def tfidf(method="fit_transform", **parameters):
    return vectorizing("TfidfVectorizer", method, **parameters)


ALONE, LANGUAGES, BIGRAMS = (SCIKIT_LEARN,), "langid_sentences", {"ngram_range": (1, 2)}
PRUNED = {"stop_words": "english", "strip_accents": "unicode", "min_df": 2, "max_features": 50_000}
CHARTED = [
    Case("tf-idf fit_transform", NEWS, tfidf(), variants=VARIANTS),
    Case("tf-idf transform", NEWS, tfidf("transform"), variants=VARIANTS),
    Case("tf-idf fit_transform", "imdb", tfidf(), ALONE, variants=(ONE_THREAD,)),
    Case("tf-idf transform", "imdb", tfidf("transform"), ALONE, variants=(ONE_THREAD,)),
    Case("tf-idf 1-2-grams", NEWS, tfidf(**BIGRAMS)),
    Case("hashing 1-2-grams", NEWS, vectorizing("HashingVectorizer", "transform", **BIGRAMS)),
    Case("tf-idf char_wb 2-4-grams", LANGUAGES, tfidf(analyzer="char_wb", ngram_range=(2, 4))),
    Case("tf-idf fit_transform", "tweets_emoji", tfidf(), ALONE),
    Case("tf-idf fit_transform", LANGUAGES, tfidf(), ALONE),
    Case("tf-idf with stop words and pruning", "imdb", tfidf(**PRUNED), ALONE),
]
CASES = [
    *CHARTED,
    Case("fit_transform, feature names and vocabulary_", NEWS, with_terms, ALONE),
    Case("MultinomialNB fit and predict", NEWS, naive_bayes_from_a_matrix),
]
