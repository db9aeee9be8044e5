"""scikit-learn's own objects under `accelerate()`."""

import pickle
import subprocess
import sys
import warnings

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from joblib import Parallel, delayed
from numpy.testing import assert_allclose
from sklearn import linear_model, naive_bayes, neighbors, svm
from sklearn.base import clone
from sklearn.feature_extraction import text
from sklearn.metrics import pairwise
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tests.test_process import run_python

pytestmark = pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")


@pytest.fixture(scope="module")
def examples(passages):
    kept = passages[::9]
    return [p.text for p in kept], np.array([p.package for p in kept])


@pytest.fixture(scope="module")
def rows(examples):
    return text.TfidfVectorizer().fit_transform(examples[0])


def paths(report):
    return {(call["name"], call["native"]) for call in report.calls}


def assert_same_state(ours, theirs, tolerance=1e-12):
    assert type(ours) is type(theirs)
    assert vars(ours).keys() == vars(theirs).keys()
    for name, expected in vars(theirs).items():
        found = vars(ours)[name]
        assert type(found) is type(expected), name
        if hasattr(expected, "get_params"):
            assert_same_state(found, expected)
        elif isinstance(expected, np.ndarray):
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind == "f":
                assert_allclose(found, expected, atol=tolerance, rtol=1e-6)
        elif name not in ("n_iter_", "_stop_words_id"):
            assert found == expected
    assert b"fastbow" not in pickle.dumps(
        {k: v for k, v in vars(ours).items() if k != "vocabulary_"}
    )


def test_undoing_puts_everything_back(rows):
    owners = text.TfidfVectorizer, naive_bayes.MultinomialNB, svm.LinearSVC, pairwise
    before = [dict(vars(owner)) for owner in owners]
    outer = fastbow.accelerate()
    with pytest.raises(ZeroDivisionError), fastbow.accelerate() as inner:
        cosine_similarity(rows) + 1 // 0
    cosine_similarity(rows)
    outer.undo()
    outer.undo()
    cosine_similarity(rows)
    assert [call["calls"] for call in (*inner.calls, *outer.calls)] == [1, 2]
    assert [dict(vars(owner)) for owner in owners] == before
    assert "cosine_similarity  fastbow" in repr(outer)


@pytest.mark.parametrize(
    ("model", "method", "tolerance"),
    [
        (text.TfidfTransformer(sublinear_tf=True), "transform", 1e-12),
        (naive_bayes.MultinomialNB(alpha=0.1), "predict_proba", 1e-12),
        (naive_bayes.ComplementNB(), "predict_joint_log_proba", 1e-11),
        (naive_bayes.BernoulliNB(), "predict_log_proba", 1e-9),
        (linear_model.LogisticRegression(class_weight="balanced"), "predict_proba", 1e-4),
        (svm.LinearSVC(), "decision_function", 1e-3),
    ],
)
def test_models_get_scikit_learns_answers_and_state(model, method, tolerance, rows, examples):
    theirs = clone(model).fit(rows, examples[1])
    expected = getattr(theirs, method)(rows)
    with fastbow.accelerate() as report:
        ours = clone(model).fit(X=rows, y=examples[1])
        answers = [getattr(each, method)(rows) for each in (ours, theirs)]
    for found in answers:
        assert abs(found - expected).max() <= tolerance
    assert {native for _, native in paths(report)} == {True}
    assert_same_state(ours, theirs, tolerance)


class OwnPrior(naive_bayes.MultinomialNB):
    def _update_class_log_prior(self, class_prior=None):
        self.class_log_prior_ = -np.arange(len(self.classes_))


class Plain(naive_bayes.MultinomialNB):
    prior_alpha = 50


@pytest.mark.parametrize(
    ("model", "change", "reason"),
    [
        (Plain(), lambda X: X, None),
        (OwnPrior(), lambda X: X, "_update_class_log_prior is overridden"),
        (
            svm.LinearSVC(penalty="l1", random_state=0),
            lambda X: X,
            "penalty='l1' has no native solver",
        ),
        (naive_bayes.MultinomialNB(), lambda X: X.toarray() + 1, "X is not a sparse matrix"),
        (naive_bayes.MultinomialNB(), lambda X: X[:, :9], None),
    ],
)
def test_the_report_says_why_a_fit_fell_back(model, change, reason, rows, examples):
    theirs = clone(model).fit(change(rows), examples[1])
    with fastbow.accelerate() as report:
        model.fit(change(rows), examples[1])
    assert [(call["native"], call["reason"]) for call in report.calls] == [(not reason, reason)]
    assert_same_state(model, theirs)


def test_bad_rows_get_scikit_learns_error(rows, examples):
    with pytest.raises(ValueError, match="Negative") as expected:
        naive_bayes.MultinomialNB().fit(-rows, examples[1])
    with fastbow.accelerate(), pytest.raises(ValueError, match="Negative") as found:
        naive_bayes.MultinomialNB().fit(-rows, examples[1])
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize("metric", ["cosine", "minkowski", "manhattan"])
@pytest.mark.parametrize("cls", [neighbors.NearestNeighbors, neighbors.KNeighborsClassifier])
def test_neighbours(cls, metric, rows, examples):
    model = cls(n_neighbors=3, metric=metric).fit(rows[20:], examples[1][20:])
    expected = model.kneighbors(rows[:20]), model.kneighbors()
    with fastbow.accelerate() as report:
        found = model.kneighbors(rows[:20]), model.kneighbors()
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours[0], theirs[0], atol=1e-7)
    assert (f"{cls.__name__}.kneighbors", metric != "manhattan") in paths(report)


@pytest.mark.parametrize(
    "name", ["cosine_similarity", "cosine_distances", "euclidean_distances", "linear_kernel"]
)
def test_functions_that_were_imported_earlier(name, rows):
    function = getattr(pairwise, name)
    expected = function(rows[:99], sp.csr_array(rows))
    with fastbow.accelerate() as report:
        assert_allclose(function(rows[:99], Y=sp.csr_array(rows)), expected, atol=1e-7)
    assert paths(report) == {(name, True)}


def test_undoing_keeps_what_the_program_has_replaced_meanwhile(monkeypatch):
    monkeypatch.setattr(svm.LinearSVC, "fit", svm.LinearSVC.fit)
    with fastbow.accelerate():
        svm.LinearSVC.fit = print
    assert svm.LinearSVC.fit is print


def test_fastbows_own_classes_are_left_alone(rows, examples):
    with fastbow.accelerate() as report:
        model = fastbow.LinearSVC(penalty="l1").fit(rows, examples[1])
    assert (report.calls, model.fallback_reason_) == ([], "penalty='l1' has no native solver")


def test_an_untested_scikit_learn_is_mentioned_once(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "7.1.dev0")
    with warnings.catch_warnings(record=True, action="always") as caught:
        fastbow.accelerate().undo()
        fastbow.accelerate().undo()
    assert ["this is 7.1.dev0" in str(warning.message) for warning in caught] == [True]


@pytest.mark.slow
def test_joblibs_workers_are_accelerated_only_meanwhile(examples):
    def scores():
        pipeline = make_pipeline(text.TfidfVectorizer(), naive_bayes.MultinomialNB())
        grid = {"multinomialnb__alpha": [0.01, 0.1]}
        search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, refit=False, error_score="raise")
        return search.fit(*examples).cv_results_["mean_test_score"].tolist()

    def is_patched():
        return "fit" in vars(naive_bayes.MultinomialNB)

    expected = scores()
    with fastbow.accelerate() as report:
        assert scores() == expected
    fits = [call for call in report.calls if call["name"] == "TfidfVectorizer.fit_transform"]
    assert [(call["native"], call["calls"]) for call in fits] == [(True, 4)]
    assert not any(Parallel(2)(delayed(is_patched)() for _ in range(8)))


@pytest.mark.slow
def test_a_pickle_loads_without_fastbow(examples):
    with fastbow.accelerate():
        model = make_pipeline(text.TfidfVectorizer(), linear_model.LogisticRegression())
        stored = pickle.dumps((model.fit(*examples), examples[0], model.predict(examples[0])))
    code = (
        "import pickle, sys; sys.modules['fastbow'] = None\n"
        "model, texts, labels = pickle.load(sys.stdin.buffer)\n"
        "assert (model.predict(texts) == labels).all()"
    )
    assert subprocess.run([sys.executable, "-c", code], input=stored, check=False).returncode == 0


@pytest.mark.slow
def test_the_notebook_extension():
    code = """if True:
        from IPython.core.interactiveshell import InteractiveShell
        from sklearn.feature_extraction.text import CountVectorizer
        original, shell = CountVectorizer.transform, InteractiveShell()
        import fastbow
        assert CountVectorizer.transform is original
        shell.run_line_magic("load_ext", "fastbow")
        CountVectorizer().fit(["red kite"])
        assert shell.user_ns["fastbow_report"].calls[0]["native"]
        shell.run_line_magic("unload_ext", "fastbow")
        assert CountVectorizer.transform is original
    """
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("setup", ["pass", "gc.disable()", "gc.freeze()"])
def test_an_import_leaves_the_garbage_collector_as_it_was(setup):
    code = f"""if True:
        import gc, sys, fastbow
        switch = fastbow.accelerate()
        {setup}
        before = gc.isenabled(), gc.get_freeze_count() > 1000
        import sklearn.naive_bayes
        assert (gc.isenabled(), gc.get_freeze_count() > 1000) == before
        assert "fit" in vars(sklearn.naive_bayes.MultinomialNB)
        switch.undo()
        assert "fit" not in vars(sklearn.naive_bayes.MultinomialNB)
        assert not any("fastbow" in repr(finder) for finder in sys.meta_path)
    """
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


REPLACING = """
import functools, fastbow
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

def log(cls, name):
    original = getattr(cls, name)
    @functools.wraps(original)
    def logged(self, *arguments, **keywords):
        print(name, type(self))
        return original(self, *arguments, **keywords)
    setattr(cls, name, logged)

log(TfidfVectorizer, "fit_transform"), log(LogisticRegression, "fit"), log(MultinomialNB, "predict")
{switch}
[base] = [c for c in LogisticRegression.__mro__[1:] if "decision_function" in vars(c)]
log(base, "decision_function")
CountVectorizer.build_tokenizer = lambda self: list
rows = TfidfVectorizer().fit_transform(["a", "b", "c", "d"])
print(rows.shape, CountVectorizer().fit(["red kite"]).vocabulary_)
for model in LogisticRegression(), MultinomialNB():
    model.fit(rows, [0, 1, 0, 1]).predict(rows)
"""


@pytest.mark.slow
def test_methods_that_the_program_has_replaced_are_called():
    expected = run_python(REPLACING.format(switch=""))
    assert run_python(REPLACING.format(switch="fastbow.accelerate()")) == expected
