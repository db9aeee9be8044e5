"""Models of stems and character n-grams name whole words."""

import csv
import io
import re

import fastbow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fastbow import CountVectorizer, LinearSVC, TextClassifier, TfidfVectorizer, corpus
from fastbow.vectorizers.union import UnionVectorizer

from tests.cli.support import REVIEWS, run
from tests.corpus.test_audit import made_up

TEXTS, LABELS = list(corpus.read(REVIEWS)), corpus.read(REVIEWS).labels()
LETTERS = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4))
ACROSS = TfidfVectorizer(analyzer="char", ngram_range=(1, 4))
VECTORIZERS = [
    LETTERS,
    ACROSS,
    CountVectorizer(analyzer="char_wb", ngram_range=(3, 3)),
    TfidfVectorizer(stemmer="english", ngram_range=(1, 2), negation=True),
    UnionVectorizer([("within", LETTERS), ("across", ACROSS)]),
    UnionVectorizer([("words", TfidfVectorizer()), ("letters", LETTERS)], ["words"]),
]


def terms_of(model, n=10):
    return [term for terms in model.top_features(n).values() for term, _ in terms]


def are_whole(terms):
    text = "\n".join(TEXTS).lower()
    return all(re.search(rf"(?<![\w']){re.escape(term)}(?![\w'])", text) for term in terms)


@pytest.mark.parametrize("classifier", [None, LinearSVC()])
@pytest.mark.parametrize("vectorizer", VECTORIZERS)
def test_terms_are_whole_and_weigh_what_they_add_as_texts(vectorizer, classifier):
    model = TextClassifier(vectorizer, classifier).fit(TEXTS, LABELS)
    assert len(terms_of(model)) == 20
    assert are_whole(model.words_)
    words, weights = zip(*model.top_features()["positive"], strict=True)
    margins = model.decision_function(list(words)) - model.decision_function([""])
    assert weights == pytest.approx(margins)
    fastbow.save(model, file := io.BytesIO())
    assert fastbow.load(io.BytesIO(file.getvalue())).top_features() == model.top_features()


def test_a_stem_is_shown_once_by_its_commonest_word_and_a_phrase_if_it_adds():
    texts = ["Cancelled, not happy", "cancelled: not happy", "cancelling", "happy", "not late"]
    stems = TfidfVectorizer(stemmer="english", ngram_range=(1, 2))
    model = TextClassifier(stems).fit([*texts, "happy day"], list("---+++"))
    assert {term for term, _ in model.top_features()["-"]} - {"not"} == {"cancelled", "not happy"}


def test_scripts_without_spaces():
    texts, labels, _ = made_up(letters=[chr(0x4E00 + at) for at in range(200)], length=2, gap="")
    terms = terms_of(TextClassifier(ACROSS).fit(texts, labels))
    assert all(any(term in text for text in texts) for term in terms)
    assert max(map(len, terms)) == 2


def test_every_way_of_training_notes_the_same_words():
    expected = TextClassifier(LETTERS).fit(TEXTS, LABELS).words_
    for texts in iter(TEXTS), pd.Series(TEXTS), pa.array(TEXTS), corpus.read(REVIEWS):
        assert TextClassifier(LETTERS).fit(texts, LABELS).words_ == expected
    for holdout in 0, 0.2:
        model = corpus.train(corpus.read(REVIEWS), TextClassifier(LETTERS), holdout=holdout)
        assert set(model.words_) == set(expected)


def test_several_labels():
    labels = [[label, "lamp"][: 1 + ("lamp" in t)] for t, label in zip(TEXTS, LABELS, strict=True)]
    model = TextClassifier(LETTERS, LinearSVC()).fit(TEXTS, labels)
    assert model.top_features(1)["lamp"][0][0] == "lamp"


@pytest.mark.parametrize(("count", "min_df"), [(1000, 1), (100, 2), (100, 0.02)])
def test_a_word_of_one_text_is_not_noted(count, min_df, tmp_path):
    texts, labels, own = made_up(count)
    # It is made of telling n-grams, so it would be noted if it were common enough.
    texts[0] += " " + (secret := "".join(own["ant"][:3]))
    texts[3] += " " + (shared := "".join(own["ant"][3:6]))
    texts[6] += " " + shared
    with open(tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    template = TextClassifier(
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=min_df)
    )
    for model in (
        corpus.train(corpus.read(tmp_path / "a.csv"), template),
        template.fit(texts, labels),
    ):
        assert shared in model.words_
        assert secret not in model.words_


@pytest.mark.parametrize(
    "vectorizer",
    [
        None,
        fastbow.HashingVectorizer(analyzer="char", alternate_sign=False),
        TfidfVectorizer(analyzer="char", preprocessor=str.lower),
    ],
)
def test_other_models_note_none(vectorizer):
    assert not hasattr(TextClassifier(vectorizer).fit(TEXTS, LABELS), "words_")


def test_without_words_the_terms_are_shown():
    model = TextClassifier(LETTERS).fit(TEXTS, LABELS)
    del model.words_
    assert set(terms_of(model)) <= set(model.vectorizer_.vocabulary_)
    assert terms_of(TextClassifier(ACROSS).fit(["!!", "??"], [1, 2]), 1) == ["!", "?"]


def test_a_pruned_model_keeps_the_best_that_fit():
    model = TextClassifier(LETTERS).fit(TEXTS, LABELS)
    small = fastbow.prune(model, 0.01, TEXTS, LABELS)
    assert 10 < len(small.words_) < len(model.words_)
    assert np.array_equal(small.words_, model.words_[: len(small.words_)])
    assert small.pruning_["megabytes"] <= 0.01
    assert are_whole(terms_of(small))


def test_inspect_and_the_page_show_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("train", REVIEWS, "--analyzer", "char_wb", "-o", "model", "--html", "trial.html")
    run("evaluate", "model", REVIEWS, "--html", "all.html")
    best = [term for term, _ in fastbow.load("model").top_features(8)["negative"]]
    assert are_whole(best)
    assert ", ".join(best) in run("inspect", "model").stdout
    for page in "trial.html", "all.html":
        assert f">{best[0]}<" in (tmp_path / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_bytes_give_the_words_that_their_texts_do(encoding):
    texts = [text.replace("o", "ö") for text in TEXTS]
    model = TextClassifier(TfidfVectorizer(analyzer="char_wb", encoding=encoding))
    words = model.fit(texts, LABELS).words_
    assert model.fit([text.encode(encoding) for text in texts], LABELS).words_ == words
