"""The speed of prediction, of the analysis options and of metrics."""

from copy import deepcopy
from functools import cache, partial

import fastbow
import numpy as np
from fastbow.classifiers.blend import LinearBlend
from fastbow.vectorizers.union import UnionVectorizer
from sklearn.pipeline import make_pipeline, make_union

from benches.case import FASTBOW, LIBRARIES, NEWS, SCIKIT_LEARN, Case, load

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


@cache
def blended_model(name):
    """A blend such as `tune` makes. It is fixed, so that every release has the same one."""
    corpus, tfidf = load(name), partial(fastbow.TfidfVectorizer, sublinear_tf=True, min_df=2)
    words = tfidf(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2))
    union = UnionVectorizer([("w", words), ("c", tfidf(analyzer="char", ngram_range=(1, 4)))])
    svm = fastbow.LinearSVC(tol=0.1, random_state=0)
    members = [(0, fastbow.MultinomialNB(alpha=0.003), 0.2), (1, svm, 3)]
    model = fastbow.TextClassifier(union, LinearBlend(members))
    return model.fit(corpus.texts("train"), corpus.labels("train"))


def as_pipeline(model):
    """scikit-learn's own classes, with the model's terms and weights."""
    stock, vectorizers = LIBRARIES[SCIKIT_LEARN], []
    for ours in getattr(model.vectorizer_, "vectorizers_", [model.vectorizer_]):
        parameters = {name: getattr(ours, name) for name in stock.TfidfVectorizer().get_params()}
        terms = ours.get_feature_names_out()
        vectorizers.append(
            stock.TfidfVectorizer(**parameters | {"vocabulary": terms}).fit(terms[:1])
        )
        vectorizers[-1].idf_ = ours.idf_
    linear = stock.LinearSVC()
    for name in ("coef_", "intercept_", "classes_"):
        setattr(linear, name, getattr(model.classifier_, name))
    return make_pipeline(make_union(*vectorizers), linear)


def blend_one_by_one(contender, corpus):
    model = deepcopy(blended_model("banking77"))
    model = model if contender == FASTBOW else as_pipeline(model)
    calls = [[text] for text in corpus.texts("test")[:500]]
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
    timing("500 predict calls of a blend", "banking77", blend_one_by_one),
]
