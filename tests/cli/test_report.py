import re
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest
from fastbow import (
    CountVectorizer,
    HashingVectorizer,
    KNeighborsClassifier,
    MultinomialNB,
    TextClassifier,
    metrics,
)
from fastbow.cli.report import page
from sklearn.feature_extraction import text as sklearn_text
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline

TEXTS, LABELS = ["warm funny", "dull slow"], ["good", "bad"]


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self.open = [], []
        self.feed(markup.encode().decode())
        assert not self.open
        self.text = self.elements[0].text

    def handle_starttag(self, tag, attrs):
        within = {element.tag for element in self.open}
        self.elements.append(SimpleNamespace(tag=tag, attrs=dict(attrs), text="", within=within))
        if tag not in ("meta", "wbr"):
            self.open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        for element in self.open:
            element.text += data

    def all(self, tag, kind=""):
        return [e for e in self.elements if e.tag == tag and kind in e.attrs.get("class", "")]

    def marks(self, side=""):
        return [e for e in self.all("mark", side) if "blockquote" in e.within]

    def marked(self, side):
        return [e.text for e in self.marks(side)]


def report(model, texts, labels, title="Report"):
    scores = (
        model.confidences(texts) if hasattr(model, "confidences") else model.predict_proba(texts)
    )
    evaluation = metrics.evaluate(
        labels, model.predict(texts), texts, scores, classes=model.classes_
    )
    return Parsed(page(model, evaluation, title))


def mistaken(vectorizer, training, text):
    model = TextClassifier(vectorizer).fit(training, LABELS)
    return model, report(model, [text], ["bad"])


def test_the_page_has_every_part():
    model = TextClassifier().fit(TEXTS, LABELS)
    parsed = report(model, ["warm", "dull", "dull", "funny"], ["good", "bad", "bad", "bad"])
    assert len(parsed.all("section")) == 6
    assert parsed.all("dd")[0].text == "0.7500"
    assert {e.text for e in parsed.all("rect", "wrong")} == {"bad → good: 1 (33.3%)"}
    assert len(parsed.all("path", "curve")) == 3
    assert len(parsed.all("circle")) >= 1
    assert "slow" in parsed.all("p", "terms")[0].text
    assert parsed.all("h3")[0].text == "True bad, predicted good"
    assert "default-src 'none'" in parsed.all("meta")[1].attrs["content"]


@pytest.mark.parametrize(
    "hostile",
    [
        "</script></style></title></svg><script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "\" onload=\"x' onload='x &lt;",
        "a\x00\x1b[31m\u202e\u2066b",
        "a\ud800b",
        pytest.param("w" * 100_000, id="long"),
    ],
)
def test_text_stays_text(hostile):
    def structure(word):
        vectorizer = CountVectorizer(token_pattern=r"[^|]+")
        model = TextClassifier(vectorizer).fit([word, "plain"], [word, "zz"])
        parsed = report(model, [word, "plain"], ["zz", word], word)
        return parsed, {(e.tag, name) for e in parsed.elements for name in ("", *e.attrs)}

    parsed, found = structure(hostile)
    assert found <= structure("a harmless_label")[1] | structure("a")[1]
    assert not re.search("[\x00\x1b\u202e\u2066]", parsed.text)
    assert len(parsed.text) < 20_000
    if hostile.isprintable() and len(hostile) < 80:
        assert parsed.all("h1")[0].text == hostile
        assert hostile in parsed.marked("for")


@pytest.mark.parametrize(
    ("options", "training", "text", "towards", "away"),
    [
        ({}, TEXTS, "İİ WARM, so Funny; dull", ["WARM", "Funny"], ["dull"]),
        (
            {"strip_accents": "unicode"},
            ["cafe fine", "the end"],
            "Cafe\u0301 ﬁne thé",
            ["Cafe\u0301", "ﬁne"],
            ["thé"],
        ),
        (
            {"stemmer": "english"},
            ["run", "walk"],
            "runs walked running",
            ["runs", "running"],
            ["walked"],
        ),
        (
            {"negation": True},
            ["nice no bad", "no nice bad"],
            "nice nice, not nice",
            ["nice"] * 2,
            ["nice"],
        ),
        (
            {"ngram_range": (2, 2), "stop_words": ["the"]},
            TEXTS,
            "warm the funny dull warm",
            ["warm", "funny"],
            [],
        ),
        ({"analyzer": "char", "ngram_range": (3, 3)}, TEXTS, "x \n Warm dul", ["Warm"], ["dul"]),
        ({"analyzer": "char_wb", "ngram_range": (3, 4)}, TEXTS, "Warm  dux", ["Warm"], ["dux"]),
        ({"analyzer": "char"}, ["好棒", "坏差"], "很好棒坏", ["好", "棒"], ["坏"]),
        ({"tokenizer": "unicode"}, ["नदी 海边", "घर 山上"], "नदी घर 海边", ["नदी", "海边"], ["घर"]),
    ],
)
def test_terms_are_traced_to_their_words(options, training, text, towards, away):
    _, parsed = mistaken(CountVectorizer(**options), training, text)
    assert (parsed.marked("for"), parsed.marked("against")) == (towards, away)


@pytest.mark.parametrize(
    "vectorizer",
    [
        None,
        sklearn_text.TfidfVectorizer(ngram_range=(1, 3)),
        CountVectorizer(analyzer="char_wb", ngram_range=(2, 5)),
        HashingVectorizer(n_features=8, alternate_sign=False, ngram_range=(1, 2)),
    ],
)
def test_the_highlights_add_up_to_the_explanation(vectorizer):
    text = "warm funny warm funny dull"
    model, parsed = mistaken(vectorizer, TEXTS, text)
    assert parsed.all("blockquote")[0].text == text
    total = sum(float(mark.attrs["title"]) for mark in parsed.marks())
    assert total == pytest.approx(sum(model.explain(text).contributions.values()), rel=0.02)


def test_words_are_set_against_the_true_class_and_not_the_runner_up():
    model = TextClassifier(CountVectorizer()).fit(["aa", "bb", "cc"], ["a", "b", "c"])
    text = "aa aa aa bb bb cc"
    assert report(model, [text], ["c"]).marked("against") == ["cc"]
    unseen = report(model, [text], ["new"])
    assert unseen.marked("against") == ["bb", "bb"]
    assert "never saw the true class" in unseen.text


def test_a_long_text_is_cut():
    _, parsed = mistaken(None, TEXTS, "warm " * 20_000)
    assert len(parsed.marks()) == 400
    assert "first 2,000 of 100,000 characters" in parsed.text


@pytest.mark.parametrize(
    "model",
    [
        TextClassifier(classifier=KNeighborsClassifier(1)),
        make_pipeline(CountVectorizer(), MultinomialNB()),
    ],
)
def test_a_model_without_reasons_still_shows_its_mistakes(model):
    parsed = report(model.fit(TEXTS, LABELS), ["warm"], ["bad"])
    assert "No top terms." in parsed.text
    assert "No highlights." in parsed.text
    assert parsed.all("blockquote")[0].text == "warm"
    assert not parsed.all("mark")


def test_multilabel_mistakes_explain_a_label_given_or_missed():
    model = TextClassifier().fit(["aa", "bb", "aa bb", "cc"], [["a"], ["b"], ["a", "b"], []])
    given, missed = report(model, ["aa"], [[]]), report(model, ["cc"], [["b"]])
    assert (given.marked("for"), missed.marked("for")) == (["aa"], ["cc"])
    assert given.all("mark", "for")[-1].text == "Towards a"
    assert missed.all("mark", "for")[-1].text == "Towards leaving out b"
    assert [e.text for e in missed.all("tr")].count("b0100") == 1


def test_abstentions_have_a_column():
    model = TextClassifier(min_confidence=0.6).fit(TEXTS, LABELS)
    parsed = report(model, ["warm", "unheard"], LABELS)
    assert parsed.all("rect", "wrong")[0].text == "bad → (abstained): 1 (100.0%)"
    assert "No prediction was wrong." in parsed.text


def test_an_evaluation_without_scores():
    parsed = Parsed(page(None, metrics.evaluate([0, 1], [0, 0]), ""))
    assert "No curves." in parsed.text
    assert "No mistakes were kept." in parsed.text


def test_curves_are_thinned_but_measured_whole():
    random = np.random.default_rng(0)
    scores = random.random(20_000)
    truth = (random.random(20_000) < scores).astype(int)
    evaluation = metrics.evaluate(truth, truth, scores=np.column_stack([1 - scores, scores]))
    parsed = Parsed(page(None, evaluation, ""))
    assert len(parsed.all("path", "curve")[1].attrs["d"]) < 2000
    assert f"{average_precision_score(truth, scores):.3f}" in parsed.all("figcaption")[1].text


@pytest.mark.slow
def test_a_thousand_classes_make_a_small_page():
    labels = [f"class{number}" for number in range(1000)]
    model = TextClassifier().fit(labels, labels)
    parsed = report(model, labels, labels[1:] + labels[:1])
    assert len(parsed.elements) < 8000
    assert parsed.text.count("Classes left out: 800.") == 3
    assert "Only 30 of 1,000 classes" in parsed.text
