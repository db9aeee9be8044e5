"""LogisticRegression and LinearSVC as drop-in classes, and inside TextClassifier."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from fastbow import NBSVM, LinearSVC, LogisticRegression, TextClassifier
from fastbow.core import native
from numpy.testing import assert_allclose
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from tests.storage.models import LABEL_SETS, LABELS, QUERIES, TEXTS
from tests.strategies import random_problem
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")

PARENTS = {LogisticRegression: linear_model.LogisticRegression, LinearSVC: svm.LinearSVC}
both = pytest.mark.parametrize("cls", PARENTS)
X, Y, WEIGHTS = random_problem(0, 45, 80, 3)


def outcome(model, *data):
    """The scores or the error, and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = model.fit(*data).decision_function(X)
        except ValueError as error:
            result = type(error), str(error)
    return result, {(w.category, str(w.message)[:20]) for w in caught if "iprint" not in str(w)}


def with_cell(value):
    changed = X.copy()
    changed.data[3] = value
    return changed


@both
@pytest.mark.parametrize(
    "convert",
    [
        *(sp.csr_array, sp.csc_matrix, sp.coo_array, sp.lil_matrix),
        *(lambda X: X.astype(np.float32), lambda X: X > 0.3, lambda X: (X * 3).astype(np.int64)),
        lambda X: sp.csr_matrix((np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), X.indptr * 2)),
    ],
)
@pytest.mark.parametrize("labels", [Y % 2 == 0, np.array(["b", "é", "a"], object)[Y]])
def test_every_kind_of_sparse_matrix_is_native(cls, convert, labels):
    rows = convert(X)
    canonical = rows.tocsr(copy=True)
    canonical.sum_duplicates()
    ours, theirs = cls(tol=1e-6).fit(rows, labels), PARENTS[cls](tol=1e-6).fit(canonical, labels)
    assert ours.fallback_reason_ is None
    assert vars(theirs).keys() - {"_skl_callbacks"} <= vars(ours).keys()
    for name in ("coef_", "intercept_", "classes_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    scores, expected = ours.decision_function(rows), theirs.decision_function(rows)
    assert scores.dtype == expected.dtype
    assert_allclose(scores, expected, atol=5e-3 if rows.dtype == np.float32 else 1e-4)


@pytest.mark.parametrize(
    ("cls", "options", "data", "reason"),
    [
        (LogisticRegression, {"solver": "newton-cg"}, (X, Y), "solver='newton-cg'"),
        (LogisticRegression, {"solver": "saga", "l1_ratio": 0.5}, (X, Y), "solver|l1_ratio"),
        (LogisticRegression, {}, (X.toarray() + 1, Y), "not a sparse matrix"),
        (LogisticRegression, {}, (X, Y, WEIGHTS - 0.1), "sample weight is negative"),
        (LinearSVC, {"penalty": "l1"}, (X, Y), "penalty='l1'"),
        # With more classes, scikit-learn reads past this solver's one iteration count, and so it
        # warns of convergence at random.
        (LinearSVC, {"multi_class": "crammer_singer"}, (X, Y % 2), "crammer_singer"),
        (LinearSVC, {}, (X, Y, WEIGHTS - 0.1), "sample weight is negative"),
        (LinearSVC, {"class_weight": {0: -1}}, (X, Y), "class weight is negative"),
    ],
)
def test_other_fits_go_to_scikit_learn_and_say_why(cls, options, data, reason):
    ours, theirs = (each(**options, random_state=0) for each in (cls, PARENTS[cls]))
    (scores, caught), (expected, expected_caught) = outcome(ours, *data), outcome(theirs, *data)
    assert_close(scores, expected)
    assert caught == expected_caught
    assert any(part in ours.fallback_reason_ for part in reason.split("|"))
    assert ours.set_params(**cls().get_params()).fit(X, Y).fallback_reason_ is None


@both
@pytest.mark.parametrize(
    ("options", "data"),
    [
        ({}, (with_cell(np.nan), Y)),
        ({}, (with_cell(np.inf), Y)),
        ({}, (X, Y * 0)),
        ({}, (X, Y + 0.5)),
        ({}, (X, Y[1:])),
        ({}, (X, None)),
        ({}, (X[:0], Y[:0])),
        ({}, (X, Y, WEIGHTS[1:])),
        ({}, (X, Y, WEIGHTS * np.nan)),
        ({"class_weight": {7: 1}}, (X, Y)),
        ({"tol": -1}, (X, Y)),
        ({"dual": "neither"}, (X, Y)),
    ],
)
def test_bad_input_gets_scikit_learns_error_and_changes_nothing(cls, options, data):
    model = cls().fit(X[:, :7], Y % 2).set_params(**options)
    before = dict(vars(model))
    error, _ = outcome(model, *data)
    assert error == outcome(PARENTS[cls](**options), *data)[0]
    assert issubclass(error[0], ValueError)
    assert all(vars(model)[name] is before[name] for name in before.keys() | vars(model).keys())


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        *((LogisticRegression, o) for o in ({"dual": True}, {"C": 3}, {"C": np.inf, "tol": 0.01})),
        *(
            (LogisticRegression, {"penalty": penalty, "tol": 0.01})
            for penalty in ("l2", "l1", None)
        ),
        *((LogisticRegression, {"multi_class": value}) for value in ("ovr", "multinomial")),
        *((LogisticRegression, {"alpha": value, "tol": 0.01}) for value in (0, 0.2)),
        (LogisticRegression, {"max_iter": 2}),
        (LinearSVC, {"max_iter": 10, "tol": 1e-12, "C": 1e-3, "dual": False, "loss": "hinge"}),
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_parameters_mean_what_the_installed_scikit_learn_says(cls, options, classes):
    if not options.keys() <= PARENTS[cls]().get_params().keys():
        with pytest.raises(TypeError, match="unexpected keyword"):
            cls(**options)
        return
    (found, caught), (expected, expected_caught) = (
        outcome(each(**options), X, Y % classes) for each in (cls, PARENTS[cls])
    )
    assert caught == expected_caught
    if isinstance(expected, tuple):
        assert found == expected
    else:
        assert_allclose(found, expected, atol=1e-6)


@both
def test_added_parameters_are_listed_once_they_are_set(cls):
    assert cls().get_params() == PARENTS[cls]().get_params()
    model = clone(cls().set_params(progress=False, n_jobs=2))
    assert (model.get_params()["progress"], model.n_jobs) == (False, 2)
    with pytest.raises(ValueError, match="n_jobs"):
        cls(n_jobs=0).fit(X, Y)
    with pytest.raises(NotFittedError):
        cls().predict(X)


@both
def test_a_bar_is_shown_on_request(cls, capsys):
    for options, is_shown in [({}, False), ({"progress": True}, True), ({"verbose": 1}, True)]:
        cls(**options).fit(X, Y)
        output = capsys.readouterr()
        assert ("iterations" in output.err, output.out) == (is_shown, "")


@both
def test_a_fit_that_is_cut_short_warns_and_counts(cls):
    with pytest.warns(ConvergenceWarning, match="failed to converge") as caught:
        model = cls(max_iter=2).fit(X, Y)
    assert caught.pop(ConvergenceWarning).filename == __file__
    assert np.ravel(model.n_iter_).tolist() == [2]
    assert np.ravel(cls(max_iter=10**30).fit(X, Y).n_iter_)[0] > 2


@both
def test_edited_and_sparse_weights_take_effect(cls):
    model = cls().fit(X, Y)
    model.coef_[:, :3] = 0
    expected = X @ model.coef_.T + model.intercept_
    assert_close(model.decision_function(X), expected)
    assert_close(model.decision_function(X.toarray()), expected)
    assert_close(model.sparsify().decision_function(X), expected)


@both
def test_a_text_classifier_scores_in_one_pass_and_explains(cls, monkeypatch):
    model = TextClassifier(None, cls()).fit(TEXTS, LABELS)
    expected = model.classifier_.decision_function(model.vectorizer_.transform(QUERIES))
    monkeypatch.delattr(native, "linear_scores")
    assert_close(model.decision_function(QUERIES), expected)
    assert next(iter(model.explain("a grey heron").contributions)) in ("heron", "grey heron")
    model.classifier_.sparsify()
    with pytest.raises(ValueError, match=r"Call classifier_\.densify"):
        model.explain("a grey heron")


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize(
    ("classifier", "solver", "calls"),
    [
        (LogisticRegression(class_weight="balanced"), "solve_logistic", 1),
        (LogisticRegression(solver="newton-cg"), "solve_logistic", 0),
        (LinearSVC(tol=1e-9), "solve_svm", 1),
        (NBSVM(tol=1e-9), "solve_svm", 1),
    ],
)
def test_all_labels_are_solved_together(classifier, solver, calls, monkeypatch):
    made, original = [], getattr(native, solver)
    monkeypatch.setattr(native, solver, lambda *given: made.append(1) or original(*given))
    model = TextClassifier(None, classifier).fit(TEXTS, LABEL_SETS)
    assert len(made) == calls
    rows, indicator = (
        model.vectorizer_.transform(TEXTS),
        MultiLabelBinarizer().fit_transform(LABEL_SETS),
    )
    alone = OneVsRestClassifier(classifier).fit(rows, indicator)
    assert repr(model.classifier_) == repr(alone)
    assert_allclose(
        model.classifier_.decision_function(rows), alone.decision_function(rows), atol=1e-7
    )


def test_nbsvm_takes_negative_weights_while_its_counts_stay_positive():
    def fitted(weight):
        return NBSVM(tol=1e-9).fit(X, Y, np.where(np.arange(len(Y)) < 9, weight, 1)).coef_

    assert_allclose(fitted(-1e-9), fitted(0), atol=1e-6)
    with pytest.raises(ValueError, match="negative sample weights"):
        fitted(-99)


@both
def test_a_model_that_was_put_together_by_hand_scores(cls):
    model = cls()
    model.coef_, model.intercept_, model.classes_ = np.ones((1, X.shape[1])), [0.5], Y[:2]
    assert_close(model.decision_function(X), X.toarray().sum(axis=1) + 0.5)


def test_a_subclass_lists_its_own_n_jobs():
    class Own(LinearSVC):
        def __init__(self, n_jobs=None):
            super().__init__()
            self.n_jobs = n_jobs

    assert Own().get_params() == {"n_jobs": None}
