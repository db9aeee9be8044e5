"""How a vectorizer's parameters become steps of analysis, some in the core and some in Python.

An option that changes a text's terms is declared in `OPTIONS`. `settings_of` hands it to the core,
and `word_reader` applies it to tokens that Python holds.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate
from numbers import Integral
from typing import Any, TypeAlias

from sklearn.feature_extraction import text

from fastbow.analysis import patterns, unicode_words
from fastbow.analysis.callables import NO_STEPS, Steps, steps_of
from fastbow.analysis.characters import alphabet, has_word
from fastbow.analysis.reader import AnalysisSettings
from fastbow.analysis.word_forms import PREFIX, WordForms, cues_of
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.options import Option, declare, option

#: The options that all three vectorizers add. `CountVectorizer`'s docstring describes them.
OPTIONS = declare(
    {
        "negation": Option(False, ["boolean", list, tuple, Mapping], decides_terms=True),
        "stemmer": Option(None, [str, None], decides_terms=True),
        "lemmatizer": Option(None, [str, Mapping, None], decides_terms=True),
        "n_jobs": Option(None, internals.N_JOBS),
        "progress": Option(False, ["boolean"]),
        "missing": Option("error", [internals.StrOptions({"error", "empty"})]),
    }
)

#: One of fastbow's vectorizers or, under ``accelerate``, one of scikit-learn's.
Vectorizer: TypeAlias = text.CountVectorizer | text.HashingVectorizer
#: From a step of the analysis to the name of a method of it that is overridden, if one is.
Overrides = Callable[[str], str | None]
#: Tokens, each with its start in the preprocessed text.
Located = list[tuple[int, str]]


class Stage(IntEnum):
    """The stages of analysis, in order. Python does all of them up to the last that it must."""

    NOTHING, DECODING, PREPROCESSING, TOKENIZING, EVERYTHING = range(5)


@dataclass(frozen=True)
class AnalysisPlan:
    #: The last stage that Python does, and why it must.
    stage: Stage = Stage.NOTHING
    cause: str = ""
    #: What the core then does to get tokens.
    steps: Steps = NO_STEPS
    stop_words: Collection[str] | None = None


def make_plan(vectorizer: Vectorizer, overrides: Overrides) -> AnalysisPlan:
    if hook := overrides("build_analyzer") or overrides("n-grams"):
        return AnalysisPlan(Stage.EVERYTHING, f"{hook} is overridden")
    if vectorizer.analyzer not in ("word", "char", "char_wb", "tokens"):
        steps = steps_of(vectorizer.analyzer)
        plan = _decoding(vectorizer, overrides, steps or NO_STEPS)
        if steps is None or (steps.unit is None and (steps.lowercase or plan.stage)):
            return AnalysisPlan(Stage.EVERYTHING, "analyzer is a callable")
        return plan
    lowest, highest = orders = vectorizer.ngram_range
    if not (all(isinstance(n, int | Integral) for n in orders) and 1 <= lowest <= highest):
        return AnalysisPlan(Stage.EVERYTHING, "ngram_range is not a range of positive integers")
    stop_words = vectorizer.get_stop_words() if vectorizer.analyzer in ("word", "tokens") else None
    if stop_words is not None and not _are_strings(stop_words):
        return AnalysisPlan(Stage.EVERYTHING, "the stop words are not a collection of strings")
    has_negation = bool(cues_of(option(vectorizer, "negation")))
    follow = (lambda _: None) if has_negation else steps_of
    plan = (
        AnalysisPlan()
        if vectorizer.analyzer == "tokens"
        else _tokenizing(vectorizer, overrides, follow)
    )
    # Negation is found in the text, which the core does not see if it is given tokens.
    if has_negation and plan.steps.unit is None:
        more = plan.cause and f", and {plan.cause}"
        return AnalysisPlan(Stage.EVERYTHING, f"negation is marked on tokens{more}")
    return AnalysisPlan(plan.stage, plan.cause, plan.steps, stop_words)


def settings_of(vectorizer: Vectorizer, plan: AnalysisPlan) -> AnalysisSettings:
    """All that the core does once Python has done its part of the plan."""
    steps = plan.steps
    if plan.stage == Stage.EVERYTHING or callable(vectorizer.analyzer):
        return AnalysisSettings(steps.unit or "tokens", steps.pattern, lowercase=steps.lowercase)
    return AnalysisSettings(
        steps.unit or "tokens",
        steps.pattern,
        ngram_range=tuple(vectorizer.ngram_range),
        stop_words=frozenset(plan.stop_words or ()),
        lowercase=steps.lowercase,
        strip_accents=steps.strip_accents,
        negation=cues_of(option(vectorizer, "negation")),
        forms=_word_forms(vectorizer),
    )


def _tokenizing(
    vectorizer: Vectorizer, overrides: Overrides, follow: Callable[[object], Steps | None]
) -> AnalysisPlan:
    before = _preprocessing(vectorizer, overrides, follow)
    unit, pattern, lowercase = vectorizer.analyzer, None, before.steps.lowercase
    if unit != "word":
        pass
    elif hook := overrides("build_tokenizer"):
        return AnalysisPlan(Stage.TOKENIZING, f"{hook} is overridden")
    elif vectorizer.tokenizer == "unicode":
        unit = "unicode 1" if getattr(vectorizer, "tokenizer_version", None) == 1 else "unicode"
    elif vectorizer.tokenizer == "standard":
        # It rewrites the text itself, so the core cannot also stand in for other such steps.
        if vectorizer.preprocessor is not None or option(vectorizer, "negation"):
            return AnalysisPlan(Stage.TOKENIZING, 'tokenizer="standard" comes with other steps')
        unit, lowercase = "standard", bool(vectorizer.lowercase)
    elif vectorizer.tokenizer is not None:
        if (steps := follow(vectorizer.tokenizer)) == NO_STEPS and before == AnalysisPlan():
            # Each document goes through two identity functions, so it is its own list of tokens.
            return before
        if before.stage == Stage.PREPROCESSING:
            # The proof holds for text, and a preprocessor may return anything.
            return AnalysisPlan(Stage.TOKENIZING, f"tokenizer is a callable, and {before.cause}")
        # The core strips accents after it lowercases, and cannot lowercase again.
        if steps is None or steps.unit is None or (steps.lowercase and before.steps.strip_accents):
            return AnalysisPlan(Stage.TOKENIZING, "tokenizer is a callable")
        unit, pattern, lowercase = steps.unit, steps.pattern, lowercase or steps.lowercase
    elif not patterns.is_native_pattern(pattern := vectorizer.token_pattern):
        if patterns.PARSER is None:
            return AnalysisPlan(
                Stage.TOKENIZING, "this Python has no re._parser to read token_pattern"
            )
        return AnalysisPlan(Stage.TOKENIZING, "token_pattern is not of a form proven equal in Rust")
    steps = Steps(lowercase, before.steps.strip_accents, unit, pattern)
    return AnalysisPlan(before.stage, before.cause, steps)


def _preprocessing(
    vectorizer: Vectorizer, overrides: Overrides, follow: Callable[[object], Steps | None]
) -> AnalysisPlan:
    if hook := overrides("build_preprocessor"):
        return AnalysisPlan(Stage.PREPROCESSING, f"{hook} is overridden")
    if vectorizer.preprocessor is not None:
        if (steps := follow(vectorizer.preprocessor)) is None or steps.unit is not None:
            return AnalysisPlan(Stage.PREPROCESSING, "preprocessor is a callable")
    elif vectorizer.strip_accents in (None, "ascii", "unicode"):
        steps = Steps(*_normalization(vectorizer))
    else:
        return AnalysisPlan(Stage.PREPROCESSING, "strip_accents is a callable")
    return _decoding(vectorizer, overrides, steps)


def _decoding(vectorizer: Vectorizer, overrides: Overrides, then: Steps) -> AnalysisPlan:
    if hook := overrides("decode"):
        return AnalysisPlan(Stage.DECODING, f"{hook} is overridden", then)
    if vectorizer.input != "content":
        return AnalysisPlan(Stage.DECODING, "the documents are files", then)
    return AnalysisPlan(steps=then)


def _are_strings(words: Any) -> bool:
    return words is text.ENGLISH_STOP_WORDS or (
        type(words) in (frozenset, set, list, tuple)
        and all(issubclass(kind, str) for kind in set(map(type, words)))
    )


def _normalization(vectorizer: Vectorizer) -> tuple[bool, str | None]:
    """Whether it lowercases, and its way of stripping accents if that is a built-in one."""
    accents = vectorizer.strip_accents
    return bool(vectorizer.lowercase), accents if accents in ("ascii", "unicode") else None


def _word_forms(vectorizer: Vectorizer) -> WordForms | None:
    stemmer, lemmatizer = option(vectorizer, "stemmer"), option(vectorizer, "lemmatizer")
    if stemmer is None and lemmatizer is None:
        return None
    return WordForms(stemmer, lemmatizer, *_normalization(vectorizer))


def python_part(vectorizer: Vectorizer, stage: Stage) -> Callable[[object], object] | None:
    """The function that takes a document through the stages up to ``stage``."""
    if stage == Stage.EVERYTHING:
        return vectorizer.build_analyzer()
    if stage <= Stage.DECODING:
        return vectorizer.decode if stage == Stage.DECODING else None
    decode, preprocess = vectorizer.decode, vectorizer.build_preprocessor()
    if stage == Stage.PREPROCESSING:
        return lambda document: preprocess(decode(document))
    tokenize = vectorizer.build_tokenizer()
    return lambda document: tokenize(preprocess(decode(document)))


def word_reader(vectorizer: Vectorizer) -> Callable[[object], tuple[Located, list[str]]]:
    """A function from a document to its tokens that are not stop words, and the word each becomes.

    Python's tokenizer and word forms are called here. The core finds the scopes of negation.
    """
    stop_words = vectorizer.get_stop_words() or ()
    rewrite = forms.rewriter() if (forms := _word_forms(vectorizer)) else list
    read = _read_tokens if vectorizer.analyzer == "tokens" else _text_reader(vectorizer)
    is_normalized = vectorizer.preprocessor is None and vectorizer.analyzer != "tokens"
    lowercase, accents = _normalization(vectorizer) if is_normalized else (False, None)
    cues = cues_of(option(vectorizer, "negation"))
    settings = cues and AnalysisSettings(lowercase=lowercase, strip_accents=accents, negation=cues)
    negation = settings and settings.analyzer()

    def words_of(document: Any) -> tuple[Located, list[str]]:
        text, tokens = read(document)
        kept = [token for token in tokens if token[1] not in stop_words]
        words = rewrite([word for _, word in kept])
        if negation and (edges := negation.scope_edges(text, alphabet(False, None))):
            for at, (start, token) in enumerate(kept):
                if bisect_right(edges, start) % 2 and has_word(token):
                    words[at] = PREFIX + words[at]
        return kept, words

    return words_of


def _read_tokens(tokens: Iterable[str]) -> tuple[str, Located]:
    if isinstance(tokens, str | bytes):
        raise TypeError('analyzer="tokens" expects a list of tokens, not a string.')
    tokens = list(tokens)
    starts = accumulate((len(str(token)) + 1 for token in tokens), initial=0)
    return " ".join(map(str, tokens)), list(zip(starts, tokens, strict=False))


def _text_reader(vectorizer: Vectorizer) -> Callable[[object], tuple[str, Located]]:
    """A function from a document to its preprocessed text, and its tokens with their starts."""
    preprocess, tokenize = vectorizer.build_preprocessor(), vectorizer.build_tokenizer()
    pattern = getattr(tokenize, "__self__", None)

    def read(document: object) -> tuple[str, Located]:
        text = preprocess(vectorizer.decode(document))
        for version, function in unicode_words.TOKENIZERS.items():
            if tokenize is function:
                return text, unicode_words.located_tokens(text, version)
        if isinstance(pattern, re.Pattern) and tokenize == pattern.findall:
            matches, group = pattern.finditer(text), pattern.groups
            return text, [(max(m.start(group), m.start()), m[group] or "") for m in matches]
        if not isinstance(text, str):
            return _read_tokens(tokenize(text))
        located, at = [], 0
        for token in tokenize(text):
            # A token that is not in the text starts where the last one ended.
            start = text.find(token, at, at + len(token) + 1000)
            located.append((max(start, at), token))
            at = at if start < 0 else start + len(token)
        return text, located

    return read
