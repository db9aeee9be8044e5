"""Finding the rows of a table that repeat other rows."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, clone

from fastbow.analysis.frames import as_frame, extended, stacked_texts
from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.analysis.unicode_words import every_word_pattern
from fastbow.core import native
from fastbow.core.csr import as_rows
from fastbow.core.search import cosine_groups
from fastbow.core.threads import thread_count
from fastbow.core.types import Csr, Floats, Integers
from fastbow.errors import Parameter, ParameterError, ParameterWarning
from fastbow.similarity.pairwise import float_rows, top_k
from fastbow.vectorizers.tfidf import TfidfVectorizer

_LONGEST_SHINGLE = 100
# A group draws a warning if this many of its members are under half the threshold from its first.
_STRAYS = 20


def dedupe(
    table: object,
    on: Hashable | Sequence[Hashable] = None,
    threshold: float = 0.9,
    *,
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
    on : column name, or list of them
        What to compare. It is needed if there are several columns.
    threshold : float, default=0.9
    method : {"cosine", "jaccard"}, default="cosine"
        The cosine of tf-idf rows, or the Jaccard similarity of the sets of word shingles.
    shingle : int, default=None
        For "jaccard", the number of words in a shingle. ``None`` is 3.
    vectorizer : vectorizer, default=None
        For "cosine". By default, tf-idf of all words, including those of one letter.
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
    frame = as_frame(table, "table")
    texts = frame.texts(on)
    others = None if against is None else as_frame(against, "against").texts(on)
    likeness = Likeness(threshold, method, shingle, vectorizer, bool(chains))
    kept, scores = find_duplicates(texts, others, likeness, n_jobs)
    rows = np.arange(len(texts))
    if others is None:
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
    texts: pa.Array,
    others: pa.Array | None,
    likeness: Likeness,
    n_jobs: int | None,
    progress: bool = False,
) -> tuple[Integers, Floats]:
    """For each text, the row to keep, or its match in ``others`` or -1, and their score."""
    threshold, chains = checked_share(likeness.threshold), likeness.chains
    if chains and others is not None:
        raise ValueError("chains does not go with against, which makes no groups.")
    # The other texts come first, so that they are the ones to keep.
    both = stacked_texts([texts] if others is None else [others, texts])
    first = None if others is None else len(others)
    kept, scores = np.arange(len(both)), np.ones(len(both))
    if likeness.method == "jaccard":
        words = AnalysisSettings("word", every_word_pattern(), lowercase=True)
        arguments = int(likeness.shingle or 3), threshold, chains, first
        reader = DocumentReader(words, n_jobs=n_jobs)
        kept[:], scores = reader.run(native.jaccard_groups, both, bytes, *arguments)
    elif (rows := fitted_rows(likeness.vectorizer, both, n_jobs)) is not None:
        if first is None:
            threads = thread_count(n_jobs)
            kept[:], scores = cosine_groups(as_rows(rows), threshold, chains, threads, progress)
        else:
            found = top_k(rows[first:], rows[:first], 1, threshold=threshold, n_jobs=n_jobs).tocoo()
            kept[first + found.row], scores[first + found.row] = found.col, found.data
    if first is not None:
        return np.where(kept < first, kept, -1)[first:], scores[first:]
    warn_of_long_chains(kept, scores, threshold, "Leave ", Parameter("chains"), " out", level=4)
    return kept, scores


def checked_share(threshold: object) -> float:
    if not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
        raise ValueError(f"threshold must be above 0 and at most 1, not {threshold!r}.")
    return float(threshold)


def fitted_rows(
    vectorizer: BaseEstimator | None, texts: pa.ChunkedArray, n_jobs: int | None = None
) -> Csr | None:
    """The rows from a fitted copy, or None if no text has a term. The default reads all words."""
    if vectorizer is None:
        vectorizer = TfidfVectorizer(token_pattern=every_word_pattern(), n_jobs=n_jobs)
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
