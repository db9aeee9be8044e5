"""What a program does around the core: short calls, batches, files and whole processes.

These cases have no peer, so only the race against the release runs them.
"""

import csv
import io
import pickle
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import fastbow
from fastbow import BernoulliNB, CountVectorizer, MultinomialNB, TextClassifier, TfidfVectorizer
from sklearn.base import clone
from sklearn.svm import LinearSVC

from benches.case import NEWS, Case
from benches.processes import COMMAND, compile_fastbow

CALLS, BATCH = 500, 10
# It is deleted when the process ends.
_SCRATCH = TemporaryDirectory()


def scratch(name):
    return Path(_SCRATCH.name, name)


def sample(corpus, size):
    """About `size` training texts from all classes, and their labels."""
    texts, labels = corpus.texts("train"), corpus.labels("train")
    step = max(len(texts) // size, 1)
    return texts[::step], labels[::step]


def short_texts(corpus):
    return [text[:200] for text in corpus.texts("test")[:CALLS]]


def one_by_one(model, is_multilabel=False):
    def prepare(contender, corpus):
        texts, labels = sample(corpus, 2000)
        if is_multilabel:
            lengths = ("long" if len(text) > 800 else "short" for text in texts)
            labels = list(map(list, zip(labels, lengths, strict=True)))
        fitted, calls = clone(model).fit(texts, labels), [[text] for text in short_texts(corpus)]
        return lambda: [fitted.predict(call)[0] for call in calls]

    return prepare


def searching(contender, corpus):
    index, queries = fastbow.SimilarityIndex().fit(sample(corpus, 2000)[0]), short_texts(corpus)
    return lambda: [index.search(query)[1].sum() for query in queries]


def in_batches(model, batches, answers_between=False):
    def prepare(contender, corpus):
        (texts, labels), queries = sample(corpus, batches * BATCH), short_texts(corpus)[:BATCH]
        method = "predict_proba" if isinstance(model, TextClassifier) else "transform"

        def call():
            learner = clone(model)
            for first in range(batches):
                batch = slice(first, batches * BATCH, batches)
                learner.partial_fit(texts[batch], labels[batch])
                if answers_between:
                    getattr(learner, method)(queries)
            return getattr(learner, method)(queries)

        return call

    return prepare


def with_a_saved_model(work):
    """A loaded model also answers once, so that work which loading puts off is counted."""

    def prepare(contender, corpus):
        model, path = TextClassifier().fit(*sample(corpus, 2000)), scratch("model")
        fastbow.save(model, path)
        queries = short_texts(corpus)[:1]
        return lambda: work(model, path, queries)

    return prepare


def pickling(model, path, queries):
    return pickle.loads(pickle.dumps(model)).predict_proba(queries)


def saving(model, path, queries):
    fastbow.save(model, path)
    return path


def loading(model, path, queries):
    return fastbow.load(path).predict_proba(queries)


def as_csv(name, texts, labels):
    with scratch(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    return scratch(name)


def with_a_file(work, size=5000):
    def prepare(contender, corpus):
        compile_fastbow()
        texts, labels = sample(corpus, size)
        data, model = as_csv("data.csv", texts, labels), TextClassifier().fit(texts, labels)
        as_csv("ten.csv", texts[:10], labels[:10])
        fastbow.save(model, scratch("model"))
        return lambda: work(data, model)

    return prepare


def train_job(data, model):
    # This is the default for so many texts, but was not in release 0.2.
    model = TextClassifier().set_params(vectorizer__min_df=2)
    return fastbow.corpus.train(fastbow.corpus.read(data), model)


def predict_job(data, model):
    fastbow.corpus.predict(model, fastbow.corpus.read(data), scratch("labels.csv"))
    return scratch("labels.csv")


def vectorize_job(data, model):
    shutil.rmtree(scratch("shards"), ignore_errors=True)
    return fastbow.corpus.vectorize(fastbow.corpus.read(data), scratch("shards"))


def command(*arguments):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=True).stdout


def help_command(data, model):
    return command("--help")


def predict_command(data, model):
    return command("predict", scratch("model"), scratch("ten.csv"))


def train_command(data, model):
    command("train", data, "-o", scratch("trained"))
    return scratch("trained")


def learned(model):
    model = fastbow.load(model) if isinstance(model, Path) else model
    return model.classifier_.feature_count_.sum(axis=1)


def labels_in(table):
    table = table.read_text("utf-8") if isinstance(table, Path) else table
    return [row["label"] for row in csv.DictReader(io.StringIO(table))]


def row(work, prepare, **options):
    return Case(work, NEWS, prepare, peers=(), **options)


COUNTING = TextClassifier(CountVectorizer(), MultinomialNB())
PREDICTORS = {
    "the default model": one_by_one(TextClassifier()),
    "LinearSVC": one_by_one(TextClassifier(TfidfVectorizer(), LinearSVC(random_state=0))),
    "BernoulliNB": one_by_one(TextClassifier(CountVectorizer(), BernoulliNB())),
    "min_confidence": one_by_one(TextClassifier(min_confidence=0.5)),
    "multilabel": one_by_one(TextClassifier(), is_multilabel=True),
}
LEARNERS = {
    "TfidfVectorizer": in_batches(TfidfVectorizer(), 100),
    "counts and MultinomialNB": in_batches(COUNTING, 100),
    "the default model": in_batches(TextClassifier(), 100),
    "predicting after each": in_batches(COUNTING, 20, answers_between=True),
}
CASES = [
    *(
        row(
            f"{CALLS} one-text predict calls, {name}",
            p,
            result=lambda labels: list(map(str, labels)),
        )
        for name, p in PREDICTORS.items()
    ),
    row(f"{CALLS} one-query searches", searching),
    *(row(f"partial_fit by {BATCH} texts, {name}", p) for name, p in LEARNERS.items()),
    row("pickle round trip", with_a_saved_model(pickling)),
    row("save", with_a_saved_model(saving), result=learned),
    row("load", with_a_saved_model(loading)),
    row("corpus.train", with_a_file(train_job), result=learned),
    row("corpus.predict", with_a_file(predict_job), result=labels_in),
    row("corpus.vectorize", with_a_file(vectorize_job), result=lambda shards: shards.matrix()),
    row("fastbow --help", with_a_file(help_command, 500), result=lambda text: text.split()[:2]),
    row("fastbow predict, ten records", with_a_file(predict_command, 500), result=labels_in),
    row("fastbow train", with_a_file(train_command, 500), result=learned),
]
