"""Term counts in hashed columns, with no vocabulary."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.feature_extraction import text

from fastbow.analysis.containers import refuse_string
from fastbow.analysis.patterns import DEFAULT_PATTERN
from fastbow.core.types import Csr, Documents
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container
from fastbow.sklearn_compat.options import adds_options, store_parameters
from fastbow.text_model.features import FittedFeatures, Hashing
from fastbow.text_model.weighting import Weighting, check_dtype
from fastbow.vectorizers.analysis import (
    ADDED_VALUES,
    HASHING_HOOKS,
    AnalysisMixin,
    check_analysis,
    document_reader,
)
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


def hashed_rows(features: FittedFeatures, documents: Documents) -> Csr:
    if not (matrix := features.rows(documents, sparse_container())).shape[0]:
        raise ValueError("Cannot vectorize empty sequence: there are no documents.")
    return matrix


def hashed_features(vectorizer: text.HashingVectorizer) -> FittedFeatures | None:
    """None if only scikit-learn's ``transform`` can follow its parameters."""
    width, norm = vectorizer.n_features, vectorizer.norm
    if HASHING_HOOKS.overridden(vectorizer) or norm not in ("l1", "l2", None):
        return None
    internals.method(vectorizer, "_validate_ngram_range")()
    check_dtype(dtype := np.dtype(vectorizer.dtype))
    if not 1 <= width < 2**31:
        raise ValueError(f"n_features must be from 1 to 2**31 - 1, not {width}.")
    reader = document_reader(vectorizer)
    columns = Hashing(int(width), bool(vectorizer.alternate_sign))
    if callable(vectorizer.analyzer) and reader.reads_tokens:
        analyze = vectorizer.decode if reader.iterates_anything else vectorizer.build_analyzer()
        reader = replace(reader, prepare=_refusing_strings(analyze), reads_objects=True)
    return FittedFeatures(reader, columns, dtype, bool(vectorizer.binary), norm and Weighting(norm))


def _refusing_strings(analyze: Callable[[object], object]) -> Callable[[object], object]:
    def terms_of(document: object) -> object:
        if isinstance(terms := analyze(document), str):
            raise ValueError("Samples can not be a single string: analyzer must return terms.")
        return terms

    return terms_of
