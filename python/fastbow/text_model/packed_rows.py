"""Counted texts in a compact form, from which any features of the same terms can be made."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.core import native
from fastbow.core.csr import CsrParts, from_parts, plain
from fastbow.core.linear import LinearModel
from fastbow.core.threads import thread_count
from fastbow.core.types import Csr, Documents, Flags, Floats, Integers
from fastbow.text_model.composite_features import Features
from fastbow.text_model.features import FittedFeatures, Hashing
from fastbow.text_model.weighting import CountMatrix, NativeWeights


@dataclass(frozen=True)
class PackedRows:
    """Four bytes for each term of each text, as `packed_rows.rs` describes."""

    offsets: NDArray[np.int64]
    cells: NDArray[np.uint32]
    width: int
    large_places: NDArray[np.int64]
    large_counts: NDArray[np.int64]
    #: The rows to unpack, and the column that each term then gets, where -1 drops it.
    rows: NDArray[np.int64]
    columns: NDArray[np.int32] | None = None

    @classmethod
    def of(cls, counts: CountMatrix) -> "PackedRows":
        assert isinstance(counts.rows, native.Counts)
        parts = counts.rows.take_packed(counts.width, counts.threads)
        return cls(*parts, np.arange(len(parts[0]) - 1))

    def take_csr(
        self, dtype: str, binary: bool, weights: NativeWeights | None, threads: int
    ) -> CsrParts:
        return native.unpack_rows(self, dtype, binary, weights, threads)

    def matrix(self, features: FittedFeatures, container: type[Csr] = sp.csr_array) -> Csr:
        """What ``features.rows`` gives for the texts."""
        counts = CountMatrix(self, features.width, thread_count(features.reader.n_jobs))
        return counts.take(container, features.dtype, features.binary, features.weighting)

    def class_sums(self, features: FittedFeatures, numbers: Integers, count: int) -> Csr | None:
        """The sum of each class's rows of `matrix`, which is not made. None if it has to be."""
        dtype, weighting = features.dtype, features.weighting
        if dtype != np.float64 and (dtype != np.int64 or weighting is not None):
            return None
        rows, places, width = self, self.columns, features.width
        if places is not None and len(places):
            # The sums are made in the rows' own columns, which are few enough to stay in the cache.
            own, width, is_dropped = None, len(places), places < 0
            if weighting is not None and weighting.idf is not None:
                weighting = replace(weighting, idf=np.where(is_dropped, 0, weighting.idf[places]))
            # Looking up each cell is slow, and is needless unless it adds to its row's length.
            if weighting and (weighting.idf is None or weighting.tf_scheme == "bm25"):
                own = np.where(is_dropped, places, np.arange(width, dtype=np.int32))
            rows = replace(self, columns=own if is_dropped.any() else None)
        sums, columns, offsets = native.packed_class_sums(
            rows,
            features.binary,
            weighting.native(dtype) if weighting else None,
            plain(numbers, np.int64),
            (count, width),
            thread_count(features.reader.n_jobs),
        )
        if places is not None and (columns := places.take(columns)).min(initial=0) < 0:
            is_kept = columns >= 0
            offsets = offsets - np.flatnonzero(~is_kept).searchsorted(offsets)
            sums, columns = sums[is_kept], columns[is_kept]
        return from_parts((sums, columns, offsets), features.width, sp.csr_array)

    def column_sums(self, binary: bool, threads: int) -> NDArray[np.int64]:
        """The sum of the counts in each of the rows' own columns, or with ``binary`` of ones."""
        rows, shares = replace(self, columns=None), np.arange(len(self.rows)) % threads
        sums, columns, _ = native.packed_class_sums(
            rows, binary, None, shares, (threads, self.width), threads
        )
        return np.bincount(columns, sums, self.width).astype(np.int64)


@dataclass(frozen=True)
class ReadyRows:
    """Stands in for a list of texts whose rows have been made."""

    matrix: Csr

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __iter__(self) -> Iterator[Csr]:
        return iter(self.matrix)

    def __getitem__(self, rows: slice) -> "ReadyRows":
        is_all = rows.indices(len(self)) == (0, len(self), 1)
        return self if is_all else ReadyRows(self.matrix[rows])


@dataclass(frozen=True)
class ReadyFeatures:
    """Stands in for the `FittedFeatures` that made some `ReadyRows`."""

    features: FittedFeatures

    def rows(self, documents: Documents) -> Csr:
        assert isinstance(documents, ReadyRows)
        return documents.matrix

    def scores(self, documents: Documents, model: LinearModel) -> Floats:
        return model.scores(self.rows(documents), thread_count(self.features.reader.n_jobs))

    def have_known_words(self, documents: Documents) -> Flags | None:
        if isinstance(columns := self.features.columns, Hashing):
            return None
        return self.scores(documents, columns.terms().word_counter)[:, 0] != 0


def reading(features: Features, documents: object) -> Features:
    """The features in the form that reads these documents, which may be their `ReadyRows`."""
    if isinstance(documents, ReadyRows) and isinstance(features, FittedFeatures):
        return ReadyFeatures(features)
    return features
