"""If scikit-learn moves a private name, one clear error says so, or `accelerate` declines."""

import re

import pytest

from tests.test_process import run_python

# scikit-learn's own modules are imported first, as they would know the name's new place.
JOB = """
import sys
from sklearn import linear_model, metrics, multiclass, naive_bayes, neighbors, svm, utils
from sklearn.feature_extraction import text

texts = ["red kite", "grey fox"]
{move}
import fastbow
try:
    print({feature})
except ImportError as error:
    print(error)
"""
HIDE_WEIGHTS = "del utils.validation._check_sample_weight"
MOVES = {
    "Python's parser": (
        'del sys.modules["re._parser"]',
        "[fastbow.CountVectorizer(**p).analysis_path() for p in ({}, {'token_pattern': 'a+'})]",
        r"native=True.*native=False.*has no re\._parser",
    ),
    "a module": (
        'sys.modules["sklearn.utils._param_validation"] = None',
        "fastbow.CountVectorizer",
        "has no Interval .* Upgrade fastbow",
    ),
    "a function": (
        HIDE_WEIGHTS,
        "fastbow.NBSVM().fit([[1], [0]], [1, 0]).fit([[1], [0]], [1, 0], [1, 2])",
        "has no _check_sample_weight .* Upgrade fastbow",
    ),
    "a method": (
        "del text._VectorizerMixin._validate_ngram_range",
        "fastbow.CountVectorizer().fit(texts)",
        "has no _validate_ngram_range .* Upgrade fastbow",
    ),
    "under accelerate": (
        f"{HIDE_WEIGHTS}\nrows = text.CountVectorizer().fit_transform(texts * 1000)",
        "(r := fastbow.accelerate()) and naive_bayes.MultinomialNB()"
        ".fit(rows, [0, 1] * 1000, [1, 2] * 1000).class_count_, r.calls[0]['reason']",
        r"\[1000\. 2000\.\] fastbow raised ImportError",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MOVES)
def test_a_moved_name(name):
    move, feature, message = MOVES[name]
    assert re.search(message, run_python(JOB.format(move=move, feature=feature)))
