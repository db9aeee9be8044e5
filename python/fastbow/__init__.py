"""Bag-of-words text tools: scikit-learn's numbers, computed in Rust.

>>> from fastbow import TfidfVectorizer
>>> TfidfVectorizer().fit_transform(["red kite", "red fox"]).shape
(2, 3)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastbow import migrations

migrations.add_moved_modules()

# Importing scikit-learn takes about a second, so `__getattr__` imports each name on first use.
# Type checkers and documentation tools run no code, so they read these imports and `__all__`.
if TYPE_CHECKING:
    from fastbow import corpus, metrics, reference
    from fastbow.acceleration.switch import accelerate
    from fastbow.classifiers.language import LanguageModelClassifier
    from fastbow.classifiers.logistic import LogisticRegression
    from fastbow.classifiers.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
    from fastbow.classifiers.nbsvm import NBSVM
    from fastbow.classifiers.neighbors import KNeighborsClassifier
    from fastbow.classifiers.rules import RuleClassifier
    from fastbow.classifiers.svm import LinearSVC
    from fastbow.classifiers.text import TextClassifier
    from fastbow.saving import load, save
    from fastbow.similarity.deduplication import dedupe
    from fastbow.similarity.index import SimilarityIndex
    from fastbow.similarity.matching import match
    from fastbow.similarity.pairwise import (
        cosine_distances,
        cosine_similarity,
        euclidean_distances,
        linear_kernel,
        top_k,
    )
    from fastbow.text_model.model import TextModel
    from fastbow.training.path import tune
    from fastbow.training.pruning import prune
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
    "LinearSVC",
    "LogisticRegression",
    "MultinomialNB",
    "RuleClassifier",
    "SimilarityIndex",
    "TextClassifier",
    "TextModel",
    "TextStats",
    "TfidfTransformer",
    "TfidfVectorizer",
    "accelerate",
    "corpus",
    "cosine_distances",
    "cosine_similarity",
    "dedupe",
    "euclidean_distances",
    "linear_kernel",
    "load",
    "match",
    "metrics",
    "prune",
    "reference",
    "save",
    "top_k",
    "tune",
]

_MODULES = {
    "acceleration.switch": ["accelerate"],
    "classifiers.language": ["LanguageModelClassifier"],
    "classifiers.logistic": ["LogisticRegression"],
    "classifiers.naive_bayes": ["BernoulliNB", "ComplementNB", "MultinomialNB"],
    "classifiers.nbsvm": ["NBSVM"],
    "classifiers.neighbors": ["KNeighborsClassifier"],
    "classifiers.rules": ["RuleClassifier"],
    "classifiers.svm": ["LinearSVC"],
    "classifiers.text": ["TextClassifier"],
    "training.path": ["tune"],
    "similarity.deduplication": ["dedupe"],
    "similarity.index": ["SimilarityIndex"],
    "similarity.matching": ["match"],
    "similarity.pairwise": [
        "cosine_distances",
        "cosine_similarity",
        "euclidean_distances",
        "linear_kernel",
        "top_k",
    ],
    "saving": ["load", "save"],
    "text_model.model": ["TextModel"],
    "training.pruning": ["prune"],
    "vectorizers.count": ["CountVectorizer"],
    "vectorizers.hashing": ["HashingVectorizer"],
    "vectorizers.stats": ["TextStats"],
    "vectorizers.tfidf": ["TfidfTransformer", "TfidfVectorizer"],
}


def load_ipython_extension(shell: Any) -> None:
    """``%load_ext fastbow`` calls `accelerate`, and puts the result in ``fastbow_report``."""
    shell.meta["fastbow"] = acceleration = __getattr__("accelerate")()
    shell.push({"fastbow_report": acceleration})


def unload_ipython_extension(shell: Any) -> None:
    """``%unload_ext fastbow`` undoes what loading the extension did."""
    shell.meta.pop("fastbow").undo()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fastbow")
    if name not in __all__:
        raise AttributeError(f"module 'fastbow' has no attribute {name!r}")
    for module, names in _MODULES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"fastbow.{module}"), name))
    return import_module(f"fastbow.{name}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
