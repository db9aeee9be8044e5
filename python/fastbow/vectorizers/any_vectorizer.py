"""Between a fitted vectorizer of any kind and the features of a `TextModel`."""

from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text

from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks, shallow_copy
from fastbow.sklearn_compat.fitted_state import state_of, swap_state
from fastbow.text_model.composite_features import EstimatorFeatures, Features, UnionFeatures
from fastbow.text_model.features import FittedFeatures, Hashing
from fastbow.text_model.vocabulary import Vocabulary
from fastbow.vectorizers.analysis import document_reader
from fastbow.vectorizers.count import CountVectorizer, LearnedTerms, count_features, vocabulary_of
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.parameters import hashed_features
from fastbow.vectorizers.tfidf import TfidfVectorizer, tfidf_features
from fastbow.vectorizers.union import UnionVectorizer

# The methods that each vectorizer's features stand in for.
_HOOKS = {
    TfidfVectorizer: Hooks(TfidfVectorizer, "transform", *internals.COUNTING_HOOKS),
    CountVectorizer: Hooks(CountVectorizer, "transform", *internals.COUNTING_HOOKS),
    HashingVectorizer: Hooks(HashingVectorizer, "transform", *internals.HASHING_HOOKS),
}


def native_features(vectorizer: BaseEstimator) -> FittedFeatures | None:
    """None unless it is one of fastbow's three classes. A subclass may make its rows in any way."""
    if (hooks := _HOOKS.get(type(vectorizer))) is None or hooks.overridden(vectorizer):
        return None
    if isinstance(vectorizer, HashingVectorizer):
        return hashed_features(vectorizer)
    is_tfidf = isinstance(vectorizer, TfidfVectorizer)
    features = tfidf_features(vectorizer) if is_tfidf else count_features(vectorizer)
    return features and replace(features, statistics=state_of(vectorizer).finalized.statistics)


def features_of(vectorizer: BaseEstimator) -> Features:
    if type(vectorizer) is UnionVectorizer:
        parts = tuple(filter(None, map(native_features, vectorizer.vectorizers_)))
        if len(parts) == len(vectorizer.vectorizers_):
            names = [name for name, _ in vectorizer.vectorizers]
            return UnionFeatures(parts, names, vectorizer.contrasted)
    return native_features(vectorizer) or EstimatorFeatures(vectorizer, _terms_of)


def _terms_of(vectorizer: BaseEstimator) -> FittedFeatures | None:
    """The analysis and the columns of scikit-learn's three vectorizers, and of any subclass."""
    columns: Vocabulary | Hashing
    if isinstance(vectorizer, text.HashingVectorizer):
        columns = Hashing(vectorizer.n_features, vectorizer.alternate_sign)
    elif isinstance(vectorizer, CountVectorizer):
        columns = vocabulary_of(vectorizer)
    elif isinstance(vectorizer, text.CountVectorizer):
        columns = Vocabulary(vectorizer.vocabulary_)
    else:
        return None
    return FittedFeatures(document_reader(vectorizer), columns, np.dtype(np.int64))


def vectorizer_shell(vectorizer: BaseEstimator, features: Features) -> BaseEstimator:
    """A copy without the terms and the idf that its features hold."""
    if isinstance(features, EstimatorFeatures):
        return vectorizer
    shell = shallow_copy(vectorizer)
    if isinstance(features, UnionFeatures):
        parts = tuple(map(vectorizer_shell, vectorizer.vectorizers_, features.parts))
        shell.__dict__ = shell.__getstate__() | {"vectorizers_": parts}
    elif isinstance(vectorizer, CountVectorizer):
        state = state_of(vectorizer).finalized
        if transformer := state.transformer and shallow_copy(state.transformer):
            vars(transformer).pop("idf_", None)
        swap_state(shell, LearnedTerms(None, state.is_fixed, transformer))
    return shell


def filled_vectorizer(shell: BaseEstimator, features: Features) -> BaseEstimator:
    """The inverse of `vectorizer_shell`. Reading the result's ``vocabulary_`` changes no model."""
    if isinstance(features, EstimatorFeatures):
        return shell
    vectorizer = shallow_copy(shell)
    if isinstance(features, UnionFeatures):
        vectorizer.vectorizers_ = tuple(map(filled_vectorizer, shell.vectorizers_, features.parts))
    elif isinstance(features, FittedFeatures) and isinstance(features.columns, Vocabulary):
        state, vocabulary = state_of(shell), Vocabulary(features.columns.terms())
        if transformer := state.transformer and shallow_copy(state.transformer):
            transformer.n_features_in_ = len(vocabulary)
            if features.weighting and features.weighting.idf is not None:
                transformer.idf_ = features.weighting.idf
        learned = LearnedTerms(vocabulary, state.is_fixed, transformer, features.statistics)
        swap_state(vectorizer, learned)
    return vectorizer
