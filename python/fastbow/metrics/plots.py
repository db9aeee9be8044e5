"""Pictures, drawn with Matplotlib. Each function returns its axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastbow.core.types import Attributes, Floats, Integers, Label
from fastbow.display import printable

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.colors import PowerNorm
    from matplotlib.ticker import PercentFormatter
except ImportError as error:
    raise ImportError(
        'Plots need the "plot" extra: pip install ".[plot]" in a clone of fastbow, '
        "or pip install matplotlib."
    ) from error

_MOST_NUMBERED = 25
_MOST_NAMED = 120
_MOST_CURVES = 8
_LEGEND: Attributes = {
    "loc": "upper left",
    "bbox_to_anchor": (1, 1),
    "frameon": False,
    "fontsize": 8,
}


def _axes(ax: Axes | None, size: tuple[float, float], title: str, xlabel: str, ylabel: str) -> Axes:
    ax = pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel)
    return ax


def _name(label: Label, longest: int = 32) -> str:
    """Escape a label, since Matplotlib would typeset text between dollar signs."""
    return printable(label, longest).replace("$", r"\$")


def confusion_matrix(counts: Integers, labels: Sequence[Label], ax: Axes | None) -> Axes:
    size, names = len(labels), [_name(label) for label in labels]
    side = float(np.clip(2.5 + 0.4 * size, 4, 13))
    ax = _axes(ax, (side + 1, side), "Confusion matrix", "Predicted", "True")
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    # The square root lets rare mistakes show beside a full diagonal.
    image = ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
    ax.figure.colorbar(
        image, ax=ax, shrink=0.6, label="Share of the true class", format=PercentFormatter(1)
    )
    if size <= _MOST_NAMED:
        points = float(np.clip(550 / size, 4, 10))
        is_crowded = size * max(map(len, names)) > 30
        ax.set_xticks(range(size), names, fontsize=points, rotation=90 if is_crowded else 0)
        ax.set_yticks(range(size), names, fontsize=points)
    if size <= _MOST_NUMBERED:
        style: Attributes = {"ha": "center", "va": "center", "fontsize": 10 if size < 10 else 8}
        for (row, column), count in np.ndenumerate(counts):
            if count or size <= 5:
                colour = "white" if shares[row, column] > 0.4 else "black"
                ax.text(column, row, f"{count:,}", color=colour, **style)
    return ax


def precision_recall(curves: Mapping[Label, tuple[Floats, Floats, float]], ax: Axes | None) -> Axes:
    """Each curve is precision, recall and its area. If there are many, the weakest are named."""
    ax = _axes(ax, (8.5, 5), "Precision and recall", "Recall", "Precision")
    areas = {label: area for label, (_, _, area) in curves.items()}
    points = {label: (recall, precision) for label, (precision, recall, _) in curves.items()}
    named = sorted(areas, key=areas.__getitem__)[:_MOST_CURVES]
    for label in curves.keys() - named:
        ax.plot(*points[label], drawstyle="steps-post", color="0.8", linewidth=0.6)
    lines = [ax.plot(*points[label], drawstyle="steps-post")[0] for label in named]
    title = "Average precision"
    if len(named) < len(curves):
        title = f"Weakest {len(named)} of {len(curves)}, by\naverage precision"
    names = [f"{areas[label]:.3f}  {_name(label)}" for label in named]
    ax.legend(lines, names, title=title, **_LEGEND)
    ax.set(xlim=(0, 1.01), ylim=(0, 1.02))
    return ax


def validation_curve(
    series: Mapping[str, Mapping[Any, float]], setting: str, score: str, ax: Axes | None
) -> Axes:
    """``series`` gives, for each line, the score at each value of the setting."""
    ax = _axes(ax, (8.5, 4.5), "Validation curve", setting, f"Best validation {score}")
    values = sorted({value for points in series.values() for value in points})
    for name, points in series.items():
        xs, ys = zip(*sorted(points.items()), strict=True)
        ax.plot(list(map(values.index, xs)), ys, marker="o", label=_name(name, 50))
    ax.set_xticks(range(len(values)), map(_name, values))
    ax.legend(**_LEGEND)
    ax.grid(axis="y", color="0.9")
    return ax
