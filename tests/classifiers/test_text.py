import enum
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from fastbow import (
    NBSVM,
    BernoulliNB,
    ComplementNB,
    CountVectorizer,
    HashingVectorizer,
    KNeighborsClassifier,
    LanguageModelClassifier,
    MultinomialNB,
    TextClassifier,
    TextStats,
    TfidfVectorizer,
    metrics,
)
from sklearn import naive_bayes
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import SVC, LinearSVC

from tests.support import assert_close

REVIEWS = ["a warm, funny film", "funny cast", "a dull film", "dull, dull plot"]
MOODS = ["good", "good", "bad", "bad"]

NATIVE = [
    (CountVectorizer(), MultinomialNB()),
    (TfidfVectorizer(ngram_range=(1, 2), stemmer="english"), ComplementNB()),
    (TfidfVectorizer(dtype=np.float32), BernoulliNB(binarize=0.1)),
    (CountVectorizer(binary=True), naive_bayes.BernoulliNB()),
    (TfidfVectorizer(tf_scheme="bm25"), naive_bayes.MultinomialNB()),
    (HashingVectorizer(n_features=5000), LinearSVC(random_state=0)),
    (TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)), LogisticRegression()),
    (TfidfVectorizer(), RidgeClassifier()),
    (TfidfVectorizer(), SGDClassifier(loss="modified_huber", random_state=0)),
    (CountVectorizer(), NBSVM()),
]
TWO_STEP = [
    (text.TfidfVectorizer(), MultinomialNB()),
    (FeatureUnion([("w", TfidfVectorizer()), ("s", TextStats())]), MultinomialNB()),
]


def split(passages, packages):
    kept = [p for p in passages[::3] if p.package in packages]
    return (
        [p.text for p in kept[::2]],
        [p.package for p in kept[::2]],
        [p.text for p in kept[1::2]] + [""],
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "packages", [("email", "xml"), ("email", "xml", "http", "logging", "json")]
)
@pytest.mark.parametrize(("vectorizer", "classifier"), [*NATIVE, *TWO_STEP])
def test_equals_the_pipeline_and_explains_its_margin(vectorizer, classifier, packages, passages):
    texts, labels, others = split(passages, packages)
    model = pickle.loads(pickle.dumps(TextClassifier(vectorizer, classifier).fit(texts, labels)))
    pipeline = clone(make_pipeline(vectorizer, classifier)).fit(texts, labels)
    assert np.array_equal(model.predict(others), pipeline.predict(others))
    assert hasattr(model, "predict_proba") == hasattr(pipeline, "predict_proba")
    for method in ("predict_proba", "decision_function"):
        if hasattr(pipeline, method):
            assert_close(getattr(model, method)(others), getattr(pipeline, method)(others))
    assert_close(model.confidences(others).sum(axis=1), np.ones(len(others)))

    for document, scores in zip(others[-6:], model.decision_function(others[-6:]), strict=True):
        reasons = model.explain(document)
        assert reasons.label == model.predict([document])[0] != reasons.runner_up
        margin = abs(scores) if len(packages) == 2 else np.diff(np.sort(scores)[-2:])[0]
        assert reasons.margin == pytest.approx(margin)
        assert sum(reasons.contributions.values()) + reasons.prior == pytest.approx(margin)


@pytest.mark.parametrize(("vectorizer", "classifier"), NATIVE)
def test_prediction_makes_no_matrix(vectorizer, classifier, monkeypatch):
    model = TextClassifier(vectorizer, classifier).fit(REVIEWS, MOODS)
    monkeypatch.setattr("fastbow.text_model.weighting.CountMatrix.take", None)
    assert model.predict(pd.Series(["funny"] * 50_000 + ["dull"])).tolist()[-2:] == ["good", "bad"]


def test_one_text_costs_no_copy_of_the_model(passages):
    model = TextClassifier(None, LinearSVC()).fit(*split(passages, ("email", "xml", "http"))[:2])
    model.predict(["import email"])
    tracemalloc.start()
    model.predict(["import email"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.classifier_.coef_.nbytes / 20


def swap_two_columns(vectorizer, monkeypatch):
    terms = vectorizer.vocabulary_
    terms["dull"], terms["funny"] = terms["funny"], terms["dull"]


def setting(**values):
    return lambda vectorizer, monkeypatch: vectorizer.set_params(**values)


CHANGES = [
    *(setting(lowercase=False), setting(binary=True), setting(token_pattern=r"\w{5,}")),
    *(setting(stop_words=["dull"]), setting(stemmer="english"), setting(ngram_range=(2, 2))),
    *(setting(negation=True), setting(strip_accents="ascii"), setting(preprocessor=str.upper)),
    swap_two_columns,
    lambda vectorizer, patch: patch.setattr(vectorizer, "build_tokenizer", lambda: str.split),
    lambda vectorizer, patch: patch.setattr(type(vectorizer), "decode", lambda _, text: text[:9]),
]


@pytest.mark.parametrize("kind", [CountVectorizer, TfidfVectorizer])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_between_two_predictions_takes_effect(kind, change, monkeypatch):
    model = TextClassifier(kind(), MultinomialNB()).fit(REVIEWS, MOODS)
    texts = ["DULL cast, not funny, dull dull plots of a wärm film"]
    before = [model.predict_proba(texts) for _ in range(2)][-1]
    change(model.vectorizer_, monkeypatch)
    after = model.predict_proba(texts)
    assert not np.allclose(after, before)
    assert_close(after, model.classifier_.predict_proba(model.vectorizer_.transform(texts)))


def test_the_textbook_explanation():
    positive = ["good funny movie", "funny cast", "funny movie", "good cast good movie"]
    negative = ["boring movie boring cast", "boring cast", "boring boring movie"]
    model = TextClassifier(CountVectorizer(), MultinomialNB(prior_alpha=1))
    reasons = model.fit(positive + negative, ["pos"] * 4 + ["neg"] * 3).explain(
        "Funny movie cast, wow"
    )
    assert (reasons.label, reasons.runner_up, reasons.unknown) == ("pos", "neg", ["wow"])
    assert reasons.margin == pytest.approx(np.log(5 / 768 * 686))
    assert reasons.prior == pytest.approx(np.log(5 / 4))
    assert reasons.contributions["funny"] == pytest.approx(np.log(4 / 16 * 14))
    assert model.explain("funny", label="neg").margin < 0
    top = model.top_features(2)
    assert {label: [term for term, _ in terms] for label, terms in top.items()} == {
        "neg": ["boring", "cast"],
        "pos": ["funny", "good"],
    }


def test_users_text_stays_text_when_shown():
    model = TextClassifier(CountVectorizer(token_pattern=r"\S+"))
    model.fit(["<script> \x1b[2j", "ok"], ["<b>", "fine"])
    for shown in (model.explain("<script> \x1b[2j <i>"), model.top_features()):
        assert "\x1b" not in str(shown)
        assert "<script>" in str(shown)
        assert "&lt;script&gt;" in shown._repr_html_()
        assert not any(tag in shown._repr_html_() for tag in ("<script", "<b>", "<i>"))


def test_a_text_with_no_known_word_shows_it_is_a_guess_and_may_abstain():
    model = TextClassifier().fit(REVIEWS, MOODS)
    assert model.predict(["xyz qq"]) == ["bad"]
    assert model.explain("xyz qq").unknown == ["xyz", "qq"]
    assert "No word was known" in str(model.explain("xyz qq"))
    assert model.set_params(min_confidence=0).predict(iter(["xyz, qq", "film"])).tolist() == [
        None,
        "bad",
    ]
    model.set_params(min_confidence=0.9, abstain_label="?")
    assert model.predict(["dull", "film"]).tolist() == ["bad", "?"]
    assert model.explain("film").abstains
    assert model.score(["dull", "film"], ["bad", "bad"]) == 0.5


@pytest.mark.parametrize(
    "classifier", [None, LinearSVC(), KNeighborsClassifier(3, metric="cosine")]
)
def test_a_threshold(classifier):
    model = TextClassifier(None, classifier).fit(REVIEWS, MOODS)
    confidence = model.confidences(["funny film"])[0, 1]
    assert model.set_params(threshold=confidence).predict(["funny film"]) == ["good"]
    assert model.set_params(threshold=confidence + 1e-9).predict(["funny film"]) == ["bad"]


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize(
    "classifier", [MultinomialNB(alpha=0.1), BernoulliNB(), LinearSVC(), KNeighborsClassifier()]
)
def test_multilabel_targets_in_every_form(classifier, texts):
    names = ["class", "import", "return"]
    texts, others = texts[:300], texts[300:400]
    matrix = np.array([[name in document for name in names] + [True] for document in texts], int)
    pipeline = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(classifier)).fit(texts, matrix)
    expected = pipeline.predict(others)
    model = TextClassifier(TfidfVectorizer(), classifier)
    for form in (matrix, sp.csr_matrix(matrix), matrix.tolist()):
        assert np.array_equal(model.fit(texts, form).predict(others), expected)
    if hasattr(classifier, "predict_proba"):
        assert_close(model.predict_proba(others), pipeline.predict_proba(others))

    names = np.array([*names, "text"])
    model.fit(texts, [set(names[row == 1]) for row in matrix])
    assert model.predict(others) == [names[row == 1].tolist() for row in expected]
    assert model.score(others, model.predict(others)) == 1
    assert model.set_params(threshold=0).predict([""]) == [names.tolist()]
    if not isinstance(classifier, KNeighborsClassifier):
        reasons = model.explain(others[0], "import")
        assert sum(reasons.contributions.values()) + reasons.prior == pytest.approx(reasons.margin)
        assert model.top_features(1).keys() == set(names)


def test_it_is_a_scikit_learn_estimator():
    assert is_classifier(TextClassifier())
    search = GridSearchCV(TextClassifier(), {"classifier__alpha": [0.5]}, cv=2, scoring="roc_auc")
    assert search.fit(REVIEWS, MOODS).best_estimator_.classifier_.alpha == 0.5
    weighted = TextClassifier().fit(
        iter(REVIEWS), pd.Series([1, 1, 0, 0]), sample_weight=[9, 9, 1, 1]
    )
    assert weighted.predict([""]).tolist() == [1]
    assert weighted.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("texts", "labels", "parameters", "message"),
    [
        (REVIEWS, ["a", None, "b", "b"], {}, "label in row 1 is missing"),
        (REVIEWS, pd.Series(["a", "a", "b", None]), {}, "label in row 3 is missing"),
        (REVIEWS, [1, 2, np.nan, 1], {}, "label in row 2 is missing"),
        (REVIEWS, ["a", 1, "b", "b"], {}, "mix strings with 1, in row 1"),
        (REVIEWS, [["a"], "b", ["a"], ["b"]], {}, "row 1 has 'b'"),
        (REVIEWS, np.array([[1, 1], [1, -1]] * 2), {}, "only 0 and 1, but row 1"),
        (REVIEWS, [[0.9, 0.1]] * 4, {}, "not a class label"),
        (REVIEWS, MOODS, {"classifier": LanguageModelClassifier()}, "takes raw text itself"),
        (REVIEWS, ["a"] * 4, {}, "Every label is 'a'"),
        (REVIEWS, MOODS[:3], {}, "4 texts but 3 labels"),
        (iter(REVIEWS), MOODS[:3], {}, "4 texts but 3 labels"),
        (["ok", None], ["a", "b"], {}, "row 1 is missing"),
        (REVIEWS, list("abca"), {"threshold": 0.3}, "3 classes"),
        (REVIEWS, MOODS, {"min_confidence": 60}, "min_confidence"),
    ],
)
def test_bad_training_data(texts, labels, parameters, message):
    model = TextClassifier(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(texts, labels)
    with pytest.raises(NotFittedError):
        model.predict(["dull"])


def test_what_cannot_be_explained():
    with pytest.raises(ValueError, match="Only Naive Bayes and linear"):
        TextClassifier(None, KNeighborsClassifier(1)).fit(REVIEWS, MOODS).explain("dull")
    with pytest.raises(ValueError, match="no names"):
        TextClassifier(HashingVectorizer(), LinearSVC()).fit(REVIEWS, MOODS).top_features()


def test_string_enums_are_their_values():
    Mood = enum.Enum("Mood", {"GOOD": "good", "BAD": "bad"}, type=str)
    labels = pd.Series(map(Mood, MOODS), dtype=object)
    assert TextClassifier().fit(REVIEWS, labels).predict(REVIEWS).tolist() == MOODS
    assert metrics.accuracy_score(labels, labels[::-1]) == 0


def test_scoring_takes_either_multilabel_form_and_refuses_other_labels():
    lists = [["fun", "warm"], ["fun"], [], ["plot"]]
    table = pd.DataFrame({"fun": [1, 1, 0, 0], "plot": [0, 0, 0, 1], "warm": [1, 0, 0, 0]})
    for form in (lists, table):
        model = TextClassifier().fit(REVIEWS, form)
        assert model.classes_.tolist() == ["fun", "plot", "warm"]
        assert model.score(REVIEWS, lists) == model.score(REVIEWS, table) == 1
    with pytest.raises(ValueError, match="mix strings and numbers"):
        model.fit(REVIEWS, MOODS).score(REVIEWS, [1, 1, 0, 0])


def test_an_abstain_label_of_the_classes_type_keeps_the_dtype():
    model = TextClassifier(min_confidence=0, abstain_label=-1).fit(REVIEWS, [1, 1, 0, 0])
    predictions = model.predict(["dull", "zebra"])
    assert metrics.accuracy_score([0, 0], predictions) == 0.5
    assert metrics.evaluate([0, 0], predictions, abstain_label=-1).abstained == 1


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize("classifier", [LinearSVC(), SVC()], ids=repr)
def test_a_first_label_that_every_text_has(classifier):
    model = TextClassifier(None, classifier).fit(["aa", "bb"], [["a", "b"], ["a"]])
    assert model.predict(["aa", "bb"]) == [["a", "b"], ["a"]]
