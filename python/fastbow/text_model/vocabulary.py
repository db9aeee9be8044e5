"""A fitted vocabulary. Its terms stay in Rust until a user asks for them as a dict."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.characters import alphabet, has_word
from fastbow.core import native
from fastbow.core.csr import plain
from fastbow.core.values import downcast, memoized

if TYPE_CHECKING:
    from fastbow.core.linear import LinearModel

STATE_VERSION = 2

#: A dict or, for terms that are as a fit left them, the tuple that docs/model-file.md describes.
StoredTerms = dict[Hashable, int] | tuple[Any, ...]


class Placeholders:
    """Bytes that the core counts in place of terms that are not strings. No UTF-8 has 0xFE."""

    def __init__(self) -> None:
        self.codes: dict[Hashable, bytes] = {}

    def add(self, term: Hashable) -> bytes:
        return self.codes.setdefault(term, b"\xfe%d" % len(self.codes))

    def find(self, term: Hashable) -> bytes:
        return self.codes.get(term, b"\xfe")

    def restore(self, terms: list[Any]) -> list[Any]:
        originals = {code: term for term, code in self.codes.items()}
        return [originals.get(term, term) for term in terms] if originals else terms


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms and their columns: either as a fit learned them, or copied from a dict."""

    learned: native.Vocabulary | None
    items: tuple[list[Hashable], list[int]] = ([], [])

    @classmethod
    def of(cls, mapping: Mapping[Hashable, int]) -> "Terms":
        # A pandas Series maps terms too, but it iterates over its values.
        mapping = mapping if isinstance(mapping, dict) else dict(mapping.items())
        return cls(None, (list(mapping), list(mapping.values())))

    def __len__(self) -> int:
        return len(self.items[0] if self.learned is None else self.learned)

    @memoized
    def strings(self) -> Sequence[Hashable]:
        """The terms: in column order if they were learned, and otherwise in the dict's."""
        return self.items[0] if self.learned is None else self.learned.terms()

    @memoized
    def listed(self) -> tuple[Sequence[Hashable], list[int]]:
        """The terms, and their columns."""
        return self.items if self.learned is None else (self.strings, list(range(len(self))))

    @memoized
    def _indexes(self) -> dict[bytes | None, tuple[native.Index, Placeholders]]:
        return {}

    @memoized
    def word_counter(self) -> "LinearModel":
        """Weights of 1 for the terms that are more than punctuation and spaces."""
        from fastbow.core.linear import LinearModel

        if self.learned is None:
            flags = np.fromiter(map(has_word, self.names()), bool)
        else:
            flags = self.learned.have_words(alphabet(False, None))
        return LinearModel(flags.astype(np.float64)[np.newaxis], np.zeros(1))

    def names(self, columns: list[int] | None = None) -> NDArray[np.object_]:
        """The terms at ``columns``, or else all of them in column order."""
        if self.learned is None:
            terms, numbers = self.items
            order = np.argsort(np.asarray(numbers), kind="stable")
            order = order if columns is None else order[columns]
            return np.asarray([terms[at] for at in order.tolist()], dtype=object)
        names = self.strings if columns is None else self.learned.terms(columns)
        return np.fromiter(names, object, len(names))

    def index(self, analyzer: native.Analyzer) -> tuple[native.Index, Placeholders]:
        """The hash tables in which the core looks up that analyzer's terms."""
        separator = None if self.learned is None else analyzer.chain_separator
        if found := self._indexes.get(separator):
            return found
        placeholders = Placeholders()
        if self.learned is None:
            terms, columns = self.items
            index = native.Index(terms, native.as_columns(columns), len(terms), placeholders.add)
        else:
            index = self.learned.index(separator)
        return self._indexes.setdefault(separator, (index, placeholders))


class Vocabulary:
    """The column of each term. Once a user has the dict, that dict is read on every call."""

    #: The dict that a user has read or assigned.
    handed_over: Mapping[Hashable, int] | None = None
    #: What the dict held when it was last read, and the terms that this came to.
    last_read: tuple[native.Entries, Terms] | None = None

    def __init__(self, source: Terms | native.Vocabulary | Mapping[Hashable, int]) -> None:
        if isinstance(source, native.Vocabulary):
            source = Terms(source)
        elif not isinstance(source, Terms):
            self.handed_over, source = source, Terms(None)
        self._fitted = source

    def __len__(self) -> int:
        return len(self._fitted if self.handed_over is None else self.handed_over)

    def as_dict(self) -> Mapping[Hashable, int]:
        """Hand over the dict, so that editing it takes effect."""
        return self.hand_over() if self.handed_over is None else self.handed_over

    def hand_over(
        self, order: NDArray[np.int32] | None = None, as_scalars: bool = False, threads: int = 1
    ) -> Mapping[Hashable, int]:
        """Make the dict. It may list the columns in another ``order``, and as NumPy's integers."""
        fitted, (terms, values) = self._fitted, self._fitted.items
        columns = np.arange(len(fitted), dtype=np.int32) if order is None else order
        if order is not None or fitted.learned is not None:
            values = list(columns.astype(np.int_)) if as_scalars else columns.tolist()
        # The spare key makes CPython store each key's hash in the dict. The dict then grows faster,
        # as it need not visit the strings again.
        mapping: dict[Hashable, int] = {(spare := object()): 0}
        if fitted.learned is None:
            mapping.update(
                zip(terms if order is None else [terms[at] for at in values], values, strict=True)
            )
        else:
            fitted.learned.add_to(mapping, columns, values, threads)
        del mapping[spare]
        self.last_read = native.Entries(mapping), fitted
        # Two threads that race both get the first one's dict.
        return vars(self).setdefault("handed_over", mapping)

    def terms(self) -> Terms:
        """The terms as they are now. Unedited ones keep their hash tables and compact form."""
        if (mapping := self.handed_over) is None:
            return self._fitted
        if (last_read := self.last_read) and last_read[0].are_in(mapping):
            return last_read[1]
        entries = native.Entries(mapping) if type(mapping) is dict else None
        terms = Terms.of(mapping)
        if len(terms) == len(self._fitted) and terms.items == self._fitted.listed:
            terms = self._fitted
        self.last_read = entries and (entries, terms)
        return terms

    def to_state(self) -> StoredTerms:
        if (terms := self.terms()).learned is None:
            return dict(zip(terms.items[0], np.asarray(terms.items[1]).tolist(), strict=True))
        joiner, text, *arrays, width = terms.learned.parts()
        joiner_text = None if joiner is None else joiner.decode()
        return STATE_VERSION, joiner_text, text, *map(downcast, arrays), width

    @classmethod
    def from_state(cls, state: StoredTerms) -> "Vocabulary":
        if not isinstance(state, tuple):
            return cls(Terms.of(state))
        version, joiner, text, *arrays, width = state
        if version > STATE_VERSION:
            raise ValueError("This vectorizer was saved by a newer fastbow. Upgrade to load it.")
        lengths, prefixes, lasts = (plain(array, np.uint32) for array in arrays)
        joiner = None if joiner is None else joiner.encode()
        return cls(native.Vocabulary(joiner, text, lengths, prefixes, lasts, width))

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_state, (self.to_state(),)


def terms_to_state(
    terms: native.Vocabulary | None, known: native.Vocabulary | None
) -> StoredTerms | bool:
    """If the terms are the ``known`` ones, they are stored as True and not a second time."""
    return terms is not None and (terms is known or Vocabulary(terms).to_state())


def terms_from_state(
    state: StoredTerms | bool, known: native.Vocabulary | None
) -> native.Vocabulary | None:
    if isinstance(state, bool):
        return known if state else None
    return Vocabulary.from_state(state).terms().learned
