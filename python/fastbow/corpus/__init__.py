"""Texts in files: reading them, and jobs on more of them than fit in memory.

>>> from fastbow import CountVectorizer, corpus
>>> CountVectorizer().fit_transform(corpus.read("examples/reviews.csv")).shape[0]
120
"""

from fastbow.corpus.reading import Corpus, read

__all__ = ["Corpus", "read"]
