"""A fitted pipeline as a TextClassifier."""

import fastbow
import numpy as np
import pytest
from fastbow import TextClassifier
from sklearn import linear_model, naive_bayes, svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from tests.storage.models import LABELS, QUERIES, TEXTS
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")


@pytest.mark.parametrize(
    "steps",
    [
        [text.TfidfVectorizer(ngram_range=(1, 2)), linear_model.LogisticRegression()],
        [text.CountVectorizer(vocabulary=["red", "grey", "fox"]), naive_bayes.BernoulliNB()],
        [
            text.CountVectorizer(),
            text.TfidfTransformer(sublinear_tf=True),
            "passthrough",
            svm.LinearSVC(),
        ],
        [
            fastbow.CountVectorizer(negation=True),
            fastbow.TfidfTransformer(),
            fastbow.ComplementNB(),
        ],
        [fastbow.TfidfVectorizer(), fastbow.LogisticRegression()],
    ],
)
def test_it_answers_explains_and_saves(steps, tmp_path, monkeypatch):
    pipeline = clone(Pipeline([(str(n), step) for n, step in enumerate(steps)])).fit(TEXTS, LABELS)
    method = "predict_proba" if hasattr(pipeline, "predict_proba") else "decision_function"
    expected, labels = getattr(pipeline, method)(QUERIES), pipeline.predict(QUERIES[:2])
    fastbow.save(model := TextClassifier.from_pipeline(pipeline), tmp_path / "model")
    pipeline[0].vocabulary_.clear()
    monkeypatch.setattr("fastbow.text_model.features.FittedFeatures.rows", None)
    for each in (model, fastbow.load(tmp_path / "model")):
        assert_close(getattr(each, method)(QUERIES), expected)
        assert np.array_equal(each.predict(QUERIES[:2]), labels)
    monkeypatch.undo()
    assert "fox" in model.explain("red fox").contributions
    assert type(clone(model).fit(TEXTS, LABELS).classifier_).__module__.startswith("fastbow.")


@pytest.mark.parametrize(
    "steps",
    [
        [text.HashingVectorizer(n_features=64), text.TfidfTransformer(), svm.LinearSVC()],
        [text.HashingVectorizer(n_features=64), linear_model.SGDClassifier(random_state=0)],
        [text.CountVectorizer(), SelectKBest(chi2, k=9), OneVsRestClassifier(svm.LinearSVC())],
    ],
)
def test_other_steps_are_kept(steps):
    pipeline = make_pipeline(*steps).fit(TEXTS, LABELS)
    model = TextClassifier.from_pipeline(pipeline)
    assert_close(model.decision_function(QUERIES), pipeline.decision_function(QUERIES))
    assert np.array_equal(model.predict(TEXTS), pipeline.predict(TEXTS))


def test_a_multilabel_pipeline():
    targets = np.array([["red" in each, "grey" in each] for each in TEXTS], int)
    pipeline = make_pipeline(text.TfidfVectorizer(), OneVsRestClassifier(svm.LinearSVC()))
    model = TextClassifier.from_pipeline(pipeline.fit(TEXTS, targets))
    assert np.array_equal(model.predict(QUERIES), pipeline.predict(QUERIES))


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (svm.LinearSVC(), TypeError, "not a LinearSVC"),
        (make_pipeline(text.CountVectorizer(), svm.LinearSVC()), NotFittedError, "not fitted"),
        (make_pipeline(text.CountVectorizer(), text.TfidfTransformer()), ValueError, "classifier"),
    ],
)
def test_what_is_refused(given, error, message):
    with pytest.raises(error, match=message):
        TextClassifier.from_pipeline(given)


def test_a_method_that_was_replaced_on_the_vectorizer_is_kept():
    pipeline = make_pipeline(text.CountVectorizer(), svm.LinearSVC()).fit(TEXTS, LABELS)
    pipeline[0].build_analyzer = lambda: lambda _: ["fox"]
    assert set(TextClassifier.from_pipeline(pipeline).predict(TEXTS)) == {"mammal"}
