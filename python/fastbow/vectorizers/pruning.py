"""Choosing which terms a fit keeps, and saying why when it can keep none."""

from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.engine.counting import Census
from fastbow.engine.sums import TermSums
from fastbow.vectorizers.analysis import DEFAULT_PATTERN


def needs_totals(vectorizer: Any) -> bool:
    if vectorizer.max_features is None:
        return False
    return not (vectorizer.binary or np.dtype(vectorizer.dtype).kind == "b")


def kept_terms(vectorizer: Any, census: Census | TermSums) -> NDArray[np.intp] | None:
    """The positions of the kept terms in column order, or None if that is all of them."""
    frequencies, documents = census.frequencies, census.documents
    if not len(frequencies):
        raise ValueError(f"empty vocabulary; {_why_empty(vectorizer, census)}")
    fewest, most = (
        int(limit) if isinstance(limit, Integral) else limit * documents
        for limit in (vectorizer.min_df, vectorizer.max_df)
    )
    limits = (
        f"Of {documents:,} documents, a term must be in at least {float(fewest):,g} "
        f"(min_df={vectorizer.min_df}) and at most {float(most):,g} (max_df={vectorizer.max_df})."
    )
    if most < fewest:
        raise ValueError(f"max_df corresponds to < documents than min_df. {limits}")

    kept = census.python_order() if isinstance(census, Census) else None
    if fewest > 1 or most < documents:
        passes = (frequencies >= fewest) & (frequencies <= most)
        kept = np.flatnonzero(passes) if kept is None else kept[passes[kept]]
        if not len(kept):
            raise ValueError(
                "After pruning, no terms remain. Try a lower min_df or a higher max_df. "
                f"{limits} The terms are in {frequencies.min():,} to {frequencies.max():,}."
            )
    limit = vectorizer.max_features
    if limit is not None and limit < len(frequencies if kept is None else kept):
        kept = np.arange(len(frequencies)) if kept is None else kept
        totals = (
            census.totals if census.totals is not None and needs_totals(vectorizer) else frequencies
        )[kept]
        # Ties fall as NumPy's unstable sort leaves them, which depends on the dtype.
        totals = totals.astype(sp.csr_array((1, 1), dtype=vectorizer.dtype).sum(axis=0).dtype)
        kept = kept[np.sort((-totals).argsort()[:limit])]
    is_all = kept is not None and np.array_equal(kept, np.arange(len(frequencies)))
    return None if is_all else kept


def _why_empty(vectorizer: Any, census: Census | TermSums) -> str:
    if not census.documents:
        return "there are no documents (a generator can be read only once)"
    if census.tokens_kept:
        return f"no document is long enough for ngram_range={vectorizer.ngram_range}"
    if census.tokens_found:
        return "perhaps the documents only contain stop words: every token found was one"
    if vectorizer.analyzer != "word" or vectorizer.tokenizer is not None:
        return "the analyzer found no term in any document"
    cause = f"nothing in the documents matches token_pattern=r'{vectorizer.token_pattern}'"
    if vectorizer.token_pattern == DEFAULT_PATTERN:
        cause += r", which needs two characters in a word. To keep one, use r'(?u)\b\w+\b'"
    return cause
