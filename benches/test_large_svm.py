"""The SVM on 200 MB to 20 GB of text, as whole processes. The largest needs 35 GB of disk."""

import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import fastbow
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyarrow import parquet

from benches.case import NEWS, load
from benches.processes import COMMAND, timed
from benches.test_large import SIZES, WORDS, write_inputs
from tests.clusters import cluster

SVM = ("train", *WORDS, "--model", "svm", "--label", "half")
PIECES = 4

# Runs a command whose data may take at most so many megabytes.
CAPPED = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]) << 20,) * 2)
os.execv(sys.argv[2], sys.argv[2:])
"""

SGD = """
import sys
from pyarrow import dataset, parquet
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

vectorizer, model = HashingVectorizer(), SGDClassifier(alpha=1e-6, random_state=0)
for batch in dataset.dataset(sys.argv[1]).to_batches(batch_readahead=1, fragment_readahead=1):
    model.partial_fit(vectorizer.transform(batch["text"].to_pylist()), batch["half"], [0, 1])
test = parquet.read_table(sys.argv[2]).to_pydict()
print(model.score(vectorizer.transform(test["text"]), test["half"]))
"""


def real_texts(split):
    records = load("imdb").records + load(NEWS).records
    places = {label: at for at, label in enumerate(sorted({r["label"] for r in records}))}
    chosen = [record for record in records if record["split"] == split]
    return [r["text"] for r in chosen], np.array([places[r["label"]] for r in chosen])


def write_recombined(folder, megabytes):
    """Each text has a quarter each of four training texts of its class, so none is a copy."""
    texts, classes = real_texts("train")
    words = (np.array_split(np.array(text.split(), object), PIECES) for text in texts)
    pieces = pa.array([" ".join(piece) for own in words for piece in own])
    order, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
    starts = sizes.cumsum() - sizes

    def write(number):
        random = np.random.default_rng(number)
        own = random.choice(classes, len(texts))
        sources = (order[starts[own] + random.integers(sizes[own])] for _ in range(PIECES))
        parts = [pieces.take(PIECES * rows + at) for at, rows in enumerate(sources)]
        table = pa.table({"text": pc.binary_join_element_wise(*parts, " "), "half": own % 2})
        parquet.write_table(table, folder / f"{number:04}.parquet", 20_000)

    folder.mkdir()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(max(round(megabytes * 1e6 / pieces.nbytes), 1))))
    return folder


@pytest.fixture(scope="module", params=["repeated", "recombined"])
def inputs(request, tmp_path_factory):
    root = tmp_path_factory.mktemp(request.param)
    if request.param == "repeated":
        yield write_inputs(root)
    else:
        yield [write_recombined(root / str(size), size) for size in SIZES]
    shutil.rmtree(root)


def capped(megabytes, *arguments):
    return timed(sys.executable, "-c", CAPPED, megabytes, COMMAND, *arguments)


def shown(run):
    return f"{run.seconds:.1f} s, {run.megabytes:.0f} MB"


def test_from_disk_and_on_dask(inputs, tmp_path, note):
    paths = [tmp_path / name for name in ("small", "disk", "memory", "dask")]
    held = partial(capped, 1000, *SVM)
    small, disk = (held(data, "-o", path) for data, path in zip(inputs, paths, strict=False))
    memory = timed(COMMAND, *SVM, inputs[1], "-o", paths[2])
    with cluster(tmp_path) as client:
        address = client.scheduler.address
        dask = timed(COMMAND, *SVM, inputs[1], "-o", paths[3], "--scheduler", address)
    texts, models = real_texts("train")[0], list(map(fastbow.load, paths[1:]))
    scores = np.array([model.decision_function(texts) for model in models])
    np.testing.assert_allclose(scores[[0, 2]], scores[[1, 1]], atol=1e-3)
    note(f"SVM, {inputs[0].parent.name}: {shown(small)} on {SIZES[0]} MB")
    for name, run, model in zip(paths[1:], (disk, memory, dask), models, strict=True):
        note(f"  {name.name}: {shown(run)}, {model.classifier_.n_iter_} iterations")


def write_for_vowpal_wabbit(data, path):
    """Its input is made ready beforehand, with the words already found."""
    with open(path, "w", encoding="utf-8") as file:
        for batch in parquet.ParquetDataset(data).fragments:
            table = batch.to_table()
            words = pc.replace_substring_regex(pc.utf8_lower(table["text"]), r"\W+", " ")
            pairs = zip(table["half"].to_pylist(), words.to_pylist(), strict=True)
            file.writelines(f"{2 * half - 1} | {text}\n" for half, text in pairs)
    return path


def test_beside_online_learners(tmp_path, note):
    pytest.importorskip("vowpalwabbit")
    data, (texts, classes) = write_recombined(tmp_path / "data", SIZES[1]), real_texts("test")
    parquet.write_table(pa.table({"text": texts, "half": classes % 2}), test := tmp_path / "test")
    for flags in ((), ("--holdout", 0)):
        run = capped(1000, *SVM, data, "-o", tmp_path / "model", *flags)
        accuracy = np.mean(fastbow.load(tmp_path / "model").predict(texts) == classes % 2)
        note(f"SVM {flags}: {shown(run)}, test accuracy {accuracy:.4f}")
    run = timed(sys.executable, "-c", SGD, data, test)
    note(f"  SGDClassifier: {shown(run)}, test accuracy {float(run.output):.4f}")
    command, model = (sys.executable, "-m", "vowpalwabbit", "--quiet"), tmp_path / "vw"
    start, ready = time.perf_counter(), write_for_vowpal_wabbit(data, tmp_path / "data.vw")
    note(f"  Writing Vowpal Wabbit's input: {time.perf_counter() - start:.1f} s")
    run = timed(*command, "-d", ready, "-f", model, "-b", 20, "--loss_function", "logistic")
    ready = write_for_vowpal_wabbit(test, ready)
    timed(*command, "-d", ready, "-i", model, "-t", "-p", tmp_path / "scores")
    accuracy = np.mean((np.loadtxt(tmp_path / "scores") > 0) == classes % 2)
    note(f"  Vowpal Wabbit: {shown(run)}, test accuracy {accuracy:.4f}")
    shutil.rmtree(tmp_path)


def test_ten_times_the_text(tmp_path, note, quick):
    if quick:
        pytest.skip("It takes minutes.")
    for size in (SIZES[1], 10 * SIZES[1]):
        data = write_recombined(tmp_path / str(size), size)
        run = capped(2000, *SVM, data, "-o", tmp_path / "model")
        shutil.rmtree(data)
        note(f"SVM on {size} MB, under a cap of 2 GB: {shown(run)}")
