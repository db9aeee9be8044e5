import pickle

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow import BernoulliNB, ComplementNB, MultinomialNB, reference
from hypothesis import given
from hypothesis import strategies as st
from sklearn import naive_bayes

from tests.strategies import random_matrix, seeds
from tests.support import as_rows, assert_close, assert_identical

NAMES = ["MultinomialNB", "ComplementNB", "BernoulliNB"]
CLASSES = [MultinomialNB, ComplementNB, BernoulliNB]
EYE = sp.csr_matrix(np.eye(2))
ATTRIBUTES = ["class_count_", "feature_count_", "class_log_prior_", "feature_log_prob_"]


@st.composite
def models(draw):
    name = draw(st.sampled_from(NAMES))
    parameters = {"alpha": draw(st.sampled_from([1.0, 0.01, 3])), "fit_prior": draw(st.booleans())}
    if name == "ComplementNB":
        parameters["norm"] = draw(st.booleans())
    if name == "BernoulliNB":
        parameters["binarize"] = draw(st.sampled_from([0.0, 1.0, 2.5]))
    return name, parameters


@given(
    models(),
    seeds,
    st.integers(1, 37),
    st.sampled_from([np.float64, np.float32, np.int64, np.uint8]),
    st.sampled_from(["csr", "csc", "coo", "dense"]),
    st.booleans(),
)
def test_native_reference_and_scikit_learn_agree(model, seed, classes, dtype, form, is_weighted):
    (name, parameters), random = model, np.random.default_rng(seed)
    sparse = random_matrix(seed, 80, 12, dtype)
    X = sparse.toarray() if form == "dense" else sparse.asformat(form)
    y = [f"c{number}" for number in random.integers(classes, size=80)]
    weights = (random.random(80) + 0.1).astype(np.float32).tolist() if is_weighted else None

    ours = getattr(fastbow, name)(**parameters).fit(X, y, weights)
    theirs = getattr(naive_bayes, name)(**parameters).fit(X, y, weights)
    plain = getattr(reference, name)(**parameters).fit(as_rows(sparse), y, weights, width=12)
    assert ours.classes_.tolist() == theirs.classes_.tolist() == plain.classes_
    assert ours.classes_.dtype == theirs.classes_.dtype
    for attribute in ATTRIBUTES:
        assert_close(getattr(ours, attribute), getattr(theirs, attribute))
        assert_close(getattr(ours, attribute), getattr(plain, attribute))
    for method in ("predict_joint_log_proba", "predict_proba"):
        assert_close(getattr(ours, method)(X), getattr(theirs, method)(X))
        assert_close(getattr(ours, method)(X), getattr(plain, method)(as_rows(sparse)))


@pytest.mark.parametrize("name", NAMES)
def test_real_text_scores_to_the_last_bit(name, passages, simd_level):
    X = fastbow.CountVectorizer().fit_transform([passage.text for passage in passages])
    y = [passage.package for passage in passages]
    theirs = getattr(naive_bayes, name)(alpha=0.1).fit(X, y)
    for n_jobs in (1, 5):
        ours = getattr(fastbow, name)(alpha=0.1, n_jobs=n_jobs).fit(X, y)
        assert np.array_equal(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X))
        assert np.array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("name", NAMES)
def test_batches_equal_one_fit(name):
    X, y = random_matrix(1, 60, 9), np.arange(60) % 4
    ours, plain = getattr(fastbow, name)(), getattr(reference, name)()
    for start in range(0, 60, 7):
        rows, classes = slice(start, start + 7), None if start else [3, 2, 1, 0]
        ours.partial_fit(X[rows], y[rows], classes)
        plain.partial_fit(as_rows(X[rows]), y[rows], classes, width=9)
    expected = getattr(naive_bayes, name)().fit(X, y).predict_proba(X)
    assert_close(ours.predict_proba(X), expected)
    assert_close(plain.predict_proba(as_rows(X)), expected)


@pytest.mark.parametrize("library", [fastbow, reference])
def test_the_textbook_example(library):
    positive = ["good funny movie", "funny cast", "funny movie", "good cast good movie"]
    negative = ["boring movie boring cast", "boring cast", "boring boring movie"]
    vectorizer = library.CountVectorizer(vocabulary=["funny", "boring", "movie", "cast", "good"])
    rows = vectorizer.fit_transform(positive + negative)
    model = library.MultinomialNB(prior_alpha=1).fit(rows, ["pos"] * 4 + ["neg"] * 3)
    assert_close(np.exp(model.class_log_prior_), [4 / 9, 5 / 9])
    assert_close(np.exp(model.feature_log_prob_) * [[14], [16]], [[1, 6, 3, 3, 1], [4, 1, 4, 3, 4]])
    joint = model.predict_joint_log_proba(vectorizer.transform(["funny movie cast, unknown"]))
    assert_close(np.exp(joint), [[1 / 686, 5 / 768]])


@pytest.mark.parametrize("cls", CLASSES)
def test_prior_alpha_keeps_an_unseen_class_possible(cls):
    model = cls(prior_alpha=1).partial_fit(EYE, [0, 0], classes=[0, 1])
    assert_close(np.exp(model.class_log_prior_), [3 / 4, 1 / 4])


@pytest.mark.parametrize("cls", [MultinomialNB, BernoulliNB])
@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_no_smoothing_gives_no_nan(cls, form):
    model = cls(alpha=0).fit([[2, 0], [0, 3]], [0, 1])
    assert model.predict_proba(form([[0, 1], [1, 0]])).tolist() == [[0, 1], [1, 0]]


def test_alpha_forms():
    with pytest.warns(UserWarning, match="alpha too small"):
        model = MultinomialNB(alpha=0, force_alpha=False).fit(EYE, [0, 1])
    assert model.alpha == 0
    assert np.isfinite(model.feature_log_prob_).all()
    model = MultinomialNB(alpha=[1, 3]).fit(EYE, [0, 1])
    assert_close(np.exp(model.feature_log_prob_), [[0.4, 0.6], [0.2, 0.8]])
    with pytest.raises(ValueError, match="n_features"):
        MultinomialNB(alpha=[1, 2, 3]).fit(EYE, [0, 1])
    with pytest.raises(ValueError, match="single alpha"):
        BernoulliNB(alpha=[1, 2, 3]).fit(np.eye(3), [0, 1, 1])
    with pytest.warns(UserWarning, match="single alpha"):
        model = BernoulliNB(alpha=[1, 3]).fit(EYE, [0, 1])
    assert_close(np.exp(model.feature_log_prob_), [[2 / 3, 1], [1 / 7, 4 / 7]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity"), (-1e-40, "Negative")],
)
def test_a_stored_value_that_is_no_count(value, message, dtype):
    rows = sp.csr_matrix(EYE, dtype=dtype, copy=True)
    rows.data[:] = -0.0, np.finfo(dtype).max
    assert MultinomialNB().fit(rows, [0, 1]).feature_count_.max() == np.finfo(dtype).max
    rows.data[1] = value
    with pytest.raises(ValueError, match=message):
        MultinomialNB().fit(rows, [0, 1])


def test_negative_values():
    hashed = fastbow.HashingVectorizer(n_features=8).transform(["", "foo"])
    for cls in (MultinomialNB, ComplementNB):
        with pytest.raises(ValueError, match=r"^Negative values.*row 1.*alternate_sign=False"):
            cls().fit(hashed, [0, 1])
    assert MultinomialNB().fit(EYE, [0, 1]).predict(sp.csr_matrix([[-1, 0]])) == [1]
    assert BernoulliNB().fit(-EYE, [0, 1]).feature_count_.sum() == 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("parameters", "labels", "weights"),
    [
        ({}, [0, 1], [0, 2]),
        ({}, [0, 1], 3),
        ({}, [0, 1], [-1, 2]),
        ({}, [0, 1], [0, 0]),
        ({}, [0, 1], [1, 2, 3]),
        ({"class_prior": [2, 6], "fit_prior": False}, [0, 1], None),
        ({"class_prior": [0.999, 0.001]}, [0, 1], None),
        ({}, ["b", "a"], None),
        ({}, ["longer", ""], None),
        ({}, ["a\0", "a"], None),
        ({}, ["b", "a", "b"], None),
        ({}, np.array(["b", "a"], dtype=object), None),
        ({}, [True, False], None),
        ({}, [1.0, 2.0], None),
        ({}, [0.5, 1.5], None),
        ({}, np.array([1, 2], dtype=object), None),
        ({}, [7, 7], None),
        ({}, [0, 1, 2], None),
    ],
)
def test_odd_labels_weights_and_priors_as_in_scikit_learn(name, parameters, labels, weights):
    ours, theirs = getattr(fastbow, name)(**parameters), getattr(naive_bayes, name)(**parameters)
    try:
        theirs.fit(EYE, labels, weights)
    except ValueError:
        with pytest.raises(ValueError, match=r"(?i)label|weight|samples"):
            ours.fit(EYE, labels, weights)
        assert not hasattr(ours, "n_features_in_")
        return
    ours.fit(EYE, labels, weights)
    for attribute in ATTRIBUTES:
        assert_close(getattr(ours, attribute), getattr(theirs, attribute))
    if np.isnan(theirs.class_log_prior_).any():
        return
    rows = sp.csr_matrix([[1, 1], [0, 0]])
    assert ours.predict(rows).tolist() == theirs.predict(rows).tolist()
    assert ours.predict(rows).dtype == theirs.predict(rows).dtype


@pytest.mark.parametrize("cls", CLASSES)
def test_a_bad_batch_is_refused_and_changes_nothing(cls):
    model = cls().partial_fit(EYE, ["a", "b"], classes=["a", "b"])
    with pytest.raises(ValueError, match="'z' in row 1"):
        model.partial_fit(EYE, ["a", "z"])
    with pytest.raises(ValueError, match="row 1 is missing"):
        model.partial_fit(EYE, ["a", None])
    with pytest.raises(ValueError, match="Number of priors"):
        model.set_params(class_prior=[1]).partial_fit(EYE, ["a", "b"])
    assert model.feature_count_.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("name", NAMES)
def test_fitted_arrays_are_live_and_pickle(name):
    ours, theirs = (getattr(module, name)().fit(EYE, [0, 1]) for module in (fastbow, naive_bayes))
    ours = pickle.loads(pickle.dumps(ours))
    before = ours.predict_proba(EYE)
    views = [model.feature_log_prob_[0] for model in (ours, theirs)]
    for value in (-3.0, -0.1):
        for view, model in zip(views, (ours, theirs), strict=True):
            view[0], model.class_log_prior_[:] = value, [-9, 0]
        assert_close(ours.predict_proba(EYE), theirs.predict_proba(EYE))
    ours.feature_log_prob_ = theirs.feature_log_prob_ = np.log([[0.1, 0.9], [0.7, 0.3]])
    assert_close(ours.predict_proba(EYE), theirs.predict_proba(EYE))
    assert not np.allclose(ours.predict_proba(EYE), before)


def test_an_overridden_count_is_honoured():
    class Doubling(MultinomialNB):
        def _count(self, X, Y):
            super()._count(2 * X, Y)

    assert Doubling().fit(EYE, [0, 1]).feature_count_.tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("name", NAMES)
def test_the_parent_does_none_of_the_work(name, monkeypatch):
    monkeypatch.setattr(naive_bayes, "safe_sparse_dot", None)
    X = random_matrix(0, 9, 4)
    kept = X.copy()
    assert getattr(fastbow, name)().fit(X, np.arange(9) % 2).predict(X).shape == (9,)
    assert_identical(X, kept)
