"""Calibrating, abstaining, weighting and pruning from the command line."""

import json
import re
from pathlib import Path

import fastbow
import numpy as np
import pytest
from sklearn import naive_bayes
from sklearn.utils.class_weight import compute_sample_weight

from tests.classifiers.test_calibration import calibration_error, noisy_topics, tagged
from tests.cli.support import REVIEWS, run
from tests.training.test_tuning import coin_flips


def write(name, texts, labels):
    rows = zip(texts, np.asarray(labels, object).tolist(), strict=True)
    Path(name).write_text("".join(json.dumps({"text": t, "label": c}) + "\n" for t, c in rows))
    return name


@pytest.fixture
def topics():
    return write("a.jsonl", *noisy_topics(4000, 5, 0)), write("b.jsonl", *noisy_topics(3000, 5, 1))


@pytest.mark.parametrize(
    "flags", ["", "--model svm", "--hash 4096", "--tune", "--tune --holdout 0"]
)
def test_trained_models_are_calibrated(flags, topics):
    run("train", topics[0], "-o", "model", *flags.split())
    texts, labels = noisy_topics(3000, 5, 1)
    chances = fastbow.load("model").predict_proba(texts)
    assert calibration_error(chances, labels) < 0.06
    rows = run("predict", "model", topics[1]).stdout.splitlines()[1:]
    assert [float(row.split(",")[1]) for row in rows] == pytest.approx(chances.max(axis=1))


def test_the_function_calibrates_as_the_command_does(topics):
    run("train", topics[0], "-o", "model")
    data = fastbow.corpus.read(topics[0])
    assert fastbow.corpus.train(data).calibration_ == fastbow.load("model").calibration_
    assert not hasattr(fastbow.corpus.train(data, holdout=0), "calibration_")
    assert "not calibrated" in run("train", topics[0], "-o", "model", "--holdout", 0).stdout


@pytest.mark.parametrize("flags", ["", "--tune", "--model svm --max-size 0.05"])
def test_a_target_accuracy(flags, topics):
    printed = run(
        "train", topics[0], "-o", "model", "--target-accuracy", 0.7, *flags.split()
    ).stdout
    assert float(re.search(r"with accuracy (\S+) on answered", printed)[1]) >= 0.7
    report = json.loads(run("evaluate", "model", topics[1], "--json").stdout)
    assert 0.68 < report["answered_accuracy"] < 0.88
    assert report["coverage"] * report["answered_accuracy"] == pytest.approx(report["accuracy"])
    everything = run("evaluate", "model", topics[1], "--json", "--min-confidence", 0).stdout
    assert json.loads(everything)["coverage"] == 1 > report["coverage"]


def test_copies_and_a_goal_out_of_reach():
    texts, labels = coin_flips()
    printed = run("train", write("a.jsonl", texts * 3, labels * 3), "-o", "model").stdout
    assert float(re.search(r"Accuracy (\S+)", printed)[1]) < 0.7
    assert "400 records repeated" in printed
    failed = run("train", "a.jsonl", "-o", "other", "--target-accuracy", 0.95, status=1)
    assert "out of reach" in failed.stderr
    assert not Path("other").exists()


@pytest.mark.parametrize("verb", ["predict", "evaluate"])
def test_abstaining_on_nearly_everything_warns(verb, model):
    assert "abstained on 120 of 120" in run(verb, model, REVIEWS, "--min-confidence", 1).stderr
    assert not run(verb, model, REVIEWS, "--min-confidence", 0.5).stderr


def test_balanced_naive_bayes_has_scikit_learns_counts():
    texts, labels = noisy_topics(900, 9, 0)
    run(
        "train",
        write("a.jsonl", texts, labels := labels > 7),
        "-o",
        "model",
        "--class-weight",
        "balanced",
    )
    model = fastbow.load("model")
    weights = compute_sample_weight("balanced", labels)
    theirs = naive_bayes.MultinomialNB().fit(model.vectorizer_.transform(texts), labels, weights)
    np.testing.assert_allclose(model.classifier_.feature_count_, theirs.feature_count_)
    np.testing.assert_allclose(model.classifier_.class_log_prior_, np.log([0.5, 0.5]))


@pytest.mark.parametrize(
    "flags", ["--model svm", "--model logistic", "--model nbsvm -C 0.01", "--tune"]
)
def test_balanced_weights_find_more_of_a_small_class(flags):
    (texts, labels), recalls = noisy_topics(900, 9, 0), []
    write("a.jsonl", texts, labels > 7)
    texts, labels = noisy_topics(2000, 9, 1)
    for more in ([], ["--class-weight", "balanced"]):
        run("train", "a.jsonl", "-o", "model", *flags.split(), *more)
        recalls.append(fastbow.load("model").predict(texts)[labels > 7].mean())
    assert recalls[1] > recalls[0]


def test_pruning(topics):
    printed = run("train", topics[0], "-o", "model", "--max-size", 0.02).stdout
    assert re.search(
        r"Pruned from .* to 0\.0[12]\d MB. Held-out accuracy.* from 0\.\d+ to 0", printed
    )
    assert Path("model").stat().st_size <= 20_000


def test_multilabel_cutoffs_cover_a_label_that_only_a_held_out_text_has():
    texts, matrix = tagged(300, 0)
    labels = [[*map(str, np.flatnonzero(row)), f"only {at}"] for at, row in enumerate(matrix)]
    run("train", write("a.jsonl", texts, labels), "-o", "model")
    model = fastbow.load("model")
    assert len(model.calibration_.cutoffs) == len(model.classes_) > 300
    failed = run("predict", "model", "a.jsonl", "--min-confidence", 0.5, status=1)
    assert "does not abstain" in failed.stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--target-accuracy 0.9 --min-confidence 0.5",
        "--target-accuracy 0.9 --holdout 0",
        "--target-accuracy 95",
        "--model knn --class-weight balanced",
        "--model knn --max-size 1",
    ],
)
def test_options_that_do_not_go_together(flags):
    run("train", REVIEWS, "-o", "model", *flags.split(), status=2)


def test_ids_as_labels_get_a_hint_and_a_short_report(model):
    write("ids.jsonl", ["great"] * 4000, [f"id{number}" for number in range(4000)])
    result = run("evaluate", model, "ids.jsonl")
    assert "may be ids" in result.stderr
    assert len(result.stdout.splitlines()) < 100
    assert (
        json.loads(run("evaluate", model, "ids.jsonl", "--json").stdout)["confusion_matrix"] is None
    )
