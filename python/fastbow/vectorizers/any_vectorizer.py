"""The features of any fitted vectorizer, whether or not the core can compute them."""

from collections.abc import Iterable
from operator import is_
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.feature_extraction import text

from fastbow.analysis.characters import has_word
from fastbow.analysis.containers import is_missing, one_column, python_objects
from fastbow.core.linear import LinearModel
from fastbow.core.threads import thread_count
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks
from fastbow.sklearn_compat.fitted_state import state_of
from fastbow.text_model.features import FittedFeatures, UnionFeatures
from fastbow.vectorizers.analysis import ANALYSIS_METHODS, has_constant_reader
from fastbow.vectorizers.count import CountVectorizer, count_features
from fastbow.vectorizers.hashing import HashingVectorizer, hashed_features
from fastbow.vectorizers.tfidf import TfidfVectorizer, tfidf_features
from fastbow.vectorizers.union import UnionVectorizer

# Each of fastbow's vectorizers, with its features and the methods that those stand in for.
_NATIVE: dict[type, tuple[Any, tuple[str, ...]]] = {
    TfidfVectorizer: (tfidf_features, ("transform", *internals.COUNTING_HOOKS)),
    CountVectorizer: (count_features, ("transform", *internals.COUNTING_HOOKS)),
    HashingVectorizer: (hashed_features, ("transform", *internals.HASHING_HOOKS)),
}
_HOOKS = {cls: Hooks(cls, *methods) for cls, (_, methods) in _NATIVE.items()}
_ALL_HOOKS = {cls: Hooks(cls, *methods, *ANALYSIS_METHODS) for cls, (_, methods) in _NATIVE.items()}
# It ends every list of attributes, so that lists of different lengths never match.
_END = object()


class ForeignFeatures(NamedTuple):
    """Stands in for `FittedFeatures` where only the vectorizer's own ``transform`` will do."""

    vectorizer: Any

    def rows(self, documents: Any) -> Any:
        return self.vectorizer.transform(documents)

    def scores(self, documents: Any, model: LinearModel) -> NDArray[np.float64]:
        threads = thread_count(getattr(self.vectorizer, "n_jobs", None) or None)
        return model.scores(sp.csr_array(self.rows(documents)), threads)

    def have_known_words(self, documents: Any) -> NDArray[np.bool_] | None:
        if not isinstance(self.vectorizer, text.CountVectorizer):
            return None
        analyze, known = self.vectorizer.build_analyzer(), self.vectorizer.vocabulary_
        column = python_objects(one_column(documents, rows_may_be_documents=True))
        terms = (analyze(d) if not is_missing(d) else () for d in column)
        return np.array([any(t in known and has_word(t) for t in row) for row in terms], bool)


def features_of(vectorizer: Any) -> FittedFeatures | ForeignFeatures:
    for cls, (native_features, _) in _NATIVE.items():
        if isinstance(vectorizer, cls):
            features = None if _HOOKS[cls].overridden(vectorizer) else native_features(vectorizer)
            return features or ForeignFeatures(vectorizer)
    return ForeignFeatures(vectorizer)


class CurrentFeatures:
    """Caches `features_of` one vectorizer, which takes longer than scoring a short text.

    The features follow from the attributes of the vectorizer and of its transformer, so they are
    reused for as long as every one of those attributes is the same object.
    """

    def __init__(self, vectorizer: Any) -> None:
        # A subclass may compute its parameters, so its features are never used again.
        self._vectorizer, self._hooks = vectorizer, _ALL_HOOKS.get(type(vectorizer))
        self._latest: tuple[tuple[Any, ...], int, FittedFeatures] | None = None

    def get(self) -> FittedFeatures | ForeignFeatures:
        vectorizer = self._vectorizer
        if self._hooks is None or not self._hooks.are_on_class(type(vectorizer)):
            return features_of(vectorizer)
        attributes = (*vectorizer.__dict__.values(), *_transformer_attributes(vectorizer), _END)
        if self._latest is not None:
            earlier, width, latest = self._latest
            # The width changes if a user adds terms to `vocabulary_`, or removes some.
            if all(map(is_, earlier, attributes)) and len(latest.columns) == width:
                return latest
        features = features_of(vectorizer)
        if isinstance(features, FittedFeatures) and has_constant_reader(vectorizer):
            self._latest = attributes, len(features.columns), features
        return features


class CurrentUnion:
    """Does for a `UnionVectorizer` what `CurrentFeatures` does for each of its parts."""

    def __init__(self, union: UnionVectorizer) -> None:
        self._union = union
        self._parts: tuple[Any, list[CurrentFeatures]] = None, []
        self._latest = UnionFeatures(())

    def get(self) -> UnionFeatures | ForeignFeatures:
        vectorizers, caches = self._parts
        if vectorizers is not (current := self._union.vectorizers_):
            self._parts = _, caches = current, list(map(CurrentFeatures, current))
        parts: list[Any] = [cache.get() for cache in caches]
        latest = self._latest
        if len(parts) == len(latest.parts) and all(map(is_, parts, latest.parts)):
            return latest
        if not all(isinstance(part, FittedFeatures) for part in parts):
            return ForeignFeatures(self._union)
        self._latest = latest = UnionFeatures(tuple(parts))
        return latest


def current_features(vectorizer: Any) -> CurrentFeatures | CurrentUnion:
    is_union = type(vectorizer) is UnionVectorizer
    return CurrentUnion(vectorizer) if is_union else CurrentFeatures(vectorizer)


def _transformer_attributes(vectorizer: Any) -> Iterable[Any]:
    if type(vectorizer) is not TfidfVectorizer:
        return ()
    return getattr(state_of(vectorizer).finalized.transformer, "__dict__", {}).values()
