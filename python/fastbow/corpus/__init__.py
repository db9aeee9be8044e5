"""Texts in files: reading them, and jobs on more of them than fit in memory.

>>> from fastbow import CountVectorizer, corpus
>>> CountVectorizer().fit_transform(corpus.read("examples/reviews.csv")).shape[0]
120
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastbow.corpus.reading import Corpus, read
    from fastbow.jobs.auditing import audit
    from fastbow.jobs.predicting import predict
    from fastbow.jobs.shards import Shards
    from fastbow.jobs.streamed_evaluation import evaluate
    from fastbow.jobs.topics import topics
    from fastbow.jobs.training import train
    from fastbow.jobs.vectorizing import vectorize

__all__ = [
    "Corpus",
    "Shards",
    "audit",
    "evaluate",
    "predict",
    "read",
    "topics",
    "train",
    "vectorize",
]

_MODULES = {
    "Corpus": "corpus.reading",
    "Shards": "jobs.shards",
    "audit": "jobs.auditing",
    "evaluate": "jobs.streamed_evaluation",
    "predict": "jobs.predicting",
    "read": "corpus.reading",
    "topics": "jobs.topics",
    "train": "jobs.training",
    "vectorize": "jobs.vectorizing",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"fastbow.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
