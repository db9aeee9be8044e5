"""Models that are fitted on rows on disk, or on a cluster, are those of a fit in memory."""

import errno
import os
import re
import warnings
from functools import partial
from operator import attrgetter

import fastbow
import numpy as np
import pyarrow as pa
import pytest
from fastbow import CountVectorizer, HashingVectorizer, TextClassifier, TfidfVectorizer, corpus
from fastbow.core import native, threads
from fastbow.jobs import fitting, streamed_models
from fastbow.jobs.dask_executor import DaskExecutor
from fastbow.jobs.job import Job
from fastbow.jobs.training import train_by_plan
from fastbow.training.examples import ListedExamples
from fastbow.training.path import Plan
from pyarrow import parquet
from sklearn import linear_model, svm

from tests.clusters import cluster
from tests.support import not_on_windows


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weight", [None, "balanced"])
@pytest.mark.parametrize("name", ["LinearSVC", "LogisticRegression"])
def test_linear_models_learn_from_the_disk(name, weight, classes, records, tmp_path, monkeypatch):
    """The rows are sorted by class, and some are repeated with another label."""
    columns = [[record[name] for record in records] for name in ("text", "label")]
    texts, labels = columns[0] + columns[0][:20], [len(label) % classes for label in columns[1]]
    labels += [(label + 1) % classes for label in labels[:20]]
    texts, labels = zip(*sorted(zip(texts, labels, strict=True), key=lambda p: p[1]), strict=True)
    for at in range(0, len(texts), 100):
        table = pa.table({"text": texts[at : at + 100], "label": labels[at : at + 100]})
        parquet.write_table(table, tmp_path / f"{at:05}.parquet")
    model = TextClassifier(TfidfVectorizer(), getattr(fastbow, name)(class_weight=weight))
    monkeypatch.setattr(type(model.classifier), "fit", lambda *_: pytest.fail("It is in memory."))
    ours = corpus.train(corpus.read(tmp_path), model, holdout=0, matrix_memory=0)

    rows = TfidfVectorizer().fit_transform(texts)
    peer = svm.LinearSVC(tol=1e-10) if name == "LinearSVC" else linear_model.LogisticRegression()
    expected = peer.set_params(class_weight=weight).fit(rows, labels).decision_function(rows)
    fastbow.save(ours, tmp_path / "model")
    found = fastbow.load(tmp_path / "model").decision_function(list(texts))
    np.testing.assert_allclose(found, expected, atol=1e-3 if name == "LinearSVC" else 1e-5)


def test_a_streamed_fit_does_not_depend_on_threads(files):
    weights = []
    for n_jobs in (1, 3):
        model = TextClassifier(CountVectorizer(), fastbow.LinearSVC(max_iter=2, n_jobs=n_jobs))
        with pytest.warns(UserWarning, match="failed to converge"):
            model = corpus.train(corpus.read(files), model, holdout=0, matrix_memory=0)
        weights.append(model.classifier_.coef_)
    np.testing.assert_array_equal(*weights)


@pytest.mark.parametrize("max_iter", [2, 1000])
@pytest.mark.parametrize("C", [1, 100])
def test_a_streamed_svm_reaches_the_optimum_or_warns(C, max_iter, tmp_path):
    """Raw counts with random labels are badly conditioned, so a rough step can be very short."""
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.zipf(1.5, size)) for size in range(1, 600, 5)]
    labels = random.integers(2, size=len(texts))
    parquet.write_table(pa.table({"text": texts, "label": labels}), path := tmp_path / "a.parquet")
    model = TextClassifier(CountVectorizer(), fastbow.LinearSVC(C=C, max_iter=max_iter))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = corpus.train(corpus.read(path), model, holdout=0, matrix_memory=0)
    model.set_params(classifier__tol=1e-9, classifier__max_iter=10**5).fit(texts, labels)
    error = np.abs(found.decision_function(texts) - model.decision_function(texts)).max()
    assert error < 1e-3 or "a lower C" in str(caught[0].message)
    assert bool(caught) == (max_iter == 2) or C > 1


def test_a_streamed_model_has_the_types_of_one_in_memory(files):
    model = TextClassifier(TfidfVectorizer(dtype=np.float32), fastbow.LogisticRegression())
    fits = [corpus.train(corpus.read(files), model, holdout=0, matrix_memory=m) for m in (0, None)]
    assert fits[0].classifier_.coef_.dtype == fits[1].classifier_.coef_.dtype


def examples(kind, count=600, length=12, terms=300):
    """Texts whose words lean to their classes, sorted by class."""
    random, classes = np.random.default_rng(0), 2 if kind == "two" else 5
    numbers = np.sort(np.minimum(random.geometric(0.4, count) - 1, classes - 1))
    draws = random.zipf(1.3, (count, length)) + numbers[:, None] * (random.random((count, 1)) < 0.8)
    texts = [" ".join(f"w{word}" for word in row) for row in (draws % terms).tolist()]
    labels = [f"c{number}" for number in numbers]
    if kind == "several":
        more = random.choice(["c0", "c1", "x"], count).tolist()
        labels = [["all", *pair] for pair in zip(labels, more, strict=True)]
    return texts, labels


def written(texts, labels, folder, files=6):
    for at, rows in enumerate(np.array_split(np.arange(len(texts)), files)):
        part = slice(rows[0], rows[-1] + 1)
        table = pa.table({"text": texts[part], "label": labels[part]})
        parquet.write_table(table, folder / f"{at:02}.parquet")
    return corpus.read(folder)


MODELS = {
    "svm": lambda: TextClassifier(TfidfVectorizer(), fastbow.LinearSVC(C=2)),
    "hashed svm": lambda: TextClassifier(HashingVectorizer(n_features=512), fastbow.LinearSVC()),
    "logistic": lambda: TextClassifier(TfidfVectorizer(), fastbow.LogisticRegression()),
    "nbsvm": lambda: TextClassifier(CountVectorizer(), fastbow.NBSVM()),
    "nb": lambda: TextClassifier(TfidfVectorizer(), fastbow.MultinomialNB()),
    "wide nb": lambda: TextClassifier(
        HashingVectorizer(n_features=2**14, alternate_sign=False), fastbow.ComplementNB()
    ),
    "bernoulli": lambda: TextClassifier(CountVectorizer(), fastbow.BernoulliNB()),
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster")) as client:
        yield client


ON_A_CLUSTER = [pytest.mark.slow, not_on_windows("process groups, to stop the cluster")]


@pytest.fixture(params=["disk", pytest.param("cluster", marks=ON_A_CLUSTER)])
def place(request):
    """The arguments of `corpus.train` that keep the rows there."""
    is_remote = request.param == "cluster"
    return {"client": request.getfixturevalue("client")} if is_remote else {"matrix_memory": 0}


def scores(model, texts):
    has_scores = hasattr(model, "decision_function")
    return model.decision_function(texts) if has_scores else model.predict_proba(texts)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize("kind", ["two", "five", "several"])
@pytest.mark.parametrize("name", MODELS)
def test_the_scores_are_those_of_a_fit_in_memory(name, kind, place, tmp_path, monkeypatch):
    texts, labels = examples(kind)
    expected = MODELS[name]().fit(texts, labels)
    monkeypatch.setattr(fitting, "joined_labels", lambda _: pytest.fail("It is in memory."))
    found = corpus.train(written(texts, labels, tmp_path), MODELS[name](), holdout=0, **place)
    fastbow.save(found, tmp_path / "model")
    for model in (found, fastbow.load(tmp_path / "model")):
        assert model.classes_.tolist() == expected.classes_.tolist()
        np.testing.assert_allclose(scores(model, texts), scores(expected, texts), atol=1e-3)
    assert type(found.predict(texts)) is type(expected.predict(texts))
    assert type(found.classifier_) is type(expected.classifier_)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize(
    ("name", "kind"),
    [("svm", "several"), ("logistic", "several"), ("nbsvm", "five"), ("nbsvm", "two")],
)
def test_balanced_classes(name, kind, place, tmp_path):
    texts, labels = examples(kind)
    expected = ListedExamples(texts, labels, None).fitted(MODELS[name](), is_balanced=True)
    job = Job(written(texts, labels, tmp_path), None, place.get("client"), False)
    found = train_by_plan(job, Plan(MODELS[name](), is_balanced=True), 10**6, 0).model
    np.testing.assert_allclose(scores(found, texts), scores(expected, texts), atol=1e-3)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize("kind", ["five", "several"])
def test_held_out_scores_and_calibration_are_the_same(kind, place, tmp_path):
    data, plan = written(*examples(kind), tmp_path), Plan(MODELS["svm"](), 0.2, reports=True)
    expected = train_by_plan(Job(data, None, None, False), plan, 10**6, None)
    found = train_by_plan(Job(data, None, place.get("client"), False), plan, 10**6, 0)
    assert found.findings.report.accuracy == expected.findings.report.accuracy
    probabilities = (each.model.predict_proba(examples(kind)[0]) for each in (found, expected))
    np.testing.assert_allclose(*probabilities, atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["two", "five"])
def test_a_large_file_that_is_sorted_by_label_takes_tens_of_passes(kind, tmp_path):
    """It fills several windows. The rows that are kept in memory change no bit."""
    texts, labels = examples(kind, 150_000, 40, 20_000)
    data, model = (
        written(texts, labels, tmp_path),
        TextClassifier(TfidfVectorizer(), fastbow.LinearSVC()),
    )
    found, cached = (corpus.train(data, model, holdout=0, matrix_memory=mb) for mb in (0, 30))
    np.testing.assert_array_equal(found.classifier_.coef_, cached.classifier_.coef_)
    assert found.classifier_.n_iter_ < 60
    expected = scores(model.fit(texts, labels), texts)
    np.testing.assert_allclose(scores(found, texts), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["svm", "logistic"])
def test_progress_shows_the_pass_and_the_time_left(name, tmp_path, capsys):
    data = written(*examples("two"), tmp_path)
    corpus.train(data, MODELS[name](), holdout=0, matrix_memory=0, progress=True)
    last = capsys.readouterr().err.split("\r")[-1]
    assert re.fullmatch(r"Fitting, pass \d\d?: 100%.*00:00 left\s*", last)


@not_on_windows("a limit on file sizes")
def test_a_disk_that_fills_with_weighted_rows_is_named(tmp_path, monkeypatch):
    import resource

    limits, make = resource.getrlimit(resource.RLIMIT_FSIZE), native.RowFile

    def limited(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        return make(*arguments)

    data, folder = written(*examples("two"), tmp_path), tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setattr(streamed_models.native, "RowFile", limited)
    try:
        with pytest.raises(OSError, match="temp_dir=") as caught:
            corpus.train(data, MODELS["svm"](), matrix_memory=0, temp_dir=folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, os.listdir(folder)) == (errno.EFBIG, [])


@pytest.mark.parametrize(("usable", "is_streamed"), [(1e5, True), (1e7, False)])
def test_the_matrix_stays_in_memory_if_it_fits_in_half(usable, is_streamed, tmp_path, monkeypatch):
    calls, fit = [], fitting.fitted_on_stream
    monkeypatch.setattr(fitting, "usable_memory", lambda: usable)
    monkeypatch.setattr(fitting, "fitted_on_stream", lambda *a: calls.append(a) or fit(*a))
    corpus.train(written(*examples("two"), tmp_path), MODELS["svm"](), holdout=0)
    assert bool(calls) == is_streamed


@pytest.mark.parametrize(
    ("listing", "files", "limits"),
    [
        ("0::/", {"memory.max": "700"}, [700]),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "5", "a/b/memory.high": "9"}, [9, 5]),
        ("4:memory:/docker/c\n1:cpu:/", {"memory/memory.limit_in_bytes": "800"}, [800]),
        ("0::/", {}, []),
    ],
)
def test_a_containers_limit_is_found(listing, files, limits, tmp_path):
    paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (paths | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(threads.cgroup_limits(tmp_path)) == limits


# The worker that is first to reach its 20th block of the solver's passes dies, and loses its rows.
ARM = """
import itertools, os, signal
from fastbow.core import native

def add_sums(*given, add=native.add_sums, blocks=itertools.count()):
    if next(blocks) == 20 and not os.path.exists({marker!r}):
        os.makedirs({marker!r}, exist_ok=True)
        os.kill(os.getpid(), signal.SIGKILL)
    return add(*given)

native.add_sums = add_sums
"""


@pytest.mark.slow
@not_on_windows("process groups, to stop the cluster")
@pytest.mark.parametrize("name", ["svm", "logistic"])
def test_a_worker_that_dies_changes_no_bit(name, client, tmp_path):
    data = written(*examples("five"), tmp_path, files=11)
    client.wait_for_workers(2, 60)
    expected = corpus.train(data, MODELS[name](), holdout=0, client=client)
    workers = client.run(exec, ARM.format(marker=str(tmp_path / ".killed")), {})
    found = corpus.train(data, MODELS[name](), holdout=0, client=client)
    assert workers.keys() - client.nthreads().keys()
    np.testing.assert_array_equal(found.classifier_.coef_, expected.classifier_.coef_)


@pytest.mark.slow
@not_on_windows("process groups, to stop the cluster")
def test_arrays_that_are_sent_to_every_worker_stay_aligned(client):
    """One worker gets them from the client, and passes them on to the others."""
    client.wait_for_workers(2, 60)
    for size in (10, 1001, 30_001):
        arrays = [np.zeros(size, dtype) for dtype in (np.float64, np.uint8, np.int32, np.float64)]
        work = partial(map, attrgetter("flags.aligned"), arrays)
        with DaskExecutor([], client)._sent(work) as sent:
            for worker in client.nthreads():
                assert client.submit(lambda f: all(f()), sent, workers=worker, pure=False).result()
