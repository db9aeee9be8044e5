"""However a corpus is cut into batches, partial_fit learns what one fit does."""

import pickle
from itertools import pairwise

import fastbow
import numpy as np
import pytest
from fastbow import (
    BernoulliNB,
    ComplementNB,
    CountVectorizer,
    HashingVectorizer,
    MultinomialNB,
    TextClassifier,
    TfidfTransformer,
    TfidfVectorizer,
)
from fastbow.text_model.term_statistics import TermStatistics
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.feature_extraction import text
from sklearn.svm import LinearSVC

from tests.support import assert_close, assert_same_matrix

WORDS = [
    "red",
    "Red",
    "kite",
    "fox",
    "a",
    "naïve",
    "中文",
    "antidisestablishment",
    "antidisestablished",
    "!",
]
corpora = st.lists(
    st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join), min_size=1, max_size=14
)
cuts = st.lists(st.integers(0, 14), max_size=5)
parameters = st.fixed_dictionaries(
    {},
    optional={
        "analyzer": st.sampled_from(["word", "char", "char_wb"]),
        "ngram_range": st.sampled_from([(1, 2), (2, 2), (2, 4)]),
        "min_df": st.sampled_from([2, 0.3]),
        "max_df": st.sampled_from([4, 0.7]),
        "max_features": st.integers(1, 9),
        "binary": st.booleans(),
        "vocabulary": st.just(["red", "fox", "red kite", "e"]),
    },
)


def spans(length, places):
    return [slice(a, b) for a, b in pairwise([0, *sorted(places), length + 99])]


def reloaded(model, folder):
    fastbow.save(model, folder / "model")
    return fastbow.load(folder / "model")


@pytest.mark.slow
@given(
    corpora,
    cuts,
    parameters,
    st.sampled_from(["CountVectorizer", "TfidfVectorizer"]),
    st.booleans(),
)
def test_vectorizers_equal_one_fit_of_scikit_learn(texts, places, settings, name, pickles):
    ours, theirs = getattr(fastbow, name)(**settings), getattr(text, name)(**settings)
    for span in spans(len(texts), places):
        ours.partial_fit(texts[span])
        ours = pickle.loads(pickle.dumps(ours)) if pickles else ours
    try:
        expected = theirs.fit(texts).transform(texts)
    except ValueError:
        with pytest.raises(
            ValueError, match=r"empty vocabulary|no terms remain|max_df corresponds"
        ):
            ours.transform(texts)
        return
    assert_same_matrix(ours.transform(texts), expected)
    assert ours.vocabulary_ == theirs.vocabulary_


@pytest.mark.slow
@given(
    corpora,
    cuts,
    parameters,
    st.sampled_from([CountVectorizer, TfidfVectorizer]),
    st.sampled_from([MultinomialNB(prior_alpha=1), ComplementNB(), BernoulliNB(binarize=0.4)]),
    st.booleans(),
    st.randoms(),
)
def test_a_classifier_equals_one_fit(texts, places, settings, make, classifier, is_used, random):
    texts = [*texts, "red fox", "a kite"]
    labels = [*random.choices(["m", "z", "long name"], k=len(texts) - 2), "a", "z"]
    weights = np.array(random.choices([1, 2, 0.5], k=len(texts)))
    ours, whole = (TextClassifier(make(**settings), classifier) for _ in range(2))
    for span in spans(len(texts), places):
        ours.partial_fit(texts[span], labels[span], sample_weight=weights[span])
        ours = pickle.loads(pickle.dumps(ours)) if is_used else ours
    try:
        whole.fit(texts, labels, weights)
    except ValueError as error:
        with pytest.raises(ValueError, match=str(error)[:16]):
            ours.predict(texts)
        return
    assert ours.classes_.tolist() == whole.classes_.tolist()
    assert ours.vectorizer_.vocabulary_ == whole.vectorizer_.vocabulary_
    assert_close(ours.classifier_.feature_count_, whole.classifier_.feature_count_)
    assert_close(ours.predict_proba(texts), whole.predict_proba(texts))


@pytest.mark.parametrize(
    "model",
    [
        TextClassifier(),
        TextClassifier(CountVectorizer(ngram_range=(1, 3))),
        TextClassifier(CountVectorizer(min_df=3, max_features=900, stemmer="english")),
        TextClassifier(TfidfVectorizer(tf_scheme="bm25", max_df=0.2, dtype=np.float32)),
        TextClassifier(HashingVectorizer(alternate_sign=False, n_features=999), BernoulliNB()),
    ],
    ids=repr,
)
def test_learning_goes_on_after_save_and_load(model, passages, texts, tmp_path):
    texts, labels = texts[::3], [passage.package for passage in passages[::3]]
    ours = clone(model)
    for span in spans(len(texts), [1, 300, 310, len(texts) // 2]):
        ours = reloaded(ours.partial_fit(texts[span], labels[span]), tmp_path)
    expected = clone(model).fit(texts, labels).decision_function(texts[:200])
    np.testing.assert_allclose(ours.decision_function(texts[:200]), expected, rtol=1e-12)


@pytest.mark.parametrize("settings", [{}, {"tf_scheme": "bm25"}, {"vocabulary": ["self", "if"]}])
def test_partial_fit_goes_on_from_fit(settings, texts, tmp_path):
    ours = reloaded(TfidfVectorizer(**settings).fit(texts[:900]), tmp_path).partial_fit(texts[900:])
    whole = TfidfVectorizer(**settings).fit(texts)
    assert np.array_equal(ours.idf_, whole.idf_)
    assert_same_matrix(ours.transform(texts[:50]), whole.transform(texts[:50]))


def test_a_classifier_of_counts_goes_on_from_fit():
    model = TextClassifier(CountVectorizer()).fit(["red kite", "red fox"], [2, 3])
    model.partial_fit(["trout trout"], [1])
    assert model.classes_.tolist() == [1, 2, 3]
    assert model.classifier_.feature_count_.tolist() == [[0, 0, 0, 2], [0, 1, 1, 0], [1, 0, 1, 0]]


def test_fit_forgets_the_batches():
    vectorizer = CountVectorizer().partial_fit(["red"]).fit(["fox"]).partial_fit(["kite"])
    assert list(vectorizer.vocabulary_) == ["fox", "kite"]
    model = TextClassifier(CountVectorizer()).partial_fit(["red"], ["a"])
    assert model.fit(["fox", "kite"], ["b", "c"]).partial_fit(["elk"], ["b"]).classes_.size == 2


@pytest.mark.parametrize("settings", [{}, {"smooth_idf": False}, {"tf_scheme": "bm25"}])
def test_the_transformer(settings, texts, tmp_path):
    counts, ours = CountVectorizer().fit_transform(texts[:400]), TfidfTransformer(**settings)
    with np.errstate(divide="ignore"):
        for span in spans(400, [1, 150]):
            ours = reloaded(ours.partial_fit(counts[span]), tmp_path)
    assert_same_matrix(ours.transform(counts), TfidfTransformer(**settings).fit_transform(counts))
    with pytest.raises(ValueError, match="features"):
        ours.partial_fit(counts[:, 1:])


@pytest.mark.parametrize(
    ("learn", "cause"),
    [
        (lambda: CountVectorizer(min_df=2).fit(["aa bb", "aa"]).partial_fit(["bb"]), "min_df"),
        (lambda: TextClassifier().fit(["aa", "bb"], [1, 2]).partial_fit(["cc"], [1]), "tf-idf"),
        (lambda: CountVectorizer(analyzer=lambda d: [(1, 2)]).partial_fit(["a"]), "strings"),
        (lambda: TextClassifier().partial_fit(["aa"], [["x", "y"]]), "multilabel"),
        (lambda: TextClassifier().partial_fit(["aa"], [1]).partial_fit(["bb"], ["x"]), "mix"),
        (lambda: TextClassifier().partial_fit(["aa", "bb"], [1]), "2 texts but 1 labels"),
        (lambda: TextClassifier().partial_fit(["aa"], [1]).predict(["aa"]), "more than one class"),
        (
            lambda: (
                CountVectorizer()
                .partial_fit(["aa"])
                .set_params(ngram_range=(1, 2))
                .partial_fit(["bb"])
            ),
            "has changed",
        ),
    ],
)
def test_what_cannot_be_exact_is_refused(learn, cause):
    with pytest.raises(ValueError, match=cause):
        learn()


def test_only_naive_bayes_learns_in_batches():
    assert hasattr(TextClassifier(), "partial_fit")
    assert not hasattr(TextClassifier(None, LinearSVC()), "partial_fit")


def test_a_bad_batch_changes_nothing():
    vectorizer = TfidfVectorizer().partial_fit(["red kite"])
    model = TextClassifier().partial_fit(["red kite", "fox"], ["a", "b"])
    for estimator in (vectorizer, model):
        with pytest.raises(ValueError, match="row 1"):
            estimator.partial_fit(["heron", None], ["c", "c"])
    assert list(vectorizer.vocabulary_) == ["kite", "red"]
    assert model.classifier_.classes_.tolist() == model.classes_.tolist() == ["a", "b"]


def test_small_batches_do_not_each_cost_the_whole_vocabulary(monkeypatch):
    align, merged = TermStatistics.align, []
    spy = lambda parts, threads: merged.extend(p.size for p in parts) or align(parts, threads)  # noqa: E731
    monkeypatch.setattr(TermStatistics, "align", spy)
    vectorizer = CountVectorizer()
    for number in range(1000):
        vectorizer.partial_fit([f"word{number}"])
    assert len(vectorizer.vocabulary_) == 1000
    assert sum(merged) < 20 * 1000


def test_a_classifier_of_counts_keeps_no_documents():
    model, sizes = TextClassifier(CountVectorizer(min_df=2)), []
    for _ in range(30):
        sizes.append(
            len(pickle.dumps(model.partial_fit(["red kite", "red fox"] * 50, [0, 1] * 50)))
        )
    assert sizes[-1] < sizes[0] + 50


def test_batches_that_make_no_model_yet_can_be_looked_at():
    vectorizer = CountVectorizer(min_df=2).partial_fit(["red kite"])
    model = TextClassifier().partial_fit(["red kite"], ["bird"])
    assert not hasattr(vectorizer, "vocabulary_")
    assert not hasattr(model, "classifier_")
    assert "TextClassifier" in model._repr_html_()
    with pytest.raises(ValueError, match="more than one class"):
        model.predict(["red"])


def test_partial_fit_does_not_discard_an_edited_vocabulary():
    assigned, edited, read = (CountVectorizer().fit(["red kite"]) for _ in range(3))
    assigned.vocabulary_ = {"blue": 0, "kite": 1}
    edited.vocabulary_["blue"] = 2
    for vectorizer in (assigned, edited):
        with pytest.raises(ValueError, match="edited, assigned"):
            vectorizer.partial_fit(["fox"])
    assert len(read.vocabulary_) + 1 == len(read.partial_fit(["fox"]).vocabulary_)
