"""From documents to rows."""

import struct
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Self

from fastbow.reference.analysis import Analyzer
from fastbow.reference.checks import not_a_string
from fastbow.reference.weights import Row, TfidfTransformer, WeightingParameters, normalized


@dataclass(kw_only=True)
class CountVectorizer(Analyzer):
    """Count terms. Of terms tied at the ``max_features`` cut, the first in sorted order stay.

    >>> CountVectorizer(min_df=2).fit(["red kite", "red fox"]).vocabulary_
    {'red': 0}
    """

    min_df: float = 1
    max_df: float = 1.0
    max_features: int | None = None
    vocabulary: Iterable[str] | None = None
    binary: bool = False

    def fit(self, documents: Iterable[Any]) -> Self:
        self.fit_transform(documents)
        return self

    def fit_transform(self, documents: Iterable[Any]) -> list[Row]:
        bags = [self._bag(document) for document in not_a_string(documents)]
        if isinstance(self.vocabulary, Mapping):
            self.vocabulary_: dict[str, int] = dict(self.vocabulary)
        else:
            terms = self._kept_terms(bags) if self.vocabulary is None else self.vocabulary
            terms = sorted(terms) if isinstance(terms, set) else not_a_string(terms, "terms")
            self.vocabulary_ = {term: column for column, term in enumerate(terms)}
        return [self._row(bag) for bag in bags]

    def transform(self, documents: Iterable[Any]) -> list[Row]:
        return [self._row(self._bag(document)) for document in not_a_string(documents)]

    def get_feature_names_out(self) -> list[str]:
        return sorted(self.vocabulary_, key=self.vocabulary_.__getitem__)

    def _bag(self, document: Any) -> Mapping[str, int]:
        terms = self.analyze(document)
        return dict.fromkeys(terms, 1) if self.binary else Counter(terms)

    def _row(self, bag: Mapping[str, int]) -> Row:
        columns = self.vocabulary_
        return dict(sorted((columns[term], n) for term, n in bag.items() if term in columns))

    def _kept_terms(self, bags: list[Mapping[str, int]]) -> list[str]:
        frequencies = Counter(term for bag in bags for term in bag)
        fewest, most = (
            limit if isinstance(limit, int) else limit * len(bags)
            for limit in (self.min_df, self.max_df)
        )
        terms = sorted(term for term, count in frequencies.items() if fewest <= count <= most)
        if not terms:
            raise ValueError(
                "empty vocabulary; no term was found, or none passed min_df and max_df"
            )
        if self.max_features is None:
            return terms
        totals: Counter[str] = Counter()
        for bag in bags:
            totals.update(bag)
        return sorted(sorted(terms, key=totals.__getitem__, reverse=True)[: self.max_features])


@dataclass(kw_only=True)
class TfidfVectorizer(WeightingParameters, CountVectorizer):
    """Count terms, then weight them.

    >>> TfidfVectorizer(norm="l1").fit_transform(["red kite"])
    [{0: 0.5, 1: 0.5}]
    """

    def fit_transform(self, documents: Iterable[Any]) -> list[Row]:
        counts = super().fit_transform(documents)
        weighting = {field.name: getattr(self, field.name) for field in fields(TfidfTransformer)}
        self._transformer = TfidfTransformer(**weighting).fit(counts, len(self.vocabulary_))
        self.idf_ = self._transformer.idf_
        return self._transformer.transform(counts)

    def transform(self, documents: Iterable[Any]) -> list[Row]:
        return self._transformer.transform(super().transform(documents))


@dataclass(kw_only=True)
class HashingVectorizer(Analyzer):
    """Count terms in the columns that their hashes pick.

    >>> HashingVectorizer(n_features=10, norm=None).transform(["foo"])
    [{2: -1}]
    """

    n_features: int = 2**20
    binary: bool = False
    norm: str | None = "l2"
    alternate_sign: bool = True

    def fit(self, documents: Iterable[Any]) -> Self:
        return self

    def transform(self, documents: Iterable[Any]) -> list[Row]:
        # Hashing is slow in Python, and most terms occur more than once.
        hash_of = lru_cache(maxsize=1 << 20)(murmur3)
        rows = []
        for document in not_a_string(documents):
            row: Row = {}
            for term, count in Counter(self.analyze(document)).items():
                value = hash_of(term)
                column = abs(value) % self.n_features
                signed = -count if self.alternate_sign and value < 0 else count
                row[column] = 1 if self.binary else row.get(column, 0) + signed
            rows.append(normalized(dict(sorted(row.items())), self.norm))
        return rows

    fit_transform = transform


_MASK = 0xFFFFFFFF


def murmur3(term: str) -> int:
    """The signed 32-bit MurmurHash3 of the term's UTF-8, with seed 0."""
    data = term.encode()
    *blocks, tail = struct.unpack_from(f"<{len(data) // 4 + 1}I", data + bytes(4))
    state = 0
    for block in blocks:
        state ^= _mix_block(block)
        state = ((state << 13 | state >> 19) * 5 + 0xE6546B64) & _MASK
    state ^= _mix_block(tail) ^ len(data)
    state = (state ^ state >> 16) * 0x85EBCA6B & _MASK
    state = (state ^ state >> 13) * 0xC2B2AE35 & _MASK
    state ^= state >> 16
    return state - (state >> 31 << 32)


def _mix_block(block: int) -> int:
    block = block * 0xCC9E2D51 & _MASK
    return (block << 15 | block >> 17) * 0x1B873593 & _MASK
