"""Bag-of-words text tools: scikit-learn's numbers, computed in Rust.

>>> from fastbow import TfidfVectorizer
>>> TfidfVectorizer().fit_transform(["red kite", "red fox"]).shape
(2, 3)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastbow.lazy import load_name

if TYPE_CHECKING:
    from fastbow import corpus, metrics, reference
    from fastbow.classifiers.language import LanguageModelClassifier
    from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
    from fastbow.classifiers.nbsvm import NBSVM
    from fastbow.classifiers.neighbors import KNeighborsClassifier
    from fastbow.classifiers.rules import RuleClassifier
    from fastbow.classifiers.text import TextClassifier
    from fastbow.classifiers.tuning import tune
    from fastbow.similarity.index import SimilarityIndex
    from fastbow.similarity.pairwise import (
        cosine_distances,
        cosine_similarity,
        euclidean_distances,
        linear_kernel,
    )
    from fastbow.similarity.top_k import top_k
    from fastbow.storage import load, save
    from fastbow.vectorizers.count import CountVectorizer
    from fastbow.vectorizers.hashing import HashingVectorizer
    from fastbow.vectorizers.stats import TextStats
    from fastbow.vectorizers.tfidf import TfidfTransformer, TfidfVectorizer

__all__ = [
    "NBSVM",
    "BernoulliNB",
    "ComplementNB",
    "CountVectorizer",
    "HashingVectorizer",
    "KNeighborsClassifier",
    "LanguageModelClassifier",
    "MultinomialNB",
    "RuleClassifier",
    "SimilarityIndex",
    "TextClassifier",
    "TextStats",
    "TfidfTransformer",
    "TfidfVectorizer",
    "corpus",
    "cosine_distances",
    "cosine_similarity",
    "euclidean_distances",
    "linear_kernel",
    "load",
    "metrics",
    "reference",
    "save",
    "top_k",
    "tune",
]

_HOMES = {
    "BernoulliNB": "classifiers.naive_bayes",
    "ComplementNB": "classifiers.naive_bayes",
    "CountVectorizer": "vectorizers.count",
    "HashingVectorizer": "vectorizers.hashing",
    "KNeighborsClassifier": "classifiers.neighbors",
    "LanguageModelClassifier": "classifiers.language",
    "MultinomialNB": "classifiers.naive_bayes",
    "NBSVM": "classifiers.nbsvm",
    "RuleClassifier": "classifiers.rules",
    "SimilarityIndex": "similarity.index",
    "TextClassifier": "classifiers.text",
    "TextStats": "vectorizers.stats",
    "TfidfTransformer": "vectorizers.tfidf",
    "TfidfVectorizer": "vectorizers.tfidf",
    "cosine_distances": "similarity.pairwise",
    "cosine_similarity": "similarity.pairwise",
    "euclidean_distances": "similarity.pairwise",
    "linear_kernel": "similarity.pairwise",
    "load": "storage",
    "save": "storage",
    "top_k": "similarity.top_k",
    "tune": "classifiers.tuning",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fastbow")
    if name in __all__ and name not in _HOMES:
        return import_module(f"fastbow.{name}")
    return load_name(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
