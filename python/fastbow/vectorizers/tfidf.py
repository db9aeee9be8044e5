"""Tf-idf weights, from counts or straight from text."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted

from fastbow.analysis.containers import refuse_string
from fastbow.analysis.patterns import DEFAULT_PATTERN
from fastbow.core import native
from fastbow.core.csr import (
    as_rows,
    document_frequencies,
    from_parts,
    is_float,
    stored_values,
)
from fastbow.core.threads import thread_count
from fastbow.core.types import Attributes, Csr, Documents, Floats, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import draft_of, sparse_container
from fastbow.sklearn_compat.fitted_state import FittedAttribute, cannot_resume, state_of
from fastbow.sklearn_compat.options import (
    HasOptions,
    adds_options,
    option,
    store_parameters,
)
from fastbow.sklearn_compat.rows import checked_rows
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.term_statistics import TermStatistics
from fastbow.vectorizers.analysis import ADDED_VALUES, COUNTING_HOOKS, document_reader
from fastbow.vectorizers.count import CountVectorizer, learn, vocabulary_of
from fastbow.vectorizers.parameters import (
    SCHEMES,
    WEIGHTING,
    learn_idf,
    require_documents,
    stock_transformer,
    weighted_values,
    weighting_of,
)
from fastbow.vectorizers.plan import OPTIONS

_OPTIONS = SCHEMES | OPTIONS


@adds_options(text.TfidfTransformer, SCHEMES)
class TfidfTransformer(HasOptions, text.TfidfTransformer, auto_wrap_output_keys=None):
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

    # The state of its `TermStatistics`.
    _sums: Attributes | None = None

    def __init__(
        self,
        *,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        **options: object,
    ) -> None:
        store_parameters(locals(), SCHEMES)

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn each column's idf."""
        return self._learn(X, None)

    def partial_fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn from one more batch of rows, whose columns must mean what the earlier ones did.

        >>> TfidfTransformer().partial_fit([[3, 0]]).partial_fit([[1, 1]]).idf_.round(3).tolist()
        [1.0, 1.405]
        """
        if self._sums is None and hasattr(self, "idf_"):
            raise cannot_resume("its idf_ was not learned from rows")
        return self._learn(X, TermStatistics.from_state(self._sums) if self._sums else None)

    def transform(self, X: MatrixLike, copy: bool = True) -> Csr:
        """Return the weighted matrix; with ``copy=False``, in the memory of ``X`` if it can."""
        check_is_fitted(self)
        container, threads = sparse_container(X), thread_count(option(self, "n_jobs"))
        X = _as_floats(checked_rows(self, X), threads, copy=copy)
        scheme = option(self, "tf_scheme")
        if scheme not in (None, "raw") and stored_values(X).min(initial=0) < 0:
            raise ValueError(f"tf_scheme={scheme!r} needs counts, but X has negative values.")
        X = X if isinstance(X, container) else container(X)
        # Under the switch, rows keep their order, as in scikit-learn.
        return weighting_of(self).apply(X, threads, not hasattr(self, "stands_in_for"))

    @internals.checks_parameters
    def _learn(self, X: Csr, earlier: TermStatistics | None) -> Self:
        with draft_of(self) as draft:
            X = checked_rows(draft, X, reset=not earlier)
            frequencies = document_frequencies(X) if sp.issparse(X) else np.count_nonzero(X, axis=0)
            is_bm25 = option(self, "tf_scheme") == "bm25"
            occurrences = float(stored_values(X).sum()) if is_bm25 else 0
            statistics = TermStatistics(None, X.shape[0], frequencies, None, occurrences)
            statistics = TermStatistics.merge([earlier, statistics]) if earlier else statistics
            learn_idf(draft, statistics, X.dtype)
            draft._sums = statistics.to_state()
        return self


def _as_floats(X: Csr, threads: int, *, copy: bool) -> Csr:
    """What ``astype`` would give. For integer counts, SciPy's sorting of the rows is slow."""
    has_counts = sp.issparse(X) and X.dtype == np.int64
    if not (has_counts and _conversion_sorts()) or X.has_canonical_format:
        return X.astype(X.dtype if is_float(X.dtype) else np.float64, copy=copy)
    parts = native.sorted_as_doubles(as_rows(X), threads)
    (X := from_parts(parts, X.shape[1], type(X), is_sorted=False)).sum_duplicates()
    return X


@cache
def _conversion_sorts() -> bool:
    """Whether SciPy sorts the rows of a matrix that it converts to another dtype."""
    return bool(sp.csr_array(([1, 1], [1, 0], [0, 2])).astype(np.float64).has_sorted_indices)


@adds_options(text.TfidfVectorizer, _OPTIONS, **ADDED_VALUES)
class TfidfVectorizer(CountVectorizer, text.TfidfVectorizer):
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

    # scikit-learn keeps the transformer under this name, where `idf_` and users' code look for it.
    _tfidf = FittedAttribute("transformer")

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
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Iterable[Hashable] | None = None,
        binary: bool = False,
        dtype: DTypeLike = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        **options: object,
    ) -> None:
        store_parameters(locals(), _OPTIONS)

    @property
    def idf_(self) -> Floats:
        """Each column's inverse document frequency. Editing or assigning it takes effect."""
        if (transformer := state_of(self).finalized.transformer) is None:
            raise NotFittedError(f"{type(self).__name__} is not fitted yet, so it has no idf_.")
        return transformer.idf_

    @idf_.setter
    def idf_(self, idf: Floats) -> None:
        if not self.use_idf:
            # scikit-learn's setter refuses this, in the words that its users' code expects.
            text.TfidfVectorizer.idf_.fset(self, idf)
        if self.vocabulary is not None or self.__sklearn_is_fitted__():
            width = len(vocabulary_of(self))
            if width != len(idf):
                raise ValueError(
                    f"idf length = {len(idf)} must be equal to vocabulary size = {width}"
                )
        if state_of(self).finalized.transformer is None:
            self._tfidf = stock_transformer(self)
        self._tfidf.idf_ = idf

    def fit(self, raw_documents: Documents, y: object = None) -> Self:
        """Learn the vocabulary and the idf, without building a matrix."""
        if COUNTING_HOOKS.overridden(self):
            CountVectorizer.fit_transform(self, raw_documents)
        else:
            learn(self, raw_documents)
        return self

    def fit_transform(self, raw_documents: Documents, y: object = None) -> Csr:
        """Learn from the documents and return their weighted rows, reading them once."""
        if COUNTING_HOOKS.overridden(self):
            return CountVectorizer.fit_transform(self, raw_documents)
        return learn(self, raw_documents, partial(weighted_values, self))

    def transform(self, raw_documents: Documents) -> Csr:
        """Weight the known terms of each document."""
        if COUNTING_HOOKS.overridden(self):
            return text.TfidfVectorizer.transform(self, raw_documents)
        refuse_string(raw_documents)
        if (features := tfidf_features(self)) is None:
            return self._tfidf.transform(super().transform(raw_documents), copy=False)
        matrix = features.rows(raw_documents, sparse_container())
        require_documents(matrix.shape[0])
        return matrix

    def _fit_transformer(self, statistics: TermStatistics) -> TfidfTransformer:
        require_documents(statistics.documents)
        if self.binary:
            statistics = replace(statistics, occurrences=int(statistics.frequencies.sum()))
        parameters = {name: option(self, name) for name in (*WEIGHTING, *SCHEMES)}
        transformer = TfidfTransformer(**parameters)
        learn_idf(transformer, statistics, self.dtype)
        return transformer


def tfidf_features(vectorizer: TfidfVectorizer) -> FittedFeatures | None:
    """None if a user has put in a transformer of another class."""
    if (state := state_of(vectorizer).finalized).transformer is None:
        raise NotFittedError("The TF-IDF vectorizer is not fitted")
    if type(state.transformer) not in (TfidfTransformer, text.TfidfTransformer):
        return None
    vocabulary = vocabulary_of(vectorizer) if state.vocabulary is None else state.vocabulary
    width = len(vocabulary)
    if width != (fitted := getattr(state.transformer, "n_features_in_", width)):
        raise ValueError(
            f"vocabulary_ has {width} terms, but the weights are for {fitted} features."
        )
    values = weighted_values(vectorizer, state.transformer)
    return FittedFeatures(document_reader(vectorizer), vocabulary, *values)
