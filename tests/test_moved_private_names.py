"""A private name that scikit-learn or Python has moved costs speed or one feature, and no more."""

import re

import pytest

from tests.test_process import run_python

# scikit-learn's own modules are imported first, as they would know the name's new place.
JOB = """
import pkgutil, re, sys, warnings
import numpy as np, scipy.sparse as sp
from sklearn import discriminant_analysis, linear_model, metrics, multiclass
from sklearn import naive_bayes, neighbors, svm
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline

def rename(cls, name):
    # It also renames the uses in the methods of the class and its subclasses.
    setattr(cls, name + "_moved", vars(cls)[name])
    delattr(cls, name)
    classes = [cls]
    for owner in classes:
        classes += owner.__subclasses__()
        for method in vars(owner).values():
            method = getattr(method, "fset", method)
            while hasattr(method, "__code__"):
                names = tuple(n + "_moved" * (n == name) for n in method.__code__.co_names)
                method.__code__ = method.__code__.replace(co_names=names)
                method = getattr(method, "__wrapped__", None)

{move}
warnings.simplefilter("ignore")
import fastbow
for module in pkgutil.walk_packages(fastbow.__path__, "fastbow."):
    __import__(module.name)

texts, labels = ["red kite flies", "a red fox", "grey heron", "grey wolf"], [0, 1, 0, 1]
def job(vectorizers, bayes, near, scores):
    tfidf = vectorizers.TfidfVectorizer(token_pattern="[a-z]+", ngram_range=(1, 2))
    rows = tfidf.fit_transform(texts)
    counts = vectorizers.CountVectorizer(vocabulary=["red", "grey"]).fit_transform(texts)
    return np.concatenate([
        rows.toarray().ravel(),
        bayes.MultinomialNB().fit(rows, labels).predict_proba(rows).ravel(),
        bayes.BernoulliNB().partial_fit(counts, labels, [0, 1]).predict_proba(counts).ravel(),
        near.KNeighborsClassifier(1).fit(rows, labels).predict(rows),
        [scores.f1_score(labels, [0, 1, 1, 1], sample_weight=[1, 2, 3, 4])],
    ])
expected = job(text, naive_bayes, neighbors, metrics)
assert np.allclose(job(fastbow, fastbow, fastbow, fastbow.metrics), expected)
for classifier in (None, svm.LinearSVC()):
    assert fastbow.TextClassifier(None, classifier).fit(texts, labels).explain("fox").label == 1
warnings.simplefilter("error")
try:
    print({feature})
except (ImportError, UserWarning) as error:
    print(error)
"""
MOVES = {
    "Python's parser": (
        'del sys.modules["re._parser"]',
        "[fastbow.CountVectorizer(**p).analysis_path() for p in ({}, {'token_pattern': 'a+'})]",
        r"native=True.*native=False.*has no re\._parser",
    ),
    "parameter validation": (
        'sys.modules["sklearn.utils._param_validation"] = None',
        "fastbow.MultinomialNB().fit([[1]], [1])",
        "parameters are not checked. Upgrade fastbow",
    ),
    "functions": (
        "import sklearn.utils.validation as v, sklearn.utils.multiclass as m, sklearn.base as b\n"
        "del v._check_sample_weight, v._check_pos_label_consistency\n"
        "del m._check_partial_fit_first_call, neighbors._base._get_weights\n"
        "del linear_model._base.LinearClassifierMixin",
        "fastbow.NBSVM().fit([[1], [0]], [1, 0], [1, 2])",
        "no _check_sample_weight .* sample_weight cannot be used",
    ),
    "methods": (
        "for name in ['_word_ngrams', '_char_ngrams']: rename(text._VectorizerMixin, name)\n"
        "rename(text._VectorizerMixin, '_validate_vocabulary')\n"
        "rename(text.CountVectorizer, '_count_vocab')\n"
        "rename(text.HashingVectorizer, '_get_hasher')\n"
        "rename(naive_bayes._BaseDiscreteNB, '_check_alpha')",
        "fastbow.TextClassifier().partial_fit(texts, labels).predict(texts)",
        "no _check_alpha .* Upgrade fastbow",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MOVES)
def test_a_moved_name(name):
    move, feature, message = MOVES[name]
    assert re.search(message, run_python(JOB.format(move=move, feature=feature)))
