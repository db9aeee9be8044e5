"""The same methods in plain Python, on the standard library alone.

They share no code with the fast path, so they serve as its cross-check, as the pure-Python
baseline in benchmarks, and as a readable statement of what is computed. A matrix is a list of
rows, and a row is a dict from column to value.

>>> from fastbow import reference
>>> reference.CountVectorizer().fit_transform(["red kite", "red red fox"])
[{1: 1, 2: 1}, {0: 1, 2: 2}]
"""

from fastbow.reference import metrics
from fastbow.reference.classifiers import (
    NBSVM,
    LanguageModelClassifier,
    LinearSVC,
    LogisticRegression,
    RuleClassifier,
)
from fastbow.reference.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from fastbow.reference.search import (
    KNeighborsClassifier,
    SimilarityIndex,
    cosine_distances,
    cosine_similarity,
    euclidean_distances,
    linear_kernel,
    top_k,
)
from fastbow.reference.vectorizers import (
    CountVectorizer,
    HashingVectorizer,
    TextStats,
    TfidfTransformer,
    TfidfVectorizer,
)

__all__ = [
    "NBSVM",
    "BernoulliNB",
    "ComplementNB",
    "CountVectorizer",
    "HashingVectorizer",
    "KNeighborsClassifier",
    "LanguageModelClassifier",
    "LinearSVC",
    "LogisticRegression",
    "MultinomialNB",
    "RuleClassifier",
    "SimilarityIndex",
    "TextStats",
    "TfidfTransformer",
    "TfidfVectorizer",
    "cosine_distances",
    "cosine_similarity",
    "euclidean_distances",
    "linear_kernel",
    "metrics",
    "top_k",
]
