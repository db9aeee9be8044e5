"""Making the state of a count or tf-idf vectorizer, from its parameters and some documents."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text

from fastbow.analysis.reader import DocumentReader
from fastbow.core.batches import PendingBatches, add_batch, require_same_settings
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import parameter_snapshot, sparse_container
from fastbow.sklearn_compat.fitted_state import set_until_fitted, state_of, swap_state
from fastbow.sklearn_compat.options import option
from fastbow.text_model.term_counter import Counted, TermCounter
from fastbow.text_model.term_statistics import Positions, Pruning, TermStatistics
from fastbow.text_model.vocabulary import Vocabulary
from fastbow.text_model.weighting import CountMatrix, check_dtype
from fastbow.vectorizers.analysis import COUNTING_HOOKS, AnalysisMixin, check_analysis
from fastbow.vectorizers.learned_terms import LearnedTerms
from fastbow.vectorizers.parameters import document_reader, term_settings

_UPPER_CASE = (
    "Upper case characters found in vocabulary while 'lowercase' is True. "
    "These entries will not be matched with any documents"
)


@internals.checks_parameters
def count_terms(vectorizer: Any, documents: Any, *, keeps_rows: bool) -> Counted:
    """Learn and prune the terms, without changing the vectorizer, which may be scikit-learn's."""
    return term_counter(vectorizer).count(documents, _pruning(vectorizer), keeps_rows)


def fit(vectorizer: Any, documents: Any, *, keeps_rows: bool) -> tuple[LearnedTerms, CountMatrix]:
    with internals.unmarked_on_failure(vectorizer):
        counted = count_terms(vectorizer, documents, keeps_rows=keeps_rows)
        transformer = vectorizer._fit_transformer(counted.statistics)
    is_fixed = vectorizer.vocabulary is not None
    kept = counted.statistics if counted.is_complete else None
    return LearnedTerms(counted.vocabulary, is_fixed, transformer, kept), counted.counts


def fit_transform(vectorizer: Any, documents: Any, row_values: Callable[..., Any]) -> Any:
    state, counts = fit(vectorizer, documents, keeps_rows=True)
    matrix = counts.take(sparse_container(), *row_values(vectorizer, state))
    swap_state(vectorizer, state)
    return matrix


@internals.checks_parameters
def add_documents(vectorizer: Any, documents: Any) -> PendingBatches:
    state = state_of(vectorizer)
    earlier = state.known.resumable_statistics()
    batches = state.batches if isinstance(state, PendingBatches) else [earlier] if earlier else []
    return pending(vectorizer, batches, term_counter(vectorizer, batches).count_batch(documents))


def pending(
    vectorizer: Any, earlier: Sequence[TermStatistics], newest: TermStatistics
) -> PendingBatches:
    merge = partial(TermStatistics.merge, n_jobs=option(vectorizer, "n_jobs"))
    swap_state(snapshot := parameter_snapshot(vectorizer), LearnedTerms())
    return PendingBatches(
        add_batch(earlier, newest, merge),
        merge,
        lambda merged: finalize(snapshot, merged)[0].replace(statistics=merged),
        LearnedTerms(is_fixed=newest.terms is None),
    )


def term_counter(vectorizer: Any, earlier: Sequence[TermStatistics] = ()) -> TermCounter:
    """Build the counter. Raise if its settings differ from those of the earlier batches."""
    if hook := COUNTING_HOOKS.overridden(vectorizer):
        raise ValueError(f"A vectorizer cannot learn in batches if {hook} is overridden.")
    if isinstance(vectorizer, text.TfidfVectorizer):
        internals.run_check(vectorizer, "_check_params")
    check_analysis(vectorizer)
    check_dtype(vectorizer.dtype)
    given, reader = _given_vocabulary(vectorizer), document_reader(vectorizer)
    if given and vectorizer.lowercase and vectorizer.analyzer != "tokens":
        letters = set("".join(term for term in given.as_dict() if isinstance(term, str)))
        if not option(vectorizer, "negation") and any(map(str.isupper, letters)):
            warnings.warn(_UPPER_CASE, stacklevel=2)
    if given and isinstance(vectorizer, AnalysisMixin):
        _warn_of_long_phrases(given, reader)
    settings = term_settings(vectorizer, "vocabulary")
    for statistics in earlier:
        require_same_settings(statistics.settings, settings)
    return TermCounter(reader, settings, _needs_totals(vectorizer, earlier), given)


def _warn_of_long_phrases(given: Vocabulary, reader: DocumentReader) -> None:
    if (longest := reader.most_words) is None:
        return
    terms = (term for term in given.as_dict() if isinstance(term, str))
    if phrases := [term for term in terms if len(term.split(" ")) > longest]:
        needed = max(len(phrase.split(" ")) for phrase in phrases)
        warnings.warn(
            f"The vocabulary has phrases such as {phrases[0]!r}, whose columns will stay empty. "
            f"Pass ngram_range=({reader.settings.ngram_range[0]}, {needed}) to count them.",
            stacklevel=2,
        )


def finalize(vectorizer: Any, merged: TermStatistics) -> tuple[LearnedTerms, Positions | None]:
    """Build the vocabulary and weights from merged statistics. Also gives the kept columns."""
    _needs_totals(vectorizer, [merged])
    statistics, kept = _pruning(vectorizer).apply(merged, option(vectorizer, "n_jobs"))
    is_fixed, transformer = merged.terms is None, vectorizer._fit_transformer(statistics)
    vocabulary = _given_vocabulary(vectorizer) if is_fixed else Vocabulary(statistics.terms)
    return LearnedTerms(vocabulary, is_fixed, transformer, merged if kept is None else None), kept


def usable_state(vectorizer: Any) -> Any:
    """The finalized state, which has a vocabulary."""
    state = state_of(vectorizer).finalized
    if state.vocabulary is None:
        if (given := _given_vocabulary(vectorizer)) is None:
            # scikit-learn shows this attribute from the first use on, even if that use fails.
            set_until_fitted(vectorizer, {"fixed_vocabulary_": False})
            raise NotFittedError("Vocabulary not fitted or provided")
        # As in scikit-learn, the first use of a given vocabulary counts as fitting it.
        swap_state(vectorizer, state := state.replace(vocabulary=given, is_fixed=True))
    if not state.vocabulary:
        raise ValueError("Vocabulary is empty")
    return state


def vocabulary_of(vectorizer: Any) -> Vocabulary:
    return usable_state(vectorizer).vocabulary


def is_bm25(vectorizer: Any) -> bool:
    is_tfidf = isinstance(vectorizer, text.TfidfVectorizer)
    return is_tfidf and option(vectorizer, "tf_scheme") == "bm25"


def _needs_totals(vectorizer: Any, earlier: Sequence[TermStatistics]) -> bool:
    """Whether each term's total count is needed. If so, ``earlier`` must have them."""
    is_needed = is_bm25(vectorizer) or _pruning(vectorizer).needs_totals
    if is_needed and any(s.totals is None and s.terms is not None for s in earlier):
        raise ValueError(
            "max_features or tf_scheme has changed since the earlier batches, which did not count "
            "each term's total. Set it back to go on, or start again with a new estimator."
        )
    return is_needed


def _pruning(v: Any) -> Pruning:
    return Pruning(v.min_df, v.max_df, v.max_features, v.binary, v.dtype)


def _given_vocabulary(vectorizer: Any) -> Vocabulary | None:
    if vectorizer.vocabulary is None:
        return None
    # scikit-learn's own vectorizer checks the parameter, and numbers its terms.
    checker = text.CountVectorizer(vocabulary=vectorizer.vocabulary)
    checker.transform([])
    return Vocabulary(vars(checker).pop("vocabulary_"))
