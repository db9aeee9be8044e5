"""Marking negated words, both for the core and for tokens that are made in Python.

A cue is a word or a punctuation mark that opens or closes a negated scope. The text is split into
pieces, which are words and single symbols, and each cue is looked up by its last piece.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from fastbow.analysis.characters import has_word, normalize
from fastbow.analysis.patterns import COMMON_PATTERNS, WORDS_AND_SYMBOLS, Runs

PREFIX = "NOT_"
NEGATORS = ("not", "no", "never", "cannot", "n't")
SCOPE_ENDS = ("but", "and", "or", *'.,;:!?()[]{}"…—–“”«»¡¿。、，；：！？।،؛؟')

# Stripping to ASCII turns "don’t" into "dont", so these verbs followed by "nt" negate too.
_VERBS = "ai are ca could did do does had has have is must need sha should was were wo would"
_PIECES = re.compile(WORDS_AND_SYMBOLS)


class Cues(NamedTuple):
    negators: tuple[str, ...] = NEGATORS
    scope_ends: tuple[str, ...] = SCOPE_ENDS


class _Cue(NamedTuple):
    text: str
    opens: bool
    is_suffix: bool


class NativeCues(NamedTuple):
    """The cues, with the fields that `bindings/src/analyzer.rs` reads."""

    pieces: Runs
    last_pieces: list[str]
    groups: list[list[tuple[bytes, bool, bool]]]


def cues_of(negation: Any) -> Cues | None:
    """Read a vectorizer's ``negation`` parameter."""
    if not isinstance(negation, Mapping | list | tuple):
        return Cues() if negation else None
    given = negation if isinstance(negation, Mapping) else {"negators": negation}
    for key, words in given.items():
        if key not in Cues._fields:
            raise ValueError(f'negation takes the keys "negators" and "scope_ends", not {key!r}.')
        if isinstance(words, str) or not all(isinstance(w, str) and w.strip() for w in words):
            raise ValueError(f"negation's {key} must be a list of words, not {words!r}.")
    return Cues(**{key: tuple(sorted(words)) for key, words in given.items()})


@lru_cache(maxsize=32)
def _by_last_piece(cues: Cues, lowercase: bool, strip_accents: str | None) -> dict[str, list[_Cue]]:
    """Group the cues' normalized spellings. In a group, negators and longer cues come first."""
    negators = list(cues.negators)
    if strip_accents == "ascii" and "n't" in negators:
        negators += [f"{verb}nt" for verb in _VERBS.split()]
    found = set()
    for words, opens in ((negators, True), (cues.scope_ends, False)):
        for word in (word.strip().replace("’", "'") for word in words):
            for cased in (word, word.lower(), word.capitalize(), word.upper()):
                text = normalize(cased, lowercase, strip_accents).strip()
                spellings = {text, text.replace("'", "’")} - {""}
                found |= {_Cue(spelling, opens, word == "n't") for spelling in spellings}
    groups = defaultdict(list)
    for cue in sorted(found, key=lambda cue: (not cue.opens, -len(cue.text), cue)):
        groups[_PIECES.findall(cue.text)[-1]].append(cue)
    return dict(groups)


def native_cues(cues: Cues, lowercase: bool, strip_accents: str | None) -> NativeCues:
    groups = _by_last_piece(cues, lowercase, strip_accents)
    encoded = [
        [(cue.text.encode("utf-8", "surrogatepass"), cue.opens, cue.is_suffix) for cue in group]
        for group in groups.values()
    ]
    return NativeCues(COMMON_PATTERNS[WORDS_AND_SYMBOLS], list(groups), encoded)


def prefixes(
    text: str, tokens: Iterable[tuple[int, str]], cues: Cues, lowercase: bool, accents: str | None
) -> list[str]:
    """Return `PREFIX` or "" for each token, which is given with its start in ``text``."""
    groups = _by_last_piece(cues, lowercase, accents)
    edges: list[int] = []  # Scopes open at the even items and close at the odd ones.
    for piece in _PIECES.finditer(text):
        for cue in groups.get(piece[0], ()):
            start = piece.end() - len(cue.text)
            if start < 0 or not text.startswith(cue.text, start):
                continue
            if not cue.is_suffix and start and re.match(r"\w\w", text[start - 1 : start + 1]):
                continue
            if cue.opens != len(edges) % 2:
                edges.append(piece.end() if cue.opens else max(start, edges[-1]))
            break
    return [
        PREFIX if bisect_right(edges, start) % 2 and has_word(token) else ""
        for start, token in tokens
    ]
