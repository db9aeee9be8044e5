"""The named tokenizers as Python functions, and a token pattern for words in any script."""

import re
from collections.abc import Iterable
from functools import cache

from fastbow.analysis.characters import CHINESE_OR_JAPANESE, MARK, symbols
from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.core import native

#: Thai, Lao, Myanmar and Khmer, which like Chinese put no space between words.
SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
#: Version 1, which stored vectorizers may have, left those four scripts in whole runs.
VERSION = 2
_SETTINGS = {1: AnalysisSettings("unicode 1"), 2: AnalysisSettings("unicode")}


def located_tokens(text: str, version: int) -> list[tuple[int, str]]:
    """Return the start and the text of each word, or of each bigram in a run of ideographs."""
    return [(a, text[a:b]) for a, b in _SETTINGS[version].analyzer().word_spans(text)]


def tokenize(text: str) -> list[str]:
    """Version 1. Pickles name this function, so it keeps its name and its answers."""
    return [token for _, token in located_tokens(text, 1)]


def tokenize_2(text: str) -> list[str]:
    return [token for _, token in located_tokens(text, 2)]


TOKENIZERS = {1: tokenize, 2: tokenize_2}
#: What search, `match` and `dedupe` read by default.
STANDARD = AnalysisSettings("standard", lowercase=True)


def standard_tokens(lowercase: bool, text: str) -> list[str]:
    reader = DocumentReader(AnalysisSettings("standard", lowercase=lowercase))
    return list(map(str, reader.run(native.list_terms, [text], bytes)[0]))


@cache
def whole_word_pattern(joins_apostrophes: bool = True) -> str:
    """A token pattern for words of any length, with their marks and apostrophes, and for symbols.

    In a script without spaces, each letter is a word.
    """
    # The later planes have no marks but variation selectors.
    codes = range(0x300, 0x20000)
    found = re.finditer(bytes([MARK]) + b"+", symbols("".join(map(chr, codes))))
    marks = "".join(f"{chr(codes[run.start()])}-{chr(codes[run.end() - 1])}" for run in found)
    unspaced = CHINESE_OR_JAPANESE + SOUTHEAST_ASIAN
    word = rf"[^\W{unspaced}](?:[^\W{unspaced}]|[{marks}])*|\w[{marks}]*"
    return rf"(?:{word})(?:['\u2019](?:{word}))*|\S" if joins_apostrophes else rf"{word}|\S"


def as_written(terms: Iterable[str]) -> list[str | None]:
    """Terms of `whole_word_pattern` as a text has them, or None for those that have a symbol."""
    unspaced = f"[{CHINESE_OR_JAPANESE}{SOUTHEAST_ASIAN}]"
    gap, words = re.compile(f"(?<={unspaced}) (?={unspaced})"), re.compile(r"\w\S*( \w\S*)*")
    return [gap.sub("", term) if words.fullmatch(term) else None for term in terms]
