"""Fitted attributes that ``partial_fit`` leaves to be worked out when they are first used.

Working them out costs a whole vocabulary, and may not be possible before more batches come.
"""

from typing import Any


class Settled:
    """An attribute that the estimator's ``_settle`` puts in its ``__dict__``, which then wins."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        estimator._settle()
        if self._name not in vars(estimator):
            kind = type(estimator).__name__
            raise AttributeError(f"{kind!r} object has no attribute {self._name!r}")
        return vars(estimator)[self._name]


def cannot_go_on(cause: str) -> ValueError:
    return ValueError(
        f"partial_fit cannot go on from this fit, because {cause}. "
        "To learn in batches, use partial_fit from the first one."
    )
