"""``tokenizer="unicode"``: its pattern for the core, and the same tokenizer in Python."""

import re
from dataclasses import replace
from functools import cache
from itertools import pairwise

from fastbow.analysis.characters import CHINESE_OR_JAPANESE, IDEOGRAPH, MARK, symbols
from fastbow.analysis.patterns import COMMON_PATTERNS

_WORDS = COMMON_PATTERNS[r"\w+"]
RUNS = replace(_WORDS, body=_WORDS.body + bytes([MARK]))
#: Thai, Lao, Myanmar and Khmer, which like Chinese put no space between words.
SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_SOUTHEAST_ASIAN_LETTERS = re.compile(rf"(?:(?=[^\W\d])[{SOUTHEAST_ASIAN}])+")
#: Version 1, which stored vectorizers may have, left those four scripts in whole runs.
VERSION = 2

# This turns symbols into letters that a regex can read: ideograph, mark or word character.
_ROLES = bytes(
    ord("i" if code == IDEOGRAPH else "m" if code == MARK else "w" if code in RUNS.body else " ")
    for code in range(256)
)


def located_tokens(text: str, version: int) -> list[tuple[int, str]]:
    """Return the start and the text of each word, or of each bigram in a run of ideographs."""
    roles, spans = bytearray(symbols(text).translate(_ROLES)), []
    for found in _SOUTHEAST_ASIAN_LETTERS.finditer(text) if version > 1 else ():
        roles[found.start() : found.end()] = b"i" * len(found[0])
    for run in re.finditer(rb"(?:im*)+|w[wm]+", roles):
        letters = [letter.span() for letter in re.compile(rb"im*").finditer(roles, *run.span())]
        spans += [(first[0], second[1]) for first, second in pairwise(letters)] or [run.span()]
    return [(start, text[start:end]) for start, end in spans]


def tokenize(text: str) -> list[str]:
    """Version 1. Pickles name this function, so it keeps its name and its answers."""
    return [token for _, token in located_tokens(text, 1)]


def tokenize_2(text: str) -> list[str]:
    return [token for _, token in located_tokens(text, 2)]


TOKENIZERS = {1: tokenize, 2: tokenize_2}


@cache
def every_word_pattern() -> str:
    """A token pattern that loses nothing which tells texts apart, except punctuation and symbols.

    It keeps words of one letter, and marks. In a script without spaces, each letter is a word.
    """
    # The later planes have no marks but variation selectors.
    codes = range(0x300, 0x20000)
    found = re.finditer(bytes([MARK]) + b"+", symbols("".join(map(chr, codes))))
    marks = "".join(f"{chr(codes[run.start()])}-{chr(codes[run.end() - 1])}" for run in found)
    unspaced = CHINESE_OR_JAPANESE + SOUTHEAST_ASIAN
    return rf"[^\W{unspaced}](?:[^\W{unspaced}]|[{marks}])*|\w[{marks}]*"
