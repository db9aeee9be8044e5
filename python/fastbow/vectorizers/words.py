"""Word analysis in Python with fastbow's options, for ``build_analyzer`` and its callers."""

import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from fastbow import _sklearn
from fastbow.engine import negation, scripts
from fastbow.engine.forms import rewriter

Located = list[tuple[int, str]]


def word_analyzer(vectorizer: Any) -> Callable[[Any], list[Any]]:
    """Tokenize, mark negation, drop stop words, take forms, and make n-grams, in that order."""
    stop_words = vectorizer.get_stop_words() or ()
    cues, ngrams = negation.cues_of(vectorizer.negation), _sklearn.word_ngrams(vectorizer)
    lowercase, accents = bool(vectorizer.lowercase), vectorizer.strip_accents
    rewrite = rewriter(vectorizer.stemmer, vectorizer.lemmatizer, lowercase, accents) or list
    read = _token_reader if vectorizer.analyzer == "tokens" else text_reader(vectorizer)
    normalization = vectorizer._normalization()

    def analyze(document: Any) -> list[Any]:
        text, tokens = read(document)
        prefixes = negation.prefixes(text, tokens, cues, *normalization) if cues else None
        kept = [at for at, (_, token) in enumerate(tokens) if token not in stop_words]
        forms = rewrite([tokens[at][1] for at in kept])
        if prefixes:
            forms = [prefixes[at] + form for at, form in zip(kept, forms, strict=True)]
        return ngrams(forms)

    return analyze


def _token_reader(tokens: Any) -> tuple[str, Located]:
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
        if tokenize is scripts.tokenize:
            return text, scripts.located_tokens(text)
        if isinstance(pattern, re.Pattern) and tokenize == pattern.findall:
            matches, group = pattern.finditer(text), pattern.groups
            return text, [
                (max(match.span(group)[0], match.start()), match[group] or "") for match in matches
            ]
        if not isinstance(text, str):
            return _token_reader(tokenize(text))
        return text, _found_in_order(text, tokenize(text))

    return read


def _found_in_order(text: str, tokens: Any) -> Located:
    """A token that the tokenizer has changed is taken to follow the one before it."""
    located, at = [], 0
    for token in tokens:
        start = text.find(token, at, at + len(token) + 1000)
        located.append((max(start, at), token))
        at = at if start < 0 else start + len(token)
    return located
