import pytest

from tests.cli.support import REVIEWS, installed


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "reviews.fastbow"
    assert "on 23 texts" in installed("train", REVIEWS, "-o", path)
    return path
