"""Whether NLTK's code is the code that fastbow was tested against.

`digest` identifies the source, and `is_stock` says that the program has replaced none of it. Each
takes up to a few milliseconds, so ask once, and keep a `native.Snapshot` to notice later changes.
"""

import builtins
import hashlib
import re
import sys
from abc import ABC
from functools import cache, partial
from types import FunctionType, MethodType, ModuleType

_LONG_STRING = r'''"""(?:[^"\\]+|\\.|"(?!""))*+"""|\'\'\'(?:[^'\\]+|\\.|'(?!''))*+\'\'\''''
_SHORT_STRING = r""""(?:[^"\\]+|\\.)*+"|'(?:[^'\\]+|\\.)*+'"""
_PIECE = rf"(:)\n\s*r?(?:{_LONG_STRING})|#[^\n]*|({_LONG_STRING}|{_SHORT_STRING})"


@cache
def digest(module: ModuleType, *names: str) -> str | None:
    """A hash of the named classes, functions and constants in a module's source, or of all of it.

    Comments, blank lines and the docstrings of classes and functions do not count.
    """
    try:
        with open(module.__file__ or "", encoding="utf-8") as file:
            source = file.read()
    except (OSError, UnicodeError):
        return None
    code = re.sub(_PIECE, lambda m: m[1] or (m[2] or "").replace("\n", "\0"), source, flags=re.S)
    code = "\n".join(filter(None, map(str.rstrip, code.split("\n"))))
    start = rf"(?:@.*\n)*(?:class |def )?(?:{'|'.join(names)})\b"
    parts = re.findall(rf"^{start}.*(?:\n[ )\]}}].*)*", code, re.M) if names else [code]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def is_stock(*owners: type | ModuleType) -> bool:
    """Whether these modules, and these classes with their bases, have only NLTK's functions."""
    for owner in owners:
        for part in owner.__mro__ if isinstance(owner, type) else [owner]:
            home = part.__module__ if isinstance(part, type) else part.__name__
            if part is ABC or part is getattr(builtins, part.__name__, None):
                continue
            if not home.startswith("nltk.") or not all(
                _is_original(value, name, part) for name, value in list(vars(part).items())
            ):
                return False
    return True


def _is_original(value: object, name: str, owner: type | ModuleType) -> bool:
    if isinstance(value, staticmethod | classmethod | property):
        value = value.fget if isinstance(value, property) else value.__func__
        name = getattr(value, "__name__", name)
    if isinstance(value, MethodType):
        value = value.__func__
    while _home(value).startswith(("fastbow.", "functools")) and hasattr(value, "__wrapped__"):
        value = value.__wrapped__
    if not callable(value):
        return True
    package = _home(value).partition(".")[0]
    # A mock or a partial is of the standard library, but runs the program's code.
    if package == "unittest" or isinstance(value, partial):
        return False
    if package != "nltk":
        return package in sys.stdlib_module_names and isinstance(owner, ModuleType)
    if not isinstance(value, FunctionType) or "<locals>" in value.__code__.co_qualname:
        return True
    # One function of NLTK's may have been put in another's place. A private name is stored mangled.
    if isinstance(owner, type):
        name = f"{owner.__qualname__}.{name.removeprefix('_' + owner.__name__.lstrip('_'))}"
    elif _home(value) != owner.__name__:
        return True
    return value.__code__.co_qualname == name


def _home(value: object) -> str:
    """The name of the module whose code runs when the value is called."""
    if isinstance(value, FunctionType):
        return value.__globals__.get("__name__", "")
    return (value if isinstance(value, type) else type(value)).__module__
