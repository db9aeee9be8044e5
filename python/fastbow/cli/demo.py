"""Whole jobs done by fastbow and by scikit-learn, and one also in plain Python."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import click
import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import fastbow
from fastbow import core, reference
from fastbow.classifiers.logistic import with_inverse_penalty
from fastbow.cli.passages import Passage, standard_library_passages
from fastbow.core.threads import thread_count

_SCIKIT_LEARN = SimpleNamespace(
    TfidfVectorizer=TfidfVectorizer,
    LogisticRegression=LogisticRegression,
    LinearSVC=LinearSVC,
    MultinomialNB=MultinomialNB,
)
_LIBRARIES = {"fastbow": fastbow, "scikit-learn": _SCIKIT_LEARN, "pure Python": reference}
# Each job's class and parameters, the method whose results are compared, and their tolerance.
_JOBS: dict[str, tuple[str, dict[str, Any], str, float]] = {
    "logistic regression": ("LogisticRegression", with_inverse_penalty(10), "predict_proba", 1e-4),
    "linear SVM": ("LinearSVC", {}, "decision_function", 1e-3),
}
_ROUNDS = 3
# No further round starts after this many seconds.
_LONGEST = 2
_TOLERANCE = 1e-12
Passages = list[Passage]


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
    _race_whole_jobs(train, test)
    _race_steps(train, test)


def _race_whole_jobs(train: Passages, test: Passages) -> None:
    click.echo("The whole job, from raw text through tf-idf of 1-2-grams to a model's labels:\n")
    click.echo(f"{'':20}{'fastbow':>10}{'scikit-learn':>21}{'accuracy':>10}")
    for job, (name, parameters, method, tolerance) in _JOBS.items():
        (ours, labels, seconds), (theirs, _, their_seconds) = (
            _whole_job(library, getattr(library, name)(**parameters), train, test)
            for library in (fastbow, _SCIKIT_LEARN)
        )
        answers = [getattr(model, method)([p.text for p in test]) for model in (ours, theirs)]
        if not abs(answers[0] - answers[1]).max() <= tolerance:
            raise click.ClickException(f"fastbow and scikit-learn disagree on {job}.")
        times = f"{seconds * 1000:7.1f} ms{_against(their_seconds, seconds)}"
        click.echo(f"{job:20}{times}{_accuracy(labels, test):10.1%}")
    click.echo("\nBoth agree: every probability within 0.0001, and every SVM score within 0.001.\n")


def _whole_job(
    library: Any, classifier: Any, train: Passages, test: Passages
) -> tuple[Any, Any, float]:
    """The fitted pipeline, its labels for the test passages, and the seconds that both took."""
    model = make_pipeline(library.TfidfVectorizer(ngram_range=(1, 2)), classifier)
    texts, packages = [p.text for p in train], [p.package for p in train]
    held_out = [p.text for p in test]
    return model, *_timed(lambda: model.fit(texts, packages).predict(held_out))


def _race_steps(train: Passages, test: Passages) -> None:
    click.echo("Step by step, with Naive Bayes:\n")
    runs = {name: _Run(library, train, test) for name, library in _LIBRARIES.items()}
    ours = runs["fastbow"]
    for name, other in runs.items():
        if step := ours.first_difference(other):
            raise click.ClickException(f"fastbow and {name} disagree on {step}.")
    _show_times(runs)

    click.echo(
        f"\nAll three agree: {len(ours.terms):,} terms, every label, "
        f"and every weight within {_TOLERANCE:g}.\n"
        f"Held-out accuracy: {_accuracy(ours.labels, test):.1%}"
    )


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    seconds: list[float] = []
    while len(seconds) < _ROUNDS and sum(seconds) < _LONGEST:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def _accuracy(labels: Any, test: Passages) -> float:
    return float(np.mean([label == p.package for label, p in zip(labels, test, strict=True)]))


def _against(theirs: float, ours: float) -> str:
    return f"{theirs * 1000:10.1f} ms {theirs / ours:6.1f}x"


class _Run:
    """The Naive Bayes job's results and times with one library."""

    def __init__(self, library: Any, train: Passages, test: Passages) -> None:
        self.seconds: dict[str, float] = {}
        texts, held_out = [p.text for p in train], [p.text for p in test]
        vectorizer = library.TfidfVectorizer(ngram_range=(1, 2))
        model, packages = library.MultinomialNB(alpha=0.01), [p.package for p in train]

        self.rows = self._time("vectorize", lambda: vectorizer.fit_transform(texts))
        self._time("train", lambda: model.fit(self.rows, packages))
        self.labels = self._time("classify", lambda: model.predict(vectorizer.transform(held_out)))
        self.seconds["in all"] = sum(self.seconds.values())
        self.terms = list(vectorizer.get_feature_names_out())

    def _time(self, step: str, work: Callable[[], Any]) -> Any:
        result, self.seconds[step] = _timed(work)
        return result

    def first_difference(self, other: "_Run") -> str | None:
        if self.terms != other.terms:
            return "the vocabulary"
        if not abs(self.rows - as_matrix(other.rows, len(self.terms))).max() <= _TOLERANCE:
            return "the weights"
        return None if list(self.labels) == list(other.labels) else "the labels"


def as_matrix(rows: Any, width: int) -> Any:
    """Turn the pure-Python reference's rows into a SciPy matrix."""
    if sp.issparse(rows):
        return rows
    values = [value for row in rows for value in row.values()]
    columns = [column for row in rows for column in row]
    offsets = np.cumsum([0, *map(len, rows)])
    return sp.csr_matrix((values, columns, offsets), shape=(len(rows), width))


def _show_times(runs: dict[str, _Run]) -> None:
    (first, *names), (ours, *others) = runs, runs.values()
    click.echo(f"{'':20}{first:>10}" + "".join(f"{name:>21}" for name in names))
    for step, seconds in ours.seconds.items():
        cells = (_against(other.seconds[step], seconds) for other in others)
        click.echo(f"{step:20}{seconds * 1000:7.1f} ms{''.join(cells)}")
