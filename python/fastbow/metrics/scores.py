"""scikit-learn's functions that compare predicted labels with true ones."""

import math
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from fastbow.core.types import Array, Attributes, Floats, Label, MatrixLike
from fastbow.metrics.outcomes import MULTILABEL, Tally, one_vs_rest
from fastbow.sklearn_compat import internals

SCORES = ("precision", "recall", "f-score")
# A score is undefined when there are no samples of this kind.
_LACKING = {"precision": "predicted", "recall": "true", "f-score": "true nor predicted"}
_HEADER = ("precision", "recall", "f1-score", "support")


def scores_of(
    counts: Array,
    average: str | None = None,
    zero_division: float | str = 0,
    *,
    beta: float = 1.0,
    warn_for: Collection[str] = SCORES,
    sample_weight: ArrayLike | None = None,
) -> list[Any]:
    """Turn `count_outcomes` into precision, recall and F-score: arrays, or averaged numbers."""
    right, predicted, true = counts.sum(axis=1, keepdims=True) if average == "micro" else counts

    def divide(name: str, top: Array, bottom: Array) -> Floats:
        fallback = np.full(len(top), 0.0 if zero_division == "warn" else zero_division, np.float64)
        if zero_division == "warn" and name in warn_for and not bottom.all():
            each, within = ("sample", "label") if average == "samples" else ("label", "sample")
            where = "due to" if len(top) == 1 else f"in {each}s with"
            warnings.warn(
                f"{name.capitalize()} is ill-defined and being set to 0.0 {where} no "
                f"{_LACKING[name]} {within}s. "
                "Use `zero_division` parameter to control this behavior.",
                UndefinedMetricWarning,
                stacklevel=2,
            )
        return np.divide(top, bottom, out=fallback, where=bottom != 0)

    scores = [divide("precision", right, predicted), divide("recall", right, true)]
    if beta == 0 or math.isinf(beta):
        # At these limits the F-score is the precision or the recall.
        scores.append(scores[0] if beta == 0 else scores[1])
    else:
        scores.append(divide("f-score", (1 + beta**2) * right, beta**2 * true + predicted))
    if average is None:
        return scores
    weights = {"weighted": true, "samples": sample_weight}.get(average)
    return [_mean_without_nan(values, weights) for values in scores]


def _mean_without_nan(values: Floats, weights: ArrayLike | None) -> float:
    is_defined = ~np.isnan(values)
    if not is_defined.any():
        return math.nan
    weights = None if weights is None else np.asarray(weights)[is_defined]
    has_weight = weights is not None and weights.sum() != 0
    return float(np.average(values[is_defined], weights=weights if has_weight else None))


def _check_binary(tally: Tally, pos_label: Label) -> None:
    if tally.kind != "binary":
        choices = [None, "micro", "macro", "weighted"] + ["samples"] * (tally.kind != "multiclass")
        raise ValueError(
            f"Target is {tally.kind} but average='binary'. "
            f"Please choose another average setting, one of {choices}."
        )
    if pos_label not in tally.labels.tolist() and len(tally.labels) > 1:
        raise ValueError(
            f"pos_label={pos_label} is not a valid label. It should be one of {tally.labels}"
        )


@internals.checks_arguments_like(metrics.accuracy_score)
def accuracy_score(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of samples that are wholly right; without ``normalize``, their number.

    >>> accuracy_score(["a", "b", "b", "b"], ["a", "b", "b", "a"])
    0.75
    """
    tally = Tally(y_true, y_pred, sample_weight)
    return tally.weight_right() / (float(tally.weights.sum()) if normalize else 1)


@internals.checks_arguments_like(metrics.precision_recall_fscore_support)
def precision_recall_fscore_support(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = SCORES,
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> tuple[Any, ...]:
    """Give the three scores and the number of true samples, by label or averaged.

    >>> precision_recall_fscore_support([0, 1, 1, 1], [0, 0, 0, 1], average="micro")
    (0.5, 0.5, 0.5, None)
    """
    tally = Tally(y_true, y_pred, sample_weight)
    if average == "binary":
        _check_binary(tally, pos_label)
        labels = np.asarray([pos_label])
    elif pos_label not in (None, 1):
        warnings.warn(
            f"Note that pos_label (set to {pos_label!r}) is ignored when average != 'binary' "
            f"(got {average!r}). "
            "You may use labels=[pos_label] to specify a single positive class.",
            stacklevel=2,
        )
    counts = tally.counts(labels, by_sample=average == "samples")
    scores = scores_of(
        counts, average, zero_division, beta=beta, warn_for=warn_for, sample_weight=tally.weights
    )
    return (*scores, counts[2] if average is None else None)


def _one_score(name: str, arguments: Attributes) -> Any:
    return precision_recall_fscore_support(warn_for=(name,), **arguments)[SCORES.index(name)]


@internals.checks_arguments_like(metrics.precision_score)
def precision_score(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> Any:
    """The share of the samples given a label that truly have it.

    >>> precision_score([0, 1, 1, 1], [0, 0, 0, 1])
    1.0
    """
    return _one_score("precision", locals())


@internals.checks_arguments_like(metrics.recall_score)
def recall_score(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> Any:
    """The share of the samples that have a label that were given it.

    >>> recall_score([0, 1, 1, 1], [0, 0, 0, 1], pos_label=0)
    1.0
    """
    return _one_score("recall", locals())


@internals.checks_arguments_like(metrics.f1_score)
def f1_score(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    >>> f1_score([0, 1, 1, 1], [0, 0, 0, 1])
    0.5
    """
    return _one_score("f-score", locals())


@internals.checks_arguments_like(metrics.fbeta_score)
def fbeta_score(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> Any:
    """The F-score in which recall counts ``beta`` times as much as precision.

    >>> fbeta_score([0, 1, 1, 1], [0, 0, 0, 1], beta=0)
    1.0
    """
    return _one_score("f-score", locals())


@internals.checks_arguments_like(metrics.confusion_matrix)
def confusion_matrix(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> Array:
    """Count the samples of each true label, by row, that got each predicted label.

    >>> confusion_matrix([0, 0, 1], [0, 0, 0]).tolist()
    [[2, 0], [1, 0]]
    """
    tally = Tally(y_true, y_pred, sample_weight)
    if tally.kind == MULTILABEL:
        raise ValueError(f"{MULTILABEL} is not supported")
    labels = tally.labels if labels is None else np.asarray(labels)
    if not labels.size:
        raise ValueError("'labels' should contain at least one label.")
    # Each label that is present gets its row, or -1 if its samples are left out.
    row_of = np.full(tally.width, -1)
    row_of[tally.columns(labels)] = np.arange(len(labels))
    rows, columns = row_of[tally.truth % tally.width], row_of[tally.prediction % tally.width]
    if rows.max() < 0:
        raise ValueError("At least one label specified must be in y_true")
    is_integer = tally.weights.dtype.kind in "iub"
    matrix = np.zeros((len(labels), len(labels)), np.int64 if is_integer else np.float64)
    is_kept = (rows >= 0) & (columns >= 0)
    np.add.at(matrix, (rows[is_kept], columns[is_kept]), tally.weights[is_kept])
    if normalize is not None:
        totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
        with np.errstate(all="ignore"):
            matrix = np.nan_to_num(matrix / totals)
    if len(labels) == 1:
        warnings.warn(
            "A single label was found in 'y_true' and 'y_pred'. Pass all the known ones as "
            "'labels' to get a matrix of the right shape.",
            stacklevel=3,
        )
    return matrix


@internals.checks_arguments_like(metrics.multilabel_confusion_matrix)
def multilabel_confusion_matrix(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Array:
    """Give ``[[tn, fp], [fn, tp]]`` for each label against the rest, or for each sample.

    >>> multilabel_confusion_matrix([0, 0, 1], [0, 1, 1])[0].tolist()
    [[1, 0], [1, 1]]
    """
    tally = Tally(y_true, y_pred, sample_weight)
    total = tally.weights * len(tally.columns(labels)) if samplewise else tally.weights.sum()
    return one_vs_rest(tally.counts(labels, by_sample=samplewise), total)


@internals.checks_arguments_like(metrics.classification_report)
def classification_report(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Iterable[str] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: float | str = "warn",
) -> str | Attributes:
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
    by_label = list(zip(names, *scores_of(counts, None, zero_division), counts[2], strict=False))
    is_multilabel = tally.kind == MULTILABEL
    covers_all = not is_multilabel and set(shown.tolist()) >= set(tally.labels.tolist())
    averages: list[tuple[Any, ...]] = []
    for average in ("micro", "macro", "weighted", "samples")[: 3 + is_multilabel]:
        averaged = tally.counts(shown, by_sample=True) if average == "samples" else counts
        scores = scores_of(averaged, average, zero_division, sample_weight=tally.weights)
        name = "accuracy" if average == "micro" and covers_all else f"{average} avg"
        averages.append((name, *scores, counts[2].sum()))

    if output_dict:
        report: Attributes = {
            name: dict(zip(_HEADER, map(float, values), strict=True))
            for name, *values in (*by_label, *averages)
        }
        return report | {"accuracy": averages[0][1]} if covers_all else report
    width = max(*map(len, names), len("weighted avg"), digits)

    def line(name: str, *cells: object) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def scores_line(name: str, *values: float, blanks: int = 0) -> str:
        scores = [f"{score:.{digits}f}" for score in values[blanks:3]]
        return line(name, *[""] * blanks, *scores, values[3])

    body = "".join(scores_line(*row) for row in by_label)
    summary = "".join(scores_line(*row, blanks=2 * (row[0] == "accuracy")) for row in averages)
    return "\n".join([line("", *_HEADER), body, summary])
