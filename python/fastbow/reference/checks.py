"""Checks for arguments that would otherwise give a wrong result without an error."""

from collections.abc import Iterable
from typing import Any


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"The reference's {name} must be one of {list(choices)}, not {value!r}.")


def not_a_string(items: Iterable[Any], name: str = "documents") -> Iterable[Any]:
    """Return ``items``, but refuse a single string, which would be read as its characters."""
    if isinstance(items, str | bytes):
        raise ValueError(f"Expected a list of {name}, not one string.")
    return items
