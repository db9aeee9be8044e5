"""NBSVM, language models and rules."""

import enum
import pickle

import fastbow
import numpy as np
import pytest
from fastbow import NBSVM, CountVectorizer, LanguageModelClassifier, RuleClassifier, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.strategies import random_matrix, seeds
from tests.support import as_rows, assert_close

phrases = st.lists(st.sampled_from(["a", "b", "ab", "é", "!"]), max_size=9).map(" ".join)


@settings(max_examples=20)
@given(seeds, st.integers(2, 4), st.sampled_from([0.25, 1]), st.sampled_from([1, 0.1]))
def test_nbsvm_agrees_with_the_reference(seed, classes, beta, C):
    X, y = random_matrix(seed, 40, 12, whole=True), np.arange(40) % classes
    ours = NBSVM(beta=beta, C=C, tol=1e-8).fit(X, y)
    plain = reference.NBSVM(beta=beta, C=C, tol=1e-8).fit(as_rows(X), y.tolist(), width=12)
    np.testing.assert_allclose(ours.coef_, plain.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept_, plain.intercept_, atol=1e-5)
    assert_close(ours.decision_function(X), ours.decision_function(X.toarray() * 7))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [NBSVM()],
    expected_failed_checks=lambda _: dict.fromkeys(
        [
            "check_sample_weight_equivalence_on_dense_data",
            "check_sample_weight_equivalence_on_sparse_data",
        ],
        "The solver stops within a tolerance.",
    ),
)
def test_nbsvm_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@given(
    st.lists(st.tuples(phrases, st.sampled_from("xyz")), max_size=8),
    st.lists(phrases, min_size=1, max_size=3),
    st.integers(1, 6),
    st.sampled_from(["word", "char"]),
    st.sampled_from([0.75, 0.1, 1]),
)
def test_language_models_agree_with_the_reference(examples, others, order, analyzer, discount):
    texts, labels = map(list, zip(*examples, ("a b", "x"), strict=True))
    others = [*others, "unknown a b"]
    parameters = {"order": order, "analyzer": analyzer, "discount": discount}
    ours = pickle.loads(
        pickle.dumps(LanguageModelClassifier(**parameters).fit(iter(texts), labels))
    )
    plain = reference.LanguageModelClassifier(**parameters).fit(texts, labels)
    assert_close(ours.perplexity(others), plain.perplexity(others))
    assert_close(ours.predict_proba(others), plain.predict_proba(others))
    for context in others:
        chances = ours.next_probabilities(context)
        assert chances.shape == (len(ours.classes_), len(ours.vocabulary_) + 1)
        assert_close(chances.sum(axis=1), np.ones(len(chances)))


@pytest.mark.parametrize("library", [fastbow, reference])
def test_kneser_ney_by_hand(library):
    # Bigrams: (start, a), (a, b) twice, (b, a). So "a" continues two contexts and "b" one.
    model = library.LanguageModelClassifier(2).fit(["a b a b"], ["x"])
    unigram_a, unigram_b = ((count - 0.75) / 3 + 0.75 * 2 / 3 / 3 for count in (2, 1))
    first, second = 0.25 + 0.75 * unigram_a, 1.25 / 2 + 0.75 / 2 * unigram_b
    assert_close(model.perplexity(["a b", ""]), [[(first * second) ** -0.5], [1]])


def test_a_long_text_does_not_underflow_on_any_threads(passages):
    texts, labels = [p.text for p in passages[::9]], [p.package for p in passages[::9]]
    model = LanguageModelClassifier(4, analyzer="char").fit(texts, labels)
    others = [*texts, "".join(texts)]
    scores = model.set_params(n_jobs=1).predict_joint_log_proba(others)
    assert np.isfinite(scores).all()
    assert np.array_equal(model.set_params(n_jobs=4).predict_joint_log_proba(others), scores)
    assert model.score(texts, labels) > 0.95
    with pytest.raises(ValueError, match="2 texts but 1 labels"):
        model.fit(["a", "b"], ["x"])
    assert np.array_equal(model.predict_joint_log_proba(others), scores)


triggers = st.lists(phrases.filter(str.strip).map(lambda phrase: phrase[:5]), max_size=3)


@given(
    st.lists(st.tuples(st.sampled_from("xyz"), triggers), max_size=4), st.lists(phrases, max_size=6)
)
def test_rules_agree_with_the_reference(rules, texts):
    ours, plain = RuleClassifier(rules, "none"), reference.RuleClassifier(rules, "none")
    assert ours.predict(texts).tolist() == plain.predict(texts)
    assert ours.triggers(texts) == plain.triggers(texts)


def test_rules_match_whole_words_in_order_of_priority():
    model = clone(RuleClassifier({"money": ["Prize draw", "$"], "cats": "cat"})).fit()
    texts = ["a cat won the PRIZE  draw", "catalogue", "cat $5"]
    assert model.predict(texts).tolist() == ["money", None, "money"]
    assert model.triggers(texts) == ["Prize draw", None, "$"]
    assert model.classes_.tolist() == ["cats", "money"]
    stemmed = RuleClassifier([(1, ["winning"])], 0, vectorizer=CountVectorizer(stemmer="english"))
    assert stemmed.score(["she wins", "a window"], [1, 0]) == 1
    with pytest.raises(ValueError, match="'a' has no word"):
        stemmed.set_params(rules=[(1, ["a"])]).fit()
    with pytest.raises(ValueError, match="Rule 0 must be"):
        RuleClassifier(["spam"]).fit()


def test_rules_never_silently_mean_something_else():
    with pytest.raises(ValueError, match="only once"):
        RuleClassifier({"x": iter(["dull"])}).predict(["fun"])
    with pytest.raises(ValueError, match="only once"):
        fastbow.TextStats({"x": iter(["dull"])}).fit([])
    with pytest.warns(UserWarning, match="keeps only"):
        RuleClassifier({"x": ["vitamin c"]}, vectorizer=CountVectorizer()).fit()
    model = RuleClassifier({"x": ["don't like"], "y": ["like"]})
    assert model.score(["I don’t like it", "like", "hm"], ["x", "y", "y"]) == 2 / 3


@pytest.mark.parametrize(("second", "default"), [(2, "other"), ("two", None), ("two", 0)])
def test_rules_refuse_labels_of_two_kinds(second, default):
    model = RuleClassifier([(1, ["refund"]), (second, ["broke"])], default)
    for use in (model.fit, lambda: model.predict(["refund"]), lambda: model.classes_):
        with pytest.raises(ValueError, match="mix strings and numbers"):
            use()


def test_rules_predict_their_classes():
    topic = enum.Enum("Topic", {"MONEY": "money"}, type=str)
    for labels, classes in [
        ([2, 1, None], [1, 2]),
        ([None, 1, 0], [0, 1]),
        ([topic.MONEY, "fault", "other"], ["fault", "money", "other"]),
    ]:
        model = RuleClassifier([(labels[0], "refund"), (labels[1], "broke")], labels[2])
        assert model.classes_.tolist() == classes
        assert model.predict(["refund", "broke", "hello"]).tolist() == labels


def test_nbsvm_takes_wide_indices():
    X = random_matrix(0, 20, 5, whole=True)
    expected = NBSVM().fit(X, np.arange(20) % 2).coef_
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_close(NBSVM().fit(X, np.arange(20) % 2).coef_, expected)


@pytest.mark.parametrize(
    ("trigger", "text", "is_found"),
    [
        ("कम", "पानी कम है", True),
        ("कम", "पानी की कमी", False),
        ("cafe", "cafe\u0301", False),
        ("退款", "我要退款了", True),
        ("VPN", "无法连接VPN", True),
        ("คืนเงิน", "ขอคืนเงินด้วย", True),
        ("ann", "Ann's parcel", True),
    ],
)
def test_a_phrase_matches_whole_words_in_any_script(trigger, text, is_found):
    for kit in (fastbow, reference):
        assert kit.RuleClassifier([("yes", [trigger])], "no").triggers([text]) == [
            trigger if is_found else None
        ]
        assert kit.TextStats({"hits": [trigger]}).fit_transform([text])[0][-1] == is_found
