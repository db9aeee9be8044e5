"""The confusion matrix and the curves, as inline SVG."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.cli.report.markup import isolated
from fastbow.display import escaped, printable, text_width
from fastbow.metrics.curves import Curve

_STEPS = 100
_LONGEST_NAME = 30


def matrix(pairs: Counter[tuple[Any, Any]], labels: list[Any]) -> str:
    """Draw the rows and columns of ``labels``. A shade is a share of all of a class's texts."""
    totals: Counter[Any] = Counter()
    for (true, _), count in pairs.items():
        totals[true] += count
    names = _names(labels)
    rows = {label: at for at, label in enumerate(labels)}
    columns = rows | ({None: len(rows)} if any(b is None for _, b in pairs) else {})
    names[None] = "(abstained)"
    cells = {(a, b): count for (a, b), count in pairs.items() if a in rows and b in columns}

    has_counts = len(rows) <= 30
    high = 44 if len(rows) <= 6 else 26 if has_counts else 12
    wide = max(high, 7 * len(f"{max(cells.values(), default=0):,}") + 8) if has_counts else high
    # The width is an estimate, since the browser chooses the font. Capitals are wider.
    longest = max(7 * text_width(names[c]) + 4 * sum(map(str.isupper, names[c])) for c in columns)
    is_level = longest <= wide
    left, top = longest + 26, 40 if is_level else longest + 26
    width, height = wide * len(columns), high * len(rows)

    rules = [f"M0 {at * high}h{width}" for at in range(len(rows))]
    rules += [f"M{at * wide} 0v{height}" for at in range(len(columns))]
    parts, counts = [f'<path class="rule" d="{"".join(rules)}"/>'], []
    for (true, predicted), count in cells.items():
        x, y, share = columns[predicted] * wide, rows[true] * high, count / totals[true]
        # The square root keeps rare mistakes visible.
        depth = 0.08 + 0.92 * share**0.5
        tip = escaped(f"{names[true]} → {names[predicted]}: {count:,} ({share:.1%})", 200)
        parts.append(
            f'<rect class="{"right" if true == predicted else "wrong"}" x="{x}" y="{y}" '
            f'width="{wide}" height="{high}" opacity="{depth:.2f}"><title>{tip}</title></rect>'
        )
        if has_counts:
            ink = ' fill="#fff"' if depth > 0.75 else ""
            counts.append(
                f'<text x="{x + wide // 2}" y="{y + high // 2 + 4}"{ink}>{count:,}</text>'
            )
    for label, at in columns.items():
        x, y = at * wide + wide // 2, at * high + high // 2 + 4
        name = f"{escaped(names[label], 200)}<title>{escaped(label or names[label], 200)}</title>"
        level, upright = f'x="{x}" y="-6" text-anchor="middle"', f'x="6" y="{x + 4}"'
        place = level if is_level else f'{upright} transform="rotate(-90)"'
        parts.append(f"<text {place}>{name}</text>")
        if label in rows:
            parts.append(f'<text x="-6" y="{y}" text-anchor="end">{name}</text>')
    return (
        f'<div class="scroll" tabindex="0"><svg role="img" aria-label="Confusion matrix" '
        f'width="{left + width + 2}" height="{top + height + 2}" '
        f'viewBox="{-left} {-top} {left + width + 2} {top + height + 2}">'
        f'{"".join(parts)}<g class="counts">{"".join(counts)}</g>'
        f'<rect class="frame" width="{width}" height="{height}"/><g font-weight="bold">'
        f'<text y="{12 - top}">Predicted</text>'
        f'<text y="{12 - left}" text-anchor="end" transform="rotate(-90)">True</text>'
        "</g></svg></div>"
    )


def _names(labels: list[Any]) -> dict[Any, str]:
    """Shorten the labels, and number them if that makes two alike."""
    names = [printable(printable(label, _LONGEST_NAME), _LONGEST_NAME) for label in labels]
    if len(set(names)) < len(names):
        names = [f"{name} #{at}" for at, name in enumerate(names, 1)]
    return dict(zip(labels, names, strict=True))


def curve(label: Any, precision: NDArray[Any], recall: NDArray[Any], average: float) -> str:
    """Draw one curve. Its first point has a recall of 1, and that precision is chance's."""
    xs, ys = np.rint(recall * _STEPS).astype(int), np.rint((1 - precision) * _STEPS).astype(int)
    # At each step of recall, only the highest, lowest and last points are drawn.
    starts = np.flatnonzero(np.diff(xs[:-1], prepend=-1))
    path = [f"M{xs[0]} {ys[0]}"]
    for x, run in zip(xs[starts], np.split(ys[:-1], starts[1:]), strict=True):
        heights = [*dict.fromkeys(y for y in (run.max(), run.min()) if y != run[-1]), run[-1]]
        path.append(f"H{x}" + "".join(f"V{y}" for y in heights))
    name = isolated(label, 60).replace("_", "_<wbr>").replace(".", ".<wbr>")
    marks = f'<path class="chance" d="M0 {ys[0]}h100"/><path class="curve" d="{"".join(path)}H0"/>'
    return _figure(name, f"AP {average:.3f}", "recall", "precision", marks)


def coverage(curve: Curve) -> str:
    """The accuracy axis starts at a round number, since most of such a curve lies near 1."""
    lowest = min(np.floor(curve.accuracy.min() * 10) / 10, 0.9)
    xs, ys = curve.share * _STEPS, (1 - curve.accuracy) / (1 - lowest) * _STEPS
    points = dict.fromkeys(f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True))
    marks = f'<path class="curve" d="M0 {ys[0]:.1f}L{"L".join(points)}"/>'
    about = "Answering the surest texts first"
    return _figure("Accuracy against coverage", about, "coverage", "accuracy", marks, lowest)


def reliability(bins: Curve, error: float) -> str:
    marks = '<path class="chance" d="M0 100L100 0"/>'
    for confidence, accuracy, share in zip(*bins, strict=True):
        x, y = confidence * _STEPS, (1 - accuracy) * _STEPS
        marks += (
            f'<circle class="right" cx="{x:.1f}" cy="{y:.1f}" '
            f'r="{0.8 + 3 * share**0.5:.1f}"><title>{share:.1%} of the texts: confidence '
            f"{confidence:.3f}, accuracy {accuracy:.3f}</title></circle>"
        )
    return _figure("Reliability", f"Calibration error {error:.3f}", "confidence", "accuracy", marks)


def _figure(title: str, remark: str, x: str, y: str, marks: str, lowest: float = 0) -> str:
    """A square whose axes end at 1. The upright one starts at ``lowest``."""
    start = f"{lowest:.1f}"[1:]
    origin = '<text x="-5" y="109">0</text>'
    if lowest:
        origin = f'<text x="1" y="109">0</text><text x="-6" y="101">{start}</text>'
    return (
        f"<figure><figcaption><b>{title}</b><small>{remark}</small></figcaption>"
        f'<svg role="img" aria-label="{y.capitalize()} against {x}" viewBox="-12 -4 116 116">'
        '<path class="rule" d="M0 25h100M0 50h100M0 75h100M25 0v100M50 0v100M75 0v100"/>'
        f'<rect class="frame" width="100" height="100"/>{marks}'
        f'<g text-anchor="middle">{origin}<text x="-5" y="4">1</text>'
        f'<text x="99" y="109">1</text><text x="50" y="109">{x}</text>'
        f'<text x="-50" y="-4" transform="rotate(-90)">{y}</text></g></svg></figure>'
    )
