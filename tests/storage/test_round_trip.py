"""What is saved comes back whole."""

import io
import os
import subprocess
import sys
from pathlib import Path

import fastbow
import numpy as np
import pytest
import safetensors.numpy
from fastbow.storage.container import DTYPES
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from tests.storage.models import LABELS, NAMES, QUERIES, TEXTS, answers, fitted
from tests.support import not_on_windows

ROOT = Path(__file__).parent.parent.parent
pytestmark = pytest.mark.filterwarnings("ignore:Label .* is present in all")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastbow"


def reloaded(model, path):
    fastbow.save(model, path)
    return fastbow.load(path)


@pytest.mark.parametrize("name", NAMES)
def test_a_loaded_model_answers_exactly_alike(name, path):
    model = fitted(name)
    loaded, first = reloaded(model, path), path.read_bytes()
    assert answers(loaded) == answers(model)
    assert type(loaded) is type(model)
    fastbow.save(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "labels", [[at % 5 for at in range(50)], [[at % 5, at % 3] for at in range(50)]]
)
def test_the_file_holds_each_weight_once(labels, path):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.integers(0, 2000, 200)) for _ in labels]
    model = fastbow.TextClassifier(fastbow.CountVectorizer(), fastbow.LinearSVC()).fit(
        texts, labels
    )
    fastbow.save(model, path)
    stored = fastbow.TextModel.load(path)
    assert list(stored.labels(texts)) == list(model.predict(texts))
    assert path.stat().st_size < 1.5 * stored.linear.weights.nbytes


@pytest.mark.slow
def test_the_same_fit_gives_the_same_bytes_in_any_process(tmp_path):
    script = (
        "import sys, fastbow; from tests.storage.models import *\n"
        "for name in NAMES: fastbow.save(fitted(name), f'{sys.argv[1]}/{name}')\n"
        "from fastbow.cli.demo import standard_library_passages as passages\n"
        "texts, labels = zip(*((p.text, p.package) for p in passages()[::3]))\n"
        "fastbow.save(TextClassifier().fit(texts, labels), f'{sys.argv[1]}/large')"
    )
    runs = []
    for number in "12":
        (tmp_path / number).mkdir()
        environment = os.environ | {"PYTHONHASHSEED": number, "OMP_NUM_THREADS": number}
        command = [sys.executable, "-Wignore", "-c", script, tmp_path / number]
        runs.append(subprocess.Popen(command, cwd=ROOT, env=environment))
    assert [run.wait() for run in runs] == [0, 0]
    for name in [*NAMES, "large"]:
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes(), name


@pytest.mark.parametrize(
    "labels", [["007", "NA"], [7, -2], [True, False], [1.0, 2.0], [2**62, 0], ["\ud83d\ude00", ""]]
)
def test_labels_keep_their_type(labels, path):
    found = reloaded(fastbow.TextClassifier().fit(["aa", "bb"], labels), path).predict(["aa", "bb"])
    assert [(type(x), x) for x in found.tolist()] == [(type(x), x) for x in labels]


@pytest.mark.parametrize("dtype", [object, np.uint8, "U9"])
def test_an_array_of_labels_keeps_its_dtype(dtype, path):
    model = fastbow.MultinomialNB().fit([[1, 0], [0, 1]], np.array(["1", "2"]).astype(dtype))
    assert reloaded(model, path).classes_.dtype == model.classes_.dtype


def test_edits_are_saved(path):
    vectorizer = fastbow.TfidfVectorizer().fit(["aa bb"])
    vectorizer.vocabulary_["cc"] = vectorizer.vocabulary_.pop("aa")
    vectorizer.idf_ = np.array([3.0, 4.0])
    assert reloaded(vectorizer, path).transform(["cc bb"]).toarray().tolist() == [[0.6, 0.8]]


def test_a_loaded_model_explains_and_shows_its_tuning(path):
    model = fitted("tuned")
    loaded = reloaded(model, path)
    assert loaded.explain(QUERIES[0]) == model.explain(QUERIES[0])
    assert [row["score"] for row in loaded.tuning_] == [row["score"] for row in model.tuning_]
    assert "2 folds" in repr(loaded.tuning_)


def test_it_is_a_safetensors_file_and_far_smaller_than_its_arrays(passages, path):
    model = fastbow.TextClassifier().fit([p.text for p in passages], [p.package for p in passages])
    loaded = reloaded(model, path).classifier_.feature_log_prob_
    assert path.stat().st_size < loaded.nbytes / 2
    assert loaded.flags.f_contiguous
    assert np.array_equal(loaded, model.classifier_.feature_log_prob_)
    assert "description" in safetensors.numpy.load_file(path)


@given(
    st_numpy.arrays(
        st.sampled_from(sorted(DTYPES)),
        st.sampled_from([(), (0,), (3, 0), (300,), (2, 400), (300, 2), (8, 8, 8)]),
    ),
    st.sampled_from("CF"),
    st.booleans(),
)
def test_arrays_come_back_bit_for_bit(array, order, has_counts):
    if has_counts and array.size:
        array.flat[::2] = np.arange(0, array.size, 2) % 100
    model, file = fastbow.TfidfTransformer(), io.BytesIO()
    model.idf_ = array = np.array(array, order=order)
    fastbow.save(model, file)
    found = fastbow.load(io.BytesIO(file.getvalue())).idf_
    assert (found.dtype, found.shape, found.tobytes()) == (
        array.dtype,
        array.shape,
        array.tobytes(),
    )


class Subclass(fastbow.CountVectorizer):
    pass


def with_own_method():
    vectorizer = fastbow.CountVectorizer()
    vectorizer.build_tokenizer = lambda: str.split
    return vectorizer


@pytest.mark.filterwarnings("ignore:The parameter 'token_pattern'")
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fastbow.CountVectorizer(tokenizer=str.split), "tokenizer is a Python callable"),
        (fastbow.CountVectorizer(analyzer=list), "analyzer is a Python callable"),
        (fastbow.CountVectorizer(preprocessor=str), "preprocessor is a Python callable"),
        (
            fastbow.TextClassifier(fastbow.CountVectorizer(preprocessor=lambda t: t)),
            "vectorizer__preprocessor is a Python callable",
        ),
        (fastbow.TextClassifier(None, DecisionTreeClassifier()), "classifier is a sklearn.tree"),
        (make_pipeline(Subclass()), "steps is a .*Subclass"),
        (with_own_method(), "build_tokenizer is replaced"),
    ],
)
def test_code_is_refused_by_name(model, message, path):
    with pytest.raises(ValueError, match=message):
        fastbow.save(model.fit(TEXTS, LABELS), path)
    assert not list(path.parent.iterdir())


def test_mistaken_arguments(path):
    with pytest.raises(NotFittedError):
        fastbow.save(fastbow.TextClassifier(), path)
    with pytest.raises(ValueError, match="estimator and then a path"):
        fastbow.save(path, fitted("counts"))
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        fastbow.save(fitted("counts"), path / "deeper")


@pytest.mark.slow
@not_on_windows("a limit on file sizes")
@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_failed_write_leaves_the_old_file(action, path):
    fastbow.save(fitted("counts"), path)
    before = path.read_bytes()
    script = (
        "import resource, signal, sys, fastbow; from tests.storage.models import fitted\n"
        "model, save = fitted('default'), fastbow.save; import fastbow.saving\n"
        f"signal.signal(signal.SIGXFSZ, signal.{action})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); save(model, sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-c", script, path], cwd=ROOT, capture_output=True)
    assert path.read_bytes() == before
    if action == "SIG_IGN":
        assert f"File too large: '{path}'" in run.stderr.decode()
        assert list(path.parent.iterdir()) == [path]
    else:
        assert run.returncode < 0


@not_on_windows("POSIX permissions")
def test_saving_keeps_a_link_and_the_permissions(path):
    path.touch(0o640)
    (link := path.with_name("link")).symlink_to(path)
    fastbow.save(fitted("counts"), link)
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, type(fastbow.load(path))) == (
        0o640,
        fastbow.CountVectorizer,
    )


@pytest.mark.parametrize(
    ("values", "part"),
    [
        (np.arange(400.0).repeat(np.arange(400) % 50) / 7, "repeats"),
        (np.tile([0.1, -0.0, 0.0, np.nan, 1e300], 400), "places"),
        (np.tile([0.1, 0.1, 0.1, 0.2, 0.3], 400), "places"),
    ],
)
def test_arrays_with_few_values_are_stored_short_and_come_back_whole(values, part, tmp_path):
    transformer = fastbow.TfidfTransformer()
    transformer.idf_ = values
    fastbow.save(transformer, tmp_path / "model")
    stored = (tmp_path / "model").read_bytes()
    assert f'"{part}"'.encode() in stored
    assert len(stored) < values.nbytes / 3
    assert fastbow.load(tmp_path / "model").idf_.tobytes() == values.tobytes()


def test_a_set_as_the_vocabulary_is_sorted_again_by_a_refit(path):
    terms = {f"term{number}" for number in range(20)}
    loaded = reloaded(fastbow.CountVectorizer(vocabulary=terms).fit(["aa"]), path)
    assert list(loaded.fit(["aa"]).vocabulary_) == sorted(terms)
