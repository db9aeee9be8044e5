"""Imports run one way."""

import ast
import re
import sys
from pathlib import Path

import fastbow
import pytest

ROOT = Path(fastbow.__file__).parent
# Each part may import those on the lines above its own.
LAYERS = [
    {"engine", "reference", "atomic", "display", "lazy"},
    {"estimators", "settling", "targets", "plots"},
    {"_sklearn"},
    {"vectorizers", "metrics"},
    {"classifiers", "similarity"},
    {"storage"},
    {"corpus"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
CORE = Path(__file__).parents[1] / "rust/core/src"
# Each module of the core may use those before it.
CORE_ORDER = [
    *("error", "bits", "huge_pages", "memory", "simd", "parallel", "intern", "sparse"),
    *("text", "vocab", "score", "search", "vectorize", "lib"),
]
HEIGHTS = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from (f"{module}.{alias.name}".split(".") for alias in node.names)


def is_allowed(part, path):
    package, *names = path
    if package == "fastbow":
        other = names[0] if names and names[0] in HEIGHTS else "__init__"
        if part == other:
            return True
        is_used_by_the_product = other == "reference" and part not in ("cli", "__init__")
        return (
            HEIGHTS[other] < HEIGHTS[part] and "_native" not in names and not is_used_by_the_product
        )
    if package == "sklearn" and part != "reference":
        is_private = any(name.startswith("_") for name in names)
        return part == "_sklearn" if is_private else part != "engine"
    return package in sys.stdlib_module_names if part == "reference" else bool(package)


def test_imports_run_one_way():
    faults = [
        f"{file.relative_to(ROOT)} imports {'.'.join(path)}"
        for file in sorted(ROOT.rglob("*.py"))
        for path in imports(file.read_text(encoding="utf-8"))
        if not is_allowed(file.relative_to(ROOT).parts[0].removesuffix(".py"), path)
    ]
    assert faults == []


def test_the_cores_modules_use_each_other_one_way():
    uses = {
        (file.relative_to(CORE).parts[0].removesuffix(".rs"), used)
        for file in CORE.rglob("*.rs")
        for names in re.findall(
            r"(?<!`)crate::(\{.*?\}|\w+)", file.read_text(encoding="utf-8"), re.S
        )
        for used in re.findall(r"\w+", names)
        if used in CORE_ORDER
    }
    assert ("vocab", "text") in uses
    assert [use for use in uses if CORE_ORDER.index(use[0]) < CORE_ORDER.index(use[1])] == []


@pytest.mark.parametrize(
    ("part", "source"),
    [
        ("engine", "from fastbow.vectorizers import count"),
        ("engine", "import sklearn.base"),
        ("corpus", "from fastbow import TextClassifier"),
        ("metrics", "from fastbow.engine import _native"),
        ("metrics", "from sklearn.utils._param_validation import Interval"),
        ("metrics", "from ..cli import main"),
        ("metrics", "from fastbow import reference"),
        ("reference", "import numpy"),
        ("reference", "from fastbow import engine"),
    ],
)
def test_the_check_refuses(part, source):
    assert not is_allowed(part, next(imports(source)))
