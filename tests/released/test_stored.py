"""What a release stored still opens, gives the same answers and goes on learning.

`write.py` made the archives, which are never written again. To look at one of their files, unpack
the archive with `tar`.
"""

import json
import pickle
import tarfile
from functools import cache
from pathlib import Path

import fastbow
import pytest
import sklearn
from fastbow import corpus

from tests.released import shards
from tests.released.answers import STAGES, assert_answers, assert_same, plain

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:Your stop_words may be inconsistent"),
]


def version(text):
    return tuple(map(int, text.split(".")[:2]))


INSTALLED = version(sklearn.__version__)
# Nothing promises that an older scikit-learn reads what a newer one stored.
ARCHIVES = {
    f"{path.parent.name}-{written_under}": path
    for path in sorted(Path(__file__).parents[1].glob("data/*/scikit-learn-*.tar.gz"))
    if version(written_under := path.name.removeprefix("scikit-learn-").removesuffix(".tar.gz"))
    <= INSTALLED
}


@cache
def files(archive):
    with tarfile.open(ARCHIVES[archive]) as packed:
        return {entry.name: packed.extractfile(entry).read() for entry in packed}


@cache
def recorded(archive):
    return json.loads(files(archive)["answers.json"])


def is_readable(archive, name, suffix):
    """scikit-learn's own classes can be unpickled only by the version that pickled them."""
    is_theirs = suffix == "pickle" and name.startswith("sklearn-")
    return not is_theirs or version(archive.rpartition("-")[2]) == INSTALLED


def stored(suffix, changed=False):
    """The samples of one format. Those that scikit-learn has changed have a test of their own."""
    return pytest.mark.parametrize(
        ("archive", "name"),
        [
            (archive, name)
            for archive in ARCHIVES
            for name, sample in recorded(archive)["samples"].items()
            if suffix in sample["formats"] and name.startswith("changed-") == changed
            if is_readable(archive, name, suffix)
        ],
    )


def unpack(archive, prefix, folder):
    for name, contents in files(archive).items():
        if name.startswith(prefix):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
    return folder / prefix


def assert_as_recorded(archive, name, load):
    sample = recorded(archive)["samples"][name]
    # A class that scikit-learn has dropped is replaced, so only its answers stay the same.
    is_replaced = name.startswith("changed-")
    if (expected := sample["parameters"]) and not is_replaced:
        parameters = plain(load().get_params(deep=False))
        assert_same({key: parameters[key] for key in expected}, expected, 1e-12, "parameters")
    for stage, answers in sample["stages"].items():
        asked = {q: a for q, a in answers.items() if not is_replaced or q != "classes of the parts"}
        assert_answers(STAGES[stage](load()), asked, sample["tolerance"])


def assert_model_file_as_recorded(archive, name, folder):
    """It must also survive being saved again by this version."""
    path = unpack(archive, f"{name}.fastbow", folder)
    assert_as_recorded(archive, name, lambda: fastbow.load(path))
    fastbow.save(fastbow.load(path), folder / "again")
    assert_as_recorded(archive, name, lambda: fastbow.load(folder / "again"))


def test_a_release_is_recorded():
    assert ARCHIVES


@pytest.mark.slow
@stored("fastbow")
def test_model_files_keep_their_answers(archive, name, tmp_path):
    assert_model_file_as_recorded(archive, name, tmp_path)


@stored("fastbow", changed=True)
def test_models_keep_their_answers_when_scikit_learn_changes(archive, name, tmp_path):
    assert_model_file_as_recorded(archive, name, tmp_path)


@pytest.mark.slow
@stored("pickle")
def test_pickles_keep_their_answers(archive, name):
    contents = files(archive)[f"{name}.pickle"]
    assert_as_recorded(archive, name, lambda: pickle.loads(contents))
    again = pickle.dumps(pickle.loads(contents))
    assert_as_recorded(archive, name, lambda: pickle.loads(again))


@pytest.mark.parametrize(
    ("archive", "name"), [(a, name) for a in ARCHIVES for name in recorded(a)["shards"]]
)
def test_shards_open(archive, name, tmp_path):
    folder = unpack(archive, f"shards/{name}/", tmp_path)
    tolerance = 1e-5 if "float32" in name else 1e-10
    assert_answers(corpus.Shards(folder), recorded(archive)["shards"][name], tolerance)


@pytest.mark.parametrize("archive", ARCHIVES)
def test_pickled_shards_open(archive, tmp_path, monkeypatch):
    unpack(archive, "shards/several/", tmp_path)
    monkeypatch.chdir(tmp_path)
    loaded = pickle.loads(files(archive)["shards.pickle"])
    assert_answers(loaded, recorded(archive)["shards"]["several"], 1e-10)


@pytest.mark.parametrize("archive", ARCHIVES)
def test_an_unfinished_job_is_resumed(archive, tmp_path):
    folder = unpack(archive, f"shards/{shards.UNFINISHED}/", tmp_path)
    with pytest.raises(ValueError, match="not finished"):
        corpus.Shards(folder)
    finished = {path: path.stat().st_ino for path in folder.glob("part-*.npz")}
    assert_answers(shards.resumable_job(folder), recorded(archive)["resumed shards"], 1e-10)
    assert {path: path.stat().st_ino for path in finished} == finished
