"""Scores of predictions, for one label to a text. An undefined score is 0.

>>> accuracy_score("abb", "aba"), confusion_matrix("abb", "aba")
(0.6666666666666666, [[1, 0], [1, 1]])
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from fastbow.reference.analysis import check_choice

__all__ = [
    "accuracy_score",
    "confusion_matrix",
    "majority_baseline",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
]

#: Labels of any one kind that can be sorted.
Labels = Sequence[Any]


def accuracy_score(y_true: Labels, y_pred: Labels) -> float:
    """The share of predictions that are right.

    >>> accuracy_score(["a", "b", "b", "b"], ["a", "b", "b", "a"])
    0.75
    """
    return sum(a == b for a, b in zip(y_true, y_pred, strict=True)) / len(y_true)


def majority_baseline(y_true: Labels) -> float:
    """The accuracy of always giving the commonest label.

    >>> majority_baseline(["a", "b", "b", "b"])
    0.75
    """
    return max(Counter(y_true).values()) / len(y_true)


def confusion_matrix(y_true: Labels, y_pred: Labels) -> list[list[int]]:
    """Rows are the truth, and labels are in sorted order.

    >>> confusion_matrix([0, 0, 1], [0, 0, 0])
    [[2, 0], [1, 0]]
    """
    labels, pairs = sorted({*y_true, *y_pred}), Counter(zip(y_true, y_pred, strict=True))
    return [[pairs[true, predicted] for predicted in labels] for true in labels]


def multilabel_confusion_matrix(y_true: Labels, y_pred: Labels) -> list[list[list[int]]]:
    """``[[tn, fp], [fn, tp]]`` for each label against the rest.

    >>> multilabel_confusion_matrix([0, 0, 1], [0, 1, 1])[0]
    [[1, 0], [1, 1]]
    """
    matrix, matrices = confusion_matrix(y_true, y_pred), []
    for at, row in enumerate(matrix):
        tp = row[at]
        fn, fp = sum(row) - tp, sum(other[at] for other in matrix) - tp
        matrices.append([[len(y_true) - tp - fn - fp, fp], [fn, tp]])
    return matrices


def precision_recall_fscore_support(
    y_true: Labels, y_pred: Labels, *, beta: float = 1.0, average: str | None = None
) -> tuple[Any, ...]:
    """Four lists by label or, with a "micro" or "macro" ``average``, three numbers and None.

    >>> precision_recall_fscore_support([0, 1, 1, 1], [0, 0, 0, 1], average="micro")
    (0.5, 0.5, 0.5, None)
    """
    check_choice("average", average, None, "micro", "macro")
    counts = [(tp, fp, fn) for (_, fp), (fn, tp) in multilabel_confusion_matrix(y_true, y_pred)]
    if average == "micro":
        tp, fp, fn = map(sum, zip(*counts, strict=True))
        counts = [(tp, fp, fn)]
    weight = 1 + beta**2
    scores = [
        [tp / (tp + fp) if tp else 0.0 for tp, fp, _ in counts],
        [tp / (tp + fn) if tp else 0.0 for tp, _, fn in counts],
        [weight * tp / (weight * tp + beta**2 * fn + fp) if tp else 0.0 for tp, fp, fn in counts],
    ]
    if average is None:
        return (*scores, [tp + fn for tp, _, fn in counts])
    return (*map(fmean, scores), None)


def precision_recall_curve(y_true: Labels, y_score: Sequence[float]) -> list[list[float]]:
    """Precision, recall and the rising thresholds, for labels of 0 and 1.

    >>> precision_recall_curve([0, 1], [0.2, 0.9])
    [[0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.9]]
    """
    for label in set(y_true):
        check_choice("y_true", label, 0, 1)
    thresholds = sorted(set(y_score))
    chosen = [
        [y for y, score in zip(y_true, y_score, strict=True) if score >= t] for t in thresholds
    ]
    precision = [sum(labels) / len(labels) for labels in chosen]
    recall = [sum(labels) / sum(y_true) for labels in chosen]
    return [[*precision, 1.0], [*recall, 0.0], thresholds]
