"""What is learned from text, as sums. Those of batches, files or workers merge into one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.engine import _native
from fastbow.engine.matrices import check_structure
from fastbow.engine.scoring import class_sums
from fastbow.engine.vocabulary import Vocabulary


class Sums(Protocol):
    @property
    def size(self) -> int:
        """How much work it is to merge."""


S = TypeVar("S", bound=Sums)


def piled(pile: Sequence[S], newest: S, merge: Callable[[Sequence[S]], S]) -> tuple[S, ...]:
    """Add to a pile whose sums shrink towards the top.

    Only sums of like size merge, so that a small batch does not cost a whole vocabulary.
    """
    start, size = len(pile), newest.size
    while start and pile[start - 1].size <= 2 * size:
        start -= 1
        size += pile[start].size
    return (*pile[:start], merge([*pile[start:], newest]))


@dataclass(frozen=True)
class TermSums:
    """Every term of some documents, in order, and how often it was met."""

    #: None if the columns are fixed.
    terms: _native.Vocabulary | None
    documents: int
    frequencies: NDArray[np.int64]
    totals: NDArray[np.int64] | None = None
    occurrences: int = 0
    tokens_found: int = 0
    tokens_kept: int = 0

    @property
    def size(self) -> int:
        return len(self.frequencies)

    @classmethod
    def merge(cls, parts: Sequence["TermSums"], threads: int) -> "TermSums":
        return parts[0] if len(parts) == 1 else cls.align(parts, threads)[0]

    @classmethod
    def align(cls, parts: Sequence["TermSums"], threads: int) -> tuple[Self, list[NDArray[Any]]]:
        """The merged sums and, for each part, where its columns went."""
        learned = [(p.terms, np.ones(p.size, bool)) for p in parts if p.terms is not None]
        places: list[NDArray[Any]]
        if len(learned) == len(parts):
            terms, places = _native.merge_vocabularies(learned, threads)
            width = len(terms)
        elif learned or len({part.size for part in parts}) > 1:
            raise ValueError("The vocabulary parameter has changed since the earlier batches.")
        else:
            terms, width = None, parts[0].size
            places = [np.arange(width, dtype=np.int32)] * len(parts)

        def added(name: str) -> Any:
            values = [getattr(part, name) for part in parts]
            if not all(isinstance(value, np.ndarray) for value in values):
                return None if any(value is None for value in values) else sum(values)
            sums = np.zeros(width, np.int64)
            for columns, value in zip(places, values, strict=True):
                sums[columns] += value
            return sums

        return cls(terms, *(added(field.name) for field in fields(cls)[1:])), places

    def select(self, kept: NDArray[np.intp], threads: int) -> "TermSums":
        """Only the terms at these rising positions."""
        assert self.terms is not None
        is_kept = np.zeros(self.size, bool)
        is_kept[kept] = True
        terms = _native.merge_vocabularies([(self.terms, is_kept)], threads)[0]
        totals = None if self.totals is None else self.totals[kept]
        occurrences = 0 if totals is None else int(totals.sum())
        return TermSums(terms, self.documents, self.frequencies[kept], totals, occurrences)

    def state(self, known: _native.Vocabulary | None = None) -> dict[str, Any]:
        """Plain data. If the terms are ``known``, they are not stored a second time."""
        terms = self.terms is not None and (self.terms is known or Vocabulary(self.terms))
        return vars(self) | {"terms": terms}

    @classmethod
    def from_state(cls, state: dict[str, Any], known: _native.Vocabulary | None = None) -> Self:
        stored = state["terms"]
        if isinstance(stored, bool):
            terms = known if stored else None
        else:
            terms = (stored if isinstance(stored, Vocabulary) else Vocabulary(stored)).native()
        sums = replace(cls(**state), terms=terms)
        shapes = {np.shape(part) for part in (sums.frequencies, sums.totals) if part is not None}
        if shapes != {(sums.size if terms is None else len(terms),)}:
            raise ValueError("The sums do not fit the vocabulary.")
        return sums

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)


@dataclass(frozen=True)
class ClassSums:
    """Rows of counts with their labels: a row for each document or, once summed, each class."""

    #: What the columns stand for, or None if they are final.
    terms: TermSums | None
    rows: Any
    #: Distinct and sorted. ``numbers`` has each row's place among them.
    classes: NDArray[Any]
    numbers: NDArray[np.intp]
    weights: NDArray[np.float64]
    is_summed: bool = False

    @property
    def size(self) -> int:
        return self.rows.nnz + len(self.numbers) + (self.terms.size if self.terms else 0)

    def summed(self, threads: int) -> "ClassSums":
        """One row for each class, whose weight is that of its documents."""
        count, factors = len(self.classes), None if self.is_summed else self.weights
        rows = class_sums(self.rows, self.numbers, count, factors, threads, is_sparse=True)
        weights = np.bincount(self.numbers, self.weights, count).astype(np.float64)
        return replace(self, rows=rows, numbers=np.arange(count), weights=weights, is_summed=True)

    @classmethod
    def merge(cls, parts: Sequence["ClassSums"], threads: int) -> "ClassSums":
        if len(parts) == 1:
            return parts[0]
        terms, blocks = None, [part.rows for part in parts]
        if learned := [part.terms for part in parts if part.terms is not None]:
            terms, places = TermSums.align(learned, threads)
            blocks = [
                sp.csr_array((b.data, columns[b.indices], b.indptr), (b.shape[0], terms.size))
                for b, columns in zip(blocks, places, strict=False)
            ]
        kinds = {(part.is_summed, part.terms is None) for part in parts}
        if len(kinds) > 1 or len({block.shape[1] for block in blocks}) > 1:
            raise ValueError("The vectorizer has changed since the earlier batches.")
        classes = np.unique(np.concatenate([part.classes for part in parts]))
        numbers = np.concatenate([classes.searchsorted(p.classes)[p.numbers] for p in parts])
        weights = np.concatenate([part.weights for part in parts])
        rows = sp.vstack(blocks, format="csr")
        merged = cls(terms, rows, classes, numbers, weights, parts[0].is_summed)
        return merged.summed(threads) if merged.is_summed else merged

    def state(self) -> dict[str, Any]:
        return vars(self) | {"terms": self.terms and self.terms.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        sums = replace(cls(**state), terms=state["terms"] and TermSums.from_state(state["terms"]))
        check_structure(sums.rows)
        if sums.terms and sums.terms.size != sums.rows.shape[1]:
            raise ValueError("The sums do not fit the vocabulary.")
        return sums
