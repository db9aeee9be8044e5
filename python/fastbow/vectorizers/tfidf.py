"""Tf-idf weights, from counts or straight from text."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbow import _sklearn
from fastbow.engine.containers import refuse_string
from fastbow.engine.counting import Counts, Recipe, is_float
from fastbow.engine.matrices import check_structure, document_frequencies, stored_values
from fastbow.engine.sums import TermSums
from fastbow.engine.threads import thread_count
from fastbow.engine.weights import (
    BINARY_TF,
    Tf,
    Weights,
    bm25_tf,
    checked_idf,
    inverse_frequencies,
    log_tf,
    weighted,
)
from fastbow.estimators import Hooks, all_or_nothing, sparse_container, store_parameters
from fastbow.settling import cannot_go_on
from fastbow.vectorizers.analysis import DEFAULT_PATTERN, EXTRA_PARAMETERS, PLAN_HOOKS
from fastbow.vectorizers.count import CountVectorizer

_SCHEMES = {
    "tf_scheme": [_sklearn.StrOptions({"raw", "binary", "log", "log1p", "bm25"}), None],
    "idf_scheme": [_sklearn.StrOptions({"none", "textbook", "smooth", "bm25"}), None],
    "log_base": [_sklearn.Interval(Real, 1, None, closed="neither"), None],
    "k1": [_sklearn.Interval(Real, 0, None, closed="left")],
    "b": [_sklearn.Interval(Real, 0, 1, closed="both")],
}
_FROZEN_AT_FIT = ("norm", "use_idf", "smooth_idf", "sublinear_tf", "n_jobs", *_SCHEMES)


class _Schemes:
    """Defaults, for subclasses whose constructors set only scikit-learn's parameters."""

    tf_scheme: str | None = None
    idf_scheme: str | None = None
    log_base: float | None = None
    k1 = 1.2
    b = 0.75


@_sklearn.accepts(text.TfidfTransformer, n_jobs=_sklearn.N_JOBS, **_SCHEMES)
class TfidfTransformer(_Schemes, text.TfidfTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Weight a matrix of counts by tf-idf.

    It has every parameter, method and attribute of
    :class:`sklearn.feature_extraction.text.TfidfTransformer`, and these besides.

    Parameters
    ----------
    tf_scheme : {"raw", "binary", "log", "log1p", "bm25"}, default=None
        What a count becomes. ``None`` follows ``sublinear_tf``.
    idf_scheme : {"none", "textbook", "smooth", "bm25"}, default=None
        A term's weight. ``None`` follows ``use_idf`` and ``smooth_idf``.
    log_base : float, default=None
        The base of every logarithm. ``None`` is e.
    k1, b : float, default=1.2 and 0.75
        BM25's saturation of repeats, and how much it corrects for a document's length.
    n_jobs : int, default=None
        The most threads to use.

    Attributes
    ----------
    mean_length_ : float
        With ``tf_scheme="bm25"``, the mean of the rows' sums.

    Examples
    --------
    >>> TfidfTransformer().fit_transform([[3, 0], [1, 1]]).toarray().round(3).tolist()
    [[1.0, 0.0], [0.58, 0.815]]
    """

    n_jobs: int | None = None
    _sums: dict[str, Any] | None = None

    def __init__(
        self,
        *,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        tf_scheme: str | None = None,
        idf_scheme: str | None = None,
        log_base: float | None = None,
        k1: float = 1.2,
        b: float = 0.75,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's idf."""
        return self._learn(X, None)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch of rows, whose columns must mean what the earlier ones did.

        >>> TfidfTransformer().partial_fit([[3, 0]]).partial_fit([[1, 1]]).idf_.round(3).tolist()
        [1.0, 1.405]
        """
        if self._sums is None and hasattr(self, "idf_"):
            raise cannot_go_on("its idf_ was not learned from rows")
        return self._learn(X, self._sums and TermSums.from_state(self._sums))

    def transform(self, X: Any, copy: bool = True) -> Any:
        """Return the weighted matrix; with ``copy=False``, in the memory of ``X`` if it can."""
        check_is_fitted(self)
        check_structure(X)
        floats = [np.float64, np.float32]
        X = validate_data(self, X, accept_sparse="csr", dtype=floats, copy=copy, reset=False)
        if self.tf_scheme not in (None, "raw") and _values(X).min(initial=0) < 0:
            raise ValueError(
                f"tf_scheme={self.tf_scheme!r} needs counts, but X has negative values."
            )
        container = sparse_container(X)
        X = X if isinstance(X, container) else container(X)
        return weighted(X, _weights(self, X.dtype), thread_count(self.n_jobs))

    @_sklearn.checks_parameters
    def _learn(self, X: Any, earlier: Any) -> Self:
        with all_or_nothing(self):
            check_structure(X)
            # On a few rows, scikit-learn's checks take longer than the fit.
            if earlier or hasattr(self, "feature_names_in_") or not _is_finite_csr(X):
                X = validate_data(self, X, accept_sparse=("csr", "csc"), reset=not earlier)
            frequencies = document_frequencies(X) if sp.issparse(X) else np.count_nonzero(X, axis=0)
            occurrences: Any = float(_values(X).sum()) if self.tf_scheme == "bm25" else 0
            sums = TermSums(None, X.shape[0], frequencies, None, occurrences)
            sums = TermSums.merge([earlier, sums], 1) if earlier else sums
            self._learn_idf(sums, X.dtype)
            self._sums = sums.state()
        return self

    def _learn_idf(self, sums: TermSums, dtype: Any) -> None:
        frequencies, documents = sums.frequencies, sums.documents
        self.n_features_in_ = len(frequencies)
        if self.tf_scheme == "bm25":
            self.mean_length_ = sums.occurrences / documents
        if self.idf_scheme == "none":
            self.__dict__.pop("idf_", None)
        elif self.idf_scheme or self.use_idf:
            scheme = self.idf_scheme or ("smooth" if self.smooth_idf else "unsmoothed")
            dtype = dtype if is_float(dtype) else np.float64
            self.idf_ = inverse_frequencies(frequencies, documents, scheme, self.log_base, dtype)


def _is_finite_csr(matrix: Any) -> bool:
    return (
        type(matrix) in (sp.csr_matrix, sp.csr_array)
        and matrix.ndim == 2
        and 0 not in matrix.shape
        and matrix.dtype.kind in "if"
        and bool(np.isfinite(matrix.data).all())
    )


def _values(matrix: Any) -> Any:
    return stored_values(matrix) if sp.issparse(matrix) else matrix


def _weights(transformer: Any, dtype: Any) -> Weights:
    """``transformer`` may be scikit-learn's, which has no schemes."""
    scheme = getattr(transformer, "tf_scheme", None) or (transformer.sublinear_tf and "sublinear")
    if scheme == "bm25":
        tf: Tf | None = bm25_tf(transformer.k1, transformer.b, transformer.mean_length_)
    elif scheme in ("log", "log1p", "sublinear"):
        tf = log_tf(scheme, getattr(transformer, "log_base", None), np.dtype(dtype))
    else:
        tf = BINARY_TF if scheme == "binary" else None
    return Weights(tf, checked_idf(getattr(transformer, "idf_", None)), transformer.norm)


@_sklearn.accepts(text.TfidfVectorizer, **EXTRA_PARAMETERS, **_SCHEMES)
class TfidfVectorizer(_Schemes, _sklearn.SettledTransformer, CountVectorizer, text.TfidfVectorizer):
    """Turn documents into a sparse matrix of tf-idf weights.

    It has every parameter, method and attribute of
    :class:`sklearn.feature_extraction.text.TfidfVectorizer`, and those that
    :class:`CountVectorizer` and :class:`TfidfTransformer` add.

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
        tokenizer: str | Callable[[Any], Any] | None = None,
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
        tf_scheme: str | None = None,
        idf_scheme: str | None = None,
        log_base: float | None = None,
        k1: float = 1.2,
        b: float = 0.75,
        negation: Any = False,
        stemmer: str | None = None,
        lemmatizer: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
        missing: str = "error",
    ) -> None:
        store_parameters(locals())

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary and the idf, without building a matrix."""
        with all_or_nothing(self):
            if _sklearn.COUNTING_HOOKS.overridden(self):
                self._sums = ()
                return text.TfidfVectorizer.fit(self, raw_documents)
            self._learn_terms(raw_documents, keeps_rows=False)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary and the idf, and return the weights."""
        with all_or_nothing(self):
            if _sklearn.COUNTING_HOOKS.overridden(self):
                self._sums = ()
                return text.TfidfVectorizer.fit_transform(self, raw_documents)
            return self._weighted_matrix(self._learn_terms(raw_documents, keeps_rows=True))

    def transform(self, raw_documents: Any) -> Any:
        """Weight the known terms of each document."""
        if _sklearn.COUNTING_HOOKS.overridden(self):
            return text.TfidfVectorizer.transform(self, raw_documents)
        refuse_string(raw_documents)
        if _sklearn.transformer_of(self) is None:
            raise NotFittedError("The TF-IDF vectorizer is not fitted")
        return self._weighted_matrix(self._count_known_terms(raw_documents))

    def _needs_totals(self) -> bool:
        return self.tf_scheme == "bm25" or super()._needs_totals()

    def _learn_weights(self, sums: TermSums) -> None:
        _require_documents(sums.documents)
        if self.binary:
            sums = replace(sums, occurrences=int(sums.frequencies.sum()))
        transformer = TfidfTransformer(**{name: getattr(self, name) for name in _FROZEN_AT_FIT})
        transformer._learn_idf(sums, self.dtype)
        _sklearn.set_transformer(self, transformer)

    def _check_analysis(self) -> None:
        _sklearn.warn_of_tfidf_dtype(self)
        super()._check_analysis()

    def _recipe(self) -> Recipe | None:
        transformer = _sklearn.transformer_of(self)
        if type(transformer) is not TfidfTransformer or not is_float(self.dtype):
            return None
        recipe = super()._recipe()
        return recipe and recipe.weighted(_weights(transformer, self.dtype))

    def _weighted_matrix(self, counts: Counts) -> Any:
        _require_documents(counts.documents)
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
        return counts.matrix(sparse_container(), dtype, is_binary, weights)


TfidfVectorizer._transform_hooks = Hooks.of_all(
    Hooks(TfidfVectorizer, "transform"), _sklearn.COUNTING_HOOKS
)
TfidfVectorizer._recipe_hooks = Hooks.of_all(TfidfVectorizer._transform_hooks, PLAN_HOOKS)


def _require_documents(documents: int) -> None:
    if not documents:
        raise ValueError("Found 0 documents, while a minimum of 1 is required by TfidfVectorizer.")
