"""Jobs on one machine give what the same estimators give in memory."""

import errno
import io
import json
import os
import signal
import subprocess
import sys

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow import (
    BernoulliNB,
    CountVectorizer,
    HashingVectorizer,
    TextClassifier,
    TfidfVectorizer,
    corpus,
    metrics,
)
from fastbow.corpus import chunks
from fastbow.jobs import predicting
from fastbow.jobs import shards as shard_folder
from fastbow.jobs.counting import counted
from fastbow.jobs.job import Job
from fastbow.jobs.spooled_examples import SURVEYOR, Needs, SpooledExamples
from fastbow.metrics.evaluation import bounded_sum, curves_of
from fastbow.training.split import Groups, Split
from sklearn.base import clone
from sklearn.feature_extraction import text
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tests.support import assert_close, assert_same_matrix, not_on_windows


@pytest.fixture
def columns(records):
    return [r["text"] for r in records], [r["label"] for r in records]


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(chunks, "_DOCUMENT_SIZE", 10**7)
    monkeypatch.setattr(predicting, "_MOST_ROWS", 50)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        TextClassifier(),
        TextClassifier(CountVectorizer(min_df=2, max_features=800), BernoulliNB()),
        TextClassifier(HashingVectorizer(alternate_sign=False, n_features=4096)),
        TextClassifier(TfidfVectorizer(), LinearSVC(random_state=0)),
        make_pipeline(text.CountVectorizer(), LinearSVC(random_state=0, C=0.01)),
    ],
    ids=["default", "pruned", "hashed", "svm", "pipeline"],
)
def test_train_predict_and_evaluate(model, files, columns, small_groups):
    (texts, labels), data = columns, corpus.read(files, id="id")
    ours, whole = corpus.train(data, model), clone(model).fit(texts, labels)
    np.testing.assert_allclose(ours.decision_function(texts), whole.decision_function(texts), 1e-12)
    table = corpus.predict(ours, data, top=2)
    assert table.column_names == ["id", "label", "score", "label_2", "score_2"]
    assert table["id"].to_pylist() == list(map(str, range(len(texts))))
    assert table["label"].to_pylist() == whole.predict(texts).tolist()
    assert corpus.evaluate(ours, data).pairs == metrics.evaluate(labels, whole.predict(texts)).pairs


def test_scores_mistakes_and_curves(files, columns, small_groups):
    texts, labels = columns
    model = TextClassifier(TfidfVectorizer()).fit(texts[::3], labels[::3])
    scores, data = model.confidences(texts), corpus.read(files)
    table, best = corpus.predict(model, data, top=2), np.sort(scores)
    assert_close(np.c_[table["score_2"], table["score"]], best[:, -2:])
    ours = corpus.evaluate(model, data)
    whole = metrics.evaluate(labels, model.predict(texts), texts, scores, classes=model.classes_)
    # The confidences are summed batch by batch, which rounds in another way.
    error = pytest.approx(whole.calibration_error, abs=1e-12)
    assert ours.to_dict() == whole.to_dict() | {"calibration_error": error}
    for label, (*_, area) in curves_of(whole).items():
        assert curves_of(ours)[label][2] == pytest.approx(area, abs=0.03)


def test_a_streams_curves_stay_small_and_keep_their_areas():
    random = np.random.default_rng(0)
    chances = random.random(60_000)
    truth, scores = random.random(len(chances)) < chances, np.c_[1 - chances, chances]
    total = None
    for rows in np.split(np.arange(len(truth)), 6):
        part = metrics.evaluate(truth[rows], chances[rows] > 0.5, scores=scores[rows])
        total = bounded_sum([part] if total is None else [total, part])
    precision, _, area = curves_of(total)[True]
    assert len(precision) <= 2048 + 1
    assert area == pytest.approx(average_precision_score(truth, chances), abs=0.005)
    assert total.accuracy == np.mean(truth == (chances > 0.5))


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"])
def test_shards_hold_scikit_learns_matrix(name, files, records, columns, tmp_path, small_groups):
    settings = {"ngram_range": (1, 2)} | ({} if "Hash" in name else {"max_features": 3000})
    vectorizer = getattr(fastbow, name)(**settings)
    shards = corpus.vectorize(corpus.read(files, id="id"), tmp_path, vectorizer)
    expected = getattr(text, name)(**settings).fit_transform(columns[0])
    parts = [sp.load_npz(path) for path in sorted(tmp_path.glob("part-*.npz"))]
    assert len(parts) == len(shards) == 9
    for matrix in (sp.vstack(parts), shards.matrix(), shards.vectorizer().transform(columns[0])):
        assert_same_matrix(matrix, expected)
    assert shards.records()["label"].to_pylist() == columns[1]
    assert shards.records()["id"].to_pylist() == [str(r["id"]) for r in records]


def test_a_fitted_vectorizer_is_applied_as_it_is(files, columns, tmp_path):
    fitted = TfidfVectorizer().fit(["import self"])
    shards = corpus.vectorize(corpus.read(files), tmp_path, fitted)
    assert_same_matrix(shards.matrix(), fitted.transform(columns[0]))
    with pytest.raises(ValueError, match="other settings"):
        corpus.vectorize(corpus.read(files), tmp_path, TfidfVectorizer().fit(["import os"]))


def test_a_folder_knows_its_fitted_vectorizer_under_an_older_fingerprint(files, tmp_path):
    fitted = TfidfVectorizer().fit(["import self"])
    shape = corpus.vectorize(corpus.read(files), tmp_path, fitted).shape
    manifest = json.loads((path := tmp_path / "manifest.json").read_text())
    path.write_text(json.dumps(manifest | {"settings": "0" * 64}))
    with pytest.raises(ValueError, match="other settings"):
        corpus.vectorize(corpus.read(files), tmp_path, TfidfVectorizer().fit(["import os"]))
    assert corpus.vectorize(corpus.read(files), tmp_path, fitted).shape == shape


def test_skipped_records_keep_rows_tied_to_their_records(tmp_path, small_groups):
    (path := tmp_path / "in.jsonl").write_text('{"text": "red"}\n{oops\n{"text": "fox"}\n' * 40)
    data = corpus.read(path, skip_bad=True)
    with pytest.warns(UserWarning, match="Skipped 40 bad records"):
        shards = corpus.vectorize(data, tmp_path / "out")
    assert shards.records()["record"].to_pylist()[:4] == [1, 3, 4, 6]
    model = TextClassifier().fit(["red", "fox"], [7, 8])
    assert corpus.predict(model, data)["label"].to_pylist() == [7, None, 8] * 40


KILLED = """
import os, signal, sys
from fastbow import corpus
left, fsync = iter(range(int(sys.argv[3]), -1, -1)), os.fsync
os.fsync = lambda file: fsync(file) if next(left) else os.kill(os.getpid(), signal.SIGKILL)
corpus.vectorize(corpus.read(sys.argv[1]), sys.argv[2])
"""


@not_on_windows("SIGKILL")
@pytest.mark.slow
@pytest.mark.parametrize("writes", [1, 7, 20], ids=["vectorizer", "shard", "manifest"])
def test_a_killed_job_resumes(writes, files, tmp_path):
    stopped, clean = tmp_path / "stopped", tmp_path / "clean"
    process = subprocess.run([sys.executable, "-c", KILLED, files, stopped, str(writes)])
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(ValueError, match="has not finished"):
        corpus.Shards(stopped)
    (stopped / "notes.txt").write_bytes(b"mine")
    finished = {path: path.stat().st_ino for path in stopped.glob("part-*")}
    # Two threads write the shards, so the kill may catch the other one at any step.
    assert len(finished) in {1: [0], 7: [1, 2, 3], 20: [9]}[writes]

    for folder in (stopped, clean):
        corpus.vectorize(corpus.read(files), folder)
    assert contents(stopped) == contents(clean) | {"notes.txt": b"mine"}
    assert finished == {path: path.stat().st_ino for path in finished}


def test_a_full_disk_leaves_no_part_of_a_shard(files, tmp_path, monkeypatch):
    def fill(_, file):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shard_folder, "write_matrix", fill)
        with pytest.raises(OSError, match=r"No space.*part-"):
            corpus.vectorize(corpus.read(files, label=False), tmp_path)
    assert sorted(contents(tmp_path)) == ["manifest.json", "vectorizer.fastbow"]
    assert len(corpus.vectorize(corpus.read(files, label=False), tmp_path)) == 9


def test_outputs_are_never_mixed(tmp_path):
    (path := tmp_path / "in.txt").write_text("red kite\n")
    corpus.vectorize(corpus.read(path), out := tmp_path / "out")
    before = contents(out)
    corpus.vectorize(corpus.read(path), out, TfidfVectorizer(n_jobs=1))
    with pytest.raises(ValueError, match="other settings"):
        corpus.vectorize(corpus.read(path), out, TfidfVectorizer(binary=True))
    path.write_text("red kits\n")
    os.utime(path, (1, 1))
    with pytest.raises(ValueError, match="changed input"):
        corpus.vectorize(corpus.read(path), out)
    assert contents(out) == before


@pytest.mark.parametrize("name", ["part-1.npz", "manifest.json", "vectorizer.fastbow"])
def test_the_files_of_others_are_left_alone(name, files, tmp_path):
    (tmp_path / name).write_text("[]")
    with pytest.raises(ValueError, match=name):
        corpus.vectorize(corpus.read(files), tmp_path)
    assert contents(tmp_path) == {name: b"[]"}


def test_damaged_output_is_named(files, tmp_path):
    shards = corpus.vectorize(corpus.read(files), tmp_path)
    (path := min(tmp_path.glob("part-*"))).write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        shards.matrix()
    assert corpus.vectorize(corpus.read(files), tmp_path).matrix().shape == shards.shape
    (tmp_path / "manifest.json").write_text(json.dumps({"fastbow_shards": 2}))
    with pytest.raises(ValueError, match="newer fastbow"):
        corpus.Shards(tmp_path)


def test_the_cap_on_the_vocabulary(files, columns, tmp_path, small_groups):
    data, terms = corpus.read(files), len(CountVectorizer().fit(columns[0]).vocabulary_)
    with pytest.raises(ValueError, match=r"cap of .* Hash"):
        corpus.vectorize(data, tmp_path, TfidfVectorizer(min_df=5), max_terms=terms - 1)
    with pytest.raises(ValueError, match="cap of"):
        corpus.train(data, TextClassifier(CountVectorizer()), max_terms=terms - 1)
    assert corpus.vectorize(data, tmp_path, max_terms=terms).shape[1] == terms


def split(path, share):
    """The texts and labels of the two sides and of the sample, and the number of copies."""
    job, describe = Job(corpus.read(path), None, None, False), Needs(True, True, False).describe
    with counted(job, chunks.chunk_groups, describe, CountVectorizer(), 10**6, SURVEYOR) as read:
        examples, groups = SpooledExamples(read, None), Groups.of(read.survey)
        chosen = Split.of(read.survey, groups, share)
        sides = [
            list(examples.chosen(side)._job(None).parts(None))
            for side in (chosen.is_training, chosen.is_held_out)
        ]
        found = [
            (chunks.texts_of(parts), chunks.joined_labels(p.labels for p in parts))
            for parts in sides
        ]
        return (
            *found,
            examples.chosen(chosen.is_sampled).distinct(None),
            groups.copies << read.survey.skipped_bits,
        )


def word(number):
    return "".join(np.random.default_rng(number).choice(list("abcdefghijklmnop"), 12))


def test_a_share_of_each_class_is_held_out(tmp_path):
    labels = np.random.default_rng(0).choice(["a", "b", "c"], 500, p=[0.8, 0.19, 0.01]).tolist()
    rows = "".join(f"{word(at)},{label}\n" for at, label in enumerate(labels))
    (path := tmp_path / "in.csv").write_text(f"text,label\n{rows}")
    (rest, _), (held, held_labels), (sample, _), copies = split(path, 0.25)
    assert sorted(rest.to_pylist() + held.to_pylist()) == sorted(map(word, range(500)))
    assert len(held) == 125
    assert all(abs(held_labels.count(c) - labels.count(c) / 4) < 1 for c in "abc")
    assert (sorted(sample), copies) == (sorted(held.to_pylist()), 0)


@pytest.mark.parametrize("is_large", [False, True])
def test_copies_stay_on_one_side_however_the_files_are_cut(is_large, tmp_path, monkeypatch):
    if is_large:
        for name, limit in {
            "_MOST_SIGNATURES": 100,
            "_MOST_KEYS": 500,
            "_SAMPLE_TEXTS": 50,
        }.items():
            monkeypatch.setattr(f"fastbow.training.split.{name}", limit)
        monkeypatch.setattr("fastbow.training.split._FEWEST_SAMPLE_TEXTS", 10)
    random = np.random.default_rng(0)
    numbers, labels = random.integers(0, 1500, 3000), random.choice(["a", "b"], 3000)
    rows = [f"{word(number)},{label}\n" for number, label in zip(numbers, labels, strict=True)]
    found = []
    for count in (1, 7):
        (folder := tmp_path / str(count)).mkdir()
        for at in range(count):
            (folder / f"{at}.csv").write_text("".join(["text,label\n", *rows[at::count]]))
        *both, sample, counted_copies = split(f"{folder}/*.csv", 0.2)
        rest, held = (set(texts.to_pylist()) for texts, _ in both)
        assert not rest & held
        assert len(held) / len(set(numbers)) == pytest.approx(0.2, abs=0.03)
        assert set(sample[0]) < held if is_large else set(sample[0]) == held
        copies = len(numbers) - len(set(numbers))
        assert counted_copies == pytest.approx(copies, rel=0.3 * is_large)
        found.append((held, sample, counted_copies))
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("blank.csv", "text,label\nred,a\ngrey,\n"),
        ("short.csv", "text,label\nred,a\ngrey\n"),
        ("null.jsonl", '{"text": "red", "label": 1}\n{"text": "grey", "label": null}\n'),
        ("odd.jsonl", '{"text": "red", "label": 1}\n{"text": "grey", "label": {}}\n'),
        ("some.txt", "__label__a red\ngrey\n"),
    ],
)
def test_predict_reads_no_labels(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    model, data = TextClassifier().fit(["red", "grey"], ["r", "g"]), corpus.read(tmp_path / name)
    assert corpus.predict(model, data)["label"].to_pylist() == ["r", "g"]
    with pytest.raises(ValueError, match=r"line [23]"):
        data.labels()


def test_vectorize_needs_labels_only_if_their_column_is_named(tmp_path):
    (path := tmp_path / "in.csv").write_text("text,label\nred,a\ngrey,\n")
    shards = corpus.vectorize(data := corpus.read(path), tmp_path / "out")
    assert (shards.shape, shards.records()["label"].to_pylist()) == ((2, 2), ["a", ""])
    with pytest.raises(ValueError, match="has no label"):
        data.labels()
    with pytest.raises(ValueError, match="has no label"):
        corpus.vectorize(corpus.read(path, label="label"), tmp_path / "named")


def test_progress(files, records, capsys):
    corpus.train(corpus.read(files), progress=True)
    last = capsys.readouterr().err.split("\r")[-1]
    assert all(part in last for part in ("100%", "left", f"{len(records):,} documents", "MB/s"))


def test_a_list_of_texts_is_not_taken_for_paths():
    with pytest.raises(ValueError, match=r"corpus\.read"):
        corpus.train(["red kite"])


def test_a_second_job_on_the_folder_is_refused(files, tmp_path, monkeypatch):
    data, save, refusals = corpus.read(files), shard_folder.write_matrix, []

    def save_while_another_starts(*given, **named):
        for vectorizer in (None, HashingVectorizer()):
            with pytest.raises(ValueError, match="Another job is writing") as refusal:
                corpus.vectorize(data, tmp_path, vectorizer)
            refusals.append(refusal)
        save(*given, **named)

    monkeypatch.setattr(shard_folder, "write_matrix", save_while_another_starts)
    shards = corpus.vectorize(data, tmp_path)
    assert len(refusals) == 2 * len(shards)
    assert not list(tmp_path.glob(".*"))
    assert corpus.vectorize(data, tmp_path).shape == shards.shape


@not_on_windows("flock")
def test_a_folder_that_cannot_be_locked_draws_a_warning(files, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.warns(UserWarning, match="cannot be locked"):
        assert len(corpus.vectorize(corpus.read(files), tmp_path)) == 9


def test_short_writes_to_standard_output_are_completed(tmp_path, monkeypatch):
    class Trickle(io.BytesIO):
        def write(self, data):
            return super().write(data[:7])

    (path := tmp_path / "in.txt").write_text("red\ngrey\n" * 20)
    model, data = TextClassifier().fit(["red", "grey"], ["r", "g"]), corpus.read(path)
    corpus.predict(model, data, tmp_path / "out.csv")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Trickle()))
    corpus.predict(model, data, "-")
    assert sys.stdout.buffer.getvalue() == (tmp_path / "out.csv").read_bytes()
