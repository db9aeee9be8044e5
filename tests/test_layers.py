"""Imports run one way, and no package uses another's private names."""

import ast
import re
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import fastbow
import pytest

ROOT = Path(fastbow.__file__).parent
# Each part may import those on the lines above its own.
LAYERS = [
    {"errors", "migrations", "reference"},
    {"core", "display"},
    {"analysis"},
    {"storage"},
    {"text_model"},
    {"sklearn_compat"},
    {"vectorizers", "metrics"},
    {"classifiers", "similarity"},
    {"saving", "acceleration"},
    {"training", "corpus"},
    {"jobs"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
HEIGHTS = {part: height for height, layer in enumerate(LAYERS) for part in layer}
SOURCES = {
    file.relative_to(ROOT): file.read_text(encoding="utf-8") for file in sorted(ROOT.rglob("*.py"))
}
RUST = Path(__file__).parents[1] / "rust"
# The standard library documents these.
PUBLIC = {"_asdict", "_fields", "_make", "_replace", "_current_frames"}


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from (f"{module}.{alias.name}".split(".") for alias in node.names)


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC


def is_allowed(part, path):
    package, *names = path
    if package == "fastbow":
        other = names[0] if names and names[0] in HEIGHTS else "__init__"
        if part == other:
            return True
        is_used_by_the_product = other == "reference" and part not in ("cli", "__init__")
        return HEIGHTS[other] < HEIGHTS[part] and not is_used_by_the_product
    if package == "sklearn":
        return HEIGHTS[part] >= HEIGHTS["sklearn_compat"] and not any(map(is_private, names))
    return package in sys.stdlib_module_names if part == "reference" else bool(package)


def part_of(file):
    """`fastbow.corpus` gathers public names from the jobs above it, as `fastbow` does."""
    return "__init__" if file == Path("corpus/__init__.py") else file.parts[0].removesuffix(".py")


def test_imports_run_one_way():
    faults = [
        f"{file} imports {'.'.join(path)}"
        for file, source in SOURCES.items()
        for path in imports(source)
        if not is_allowed(part_of(file), path)
    ]
    assert faults == []


def test_no_python_modules_import_each_other():
    """A package's `__init__` is left out, as it only gathers public names."""
    modules = {
        file.with_suffix("").parts: s for file, s in SOURCES.items() if file.stem != "__init__"
    }
    uses = {
        name: {tuple(p[1:end]) for p in imports(s) if p[0] == "fastbow" for end in (-1, None)}
        for name, s in modules.items()
    }
    assert ("text_model", "vocabulary") in uses["vectorizers", "count"]
    TopologicalSorter(uses).prepare()


@pytest.mark.parametrize(
    ("crate", "known"), [("core", ("vocab", "text")), ("bindings", ("threads", "errors"))]
)
def test_no_rust_modules_use_each_other(crate, known):
    root, uses = RUST / crate / "src", defaultdict(set)
    modules = {path.stem for path in root.iterdir()}
    for file in root.rglob("*.rs"):
        module = Path(file.relative_to(root).parts[0]).stem
        paths = re.findall(r"(?<!`)crate::(\{.*?\}|\w+)", file.read_text(encoding="utf-8"), re.S)
        uses[module] |= set(re.findall(r"\w+", " ".join(paths))) & modules - {module}
    assert known[1] in uses[known[0]]
    TopologicalSorter(uses).prepare()


def private_names(source):
    """Those that the source defines, and those that it uses."""
    defined, used = set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                defined.add(name)
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                defined.add(name)
            case ast.Attribute(_, name) | ast.alias(name):
                used.add(name)
            case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(name), *_]):
                used.add(name)
    return defined, set(filter(is_private, used))


def foreign_private_names(sources):
    """By file, the private names that it uses and that no file of its own folder defines."""
    names, known = {file: private_names(s) for file, s in sources.items()}, defaultdict(set)
    for file, (defined, _) in names.items():
        known[file.parent] |= defined
    return {
        str(f): used - known[f.parent] for f, (_, used) in names.items() if used - known[f.parent]
    }


def test_no_package_uses_anothers_private_names():
    """Only `sklearn_compat/internals.py` may use those of scikit-learn."""
    ours = {file: source for file, source in SOURCES.items() if file.name != "internals.py"}
    assert foreign_private_names(ours) == {}


@pytest.mark.parametrize(
    "use",
    ["x._hidden()", "x._hidden = 1", "from fastbow.a.b import _hidden", 'getattr(x, "_hidden")'],
)
def test_the_check_of_private_names_refuses(use):
    owner = {Path("a/b.py"): "def _hidden(): pass"}
    assert foreign_private_names(owner | {Path("a/c.py"): use}) == {}
    assert list(foreign_private_names(owner | {Path("d/c.py"): use}).values()) == [{"_hidden"}]


@pytest.mark.parametrize(
    ("part", "source"),
    [
        ("core", "from fastbow.vectorizers import count"),
        ("core", "import sklearn.base"),
        ("corpus", "from fastbow import TextClassifier"),
        ("text_model", "from sklearn.base import clone"),
        ("metrics", "from sklearn.utils._param_validation import Interval"),
        ("metrics", "from ..cli import main"),
        ("metrics", "from fastbow import reference"),
        ("reference", "import numpy"),
        ("reference", "from fastbow import core"),
    ],
)
def test_the_check_of_imports_refuses(part, source):
    assert not is_allowed(part, next(imports(source)))
