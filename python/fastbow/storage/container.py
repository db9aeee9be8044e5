"""The outside of a model file: safetensors, with a version and a checksum of every byte."""

import hashlib
import io
import json
import os
import re
from contextlib import nullcontext
from typing import IO

import numpy as np
from safetensors import numpy as safetensors

from fastbow.core.types import Array, Attributes
from fastbow.storage import locations
from fastbow.storage.atomic import replacing
from fastbow.storage.locations import StrPath

Tensors = dict[str, Array]
#: A file's version, description and tensors.
Contents = tuple[int, Attributes, Tensors]
PathOrFile = StrPath | IO[bytes]

VERSION = 3
LARGEST_HEADER = 16 << 20
#: How deep a description's values may nest.
DEEPEST = 40
#: The types that stand for themselves in a description.
LITERALS = frozenset([type(None), bool, int, float, str])
#: The names of the dtypes that are stored as tensors.
DTYPES = frozenset(np.dtype(code).name for code in "?efd" + np.typecodes["AllInteger"])

_PATHS = (str, bytes, os.PathLike)
_BLANK = b"0" * 64
# The stamp is a single entry of metadata, because safetensors writes several in a random order.
_STAMP = re.compile(rb'"fastbow": ?"version (\d{1,9})(?:, sha256 ([0-9a-f]{64})")?')


def name_of(file: PathOrFile) -> str:
    if isinstance(file, io.TextIOBase):
        raise TypeError('A model file is binary, so open it with "rb" or "wb".')
    if hasattr(file, "read") or hasattr(file, "write"):
        file = name if isinstance(name := getattr(file, "name", None), str) else "The file"
    return str(locations.located(file))


def serialized(description: Attributes, tensors: Tensors) -> bytes:
    """The file, with zeros for its checksum."""
    text = json.dumps(description, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    described = np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
    stamp = {"fastbow": f"version {VERSION}, sha256 {_BLANK.decode()}"}
    data = safetensors.save(tensors | {"description": described}, stamp)
    if int.from_bytes(data[:8], "little") > LARGEST_HEADER:
        raise ValueError(f"The model has too many arrays to be saved: {len(tensors):,}.")
    return data


def write(target: PathOrFile, description: Attributes, tensors: Tensors) -> None:
    name_of(target)  # This refuses a file that is open for text.
    data = serialized(description, tensors)
    at, view = data.index(_BLANK), memoryview(data)
    with replacing(target) if isinstance(target, _PATHS) else nullcontext(target) as file:
        for part in (view[:at], _checksum(data, at), view[at + len(_BLANK) :]):
            # An unbuffered file may take only some of the bytes.
            while (written := file.write(part)) is not None and written < len(part):
                part = part[written:]


def read(source: PathOrFile) -> Contents:
    """Nothing is parsed until the checksum has matched."""
    name = name_of(source)
    file = locations.open_bytes(source) if isinstance(source, _PATHS) else io.BytesIO(source.read())
    with file:
        start = file.read(8)
        length = int.from_bytes(start, "little")
        start += file.read(length) if length <= LARGEST_HEADER else b""
        if not (stamp := _STAMP.search(start)):
            raise ValueError(_why_foreign(name, start))
        if int(stamp[1]) > VERSION:
            raise ValueError(
                f"{name} has format version {int(stamp[1])}, from a newer fastbow. "
                f"This one reads up to version {VERSION}: upgrade it."
            )
        # Reading a file again from its start saves joining two parts. A pipe cannot do that.
        if file.seekable():
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            data = file.read(size)
        else:
            data = start + file.read()
    if stamp[2] is None or _checksum(data, stamp.start(2)) != stamp[2]:
        raise ValueError(f"{name} is damaged: it was cut short or altered, so its checksum fails.")
    try:
        tensors = safetensors.load(data)
        text = bytes(tensors["description"]).decode("utf-8", "surrogatepass")
        return int(stamp[1]), json.loads(text), tensors
    except Exception as error:
        raise damaged(name, error) from error


def is_model_file(path: StrPath) -> bool:
    """Whether the file starts as a model file does. A pipe is not read, as that would use it up."""
    found = locations.status(path := locations.located(path))
    if not found or found.is_folder or locations.is_pipe(path):
        return False
    with locations.open_bytes(path) as file:
        start = file.read(256)
    return start[4:9] == b"\0\0\0\0{" and _STAMP.search(start) is not None


def damaged(name: str, error: Exception) -> ValueError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:300]
    return ValueError(f"{name} is damaged, or fastbow did not write it: {cause}")


def _checksum(data: bytes, at: int) -> bytes:
    """The checksum of the whole file, with zeros at ``at``, where the checksum itself goes."""
    digest, view = hashlib.sha256(), memoryview(data)
    for part in (view[:at], _BLANK, view[at + len(_BLANK) :]):
        digest.update(part)
    return digest.hexdigest().encode()


def _why_foreign(name: str, start: bytes) -> str:
    length = int.from_bytes(start[:8], "little")
    if not start:
        return f"{name} is empty, so it is not a fastbow model file."
    if length <= LARGEST_HEADER and len(start) < 8 + length:
        return f"{name} is cut short, or is not a fastbow model file."
    hint = " It looks like a pickle, which fastbow never opens." if start[0] == 0x80 else ""
    return f"{name} is not a fastbow model file.{hint if length > LARGEST_HEADER else ''}"
