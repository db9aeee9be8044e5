"""Fitting logistic regression and linear SVMs, from a matrix and from raw text."""

import fastbow
import numpy as np
from sklearn.pipeline import make_pipeline

from benches.case import LIBRARIES, NEWS, ONE_THREAD, SCIKIT_LEARN, Case, matrices

BIGRAMS = {"sublinear_tf": True, "ngram_range": (1, 2)}
FEATURES = {
    "1-2-grams": BIGRAMS,
    "words": {"sublinear_tf": True},
    "char_wb 2-5-grams": {"sublinear_tf": True, "analyzer": "char_wb", "ngram_range": (2, 5)},
}
MATRICES = [
    (NEWS, "1-2-grams"),
    (NEWS, "words"),
    ("banking77", "char_wb 2-5-grams"),
    ("imdb", "1-2-grams"),
]
LOGISTIC_C = 10


def logistic(library, **parameters):
    if "alpha" in library.LogisticRegression().get_params():
        return library.LogisticRegression(alpha=1 / LOGISTIC_C, **parameters)
    return library.LogisticRegression(C=LOGISTIC_C, **parameters)


def svm(library, **parameters):
    return library.LinearSVC(**parameters)


def fitting(make, features):
    def prepare(contender, corpus):
        (train, test), labels = matrices(corpus, **FEATURES[features]), corpus.labels("train")
        return lambda: (make(LIBRARIES[contender]).fit(train, labels), test)

    return prepare


def answers(output):
    model, rows = output
    return getattr(model, "predict_proba", model.decision_function)(rows)


def same_answers(ours, theirs):
    is_logistic = hasattr(ours[0], "predict_proba")
    assert abs(answers(ours) - answers(theirs)).max() < (1e-4 if is_logistic else 1e-3)


def whole_job(make):
    def prepare(contender, corpus):
        library, texts, labels = LIBRARIES[contender], corpus.texts("train"), corpus.labels("train")
        held_out = corpus.texts("test")

        def call():
            pipeline = make_pipeline(library.TfidfVectorizer(**BIGRAMS), make(library))
            return pipeline.fit(texts, labels).predict(held_out)

        return call

    return prepare


def nearly_the_same_labels(ours, theirs):
    """The solvers' tolerance may decide a near tie."""
    assert np.mean(ours != theirs) < 1e-3


MODELS = {"LogisticRegression": logistic, "LinearSVC": svm}
CASES = [
    *(
        Case(
            f"{name}.fit, {features}",
            corpus,
            fitting(make, features),
            (SCIKIT_LEARN,),
            (ONE_THREAD,),
            has_first_call=features == "1-2-grams",
            check=same_answers,
            result=answers,
        )
        for name, make in MODELS.items()
        for corpus, features in MATRICES
    ),
    *(
        Case(
            f"from text to labels, 1-2-grams and {name}",
            NEWS,
            whole_job(make),
            (SCIKIT_LEARN,),
            has_first_call=False,
            check=nearly_the_same_labels,
        )
        for name, make in MODELS.items()
    ),
]
# The race runs this module on the last release too, which may lack these classes.
if not hasattr(fastbow, "LinearSVC"):
    CASES = []
