"""NLTK's `word_tokenize` and `sent_tokenize`, by way of the two methods that do their work.

The functions themselves are left alone, so they gain under any name, and pickle as before.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, wraps
from time import perf_counter
from types import ModuleType
from typing import Any
from zlib import crc32

from fastbow.acceleration import holders, report
from fastbow.acceleration.nltk_rules import digest, is_stock
from fastbow.core import native

Release = tuple[int, int, int]
#: For the digest of each tested source: the oldest release that has it, and the checksum of its
#: rules as they are once imported.
Tested = dict[str | None, tuple[Release, int]]
#: Takes a tokenizer and a text. Returns the parts, or the reason to decline.
Split = Callable[[Any, str], list[str] | str]

_TESTED_WORDS: Tested = {
    "0dbd263f0f696a21": ((3, 8, 1), 0x757248A4),
    "f2fce430660b75d5": ((3, 9, 1), 0x2D764E2B),
    "a98f6f776c8fa6c6": ((3, 9, 3), 0x79771B56),
    "81d7c4ff111fad0b": ((3, 9, 4), 0x79771B56),
    "937314d0a0f09dcb": ((3, 10, 1), 0x9187F559),
    "25516c3a44bd0fab": ((3, 10, 4), 0xB9E63E9B),
}
_TESTED_SENTENCES: Tested = {
    "4dc2db0389623761": ((3, 8, 1), 0xD4EB77EC),
    "a3fd74cc444cd2e3": ((3, 9, 1), 0x235B28AC),
    "be86c6766cfa8eb0": ((3, 9, 4), 0x235B28AC),
    "73fd79944148dab0": ((3, 10, 2), 0x89192980),
    "c52964c4027b8bf8": ((3, 10, 4), 0xC4CD7D53),
}
_PUNKT_CLASSES = "PunktLanguageVars", "PunktToken", "PunktBaseClass", "PunktSentenceTokenizer"
_PUNKT_ATTRIBUTES = {"_params", "_lang_vars", "_Token", "_lang", "_save_dir"}

_UNTESTED = "this version of NLTK has rules that fastbow was not tested with"
_CHANGED = "the program has changed NLTK's rules"
_CUSTOMISED = "the tokenizer is of a subclass, or has rules of its own"
_SURROGATE = "the text has a lone surrogate"
_OTHER_ARGUMENTS = "the arguments are not just one plain str"

_scanner = cache(native.NltkScanner)


@dataclass(frozen=True)
class _Verdict:
    """How to split, or why not to, for as long as the snapshot is current."""

    snapshot: native.Snapshot
    split: Split | str


def words(owner: type, original: Callable[..., object]) -> Callable[..., object]:
    return _splitting(owner, original, _judge_words)


def sentences(owner: type, original: Callable[..., object]) -> Callable[..., object]:
    return _splitting(owner, original, _judge_sentences)


def _judge_words(module: ModuleType) -> _Verdict:
    cls = module.NLTKWordTokenizer
    snapshot = native.Snapshot(cls)
    release = _release(_TESTED_WORDS, digest(module, "NLTKWordTokenizer"), cls)
    if isinstance(release, str):
        return _Verdict(snapshot, release)
    scan = partial(_scanner(getattr(module, "redos", re)).words, release)

    def split(tokenizer: object, text: str) -> list[str] | str:
        if type(tokenizer) is not cls or vars(tokenizer):
            return _CUSTOMISED
        return _SURROGATE if (tokens := scan(text)) is None else tokens

    return _Verdict(snapshot, split)


def _judge_sentences(module: ModuleType) -> _Verdict:
    language, token, _, cls = classes = [getattr(module, name) for name in _PUNKT_CLASSES]
    loading = getattr(module, "PunktTokenizer", cls)
    snapshot = native.Snapshot(module, loading, *classes)
    source = digest(module, *_PUNKT_CLASSES, "PunktTokenizer", "_pair_iter")
    release = _release(_TESTED_SENTENCES, source, module, loading, *classes)
    if isinstance(release, str):
        return _Verdict(snapshot, release)
    scan = partial(_scanner(getattr(module, "redos", re)).sentences, release)
    patterns = language().period_context_re(), language()._word_tokenizer_re()

    def split(tokenizer: Any, text: str) -> list[str] | str:
        if (
            type(tokenizer) not in (loading, cls)
            or not _PUNKT_ATTRIBUTES.issuperset(vars(tokenizer))
            or tokenizer._Token is not token
            or type(own := tokenizer._lang_vars) is not language
            # Each tokenizer keeps the patterns that it first compiled, whatever has changed since.
            or (own.period_context_re(), own._word_tokenizer_re()) != patterns
        ):
            return _CUSTOMISED
        return _SURROGATE if (found := scan(text, tokenizer._params)) is None else found

    return _Verdict(snapshot, split)


def _release(tested: Tested, source: str | None, *owners: type | ModuleType) -> Release | str:
    if source not in tested:
        return _UNTESTED
    release, checksum = tested[source]
    return release if is_stock(*owners) and _checksum(*owners) == checksum else _CHANGED


def _checksum(*owners: type | ModuleType) -> int:
    """Covers the patterns and constants, which a program may have edited before the first call."""
    rules = [
        (name, _spelled(value))
        for owner in owners
        for name, value in sorted(vars(owner).items())
        if (name.startswith("_ORTHO") if isinstance(owner, ModuleType) else name[:2] != "__")
    ]
    return crc32(ascii(rules).encode())


def _spelled(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    if isinstance(value, str | int):
        return value
    return type(value).__name__, getattr(value, "pattern", ""), getattr(value, "flags", 0)


def _splitting(
    owner: type, original: Callable[..., object], judge: Callable[[ModuleType], _Verdict]
) -> Callable[..., object]:
    verdict: _Verdict | None = None
    name = f"{owner.__name__}.tokenize"

    @wraps(original)
    def tokenize(*arguments: object, **keywords: object) -> object:
        nonlocal verdict
        if not holders:
            return original(*arguments, **keywords)
        start = perf_counter()
        if verdict is None or not verdict.snapshot.is_current():
            verdict = judge(sys.modules[owner.__module__])
        if keywords or len(arguments) != 2 or type(text := arguments[1]) is not str:
            outcome: list[str] | str = _OTHER_ARGUMENTS
        else:
            split = verdict.split
            outcome = split if isinstance(split, str) else split(arguments[0], text)
        reason = outcome if isinstance(outcome, str) else None
        try:
            return original(*arguments, **keywords) if reason else outcome
        finally:
            total = _totals[name, reason]
            total[0] += 1
            total[1] += perf_counter() - start

    return tokenize


#: The calls and seconds that no report has been told of yet. Telling one costs as much as a call.
_totals: defaultdict[tuple[str, str | None], list[float]] = defaultdict(lambda: [0, 0.0])


def _tally() -> report.Totals:
    taken = [(kind, _totals.pop(kind)) for kind in list(_totals)]
    return {(name, not why, why): (int(n), seconds) for (name, why), (n, seconds) in taken}


report.tallies.append(_tally)
