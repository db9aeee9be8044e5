"""With many classes or long labels, memory follows the data, and the answers stay the same."""

import io
import pickle
import tracemalloc

import fastbow
import numpy as np
import pytest
from fastbow import BernoulliNB, ComplementNB, CountVectorizer, MultinomialNB, TextClassifier
from sklearn import naive_bayes
from sklearn.multiclass import OneVsRestClassifier

RANDOM = np.random.default_rng(0)
TEXTS = [" ".join(f"w{n}" for n in RANDOM.integers(0, 20_000, 12)) for _ in range(1200)]
LABELS = RANDOM.integers(0, 300, len(TEXTS))
QUERIES = [*(f"{a} {b} {a}" for a, b in zip(TEXTS[:20], TEXTS[20:40], strict=True)), "", "new"]
ROWS = CountVectorizer().fit(TEXTS).transform
DENSE_SIZE = 8 * 300 * ROWS([""]).shape[1]


def twin(classifier):
    parameters = classifier.get_params()
    del parameters["n_jobs"], parameters["prior_alpha"]
    return getattr(naive_bayes, type(classifier).__name__)(**parameters)


def saved(model):
    fastbow.save(model, file := io.BytesIO())
    return file.getvalue()


def peak_memory(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "classifier",
    [MultinomialNB(alpha=0.1), ComplementNB(), ComplementNB(norm=True), BernoulliNB(alpha=0.5)],
    ids=repr,
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_sparse_counts_give_scikit_learns_answers(classifier, method):
    weights, model = 1 + np.arange(len(TEXTS)) % 3, TextClassifier(CountVectorizer(), classifier)

    def use():
        getattr(model, method)(TEXTS, LABELS, sample_weight=weights).explain(QUERIES[0])
        return saved(model)

    assert peak_memory(use) < DENSE_SIZE / 2
    theirs = twin(classifier).fit(ROWS(TEXTS), LABELS, weights)
    expected = theirs.predict_joint_log_proba(ROWS(QUERIES))
    for copy in (model, fastbow.load(io.BytesIO(saved(model))), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.decision_function(QUERIES), expected, rtol=1e-11)
        ours = copy.classifier_
        np.testing.assert_allclose(
            ours.predict_joint_log_proba(ROWS(QUERIES).toarray()), expected, 1e-11
        )
        assert np.array_equal(ours.feature_count_, theirs.feature_count_)
        np.testing.assert_allclose(ours.feature_log_prob_, theirs.feature_log_prob_, rtol=1e-12)


@pytest.mark.parametrize("classifier", [MultinomialNB(), ComplementNB(), BernoulliNB()], ids=repr)
@pytest.mark.parametrize("classes", [2, 20])
@pytest.mark.parametrize(("columns", "is_sparse"), [(2**17, True), (2**9, False)])
def test_a_huge_table_of_few_classes_is_sparse_if_it_is_mostly_empty(
    columns, is_sparse, classes, classifier, monkeypatch
):
    monkeypatch.setattr("fastbow.classifiers.naive_bayes._HUGE_CELLS", 1000)
    vectorizer = fastbow.HashingVectorizer(n_features=columns, alternate_sign=False)
    model = TextClassifier(vectorizer, classifier).fit(TEXTS, LABELS % classes)
    theirs = twin(classifier).fit(vectorizer.transform(TEXTS), LABELS % classes)
    expected = theirs.predict_proba(vectorizer.transform(QUERIES))
    for copy in (model, fastbow.load(io.BytesIO(saved(model)))):
        np.testing.assert_allclose(copy.predict_proba(QUERIES), expected, rtol=1e-9)
        assert copy.explain(QUERIES[0]).label == copy.predict(QUERIES[:1])[0]
        assert ("feature_count_" not in vars(copy.classifier_)) == is_sparse


def test_dense_attributes_can_be_edited_and_learning_goes_on():
    model = TextClassifier(CountVectorizer(), MultinomialNB()).fit(TEXTS[:900], LABELS[:900])
    whole = twin(MultinomialNB()).fit(ROWS(TEXTS), LABELS)
    scores = model.partial_fit(TEXTS[900:], LABELS[900:]).decision_function(QUERIES)
    np.testing.assert_allclose(scores, whole.predict_joint_log_proba(ROWS(QUERIES)))
    model.classifier_.partial_fit(ROWS(QUERIES[:1]), LABELS[:1])
    whole.partial_fit(ROWS(QUERIES[:1]), LABELS[:1])
    np.testing.assert_allclose(model.predict_proba(QUERIES), whole.predict_proba(ROWS(QUERIES)))
    model.fit(TEXTS, LABELS).classifier_.feature_log_prob_[7] += 100
    assert set(model.predict(QUERIES[:20])) == {model.classes_[7]}


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize(
    "classifier",
    [MultinomialNB(alpha=0.1), MultinomialNB(fit_prior=False), ComplementNB()],
    ids=repr,
)
def test_labels_share_one_matrix_of_counts(classifier):
    matrix = np.column_stack([LABELS % 2, LABELS % 3 == 0, LABELS < 9, LABELS < 0, LABELS >= 0])
    model = TextClassifier(CountVectorizer(), classifier).fit(TEXTS, matrix)
    theirs = OneVsRestClassifier(twin(classifier)).fit(ROWS(TEXTS), matrix)
    rows = ROWS(QUERIES)
    for copy in (model, fastbow.load(io.BytesIO(saved(model))), pickle.loads(pickle.dumps(model))):
        for has_estimators in (False, True):
            np.testing.assert_allclose(
                copy.predict_proba(QUERIES), theirs.predict_proba(rows), 1e-9
            )
            assert np.array_equal(copy.classifier_.predict(rows[:20]), theirs.predict(rows[:20]))
            assert ("estimators_" in vars(copy.classifier_)) == has_estimators
            counts = copy.classifier_.estimators_[1].feature_count_
            assert np.array_equal(counts, theirs.estimators_[1].feature_count_)


def test_labels_as_lists_take_little_more_room():
    lists, model = [[label] for label in LABELS], TextClassifier()
    assert peak_memory(lambda: model.fit(TEXTS, lists).predict(QUERIES)) < DENSE_SIZE / 2
    assert len(saved(model)) < 3 * len(saved(TextClassifier().fit(TEXTS, LABELS)))


@pytest.mark.parametrize("options", [{}, {"min_confidence": 0.1, "abstain_label": "?"}])
def test_one_long_label_is_not_repeated(options):
    labels, model = ["x" * 20_000, *map(str, LABELS[1:] % 3)], TextClassifier(**options)
    assert peak_memory(lambda: model.fit(TEXTS, labels).score(TEXTS, labels)) < 20e6
    assert model.predict(TEXTS[:1])[0] == labels[0]
    # An earlier release stored its classes as NumPy's own strings.
    model.classifier_.classes_ = model.classes_.astype(str)
    assert peak_memory(lambda: model.predict(TEXTS)) < 20e6
