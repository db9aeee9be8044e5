"""Joining two tables by the likeness of their texts."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fastbow.analysis.frames import Frame, as_frame, extended, listed_names, stacked_texts
from fastbow.core.threads import thread_count
from fastbow.similarity.inputs import checked_k, checked_threshold, fitted_rows
from fastbow.similarity.records import plain_value
from fastbow.similarity.top_k import top_k
from fastbow.sklearn_compat.labels import numbered
from fastbow.vectorizers.tfidf import TfidfVectorizer

Integers = NDArray[np.int64]

_FEWEST_CANDIDATES = 10
# A score is this share of the edit similarity, and the rest of it is the cosine.
_EDIT_SHARE = 0.8
# Edit distance takes the square of the length, and tells little about long texts.
_LONGEST_EDITED = 1000


def match(
    left: Any,
    right: Any,
    on: Any = None,
    k: int = 1,
    threshold: float = 0.5,
    *,
    right_on: Any = None,
    by: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """Return the left rows in order, each with the columns of its best right row and a ``score``.

    It is made for names. Character n-grams find a few candidates, and edit distance ranks them.
    A row with no match stays, with nulls. A right column whose name is taken gets ``_right``.

    Parameters
    ----------
    left, right : pandas or polars frame, pyarrow table, dict of columns, or list of texts
        The result is a frame of the kind of ``left``, or else a pyarrow table. A list is a column
        named ``text``. If ``right`` is one, ``right_row`` gives the position in it.
    on : column name, or list of them
        What to compare. It is needed for a table of several columns.
    k : int, default=1
        The most matches for a left row, which is repeated for each, best first.
    threshold : float, default=0.5
        The lowest score to keep. Scores are from 0 to 1.
    right_on : column name, or list of them, default=None
        The right table's names for ``on``, if they differ.
    by : column name, or list of them, default=None
        Columns that must agree exactly. A null agrees with nothing.
    n_jobs : int, default=None

    Examples
    --------
    >>> found = match(["Reykjavic", "Oslo"], ["São Paulo", "Reykjavík"])
    >>> found["text_right"].to_pylist(), found["right_row"].to_pylist()
    (['Reykjavík', None], [1, None])
    """
    ours, theirs = as_frame(left, "left"), as_frame(right, "right")
    if not isinstance(k, Integral) or k < 1:
        raise ValueError(f"k must be an integer of at least 1, not {k!r}.")
    if not 0 <= (lowest := 0.0 if threshold is None else checked_threshold(threshold)) <= 1:
        raise ValueError(f"threshold must be from 0 to 1, not {threshold!r}.")
    texts = ours.texts(on), theirs.texts(on if right_on is None else right_on)
    blocks = _blocks(ours, theirs, keys) if (keys := listed_names(by)) else None
    rows, matched, scores = _best_pairs(*texts, blocks, checked_k(k, lowest) or 1, lowest, n_jobs)

    added = [(name, column, matched) for name, column in theirs.columns.items() if name not in keys]
    added += [("right_row", np.arange(len(texts[1])), matched)] if theirs.is_list else []
    for name in getattr(right.index, "names", ()) if theirs.kind == "pandas" else ():
        if name is not None:
            added.append((name, right.index.get_level_values(name).to_series(), matched))
    is_matched = np.where(matched < 0, -1, np.arange(len(rows)))
    # The score keeps its name even if the right table has such a column.
    name = "score" if "score" not in ours.columns else "score_match"
    added = [(f"{n}_right" if n == name else n, column, at) for n, column, at in added]
    return extended(ours, rows, [*added, (name, scores, is_matched)], "_right")


def _blocks(left: Frame, right: Frame, names: list[Any]) -> Integers:
    """A number for each row of both tables, which is equal where all the named columns are."""
    columns = [[*left.cells(name), *right.cells(name)] for name in names]
    keys = list(zip(*(map(plain_value, cells) for cells in columns), strict=True))
    try:
        _, numbers = numbered([row if None in key else key for row, key in enumerate(keys)])
    except TypeError:
        raise ValueError(f"The columns {names} must have one plain value in each row.") from None
    count = len(left.column(names[0]))
    if 0 < count < len(numbers) and not np.isin(numbers[:count], numbers[count:]).any():
        examples = f"{keys[0]} on the left, and {keys[count]} on the right"
        warnings.warn(
            f"No two rows agree on {names}, which has values such as {examples}.", stacklevel=3
        )
    return numbers.astype(np.int64)


def _best_pairs(
    left: Any, right: Any, blocks: Integers | None, k: int, threshold: float, n_jobs: Any
) -> tuple[Integers, Integers, NDArray[np.float64]]:
    """Left rows, their right rows and the scores. A left row with no match has the right row -1."""
    given = stacked_texts([left, right]).combine_chunks()
    texts, codes = _folded(given), np.asarray(given.dictionary_encode().indices, np.int64)
    codes = codes if blocks is None else blocks * len(codes) + codes
    # Further copies of a right row could not be chosen, and would crowd out other candidates.
    eligible = len(left) + np.flatnonzero(_copy_numbers(codes[len(left) :]) < k)
    most = max(2 * k, _FEWEST_CANDIDATES)
    ours, theirs, cosines = _candidates(texts, len(left), eligible, blocks, most, n_jobs)
    pairs = [_strings_at(texts, rows) for rows in (ours, theirs)]
    edits = process.cpdist(
        *pairs, scorer=OSA.normalized_similarity, dtype=np.float64, workers=thread_count(n_jobs)
    )
    # The second term serves words in another order, which only the cosine sees through.
    scores = np.maximum(_EDIT_SHARE * edits + (1 - _EDIT_SHARE) * cosines, 0.9 * cosines**4).round(
        6
    )

    order = np.lexsort((codes[ours] != codes[theirs], -scores, ours))
    ranks = np.arange(len(order)) - np.searchsorted(ours, ours)
    order = order[(ranks < k) & (scores[order] >= threshold)]
    unmatched = np.flatnonzero(np.bincount(ours[order], minlength=len(left)) == 0)
    rows = np.append(ours[order], unmatched)
    places, gaps = np.argsort(rows, kind="stable"), np.full(len(unmatched), -1)
    return (
        rows[places],
        np.append(theirs[order] - len(left), gaps)[places],
        np.append(scores[order], gaps)[places],
    )


def _folded(texts: Any) -> Any:
    """Lowercase, without accents, and with one space for each run of punctuation and spaces."""
    is_unusual = pc.invert(pc.string_is_ascii(texts))
    bare = pc.replace_substring_regex(
        pc.utf8_normalize(texts.filter(is_unusual), "NFKD"), r"[\x{300}-\x{36f}]", ""
    )
    texts = pc.utf8_lower(pc.replace_with_mask(texts, is_unusual, bare))
    return pc.utf8_trim_whitespace(
        pc.replace_substring_regex(texts, r"[\p{P}\s]{2,}|[\p{P}\t\r\n]", " ")
    )


def _copy_numbers(codes: Integers) -> Integers:
    """For each code, how many equal ones come before it."""
    order, numbers = np.argsort(codes, kind="stable"), np.empty_like(codes)
    numbers[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return numbers


def _candidates(
    texts: Any, count: int, eligible: Integers, blocks: Integers | None, most: int, n_jobs: Any
) -> tuple[Integers, Integers, Any]:
    """Pairs of a row among the first ``count`` and an ``eligible`` one, with their cosines."""
    options = {"strip_accents": "unicode", "dtype": np.float32, "n_jobs": n_jobs}
    rows = fitted_rows(TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), **options), texts)
    if rows is None:
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    if blocks is not None:
        # Each block gets columns of its own, so rows of different blocks share no term.
        cells = np.repeat(blocks, np.diff(rows.indptr)) * rows.shape[1] + rows.indices
        used, columns = np.unique(cells, return_inverse=True)
        rows = sp.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(used)))
    found = top_k(rows[:count], rows[eligible], most, n_jobs=n_jobs).tocoo()
    return found.row.astype(np.int64), eligible[found.col], found.data.astype(np.float64)


def _strings_at(texts: Any, rows: Integers) -> list[str]:
    used, places = np.unique(rows, return_inverse=True)
    strings = pc.utf8_slice_codeunits(texts.take(used), 0, _LONGEST_EDITED)
    return np.asarray(strings.to_numpy(zero_copy_only=False), object)[places].tolist()
