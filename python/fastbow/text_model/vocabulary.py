"""A fitted vocabulary. Its terms stay in Rust until a user asks for them, and a dict then rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.characters import has_word
from fastbow.core import native
from fastbow.core.csr import plain
from fastbow.core.editable import Editable
from fastbow.core.values import downcast, memoized

STATE_VERSION = 2
_MOST_TERMS = 2**31 - 1
_SLICE = 1 << 16


class Placeholders:
    """Bytes that the core counts in place of terms that are not strings. No UTF-8 has 0xFE."""

    def __init__(self) -> None:
        self.codes: dict[Any, bytes] = {}

    def add(self, term: Any) -> bytes:
        return self.codes.setdefault(term, b"\xfe%d" % len(self.codes))

    def find(self, term: Any) -> bytes:
        return self.codes.get(term, b"\xfe")

    def restore(self, terms: list[Any]) -> list[Any]:
        originals = {code: term for term, code in self.codes.items()}
        return [originals.get(term, term) for term in terms] if originals else terms


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms and their columns at one moment: either as a fit learned them, or from a dict."""

    learned: native.Vocabulary | None
    items: tuple[list[Any], list[Any]] | None = None

    @memoized
    def strings(self) -> list[Any]:
        """The terms: in column order if they were learned, and otherwise in the dict's."""
        if self.items is not None:
            return self.items[0]
        assert self.learned is not None
        return self.learned.terms()

    @memoized
    def listed(self) -> tuple[list[Any], list[Any]]:
        """The terms, and their columns."""
        return self.items or (self.strings, list(range(len(self.strings))))

    @memoized
    def _indexes(self) -> dict[bytes | None, tuple[native.Index, Placeholders]]:
        return {}

    @memoized
    def checksum(self) -> int | None:
        """None unless the terms are as a fit left them."""
        if self.learned is None:
            return None
        _, text, *arrays, _ = self.learned.parts()
        return crc32(b"".join([text, *(array.data for array in arrays)]))

    @memoized
    def are_words(self) -> NDArray[np.float64]:
        """By column, 1 if the term is more than punctuation and spaces."""
        # These strings are needed only once, so they are not kept.
        names = self.names() if self.learned is None else self.learned.terms()
        return np.fromiter(map(has_word, names), np.float64)

    def names(self, columns: list[int] | None = None) -> NDArray[np.object_]:
        """The terms at ``columns``, or else all of them in column order."""
        if self.learned is None:
            terms, numbers = self.listed
            order = np.argsort(np.asarray(numbers), kind="stable")
            names = np.asarray([terms[at] for at in order.tolist()], dtype=object)
            return names if columns is None else names[columns]
        terms = self.strings if columns is None else self.learned.terms(columns)
        return np.fromiter(terms, object, len(terms))

    def index(self, analyzer: native.Analyzer) -> tuple[native.Index, Placeholders]:
        """The hash tables in which the core looks up that analyzer's terms."""
        separator = None if self.learned is None else analyzer.chain_separator
        if found := self._indexes.get(separator):
            return found
        placeholders = Placeholders()
        if self.learned is None:
            terms, columns = self.listed
            index = native.Index(terms, as_columns(columns), len(terms), placeholders.add)
        else:
            index = self.learned.index(separator)
        return self._indexes.setdefault(separator, (index, placeholders))


class Vocabulary:
    """The column of each term, from a native vocabulary or from a user's mapping."""

    def __init__(self, source: Any) -> None:
        #: Whether there is a dict that users may edit.
        self.has_dict = not isinstance(source, native.Vocabulary)
        if isinstance(source, native.Vocabulary):
            self._fitted, self._fitted_size = Terms(source), len(source)
        else:
            vars(self)["_dict"] = Editable(source, partial(_terms_in, []))

    @memoized
    def _dict(self) -> Editable[Any, Terms]:
        terms = self._fitted.strings
        # A dict that has had a key other than a string stores its keys' hashes, and so it can grow
        # without reading the strings again.
        mapping: dict[Any, int] = {None: 0}
        items = zip(terms, range(len(terms)), strict=True)
        # The dict is filled in slices, so that Ctrl-C is noticed between them.
        for _ in range(0, len(terms), _SLICE):
            mapping.update(islice(items, _SLICE))
        del mapping[None]
        return Editable(mapping, partial(_terms_in, [self._fitted]))

    def __len__(self) -> int:
        return len(self._dict.value) if self.has_dict else self._fitted_size

    def as_dict(self) -> dict[Any, int]:
        """The live dict: editing it takes effect."""
        mapping, self.has_dict = self._dict.lend(), True
        return mapping

    def held_dict(self) -> Mapping[Any, Any] | None:
        """The dict if a user holds it, in which case `terms` must check all of it for edits."""
        return self._dict.value if self.has_dict and self._dict.is_held() else None

    def terms(self) -> Terms:
        return self._dict.derived() if self.has_dict else self._fitted

    def to_state(self) -> Any:
        """A dict or, if it is as a fit left it, the tuple that docs/model-file.md describes."""
        if (terms := self.terms()).learned is None:
            return dict(zip(terms.listed[0], np.asarray(terms.listed[1]).tolist(), strict=True))
        joiner, text, *arrays, width = terms.learned.parts()
        joiner_text = None if joiner is None else joiner.decode()
        return STATE_VERSION, joiner_text, text, *map(downcast, arrays), width

    @classmethod
    def from_state(cls, state: Any) -> "Vocabulary":
        if not isinstance(state, tuple):
            return cls(state)
        if state[0] > STATE_VERSION:
            raise ValueError("This vectorizer was saved by a newer fastbow. Upgrade to load it.")
        version, joiner, text, *arrays, width = state
        if version == 1:
            # It has each word's end, and a term's prefix and last part in one 64-bit number.
            ends, nodes = arrays
            arrays = [np.diff(ends, prepend=np.uint64(0)), (nodes >> 32) + 1, nodes]
        elif joiner is not None:
            joiner = joiner.encode()
        lengths, prefixes, lasts = (plain(array, np.uint32) for array in arrays)
        return cls(native.Vocabulary(joiner, text, lengths, prefixes, lasts, width))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)


def terms_to_state(terms: native.Vocabulary | None, known: native.Vocabulary | None) -> Any:
    """If the terms are the ``known`` ones, they are stored as True and not a second time."""
    return terms is not None and (terms is known or Vocabulary(terms).to_state())


def terms_from_state(state: Any, known: native.Vocabulary | None) -> native.Vocabulary | None:
    if isinstance(state, bool):
        return known if state else None
    return Vocabulary.from_state(state).terms().learned


def _terms_in(seen: list[Terms], mapping: Any) -> Terms:
    """Reuse the first or the latest terms in ``seen`` if they match, to keep their hash tables."""
    mapping = mapping if isinstance(mapping, dict) else dict(mapping.items())
    items = list(mapping), list(mapping.values())
    if not (terms := next((terms for terms in seen if terms.listed == items), None)):
        seen[1:] = [terms := Terms(None, items)]
    return terms


def as_columns(values: Any) -> NDArray[np.uint32]:
    columns = np.asarray(values)
    if columns.size and (
        columns.dtype.kind not in "biuf"
        or not np.all((columns >= 0) & (columns < _MOST_TERMS) & (columns % 1 == 0))
    ):
        raise ValueError("The values of vocabulary_ must be column numbers, from 0 up.")
    return columns.astype(np.uint32)
