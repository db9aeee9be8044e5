"""Tf-idf weights and norms."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from fastbow.reference.checks import check_choice

Row = dict[int, float]


def normalized(row: Row, norm: str | None) -> Row:
    if norm is None:
        return row
    check_choice("norm", norm, None, "l1", "l2")
    size = sum(map(abs, row.values())) if norm == "l1" else math.hypot(*row.values())
    return {column: value / size for column, value in row.items()} if size else row


@dataclass(kw_only=True)
class WeightingParameters:
    """The parameters that `TfidfTransformer` and `TfidfVectorizer` share."""

    norm: str | None = "l2"
    use_idf: bool = True
    smooth_idf: bool = True
    sublinear_tf: bool = False
    tf_scheme: str | None = None
    idf_scheme: str | None = None
    log_base: float | None = None
    k1: float = 1.2
    b: float = 0.75


@dataclass(kw_only=True)
class TfidfTransformer(WeightingParameters):
    """Weight rows of counts by tf-idf.

    >>> TfidfTransformer(norm=None, smooth_idf=False).fit_transform([{0: 3}, {0: 1}])
    [{0: 3.0}, {0: 1.0}]
    """

    def fit(self, rows: Sequence[Row], width: int | None = None) -> Self:
        """Learn the idf of ``width`` columns, or by default of all up to the last one in use."""
        check_choice("tf_scheme", self.tf_scheme, None, "raw", "binary", "log", "log1p", "bm25")
        check_choice("idf_scheme", self.idf_scheme, None, "none", "textbook", "smooth", "bm25")
        frequencies = Counter(column for row in rows for column in row)
        width = max(frequencies, default=-1) + 1 if width is None else width
        self.mean_length_ = sum(sum(row.values()) for row in rows) / max(len(rows), 1)
        self.idf_ = [self._idf(frequencies[column], len(rows)) for column in range(width)]
        return self

    def transform(self, rows: Sequence[Row]) -> list[Row]:
        return [normalized(self._weighted(row), self.norm) for row in rows]

    def fit_transform(self, rows: Sequence[Row]) -> list[Row]:
        return self.fit(rows).transform(rows)

    def _log(self, value: float) -> float:
        return math.log(value) if self.log_base is None else math.log(value, self.log_base)

    def _idf(self, frequency: int, documents: int) -> float:
        scheme = self.idf_scheme or ("none" if not self.use_idf else self.smooth_idf and "smooth")
        if scheme == "none":
            return 1.0
        if scheme == "smooth":
            return self._log((1 + documents) / (1 + frequency)) + 1
        if scheme == "bm25":
            return self._log(1 + (documents - frequency + 0.5) / (frequency + 0.5))
        if scheme == "textbook":
            return self._log(max(documents, 1) / max(frequency, 1))
        return self._log(documents / frequency) + 1 if frequency else math.inf

    def _tf(self, row: Row) -> Row:
        scheme = self.tf_scheme or ("log" if self.sublinear_tf else "raw")
        if scheme == "binary":
            return dict.fromkeys(row, 1.0)
        if scheme == "log":
            return {column: 1 + self._log(count) for column, count in row.items()}
        if scheme == "log1p":
            return {column: self._log(1 + count) for column, count in row.items()}
        if scheme == "bm25" and row:
            damping = self.k1 * (1 - self.b + self.b * sum(row.values()) / (self.mean_length_ or 1))
            return {column: n * (self.k1 + 1) / (n + damping) for column, n in row.items()}
        return row

    def _weighted(self, row: Row) -> Row:
        idf = self.idf_
        return {column: tf * idf[column] for column, tf in self._tf(row).items()}
