"""A mapping would give its keys in place of texts or labels, and a set cannot order labels."""

from types import MappingProxyType

import fastbow
import pytest
from fastbow import SimilarityIndex, TextClassifier, metrics, tune

TEXTS = ["red kite", "grey fox", "red hawk", "grey wolf"]
LABELS = ["bird", "mammal", "bird", "mammal"]

TAKE_LABELS = {
    "fit": lambda y: TextClassifier().fit(TEXTS, y),
    "partial_fit": lambda y: TextClassifier().partial_fit(TEXTS, y),
    "score": lambda y: TextClassifier().fit(TEXTS, LABELS).score(TEXTS, y),
    "language": lambda y: fastbow.LanguageModelClassifier().fit(TEXTS, y),
    "tune": lambda y: tune(TEXTS, y),
    "y_true": lambda y: metrics.evaluate(y, LABELS),
    "y_pred": lambda y: metrics.evaluate(LABELS, y),
}
TAKE_TEXTS = {
    "index": lambda texts: SimilarityIndex().fit(texts),
    "tune": lambda texts: tune(texts, LABELS),
    "evaluate": lambda texts: metrics.evaluate(LABELS, LABELS, texts),
}
CASES = [pytest.param(call, LABELS, id=f"labels-{name}") for name, call in TAKE_LABELS.items()]
CASES += [pytest.param(call, TEXTS, id=f"texts-{name}") for name, call in TAKE_TEXTS.items()]


@pytest.mark.parametrize(("call", "values"), CASES)
def test_mappings_are_refused(call, values):
    by_id = dict(zip(["aa", "bb", "cc", "dd"], values, strict=True))
    for mapping in (by_id, MappingProxyType(by_id)):
        with pytest.raises(ValueError, match=r"Pass list\(\w+\.values\(\)\)"):
            call(mapping)


@pytest.mark.parametrize(
    ("model", "methods"),
    [
        (fastbow.LanguageModelClassifier(), "predict_proba predict_joint_log_proba perplexity"),
        (fastbow.RuleClassifier({"bird": ["kite", "hawk"]}, "mammal"), "triggers"),
    ],
    ids=["language", "rules"],
)
def test_every_method_that_takes_texts_refuses_a_mapping(model, methods):
    by_id = dict(zip(["aa", "bb", "cc", "dd"], TEXTS, strict=True))
    assert model.fit(by_id.values(), LABELS).score(by_id.values(), LABELS) == 1
    assert sorted(model.predict(set(TEXTS))) == sorted(LABELS)
    for name in ("fit", "score", "predict", *methods.split()):
        labels = [LABELS] if name in ("fit", "score") else []
        with pytest.raises(ValueError, match=r"Pass list\(X\.values\(\)\)"):
            getattr(model, name)(by_id, *labels)


@pytest.mark.parametrize("call", TAKE_LABELS.values(), ids=TAKE_LABELS)
def test_a_set_of_labels_is_refused(call):
    with pytest.raises(ValueError, match="no order"):
        call({"aa", "bb", "cc", "dd"})


def test_a_set_of_texts_is_numbered_in_the_order_it_iterates():
    texts = set(TEXTS)
    found = SimilarityIndex().fit(texts).search(["kite"])[0][0]
    assert [list(texts)[at] for at in found] == ["red kite"]


def test_views_of_a_dict_and_sets_without_positions_still_work():
    pairs = dict(zip(TEXTS, LABELS, strict=True))
    assert TextClassifier().fit(pairs.keys(), pairs.values()).score(TEXTS, pairs.values()) == 1
    index = SimilarityIndex().fit(pairs.keys())
    assert index.search({"kite"})[0][0].tolist() == [0]
    with pytest.raises(ValueError, match=r"queries\.values"):
        index.search({"q1": "kite"})
    assert metrics.evaluate([{"a", "b"}], [{"a", "b"}], classes={"a", "b"}).accuracy == 1


@pytest.mark.parametrize("name", ["MultinomialNB", "NBSVM", "KNeighborsClassifier"])
def test_classifiers_of_rows_refuse_a_dict_too(name):
    rows = fastbow.CountVectorizer().fit_transform(TEXTS)
    with pytest.raises((ValueError, TypeError)):
        getattr(fastbow, name)().fit(rows, dict(enumerate(LABELS)))
