"""Real labelled text that every machine has: the standard library's source."""

import sysconfig
from pathlib import Path
from typing import NamedTuple

PACKAGES = (
    "asyncio",
    "concurrent",
    "email",
    "http",
    "importlib",
    "json",
    "logging",
    "multiprocessing",
    "unittest",
    "urllib",
    "wsgiref",
    "xml",
    "xmlrpc",
)
_LINES = 20


class Passage(NamedTuple):
    text: str
    package: str
    place: str


def standard_library_passages() -> list[Passage]:
    """Cut passages of twenty lines that are not blank, each labelled with its package."""
    root = Path(sysconfig.get_path("stdlib"))
    passages = []
    for package in PACKAGES:
        for path in sorted((root / package).rglob("*.py")):
            name = path.relative_to(root)
            if "test" in name.parts:
                continue
            numbered = enumerate(path.read_text("utf-8").splitlines(), start=1)
            lines = [(number, line.strip()) for number, line in numbered if line.strip()]
            for start in range(0, len(lines) - _LINES + 1, _LINES):
                text = "\n".join(line for _, line in lines[start : start + _LINES])
                passages.append(Passage(text, package, f"{name.as_posix()}:{lines[start][0]}"))
    return passages
