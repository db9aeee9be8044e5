"""The figures of an evaluation's page. Its markup is in ``templates``."""

import re
from collections import Counter
from functools import partial

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from sklearn.base import BaseEstimator

from fastbow.cli.highlighting import LONGEST_TEXT, reasons_for
from fastbow.core.types import Floats, Label
from fastbow.display import printable, text_width
from fastbow.metrics.curves import Curve, coverage_curve, reliability
from fastbow.metrics.evaluation import Evaluation, confidence_table, curves_of, named

_LARGEST_MATRIX = 80
_PARTIAL_MATRIX = 30
_LONGEST_NAME = 30
_CUTOFFS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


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
