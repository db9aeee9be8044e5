"""From documents to rows: counts, tf-idf weights, hashes and handcrafted features."""

import math
import re
import struct
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Self

from fastbow.reference.analysis import (
    Analyzer,
    Document,
    check_choice,
    not_a_string,
    occurrences,
    words_and_symbols,
)

Row = dict[int, float]

_SMILES = (r"[:;=]-?[)\]]", r"[:;=]-?[DPp]\b", r"<3\b", "[😀-😊😍😎😘🙂🥰🤣👍❤]")
_FROWNS = (r"[:;=]['-]?[(\[]", r"[:=]['-]?/(?![\w/])", r"</3\b", "[😞-😢😩😫😭🙁☹👎💔]")
_MASK = 0xFFFFFFFF


def normalized(row: Row, norm: str | None) -> Row:
    if norm is None:
        return row
    check_choice("norm", norm, None, "l1", "l2")
    size = sum(map(abs, row.values())) if norm == "l1" else math.hypot(*row.values())
    return {column: value / size for column, value in row.items()} if size else row


@dataclass(kw_only=True)
class WeightingParameters:
    """The parameters that `TfidfTransformer` and `TfidfVectorizer` share."""

    norm: str | None = "l2"
    use_idf: bool = True
    smooth_idf: bool = True
    sublinear_tf: bool = False
    tf_scheme: str | None = None
    idf_scheme: str | None = None
    log_base: float | None = None
    k1: float = 1.2
    b: float = 0.75


@dataclass(kw_only=True)
class TfidfTransformer(WeightingParameters):
    """Weight rows of counts by tf-idf.

    >>> TfidfTransformer(norm=None, smooth_idf=False).fit_transform([{0: 3}, {0: 1}])
    [{0: 3.0}, {0: 1.0}]
    """

    def fit(self, rows: Sequence[Row], width: int | None = None) -> Self:
        """Learn the idf of ``width`` columns, or by default of all up to the last one in use."""
        check_choice("tf_scheme", self.tf_scheme, None, "raw", "binary", "log", "log1p", "bm25")
        check_choice("idf_scheme", self.idf_scheme, None, "none", "textbook", "smooth", "bm25")
        frequencies = Counter(column for row in rows for column in row)
        width = max(frequencies, default=-1) + 1 if width is None else width
        self.mean_length_ = sum(sum(row.values()) for row in rows) / max(len(rows), 1)
        self.idf_ = [self._idf(frequencies[column], len(rows)) for column in range(width)]
        return self

    def transform(self, rows: Sequence[Row]) -> list[Row]:
        return [normalized(self._weighted(row), self.norm) for row in rows]

    def fit_transform(self, rows: Sequence[Row]) -> list[Row]:
        return self.fit(rows).transform(rows)

    def _log(self, value: float) -> float:
        return math.log(value) if self.log_base is None else math.log(value, self.log_base)

    def _idf(self, frequency: int, documents: int) -> float:
        scheme = self.idf_scheme or ("none" if not self.use_idf else self.smooth_idf and "smooth")
        if scheme == "none":
            return 1.0
        if scheme == "smooth":
            return self._log((1 + documents) / (1 + frequency)) + 1
        if scheme == "bm25":
            return self._log(1 + (documents - frequency + 0.5) / (frequency + 0.5))
        if scheme == "textbook":
            return self._log(max(documents, 1) / max(frequency, 1))
        return self._log(documents / frequency) + 1 if frequency else math.inf

    def _tf(self, row: Row) -> Row:
        scheme = self.tf_scheme or ("log" if self.sublinear_tf else "raw")
        if scheme == "binary":
            return dict.fromkeys(row, 1.0)
        if scheme == "log":
            return {column: 1 + self._log(count) for column, count in row.items()}
        if scheme == "log1p":
            return {column: self._log(1 + count) for column, count in row.items()}
        if scheme == "bm25" and row:
            damping = self.k1 * (1 - self.b + self.b * sum(row.values()) / (self.mean_length_ or 1))
            return {column: n * (self.k1 + 1) / (n + damping) for column, n in row.items()}
        return row

    def _weighted(self, row: Row) -> Row:
        idf = self.idf_
        return {column: tf * idf[column] for column, tf in self._tf(row).items()}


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

    def fit(self, documents: Iterable[Document]) -> Self:
        self.fit_transform(documents)
        return self

    def fit_transform(self, documents: Iterable[Document]) -> list[Row]:
        bags = [self._bag(document) for document in not_a_string(documents)]
        if isinstance(self.vocabulary, Mapping):
            self.vocabulary_: dict[str, int] = dict(self.vocabulary)
        else:
            terms = self._kept_terms(bags) if self.vocabulary is None else self.vocabulary
            terms = sorted(terms) if isinstance(terms, set) else not_a_string(terms, "terms")
            self.vocabulary_ = {term: column for column, term in enumerate(terms)}
        return [self._row(bag) for bag in bags]

    def transform(self, documents: Iterable[Document]) -> list[Row]:
        return [self._row(self._bag(document)) for document in not_a_string(documents)]

    def get_feature_names_out(self) -> list[str]:
        return sorted(self.vocabulary_, key=self.vocabulary_.__getitem__)

    def _bag(self, document: Document) -> Mapping[str, int]:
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

    @property
    def idf_(self) -> list[float]:
        """Each column's inverse document frequency. Editing or assigning it takes effect."""
        return self._transformer.idf_

    @idf_.setter
    def idf_(self, idf: list[float]) -> None:
        if not hasattr(self, "_transformer"):
            self._transformer = self._new_transformer()
        self._transformer.idf_ = idf

    def _new_transformer(self) -> TfidfTransformer:
        return TfidfTransformer(**{f.name: getattr(self, f.name) for f in fields(TfidfTransformer)})

    def fit_transform(self, documents: Iterable[Document]) -> list[Row]:
        counts = super().fit_transform(documents)
        self._transformer = self._new_transformer().fit(counts, len(self.vocabulary_))
        return self._transformer.transform(counts)

    def transform(self, documents: Iterable[Document]) -> list[Row]:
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

    def fit(self, documents: Iterable[Document]) -> Self:
        return self

    def transform(self, documents: Iterable[Document]) -> list[Row]:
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


@dataclass
class TextStats:
    """Characters, tokens, positive and negative emoticons, and the hits in each word list.

    >>> TextStats({"praise": ["great", "well done"]}).transform(["Great, well done :)"])
    [[19, 3, 1, 0, 2]]
    """

    word_lists: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def transform(self, texts: Iterable[str]) -> list[list[int]]:
        lists = [
            set(map(words_and_symbols, not_a_string(phrases, "phrases")))
            for phrases in self.word_lists.values()
        ]
        rows = []
        for text in not_a_string(texts):
            words = words_and_symbols(text)
            faces = [
                sum(len(re.findall(face, text)) for face in kind) for kind in (_SMILES, _FROWNS)
            ]
            hits = [sum(occurrences(phrase, words) for phrase in phrases) for phrases in lists]
            rows.append([len(text), len(re.findall(r"\w+", text)), *faces, *hits])
        return rows

    fit_transform = transform
