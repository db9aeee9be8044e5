"""What training claims about new texts is true of them, and what one text holds stays out."""

import pickle
import re
import string
from pathlib import Path

import fastbow
import numpy as np
import pandas as pd
import pytest
from fastbow import LinearSVC, TextClassifier, metrics, tune
from fastbow.training.examples import ListedExamples
from fastbow.training.split import Groups, Split, Survey, interval_of, signatures
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.base import clone

from tests.classifiers.test_calibration import noisy_topics
from tests.cli.support import run
from tests.cli.test_confidence import write
from tests.training.test_tuning import coin_flips

SECRET = "the door code is 480713, ask for Ottoline"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def nonsense(random, words):
    return " ".join("".join(random.choice(list(string.ascii_lowercase), 6)) for _ in range(words))


def two_easy_classes_and_many_hard_ones(seed):
    """Half of the texts name their class. The rest are in classes of four, and say nothing."""
    random = np.random.default_rng(seed)
    labels = ["card", "rate"] * 75 + [f"other {at // 4}" for at in range(152)]
    return [f"{label * (' ' not in label)} {nonsense(random, 4)}" for label in labels], labels


def trained(texts, labels, *flags):
    printed = run("train", write("data.jsonl", texts, labels), "-o", "model", *flags).stdout
    return fastbow.load("model"), printed


def claimed(printed):
    interval = re.search(r"expect an accuracy of ([\d.]+) to ([\d.]*\d)", printed).groups()
    return float(re.search(r"Accuracy (\S+)", printed)[1]), *map(float, interval)


def test_small_classes_count_by_their_share():
    model, printed = trained(*two_easy_classes_and_many_hard_ones(0))
    (score, low, high), real = (
        claimed(printed),
        model.score(*two_easy_classes_and_many_hard_ones(1)),
    )
    assert real == pytest.approx(0.5, abs=0.03)
    assert score == pytest.approx(real, abs=0.05)
    assert low < real < high


def test_a_target_accuracy_holds_beside_small_classes():
    model, printed = trained(*two_easy_classes_and_many_hard_ones(0), "--target-accuracy", 0.85)
    texts, labels = two_easy_classes_and_many_hard_ones(1)
    report = metrics.evaluate(labels, model.predict(texts))
    assert report.answered_accuracy >= 0.85
    assert report.coverage > 0.4
    assert claimed(printed)[1] < report.answered_accuracy <= claimed(printed)[2]
    share = int(re.search(r"on the (\d+)% or so that are answered", printed)[1]) / 100
    assert share == pytest.approx(report.coverage, abs=0.1)


@pytest.mark.parametrize("endings", [["", ".", "!", "?"], [f" ref {n}" for n in range(1, 5)]])
def test_near_copies_do_not_raise_the_score(endings):
    texts, labels = coin_flips()
    texts, labels = [text + end for end in endings for text in texts], labels * 4
    _, printed = trained(texts, labels)
    score, low, high = claimed(printed)
    assert score < 0.7
    assert low < 0.5 < high
    # The interval is as wide as that of the 40 unrelated texts, and not of their 160 copies.
    assert high - low > 0.25
    assert "600 records repeated" in printed
    trials = tune(texts, labels).tuning_
    assert trials.copies == 600
    assert trials.interval[0] < 0.5 < trials.interval[1] < 0.7


def test_a_cut_off_from_few_texts_meets_its_goal_on_most_samples():
    model = TextClassifier(fastbow.CountVectorizer()).fit(*noisy_topics(3000, 3, 0))
    texts, labels = noisy_topics(5000, 3, 1)
    reports = [
        metrics.evaluate(labels, model.calibrate(*sample, accuracy=0.7).predict(texts))
        for sample in (noisy_topics(200, 3, seed) for seed in range(2, 42))
    ]
    assert sum(report.answered_accuracy >= 0.7 for report in reports) >= 32
    assert np.mean([report.coverage for report in reports]) > 0.4


def test_a_goal_that_guessing_would_meet_is_not_advised():
    model = TextClassifier().fit(["plum", "lime"], ["a", "b"])
    with pytest.raises(ValueError, match="gets 2 of them wrong") as caught:
        model.calibrate(["plum", "lime"], ["b", "a"], accuracy=0.9)
    assert "aim for" not in str(caught.value)


@pytest.mark.parametrize(
    "refit",
    [
        lambda model, data: model.fit(*data),
        lambda model, data: model.partial_fit(*data),
        lambda model, data: clone(model).fit(*data),
        lambda model, data: pickle.loads(pickle.dumps(model)).fit(*data),
        lambda model, data: (fastbow.save(model, "model"), fastbow.load("model"))[1].fit(*data),
    ],
)
def test_a_chosen_cut_off_goes_with_its_calibration(refit):
    data = noisy_topics(500, 4, 0)
    model = TextClassifier(fastbow.CountVectorizer()).fit(*data)
    assert model.calibrate(*noisy_topics(2000, 4, 1), accuracy=0.8).min_confidence > 0
    model = refit(model, data)
    assert model.min_confidence is None
    assert None not in model.predict(data[0]).tolist()


def test_a_cut_off_of_the_users_own_outlives_a_refit():
    data = noisy_topics(500, 4, 0)
    model = TextClassifier(None, LinearSVC()).fit(*data)
    model.calibrate(*noisy_topics(2000, 4, 1), accuracy=0.7).set_params(min_confidence=0.3)
    assert model.fit(*data).min_confidence == 0.3


@pytest.mark.parametrize("flags", ["", "--model svm", "--tune"])
def test_labels_with_one_or_two_examples_are_not_sprayed(flags):
    random = np.random.default_rng(0)
    texts, topics = noisy_topics(1100, 3, 0)
    labels = [[f"topic {topic}"] for topic in topics[:100]]
    for row in range(24):
        labels[row].append(f"rare {min(row, 8 + row // 2)}")
        texts[row] += " " + nonsense(random, 3)
    answers = trained(texts[:100], labels, *flags.split())[0].predict(texts[100:])
    assert np.mean([any("rare" in label for label in answer) for answer in answers]) < 0.05


def with_a_secret(count):
    texts, labels = noisy_topics(count - 1, 2, 0)
    return [*texts, SECRET], [*labels.tolist(), 0]


def holds_the_secret(stored):
    return re.search(rb"4807|0713|otto|line\b", stored) is not None


@pytest.mark.parametrize(
    "flags", ["", "--tune", "--model svm", "--analyzer char_wb --ngrams 4", "--weighting counts"]
)
def test_what_only_one_text_has_is_not_in_the_file(flags):
    model, _ = trained(*with_a_secret(1000), *flags.split())
    assert not holds_the_secret(Path("model").read_bytes() + pickle.dumps(model))
    assert model.vectorizer_.transform([SECRET]).nnz < 3 or "--tune" in flags


def test_what_only_one_text_has_is_not_in_a_tuned_model():
    assert not holds_the_secret(pickle.dumps(tune(*with_a_secret(1000))))


@pytest.mark.parametrize(("count", "flags"), [(999, ""), (1000, "--min-df 1")])
def test_single_terms_stay_in_small_corpora_or_on_request(count, flags):
    model, _ = trained(*with_a_secret(count), *flags.split())
    assert "480713" in model.vectorizer_.vocabulary_
    assert holds_the_secret(Path("model").read_bytes())


def test_a_tuned_model_says_why_it_cannot_learn_more():
    model = tune(*coin_flips()).set_params(classifier=LinearSVC())
    with pytest.raises(AttributeError, match=r"not LinearSVC.*TextClassifier\(\)\.partial_fit"):
        model.partial_fit(["abcd"], ["heads"])
    assert TextClassifier().partial_fit(*coin_flips()).predict(["abcd"]).shape == (1,)


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 3)), min_size=1), st.randoms())
def test_a_split_keeps_copies_together_whatever_the_order(pairs, random):
    originals = coin_flips(61)[0]

    def held_out(pairs):
        found = signatures([originals[text] + "!" * marks for text, marks in pairs])
        survey = Survey(found, np.array([text % 3 for text, _ in pairs]), range(3), len(pairs), 1)
        if not (split := Split.of(survey, Groups.of(survey), 0.2)):
            return set()
        are_held = split.is_held_out(found[:, 0])
        assert (are_held != split.is_training(found[:, 0])).all()
        held = {text for (text, _), is_held in zip(pairs, are_held, strict=True) if is_held}
        assert [text in held for text, _ in pairs] == are_held.tolist()
        return held

    assert held_out(pairs) == held_out(random.sample(pairs, len(pairs)))


@pytest.mark.parametrize(("right", "texts"), [(17, 23), (0, 5), (400, 400), (9000, 10_000)])
def test_the_interval_is_wilsons(right, texts):
    expected = binomtest(right, texts).proportion_ci(method="wilson")
    assert interval_of(right / texts, texts) == pytest.approx(expected, abs=1e-4)


def test_the_report_says_how_many_records_the_scores_leave_out():
    texts, labels = coin_flips()
    _, printed = trained([*texts, *["STOP"] * 500], [*labels, *["tails"] * 500])
    assert claimed(printed)[0] < 0.7
    assert "The scores leave out 500 records" in printed


@pytest.mark.filterwarnings("ignore:There are too few distinct texts")
def test_scores_on_copies_get_no_interval():
    assert tune(["plum", "lime"] * 20, ["a", "b"] * 20).tuning_.interval is None
    printed = trained(["plum", "lime"] * 20, ["a", "b"] * 20, "--tune")[1]
    assert "expect an accuracy" not in printed
    assert "one side" not in printed


def test_a_search_comes_before_a_trial_if_texts_are_few():
    model, _ = trained(["plum", "plum pie", "lime", "fig", "kiwi"], list("aabcd"), "--tune")
    assert model.predict(["kiwi"]).tolist() == ["d"]


def test_the_advice_works_when_every_term_is_single():
    random = np.random.default_rng(0)
    data = write("data.jsonl", [nonsense(random, 2) for _ in range(1000)], [0, 1] * 500)
    assert "(--min-df 2)" in run("train", data, "-o", "model", status=1).stderr
    run("train", data, "-o", "model", "--min-df", 1)
    keeping = TextClassifier().set_params(vectorizer__min_df=1)
    assert len(fastbow.corpus.train(fastbow.corpus.read(data), keeping).vectorizer_.idf_) == 3000


def test_a_subclass_with_a_constructor_of_its_own_is_trained():
    class Own(TextClassifier):
        def __init__(self, C=1.0):
            self.C = C
            super().__init__(classifier=LinearSVC(C=C))

    data = fastbow.corpus.read(write("data.jsonl", *with_a_secret(1000)))
    assert fastbow.corpus.train(data, Own(2.0)).classifier_.C == 2.0


def test_neighbours_are_fitted_on_a_table_of_labels():
    texts, labels = noisy_topics(50, 2, 0)
    table = pd.DataFrame({"u": labels, "v": 1 - labels})
    examples = ListedExamples.of(texts, table, [None] * 50, signatures(texts))
    template = TextClassifier(None, fastbow.KNeighborsClassifier(5))
    assert examples.fitted(template, is_balanced=False).classes_.tolist() == ["u", "v"]


@pytest.mark.parametrize(
    "renew", [lambda m, data: m.calibrate(*data), lambda m, data: fastbow.prune(m, 0.01, *data)]
)
def test_an_earlier_goal_that_is_out_of_reach_can_be_dropped(renew):
    model = TextClassifier(fastbow.CountVectorizer()).fit(*noisy_topics(3000, 3, 0))
    model.calibrate(*noisy_topics(4000, 3, 1), accuracy=0.91)
    with pytest.raises(ValueError, match=r"earlier calibration\. Set min_confidence=None"):
        renew(model, noisy_topics(40, 3, 2))
    model.min_confidence = None
    assert renew(model, noisy_topics(40, 3, 2)).min_confidence is None


def test_the_advice_on_a_dict_of_columns_works():
    model, table = TextClassifier().fit(["plum", "lime"], ["a", "b"]), {"text": ["lime", "lime"]}
    with pytest.raises(ValueError, match=r"such as \w+\['text'\]"):
        model.predict(table)
    assert model.predict(table["text"]).tolist() == ["b", "b"]


def test_classes_may_be_renamed_by_a_list():
    model = TextClassifier().fit(["plum", "lime"], [0, 1])
    model.classes_ = ["p", "l"]
    assert model.score(["plum", "lime"], ["p", "l"]) == 1
