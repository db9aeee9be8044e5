import io
import pickle
from unittest.mock import patch

import fastbow
import numpy as np
import pyarrow as pa
import pytest
from fastbow import (
    ComplementNB,
    CountVectorizer,
    HashingVectorizer,
    LinearSVC,
    MultinomialNB,
    TextClassifier,
    TfidfVectorizer,
)
from fastbow.classifiers.blend import LinearBlend
from fastbow.core import native
from fastbow.training.blending import Blender
from fastbow.vectorizers.union import UnionVectorizer
from hypothesis import given
from hypothesis import strategies as st
from sklearn import naive_bayes, svm
from sklearn.base import clone
from sklearn.feature_extraction import text

WORDS, LETTERS = {"ngram_range": (1, 2)}, {"analyzer": "char", "ngram_range": (1, 3)}


@pytest.fixture(scope="module", params=[2, 3, 40])
def examples(passages, request):
    kept = passages[::5]
    packages = np.unique([p.package for p in kept], return_inverse=True)[1]
    return [p.text[:200] for p in kept], (packages + np.arange(len(kept)) % 2 * 20) % request.param


@pytest.fixture
def blend(examples):
    union = UnionVectorizer([("w", TfidfVectorizer(**WORDS)), ("c", TfidfVectorizer(**LETTERS))])
    members = [
        (0, MultinomialNB(alpha=0.1), 0.3),
        (0, ComplementNB(), 2),
        (1, LinearSVC(tol=1e-6), 1.5),
    ]
    with patch("fastbow.classifiers.naive_bayes._MANY_CELLS", 0):
        return TextClassifier(union, LinearBlend(members)).fit(*examples)


def test_scores_are_the_sum_of_scikit_learns(blend, examples, monkeypatch):
    (texts, labels), expected = examples, 0
    queries = [text[::-1][:60] + text[:90] for text in texts[:50]]
    words, letters = (text.TfidfVectorizer(**kind).fit(texts) for kind in (WORDS, LETTERS))
    for model, weight in (
        (naive_bayes.MultinomialNB(alpha=0.1), 0.3),
        (naive_bayes.ComplementNB(), 2),
    ):
        scores = model.fit(words.transform(texts), labels).predict_joint_log_proba(
            words.transform(queries)
        )
        expected += weight * (np.diff(scores)[:, 0] if scores.shape[1] == 2 else scores)
    margins = svm.LinearSVC(tol=1e-6).fit(letters.transform(texts), labels)
    expected += 1.5 * margins.decision_function(letters.transform(queries))
    rows = blend.vectorizer_.transform(queries)
    np.testing.assert_allclose(blend.classifier_.decision_function(rows), expected, atol=1e-3)

    calls, original = [], native.score_texts
    monkeypatch.setattr(native, "score_texts", lambda *a: calls.append(1) or original(*a))
    for given_as in (list, iter, pa.array):
        np.testing.assert_allclose(blend.decision_function(given_as(queries)), expected, atol=1e-3)
    assert len(calls) == 3


def test_released_programs_find_their_attributes(blend, examples):
    texts, vectorizer, classifier = examples[0][:20], blend.vectorizer_, blend.classifier_
    rows, names = vectorizer.transform(texts), vectorizer.get_feature_names_out()
    assert np.array_equal(classifier.predict(rows), blend.predict(texts))
    np.testing.assert_allclose(classifier.predict_proba(rows), blend.predict_proba(texts))
    scores = np.squeeze(rows @ classifier.coef_.T + classifier.intercept_)
    np.testing.assert_allclose(scores, blend.decision_function(texts), atol=1e-9)
    assert len(names) == len(vectorizer.vocabulary_) == len(vectorizer.idf_) == rows.shape[1]
    assert set(vectorizer.inverse_transform(rows)[0]) == set(vectorizer.build_analyzer()(texts[0]))
    assert (vectorizer.ngram_range, vectorizer.analysis_path().native) == ((1, 2), True)
    with pytest.raises(TypeError, match="Edit those in vectorizers_"):
        vectorizer.vocabulary_["new"] = 0
    classifier.coef_[:] = 0
    assert np.ptp(blend.decision_function(texts), axis=0).max() == 0


def test_the_advice_on_missing_texts_works(blend, examples):
    with pytest.raises(ValueError, match=r"row 1 is missing; call vectorizer_\.set_params"):
        blend.predict(["a", None])
    blend.vectorizer_.set_params(missing="empty")
    assert blend.predict([None]) == blend.predict([""])
    again = clone(blend).set_params(vectorizer__missing="empty")
    assert len(again.fit([None, *examples[0][1:]], examples[1]).classes_) == len(blend.classes_)


def test_it_is_stored_whole(blend, examples):
    texts, file = examples[0][:30], io.BytesIO()
    fastbow.save(blend.calibrate(*examples), file)
    for copy in (fastbow.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(blend))):
        assert np.array_equal(copy.predict_proba(texts), blend.predict_proba(texts))
    without_sklearn = fastbow.TextModel.load(io.BytesIO(file.getvalue()))
    assert np.array_equal(without_sklearn.confidences(texts), blend.predict_proba(texts))


def test_it_explains_by_words(blend):
    reasons = blend.explain("Return the (file) header, please")
    assert sum(reasons.contributions.values()) + reasons.prior == pytest.approx(reasons.margin)
    words = {term for term in reasons.contributions if " " not in term}
    assert words == {"return", "the", "file", "header", "please"}
    label, terms = next((label, terms) for label, terms in blend.top_features(3).items() if terms)
    blend.classifier_.intercept_ *= 0
    assert blend.explain(terms[0][0], label).margin == pytest.approx(terms[0][1])


@given(
    st.text("abc,é中  \n", max_size=20),
    st.sampled_from(["char", "char_wb"]),
    st.sampled_from([(1, 3), (2, 2), (4, 5)]),
    st.sampled_from(
        [CountVectorizer, lambda **o: HashingVectorizer(n_features=16, alternate_sign=False, **o)]
    ),
)
def test_the_shares_of_characters_go_to_words(query, analyzer, lengths, make):
    model = TextClassifier(make(analyzer=analyzer, ngram_range=lengths))
    reasons = model.fit(["ab cab, 中é a\n", "cc  ba中中 b,"], [0, 1]).explain(query, by_words=True)
    assert sum(reasons.contributions.values()) + reasons.prior == pytest.approx(reasons.margin)
    pieces = {
        piece for word in query.replace("中", " 中 ").split() for piece in (word, word.strip(","))
    }
    assert {term for term in reasons.contributions if term.strip()} <= pieces


def test_a_worked_example_of_shares():
    model = TextClassifier(CountVectorizer(analyzer="char"), MultinomialNB()).fit(
        ["aaa", "bbb"], [0, 1]
    )
    assert model.explain("aab b a", by_words=True).contributions == pytest.approx(
        {"aab": np.log(4), "a": np.log(4), "b": -np.log(4)}
    )


def test_useful_models_are_blended_and_others_dropped():
    random = np.random.default_rng(0)
    first, second, noise = random.normal(size=(3, 6000, 4))
    truth = (2 * first + second + random.gumbel(size=first.shape)).argmax(axis=1)
    weights, _ = Blender([first, noise, 10 * second], truth).choose("abc")
    assert weights == pytest.approx([2, 0, 0.1], rel=0.1)


def test_tune_blends_when_that_wins(passages):
    kept = [p for p in passages if p.package in ("email", "http", "urllib", "asyncio", "logging")]
    data = [p.text[:80] for p in kept], [p.package for p in kept]
    # Whether a blend wins on these texts depends on the folds.
    models = (fastbow.tune(*data, cv=3, random_state=seed) for seed in range(4))
    model = next(each for each in models if each.tuning_[0]["model"] == "blend")
    best, single = model.tuning_[:2]
    assert type(model.classifier_) is LinearBlend
    assert best["score"] >= single["score"]
    assert best["members"] == len(model.classifier_.members) > 1


def test_spaces_alone_make_no_word_known(blend):
    reasons = blend.explain("привет мир")
    assert (list(reasons.contributions), reasons.unknown) == ([" "], ["привет", "мир"])
    assert "No word was known" in repr(reasons)
