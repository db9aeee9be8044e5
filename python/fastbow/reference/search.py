"""Similarities and distances, the best matches, and the nearest neighbours, by brute force."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

from fastbow.reference.analysis import Document, check_choice
from fastbow.reference.metrics import Labels
from fastbow.reference.vectorizers import CountVectorizer, Row, TfidfVectorizer, normalized

Table = list[list[float]]

_TOLERANCE = 1e-12


def products(rows: Iterable[Row], others: Sequence[Row]) -> Iterator[list[float]]:
    """For each row, its dot products with the others, through an inverted index."""
    postings = defaultdict(list)
    for number, other in enumerate(others):
        for column, value in other.items():
            postings[column].append((number, value))
    for row in rows:
        sums = [0.0] * len(others)
        for column, value in row.items():
            for number, weight in postings.get(column, ()):
                sums[number] += value * weight
        yield sums


def unit_rows(rows: Iterable[Row]) -> list[Row]:
    return [normalized(row, "l2") for row in rows]


def linear_kernel(X: Sequence[Row], Y: Sequence[Row] | None = None) -> Table:
    """Dot products.

    >>> linear_kernel([{0: 1, 1: 2}], [{1: 3}])
    [[6.0]]
    """
    return list(products(X, X if Y is None else Y))


def cosine_similarity(X: Sequence[Row], Y: Sequence[Row] | None = None) -> Table:
    """Dot products of rows scaled to unit length; 0 for an empty row.

    >>> cosine_similarity([{0: 3, 1: 4}], [{1: 2}, {}])
    [[0.8, 0.0]]
    """
    return linear_kernel(unit_rows(X), None if Y is None else unit_rows(Y))


def cosine_distances(X: Sequence[Row], Y: Sequence[Row] | None = None) -> Table:
    """One minus the cosine.

    >>> cosine_distances([{0: 1}], [{0: 5}, {1: 1}])
    [[0.0, 1.0]]
    """
    table = [[min(max(1 - cosine, 0.0), 2.0) for cosine in row] for row in cosine_similarity(X, Y)]
    if Y is None:
        for number, row in enumerate(table):
            row[number] = 0.0
    return table


def euclidean_distances(
    X: Sequence[Row], Y: Sequence[Row] | None = None, *, squared: bool = False
) -> Table:
    """Straight-line distances.

    >>> euclidean_distances([{0: 3}], [{1: 4}])
    [[5.0]]
    """
    Y = X if Y is None else Y
    sizes = [_squared_norm(row) for row in Y]
    table = []
    for size, dots in zip(map(_squared_norm, X), products(X, Y), strict=True):
        squares = [max(size - 2 * dot + other, 0.0) for dot, other in zip(dots, sizes, strict=True)]
        table.append(squares if squared else list(map(math.sqrt, squares)))
    return table


def _squared_norm(row: Row) -> float:
    return sum(value * value for value in row.values())


def top_k(
    A: Sequence[Row],
    B: Sequence[Row] | None = None,
    k: int | None = 10,
    *,
    threshold: float | None = None,
    metric: str = "cosine",
) -> list[Row]:
    """For each row of ``A``, its best scores by row of ``B``, best first.

    >>> top_k([{0: 3, 1: 4}, {1: 2}, {0: 1}], k=1)
    [{1: 0.8}, {0: 0.8}, {0: 0.6}]
    """
    check_choice("metric", metric, "cosine", "dot")
    others = A if B is None else B
    if metric == "cosine":
        A, others = unit_rows(A), unit_rows(others)
    lowest = -float("inf") if threshold is None else threshold - abs(threshold) * _TOLERANCE
    result = []
    for own, scores in enumerate(products(A, others)):
        matches = [
            (-(max(-1.0, min(score, 1.0)) if metric == "cosine" else score), index)
            for index, score in enumerate(scores)
            if score and score >= lowest and (B is not None or index != own)
        ]
        best = heapq.nsmallest(len(matches) if k is None else k, matches)
        result.append({index: -negated for negated, index in best})
    return result


@dataclass
class SimilarityIndex:
    """Search texts by cosine, or by BM25 if the vectorizer has that ``tf_scheme``.

    >>> SimilarityIndex().fit(["red kite", "heron", "Red kite!", "kite, red"]).duplicates()
    [[0, 2]]
    """

    vectorizer: Any = None

    def fit(self, texts: Iterable[Document]) -> Self:
        self.vectorizer_ = copy(self.vectorizer) or TfidfVectorizer(tokenizer="standard")
        self._texts = texts = list(texts)
        self._is_bm25 = getattr(self.vectorizer, "tf_scheme", None) == "bm25"
        if self._is_bm25:
            self.vectorizer_.norm = None
        self._rows = self.vectorizer_.fit_transform(texts)
        return self

    def search(
        self, queries: Iterable[Document], k: int | None = 10, threshold: float | None = None
    ) -> tuple[list[Any], list[Any]]:
        """Indices and scores: a list of each for each query, or for one string the two lists."""
        if isinstance(queries, str):
            indices, scores = self.search([queries], k, threshold)
            return indices[0], scores[0]
        if self._is_bm25:
            rows, metric = CountVectorizer.transform(self.vectorizer_, queries), "dot"
        else:
            rows, metric = self.vectorizer_.transform(queries), "cosine"
        found = top_k(rows, self._rows, k, threshold=threshold, metric=metric)
        return [list(row) for row in found], [list(row.values()) for row in found]

    def duplicates(
        self, threshold: float = 0.9, *, chains: bool = False, strict: bool | None = None
    ) -> list[list[int]]:
        if not 0 < threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {threshold!r}.")
        is_strict = self.vectorizer is None if strict is None else strict
        words = list(map(self.vectorizer_.analyze, self._texts))
        is_plain = re.compile(r"(?!(not|no|never|cannot|t)$)[^\W\d]\D*").fullmatch
        figures = [[word for word in own if not is_plain(word)] for own in words]

        def agree(a: int, b: int) -> bool:
            is_shuffled = words[a] != words[b] and sorted(words[a]) == sorted(words[b])
            return not is_strict or (figures[a] == figures[b] and not is_shuffled)

        kept: list[int] = []
        for row, found in enumerate(top_k(self._rows, k=None, threshold=threshold)):
            near = [other for other in found if other < row and agree(row, other)]
            if chains:
                joined = {row, *(kept[other] for other in near)}
                kept = [min(joined) if first in joined else first for first in [*kept, row]]
            else:
                copies = (kept[other] for other in near if words[other] == words[row])
                kept.append(next(copies, next((o for o in near if kept[o] == o), row)))
        groups = defaultdict(list)
        for row, first in enumerate(kept):
            groups[first].append(row)
        return [group for group in groups.values() if len(group) > 1]


@dataclass
class KNeighborsClassifier:
    """Vote among the nearest rows. A label that is a list or tuple has several outputs.

    >>> KNeighborsClassifier(1).fit([{0: 2}, {1: 1}], ["a", "b"]).predict([{1: 5}])
    ['b']
    """

    n_neighbors: int = 5
    weights: str = field(default="uniform", kw_only=True)
    metric: str = field(default="euclidean", kw_only=True)

    def fit(self, rows: Sequence[Row], labels: Labels) -> Self:
        check_choice("weights", self.weights, "uniform", "distance")
        check_choice("metric", self.metric, "cosine", "euclidean", "l2", "minkowski")
        self._rows = rows
        self._has_outputs = isinstance(labels[0], list | tuple)
        self._outputs = list(zip(*labels, strict=True)) if self._has_outputs else [tuple(labels)]
        return self

    def kneighbors(
        self, rows: Sequence[Row] | None = None
    ) -> tuple[list[list[float]], list[list[int]]]:
        if not 0 < self.n_neighbors <= len(self._rows) - (rows is None):
            raise ValueError(f"n_neighbors is {self.n_neighbors}, with {len(self._rows)} rows.")
        measure = cosine_distances if self.metric == "cosine" else euclidean_distances
        distances, indices = [], []
        for own, row in enumerate(measure(self._rows if rows is None else rows, self._rows)):
            others = (index for index in range(len(row)) if rows is not None or index != own)
            indices.append(heapq.nsmallest(self.n_neighbors, others, key=row.__getitem__))
            distances.append([row[index] for index in indices[-1]])
        return distances, indices

    def predict_proba(self, rows: Sequence[Row]) -> list[Any]:
        shares = [
            [[votes[label] / votes.total() for label in sorted(set(labels))] for votes in tallies]
            for labels, tallies in zip(self._outputs, self._tallies(rows), strict=True)
        ]
        return shares if self._has_outputs else shares[0]

    def predict(self, rows: Sequence[Row]) -> list[Any]:
        winners = [
            [max(sorted(votes), key=votes.__getitem__) for votes in tallies]
            for tallies in self._tallies(rows)
        ]
        return list(map(list, zip(*winners, strict=True))) if self._has_outputs else winners[0]

    def _tallies(self, rows: Sequence[Row]) -> list[list[Any]]:
        """For each output and row, the weight of each label."""
        tallies: list[list[Any]] = [[Counter() for _ in rows] for _ in self._outputs]
        for row, (distances, indices) in enumerate(zip(*self.kneighbors(rows), strict=True)):
            for weight, index in zip(self._weights(distances), indices, strict=True):
                for labels, tally in zip(self._outputs, tallies, strict=True):
                    tally[row][labels[index]] += weight
        return tallies

    def _weights(self, distances: list[float]) -> list[float]:
        if self.weights == "uniform":
            return [1.0] * len(distances)
        if 0 in distances:
            return [float(distance == 0) for distance in distances]
        return [1 / distance for distance in distances]
