"""Term counts in hashed columns, with no vocabulary."""

from collections.abc import Callable, Hashable, Iterable
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.feature_extraction import text

from fastbow.analysis.containers import refuse_string
from fastbow.analysis.patterns import DEFAULT_PATTERN
from fastbow.core.types import Csr, Documents
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.options import adds_options, store_parameters
from fastbow.vectorizers.analysis import ADDED_VALUES, AnalysisMixin, check_analysis
from fastbow.vectorizers.parameters import hashed_features, hashed_rows
from fastbow.vectorizers.plan import OPTIONS

_WIDEST = internals.Interval(Integral, 1, 2**31 - 1, closed="both")


@adds_options(text.HashingVectorizer, OPTIONS, n_features=[_WIDEST], **ADDED_VALUES)
class HashingVectorizer(AnalysisMixin, text.HashingVectorizer, auto_wrap_output_keys=None):
    """Turn documents into a sparse matrix whose columns are the hashes of terms.

    It has every parameter and method of
    :class:`sklearn.feature_extraction.text.HashingVectorizer`, and those that
    :class:`CountVectorizer` adds.

    Examples
    --------
    >>> HashingVectorizer(n_features=4, norm=None).transform(["foo foo"]).toarray().tolist()
    [[-2.0, 0.0, 0.0, 0.0]]
    """

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: str | Callable[[str], str] | None = None,
        lowercase: bool = True,
        preprocessor: Callable[..., object] | None = None,
        tokenizer: str | Callable[..., Iterable[Hashable]] | None = None,
        stop_words: str | list[str] | None = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: str | Callable[..., Iterable[Hashable]] = "word",
        n_features: int = 2**20,
        binary: bool = False,
        norm: str | None = "l2",
        alternate_sign: bool = True,
        dtype: DTypeLike = np.float64,
        **options: object,
    ) -> None:
        store_parameters(locals(), OPTIONS)

    @internals.checks_parameters
    def fit(self, X: Documents, y: object = None) -> Self:
        """Check the parameters. There is nothing to learn, and ``X`` is not read."""
        refuse_string(X)
        check_analysis(self)
        return self

    def transform(self, X: Documents) -> Csr:
        """Hash and count the terms of each document."""
        if (features := hashed_features(self)) is None:
            return super().transform(X)
        return hashed_rows(features, X)
