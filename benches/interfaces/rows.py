"""A row of the survey: its inputs, its two contenders, and how their outputs are compared.

A row's parameters name the attributes of `Inputs` that it needs, which are made before it is timed.
Work that only checks an output is returned as a function, and is not timed either.
"""

import inspect
import random
import re
from collections.abc import Callable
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
import scipy.sparse as sp
from sklearn.pipeline import make_pipeline

from benches.case import LIBRARIES, SCIKIT_LEARN, same_output

SIZES = TINY, MEDIUM, HUGE = 5, 5000, 500_000
PACKAGES = "sklearn", "scipy", "pandas", "numpy", "matplotlib", "nltk", "dask", "distributed"
STOCK = LIBRARIES[SCIKIT_LEARN]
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


def in_tables(*rows):
    return [row._replace(container=kind) for row in rows for kind in ("list", "pandas", "polars")]


NEARLY, SMALLER = agreeing(0.98), (TINY, MEDIUM)
