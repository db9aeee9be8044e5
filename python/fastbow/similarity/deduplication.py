"""Finding the rows of a table that repeat other rows."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import normalize

from fastbow.analysis.frames import as_frame, extended, listed_names, stacked_texts
from fastbow.analysis.reader import DocumentReader
from fastbow.analysis.unicode_words import STANDARD
from fastbow.core import native
from fastbow.core.csr import as_rows
from fastbow.core.search import Grouping, cosine_groups
from fastbow.core.threads import thread_count
from fastbow.core.types import Csr, Floats, Integers
from fastbow.display import counted
from fastbow.errors import Parameter, ParameterError, ParameterWarning
from fastbow.similarity.matching import Compared, Names
from fastbow.similarity.pairwise import float_rows
from fastbow.vectorizers.tfidf import TfidfVectorizer

_LONGEST_SHINGLE = 100
# A group draws a warning if this many of its members are under half the threshold from its first.
_STRAYS = 20


def dedupe(
    table: object,
    on: Names | Mapping[Hashable, float] = None,
    threshold: float = 0.9,
    *,
    by: Names = None,
    strict: bool | None = None,
    method: str = "cosine",
    shingle: int | None = None,
    vectorizer: BaseEstimator | None = None,
    chains: bool = False,
    against: object = None,
    n_jobs: int | None = None,
) -> Any:
    """Give each row its ``group``, the position of the row to ``keep``, and their ``score``.

    Rows are taken in order. Each joins the closest earlier row that is kept and reaches
    ``threshold``, or else is kept itself. An exact copy may instead go with its original.

    Parameters
    ----------
    table : pandas or polars frame, pyarrow table, dict of columns, or list of texts
        The result has its columns, and is a frame of the same kind or else a pyarrow table.
    on : column name, list of them, or dict from them to weights
        What to compare, each column with its own. It is needed if there are several columns.
    threshold : float, default=0.9
    by : column name, or list of them, default=None
        Columns that must agree exactly. A null agrees with nothing.
    strict : bool, default=None
        Whether duplicates must also have the same numbers and symbols, and their words in the same
        order. By default they must, unless you choose "jaccard" or a ``vectorizer``.
    method : {"cosine", "jaccard"}, default="cosine"
        The cosine of tf-idf rows, or the Jaccard similarity of the sets of word shingles.
    shingle : int, default=None
        For "jaccard", the number of words in a shingle. ``None`` is 3.
    vectorizer : vectorizer, default=None
        For "cosine". By default, ``TfidfVectorizer(tokenizer="standard")``.
    chains : bool, default=False
        Whether a group is joined by any chain of close rows, and not only through its kept row.
    against : table or list, default=None
        Compare each row only with the rows of this one. The result then has ``match``, the
        position of the closest that reaches ``threshold``, and its ``score``, or else nulls.
    n_jobs : int, default=None

    Examples
    --------
    >>> found = dedupe(["Unit 5, Mill Road", "Unit 7, Mill Road", "unit 5 mill road"])
    >>> found["keep"].to_pylist(), found["group"].to_pylist()
    ([0, 1, 0], [0, 1, 0])
    >>> dedupe(["red kite", "grey heron"], against=["a fox", "Red kite!"])["match"].to_pylist()
    [1, None]
    """
    likeness = Likeness(threshold, method, shingle, vectorizer, bool(chains), strict)
    if method == "jaccard" and isinstance(on, Mapping):
        raise ValueError('With method="jaccard", each column must match, so on takes no weights.')
    frame = as_frame(table, "table")
    frames = [frame] if against is None else [as_frame(against, "against"), frame]
    keys = {name: [cell for f in frames for cell in f.cells(name)] for name in listed_names(by)}
    tables = Compared.of([f.text_columns(on) for f in frames], keys, on)
    kept, scores = find_duplicates(tables, against is not None, likeness, n_jobs)
    rows = np.arange(len(kept))
    if against is None:
        shown, added = rows, {"group": (np.cumsum(kept == rows) - 1)[kept], "keep": kept}
    else:
        shown, added = np.where(kept < 0, -1, rows), {"match": kept}
    columns = [(name, column, shown) for name, column in [*added.items(), ("score", scores)]]
    return extended(frame, rows, columns, "_dedupe")


@dataclass(frozen=True)
class Likeness:
    """What makes two texts duplicates. The fields are the parameters of `dedupe`."""

    threshold: float
    method: str
    shingle: int | None
    vectorizer: BaseEstimator | None
    chains: bool
    strict: bool | None

    def __post_init__(self) -> None:
        if self.method not in ("cosine", "jaccard"):
            raise ValueError(f'method must be "cosine" or "jaccard", not {self.method!r}.')
        if (
            getattr(self, unused := "shingle" if self.method == "cosine" else "vectorizer")
            is not None
        ):
            raise ValueError(f"{unused} does not go with method={self.method!r}.")
        if self.shingle is not None and self.shingle not in range(1, _LONGEST_SHINGLE + 1):
            fault = f" must be from 1 to {_LONGEST_SHINGLE} words, not {self.shingle!r}."
            raise ParameterError(Parameter("shingle"), fault)


def find_duplicates(
    tables: Compared,
    is_against: bool,
    likeness: Likeness,
    n_jobs: int | None,
    progress: bool = False,
) -> tuple[Integers, Floats]:
    """For each row, the row to keep and their score.

    If ``is_against``, each row of the second table instead gets its match in the first, or -1.
    """
    threshold, threads = checked_share(likeness.threshold), thread_count(n_jobs)
    if likeness.chains and is_against:
        raise ValueError("chains does not go with against, which makes no groups.")
    reader, cells = DocumentReader(STANDARD, n_jobs=n_jobs), stacked_texts(tables.columns)
    is_default = likeness.method == "cosine" and likeness.vectorizer is None
    is_strict = is_default if likeness.strict is None else likeness.strict
    outlines = reader.run(native.outlines, cells, bytes, True) if is_strict else None
    rules = Grouping(likeness.chains, tables.first if is_against else None, tables.blocks, outlines)
    kept, scores = np.arange(tables.height), np.ones(tables.height)
    if likeness.method == "jaccard":
        arguments = int(likeness.shingle or 3), threshold, tables.height, rules
        kept[:], scores = reader.run(native.jaccard_groups, cells, bytes, *arguments)
    elif (rows := _side_by_side(tables, likeness.vectorizer, n_jobs)) is not None:
        kept[:], scores = cosine_groups(as_rows(rows), threshold, rules, threads, progress)
    if likeness.vectorizer is not None:
        _warn_of_unread(tables, rows)
    if is_against:
        return np.where(kept < tables.first, kept, -1)[tables.first :], scores[tables.first :]
    warn_of_long_chains(kept, scores, threshold, "Leave ", Parameter("chains"), " out", level=4)
    return kept, scores


def _side_by_side(
    tables: Compared, vectorizer: BaseEstimator | None, n_jobs: int | None
) -> Csr | None:
    """Rows whose cosine is the weighted mean of the columns'. None if there are no terms."""
    parts = [_fitted_rows(vectorizer, column, n_jobs) for column in tables.columns]
    if len(parts) == 1:
        return parts[0]
    pairs = zip(parts, tables.weights, strict=True)
    scaled = [normalize(rows) * weight**0.5 for rows, weight in pairs if rows is not None]
    return sp.hstack(scaled, format="csr") if scaled else None


def _warn_of_unread(tables: Compared, rows: Csr | None) -> None:
    """The standard tokenizer reads every word, but another analysis may leave a text nothing."""
    has_text = np.any([pc.binary_length(column).to_numpy() for column in tables.columns], axis=0)
    if count := (has_text if rows is None else has_text & (np.diff(rows.indptr) == 0)).sum():
        fault = f"{counted(count, 'text')} had no terms under this analysis, and matched nothing."
        warnings.warn(fault, stacklevel=4)


def checked_share(threshold: object) -> float:
    if not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
        raise ValueError(f"threshold must be above 0 and at most 1, not {threshold!r}.")
    return float(threshold)


def _fitted_rows(
    vectorizer: BaseEstimator | None, texts: pa.ChunkedArray, n_jobs: int | None
) -> Csr | None:
    """The rows from a fitted copy, or None if no text has a term."""
    if vectorizer is None:
        vectorizer = TfidfVectorizer(tokenizer="standard", n_jobs=n_jobs)
    try:
        readable = texts if hasattr(vectorizer, "analysis_path") else texts.to_pylist()
        return float_rows(clone(vectorizer).fit_transform(readable), "The vectorizer's output")
    except ValueError:
        analyze = getattr(vectorizer, "build_analyzer", lambda: str.split)()
        if any(analyze(text.as_py()) for text in texts):
            raise
        return None


def grouped_rows(kept: Integers) -> tuple[Integers, Integers]:
    """The rows that have duplicates, one group after another, and their groups' numbers."""
    rows = np.flatnonzero(np.bincount(kept)[kept] > 1)
    rows = rows[np.argsort(kept[rows], kind="stable")]
    return rows, np.unique(kept[rows], return_inverse=True)[1]


def warn_of_long_chains(
    kept: Integers, scores: Floats, threshold: float, *advice: str | Parameter, level: int = 3
) -> None:
    strays = np.bincount(kept[scores < threshold / 2], minlength=1)
    if strays.max() >= _STRAYS:
        size = (kept == strays.argmax()).sum()
        fault = f"A chain joins {size:,} texts, of which {strays.max():,} are far from the first. "
        warning = ParameterWarning(fault, *advice, " to keep every member close to the first.")
        warnings.warn(warning, stacklevel=level)
