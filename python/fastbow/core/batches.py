"""Statistics that grow batch by batch, and become a fitted state only when that is needed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from fastbow.core.values import State, memoized


class Statistics(Protocol):
    @property
    def size(self) -> int:
        """How much work it is to merge."""


S = TypeVar("S", bound=Statistics)
Merge = Callable[[Sequence[S]], S]


def add_batch(batches: Sequence[S], newest: S, merge: Merge[S]) -> tuple[S, ...]:
    """Append a batch's statistics to earlier ones, which are in falling order of size.

    Only those of similar size are merged, so that a small batch does not cost a whole vocabulary.
    """
    start, size = len(batches), newest.size
    while start and batches[start - 1].size <= 2 * size:
        start -= 1
        size += batches[start].size
    return (*batches[:start], merge([*batches[start:], newest]))


class NotFinalizedError(ValueError, AttributeError):
    """The batches make no model yet. As an ``AttributeError``, it makes ``hasattr`` false."""


@dataclass(frozen=True)
class PendingBatches(State):
    """The state that ``partial_fit`` leaves: batches that have been counted but not finalized.

    Finalizing costs a whole vocabulary, and may be impossible until more batches come.
    """

    batches: tuple[Any, ...]
    merge: Merge[Any]
    #: Builds the fitted state, with the parameters as they were at the last ``partial_fit``.
    finalize: Callable[[Any], State]
    #: A state with only those fields that need no finalizing.
    outline: State

    @memoized
    def finalized(self) -> Any:
        try:
            return self.finalize(self.merge(self.batches))
        except ValueError as error:
            advice = "Give partial_fit more texts, or change a parameter and give it no texts."
            raise NotFinalizedError(f"{str(error).rstrip('.')}. {advice}") from None

    @property
    def known(self) -> Any:
        return vars(self).get("finalized", self.outline)

    def replace(self, **fields: Any) -> Any:
        try:
            return self.finalized.replace(**fields)
        except NotFinalizedError:
            # Batches that make no model yet are still worth keeping.
            return self.outline.replace(statistics=self.merge(self.batches), **fields)

    def to_state(self) -> dict[str, Any]:
        return self.replace().to_state()


def require_same_settings(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Counts that were made under different settings do not add up to anything."""
    for name in () if earlier == now else (*earlier, *now):
        if earlier.get(name) != now.get(name):
            raise ValueError(
                f"{name} has changed since the earlier batches, from {earlier.get(name)!r} to "
                f"{now.get(name)!r}. Set it back to go on, or start again with a new estimator."
            )


def cannot_resume(cause: str) -> ValueError:
    return ValueError(
        f"partial_fit cannot go on from this fit, because {cause}. "
        "To learn in batches, give every batch to partial_fit of a new or cloned estimator."
    )
