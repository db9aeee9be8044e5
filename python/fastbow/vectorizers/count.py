"""Term counts over a learned or given vocabulary."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.feature_extraction import text
from sklearn.utils import check_array

from fastbow.analysis.containers import refuse_string
from fastbow.analysis.patterns import DEFAULT_PATTERN
from fastbow.core.csr import check_structure
from fastbow.core.values import State
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks, draft_of, sparse_container
from fastbow.sklearn_compat.fitted_state import FittedAttribute, StateOwner, state_of, swap_state
from fastbow.sklearn_compat.options import store_parameters
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.term_statistics import TermStatistics
from fastbow.text_model.vocabulary import Vocabulary
from fastbow.vectorizers import learning
from fastbow.vectorizers.analysis import ADDED_PARAMETERS, COUNTING_HOOKS, AnalysisMixin
from fastbow.vectorizers.learned_terms import LearnedTerms
from fastbow.vectorizers.parameters import document_reader, term_settings


@internals.accepts(text.CountVectorizer, **ADDED_PARAMETERS)
class CountVectorizer(AnalysisMixin, StateOwner, text.CountVectorizer):
    """Turn documents into a sparse matrix of term counts.

    It has every parameter, method and attribute of
    :class:`sklearn.feature_extraction.text.CountVectorizer`, and these besides.

    Parameters
    ----------
    analyzer : {"word", "char", "char_wb", "tokens"} or callable, default="word"
        With ``"tokens"``, each document is a list of tokens, taken as they are.
        ``stop_words`` and ``ngram_range`` still apply.
    tokenizer : "unicode" or callable, default=None
        With ``"unicode"``, marks stay in their words, and scripts without spaces become bigrams.
    negation : bool, list or dict, default=False
        Whether words after a negator get the prefix ``NOT_``, up to the next punctuation mark
        or conjunction. A list gives the negators; a dict may give ``"negators"`` and
        ``"scope_ends"``.
    stemmer : str, default=None
        A Snowball language, such as ``"english"``.
    lemmatizer : str or mapping, default=None
        A simplemma language, such as ``"en"``, or a mapping from word to lemma.
    n_jobs : int, default=None
        The most threads to use. ``None`` is every core that the process may use, unless
        ``OMP_NUM_THREADS`` or ``threadpoolctl`` sets a lower limit.
    progress : bool, default=False
        Whether to show a progress bar.
    missing : {"error", "empty"}, default="error"
        Whether a null document is refused or becomes an empty row.

    Attributes
    ----------
    vocabulary_ : dict
        Each term's column. It is built on first use, and editing or assigning it takes effect.

    Examples
    --------
    >>> vectorizer = CountVectorizer(missing="empty")
    >>> vectorizer.fit_transform(["Red kite, red sky", None]).toarray().tolist()
    [[1, 2, 1], [0, 0, 0]]
    >>> vectorizer.vocabulary_
    {'kite': 0, 'red': 1, 'sky': 2}
    """

    _empty_state = LearnedTerms()
    vocabulary_ = FittedAttribute("vocabulary", Vocabulary.as_dict, Vocabulary)
    fixed_vocabulary_ = FittedAttribute("is_fixed")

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
        store_parameters(locals())

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary. No matrix is built, so memory follows the vocabulary alone."""
        if _FIT_HOOKS.overridden(self):
            self.fit_transform(raw_documents)
        else:
            swap_state(self, learning.fit(self, raw_documents, keeps_rows=False)[0])
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn from the documents and return their rows, reading them once."""
        if COUNTING_HOOKS.overridden(self):
            with draft_of(self) as draft:
                swap_state(draft, LearnedTerms())
                return super(StateOwner, draft).fit_transform(raw_documents)
        return learning.fit_transform(self, raw_documents, CountVectorizer._row_values)

    def partial_fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn from one more batch. The result is that of one ``fit`` on all the batches.

        Terms stay in sorted order, so columns move as the vocabulary grows. A batch is refused if
        a parameter that decides the terms has changed since the earlier ones.

        >>> CountVectorizer().partial_fit(["red kite"]).partial_fit(["a fox"]).vocabulary_
        {'fox': 0, 'kite': 1, 'red': 2}
        """
        swap_state(self, learning.add_documents(self, raw_documents))
        return self

    def transform(self, raw_documents: Any) -> Any:
        """Count the known terms of each document."""
        if COUNTING_HOOKS.overridden(self):
            return text.CountVectorizer.transform(self, raw_documents)
        refuse_string(raw_documents)
        return count_features(self).rows(raw_documents, sparse_container())

    def inverse_transform(self, X: Any) -> list[NDArray[Any]]:
        """Return the terms that each row holds."""
        terms = np.array(learning.vocabulary_of(self).terms().names().tolist())
        check_structure(X)
        X = check_array(X, accept_sparse="csr")
        if not sp.issparse(X):
            return [terms[np.flatnonzero(row)].ravel() for row in X]
        rows = map(slice, X.indptr[:-1], X.indptr[1:])
        return [terms[X.indices[row][X.data[row] != 0]].ravel() for row in rows]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the terms in column order."""
        return learning.vocabulary_of(self).terms().names()

    def __sklearn_is_fitted__(self) -> bool:
        state = state_of(self)
        return not isinstance(state, LearnedTerms) or state.vocabulary is not None

    def _restore_state(self, stored: dict[str, Any]) -> State:
        state = LearnedTerms.from_state(stored, lambda: term_settings(self, "vocabulary"))
        if state.vocabulary is None and state.statistics is not None:
            return learning.pending(self, (), state.statistics)
        return state

    def _fit_transformer(self, statistics: TermStatistics) -> Any:
        """Counts have no weights to learn."""

    def _row_values(self, state: LearnedTerms) -> tuple[np.dtype[Any], bool, Any]:
        """The ``dtype``, ``binary`` and ``weighting`` of its `FittedFeatures`."""
        return counted_values(self)


_FIT_HOOKS = Hooks(CountVectorizer, "fit_transform", *internals.COUNTING_HOOKS)


def counted_values(vectorizer: Any) -> tuple[np.dtype[Any], bool, None]:
    dtype = np.intc if vectorizer.dtype is None else vectorizer.dtype
    return np.dtype(dtype), bool(vectorizer.binary), None


def count_features(vectorizer: CountVectorizer) -> FittedFeatures:
    """Its features without any weighting."""
    state = learning.usable_state(vectorizer)
    values = counted_values(vectorizer)
    return FittedFeatures(document_reader(vectorizer), state.vocabulary, *values)
