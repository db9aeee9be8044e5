"""Counting given words and phrases, and other handcrafted features of a text."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags

from fastbow.analysis.containers import one_column, python_objects
from fastbow.analysis.unicode_words import whole_word_pattern
from fastbow.core.types import Documents, Floats
from fastbow.sklearn_compat.options import option, store_parameters
from fastbow.vectorizers.analysis import document_reader
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.hashing import HashingVectorizer

_NAMES = ("characters", "tokens", "positive_emoticons", "negative_emoticons")
_POSITIVE = re.compile(r"[:;=]-?(?:[)\]]|[DPp](?!\w))|<3(?!\w)|[😀-😊😍😎😘🙂🥰🤣👍❤]")
_NEGATIVE = re.compile(r"[:;=]['-]?[(\[]|[:=]['-]?/(?![\w/])|</3(?!\w)|[😞-😢😩😫😭🙁☹👎💔]")
# Every emoticon has one of these. The core looks for them, since `re` is slow to find nothing.
_HINT = r"[:;=]['-]?[)(\]\[DPp/]|</?3|[😀-😭🙁🙂🥰🤣👍👎💔❤☹]"
_BATCH = 16_384
_KEPT_COUNTERS = 8


class TextStats(TransformerMixin, BaseEstimator):
    """Count a text's characters, tokens, emoticons, and hits in word lists.

    Tokens are runs of word characters. Emoticons include the common emoji faces.

    Parameters
    ----------
    word_lists : mapping from name to words, default=None
        Each adds a column: how often its words and phrases occur, in any letter case.
    missing : {"error", "empty"}, default="error"
        Whether a null document is refused or counts as empty.
    n_jobs : int, default=None
        The most threads to use.

    Examples
    --------
    >>> stats = TextStats({"praise": ["great", "well done"]})
    >>> stats.fit_transform(["Great, well done :)"]).tolist()
    [[19.0, 3.0, 1.0, 0.0, 2.0]]
    >>> stats.get_feature_names_out().tolist()
    ['characters', 'tokens', 'positive_emoticons', 'negative_emoticons', 'praise']
    """

    def __init__(
        self,
        word_lists: Mapping[str, Iterable[str]] | None = None,
        *,
        missing: str = "error",
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def fit(self, X: Documents, y: object = None) -> Self:
        """Check the word lists. There is nothing to learn, and ``X`` is not read."""
        self._list_counter()
        return self

    def transform(self, X: Documents) -> Floats:
        """Return a row of counts for each text."""
        counter, membership = self._list_counter()
        tokens, hints = _match_counters(self.n_jobs)
        numbered = enumerate(python_objects(one_column(X, rows_may_be_documents=False)))
        blocks = [np.empty((0, len(_NAMES) + membership.shape[1]))]
        reader = document_reader(counter)
        while texts := [reader.text_of(item, row) for row, item in islice(numbered, _BATCH)]:
            faces = np.zeros((len(texts), 2))
            for row in np.flatnonzero(np.diff(hints.transform(texts).indptr)).tolist():
                faces[row] = len(_POSITIVE.findall(texts[row])), len(_NEGATIVE.findall(texts[row]))
            columns = [
                np.fromiter(map(len, texts), float, len(texts)),
                tokens.transform(texts).toarray(),
                faces,
                counter.transform(texts) @ membership,
            ]
            blocks.append(np.column_stack(columns))
        return np.concatenate(blocks)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the names of the columns."""
        return np.array([*_NAMES, *map(str, self.word_lists or ())], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags

    def _list_counter(self) -> tuple[CountVectorizer, Floats]:
        """A vectorizer that counts all the phrases, and a 0/1 table of which lists have each."""
        lists = {} if self.word_lists is None else self.word_lists
        if not isinstance(lists, Mapping) or any(isinstance(v, str) for v in lists.values()):
            raise ValueError('word_lists must map names to lists, as in {"praise": ["great"]}.')
        for words in lists.values():
            refuse_iterator(words)
        listed = [(at, phrase) for at, words in enumerate(lists.values()) for phrase in words]
        phrases = [phrase for _, phrase in listed]
        counter, columns = whole_word_counter(phrases, self.missing, self.n_jobs)
        membership = np.zeros((len(counter.vocabulary_), len(lists)))
        membership[columns, [at for at, _ in listed]] = 1
        return counter, membership


@lru_cache(maxsize=_KEPT_COUNTERS, typed=True)
def _match_counters(n_jobs: int | None) -> list[HashingVectorizer]:
    """Hashing every match into one column counts the tokens, and the hints of emoticons."""
    counter = partial(HashingVectorizer, lowercase=False, alternate_sign=False, norm=None)
    return [counter(token_pattern=p, n_features=1, n_jobs=n_jobs) for p in (r"\w+", _HINT)]


def refuse_iterator(phrases: object) -> None:
    if isinstance(phrases, Iterator):
        raise ValueError(f"{phrases!r} can be read only once. Pass a list.")


def whole_word_counter(
    phrases: list[str], missing: str = "error", n_jobs: int | None = None
) -> tuple[CountVectorizer, list[int]]:
    """The `phrase_counter` of whole words. It is kept, as making it takes longer than a use."""
    # Anything but a string is refused, and may not be hashable.
    are_strings = all(isinstance(phrase, str) for phrase in (*phrases, missing))
    make = _whole_word_counter if are_strings else _whole_word_counter.__wrapped__
    return make(tuple(phrases), missing, n_jobs)


@lru_cache(maxsize=_KEPT_COUNTERS, typed=True)
def _whole_word_counter(
    phrases: tuple[str, ...], missing: str, n_jobs: int | None
) -> tuple[CountVectorizer, list[int]]:
    pattern = whole_word_pattern(False)
    analysis = CountVectorizer(token_pattern=pattern, missing=missing, n_jobs=n_jobs)
    return phrase_counter(analysis, phrases)


def phrase_counter(analysis: object, phrases: Iterable[str]) -> tuple[CountVectorizer, list[int]]:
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
