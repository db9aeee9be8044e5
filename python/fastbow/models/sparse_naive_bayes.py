"""Naive Bayes from sparse counts, for so many classes that dense weights would fill the memory.

Smoothing gives a term that a class never had a weight that follows from the class and the term
alone. So only the counted cells need weights of their own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastbow.sparse.csr import check_structure
from fastbow.sparse.linear_model import Floats
from fastbow.sparse.weight_forms import SparseWeights
from fastbow.state.memoized import memoized, without_memoized


@dataclass(frozen=True, eq=False)
class SparseCounts:
    """What a Naive Bayes model has counted. Its weights are made on first use."""

    #: "multinomial", "complement", "normalized complement", "bernoulli" or "one against the rest".
    kind: str
    #: A CSR matrix of classes by terms.
    counts: Any
    documents: Floats
    alpha: float
    #: Each term's count in all documents. It is needed only if a document may have several labels.
    totals: Floats | None = None
    #: The number of terms that smoothing spreads over, if some columns are not in use.
    terms: int | None = None

    __getstate__ = without_memoized

    @memoized
    def weights(self) -> tuple[SparseWeights, Floats]:
        """The weights, and each class's score for an empty row, apart from its prior."""
        if self.kind == "bernoulli":
            return self._bernoulli()
        if self.kind == "multinomial":
            weights = self._multinomial()
        elif self.kind == "one against the rest":
            weights = self._multinomial() + self._complement()
        else:
            weights = self._complement()
        if self.kind == "normalized complement":
            assert weights.term_bases is not None
            sums = weights.cells.sum(axis=1) + weights.term_bases.sum()
            factors = 1 / (sums + weights.class_bases * self.counts.shape[1])
            cells = self._with(weights.cells.data * self._by_cell(factors))
            bases = weights.class_bases * factors
            weights = SparseWeights(cells, bases, weights.term_bases, factors)
        return weights, np.zeros(self.counts.shape[0])

    def _multinomial(self) -> SparseWeights:
        bases = np.log(self.alpha) - np.log(self.counts.sum(axis=1) + self._smoothing)
        return SparseWeights(self._with(np.log1p(self.counts.data / self.alpha)), bases)

    def _complement(self) -> SparseWeights:
        counts = self.counts
        totals = counts.sum(axis=0) if self.totals is None else self.totals
        term_bases = -np.log(totals + self.alpha)
        outside = np.maximum(totals[counts.indices] - counts.data, 0)
        cells = self._with(-np.log(outside + self.alpha) - term_bases[counts.indices])
        all_outside = np.maximum(totals.sum() - counts.sum(axis=1), 0)
        return SparseWeights(cells, np.log(all_outside + self._smoothing), term_bases)

    def _bernoulli(self) -> tuple[SparseWeights, Floats]:
        present, alpha, smoothed = self.counts.data, self.alpha, self.documents + self.alpha
        absent = np.log1p(-present / self._by_cell(smoothed))
        all_absent = self.counts.shape[1] * np.log(smoothed / (smoothed + alpha))
        weights = SparseWeights(
            self._with(np.log1p(present / alpha) - absent), np.log(alpha / smoothed)
        )
        return weights, all_absent + self._with(absent).sum(axis=1)

    @property
    def _smoothing(self) -> float:
        return self.alpha * (self.terms or self.counts.shape[1])

    def _by_cell(self, by_class: Floats) -> Floats:
        return np.repeat(by_class, np.diff(self.counts.indptr))

    def _with(self, values: Floats) -> Any:
        return sp.csr_array((values, self.counts.indices, self.counts.indptr), self.counts.shape)

    def to_state(self) -> dict[str, Any]:
        return without_memoized(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SparseCounts":
        check_structure(state["counts"])
        return cls(**state)


def label_sums(rows: Any, indicator: Any) -> Any:
    """For each label of a 0/1 matrix, the sum of the rows that have it, as a CSR matrix."""
    return sp.csr_array(indicator.T, dtype=np.float64) @ sp.csr_array(rows)


def label_log_odds(
    documents: Floats, total: float, prior_alpha: float = 0, *, has_prior: bool
) -> Floats:
    """Each label's prior. It is infinite for a label that all documents have, or that none has."""
    varies = (documents > 0) & (documents < total)
    with np.errstate(divide="ignore"):
        odds = np.log(documents + prior_alpha * varies) - np.log(
            total - documents + prior_alpha * varies
        )
    return odds if has_prior else np.where(varies, 0, odds)
