r"""Recognise the token patterns whose matches are provably runs of one character class.

Those have the form ``\b H C{m,n} \b | S``, where every part but ``C`` is optional:

- Without ``\b``, a greedy ``C{m,}`` takes a whole run of ``C``, from its first ``H``.
- With ``\b`` and ``C`` within ``\w``, a match is a whole word, since no ``\b`` lies inside one.
- With ``\b`` and ``\w`` within ``C``, a run's outermost ``\b`` are at its outermost ``\w``.
- A single character ``S`` outside ``C`` never competes with a run.

The pattern is read by Python's own parser, so its syntax means what it means to ``re``.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from fastbow.analysis.characters import DIGIT, IDEOGRAPH, MARK, OTHER, SPACE, WORD, symbols

Symbols = frozenset[int]
Ranges = tuple[tuple[int, int], ...]
#: A kind and a value, as Python's parser gives them.
Node = tuple[Any, Any]

#: Python's own parser, which is private. Without it, only the common patterns run natively.
PARSER: Any = sys.modules.get("re._parser")
DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
WORDS_AND_SYMBOLS = r"\w+|[^\w\s]"

# This bit of a symbol marks a non-ASCII character that the pattern names, as in `[a-zé]`.
_LISTED = 4
# One character stands for each symbol, so that `re` can say which symbols a class matches.
_EXAMPLES = {code: chr(code) for code in range(128)} | {
    OTHER: "¡",
    SPACE: "\N{NO-BREAK SPACE}",
    DIGIT: "\N{ARABIC-INDIC DIGIT ZERO}",
    WORD: "é",
    MARK: "\N{COMBINING ACUTE ACCENT}",
    IDEOGRAPH: "中",
}
CATEGORIES = {
    "CATEGORY_DIGIT": r"\d",
    "CATEGORY_NOT_DIGIT": r"\D",
    "CATEGORY_SPACE": r"\s",
    "CATEGORY_NOT_SPACE": r"\S",
    "CATEGORY_WORD": r"\w",
    "CATEGORY_NOT_WORD": r"\W",
}


@dataclass(frozen=True)
class Runs:
    """A pattern for `core/src/text/pattern.rs`. ``head``, ``body`` and ``single`` are H, C, S."""

    body: bytes
    head: bytes | None
    single: bytes | None
    shortest: int
    longest: int | None
    edges: str
    word: bytes
    listed: Ranges


@dataclass(frozen=True)
class _Run:
    body: Symbols
    head: Symbols | None = None
    shortest: int = 1
    longest: int | None = None
    edges: str = "free"


class NotProvenError(Exception):
    """The pattern or function is not of a form that runs natively."""


def require(condition: object) -> None:
    if not condition:
        raise NotProvenError


@lru_cache(maxsize=64)
def recognize(pattern: str) -> Runs | None:
    """The native form of ``pattern``, if it has one."""
    if pattern in COMMON_PATTERNS:
        return COMMON_PATTERNS[pattern]
    try:
        tree = PARSER.parse(pattern)
        require(tree.state.groups <= 2 and not tree.state.flags & re.IGNORECASE)
        # The first reading finds the non-ASCII characters that the pattern lists.
        reader = _Reader(tree.state.flags, ())
        for node in _classes_in(tree):
            reader.members(node)
        require(len(reader.lists) <= 1)
        return _Reader(tree.state.flags, min(reader.lists, default=())).pattern(list(tree))
    except (NotProvenError, re.error, AttributeError, TypeError, ValueError, LookupError):
        # The last four mean that the parser is missing, or describes patterns in another way.
        return None


def _classes_in(nodes: Iterable[Node]) -> list[Node]:
    found = []
    for kind, value in nodes:
        if kind.name == "BRANCH":
            found += [node for branch in value[1] for node in _classes_in(branch)]
        elif kind.name in ("SUBPATTERN", "MAX_REPEAT"):
            found += _classes_in(value[-1])
        elif kind.name != "AT":
            found.append((kind, value))
    return found


def _is_boundary(node: Node) -> bool:
    return bool(node[0].name == "AT" and node[1].name == "AT_BOUNDARY")


def _merged(ranges: list[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], last))
        else:
            merged.append((first, last))
    return tuple(merged)


class _Reader:
    """Reads a parsed pattern, with character classes as sets of symbols."""

    def __init__(self, flags: int, listed: Ranges) -> None:
        self.flags = flags
        self.listed = listed
        self.lists: set[Ranges] = set()
        text = "".join(chr(code) for first, last in listed for code in range(first, last + 1))
        self.listed_symbols = frozenset(symbol | _LISTED for symbol in set(symbols(text)))
        self.examples = _EXAMPLES | {s: _EXAMPLES[s & ~_LISTED] for s in self.listed_symbols}
        self.word = self.matching(r"\w")

    def matching(self, escape: str) -> Symbols:
        match = re.compile(escape, self.flags & (re.ASCII | re.DOTALL)).match
        return frozenset(symbol for symbol, example in self.examples.items() if match(example))

    def members(self, node: Node) -> Symbols:
        """The symbols that a one-character node matches."""
        if node[0].name == "ANY":
            return self.matching(".")
        members: set[int] = set()
        negated, beyond_ascii = False, []
        for kind, value in node[1] if node[0].name == "IN" else [node]:
            negated |= kind.name in ("NEGATE", "NOT_LITERAL")
            if kind.name == "CATEGORY" and value.name in CATEGORIES:
                members |= self.matching(CATEGORIES[value.name])
            elif kind.name != "NEGATE":
                require(kind.name in ("RANGE", "LITERAL", "NOT_LITERAL"))
                first, last = value if kind.name == "RANGE" else (value, value)
                members.update(range(first, min(last + 1, 128)))
                beyond_ascii += [(max(first, 128), last)] if last >= 128 else []
        if beyond_ascii:
            self.lists.add(_merged(beyond_ascii))
            members |= self.listed_symbols
        return frozenset(self.examples.keys() - members if negated else members)

    def pattern(self, nodes: list[Node]) -> Runs:
        inner = [node for node in nodes if not _is_boundary(node)]
        if len(inner) == 1 and inner[0][0].name == "SUBPATTERN":
            # A group around all that is consumed captures the whole match.
            _, flags_on, flags_off, group = inner[0][1]
            require(not flags_on and not flags_off)
            at = nodes.index(inner[0])
            nodes = [*nodes[:at], *group, *nodes[at + 1 :]]
        is_choice = len(nodes) == 1 and nodes[0][0].name == "BRANCH"

        run, singles = _Run(frozenset()), frozenset[int]()
        for branch in nodes[0][1][1] if is_choice else [nodes]:
            option = self.run(list(branch))
            if option == _Run(option.body, longest=1):
                # If an earlier branch is a plain `C+`, it leaves this one no character of `C`.
                singles |= option.body - run.body if run == _Run(run.body) else option.body
            else:
                require(not run.body and (option.longest is None or option.edges == "whole"))
                run = option
        require(not singles & run.body)
        return Runs(
            body=bytes(run.body),
            head=None if run.head is None else bytes(run.head),
            single=bytes(singles) or None,
            shortest=run.shortest,
            longest=run.longest,
            edges=run.edges,
            word=bytes(self.word),
            listed=self.listed,
        )

    def run(self, nodes: list[Node]) -> _Run:
        opens = bool(nodes) and _is_boundary(nodes[0])
        closes = len(nodes) > 1 and _is_boundary(nodes[-1])
        repeats = [self.repeat(node) for node in nodes[opens : len(nodes) - closes]]
        require(repeats)
        body, head = repeats[-1][0], repeats[0][0]
        require(all(members == body for members, _, _ in repeats[1:]))
        require(head == body or (head < body and repeats[0][1:] == (1, 1)))
        shortest = sum(fewest for _, fewest, _ in repeats)
        longest = sum(most for _, _, most in repeats)
        require(shortest > 0)
        limit = None if longest >= PARSER.MAXREPEAT else longest
        run = _Run(body, None if head == body else head, shortest, limit)
        if not (opens or closes) or run == _Run(self.word, shortest=shortest):
            return run
        require(opens and closes)
        if body <= self.word:
            return replace(run, edges="whole")
        require(head >= self.word and run.longest is None)
        return replace(run, edges="trimmed", head=None)

    def repeat(self, node: Node) -> tuple[Symbols, int, int]:
        if node[0].name != "MAX_REPEAT":
            return self.members(node), 1, 1
        fewest, most, repeated = node[1]
        require(len(repeated) == 1)
        return self.members(repeated[0]), int(fewest), int(most)


_WORD, _SYMBOL = (bytes(_Reader(0, ()).matching(kind)) for kind in (r"\w", r"[^\w\s]"))
_WORDS = Runs(_WORD, None, None, 1, None, "free", _WORD, ())
#: The patterns that fastbow itself uses, which need no parser.
COMMON_PATTERNS = {
    r"\w+": _WORDS,
    DEFAULT_PATTERN: replace(_WORDS, shortest=2),
    WORDS_AND_SYMBOLS: replace(_WORDS, single=_SYMBOL),
}
