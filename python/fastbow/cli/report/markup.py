"""The small HTML elements that hold the user's text."""

from typing import Any

from fastbow.display import escaped


def isolated(value: Any, longest: int = 80) -> str:
    """Escape a value, and keep right-to-left text in it from reordering its neighbours."""
    return f"<bdi>{escaped(value, longest)}</bdi>"


def chip(term: Any) -> str:
    """Put a term in a box, which shows where a character n-gram starts and ends."""
    return f'<bdi class="term">{escaped(term, 40)}</bdi>'


def note(markup: str) -> str:
    return f'<p class="note">{markup}</p>'
