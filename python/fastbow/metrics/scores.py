"""Accuracy, precision, recall and F-scores."""

import math
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from fastbow.metrics.outcomes import Outcomes, Tally
from fastbow.sklearn_compat import internals

SCORES = ("precision", "recall", "f-score")
# A score is undefined when there are no samples of this kind.
_LACKING = {"precision": "predicted", "recall": "true", "f-score": "true nor predicted"}


def scores_of(
    counts: Outcomes,
    average: str | None = None,
    zero_division: Any = 0,
    *,
    beta: float = 1.0,
    warn_for: Collection[str] = SCORES,
    sample_weight: Any = None,
) -> list[Any]:
    """Return precision, recall and the F-score as arrays, or as numbers with an ``average``."""
    is_pooled = average == "micro"
    right, predicted, true = (np.sum(c, keepdims=True) if is_pooled else c for c in counts[:3])

    def divide(name: str, top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[np.float64]:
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


def _mean_without_nan(values: NDArray[np.float64], weights: Any) -> float:
    is_defined = ~np.isnan(values)
    if not is_defined.any():
        return math.nan
    weights = None if weights is None else np.asarray(weights)[is_defined]
    has_weight = weights is not None and weights.sum() != 0
    return float(np.average(values[is_defined], weights=weights if has_weight else None))


def _averaged_labels(tally: Tally, average: str | None, labels: Any, pos_label: Any) -> Any:
    if average != "binary":
        if pos_label not in (None, 1):
            warnings.warn(
                f"Note that pos_label (set to {pos_label!r}) is ignored when average != 'binary' "
                f"(got {average!r}). "
                "You may use labels=[pos_label] to specify a single positive class.",
                stacklevel=2,
            )
        return labels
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
    return [pos_label]


@internals.checks_arguments_like(metrics.accuracy_score)
def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of samples that are wholly right; without ``normalize``, their number.

    >>> accuracy_score(["a", "b", "b", "b"], ["a", "b", "b", "a"])
    0.75
    """
    tally = Tally(y_true, y_pred, sample_weight)
    return float(tally.right()) / (float(tally.total) if normalize else 1)


@internals.checks_arguments_like(metrics.precision_recall_fscore_support)
def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = SCORES,
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, ...]:
    """Give the three scores and the number of true samples, by label or averaged.

    >>> precision_recall_fscore_support([0, 1, 1, 1], [0, 0, 0, 1], average="micro")
    (0.5, 0.5, 0.5, None)
    """
    tally = Tally(y_true, y_pred, sample_weight)
    labels = _averaged_labels(tally, average, labels, pos_label)
    counts = tally.counts(labels, by_sample=average == "samples")
    scores = scores_of(
        counts, average, zero_division, beta=beta, warn_for=warn_for, sample_weight=tally.weights
    )
    return (*scores, counts.true if average is None else None)


def _one_score(name: str, **arguments: Any) -> Any:
    return precision_recall_fscore_support(warn_for=(name,), **arguments)[SCORES.index(name)]


@internals.checks_arguments_like(metrics.precision_score)
def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The share of the samples given a label that truly have it.

    >>> precision_score([0, 1, 1, 1], [0, 0, 0, 1])
    1.0
    """
    return _one_score("precision", **locals())


@internals.checks_arguments_like(metrics.recall_score)
def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The share of the samples that have a label that were given it.

    >>> recall_score([0, 1, 1, 1], [0, 0, 0, 1], pos_label=0)
    1.0
    """
    return _one_score("recall", **locals())


@internals.checks_arguments_like(metrics.f1_score)
def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    >>> f1_score([0, 1, 1, 1], [0, 0, 0, 1])
    0.5
    """
    return _one_score("f-score", **locals())


@internals.checks_arguments_like(metrics.fbeta_score)
def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The F-score in which recall counts ``beta`` times as much as precision.

    >>> fbeta_score([0, 1, 1, 1], [0, 0, 0, 1], beta=0)
    1.0
    """
    return _one_score("f-score", **locals())
