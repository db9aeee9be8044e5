"""The features of any fitted vectorizer, whether or not the core can compute them."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.feature_extraction import text

from fastbow.adapter import compat
from fastbow.adapter.hooks import Hooks
from fastbow.analysis.characters import has_word
from fastbow.analysis.containers import is_missing, one_column, python_objects
from fastbow.engine.threads import thread_count
from fastbow.features.fitted_features import FittedFeatures
from fastbow.sparse.linear_model import LinearModel
from fastbow.vectorizers.count import CountVectorizer, count_features
from fastbow.vectorizers.hashing import HashingVectorizer, hashed_features
from fastbow.vectorizers.tfidf import TfidfVectorizer, tfidf_features

_NATIVE: list[tuple[type, Hooks, Any]] = [
    (TfidfVectorizer, Hooks(TfidfVectorizer, "transform", *compat.COUNTING_HOOKS), tfidf_features),
    (CountVectorizer, Hooks(CountVectorizer, "transform", *compat.COUNTING_HOOKS), count_features),
    (HashingVectorizer, Hooks(HashingVectorizer, "transform"), hashed_features),
]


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
    for cls, hooks, native_features in _NATIVE:
        if isinstance(vectorizer, cls):
            features = None if hooks.overridden(vectorizer) else native_features(vectorizer)
            return features or ForeignFeatures(vectorizer)
    return ForeignFeatures(vectorizer)
