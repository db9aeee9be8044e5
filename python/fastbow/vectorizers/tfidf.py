"""Tf-idf weights, from counts or straight from text."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbow import _sklearn
from fastbow.engine.containers import refuse_string
from fastbow.engine.counting import Counts, is_float
from fastbow.engine.matrices import check_structure, document_frequencies
from fastbow.engine.threads import thread_count
from fastbow.engine.weights import Weights, inverse_frequencies, tfidf_weights, weighted
from fastbow.vectorizers.analysis import DEFAULT_PATTERN, EXTRA_PARAMETERS
from fastbow.vectorizers.count import CountVectorizer


@_sklearn.accepts(text.TfidfTransformer, n_jobs=_sklearn.N_JOBS)
class TfidfTransformer(text.TfidfTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Weight a matrix of counts by tf-idf.

    It has every parameter, method and attribute of
    :class:`sklearn.feature_extraction.text.TfidfTransformer`, and ``n_jobs``.

    Examples
    --------
    >>> TfidfTransformer().fit_transform([[3, 0], [1, 1]]).toarray().round(3).tolist()
    [[1.0, 0.0], [0.58, 0.815]]
    """

    n_jobs: int | None = None

    def __init__(
        self,
        *,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            norm=norm, use_idf=use_idf, smooth_idf=smooth_idf, sublinear_tf=sublinear_tf
        )
        self.n_jobs = n_jobs

    @_sklearn.checks_parameters
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's idf."""
        with _sklearn.all_or_nothing(self):
            check_structure(X)
            X = validate_data(self, X, accept_sparse=("csr", "csc"))
            frequencies = document_frequencies(X) if sp.issparse(X) else np.count_nonzero(X, axis=0)
            self._learn_idf(frequencies, X.shape[0], X.dtype)
        return self

    def transform(self, X: Any, copy: bool = True) -> Any:
        """Return the weighted matrix; with ``copy=False``, in the memory of ``X`` if it can."""
        check_is_fitted(self)
        check_structure(X)
        floats = [np.float64, np.float32]
        X = validate_data(self, X, accept_sparse="csr", dtype=floats, copy=copy, reset=False)
        container = _sklearn.sparse_container()
        X = X if isinstance(X, container) else container(X)
        return weighted(X, _weights(self, X.dtype), thread_count(self.n_jobs))

    def _learn_idf(self, frequencies: NDArray[np.int64], documents: int, dtype: Any) -> None:
        self.n_features_in_ = len(frequencies)
        if self.use_idf:
            dtype = dtype if is_float(dtype) else np.float64
            self.idf_ = inverse_frequencies(frequencies, documents, self.smooth_idf, dtype)


def _weights(transformer: Any, dtype: Any) -> Weights:
    idf = getattr(transformer, "idf_", None)
    return tfidf_weights(dtype, transformer.sublinear_tf, idf, transformer.norm)


@_sklearn.accepts(text.TfidfVectorizer, **EXTRA_PARAMETERS)
class TfidfVectorizer(CountVectorizer, text.TfidfVectorizer):
    """Turn documents into a sparse matrix of tf-idf weights.

    It has every parameter, method and attribute of
    :class:`sklearn.feature_extraction.text.TfidfVectorizer`, and those that
    :class:`CountVectorizer` adds.

    Examples
    --------
    >>> vectorizer = TfidfVectorizer().fit(["red kite", "red fox"])
    >>> vectorizer.transform(["a red kite"]).toarray().round(3).tolist()
    [[0.0, 0.815, 0.58]]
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
        tokenizer: Callable[[Any], Any] | None = None,
        stop_words: str | list[str] | None = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: str | Callable[[Any], Any] = "word",
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Iterable[Any] | None = None,
        binary: bool = False,
        dtype: Any = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        n_jobs: int | None = None,
        progress: bool = False,
        missing: str = "error",
    ) -> None:
        _sklearn.store_parameters(locals())

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary and the idf, without building a matrix."""
        with _sklearn.all_or_nothing(self):
            if _sklearn.COUNTING_HOOKS.overridden(self):
                return text.TfidfVectorizer.fit(self, raw_documents)
            self._learn_weights(raw_documents, keeps_rows=False)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary and the idf, and return the weights."""
        with _sklearn.all_or_nothing(self):
            if _sklearn.COUNTING_HOOKS.overridden(self):
                return text.TfidfVectorizer.fit_transform(self, raw_documents)
            return self._weighted_matrix(self._learn_weights(raw_documents, keeps_rows=True))

    def transform(self, raw_documents: Any) -> Any:
        """Weight the known terms of each document."""
        if _sklearn.COUNTING_HOOKS.overridden(self):
            return text.TfidfVectorizer.transform(self, raw_documents)
        refuse_string(raw_documents)
        if _sklearn.transformer_of(self) is None:
            raise NotFittedError("The TF-IDF vectorizer is not fitted")
        return self._weighted_matrix(self._count_known_terms(raw_documents))

    def _learn_weights(self, documents: Any, *, keeps_rows: bool) -> Counts:
        _sklearn.warn_of_tfidf_dtype(self)
        counts = self._learn_terms(documents, keeps_rows=keeps_rows)
        _require_documents(counts)
        # The weighting parameters are frozen here, as in scikit-learn.
        transformer = TfidfTransformer(
            norm=self.norm,
            use_idf=self.use_idf,
            smooth_idf=self.smooth_idf,
            sublinear_tf=self.sublinear_tf,
            n_jobs=self.n_jobs,
        )
        assert counts.frequencies is not None
        transformer._learn_idf(counts.frequencies, counts.documents, self.dtype)
        counts.frequencies = None
        _sklearn.set_transformer(self, transformer)
        return counts

    def _weighted_matrix(self, counts: Counts) -> Any:
        _require_documents(counts)
        transformer = _sklearn.transformer_of(self)
        if type(transformer) not in (TfidfTransformer, text.TfidfTransformer):
            return transformer.transform(self._count_matrix(counts), copy=False)
        fitted_width = getattr(transformer, "n_features_in_", counts.width)
        if counts.width != fitted_width:
            raise ValueError(
                f"vocabulary_ has {counts.width} terms, "
                f"but the weights were fitted for {fitted_width} features."
            )
        dtype = self.dtype if is_float(self.dtype) else np.float64
        is_binary = bool(self.binary) or np.dtype(self.dtype).kind == "b"
        weights = _weights(transformer, dtype)
        return counts.matrix(_sklearn.sparse_container(), dtype, is_binary, weights)


def _require_documents(counts: Counts) -> None:
    if not counts.documents:
        raise ValueError("Found 0 documents, while a minimum of 1 is required by TfidfVectorizer.")
