"""Tf-idf weights and norms."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

Row = dict[int, float]


def normalized(row: Row, norm: str | None) -> Row:
    if norm is None:
        return row
    size = sum(map(abs, row.values())) if norm == "l1" else math.hypot(*row.values())
    return {column: value / size for column, value in row.items()} if size else row


@dataclass(kw_only=True)
class TfidfTransformer:
    """Weight rows of counts by tf-idf.

    >>> TfidfTransformer(norm=None, smooth_idf=False).fit_transform([{0: 3}, {0: 1}])
    [{0: 3.0}, {0: 1.0}]
    """

    norm: str | None = "l2"
    use_idf: bool = True
    smooth_idf: bool = True
    sublinear_tf: bool = False

    def fit(self, rows: Sequence[Row], width: int | None = None) -> Self:
        """``width`` defaults to the columns up to the last that the rows use."""
        frequencies = Counter(column for row in rows for column in row)
        width = max(frequencies, default=-1) + 1 if width is None else width
        self.idf_ = [self._idf(frequencies[column], len(rows)) for column in range(width)]
        return self

    def transform(self, rows: Sequence[Row]) -> list[Row]:
        return [normalized(self._weighted(row), self.norm) for row in rows]

    def fit_transform(self, rows: Sequence[Row]) -> list[Row]:
        return self.fit(rows).transform(rows)

    def _idf(self, frequency: int, documents: int) -> float:
        if not self.use_idf:
            return 1.0
        if self.smooth_idf:
            frequency, documents = frequency + 1, documents + 1
        return math.log(documents / frequency) + 1 if frequency else math.inf

    def _weighted(self, row: Row) -> Row:
        if self.sublinear_tf:
            row = {column: 1 + math.log(count) for column, count in row.items()}
        idf = self.idf_
        return {column: tf * idf[column] for column, tf in row.items()}
