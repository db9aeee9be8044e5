"""The running interpreter's view of Unicode, which the core asks for a page at a time."""

import re
import unicodedata
from functools import cache, partial

from fastbow.engine import _native

# The symbols of non-ASCII characters, as `text/characters.rs` defines them.
OTHER, SPACE, DIGIT, WORD = range(0x80, 0x84)
_KINDS = re.compile(r"(\s+)|(\d+)|([^\W\d]+)|[^\w\s]+")


@cache
def alphabet(lowercase: bool, strip_accents: str | None) -> _native.Alphabet:
    return _native.Alphabet(lowercase, partial(_mapping, lowercase, strip_accents), _casing)


def symbols(text: str) -> bytes:
    """Each character's symbol: itself if it is ASCII, or else its kind."""
    kinds = b"".join(
        bytes([OTHER + (run.lastindex or 0)]) * len(run[0]) for run in _KINDS.finditer(text)
    )
    if min(text, default="\x80") >= "\x80":
        return kinds
    return bytes(ord(c) if c.isascii() else kind for c, kind in zip(text, kinds, strict=True))


def _normalize(text: str, lowercase: bool, strip_accents: str | None) -> str:
    if lowercase:
        text = text.lower()
    if strip_accents is None:
        return text
    parts = unicodedata.normalize("NFKD", text)
    if strip_accents == "ascii":
        return "".join(filter(str.isascii, parts))
    return "".join(part for part in parts if not unicodedata.combining(part))


def _mapping(
    lowercase: bool, strip_accents: str | None, first: int, count: int
) -> tuple[bytes, bytes, bytes]:
    page = "".join(map(chr, range(first, first + count)))
    text, lengths = _normalize(page, lowercase, strip_accents), bytes([1]) * count
    if text != page:
        # One by one, since a final sigma would depend on its neighbours in the page.
        pieces = [_normalize(character, lowercase, strip_accents) for character in page]
        text, lengths = "".join(pieces), bytes(map(len, pieces))
    return text.encode("utf-8", "surrogatepass"), symbols(text), lengths


def _casing(first: int, count: int) -> bytes:
    """Python hides these two properties, but shows them in how it lowercases a sigma."""

    def ends_word(before: str) -> bool:
        return (before + "Σ").lower().endswith("ς")

    page = map(chr, range(first, first + count))
    return bytes(1 if ends_word(c) else 2 if ends_word("A" + c) else 0 for c in page)
