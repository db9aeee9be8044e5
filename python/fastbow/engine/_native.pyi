from collections.abc import Callable, Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fastbow.engine.documents import Source
from fastbow.engine.matrices import CsrParts, Rows
from fastbow.engine.patterns import Runs
from fastbow.engine.weights import Weights

def available_cores() -> int: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def use_simd(level: str) -> None: ...
def arrow_holds_text(capsule: object) -> bool: ...

@final
class Alphabet:
    def __new__(
        cls,
        lowercase: bool,
        mapping: Callable[[int, int], tuple[bytes, bytes, bytes]],
        casing: Callable[[int, int], bytes],
    ) -> Alphabet: ...

@final
class Analyzer:
    def __new__(
        cls,
        alphabet: Alphabet,
        unit: str,
        pattern: Runs | None,
        orders: tuple[int, int],
        stop_words: Iterable[str],
    ) -> Analyzer: ...
    @property
    def chain_separator(self) -> bytes | None: ...

@final
class Index:
    def __new__(
        cls,
        terms: Iterable[Any],
        columns: NDArray[np.uint32],
        width: int,
        encode_other: Callable[[Any], bytes],
    ) -> Index: ...

@final
class Vocabulary:
    def __new__(
        cls,
        separator: bytes | None,
        text: bytes,
        ends: NDArray[np.uint64],
        nodes: NDArray[np.uint64],
        width: int,
    ) -> Vocabulary: ...
    def __len__(self) -> int: ...
    def parts(
        self,
    ) -> tuple[bytes | None, bytes, NDArray[np.uint64], NDArray[np.uint64], int]: ...
    def terms(self) -> list[Any]: ...
    def index(self, chain_separator: bytes | None) -> Index: ...

@final
class Counts:
    def take_csr(
        self, dtype: str, binary: bool, weights: Weights | None, threads: int
    ) -> CsrParts: ...

@final
class Learned:
    @property
    def documents(self) -> int: ...
    @property
    def units(self) -> tuple[int, int]: ...
    @property
    def frequencies(self) -> NDArray[np.int64]: ...
    @property
    def totals(self) -> NDArray[np.int64] | None: ...
    def vocabulary(self, columns: NDArray[np.int32]) -> Vocabulary: ...
    def take_counts(self, columns: NDArray[np.int32], threads: int) -> Counts: ...

def learn(analyzer: Analyzer, source: Source, with_totals: bool, keeps_rows: bool) -> Learned: ...
def count(
    analyzer: Analyzer, source: Source, index: Index, with_frequencies: bool, keeps_rows: bool
) -> tuple[int, Counts, NDArray[np.int64] | None]: ...
def hash(analyzer: Analyzer, source: Source, width: int, is_signed: bool) -> tuple[int, Counts]: ...
def check_structure(rows: Rows) -> None: ...
def column_counts(rows: Rows) -> NDArray[np.int64]: ...
def weight(rows: Rows, weights: Weights, threads: int) -> None: ...
def add_class_counts(
    rows: Rows,
    classes: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    counts: NDArray[np.float64],
    threads: int,
) -> None: ...
def linear_scores(
    rows: Rows, weights: NDArray[np.float64], intercepts: NDArray[np.float64], threads: int
) -> NDArray[np.float64]: ...
def squared_norms(rows: Rows) -> NDArray[np.float64]: ...
def dense_products(
    left: Rows,
    right: Rows,
    results: NDArray[Any],
    cosine_distance: bool,
    euclidean: tuple[NDArray[np.float64], NDArray[np.float64], bool] | None,
    threads: int,
) -> None: ...
def sparse_products(left: Rows, right: Rows, threads: int) -> CsrParts: ...
