"""Whole words and phrases for ``top_features``, where a model's own terms are only parts of words.

A fit notes the most telling ones of its texts, since stems and n-grams cannot give them back.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from numbers import Integral

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from fastbow.analysis.containers import one_column, python_objects
from fastbow.analysis.unicode_words import as_written, whole_word_pattern
from fastbow.core.types import Documents, Flags, Floats, Integers
from fastbow.sklearn_compat.fitted_state import NotFinalizedError, state_of
from fastbow.text_model.explanation import best_classes
from fastbow.text_model.model import TextModel
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer
from fastbow.vectorizers.union import UnionVectorizer

#: From this many texts up, a term that only one text has is dropped by default.
MANY_TEXTS = 1000
# The words come from a sample of at most this many texts and characters.
_MOST_TEXTS = 20_000
_MOST_CHARACTERS = 4_000_000
_MOST_CANDIDATES = 30_000
_LONGEST = 60
# The classes share this many words, but each gets a number within these limits.
_WORDS = 2000
_WORDS_OF_CLASS = (20, 100)
# A phrase must weigh this many times as much as each of its words.
_LEAD_OF_PHRASE = 1.2


def _parts(vectorizer: BaseEstimator) -> list[BaseEstimator]:
    is_union = isinstance(vectorizer, UnionVectorizer)
    return [part for _, part in vectorizer.vectorizers] if is_union else [vectorizer]


def needs_words(vectorizer: BaseEstimator) -> bool:
    """Whether a model of this vectorizer is to note words.

    A hashed one is chosen to hold none, and a user's own preprocessor may be there to hide some.
    """
    parts = _parts(vectorizer)
    return all(
        type(part) in (CountVectorizer, TfidfVectorizer)
        and (part.input, part.preprocessor, part.vocabulary is None) == ("content", None, True)
        and part.analyzer in ("word", "char", "char_wb")
        for part in parts
    ) and (isinstance(vectorizer, UnionVectorizer) or _cuts_words(parts[0]))


def _cuts_words(vectorizer: BaseEstimator) -> bool:
    return vectorizer.analyzer != "word" or vectorizer.stemmer is not None


def sampled_share(texts: int, characters: int = 0) -> float:
    return min(_MOST_TEXTS / max(texts, 1), _MOST_CHARACTERS / max(characters, 1), 1)


def with_sample(texts: Documents, count: int) -> tuple[Documents, Iterator[object]]:
    """The texts, and an even sample of them that may be read once they have been."""
    step, noted = math.ceil(1 / sampled_share(count)), list[object]()

    def noting() -> Iterator[object]:
        for at, text in enumerate(texts):
            if at % step == 0:
                noted.append(text)
            yield text

    def again() -> Iterator[object]:
        column = one_column(texts, rows_may_be_documents=False)
        yield from islice(python_objects(column), 0, None, step)

    if not isinstance(texts, Iterator):
        return texts, again()
    # The core reads an Arrow stream in a way of its own, so that one gives no sample.
    return texts if hasattr(texts, "__arrow_c_stream__") else noting(), iter(noted)


def telling_words(
    model: TextModel, vectorizer: BaseEstimator, sample: Documents, texts: int
) -> list[str] | None:
    """Each class's most telling word or phrase, then each one's next, and so on.

    ``vectorizer`` is the model's, unfitted, and ``sample`` is of its ``texts`` training texts.
    """
    if model.linear is None:
        return None
    terms, frequencies = _candidates(_parts(vectorizer), sample, texts)
    if not terms:
        return None
    names = list(filter(None, as_written(terms)))
    classes, leads = best_classes(model, names)
    is_kept = (leads > 0) & _adds_to_its_words(terms, classes, leads) & _is_new(model, names)
    # A rare word, such as a misspelt one, may weigh more than the common one that it resembles.
    order = np.lexsort((-leads * np.log1p(frequencies), classes))
    order = order[is_kept[order]]
    ranks = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    most = np.clip(_WORDS // len(model.classes), *_WORDS_OF_CLASS)
    order = order[np.argsort(ranks, kind="stable")][: (ranks < most).sum()]
    return [names[at] for at in order.tolist()] or None


def _candidates(
    parts: Sequence[BaseEstimator], sample: Documents, texts: int
) -> tuple[list[str], Integers]:
    """Words and then pairs of them, each from the commonest down, and how many texts have each."""
    strings = [text[:_MOST_CHARACTERS] for text in sample if isinstance(text, str | bytes)]
    step = math.ceil(1 / sampled_share(len(strings), sum(map(len, strings))))
    # A word that is too rare to be a term is not noted either.
    limits = (p.min_df * (1 if isinstance(p.min_df, Integral) else texts) for p in parts)
    fewest = max(*map(math.ceil, limits), 1 + (texts >= MANY_TEXTS))
    counter = CountVectorizer(
        # Punctuation is a token, so that no phrase reaches across it.
        token_pattern=whole_word_pattern(),
        ngram_range=(1, 2),
        lowercase=all(part.lowercase for part in parts),
        encoding=parts[0].encoding,
        decode_error="ignore",
        n_jobs=parts[0].n_jobs,
    )
    try:
        # Unlike `fit`, this makes no matrix.
        found = state_of(counter.partial_fit(strings[::step] or [""])).finalized.statistics
    except NotFinalizedError:
        return [], np.zeros(0, int)
    # Some of the commonest terms have punctuation, so more are taken than are needed.
    columns = np.argsort(-found.frequencies, kind="stable")[: 2 * _MOST_CANDIDATES]
    columns = columns[found.frequencies[columns] >= fewest].tolist()
    terms, has_phrases = found.terms.terms(columns), any(map(_spans_words, parts))
    fitting = (
        (term, column)
        for term, column, name in zip(terms, columns, as_written(terms), strict=True)
        if name and len(name) <= _LONGEST and (has_phrases or " " not in name)
    )
    kept = dict(sorted(islice(fitting, _MOST_CANDIDATES), key=lambda pair: " " in pair[0]))
    return list(kept), found.frequencies[list(kept.values())]


def _spans_words(part: BaseEstimator) -> bool:
    has_pairs = part.ngram_range[1] > 1 or part.negation
    return part.analyzer == "char" or (part.analyzer == "word" and bool(has_pairs))


def _adds_to_its_words(terms: list[str], classes: Integers, leads: Floats) -> Flags:
    places = {term: at for at, term in enumerate(terms)}
    ends = np.array([[places.get(t.split(" ")[end], -1) for t in terms] for end in (0, -1)])
    of_words = np.where((ends >= 0) & (classes[ends] == classes), leads[ends], 0).max(axis=0)
    return (ends[0] == np.arange(len(terms))) | (leads > _LEAD_OF_PHRASE * of_words)


def _is_new(model: TextModel, names: list[str]) -> Flags:
    """False where an earlier name has the same row, as another word of the same stem has."""
    rows, is_new = sp.csr_array(model.features.rows(names)), np.zeros(len(names), bool)
    prints = rows @ np.random.default_rng(0).random(rows.shape[1])
    is_new[np.unique(prints, return_index=True)[1]] = True
    return is_new
