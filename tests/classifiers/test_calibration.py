import pickle
import warnings

import numpy as np
import pytest
from fastbow import (
    NBSVM,
    CountVectorizer,
    KNeighborsClassifier,
    LinearSVC,
    MultinomialNB,
    TextClassifier,
    metrics,
    tune,
)
from fastbow.text_model.calibration import fit_calibration, probabilities
from fastbow.text_model.decision_rule import cutoff_for
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import binomtest, norm
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score
from sklearn.neighbors import NearestCentroid


def noisy_topics(count, classes, seed):
    """Each text has a few words of its class among many that say nothing."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, classes, count)
    own = labels[:, None] * 20 + random.integers(0, 20, (count, 12))
    words = np.where(
        random.random(own.shape) < 0.2, own, random.integers(0, 20 * classes, own.shape)
    )
    return [" ".join(f"w{word}" for word in row) for row in words], labels


def calibration_error(chances, labels):
    top, are_right = chances.max(axis=1), chances.argmax(axis=1) == labels
    bins = np.minimum(top * 10, 9).astype(int)
    return np.abs(np.bincount(bins, top - are_right)).sum() / len(labels)


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize(
    "classifier",
    [
        MultinomialNB(alpha=0.001),
        LinearSVC(),
        NBSVM(),
        SGDClassifier("modified_huber", random_state=0),
        KNeighborsClassifier(15, metric="cosine"),
        NearestCentroid(),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_confidences_become_probabilities_and_labels_stay(classifier, classes):
    model = TextClassifier(CountVectorizer(), classifier).fit(*noisy_topics(300, classes, 0))
    texts, labels = noisy_topics(4000, classes, 1)
    before = model.predict(texts)
    chances = model.calibrate(*noisy_topics(3000, classes, 2)).predict_proba(texts)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert calibration_error(chances, labels) < 0.07
    assert np.array_equal(model.predict(texts), before)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(texts), chances)
    report = metrics.evaluate(labels, chances.argmax(axis=1), scores=chances)
    assert report.calibration_error == pytest.approx(calibration_error(chances, labels))


def test_a_known_temperature_is_found():
    random = np.random.default_rng(0)
    scores = random.normal(size=(30_000, 5))
    truth = (2.5 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    found = probabilities(fit_calibration(scores, truth), scores)
    assert np.abs(found - softmax(2.5 * scores, axis=1)).max() < 0.02


def test_known_log_odds_are_found():
    random = np.random.default_rng(0)
    scores = random.normal(size=(30_000, 3))
    chances = expit(3 * scores + [-4, 0, 1])
    found = fit_calibration(scores, random.random(scores.shape) < chances)
    assert np.abs(probabilities(found, scores) - chances).max() < 0.03


def supported(are_right, texts):
    """The accuracy 1.45 standard errors under the observed one, by SciPy's Wilson interval."""
    test = binomtest(int(are_right.sum()), len(are_right))
    return (
        test.proportion_ci(2 * norm.cdf(1.45) - 1, "wilson").low
        if texts >= 30
        else are_right.mean()
    )


@pytest.mark.filterwarnings("ignore:.* too few to allow for chance")
@given(
    st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=70),
    st.floats(0.3, 1),
)
def test_the_cutoff_answers_the_most_texts(answers, goal):
    confidences, are_right = (
        np.array([a for a, _ in answers]) / 12,
        np.array([b for _, b in answers]),
    )
    options = [confidences >= cutoff for cutoff in confidences]
    sizes = [
        option.sum()
        for option in options
        if option.sum() >= min(20, len(answers) / 3)
        and supported(are_right[option], len(answers)) >= goal
    ]
    if sizes:
        assert (confidences >= cutoff_for(goal, confidences, are_right, 0)).sum() == max(sizes)
    else:
        with pytest.raises(ValueError, match="out of reach"):
            cutoff_for(goal, confidences, are_right, 0)


def test_a_goal_holds_on_other_texts():
    model = tune(*noisy_topics(600, 6, 0)).calibrate(*noisy_topics(4000, 6, 1), accuracy=0.9)
    texts, labels = noisy_topics(4000, 6, 2)
    report = metrics.evaluate(labels, model.predict(texts))
    assert report.accuracy < 0.8
    assert 0.9 <= report.answered_accuracy < 0.98
    assert 0.05 < report.coverage < 1


def test_a_goal_out_of_reach_changes_nothing_and_its_advice_works():
    texts, labels = noisy_topics(400, 3, 0)
    model, shuffled = (
        TextClassifier().fit(texts, labels),
        [*labels[:280], *np.roll(labels[280:], 1)],
    )
    with pytest.raises(ValueError, match=r"An accuracy of 0\.95 is out of reach") as caught:
        model.calibrate(texts, shuffled, accuracy=0.95)
    assert (model.min_confidence, hasattr(model, "calibration_")) == (None, False)
    advised = float(str(caught.value).partition("they support is ")[2].partition(":")[0])
    assert model.calibrate(texts, shuffled, accuracy=advised).min_confidence is not None


@pytest.mark.parametrize(
    ("texts", "labels", "options", "message"),
    [
        (["aa"], [0, 1], {}, "1 texts but 2 labels"),
        (["aa", None], [0, 1], {}, "row 1 is missing"),
        (["aa", "bb"], [0, None], {}, "row 1 is missing"),
        (["aa", "bb"], ["0", "1"], {}, "None of the labels"),
        (["aa", "bb"], [[0], [1]], {}, "one label for each"),
        ([], [], {}, "empty"),
        (["aa", "bb"], [0, 1], {"accuracy": 95}, "accuracy must be"),
        (["aa", "bb"], [0, 1], {"accuracy": float("nan")}, "accuracy must be"),
    ],
)
def test_bad_input(texts, labels, options, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(["aa", "bb"], [0, 1]).calibrate(texts, labels, **options)


def test_a_new_fit_discards_the_calibration():
    data = noisy_topics(100, 2, 0)
    model = TextClassifier(CountVectorizer())
    changes = [
        lambda: model.fit(*data),
        lambda: model.partial_fit(*data),
        lambda: setattr(model, "classifier_", model.classifier_),
    ]
    for change in changes:
        assert model.partial_fit(*data).calibrate(*data).calibration_.texts == 100
        change()
        assert not hasattr(model, "calibration_")


def test_abstaining_on_nearly_everything_warns():
    texts, labels = noisy_topics(600, 30, 0)
    model = TextClassifier(None, LinearSVC(), min_confidence=0.7).fit(texts, labels)
    with pytest.warns(UserWarning, match="abstained on 600 of 600 texts.*calibrate"):
        model.predict(texts)
    with warnings.catch_warnings(action="error"):
        model.predict(texts[:1])
        model.calibrate(texts, labels).predict(texts)


def tagged(count, seed):
    random = np.random.default_rng(seed)
    has = random.random((count, 12)) < np.geomspace(0.5, 0.01, 12)
    clues = random.random((count, 12, 6)) < np.where(has, 0.4, 0.02)[:, :, None]
    noise = random.integers(100, 400, (count, 15))
    rows = zip(clues.reshape(count, -1), noise, strict=True)
    return [" ".join(f"w{n}" for n in (*np.flatnonzero(c), *rest)) for c, rest in rows], has * 1


def test_multilabel_cutoffs_serve_rare_labels():
    model, (texts, truth) = TextClassifier(None, LinearSVC()).fit(*tagged(800, 0)), tagged(3000, 1)
    before = f1_score(truth, model.predict(texts), average="macro")
    after = f1_score(truth, model.calibrate(*tagged(800, 2)).predict(texts), average="macro")
    assert after > before + 0.1
    assert model.predict_proba(texts).mean(axis=0) == pytest.approx(truth.mean(axis=0), abs=0.04)
    given_by_hand = model.set_params(threshold=0.9).predict(texts)
    assert np.array_equal(given_by_hand, model.predict_proba(texts) >= 0.9)
    with pytest.raises(ValueError, match="does not abstain"):
        model.calibrate(texts, truth, accuracy=0.9)


def test_a_short_text_gets_few_labels_from_naive_bayes(passages):
    texts, labels = [p.text for p in passages], [[p.package] for p in passages]
    with warnings.catch_warnings(action="ignore"):
        model = TextClassifier().fit(texts[::2], labels[::2]).calibrate(texts[1::2], labels[1::2])
    assert len(model.classes_) > 10
    assert max(map(len, model.predict(["", "Привет", "the"]))) <= 2
