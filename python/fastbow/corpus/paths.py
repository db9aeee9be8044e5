"""Finding the files behind the paths that a user gives, and choosing a reader for each."""

import errno
import glob
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from importlib import import_module
from pathlib import PurePath

from fastbow.corpus.formats import READERS
from fastbow.corpus.formats.blocks import head
from fastbow.corpus.formats.folders import Folder, files_under
from fastbow.corpus.formats.layout import looks_like_a_table
from fastbow.corpus.formats.lines import LABEL_PREFIX
from fastbow.corpus.formats.source import Options, Source, listed

STDIN_NAME = "standard input"
EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}


def sources(given: str, options: Options, keep: Callable[[str], None]) -> Iterator[Source]:
    """Open one path. ``keep`` is told of each temporary file, and must delete it in the end."""
    if given == "-":
        yield _file(STDIN_NAME, _spooled(None, keep), options)
        return
    path = given if os.path.lexists(given) else os.path.expanduser(given)
    matches = [path] if os.path.lexists(path) else _matches(path)
    if not matches:
        cause = "No file matches" if glob.has_magic(path) else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, cause, given)
    for match in matches:
        if os.path.isdir(match):
            yield from _folder(match, options)
        else:
            yield _file(match, match if os.path.isfile(match) else _spooled(match, keep), options)


def _matches(pattern: str) -> list[str]:
    # "**" matches a folder as well as its files, which must not be read twice.
    found = set(glob.glob(pattern, recursive=True))
    return sorted(path for path in found if "**" not in pattern or not os.path.isdir(path))


def _folder(path: str, options: Options) -> Iterator[Source]:
    inside = files_under(path)
    tables = [name for name in inside if format_by_name(name)]
    others = [name for name in inside if not format_by_name(name)]
    # A table beside its README is read as a table, and not as one of two documents.
    is_pair = len(tables) == len(others) == 1 and "/" not in tables[0] + others[0]
    if options.format is None and len(tables) <= len(others) and not is_pair:
        yield Folder(path, path, options)
        return
    if options.format is None and others:
        warnings.warn(f"{path}: not tables, and not read: {listed(others)}.", stacklevel=2)
    for name in inside if options.format else tables:
        file = os.path.join(path, name)
        yield _file(file, file, options)


def _file(name: str, path: str, options: Options) -> Source:
    kind = options.format or format_by_name(name)
    kind = kind or _format_by_content(Source(name, path, options))
    module, reader = READERS[kind].split(".")
    return getattr(import_module(f"fastbow.corpus.formats.{module}"), reader)(name, path, options)


def format_by_name(name: str) -> str | None:
    path = PurePath(name.lower())
    path = path.with_suffix("") if path.suffix in (".gz", ".gzip", ".zst", ".zstd") else path
    return "jsonl" if path.suffix == ".json" else EXTENSIONS.get(path.suffix)


def _format_by_content(source: Source) -> str:
    with open(source.path, "rb") as file:
        if file.read(5) == b"PAR1\x15":
            return "parquet"
    block, options = head(source), source.options
    first = block.data.lstrip().partition(b"\n")[0].strip()
    if re.match(rb'{\s*"', first) and first.endswith(b"}"):
        return "jsonl"
    if any(word.startswith(LABEL_PREFIX.encode()) for word in first.split()):
        return "fasttext"
    columns = (options.text, options.label or None, options.id, options.delimiter)
    is_described = any(option is not None for option in columns) or not options.header
    return "csv" if is_described or looks_like_a_table(source, block) else "lines"


def _spooled(pipe: str | None, keep: Callable[[str], None]) -> str:
    """Copy a pipe, or else standard input, to a temporary file that can be read again."""
    with tempfile.NamedTemporaryFile(prefix="fastbow-", delete=False) as copy:
        keep(copy.name)
        with nullcontext(sys.stdin.buffer) if pipe is None else open(pipe, "rb") as file:
            shutil.copyfileobj(file, copy)
    return copy.name
