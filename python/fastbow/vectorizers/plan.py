"""Dividing a vectorizer's analysis between Python and the core, and doing Python's part."""

import re
from collections.abc import Callable
from enum import IntEnum
from itertools import accumulate
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.feature_extraction import text

from fastbow.analysis import patterns, unicode_words, word_forms
from fastbow.analysis.callables import Steps, steps_of
from fastbow.analysis.reader import AnalysisSettings, is_native_pattern
from fastbow.analysis.word_forms import WordForms, cues_of
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.options import option

#: From a step of the analysis to the name of a method of it that is overridden, if one is.
Overrides = Callable[[str], str | None]


class Stage(IntEnum):
    """The stages of analysis, in order. Python does all of them up to the last that it must."""

    NOTHING, DECODING, PREPROCESSING, TOKENIZING, EVERYTHING = range(5)


class Plan(NamedTuple):
    #: The last stage that Python does, and why it must.
    stage: Stage
    cause: str
    #: What the core does after that, apart from negation and word forms.
    settings: AnalysisSettings = AnalysisSettings()


def make_plan(vectorizer: Any, stop_words: Any, overrides: Overrides) -> Plan:
    if hook := overrides("build_analyzer") or overrides("n-grams"):
        return Plan(Stage.EVERYTHING, f"{hook} is overridden")
    if vectorizer.analyzer not in ("word", "char", "char_wb", "tokens"):
        return _plan_for_callable(vectorizer, overrides)
    lowest, highest = vectorizer.ngram_range
    if not (
        isinstance(lowest, int | Integral)
        and isinstance(highest, int | Integral)
        and 1 <= int(lowest) <= int(highest)
    ):
        return Plan(Stage.EVERYTHING, "ngram_range is not a range of positive integers")
    if stop_words is not None and not _are_strings(stop_words):
        return Plan(Stage.EVERYTHING, "the stop words are not a collection of strings")
    has_negation = bool(cues_of(option(vectorizer, "negation")))
    if vectorizer.analyzer == "tokens":
        plan = Plan(Stage.NOTHING, "")
    else:
        plan = _plan_for_text(vectorizer, overrides, follows_callables=not has_negation)
    # Negation is found in the text, which the core does not see if it is given tokens.
    if has_negation and plan.settings.unit == "tokens":
        return Plan(
            Stage.EVERYTHING, f"negation is marked on tokens{plan.cause and ', and '}{plan.cause}"
        )
    orders, stop_words = tuple(vectorizer.ngram_range), frozenset(stop_words or ())
    return plan._replace(settings=plan.settings._replace(ngram_range=orders, stop_words=stop_words))


def _plan_for_callable(vectorizer: Any, overrides: Overrides) -> Plan:
    steps, decoding = steps_of(vectorizer.analyzer), _decoding(vectorizer, overrides)
    if steps is None or (steps.unit is None and (steps.lowercase or decoding.stage)):
        return Plan(Stage.EVERYTHING, "analyzer is a callable")
    settings = AnalysisSettings(steps.unit or "tokens", steps.pattern, lowercase=steps.lowercase)
    return decoding._replace(settings=settings)


def _plan_for_text(vectorizer: Any, overrides: Overrides, *, follows_callables: bool) -> Plan:
    follow = steps_of if follows_callables else lambda _: None
    before = _preprocessing(vectorizer, overrides, follow)
    unit, pattern, tokenizer = vectorizer.analyzer, None, vectorizer.tokenizer
    if unit != "word":
        pass
    elif hook := overrides("build_tokenizer"):
        return Plan(Stage.TOKENIZING, f"{hook} is overridden")
    elif tokenizer == "unicode":
        unit = "unicode 1" if option(vectorizer, "tokenizer_version") == 1 else "unicode"
    elif tokenizer is not None:
        return _plan_for_tokenizer(follow(tokenizer), before)
    elif not is_native_pattern(pattern := vectorizer.token_pattern):
        if patterns.PARSER is None:
            return Plan(
                Stage.TOKENIZING, "this Python has no re._parser to read token_pattern with"
            )
        return Plan(Stage.TOKENIZING, "token_pattern is not of a form proven equal in Rust")
    return before._replace(settings=before.settings._replace(unit=unit, pattern=pattern))


def _plan_for_tokenizer(steps: Steps | None, before: Plan) -> Plan:
    if steps == Steps() and before == Plan(Stage.NOTHING, ""):
        # Each document goes through two identity functions, so it is its own list of tokens.
        return before
    if before.stage == Stage.PREPROCESSING:
        # The proof holds for text, and a preprocessor may return anything.
        return Plan(Stage.TOKENIZING, f"tokenizer is a callable, and {before.cause}")
    # The core strips accents after it lowercases, and cannot lowercase again.
    if steps is None or steps.unit is None or (steps.lowercase and before.settings.strip_accents):
        return Plan(Stage.TOKENIZING, "tokenizer is a callable")
    lowercase = before.settings.lowercase or steps.lowercase
    settings = before.settings._replace(unit=steps.unit, pattern=steps.pattern, lowercase=lowercase)
    return before._replace(settings=settings)


def _preprocessing(
    vectorizer: Any, overrides: Overrides, follow: Callable[[Any], Steps | None]
) -> Plan:
    if hook := overrides("build_preprocessor"):
        return Plan(Stage.PREPROCESSING, f"{hook} is overridden")
    if vectorizer.preprocessor is not None:
        if (steps := follow(vectorizer.preprocessor)) is None or steps.unit is not None:
            return Plan(Stage.PREPROCESSING, "preprocessor is a callable")
        settings = AnalysisSettings(lowercase=steps.lowercase)
    elif (accents := vectorizer.strip_accents) in (None, "ascii", "unicode"):
        settings = AnalysisSettings(lowercase=bool(vectorizer.lowercase), strip_accents=accents)
    else:
        return Plan(Stage.PREPROCESSING, "strip_accents is a callable")
    return _decoding(vectorizer, overrides)._replace(settings=settings)


def _decoding(vectorizer: Any, overrides: Overrides) -> Plan:
    if hook := overrides("decode"):
        return Plan(Stage.DECODING, f"{hook} is overridden")
    if vectorizer.input != "content":
        return Plan(Stage.DECODING, "the documents are files")
    return Plan(Stage.NOTHING, "")


def _are_strings(words: Any) -> bool:
    return words is text.ENGLISH_STOP_WORDS or (
        type(words) in (frozenset, set, list, tuple)
        and all(issubclass(kind, str) for kind in set(map(type, words)))
    )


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
    cues = cues_of(option(vectorizer, "negation"))
    ngrams = internals.method(vectorizer, "_word_ngrams")
    rewrite = forms.rewriter() if (forms := word_forms_of(vectorizer)) else list
    read = _read_tokens if vectorizer.analyzer == "tokens" else text_reader(vectorizer)
    normalization = _normalization_of(vectorizer)

    def analyze(document: Any) -> list[Any]:
        text, tokens = read(document)
        prefixes = word_forms.prefixes(text, tokens, cues, *normalization) if cues else None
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
