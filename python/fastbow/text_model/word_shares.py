"""Giving the shares of character n-grams to the words that they lie in."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from fastbow.analysis.characters import CHINESE_OR_JAPANESE, normalize
from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.analysis.unicode_words import SOUTHEAST_ASIAN

_UNSPACED = f"{CHINESE_OR_JAPANESE}{SOUTHEAST_ASIAN}\u3000-\u303f\uff00-\uffef"
_PIECE = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def words_in(text: str) -> list[tuple[int, int]]:
    """The spans between spaces or, in a script without spaces, of each letter with its marks."""
    spans: list[tuple[int, int]] = []
    for start, end in (piece.span() for piece in _PIECE.finditer(text)):
        if spans and spans[-1][1] == start and unicodedata.category(text[start])[0] == "M":
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def bare(word: str) -> str:
    """The word without punctuation at its ends, unless that is all of it."""
    return word.strip("".join(c for c in word if unicodedata.category(c)[0] == "P")) or word


def shares_by_word(
    reader: DocumentReader, document: object, shares: Mapping[str, float]
) -> dict[str, float]:
    """Split each n-gram's share equally among its occurrences, and then among their words."""
    settings, prepared = reader.settings, reader.prepare(document) if reader.prepare else document
    text = normalize(reader.text_of(prepared, 0), settings.lowercase, settings.strip_accents)
    occurrences = Counter(_grams(settings, text))
    totals, by_word = Counter[str](), defaultdict[str, float](float)
    for (gram, _), count in occurrences.items():
        totals[gram] += count
    for (gram, words), count in occurrences.items():
        for word in words if gram in shares and gram.strip() else ():
            by_word[word] += shares[gram] * count / (totals[gram] * len(words))
    # The share of n-grams of spaces goes to the known words, so that no unknown word looks known.
    of_spaces = sum(share for gram, share in shares.items() if gram.isspace())
    for word in by_word:
        by_word[word] += of_spaces / len(by_word)
    return by_word or dict(shares)


def _grams(settings: AnalysisSettings, text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each n-gram, and the words that it touches. One of spaces alone goes with a neighbour."""
    is_within_words, (lowest, highest) = settings.unit == "char_wb", settings.ngram_range
    runs = (
        [f" {run} " for run in text.split()] if is_within_words else [re.sub(r"\s\s+", " ", text)]
    )
    for run in runs:
        spans = words_in(run) or [(0, len(run))]
        names, owners = [bare(run[start:end]) for start, end in spans], [0] * len(run)
        for number, (start, _) in enumerate(spans):
            end = spans[number + 1][0] if number + 1 < len(spans) else len(run)
            owners[start:end] = [number] * (end - start)
        shortest = min(lowest, len(run)) if is_within_words else lowest
        for length in range(shortest, min(highest, len(run)) + 1):
            for start in range(len(run) - length + 1):
                gram = run[start : start + length]
                first = start + (gram[0].isspace() and length > 1)
                yield gram, tuple(names[owners[first] : owners[start + length - 1] + 1])
