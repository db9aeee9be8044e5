"""Files that are cut, altered, foreign, newer, or crafted with a right checksum."""

import copy
import os
import pickle
import random

import fastbow
import numpy as np
import pytest
import safetensors.numpy
from fastbow.storage import container
from fastbow.text_model.vocabulary import Vocabulary

from tests.storage.models import MAKERS, answers, fitted
from tests.storage.mutations import mutate, serve_or_refuse, unless_a_panic

ROUNDS = 60


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    fastbow.save(fitted("default"), tmp_path / "model")
    return tmp_path / "model"


def test_every_cut_and_every_changed_byte_is_noticed(path):
    whole, chance = path.read_bytes(), random.Random(0)
    for at in [*range(200), *chance.sample(range(len(whole)), 400), len(whole) - 1]:
        changed = bytearray(whole)
        changed[at] ^= 1 << chance.randrange(8)
        for damaged in (whole[:at], changed, whole + whole[: at + 1]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|not a fastbow model|newer fastbow"):
                fastbow.load(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"text,label\n" * 9, "not a fastbow model file"),
        (pickle.dumps(list(range(99))), "looks like a pickle"),
        (safetensors.numpy.save({"weights": np.ones(3)}), "not a fastbow model file"),
        (safetensors.numpy.save({}, {"fastbow": "version 4 of any shape"}), "version 4.*upgrade"),
        (b"\xff" * 64, "not a fastbow model file"),
    ],
)
def test_foreign_and_newer_files(data, message, path):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=message):
        fastbow.load(path)


def estimator(name, parameters=None, **state):
    return {"estimator": {"class": name, "parameters": parameters or {}, "state": state}}


def nested(depth):
    return [nested(depth - 1)] if depth else []


HUGE = {"dtype": "float64", "shape": [2**20] * 2, "order": "C"} | dict.fromkeys(
    ("values", "fills", "mask"), "0"
)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (estimator("os.system", {"command": "true"}), "does not know"),
        (estimator("fastbow.save"), "does not know"),
        (estimator("fastbow.MultinomialNB", predict=1), "lacks 'predict'"),
        (estimator("fastbow.MultinomialNB", __class__=1), "lacks '__class__'"),
        (estimator("fastbow.MultinomialNB", coef_={"array": HUGE}), "more data than it holds"),
        ({"objects": {"dtype": "U99999999", "shape": [9], "items": [""] * 9}}, "more data"),
        ({"type": "object"}, "unknown kind"),
        (nested(200), "nested too deep"),
        ([1, 2], "holds no estimator"),
    ],
)
def test_crafted_files(model, message, path):
    container.write(path, {"model": model}, {"0": np.zeros(1, np.uint8)})
    with pytest.raises(ValueError, match=message):
        fastbow.load(path)


def test_a_file_cannot_point_a_pipeline_at_a_cache_of_pickles(path):
    container.write(
        path, {"model": estimator("sklearn.Pipeline", {"steps": [], "memory": "x"})}, {}
    )
    with pytest.warns(UserWarning, match="memory"):
        assert fastbow.load(path).memory is None


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MAKERS)
def test_mutations_with_a_right_checksum_never_crash(name, path):
    fastbow.save(fitted(name), path)
    (_, description, tensors), chance, refused = container.read(path), random.Random(name), 0
    del tensors["description"]
    for _ in range(ROUNDS):
        changed = copy.deepcopy(description), dict(tensors)
        mutate(*changed, chance)
        container.write(path, *changed)
        serve_or_refuse(path)
        try:
            model = fastbow.load(path)
        except ValueError:
            refused += 1
            continue
        with unless_a_panic():
            answers(model)
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize(
    ("prefixes", "lasts", "terms"),
    [
        ([0, 1], [0, 0], ["aa", "aa aa"]),
        ([2, 0], [1, 0], ["aa aa", "aa"]),
        ([0, 2], [0, 0], None),
        ([0, 3, 2], [0, 0, 0], None),
        ([0, 9], [0, 0], None),
        ([0, 1], [0, 1], None),
        ([0, 1], [0, 64], None),
        ([0], [1], None),
    ],
)
def test_each_term_must_be_a_chain_of_words(prefixes, lasts, terms):
    stored = (
        2,
        " ",
        b"aa",
        *(np.array(part, np.uint8) for part in ([2], prefixes, lasts)),
        len(lasts),
    )
    if terms:
        assert Vocabulary.from_state(stored).terms().names().tolist() == terms
    else:
        with pytest.raises(ValueError, match="a part that it cannot have"):
            Vocabulary.from_state(stored)


def test_a_file_replaced_while_it_is_read_is_not_taken_for_damaged(tmp_path, monkeypatch):
    path, stamp = tmp_path / "model.fastbow", container._STAMP
    fastbow.save(fastbow.CountVectorizer().fit(["old"]), path)

    class Replacing:
        def search(self, start):
            monkeypatch.undo()
            fastbow.save(fastbow.CountVectorizer().fit(["new words"]), path)
            return stamp.search(start)

    monkeypatch.setattr(container, "_STAMP", Replacing())
    assert fastbow.load(path).vocabulary_ == {"old": 0}
