"""Jobs on a real scheduler and two worker processes give what they give on one machine."""

import pickle
import time
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import dask.bag
import dask.dataframe
import fastbow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from fastbow import CountVectorizer, TextClassifier, TfidfVectorizer, cli, corpus
from fastbow.corpus import reading
from fastbow.corpus.formats import blocks
from fastbow.jobs import dask_executor

from tests.clusters import cluster
from tests.support import assert_same_matrix, not_on_windows

pytestmark = [pytest.mark.slow, not_on_windows("process groups, to stop the cluster")]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster")) as client:
        yield client


@pytest.fixture
def no_reading_here(monkeypatch):
    """For the block, text that came to this process would fail the test."""

    @contextmanager
    def block():
        with monkeypatch.context() as patch:
            patch.setattr(reading, "checked_chunks", None)
            yield

    return block


def outputs(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same_model(ours, theirs):
    assert ours.vectorizer_.vocabulary_ == theirs.vectorizer_.vocabulary_
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    counts = ours.classifier_.feature_count_, theirs.classifier_.feature_count_
    np.testing.assert_allclose(*counts, rtol=1e-12)


@pytest.mark.parametrize("model", [TextClassifier(), TextClassifier(CountVectorizer(min_df=3))])
def test_every_job(model, client, files, tmp_path, no_reading_here):
    data, vectorizer = corpus.read(files, id="id"), TfidfVectorizer(max_features=2000)
    local = corpus.train(data, model)
    corpus.vectorize(data, tmp_path / "here", vectorizer)
    predictions, report = corpus.predict(local, data), corpus.evaluate(local, data)
    with no_reading_here():
        assert_same_model(corpus.train(data, model, client=client), local)
        corpus.vectorize(data, tmp_path / "there", vectorizer, client=client)
        assert corpus.predict(local, data, client=client) == predictions
        found, expected = corpus.evaluate(local, data, client=client).to_dict(), report.to_dict()
    assert found == expected | {"calibration_error": pytest.approx(report.calibration_error)}
    assert outputs(tmp_path / "there") == outputs(tmp_path / "here")


@pytest.mark.parametrize("kind", ["bag", "dataframe"])
@pytest.mark.parametrize("is_local", [False, True])
def test_collections(kind, is_local, client, records, tmp_path):
    if kind == "bag":
        bag = dask.bag.from_sequence(records, npartitions=5)
        texts, labels = bag.pluck("text"), bag.pluck("label")
    else:
        frame = dask.dataframe.from_pandas(pd.DataFrame(records), npartitions=5)
        texts, labels = frame["text"], frame["label"].astype("category")
    plain = [r["text"] for r in records]
    whole, on = (
        TextClassifier().fit(plain, [r["label"] for r in records]),
        None if is_local else client,
    )
    with dask.config.set(scheduler="sync"):
        assert_same_model(corpus.train(texts, labels=labels, client=on), whole)
        table = corpus.predict(whole, texts, client=on)
        report = corpus.evaluate(whole, texts, labels=labels, client=on)
        shards = corpus.vectorize(texts, tmp_path, client=on)
    assert table["label"].to_pylist() == whole.predict(plain).tolist()
    assert report.documents == len(records)
    assert_same_matrix(shards.matrix(), TfidfVectorizer().fit_transform(plain))


def test_the_command_line(client, files, tmp_path, no_reading_here):
    def run(place, *more):
        (tmp_path / place).mkdir()
        model, vectors = str(tmp_path / place / "model"), str(tmp_path / place / "vectors")
        verbs = (
            ["train", files, "-o", model, "--weighting", "counts"],
            ["predict", model, files],
            ["evaluate", model, files, "--json"],
            ["vectorize", files, "-o", vectors],
        )
        results = [CliRunner().invoke(cli.main, [*verb, *more]) for verb in verbs]
        assert [result.exit_code for result in results] == [0] * 4, results[0].output
        return [r.stdout for r in results], Path(model).read_bytes(), outputs(Path(vectors))

    expected = run("here")
    with no_reading_here():
        assert run("there", "--scheduler", client.scheduler.address) == expected


def test_errors_come_back_as_they_are(client, files, tmp_path):
    (bad := tmp_path / "bad.csv").write_text("text,label\nred,a\nfox,b,c\n")
    with pytest.raises(ValueError, match=r"bad\.csv, line 3"):
        corpus.train(corpus.read([files, bad]), client=client)
    with pytest.raises(ValueError, match="cap of 50 terms"):
        corpus.train(corpus.read(files), client=client, max_terms=50)
    model = TextClassifier(None, fastbow.LinearSVC(loss="hinge"))
    with pytest.raises(ValueError, match="any other model without a cluster"):
        corpus.train(corpus.read(files), model, client=client)
    with pytest.raises(ValueError, match="partition 0 holds int64, not text"):
        corpus.vectorize(dask.bag.from_sequence([1], 1), tmp_path / "out", client=client)


@pytest.mark.parametrize("verb", ["train", "vectorize"])
def test_a_failed_job_leaves_no_task_behind_though_its_error_is_kept(verb, client, tmp_path):
    texts = dask.bag.from_sequence([1, *["aa"] * 11], npartitions=12)
    labels = dask.bag.from_sequence(range(12), npartitions=12)
    start = {
        "train": lambda: corpus.train(texts, labels=labels, client=client),
        "vectorize": lambda: corpus.vectorize(
            texts, tmp_path / "out", fastbow.HashingVectorizer(), client=client
        ),
    }[verb]
    with pytest.raises(ValueError, match="not text") as kept:
        start()
    for _ in range(300):
        if not (tasks := client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.tasks])):
            break
        time.sleep(0.1)
    assert not tasks, kept


# The first worker to start a second partition dies, with the result of its first in memory.
ARM = """
import itertools, os, signal
from fastbow.corpus import chunks
from fastbow.corpus import reading

def checked_chunks(*given, partitions=itertools.count()):
    if next(partitions) == 1 and not os.path.exists({marker!r}):
        os.makedirs({marker!r}, exist_ok=True)
        os.kill(os.getpid(), signal.SIGKILL)
    return chunks.checked_chunks(*given)

reading.checked_chunks = checked_chunks
"""


def test_a_worker_is_killed_in_the_middle_of_each_job(files, tmp_path):
    data = corpus.read(files)
    model = corpus.train(data)
    corpus.vectorize(data, tmp_path / "here", model.vectorizer_)
    corpus.predict(model, data, tmp_path / "here.csv")
    jobs = [
        lambda on: assert_same_model(corpus.train(data, client=on), model),
        lambda on: corpus.vectorize(data, tmp_path / "there", model.vectorizer_, client=on),
        lambda on: corpus.predict(model, data, tmp_path / "there.csv", client=on),
    ]
    with cluster(tmp_path) as client:
        for number, run in enumerate(jobs):
            client.wait_for_workers(2, 60)
            workers = client.run(exec, ARM.format(marker=str(tmp_path / f"killed-{number}")), {})
            run(client)
            assert workers.keys() - client.nthreads().keys()
    assert outputs(tmp_path / "there") == outputs(tmp_path / "here")
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_kept_arrays_are_aligned_wherever_their_bytes_arrive():
    buffers, kept = [], dask_executor._Kept([np.arange(100), pa.array(["a", "b"])])
    pickled = pickle.dumps(kept, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"." + bytes(buffer.raw()))[1:] for buffer in buffers]
    numbers, texts = pickle.loads(pickled, buffers=shifted).parts
    assert numbers.flags.aligned
    assert (numbers.tolist(), texts.to_pylist()) == (list(range(100)), ["a", "b"])


def test_changed_text_behind_a_bag_is_refused(client, tmp_path):
    def vectorize(text):
        (tmp_path / "lines").write_text(text)
        return corpus.vectorize(dask.bag.read_text(tmp_path / "lines"), tmp_path / "out")

    assert vectorize("aa bb\ncc\n").shape == vectorize("aa bb\ncc\n").shape == (2, 3)
    with pytest.raises(ValueError, match="changed input"):
        vectorize("xx yy\nzz\n")


@pytest.mark.parametrize(
    "reorder", [lambda f: f.shuffle("k"), lambda f: f.sort_values("k"), lambda f: f.set_index("k")]
)
def test_texts_keep_their_labels_when_dask_reorders_rows(reorder):
    words = np.random.default_rng(0).choice(["aa", "bb"], 400)
    table = pd.DataFrame({"text": words, "label": words, "k": np.arange(400) % 50})
    frame = reorder(dask.dataframe.from_pandas(table, npartitions=4))
    model = corpus.train(frame["text"], TextClassifier(CountVectorizer()), labels=frame["label"])
    expected = np.diag([(words == "aa").sum(), (words == "bb").sum()])
    assert model.classifier_.feature_count_.tolist() == expected.tolist()


def test_texts_and_labels_from_unlike_shares_of_parquet_files(tmp_path):
    for number in range(8):
        row = {"text": "aa", "body": "bb", "label": number % 2, "x": 0, "y": 0, "z": 0}
        pd.DataFrame([row]).to_parquet(tmp_path / f"{number}.parquet")
    frame = dask.dataframe.read_parquet(tmp_path)
    texts, model = frame["text"] + " " + frame["body"], TextClassifier(CountVectorizer())
    model = corpus.train(texts, model, labels=frame["label"])
    assert model.classifier_.feature_count_.tolist() == [[4, 4], [4, 4]]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl"])
def test_one_large_file_is_split(name, client, records, tmp_path, monkeypatch, no_reading_here):
    monkeypatch.setattr(blocks, "_PARTITION_SIZE", 60_000)
    table, path = pd.DataFrame(records), tmp_path / name
    if name == "a.jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_csv(path, sep="," if name == "a.csv" else "\t", index=False)
    data, model = corpus.read(path, id="id"), TextClassifier(TfidfVectorizer())
    local, here = corpus.train(data, model), corpus.vectorize(data, tmp_path / "here")
    with no_reading_here():
        assert_same_model(corpus.train(data, model, client=client), local)
        there = corpus.vectorize(data, tmp_path / "there", client=client)
    assert len(there) > 3
    assert there.records().to_pydict() == here.records().to_pydict()
    assert_same_matrix(there.matrix(), here.matrix())


def test_workers_with_other_versions_are_refused(client, files, monkeypatch):
    ours = dask_executor.installed()
    monkeypatch.setattr(dask_executor, "installed", lambda: ours | {"scikit-learn": "0.1"})
    with pytest.raises(
        ValueError, match=rf"tcp.* has scikit-learn {ours['scikit-learn']}, .* 0\.1"
    ):
        corpus.train(corpus.read(files), client=client)


@pytest.mark.parametrize("sets", [[["a", "b"], ["b"], []], [[1, 2], [2], [3]]])
def test_lists_that_dask_made_text_are_refused(sets):
    def trained():
        frame = dask.dataframe.from_pandas(pd.DataFrame({"text": ["aa"] * 3, "label": sets}))
        return corpus.train(frame["text"], labels=frame["label"], holdout=0)

    with pytest.raises(ValueError, match="convert-string"):
        trained()
    with dask.config.set({"dataframe.convert-string": False}):
        assert trained().multilabel_


def test_a_worker_that_is_lost_is_not_taken_for_one_with_other_versions():
    class Client:
        def run(self, function, *names, on_error):
            return {"tcp://a": error if names else function()}

    error = ConnectionError()
    dask_executor.check_workers(Client())
    error = metadata.PackageNotFoundError()
    with pytest.raises(ValueError, match="has no fastbow and no scikit-learn"):
        dask_executor.check_workers(Client())


def test_spellings_and_blank_labels_in_several_partitions(client, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\nlate parcel,Post\nwrong invoice,bill\nfig,\n")
    (tmp_path / "b.csv").write_text("text,label\nlost parcel,post\nwet parcel,post \nlime,\n")
    data = corpus.read(tmp_path / "?.csv")
    with pytest.warns(UserWarning, match="'Post' as 'post'|Left out 2 records"):
        model = corpus.train(data, holdout=0, client=client)
    assert model.classes_.tolist() == ["bill", "post"]
    assert model.classifier_.class_count_.tolist() == [1, 3]
