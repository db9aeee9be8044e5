"""Programs that treat fitted attributes as ordinary ones, as they may in scikit-learn."""

import copy
import functools
import pickle
import re
from unittest import mock

import fastbow
import joblib
import numpy as np
import pytest
from fastbow import BernoulliNB, CountVectorizer, MultinomialNB, TextClassifier, TfidfVectorizer
from fastbow.classifiers import conversion
from fastbow.classifiers.text import text_model
from sklearn.feature_extraction import text
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline

TEXTS, LABELS = ["red kite", "grey fox", "red hawk", "grey wolf"], ["b", "m", "b", "m"]


def stored_copies(model, folder):
    fastbow.save(model, folder / "model")
    return pickle.loads(pickle.dumps(model)), fastbow.load(folder / "model")


@pytest.mark.parametrize("classifier", [MultinomialNB(), make_pipeline(LogisticRegression())])
def test_renaming_classes_leaves_the_classifier_and_other_copies_alone(classifier, tmp_path):
    model = TextClassifier(None, classifier, threshold=0.5).fit(TEXTS, LABELS)
    renamed = copy.copy(model)
    renamed.classes_ = np.array(["bird", "mammal"])
    for each in (renamed, *stored_copies(renamed, tmp_path)):
        assert each.predict(["kite", "fox"]).tolist() == ["bird", "mammal"]
    assert model.predict(["kite", "fox"]).tolist() == ["b", "m"]
    del renamed.classes_
    assert renamed.classes_.tolist() == ["b", "m"]


@pytest.mark.parametrize("place", ["class", "constructor"])
@pytest.mark.parametrize(
    ("base", "name"),
    [
        (TextClassifier, "classes_"),
        (TextClassifier, "classifier_"),
        (CountVectorizer, "vocabulary_"),
    ],
)
def test_a_default_of_none_lasts_until_the_fit(base, name, place):
    model = type("Own", (base,), {name: None} if place == "class" else {})()
    if place == "constructor":
        setattr(model, name, None)
    assert getattr(model, name) is getattr(copy.deepcopy(model), name) is None
    assert not model.__sklearn_is_fitted__()
    assert getattr(model.fit(TEXTS, LABELS), name) is not None


@pytest.mark.parametrize("source", [TfidfVectorizer, text.TfidfVectorizer])
@pytest.mark.parametrize("read", [vars, lambda vectorizer: vectorizer.__getstate__()])
def test_attributes_written_into_the_dict_take_effect(source, read):
    ours, other = TfidfVectorizer().fit(["one more"]), source().fit(TEXTS)
    vars(ours).update(read(other))
    np.testing.assert_allclose(ours.transform(TEXTS).toarray(), other.transform(TEXTS).toarray())


def test_an_edit_through_the_classifiers_dict_takes_effect():
    model = TextClassifier(None, LogisticRegression()).fit(TEXTS, LABELS)
    own, before = vars(model.classifier_), model.decision_function(TEXTS)
    own["intercept_"] = own["intercept_"] + 5
    np.testing.assert_allclose(model.decision_function(TEXTS), before + 5)


def test_the_parents_fit_transform_gives_counts():
    rows = CountVectorizer.fit_transform(TfidfVectorizer(), TEXTS)
    assert rows.toarray().tolist() == text.CountVectorizer().fit_transform(TEXTS).toarray().tolist()


def test_overriding_methods_see_the_estimator_itself():
    class Recording(fastbow.NBSVM):
        def decision_function(self, X):
            self.last = super().decision_function(X)
            return self.last

    rows, bayes = CountVectorizer().fit_transform(TEXTS), MultinomialNB()
    (model := Recording().fit(rows, LABELS)).predict(rows)
    assert len(model.last) == len(TEXTS)
    with mock.patch.object(bayes, "_count", wraps=bayes._count) as count:
        assert bayes.fit(rows, LABELS).score(rows, LABELS) == count.call_count == 1


@pytest.mark.parametrize("part", ["vectorizer_", "classifier_"])
def test_assigning_an_equal_part_lets_batches_go_on(part):
    model = TextClassifier().partial_fit(TEXTS, LABELS)
    setattr(model, part, copy.deepcopy(getattr(model, part)))
    assert model.partial_fit(TEXTS, LABELS).classifier_.class_count_.tolist() == [4, 4]


def test_the_next_batch_keeps_edited_counts():
    model = TextClassifier(CountVectorizer()).partial_fit(TEXTS, LABELS)
    model.classifier_.class_count_[0] = 100
    assert model.partial_fit(TEXTS, LABELS).classifier_.class_count_.tolist() == [102, 4]


@pytest.mark.parametrize("vectorizer", [None, CountVectorizer()])
def test_an_empty_batch_applies_parameters_to_a_stored_model(vectorizer, tmp_path):
    for model in stored_copies(TextClassifier(vectorizer).partial_fit(TEXTS, LABELS), tmp_path):
        assert model.set_params(classifier__alpha=5).partial_fit([], []).classifier_.alpha == 5


def test_equal_settings_are_known_as_equal():
    words = ["not", "no", "never", "nor", "none", "hardly"]
    first = {"negation": {"negators": words}, "preprocessor": lambda text: text.strip()}
    again = {"negation": {"negators": set(words)}, "preprocessor": lambda line: line.strip()}
    vectorizer = CountVectorizer(**first).partial_fit(["a kite"]).set_params(**again)
    assert list(vectorizer.partial_fit(["a fox"]).vocabulary_) == ["fox", "kite"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (re.compile(r"\w+").findall, re.compile(r"\S").findall),
        (lambda text: text.split(" "), lambda text: text.split(",")),
        (functools.cache(lambda text: text.split()), str.split),
    ],
)
def test_other_tokenizers_are_known_as_other(first, second):
    vectorizer = CountVectorizer(tokenizer=first, token_pattern=None).partial_fit(TEXTS)
    with pytest.raises(ValueError, match="tokenizer has changed"):
        vectorizer.set_params(tokenizer=second).partial_fit(TEXTS)


@pytest.mark.parametrize("texts", [{"q1": "red kite", "q2": "grey fox"}, {"text": TEXTS[:2]}])
@pytest.mark.parametrize(
    "method",
    ["fit", "partial_fit", "calibrate", "score", "predict", "confidences", "decision_function"],
)
def test_a_mapping_of_texts_is_refused(method, texts):
    model = TextClassifier().partial_fit(TEXTS, LABELS)
    labels = [LABELS[:2]] * (method in ("fit", "partial_fit", "calibrate", "score"))
    with pytest.raises(ValueError, match=r"not a dict. Pass list\(X.values\(\)\)"):
        getattr(model, method)(texts, *labels)


WIDE_TEXTS = [" ".join(f"w{n}" for n in range(at, 3000, 30)) + " !" for at in range(30)]


@pytest.mark.parametrize("classifier", [MultinomialNB(), SGDClassifier(random_state=0)], ids=repr)
@pytest.mark.parametrize("labels", [[at % 3 for at in range(30)], [[0], [0, 1], [2]] * 10])
def test_a_held_classifier_scores_a_short_text_without_copying_its_weights(classifier, labels):
    model = TextClassifier(CountVectorizer(), classifier).fit(WIDE_TEXTS, labels)
    queries = ["w1 w2 w2 w77", "unknown"]
    expected, held = model.decision_function(queries), model.classifier_
    with mock.patch.object(conversion._StackedWeights, "__array__", side_effect=AssertionError):
        view = text_model(model)
        assert view.scores(queries).tobytes() == expected.tobytes()
    assert view.linear.needs_copy or np.shares_memory(
        view.linear.by_term[0], held.feature_log_prob_
    )


def test_a_held_vocabulary_abstains_alike():
    model = TextClassifier(min_confidence=0.0).fit(WIDE_TEXTS, [at % 3 for at in range(30)])
    held = model.vectorizer_.vocabulary_
    assert "!" in held
    assert model.predict(["w1", "!", "unknown"]).tolist() == [1, None, None]


@pytest.mark.parametrize("classifier", [MultinomialNB(), BernoulliNB(), SGDClassifier()], ids=repr)
@pytest.mark.parametrize("labels", [LABELS, [["a"], ["a", "b"], ["b"], ["c"]]])
def test_weights_that_are_mapped_for_reading_are_prepared_once(classifier, labels, tmp_path):
    joblib.dump(TextClassifier(None, classifier).fit(TEXTS, labels), tmp_path / "model")
    model = joblib.load(tmp_path / "model", mmap_mode="r")
    assert text_model(model).linear is text_model(model).linear
