"""Tracing the terms of a model back to the words of a text."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from sklearn.feature_extraction.text import HashingVectorizer

from fastbow.classifiers.word_shares import bare, reads_characters, words_in
from fastbow.cli.report.markup import note
from fastbow.display import escaped
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.vectorizers.plan import text_reader
from fastbow.vectorizers.union import parts_of

LONGEST_TEXT = 2000
# Each depth of highlight begins at this share of the strongest word's contribution.
_DEPTHS = (0.15, 0.35, 0.6)
_SPACE = re.compile(r"[ \t\r\n]+")

Weights = dict[str, float]
Span = tuple[int, int]
# A term, and the places of the characters that it was made from.
Found = tuple[str, Sequence[int]]


def quotation(whole: str, vectorizer: Any = None, weights: Weights | None = None) -> str:
    """Quote the start of a text. Mark words "for" or "against" by the sign of their weights."""
    text, notes = whole[:LONGEST_TEXT], []
    if len(text) < len(whole):
        notes.append(f"Cut to the first {len(text):,} of {len(whole):,} characters.")
    spans = [(text, 0.0)]
    if weights and hasattr(vectorizer, "build_analyzer"):
        spans = _weighed(whole, text, vectorizer, weights)
    strongest = max((abs(weight) for _, weight in spans), default=0)
    marked = []
    for span, weight in spans:
        shown = escaped(_SPACE.sub(" ", span), LONGEST_TEXT)
        depth = sum(abs(weight) > least * strongest for least in _DEPTHS)
        attributes = f'class="{"for" if weight > 0 else "against"} s{depth}" title="{weight:+.3g}"'
        marked.append(f"<mark {attributes}>{shown}</mark>" if depth else shown)
    cut = "…" if notes else ""
    body = "".join(marked) if text.strip() else "<small>(no text)</small>"
    return f'<blockquote dir="auto">{body}{cut}</blockquote>{"".join(map(note, notes))}'


def _weighed(whole: str, text: str, vectorizer: Any, terms: Weights) -> list[tuple[str, float]]:
    """Cut ``text`` into weighted spans. A term's occurrences in ``whole`` share its weight."""
    counts = Counter(term for term, _ in _located(whole, vectorizer)[1])
    each: Weights = {}
    for name, weight in terms.items():
        is_collision = isinstance(vectorizer, HashingVectorizer) and name not in counts
        sharing = name.split(" | ") if is_collision else [name]
        each |= dict.fromkeys(sharing, weight / (sum(counts[term] for term in sharing) or 1))

    words, found = _located(text, vectorizer)
    weights = [0.0] * len(text)
    for term, places in found:
        if weight := each.get(term, 0):
            visible = [at for at in places if at < len(text) and not text[at].isspace()]
            for at in visible:
                weights[at] += weight / len(visible)
    # An accent or a vowel sign stays with its letter, so no span starts at one.
    starts = [at for at, c in enumerate(text + " ") if unicodedata.category(c)[0] != "M"]
    edges = {0, len(text), *(starts[bisect_left(starts, at)] for span in words for at in span)}
    return [(text[a:b], sum(weights[a:b])) for a, b in pairwise(sorted(edges))]


def _located(text: str, vectorizer: Any) -> tuple[list[Span], list[Found]]:
    """Find the words of ``text``, and each occurrence of a term in it."""
    words, found = list[Span](), dict[tuple[str, int], Found]()
    for part in parts_of(vectorizer):
        preprocess = cache(part.build_preprocessor())
        # Lowercasing and stripping accents change lengths, but one character at a time.
        origins = [at for at, character in enumerate(text) for _ in preprocess(character)]
        if reads_characters(part):
            spans, terms = words_in(text), _whole_words(preprocess(text), origins)
        else:
            spans, terms = _word_grams(text, origins, part)
        words += spans
        # Several parts of a blend may find the same word.
        found |= {(term, places[0]): (term, places) for term, places in terms if places}
    return words, list(found.values())


def _word_grams(text: str, origins: list[int], vectorizer: Any) -> tuple[list[Span], list[Found]]:
    single = shallow_copy(vectorizer)
    single.ngram_range = (1, 1)
    # Each token that is not a stop word has one form, with any stemming and negation applied.
    forms = single.build_analyzer()(text)
    _, tokens = text_reader(vectorizer)(text)
    stop_words = vectorizer.get_stop_words() or ()
    places = [origins[at : at + len(t)] for at, t in tokens if t not in stop_words]
    lowest, highest = vectorizer.ngram_range
    found: list[Found] = [
        (" ".join(forms[at : at + n]), [i for word in places[at : at + n] for i in word])
        for n in range(lowest, min(highest, len(forms)) + 1)
        for at in range(len(forms) - n + 1)
    ]
    return [(word[0], word[-1] + 1) for word in places if word], found


def _whole_words(text: str, origins: list[int]) -> list[Found]:
    """The words among which an explanation divides the shares of character n-grams."""
    found: list[Found] = []
    for start, end in words_in(text):
        start = text.index(word := bare(text[start:end]), start)
        found.append((word, origins[start : start + len(word)]))
    return found
