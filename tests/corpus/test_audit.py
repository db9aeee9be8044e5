"""`corpus.audit`, on made-up texts whose true classes are known."""

import csv
import string
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastbow import corpus
from fastbow.training import label_noise
from scipy.special import softmax

from tests import corpora

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CLASSES = ("ant", "bee", "cat")


def made_up(count=300, letters=string.ascii_lowercase, length=6, gap=" ", classes=CLASSES):
    """Texts, their classes, and each class's own words. Half of a text's words are common ones."""
    random = np.random.default_rng(1)
    words = ["".join(w) for w in random.choice(list(letters), (12 * (len(classes) + 1), length))]
    own = {name: words[12 * at : 12 * at + 12] for at, name in enumerate(classes)}
    labels = [classes[at % len(classes)] for at in range(count)]
    texts = [
        gap.join(random.permutation([*random.choice(own[c], 4), *random.choice(words[-12:], 4)]))
        for c in labels
    ]
    return texts, labels, own


def changed(labels, rows):
    names = sorted(set(labels))
    following = dict(zip(names, [*names[1:], names[0]], strict=True))
    return [following[label] if row in rows else label for row, label in enumerate(labels)]


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.mark.parametrize("classes", [CLASSES, (False, True), tuple(range(10))])
def test_changed_labels_come_first_with_their_class_and_its_words(classes):
    texts, labels, own = made_up(classes=classes)
    given = changed(labels, wrong := set(range(5, 300, 23)))
    found = corpus.audit(texts, labels=given)
    assert found.suspects.column_names == ["record", "label", "suggested", "score", "words", "text"]
    rows = found.suspects.to_pylist()
    assert len(rows) == 20
    assert {row["record"] - 1 for row in rows[: len(wrong)]} == wrong
    for row in rows[: len(wrong)]:
        at = row["record"] - 1
        assert (row["label"], row["suggested"], row["text"]) == (given[at], labels[at], texts[at])
        assert row["words"].split(", ")[0] in own[labels[at]]
        assert set(row["words"].split(", ")) <= set(texts[at].split())
    scores = [row["score"] for row in rows]
    assert scores == sorted(scores, reverse=True)
    assert scores[len(wrong) - 1] > 0.5 > scores[-1]
    assert abs(found.wrong - len(wrong)) <= 1
    assert found.interval[0] < len(wrong) < found.interval[1]
    confused = Counter((labels[at], given[at]) for at in wrong)
    assert {(best, label): n for label, best, n in found.confusions} == confused


@pytest.mark.parametrize(
    ("letters", "length", "gap"),
    [
        ([chr(0x4E00 + at) for at in range(200)], 2, ""),
        ([c + m for c in "कखगचजटडतदनपबमयरलवस" for m in "ािीुे"], 3, " "),
        ("абвгдежзиклмнопрстуф", 6, " "),
    ],
)
def test_any_script(letters, length, gap):
    texts, labels, own = made_up(letters=letters, length=length, gap=gap)
    rows = corpus.audit(texts, labels=changed(labels, {7, 80}), top=2).suspects.to_pylist()
    assert {row["record"] for row in rows} == {8, 81}
    for row in rows:
        words = row["words"].split(", ")
        assert all(word in (row["text"].split() if gap else row["text"]) for word in words)
        assert any(word in whole for word in words for whole in own[row["suggested"]])


def test_copies_do_not_vouch_for_each_other_however_many_they_are():
    texts, labels, _ = made_up()
    twins = [f"{texts[0]} quartz zebra {n}" for n in range(200)]
    found = corpus.audit(texts + twins, labels=labels + ["bee"] * 200, top=200)
    assert set(found.suspects["record"].to_pylist()) == set(range(301, 501))
    assert set(found.suspects["suggested"].to_pylist()) == {"ant"}
    assert len(found.copies) == 0


def test_copies_with_different_labels_are_listed():
    texts, labels, _ = made_up()
    more = [texts[4].upper() + "!", texts[0], texts[2], texts[0] + " 17", "", " "]
    found = corpus.audit(texts + more, labels=[*labels, "cat", "bee", "cat", "ant", "ant", "bee"])
    listed = [(row["group"], row["record"], row["label"]) for row in found.copies.to_pylist()]
    assert listed == [
        (1, 1, "ant"),
        (1, 302, "bee"),
        (1, 304, "ant"),
        (2, 5, "bee"),
        (2, 301, "cat"),
    ]
    assert set(found.suspects["record"][:2].to_pylist()) == {301, 302}
    assert "5 records in 2 groups" in repr(found)
    assert "1, 302, 304" in repr(found)


def test_what_cannot_be_judged_comes_last_and_is_named():
    texts, labels, _ = made_up()
    texts[:3] = "", None, "ÿÿÿÿ"
    labels[3:6] = "Ant", "bea", "bea"
    found = corpus.audit(texts, labels=labels, top=10**9)
    rows = found.suspects.to_pylist()
    assert (found.records, found.checked, len(rows)) == (300, 294, 300)
    assert [row["record"] for row in rows[-6:]] == [1, 2, 3, 4, 5, 6]
    assert {(row["suggested"], row["score"], row["words"]) for row in rows[-6:]} == {
        (None, None, "")
    }
    assert found.small_classes == {"Ant": 1, "bea": 2}
    assert "'Ant', 'bea'" in repr(found)
    assert "3 records with no term" in repr(found)


def test_every_kind_of_data_and_any_order_or_threads_give_one_result(tmp_path, monkeypatch):
    texts, labels, _ = made_up()
    table = {"text": texts, "label": (labels := changed(labels, {3, 50, 51}))}
    expected = corpus.audit(texts, labels=labels, top=300).suspects.to_pylist()
    path = write(tmp_path / "a.csv", [("text", "label"), *zip(texts, labels, strict=True)])
    renamed = {"body": texts, "kind": labels}
    for data, options in [
        *((make(table), {}) for make in (dict, pd.DataFrame, pl.DataFrame, pa.table)),
        (pd.DataFrame(renamed), {"labels": "kind", "text_columns": "body"}),
        (pd.Series(texts, range(300, 0, -1)), {"labels": pd.Categorical(labels)}),
        (iter(texts), {"labels": np.array(labels)}),
        (texts, {"labels": [[label] for label in labels]}),
        (corpus.read(path), {}),
        (corpus.read(path, label_separator="|"), {}),
    ]:
        assert corpus.audit(data, top=300, **options).suspects.to_pylist() == expected
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    backwards = corpus.audit(texts[::-1], labels=labels[::-1], top=300).suspects.to_pylist()
    assert {301 - row["record"]: row["score"] for row in backwards} == {
        row["record"]: row["score"] for row in expected
    }


@pytest.mark.slow
def test_a_dask_bag():
    bag = pytest.importorskip("dask.bag")
    texts, labels, _ = made_up()
    data, given = (bag.from_sequence(c, npartitions=3) for c in (texts, changed(labels, {250})))
    assert corpus.audit(data, labels=given, top=1).suspects["record"].to_pylist() == [251]


def test_records_count_skipped_ones_and_go_through_all_files(tmp_path, capsys):
    texts, labels, _ = made_up()
    rows = list(zip(texts, changed(labels, {250}), strict=True))
    write(tmp_path / "a.csv", [("text", "label"), ("too", "many", "cells"), *rows[:200]])
    write(tmp_path / "b.csv", [("text", "label"), ("unlabelled", " "), *rows[200:]])
    data = corpus.read(tmp_path / "?.csv", skip_bad=True)
    with pytest.warns(UserWarning, match="Skipped 1|Left out 1"):
        found = corpus.audit(data, tmp_path / "out.parquet", top=1, progress=True)
    (row,) = found.suspects.to_pylist()
    assert (row["record"], row["record_in_file"], row["text"]) == (253, 52, texts[250])
    assert row["file"].endswith("b.csv")
    assert pd.read_parquet(tmp_path / "out.parquet").record.tolist() == [253]
    assert " steps" in capsys.readouterr().err


TEXTS, LABELS, _ = made_up(60)
UNRELATED = [chr(0x4E00 + at) * 9 for at in range(60)]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TEXTS[:19], {"labels": LABELS[:19]}, "too few texts to audit: 19"),
        (TEXTS[:6] * 10, {"labels": LABELS}, "too few texts to audit: 6, apart from copies"),
        (TEXTS, {"labels": ["ant"] * 60}, "Every label is 'ant'"),
        (TEXTS, {"labels": ["ant"] * 58 + ["bee"] * 2}, "1 of 2 classes had 3 or more"),
        (TEXTS, {"labels": range(60)}, "0 of 60 classes"),
        (UNRELATED, {"labels": LABELS}, "share a word"),
        (TEXTS, {"labels": [["ant", "bee"], *([c] for c in LABELS[1:])]}, "one label for each"),
        (TEXTS, {"labels": [*LABELS[1:], None]}, "row 59 is missing"),
        (TEXTS, {"labels": [*LABELS[1:], " "]}, "row 59 is blank"),
        (TEXTS, {"labels": LABELS[1:]}, "60 texts but 59 labels"),
        (TEXTS, {"labels": LABELS, "top": 0}, "top must be"),
        (TEXTS, {}, "needs labels"),
        (TEXTS, {"output": LABELS}, "by name"),
        (set(TEXTS), {"labels": LABELS}, "set"),
        ([], {"labels": []}, "no labels"),
        ({"text": TEXTS}, {}, "no column 'label'"),
        ("reviews.csv", {}, "corpus.read"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        corpus.audit(data, **options)


@pytest.mark.parametrize("seed", range(20))
def test_small_and_meaningless_data_gives_numbers(seed):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(count := 20 + seed) % (2 + seed % 4))
    found = corpus.audit(TEXTS[:count], labels=labels, top=count)
    assert 0 <= found.interval[0] <= found.wrong <= found.interval[1] <= count
    assert all(0 <= score <= 1 for score in found.suspects["score"].to_pylist())


@pytest.mark.parametrize("has_pattern", [False, True])
@pytest.mark.parametrize("rate", [0, 0.02, 0.05, 0.1, 0.2])
@pytest.mark.parametrize("classes", [2, 6])
def test_the_estimate_tells_wrong_labels_from_a_models_mistakes(classes, rate, has_pattern):
    random = np.random.default_rng(classes)
    scores = random.normal(0, 4, (8000, classes))
    truth = (softmax(scores, axis=1).cumsum(axis=1) < random.random((8000, 1))).sum(axis=1)
    assert (truth != scores.argmax(axis=1)).mean() > 0.08
    moves = (random.random(8000) < rate) * (has_pattern or random.integers(1, classes, 8000))
    found = label_noise.wrong_share(scores, (truth + moves) % classes)
    assert found.rate == pytest.approx(rate, abs=0.005 + rate / 7)
    assert found.interval[0] < found.rate < found.interval[1] < found.rate + 0.04


@pytest.mark.parametrize("classes", [2, 4])
def test_errors_that_run_one_way_are_counted(classes):
    random = np.random.default_rng(classes)
    scores = random.normal(0, 4, (8000, classes))
    scores[:, 0] -= 6
    truth = (softmax(scores, axis=1).cumsum(axis=1) < random.random((8000, 1))).sum(axis=1)
    is_missed = (truth == 0) & (random.random(8000) < 0.3)
    found = label_noise.wrong_share(scores, truth + is_missed)
    assert found.rate == pytest.approx(is_missed.mean(), rel=0.35)
    assert found.by_class[0] > 0.2 > 0.02 > found.by_class[1:].max()


def test_missed_spam_is_counted_and_comes_first():
    random = np.random.default_rng(0)
    is_spam = random.random(3000) < 0.15
    own = (random.random((3000, 10)) < 0.6) * np.where(is_spam, 400, 200)[:, np.newaxis]
    texts = [" ".join(f"w{at}x" for at in row) for row in random.integers(0, 200, own.shape) + own]
    is_missed = is_spam & (random.random(3000) < 0.4)
    found = corpus.audit(texts, labels=is_spam & ~is_missed, top=50)
    assert found.wrong == pytest.approx(is_missed.sum(), rel=0.3)
    assert is_missed[found.suspects["record"].to_numpy() - 1].all()


def test_a_few_texts_make_no_score_certain():
    given = np.arange(24) % 2
    scores = np.eye(2)[given] * np.linspace(1, 2, 24)[:, np.newaxis]
    given[12] = 1
    assert 0 < label_noise.doubts([scores], given, np.arange(24))[12] < np.log(100)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("banking77", 0.91), ("ag_news_7600", 0.7)])
def test_real_corpora(name, least):
    texts, labels = corpora.load(name).texts(), corpora.load(name).labels()
    names, truth = np.unique(labels, return_inverse=True)
    random = np.random.default_rng(7)
    rows = random.choice(len(truth), len(truth) // 20, replace=False)
    truth[rows] += random.integers(1, len(names), len(rows))
    found = corpus.audit(texts, labels=names[truth % len(names)], top=len(rows))
    assert np.isin(found.suspects["record"].to_numpy() - 1, rows).mean() >= least
    assert found.wrong == pytest.approx(len(rows), rel=0.3)
