"""Making a report from labels, predictions, texts and scores."""

from collections import Counter
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.containers import label_list, one_column, python_objects, require_ordered
from fastbow.metrics.curves import by_confidence
from fastbow.metrics.evaluation import Evaluation, Mistake, ScoreGroups, members
from fastbow.sklearn_compat.labels import header_of, read_answers


def evaluate(
    y_true: Any,
    y_pred: Any,
    texts: Any = None,
    scores: Any = None,
    *,
    classes: Any = None,
    abstain_label: Any = None,
    n_mistakes: int = 20,
) -> Evaluation:
    """Compare predictions with the truth.

    Parameters
    ----------
    y_true, y_pred : labels
        One for each text or, if multilabel, a list of them or a 0/1 row. A prediction of
        ``None`` is an abstention.
    texts : sequence, default=None
        They are shown beside the mistakes.
    scores : array, default=None
        A column for each class, such as ``TextClassifier.confidences`` gives, or only the
        confidence in each prediction. It ranks the mistakes. Curves need a column for each class.
    classes : labels, default=None
        The labels of the columns of ``scores`` and of 0/1 rows. By default, all labels, sorted.
        A table whose columns are named for the labels may have them in any order.
    abstain_label : default=None
        Another prediction that means an abstention.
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
    if classes is not None:
        classes = list(classes) if isinstance(classes, Mapping | Set) else label_list(classes)
    truth, prediction, matrix_columns = read_answers(y_true, y_pred, classes, abstain_label)
    classes, declared = matrix_columns or classes, frozenset(matrix_columns or ())
    if texts is not None:
        require_ordered(texts, "texts", allows_set=True)
        if isinstance(texts, list | np.ndarray) and _are_scores(texts):
            raise ValueError("texts holds numbers. If they are scores, pass them as scores=.")
        texts = list(python_objects(one_column(texts, rows_may_be_documents=True)))
    header = header_of(scores)
    scores = None if scores is None else np.asarray(scores, np.float64)
    for name, values in (("texts", texts), ("scores", scores)):
        if values is not None and len(values) != len(truth):
            raise ValueError(f"y_true has {len(truth):,} rows, but {name} has {len(values):,}.")
    if n_mistakes < 0:
        raise ValueError(f"n_mistakes must be 0 or more, not {n_mistakes}.")

    pairs = Counter(zip(truth, prediction, strict=True))
    pairs = Counter({tuple(map(_plain, pair)): count for pair, count in pairs.items()})
    if scores is None:
        return Evaluation(pairs, _declared=declared)

    wrong = [row for row, label in enumerate(prediction) if label not in (truth[row], None)]
    by_label: ScoreGroups = {}
    if scores.ndim == 1:
        confidences = scores[wrong].tolist()
        answered = np.array([label is not None for label in prediction])
        are_right = np.array([a == b for a, b in zip(truth, prediction, strict=True)])
        guesses = scores[answered], are_right[answered]
    else:
        classes = Evaluation(pairs, _declared=declared).labels if classes is None else classes
        if scores.shape[1:] != (len(classes),):
            raise ValueError(
                f"scores has shape {scores.shape}, but there are {len(classes)} classes. "
                "Pass the labels of its columns, as in classes=model.classes_."
            )
        if header is not None and set(header) == set(classes):
            classes = header
        columns = {label: column for column, label in enumerate(classes)}
        if unknown := {c for _, label in pairs for c in members(label)} - columns.keys():
            raise ValueError(f"{min(unknown)!r} was predicted, but is not among classes.")
        is_true = np.zeros(scores.shape, bool)
        for row, label in enumerate(truth):
            is_true[row, [columns[member] for member in members(label) if member in columns]] = True
        # A text that got no answer counts with its likeliest class.
        given = np.array([columns.get(label, -1) for label in prediction])
        cells = np.arange(len(given)), np.where(given < 0, scores.argmax(axis=1), given)
        guesses = scores[cells], is_true[cells]
        ones = np.ones(len(truth), np.uint8)
        by_label = {c: (is_true[:, at], scores[:, at].copy(), ones) for c, at in columns.items()}
        confidences = [
            _confidence(scores[row], columns, truth[row], prediction[row]) for row in wrong
        ]
    worst = sorted(zip(confidences, wrong, strict=True), key=lambda pair: -pair[0])[:n_mistakes]
    mistakes = [
        Mistake(confidence, row, _plain(truth[row]), _plain(prediction[row]), texts and texts[row])
        for confidence, row in worst
    ]
    table = None if isinstance(truth[0], tuple) else by_confidence(*guesses)
    return Evaluation(pairs, mistakes, n_mistakes, declared, by_label, table)


def _are_scores(values: Any) -> bool:
    first = np.asarray(values[:1])
    return first.size > 0 and first.dtype.kind == "f" and not np.isnan(first).any()


def _plain(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.generic) else label


def _confidence(scores: NDArray[Any], columns: dict[Any, int], true: Any, predicted: Any) -> float:
    """Return the highest confidence in a label wrongly given or, if multilabel, left out."""
    given = set(members(predicted)).difference(members(true)) & columns.keys()
    missed = set(true).difference(predicted) & columns.keys() if isinstance(true, tuple) else ()
    errors = [scores[columns[c]] for c in given] + [1 - scores[columns[c]] for c in missed]
    return float(max(errors, default=0))
