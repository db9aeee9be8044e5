"""An evaluation as one HTML page, with no script and nothing to fetch."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import Any

from fastbow.cli.report import charts
from fastbow.cli.report.markup import chip, isolated, note
from fastbow.cli.report.mistakes import mistakes
from fastbow.display import Table, escaped, printable
from fastbow.metrics.curves import coverage_curve, reliability
from fastbow.metrics.evaluation import SCORES, Evaluation, confidence_table, curves_of, named

_UNFOLDED = 24
_MOST_CLASSES = 200
_LARGEST_MATRIX = 80
_PARTIAL_MATRIX = 30
_CUTOFFS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def page(model: Any, evaluation: Evaluation, title: str) -> str:
    """Render the scores, confusions, curves, top terms and worst mistakes."""
    scores, labels = evaluation.per_class, evaluation.labels
    if len(labels) > _UNFOLDED:
        labels = sorted(labels, key=lambda c: (not scores[c]["support"], scores[c]["f1"]))
    sections = {
        "Scores": _scores(evaluation, labels),
        "Confusion matrix": _confusions(evaluation, labels),
        "Precision and recall": _curves(evaluation, labels),
        "Confidence": _confidence(evaluation),
        "Top terms": _terms(model, labels),
        "Worst mistakes": mistakes(model, evaluation),
    }
    links, body = "", []
    for name, part in sections.items():
        anchor = name.lower().replace(" ", "-")
        links += f'<a href="#{anchor}">{name}</a>'
        body.append(f'<section id="{anchor}"><h2>{name}</h2>{part}</section>')
    template = Template(Path(__file__).with_name("page.html").read_text("utf-8"))
    return template.substitute(title=escaped(title, 200), links=links, body="\n".join(body))


def _folded(labels: list[Any], render: Callable[[list[Any]], str]) -> str:
    """Show the first classes, fold the next behind a click, and leave out the rest."""
    markup = render(labels[:_UNFOLDED])
    if more := labels[_UNFOLDED:_MOST_CLASSES]:
        markup += f"<details><summary>{len(more)} more</summary>{render(more)}</details>"
    if rest := labels[_MOST_CLASSES:]:
        markup += note(f"Classes left out: {len(rest):,}.")
    return markup


def _table(header: tuple[str, ...], rows: list[tuple[Any, ...]], align: str) -> str:
    cells = [
        [printable(label), *(f"{x:,}" if isinstance(x, int) else printable(x) for x in rest)]
        for label, *rest in rows
    ]
    return f'<div class="scroll">{Table(header, cells, align).html()}</div>'


def _scores(evaluation: Evaluation, labels: list[Any]) -> str:
    accuracy = "All labels right" if evaluation.is_multilabel else "Accuracy"
    figures = {
        accuracy: f"{evaluation.accuracy:.4f}",
        "Majority baseline": f"{evaluation.baseline:.4f}",
        "Macro F1": f"{evaluation.macro['f1']:.4f}",
        "Micro F1": f"{evaluation.micro['f1']:.4f}",
        "Texts": f"{evaluation.documents:,}",
        "Classes": f"{len(labels):,}",
    }
    if evaluation.abstained:
        figures["Abstained (counted as wrong)"] = f"{evaluation.abstained:,}"
        figures["Coverage"] = f"{evaluation.coverage:.4f}"
        if (answered := evaluation.answered_accuracy) is not None:
            figures["Accuracy of the answered"] = f"{answered:.4f}"
    scores = evaluation.per_class

    def render(some: list[Any]) -> str:
        rows = [(c, *(f"{scores[c][s]:.4f}" for s in SCORES), scores[c]["support"]) for c in some]
        return _table(("class", "precision", "recall", "F1", "texts"), rows, "lrrrr")

    summary = "".join(f"<div><dt>{name}</dt><dd>{x}</dd></div>" for name, x in figures.items())
    order = note("Classes are listed from the lowest F1 up.") if len(labels) > _UNFOLDED else ""
    return f"<dl>{summary}</dl>{order}{_folded(labels, render)}"


def _confusions(evaluation: Evaluation, labels: list[Any]) -> str:
    if evaluation.is_multilabel:
        cells = dict(zip(evaluation.labels, evaluation.one_vs_rest.tolist(), strict=True))

        def render(some: list[Any]) -> str:
            rows = [(c, *cells[c][1][::-1], *cells[c][0][::-1]) for c in some]
            return _table(("class", "found", "missed", "given wrongly", "neither"), rows, "lrrrr")

        markup = note("A text may have several labels, so each is set against the rest.")
        markup += _folded(labels, render)
    else:
        shown = evaluation.labels
        markup = note("Shades are shares of the true class. Point at a cell for its figures.")
        if len(shown) > _LARGEST_MATRIX:
            involved: Counter[Any] = Counter(dict.fromkeys(shown, 0))
            for true, predicted, count in evaluation.most_confused(_LARGEST_MATRIX):
                involved.update({true: count, predicted: count})
            shown = sorted(label for label, _ in involved.most_common(_PARTIAL_MATRIX))
            markup += note(f"Only {len(shown)} of {len(labels):,} classes: those most confused.")
        markup += charts.matrix(evaluation.pairs, shown)
    if (evaluation.is_multilabel or len(labels) > 2) and (worst := evaluation.most_confused()):
        rows = [(named(true), named(predicted), count) for true, predicted, count in worst]
        markup += _table(("true", "mistaken for", "texts"), rows, "llr")
    return markup


def _curves(evaluation: Evaluation, labels: list[Any]) -> str:
    if not (curves := curves_of(evaluation)):
        return note("No curves. They need a score for each class, and texts of those classes.")

    def render(some: list[Any]) -> str:
        figures = "".join(charts.curve(label, *curves[label]) for label in some)
        return f'<div class="charts{" few" if len(curves) <= 4 else ""}">{figures}</div>'

    about = note(
        "Each class against the rest, as the threshold moves. "
        "AP is the average precision, and the dashed line is chance."
    )
    return about + _folded([label for label in labels if label in curves], render)


def _confidence(evaluation: Evaluation) -> str:
    table, error = confidence_table(evaluation), evaluation.calibration_error
    if table is None or error is None:
        return note("No charts. They need one label for each text, and a confidence in it.")
    curve, rows = coverage_curve(table), []
    for cutoff in _CUTOFFS:
        if (last := int((curve.confidence >= cutoff).sum()) - 1) >= 0:
            rows.append((cutoff, f"{curve.share[last]:.4f}", f"{curve.accuracy[last]:.4f}"))
    about = note(
        "Every text counts here, with its likeliest class if the model abstained. In the "
        "reliability diagram, the confidences are probabilities if the dots lie on the dashed line."
    )
    figures = charts.coverage(curve) + charts.reliability(reliability(table), error)
    cutoffs = _table(("minimum confidence", "coverage", "accuracy"), rows, "lrr") if rows else ""
    return f'{about}<div class="charts few">{figures}</div>{cutoffs}'


def _terms(model: Any, labels: list[Any]) -> str:
    if not hasattr(model, "top_features"):
        return note(f"No top terms. A {escaped(type(model).__name__)} does not give any.")
    try:
        top = model.top_features(20 if len(labels) <= 4 else 10)
    except ValueError as error:
        return note(f"No top terms. {escaped(error, 300)}")

    def render(some: list[Any]) -> str:
        terms = {label: " ".join(chip(term) for term, _ in top[label]) for label in some}
        return "".join(
            f'<p class="terms"><b>{isolated(label)}</b>{terms[label] or "<small>none</small>"}</p>'
            for label in some
        )

    # The model may know classes that these texts never bring up.
    known = [label for label in dict.fromkeys([*labels, *top]) if label in top]
    about = note("The terms that weigh most for each class, strongest first.")
    return about + _folded(known, render)
