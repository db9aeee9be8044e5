"""Extreme input under a cap on memory and time. It may be refused, but must not end the process."""

import json
import sys

import pytest

from benches.case import load
from benches.processes import timed
from tests import corpora

GIGABYTES, SECONDS = 8, 300
# The demo's run is a quick one.
SIZE = 10**9 if corpora.FOLDER else 10**7

SCRIPT = f"""
import random, resource, signal, sys
from fastbow import *
resource.setrlimit(resource.RLIMIT_AS, ({GIGABYTES} << 30,) * 2)
signal.alarm({SECONDS})
def words(size):
    chance = random.Random(0)
    return "".join(f"w{{chance.randrange(50_000):04x}} " for _ in range(size // 6))
try:
    rows = eval(sys.argv[1])
    print(f"{{rows.shape[0]:,}} by {{rows.shape[1]:,}}, {{rows.nnz:,}} stored")
except (MemoryError, ValueError) as error:
    print(repr(error))
"""
LONG, EMPTY = f"[words(10**6) * {SIZE // 10**6}]", f"[''] * {SIZE // 100}"
WIDE = "n_features=2**31 - 1"
TRIALS = {
    "a 1 GB document": f"TfidfVectorizer().fit_transform({LONG})",
    "the same, hashed 1-2-grams": f"HashingVectorizer(ngram_range=(1, 2)).transform({LONG})",
    "a 1 GB document that is not ASCII": (
        f"TfidfVectorizer().fit_transform(['ёлка ' * {SIZE // 9}])"
    ),
    "a 100 MB token": f"TfidfVectorizer().fit_transform(['a' * {SIZE // 10}] * 2)",
    "the same, as characters": (
        f"CountVectorizer(analyzer='char_wb').fit_transform(['a' * {SIZE // 10}])"
    ),
    "ten million empty documents": f"TfidfVectorizer().fit_transform({EMPTY} + ['aa'])",
    "the same, hashed": f"HashingVectorizer().transform({EMPTY})",
    "1-1000-grams of 5,000 words": (
        "CountVectorizer(ngram_range=(1, 1000)).fit_transform([words(30_000)])"
    ),
    "the same, hashed 1-1000-grams": (
        "HashingVectorizer(ngram_range=(1, 1000)).transform([words(30_000)])"
    ),
    "1-1000-grams of a million words": (
        f"CountVectorizer(ngram_range=(1, 1000)).fit_transform([words({SIZE // 166})])"
    ),
    "2**31 - 1 hashed columns": f"HashingVectorizer({WIDE}).transform([words(10**5)] * 99)",
    "the same, searched": f"top_k(HashingVectorizer({WIDE}).transform([words(10**5)] * 99))",
    "the same, with idf": (
        f"TfidfTransformer().fit_transform(HashingVectorizer({WIDE}).transform(['aa']))"
    ),
    "the same, with Naive Bayes": (
        f"TextClassifier(HashingVectorizer({WIDE}, alternate_sign=False)).fit(['aa', 'bb'], [0, 1])"
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", TRIALS)
def test_extreme_input(name, note):
    run = timed(sys.executable, "-c", SCRIPT, TRIALS[name])
    assert run.output
    note(f"{name}: {run.seconds:.1f} s, {run.megabytes:.0f} MB, {run.output.strip()}")


def test_a_partition_of_more_text_than_arrows_narrow_offsets_reach():
    from fastbow.jobs.dask_executor import Partition

    texts = ["a" * (SIZE // 1000)] * 2200
    assert sum(len(chunk.texts) for chunk in Partition(0, texts).chunks()) == len(texts)


@pytest.mark.parametrize(("classes", "as_lists"), [(2000, False), (320, False), (320, True)])
def test_many_classes(classes, as_lists, note, tmp_path):
    texts, data, model = (
        load("tweets_emoji").texts()[:10_000],
        tmp_path / "in.jsonl",
        tmp_path / "model",
    )
    labels = (
        [f"c{row % classes}"] if as_lists else f"c{row % classes}" for row in range(len(texts))
    )
    records = ({"text": text, "label": label} for text, label in zip(texts, labels, strict=True))
    data.write_text("\n".join(map(json.dumps, records)))
    run = timed(sys.executable, "-m", "fastbow", "train", str(data), "-o", str(model))
    size, kind = model.stat().st_size / 1e6, "labels as lists" if as_lists else "classes"
    note(
        f"train, {classes} {kind}: {run.seconds:.1f} s, {run.megabytes:.0f} MB, file {size:.1f} MB"
    )
