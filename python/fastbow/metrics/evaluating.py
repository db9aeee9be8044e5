"""Making a report from labels, predictions, texts and scores."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.engine.containers import is_missing, one_column, python_objects
from fastbow.metrics.evaluation import Evaluation, Mistake, check_comparable, members
from fastbow.targets import has_label_sets, is_indicator, label_list, refuse_missing


def evaluate(
    y_true: Any,
    y_pred: Any,
    texts: Any = None,
    scores: Any = None,
    *,
    classes: Any = None,
    n_mistakes: int = 20,
) -> Evaluation:
    """Compare predictions with the truth.

    Parameters
    ----------
    y_true, y_pred : labels
        One for each text or, if multilabel, a list of them or a 0/1 row. A prediction of
        ``None`` is an abstention.
    texts : sequence, default=None
        Shown beside the mistakes.
    scores : array, default=None
        A column for each class, such as ``TextClassifier.confidences`` gives, or only the
        confidence in each prediction. Mistakes are ranked by it, and curves need the former.
    classes : labels, default=None
        Those of the columns of ``scores`` and of 0/1 rows. By default, all labels in order.
    n_mistakes : int, default=20
        How many of the most confident mistakes to keep.

    Examples
    --------
    >>> report = evaluate(["a", "b", "b"], ["a", "b", "a"])
    >>> report.confusion_matrix.tolist(), report.most_confused()
    ([[1, 0], [1, 1]], [Confusion(true='b', predicted='a', documents=1)])
    >>> (report + report).documents
    6
    """
    classes = None if classes is None else label_list(classes)
    truth, prediction = label_list(y_true), label_list(y_pred)
    texts = (
        None
        if texts is None
        else list(python_objects(one_column(texts, rows_may_be_documents=True)))
    )
    scores = None if scores is None else np.asarray(scores, np.float64)
    if not truth:
        raise ValueError("There is nothing to evaluate: y_true is empty.")
    for name, values in (("y_pred", prediction), ("texts", texts), ("scores", scores)):
        if values is not None and len(values) != len(truth):
            raise ValueError(f"y_true has {len(truth):,} rows, but {name} has {len(values):,}.")
    refuse_missing(truth, "true label")
    if has_label_sets(truth) != has_label_sets(prediction):
        raise ValueError("y_true and y_pred must both be multilabel, or neither.")
    declared: frozenset[Any] = frozenset()
    if has_label_sets(truth):
        both = truth + prediction
        if is_indicator(both):
            classes = list(range(len(truth[0]))) if classes is None else classes
            both = [[c for c, has in zip(classes, row, strict=True) if has] for row in both]
            declared = frozenset(classes)
        both = [tuple(sorted(set(label_list(row)))) for row in both]
        truth, prediction = both[: len(truth)], both[len(truth) :]
    elif any(map(is_missing, set(prediction))):
        prediction = [None if is_missing(label) else label for label in prediction]

    pairs = Counter(zip(truth, prediction, strict=True))
    pairs = Counter({tuple(map(_plain, pair)): count for pair, count in pairs.items()})
    check_comparable([member for pair in pairs for label in pair for member in members(label)])
    if scores is None:
        return Evaluation(pairs, _declared=declared)

    wrong = [
        row for row, (a, b) in enumerate(zip(truth, prediction, strict=True)) if b not in (a, None)
    ]
    by_label = {}
    if scores.ndim == 1:
        confidences = scores[wrong].tolist()
    else:
        classes = Evaluation(pairs, _declared=declared).labels if classes is None else classes
        if scores.shape[1:] != (len(classes),):
            raise ValueError(
                f"scores has shape {scores.shape}, but there are {len(classes)} classes. "
                "Pass the labels of its columns, as in classes=model.classes_."
            )
        columns = {label: column for column, label in enumerate(classes)}
        has = np.zeros(scores.shape, bool)
        for row, label in enumerate(truth):
            has[row, [columns[member] for member in members(label) if member in columns]] = True
        by_label = {label: (has[:, at], scores[:, at].copy()) for label, at in columns.items()}
        confidences = [
            _confidence(scores[row], columns, truth[row], prediction[row]) for row in wrong
        ]
    worst = sorted(zip(confidences, wrong, strict=True), key=lambda pair: -pair[0])[:n_mistakes]
    mistakes = [
        Mistake(sure, row, _plain(truth[row]), _plain(prediction[row]), texts and texts[row])
        for sure, row in worst
    ]
    return Evaluation(pairs, mistakes, n_mistakes, declared, by_label)


def _plain(label: Any) -> Any:
    return (
        tuple(map(_plain, label))
        if isinstance(label, tuple)
        else label.item()
        if isinstance(label, np.generic)
        else label
    )


def _confidence(scores: NDArray[Any], columns: dict[Any, int], true: Any, predicted: Any) -> float:
    """How sure the worst wrong call was: a label given, or in multilabel targets one left out."""
    given = [
        scores[columns[c]] for c in members(predicted) if c not in members(true) and c in columns
    ]
    missed = set(true) - set(predicted) if isinstance(true, tuple) else ()
    return float(
        max([*given, *(1 - scores[columns[c]] for c in missed if c in columns)], default=0)
    )
