"""Every public class, function and verb beside what a user would pick instead, worst ratio first.

`-k tiny`, `-k medium` and `-k huge` pick 5, 5,000 and 500,000 texts. The texts are lines of
installed packages' source, labelled by package, on which nothing in fastbow was tuned.

A row's parameters name the attributes of `Inputs` that it needs, which are made before it is timed.
Work that only checks an output is returned as a function, and is not timed either.
"""

import inspect
import random
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import fastbow
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from fastbow import corpus, reference
from fastbow.core import native
from fastbow.vectorizers.analysis import document_reader
from sklearn import base, calibration, cluster, decomposition, ensemble, multiclass, svm, tree
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

from benches.case import FASTBOW, LIBRARIES, NEWS, REFERENCE, SCIKIT_LEARN, load, same_output
from benches.processes import COMMAND, compile_fastbow
from benches.similarity import best_scores
from tests.support import as_rows

SIZES = TINY, MEDIUM, HUGE = 5, 5000, 500_000
SIZE_NAMES = dict(zip(SIZES, ("tiny", "medium", "huge"), strict=True))
#: A peer is not run on the most texts if its time on 5,000, scaled up, is over this many seconds.
PATIENCE = 20
#: Calls are repeated for this many seconds, and the quickest counts.
SECONDS_EACH = 0.06
PACKAGES = "sklearn", "scipy", "pandas", "numpy", "matplotlib", "nltk", "dask", "distributed"
STOCK = LIBRARIES[SCIKIT_LEARN]
PHRASES = {"advice": ["should", "must be", "see also"], "faults": ["error", "raise", "not found"]}
# It is deleted when the process ends.
_SCRATCH = TemporaryDirectory()


@cache
def source_lines():
    labels = {}
    for package in PACKAGES:
        for path in sorted(Path(find_spec(package).origin).parent.rglob("*.py")):
            lines = map(str.strip, path.read_text("utf-8").splitlines())
            labels |= {line: package for line in lines if line.count(" ") > 1}
    pairs = [pair for pair in labels.items() if re.search("[a-z]{3}", pair[0])]
    random.Random(0).shuffle(pairs)
    return pairs


class Inputs:
    """What one library's rows are given. Columns are lists, or a table library's `Series`."""

    def __init__(self, lib, size, container):
        self.lib, self.folder = lib, Path(mkdtemp(dir=_SCRATCH.name))
        self.column = list if container == "list" else import_module(container).Series
        texts, labels = zip(*source_lines()[:size], strict=True)
        assert len(texts) == size
        labels = ("a", "b", "a", "b", "a") if size == TINY else labels
        self.texts, self.labels = self.column(texts), self.column(labels)
        self.guesses = self.column([labels[at - (at % 5 == 0)] for at in range(size)])
        self.queries = [text for text, _ in source_lines()[-min(size, 100) :]]

    counts = cached_property(lambda self: fastbow.CountVectorizer().fit_transform(self.texts))
    rows = cached_property(lambda self: fastbow.TfidfTransformer().fit_transform(self.counts))
    few = cached_property(lambda self: self.rows[:100])
    numbers = cached_property(lambda self: np.unique(self.labels, return_inverse=True)[1])
    guessed = cached_property(lambda self: np.unique(self.guesses, return_inverse=True)[1])
    flags = cached_property(lambda self: np.eye(8, dtype=int)[self.numbers])
    flagged = cached_property(lambda self: np.eye(8, dtype=int)[self.guessed])
    scores = cached_property(lambda self: np.random.default_rng(0).random(len(self.texts)))
    tfidf = cached_property(lambda self: self.lib.TfidfVectorizer().fit(self.texts))
    counter = cached_property(lambda self: self.lib.CountVectorizer().fit(self.texts))
    bayes = cached_property(lambda self: self.lib.MultinomialNB().fit(self.rows, self.labels))
    model = cached_property(lambda self: text_model(self.lib).fit(self.texts, self.labels))
    index = cached_property(lambda self: text_index().fit(self.texts))

    @cached_property
    def linear(self):
        model = self.lib.LogisticRegression().fit(self.rows[:MEDIUM], self.labels[:MEDIUM])
        model.coef_, model.intercept_ = self.bayes.feature_log_prob_, self.bayes.class_log_prior_
        if len(model.classes_) == 2:
            model.coef_, model.intercept_ = model.coef_[:1], model.intercept_[:1]
        return model

    @cached_property
    def saved(self):
        (fastbow.save if self.lib is fastbow else joblib.dump)(self.model, self.folder / "model")
        return self.folder / "model"

    def file(self, name, write, **options):
        table = pd.DataFrame({"text": self.texts, "label": self.labels})
        write(table, self.folder / name, index=False, **options)
        return self.folder / name

    csv = cached_property(lambda self: self.file("data.csv", pd.DataFrame.to_csv))
    parquet = cached_property(lambda self: self.file("data.parquet", pd.DataFrame.to_parquet))
    xlsx = cached_property(lambda self: self.file("data.xlsx", write_workbook))
    jsonl = cached_property(
        lambda self: self.file("data.jsonl", pd.DataFrame.to_json, orient="records", lines=True)
    )

    def bound(self, function):
        return partial(function, *(getattr(self, name) for name in _needs(function)))


def _needs(function):
    return [p.name for p in inspect.signature(function).parameters.values() if p.default is p.empty]


def write_workbook(table, path, index):
    table.to_excel(path, index=index, engine_kwargs={"options": {"strings_to_formulas": False}})


def text_index():
    return fastbow.SimilarityIndex(fastbow.TfidfVectorizer())


def text_model(lib):
    join = fastbow.TextClassifier if lib is fastbow else make_pipeline
    return join(lib.TfidfVectorizer(ngram_range=(1, 2)), lib.MultinomialNB(alpha=0.1))


def same(ours, theirs):
    if isinstance(ours, tuple):
        for pair in zip(ours, theirs, strict=True):
            same(*pair)
    elif sp.issparse(ours):
        same_output(ours.sorted_indices(), theirs)
    elif isinstance(ours, np.ndarray) and ours.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, atol=1e-7)
    else:
        np.testing.assert_array_equal(ours, theirs)


def agreeing(share):
    """For methods that differ by design, or in how they break ties."""

    def check(ours, theirs):
        assert len(ours) == len(theirs)
        assert len(ours) == TINY or np.mean(np.asarray(ours) == np.asarray(theirs)) >= share

    return check


def as_good(ours, theirs):
    """For different methods, whose outputs are scores from 0 to 1."""
    assert ours >= theirs - 0.05


class Row(NamedTuple):
    name: str
    ours: Callable
    #: Without one, the same code runs on scikit-learn.
    theirs: Callable | None = None
    check: Callable = same
    sizes: tuple[int, ...] = SIZES
    #: The power of the number of texts by which the peer's time grows.
    growth: int = 1
    container: str = "list"
    is_accelerated: bool = False


def method(name, verb, **options):
    return lambda lib, texts: getattr(getattr(lib, name)(**options), verb)(texts)


def fitting(name, **options):
    def call(lib, rows, labels):
        model = getattr(lib, name)(**options).fit(rows, labels)
        return lambda: model.predict(rows)

    return call


def pairwise(name):
    return lambda lib, few, rows: getattr(lib, name)(rows, few[:20])


def metric(name, **options):
    return lambda lib, labels, guesses: getattr(lib.metrics, name)(labels, guesses, **options)


def neighbours(lib, rows, labels, few):
    return lib.KNeighborsClassifier(1, metric="cosine").fit(rows, labels).predict(few)


def in_batches(lib, rows, labels, bayes):
    model, step = lib.MultinomialNB(), max(len(labels) // 10, TINY)
    for at in range(0, len(labels), step):
        model.partial_fit(rows[at : at + step], labels[at : at + step], bayes.classes_)
    return model.feature_count_


def trained(lib, texts, labels):
    model = text_model(lib).fit(texts, labels)
    return lambda: model.predict(texts[:MEDIUM])


def in_tables(*rows):
    return [row._replace(container=kind) for row in rows for kind in ("list", "pandas", "polars")]


NEARLY, SMALLER = agreeing(0.98), (TINY, MEDIUM)
TWINS = [
    *in_tables(
        Row("TfidfVectorizer.fit_transform", method("TfidfVectorizer", "fit_transform")),
        Row("MultinomialNB.fit", fitting("MultinomialNB")),
        Row("MultinomialNB.score", lambda bayes, rows, labels: bayes.score(rows, labels)),
    ),
    Row("TfidfVectorizer.transform", lambda tfidf, texts: tfidf.transform(texts)),
    Row("CountVectorizer.fit_transform", method("CountVectorizer", "fit_transform")),
    Row("CountVectorizer.transform", lambda counter, texts: counter.transform(texts)),
    Row("get_feature_names_out", lambda counter: counter.get_feature_names_out()),
    Row(
        "inverse_transform",
        lambda counter, counts: partial(np.concatenate, counter.inverse_transform(counts)),
    ),
    Row("HashingVectorizer.transform", method("HashingVectorizer", "transform")),
    Row("TfidfTransformer", lambda lib, counts: lib.TfidfTransformer().fit_transform(counts)),
    *(Row(f"{name}.fit", fitting(name)) for name in ("ComplementNB", "BernoulliNB")),
    Row("MultinomialNB.partial_fit", in_batches),
    Row("MultinomialNB.predict", lambda bayes, rows: bayes.predict(rows)),
    Row("MultinomialNB.predict_proba", lambda bayes, rows: bayes.predict_proba(rows)),
    *(Row(f"{n}.fit", fitting(n), check=NEARLY) for n in ("LogisticRegression", "LinearSVC")),
    Row("LogisticRegression.predict", lambda linear, rows: linear.predict(rows)),
    Row("LogisticRegression.predict_proba", lambda linear, rows: linear.predict_proba(rows)),
    Row("KNeighborsClassifier", neighbours, check=agreeing(0.9)),
    *(Row(name, pairwise(name)) for name in ("cosine_similarity", "cosine_distances")),
    *(Row(name, pairwise(name)) for name in ("euclidean_distances", "linear_kernel")),
]


def unedited(model, answer="predict", check=NEARLY, **options):
    def call(rows, numbers, few):
        return getattr(base.clone(model).fit(rows, numbers), answer)(few)

    return Row(type(model).__name__, call, check=check, **options)


SEEDED = {"random_state": 0}
ONLY_ACCELERATED = [
    unedited(svm.SVC(), sizes=SMALLER),
    unedited(tree.DecisionTreeClassifier(**SEEDED), sizes=SMALLER),
    unedited(ensemble.RandomForestClassifier(10, **SEEDED), sizes=SMALLER),
    unedited(ensemble.ExtraTreesClassifier(10, **SEEDED), sizes=SMALLER),
    unedited(multiclass.OneVsRestClassifier(STOCK.LogisticRegression())),
    unedited(calibration.CalibratedClassifierCV(STOCK.MultinomialNB(), cv=2)),
    unedited(cluster.KMeans(3, **SEEDED)),
    unedited(decomposition.TruncatedSVD(3, **SEEDED), "transform", same),
    unedited(decomposition.NMF(3, **SEEDED), "transform", same),
    unedited(
        decomposition.LatentDirichletAllocation(3, max_iter=1, **SEEDED),
        "transform",
        same,
        sizes=SMALLER,
    ),
]
ACCELERATED = [
    row._replace(name=f"accelerated {row.name}", is_accelerated=True)
    for row in (*TWINS, *ONLY_ACCELERATED)
    if row.container != "polars" and row.name != "inverse_transform"
]


def report_and_matrix(labels, guesses):
    STOCK.metrics.classification_report(labels, guesses)
    return STOCK.metrics.confusion_matrix(labels, guesses)


AVERAGED = "precision_score", "recall_score", "f1_score"
METRICS = [
    *in_tables(
        Row("accuracy_score", metric("accuracy_score")),
        Row("classification_report", metric("classification_report")),
        Row(
            "metrics.evaluate",
            lambda labels, guesses: fastbow.metrics.evaluate(labels, guesses).confusion_matrix,
            report_and_matrix,
        ),
    ),
    *(Row(name, metric(name, average="macro")) for name in AVERAGED),
    Row("fbeta_score", metric("fbeta_score", beta=2, average="macro")),
    *(Row(name, metric(name)) for name in ("confusion_matrix", "multilabel_confusion_matrix")),
    Row("precision_recall_fscore_support", metric("precision_recall_fscore_support")),
    *(
        Row(f"{name}, {kind}", call)
        for name, options in {
            "accuracy_score": {},
            "confusion_matrix": {},
            "f1_score": {"average": "macro"},
        }.items()
        for score in [lambda lib, *y, n=name, o=options: getattr(lib.metrics, n)(*y, **o)]
        for kind, call in {
            "integers": lambda lib, numbers, guessed, f=score: f(lib, numbers, guessed),
            "multilabel": lambda lib, flags, flagged, f=score: f(lib, flags, flagged),
        }.items()
        if (name, kind) != ("confusion_matrix", "multilabel")
    ),
    Row(
        "precision_recall_curve",
        lambda lib, flags, scores: lib.metrics.precision_recall_curve(flags[:, 0], scores),
    ),
]


def any_of(phrases):
    return re.compile(rf"\b(?:{'|'.join(phrases)})\b", re.IGNORECASE)


def rules_by_regex(texts):
    rules = [(label, any_of(phrases).search) for label, phrases in PHRASES.items()]
    return [next((label for label, find in rules if find(text)), "other") for text in texts]


def stats_by_regex(texts):
    """It leaves out the emoticons, which fastbow counts too."""
    patterns = [re.compile(r"\w+"), *map(any_of, PHRASES.values())]
    return np.array([[len(text), *(len(p.findall(text)) for p in patterns)] for text in texts])


def stats(texts):
    return fastbow.TextStats(PHRASES).transform(texts)[:, [0, 1, 4, 5]]


def language_model(lib, texts, labels, queries):
    lib = fastbow if lib is fastbow else reference
    return lib.LanguageModelClassifier().fit(texts, labels).predict(queries)


def nbsvm_by_hand(counts, numbers):
    presence, scores = counts.sign().astype(float), []
    for label in range(numbers.max() + 1):
        inside, outside = (1 + presence[(numbers == label) == side].sum(0).A1 for side in (1, 0))
        scaled = presence.multiply(np.log(inside / inside.sum() * outside.sum() / outside)).tocsr()
        scores.append(STOCK.LinearSVC(tol=1e-3).fit(scaled, numbers == label))
        scores[-1] = scores[-1].decision_function(scaled)
    return np.argmax(scores, axis=0)


def tuned(lib, texts, labels, queries):
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "multinomialnb__alpha": [0.01, 0.1]}
    fit = fastbow.tune if lib is fastbow else GridSearchCV(text_model(lib), grid, cv=3).fit
    model, new = fit(texts, labels), source_lines()[-MEDIUM:]
    return lambda: model.score(*map(list, zip(*new, strict=True)))


def reloaded(lib, saved, queries):
    return (fastbow if lib is fastbow else joblib).load(saved).predict(queries)


def resaved(lib, model, folder, queries):
    (fastbow.save if lib is fastbow else joblib.dump)(model, folder / "copy")
    return lambda: reloaded(lib, folder / "copy", queries)


def top_terms(model):
    order = np.argsort(-model[1].feature_log_prob_, axis=1)[:, :10]
    return len(model[0].get_feature_names_out()[order])


def terms_of_one(model, texts):
    row = model[0].transform(texts[:1])
    weights = model[1].feature_log_prob_[model[1].predict_proba(row).argmax(), row.indices]
    return sorted(dict(zip(model[0].get_feature_names_out()[row.indices], weights, strict=True)))


def calibrated(lib, model, texts, labels):
    if lib is fastbow:
        model = base.clone(model).fit(texts, labels).calibrate(texts, labels)
    else:
        from sklearn.frozen import FrozenEstimator

        frozen = FrozenEstimator(base.clone(model).fit(texts, labels))
        model = calibration.CalibratedClassifierCV(frozen).fit(texts, labels)
    return lambda: model.predict(texts[:MEDIUM])


def best_by_cosine(queries, rows):
    """Each query's ten best scores."""
    search = NearestNeighbors(n_neighbors=min(10, rows.shape[0]), metric="cosine").fit(rows)
    distances = search.kneighbors(queries)[0]
    return np.pad(1 - distances, ((0, 0), (0, 10 - distances.shape[1])))


def searched(index, queries):
    scores = index.search(queries)[1]
    return lambda: np.array([np.pad(found, (0, 10 - len(found))) for found in scores])


def indexed(texts, queries):
    return searched(text_index().fit(texts), queries)


def indexed_by_hand(texts, queries):
    rows = (vectorizer := STOCK.TfidfVectorizer()).fit_transform(texts)
    return best_by_cosine(vectorizer.transform(queries), rows)


def deduped_by_hand(texts):
    rows = STOCK.TfidfVectorizer().fit_transform(texts)
    pairs = import_module("sparse_dot_topn").sp_matmul_topn(rows, rows.T, 10, 0.9, n_threads=2)
    return np.bincount(groups := sp.csgraph.connected_components(pairs)[1])[groups] > 1


def deduped(texts):
    keep = fastbow.dedupe(texts, strict=False)["keep"].to_numpy()
    return lambda: np.bincount(keep)[keep] > 1


def matched_by_rapidfuzz(texts):
    process, fuzz = import_module("rapidfuzz.process"), import_module("rapidfuzz.fuzz")
    typed = [text[1:] for text in texts[:500]]
    return process.cdist(typed, texts, scorer=fuzz.token_sort_ratio, workers=2).argmax(axis=1)


OWN = [
    *in_tables(
        Row("TextClassifier.fit", trained),
        Row("TextClassifier.predict", lambda model, texts: model.predict(texts)),
        Row("TextClassifier.score", lambda model, texts, labels: model.score(texts, labels)),
        Row("TextStats", stats, stats_by_regex, agreeing(0.99)),
        Row(
            "RuleClassifier",
            lambda texts: fastbow.RuleClassifier(PHRASES, "other").predict(texts),
            rules_by_regex,
            NEARLY,
        ),
    ),
    Row("TextClassifier.predict_proba", lambda model, texts: model.predict_proba(texts)),
    Row("TextClassifier.calibrate", calibrated, check=agreeing(0.8), sizes=(MEDIUM, HUGE)),
    Row("TextClassifier.top_features", lambda model: len(model.top_features()), top_terms),
    Row(
        "TextClassifier.explain",
        lambda model, texts: sorted(model.explain(texts[0], by_words=False).contributions),
        terms_of_one,
    ),
    Row("save", resaved),
    Row("load and predict", reloaded),
    Row("tune", tuned, check=as_good, sizes=(MEDIUM, HUGE)),
    Row("LanguageModelClassifier", language_model),
    Row(
        "NBSVM",
        lambda counts, numbers: fastbow.NBSVM(beta=1).fit(counts, numbers).predict(counts),
        nbsvm_by_hand,
        NEARLY,
    ),
    Row(
        "top_k",
        lambda few, rows: partial(best_scores, fastbow.top_k(few, rows), False),
        lambda few, rows: best_by_cosine(few, rows),
    ),
    Row("SimilarityIndex.fit and search", indexed, indexed_by_hand),
    Row(
        "SimilarityIndex.search",
        searched,
        lambda tfidf, queries, rows: best_by_cosine(tfidf.transform(queries), rows),
    ),
    Row("dedupe", deduped, deduped_by_hand, agreeing(0.9), growth=2),
    Row(
        "match",
        lambda texts: fastbow.match([text[1:] for text in texts[:500]], texts)["right_row"],
        matched_by_rapidfuzz,
        agreeing(0.9),
    ),
]

# The peers of a job and of its verb. Each program is given the paths `data`, `model` and `output`.
_READ = "import pandas; table = pandas.read_csv(data); texts, labels = table.text, table.label\n"
_LOAD = "import joblib; fitted = joblib.load(model)\n"
_TFIDF = "from sklearn.feature_extraction.text import TfidfVectorizer as Tfidf\n"
_ROWS = f"{_READ}{_TFIDF}tfidf = Tfidf(); rows = tfidf.fit_transform(texts)\n"
PROGRAMS = {
    "train": f"""{_READ}{_TFIDF}
import joblib
from sklearn import metrics, naive_bayes, pipeline
fitted = pipeline.make_pipeline(Tfidf(ngram_range=(1, 2)), naive_bayes.MultinomialNB(alpha=0.1))
cut = len(texts) * 4 // 5
fitted.fit(texts[:cut], labels[:cut])
metrics.classification_report(labels[cut:], fitted.predict(texts[cut:]))
joblib.dump(fitted.fit(texts, labels), output)""",
    "predict": f"""{_READ}{_LOAD}
scores = fitted.predict_proba(texts)
found = dict(label=fitted.classes_[scores.argmax(1)], score=scores.max(1))
pandas.DataFrame(found).to_csv(output)""",
    "evaluate": f"""{_READ}{_LOAD}
from sklearn import metrics
guesses = fitted.predict(texts)
metrics.confusion_matrix(labels, guesses)
accuracy = metrics.classification_report(labels, guesses, output_dict=True)["accuracy"]
pandas.Series(dict(accuracy=accuracy)).to_json(output)""",
    "vectorize": f"""{_ROWS}
import joblib, scipy.sparse
joblib.dump(tfidf, output); scipy.sparse.save_npz(output + ".npz", rows, compressed=False)""",
    "audit": f"""{_ROWS}
from sklearn import linear_model, model_selection
model, numbers = linear_model.LogisticRegression(), labels.factorize(sort=True)[0]
scores = model_selection.cross_val_predict(model, rows, numbers, method="predict_proba")
table.assign(score=scores[table.index, numbers]).nsmallest(50, "score").to_csv(output)""",
    "topics": f"""{_ROWS}
from sklearn import cluster, decomposition, preprocessing
reduced = decomposition.TruncatedSVD(100, random_state=0).fit_transform(rows)
topics = cluster.KMeans(8, random_state=0).fit_predict(preprocessing.normalize(reduced))
pandas.DataFrame(dict(topic=topics)).to_csv(output)""",
    "search": f"""{_ROWS}
scores = (rows @ tfidf.transform(["the value of an array"]).T).toarray()[:, 0]
table.assign(score=scores).nlargest(1, "score").to_csv(output)""",
    "index": f"""{_ROWS}
import joblib; joblib.dump((tfidf, rows, texts), output)""",
    "dedupe": f"""{_ROWS}
import scipy.sparse, sparse_dot_topn
pairs = sparse_dot_topn.sp_matmul_topn(rows, rows.T, 10, 0.9, n_threads=2)
table.assign(group=scipy.sparse.csgraph.connected_components(pairs)[1]).to_csv(output)""",
    "match": f"""{_READ}
from rapidfuzz import fuzz, process
best = process.cdist(texts, texts, scorer=fuzz.token_sort_ratio, workers=2).argmax(axis=1)
table.assign(text_right=texts[best].array).to_csv(output)""",
    "explain": f"""{_LOAD}
row = fitted[0].transform(["the value of an array"])
open(output, "w").write(str(fitted[0].get_feature_names_out()[row.indices]))""",
    "inspect": f"""{_LOAD}
order = fitted[1].feature_log_prob_.argsort()[:, -10:]
open(output, "w").write(str(fitted[0].get_feature_names_out()[order]))""",
}


def column(name):
    return lambda path, _: pd.read_csv(path, skip_blank_lines=False)[name].to_numpy()


def accuracy_of(path, lib):
    texts, labels = map(list, zip(*source_lines()[-MEDIUM:], strict=True))
    return (fastbow if lib is fastbow else joblib).load(path).score(texts, labels)


def matrix_in(path, lib):
    rows = corpus.Shards(path).matrix() if lib is fastbow else sp.load_npz(f"{path}.npz")
    return rows.sum(axis=0).A1 if sp.isspmatrix(rows) else rows.sum(axis=0)


def is_written(path, _):
    return path.stat().st_size > 0


def height(path, _):
    return len(pd.read_csv(path, skip_blank_lines=False))


class Verb(NamedTuple):
    #: `DATA`, `MODEL` and `OUTPUT` stand for paths. Without the last, what it prints is the output.
    arguments: str
    #: From the output's path and the library to what is compared.
    read: Callable
    job: Callable | None = None
    check: Callable = same
    sizes: tuple[int, ...] = SIZES


def evaluation(data, model, output):
    accuracy = corpus.evaluate(fastbow.load(model), corpus.read(data)).accuracy
    pd.Series({"accuracy": accuracy}).to_json(output)


VERBS = {
    "train": Verb(
        "DATA -o OUTPUT",
        accuracy_of,
        lambda data, _, output: fastbow.save(corpus.train(corpus.read(data)), output),
        as_good,
    ),
    "predict": Verb(
        "MODEL DATA -o OUTPUT",
        column("label"),
        lambda data, model, output: corpus.predict(fastbow.load(model), corpus.read(data), output),
    ),
    "evaluate": Verb(
        "MODEL DATA --json",
        lambda path, _: round(pd.read_json(path, typ="series")["accuracy"], 4),
        evaluation,
    ),
    "vectorize": Verb(
        "DATA -o OUTPUT",
        matrix_in,
        lambda data, _, output: corpus.vectorize(corpus.read(data), output),
    ),
    "audit": Verb(
        "DATA --top 50 -o OUTPUT",
        height,
        lambda data, _, output: corpus.audit(corpus.read(data), output, top=50),
        sizes=(MEDIUM,),
    ),
    "topics": Verb(
        "DATA --topics 8 -o OUTPUT",
        height,
        lambda data, _, output: corpus.topics(corpus.read(data), 8, output),
        sizes=(MEDIUM, HUGE),
    ),
    "search": Verb("DATA --query QUERY --top 1 -o OUTPUT", height, sizes=(MEDIUM, HUGE)),
    "index": Verb("DATA -o OUTPUT", is_written),
    "dedupe": Verb("DATA -o OUTPUT", is_written, sizes=SMALLER),
    "match": Verb("DATA DATA --on text -o OUTPUT", column("text_right"), None, NEARLY, SMALLER),
    "explain": Verb("MODEL QUERY", is_written),
    "inspect": Verb("MODEL", is_written),
}


def on_files(name, is_command):
    verb = VERBS[name]

    def call(lib, csv, saved, folder):
        output = Path(mkdtemp(dir=folder), "output" + ".csv" * (verb.read is not matrix_in))
        output = output.with_suffix("") if name in ("train", "index") else output
        paths = {"data": str(csv), "model": str(saved), "output": str(output)}
        if lib is fastbow and is_command:
            words = {key.upper(): path for key, path in paths.items()}
            words["QUERY"] = "the value of an array"
            printed = run(COMMAND, name, *(words.get(w, w) for w in verb.arguments.split()))
            if "OUTPUT" not in verb.arguments:
                output.write_bytes(printed)
        elif lib is fastbow:
            verb.job(*paths.values())
        elif is_command:
            run(sys.executable, "-c", f"globals().update({paths})\n{PROGRAMS[name]}")
        else:
            exec(PROGRAMS[name], paths)
        return partial(verb.read, output, lib)

    # Most of a command's time on 5,000 texts is for starting, which says nothing of more texts.
    title, growth = (f"command {name}", 0) if is_command else (f"corpus.{name}", 1)
    return Row(title, call, check=verb.check, sizes=verb.sizes, growth=growth)


def run(*command):
    return subprocess.run(command, capture_output=True, check=True).stdout


def reading(kind, by_pandas):
    def ours(path):
        batches = list(corpus.read(path).batches())
        return lambda: [text for batch in batches for text in batch.texts.to_pylist()]

    def given_the_file(read):
        return lambda csv, parquet, jsonl: read(
            {"csv": csv, "parquet": parquet, "jsonl": jsonl}[kind]
        )

    theirs = given_the_file(lambda path: by_pandas(path)["text"].tolist)
    return Row(f"corpus.read, {kind}", given_the_file(ours), theirs)


FILES = [
    reading("csv", pd.read_csv),
    reading("parquet", pd.read_parquet),
    reading("jsonl", partial(pd.read_json, lines=True)),
    Row(
        "corpus.read, xlsx",
        lambda xlsx: list(corpus.read(xlsx)),
        lambda xlsx: pd.read_excel(xlsx)["text"].tolist(),
        sizes=SMALLER,
    ),
    *(on_files(name, False) for name, verb in VERBS.items() if verb.job),
    *(on_files(name, True) for name in VERBS),
]
ROWS = [*TWINS, *ACCELERATED, *METRICS, *OWN, *FILES]


def processor_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(call, seconds=SECONDS_EACH):
    """The output, and the least time on the clock and on the processor."""
    times = []
    while sum(used for _, used in times) < seconds:
        output, start, used = None, time.perf_counter(), processor_time()
        output = call()
        times.append((time.perf_counter() - start, processor_time() - used))
    return output() if callable(output) else output, np.min(times, axis=0)


@cache
def inputs(contender, size, container):
    compile_fastbow()
    return Inputs(LIBRARIES[contender], size, container)


def measured(row, contender, size):
    is_switched = row.is_accelerated and contender == FASTBOW
    given = inputs(SCIKIT_LEARN if row.is_accelerated else contender, size, row.container)
    call = given.bound(row.ours if contender == FASTBOW else row.theirs or row.ours)
    with fastbow.accelerate() if is_switched else nullcontext():
        if contender == FASTBOW and row.growth:
            # The first call of a kind may import modules.
            inputs(SCIKIT_LEARN if is_switched else FASTBOW, row.sizes[0], "list").bound(row.ours)()
        return timed(call)


@pytest.fixture(scope="module")
def record(note):
    lines = []

    def add(name, ours, theirs):
        (clock, used), ratios = ours, theirs / ours
        figures = f"{ratios[0]:8.2f}x {ratios[1]:8.2f}x {clock * 1e3:10.3f} {used * 1e3:10.3f}"
        lines.append((np.nan_to_num(ratios[0], nan=np.inf), f"{figures}  {name}"))

    yield add
    note("    clock processor   clock ms    proc. ms  (fastbow's times; nan is a skipped peer)")
    for _, line in sorted(lines):
        note(line)


def title(row, size):
    container = "" if row.container == "list" else f", {row.container}"
    return f"{SIZE_NAMES[size]}: {row.name}{container}"


@pytest.mark.parametrize(
    ("row", "size"),
    [pytest.param(r, size, id=title(r, size)) for size in SIZES for r in ROWS if size in r.sizes],
)
@pytest.mark.filterwarnings("ignore")
def test_interface(row, size, record):
    ours, our_times = measured(row, FASTBOW, size)
    if size == HUGE and row.growth:
        estimate = measured(row, SCIKIT_LEARN, MEDIUM)[1][1] * (HUGE / MEDIUM) ** row.growth
        if estimate > PATIENCE:
            record(title(row, size), our_times, np.nan)
            return
    theirs, their_times = measured(row, SCIKIT_LEARN, size)
    row.check(ours, theirs)
    record(title(row, size), our_times, their_times)


def tokens(lib, texts):
    if lib is reference:
        return partial(list, map(list, list(map(reference.CountVectorizer().analyze, texts))))
    return document_reader(fastbow.CountVectorizer()).run(native.list_terms, texts, bytes)


def token_counts(lib, texts):
    """Hashing every token into one column counts them, and makes no Python strings."""
    if lib is reference:
        return list(map(len, map(reference.CountVectorizer().analyze, texts)))
    counter = fastbow.HashingVectorizer(n_features=1, alternate_sign=False, norm=None)
    return counter.transform(texts).toarray()[:, 0]


CORE_JOBS = {
    "tokenizing into Python lists": tokens,
    "tokenizing and counting the tokens": token_counts,
    "hashing 1-2-grams": method("HashingVectorizer", "transform", ngram_range=(1, 2)),
    "counting": method("CountVectorizer", "fit_transform"),
    "tf-idf": method("TfidfVectorizer", "fit_transform"),
    "Naive Bayes scoring": lambda bayes, rows: bayes.predict_proba(rows),
    "cosine": lambda lib, few, rows: lib.cosine_similarity(few, rows),
}


@cache
def posts(contender):
    """Every fifth post of 20newsgroups, in the form that each library takes."""
    given, news = Inputs(LIBRARIES[contender], TINY, "list"), load(NEWS)
    given.texts, given.labels = news.texts()[::5], news.labels()[::5]
    given.rows = as_rows(given.rows) if contender == REFERENCE else given.rows
    given.few = given.rows[:500]
    return given


@pytest.mark.parametrize("job", CORE_JOBS)
def test_pure_python(job, record):
    calls = (posts(contender).bound(CORE_JOBS[job]) for contender in (FASTBOW, REFERENCE))
    (ours, our_times), (theirs, their_times) = (timed(call, 1.5) for call in calls)
    if isinstance(ours, list):
        assert ours == theirs
    else:
        same_output(ours, theirs)
    record(f"pure Python: {job}", our_times, their_times)
