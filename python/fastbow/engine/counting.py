"""The passes over documents: learning terms, counting known ones, and hashing."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.engine import _native
from fastbow.engine.documents import DocumentError, Plan
from fastbow.engine.matrices import from_parts, plain
from fastbow.engine.scoring import LinearModel
from fastbow.engine.sums import TermSums
from fastbow.engine.vocabulary import StandIns, Vocabulary, as_columns
from fastbow.engine.weights import Weights

_FLOAT_NAMES = {np.dtype(np.float64): "float64", np.dtype(np.float32): "float32"}

# Looking a character of text up through Python costs about as much as checking this many
# terms of a dict for edits.
_TERMS_PER_CHARACTER = 4


@dataclass(slots=True)
class Counts:
    """Rows that are still in the core, and can be taken as a matrix once."""

    native: _native.Counts
    width: int
    threads: int
    documents: int
    #: Of its columns, if they were asked for.
    sums: TermSums | None = None

    def matrix(
        self, container: Any, dtype: Any, binary: bool, weights: Weights | None = None
    ) -> Any:
        """``weights`` apply only if ``dtype`` is one that `is_float` accepts."""
        dtype = np.dtype(dtype)
        name = _FLOAT_NAMES.get(dtype, "int64")
        values, columns, offsets = self.native.take_csr(name, binary, weights, self.threads)
        if values.dtype != dtype:
            values = _narrowed(values, offsets, dtype)
        return from_parts((values, columns, offsets), self.width, container)


def is_float(dtype: Any) -> bool:
    return np.dtype(dtype) in _FLOAT_NAMES


def check_dtype(dtype: Any) -> None:
    """Refuse, before any document is read, a dtype that SciPy cannot store."""
    if np.dtype(dtype) != np.int64 and not is_float(dtype):
        sp.csr_array((1, 1), dtype=dtype)


def _narrowed(counts: NDArray[np.int64], offsets: NDArray[np.int64], dtype: Any) -> NDArray[Any]:
    if dtype.kind == "b":
        return np.ones(len(counts), dtype)
    values = counts.astype(dtype)
    if dtype.kind in "iu" and (wrong := np.flatnonzero(values != counts)).size:
        row = np.searchsorted(offsets, wrong[0], side="right") - 1
        fault = f"Count overflow: {counts[wrong[0]]} in row {row} does not fit {dtype}"
        if dtype.kind == "u" and counts.min() < 0:
            raise OverflowError(f"{fault}. Use a signed dtype, or alternate_sign=False.")
        warnings.warn(f"{fault} and wraps around. Use a wider dtype.", RuntimeWarning, stacklevel=2)
    return values


class Census:
    """Every term of a corpus, in sorted order, with its sums."""

    def __init__(self, plan: Plan, documents: Any, *, with_totals: bool, keeps_rows: bool) -> None:
        self._stand_ins, self._threads = StandIns(), plan.threads_for(documents)
        self._native = plan.run(
            _native.learn, documents, self._stand_ins.add, with_totals, keeps_rows
        )
        self.documents = self._native.documents
        self.tokens_found, self.tokens_kept = self._native.units
        self.frequencies, self.totals = self._native.frequencies, self._native.totals

    def terms(self) -> list[Any]:
        everything = np.arange(len(self.frequencies), dtype=np.int32)
        return self._stand_ins.restore(self._native.vocabulary(everything).terms())

    def python_order(self) -> NDArray[np.intp] | None:
        """How to sort the terms, if some are not strings and only Python can compare them."""
        if not self._stand_ins.codes:
            return None
        terms = self.terms()
        return np.array(sorted(range(len(terms)), key=terms.__getitem__))

    def select(self, kept: NDArray[np.intp] | None) -> tuple[Vocabulary, Counts]:
        """Keep the terms at these positions, in this order, or else all of them."""
        frequencies = self.frequencies if kept is None else self.frequencies[kept]
        columns = in_order = np.arange(len(frequencies), dtype=np.int32)
        if kept is not None:
            columns = np.full(len(self.frequencies), -1, dtype=np.int32)
            columns[kept] = in_order
        native, rows = self._native.select(columns, self._threads)
        counts = Counts(rows, len(frequencies), self._threads, self.documents)
        totals = self.totals if kept is None or self.totals is None else self.totals[kept]
        occurrences = 0 if totals is None else int(totals.sum())
        tokens = self.tokens_found, self.tokens_kept
        counts.sums = TermSums(native, self.documents, frequencies, totals, occurrences, *tokens)
        if not self._stand_ins.codes:
            return Vocabulary(native), counts
        terms = self._stand_ins.restore(native.terms())
        return Vocabulary({term: column for column, term in enumerate(terms)}), counts

    def counts(self, columns: NDArray[np.int32], width: int) -> Counts:
        native = self._native.take_counts(columns, self._threads)
        return Counts(native, width, self._threads, self.documents)


def count(
    plan: Plan,
    documents: Any,
    vocabulary: Vocabulary,
    *,
    with_frequencies: bool = False,
    keeps_rows: bool = True,
) -> Counts:
    """Count the terms of ``vocabulary``."""
    held = None if with_frequencies else vocabulary.held_dict()
    if held is not None and _is_small(documents, len(held) // _TERMS_PER_CHARACTER):
        return _count_through(held, plan, documents)
    del held
    index, stand_ins = vocabulary.index(plan.analyzer)
    read, native, frequencies, occurrences = plan.run(
        _native.count, documents, stand_ins.find, index, with_frequencies, keeps_rows
    )
    sums = None if frequencies is None else TermSums(None, read, frequencies, None, occurrences)
    return Counts(native, len(vocabulary), plan.threads_for(documents), read, sums)


def _is_small(documents: Any, characters: int) -> bool:
    return (
        isinstance(documents, list | tuple)
        and len(documents) < characters
        and all(isinstance(document, str) for document in documents)
        and sum(map(len, documents)) < characters
    )


def _count_through(mapping: Mapping[Any, Any], plan: Plan, documents: Any) -> Counts:
    """Look up the documents' own terms, which is quicker than checking a large dict for edits."""
    census = Census(plan, documents, with_totals=False, keeps_rows=True)
    terms = census.terms()
    known = [at for at, term in enumerate(terms) if term in mapping]
    columns = np.full(len(terms), -1, dtype=np.int32)
    columns[known] = as_columns([mapping[terms[at]] for at in known])
    if columns.max(initial=-1) >= len(mapping):
        raise ValueError(
            f"The column of {terms[columns.argmax()]!r} is {columns.max()}, "
            f"but the vocabulary has only {len(mapping)} terms."
        )
    return census.counts(columns, len(mapping))


def hash_terms(plan: Plan, documents: Any, width: int, is_signed: bool) -> Counts:
    read, native = plan.run(_native.hash, documents, _only_bytes, width, is_signed)
    return Counts(native, width, plan.threads_for(documents), read)


class Columns(NamedTuple):
    """How a fitted vectorizer makes its rows, as `scoring.rs` reads it."""

    known_terms: _native.Index | None
    hashed_width: int
    is_signed: bool
    binary: bool
    weights: Weights
    is_single: bool


class Recipe(NamedTuple):
    """All that the core needs to make a vectorizer's rows."""

    plan: Plan
    columns: Columns
    encode_other: Callable[[Any], bytes] | None = None

    def weighted(self, weights: Weights) -> "Recipe":
        plan, (*first, _, is_single), encode_other = self
        return Recipe(plan, Columns._make((*first, weights, is_single)), encode_other)

    def scores(self, documents: Any, model: LinearModel) -> NDArray[np.float64]:
        """Each document's scores, with no matrix between."""
        linear = (
            plain(model.weights.T, np.float64),
            plain(model.intercepts, np.float64),
            model.binarize,
        )
        encode = self.encode_other or _only_bytes
        return self.plan.run(_native.score_texts, documents, encode, self.columns, linear)


def _only_bytes(feature: Any) -> bytes:
    if isinstance(feature, bytes):
        return feature
    raise DocumentError(f"feature names must be strings, not {type(feature).__name__}")
