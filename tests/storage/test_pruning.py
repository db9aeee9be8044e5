import io

import fastbow
import numpy as np
import pytest
from fastbow import (
    NBSVM,
    BernoulliNB,
    CountVectorizer,
    HashingVectorizer,
    KNeighborsClassifier,
    LinearSVC,
    TextClassifier,
    TfidfVectorizer,
    prune,
)
from sklearn.feature_extraction import text

MODELS = {
    "default": TextClassifier(),
    "svm": TextClassifier(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LinearSVC()),
    "nbsvm": TextClassifier(CountVectorizer(ngram_range=(1, 2)), NBSVM()),
    "bernoulli": TextClassifier(CountVectorizer(ngram_range=(1, 2)), BernoulliNB(alpha=0.01)),
    "hashed": TextClassifier(
        HashingVectorizer(ngram_range=(1, 2), n_features=1 << 16), LinearSVC()
    ),
    "theirs": TextClassifier(text.TfidfVectorizer(), LinearSVC()),
}


@pytest.fixture(scope="module")
def examples(passages):
    kept = [p for p in passages if p.package in ("email", "http", "asyncio", "logging")]
    return [p.text[:300] for p in kept], np.array([p.package for p in kept])


def saved(model):
    fastbow.save(model, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("name", [*MODELS, "tuned"])
@pytest.mark.parametrize("kind", ["two classes", "four classes", "multilabel"])
def test_the_file_fits_and_the_cost_is_true(name, kind, examples):
    texts, labels = examples
    labels = {
        "two classes": labels < "h",
        "four classes": labels,
        "multilabel": np.column_stack([labels < "h", labels == "email", labels == "http"]),
    }[kind]
    train, held_out = (texts[::2], labels[::2]), (texts[1::2], labels[1::2])
    model = fastbow.tune(*train, cv=2) if name == "tuned" else MODELS[name].fit(*train)
    whole = saved(model)
    # scikit-learn's vectorizer keeps all its terms.
    megabytes = (0.95 if name == "theirs" else 0.7) * len(whole) / 1e6
    small = prune(model, megabytes, *held_out)
    assert saved(model) == whole
    assert len(saved(small)) <= megabytes * 1e6
    assert small.pruning_["accuracy"] == small.score(*held_out)
    assert small.pruning_["accuracy_before"] == model.calibrate(*held_out).score(*held_out)
    assert small.pruning_["accuracy"] > small.pruning_["accuracy_before"] - 0.08
    loaded = fastbow.load(io.BytesIO(saved(small)))
    assert np.array_equal(loaded.predict_proba(texts), small.predict_proba(texts))
    assert loaded.pruning_ == small.pruning_
    reasons = loaded.explain(texts[0])
    assert sum(reasons.contributions.values()) + reasons.prior == pytest.approx(reasons.margin)


def test_a_model_that_fits_already_keeps_its_weights(examples):
    model = TextClassifier().fit(*examples)
    scores = prune(model, 1000, *examples).decision_function(examples[0])
    assert np.array_equal(scores, model.decision_function(examples[0]))


def test_refusals_and_their_advice(examples):
    model = TextClassifier().fit(*examples)
    with pytest.raises(ValueError, match="Even with no weights") as caught:
        prune(model, 1e-4, *examples)
    least = float(str(caught.value).partition("takes ")[2].split()[0])
    assert len(saved(prune(model, least, *examples))) <= least * 1e6
    for size in (0, float("nan"), "1"):
        with pytest.raises(ValueError, match="megabytes must be"):
            prune(model, size, *examples)
    with pytest.raises(ValueError, match="Only Naive Bayes and linear"):
        prune(TextClassifier(None, KNeighborsClassifier()).fit(*examples), 0.01, *examples)


def test_a_small_class_is_still_found_and_a_goal_still_met(examples):
    texts, labels = examples[0], examples[1] == "http"
    model = (
        MODELS["svm"]
        .fit(texts[::2], labels[::2])
        .calibrate(texts[1::2], labels[1::2], accuracy=0.97)
    )
    small = prune(model, 0.012, texts[1::2], labels[1::2])
    assert (
        fastbow.metrics.evaluate(labels[1::2], small.predict(texts[1::2])).answered_accuracy >= 0.97
    )
    means = [each.decision_function(texts[1::2]).mean() for each in (model, small)]
    assert means[0] == pytest.approx(means[1])
