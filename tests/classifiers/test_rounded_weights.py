"""Labels that rounded weights settle must be those of the exact scores."""

import numpy as np
import pytest
from fastbow import CountVectorizer, LinearSVC, MultinomialNB, TextClassifier
from fastbow.core import native
from sklearn import naive_bayes
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline


@pytest.fixture
def roundings(monkeypatch):
    calls, original = [], native.RoundedWeights
    monkeypatch.setattr(native, "RoundedWeights", lambda *a: calls.append(1) or original(*a))
    return calls


def random_texts(seed, count):
    """Their words say nothing of a label, so that many scores nearly tie."""
    random = np.random.default_rng(seed)
    return [" ".join(f"w{n}" for n in random.zipf(1.3, size) % 500) for size in range(count)]


@pytest.mark.parametrize("classes", [2, 3, 20, 40])
@pytest.mark.parametrize(
    "options", [{}, {"ngram_range": (2, 3), "min_df": 2}, {"dtype": "float32"}]
)
def test_labels_are_scikit_learns(classes, options, roundings, simd_level):
    train, test, labels = random_texts(0, 200), random_texts(1, 400), np.arange(200) % classes
    ours = TextClassifier(CountVectorizer(**options), MultinomialNB(alpha=50)).fit(train, labels)
    theirs = make_pipeline(text.CountVectorizer(**options), naive_bayes.MultinomialNB(alpha=50))
    for _ in range(2):
        assert ours.predict(test).tolist() == theirs.fit(train, labels).predict(test).tolist()
    assert roundings == [1]


def test_a_margin_smaller_than_the_rounding_and_an_edit_both_count(roundings):
    model = TextClassifier(CountVectorizer(), LinearSVC()).fit(["aa bb", "cc"], ["no", "yes"])
    texts = ["aa", "bb", "cc", "aa bb cc", "aa aa bb cc", ""]
    model.classifier_.intercept_[:] = 0
    model.classifier_.coef_[:] = [1e-9, -1000, 1000]
    assert model.predict(texts).tolist() == ["yes", "no", "yes", "yes", "yes", "no"]
    model.classifier_.coef_[:] *= -1
    assert model.predict(texts).tolist() == ["no", "yes", "no", "no", "no", "no"]
    assert roundings == [1, 1]


@pytest.mark.parametrize(("binary", "alpha"), [(True, 1), (False, 0)])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_capped_counts_and_infinite_weights_are_scored_exactly(binary, alpha):
    train, test, labels = random_texts(0, 100), random_texts(1, 100), np.arange(100) % 3
    model = TextClassifier(CountVectorizer(binary=binary), MultinomialNB(alpha=alpha))
    model.fit(train, labels)
    assert model.predict(test).tolist() == [model.predict([one])[0] for one in test]


def test_a_column_past_the_last_is_still_an_error():
    model = TextClassifier(CountVectorizer(), MultinomialNB()).fit(["aa bb", "cc"], [0, 1])
    model.vectorizer_.vocabulary_["aa"] = 7
    with pytest.raises(ValueError, match="whose column is 7"):
        model.predict(["aa cc cc"] * 9)


def test_a_matrix_in_place_of_texts_gets_the_same_error_as_from_other_methods():
    model = TextClassifier(CountVectorizer(), MultinomialNB()).fit(["aa bb", "cc"], [0, 1])
    rows, errors = model.vectorizer_.transform(["aa", "cc"]), []
    for method in (model.predict, model.predict_proba):
        with pytest.raises((TypeError, ValueError)) as caught:
            method(rows)
        errors.append(str(caught.value))
    assert errors[0] == errors[1]
