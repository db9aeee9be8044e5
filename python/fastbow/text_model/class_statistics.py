"""What Naive Bayes learns from text: counts by class. Those of separate batches merge into one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from fastbow.core.csr import check_structure
from fastbow.core.linear import binarized, class_sums
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, Csr, Documents, Floats
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.naive_bayes import require_counts
from fastbow.text_model.packed_rows import PackedRows, ReadyRows
from fastbow.text_model.term_statistics import TermCounter, TermStatistics, require_same_settings


@dataclass(frozen=True)
class ClassStatistics:
    #: What the columns stand for, or None if they are those of fitted features.
    terms: TermStatistics | None
    #: A row of counts for each document or, once they are summed, for each class.
    rows: Csr
    #: The distinct labels in sorted order. ``numbers`` has each row's place among them.
    classes: Array
    numbers: NDArray[np.intp]
    weights: Floats
    is_summed: bool = False
    #: The parameters that the rows were counted under, as plain values.
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.rows.nnz + len(self.numbers) + (self.terms.size if self.terms else 0)

    def summed(self, n_jobs: int | None) -> Self:
        """One row for each class, whose weight is that of its documents."""
        count, factors = len(self.classes), None if self.is_summed else self.weights
        rows = class_sums(
            self.rows, self.numbers, count, factors, thread_count(n_jobs), is_sparse=True
        )
        weights = np.bincount(self.numbers, self.weights, count).astype(np.float64)
        return replace(self, rows=rows, numbers=np.arange(count), weights=weights, is_summed=True)

    @classmethod
    def merge(cls, parts: Sequence[Self], n_jobs: int | None = None) -> Self:
        first, terms, blocks = parts[0], None, [part.rows for part in parts]
        if len(parts) == 1:
            return first
        for part in parts[1:]:
            require_same_settings(first.settings, part.settings)
        if learned := [part.terms for part in parts if part.terms is not None]:
            terms, places = TermStatistics.align(learned, n_jobs)
            blocks = [
                sp.csr_array((b.data, columns[b.indices], b.indptr), (b.shape[0], terms.size))
                for b, columns in zip(blocks, places, strict=True)
            ]
        classes = np.unique(np.concatenate([part.classes for part in parts]))
        numbers = np.concatenate([classes.searchsorted(p.classes)[p.numbers] for p in parts])
        weights = np.concatenate([part.weights for part in parts])
        rows = sp.vstack(blocks, format="csr")
        merged = cls(terms, rows, classes, numbers, weights, first.is_summed, first.settings)
        return merged.summed(n_jobs) if merged.is_summed else merged

    @classmethod
    def from_state(cls, state: Attributes) -> Self:
        terms = state["terms"] and TermStatistics.from_state(state["terms"])
        stored = replace(cls(**state), terms=terms)
        check_structure(stored.rows)
        if stored.terms and stored.terms.size != stored.rows.shape[1]:
            raise ValueError("The class statistics do not fit the vocabulary.")
        return stored


@dataclass(frozen=True)
class ClassCounter:
    """Counts a batch of labelled texts."""

    #: Fitted features give final rows. A term counter gives counts of whatever terms it meets.
    source: FittedFeatures | TermCounter
    settings: Mapping[str, Any]
    #: The values of a term counter's rows: their dtype, and whether they are only ones.
    values: tuple[DTypeLike, bool]
    #: Whether rows can be summed by class at once. Tf-idf rows cannot, until the idf is final.
    can_sum: bool
    #: Whether negative values are refused. Bernoulli Naive Bayes takes any.
    needs_counts: bool

    def count(
        self,
        texts: Documents | PackedRows,
        classes: Array,
        numbers: NDArray[np.intp],
        weights: Floats | None = None,
    ) -> ClassStatistics:
        """Fitted features may be given `PackedRows` or `ReadyRows` in place of texts."""
        if isinstance(self.source, FittedFeatures):
            terms, features = None, self.source
            is_plain = weights is None and self.settings["binarize"] is None
            if isinstance(texts, ReadyRows):
                rows = texts.matrix
            elif not isinstance(texts, PackedRows):
                rows = features.rows(texts)
            elif (
                is_plain
                and not self.needs_counts
                and (sums := texts.class_sums(features, numbers, len(classes))) is not None
            ):
                sizes = np.bincount(numbers, minlength=len(classes)).astype(np.float64)
                by_class = classes, np.arange(len(classes)), sizes
                return ClassStatistics(None, sums, *by_class, True, self.settings)
            else:
                rows = texts.matrix(features)
            if self.needs_counts:
                require_counts(rows, "Naive Bayes")
        else:
            assert not isinstance(texts, PackedRows)
            counted = self.source.count(texts, None, keeps_rows=True)
            terms, rows = counted.statistics, counted.counts.take(sp.csr_array, *self.values, None)
        if rows.shape[0] != len(numbers):
            raise ValueError(f"There are {rows.shape[0]:,} texts but {len(numbers):,} labels.")
        weights = np.ones(len(numbers)) if weights is None else weights
        rows = binarized(rows, self.settings["binarize"])
        statistics = ClassStatistics(terms, rows, classes, numbers, weights, False, self.settings)
        return statistics.summed(self.source.reader.n_jobs) if self.can_sum else statistics
