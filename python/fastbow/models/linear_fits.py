"""What the linear solvers learn from, and what they give back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.sparse.linear_model import Floats


class Target(NamedTuple):
    """The labels of one classifier. Several may be fitted on the same matrix together."""

    #: Each row's class number.
    labels: NDArray[np.int32]
    class_weights: Floats
    #: A row whose weight is zero is left out.
    row_weights: Floats | None = None

    @property
    def scored_classes(self) -> range:
        """The classes that get a row of weights. Of two classes, only the second does."""
        count = len(self.class_weights)
        return range(count) if count > 2 else range(1, 2)


class LinearFit(NamedTuple):
    #: Scored classes by terms, in Fortran order.
    weights: Floats
    intercepts: Floats
    iterations: int
    #: Why the solver stopped before it converged, if it did.
    failure: str | None


def by_target(
    weights: Floats, intercepts: Floats, targets: Sequence[Target]
) -> list[tuple[Any, Any]]:
    """Cut the core's result into each target's weights and intercepts."""
    cuts = np.cumsum([len(target.scored_classes) for target in targets])[:-1]
    blocks = map(np.asfortranarray, np.split(weights.reshape(-1, len(intercepts)).T, cuts))
    return list(zip(blocks, np.split(intercepts, cuts), strict=True))
