"""Term counts over a learned or given vocabulary."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.utils import check_array

from fastbow import _sklearn
from fastbow.engine import counting
from fastbow.engine.containers import refuse_string
from fastbow.engine.matrices import check_structure
from fastbow.engine.vocabulary import Vocabulary
from fastbow.engine.weights import Weights
from fastbow.vectorizers.analysis import DEFAULT_PATTERN, EXTRA_PARAMETERS, Analysis
from fastbow.vectorizers.pruning import kept_terms, needs_totals


@_sklearn.accepts(text.CountVectorizer, **EXTRA_PARAMETERS)
class CountVectorizer(Analysis, text.CountVectorizer):
    """Turn documents into a sparse matrix of term counts.

    It has every parameter, method and attribute of
    :class:`sklearn.feature_extraction.text.CountVectorizer`, and these besides.

    Parameters
    ----------
    analyzer : {"word", "char", "char_wb", "tokens"} or callable, default="word"
        With ``"tokens"``, each document is a list of tokens, taken as they are.
        ``stop_words`` and ``ngram_range`` still apply.
    tokenizer : "unicode" or callable, default=None
        With ``"unicode"``, marks stay in their words, and Chinese and Japanese become bigrams.
    negation : bool, list or dict, default=False
        Whether words after a negator get the prefix ``NOT_``, up to the next punctuation mark
        or conjunction. A list gives the negators; a dict may give ``"negators"`` and
        ``"scope_ends"``.
    stemmer : str, default=None
        A Snowball language, such as ``"english"``.
    lemmatizer : str or mapping, default=None
        A simplemma language, such as ``"en"``, or a mapping from word to lemma.
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use.
    progress : bool, default=False
        Whether to show a progress bar.
    missing : {"error", "empty"}, default="error"
        Whether a null document is refused or becomes an empty row.

    Examples
    --------
    >>> vectorizer = CountVectorizer(missing="empty")
    >>> vectorizer.fit_transform(["Red kite, red sky", None]).toarray().tolist()
    [[1, 2, 1], [0, 0, 0]]
    >>> vectorizer.vocabulary_
    {'kite': 0, 'red': 1, 'sky': 2}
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
        dtype: Any = np.int64,
        negation: Any = False,
        stemmer: str | None = None,
        lemmatizer: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
        missing: str = "error",
    ) -> None:
        _sklearn.store_parameters(locals())

    @property
    def vocabulary_(self) -> dict[Any, int]:
        """Each term's column. It is built on first use; editing or assigning it takes effect."""
        if "vocabulary_" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'vocabulary_'")
        return self._stored_vocabulary().as_dict()

    @vocabulary_.setter
    def vocabulary_(self, vocabulary: Any) -> None:
        self.__dict__["vocabulary_"] = vocabulary
        self._stored_vocabulary()

    @vocabulary_.deleter
    def vocabulary_(self) -> None:
        if self.__dict__.pop("vocabulary_", None) is None:
            raise AttributeError("vocabulary_")

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary. No matrix is built, so memory follows the vocabulary alone."""
        if _sklearn.COUNTING_HOOKS.overridden(self) or _FIT_TRANSFORM.overridden(self):
            self.fit_transform(raw_documents)
            return self
        with _sklearn.all_or_nothing(self):
            self._learn_terms(raw_documents, keeps_rows=False)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary and return the counts, reading the documents once."""
        with _sklearn.all_or_nothing(self):
            if _sklearn.COUNTING_HOOKS.overridden(self):
                return super().fit_transform(raw_documents)
            counts = self._learn_terms(raw_documents, keeps_rows=True)
            return self._count_matrix(counts)

    def transform(self, raw_documents: Any) -> Any:
        """Count the known terms of each document."""
        if _sklearn.COUNTING_HOOKS.overridden(self):
            return super().transform(raw_documents)
        counts = self._count_known_terms(raw_documents)
        return self._count_matrix(counts)

    def inverse_transform(self, X: Any) -> list[NDArray[Any]]:
        """Return the terms that each row holds."""
        terms = np.array(self._ready_vocabulary().terms().tolist())
        check_structure(X)
        X = check_array(X, accept_sparse="csr")
        if not sp.issparse(X):
            return [terms[np.flatnonzero(row)].ravel() for row in X]
        rows = map(slice, X.indptr[:-1], X.indptr[1:])
        return [terms[X.indices[row][X.data[row] != 0]].ravel() for row in rows]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the terms in column order."""
        return self._ready_vocabulary().terms()

    def __sklearn_is_fitted__(self) -> bool:
        return "vocabulary_" in self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "vocabulary_" in state:
            self._stored_vocabulary()

    def _recipe(self) -> counting.Recipe | None:
        return self._recipe_with(Weights())

    def _recipe_with(self, weights: Weights) -> counting.Recipe | None:
        """How the core alone can make what ``transform`` does, if it can."""
        if self._transform_hooks.overridden(self) or _sklearn.COUNTING_HOOKS.overridden(self):
            return None
        vocabulary, dtype = self._ready_vocabulary(), np.dtype(self.dtype)
        if vocabulary.held_dict() is not None or dtype.itemsize < 4:
            return None
        plan = self._reading_plan()
        index, stand_ins = vocabulary.index(plan.analyzer)
        columns = counting.Columns(index, 0, False, bool(self.binary), weights, dtype == np.float32)
        return counting.Recipe(plan, columns, stand_ins.find)

    def _count_matrix(self, counts: counting.Counts) -> Any:
        dtype = np.intc if self.dtype is None else self.dtype
        return counts.matrix(_sklearn.sparse_container(), dtype, bool(self.binary))

    def _stored_vocabulary(self) -> Vocabulary:
        """The attribute keeps its usual key in ``__dict__``, where others may put a plain dict."""
        stored = self.__dict__["vocabulary_"]
        if not isinstance(stored, Vocabulary):
            stored = self.__dict__["vocabulary_"] = Vocabulary(stored)
        return stored

    def _ready_vocabulary(self) -> Vocabulary:
        if "vocabulary_" not in self.__dict__:
            _sklearn.adopt_fixed_vocabulary(self)
            if not self.fixed_vocabulary_:
                raise NotFittedError("Vocabulary not fitted or provided")
        vocabulary = self._stored_vocabulary()
        if not len(vocabulary):
            raise ValueError("Vocabulary is empty")
        return vocabulary

    def _count_known_terms(self, documents: Any) -> counting.Counts:
        refuse_string(documents)
        vocabulary = self._ready_vocabulary()
        return counting.count(self._reading_plan(), documents, vocabulary)

    @_sklearn.checks_parameters
    def _learn_terms(
        self, documents: Any, *, keeps_rows: bool, with_totals: bool = False
    ) -> counting.Counts:
        """Set the vocabulary. Without ``keeps_rows``, only the sums of the result are of use."""
        self._check_analysis()
        counting.check_dtype(self.dtype)
        _sklearn.adopt_fixed_vocabulary(self)
        if self.fixed_vocabulary_:
            if self.lowercase and self.analyzer != "tokens" and not self.negation:
                _warn_of_upper_case(self.vocabulary_)
            return counting.count(
                self._reading_plan(),
                documents,
                self._stored_vocabulary(),
                with_frequencies=True,
                keeps_rows=keeps_rows,
            )
        census = counting.Census(
            self._reading_plan(),
            documents,
            with_totals=with_totals or needs_totals(self),
            keeps_rows=keeps_rows,
        )
        self.vocabulary_, counts = census.select(kept_terms(self, census))
        return counts


CountVectorizer._transform_hooks = _sklearn.Hooks(CountVectorizer, "transform")
_FIT_TRANSFORM = _sklearn.Hooks(CountVectorizer, "fit_transform")


def _warn_of_upper_case(terms: Iterable[Any]) -> None:
    if any(map(str.isupper, set("".join(term for term in terms if isinstance(term, str))))):
        warnings.warn(
            "Upper case characters found in vocabulary while 'lowercase' is True. "
            "These entries will not be matched with any documents",
            stacklevel=2,
        )
