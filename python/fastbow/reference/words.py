"""Finding words in any script, and the parts of a text that are negated."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise

NEGATORS = ("not", "no", "never", "cannot", "n't")
SCOPE_ENDS = ("but", "and", "or", *'.,;:!?()[]{}"…—–“”«»¡¿。、，；：！？।،؛؟')
# Stripping to ASCII drops a curly apostrophe, which turns "don’t" into "dont".
BARE_CONTRACTIONS = (
    "aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt mustnt neednt shant "
    "shouldnt wasnt werent wont wouldnt"
)

# Chinese and Japanese, and then the letters of Thai, Lao, Myanmar and Khmer.
_UNSPACED = re.compile(
    "[\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
    "|(?!\\d)[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"
)


def is_word_character(character: str) -> bool:
    return character.isalnum() or character == "_"


def unicode_words(text: str) -> Iterator[tuple[int, str]]:
    """Yield the start and the text of each word, or of each bigram of an unspaced script."""
    # Each letter is its script, start and end. It takes in the combining marks that follow it.
    letters: list[tuple[str, int, int]] = []
    for at, character in enumerate(text):
        if is_word_character(character):
            letters.append(("unspaced" if _UNSPACED.match(character) else "word", at, at + 1))
        elif letters and (unicodedata.category(character)[0] == "M" or character in "\u200c\u200d"):
            letters[-1] = (*letters[-1][:2], at + 1)
        else:
            letters.append(("gap", at, at + 1))
    for script, group in groupby(letters, key=lambda letter: letter[0]):
        run = list(group)
        start, end = run[0][1], run[-1][2]
        if script == "unspaced" and len(run) > 1:
            yield from ((a[1], text[a[1] : b[2]]) for a, b in pairwise(run))
        elif script == "unspaced" or (script == "word" and end - start > 1):
            yield start, text[start:end]


def cue_pattern(
    negators: Iterable[str], scope_ends: Iterable[str], normalize: Callable[[str], str]
) -> re.Pattern[str]:
    """Build a pattern whose first group matches a negator, and its second the end of a scope."""

    def any_of(cues: Iterable[str]) -> str:
        options = []
        plain = (cue.strip().replace("’", "'") for cue in cues)
        for cue in sorted(plain, key=len, reverse=True):
            cased = (cue, cue.lower(), cue.capitalize(), cue.upper())
            for spelling in filter(None, dict.fromkeys(normalize(c).strip() for c in cased)):
                before = r"\b" if is_word_character(spelling[0]) and cue != "n't" else ""
                after = r"\b" if is_word_character(spelling[-1]) else ""
                options.append(before + re.escape(spelling).replace("'", "['’]") + after)
        return "|".join(options) or "(?!)"

    return re.compile(f"({any_of(negators)})|({any_of(scope_ends)})")


def negated_places(text: str, cues: re.Pattern[str]) -> set[int]:
    """The positions in ``text`` that follow a negator, up to the end of its scope."""
    places: set[int] = set()
    opened = None
    for cue in cues.finditer(text):
        if cue[1] and opened is None:
            opened = cue.end()
        elif cue[2] and opened is not None:
            places.update(range(opened, cue.start()))
            opened = None
    return places if opened is None else places.union(range(opened, len(text)))
