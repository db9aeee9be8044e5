"""The pages of an evaluation and of topics. Their markup is in ``templates``."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import HashingVectorizer

from fastbow.core.types import Floats, Label
from fastbow.display import printable, text_width
from fastbow.jobs.topics import Topics
from fastbow.metrics.curves import Curve, coverage_curve, reliability
from fastbow.metrics.evaluation import (
    Evaluation,
    Mistake,
    confidence_table,
    curves_of,
    members,
    named,
)
from fastbow.text_model.explanation import bare, words_in
from fastbow.vectorizers.plan import word_reader
from fastbow.vectorizers.union import parts_of

_LARGEST_MATRIX = 80
_PARTIAL_MATRIX = 30
_LONGEST_NAME = 30
_CUTOFFS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
LONGEST_TEXT = 2000

Weights = dict[str, float]
Span = tuple[int, int]
# A term, and the places of the characters that it was made from.
Found = tuple[str, Sequence[int]]


def page(model: BaseEstimator, evaluation: Evaluation, title: str) -> str:
    """Render the scores, confusions, curves, top terms and worst mistakes as one HTML page."""
    scores = evaluation.per_class
    figures = {
        "weakest_first": sorted(scores, key=lambda c: (not scores[c]["support"], scores[c]["f1"])),
        "matrix": None if evaluation.is_multilabel else _matrix_names(evaluation),
        "curves": curves_of(evaluation),
        "confidences": confidence_table(evaluation),
        "terms": _top_terms(model, 20 if len(scores) <= 4 else 10),
        "reasons": [reasons_for(model, mistake) for mistake in evaluation.mistakes],
        "is_any_wrong": any(given not in (true, None) for true, given in evaluation.pairs),
    }
    return _TEMPLATES.get_template("page.html").render(figures, evaluation=evaluation, title=title)


def topics_page(found: Topics, title: str) -> str:
    """Render a chart of the topics' sizes, and each one's terms and typical texts."""
    return _TEMPLATES.get_template("topics.html").render(found=found, title=title)


def _matrix_names(evaluation: Evaluation) -> dict[Label, str]:
    """The classes to draw, with short names. The names are numbered if two would be alike."""
    labels = evaluation.labels
    if len(labels) > _LARGEST_MATRIX:
        involved = Counter(dict.fromkeys(labels, 0))
        for true, predicted, count in evaluation.most_confused(_LARGEST_MATRIX):
            involved.update({true: count, predicted: count})
        labels = sorted(dict(involved.most_common(_PARTIAL_MATRIX)), key=labels.index)
    # Spelling out control characters makes a name longer, so it is cut again.
    names = [printable(printable(label, _LONGEST_NAME), _LONGEST_NAME) for label in labels]
    if len(set(names)) < len(names):
        names = [f"{name} #{at}" for at, name in enumerate(names, 1)]
    return dict(zip(labels, names, strict=True))


def _top_terms(model: BaseEstimator, count: int) -> dict[Label, list[str]] | str:
    """Each class's most telling terms, or a sentence that says why there are none."""
    if not hasattr(model, "top_features"):
        return f"A {type(model).__name__} does not give any."
    try:
        return {label: [t for t, _ in terms] for label, terms in model.top_features(count).items()}
    except ValueError as error:
        return str(error)


def _thinned(precision: Floats, recall: Floats) -> dict[int, list[int]]:
    """For each percent of recall, the lowest, highest and last precision, in percent below 1."""
    xs, ys = (np.rint(100 * values[:-1]).astype(int) for values in (recall, 1 - precision))
    starts, steps = np.flatnonzero(np.diff(xs, prepend=-1)), {}
    for x, run in zip(xs[starts], np.split(ys, starts[1:]), strict=True):
        steps[x] = [*sorted({run.max(), run.min()} - {run[-1]}, reverse=True), run[-1]]
    return steps


def _at_cutoffs(curve: Curve) -> dict[float, tuple[float, float]]:
    """The coverage and the accuracy at each minimum confidence that some text reaches."""
    lasts = {cutoff: (curve.confidence >= cutoff).sum() - 1 for cutoff in _CUTOFFS}
    return {c: (curve.share[last], curve.accuracy[last]) for c, last in lasts.items() if last >= 0}


def _pixels(name: str) -> int:
    """Estimate a name's width, since the browser chooses the font. Capitals are wider."""
    return 7 * text_width(name) + 4 * sum(map(str.isupper, name))


_TEMPLATES = Environment(
    loader=PackageLoader("fastbow.cli"),
    autoescape=True,
    # Escaping leaves control characters, which could hide or reorder text.
    finalize=lambda value: value if isinstance(value, Markup) else printable(value, LONGEST_TEXT),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(cut=printable, shown=format, named=named, pixels=_pixels)
_TEMPLATES.filters.update(one_line=partial(re.sub, r"[ \t\r\n]+", " "))
_TEMPLATES.globals.update(zip=zip, thinned=_thinned, at_cutoffs=_at_cutoffs)
_TEMPLATES.globals.update(coverage_curve=coverage_curve, reliability=reliability)
_TEMPLATES.globals.update(LONGEST_TEXT=LONGEST_TEXT)


@dataclass(frozen=True)
class Reasons:
    """What led to a mistake."""

    #: The start of the text, in pieces. A positive weight pushed towards the mistake.
    spans: list[tuple[str, float]]
    #: The wrong answer and then the right one, each with its terms from the strongest down.
    sides: list[tuple[Label, list[str]]]
    lacks_true_class: bool


def reasons_for(model: BaseEstimator, mistake: Mistake) -> Reasons | str:
    """Explain a mistake, or say in a sentence why the model cannot."""
    if not hasattr(model, "explain"):
        return f"A {type(model).__name__} does not explain its decisions."
    try:
        label = _label_to_explain(model, mistake)
        found = model.explain(mistake.text, label, by_words=True)
    except ValueError as error:
        return str(error)
    rival = f"leaving out {label}" if found.runner_up is None else found.runner_up
    is_true = label in members(mistake.true)
    weights = {term: -part if is_true else part for term, part in found.contributions.items()}
    terms = sorted(weights, key=lambda term: -abs(weights[term]))
    sides = [
        (rival if is_true else label, [term for term in terms if weights[term] > 0]),
        (label if is_true else rival, [term for term in terms if weights[term] < 0]),
    ]
    spans = _weighed(mistake.text, model.vectorizer_, weights)
    return Reasons(spans, sides, not (is_true or isinstance(mistake.true, tuple)))


def _label_to_explain(model: BaseEstimator, mistake: Mistake) -> Label:
    classes = model.classes_.tolist()
    if not isinstance(mistake.true, tuple):
        # Explaining the true class sets it against the predicted one. The reverse may not.
        return mistake.true if mistake.true in classes else mistake.predicted
    true, wrong = set(mistake.true), set(mistake.true) ^ set(members(mistake.predicted))
    sure = dict(zip(classes, model.confidences([mistake.text])[0], strict=True))
    if not (known := [label for label in classes if label in wrong]):
        raise ValueError("The model never saw a label that it missed.")
    return max(known, key=lambda label: 1 - sure[label] if label in true else sure[label])


def _weighed(whole: str, vectorizer: BaseEstimator, terms: Weights) -> list[tuple[str, float]]:
    """Cut a text's start into weighted spans. All of a term's occurrences share its weight."""
    text = whole[:LONGEST_TEXT]
    if not terms or not hasattr(vectorizer, "build_analyzer"):
        return [(text, 0.0)]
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


def _located(text: str, vectorizer: BaseEstimator) -> tuple[list[Span], list[Found]]:
    """Find the words of ``text``, and each occurrence of a term in it."""
    words, found = list[Span](), dict[tuple[str, int], Found]()
    for part in parts_of(vectorizer):
        preprocess = cache(part.build_preprocessor())
        # Lowercasing and stripping accents change lengths, but one character at a time.
        origins = [at for at, character in enumerate(text) for _ in preprocess(character)]
        if part.analyzer in ("char", "char_wb"):
            spans, terms = words_in(text), _whole_words(preprocess(text), origins)
        else:
            spans, terms = _word_grams(text, origins, part)
        words += spans
        # Several parts of a blend may find the same word.
        found |= {(term, places[0]): (term, places) for term, places in terms if places}
    return words, list(found.values())


def _word_grams(
    text: str, origins: list[int], part: BaseEstimator
) -> tuple[list[Span], list[Found]]:
    tokens, forms = word_reader(part)(text)
    places = [origins[at : at + len(token)] for at, token in tokens]
    lowest, highest = part.ngram_range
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
