"""Trains on each corpus's training split, and scores its test split once."""

import math
import re
import time

import fastbow
import numpy as np
import pytest
from fastbow import CountVectorizer, MultinomialNB, TextClassifier, TfidfVectorizer
from fastbow.metrics import evaluate
from sklearn.feature_extraction import text
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benches.case import THREADS, load
from tests import corpora

SYMBOLS = {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
CHARACTERS = {"analyzer": "char_wb", "ngram_range": (2, 5)}
TUNED = ["imdb", "20newsgroups", "banking77", "langid_sentences"]


def measure(train, corpus):
    """The test accuracy in percent, the seconds of training, and the model."""
    texts, labels = corpus.texts("train"), corpus.labels("train")
    start = time.perf_counter()
    model = train(texts, labels)
    seconds = time.perf_counter() - start
    predictions = model.predict(corpus.texts("test"))
    return 100 * fastbow.metrics.accuracy_score(corpus.labels("test"), predictions), seconds, model


def line(name, accuracy, seconds, *_):
    return f"  {name:44}{accuracy:6.2f}% {seconds:7.1f} s"


class FastText:
    """Its own autotuning, on a fifth of text that is lowercased and cut into words and symbols."""

    def __init__(self, folder, seconds):
        self.folder, self.seconds = folder, seconds

    def fit(self, texts, labels):
        import fasttext

        self.classes, numbers = np.unique(labels, return_inverse=True)
        lines = [
            f"__label__{n} {words}\n" for n, words in zip(numbers, self.cut(texts), strict=True)
        ]
        paths = [self.folder / "train.txt", self.folder / "validation.txt"]
        for path, part in zip(
            paths, train_test_split(lines, test_size=0.2, random_state=0), strict=True
        ):
            path.write_text("".join(part), "utf-8")
        self.model = fasttext.train_supervised(
            str(paths[0]),
            autotuneValidationFile=str(paths[1]),
            autotuneDuration=math.ceil(self.seconds),
            thread=THREADS,
            verbose=0,
        )
        return self

    def predict(self, texts):
        labels, _ = self.model.predict(self.cut(texts))
        return self.classes[[int(best.removeprefix("__label__")) for (best,) in labels]]

    @staticmethod
    def cut(texts):
        return [" ".join(re.findall(SYMBOLS["token_pattern"], text.lower())) for text in texts]


def test_nbsvm(note):
    result = measure(TextClassifier(CountVectorizer(**SYMBOLS), fastbow.NBSVM()).fit, load("imdb"))
    note(f"NBSVM: {title('imdb')}")
    note(line("1-2-grams of words and symbols", *result))


def title(name):
    return name if corpora.FOLDER else "demo text"


@pytest.mark.parametrize("name", TUNED[: None if corpora.FOLDER else 1])
def test_tune(name, note, tmp_path):
    corpus = load(name)
    accuracy, seconds, model = measure(fastbow.tune, corpus)
    plain = measure(
        make_pipeline(text.TfidfVectorizer(ngram_range=(1, 2)), LinearSVC()).fit, corpus
    )
    texts, truth = corpus.texts("test"), corpus.labels("test")
    report = evaluate(
        truth, model.predict(texts), scores=model.predict_proba(texts), classes=model.classes_
    )
    best = model.tuning_[0]
    note(f"tune: {title(name)}, which chose {best['model']} on {best['features']}")
    note(line(f"tune, calibration error {report.calibration_error:.3f}", accuracy, seconds))
    note(line("scikit-learn, tf-idf 1-2-grams, LinearSVC", *plain))
    try:
        result = measure(FastText(tmp_path, seconds).fit, corpus)
    except RuntimeError as error:
        # It gives no model if its best settings cannot be trained within the time.
        note(f"  fastText: {error}")
    else:
        note(line("fastText, autotuned for as long", *result))


def test_tune_with_several_labels(note):
    corpus, start = corpora.load("reuters"), time.perf_counter()
    model = fastbow.tune(corpus.texts("train"), corpus.labels("train"))
    seconds = time.perf_counter() - start
    report = evaluate(corpus.labels("test"), model.predict(corpus.texts("test")))
    micro, macro = report.micro["f1"], report.macro["f1"]
    note(f"tune: reuters, {seconds:.1f} s, micro-F1 {micro:.4f}, macro-F1 {macro:.4f}")


def test_a_goal_for_accuracy(note):
    corpus = load("banking77")
    texts, held_out, labels, truth = train_test_split(
        corpus.texts("train"), corpus.labels("train"), test_size=0.2, random_state=0
    )
    model = fastbow.tune(texts, labels)
    for megabytes in (1, 0.5):
        facts = fastbow.prune(model, megabytes, held_out, truth).pruning_
        note(f"prune: {title('banking77')}, " + ", ".join(f"{k} {v:.4f}" for k, v in facts.items()))
    model.calibrate(held_out, truth, accuracy=0.95)
    report = evaluate(corpus.labels("test"), model.predict(corpus.texts("test")))
    note(f"a goal of 0.95: coverage {report.coverage:.4f}, accuracy {report.answered_accuracy:.4f}")


def test_language_models(note):
    note(f"language models: {title('langid_sentences')}")
    for name, model in {
        "LanguageModelClassifier, 5 characters": fastbow.LanguageModelClassifier(
            5, analyzer="char"
        ),
        "MultinomialNB, char_wb 2-5-grams": TextClassifier(
            CountVectorizer(**CHARACTERS), MultinomialNB(alpha=0.1)
        ),
        "MultinomialNB, words": TextClassifier(CountVectorizer(), MultinomialNB()),
    }.items():
        note(line(name, *measure(model.fit, load("langid_sentences"))))


def test_the_default_model(note):
    """On a fifth of each training split, since this is what the default is chosen by."""
    tfidf = {"sublinear_tf": True}
    rivals = {
        "the default": TextClassifier(),
        "word counts, MultinomialNB": TextClassifier(CountVectorizer(), MultinomialNB()),
        "word tf-idf, alpha 0.02": TextClassifier(TfidfVectorizer(**tfidf)),
        "1-2-gram counts, alpha 0.1": TextClassifier(
            CountVectorizer(**SYMBOLS), MultinomialNB(alpha=0.1)
        ),
        "1-2-gram tf-idf, ComplementNB": TextClassifier(None, fastbow.ComplementNB(alpha=0.3)),
    }
    names = [name for name in corpora.NAMES if name not in ("place_names", "udhr")]
    scores = []
    for corpus in map(load, names if corpora.FOLDER else names[:1]):
        labels = corpus.labels("train")
        texts, held_out, labels, truth = train_test_split(
            corpus.texts("train"), labels, test_size=0.2, random_state=0, stratify=labels
        )
        scores.append(
            [100 * model.fit(texts, labels).score(held_out, truth) for model in rivals.values()]
        )
    note(f"validation accuracy on {len(scores)} corpora: mean, and worst gap to the best rival")
    gaps = np.max(scores, axis=1, keepdims=True) - scores
    for name, mean, gap in zip(rivals, np.mean(scores, axis=0), gaps.max(axis=0), strict=True):
        note(f"  {name:44}{mean:6.2f}% {gap:6.1f}")
