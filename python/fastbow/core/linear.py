"""Linear models: their weights in each form, and their scores of rows."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fastbow.core import native
from fastbow.core.csr import (
    as_rows,
    check_structure,
    from_parts,
    is_sparse_matrix,
    plain,
    sp,
    with_values,
)
from fastbow.core.types import Array, Attributes, Csr, Floats, Integers
from fastbow.core.values import memoized, plain_data, without_memoized


class Weights(Protocol):
    """An array of classes by terms, or another form of one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: tuple[slice, slice | Integers], /) -> Floats: ...

    def __array__(self) -> Floats: ...


@dataclass(frozen=True, eq=False)
class SparseWeights:
    """``cells + class_bases[:, None] + class_factors[:, None] * term_bases``."""

    #: A CSR matrix of classes by terms. In a served model, it is `CsrArrays`.
    cells: Csr
    class_bases: Floats
    term_bases: Floats | None = None
    #: None stands for ones.
    class_factors: Floats | None = None

    __getstate__ = without_memoized

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape

    @memoized
    def native(self) -> native.SparseWeights:
        term_bases = () if self.term_bases is None else self.term_bases
        bases = (plain(part, np.float64) for part in (self.class_bases, term_bases, self._factors))
        cells = replace(as_rows(self.cells), values=plain(self.cells.data, np.float64))
        return native.SparseWeights(cells, *bases)

    @property
    def _factors(self) -> Floats:
        return np.ones(self.shape[0]) if self.class_factors is None else self.class_factors

    def __getitem__(self, index: tuple[slice, slice | Integers]) -> Floats:
        columns = plain(listed_columns(index[1], self.shape[1]), np.uint32)
        return self.native.of_terms(columns).reshape(len(columns), self.shape[0]).T

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        return self[:, :]

    def __mul__(self, factor: float) -> "SparseWeights":
        terms = None if self.term_bases is None else self.term_bases * factor
        return SparseWeights(
            self.cells * factor, self.class_bases * factor, terms, self.class_factors
        )

    def __add__(self, other: "SparseWeights") -> "SparseWeights | Floats":
        both = self, other
        if not all(isinstance(w, SparseWeights) and w.class_factors is None for w in both):
            return np.asarray(self) + np.asarray(other)
        terms = [weights.term_bases for weights in both if weights.term_bases is not None]
        return SparseWeights(
            self.cells + other.cells,
            self.class_bases + other.class_bases,
            np.sum(terms, axis=0) if terms else None,
        )


@dataclass(frozen=True, eq=False)
class BlockWeights:
    """Arrays or `SparseWeights` side by side, one for each set of features."""

    blocks: tuple[Array | SparseWeights, ...]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(block.shape[1] for block in self.blocks)

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks[0].shape[0], sum(self.widths)

    def __getitem__(self, index: tuple[slice, slice | Integers]) -> Floats:
        columns = listed_columns(index[1], self.shape[1])
        weights = np.empty((self.shape[0], len(columns)), order="F")
        for block, span in zip(self.blocks, spans(self.widths), strict=True):
            is_inside = (span.start <= columns) & (columns < span.stop)
            weights[:, is_inside] = block[:, columns[is_inside] - span.start]
        return weights

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        return np.concatenate([np.asarray(block).T for block in self.blocks]).T

    def to_state(self) -> list[Array | Attributes]:
        return list(map(plain_data, self.blocks))


def listed_columns(columns: slice | Integers, width: int) -> Integers:
    return np.arange(*columns.indices(width)) if isinstance(columns, slice) else columns


def spans(widths: tuple[int, ...]) -> list[slice]:
    """The columns of each of several blocks that stand side by side."""
    ends = np.cumsum(widths).tolist()
    return [slice(end - width, end) for width, end in zip(widths, ends, strict=True)]


def weights_from_state(state: Any) -> Any:
    if isinstance(state, list):
        return BlockWeights(tuple(map(weights_from_state, state)))
    if isinstance(state, dict):
        check_structure(state["cells"])
        return SparseWeights(**state)
    return state


#: Weights, intercepts and `LinearModel.binarize`, as `linear_model.rs` reads them.
NativeModel = tuple[Floats | native.SparseWeights, Floats, float | None]

# Gathering one column's weights costs about as much as copying this many.
_GATHER_COST = 16
# Rounded weights save about as much time on one document as rounding this many terms takes.
_ROUNDED_TERMS_PER_DOCUMENT = 32


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Scores that are ``row @ weights.T + intercepts``, in which zero times infinity is zero."""

    weights: Weights
    intercepts: Floats
    #: If set, the model sees only whether each value is above this.
    binarize: float | None = None

    __getstate__ = without_memoized

    @memoized
    def by_term(self) -> NativeModel:
        """The model as the core reads it. Float64 weights in Fortran order are not copied."""
        if isinstance(self.weights, SparseWeights):
            return self.weights.native, plain(self.intercepts, np.float64), self.binarize
        weights, intercepts = np.asarray(self.weights), self.intercepts
        if np.shape(intercepts) != (len(weights),):
            intercepts = np.broadcast_to(intercepts, (1, len(weights)))[0]
        return plain(weights.T, np.float64), plain(intercepts, np.float64), self.binarize

    @memoized
    def _rounded(self) -> list[native.RoundedWeights]:
        return []

    def rounded_for(self, documents: int, threads: int) -> native.RoundedWeights | None:
        """Small weights that settle most documents' class. They are made once a batch repays it."""
        weights, intercepts, binarize = self.by_term
        if not isinstance(weights, np.ndarray) or binarize is not None:
            return None
        if not self._rounded and documents * _ROUNDED_TERMS_PER_DOCUMENT >= len(weights):
            self._rounded.append(native.RoundedWeights(weights, intercepts, threads))
        return next(iter(self._rounded), None)

    @property
    def needs_copy(self) -> bool:
        """Whether `by_term` would have to copy all the weights first."""
        if "by_term" in self.__dict__ or isinstance(self.weights, SparseWeights):
            return False
        weights = self.weights
        return not (
            isinstance(weights, np.ndarray) and weights.flags.fortran and weights.dtype == float
        )

    @memoized
    def _splits(self) -> dict[tuple[int, ...], list["LinearModel"]]:
        return {}

    def split(self, widths: tuple[int, ...]) -> list["LinearModel"]:
        """A model for each block of columns. Their scores add up to this one's."""
        if found := self._splits.get(widths):
            return found
        if sum(widths) != (width := self.weights.shape[1]):
            raise ValueError(f"There are {sum(widths)} terms, but weights for {width}.")
        if isinstance(self.weights, BlockWeights) and self.weights.widths == widths:
            blocks = list(self.weights.blocks)
        else:
            blocks = [self.weights[:, span] for span in spans(widths)]
        intercepts = [self.intercepts] + [np.zeros_like(self.intercepts)] * (len(blocks) - 1)
        models = [LinearModel(*p, self.binarize) for p in zip(blocks, intercepts, strict=True)]
        return self._splits.setdefault(widths, models)

    def frozen(self) -> "LinearModel":
        """The same model with its weights as the core reads them, so that no call copies them."""
        weights = self.weights
        if isinstance(weights, BlockWeights):
            return replace(self, weights=BlockWeights(tuple(map(_by_term, weights.blocks))))
        return replace(self, weights=_by_term(weights))

    def scores(self, matrix: Csr | Array, threads: int) -> Floats:
        if isinstance(self.weights, BlockWeights):
            widths = self.weights.widths
            if matrix.shape[1] != sum(widths):
                raise ValueError(
                    f"There are {matrix.shape[1]} terms, but weights for {sum(widths)}."
                )
            blocks = zip(self.split(widths), spans(widths), strict=True)
            return np.sum(
                [block.scores(matrix[:, span], threads) for block, span in blocks], axis=0
            )
        if isinstance(self.weights, SparseWeights) and not is_sparse_matrix(matrix):
            matrix = sp.csr_array(matrix, dtype=np.float64)
        matrix = binarized(matrix, self.binarize)
        if not is_sparse_matrix(matrix):
            with np.errstate(invalid="ignore"):
                scores = matrix @ np.asarray(self.weights).T + self.intercepts
            if not np.isnan(scores).any():
                return scores
            matrix = sp.csr_array(matrix.astype(np.float64))
        model = self
        if self._gathers_for(matrix):
            used, columns = np.unique(matrix.indices, return_inverse=True)
            shape = matrix.shape[0], len(used)
            matrix = sp.csr_array((matrix.data, columns, matrix.indptr), shape=shape)
            model = LinearModel(self.weights[:, used], self.intercepts)
        weights, intercepts, _ = model.by_term
        scores = native.linear_scores(as_rows(matrix), weights, intercepts, threads)
        return scores.reshape(matrix.shape[0], len(intercepts))

    def best_classes(self, matrix: Csr | Array, threads: int) -> Integers:
        """The ``argmax`` of each row's `scores`. For many sparse rows, the scores are not kept."""
        is_plain = is_sparse_matrix(matrix) and not isinstance(self.weights, BlockWeights)
        if not is_plain or self._gathers_for(matrix):
            return self.scores(matrix, threads).argmax(axis=1)
        rows, (weights, intercepts, _) = as_rows(binarized(matrix, self.binarize)), self.by_term
        return native.linear_classes(rows, weights, intercepts, threads)

    def _gathers_for(self, matrix: Csr) -> bool:
        """Whether the rows are so few that only the weights of their own columns are copied."""
        terms = matrix.shape[1]
        return self.needs_copy and matrix.nnz * _GATHER_COST < terms == np.shape(self.weights)[1]


def _by_term(weights: Weights) -> Floats | SparseWeights:
    return weights if isinstance(weights, SparseWeights) else np.asfortranarray(weights, np.float64)


def product(matrix: Csr, dense: Array, threads: int) -> Array:
    """``matrix @ dense``, with SciPy's bits. The matrix may be CSC, such as ``rows.T``."""
    dtype = np.float32 if np.result_type(matrix.dtype, dense.dtype) == np.float32 else np.float64
    rows, cells = as_rows(matrix.tocsr()), plain(dense, dtype).reshape(-1)
    rows = replace(rows, values=plain(rows.values, dtype))
    return native.product(rows, cells, dense.shape[1], threads).reshape(-1, dense.shape[1])


def binarized(matrix: Csr, threshold: float | None) -> Csr:
    """Ones where ``matrix``, which may be dense, is above ``threshold``. With None it stays."""
    if threshold is None:
        return matrix
    if not is_sparse_matrix(matrix):
        return np.greater(matrix, threshold).astype(
            matrix.dtype if matrix.dtype.kind == "f" else np.float64
        )
    values = matrix.data
    present = (values > threshold).astype(np.float32 if values.dtype == np.float32 else float)
    return with_values(matrix, present)


def class_sums(
    matrix: Csr | Array,
    classes: Integers,
    count: int,
    weights: Floats | None,
    threads: int,
    *,
    is_sparse: bool = False,
) -> Csr:
    """A row for each of ``count`` classes: the sum of its rows, each times its weight, if any.

    The result is an array, unless the matrix is sparse and ``is_sparse`` is set.
    """
    if not sp.issparse(matrix):
        membership = np.zeros((len(classes), count))
        membership[np.arange(len(classes)), classes] = 1.0 if weights is None else weights
        return (membership.T @ matrix).astype(np.float64, copy=False)
    rows, weights = as_rows(matrix), None if weights is None else plain(weights, np.float64)
    sums = native.class_sums(rows, plain(classes, np.int64), count, weights, is_sparse, threads)
    if is_sparse:
        return from_parts(sums, rows.width, sp.csr_array)
    return sums.reshape(count, rows.width)
