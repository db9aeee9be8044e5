"""Whole jobs done by fastbow and by scikit-learn, and one also in plain Python."""

import sysconfig
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

import click
import numpy as np
import scipy.sparse as sp
from sklearn import linear_model, naive_bayes, svm
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text as sklearn_text

import fastbow
from fastbow import core, reference
from fastbow.classifiers.logistic import with_inverse_penalty
from fastbow.core.threads import thread_count
from fastbow.core.types import Csr

_PACKAGES = (
    *("asyncio", "concurrent", "email", "http", "importlib", "json", "logging"),
    *("multiprocessing", "unittest", "urllib", "wsgiref", "xml", "xmlrpc"),
)
_LINES = 20
_ROUNDS = 3
# No further round starts after this many seconds.
_LONGEST = 2
_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Passage:
    text: str
    package: str


def standard_library_passages() -> list[Passage]:
    """Real labelled text that every machine has: runs of twenty lines of Python's own source."""
    root, passages = Path(sysconfig.get_path("stdlib")), []
    for package in _PACKAGES:
        for path in sorted((root / package).rglob("*.py")):
            if "test" not in path.relative_to(root).parts:
                lines = list(filter(None, map(str.strip, path.read_text("utf-8").splitlines())))
                starts = range(0, len(lines) - _LINES + 1, _LINES)
                passages += [Passage("\n".join(lines[at : at + _LINES]), package) for at in starts]
    return passages


@dataclass(frozen=True)
class _Run:
    """One library's results of a job, and the seconds that each step took."""

    terms: list[str]
    rows: Csr
    test_rows: Csr
    labels: list[str]
    accuracy: float
    seconds: dict[str, float]


Racer = Callable[[ModuleType, BaseEstimator], _Run]


def run() -> None:
    passages = standard_library_passages()
    if len(passages) < 10:
        raise click.ClickException("This Python comes without its standard library's source.")
    train = [passage for number, passage in enumerate(passages) if number % 5]
    test = passages[::5]
    megabytes = sum(len(passage.text.encode()) for passage in passages) / 1e6
    click.echo(
        f"{len(passages):,} passages ({megabytes:.1f} MB) of Python's standard library, "
        f"labelled by package; {len(test):,} held out.\n"
        f"Threads: {thread_count(None)}. SIMD: {core.simd_level()}. "
        f"Best of up to {_ROUNDS} runs.\n"
    )
    _race_linear_models(partial(_best_run, train, test))
    _race_steps(partial(_best_run, train, test))


def _best_run(
    train: list[Passage], test: list[Passage], library: ModuleType, model: BaseEstimator
) -> _Run:
    """Fit ``model`` on rows from the library's vectorizer, and classify the test passages."""
    texts, packages = [p.text for p in train], [p.package for p in train]
    held_out, vectorizer = [p.text for p in test], library.TfidfVectorizer(ngram_range=(1, 2))
    rounds: list[list[float]] = []
    while len(rounds) < _ROUNDS and np.sum(rounds) < _LONGEST:
        start = time.perf_counter()
        rows, vectorized = vectorizer.fit_transform(texts), time.perf_counter()
        model, trained = model.fit(rows, packages), time.perf_counter()
        labels = model.predict(test_rows := vectorizer.transform(held_out))
        rounds.append(np.diff([start, vectorized, trained, time.perf_counter()]).tolist())
    best, terms = min(rounds, key=sum), list(vectorizer.get_feature_names_out())
    seconds = dict(
        zip(("vectorize", "train", "classify", "in all"), [*best, sum(best)], strict=True)
    )
    accuracy = np.mean(np.array(labels) == [p.package for p in test])
    return _Run(terms, as_matrix(rows, len(terms)), test_rows, list(labels), accuracy, seconds)


def _race_linear_models(timed: Racer) -> None:
    click.echo("The whole job, from raw text through tf-idf of 1-2-grams to a model's labels:\n")
    click.echo(f"{'':20}{'fastbow':>10}{'scikit-learn':>21}{'accuracy':>10}")

    def race(job: str, models: list[BaseEstimator], method: str, tolerance: float) -> None:
        runs = timed(fastbow, models[0]), timed(sklearn_text, models[1])
        ours, theirs = (getattr(m, method)(r.test_rows) for m, r in zip(models, runs, strict=True))
        if not abs(ours - theirs).max() <= tolerance:
            raise click.ClickException(f"fastbow and scikit-learn disagree on {job}.")
        click.echo(f"{job:20}{_times('in all', *runs)}{runs[0].accuracy:10.1%}")

    logistic = [m.LogisticRegression(**with_inverse_penalty(10)) for m in (fastbow, linear_model)]
    race("logistic regression", logistic, "predict_proba", 1e-4)
    race("linear SVM", [fastbow.LinearSVC(), svm.LinearSVC()], "decision_function", 1e-3)
    click.echo("\nBoth agree: every probability within 0.0001, and every SVM score within 0.001.\n")


def _race_steps(timed: Racer) -> None:
    click.echo("Step by step, with Naive Bayes:\n")
    ours = timed(fastbow, fastbow.MultinomialNB(alpha=0.01))
    others = {
        "scikit-learn": timed(sklearn_text, naive_bayes.MultinomialNB(alpha=0.01)),
        "pure Python": timed(reference, reference.MultinomialNB(alpha=0.01)),
    }
    for name, other in others.items():
        if ours.terms != other.terms:
            raise click.ClickException(f"fastbow and {name} disagree on the vocabulary.")
        if not abs(ours.rows - other.rows).max() <= _TOLERANCE:
            raise click.ClickException(f"fastbow and {name} disagree on the weights.")
        if ours.labels != other.labels:
            raise click.ClickException(f"fastbow and {name} disagree on the labels.")
    click.echo(f"{'':20}{'fastbow':>10}" + "".join(f"{name:>21}" for name in others))
    for step in ours.seconds:
        click.echo(f"{step:20}{_times(step, ours, *others.values())}")
    click.echo(
        f"\nAll three agree: {len(ours.terms):,} terms, every label, "
        f"and every weight within {_TOLERANCE:g}.\nHeld-out accuracy: {ours.accuracy:.1%}"
    )


def _times(step: str, *runs: _Run) -> str:
    ours, *others = (1000 * each.seconds[step] for each in runs)
    return f"{ours:7.1f} ms" + "".join(f"{ms:10.1f} ms {ms / ours:6.1f}x" for ms in others)


def as_matrix(rows: Csr | list[dict[int, float]], width: int) -> Csr:
    """Turn the pure-Python reference's rows into a SciPy matrix."""
    if sp.issparse(rows):
        return rows
    values = [value for row in rows for value in row.values()]
    columns = [column for row in rows for column in row]
    offsets = np.cumsum([0, *map(len, rows)])
    return sp.csr_matrix((values, columns, offsets), shape=(len(rows), width))
