"""Recognising the functions that the core can stand in for, so that they need not be called.

A Python function is proven by following its bytecode. It may only pass its one argument through
``lower``, and then ``split`` or a pattern's ``findall``. Any other instruction ends the proof.
"""

import dis
import inspect
import re
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from types import BuiltinMethodType, CodeType, FunctionType, ModuleType
from typing import Any

from fastbow.analysis.patterns import is_native_pattern

_UNIMPORTANT = ("RESUME", "NOP", "PRECALL", "PUSH_NULL", "COPY_FREE_VARS")
_FLAG_LETTERS = {re.A: "a", re.I: "i", re.M: "m", re.S: "s", re.X: "x"}


@dataclass(frozen=True)
class Steps:
    """What is done to a text, in this order. The fields mean what `AnalysisSettings`' do."""

    lowercase: bool = False
    strip_accents: str | None = None
    #: None if the text is not split.
    unit: str | None = None
    pattern: str | None = None


NO_STEPS = Steps()


@dataclass(frozen=True)
class _Method:
    """A method of the text, after some steps."""

    text: Steps
    name: str


class NotProvenError(Exception):
    """The function is not of a form that runs natively."""


def require(condition: object) -> None:
    if not condition:
        raise NotProvenError


def steps_of(function: object) -> Steps | None:
    """None unless the function provably does only such steps, with a pattern that is native."""
    try:
        return _call(function, [NO_STEPS], depth=0)
    except NotProvenError:
        return None


def _call(function: object, arguments: list[Any], depth: int) -> Steps:
    if type(function) is _Method:
        return _call_method(function, arguments)
    require(arguments and depth < 4)
    if function is str.split or function is str.lower:
        return _call_method(_Method(arguments[0], function.__name__), arguments[1:])
    if function is re.findall:
        require(len(arguments) in (2, 3))
        return _find_all(arguments[1], arguments[0], *arguments[2:])
    if type(function) is BuiltinMethodType and type(function.__self__) is re.Pattern:
        require(function.__name__ == "findall" and len(arguments) == 1)
        return _find_all(arguments[0], function.__self__)
    if type(function) is partial:
        require(not function.keywords)
        return _call(function.func, [*function.args, *arguments], depth + 1)
    if type(function) is FunctionType and len(arguments) == 1:
        return _follow(function, arguments[0], depth)
    raise NotProvenError


def _call_method(method: _Method, arguments: list[object]) -> Steps:
    text = method.text
    require(type(text) is Steps and text.unit is None)
    match method.name, arguments:
        case "lower", []:
            return replace(text, lowercase=True)
        case "split", [] | [None]:
            return replace(text, unit="word", pattern=r"\S+")
        case "split", [separator] if type(separator) is str and separator:
            return replace(text, unit="field", pattern=separator)
    raise NotProvenError


def _find_all(text: Any, pattern: Any, flags: Any = 0) -> Steps:
    require(type(text) is Steps and text.unit is None and type(flags) in (int, re.RegexFlag))
    if type(pattern) is re.Pattern:
        require(not flags)
        pattern, flags = pattern.pattern, pattern.flags
    require(type(pattern) is str and not flags & ~(sum(_FLAG_LETTERS) | re.UNICODE))
    letters = "".join(letter for flag, letter in _FLAG_LETTERS.items() if flags & flag)
    pattern = f"(?{letters}){pattern}" if letters else pattern
    require(is_native_pattern(pattern))
    return replace(text, unit="word", pattern=pattern)


@lru_cache(maxsize=128)
def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    is_plain = code.co_argcount == 1 and not code.co_kwonlyargcount and not code.co_exceptiontable
    if not is_plain or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        return []
    found = dis.get_instructions(code)
    return [_step(each) for each in found if each.opname not in _UNIMPORTANT]


def _step(instruction: dis.Instruction) -> tuple[str, Any]:
    # From Python 3.15, None is not loaded as other constants are.
    if (instruction.opname, instruction.argrepr) == ("LOAD_COMMON_CONSTANT", "None"):
        return "LOAD_CONST", None
    return instruction.opname, instruction.argval


def _follow(function: FunctionType, argument: object, depth: int) -> Steps:
    code, stack = function.__code__, list[Any]()
    for operation, value in _instructions(code):
        if operation in ("LOAD_FAST", "LOAD_FAST_BORROW"):
            require(value == code.co_varnames[0])
            stack.append(argument)
        elif operation == "LOAD_CONST":
            stack.append(value)
        elif operation in ("LOAD_GLOBAL", "LOAD_DEREF"):
            stack.append(_variable(function, value))
        elif operation in ("LOAD_ATTR", "LOAD_METHOD"):
            stack.append(_attribute(stack.pop(), value))
        elif operation == "CALL":
            callee, *arguments = stack[-value - 1 :]
            stack[-value - 1 :] = [_call(callee, arguments, depth + 1)]
        else:
            require(operation == "RETURN_VALUE" and len(stack) == 1 and type(stack[0]) is Steps)
            return stack[0]
    raise NotProvenError


def _variable(function: FunctionType, name: str) -> object:
    try:
        if name in (free := function.__code__.co_freevars):
            return (function.__closure__ or ())[free.index(name)].cell_contents
        return function.__globals__.get(name, str if name == "str" else None)
    except ValueError:
        raise NotProvenError from None


def _attribute(owner: object, name: str) -> object:
    """Only objects whose attributes run no code are looked into."""
    if type(owner) is Steps:
        return _Method(owner, name)
    require(type(owner) in (re.Pattern, ModuleType) or owner is str)
    return vars(owner).get(name) if type(owner) is ModuleType else getattr(owner, name, None)
