"""Several sets of features side by side, such as words and character n-grams."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.engine import native
from fastbow.features.fitted_features import FittedFeatures
from fastbow.sparse.linear_model import LinearModel
from fastbow.state.memoized import memoized, without_memoized


@dataclass(frozen=True, eq=False)
class UnionFeatures:
    """Features whose columns are those of the parts, one part after another."""

    parts: tuple[FittedFeatures, ...]

    __getstate__ = without_memoized

    @memoized
    def widths(self) -> tuple[int, ...]:
        return tuple(part.width for part in self.parts)

    @property
    def needs_no_code(self) -> bool:
        return all(part.needs_no_code for part in self.parts)

    @memoized
    def _shares_batches(self) -> bool:
        """Whether every part can take the documents as the first part's reader gives them."""
        readers = [part.reader for part in self.parts]
        ways = {(reader.allows_missing, reader.settings.forms is None) for reader in readers}
        return self.needs_no_code and ways == {(readers[0].allows_missing, True)}

    def rows(self, documents: Any) -> Any:
        documents = rereadable(documents)
        return sp.hstack([part.rows(documents) for part in self.parts], format="csr")

    def scores(self, documents: Any, model: LinearModel) -> NDArray[np.float64]:
        """The core reads each batch of documents once, and scores it for every part."""
        pairs = list(zip(self.parts, model.split(self.widths), strict=True))
        found: list[Any] = [part.scored_part(documents, block) for part, block in pairs]
        if self._shares_batches and all(found):
            scored = [each[0] for each in found]
            return self.parts[0].reader.run(native.score_texts, documents, found[0][1], scored)
        documents = rereadable(documents)
        return np.sum([part.scores(documents, block) for part, block in pairs], axis=0)

    def have_known_words(self, documents: Any) -> NDArray[np.bool_] | None:
        known: Any = False
        for part in self.parts:
            if (of_part := part.have_known_words(documents)) is None:
                return None
            if (known := known | of_part).all():
                break
        return known

    def to_state(self) -> list[FittedFeatures]:
        return list(self.parts)


def features_from_state(state: Any) -> FittedFeatures | UnionFeatures:
    if isinstance(state, list):
        return UnionFeatures(tuple(map(FittedFeatures.from_state, state)))
    return FittedFeatures.from_state(state)


def rereadable(documents: Any) -> Any:
    return list(documents) if isinstance(documents, Iterator) else documents
