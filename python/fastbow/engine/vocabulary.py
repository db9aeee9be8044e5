"""A fitted vocabulary: native until someone asks for the dict, and true to that dict after."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.engine import _native
from fastbow.engine.matrices import plain
from fastbow.engine.watched import Watched

STATE_VERSION = 1
_MOST_TERMS = 2**31 - 1
_SLICE = 1 << 16


class StandIns:
    """Text that stands for features which are not strings, such as a callable may yield."""

    def __init__(self) -> None:
        self.codes: dict[Any, bytes] = {}

    def add(self, feature: Any) -> bytes:
        return self.codes.setdefault(feature, b"\xfe%d" % len(self.codes))

    def find(self, feature: Any) -> bytes:
        return self.codes.get(feature, b"\xfe")

    def restore(self, terms: list[Any]) -> list[Any]:
        features = {code: feature for feature, code in self.codes.items()}
        return [features.get(term, term) for term in terms] if features else terms


class _Contents(NamedTuple):
    """The vocabulary as it was last seen. It is replaced whole, as threads may be reading."""

    native: _native.Vocabulary | None
    terms: list[Any] | None
    columns: list[Any] | None
    indexes: dict[bytes | None, tuple[_native.Index, StandIns]]


class Vocabulary(Mapping[Any, int]):
    def __init__(self, source: Any) -> None:
        """``source`` is a native vocabulary, its `state`, or a mapping from term to column."""
        if isinstance(source, tuple):
            source = _from_state(*source)
        native = source if isinstance(source, _native.Vocabulary) else None
        self._contents = _Contents(native, None, None, {})
        # A list of at most one, so that of two threads that build the dict, one wins.
        self._watched: list[Watched[Any]] = [] if native is not None else [Watched(source)]
        #: For its vectorizer to keep something in, as that may not change when it is used.
        self.kept: tuple[tuple[Any, ...], Any] | None = None

    def __len__(self) -> int:
        return len(self._watched[0].value if self._watched else self._contents.native or ())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_dict())

    def __getitem__(self, term: Any) -> int:
        return self.as_dict()[term]

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        """It pickles as plain data, which names no class that a later release might move."""
        state = self.state()
        return tuple if isinstance(state, tuple) else dict, (state,)

    def as_dict(self) -> dict[Any, int]:
        """The live dict: editing it takes effect."""
        if not self._watched:
            contents = self._contents
            assert contents.native is not None
            terms, columns = contents.native.terms(), list(range(len(contents.native)))
            watched = Watched[dict[Any, int]]({})
            # In slices, between which Ctrl-C is noticed.
            for part in (slice(at, at + _SLICE) for at in range(0, len(terms), _SLICE)):
                watched.value.update(zip(terms[part], columns[part], strict=True))
            self._contents = contents._replace(terms=terms, columns=columns)
            self._watched.append(watched)
            del self._watched[1:]
        return self._watched[0].lend()

    def native(self) -> _native.Vocabulary | None:
        """None if it is a dict that was given or edited, and so not as a fit left it."""
        return self._current().native

    def held_dict(self) -> Mapping[Any, Any] | None:
        """The dict, if a user holds it, so that every use must first check it for edits."""
        return self._watched[0].value if self._watched and self._watched[0].is_held() else None

    def unheld_contents(self) -> object | None:
        """An object that stays the same until the terms change, or None if the dict is held."""
        if not self._watched:
            return self._contents
        return None if self._watched[0].is_held() else self._current()

    def terms(self) -> NDArray[np.object_]:
        """The terms in column order."""
        native, terms, columns, _ = self._current()
        if native is not None:
            return np.fromiter(terms or native.terms(), dtype=object, count=len(native))
        assert terms is not None
        order = np.argsort(np.asarray(columns), kind="stable")
        return np.asarray([terms[at] for at in order.tolist()], dtype=object)

    def terms_at(self, columns: list[int]) -> list[Any]:
        native = self._current().native
        return self.terms()[columns].tolist() if native is None else native.terms(columns)

    def index(self, analyzer: _native.Analyzer) -> tuple[_native.Index, StandIns]:
        native, terms, columns, indexes = self._current()
        separator = None if native is None else analyzer.chain_separator
        if separator not in indexes:
            stand_ins = StandIns()
            if native is not None:
                index = native.index(separator)
            else:
                assert terms is not None
                index = _native.Index(terms, as_columns(columns), len(terms), stand_ins.add)
            indexes[separator] = index, stand_ins
        return indexes[separator]

    def _current(self) -> _Contents:
        if self._watched:
            self._watched[0].refresh(self._notice_edits)
        return self._contents

    def _notice_edits(self, mapping: Mapping[Any, Any]) -> None:
        mapping = mapping if isinstance(mapping, dict) else dict(mapping.items())
        terms, columns = list(mapping), list(mapping.values())
        if terms != self._contents.terms or columns != self._contents.columns:
            self._contents = _Contents(None, terms, columns, {})

    def state(self) -> Any:
        """A tuple of a version and arrays or, once it has been edited or given, the dict."""
        native = self._current().native
        return self.as_dict() if native is None else (STATE_VERSION, *native.parts())


def _from_state(version: int, *parts: Any) -> _native.Vocabulary:
    if version != STATE_VERSION:
        raise ValueError("This vectorizer was saved by a newer fastbow. Upgrade to load it.")
    separator, text, ends, nodes, width = parts
    return _native.Vocabulary(
        separator, text, plain(ends, np.uint64), plain(nodes, np.uint64), width
    )


def as_columns(values: Any) -> NDArray[np.uint32]:
    columns = np.asarray(values)
    if columns.size and (
        columns.dtype.kind not in "biuf"
        or not np.all((columns >= 0) & (columns < _MOST_TERMS) & (columns % 1 == 0))
    ):
        raise ValueError("The values of vocabulary_ must be column numbers, from 0 up.")
    return columns.astype(np.uint32)
