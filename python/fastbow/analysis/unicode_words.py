"""``tokenizer="unicode"``: its pattern for the core, and the same tokenizer in Python."""

import re
from itertools import pairwise

from fastbow.analysis.characters import IDEOGRAPH, MARK, symbols
from fastbow.analysis.patterns import COMMON_PATTERNS

_WORDS = COMMON_PATTERNS[r"\w+"]
RUNS = _WORDS._replace(body=_WORDS.body + bytes([MARK]))

# This turns symbols into letters that a regex can read: ideograph, mark or word character.
_ROLES = bytes(
    ord("i" if code == IDEOGRAPH else "m" if code == MARK else "w" if code in RUNS.body else " ")
    for code in range(256)
)


def located_tokens(text: str) -> list[tuple[int, str]]:
    """Return the start and the text of each word, or of each bigram in a run of ideographs."""
    roles, spans = symbols(text).translate(_ROLES), []
    for run in re.finditer(rb"(?:im*)+|w[wm]+", roles):
        letters = [letter.span() for letter in re.compile(rb"im*").finditer(roles, *run.span())]
        spans += [(first[0], second[1]) for first, second in pairwise(letters)] or [run.span()]
    return [(start, text[start:end]) for start, end in spans]


def tokenize(text: str) -> list[str]:
    return [token for _, token in located_tokens(text)]
