"""From a document to its terms, and the checks of arguments that the other modules share."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import TypeVar

T = TypeVar("T")
#: A text or, for ``analyzer="tokens"``, a list of tokens.
Document = str | Sequence[str]

WORDS_AND_SYMBOLS = r"\w+|[^\w\s]"
NEGATORS = ("not", "no", "never", "cannot", "n't")
SCOPE_ENDS = ("but", "and", "or", *'.,;:!?()[]{}"…—–“”«»¡¿。、，；：！？।،؛؟')
# Stripping to ASCII drops a curly apostrophe, which turns "don’t" into "dont".
BARE_CONTRACTIONS = (
    "aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt mustnt neednt shant "
    "shouldnt wasnt werent wont wouldnt"
)

# Chinese and Japanese, and then the letters of Thai, Lao, Myanmar and Khmer.
_STANDARD_FORMS = {
    "\u0131": "i",
    "\u200b\u2019\u02bc\u00b4": " ",
    "\u2010\u2011\u2012\u2013\u2212": "-",
}
_SELECTOR = "[\ufe00-\ufe0f\U000e0100-\U000e01ef]"
# "a" is an ASCII letter, "U" a Chinese or Japanese one, "K" one of another unspaced script, and "L"
# any other. "M" is a mark, and "S" a symbol.
_STANDARD = r"""
    (?:[UK]M*)+ | [aL][aLM0-9]* | SM* | ([#$%&*+/<=>@\\^|~])\1* | != | [:;]-?[()]
    | (?: (?<![aLKM0-9-])-\.? | (?<![aLKM0-9.])\. )? [0-9]+ (?:[.,][0-9]+)* M*
    | (?<![aLKM0-9-])-(?=a) | -(?=[#$%&*+/<=>@\\^|~S]) | (?<=[aLKM0-9])-(?![aLKMU0-9-])
"""
_UNSPACED = re.compile(
    "[\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
    "|(?!\\d)[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"
)


def check_choice(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise ValueError(f"The reference's {name} must be one of {list(choices)}, not {value!r}.")


def not_a_string(items: Iterable[T], name: str = "documents") -> Iterable[T]:
    """Return ``items``, but refuse a single string, which would be read as its characters."""
    if isinstance(items, str | bytes):
        raise ValueError(f"Expected a list of {name}, not one string.")
    return items


def words_and_symbols(text: str) -> tuple[str, ...]:
    """Split a text or a phrase for matching, in which case and the kind of apostrophe are lost."""
    text = text.replace("’", "'").lower()
    runs = re.finditer("L[LM]*|UM*|[^ ]", "".join(map(_kind_in_phrase, text)))
    return tuple(text[run.start() : run.end()] for run in runs)


def _kind_in_phrase(character: str) -> str:
    """A letter is "U" in a script without spaces, and otherwise "L". A mark is "M"."""
    if is_word_character(character):
        is_unspaced = re.match(_UNSPACED.pattern.replace("(?!\\d)", ""), character)
        return "U" if is_unspaced else "L"
    is_mark = unicodedata.category(character)[0] == "M" or character in "\u200c\u200d"
    return "M" if is_mark and ord(character) < 0x20000 else " " if character.isspace() else "S"


def occurrences(phrase: tuple[str, ...], words: tuple[str, ...]) -> int:
    return sum(words[at : at + len(phrase)] == phrase for at in range(len(words)))


def is_word_character(character: str) -> bool:
    return character.isalnum() or character == "_"


def _standard_form(character: str, lowercase: bool) -> str:
    kind, tag = unicodedata.category(character), unicodedata.decomposition(character)
    if character.isascii():
        return character
    for spellings, form in _STANDARD_FORMS.items():
        if character in spellings and (lowercase or form != "i"):
            return form
    if (kind == "Cf" and character < "\U000e0000") or re.match(_SELECTOR, character):
        return ""
    form = unicodedata.normalize("NFKC", character.casefold() if lowercase else character)
    if form != character and not re.match("<(super|sub|fraction)>", tag):
        return "".join(_standard_form(part, lowercase) for part in form)
    if kind == "Cc" or (kind[0] == "P" and character not in "§¶†‡‰‱\u2032\u2033※\u066a"):
        return {"Ps": "(", "Pe": ")"}.get(kind, " ")
    return str(int(character)) if kind == "Nd" else "\ufffd" if kind == "Cs" else character


def _standard_kind(character: str) -> str:
    """ASCII stands for itself, but for letters. `_STANDARD` says what the other kinds are."""
    kind = unicodedata.category(character)
    if is_word_character(character) and kind not in ("Nd", "No"):
        if "\uac00" <= character <= "\ud7a3":
            return "K"
        if _UNSPACED.match(character):
            return "K" if character < "\u3000" else "U"
        return "a" if character.isascii() else "L"
    if character.isascii() or character.isspace():
        return character
    return "M" if kind[0] == "M" else "S"


def standard_words(text: str, lowercase: bool = True) -> Iterator[str]:
    """Yield the words, numbers and symbols that ``tokenizer="standard"`` finds."""
    text = "".join(_standard_form(character, lowercase) for character in text)
    text = re.sub(
        "i\u0307+", "i", unicodedata.normalize("NFC", text.lower() if lowercase else text)
    )
    kinds = "".join(map(_standard_kind, text))
    for found in re.finditer(_STANDARD, kinds, re.VERBOSE):
        run = text[found.start() : found.end()]
        if found[0][0] not in "UK":
            yield run
            continue
        letters = [run[letter.start() : letter.end()] for letter in re.finditer("[UK]M*", found[0])]
        for letter, following in zip(letters, [*letters[1:], ""], strict=True):
            if len(letters) == 1 or not re.fullmatch("[\0-\u2fff\u3040-\u31ff]", letter):
                yield letter
            if following:
                yield letter + following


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


@dataclass(kw_only=True)
class Analyzer:
    """The parameters that all vectorizers share.

    The standard library has no stop list, stemmer or lemmas. So ``stop_words`` is a collection
    of words, ``stemmer`` a function of a word, and ``lemmatizer`` a mapping.
    """

    analyzer: str = "word"
    lowercase: bool = True
    strip_accents: str | None = None
    token_pattern: str = r"(?u)\b\w\w+\b"
    stop_words: Collection[str] | None = None
    ngram_range: tuple[int, int] = (1, 1)
    tokenizer: str | Callable[[str], list[str]] | None = None
    negation: bool | Sequence[str] | Mapping[str, Sequence[str]] = False
    stemmer: Callable[[str], str] | None = None
    lemmatizer: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        for name in ("stop_words", "stemmer", "lemmatizer"):
            if isinstance(getattr(self, name), str):
                raise ValueError(f"The reference has no built-in {name}: pass your own.")
        check_choice("analyzer", self.analyzer, "word", "char", "char_wb", "tokens")
        check_choice("strip_accents", self.strip_accents, None, "ascii", "unicode")
        if not (callable(self.tokenizer) or self.tokenizer == "standard") or self.negation:
            check_choice("tokenizer", self.tokenizer, None, "unicode")
        if self.ngram_range[0] > self.ngram_range[1]:
            raise ValueError(f"ngram_range must not fall, as {self.ngram_range} does.")
        self._stop_set = frozenset(self.stop_words or ())
        self._orders = range(self.ngram_range[0], self.ngram_range[1] + 1)
        self._cues = self._cue_pattern()
        changes_words = self._cues or self.stemmer or self.lemmatizer
        if changes_words and self.analyzer not in ("word", "tokens"):
            raise ValueError(
                "negation, stemmer and lemmatizer need an analyzer of words or tokens."
            )
        self._is_plain = not (self.tokenizer or changes_words)

    def analyze(self, document: Document) -> list[str]:
        """Every term of the document, as often as it occurs."""
        if self.analyzer == "tokens":
            return self._word_ngrams(self._given_words(list(not_a_string(document, "tokens"))))
        if not isinstance(document, str):
            raise TypeError(f"The reference reads only str, not {type(document).__name__}.")
        text = self._normalize(document)
        if self.analyzer == "word":
            return self._word_ngrams(self._words(text))
        if self.analyzer == "char":
            return self._char_ngrams(re.sub(r"\s{2,}", " ", text))
        padded_words = [f" {word} " for word in text.split()]
        # A word too short for any n-gram counts once, whole.
        return [term for word in padded_words for term in self._char_ngrams(word) or [word]]

    def _cue_pattern(self) -> re.Pattern[str] | None:
        given = self.negation
        if isinstance(given, list | tuple):
            given = {"negators": given}
        if not isinstance(given, Mapping):
            check_choice("negation, if no list or mapping,", given, True, False)
            if not given:
                return None
            given = {}
        cues: dict[str, Iterable[str]] = {"negators": NEGATORS, "scope_ends": SCOPE_ENDS}
        for key, words in given.items():
            check_choice("key of negation", key, *cues)
            cues[key] = not_a_string(words, key)
        # Ready-made tokens are not normalized, so the cues that must match them are not either.
        normalize = str if self.analyzer == "tokens" else self._normalize
        if self.strip_accents == "ascii" and "n't" in cues["negators"]:
            cues["negators"] = [*cues["negators"], *BARE_CONTRACTIONS.split()]
        return cue_pattern(cues["negators"], cues["scope_ends"], normalize)

    def _normalize(self, text: str) -> str:
        if self.lowercase:
            text = text.lower()
        if self.strip_accents is None or text.isascii():
            return text
        parts = unicodedata.normalize("NFKD", text)
        if self.strip_accents == "ascii":
            return "".join(part for part in parts if part.isascii())
        return "".join(part for part in parts if not unicodedata.combining(part))

    def _words(self, text: str) -> list[str]:
        if self._is_plain:
            return self._drop_stop_words(re.findall(self.token_pattern, text))
        if callable(self.tokenizer):
            return self._given_words(self.tokenizer(text))
        if self.tokenizer == "standard":
            return self._given_words(list(standard_words(text, self.lowercase)))
        if self.tokenizer == "unicode":
            return self._marked(text, unicode_words(text))
        pattern = re.compile(self.token_pattern)
        # As in findall, a pattern's group is the token.
        group, matches = pattern.groups, pattern.finditer(text)
        return self._marked(text, ((m.start(group), m[group] or "") for m in matches))

    def _given_words(self, tokens: list[str]) -> list[str]:
        if not self._cues:
            return [self._word_form(word) for word in self._drop_stop_words(tokens)]
        starts = accumulate((len(token) + 1 for token in tokens), initial=0)
        return self._marked(" ".join(tokens), zip(starts, tokens, strict=False))

    def _marked(self, text: str, tokens: Iterable[tuple[int, str]]) -> list[str]:
        """Drop stop words, take word forms, and mark negation. Each token comes with its start."""
        negated = negated_places(text, self._cues) if self._cues else set()
        return [
            "NOT_" * (start in negated and any(map(is_word_character, word)))
            + self._word_form(word)
            for start, word in tokens
            if word not in self._stop_set
        ]

    def _drop_stop_words(self, words: list[str]) -> list[str]:
        return [word for word in words if word not in self._stop_set] if self._stop_set else words

    def _word_form(self, word: str) -> str:
        if self.lemmatizer and self.lemmatizer.get(word, word) != word:
            word = self._normalize(self.lemmatizer[word])
        return self.stemmer(word) if self.stemmer else word

    def _word_ngrams(self, words: list[str]) -> list[str]:
        return [term for order in self._orders for term in _ngrams(words, order)]

    def _char_ngrams(self, text: str) -> list[str]:
        return [text[at : at + n] for n in self._orders for at in range(len(text) - n + 1)]


def _ngrams(words: Sequence[str], order: int) -> Sequence[str]:
    if order == 1:
        return words
    return list(map(" ".join, zip(*(words[start:] for start in range(order)), strict=False)))
