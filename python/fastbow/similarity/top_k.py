"""The best matches of each row of a matrix."""

from numbers import Integral
from typing import Any

import numpy as np

from fastbow.core import search
from fastbow.core.csr import from_parts
from fastbow.core.threads import thread_count
from fastbow.similarity.inputs import checked_k, checked_threshold, float_rows
from fastbow.sklearn_compat.conventions import sparse_container


def top_k(
    A: Any,
    B: Any = None,
    k: int | None = 10,
    *,
    threshold: float | None = None,
    metric: str = "cosine",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """Find, exactly, the rows of ``B`` that are most like each row of ``A``.

    Parameters
    ----------
    A, B : sparse matrices of the same width
        Without ``B``, ``A`` is joined with itself, and no row matches its own index.
    k : int or None, default=10
        The most matches to keep for a row. Ties go to the lower index. ``None`` keeps every
        match that reaches ``threshold``.
    threshold : float, default=None
        The lowest score to keep. So that rounding loses no pair, a score may fall short by a
        share of 1e-12 (float32: 1e-6), or by one epsilon for each term of a longer row.
    metric : {"cosine", "dot"}, default="cosine"
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    CSR matrix of shape (rows of A, rows of B)
        The kept scores, none of them zero, with each row sorted by column. It is float32 if
        both inputs are, and otherwise float64.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> top_k(csr_array([[3, 4], [0, 2], [1, 0]]), k=1).toarray().tolist()
    [[0.0, 0.8, 0.0], [0.8, 0.0, 0.0], [0.6, 0.0, 0.0]]
    """
    if metric not in ("cosine", "dot"):
        raise ValueError(f'metric must be "cosine" or "dot", not {metric!r}.')
    if isinstance(B, Integral):
        raise ValueError(
            f"The second argument is the matrix B. For a number of matches, pass k={B}."
        )
    k, threads = checked_k(k, threshold), thread_count(n_jobs)
    left = float_rows(A, "A")
    right = left if B is None or B is A else float_rows(B, "B")
    if left.shape[1] != right.shape[1]:
        raise ValueError(
            f"A has {left.shape[1]} columns and B has {right.shape[1]}. "
            "Both must come from the same fitted vectorizer."
        )
    if left.dtype != right.dtype:
        left, right = (side.astype(np.float64, copy=False) for side in (left, right))
    threshold = checked_threshold(threshold)
    parts = search.pair(left, right, metric, threads).best_matches(
        most=k, threshold=threshold, is_self_join=B is None, progress=progress
    )
    return from_parts(parts, right.shape[0], sparse_container())
