"""NLTK's `word_tokenize` and `sent_tokenize`, by way of the two methods that do their work.

The functions themselves are left alone, so they gain under any name, and pickle as before.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from time import perf_counter
from types import ModuleType
from zlib import crc32

from fastbow.acceleration import holders, report
from fastbow.acceleration.nltk_rules import digest, is_stock
from fastbow.core import native

Release = tuple[int, int, int]
#: For the digest of each tested source: the oldest release that has it, and the checksum of its
#: rules as they are once imported.
Tested = dict[str | None, tuple[Release, int]]
Function = Callable[..., object]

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


@dataclass(frozen=True)
class _Refusal:
    reason: str

    def split(self, *_: object) -> str:
        return self.reason


@dataclass(frozen=True)
class _Verdict:
    """How to split, or why not to, for as long as the snapshot is current."""

    snapshot: native.Snapshot
    splitter: native.NltkSplitter | _Refusal


def _judge_words(module: ModuleType) -> _Verdict:
    cls = module.NLTKWordTokenizer
    snapshot = native.Snapshot(cls)
    release = _release(_TESTED_WORDS, digest(module, "NLTKWordTokenizer"), cls)
    if isinstance(release, _Refusal):
        return _Verdict(snapshot, release)
    engine = getattr(module, "redos", re)
    return _Verdict(snapshot, native.NltkSplitter.of_words(release, snapshot, engine, cls()))


def _judge_sentences(module: ModuleType) -> _Verdict:
    *_, cls = classes = [getattr(module, name) for name in _PUNKT_CLASSES]
    loading = getattr(module, "PunktTokenizer", cls)
    snapshot = native.Snapshot(module, loading, *classes)
    source = digest(module, *_PUNKT_CLASSES, "PunktTokenizer", "_pair_iter")
    release = _release(_TESTED_SENTENCES, source, module, loading, *classes)
    if isinstance(release, _Refusal):
        return _Verdict(snapshot, release)
    engine = getattr(module, "redos", re)
    splitter = native.NltkSplitter.of_sentences(release, snapshot, engine, cls(), loading)
    return _Verdict(snapshot, splitter)


def _release(tested: Tested, source: str | None, *owners: type | ModuleType) -> Release | _Refusal:
    if source not in tested:
        return _Refusal("this version of NLTK has rules that fastbow was not tested with")
    release, checksum = tested[source]
    if is_stock(*owners) and _checksum(*owners) == checksum:
        return release
    return _Refusal("the program has changed NLTK's rules")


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


class _Method:
    """The verdict on one class's `tokenize`, and the calls that no report has been told of yet."""

    def __init__(self, name: str, judge: Callable[[ModuleType], _Verdict]) -> None:
        self._name, self._judge = name, judge
        self._verdict: _Verdict | None = None
        self._declined: report.Totals = {}
        report.tallies.append(self._tally)

    def replacement(self, owner: type, original: Function) -> Function:
        @wraps(original)
        def tokenize(*arguments: object, **keywords: object) -> object:
            if not holders:
                return original(*arguments, **keywords)
            verdict = self._verdict or self._renew(owner)
            outcome = verdict.splitter.split(arguments, bool(keywords))
            if isinstance(outcome, str) and not verdict.snapshot.is_current():
                outcome = self._renew(owner).splitter.split(arguments, bool(keywords))
            if isinstance(outcome, list):
                return outcome
            start, kind = perf_counter(), (self._name, False, outcome)
            try:
                return original(*arguments, **keywords)
            finally:
                calls, seconds = self._declined.get(kind, (0, 0.0))
                self._declined[kind] = calls + 1, seconds + perf_counter() - start

        return tokenize

    def _renew(self, owner: type) -> _Verdict:
        # The splitter that is replaced must first hand in its calls.
        report.collect()
        verdict = self._verdict = self._judge(sys.modules[owner.__module__])
        return verdict

    def _tally(self) -> report.Totals:
        totals, self._declined = self._declined, {}
        splitter = self._verdict.splitter if self._verdict else None
        if isinstance(splitter, native.NltkSplitter) and (total := splitter.take_total())[0]:
            totals[self._name, True, None] = total
        return totals


words = _Method("NLTKWordTokenizer.tokenize", _judge_words).replacement
sentences = _Method("PunktSentenceTokenizer.tokenize", _judge_sentences).replacement
