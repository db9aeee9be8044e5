"""Naive Bayes's weights, from its counts by class and term.

NumPy takes the logarithms and row sums, of the same arrays as in scikit-learn, because a long
document's log-likelihood is so large that one differing bit would show in its probabilities.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from fastbow.engine.threads import for_each
from fastbow.sparse.csr import stored_values
from fastbow.sparse.linear_model import Floats, LinearModel

_BLOCK_CELLS = 1 << 16


def require_counts(rows: Any, model: str) -> None:
    values = stored_values(rows)
    if values.size and values.min() < 0:
        raise ValueError(
            f"Negative values in data passed to {model} (input X). The first is "
            f"in row {(rows < 0).nonzero()[0][0]}. If X comes from a HashingVectorizer, "
            "give that alternate_sign=False."
        )


def multinomial(counts: Floats, alpha: Any, threads: int) -> Floats:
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


def complement(counts: Floats, term_totals: Floats, alpha: Any, norm: bool) -> Floats:
    logs = term_totals + alpha - counts
    logs /= logs.sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        np.log(logs, out=logs)
    divisor = logs.sum(axis=1, keepdims=True) if norm else -1.0
    return np.divide(logs, divisor, out=_empty_by_term(logs))


def bernoulli(counts: Floats, class_counts: Floats, alpha: Any) -> Floats:
    if np.size(alpha) > 1:
        fault = "BernoulliNB adds alpha to each class's total, so it needs a single alpha"
        if np.size(alpha) != len(counts):
            raise ValueError(f"{fault}, not {np.size(alpha)}.")
        warnings.warn(f"{fault}. These probabilities are unsound.", stacklevel=2)
    smoothed = counts + alpha
    with np.errstate(divide="ignore"):
        np.log(smoothed, out=smoothed)
    return np.subtract(smoothed, np.log(class_counts + alpha * 2)[:, np.newaxis], out=smoothed)


class PresenceWeights(NamedTuple):
    """Bernoulli log-probabilities, rearranged so that only a row's present terms are visited."""

    weights: Floats
    #: By class, the log-likelihood of a row in which every term is absent.
    all_absent: Floats
    #: Without smoothing, a class may be certain to have some terms. This scores below zero for a
    #: row that lacks one of them.
    required: LinearModel | None

    @classmethod
    def of(cls, log_present: Floats) -> "PresenceWeights":
        log_absent = np.empty(np.shape(log_present))
        with np.errstate(divide="ignore"):
            # The loop over classes lets Python notice Ctrl-C between them.
            for present, absent in zip(log_present, log_absent, strict=True):
                np.log(1 - np.exp(present), out=absent)
        # For a term of probability 1, infinities would cancel to NaN. `required` handles those.
        certain = np.isneginf(log_absent)
        log_absent[certain] = 0
        weights = np.subtract(log_present, log_absent, out=_empty_by_term(log_absent))
        required = LinearModel(certain, -certain.sum(axis=1)) if certain.any() else None
        return cls(weights, log_absent.sum(axis=1), required)


def _empty_by_term(like: Floats) -> Floats:
    """Allocate weights in column-major order, which is the order in which scoring reads them."""
    return np.empty(like.shape, order="F")


def _blocks(lines: int, length: int) -> list[slice]:
    """Slice ``lines`` rows or columns into cache-sized blocks, to avoid large temporary arrays."""
    step = _BLOCK_CELLS // length + 1
    return [slice(start, start + step) for start in range(0, lines, step)]
