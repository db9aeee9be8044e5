"""Joining two tables by the likeness of their texts."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fastbow.analysis.frames import as_frame, extended, listed_names, stacked_texts
from fastbow.core.threads import thread_count
from fastbow.core.types import Floats, Integers
from fastbow.similarity.deduplication import fitted_rows
from fastbow.similarity.pairwise import checked_limits, top_k
from fastbow.similarity.records import plain_value
from fastbow.sklearn_compat.labels import numbered
from fastbow.vectorizers.tfidf import TfidfVectorizer

#: For each column that must agree, its cells in the left table and then in the right one.
Keys = Mapping[Hashable, Sequence[object]]

_FEWEST_CANDIDATES = 10
# A score is this share of the edit similarity, and the rest of it is the cosine.
_EDIT_SHARE = 0.8
# Edit distance takes the square of the length, and tells little about long texts.
_LONGEST_EDITED = 1000


def match(
    left: object,
    right: object,
    on: Hashable | Sequence[Hashable] = None,
    k: int = 1,
    threshold: float = 0.5,
    *,
    right_on: Hashable | Sequence[Hashable] = None,
    by: Hashable | Sequence[Hashable] = None,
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
    texts = ours.texts(on), theirs.texts(on if right_on is None else right_on)
    keys = {name: [*ours.cells(name), *theirs.cells(name)] for name in listed_names(by)}
    rows, matched, scores = best_pairs(*texts, keys, k, threshold, n_jobs)

    added = [(name, column, matched) for name, column in theirs.columns.items() if name not in keys]
    added += [("right_row", np.arange(len(texts[1])), matched)] if theirs.is_list else []
    if theirs.kind == "pandas":
        index = next(iter(theirs.columns.values())).index
        levels = (name for name in index.names if name is not None)
        added += [(name, index.get_level_values(name).to_series(), matched) for name in levels]
    is_matched = np.where(matched < 0, -1, np.arange(len(rows)))
    # The score keeps its name even if the right table has such a column.
    name = "score" if "score" not in ours.columns else "score_match"
    added = [(f"{n}_right" if n == name else n, column, at) for n, column, at in added]
    return extended(ours, rows, [*added, (name, scores, is_matched)], "_right")


def best_pairs(
    left: pa.Array, right: pa.Array, keys: Keys, k: int, threshold: float, n_jobs: int | None = None
) -> tuple[Integers, Integers, Floats]:
    """Left rows, their right rows and the scores. A left row with no match has the right row -1."""
    most, lowest = checked_limits(k, 0 if threshold is None else threshold)
    if most is None:
        raise ValueError("k must be an integer of at least 1, not None.")
    if not 0 <= lowest <= 1:
        raise ValueError(f"threshold must be from 0 to 1, not {threshold!r}.")
    blocks = _blocks(keys, len(left)) if keys else None
    given = stacked_texts([left, right]).combine_chunks()
    texts, codes = _folded(given), np.asarray(given.dictionary_encode().indices, np.int64)
    codes = codes if blocks is None else blocks * len(codes) + codes
    # Further copies of a right row could not be chosen, and would crowd out other candidates.
    eligible = len(left) + np.flatnonzero(_copy_numbers(codes[len(left) :]) < most)
    wanted = max(2 * most, _FEWEST_CANDIDATES)
    ours, theirs, cosines = _candidates(texts, len(left), eligible, blocks, wanted, n_jobs)
    pairs = [_strings_at(texts, rows) for rows in (ours, theirs)]
    edits = process.cpdist(
        *pairs, scorer=OSA.normalized_similarity, dtype=np.float64, workers=thread_count(n_jobs)
    )
    # Only the cosine recognises words in another order, so a high one may decide alone.
    blend = _EDIT_SHARE * edits + (1 - _EDIT_SHARE) * cosines
    scores = np.maximum(blend, 0.9 * cosines**4).round(6)

    order = np.lexsort((codes[ours] != codes[theirs], -scores, ours))
    ranks = np.arange(len(order)) - np.searchsorted(ours, ours)
    order = order[(ranks < most) & (scores[order] >= lowest)]
    unmatched = np.flatnonzero(np.bincount(ours[order], minlength=len(left)) == 0)
    rows = np.append(ours[order], unmatched)
    places, gaps = np.argsort(rows, kind="stable"), np.full(len(unmatched), -1)
    matched = np.append(theirs[order] - len(left), gaps)
    return rows[places], matched[places], np.append(scores[order], gaps)[places]


def _blocks(keys: Keys, left_rows: int) -> Integers:
    """A number for each row of both tables, which is equal where all the keys are."""
    names = list(keys)
    rows = list(zip(*(map(plain_value, cells) for cells in keys.values()), strict=True))
    try:
        _, numbers = numbered([at if None in row else row for at, row in enumerate(rows)])
    except TypeError:
        raise ValueError(f"The columns {names} must have one plain value in each row.") from None
    if 0 < left_rows < len(rows) and not np.isin(numbers[:left_rows], numbers[left_rows:]).any():
        examples = f"such as {rows[0]} on the left, and {rows[left_rows]} on the right"
        warnings.warn(f"No two rows agree on {names}, which has values {examples}.", stacklevel=4)
    return numbers.astype(np.int64)


def _folded(texts: pa.Array) -> pa.Array:
    """Lowercase, without accents, and with one space for each run of punctuation and spaces."""
    is_unusual = pc.invert(pc.string_is_ascii(texts))
    decomposed = pc.utf8_normalize(texts.filter(is_unusual), "NFKD")
    bare = pc.replace_substring_regex(decomposed, r"[\x{300}-\x{36f}]", "")
    texts = pc.utf8_lower(pc.replace_with_mask(texts, is_unusual, bare))
    spaced = pc.replace_substring_regex(texts, r"[\p{P}\s]{2,}|[\p{P}\t\r\n]", " ")
    return pc.utf8_trim_whitespace(spaced)


def _copy_numbers(codes: Integers) -> Integers:
    """For each code, how many equal ones come before it."""
    order, numbers = np.argsort(codes, kind="stable"), np.empty_like(codes)
    numbers[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return numbers


def _candidates(
    texts: pa.Array,
    count: int,
    eligible: Integers,
    blocks: Integers | None,
    most: int,
    n_jobs: int | None,
) -> tuple[Integers, Integers, Floats]:
    """Pairs of a row among the first ``count`` and an ``eligible`` one, with their cosines."""
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32, n_jobs=n_jobs)
    rows = fitted_rows(grams.set_params(strip_accents="unicode"), texts)
    if rows is None:
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    if blocks is not None:
        # Each block gets columns of its own, so rows of different blocks share no term.
        cells = np.repeat(blocks, np.diff(rows.indptr)) * rows.shape[1] + rows.indices
        used, columns = np.unique(cells, return_inverse=True)
        rows = sp.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(used)))
    found = top_k(rows[:count], rows[eligible], most, n_jobs=n_jobs).tocoo()
    return found.row.astype(np.int64), eligible[found.col], found.data.astype(np.float64)


def _strings_at(texts: pa.Array, rows: Integers) -> list[str]:
    used, places = np.unique(rows, return_inverse=True)
    strings = pc.utf8_slice_codeunits(texts.take(used), 0, _LONGEST_EDITED)
    return np.asarray(strings.to_numpy(zero_copy_only=False), object)[places].tolist()
