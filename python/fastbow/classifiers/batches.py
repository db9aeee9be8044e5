"""A vectorizer and Naive Bayes that learn from batches of text what one fit would."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import clone

from fastbow import _sklearn
from fastbow.classifiers.labels import require_one_each, require_two_classes
from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.engine.sums import ClassSums
from fastbow.engine.threads import thread_count
from fastbow.estimators import shallow_copy
from fastbow.settling import cannot_go_on
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer


@dataclass(frozen=True)
class Learner:
    """Its parts only hold parameters, and are never changed."""

    vectorizer: Any
    classifier: Any
    #: Whether the vectorizer is fitted already, so that its rows are final.
    is_fitted: bool = False

    def obstacle(self) -> str | None:
        """Why it cannot learn in batches, if it cannot."""
        if type(self.classifier) not in (MultinomialNB, ComplementNB, BernoulliNB):
            return f"needs one of fastbow's Naive Bayes classifiers, not {self.classifier!r}"
        if type(self.vectorizer) not in (CountVectorizer, TfidfVectorizer, HashingVectorizer):
            return f"needs one of fastbow's vectorizers, not {self.vectorizer!r}"
        return None

    @property
    def has_final_rows(self) -> bool:
        return self.is_fitted or type(self.vectorizer) is HashingVectorizer

    @property
    def is_additive(self) -> bool:
        """A tf-idf row's weights wait on every later document, so its counts must be kept."""
        return self.has_final_rows or type(self.vectorizer) is CountVectorizer

    def sums_of(
        self, texts: Any, classes: NDArray[Any], numbers: NDArray[np.intp], weights: Any = None
    ) -> ClassSums:
        terms = None
        if self.has_final_rows:
            rows = self.vectorizer.transform(texts)
        else:
            reader = shallow_copy(self.vectorizer)
            counts = reader._sums_of(texts, keeps_rows=True)
            terms = counts.sums
            dtype = reader.dtype if self.is_additive else np.int32
            rows = counts.matrix(sp.csr_array, dtype, bool(reader.binary))
        require_one_each(rows.shape[0], len(numbers))
        weights = _sklearn.check_sample_weight(weights, numbers).astype(np.float64)
        if not self.is_additive:
            return ClassSums(terms, rows, classes, numbers, weights)
        if terms is None and not self.is_fitted:
            self.classifier._check_counts(rows)
        sums = ClassSums(terms, self.classifier._binarized(rows), classes, numbers, weights)
        return sums.summed(self._threads())

    def sums_so_far(self) -> ClassSums:
        """What its parts, which are fitted, have learned."""
        if not self.is_additive:
            raise cannot_go_on("tf-idf needs each document's counts, which fit does not keep")
        vectorizer, classifier = self.vectorizer, self.classifier
        terms = None if self.has_final_rows else vectorizer._merged(vectorizer._earlier_sums())
        rows, classes = sp.csr_array(classifier.feature_count_), classifier.classes_
        return ClassSums(
            terms, rows, classes, np.arange(len(classes)), classifier.class_count_, True
        )

    def merge(self, parts: Sequence[ClassSums]) -> ClassSums:
        return ClassSums.merge(parts, self._threads())

    def fitted(self, sums: ClassSums) -> tuple[Any, Any]:
        """The vectorizer and the classifier that one fit would give."""
        require_two_classes(sums.classes)
        vectorizer = self.vectorizer if self.is_fitted else clone(self.vectorizer)
        classifier, rows = clone(self.classifier), sums.rows
        if sums.terms is not None and (kept := vectorizer._adopt(sums.terms)) is not None:
            rows = rows[:, kept]
        if sums.is_summed:
            classifier._adopt(sums.classes, sums.weights, rows.toarray())
        else:
            rows = _sklearn.transformer_of(vectorizer).transform(
                rows.astype(vectorizer.dtype), False
            )
            classifier.fit(rows, sums.classes[sums.numbers], sums.weights)
        return vectorizer, classifier

    def _threads(self) -> int:
        return thread_count(self.vectorizer.n_jobs)
