"""A case gives each contender the same input, and says how outputs compare."""

import os
import platform
import statistics
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import fastbow
import numpy as np
import scipy.sparse as sp
from fastbow import reference
from fastbow.cli.demo import as_matrix, standard_library_passages
from sklearn import linear_model, metrics, naive_bayes, neighbors, svm
from sklearn.feature_extraction import text
from sklearn.metrics import pairwise

from tests import corpora
from tests.support import assert_close, assert_same_matrix

# The race runs this module on the last release too, where the package has another name.
core = import_module("fastbow.core" if find_spec("fastbow.core") else "fastbow.engine")
THREADS = 2
NEWS = "20newsgroups"
FASTBOW, SCIKIT_LEARN, REFERENCE = "fastbow", "scikit-learn", "reference"
# fastbow itself, under other conditions.
VARIANTS = ONE_THREAD, PORTABLE, TENFOLD = "on one thread", "without SIMD", "on 10x the text"
LIBRARIES = {
    FASTBOW: fastbow,
    SCIKIT_LEARN: SimpleNamespace(
        **vars(text) | vars(naive_bayes) | vars(pairwise) | vars(neighbors),
        metrics=metrics,
        LogisticRegression=linear_model.LogisticRegression,
        LinearSVC=svm.LinearSVC,
    ),
    REFERENCE: reference,
}


def same_output(ours, theirs):
    if sp.issparse(ours):
        assert_same_matrix(ours, as_matrix(theirs, ours.shape[1]).astype(ours.dtype, copy=False))
    elif np.asarray(ours).dtype.kind == "f":
        assert_close(ours, theirs)
    else:
        assert list(ours) == list(theirs)


@dataclass(frozen=True)
class Case:
    work: str
    corpus: str
    # From a contender's name and the corpus, to the call that is timed.
    prepare: Callable[[str, corpora.Corpus], Callable[[], Any]]
    peers: tuple[str, ...] = (SCIKIT_LEARN, REFERENCE)
    variants: tuple[str, ...] = ()
    # The peers that take minutes, which `--quick` leaves out.
    slow_peers: tuple[str, ...] = ()
    # Whether to measure a first call, and its memory, in a new process.
    has_first_call: bool = True
    # Compares fastbow's output with a peer's.
    check: Callable[[Any, Any], None] = field(default=same_output)
    # From the call's output to what the race compares between two versions of fastbow.
    result: Callable[[Any], Any] = field(default=lambda output: output)

    @property
    def name(self):
        return f"{self.work}: {self.corpus if corpora.FOLDER else 'demo text'}"

    def call(self, contender):
        corpus = load(self.corpus)
        if contender == TENFOLD:
            corpus = corpora.Corpus(corpus.records * 10)
        call = self.prepare(FASTBOW if contender in VARIANTS else contender, corpus)
        conditions = {ONE_THREAD: _one_thread, PORTABLE: _portable}.get(contender)
        return call if conditions is None else conditions()(call)


class Measurement(NamedTuple):
    seconds: float
    # Of each call's time to fastbow's, just before and after it.
    ratios: list[float]
    # Of the first call in a new process.
    first_seconds: float | None = None
    megabytes: float | None = None
    serial_share: float | None = None

    @property
    def ratio(self):
        return statistics.median(self.ratios)


@contextmanager
def _one_thread():
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):
        yield


@contextmanager
def _portable():
    best = core.simd_level()
    core.use_simd("portable")
    yield
    core.use_simd(best)


def machine():
    """The processor and the software that a report's figures come from."""
    processor = platform.processor() or platform.machine()
    if (path := Path("/proc/cpuinfo")).exists():
        lines = (line.partition(":") for line in path.read_text().splitlines())
        facts = {key.strip(): value.strip() for key, _, value in lines}
        processor = facts.get("model name", processor)
        # A virtual machine may hide the model's name, but not its number.
        if facts.keys() >= {"cpu family", "model", "cpu MHz"}:
            clock = float(facts["cpu MHz"]) / 1000
            processor += f" (family {facts['cpu family']}, model {facts['model']}, {clock:.1f} GHz)"
    packages = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "scipy"))
    return (
        f"{processor}, {THREADS} threads, {core.simd_level()}; "
        f"Python {platform.python_version()}, {packages}"
    )


def load(name):
    if corpora.FOLDER:
        return corpora.load(name)
    return corpora.Corpus(
        [
            {"text": p.text, "label": p.package, "split": "train" if number % 5 else "test"}
            for number, p in enumerate(standard_library_passages())
        ]
    )


def matrices(corpus, **parameters):
    """Tf-idf rows of the training and the test split."""
    vectorizer = fastbow.TfidfVectorizer(**parameters)
    return vectorizer.fit_transform(corpus.texts("train")), vectorizer.transform(
        corpus.texts("test")
    )
