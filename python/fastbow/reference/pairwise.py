"""Similarities and distances between all pairs of rows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fastbow.reference.weights import Row, normalized

Table = list[list[float]]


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
