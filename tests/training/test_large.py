"""A search on a sample, and blends that are fitted member by member on a spool."""

import fastbow
import numpy as np
import pytest
from fastbow import (
    NBSVM,
    ComplementNB,
    LinearSVC,
    LogisticRegression,
    MultinomialNB,
    TextClassifier,
    TfidfVectorizer,
    corpus,
)
from fastbow.classifiers.blend import LinearBlend
from fastbow.jobs import executor, fitting, spooled_texts
from fastbow.jobs import training as training_job
from fastbow.jobs.job import Job
from fastbow.training import path
from fastbow.training.split import Groups
from fastbow.vectorizers.union import UnionVectorizer, parts_of
from sklearn.base import clone
from sklearn.utils.class_weight import compute_sample_weight

from tests.cli.support import run
from tests.cli.test_confidence import write
from tests.clusters import cluster
from tests.support import not_on_windows
from tests.training.test_held_out import in_a_new_folder, trained  # noqa: F401


def topics(count, classes=3, seed=0):
    """Each class prefers a few of 300 words."""
    words = ["".join(w) for w in np.random.default_rng(0).choice(list("abcdefghijkl"), (300, 5))]
    random = np.random.default_rng(seed)
    numbers = random.integers(classes, size=count)
    own = numbers[:, np.newaxis] * 20 + random.integers(20, size=(count, 12))
    places = np.where(random.random(own.shape) < 0.25, own, random.integers(300, size=own.shape))
    return [" ".join(words[at] for at in row) for row in places], [f"c{n}" for n in numbers]


@pytest.fixture
def samples(monkeypatch):
    """A corpus is large from 300 texts. This gives what each search saw."""
    seen, searched = [], path.searched
    monkeypatch.setattr(spooled_texts, "_MOST_TEXTS", 300)
    monkeypatch.setattr(path, "searched", lambda *a, **k: seen.append(a[0]) or searched(*a, **k))
    return seen


def blends():
    svm = LinearSVC(tol=1e-6, random_state=0)
    words, pairs = TfidfVectorizer(min_df=2), TfidfVectorizer(ngram_range=(1, 2), binary=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), sublinear_tf=True)
    members = [(1, MultinomialNB(), 0.5), (0, svm, 2.0), (0, ComplementNB(), 0.1)]
    yield 3, UnionVectorizer([("a", words), ("b", letters)]), LinearBlend(members)
    yield 2, UnionVectorizer([("a", pairs), ("b", letters)], ["a"]), LinearBlend(members)
    yield 2, UnionVectorizer([("a", pairs)], ["a"]), svm
    yield 3, fastbow.HashingVectorizer(n_features=512, alternate_sign=False), LinearBlend(members)
    for classes, classifier in (
        (3, svm),
        (3, MultinomialNB()),
        (None, svm),
        (None, ComplementNB()),
    ):
        yield classes, UnionVectorizer([("a", words), ("b", letters)]), classifier
    yield None, words, LinearBlend(members)
    yield None, UnionVectorizer([("a", words), ("b", letters)]), LinearBlend(members)
    yield 3, pairs, LinearBlend([(0, NBSVM(tol=1e-6, random_state=0), 1.0), (0, svm, 0.5)])


@pytest.mark.parametrize(("classes", "vectorizer", "classifier"), list(blends()))
def test_a_blend_from_the_spool_is_the_blend_in_memory(
    classes, vectorizer, classifier, monkeypatch
):
    texts, labels = topics(400, classes) if classes else with_lists(400)
    new = topics(50, seed=1)[0]
    expected = TextClassifier(vectorizer, classifier).fit(texts, labels)
    monkeypatch.setattr(training_job, "listed", None)
    monkeypatch.setattr(fitting, "joined_labels", lambda _: pytest.fail("It is in memory."))
    data = corpus.read(write("data.jsonl", texts, labels))
    fastbow.save(corpus.train(data, clone(expected), matrix_memory=0), "model")
    model = fastbow.load("model")
    assert model.decision_function(new) == pytest.approx(expected.decision_function(new), abs=1e-3)
    assert getattr(model, "words_", [])[:3] == getattr(expected, "words_", [])[:3]
    assert hasattr(model, "calibration_")


@pytest.mark.parametrize("megabytes", [0, 100])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_balanced_blend_weights_the_rows_of_every_member(classes, megabytes):
    texts, labels = topics(400, 8)
    labels = [min(label, f"c{classes - 1}") for label in labels]
    members = [(0, kind(), 0.5) for kind in (LinearSVC, NBSVM, LogisticRegression, ComplementNB)]
    model = TextClassifier(TfidfVectorizer(), LinearBlend(members))
    expected = clone(model).fit(texts, labels, compute_sample_weight("balanced", labels))
    job = Job(corpus.read(write("data.jsonl", texts, labels)), None, None, False)
    found = training_job.train_by_plan(job, path.Plan(model, is_balanced=True), 10**6, megabytes)
    scores = found.model.decision_function(texts)
    assert scores == pytest.approx(expected.decision_function(texts), abs=1e-3)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
def test_each_label_of_a_blend_has_each_member_on_its_own_block():
    texts, labels = with_lists(200)
    labels = [["all", *each] for each in labels]
    parts = {"a": TfidfVectorizer(), "b": TfidfVectorizer(analyzer="char")}
    blend = LinearBlend([(0, LinearSVC(), 2.0), (1, LinearSVC(), 0.5)])
    model = TextClassifier(UnionVectorizer(list(parts.items())), blend)
    alone = (TextClassifier(part, LinearSVC()).fit(texts, labels) for part in parts.values())
    first, second = (each.decision_function(texts)[:, 1:] for each in alone)
    data = corpus.read(write("data.jsonl", texts, labels))
    for found in (corpus.train(data, model, holdout=0, matrix_memory=0), model.fit(texts, labels)):
        scores = found.decision_function(texts)[:, 1:]
        assert scores == pytest.approx(2 * first + second / 2, abs=1e-3)
        assert all("all" in each for each in found.predict(texts))


@pytest.mark.parametrize("classifier", [LinearSVC(), LinearBlend([(0, LinearSVC(), 1.0)])])
def test_a_fit_that_fails_closes_its_spools_at_once(classifier, monkeypatch):
    """Left to the garbage collector, a cluster's spool would outlive its client."""
    spools, make = [], executor.Spool
    monkeypatch.setattr(executor, "Spool", lambda at: spools.append(make(at)) or spools[-1])
    monkeypatch.setattr(spooled_texts, "fitted_on_counts", lambda *_: 1 / 0)
    model = TextClassifier(UnionVectorizer([("a", TfidfVectorizer())]), classifier)
    with pytest.raises(ZeroDivisionError) as caught:
        corpus.train(corpus.read(write("data.jsonl", *topics(50))), model, matrix_memory=0)
    assert caught.traceback
    assert {spool._file.closed for spool in spools} == {True}


def test_the_sample_depends_on_the_texts_alone(samples):
    texts, labels = topics(1500)
    rare, template = topics(5, seed=2)[0], "your order {} has been shipped to you"
    texts += [*rare, *["thanks"] * 400, *map(template.format, range(20))]
    labels += ["rare"] * 5 + ["c0"] * 400 + ["c1"] * 20
    model, printed = trained(texts, labels, "--tune")
    order = np.argsort(labels, kind="stable").tolist()
    for at in range(3):
        rows = order[at * 700 : (at + 1) * 700]
        write(f"part{at}.jsonl", [texts[row] for row in rows], [labels[row] for row in rows])
    run("train", "part*.jsonl", "-o", "other", "--tune")
    first, second = samples
    assert (first.texts, first.labels) == (second.texts, second.labels)
    assert 300 <= len(set(first.texts)) == len(first.texts) < 320
    assert first.labels.count("rare") == 4
    assert model.classes_.tolist() == ["c0", "c1", "c2", "rare"]
    assert f"of a sample of {len(first.texts)}" in printed

    survey = path.ListedExamples.of(texts, labels, labels, path.signatures(texts)).survey
    split = path.Split.of(survey, Groups.of(survey), 0.2)
    assert split.is_training(first.survey.signatures[:, 0]).all()


def test_long_texts_are_few_and_cut_for_the_search(samples, monkeypatch):
    limits = {"_MOST_BYTES_OF_SHORT_TEXTS": 5000, "_FEWEST_TEXTS": 100, "_LONGEST_TEXT": 50}
    for name, value in limits.items():
        monkeypatch.setattr(spooled_texts, name, value)
    trained(*topics(290), "--tune")
    assert 100 <= len(samples[0].texts) < 110
    assert set(map(len, samples[0].texts)) == {50}


@pytest.mark.parametrize("flags", ["", "--hash 4096", "--class-weight balanced", "--min-df 30"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_winner_is_fitted_and_calibrated_for_all_the_texts(flags, classes, samples):
    (texts, labels), (new, truth) = topics(2000, classes), topics(2000, classes, 1)
    model, _ = trained(texts, labels, "--tune", "--html", "page.html", *flags.split())
    accuracy = model.score(new, truth)
    assert accuracy > clone(model).fit(texts, labels).score(new, truth) - 0.01
    assert model.predict_proba(new).max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert model.calibration_.texts == pytest.approx(400, abs=5)
    if "--hash" in flags:
        assert model.vectorizer_.n_features == 4096
    else:
        assert {v.min_df for v in parts_of(model.vectorizer_)} == {30 if "30" in flags else 2}


@pytest.mark.parametrize("flags", ["", "--hash 4096"])
def test_a_goal_and_a_size_are_met(flags, samples):
    goals = "--target-accuracy", 0.95, "--max-size", 0.03
    model, _ = trained(*topics(3000), "--tune", *goals, *flags.split())
    new, truth = topics(2000, seed=1)
    pairs = [(a, b) for a, b in zip(model.predict(new), truth, strict=True) if a is not None]
    assert len(pairs) > 500
    assert np.mean([a == b for a, b in pairs]) > 0.94
    assert model.pruning_["megabytes"] <= 0.03


def test_many_copies_of_one_text_for_each_class_are_tuned(samples):
    model, _ = trained(["plum", "lime"] * 500, ["a", "b"] * 500, "--tune")
    assert model.predict(["lime", "plum"]).tolist() == ["b", "a"]


def with_lists(count, seed=0):
    (first, a), (second, b) = topics(count, seed=seed), topics(count, seed=seed + 10)
    texts = [f"{x} {y}" for x, y in zip(first, second, strict=True)]
    return texts, [sorted({x, y}) for x, y in zip(a, b, strict=True)]


def test_a_rare_one_of_several_labels_is_in_the_sample(samples):
    (texts, labels), (new, truth) = with_lists(1500), with_lists(300, 1)
    labels[:6] = [["rare"]] * 6
    model, printed = trained(texts, labels, "--tune", "--holdout", 0)
    assert samples[0].labels.count(["rare"]) == 6
    assert "not calibrated" in printed
    assert model.score(new, truth) == pytest.approx(
        clone(model).fit(texts, labels).score(new, truth), abs=0.03
    )


def test_the_advice_on_too_many_terms_works(samples):
    data = write("data.jsonl", *topics(1200))
    failed = run("train", data, "-o", "model", "--tune", "--max-terms", 100, status=1)
    assert "--hash" in failed.stderr
    run("train", data, "-o", "model", "--tune", "--max-terms", 100, "--hash", 4096)
    assert fastbow.load("model").score(*topics(300, seed=1)) > 0.7


@pytest.mark.slow
@not_on_windows("process groups, to stop the cluster")
def test_a_cluster_tunes_as_one_machine_does(samples, tmp_path):
    with cluster(tmp_path) as client:
        for texts, labels in (topics(1500), topics(1500, 2), with_lists(1500), topics(200)):
            for at in range(3):
                write(f"part{at}.jsonl", texts[at::3], labels[at::3])
            command = "train", tmp_path / "part*.jsonl", "--tune", "-o"
            run(*command, "here")
            run(*command, "there", "--scheduler", client.scheduler.address)
            assert samples[-1].texts == samples[-2].texts
            here, there = (fastbow.load(name).confidences(texts) for name in ("here", "there"))
            assert np.abs(here - there).mean() < 0.02
