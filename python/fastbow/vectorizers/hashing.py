"""Term counts in hashed columns, with no vocabulary."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction import text

from fastbow import _sklearn
from fastbow.engine import counting
from fastbow.engine.containers import refuse_string
from fastbow.engine.weights import Weights, weighted
from fastbow.estimators import Hooks, sparse_container, store_parameters
from fastbow.vectorizers.analysis import DEFAULT_PATTERN, EXTRA_PARAMETERS, Analysis

_WIDEST = _sklearn.Interval(Integral, 1, 2**31 - 1, closed="both")


@_sklearn.accepts(text.HashingVectorizer, n_features=[_WIDEST], **EXTRA_PARAMETERS)
class HashingVectorizer(Analysis, text.HashingVectorizer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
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
        preprocessor: Callable[[Any], Any] | None = None,
        tokenizer: str | Callable[[Any], Any] | None = None,
        stop_words: str | list[str] | None = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: str | Callable[[Any], Any] = "word",
        n_features: int = 2**20,
        binary: bool = False,
        norm: str | None = "l2",
        alternate_sign: bool = True,
        dtype: Any = np.float64,
        negation: Any = False,
        stemmer: str | None = None,
        lemmatizer: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
        missing: str = "error",
    ) -> None:
        store_parameters(locals())

    @_sklearn.checks_parameters
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters. There is nothing to learn, and ``X`` is not read."""
        refuse_string(X)
        self._check_analysis()
        return self

    def transform(self, X: Any) -> Any:
        """Hash and count the terms of each document."""
        if _sklearn.HASHING_HOOKS.overridden(self) or self.norm not in ("l1", "l2", None):
            return super().transform(X)
        _sklearn.check_ngram_range(self)
        counting.check_dtype(self.dtype)
        if not 1 <= self.n_features < 2**31:
            raise ValueError(f"n_features must be from 1 to 2**31 - 1, not {self.n_features}.")
        plan = self._reading_plan()
        if callable(self.analyzer):
            plan = replace(plan, prepare=_refusing_strings(self.build_analyzer()))
        counts = counting.hash_terms(plan, X, self.n_features, bool(self.alternate_sign))
        if not counts.documents:
            raise ValueError("Cannot vectorize empty sequence: there are no documents.")

        container, is_binary = sparse_container(), bool(self.binary)
        if counting.is_float(self.dtype):
            return counts.matrix(container, self.dtype, is_binary, Weights(norm=self.norm))
        matrix = counts.matrix(container, self.dtype, is_binary)
        if self.norm is None:
            return matrix
        matrix.data = matrix.data.astype(np.float64)
        return weighted(matrix, Weights(norm=self.norm), counts.threads)

    def _recipe(self) -> counting.Recipe | None:
        """How the core alone can make what ``transform`` does, if it can."""
        is_overridden = _TRANSFORM.overridden(self) or _sklearn.HASHING_HOOKS.overridden(self)
        if is_overridden or callable(self.analyzer) or not counting.is_float(self.dtype):
            return None
        signed, weights = bool(self.alternate_sign), Weights(norm=self.norm)
        is_single = np.dtype(self.dtype) == np.float32
        columns = counting.Columns(
            None, self.n_features, signed, bool(self.binary), weights, is_single
        )
        return counting.Recipe(self._reading_plan(), columns)


_TRANSFORM = Hooks(HashingVectorizer, "transform")


def _refusing_strings(analyze: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def terms_of(document: Any) -> Any:
        if isinstance(terms := analyze(document), str):
            raise ValueError("Samples can not be a single string: analyzer must return terms.")
        return terms

    return terms_of
