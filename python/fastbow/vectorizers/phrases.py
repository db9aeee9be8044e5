"""Counting given words and phrases."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from sklearn.base import clone

from fastbow.sklearn_compat.options import option
from fastbow.vectorizers.count import CountVectorizer


def refuse_iterator(phrases: Any) -> None:
    if isinstance(phrases, Iterator):
        raise ValueError(f"{phrases!r} can be read only once. Pass a list.")


def phrase_counter(analysis: Any, phrases: Iterable[str]) -> tuple[Any, list[int]]:
    """Return a vectorizer that counts the phrases as ``analysis`` reads them, and their columns."""
    if not isinstance(analysis, CountVectorizer) or analysis.analyzer != "word":
        raise ValueError(f"Phrases need a fastbow CountVectorizer of words, not {analysis!r}.")
    counter = clone(analysis).set_params(ngram_range=(1, 1), input="content", vocabulary=None)
    analyze = counter.build_analyzer()
    columns: dict[str, int] = {}
    phrase_columns, longest = [], 1
    for phrase in phrases:
        words = analyze(phrase) if isinstance(phrase, str) else []
        if not words:
            raise ValueError(f"{phrase!r} has no word that the analysis keeps, so it cannot match.")
        if len(words) < len(phrase.split()):
            warnings.warn(f"The analysis keeps only {words} of {phrase!r}.", stacklevel=2)
        term = " ".join(words).replace("’", "'")
        phrase_columns.append(columns.setdefault(term, len(columns)))
        columns[term.replace("'", "’")] = columns[term]
        longest = max(longest, len(words))
    parameters = {name: option(counter, name) for name in CountVectorizer().get_params()}
    parameters |= {"ngram_range": (1, longest), "input": analysis.input, "dtype": "int64"}
    counter = CountVectorizer(**parameters).set_params(binary=False)
    # An empty vocabulary would be refused, so without phrases it gets a term that no text has.
    counter.vocabulary_ = columns or {"": 0}
    return counter, phrase_columns
