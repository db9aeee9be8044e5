import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastbow import CountVectorizer, TextClassifier, TfidfVectorizer, tune
from fastbow.training.candidates import WEIGHTINGS, Candidate
from fastbow.training.split import Groups, Survey, signatures
from fastbow.training.validation import Validator
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone


@pytest.fixture(scope="module")
def examples(passages):
    kept = [p for p in passages[::4] if p.package in ("email", "http", "urllib")]
    return [p.text[:150] for p in kept], [p.package for p in kept]


def without_times(trials):
    return [row | {"seconds": 0} for row in trials]


def test_the_search_is_seeded_wide_and_vectorizes_once(examples, monkeypatch, capsys):
    vectorized, original = [], CountVectorizer.fit_transform
    monkeypatch.setattr(
        CountVectorizer, "fit_transform", lambda v, X: vectorized.append(repr(v)) or original(v, X)
    )
    model = tune(*examples, validation_size=0.3, progress=True)
    assert "candidates" in capsys.readouterr().err
    table = pd.DataFrame(model.tuning_)
    singles = table[table.model != "blend"]
    assert len(vectorized) == len(set(vectorized)) == singles.features.nunique() >= 4
    assert set(singles.model) == {"MultinomialNB", "ComplementNB", "kNN", "NBSVM", "LinearSVC"}
    assert {"counts", "binary", "log-tfidf"} == set(singles.weighting) - {"bm25"}
    assert set(table.min_df) == {1, 2}
    assert table.score.is_monotonic_decreasing
    assert str(model.tuning_).count("\n") == len(table) + 4
    again = tune(*map(iter, examples), validation_size=0.3, n_jobs=1)
    assert without_times(again.tuning_) == without_times(model.tuning_)
    assert np.array_equal(
        clone(model).fit(*examples).decision_function(examples[0]),
        model.decision_function(examples[0]),
    )


def held_out_masks(labels, cv, share, seed, texts=None):
    """Without texts, none is a copy. Multilabel targets are one class."""
    classes, numbers = np.unique(
        labels if np.ndim(labels) == 1 else [0] * len(labels), return_inverse=True
    )
    keys = np.arange(len(labels), dtype=np.uint64) if texts is None else None
    survey = Survey(None if texts is None else signatures(texts), numbers, classes.tolist(), 0, 0)
    groups = Groups.of(survey, keys)
    return [is_held[groups.places] for is_held in groups.held_out(share, cv, seed)]


def test_the_score_is_that_of_a_model_that_never_saw_the_held_out_texts(examples):
    texts, labels = map(np.array, examples)
    model = tune(texts, labels, cv=3, random_state=5)
    masks = held_out_masks(labels, 3, 0, 5, texts)
    hits = [clone(model).fit(texts[~m], labels[~m]).predict(texts[m]) == labels[m] for m in masks]
    assert model.tuning_[0]["score"] == np.concatenate(hits).mean()


@pytest.mark.parametrize("kind", ["two classes", "three classes", "multilabel"])
@pytest.mark.parametrize(
    ("cv", "weighting", "model", "min_df"),
    [
        (3, "log-tfidf", "LinearSVC", 1),
        (7, "log-tfidf", "LinearSVC", 2),
        (2, "bm25", "LinearSVC", 1),
        (3, "binary", "NBSVM", 2),
        (None, "binary", "NBSVM", 1),
        (None, "log-tfidf", "LinearSVC", 2),
        (3, "log-tfidf", "MultinomialNB", 2),
        (2, "counts", "ComplementNB", 1),
    ],
)
def test_folds_that_are_solved_together_score_as_they_do_alone(
    examples, kind, cv, weighting, model, min_df, monkeypatch
):
    monkeypatch.setattr("fastbow.training.candidates._TOLERANCE", 1e-7)
    texts, numbers = np.array(examples[0]), np.unique(examples[1], return_inverse=True)[1]
    targets = {
        "two classes": numbers % 2,
        "three classes": numbers,
        "multilabel": np.column_stack([numbers == 0, numbers < 2]).astype(int),
    }[kind]
    masks = held_out_masks(targets, cv, 0.3, 0)
    candidates = [Candidate("words", weighting, model, C, min_df) for C in (0.03, 3)]
    validator = Validator(texts, targets, masks, "accuracy", 0, {"n_jobs": None})
    for candidate, table in zip(candidates, validator.tables(candidates), strict=True):
        vectorizer = TfidfVectorizer(min_df=min_df, **WEIGHTINGS[weighting])
        alone = TextClassifier(vectorizer, candidate.classifier(0, None))
        hits = [alone.fit(texts[~m], targets[~m]).predict(texts[m]) == targets[m] for m in masks]
        assert (
            validator.score(table)
            == np.concatenate([h.reshape(len(h), -1).all(axis=1) for h in hits]).mean()
        )


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=6),
    st.sampled_from([None, 2, 5]),
    st.sampled_from([0.2, 0.9]),
)
def test_splits_are_stratified_and_keep_every_class_of_two_texts_in_training(sizes, cv, share):
    sizes = np.array([*sizes, 10])
    labels = np.repeat(np.arange(len(sizes)), sizes)
    for mask in held_out_masks(labels, cv, share, 0):
        held_out = np.bincount(labels, mask)
        assert (held_out < sizes)[sizes > 1].all()
        assert (abs(held_out - sizes * (1 / cv if cv else share)) <= 1).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Label")
def test_small_odd_and_multilabel_data():
    model = tune(["x y", "x z", "q r", "q s", "lone"], list("aabbc"), scoring="f1_macro")
    assert model.predict(["x", "q", "lone"]).tolist() == list("abc")
    texts = ["red fox", "red kite", "grey fox", "grey kite"] * 4
    assert tune(texts, [text.split() for text in texts]).predict(["red fox"]) == [["fox", "red"]]


@pytest.mark.slow
@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_of_labels_keeps_its_names(table):
    texts = ["red fox", "red kite", "grey fox", "grey kite"] * 2
    red, fox = [1, 1, 0, 0] * 2, [1, 0, 1, 0] * 2
    labels = table({"red": red, "fox": fox})
    for model in (tune(texts, labels, cv=2), TextClassifier().fit(texts, labels)):
        assert model.classes_.tolist() == ["red", "fox"]
        assert model.score(texts, table({"fox": fox, "red": red})) == 1
        with pytest.raises(ValueError, match="has the columns"):
            model.score(texts, table({"fox": fox, "grey": red}))


@pytest.mark.parametrize(
    ("texts", "labels", "options", "message"),
    [
        (["aa", "bb"], ["x", "y"], {}, "too few texts"),
        (["aa", "bb"], ["x", "x"], {}, "more than one class"),
        (["aa", "bb"], ["x", None], {}, "row 1 is missing"),
        (["aa", "bb"], ["x"], {}, "2 texts but 1 labels"),
        (["aa", None] * 2, list("xyxy"), {}, "row 1 is missing"),
        ([""] * 4, list("xyxy"), {}, "empty vocabulary"),
        (["aa"] * 4, list("xyxy"), {"cv": 1}, "cv must be"),
        (["aa"] * 4, list("xyxy"), {"validation_size": 20}, "validation_size must be"),
    ],
)
@pytest.mark.filterwarnings("ignore:There are too few distinct")
def test_bad_input(texts, labels, options, message):
    with pytest.raises(ValueError, match=message):
        tune(texts, labels, **options)


@pytest.mark.parametrize("cv", [5, 10**9])
def test_more_folds_than_texts_are_refused(cv):
    with pytest.raises(ValueError, match="more folds than there are texts: 4"):
        tune(["red kite", "grey fox"] * 2, ["bird", "mammal"] * 2, cv=cv)


def coin_flips(count=200):
    random = np.random.default_rng(1)
    texts = [
        " ".join("".join(random.choice(list("abcdefgh"), 4)) for _ in range(12))
        for _ in range(count)
    ]
    return texts, random.choice(["heads", "tails"], count).tolist()


def test_copies_do_not_raise_the_score():
    texts, labels = coin_flips()
    copies = [*texts, *map(str.upper, texts), *(f" {t.replace(' ', '  ')}\n" for t in texts)]
    model = tune(copies, labels * 3)
    assert model.tuning_[0]["score"] < 0.65
    assert model.tuning_.copies == 400
    assert "400" in str(model.tuning_).splitlines()[0]


def test_one_text_for_each_class_is_still_tuned_but_with_a_warning():
    with pytest.warns(UserWarning, match="scores are those of copies"):
        assert tune(["good", "bad"] * 4, [1, 0] * 4).predict(["good"]).tolist() == [1]
