"""Finding the files behind the paths that a user gives, and choosing a reader for each."""

import errno
import glob
import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import PurePath

from fastbow.corpus.formats import READERS
from fastbow.corpus.formats.blocks import first_bytes, head
from fastbow.corpus.formats.folders import Folder, files_under
from fastbow.corpus.formats.layout import looks_like_a_table, looks_like_fasttext
from fastbow.corpus.formats.source import Options, Source, listed
from fastbow.corpus.pipes import STDIN_NAME, PipeCopy
from fastbow.storage import locations

EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}


def all_sources(names: list[str], options: Options, copies: list[PipeCopy]) -> list[Source]:
    """Open the paths. The copy of each pipe is added to ``copies``, and must be held."""
    found = [s for name in _without_listed_folders(names) for s in sources(name, options, copies)]
    folders = [source for source in found if isinstance(source, Folder)]
    for folder in folders if len(folders) > 1 else ():
        folder.use_as_a_class()
    return found


def _without_listed_folders(names: list[str]) -> list[str]:
    """A shell expands ``d/**`` to folders as well as their files, which must be read only once."""
    given = set(map(os.path.normpath, names))

    def is_listed(folder: str) -> bool:
        return all(os.path.normpath(f"{folder}/{file}") in given for file in files_under(folder))

    files = [name for name in names if not os.path.isdir(name)]
    return [n for n in names if not (files and os.path.isdir(n) and is_listed(n))]


def sources(given: str, options: Options, copies: list[PipeCopy]) -> Iterator[Source]:
    def copied(pipe: str | None) -> str:
        copies.append(PipeCopy(pipe))
        return copies[-1].path

    if given == "-":
        yield _file(STDIN_NAME, copied(None), options)
        return
    if is_remote := locations.is_remote(given):
        matches = [given] if locations.status(given) else _remote_matches(given)
    else:
        path = given if os.path.lexists(given) else os.path.expanduser(given)
        matches = [path] if os.path.lexists(path) else _matches(path)
    if not matches:
        cause = "No file matches" if glob.has_magic(given) else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, cause, given)
    for match in matches:
        if is_folder(match):
            yield from _folder(match, options)
        else:
            is_file = is_remote or os.path.isfile(match)
            yield _file(match, match if is_file else copied(match), options)


def is_folder(path: str) -> bool:
    return bool((found := locations.status(path)) and found.is_folder)


def _remote_matches(pattern: str) -> list[str]:
    if not (magic := re.search(r"[^/]*[*?[]", pattern)):
        return []
    folder, parts = pattern[: magic.start()], pattern[magic.start() :].split("/")
    return [folder + path for path in files_under(folder) if _fits(path.split("/"), parts)]


def _fits(parts: list[str], patterns: list[str]) -> bool:
    if not (parts and patterns):
        return parts == patterns
    if patterns[0] == "**":
        return any(_fits(parts[at:], patterns[1:]) for at in range(len(parts) + 1))
    return fnmatchcase(parts[0], patterns[0]) and _fits(parts[1:], patterns[1:])


def _matches(pattern: str) -> list[str]:
    # "**" matches a folder as well as its files, which must not be read twice.
    found = set(glob.glob(pattern, recursive=True))
    return sorted(path for path in found if "**" not in pattern or not os.path.isdir(path))


def _folder(path: str, options: Options) -> Iterator[Source]:
    inside = files_under(path)
    formats = {name: format_by_name(name) for name in inside}
    # A workbook beside other tables is usually a copy of them, or notes.
    unread = (None,) if set(formats.values()) <= {None, "xlsx"} else (None, "xlsx")
    tables = [name for name in inside if formats[name] not in unread]
    others = [name for name in inside if formats[name] in unread]
    # A table beside its README is read as a table, and not as one of two documents.
    is_pair = len(tables) == len(others) == 1 and "/" not in tables[0] + others[0]
    if options.format is None and len(tables) <= len(others) and not is_pair:
        yield Folder(path, path, options)
        return
    if options.format is None and others:
        warnings.warn(f"{path}: not tables, and not read: {listed(others)}.", stacklevel=2)
    for name in inside if options.format else tables:
        file = locations.joined(path, name)
        yield _file(file, file, options)


def _file(name: str, path: str, options: Options) -> Source:
    kind = options.format or format_by_name(name)
    kind = kind or _format_by_content(Source(name, path, options))
    if kind in ("json", "jsonl"):
        is_array = first_bytes(Source(name, path, options)).lstrip().startswith(b"[")
        kind = "json" if is_array and not options.skip_rows else "jsonl"
    module, reader = READERS[kind].split(".")
    return getattr(import_module(f"fastbow.corpus.formats.{module}"), reader)(name, path, options)


def format_by_name(name: str) -> str | None:
    path = PurePath(name.lower())
    path = path.with_suffix("") if path.suffix in (".gz", ".gzip", ".zst", ".zstd") else path
    return "jsonl" if path.suffix == ".json" else EXTENSIONS.get(path.suffix)


def _format_by_content(source: Source) -> str:
    with locations.open_bytes(source.path) as file:
        if (start := file.read(5)) == b"PAR1\x15":
            return "parquet"
        with suppress(zipfile.BadZipFile):
            if start[:2] == b"PK" and "xl/workbook.xml" in zipfile.ZipFile(file).namelist():
                return "xlsx"
    if re.match(rb'\s*\[\s*{\s*"', first_bytes(source)):
        return "json"
    block, options = head(source), source.options
    first = block.data.lstrip().partition(b"\n")[0].strip()
    if re.match(rb'{\s*"', first) and first.endswith(b"}"):
        return "jsonl"
    if looks_like_fasttext(block):
        return "fasttext"
    columns = (options.text, options.label or None, options.id, options.delimiter)
    is_described = any(option is not None for option in columns) or not options.header
    return "csv" if is_described or looks_like_a_table(source, block) else "lines"
