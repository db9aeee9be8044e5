"""Inputs and outputs at URLs give what the same files give here."""

import gzip
import os
import shutil
import signal
import threading
from pathlib import Path

import fastbow
import pandas as pd
import pytest
from fastbow import corpus
from fastbow.storage import locations

from tests.cli.support import REVIEWS, run
from tests.s3_server import s3_server
from tests.support import assert_same_matrix, not_on_windows


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    with s3_server(folder) as environment, pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield folder


@pytest.fixture
def bucket(server):
    """The folder behind s3://bucket, which holds the reviews in four formats."""
    (data := server / "bucket" / "data").mkdir(parents=True)
    table = pd.read_csv(REVIEWS, dtype=str)
    table.to_parquet(data / "a.parquet")
    table.to_excel(data / "b c.xlsx", index=False)
    table.to_json(data / "d.json", orient="records")
    (data / "e.csv.gz").write_bytes(gzip.compress(Path(REVIEWS).read_bytes()))
    yield data.parent
    shutil.rmtree(data.parent)


@pytest.mark.parametrize(
    ("path", "copies"),
    [("data/a.parquet", 1), ("data/b c.xlsx", 1), ("data/*", 4), ("**/[de].*", 2), ("data/", 4)],
)
def test_files_globs_and_folders(path, copies, bucket):
    assert list(corpus.read(f"s3://bucket/{path}")) == list(corpus.read(REVIEWS)) * copies


def test_a_folder_for_each_class(bucket):
    for label in ("ham", "spam"):
        (bucket / "mail" / label).mkdir(parents=True)
        (bucket / "mail" / label / "1.txt").write_text(f"some {label}")
    data = corpus.read("s3://bucket/mail")
    assert (list(data), data.labels()) == (["some ham", "some spam"], ["ham", "spam"])


def test_a_whole_job(bucket, model):
    data = "s3://bucket/data/e.csv.gz"
    run("train", data, "-o", "s3://bucket/model", "--html", "s3://bucket/report.html")
    assert (bucket / "model").read_bytes() == model.read_bytes()
    run("predict", "s3://bucket/model", data, "-o", "s3://bucket/out.csv")
    assert (bucket / "out.csv").read_text() == run("predict", model, REVIEWS).stdout
    run("index", data, "-o", "s3://bucket/index")
    run("index", "--remove", 1, "-o", "s3://bucket/index")
    assert ",80\n" in run("search", "s3://bucket/index", "--query", "handle cracked").stdout
    assert sorted(os.listdir(bucket)) == ["data", "index", "model", "out.csv", "report.html"]


def test_shards_are_written_and_resumed(bucket):
    data = corpus.read("s3://bucket/data/*.[pj]*")
    corpus.vectorize(data, "s3://bucket/vectors")
    max((bucket / "vectors").glob("part-*")).unlink()
    shards = corpus.vectorize(data, "s3://bucket/vectors")
    assert_same_matrix(shards.matrix(), fastbow.TfidfVectorizer().fit_transform(data))
    assert shards.records()["label"].to_pylist() == data.labels()


def test_mistakes_name_the_url_and_change_nothing(bucket, model):
    data, before = "s3://bucket/data/a.parquet", (bucket / "data/a.parquet").read_bytes()
    for arguments, message in {
        ("predict", model, "s3://bucket/none.csv"): "s3://bucket/none.csv: No such file",
        ("predict", "s3://bucket/none", data): "s3://bucket/none: No such file",
        ("predict", model, data, "-o", data): "part of the input",
        ("predict", model, "s3://bucket/data", "-o", "s3://bucket/data/x.csv"): "is within",
        ("predict", model, "nowhere://bucket/a.csv"): "nowhere",
    }.items():
        assert message in run(*arguments, status=1).stderr

    assert (bucket / "data/a.parquet").read_bytes() == before


@not_on_windows("pthread_kill")
def test_ctrl_c_leaves_no_part_of_an_upload(bucket, model, monkeypatch):
    def interrupted(file, stream, _):
        stream.write(file.read(10))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        stream.write(file.read())

    monkeypatch.setattr(locations.shutil, "copyfileobj", interrupted)
    run("predict", model, REVIEWS, "-o", "s3://bucket/out.csv", status=1)
    for thread in threading.enumerate():
        if thread.name.startswith("fastbow"):
            thread.join(10)
    assert (bucket / "out.csv").read_text() == run("predict", model, REVIEWS).stdout


def test_other_schemes_go_through_fsspec(model):
    fastbow.save(fastbow.load(model), "memory://folder/model")
    run("predict", "memory://folder/model", REVIEWS, "--keep-all", "-o", "memory://folder/a.csv")
    assert list(corpus.read("memory://folder/*.csv")) == list(corpus.read(REVIEWS))


@not_on_windows("a file URL without a drive")
def test_a_failed_upload_leaves_the_old_file_and_no_draft(model, monkeypatch):
    def failing(file, stream, _):
        stream.write(file.read(10))
        raise OSError("The line dropped")

    Path("out.csv").write_text("old")
    url = Path("out.csv").absolute().as_uri()
    with monkeypatch.context() as patch:
        patch.setattr(locations.shutil, "copyfileobj", failing)
        failed = run("predict", model, REVIEWS, "-o", url, status=1)
    assert f"{url}: The line dropped" in failed.stderr
    assert (os.listdir(), Path("out.csv").read_text()) == (["out.csv"], "old")
    run("predict", model, REVIEWS, "-o", url)
    assert os.listdir() == ["out.csv"]
    assert Path("out.csv").read_text() == run("predict", model, REVIEWS).stdout


def test_no_spelling_of_a_url_overwrites_the_input(bucket, model):
    shutil.copy(REVIEWS, bucket / "r.csv")
    local, url = str(bucket / "r.csv"), "s3://bucket/r.csv"
    pairs = [(local, f"file://{local}"), (f"file://{local}", local)]
    for data, output in [*pairs, (url, f"{url}/"), (url, "S3://bucket/r.csv")]:
        assert "part of the input" in run("predict", model, data, "-o", output, status=1).stderr
    inner = f"file://{bucket}/data/shards"
    assert "is within" in run("vectorize", bucket / "data", "-o", inner, status=1).stderr
    assert Path(local).read_bytes() == Path(REVIEWS).read_bytes()


def test_a_missing_bucket_is_refused_before_the_work(bucket):
    result = run("train", "no such file.csv", "-o", "s3://other/model", status=1)
    assert "bucket does not exist" in result.stderr
