"""One job done three ways: by fastbow, by scikit-learn and in plain Python."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import click
import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import MultinomialNB

import fastbow
from fastbow import engine, reference
from fastbow.cli.passages import Passage, standard_library_passages
from fastbow.engine.threads import thread_count

_SCIKIT_LEARN = SimpleNamespace(
    TfidfVectorizer=TfidfVectorizer,
    MultinomialNB=MultinomialNB,
    cosine_similarity=cosine_similarity,
)
_LIBRARIES = {"fastbow": fastbow, "scikit-learn": _SCIKIT_LEARN, "pure Python": reference}
_ROUNDS = 3
_QUERIES = 100
_TOLERANCE = 1e-12
Passages = list[Passage]


def run() -> None:
    passages = standard_library_passages()
    if len(passages) < 10:
        raise click.ClickException("This Python comes without its standard library's source.")
    train = [passage for number, passage in enumerate(passages) if number % 5]
    test = passages[::5]
    queries = test[:: max(len(test) // _QUERIES, 1)]
    megabytes = sum(len(passage.text.encode()) for passage in passages) / 1e6
    click.echo(
        f"{len(passages):,} passages ({megabytes:.1f} MB) of Python's standard library, "
        f"labelled by package; {len(test):,} held out.\n"
        f"Tf-idf of 1-2-grams and Naive Bayes. Threads: {thread_count(None)}. "
        f"SIMD: {engine.simd_level()}. Best of {_ROUNDS} runs.\n"
    )

    runs = {name: _Run(library, train, test, queries) for name, library in _LIBRARIES.items()}
    ours = runs["fastbow"]
    for name, other in runs.items():
        if step := ours.first_difference(other):
            raise click.ClickException(f"fastbow and {name} disagree on {step}.")
    _show_times(runs)

    accuracy = np.mean([label == p.package for label, p in zip(ours.labels, test, strict=True)])
    click.echo(
        f"\nAll three agree: {len(ours.terms):,} terms, every label, "
        f"and every weight and cosine within {_TOLERANCE:g}.\n"
        f"Held-out accuracy: {accuracy:.1%}\n\nThe most similar passages:"
    )
    best = ours.cosines.max(axis=1)
    for query in np.argsort(-best, kind="stable")[:3]:
        match = train[ours.cosines[query].argmax()]
        click.echo(f"  {best[query]:.2f}  {queries[query].place}  ~  {match.place}")


class _Run:
    """The job's results and times with one library."""

    def __init__(self, library: Any, train: Passages, test: Passages, queries: Passages) -> None:
        self.seconds: dict[str, float] = {}
        texts, held_out = [p.text for p in train], [p.text for p in test]
        vectorizer = library.TfidfVectorizer(ngram_range=(1, 2))
        model, packages = library.MultinomialNB(alpha=0.01), [p.package for p in train]

        self.rows = self._time("vectorize", lambda: vectorizer.fit_transform(texts))
        self._time("train", lambda: model.fit(self.rows, packages))
        self.labels = self._time("classify", lambda: model.predict(vectorizer.transform(held_out)))
        asked = vectorizer.transform([p.text for p in queries])
        cosines = self._time("find similar", lambda: library.cosine_similarity(asked, self.rows))
        self.seconds["in all"] = sum(self.seconds.values())
        self.cosines = np.asarray(cosines)
        self.terms = list(vectorizer.get_feature_names_out())

    def _time(self, step: str, work: Callable[[], Any]) -> Any:
        seconds = []
        for _ in range(_ROUNDS):
            start = time.perf_counter()
            result = work()
            seconds.append(time.perf_counter() - start)
        self.seconds[step] = min(seconds)
        return result

    def first_difference(self, other: "_Run") -> str | None:
        if self.terms != other.terms:
            return "the vocabulary"
        if not abs(self.rows - as_matrix(other.rows, len(self.terms))).max() <= _TOLERANCE:
            return "the weights"
        if list(self.labels) != list(other.labels):
            return "the labels"
        return None if abs(self.cosines - other.cosines).max() <= _TOLERANCE else "the cosines"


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
    click.echo(f"{'':14}{first:>10}" + "".join(f"{name:>21}" for name in names))
    for step, seconds in ours.seconds.items():
        theirs = (other.seconds[step] for other in others)
        cells = (f"{taken * 1000:10.1f} ms {taken / seconds:6.1f}x" for taken in theirs)
        click.echo(f"{step:14}{seconds * 1000:7.1f} ms{''.join(cells)}")
