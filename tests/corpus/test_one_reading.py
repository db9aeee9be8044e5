"""Jobs that work from counts on disk give what a fit on the texts gives."""

import errno
import io
import os
import signal
import subprocess
import sys
from zipfile import ZipFile

import fastbow
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from fastbow import (
    BernoulliNB,
    ComplementNB,
    CountVectorizer,
    HashingVectorizer,
    TextClassifier,
    TfidfVectorizer,
    corpus,
)
from fastbow.corpus import chunks, prefetching, reading
from fastbow.corpus.formats import blocks
from fastbow.jobs import counting
from fastbow.jobs.job import Job
from fastbow.jobs.shards import write_matrix
from fastbow.jobs.training import train_by_plan
from fastbow.training.path import Plan
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from sklearn import feature_extraction, svm
from sklearn.base import clone

from tests.corpus.test_jobs import split
from tests.support import assert_same_matrix, not_on_windows


@pytest.fixture(autouse=True)
def _a_batch_for_each_file(monkeypatch):
    monkeypatch.setattr(chunks, "_DOCUMENT_SIZE", 10**7)


@pytest.fixture
def columns(records):
    return [r["text"] for r in records], [r["label"] for r in records]


MODELS = {
    "default": TextClassifier(),
    "pairs": TextClassifier(TfidfVectorizer(ngram_range=(2, 3), min_df=2, max_features=900)),
    "letters": TextClassifier(TfidfVectorizer(analyzer="char", ngram_range=(1, 3), max_df=0.5)),
    "bm25": TextClassifier(TfidfVectorizer(tf_scheme="bm25", idf_scheme="bm25"), ComplementNB()),
    "pruned bm25": TextClassifier(TfidfVectorizer(tf_scheme="bm25", min_df=3, max_df=0.3)),
    "no idf": TextClassifier(TfidfVectorizer(use_idf=False, norm="l1", max_df=0.3)),
    "pruned counts": TextClassifier(CountVectorizer(min_df=3, max_df=0.3)),
    "given": TextClassifier(TfidfVectorizer(vocabulary=["self", "def", "if"], tf_scheme="bm25")),
    "float32": TextClassifier(TfidfVectorizer(dtype=np.float32), BernoulliNB(binarize=0.1)),
    "counts": TextClassifier(CountVectorizer(binary=True, dtype=np.int16)),
    "python": TextClassifier(CountVectorizer(analyzer=lambda text: text.split()[::2])),
    "hashed": TextClassifier(HashingVectorizer(n_features=512, alternate_sign=False)),
    "signed": TextClassifier(HashingVectorizer(n_features=512), fastbow.LogisticRegression()),
    "nbsvm": TextClassifier(CountVectorizer(), fastbow.NBSVM(random_state=0)),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_trial_and_the_model_equal_fits_on_the_texts(name, files, columns):
    plan = Plan(MODELS[name], 0.2, reports=True)
    outcome = train_by_plan(Job(corpus.read(files), None, None, False), plan, 10**6, None)
    (rest, rest_labels), (held, held_labels), sample, _ = split(files, 0.2)
    trial = clone(plan.template).fit(rest, rest_labels).calibrate(*sample)
    assert (
        outcome.findings.report.pairs
        == fastbow.metrics.evaluate(held_labels, trial.predict(held)).pairs
    )
    whole = clone(plan.template).fit(*columns)
    whole.calibration_ = trial.calibration_
    found, expected = (model.predict_proba(columns[0]) for model in (outcome.model, whole))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    "job",
    [
        corpus.train,
        lambda data: corpus.train(data, TextClassifier(None, fastbow.LinearSVC()), matrix_memory=0),
        lambda data: corpus.train(data, TextClassifier(CountVectorizer(), svm.LinearSVC(C=0.01))),
        lambda data: corpus.vectorize(data, "vectors"),
    ],
)
def test_each_file_is_read_once(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        lines = (f"{word} w{n},{word}\n" for n in range(20) for word in ("red", "fox"))
        (tmp_path / f"{name}.csv").write_text("text,label\n" + "".join(lines))
    read, checked = [], reading.checked_chunks
    monkeypatch.setattr(
        reading, "checked_chunks", lambda s, *a: read.append(s.name) or checked(s, *a)
    )
    job(corpus.read("*.csv"))
    assert sorted(read) == ["a.csv", "b.csv"]


@pytest.mark.parametrize("settings", [{}, {"ngram_range": (1, 3)}, {"analyzer": "char"}])
def test_a_small_batch_finds_its_terms_among_many(settings, tmp_path, monkeypatch):
    words = [f"{chr(0x4E00 + n % 700)}{n}" for n in range(3000)]
    texts = ["00 a1 \U00020000z", " ".join(words), f"{words[77]} {words[78]} 00 zé \uff41b"]
    for number, text in enumerate(texts):
        parquet.write_table(pa.table({"text": [text]}), tmp_path / f"{number}.parquet")
    data = corpus.read(sorted(tmp_path.iterdir()))
    monkeypatch.setattr(counting, "_GROUPS_PER_BATCH", 0.6)
    shards = corpus.vectorize(data, tmp_path / "out", CountVectorizer(**settings))
    expected = feature_extraction.text.CountVectorizer(**settings).fit_transform(texts)
    np.testing.assert_array_equal(shards.matrix().toarray(), expected.toarray())


@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
@pytest.mark.parametrize("cells", [0, 1.5])
def test_a_shard_has_the_members_that_scipy_writes(container, cells):
    matrix, ours, theirs = container(np.eye(3, 5) * cells), io.BytesIO(), io.BytesIO()
    write_matrix(matrix, ours)
    sp.save_npz(theirs, matrix, compressed=False)
    found, expected = ({n: z.read(n) for n in z.namelist()} for z in map(ZipFile, (ours, theirs)))
    assert found == expected


def test_large_counts_survive_the_spool(tmp_path):
    texts = ["aa " * 70_000 + "bb", "bb " * 32_768, "cc " * 32_767, ""]
    (path := tmp_path / "in.txt").write_text("\n".join(texts) + "\n")
    shards = corpus.vectorize(corpus.read(path), tmp_path / "out", CountVectorizer())
    assert_same_matrix(shards.matrix(), CountVectorizer().fit_transform(texts))


KILLED = """
import os, signal, sys
from fastbow import corpus
from fastbow.jobs.executor import Spool
def die(spool):
    print(os.readlink(f"/proc/self/fd/{spool._file.fileno()}"), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
Spool.__iter__ = die
corpus.train(corpus.read(sys.argv[1]), temp_dir=sys.argv[2])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
def test_the_spool_is_in_its_folder_and_a_kill_leaves_nothing(files, tmp_path):
    process = subprocess.run([sys.executable, "-c", KILLED, files, tmp_path], capture_output=True)
    assert process.stdout.decode().startswith(str(tmp_path))
    assert (process.returncode, os.listdir(tmp_path)) == (-signal.SIGKILL, [])


@not_on_windows("a limit on file sizes")
def test_a_full_disk_is_named(files, tmp_path):
    import resource

    data, limits = corpus.read(files), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError, match="temp_dir=") as caught:
            corpus.train(data, temp_dir=tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(tmp_path))
    assert os.listdir(tmp_path) == []


def test_many_cores_read_the_same_records(files, monkeypatch):
    monkeypatch.setattr(blocks, "CHUNK_SIZE", 5000)
    for path in (files, files.replace("*", "2.csv")):
        expected = list(corpus.read(path))
        with monkeypatch.context() as patch:
            patch.setattr(reading, "thread_count", lambda _: 12)
            assert list(corpus.read(path)) == expected


def test_errors_of_other_threads_come_in_order():
    def items():
        yield from (1, 0)
        raise KeyError

    results = prefetching.mapped(lambda number: 1 / number, items(), 3)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


def everything_in(sources):
    """Each record's text or fault, with its number and its place."""
    found = []
    for source in sources:
        number = source.first
        for chunk in source.chunks():
            for row, text in enumerate(chunk.texts.to_pylist()):
                found.append((number := number + 1, chunk.place(row), row in chunk.faults, text))
    return found


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(["a", ",", '"', '""', "\n", "\n", "\r\n", ',"b\nc"\n']), max_size=60),
    st.sampled_from(["csv", "lines"]),
    st.integers(1, 30),
    st.integers(0, 1),
)
def test_a_split_file_gives_the_same_records(tmp_path_factory, pieces, kind, size, title):
    path = tmp_path_factory.getbasetemp() / "split"
    path.write_bytes(("\ufeff" + "x\n" * title + "text,n\n" + "".join(pieces)).encode())
    delimiter = "," if kind == "csv" else None
    data = corpus.read(path, format=kind, delimiter=delimiter, skip_rows=title)
    (source,) = reading.sources_of(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_PARTITION_SIZE", size)
        parts = source.split(lambda function, values: list(map(function, values)))
    assert everything_in(parts) == everything_in([source])
