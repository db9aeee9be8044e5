"""An index that changes, against the reference's fresh fit on the texts that are left."""

import io
import pickle

import fastbow
import numpy as np
import pytest
from fastbow import reference

from tests.fuzz.choices import any_simd_level

_BM25 = {"tf_scheme": "bm25", "idf_scheme": "bm25"}
_VECTORIZERS = [
    ("TfidfVectorizer", _BM25),
    ("TfidfVectorizer", _BM25 | {"ngram_range": (1, 2), "b": 1}),
    ("TfidfVectorizer", _BM25 | {"idf_scheme": "textbook", "binary": True}),
    ("TfidfVectorizer", _BM25 | {"analyzer": "char_wb", "ngram_range": (2, 3), "k1": 0}),
    ("TfidfVectorizer", _BM25 | {"min_df": 2}),
    ("TfidfVectorizer", {}),
    ("TfidfVectorizer", {"sublinear_tf": True, "ngram_range": (2, 2), "max_df": 0.8}),
    ("TfidfVectorizer", {"vocabulary": ["aa", "dd", "zz"]}),
    ("CountVectorizer", {}),
    ("HashingVectorizer", {"n_features": 8}),
]
_WORDS = ["aa", "aa", "bb", "cc", "dd", "ee", "éé", "中文", "a_word_of_more_than_sixteen_bytes"]
_WORDS += ["ff " * 300]
_SLACK = 1e-9


def _text(choices):
    return " ".join(choices.choice(_WORDS) for _ in range(choices.randrange(6)))


class _Changes:
    """The index, and beside it a dict of each live id's text and shelf."""

    def __init__(self, choices):
        self.choices, self.live, self.added = choices, {}, 0
        self.name, self.parameters = choices.choice(_VECTORIZERS)
        self.has_ids = choices.choice([True, False])
        self.index = fastbow.SimilarityIndex(getattr(fastbow, self.name)(**self.parameters))
        self.add(["aa bb cc", "aa dd", "ee bb"])

    def add(self, texts=None):
        choices = self.choices
        texts = texts or [_text(choices) for _ in range(choices.choice([1, 1, 1, 2, 5, 0]))]
        ids = range(self.added, self.added + len(texts))
        if self.has_ids:
            first = choices.randrange(16)
            ids = [n if n % 2 else str(n) for n in range(first, first + len(texts))]
        shelves = [choices.randrange(3) for _ in texts]
        self.index.add(texts, ids=ids if self.has_ids else None, metadata={"shelf": shelves})
        self.added += len(texts)
        for key, text, shelf in zip(ids, texts, shelves, strict=True):
            self.live.pop(key, None)
            self.live[key] = text, shelf

    def some_ids(self):
        step = self.choices.choice([99, 99, 3, 2, 1])
        return list(self.live)[self.choices.randrange(len(self.live) + 1) :: step]

    def remove(self):
        self.index.remove(ids := self.some_ids())
        self.live = {key: value for key, value in self.live.items() if key not in ids}

    def fail(self):
        """The searches that follow show that nothing changed."""
        with pytest.raises(ValueError, match="999"):
            self.index.remove([*self.some_ids(), 999])
        ids = [*self.some_ids(), 998, 999]
        with pytest.raises(ValueError, match="row 1"):
            self.index.add(["aa", None], ids=ids[:2] if self.has_ids else None)

    def reopen(self):
        if self.choices.randrange(2):
            self.index = pickle.loads(pickle.dumps(self.index))
        else:
            fastbow.save(self.index, file := io.BytesIO())
            self.index = fastbow.load(io.BytesIO(file.getvalue()))

    def fresh_scores(self, query):
        if not self.live:
            return {}
        plain = reference.SimilarityIndex(getattr(reference, self.name)(**self.parameters))
        try:
            plain.fit([text for text, _ in self.live.values()])
        except ValueError:
            # No term is left.
            return {}
        ids = list(self.live)
        return {ids[at]: score for at, score in zip(*plain.search(query, None), strict=True)}

    def search(self):
        choices = self.choices
        query, k = f"{_text(choices)} aa", choices.choice([None, 1, 2, 5, 99])
        threshold = choices.choice([0.3, 0.9, *[None, None] * (k is not None)])
        on_shelf = [key for key, (_, shelf) in self.live.items() if shelf == 1]
        listed = self.some_ids()
        where, allowed = choices.choice(
            [(None, self.live), ({"shelf": 1}, on_shelf), (listed, listed)]
        )
        expected = {key: score for key, score in self.fresh_scores(query).items() if key in allowed}
        ids, scores = (
            each.tolist() for each in self.index.search(query, k, threshold, where=where)
        )

        assert self.index.n_documents_ == len(self.live)
        assert len(set(ids)) == len(ids) <= (k or len(ids))
        assert set(ids) <= set(allowed)
        assert scores == sorted(scores, reverse=True)
        np.testing.assert_allclose(scores, [expected.get(key, 0) for key in ids], atol=_SLACK)
        lowest = -np.inf if threshold is None else threshold
        assert all(score > lowest - _SLACK for score in scores)
        # Rounding decides between near ties, and whether terms of opposite signs sum to zero.
        bar = (scores[-1] if len(ids) == k else lowest) + _SLACK
        assert {key for key, s in expected.items() if s > bar and abs(s) > _SLACK} <= set(ids)


def index(choices):
    """After any changes, a search finds the best matches of a fresh fit."""
    with any_simd_level(choices):
        changes = _Changes(choices)
        steps = [changes.add] * 6 + [changes.remove, changes.search] * 2
        for _ in range(choices.randrange(24)):
            choices.choice([*steps, changes.fail, changes.reopen])()
        changes.search()
