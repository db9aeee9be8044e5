"""The speed of prediction, of the analysis options and of metrics."""

from functools import partial

import fastbow
import numpy as np
from sklearn.pipeline import make_pipeline

from benches.case import FASTBOW, LIBRARIES, NEWS, SCIKIT_LEARN, Case

PLAIN = "plain fastbow"


def fitted_model(contender, corpus):
    library = LIBRARIES[contender]
    join = fastbow.TextClassifier if contender == FASTBOW else make_pipeline
    model = join(library.CountVectorizer(), library.MultinomialNB())
    return model.fit(corpus.texts("train"), corpus.labels("train"))


def all_at_once(contender, corpus):
    model, texts = fitted_model(contender, corpus), corpus.texts("test")
    return lambda: model.predict(texts)


def one_by_one(contender, corpus):
    model, texts = fitted_model(contender, corpus), corpus.texts("test")
    calls = [[text[:200]] for text in texts[:500]]
    return lambda: [model.predict(call)[0] for call in calls]


def with_option(**option):
    def prepare(contender, corpus):
        vectorizer = fastbow.TfidfVectorizer(**option if contender == FASTBOW else {})
        texts = corpus.texts()
        return lambda: vectorizer.fit_transform(texts)

    return prepare


def same_rows_filled(ours, plain):
    """An option changes the terms on purpose. The tests check them."""
    assert np.array_equal(ours.getnnz(axis=1) > 0, plain.getnnz(axis=1) > 0)


def report(contender, corpus):
    random = np.random.default_rng(0)
    truth, noise = random.choice(corpus.labels(), (2, 200_000))
    prediction = np.where(random.random(len(truth)) < 0.8, truth, noise)
    truth, prediction = truth.tolist(), prediction.tolist()
    return lambda: LIBRARIES[contender].metrics.classification_report(truth, prediction)


ALONE = (SCIKIT_LEARN,)
timing = partial(Case, peers=ALONE, has_first_call=False)
against_plain = partial(timing, peers=(PLAIN,), check=same_rows_filled)
CASES = [
    timing("TextClassifier.predict", NEWS, all_at_once),
    timing("500 predict calls of 200 characters", NEWS, one_by_one),
    against_plain("tf-idf with stemming", "imdb", with_option(stemmer="english")),
    against_plain("tf-idf with negation", "imdb", with_option(negation=True)),
    timing("classification_report of 200,000 labels", NEWS, report),
]
