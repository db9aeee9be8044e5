"""Features that are made of several fitted ones, or that only an estimator can compute."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fastbow.core import native
from fastbow.core.csr import sp
from fastbow.core.linear import LinearModel
from fastbow.core.threads import thread_count
from fastbow.core.types import Attributes, Csr, Documents, Flags, Floats, MatrixLike
from fastbow.core.values import memoized, without_memoized
from fastbow.text_model.features import FittedFeatures


class Features(Protocol):
    """What a `TextModel` needs in order to answer."""

    def rows(self, documents: Documents) -> MatrixLike: ...

    def scores(self, documents: Documents, model: LinearModel) -> Floats: ...

    def have_known_words(self, documents: Documents) -> Flags | None:
        """Whether each document has a known term that is a word, or None if that cannot be told."""


class Vectorizer(Protocol):
    """A fitted estimator that takes texts to rows."""

    def transform(self, documents: Documents, /) -> MatrixLike: ...


@dataclass(frozen=True, eq=False)
class UnionFeatures:
    """Several sets of features side by side, such as words and character n-grams."""

    parts: tuple[FittedFeatures, ...]
    names: Sequence[str]
    #: The names of the parts that weight a term by how it tells two classes apart, and not by idf.
    contrasted: Sequence[str]

    __getstate__ = without_memoized

    @memoized
    def widths(self) -> tuple[int, ...]:
        return tuple(part.width for part in self.parts)

    @memoized
    def _shares_batches(self) -> bool:
        """Whether every part can take the documents as the first part's reader gives them."""
        readers = [part.reader for part in self.parts]
        ways = {(r.allows_missing, r.reads_plain_text, r.settings.forms is None) for r in readers}
        return ways == {(readers[0].allows_missing, True, True)}

    def rows(self, documents: Documents) -> Csr:
        documents = rereadable(documents)
        return sp.hstack([part.rows(documents) for part in self.parts], format="csr")

    def scores(self, documents: Documents, model: LinearModel) -> Floats:
        """The core reads each batch of documents once, and scores it for every part."""
        pairs = list(zip(self.parts, model.split(self.widths), strict=True))
        found = [each for part, block in pairs if (each := part.scored_part(documents, block))]
        if self._shares_batches and len(found) == len(pairs):
            scored = [each[0] for each in found]
            return self.parts[0].reader.run(native.score_texts, documents, found[0][1], scored)
        documents = rereadable(documents)
        return np.sum([part.scores(documents, block) for part, block in pairs], axis=0)

    def have_known_words(self, documents: Documents) -> Flags | None:
        known = None
        for part in self.parts:
            if (of_part := part.have_known_words(documents)) is None:
                return None
            if (known := of_part if known is None else known | of_part).all():
                break
        return known

    def to_state(self) -> Attributes:
        return without_memoized(self) | {"parts": [part.to_state() for part in self.parts]}


def features_from_state(state: Attributes) -> FittedFeatures | UnionFeatures:
    if "parts" not in state:
        return FittedFeatures.from_state(state)
    parts = tuple(map(FittedFeatures.from_state, state["parts"]))
    return UnionFeatures(parts, state["names"], state["contrasted"])


@dataclass(frozen=True, eq=False)
class EstimatorFeatures:
    """Rows that only a vectorizer's own ``transform`` can make."""

    vectorizer: Vectorizer
    #: Gives its analysis and its columns, if it is a count, tf-idf or hashing vectorizer.
    describe: Callable[[Vectorizer], FittedFeatures | None] | None = None

    __getstate__ = without_memoized

    @memoized
    def terms(self) -> FittedFeatures | None:
        return None if self.describe is None else self.describe(self.vectorizer)

    def rows(self, documents: Documents) -> MatrixLike:
        return self.vectorizer.transform(without_arrow(documents))

    def scores(self, documents: Documents, model: LinearModel) -> Floats:
        threads = thread_count(getattr(self.vectorizer, "n_jobs", None) or None)
        return model.scores(sp.csr_array(self.rows(documents)), threads)

    def have_known_words(self, documents: Documents) -> Flags | None:
        return None if self.terms is None else self.terms.have_known_words(documents)


def without_arrow(documents: Documents) -> Documents:
    """An Arrow column as a list, since other libraries' estimators cannot read it."""
    to_list = None if hasattr(documents, "columns") else getattr(documents, "to_pylist", None)
    return to_list() if to_list else documents


def rereadable(documents: Documents) -> Documents:
    return list(documents) if isinstance(documents, Iterator) else documents
