"""Term counts over a learned or given vocabulary."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.utils import check_array

from fastbow import migrations
from fastbow.analysis.containers import refuse_string
from fastbow.analysis.patterns import DEFAULT_PATTERN
from fastbow.core import native
from fastbow.core.csr import check_structure
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, Csr, Documents, MatrixLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks, draft_of, parameter_snapshot, sparse_container
from fastbow.sklearn_compat.fitted_state import (
    FittedAttribute,
    PendingBatches,
    State,
    StateOwner,
    cannot_resume,
    set_until_fitted,
    state_of,
    swap_state,
)
from fastbow.sklearn_compat.options import adds_options, option, store_parameters
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.term_statistics import (
    Counted,
    Positions,
    TermCounter,
    TermStatistics,
    add_batch,
    require_same_settings,
)
from fastbow.text_model.vocabulary import Terms, Vocabulary
from fastbow.vectorizers.analysis import (
    ADDED_VALUES,
    COUNTING_HOOKS,
    AnalysisMixin,
    document_reader,
    term_settings,
)
from fastbow.vectorizers.parameters import (
    RowValues,
    check_counting,
    counted_values,
    given_terms,
    given_vocabulary,
    pruning_of,
)
from fastbow.vectorizers.plan import OPTIONS


@dataclass(frozen=True)
class LearnedTerms(State):
    """The state of a count or tf-idf vectorizer."""

    vocabulary: Vocabulary | None = None
    #: Whether the vocabulary came from the parameter of that name.
    is_fixed: bool | None = None
    #: For tf-idf, the transformer that owns the weights.
    transformer: text.TfidfTransformer | None = None
    #: The statistics of all terms, pruned ones too, if they were kept. Learning goes on from them.
    statistics: TermStatistics | None = None

    KEYS = ("vocabulary_", "fixed_vocabulary_", "_tfidf", "_sums")

    def unedited_terms(self) -> native.Vocabulary | None:
        """None if the vocabulary was given, assigned or edited."""
        return None if self.vocabulary is None else self.vocabulary.terms().learned

    def resumable_statistics(self) -> TermStatistics | None:
        if self.vocabulary is not None and not self.is_fixed:
            if self.unedited_terms() is None:
                raise cannot_resume("its vocabulary_ was edited, assigned, or is not of strings")
            if self.statistics is None:
                raise cannot_resume(
                    "it did not keep the terms that min_df, max_df or max_features cut"
                )
        return self.statistics

    def replace(self, **fields: object) -> Self:
        # Deleting `vocabulary_` makes the vectorizer unfitted.
        is_deleted = fields.get("vocabulary", True) is None
        return super().replace(**fields | {"statistics": None} if is_deleted else fields)

    def to_state(self) -> Attributes:
        batches = self.statistics and [self.statistics.to_state(self.unedited_terms())]
        values = self.vocabulary, self.is_fixed, self.transformer, batches
        return dict(zip(self.KEYS, values, strict=True))


@adds_options(text.CountVectorizer, OPTIONS, **ADDED_VALUES)
class CountVectorizer(AnalysisMixin, StateOwner, text.CountVectorizer):
    """Turn documents into a sparse matrix of term counts.

    It has every parameter, method and attribute of
    :class:`sklearn.feature_extraction.text.CountVectorizer`, and these besides.

    Parameters
    ----------
    analyzer : {"word", "char", "char_wb", "tokens"} or callable, default="word"
        With ``"tokens"``, each document is a list of tokens, taken as they are.
        ``stop_words`` and ``ngram_range`` still apply.
    tokenizer : "standard", "unicode" or callable, default=None
        With ``"unicode"``, marks stay in their words, and scripts without spaces become bigrams.
        ``"standard"`` also keeps one-letter words, signs and symbols, and ignores Unicode forms.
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
        dtype: DTypeLike = np.int64,
        **options: object,
    ) -> None:
        store_parameters(locals(), OPTIONS)

    def fit(self, raw_documents: Documents, y: object = None) -> Self:
        """Learn the vocabulary. No matrix is built, so memory follows the vocabulary alone."""
        if _FIT_HOOKS.overridden(self):
            self.fit_transform(raw_documents)
        else:
            learn(self, raw_documents)
        return self

    def fit_transform(self, raw_documents: Documents, y: object = None) -> Csr:
        """Learn from the documents and return their rows, reading them once."""
        if COUNTING_HOOKS.overridden(self):
            with draft_of(self) as draft:
                swap_state(draft, LearnedTerms())
                return super(StateOwner, draft).fit_transform(raw_documents)
        return learn(self, raw_documents, lambda _: counted_values(self))

    def partial_fit(self, raw_documents: Documents, y: object = None) -> Self:
        """Learn from one more batch. The result is that of one ``fit`` on all the batches.

        Terms stay in sorted order, so columns move as the vocabulary grows. A batch is refused if
        a parameter that decides the terms has changed since the earlier ones.

        >>> CountVectorizer().partial_fit(["red kite"]).partial_fit(["a fox"]).vocabulary_
        {'fox': 0, 'kite': 1, 'red': 2}
        """
        swap_state(self, _add_documents(self, raw_documents))
        return self

    def transform(self, raw_documents: Documents) -> Csr:
        """Count the known terms of each document."""
        if COUNTING_HOOKS.overridden(self):
            return text.CountVectorizer.transform(self, raw_documents)
        refuse_string(raw_documents)
        return count_features(self).rows(raw_documents, sparse_container())

    def inverse_transform(self, X: MatrixLike) -> list[Array]:
        """Return the terms that each row holds."""
        terms = np.array(vocabulary_of(self).terms().names().tolist())
        check_structure(X)
        return terms_by_row(terms, check_array(X, accept_sparse="csr"))

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the terms in column order."""
        return vocabulary_of(self).terms().names()

    def __sklearn_is_fitted__(self) -> bool:
        state = state_of(self)
        return not isinstance(state, LearnedTerms) or state.vocabulary is not None

    def _restore_state(self, stored: Attributes) -> State:
        stored = migrations.vectorizer(stored, lambda: term_settings(self, "vocabulary"))
        terms, is_fixed, transformer, batches = map(stored.get, LearnedTerms.KEYS)
        vocabulary = None if terms is None else Vocabulary.from_state(terms)
        state = LearnedTerms(vocabulary, is_fixed, transformer)
        if not batches:
            return state
        parts = [TermStatistics.from_state(each, state.unedited_terms()) for each in batches]
        merged = TermStatistics.merge(parts)
        return pending(self, (), merged) if terms is None else state.replace(statistics=merged)

    def _fit_transformer(self, statistics: TermStatistics) -> text.TfidfTransformer | None:
        """Counts have no weights to learn."""
        return None


_FIT_HOOKS = Hooks(CountVectorizer, "fit_transform", *internals.COUNTING_HOOKS)


def terms_by_row(terms: Array, matrix: Csr | Array) -> list[Array]:
    matrix = sp.csr_array(matrix if sp.issparse(matrix) else np.asarray(matrix) != 0)
    rows = map(slice, matrix.indptr[:-1], matrix.indptr[1:])
    return [terms[matrix.indices[row][matrix.data[row] != 0]].ravel() for row in rows]


def count_features(vectorizer: CountVectorizer) -> FittedFeatures:
    """Its features without any weighting."""
    vocabulary = vocabulary_of(vectorizer)
    return FittedFeatures(document_reader(vectorizer), vocabulary, *counted_values(vectorizer))


@internals.checks_parameters
def count_terms(
    vectorizer: text.CountVectorizer, documents: Documents, *, keeps_rows: bool
) -> Counted:
    """Learn and prune the terms, without changing the vectorizer."""
    return term_counter(vectorizer).count(documents, pruning_of(vectorizer), keeps_rows)


def learn(
    vectorizer: CountVectorizer,
    documents: Documents,
    values_of: Callable[[text.TfidfTransformer], RowValues] | None = None,
) -> Csr | None:
    """Fit. With ``values_of``, which is given the new transformer, also return the rows."""
    with internals.unmarked_on_failure(vectorizer):
        counted = count_terms(vectorizer, documents, keeps_rows=values_of is not None)
        transformer = vectorizer._fit_transformer(counted.statistics)
        rows = values_of and counted.counts.take(sparse_container(), *values_of(transformer))
    is_fixed = vectorizer.vocabulary is not None
    kept = counted.statistics if counted.is_complete else None
    swap_state(vectorizer, LearnedTerms(counted.vocabulary, is_fixed, transformer, kept))
    return rows


@internals.checks_parameters
def _add_documents(vectorizer: text.CountVectorizer, documents: Documents) -> PendingBatches:
    state = state_of(vectorizer)
    earlier = state.known.resumable_statistics()
    batches = state.batches if isinstance(state, PendingBatches) else [earlier] if earlier else []
    counted = term_counter(vectorizer, batches).count(documents, None, keeps_rows=False)
    return pending(vectorizer, batches, counted.statistics)


def pending(
    vectorizer: text.CountVectorizer, earlier: Sequence[TermStatistics], newest: TermStatistics
) -> PendingBatches:
    merge = partial(TermStatistics.merge, n_jobs=option(vectorizer, "n_jobs"))
    swap_state(snapshot := parameter_snapshot(vectorizer), LearnedTerms())
    return PendingBatches(
        add_batch(earlier, newest, merge),
        merge,
        lambda merged: finalize(snapshot, merged)[0].replace(statistics=merged),
        LearnedTerms(is_fixed=newest.terms is None),
    )


def term_counter(
    vectorizer: text.CountVectorizer, earlier: Sequence[TermStatistics] = ()
) -> TermCounter:
    """Build the counter. Raise if its settings differ from those of the earlier batches."""
    if hook := COUNTING_HOOKS.overridden(vectorizer):
        raise ValueError(f"A vectorizer cannot learn in batches if {hook} is overridden.")
    if isinstance(vectorizer, text.TfidfVectorizer):
        internals.method(vectorizer, "_check_params")()
    check_counting(vectorizer)
    given = given_terms(vectorizer, reader := document_reader(vectorizer))
    settings = term_settings(vectorizer, "vocabulary")
    for statistics in earlier:
        require_same_settings(statistics.settings, settings)
    return TermCounter(reader, settings, _needs_totals(vectorizer, earlier), given)


def finalize(
    vectorizer: text.CountVectorizer, merged: TermStatistics
) -> tuple[LearnedTerms, Positions | None]:
    """Build the vocabulary and weights from merged statistics. Also gives the kept columns."""
    _needs_totals(vectorizer, [merged])
    is_fixed, threads = merged.terms is None, thread_count(option(vectorizer, "n_jobs"))
    kept = None if is_fixed else pruning_of(vectorizer).kept(merged)
    statistics = merged if kept is None else merged.keeping(kept, threads)
    transformer = vectorizer._fit_transformer(statistics)
    vocabulary = given_vocabulary(vectorizer) if is_fixed else Vocabulary(Terms(statistics.terms))
    return LearnedTerms(vocabulary, is_fixed, transformer, merged if kept is None else None), kept


def vocabulary_of(vectorizer: text.CountVectorizer) -> Vocabulary:
    state = state_of(vectorizer).finalized
    if state.vocabulary is None:
        if (given := given_vocabulary(vectorizer)) is None:
            # scikit-learn shows this attribute from the first use on, even if that use fails.
            set_until_fitted(vectorizer, {"fixed_vocabulary_": False})
            raise NotFittedError("Vocabulary not fitted or provided")
        # As in scikit-learn, the first use of a given vocabulary counts as fitting it.
        swap_state(vectorizer, state := state.replace(vocabulary=given, is_fixed=True))
    if not state.vocabulary:
        raise ValueError("Vocabulary is empty")
    return state.vocabulary


def is_bm25(vectorizer: text.CountVectorizer) -> bool:
    is_tfidf = isinstance(vectorizer, text.TfidfVectorizer)
    return is_tfidf and option(vectorizer, "tf_scheme") == "bm25"


def _needs_totals(vectorizer: text.CountVectorizer, earlier: Sequence[TermStatistics]) -> bool:
    """Whether each term's total count is needed. If so, ``earlier`` must have them."""
    is_needed = is_bm25(vectorizer) or pruning_of(vectorizer).needs_totals
    if is_needed and any(s.totals is None and s.terms is not None for s in earlier):
        raise ValueError(
            "max_features or tf_scheme has changed since the earlier batches, which did not count "
            "each term's total. Set it back to go on, or start again with a new estimator."
        )
    return is_needed
