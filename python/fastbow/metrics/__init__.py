"""Scores for classifiers: scikit-learn's functions, and one report that holds them all.

>>> from fastbow import metrics
>>> metrics.evaluate(["a", "b", "b", "b"], ["a", "b", "b", "a"]).accuracy
0.75
"""

from fastbow.metrics.curves import precision_recall_curve
from fastbow.metrics.evaluation import evaluate
from fastbow.metrics.scores import (
    accuracy_score,
    classification_report,
    confusion_matrix,
    f1_score,
    fbeta_score,
    multilabel_confusion_matrix,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)

__all__ = [
    "accuracy_score",
    "classification_report",
    "confusion_matrix",
    "evaluate",
    "f1_score",
    "fbeta_score",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
]
