"""Turns what each earlier release stored into today's form. No other module knows the old forms.

Importing fastbow imports this module, so its own imports are all from the standard library.
"""

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType

#: The names in older pickles whose modules have gone, and where each is now.
_MOVED = {
    "corpus.jobs": {},
    "corpus.jobs.shards": {"Shards": "jobs.shards:Shards"},
    "engine": {},
    "engine.scripts": {"tokenize": "analysis.unicode_words:tokenize"},
    "models": {},
    "models.calibration": {"Calibration": "text_model.calibration:Calibration"},
}


def add_moved_modules() -> None:
    """Let ``pickle`` import each module that has gone. Its names are looked up on first use."""
    for old, names in _MOVED.items():
        module = sys.modules[f"fastbow.{old}"] = ModuleType(f"fastbow.{old}")
        vars(module)["__getattr__"] = partial(_moved_name, names)


def _moved_name(names: dict[str, str], name: str) -> object:
    if name not in names:
        raise AttributeError(name)
    return resolve_name(f"fastbow.{names[name]}")
