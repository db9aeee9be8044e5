"""Term counts over a learned or given vocabulary."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import attrgetter, is_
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
from fastbow.engine.sums import TermSums, piled
from fastbow.engine.threads import thread_count
from fastbow.engine.vocabulary import Vocabulary
from fastbow.engine.weights import Weights
from fastbow.estimators import (
    Hooks,
    all_or_nothing,
    shallow_copy,
    sparse_container,
    store_parameters,
)
from fastbow.settling import Piled, cannot_go_on, settle
from fastbow.vectorizers.analysis import (
    DEFAULT_PATTERN,
    EXTRA_PARAMETERS,
    PLAN_HOOKS,
    PLAN_PARAMETERS,
    Analysis,
)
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

    # All that was counted, from which learning can go on. `piled` keeps it.
    _sums = Piled(TermSums.from_state)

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

    @property
    def vocabulary_(self) -> dict[Any, int]:
        """Each term's column. It is built on first use; editing or assigning it takes effect."""
        settle(self)
        if "vocabulary_" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'vocabulary_'")
        return self._stored_vocabulary().as_dict()

    @vocabulary_.setter
    def vocabulary_(self, vocabulary: Any) -> None:
        self.__dict__["vocabulary_"] = vocabulary
        self._stored_vocabulary()

    @vocabulary_.deleter
    def vocabulary_(self) -> None:
        self._settle()
        self.__dict__.pop("_sums", None)
        if self.__dict__.pop("vocabulary_", None) is None:
            raise AttributeError("vocabulary_")

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary. No matrix is built, so memory follows the vocabulary alone."""
        if _sklearn.COUNTING_HOOKS.overridden(self) or _FIT_TRANSFORM.overridden(self):
            self.fit_transform(raw_documents)
            return self
        with all_or_nothing(self):
            self._learn_terms(raw_documents, keeps_rows=False)
        return self

    def partial_fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn from one more batch. The result is that of one ``fit`` on all the batches.

        Terms stay in sorted order, so columns move as the vocabulary grows.

        >>> CountVectorizer().partial_fit(["red kite"]).partial_fit(["a fox"]).vocabulary_
        {'fox': 0, 'kite': 1, 'red': 2}
        """
        with all_or_nothing(self):
            earlier = self._earlier_sums()
            sums = self._sums_of(raw_documents, keeps_rows=False).sums
            assert sums is not None
            self._sums = piled(earlier, sums, self._merged)
            self.__dict__.pop("vocabulary_", None)
            _sklearn.forget_transformer(self)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary and return the counts, reading the documents once."""
        with all_or_nothing(self):
            if _sklearn.COUNTING_HOOKS.overridden(self):
                self._sums = ()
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
        return "vocabulary_" in self.__dict__ or bool(self._sums)

    def __getstate__(self) -> dict[str, Any]:
        # The batches so far may leave no term, and still be worth keeping.
        with suppress(ValueError):
            self._settle()
        state = dict(super().__getstate__())
        if state.pop("_sums", None):
            state["_sums"] = self._merged(self._sums).state(self._native_terms())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        known = self._native_terms()
        if "_sums" in state:
            is_merged = isinstance(stored := state["_sums"], dict)
            self._sums = (TermSums.from_state(stored, known),) if is_merged else self._sums

    def _native_terms(self) -> Any:
        return self._stored_vocabulary().native() if "vocabulary_" in self.__dict__ else None

    def _recipe(self) -> counting.Recipe | None:
        """How the core alone can make what ``transform`` does, if it can.

        A short text takes less time to score than this does to make, so the last one is kept.
        """
        stored = self.__dict__.get("vocabulary_")
        if (
            type(stored) is Vocabulary
            and (kept := stored.kept)
            and all(map(is_, kept[0], (stored.unheld_contents(), *_RECIPE_PARAMETERS(self))))
            and not self._recipe_hooks.overridden(self)
        ):
            return kept[1]
        if self._transform_hooks.overridden(self):
            return None
        vocabulary, dtype = self._ready_vocabulary(), np.dtype(self.dtype)
        sources = (vocabulary.unheld_contents(), *_RECIPE_PARAMETERS(self))
        if sources[0] is None or dtype.itemsize < 4:
            return None
        plan, is_single = self._reading_plan(), dtype == np.float32
        index, stand_ins = vocabulary.index(plan.analyzer)
        columns = counting.Columns(index, 0, False, bool(self.binary), Weights(), is_single)
        recipe = counting.Recipe(plan, columns, stand_ins.find)
        vocabulary.kept = (sources, recipe) if plan.is_shared else None
        return recipe

    def _count_matrix(self, counts: counting.Counts) -> Any:
        dtype = np.intc if self.dtype is None else self.dtype
        return counts.matrix(sparse_container(), dtype, bool(self.binary))

    def _stored_vocabulary(self) -> Vocabulary:
        """The attribute keeps its usual key in ``__dict__``, where others may put a plain dict."""
        stored = self.__dict__["vocabulary_"]
        if not isinstance(stored, Vocabulary):
            stored = self.__dict__["vocabulary_"] = Vocabulary(stored)
        return stored

    def _ready_vocabulary(self) -> Vocabulary:
        self._settle()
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

    def _learn_terms(self, documents: Any, *, keeps_rows: bool) -> counting.Counts:
        """Fit. Without ``keeps_rows``, the result has no rows."""
        found = self._read_terms(documents, keeps_rows, self._needs_totals())
        is_whole = True
        if isinstance(found, counting.Census):
            kept = kept_terms(self, found)
            vocabulary, found = found.select(kept)
            self.vocabulary_, is_whole = (
                vocabulary,
                kept is None and vocabulary.native() is not None,
            )
        assert found.sums is not None
        self._learn_weights(found.sums)
        self._sums = (found.sums,) if is_whole else ()
        return found

    @_sklearn.checks_parameters
    def _read_terms(
        self, documents: Any, keeps_rows: bool, with_totals: bool
    ) -> counting.Census | counting.Counts:
        """A census of the terms or, if the vocabulary is fixed, their counts."""
        self._check_analysis()
        counting.check_dtype(self.dtype)
        _sklearn.adopt_fixed_vocabulary(self)
        plan = self._reading_plan()
        if not self.fixed_vocabulary_:
            return counting.Census(plan, documents, with_totals=with_totals, keeps_rows=keeps_rows)
        if self.lowercase and self.analyzer != "tokens" and not self.negation:
            _warn_of_upper_case(self.vocabulary_)
        vocabulary = self._stored_vocabulary()
        return counting.count(
            plan, documents, vocabulary, with_frequencies=True, keeps_rows=keeps_rows
        )

    def _needs_totals(self) -> bool:
        return needs_totals(self)

    def _learn_weights(self, sums: TermSums) -> None:
        """Counts have none."""

    def _sums_of(self, documents: Any, *, keeps_rows: bool) -> counting.Counts:
        """Count every term, with none pruned."""
        if hook := _sklearn.COUNTING_HOOKS.overridden(self):
            raise ValueError(f"A vectorizer cannot learn in batches if {hook} is overridden.")
        found = self._read_terms(documents, keeps_rows, self._needs_totals())
        if isinstance(found, counting.Census):
            vocabulary, found = found.select(None)
            if vocabulary.native() is None:
                raise ValueError("To be learned in batches, terms must be strings.")
        return found

    def _earlier_sums(self) -> tuple[TermSums, ...]:
        if "vocabulary_" in self.__dict__ and self.vocabulary is None:
            if self._native_terms() is None:
                raise cannot_go_on("its vocabulary_ was edited, assigned, or is not of strings")
            if not self._sums:
                raise cannot_go_on(
                    "it did not keep the terms that min_df, max_df or max_features cut"
                )
        return self._sums

    def _merged(self, parts: Sequence[TermSums]) -> TermSums:
        return TermSums.merge(parts, thread_count(self.n_jobs))

    def _settle(self) -> None:
        if "vocabulary_" not in self.__dict__ and self._sums:
            self._sums = (sums := self._merged(self._sums),)
            # On a copy, so that other threads see all of the result or none.
            settled = shallow_copy(self)
            settled._adopt(sums)
            self.__dict__.update(vars(settled) | {"_sums": self._sums})

    def _adopt(self, sums: TermSums) -> NDArray[np.intp] | None:
        """Become what ``fit`` would on the documents of ``sums``. Gives the kept columns."""
        _sklearn.adopt_fixed_vocabulary(self)
        kept = None
        if sums.terms is not None:
            if sums.totals is None and self._needs_totals():
                raise cannot_go_on("max_features or tf_scheme has changed since")
            if (kept := kept_terms(self, sums)) is not None:
                sums = sums.select(kept, thread_count(self.n_jobs))
            self.vocabulary_ = Vocabulary(sums.terms)
        self._learn_weights(sums)
        self._sums = (sums,) if kept is None else ()
        return kept


CountVectorizer._transform_hooks = Hooks.of_all(
    Hooks(CountVectorizer, "transform"), _sklearn.COUNTING_HOOKS
)
CountVectorizer._recipe_hooks = Hooks.of_all(CountVectorizer._transform_hooks, PLAN_HOOKS)
_RECIPE_PARAMETERS = attrgetter(
    *PLAN_PARAMETERS, "ngram_range", "stemmer", "lemmatizer", "dtype", "binary"
)
_FIT_TRANSFORM = Hooks(CountVectorizer, "fit_transform")


def _warn_of_upper_case(terms: Iterable[Any]) -> None:
    if any(map(str.isupper, set("".join(term for term in terms if isinstance(term, str))))):
        warnings.warn(
            "Upper case characters found in vocabulary while 'lowercase' is True. "
            "These entries will not be matched with any documents",
            stacklevel=2,
        )
