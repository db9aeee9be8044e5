"""Unicode tables from the running interpreter, so that the core agrees with ``re`` and ``str``.

The core asks for a page of consecutive code points the first time that it meets one of them.
"""

import re
import unicodedata
from functools import cache, partial

from fastbow.core import native

# The core matches patterns on symbols: bytes that give the kind of each character. These are the
# symbols of non-ASCII characters, as `core/src/text/alphabet.rs` defines them.
OTHER, SPACE, DIGIT, WORD = range(0x80, 0x84)
MARK, IDEOGRAPH = OTHER | 8, WORD | 16

CHINESE_OR_JAPANESE = (
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_JOINERS = "\u200c\u200d"
_KINDS = (
    rf"([\x00-\x7f]+)|(\s)|(\d)|([^\W\d\x00-\x7f{CHINESE_OR_JAPANESE}]+)"
    rf"|((?:(?=\w)[{CHINESE_OR_JAPANESE}])+)|."
)
_WORD_CHARACTER = re.compile(r"\w")
_SYMBOL_OF_GROUP = {2: SPACE, 3: DIGIT, 4: WORD, 5: IDEOGRAPH}


# The standard tokenizer reads these as symbols, though Unicode calls them punctuation.
_SIGNS = "§¶†‡‰‱\u2032\u2033※\u066a"
_STANDARD_FORMS = {"\u0131": "i", "\u200b": " ", "\u2019": "'", "\u02bc": "'", "\u00b4": "'"}
_STANDARD_FORMS |= dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
_PUNCTUATION = {"Ps": "(", "Pe": ")", "Pd": " ", "Cc": " "}
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")


@cache
def alphabet(lowercase: bool, accents: str | None, is_standard: bool = False) -> native.Alphabet:
    page = partial(_standard_page if is_standard else _normalized_page, lowercase, accents)
    return native.Alphabet(lowercase, page, _casing, is_standard)


def has_word(term: object) -> bool:
    """Whether a term is more than punctuation and spaces."""
    return _WORD_CHARACTER.search(str(term)) is not None


def symbols(text: str) -> bytes:
    """Each character's symbol: itself if it is ASCII, or else its kind."""
    if text.isascii():
        # Many programs meet no other text, and so need not compile the pattern.
        return text.encode()
    return b"".join(map(_symbols_of_run, re.finditer(_KINDS, text)))


def _symbols_of_run(run: re.Match[str]) -> bytes:
    if run.lastindex == 1:
        return run[0].encode()
    if run.lastindex:
        return bytes([_SYMBOL_OF_GROUP[run.lastindex]]) * len(run[0])
    is_mark = unicodedata.category(run[0]).startswith("M") or run[0] in _JOINERS
    return bytes([MARK if is_mark else OTHER])


def normalize(text: str, lowercase: bool, strip_accents: str | None) -> str:
    if lowercase:
        text = text.lower()
    if strip_accents is None:
        return text
    parts = unicodedata.normalize("NFKD", text)
    if strip_accents == "ascii":
        return "".join(filter(str.isascii, parts))
    return "".join(part for part in parts if not unicodedata.combining(part))


def _normalized_page(
    lowercase: bool, strip_accents: str | None, first: int, count: int
) -> tuple[bytes, bytes, bytes]:
    """Return a page's normalized UTF-8, its symbols, and each character's normalized length."""
    page = "".join(map(chr, range(first, first + count)))
    text, lengths = normalize(page, lowercase, strip_accents), bytes([1]) * count
    if text != page:
        # Characters are mapped one by one, or a sigma would depend on its neighbours in the page.
        pieces = [normalize(character, lowercase, strip_accents) for character in page]
        text, lengths = "".join(pieces), bytes(map(len, pieces))
    return text.encode("utf-8", "surrogatepass"), symbols(text), lengths


def _standard_page(
    lowercase: bool, strip_accents: str | None, first: int, count: int
) -> tuple[bytes, bytes, bytes]:
    page = (normalize(chr(code), lowercase, strip_accents) for code in range(first, first + count))
    pieces = ["".join(_standard_form(part, lowercase) for part in piece) for piece in page]
    # A fraction or a raised digit is a symbol, and no part of the word before it.
    kinds = ("©" if unicodedata.category(c) == "No" else c for c in "".join(pieces))
    return "".join(pieces).encode(), symbols("".join(kinds)), bytes(map(len, pieces))


def _standard_form(character: str, lowercase: bool) -> str:
    """One form for all the ways to write a character. Digits and punctuation become ASCII."""
    kind = unicodedata.category(character)
    if character.isascii() or character in _SIGNS:
        return character.lower() if lowercase else character
    if character in _STANDARD_FORMS and (lowercase or kind != "Ll"):
        return _STANDARD_FORMS[character]
    # The invisible tags are what tells the flags of England and Scotland apart.
    if (kind == "Cf" and character < "\U000e0000") or _VARIATION_SELECTOR.match(character):
        return ""
    # NFKC would make "10²" into "102".
    if not unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<fraction>")):
        folded = character.casefold() if lowercase else character
        if (form := unicodedata.normalize("NFKC", folded)) != character:
            return "".join(_standard_form(part, lowercase) for part in form)
    if kind == "Nd":
        return str(unicodedata.digit(character))
    if kind[0] == "P" or kind == "Cc":
        return _PUNCTUATION.get(kind, '"')
    return "\ufffd" if kind == "Cs" else character


def _casing(first: int, count: int) -> bytes:
    """Whether each character is cased (1) or case-ignorable (2).

    Python has no function for either, but shows both in how it lowercases a sigma.
    """

    def ends_word(before: str) -> bool:
        return (before + "Σ").lower().endswith("ς")

    page = map(chr, range(first, first + count))
    return bytes(1 if ends_word(c) else 2 if ends_word("A" + c) else 0 for c in page)
