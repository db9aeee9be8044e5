"""Being a scikit-learn estimator."""

import inspect
import pickle
from pathlib import Path

import fastbow
import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, naive_bayes, neighbors, svm
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support import assert_close

PARENTS = [
    text.CountVectorizer,
    text.TfidfVectorizer,
    text.HashingVectorizer,
    text.TfidfTransformer,
    naive_bayes.MultinomialNB,
    naive_bayes.ComplementNB,
    naive_bayes.BernoulliNB,
    neighbors.KNeighborsClassifier,
    linear_model.LogisticRegression,
    svm.LinearSVC,
]


def named_arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]


@pytest.mark.parametrize("parent", PARENTS)
def test_a_subclass_with_every_parameter(parent):
    ours = getattr(fastbow, parent.__name__)()
    assert isinstance(ours, parent)
    assert parent().get_params().items() <= ours.get_params().items()
    assert clone(ours.set_params(n_jobs=3)).n_jobs == 3
    assert repr(ours) == f"{parent.__name__}(n_jobs=3)"
    for name, method in inspect.getmembers(parent, inspect.isfunction):
        if not name.startswith("_"):
            assert named_arguments(getattr(type(ours), name)) == named_arguments(method), name


def test_tfidf_is_a_count_vectorizer():
    assert issubclass(fastbow.TfidfVectorizer, fastbow.CountVectorizer)


def inexact_checks(estimator):
    if not isinstance(estimator, svm.LinearSVC):
        return {}
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "The solver stops within a tolerance, as scikit-learn's does.")


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [getattr(fastbow, parent.__name__)() for parent in PARENTS[3:]],
    expected_failed_checks=inexact_checks,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer", "TfidfTransformer"])
def test_not_fitted(name):
    with pytest.raises(NotFittedError):
        getattr(fastbow, name)().transform(["aa"])


@pytest.mark.slow
def test_a_grid_search_in_worker_processes(passages):
    texts, labels = [p.text for p in passages[::8]], [p.package for p in passages[::8]]
    grid = {"countvectorizer__ngram_range": [(1, 1), (1, 2)], "multinomialnb__alpha": [0.1, 1]}

    def scores(vectorizers, classifiers, n_jobs):
        steps = vectorizers.CountVectorizer(), vectorizers.TfidfTransformer()
        pipeline = make_pipeline(*steps, classifiers.MultinomialNB())
        search = GridSearchCV(pipeline, grid, cv=2, n_jobs=n_jobs, error_score="raise")
        return search.fit(texts, labels).cv_results_["mean_test_score"]

    assert_close(scores(fastbow, fastbow, 2), scores(text, naive_bayes, 1))


def test_a_column_transformer():
    table = pd.DataFrame({"title": ["red kite", "blue sky"], "body": ["a fox", "the red fox"]})

    def columns(library):
        steps = [
            ("t", library.TfidfVectorizer(), "title"),
            ("b", library.CountVectorizer(), "body"),
        ]
        return ColumnTransformer(steps).fit(table)

    ours, theirs = columns(fastbow), columns(text)
    assert_close(ours.transform(table), theirs.transform(table))
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert "TfidfVectorizer" in ours._repr_html_()


def test_pickles_of_the_first_release_load():
    with (Path(__file__).parent / "data" / "estimators-1.pickle").open("rb") as file:
        stored = pickle.load(file)
    for vectorizer, classifier, probabilities in stored["models"]:
        rows = vectorizer.transform(stored["documents"])
        np.testing.assert_allclose(classifier.predict_proba(rows), probabilities)
    for model, probabilities in stored["text models"]:
        np.testing.assert_allclose(model.predict_proba(stored["documents"]), probabilities)
    assert stored["index"].search("fox")[0].tolist() == [3, 1]
    assert (stored["report"] + stored["report"]).accuracy == 0.75


class OwnState:
    """The usual way to keep something out of a pickle."""

    def __getstate__(self):
        return dict(vars(self))

    def __setstate__(self, state):
        vars(self).update(state)


class OwnVectorizer(OwnState, fastbow.TfidfVectorizer):
    def __init__(self):
        vars(self).update(vars(text.TfidfVectorizer()), _stop_words=[], _vocabulary=None, _count=0)


class OwnClassifier(OwnState, fastbow.BernoulliNB):
    def __init__(self):
        vars(self).update(vars(naive_bayes.BernoulliNB()), _features=[])


def test_subclasses_with_their_own_constructor_and_state():
    pipeline = make_pipeline(OwnVectorizer(), OwnClassifier()).fit(["aa", "bb"], [0, 1])
    stored = pickle.dumps(pipeline)
    assert b"engine" not in stored
    assert pickle.loads(stored).predict(["bb", "aa"]).tolist() == [1, 0]


class OwnTextClassifier(OwnState, fastbow.TextClassifier):
    pass


def test_subclasses_with_their_own_state_go_on_learning():
    vectorizer = OwnVectorizer().partial_fit(["aa"])
    model = OwnTextClassifier().partial_fit(["aa"], [0])
    stored = pickle.dumps((vectorizer, model))
    assert b"engine" not in stored
    vectorizer, model = pickle.loads(stored)
    assert vectorizer.partial_fit(["bb"]).vocabulary_ == {"aa": 0, "bb": 1}
    assert model.partial_fit(["bb"], [1]).predict(["bb", "aa"]).tolist() == [1, 0]


def test_a_tokenizer_that_the_first_release_pickled():
    tokenize = pickle.loads(b"cfastbow.engine.scripts\ntokenize\n.")
    assert tokenize("red 中文字 อากาศ") == ["red", "中文", "文字", "อากาศ"]
