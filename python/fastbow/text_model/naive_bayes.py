"""Naive Bayes's weights, from its counts by class and term.

NumPy takes the logarithms and row sums, of the same arrays as in scikit-learn, because a long
document's log-likelihood is so large that one differing bit would show in its probabilities.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from fastbow.core.csr import check_structure, row_sums, sp, stored_values, with_values
from fastbow.core.linear import SparseWeights
from fastbow.core.threads import for_each
from fastbow.core.types import Array, Attributes, Csr, Flags, Floats, MatrixLike
from fastbow.core.values import memoized, without_memoized

_BLOCK_CELLS = 1 << 16


def require_counts(rows: Csr, model: str) -> None:
    values = stored_values(rows)
    if values.size and values.min() < 0:
        raise ValueError(
            f"Negative values in data passed to {model} (input X). The first is "
            f"in row {(rows < 0).nonzero()[0][0]}. If X comes from a HashingVectorizer, "
            "give that alternate_sign=False."
        )


def multinomial(counts: Floats, alpha: float | Floats, threads: int) -> Floats:
    classes, terms = counts.shape
    logs, totals = _empty_by_term(counts), np.empty((classes, 1))
    term_blocks = _blocks(terms, classes)
    alphas = np.broadcast_to(alpha, counts.shape)

    def add_up(at: slice) -> None:
        totals[at, 0] = (counts[at] + alphas[at]).sum(axis=1)

    def take_logs(at: slice) -> None:
        block = logs[:, at]
        block[...] = counts[:, at]
        block += alphas[:, at] if np.ndim(alpha) else alpha
        with np.errstate(divide="ignore"):
            np.log(block, out=block)
        block -= log_totals[:, : block.shape[1]]

    for_each(add_up, _blocks(classes, terms), threads)
    # The totals are repeated to fill a block, as NumPy is fastest on arrays of the same shape.
    log_totals = _empty_by_term(logs[:, term_blocks[0]])
    log_totals[...] = np.log(totals)
    for_each(take_logs, term_blocks, threads)
    return logs


def complement(counts: Floats, term_totals: Floats, alpha: float | Floats, norm: bool) -> Floats:
    logs = term_totals + alpha - counts
    logs /= logs.sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        np.log(logs, out=logs)
    divisor = logs.sum(axis=1, keepdims=True) if norm else -1.0
    return np.divide(logs, divisor, out=_empty_by_term(logs))


def bernoulli(counts: Floats, class_counts: Floats, alpha: float | Floats) -> Floats:
    if np.size(alpha) > 1:
        fault = "BernoulliNB adds alpha to each class's total, so it needs a single alpha"
        if np.size(alpha) != len(counts):
            raise ValueError(f"{fault}, not {np.size(alpha)}.")
        warnings.warn(f"{fault}. These probabilities are unsound.", stacklevel=2)
    smoothed = counts + alpha
    with np.errstate(divide="ignore"):
        np.log(smoothed, out=smoothed)
    return np.subtract(smoothed, np.log(class_counts + alpha * 2)[:, np.newaxis], out=smoothed)


def presence_weights(log_present: Floats) -> tuple[Floats, Floats, Flags | None]:
    """Rearrange Bernoulli log-probabilities, so that only a row's present terms are visited.

    Gives the weights, each class's log-likelihood of a row in which every term is absent and, if
    there is no smoothing, the terms that a class is certain to have.
    """
    log_absent = np.empty(np.shape(log_present))
    with np.errstate(divide="ignore"):
        # The loop over classes lets Python notice Ctrl-C between them.
        for present, absent in zip(log_present, log_absent, strict=True):
            np.log(1 - np.exp(present), out=absent)
    # For a term of probability 1, infinities would cancel to NaN, so the caller handles those.
    certain = np.isneginf(log_absent)
    log_absent[certain] = 0
    weights = np.subtract(log_present, log_absent, out=_empty_by_term(log_absent))
    return weights, log_absent.sum(axis=1), certain if certain.any() else None


def _empty_by_term(like: Floats) -> Floats:
    """Allocate weights in column-major order, which is the order in which scoring reads them."""
    return np.empty(like.shape, order="F")


def _blocks(lines: int, length: int) -> list[slice]:
    """Slice ``lines`` rows or columns into cache-sized blocks, to avoid large temporary arrays."""
    step = _BLOCK_CELLS // length + 1
    return [slice(start, start + step) for start in range(0, lines, step)]


@dataclass(frozen=True, eq=False)
class SparseCounts:
    """What a Naive Bayes model has counted, if dense weights would fill the memory.

    Smoothing gives a term that a class never had a weight that follows from the class and the term
    alone. So only the counted cells need weights of their own. They are made on first use.
    """

    #: "multinomial", "complement", "normalized complement", "bernoulli" or "one against the rest".
    kind: str
    #: A CSR matrix of classes by terms.
    counts: Csr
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
            inside, outside = self._multinomial(), self._complement()
            cells = self._with(inside.cells.data + outside.cells.data)
            bases = inside.class_bases + outside.class_bases
            weights = SparseWeights(cells, bases, outside.term_bases)
        else:
            weights = self._complement()
        if self.kind == "normalized complement":
            assert weights.term_bases is not None
            sums = row_sums(weights.cells) + weights.term_bases.sum()
            factors = 1 / (sums + weights.class_bases * self.counts.shape[1])
            cells = self._with(weights.cells.data * self._by_cell(factors))
            bases = weights.class_bases * factors
            weights = SparseWeights(cells, bases, weights.term_bases, factors)
        return weights, np.zeros(self.counts.shape[0])

    def _multinomial(self) -> SparseWeights:
        bases = np.log(self.alpha) - np.log(row_sums(self.counts) + self._smoothing)
        return SparseWeights(self._with(np.log1p(self.counts.data / self.alpha)), bases)

    def _complement(self) -> SparseWeights:
        counts, totals = self.counts, self.totals
        if totals is None:
            totals = np.asarray(np.bincount(counts.indices, counts.data, counts.shape[1]), float)
        term_bases = -np.log(totals + self.alpha)
        outside = np.maximum(totals[counts.indices] - counts.data, 0)
        cells = self._with(-np.log(outside + self.alpha) - term_bases[counts.indices])
        all_outside = np.maximum(totals.sum() - row_sums(counts), 0)
        return SparseWeights(cells, np.log(all_outside + self._smoothing), term_bases)

    def _bernoulli(self) -> tuple[SparseWeights, Floats]:
        present, alpha, smoothed = self.counts.data, self.alpha, self.documents + self.alpha
        absent = np.log1p(-present / self._by_cell(smoothed))
        all_absent = self.counts.shape[1] * np.log(smoothed / (smoothed + alpha))
        weights = SparseWeights(
            self._with(np.log1p(present / alpha) - absent), np.log(alpha / smoothed)
        )
        return weights, all_absent + row_sums(self._with(absent))

    @property
    def _smoothing(self) -> float:
        return self.alpha * (self.terms or self.counts.shape[1])

    def _by_cell(self, by_class: Floats) -> Floats:
        return np.repeat(by_class, np.diff(self.counts.indptr))

    def _with(self, values: Floats) -> Csr:
        return with_values(self.counts, values)

    @classmethod
    def from_state(cls, state: Attributes) -> "SparseCounts":
        check_structure(state["counts"])
        return cls(**state)


def label_sums(rows: MatrixLike, indicator: Array) -> Csr:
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
