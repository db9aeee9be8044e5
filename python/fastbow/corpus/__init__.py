"""Texts in files: reading them, and jobs on more of them than fit in memory.

>>> from fastbow import CountVectorizer, corpus
>>> CountVectorizer().fit_transform(corpus.read("examples/reviews.csv")).shape[0]
120
"""

from typing import TYPE_CHECKING, Any

from fastbow.lazy import load_name

if TYPE_CHECKING:
    from fastbow.corpus.jobs.evaluating import evaluate
    from fastbow.corpus.jobs.predicting import predict
    from fastbow.corpus.jobs.shards import Shards
    from fastbow.corpus.jobs.training import train
    from fastbow.corpus.jobs.vectorizing import vectorize
    from fastbow.corpus.reading import Corpus, read

__all__ = ["Corpus", "Shards", "evaluate", "predict", "read", "train", "vectorize"]

_HOMES = {
    "Corpus": "reading",
    "Shards": "jobs.shards",
    "evaluate": "jobs.evaluating",
    "predict": "jobs.predicting",
    "read": "reading",
    "train": "jobs.training",
    "vectorize": "jobs.vectorizing",
}


def __getattr__(name: str) -> Any:
    return load_name(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
