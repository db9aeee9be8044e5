"""Word analysis in Python with fastbow's options, for ``build_analyzer`` and its callers."""

import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from fastbow.analysis import negation, unicode_words
from fastbow.analysis.word_forms import WordForms
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.options import option

Located = list[tuple[int, str]]


def _normalization_of(vectorizer: Any) -> tuple[bool, str | None]:
    """The lowercasing and accent stripping that the text is known to go through."""
    if vectorizer.preprocessor is not None or vectorizer.analyzer == "tokens":
        return False, None
    return bool(vectorizer.lowercase), _builtin_stripping(vectorizer.strip_accents)


def word_forms_of(vectorizer: Any) -> WordForms | None:
    stemmer, lemmatizer = option(vectorizer, "stemmer"), option(vectorizer, "lemmatizer")
    if stemmer is None and lemmatizer is None:
        return None
    lowercase, accents = bool(vectorizer.lowercase), _builtin_stripping(vectorizer.strip_accents)
    return WordForms(stemmer, lemmatizer, lowercase, accents)


def _builtin_stripping(strip_accents: Any) -> str | None:
    return strip_accents if strip_accents in ("ascii", "unicode") else None


def word_analyzer(vectorizer: Any) -> Callable[[Any], list[Any]]:
    """Tokenize, mark negation, drop stop words, take forms, and make n-grams, in that order."""
    stop_words = vectorizer.get_stop_words() or ()
    cues = negation.cues_of(option(vectorizer, "negation"))
    ngrams = internals.method(vectorizer, "_word_ngrams")
    rewrite = forms.rewriter() if (forms := word_forms_of(vectorizer)) else list
    read = _read_tokens if vectorizer.analyzer == "tokens" else text_reader(vectorizer)
    normalization = _normalization_of(vectorizer)

    def analyze(document: Any) -> list[Any]:
        text, tokens = read(document)
        prefixes = negation.prefixes(text, tokens, cues, *normalization) if cues else None
        kept = [at for at, (_, token) in enumerate(tokens) if token not in stop_words]
        words = rewrite([tokens[at][1] for at in kept])
        if prefixes:
            words = [prefixes[at] + word for at, word in zip(kept, words, strict=True)]
        return ngrams(words)

    return analyze


def _read_tokens(tokens: Any) -> tuple[str, Located]:
    if isinstance(tokens, str | bytes):
        raise TypeError('analyzer="tokens" expects a list of tokens, not a string.')
    tokens = list(tokens)
    starts = accumulate((len(str(token)) + 1 for token in tokens), initial=0)
    return " ".join(map(str, tokens)), list(zip(starts, tokens, strict=False))


def text_reader(vectorizer: Any) -> Callable[[Any], tuple[str, Located]]:
    """A function from a document to its preprocessed text, and its tokens with their starts."""
    preprocess, tokenize = vectorizer.build_preprocessor(), vectorizer.build_tokenizer()
    pattern = getattr(tokenize, "__self__", None)

    def read(document: Any) -> tuple[str, Located]:
        text = preprocess(vectorizer.decode(document))
        for version, function in unicode_words.TOKENIZERS.items():
            if tokenize is function:
                return text, unicode_words.located_tokens(text, version)
        if isinstance(pattern, re.Pattern) and tokenize == pattern.findall:
            matches, group = pattern.finditer(text), pattern.groups
            return text, [
                (max(match.span(group)[0], match.start()), match[group] or "") for match in matches
            ]
        if not isinstance(text, str):
            return _read_tokens(tokenize(text))
        return text, _found_in_order(text, tokenize(text))

    return read


def _found_in_order(text: str, tokens: Any) -> Located:
    """Find each token's start. One that is not in the text starts where the last one ended."""
    located, at = [], 0
    for token in tokens:
        start = text.find(token, at, at + len(token) + 1000)
        located.append((max(start, at), token))
        at = at if start < 0 else start + len(token)
    return located
