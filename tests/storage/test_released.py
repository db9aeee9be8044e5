"""What earlier releases stored still opens. Never write the files in tests/data again."""

import json

import fastbow
import numpy as np
import pytest
from sklearn.feature_extraction import text
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from tests.storage.models import LABELS, QUERIES, TEXTS, VERSION_1, answers
from tests.support import assert_close, assert_same_matrix

ANSWERS = json.loads((VERSION_1 / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_models_answer_as_they_did(name):
    expected, found = dict(ANSWERS[name]), answers(fastbow.load(VERSION_1 / f"{name}.fastbow"))
    numbers = expected.pop("numbers", [])
    np.testing.assert_allclose(found.pop("numbers", []), numbers, rtol=1e-6)
    if name == "bernoulli":
        # Its last two answers are ties, which the last bit of NumPy's logarithm decides.
        assert all(np.isclose(*np.sort(row)[-2:]) for row in np.reshape(numbers, (5, 3))[3:])
        found["labels"][3:] = expected["labels"][3:]
    assert found == expected


@pytest.mark.parametrize("kind", ["CountVectorizer", "TfidfVectorizer"])
def test_learning_goes_on(kind):
    """The files have seen the first four texts."""
    model = fastbow.load(VERSION_1 / f"partial-{kind}.fastbow").partial_fit(TEXTS[4:], LABELS[4:])
    expected = make_pipeline(getattr(text, kind)(min_df=2), MultinomialNB()).fit(TEXTS, LABELS)
    assert_close(model.predict_proba(QUERIES), expected.predict_proba(QUERIES))


def test_trials_load_with_the_names_that_tune_gives():
    weightings = {row["weighting"] for row in fastbow.load(VERSION_1 / "tuned.fastbow").tuning_}
    assert weightings == {"counts", "binary", "log-tfidf", "bm25"}


def test_shards_open():
    """Their input had the first five texts, and a bad record after the second."""
    shards, expected = fastbow.corpus.Shards(VERSION_1 / "shards"), text.TfidfVectorizer()
    assert_same_matrix(shards.matrix(), expected.fit_transform(TEXTS[:5]))
    assert shards.vectorizer().vocabulary_ == expected.vocabulary_
    assert shards.records().select(["record", "label"]).to_pydict() == {
        "record": [1, 2, 4, 5, 6],
        "label": LABELS[:5],
    }
