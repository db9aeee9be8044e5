"""Names that load on first use, because importing scikit-learn takes about a second."""

import sys
from importlib import import_module
from typing import Any


def load_name(package: str, homes: dict[str, str], name: str) -> Any:
    """For a package's ``__getattr__``. ``homes`` has the module of each name."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    value = getattr(import_module(f"{package}.{homes[name]}"), name)
    setattr(sys.modules[package], name, value)
    return value
