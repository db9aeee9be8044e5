"""Models that were saved beside other versions of the libraries that they use."""

import pickle
import warnings
from importlib import metadata

import fastbow
import numpy as np
import pytest
import sklearn
from fastbow import CountVectorizer, TextClassifier
from fastbow.classifiers.logistic import with_inverse_penalty
from fastbow.core import native
from fastbow.saving import with_accepted_penalty
from fastbow.storage import container
from sklearn import linear_model
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import make_pipeline

from tests.storage.models import LABELS, QUERIES, TEXTS
from tests.support import assert_close


@pytest.mark.parametrize(
    ("parameters", "library"),
    [({"stemmer": "dutch"}, "PyStemmer"), ({"lemmatizer": "en"}, "simplemma")],
)
def test_another_version_of_a_word_library_warns(parameters, library, tmp_path, monkeypatch):
    model = TextClassifier(CountVectorizer(**parameters)).fit(TEXTS, LABELS)
    fastbow.save(model, path := tmp_path / "model")
    fastbow.save(make_pipeline(model.vectorizer_), nested := tmp_path / "nested")
    stored, version = pickle.dumps(model), metadata.version(library)
    loads = [
        *(lambda: fastbow.load(path), lambda: fastbow.load(nested)),
        *(lambda: fastbow.TextModel.load(path), lambda: pickle.loads(stored)),
    ]
    with warnings.catch_warnings(action="error"):
        assert all(load() is not None for load in loads)
    monkeypatch.setattr(metadata, "version", lambda name: "99.0")
    for load in loads:
        with pytest.warns(UserWarning, match=f"saved with {library} {version}, and 99.0 is"):
            load()


def rewritten(path, change):
    _, description, tensors = container.read(path)
    del tensors["description"]
    change(description["model"]["estimator"])
    container.write(path, description, tensors)
    return fastbow.load(path)


@pytest.mark.filterwarnings("ignore")
def test_a_class_that_scikit_learn_has_dropped(tmp_path, monkeypatch):
    rows = CountVectorizer().fit(TEXTS).transform(TEXTS + QUERIES)
    model = linear_model.SGDClassifier(random_state=0).fit(rows[: len(TEXTS)], LABELS)
    fastbow.save(model, tmp_path / "model")
    monkeypatch.delattr(linear_model, "PassiveAggressiveClassifier", raising=False)
    older = {"class": "sklearn.PassiveAggressiveClassifier", "parameters": {"C": 0.5}}
    loaded = rewritten(tmp_path / "model", lambda stored: stored.update(older))
    assert np.array_equal(loaded.decision_function(rows), model.decision_function(rows))
    assert (loaded.learning_rate, loaded.eta0) == ("pa1", 0.5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", [fastbow, linear_model])
def test_older_probabilities_last_until_the_next_fit(library, tmp_path):
    rows = CountVectorizer().fit_transform(TEXTS)
    model = library.LogisticRegression().fit(rows, LABELS)
    fastbow.save(model, path := tmp_path / "model")
    loaded = rewritten(path, lambda stored: stored["parameters"].update(multi_class="ovr"))
    assert repr(loaded).startswith("LogisticRegression(")
    odds = 1 / (1 + np.exp(-model.decision_function(rows)))
    assert_close(loaded.predict_proba(rows), odds / odds.sum(axis=1, keepdims=True))
    if "multi_class" not in model.get_params():
        assert_close(loaded.fit(rows, LABELS).predict_proba(rows), model.predict_proba(rows))


def test_a_panic_while_loading_is_not_called_damage(tmp_path, monkeypatch):
    class Panicking:
        def __init__(self, *parts):
            raise native.PanicError("The core panicked.")

    fastbow.save(TextClassifier().fit(TEXTS, LABELS), path := tmp_path / "model")
    monkeypatch.setattr(native, "Vocabulary", Panicking)
    for load in (fastbow.load, fastbow.TextModel.load):
        with pytest.raises(native.PanicError):
            load(path)


@pytest.mark.parametrize("library", [fastbow, linear_model])
@pytest.mark.parametrize("stored", [{"C": 4.0}, {"alpha": 0.25}])
@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_the_penalty_is_kept_under_either_name(library, stored, tmp_path):
    rows = CountVectorizer().fit_transform(TEXTS)
    fastbow.save(library.LogisticRegression().fit(rows, LABELS), path := tmp_path / "model")
    loaded = rewritten(path, lambda model: model["parameters"].update(stored))
    expected = library.LogisticRegression(**with_inverse_penalty(4)).fit(rows, LABELS)
    assert_close(loaded.fit(rows, LABELS).coef_, expected.coef_)


def test_a_linear_model_pickled_beside_another_scikit_learn_warns(monkeypatch):
    stored = pickle.dumps(fastbow.LinearSVC(C=3))
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    with pytest.warns(InconsistentVersionWarning, match="LinearSVC"):
        assert pickle.loads(stored).get_params() == fastbow.LinearSVC(C=3).get_params()


@pytest.mark.parametrize(
    ("stored", "restated"),
    [
        ({"penalty": "l1", "C": 4}, {"l1_ratio": 1, "alpha": 0.25}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None, "C": 4}, {"l1_ratio": 0, "alpha": 0}),
        ({"penalty": "l2", "l1_ratio": 0.3}, {"l1_ratio": 0}),
    ],
)
def test_a_penalty_is_restated_where_its_parameter_is_gone(stored, restated):
    assert with_accepted_penalty(stored, ["alpha", "l1_ratio"]) == restated
    assert with_accepted_penalty(stored, ["C", "l1_ratio", "penalty"]) == stored
