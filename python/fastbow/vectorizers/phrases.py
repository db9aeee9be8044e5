"""Counting given words and phrases."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from sklearn.base import clone

from fastbow.vectorizers.count import CountVectorizer


def refuse_iterator(phrases: Any) -> None:
    if isinstance(phrases, Iterator):
        raise ValueError(f"{phrases!r} can be read only once. Pass a list.")


def phrase_counter(analysis: Any, phrases: Iterable[str]) -> tuple[Any, list[int]]:
    """A vectorizer that analyses text as ``analysis`` does, and the column of each phrase in it."""
    if not isinstance(analysis, CountVectorizer) or analysis.analyzer != "word":
        raise ValueError(f"Phrases need a fastbow CountVectorizer of words, not {analysis!r}.")
    counter = clone(analysis).set_params(ngram_range=(1, 1), input="content", vocabulary=None)
    analyze, columns, found, longest = counter.build_analyzer(), dict[str, int](), [], 1
    for phrase in phrases:
        words = analyze(phrase) if isinstance(phrase, str) else []
        if not words:
            raise ValueError(f"{phrase!r} has no word that the analysis keeps, so it cannot match.")
        if len(words) < len(phrase.split()):
            warnings.warn(f"The analysis keeps only {words} of {phrase!r}.", stacklevel=2)
        term = " ".join(words).replace("’", "'")
        found.append(columns.setdefault(term, len(columns)))
        columns[term.replace("'", "’")] = columns[term]
        longest = max(longest, len(words))
    parameters = {name: getattr(counter, name) for name in CountVectorizer().get_params()}
    parameters |= {"ngram_range": (1, longest), "input": analysis.input, "dtype": "int64"}
    counter = CountVectorizer(**parameters).set_params(binary=False)
    # No text has the empty term, so it can stand in where an empty vocabulary would be refused.
    counter.vocabulary_ = columns or {"": 0}
    return counter, found
