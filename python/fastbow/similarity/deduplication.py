"""Finding the rows of a table that repeat other rows."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.frames import as_frame, extended, stacked_texts
from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.analysis.unicode_words import every_word_pattern
from fastbow.core import native
from fastbow.core.csr import as_rows
from fastbow.core.search import Groups, cosine_groups
from fastbow.core.threads import thread_count
from fastbow.similarity.inputs import checked_share, fitted_rows
from fastbow.similarity.top_k import top_k
from fastbow.vectorizers.tfidf import TfidfVectorizer

_LONGEST_SHINGLE = 100
# A group draws a warning if this many of its members are under half the threshold from its first.
_STRAYS = 20


def dedupe(
    table: Any,
    on: Any = None,
    threshold: float = 0.9,
    *,
    method: str = "cosine",
    shingle: int | None = None,
    vectorizer: Any = None,
    chains: bool = False,
    against: Any = None,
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
    options = {"method": method, "shingle": shingle, "vectorizer": vectorizer, "n_jobs": n_jobs}
    kept, scores = find_duplicates(texts, others, threshold, chains=chains, **options)
    rows = np.arange(len(texts))
    if others is not None:
        matched = np.where(kept < 0, -1, rows)
        return extended(
            frame, rows, [("match", kept, matched), ("score", scores, matched)], "_dedupe"
        )
    warn_of_long_chains(kept, scores, threshold, "Leave chains out")
    groups = (np.cumsum(kept == rows) - 1)[kept]
    added = {"group": groups, "keep": kept, "score": scores}
    return extended(
        frame, rows, [(name, column, rows) for name, column in added.items()], "_dedupe"
    )


def find_duplicates(
    texts: Any,
    others: Any,
    threshold: float,
    *,
    chains: bool,
    method: str,
    shingle: int | None,
    vectorizer: Any,
    n_jobs: int | None,
    progress: bool = False,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """For each of the Arrow strings, the row to keep or its match in ``others``, and their score.

    A text with no match in ``others`` gets -1.
    """
    threshold, references = checked_share(threshold), None if others is None else len(others)
    if method not in ("cosine", "jaccard"):
        raise ValueError(f'method must be "cosine" or "jaccard", not {method!r}.')
    unused = {"shingle": shingle} if method == "cosine" else {"vectorizer": vectorizer}
    for name in (name for name, value in unused.items() if value is not None):
        raise ValueError(f"{name} does not go with method={method!r}.")
    if chains and others is not None:
        raise ValueError("chains does not go with against, which makes no groups.")
    both = stacked_texts([texts] if others is None else [others, texts])
    if method == "jaccard":
        kept, scores = _by_jaccard(
            both, threshold, 3 if shingle is None else shingle, chains, references, n_jobs
        )
    else:
        kept, scores = _by_cosine(both, threshold, vectorizer, chains, references, n_jobs, progress)
    if references is None:
        return kept.astype(np.int64), scores
    kept = kept[references:].astype(np.int64)
    return np.where(kept < references, kept, -1), scores[references:]


def _by_jaccard(
    texts: Any, threshold: float, length: Any, chains: bool, references: int | None, n_jobs: Any
) -> Groups:
    if not isinstance(length, Integral) or not 1 <= int(length) <= _LONGEST_SHINGLE:
        raise ValueError(f"shingle must be from 1 to {_LONGEST_SHINGLE} words, not {length!r}.")
    words = AnalysisSettings("word", every_word_pattern(), lowercase=True)
    arguments = int(length), threshold, bool(chains), references
    return DocumentReader(words, n_jobs=n_jobs).run(native.jaccard_groups, texts, bytes, *arguments)


def _by_cosine(
    texts: Any,
    threshold: float,
    vectorizer: Any,
    chains: bool,
    references: int | None,
    n_jobs: Any,
    progress: bool,
) -> Groups:
    kept, scores = np.arange(len(texts), dtype=np.uint32), np.ones(len(texts))
    if vectorizer is None:
        vectorizer = TfidfVectorizer(token_pattern=every_word_pattern(), n_jobs=n_jobs)
    if (rows := fitted_rows(vectorizer, texts)) is None:
        return kept, scores
    if references is None:
        return cosine_groups(as_rows(rows), threshold, bool(chains), thread_count(n_jobs), progress)
    found = top_k(
        rows[references:], rows[:references], 1, threshold=threshold, n_jobs=n_jobs
    ).tocoo()
    kept[references + found.row], scores[references + found.row] = found.col, found.data
    return kept, scores


def warn_of_long_chains(
    kept: NDArray[Any], scores: NDArray[Any], threshold: float, advice: str
) -> None:
    strays = np.bincount(kept[scores < threshold / 2], minlength=1)
    if strays.max() >= _STRAYS:
        warnings.warn(
            f"A chain joins {(kept == strays.argmax()).sum():,} texts, of which {strays.max():,} "
            f"are far from the first. {advice} to keep every member close to the first.",
            stacklevel=3,
        )
