"""What is measured. A case gives each contender the same input, and says how outputs compare."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import fastbow
import numpy as np
import scipy.sparse as sp
from fastbow import reference
from fastbow.cli.demo import as_matrix
from fastbow.cli.passages import standard_library_passages
from sklearn import naive_bayes
from sklearn.feature_extraction import text
from sklearn.metrics import pairwise

from tests import corpora
from tests.support import as_rows, assert_close, assert_same_matrix

THREADS = 2
FASTBOW, SCIKIT_LEARN, REFERENCE = "fastbow", "scikit-learn", "reference"
LIBRARIES = {
    FASTBOW: fastbow,
    SCIKIT_LEARN: SimpleNamespace(**vars(text) | vars(naive_bayes) | vars(pairwise)),
    REFERENCE: reference,
}


def same_output(ours, theirs):
    if sp.issparse(ours):
        assert_same_matrix(ours, as_matrix(theirs, ours.shape[1]).astype(ours.dtype, copy=False))
    elif np.asarray(ours).dtype.kind == "f":
        assert_close(ours, theirs)
    else:
        assert list(ours) == list(theirs)


@dataclass(frozen=True)
class Case:
    work: str
    corpus: str
    # From a contender's name and the corpus, to the call that is timed.
    prepare: Callable[[str, corpora.Corpus], Callable[[], Any]]
    peers: tuple[str, ...] = (SCIKIT_LEARN, REFERENCE)
    # How many times as fast as the fastest peer, the reference aside, fastbow should be.
    target: float | None = None
    # The most memory that it should add, as a share of what scikit-learn adds.
    memory_target: float | None = None
    check: Callable[[Any, Any], None] = field(default=same_output)

    @property
    def name(self):
        return f"{self.work}: {self.corpus if corpora.FOLDER else 'demo text'}"

    def call(self, contender):
        return self.prepare(contender, load(self.corpus))


def load(name):
    if corpora.FOLDER:
        return corpora.load(name)
    return corpora.Corpus(
        [
            {"text": p.text, "label": p.package, "split": "train" if number % 5 else "test"}
            for number, p in enumerate(standard_library_passages())
        ]
    )


def vectorizing(name, method, **parameters):
    def prepare(contender, corpus):
        vectorizer, texts = getattr(LIBRARIES[contender], name)(**parameters), corpus.texts()
        if method == "transform":
            vectorizer.fit(texts)
        return lambda: getattr(vectorizer, method)(texts)

    return prepare


def matrices(corpus, **parameters):
    """Tf-idf rows of the training and the test split."""
    vectorizer = fastbow.TfidfVectorizer(**parameters)
    return vectorizer.fit_transform(corpus.texts("train")), vectorizer.transform(
        corpus.texts("test")
    )


def naive_bayes_from_a_matrix(contender, corpus):
    (train, test), labels = matrices(corpus), corpus.labels("train")
    if contender == REFERENCE:
        train, test = as_rows(train), as_rows(test)
    return lambda: LIBRARIES[contender].MultinomialNB().fit(train, labels).predict(test)


def dense_cosines(contender, corpus):
    train, test = matrices(corpus, dtype=np.float32)
    return lambda: LIBRARIES[contender].cosine_similarity(test, train)


NEWS, BIGRAMS = "20newsgroups", {"ngram_range": (1, 2)}
CASES = [
    Case("tf-idf fit_transform", NEWS, vectorizing("TfidfVectorizer", "fit_transform"), target=15),
    Case("tf-idf transform", NEWS, vectorizing("TfidfVectorizer", "transform"), target=15),
    Case(
        "tf-idf 1-2-grams fit_transform",
        NEWS,
        vectorizing("TfidfVectorizer", "fit_transform", **BIGRAMS),
        target=15,
        memory_target=0.5,
    ),
    Case(
        "hashing 1-2-grams",
        NEWS,
        vectorizing("HashingVectorizer", "transform", **BIGRAMS),
        target=15,
    ),
    Case(
        "tf-idf char_wb 2-4-grams fit_transform",
        "langid_sentences",
        vectorizing("TfidfVectorizer", "fit_transform", analyzer="char_wb", ngram_range=(2, 4)),
        target=15,
    ),
    Case("MultinomialNB fit and predict", NEWS, naive_bayes_from_a_matrix),
    Case("dense cosine_similarity", NEWS, dense_cosines, peers=(SCIKIT_LEARN,)),
]
