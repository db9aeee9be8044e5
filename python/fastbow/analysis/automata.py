"""Turning a token pattern into a finite automaton that finds what ``re.findall`` finds.

Python's own parser reads the pattern. It becomes a program in which each choice has an order of
preference, as in a backtracking matcher. Anchors and one character of lookaround are conditions on
the classes on either side of a position, so the automaton's states remember the last class read.

These have no such automaton: backreferences, longer lookaround, atomic groups, a repeat of
something that may be empty, and a group whose distance from the ends of the match varies.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.patterns import (
    CATEGORIES,
    PARSER,
    Node,
    NotProvenError,
    Runs,
    recognize,
    require,
)
from fastbow.core import native

#: A pattern for one character, and its flags.
CharacterSet = tuple[str, int]
#: Whether a position is acceptable, given the classes before and after it.
Condition = Callable[[int, int], bool]
#: A state's alternatives, the preferred one first. Each maps classes to states.
State = list[list[tuple[int, int]]]

# Adding this to the class before a match forbids an empty match, so classes must stay below it.
_MUST_ADVANCE = 128
_MOST_INSTRUCTIONS = 2000
_MOST_MOVES = 200_000
_CHARACTER_NODES = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_CHARACTER_FLAGS = re.IGNORECASE | re.ASCII | re.DOTALL
_MATCH = 0
# As `core/src/text/automaton.rs` defines them: the class beyond either end of the text, and that of
# a newline which ends it.
EDGE, FINAL_NEWLINE = 0, 1
# A set that lists only ASCII characters needs no search through the other million.
_ASCII_ONLY = r"[ \n]|\[?(?:\\U000000[0-7].-?)+\]?"


@dataclass(frozen=True)
class CharacterClasses:
    #: The first code point of each range, and the range's class.
    ranges: list[tuple[int, int]]
    members: dict[CharacterSet, frozenset[int]]
    size: int

    def of(self, character: str) -> int:
        return max(each for each in self.ranges if each[0] <= ord(character))[1]


def classes_for(sets: Iterable[CharacterSet]) -> CharacterClasses:
    """Sort all characters into the classes that the sets cannot tell apart.

    ``re`` says what each set matches, so case folding and Unicode's version are the interpreter's.
    The space and the newline always have a class each.
    """
    edges = {each: _edges(*each) for each in (*sets, (" ", 0), ("\n", 0))}
    firsts = np.unique(np.concatenate([[0], *edges.values()]))
    is_member = np.array([np.searchsorted(e, firsts, side="right") % 2 for e in edges.values()])
    kinds, numbers = np.unique(is_member, axis=1, return_inverse=True)
    numbers = numbers.ravel() + FINAL_NEWLINE + 1
    newline = numbers[np.searchsorted(firsts, ord("\n"))]
    members = {}
    for each, row in zip(edges, kinds, strict=True):
        found = (np.flatnonzero(row) + FINAL_NEWLINE + 1).tolist()
        members[each] = frozenset(found + [FINAL_NEWLINE] * bool(newline in found))
    ranges = list(zip(firsts.tolist(), numbers.tolist(), strict=True))
    return CharacterClasses(ranges, members, int(numbers.max()) + 1)


@lru_cache(maxsize=512)
def _edges(pattern: str, flags: int) -> NDArray[np.int64]:
    """The code points at which the set's ranges start and end, alternating."""
    is_narrow = not flags & re.IGNORECASE and re.fullmatch(_ASCII_ONLY, pattern)
    codes = np.arange(128 if is_narrow else sys.maxunicode + 1, dtype="<u4")
    characters = codes.tobytes().decode("utf-32-le", "surrogatepass")
    runs = re.finditer(f"(?:{pattern})+", characters, flags)
    return np.array([edge for run in runs for edge in run.span()], np.int64)


@dataclass(frozen=True)
class Description:
    """An automaton as `core/src/text/automaton.rs` reads it."""

    ranges: list[tuple[int, int]]
    states: list[State]
    trim: tuple[int, int]
    joins_unambiguously: bool
    splits_at_spaces: bool


@dataclass(frozen=True)
class _Instruction:
    #: Where to go on, the preferred place first.
    targets: list[int]
    #: The classes of the character that it reads, if it reads one.
    reads: frozenset[int] | None = None
    condition: Condition | None = None


def native_pattern(pattern: str) -> Runs | native.Automaton | None:
    # Runs are matched with SIMD, which is several times as fast as an automaton.
    return recognize(pattern) or automaton_of(pattern)


def is_native_pattern(pattern: object) -> bool:
    return isinstance(pattern, str) and native_pattern(pattern) is not None


@lru_cache(maxsize=64)
def automaton_of(pattern: str) -> native.Automaton | None:
    """None if the pattern has none, or only a very large one."""
    try:
        tree = PARSER.parse(pattern)
        return native.Automaton(_Program(tree).description(*_token_in(tree)))
    except (NotProvenError, re.error, RecursionError, OverflowError):
        return None
    except (AttributeError, TypeError, ValueError, LookupError):
        # The parser is missing or describes patterns in another way, or the core has refused.
        return None


def _token_in(tree: Any) -> tuple[tuple[int, int], int]:
    """The numbers of characters before and after the token in a match, and its least length."""
    if tree.state.groups == 1:
        return (0, 0), tree.getwidth()[0]
    places = [at for at, (kind, value) in enumerate(tree) if kind.name == "SUBPATTERN" and value[0]]
    require(tree.state.groups == 2 and places)
    before, after = tree[: places[0]].getwidth(), tree[places[0] + 1 :].getwidth()
    require(before[0] == before[1] and after[0] == after[1])
    return (before[0], after[0]), tree[places[0]][1][-1].getwidth()[0]


def _flags_in(group: tuple[int, int, int, object], flags: int) -> int:
    _, turned_on, turned_off, _ = group
    return (flags & ~re.ASCII if turned_on & re.UNICODE else flags) & ~turned_off | turned_on


def _character_set(node: Node, flags: int) -> CharacterSet:
    def source(node: Node) -> str:
        kind, value = node
        match kind.name:
            case "LITERAL":
                return f"\\U{value:08x}"
            case "NOT_LITERAL":
                return f"[^\\U{value:08x}]"
            case "RANGE":
                return "-".join(f"\\U{end:08x}" for end in value)
            case "IN":
                return f"[{''.join(map(source, value))}]"
            case "CATEGORY":
                return CATEGORIES[value.name]
        return {"ANY": ".", "NEGATE": "^"}[kind.name]

    return source(node), int(flags & _CHARACTER_FLAGS)


def _word_characters(flags: int) -> CharacterSet:
    return r"[\w]", int(flags & re.ASCII)


def _sets_in(nodes: Iterable[Node], flags: int) -> Iterator[CharacterSet]:
    for kind, value in nodes:
        if kind.name in _CHARACTER_NODES:
            yield _character_set((kind, value), flags)
        elif kind.name == "AT":
            yield from [_word_characters(flags)] if value.name.endswith("BOUNDARY") else []
        elif kind.name == "BRANCH":
            yield from (each for branch in value[1] for each in _sets_in(branch, flags))
        elif kind.name == "SUBPATTERN":
            yield from _sets_in(value[-1], _flags_in(value, flags))
        else:
            require(kind.name in ("MAX_REPEAT", "MIN_REPEAT", "ASSERT", "ASSERT_NOT"))
            yield from _sets_in(value[-1], flags)


class _Program:
    """A pattern as a list of instructions, of which the first stands for a match."""

    def __init__(self, tree: Any) -> None:
        sets = set(_sets_in(tree, tree.state.flags))
        require(len(sets) < _MUST_ADVANCE)
        self.classes = classes_for(sorted(sets))
        require(self.classes.size <= _MUST_ADVANCE)
        self.instructions = [_Instruction([])]
        self.start = self.sequence(tree, tree.state.flags, _MATCH)

    def add(self, instruction: _Instruction) -> int:
        require(len(self.instructions) < _MOST_INSTRUCTIONS)
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def sequence(self, nodes: Iterable[Node], flags: int, then: int) -> int:
        """Add instructions for the nodes that end by going to ``then``, and return the first."""
        for kind, value in reversed(list(nodes)):
            if kind.name in _CHARACTER_NODES:
                reads = self.classes.members[_character_set((kind, value), flags)]
                then = self.add(_Instruction([then], reads))
            elif kind.name == "BRANCH":
                then = self.add(_Instruction([self.sequence(b, flags, then) for b in value[1]]))
            elif kind.name == "SUBPATTERN":
                then = self.sequence(value[-1], _flags_in(value, flags), then)
            elif kind.name.endswith("REPEAT"):
                then = self.repeat(value, flags, then, is_greedy=kind.name == "MAX_REPEAT")
            else:
                then = self.add(_Instruction([then], None, self.condition((kind, value), flags)))
        return then

    def repeat(self, repeat: Any, flags: int, then: int, *, is_greedy: bool) -> int:
        (fewest, most, body), first = repeat, then
        # Python has rules of its own for a turn of a loop that reads nothing.
        require(most <= 1 or body.getwidth()[0] > 0)
        is_endless = most == PARSER.MAXREPEAT
        for _ in range(1 if is_endless else most - fewest):
            choice = self.add(_Instruction([]))
            targets = [self.sequence(body, flags, choice if is_endless else first), then]
            self.instructions[first := choice].targets.extend(targets[:: 1 if is_greedy else -1])
        for _ in range(fewest):
            first = self.sequence(body, flags, first)
        return first

    def condition(self, node: Node, flags: int) -> Condition:
        kind, value = node
        if kind.name != "AT":
            holds = self.lookaround(value[1], flags, is_ahead=value[0] > 0)
            return holds if kind.name == "ASSERT" else lambda *sides: not holds(*sides)
        line_ends = {EDGE, FINAL_NEWLINE, self.classes.of("\n")} if flags & re.MULTILINE else None
        if value.name.startswith("AT_BEGINNING"):
            starts = line_ends if line_ends and value.name == "AT_BEGINNING" else {EDGE}
            return lambda before, _: before in starts
        if value.name.startswith("AT_END"):
            ends = line_ends or {EDGE, FINAL_NEWLINE} if value.name == "AT_END" else {EDGE}
            return lambda _, after: after in ends
        word = self.classes.members[_word_characters(flags)]
        if value.name == "AT_BOUNDARY":
            return lambda before, after: (before in word) != (after in word)
        # Whether `\B` matches an empty text depends on the version of Python.
        in_empty = bool(re.match(r"\B", ""))
        return lambda a, b: in_empty if a == b == EDGE else (a in word) == (b in word)

    def lookaround(self, nodes: Any, flags: int, *, is_ahead: bool) -> Condition:
        require(len(nodes) == 1)
        kind, value = nodes[0]
        if kind.name in _CHARACTER_NODES:
            members = self.classes.members[_character_set(nodes[0], flags)]
            return lambda before, after: (after if is_ahead else before) in members
        if kind.name == "SUBPATTERN":
            return self.lookaround(value[-1], _flags_in(value, flags), is_ahead=is_ahead)
        if kind.name == "BRANCH":
            # Python refuses to look behind by a length that varies.
            require(is_ahead or len(set(nodes.getwidth())) == 1)
            options = [self.lookaround(branch, flags, is_ahead=is_ahead) for branch in value[1]]
            return lambda *sides: any(holds(*sides) for holds in options)
        require(kind.name in ("AT", "ASSERT", "ASSERT_NOT"))
        return self.condition(nodes[0], flags)

    def moves(self, place: int, before: int, after: int, *, may_match: bool) -> list[int | None]:
        """Where reading ``after`` leads from ``place``, in order of preference. None is a match."""
        found, seen, stack = list[int | None](), set(), [place]
        while stack:
            if (place := stack.pop()) in seen:
                continue
            seen.add(place)
            step = self.instructions[place]
            if place == _MATCH and may_match:
                return [*found, None]
            if step.reads is not None:
                found += step.targets if after in step.reads else []
            elif step.condition is None or step.condition(before, after):
                stack += reversed(step.targets)
        return found

    def states(self) -> list[State]:
        """The first reads the class before a match. The number after the last is a match."""
        classes = range(self.classes.size)
        # Each other state is a place in the program, the last class, and whether it may match.
        keys = [
            (self.start, before, may_match) for may_match in (True, False) for before in classes
        ]
        numbers = {key: number for number, key in enumerate(keys, 1)}
        first = [(key[1] + (0 if key[2] else _MUST_ADVANCE), numbers[key]) for key in keys]
        states: list[State] = [[first]]
        for place, before, may_match in keys:
            require(len(keys) * len(classes) < _MOST_MOVES)
            states.append(state := State())
            for after in classes:
                for rank, target in enumerate(
                    self.moves(place, before, after, may_match=may_match)
                ):
                    if target is not None and (key := (target, after, True)) not in numbers:
                        keys.append(key)
                        numbers[key] = len(keys)
                    state += [[]] if rank == len(state) else []
                    state[rank].append((after, -1 if target is None else numbers[key]))
        return [
            [[(read, to % (len(states) + 1)) for read, to in moves] for moves in state]
            for state in states
        ]

    def description(self, trim: tuple[int, int], shortest: int) -> Description:
        blanks = {self.classes.of(chr(code)) for code in range(ord(" ") + 1)}
        joins = shortest > 0 and not any(blanks & (i.reads or set()) for i in self.instructions)
        # These are what the classes become when documents are joined by spaces.
        joined = {EDGE: self.classes.of(" "), FINAL_NEWLINE: self.classes.of("\n")}
        splits = joins and all(
            holds(*sides) == holds(*(joined.get(side, side) for side in sides))
            for holds in (i.condition for i in self.instructions if i.condition)
            for sides in product(range(self.classes.size), repeat=2)
        )
        return Description(self.classes.ranges, self.states(), trim, joins, splits)
