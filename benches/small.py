"""Where fastbow has least to gain over scikit-learn."""

import fastbow

from benches.case import LIBRARIES, NEWS, SCIKIT_LEARN, Case
from benches.vectorizing import tfidf, vectorizing
from tests.corpora import Corpus

# Repeats of a call that is too short to time alone.
REPEATS = 20


def on_five(prepare):
    def prepare_five(contender, corpus):
        records = [record | {"text": record["text"][:200]} for record in corpus.records[:5]]
        call = prepare(contender, Corpus(records))
        return lambda: [call() for _ in range(REPEATS)][0]  # noqa: RUF015

    return prepare_five


def on_rows(work):
    def prepare(contender, corpus):
        rows = fastbow.CountVectorizer().fit_transform(corpus.texts())
        return lambda: work(LIBRARIES[contender], rows, [0, 1, 0, 1, 0])

    return prepare


def weigh(library, rows, labels):
    return library.TfidfTransformer().fit_transform(rows)


def naive_bayes(library, rows, labels):
    return library.MultinomialNB().fit(rows, labels).predict_proba(rows)


def neighbours(library, rows, labels):
    return library.KNeighborsClassifier(1, metric="cosine").fit(rows, labels).predict(rows)


def cosines(library, rows, labels):
    return library.cosine_similarity(rows)


def f1(library, rows, labels):
    return [library.metrics.f1_score(labels, sorted(labels))]


ON_FIVE = {
    "tf-idf fit_transform": tfidf(),
    "tf-idf transform": tfidf("transform"),
    "counts fit_transform": vectorizing("CountVectorizer", "fit_transform"),
    "counts transform": vectorizing("CountVectorizer", "transform"),
    "hashing": vectorizing("HashingVectorizer", "transform"),
    "TfidfTransformer": on_rows(weigh),
    "MultinomialNB": on_rows(naive_bayes),
    "KNeighborsClassifier": on_rows(neighbours),
    "cosine_similarity": on_rows(cosines),
    "f1_score": on_rows(f1),
}
SPLIT = tfidf(tokenizer=str.split, token_pattern=None)
ALONE = (SCIKIT_LEARN,)
CASES = [
    *(
        Case(f"{REPEATS} times five texts, {name}", NEWS, on_five(p), ALONE, has_first_call=False)
        for name, p in (ON_FIVE | {"str.split": SPLIT}).items()
    ),
]
