"""Each piece of fitted state has one owner, so reads, edits and other threads do not disturb it."""

import pickle
import pickletools
import sys
import threading
from contextlib import contextmanager

import fastbow
import numpy as np
import pytest
import skops.io
from fastbow import (
    BernoulliNB,
    CountVectorizer,
    HashingVectorizer,
    MultinomialNB,
    TextClassifier,
    TfidfVectorizer,
)
from fastbow.classifiers.text import text_model
from sklearn.base import clone
from sklearn.feature_extraction import text
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tests.storage.models import LABEL_SETS, LABELS, NAMES, QUERIES, TEXTS, answers, fitted
from tests.support import assert_close, assert_identical

pytestmark = pytest.mark.filterwarnings("ignore:Label .* is present in all")


@contextmanager
def reading_meanwhile(read):
    """Calls ``read`` over and over on another thread, and fails if it ever does."""
    is_done, errors, interval = threading.Event(), [], sys.getswitchinterval()

    def loop():
        try:
            while not is_done.is_set():
                read()
        except Exception as error:
            errors.append(error)

    sys.setswitchinterval(1e-4)
    (thread := threading.Thread(target=loop)).start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert errors == []


@pytest.mark.parametrize("vectorizer", [None, CountVectorizer(), CountVectorizer(max_features=50)])
def test_a_thread_that_predicts_costs_partial_fit_no_batch(vectorizer):
    texts, labels = [f"word{n} red" for n in range(1200)], [n % 3 for n in range(1200)]
    model = TextClassifier(vectorizer).partial_fit(texts[:10], labels[:10])
    with reading_meanwhile(lambda: model.predict(["red"])):
        for at in range(10, 1200, 10):
            model.partial_fit(texts[at : at + 10], labels[at : at + 10])
    assert model.classifier_.class_count_.tolist() == [400] * 3


def test_a_thread_that_transforms_costs_partial_fit_no_batch():
    vectorizer = TfidfVectorizer().partial_fit(["red"])
    with reading_meanwhile(lambda: (vectorizer.transform(["red"]), vectorizer.vocabulary_)):
        for number in range(200):
            vectorizer.partial_fit([f"word{number}"])
    assert len(vectorizer.vocabulary_) == 201


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (TextClassifier(), ["aa", "bb"]),
        (fastbow.LanguageModelClassifier(), ["aa", "bb"]),
        (MultinomialNB(), np.eye(2)),
        (BernoulliNB(), np.eye(2)),
    ],
    ids=repr,
)
def test_a_reader_sees_one_whole_fit_while_another_thread_refits(model, data):
    # Both fits call the first row "m", but give that class different places.
    model = clone(model).fit(data, ["m", "z"])

    def read():
        assert model.predict(data[:1]).tolist() == ["m"]

    with reading_meanwhile(read):
        for other in "az" * 30:
            model.fit(data, ["m", other])


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "change",
    [
        {"classifier": BernoulliNB()},
        {"classifier": LinearSVC()},
        {"classifier__alpha": 9},
        {"vectorizer": HashingVectorizer()},
        {"vectorizer__ngram_range": (2, 2)},
        {"vectorizer__min_df": 3},
        {"vectorizer__norm": None},
    ],
    ids=str,
)
def test_set_params_leaves_the_fitted_model_as_it_was(learn, change):
    model, untouched = (
        getattr(TextClassifier(TfidfVectorizer()), learn)(TEXTS, LABELS) for _ in "ab"
    )
    assert answers(model.set_params(**change)) == answers(untouched)
    assert_close(model.predict_proba(QUERIES), untouched.predict_proba(QUERIES))


def test_editing_a_parameter_in_place_leaves_the_fitted_model_as_it_was():
    model = TextClassifier(CountVectorizer(stop_words=["the"])).partial_fit(TEXTS, LABELS)
    model.vectorizer.stop_words.append("grey")
    assert "grey" in model.explain("grey").contributions


CHANGES = [
    {"analyzer": "char"},
    {"analyzer": str.split},
    {"lowercase": False},
    {"ngram_range": (1, 2)},
    {"stop_words": ["red"]},
    {"stemmer": "english"},
    {"vocabulary": ["red", "fox"]},
    {"max_features": 3},
]


@pytest.mark.filterwarnings("ignore:The parameter")
@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_a_batch_under_other_settings_is_refused_and_the_others_stay(change, is_stored, tmp_path):
    for model, prefix in (
        (CountVectorizer(), ""),
        (TextClassifier(CountVectorizer()), "vectorizer__"),
    ):
        expected = answers(clone(model).fit(TEXTS * 2, LABELS * 2))
        given = {prefix + name: value for name, value in change.items()}
        before = {name: model.partial_fit(TEXTS, LABELS).get_params()[name] for name in given}
        model.set_params(**given)
        model = pickle.loads(pickle.dumps(model)) if is_stored else model
        with pytest.raises(ValueError, match=f"{next(iter(change))}.* has changed"):
            model.partial_fit(TEXTS, LABELS)
        fastbow.save(model.set_params(**before), tmp_path / "model")
        assert answers(fastbow.load(tmp_path / "model").partial_fit(TEXTS, LABELS)) == expected


@pytest.mark.parametrize(
    "change",
    [
        {"classifier": BernoulliNB()},
        {"vectorizer__alternate_sign": True},
        {"vectorizer__norm": None},
    ],
    ids=str,
)
def test_counts_of_another_kind_are_refused(change):
    model = TextClassifier(HashingVectorizer(n_features=64, alternate_sign=False))
    expected = answers(clone(model).fit(TEXTS, LABELS))
    with pytest.raises(ValueError, match="has changed since the earlier batches"):
        model.partial_fit(TEXTS, LABELS).set_params(**change).partial_fit(TEXTS, LABELS)
    assert answers(model)["labels"] == expected["labels"]


def test_the_advice_on_batches_that_make_no_model_works():
    vectorizer = CountVectorizer(min_df=5).partial_fit(["red kite"])
    model = TextClassifier(CountVectorizer(min_df=5)).partial_fit(["red", "fox"], [1, 2])
    for read in (vectorizer.transform, model.predict):
        with pytest.raises(ValueError, match=r"min_df.*change a parameter and give it no texts"):
            read(["red"])
    assert len(vectorizer.set_params(min_df=1).partial_fit([]).vocabulary_) == 2
    assert model.set_params(vectorizer__min_df=1).partial_fit([], []).predict(["fox"]) == [2]


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_assigning_a_fitted_attribute(learn):
    vectorizer = getattr(TfidfVectorizer(norm=None), learn)(["aa bb", "aa"])
    vectorizer.vocabulary_ = {"cc": 0, "dd": 1}
    assert_close(vectorizer.transform(["dd"]).toarray(), [[0, 1 + np.log(1.5)]])

    model = getattr(TextClassifier(CountVectorizer()), learn)(["aa", "bb"], [1, 2])
    model.vectorizer_ = CountVectorizer(vocabulary=["yy", "xx"])
    assert model.predict(["xx", "yy"]).tolist() == [2, 1]
    model.classes_ = np.array(["one", "two"])
    assert pickle.loads(pickle.dumps(model)).predict(["xx"]).tolist() == ["two"]


@pytest.mark.parametrize("vectorizer", [TfidfVectorizer(), CountVectorizer(min_df=3)], ids=repr)
def test_partial_fit_does_not_discard_a_refitted_classifier(vectorizer):
    model = TextClassifier(vectorizer).partial_fit(TEXTS, LABELS)
    model.classifier_.fit(model.vectorizer_.transform(TEXTS), LABELS[::-1])
    with pytest.raises(ValueError, match="cannot go on"):
        model.partial_fit(TEXTS, LABELS)


def test_refitting_the_classifier_with_other_classes():
    model = TextClassifier().fit(TEXTS, LABELS)
    model.classifier_.fit(model.vectorizer_.transform(TEXTS[:2]), ["y", "x"])
    assert (model.classes_.tolist(), model.predict(TEXTS[:2]).tolist()) == (["x", "y"], ["y", "x"])


@pytest.mark.parametrize(
    "classifier", [MultinomialNB(), BernoulliNB(), LogisticRegression(C=99)], ids=repr
)
def test_refitting_or_editing_a_multilabel_classifier_takes_effect(classifier):
    targets = np.array([[label == name for name in ("bird", "fish")] for label in LABELS], int)
    model = TextClassifier(CountVectorizer(), classifier).fit(TEXTS, targets)
    rows = model.vectorizer_.transform(TEXTS)
    assert np.array_equal(model.predict(TEXTS), targets)
    model.classifier_.fit(rows, targets[:, ::-1])
    assert np.array_equal(model.predict(TEXTS), targets[:, ::-1])

    name = "coef_" if hasattr(classifier, "C") else "feature_log_prob_"
    held = getattr(model.classifier_.estimators_[0], name)[-1]
    before = model.predict_proba(TEXTS)
    held -= 2
    after = model.predict_proba(TEXTS)
    assert not np.allclose(after, before)
    assert_close(after, model.classifier_.predict_proba(rows))

    model.classifier_.fit(rows, np.c_[targets, targets])
    with pytest.raises(ValueError, match="has 4 labels, but classes_ has 2"):
        model.predict(TEXTS)


@pytest.mark.parametrize(
    "classifier", [MultinomialNB(), BernoulliNB(), LinearSVC(), LogisticRegression()], ids=repr
)
def test_a_model_stays_frozen_until_an_estimator_is_read(classifier, tmp_path):
    model = TextClassifier(None, classifier).fit(TEXTS, LABEL_SETS)
    fastbow.save(model, tmp_path / "model")
    for copy in (model, pickle.loads(pickle.dumps(model)), fastbow.load(tmp_path / "model")):
        frozen, expected = text_model(copy), copy.confidences(QUERIES)
        copy.predict(QUERIES), copy.explain(QUERIES[0]), copy.classes_, pickle.dumps(copy)
        assert text_model(copy) is frozen
        assert copy.classifier_ is copy.classifier_
        assert text_model(copy) is not frozen
        assert_close(copy.confidences(QUERIES), expected)


@pytest.mark.parametrize("kind", [CountVectorizer, text.CountVectorizer])
def test_abstaining_follows_an_edited_vocabulary(kind):
    model = TextClassifier(kind(token_pattern=r"\S+"), min_confidence=0).fit(["!", "bb"], [1, 2])
    assert model.predict(["!", "aa"]).tolist() == [None, None]
    model.vectorizer_.vocabulary_["aa"] = model.vectorizer_.vocabulary_.pop("!")
    assert model.predict(["!", "aa"]).tolist() == [None, 1]


def test_an_online_classifier_goes_on_learning_as_in_a_pipeline():
    parts = CountVectorizer(), SGDClassifier(random_state=0)
    model, pipeline = (
        TextClassifier(*parts).fit(TEXTS, LABELS),
        clone(make_pipeline(*parts)).fit(TEXTS, LABELS),
    )
    model.predict(QUERIES)
    model.classifier_.partial_fit(rows := pipeline[0].transform(TEXTS), LABELS[::-1])
    pipeline[1].partial_fit(rows, LABELS[::-1])
    assert_close(model.decision_function(QUERIES), pipeline.decision_function(QUERIES))


@pytest.mark.parametrize("name", [*(n for n in NAMES if n != "tree"), "in batches"])
def test_skops_saves_and_loads(name):
    model = TextClassifier().partial_fit(TEXTS, LABELS) if name == "in batches" else fitted(name)
    stored = skops.io.dumps(model)
    foreign = skops.io.get_untrusted_types(data=stored)
    assert all(kind.split(".")[-1] in fastbow.__all__ for kind in foreign if "fastbow" in kind)
    assert answers(skops.io.loads(stored, trusted=foreign)) == answers(model)


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_names_only_public_classes(name):
    strings = [value for _, value, _ in pickletools.genops(pickle.dumps(fitted(name)))]
    public = {getattr(getattr(fastbow, n), "__module__", "") for n in fastbow.__all__}
    assert {s for s in strings if str(s).startswith("fastbow.")} <= public


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters", [{}, {"ngram_range": (1, 2)}, {"stop_words": "english"}], ids=str
)
@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
def test_a_pickle_is_about_as_small_as_scikit_learns(name, parameters):
    texts = [" ".join(f"w{n}" for n in range(at, 100_000, 1000)) + " all" for at in range(1000)]
    ours, theirs = (getattr(library, name)(**parameters).fit(texts) for library in (fastbow, text))
    stored = pickle.dumps(ours)
    assert len(stored) <= 1.5 * len(pickle.dumps(theirs))
    assert_identical(pickle.loads(stored).transform(texts[:9]), ours.transform(texts[:9]))


def test_a_function_that_is_no_longer_a_parameter_is_not_pickled():
    vectorizer = CountVectorizer(preprocessor=lambda document: document).fit(["aa"])
    assert pickle.loads(pickle.dumps(vectorizer.set_params(preprocessor=None))).vocabulary_ == {
        "aa": 0
    }


def upper_case_terms(text):
    return text.upper().split()


VECTORIZER_CHANGES = {
    "parameter": lambda v, patch: v.set_params(lowercase=False),
    "list in place": lambda v, patch: v.stop_words.append("red"),
    "instance method": lambda v, patch: setattr(v, "build_analyzer", lambda: upper_case_terms),
    "class method": lambda v, patch: patch(type(v), "build_analyzer", lambda _: upper_case_terms),
    "transformer": lambda v, patch: patch(v._tfidf, "norm", None),
    "idf_": lambda v, patch: patch(v, "idf_", np.arange(1.0, len(v.idf_) + 1)),
}


@pytest.mark.parametrize("change", VECTORIZER_CHANGES)
def test_a_change_to_the_fitted_vectorizer_takes_effect_after_a_prediction(change, monkeypatch):
    stop_words = ["the"] if change == "list in place" else None
    model = TextClassifier(TfidfVectorizer(stop_words=stop_words))
    texts = ["Red kite red", "grey fox"]
    before = model.fit(texts, [0, 1]).predict_proba(texts)
    VECTORIZER_CHANGES[change](model.vectorizer_, monkeypatch.setattr)
    expected = model.classifier_.predict_proba(model.vectorizer_.transform(texts))
    assert not np.allclose(expected, before)
    np.testing.assert_allclose(model.predict_proba(texts), expected)


def test_explaining_one_text_does_not_read_all_of_a_dict_that_was_handed_over(monkeypatch):
    model = TextClassifier().fit(TEXTS, LABELS)
    expected = model.explain(TEXTS[0]).contributions
    assert model.vectorizer_.vocabulary_
    monkeypatch.setattr("fastbow.text_model.features._TERMS_PER_CHARACTER", 0.001)
    monkeypatch.setattr("fastbow.text_model.vocabulary.Terms.of", None)
    assert model.explain(TEXTS[0]).contributions == pytest.approx(expected)
