"""Inputs and outputs at URLs give what the same files give here."""

import copy
import gzip
import json
import os
import shutil
import signal
import threading
import traceback
import zipfile
from pathlib import Path

import fastbow
import fsspec
import pandas as pd
import pytest
from fastbow import corpus
from fastbow.jobs import vectorizing
from fastbow.storage import locations, places
from fastbow.storage.atomic import locked

from tests.cli.support import REVIEWS, run
from tests.http_server import http_server
from tests.s3_server import KEY, SECRET, s3_server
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


@pytest.fixture
def memory():
    yield (store := fsspec.filesystem("memory"))
    store.store.clear()
    store.pseudo_dirs[:] = [""]


@pytest.fixture
def web(tmp_path_factory):
    with http_server(tmp_path_factory.mktemp("web")) as server:
        shutil.copy(REVIEWS, server.folder / "t.csv")
        yield server


@pytest.fixture(params=["path", "file", "memory", "s3"])
def store(request):
    """The start of a place's paths, and a function that puts a file there."""
    if request.param == "memory":
        memory = request.getfixturevalue("memory")
        return "memory://top", lambda name, text: memory.pipe_file(f"/top/{name}", text.encode())
    folder = request.getfixturevalue("bucket") if request.param == "s3" else Path.cwd()

    def put(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    return {"path": str(folder), "file": folder.as_uri(), "s3": "s3://bucket"}[request.param], put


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

    monkeypatch.setattr(places.shutil, "copyfileobj", interrupted)
    run("predict", model, REVIEWS, "-o", "s3://bucket/out.csv", status=1)
    for thread in threading.enumerate():
        if thread.name.startswith("fastbow"):
            thread.join(10)
    assert (bucket / "out.csv").read_text() == run("predict", model, REVIEWS).stdout


def test_other_schemes_go_through_fsspec(model, memory):
    fastbow.save(fastbow.load(model), "memory://folder/model")
    run("predict", "memory://folder/model", REVIEWS, "--keep-all", "-o", "memory://folder/a.csv")
    assert list(corpus.read("memory://folder/*.csv")) == list(corpus.read(REVIEWS))


@pytest.mark.parametrize("step", ["upload", "move"])
def test_a_whole_model_survives_a_failure_in_a_store(step, model, memory, monkeypatch):
    def failing_upload(file, stream, _):
        stream.write(file.read(10))
        raise OSError("The line dropped")

    def failing_copy(store, draft, target, **_):
        store.pipe_file(target, store.cat_file(draft)[:10])
        raise OSError("The line dropped")

    memory.pipe_file("/d/m[1]", b"old")
    with monkeypatch.context() as patch:
        if step == "upload":
            patch.setattr(places.shutil, "copyfileobj", failing_upload)
        patch.setattr(type(memory), "mv", fsspec.AbstractFileSystem.mv)
        patch.setattr(type(memory), "cp_file", failing_copy)
        with pytest.raises(OSError, match="The line dropped") as raised:
            fastbow.save(fastbow.load(model), "memory://d/m[1]")
    if step == "upload":
        assert (memory.find("/d"), memory.cat_file("/d/m[1]")) == (["/d/m[1]"], b"old")
    else:
        draft = raised.value.strerror.partition("The whole new file is at ")[2]
        assert memory.cat_file(draft) == model.read_bytes()
        memory.rm_file(draft)
    memory.pipe_file("/d/m1", b"other")
    fastbow.save(fastbow.load(model), "memory://d/m[1]")
    assert memory.find("/d") == ["/d/m1", "/d/m[1]"]
    assert memory.cat_file("/d/m[1]") == model.read_bytes()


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


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://ann:pw@h:80/a.csv?sig=x::y#z", "https://h:80/a.csv"),
        ("https://token@h/a@b.csv", "https://h/a@b.csv"),
        ("http://h:80/a@b.csv", "http://h:80/a@b.csv"),
        ("ftp://ann:p@w@h/a.csv", "ftp://h/a.csv"),
        ("s3://key:se/c?r#et@b/a.csv", "s3://b/a.csv"),
        ("abfs://c/a.csv?sv=1&sig=x/y", "abfs://c/a.csv"),
        ("s3://b/a?.csv", "s3://b/a?.csv"),
        ("s3://b/a::b#c.csv", "s3://b/a::b#c.csv"),
        ("simplecache::http://ann:pw@h/a.csv?sig=x", "http://h/a.csv"),
        ("zip://a.csv::simplecache::http://ann:pw@h/b.zip?sig=x", "http://h/b.zip/a.csv"),
        ("a?b=c.csv", "a?b=c.csv"),
    ],
)
def test_a_name_is_apart_from_its_address(address, name):
    found = copy.deepcopy(locations.located(address))
    assert (found, repr(found), locations.address_of(found)) == (name, repr(name), address)


@pytest.fixture(params=["password", "query", "cached", "archive"])
def secret_url(request, web):
    """A function that gives a file's URL. The server now refuses requests without the secret."""
    web.needs_secret = True
    with zipfile.ZipFile(web.folder / "z.zip", "w") as archive:
        archive.write(REVIEWS, "t.csv")
    return {
        "password": f"http://ann:pw123@{web.host}/{{}}",
        "query": f"http://{web.host}/{{}}?sig=pw123",
        "cached": f"simplecache::http://{web.host}/{{}}?sig=pw123",
        "archive": f"zip://{{}}::http://ann:pw123@{web.host}/z.zip",
    }[request.param].format


@pytest.mark.slow
def test_no_verb_shows_or_writes_a_secret(secret_url, model):
    data = secret_url("t.csv")
    for arguments in [
        ("vectorize", data, "-o", "v"),
        ("train", data, "-o", "m", "--html", "train.html"),
        ("evaluate", model, data, "--html", "evaluate.html"),
        ("predict", model, data, "--keep-all", "-o", "p.csv"),
        ("audit", data, data, "-o", "audit.csv"),
        ("topics", data, "--topics", 2, "--html", "topics.html", "-o", "topics.csv"),
        ("index", data, "-o", "index"),
        ("search", data, "--queries", data),
        ("match", data, data),
        ("dedupe", data, data, "--unique", "u.csv"),
        ("dedupe", data, "--against", data),
    ]:
        assert "pw123" not in run(*arguments).output
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert len(files) > 10
    assert not [path for path in files if b"pw123" in path.read_bytes()]
    assert corpus.Shards("v").records()["source"][0].as_py().endswith("/t.csv")


def test_no_message_has_a_secret(secret_url, model):
    data, missing = secret_url("t.csv"), secret_url("none.csv")
    for arguments, status, words in [
        (("predict", model, missing), 1, "none.csv: No such file"),
        (("predict", model, data, "--text", "body"), 1, "t.csv"),
        (("predict", data, REVIEWS), 1, "t.csv is not a fastbow model"),
        (("inspect", model, data), 2, "t.csv"),
        (("predict", model, REVIEWS, "-o", data, "-o", missing), 2, "none.csv"),
        (("predict", model, data, "-o", data), 1, "t.csv is part of the input"),
        (("vectorize", REVIEWS, "-o", "v", "--stop-words", missing), 2, "none.csv"),
    ]:
        message = run(*arguments, status=status).stderr
        assert words in message
        assert "pw123" not in message
    assert repr(corpus.read(Path(data))) == repr(corpus.read(data))
    assert "pw123" not in repr(corpus.read(data))
    for call in [
        lambda: corpus.read(missing),
        lambda: corpus.read(data, "body"),
        lambda: corpus.Shards(missing),
        lambda: corpus.topics(data),
        lambda: corpus.predict(fastbow.load(model), corpus.read(REVIEWS), secret_url("o.pdf")),
        lambda: fastbow.load(missing),
        lambda: fastbow.load(data),
    ]:
        with pytest.raises((OSError, ValueError)) as raised:
            call()
        error = raised.value
        while error:
            assert "pw123" not in "".join([repr(error), *traceback.format_exception_only(error)])
            error = error.__cause__ or error.__context__


def test_a_refusal_is_not_a_missing_file(web, model):
    web.needs_secret = True
    message = run("predict", model, f"http://{web.host}/t.csv?sig=old", status=1).stderr
    assert message == f"Error: http://{web.host}/t.csv: The server answered with status 403.\n"


def test_a_query_does_not_hide_the_format(web, model):
    (web.folder / "p.csv").write_text("id,body\n1,late parcel\n")
    assert "'body'" in run("predict", model, f"http://{web.host}/p.csv?v=2", status=1).stderr


@pytest.mark.parametrize("fault", ["half way", "at once", "also for the size"])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.xlsx", "model"])
def test_a_lost_connection_is_not_blamed_on_the_file(name, fault, web, model):
    table = pd.read_csv(REVIEWS)
    table.to_csv(web.folder / "t.csv.gz")
    table.to_parquet(web.folder / "t.parquet")
    table.to_excel(web.folder / "t.xlsx")
    shutil.copy(model, web.folder / "model")
    web.fault, url = fault, f"http://ann:pw123@{web.host}/{name}"
    result = run("predict", *((url, REVIEWS) if name == "model" else (model, url)), status=1)
    assert result.stderr == f"Error: http://{web.host}/{name}: The connection was lost.\n"


def test_a_connection_that_is_lost_late_in_a_compressed_file(web):
    lines = b"".join(os.urandom(500).hex().encode() + b"\n" for _ in range(7000))
    (web.folder / "t.csv.gz").write_bytes(gzip.compress(b"text\n" + lines, 0))
    data, web.fault = corpus.read(f"http://{web.host}/t.csv.gz"), "after the first range"
    with pytest.raises(ConnectionResetError, match="connection was lost"):
        list(data)


def test_changed_input_is_refused(store):
    start, put = store
    put("n.csv", "text\nlate parcel\n")
    for _ in range(2):
        run("vectorize", f"{start}/n.csv", "-o", f"{start}/v")
    put("n.csv", "text\nlost letter\n")
    result = run("vectorize", f"{start}/n.csv", "-o", f"{start}/v", status=1)
    assert "changed input" in result.stderr


def test_a_new_signature_resumes_and_new_text_does_not(web):
    (file := web.folder / "n.csv").write_text("text\nlate parcel\n")
    for signature in "ab":
        run("vectorize", f"http://{web.host}/n.csv?sig={signature}", "-o", "v")
    file.write_text("text\nlost letter\n")
    result = run("vectorize", f"http://{web.host}/n.csv?sig=b", "-o", "v", status=1)
    assert "changed input" in result.stderr


def test_an_earlier_release_s_shards_resume_and_lose_their_secret(web, monkeypatch):
    url, path = f"http://ann:pw123@{web.host}/t.csv", Path("v/manifest.json")
    with monkeypatch.context() as patch:
        earlier = (lambda _: (url, os.path.getsize(REVIEWS), None),)
        patch.setattr(vectorizing._input, "__defaults__", earlier)
        run("vectorize", url, "-o", "v")
    manifest = json.loads(path.read_text())
    manifest["shards"][0]["source"] = url
    path.write_text(json.dumps(manifest))
    assert corpus.Shards("v").records()["source"][0].as_py() == f"http://{web.host}/t.csv"
    run("vectorize", url, "-o", "v")
    assert "pw123" not in path.read_text()


def test_globs_are_the_same_everywhere(store):
    start, put = store
    for name in ("a", "may/b", "may/deep/c", ".hidden", "x [1]+%20#/e"):
        put(f"d/{name}.csv", f"text\n{name[-1]}\n")
    for pattern, texts in {
        "d/*": "abce",
        "d/**": "abce",
        "d/**/*.csv": "abce",
        "d/*.csv": "a",
        "d/?.csv": "a",
        "d/*/": "bce",
        "d/.*": "n",
        "d/*/b.csv": "b",
        "[d]/**/deep/*": "c",
    }.items():
        assert "".join(corpus.read(f"{start}/{pattern}")) == texts, pattern


@pytest.mark.parametrize("pattern", ["d/*", "d/", "d/**/*.csv"])
def test_a_web_server_s_folders(pattern, web):
    (web.folder / "d/may").mkdir(parents=True)
    for name in ("a", "may/b c"):
        (web.folder / f"d/{name}.csv").write_text(f"text\n{name[-1]}\n")
    web.needs_secret = True
    assert list(corpus.read(f"http://ann:pw123@{web.host}/{pattern}")) == ["a", "c"]


def test_an_empty_object_is_a_file(bucket):
    (bucket / "empty.txt").touch()
    assert list(corpus.read("s3://bucket/empty.txt")) == []


def test_keys_with_odd_characters_and_folder_markers(bucket, model):
    for key in ("a b+c%20d.csv", "é[1]#&=.csv", "a::b?.csv"):
        run("predict", model, REVIEWS, "--keep-all", "-o", f"s3://bucket/odd/{key}")
        assert (bucket / "odd" / key).is_file()
        assert len(list(corpus.read(f"s3://bucket/odd/{key}"))) == 120
    (bucket / "odd" / "old_$folder$").touch()
    assert len(list(corpus.read("s3://bucket/odd/*"))) == 360


def test_keys_in_an_s3_url(bucket):
    above = locations.parent(locations.parent(locations.parent("s3://key:secret@b/d/a.csv")))
    assert (above, locations.address_of(above)) == ("s3://b", "s3://key:secret@b")
    data = corpus.read(f"s3://{KEY}:{SECRET}@bucket/data/*.parquet")
    assert (len(list(data)), repr(data)) == (120, "<Corpus of s3://bucket/data/a.parquet>")


@not_on_windows("modes and links")
def test_a_file_url_has_the_safeguards_of_a_path(model):
    here, target = Path.cwd().as_uri(), Path("a b.csv")
    target.write_text("old")
    target.chmod(0o640)
    Path("link.csv").symlink_to(target)
    for name in ("a%20b.csv", "link.csv"):
        run("predict", model, REVIEWS, "--keep-all", "-o", f"{here}/{name}")
    assert sorted(os.listdir()) == ["a b.csv", "link.csv"]
    assert Path("link.csv").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert list(corpus.read(f"{here}/a%20b.csv")) == list(corpus.read(REVIEWS))
    same = run("dedupe", REVIEWS, "--unique", f"{here}/u.csv", "-o", "u.csv", status=2)
    assert "the same file" in same.stderr
    os.mkdir("v")
    with locked("v"):
        assert "Another job" in run("vectorize", REVIEWS, "-o", f"{here}/v", status=1).stderr


def test_a_chained_url_is_protected_as_its_file_is():
    with zipfile.ZipFile("z.zip", "w") as archive:
        archive.write(REVIEWS, "d/t.csv")
    assert list(corpus.read("zip://d/*.csv::z.zip")) == list(corpus.read(REVIEWS))
    result = run("train", "zip://d/t.csv::z.zip", "-o", "z.zip", status=1)
    assert "part of the input" in result.stderr
