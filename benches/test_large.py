"""Jobs on 200 MB and 2 GB of text, as whole processes. They need 8 GB of disk."""

import math
import shutil
import sys
import time

import fastbow
import numpy as np
import pyarrow as pa
import pytest
from fastbow import corpus
from pyarrow import parquet

from benches.case import NEWS, load
from benches.processes import COMMAND, RELEASED, timed
from tests import corpora
from tests.clusters import cluster

SIZES = (200, 2000) if corpora.FOLDER else (4, 40)
WORDS = ("--ngrams", "1", "--token-pattern", r"(?u)\b\w\w+\b")
HASHED = ("--hash", 2**20, "--alpha", 1)

RECIPE = """
import sys, numpy
from pyarrow import dataset
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB

data = dataset.dataset(sys.argv[1])
classes = data.to_table(["label"])["label"].unique().to_pylist()
vectorizer, model = HashingVectorizer(alternate_sign=False), MultinomialNB()
for batch in data.to_batches(batch_readahead=1, fragment_readahead=1):
    rows = vectorizer.transform(batch["text"].to_pylist())
    model.partial_fit(rows, batch["label"].to_pylist(), classes)
numpy.save(sys.argv[2], model.feature_count_)
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    yield write_inputs(root := tmp_path_factory.mktemp("large"))
    shutil.rmtree(root)


def write_inputs(root):
    """Real text over and over, with new words mixed in at its own rate, by Heaps's law."""
    records, random = load("imdb").records + load(NEWS).records, np.random.default_rng(0)
    random.shuffle(records)
    texts, labels = ([record[key] for record in records] for key in ("text", "label"))
    # Every other label makes one of two classes, so imdb's two labels stay apart.
    places = {label: at for at, label in enumerate(dict.fromkeys(sorted(labels)))}
    columns = {"label": labels, "half": [places[label] % 2 for label in labels]}
    quarter, words = (
        fastbow.CountVectorizer().fit(part).get_feature_names_out() for part in (texts[::4], texts)
    )
    growth, size = math.log(len(words) / len(quarter), 4), sum(map(len, texts)) / 1e6
    for megabytes in SIZES:
        (root / str(megabytes)).mkdir()
        for copy in range(max(round(megabytes / size), 1)):
            count = copy and round(len(words) * ((copy + 1) ** growth - copy**growth))
            edited = list(texts)
            new = random.choice(words, count, replace=False)
            for at, word in zip(random.integers(len(texts), size=count), new, strict=True):
                edited[at] += f" {word}x{copy}"
            path = root / str(megabytes) / f"{copy:02}.parquet"
            parquet.write_table(pa.table({"text": edited, **columns}), path, 20_000)
    return [root / str(megabytes) for megabytes in SIZES]


JOBS = {
    "vectorize": ("vectorize",),
    "train": ("train", *WORDS),
    "train on counts": ("train", *WORDS, "--weighting", "counts"),
    "train, hashed": ("train", *WORDS, *HASHED, "--holdout", 0),
}


@pytest.mark.parametrize("arguments", JOBS.values(), ids=JOBS)
def test_scaling(arguments, inputs, tmp_path, note, request):
    def clear():
        shutil.rmtree(tmp_path)
        tmp_path.mkdir()

    small, large = (
        timed(COMMAND, *arguments, data, "-o", tmp_path / "out", before=clear) for data in inputs
    )
    clear()
    ratio = large.seconds / small.seconds
    note(f"{request.node.callspec.id}: {large.output.splitlines()[-1]}")
    runs = [
        f"{size} MB in {run.seconds:.1f} s and {run.megabytes:.0f} MB"
        for size, run in zip(SIZES, (small, large), strict=True)
    ]
    note(f"  {', '.join(runs)}; {ratio:.1f} times as long")


def test_against_scikit_learns_recipe(inputs, tmp_path, note, quick):
    data, model = inputs[0 if quick else 1], tmp_path / "model"
    theirs = timed(sys.executable, "-c", RECIPE, data, tmp_path / "counts.npy")
    figures = f"{theirs.seconds:.1f} s, {theirs.megabytes:.0f} MB"
    note(f"scikit-learn's out-of-core recipe on {data.name} MB: {figures}")
    for name, flags in (
        ("tf-idf, with held-out scores", ()),
        ("tf-idf", ("--holdout", 0)),
        ("counts", ("--holdout", 0, "--weighting", "counts")),
        ("the same hashed model", ("--holdout", 0, *HASHED)),
    ):
        ours = timed(COMMAND, "train", data, "-o", model, *WORDS, *flags)
        ratio = theirs.seconds / ours.seconds
        note(f"  train, {name}: {ours.seconds:.1f} s, {ours.megabytes:.0f} MB, {ratio:.1f}x")
    counts = fastbow.load(model).classifier_.feature_count_
    np.testing.assert_allclose(counts, np.load(tmp_path / "counts.npy"), rtol=1e-9)


@pytest.mark.skipif(not RELEASED.exists(), reason="`make release` has not been run")
def test_vectorize_against_the_release(inputs, tmp_path, note):
    folders = tmp_path / "ours", tmp_path / "theirs"
    ours, theirs = (
        timed(command, "vectorize", inputs[1], "-o", folder)
        for command, folder in zip((COMMAND, RELEASED), folders, strict=True)
    )
    sums = [sum(part.sum(axis=0) for part in corpus.Shards(folder)) for folder in folders]
    shutil.rmtree(tmp_path)
    np.testing.assert_allclose(*sums, rtol=1e-9)
    note(f"vectorize: {ours.seconds:.1f} s, {theirs.seconds / ours.seconds:.2f}x the release")


def test_two_dask_workers(inputs, tmp_path, note):
    data, model = corpus.read(inputs[1]), fastbow.TextClassifier(fastbow.TfidfVectorizer())
    seconds, counts = [], []
    with cluster(tmp_path) as client:
        for place in (None, client):
            start = time.perf_counter()
            counts.append(corpus.train(data, model, client=place).classifier_.feature_count_)
            seconds.append(time.perf_counter() - start)
    np.testing.assert_allclose(*counts, rtol=1e-9)
    share = seconds[0] / seconds[1]
    note(f"two Dask workers: {seconds[1]:.1f} s, {share:.0%} of the speed of two threads")
