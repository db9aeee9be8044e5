"""``classification_report``, laid out exactly as scikit-learn's is."""

import warnings
from typing import Any

import numpy as np
from sklearn import metrics

from fastbow.metrics.outcomes import MULTILABEL, Tally
from fastbow.metrics.scores import scores_of
from fastbow.sklearn_compat import internals

_HEADER = ("precision", "recall", "f1-score", "support")

Line = tuple[Any, ...]


@internals.checks_arguments_like(metrics.classification_report)
def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """Tabulate each label's precision, recall, F1 and support, and their averages.

    >>> classification_report(["a", "b"], ["a", "b"], output_dict=True)["accuracy"]
    1.0
    """
    tally = Tally(y_true, y_pred, sample_weight)
    shown = tally.labels if labels is None else np.asarray(labels)
    names = [str(label) for label in shown] if target_names is None else list(target_names)
    if len(names) != len(shown):
        mismatch = f"{len(shown)}, does not match size of target_names, {len(names)}"
        if labels is None:
            raise ValueError(f"Number of classes, {mismatch}. Try specifying the labels parameter")
        warnings.warn(f"labels size, {mismatch}", stacklevel=3)

    counts = tally.counts(shown)
    by_label = list(zip(names, *scores_of(counts, None, zero_division), counts.true, strict=False))
    is_multilabel = tally.kind == MULTILABEL
    covers_all = not is_multilabel and set(shown.tolist()) >= set(tally.labels.tolist())
    averages = []
    for average in ("micro", "macro", "weighted", "samples")[: 3 + is_multilabel]:
        averaged = tally.counts(shown, by_sample=True) if average == "samples" else counts
        scores = scores_of(averaged, average, zero_division, sample_weight=tally.weights)
        name = "accuracy" if average == "micro" and covers_all else f"{average} avg"
        averages.append((name, *scores, counts.true.sum()))

    if not output_dict:
        return _as_text(by_label, averages, max(map(len, names)), digits)
    report: dict[Any, Any] = {
        name: dict(zip(_HEADER, map(float, values), strict=True))
        for name, *values in (*by_label, *averages)
    }
    return report | {"accuracy": averages[0][1]} if covers_all else report


def _as_text(by_label: list[Line], averages: list[Line], longest_name: int, digits: int) -> str:
    width = max(longest_name, len("weighted avg"), digits)

    def line(name: str, *cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def scores_line(name: str, *values: Any, blanks: int = 0) -> str:
        scores = [f"{score:.{digits}f}" for score in values[blanks:3]]
        return line(name, *[""] * blanks, *scores, values[3])

    labels = "".join(scores_line(*row) for row in by_label)
    summary = "".join(scores_line(*row, blanks=2 * (row[0] == "accuracy")) for row in averages)
    return "\n".join([line("", *_HEADER), labels, summary])
