from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, BinaryIO, Self, TypeAlias, TypedDict, TypeVar, final, type_check_only

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from fastbow.acceleration.nltk_words import Planner
from fastbow.analysis.patterns import Meanings
from fastbow.analysis.reader import AnalysisSettings, DocumentSource
from fastbow.core.csr import CsrParts, Rows
from fastbow.core.search import Grouping, Groups, Metric, Outlines, Request
from fastbow.core.solvers import LogisticSettings, Output, SvmProblem, SvmSettings, Target
from fastbow.core.types import Floats, Integers
from fastbow.corpus.formats.blocks import Dialect, Span
from fastbow.corpus.formats.source import Options, Role
from fastbow.corpus.formats.text import Layout
from fastbow.similarity.segments import SegmentView
from fastbow.text_model.features import ScoredPart
from fastbow.text_model.packed_rows import PackedRows
from fastbow.text_model.weighting import NativeWeights

_RowLabels: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int32], Floats | None]

class PanicError(RuntimeError): ...

def available_cores() -> int: ...
def parallel_for(function: Callable[[int], object], count: int, threads: int) -> None: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def use_simd(level: str) -> None: ...
def arrow_holds_text(capsule: object) -> bool: ...
def pack_array(array: NDArray[Any]) -> dict[str, NDArray[Any]]: ...
def unpack_array(tensors: dict[str, NDArray[Any]], array: NDArray[Any]) -> None: ...

@final
class Alphabet:
    def __new__(
        cls,
        lowercase: bool,
        mapping: Callable[[int, int], tuple[bytes, bytes, bytes]],
        casing: Callable[[int, int], bytes],
        is_standard: bool,
    ) -> Alphabet: ...

@final
class Pattern:
    def __new__(cls, tree: object, meanings: Meanings) -> Pattern: ...
    @staticmethod
    def words(shortest: int) -> Pattern: ...
    @staticmethod
    def words_and_symbols() -> Pattern: ...
    @property
    def matches_runs(self) -> bool: ...

@final
class Analyzer:
    def __new__(cls, settings: AnalysisSettings, has_free_forms: bool) -> Analyzer: ...
    def word_spans(self, text: str) -> list[tuple[int, int]]: ...
    def scope_edges(self, text: str, alphabet: Alphabet) -> list[int]: ...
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
class Profiles:
    STEPS: int
    def __new__(cls, rows: Rows, terms: Vocabulary, threads: int) -> Profiles: ...
    def most_topics(self) -> int: ...
    def of_records(self) -> NDArray[np.int64]: ...
    def topics(
        self, wanted: int | None, threads: int, report: Callable[[int], object] | None
    ) -> tuple[NDArray[np.uint32], NDArray[np.float32]]: ...

class Vocabulary:
    def __new__(
        cls,
        separator: bytes | None,
        text: bytes,
        lengths: NDArray[np.uint32],
        prefixes: NDArray[np.uint32],
        lasts: NDArray[np.uint32],
        width: int,
    ) -> Vocabulary: ...
    def __len__(self) -> int: ...
    def parts(self) -> tuple[bytes | None, bytes, *tuple[NDArray[np.uint32], ...], int]: ...
    def terms(self, columns: list[int] | None = None) -> list[Any]: ...
    def have_words(self, alphabet: Alphabet) -> NDArray[np.bool_]: ...
    def add_to(
        self,
        dict: dict[Hashable, int],
        columns: NDArray[np.int32],
        values: Iterable[int],
        threads: int,
    ) -> None: ...
    def positions_in(self, whole: Vocabulary) -> NDArray[np.int32]: ...
    def index(self, chain_separator: bytes | None) -> Index: ...

@final
class Entries:
    def __new__(cls, dict: Mapping[Hashable, int]) -> Entries: ...
    def are_in(self, dict: Mapping[Hashable, int]) -> bool: ...

def as_columns(values: list[int]) -> NDArray[np.uint32]: ...
def number_objects(labels: list[Hashable]) -> tuple[list[Hashable], NDArray[np.intp]]: ...
def number_cells(
    cells: NDArray[np.uint8], width: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]: ...
def number_texts(stream: object) -> tuple[list[str | None], NDArray[np.intp]]: ...

@final
class Counts:
    def take_packed(self, width: int, threads: int) -> tuple[Any, Any, int, Any, Any]: ...
    def take_csr(
        self, dtype: str, binary: bool, weights: NativeWeights | None, threads: int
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
    def terms(self) -> list[Any]: ...
    def select(
        self, columns: NDArray[np.int32], threads: int
    ) -> tuple[Vocabulary, Counts, NDArray[np.int32] | None]: ...
    def take_counts(
        self,
        terms: list[Hashable],
        find: Callable[[Hashable], int | None],
        width: int,
        threads: int,
    ) -> Counts: ...

def learn(
    analyzer: Analyzer,
    source: DocumentSource,
    with_totals: bool,
    keeps_rows: bool,
    with_order: bool = False,
) -> Learned: ...
def count(
    analyzer: Analyzer,
    source: DocumentSource,
    index: Index,
    with_frequencies: bool,
    keeps_rows: bool,
) -> tuple[int, Counts, NDArray[np.int64] | None, int]: ...
def hash(
    analyzer: Analyzer, source: DocumentSource, width: int, is_signed: bool
) -> tuple[int, Counts]: ...
def unpack_rows(
    packed: PackedRows, dtype: str, binary: bool, weights: NativeWeights | None, threads: int
) -> CsrParts: ...
def packed_class_sums(
    packed: PackedRows,
    binary: bool,
    weights: NativeWeights | None,
    classes: NDArray[np.int64],
    shape: tuple[int, int],
    threads: int,
) -> CsrParts: ...
def merge_vocabularies(
    parts: list[tuple[Vocabulary, NDArray[np.bool_]]], threads: int
) -> tuple[Vocabulary, list[NDArray[np.int32]]]: ...
def check_structure(rows: Rows) -> None: ...
def column_counts(rows: Rows) -> NDArray[np.int64]: ...
def non_zeros(cells: NDArray[Any], width: int, most: int, threads: int) -> CsrParts | None: ...
def product(rows: Rows, dense: NDArray[Any], outputs: int, threads: int) -> NDArray[Any]: ...

_Twister = tuple[list[int], int, float | None]
_Svd = tuple[NDArray[Any], NDArray[Any], NDArray[np.float64], NDArray[np.float64], float, float]

def randomized_svd(
    rows: Rows, twister: _Twister, settings: tuple[int, int, int, bool], threads: int
) -> tuple[_Svd, _Twister] | None: ...
def sorted_as_doubles(rows: Rows, threads: int) -> CsrParts: ...
def weight(rows: Rows, weights: NativeWeights, threads: int) -> None: ...
def class_sums(
    rows: Rows,
    classes: NDArray[np.int64],
    class_count: int,
    weights: NDArray[np.float64] | None,
    is_sparse: bool,
    threads: int,
) -> Any: ...

@final
class SparseWeights:
    def __new__(
        cls,
        cells: Rows,
        class_bases: NDArray[np.float64],
        term_bases: NDArray[np.float64],
        class_factors: NDArray[np.float64],
    ) -> SparseWeights: ...
    def of_terms(self, terms: NDArray[np.uint32]) -> NDArray[np.float64]: ...

class RoundedWeights:
    def __new__(
        cls, weights: NDArray[np.float64], intercepts: NDArray[np.float64], threads: int
    ) -> RoundedWeights: ...

def linear_classes(
    rows: Rows,
    weights: NDArray[np.float64] | SparseWeights,
    intercepts: NDArray[np.float64],
    threads: int,
) -> NDArray[np.intp]: ...
def linear_scores(
    rows: Rows,
    weights: NDArray[np.float64] | SparseWeights,
    intercepts: NDArray[np.float64],
    threads: int,
) -> NDArray[np.float64]: ...
def lloyd(
    rows: Rows,
    weights: NDArray[Any],
    start: NDArray[Any],
    limits: tuple[int, float, int],
    host_step: Callable[[NDArray[Any]], NDArray[Any]],
    threads: int,
) -> tuple[NDArray[np.int32], NDArray[Any], NDArray[Any], int]: ...

@final
class FactorRows:
    def __new__(cls, rows: Rows) -> FactorRows: ...

def improve_factor(
    rows: FactorRows,
    factor: NDArray[Any],
    fixed: NDArray[Any],
    grams: tuple[NDArray[Any], NDArray[Any]],
    l1_penalty: float,
    order: Sequence[int],
    threads: int,
) -> float: ...
def fit_kernel_svm(
    rows: Rows,
    function: tuple[str, float, float, int],
    sizes: list[int],
    costs: NDArray[np.float64],
    *,
    squares: NDArray[np.float64] | None,
    limits: tuple[float, int, int],
    shrinks: bool,
    draws: NDArray[np.uint32] | None,
    threads: int,
) -> tuple[NDArray[np.float64], list[float], list[int], list[list[float]], bool] | None: ...
def kernel_svm_answers(
    rows: Rows,
    function: tuple[str, float, float, int],
    machine: tuple[Rows, list[int], NDArray[np.float64], NDArray[np.float64]],
    sigmoids: tuple[NDArray[np.float64], ...] | None,
    votes: bool,
    threads: int,
) -> NDArray[np.float64] | None: ...
def lda_infer(
    rows: Rows,
    weights: NDArray[np.float64],
    mixtures: NDArray[np.float64],
    settings: tuple[float, int, float],
    threads: int,
) -> None: ...

@final
class LdaLearner:
    def __new__(cls) -> Self: ...
    def learn(
        self,
        rows: Rows,
        topics: tuple[NDArray[np.float64], NDArray[np.float64]],
        weights: NDArray[np.float64] | None,
        mixtures: NDArray[np.float64],
        settings: tuple[float, int, float],
        update: tuple[float, float, float],
        threads: int,
    ) -> None: ...

def lda_weights(
    topics: NDArray[np.float64], totals: NDArray[np.float64], threads: int
) -> NDArray[np.float64]: ...
def lda_bound(
    rows: Rows,
    topics: NDArray[np.float64],
    mixtures: NDArray[np.float64],
    priors: tuple[float, float],
    threads: int,
) -> tuple[float, float]: ...
def fit_sigmoids(
    scores: NDArray[np.float64],
    is_positive: NDArray[np.bool_],
    weights: NDArray[np.float64],
    threads: int,
) -> list[list[float] | None]: ...
def add_sums(
    block: tuple[Rows, NDArray[np.int32], _RowLabels],
    request: tuple[str, Floats],
    outputs: Sequence[Output],
    gradient: Floats,
    threads: int,
) -> list[float]: ...

@final
class Search:
    @staticmethod
    def logistic(
        totals: Sequence[float], width: int, outputs: int, settings: LogisticSettings
    ) -> Search: ...
    @staticmethod
    def svm(
        given: Sequence[tuple[float, Floats | None]],
        width: int,
        settings: SvmSettings,
        start: Floats | None,
    ) -> Search: ...
    def request(self, threads: int) -> tuple[str, Floats] | None: ...
    def answer(self, values: Sequence[float], gradient: Floats, threads: int) -> float: ...
    def solution(self) -> tuple[Floats, Floats, list[tuple[int, str | None]]]: ...

@final
class RowFile:
    def __new__(cls, folder: str, width: int) -> RowFile: ...
    def append(self, rows: Rows, labels: _RowLabels, threads: int) -> None: ...
    def solve(
        self,
        outputs: Sequence[Output],
        settings: SvmSettings,
        cache: int,
        threads: int,
        report: Callable[[int, float], object],
    ) -> tuple[Floats, Floats, list[int]]: ...

def solve_svm(
    rows: Rows,
    problems: list[SvmProblem],
    settings: SvmSettings,
    threads: int,
    report: Callable[[int], object] | None,
) -> tuple[NDArray[np.float64], NDArray[np.float64], list[int]]: ...
def solve_logistic(
    rows: Rows,
    problems: Sequence[Target],
    settings: LogisticSettings,
    threads: int,
    report: Callable[[int], object] | None,
) -> tuple[NDArray[np.float64], NDArray[np.float64], list[tuple[int, str | None]]]: ...
def best_classes(scores: NDArray[np.float64], classes: int) -> NDArray[np.intp]: ...
def squared_norms(rows: Rows) -> NDArray[np.float64]: ...
def compare_all(
    queries: Rows,
    rows: Rows | SearchIndex,
    metric: Metric,
    takes_root: bool,
    results: NDArray[Any],
    threads: int,
) -> None: ...
def compare_in_one_pass(
    sides: list[tuple[Rows, bool]],
    few_are_queries: bool,
    metric: Metric,
    scales_rows: bool,
    takes_root: bool,
    threads: int,
) -> NDArray[np.floating] | None: ...
def best_matches(queries: Rows, rows: Rows, request: Request) -> CsrParts: ...

@final
class SearchIndex:
    def __new__(cls, rows: Rows) -> SearchIndex: ...
    def best_matches(self, queries: Rows, request: Request) -> CsrParts: ...
    def parts(self) -> CsrParts: ...

def cosine_groups(rows: Rows, request: Request, rules: Grouping) -> Groups: ...
def outlines(analyzer: Analyzer, source: DocumentSource, keeps_units: bool) -> Outlines: ...
def match_rows(
    alphabet: Alphabet,
    cells: object,
    tables: tuple[int, Sequence[float], NDArray[np.uint64]],
    limits: tuple[int, float, bool],
    threads: int,
) -> tuple[Integers, Integers, Floats]: ...
def jaccard_groups(
    analyzer: Analyzer,
    source: DocumentSource,
    length: int,
    threshold: float,
    height: int,
    rules: Grouping,
) -> Groups: ...

@final
class PackedPostings:
    def __new__(
        cls, lists: NDArray[np.uint8], sizes: NDArray[np.uint64], lengths: NDArray[np.uint64]
    ) -> PackedPostings: ...
    @staticmethod
    def of(counts: Rows) -> PackedPostings: ...
    def parts(self) -> tuple[NDArray[np.uint8], NDArray[np.uint64], NDArray[np.uint64]]: ...
    def rows(self) -> CsrParts: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def occurrences(self) -> float: ...

@final
class ImpactIndex:
    def __new__(cls, postings: PackedPostings, k1: float, b: float) -> ImpactIndex: ...

def search_bm25(
    segments: list[SegmentView],
    weights: tuple[tuple[float, ...], tuple[float, ...] | None],
    terms: Vocabulary,
    queries: Rows,
    request: tuple[int | None, float, int, Callable[[int], object] | None],
) -> CsrParts: ...
def sequences(
    analyzer: Analyzer, source: DocumentSource, index: Index
) -> tuple[NDArray[np.int64], NDArray[np.int32]]: ...
def list_terms(analyzer: Analyzer, source: DocumentSource) -> list[list[str | bytes]]: ...
def signatures(analyzer: Analyzer, source: DocumentSource) -> NDArray[np.uint64]: ...
def copy_groups(signatures: NDArray[np.uint64], threads: int) -> NDArray[np.uint64]: ...
def score_texts(
    analyzer: Analyzer,
    source: DocumentSource,
    parts: list[ScoredPart],
    rounded: RoundedWeights | None = None,
) -> NDArray[np.float64]: ...
def count_ngrams(
    documents: Rows, classes: NDArray[np.int64], order: int, discount: float
) -> tuple[NDArray[np.uint64], CsrParts]: ...

@final
class LanguageModel:
    def __new__(cls, keys: NDArray[np.uint64], weights: Rows, order: int) -> LanguageModel: ...
    def log_likelihoods(self, documents: Rows, threads: int) -> NDArray[np.float64]: ...

@final
class Columns:
    cells: list[pa.Array]
    lines: NDArray[np.uintp]
    undecodable: list[int]
    faults: list[tuple[int, str, str | None]]
    notice: tuple[str, int] | None
    footer: tuple[int, int] | None

_Place = tuple[int, int]
_Merged = list[tuple[_Place, int]]

@final
class Workbook:
    def __new__(cls, file: BinaryIO, size: int, format: str) -> Workbook: ...
    def titles(self) -> list[tuple[str, bool]]: ...
    def survey(self, title: str, stale: bool) -> tuple[_Merged, list[_Place], list[_Place]]: ...
    def first_rows(
        self, title: str, merged: _Merged, skipped: int
    ) -> list[tuple[int, list[bytes]]]: ...

@final
class Sheet:
    def __new__(
        cls, file: BinaryIO, size: int, format: str, title: str, merged: _Merged
    ) -> Sheet: ...
    def read(
        self, layout: Layout, first: int, places: list[int], keeps_all: bool, size: int
    ) -> Columns: ...

@final
class Block:
    data: bytes
    line: int
    next_line: int
    size: int
    end: int

@final
class BlockCutter:
    def __new__(
        cls,
        span: Span,
        first_line: int,
        returns_end_lines: bool,
        dialect: Dialect | None,
        block_size: int,
        largest_record: int,
    ) -> BlockCutter: ...
    def feed(self, piece: bytes, reached: int) -> list[Block]: ...

@final
class ItemCutter:
    fault: str | None
    is_undecodable: bool
    def __new__(cls, largest_item: int) -> ItemCutter: ...
    def feed(self, piece: bytes, reached: int) -> list[Block]: ...

@type_check_only
class LayoutFields(TypedDict):
    delimiter: str
    width: int
    doubt: str | None

def ends_lines_in_returns(start: bytes) -> bool: ...
def looks_like_a_table(start: Block, options: Options) -> bool: ...
def text_layout(start: Block, options: Options) -> LayoutFields: ...
def sheet_layout(rows: Iterable[tuple[int, list[bytes]]], options: Options) -> LayoutFields: ...
def decode_cells(cells: list[bytes]) -> Columns: ...
def read_lines(block: Block) -> Columns: ...
def read_fasttext(block: Block, prefix: bytes) -> Columns: ...
def read_table(
    block: Block,
    layout: Layout,
    wanted: tuple[list[int], int, bool],
    dialect: Dialect,
    largest_record: int,
    file_size: int,
) -> Columns: ...
def quote_evidence(
    block: Block, shape: tuple[int, int]
) -> tuple[list[int], tuple[int, int] | None, tuple[int, int] | None]: ...
def json_sample(blocks: Iterable[Block], count: int) -> Block: ...
def json_paths(block: Block, longest: int) -> list[list[str]]: ...
def json_type(sample: Block, path: list[str]) -> str: ...
def holds_a_whole_table(start: Block, options: Options) -> bool: ...
def read_json(block: Block, fields: list[tuple[Role, list[str], str | None]]) -> Columns: ...

@final
class NltkSplitter:
    @staticmethod
    def of_words(
        release: tuple[int, int, int], snapshot: Snapshot, engine: object, stock: object
    ) -> NltkSplitter: ...
    @staticmethod
    def of_sentences(
        release: tuple[int, int, int],
        snapshot: Snapshot,
        engine: object,
        stock: object,
        subclass: type,
    ) -> NltkSplitter: ...
    def split(self, arguments: tuple[object, ...], has_keywords: bool) -> list[str] | str: ...
    def take_total(self) -> tuple[int, float]: ...

@final
class Snapshot:
    def __new__(
        cls,
        *objects: object,
        keys: Sequence[tuple[dict[str, Any], str]] = ...,
        files: Sequence[str] = ...,
    ) -> Snapshot: ...
    def is_current(self) -> bool: ...

def use_dict_versions(is_wanted: bool) -> None: ...

@final
class TreeGrower:
    def __new__(
        cls, transposed: Rows, labels: NDArray[np.uint32], classes: int, most_depth: int
    ) -> TreeGrower: ...
    def grow(
        self,
        settings: object,
        habits: tuple[float, int | None],
        saplings: Sequence[tuple[NDArray[np.float64], float, int]],
        take: Callable[[int, bytes, bytes, int], None],
        threads: int,
    ) -> None: ...

def sum_votes(
    rows: Rows,
    trees: Sequence[tuple[NDArray[np.int64], NDArray[np.float64]]],
    abstentions: Sequence[NDArray[np.uint8]],
    classes: int,
    threads: int,
) -> NDArray[np.float64]: ...

@final
class Stemmer:
    def __new__(cls, algorithm: str, exceptions: Sequence[str]) -> Stemmer: ...
    def stem(self, word: str) -> str | None: ...

_Method = TypeVar("_Method", bound=Remembered)

@disjoint_base
class Remembered:
    def __new__(
        cls, original: Callable[..., object], plan: Planner, takes_word: bool, holders: list[object]
    ) -> Self: ...
    def __call__(self, *arguments: object, **keywords: object) -> object: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Callable[..., object]: ...
    def take_totals(self) -> list[tuple[int, float]]: ...
    def forget(self) -> None: ...

def method_type(base: type[_Method]) -> type[_Method]: ...
