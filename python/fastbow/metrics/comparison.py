"""Making a report from labels, predictions, texts and scores."""

from collections import Counter
from collections.abc import Mapping, Set

import numpy as np
from numpy.typing import ArrayLike

from fastbow.analysis.containers import label_list, one_column, python_objects, require_ordered
from fastbow.core.types import Documents, Floats, Label, LabelsLike
from fastbow.metrics.curves import ScoreGroups, by_confidence
from fastbow.metrics.evaluation import Evaluation, Mistake, members
from fastbow.metrics.outcomes import distinct_pairs
from fastbow.sklearn_compat.labels import header_of, label_flags, numbered, read_answers


def evaluate(
    y_true: LabelsLike,
    y_pred: LabelsLike,
    texts: Documents | None = None,
    scores: ArrayLike | None = None,
    *,
    classes: LabelsLike | None = None,
    abstain_label: Label = None,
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
    shown = None if texts is None else _read_texts(texts)
    table = None if scores is None else np.asarray(scores, np.float64)
    for name, values in (("texts", shown), ("scores", table)):
        if values is not None and len(values) != len(truth):
            raise ValueError(f"y_true has {len(truth):,} rows, but {name} has {len(values):,}.")
    if n_mistakes < 0:
        raise ValueError(f"n_mistakes must be 0 or more, not {n_mistakes}.")

    # An answer is a label, a tuple of labels or None. From here on, each text has two numbers.
    answers, numbers = numbered(truth + prediction)
    answers, (true, given) = list(map(_plain, answers)), numbers.reshape(2, -1)
    counted = np.column_stack(distinct_pairs(true, given, len(answers))).tolist()
    pairs = Counter({(answers[a], answers[b]): count for a, b, count in counted})
    declared = frozenset(matrix_columns or ())
    report = Evaluation(pairs, _declared=declared)
    if table is None:
        return report

    is_answered = np.array([answer is not None for answer in answers])[given]
    wrong = np.flatnonzero(is_answered & (true != given))
    curves: dict[Label, ScoreGroups] = {}
    if table.ndim == 1:
        errors, bins = table[wrong], by_confidence(table[is_answered], (true == given)[is_answered])
    else:
        columns = _columns(table, header_of(scores), matrix_columns or classes, report)
        flags = label_flags(list(map(members, answers)), columns)
        is_true, ones = flags[true], np.ones(len(true), np.uint8)
        curves = {c: (is_true[:, at], table[:, at].copy(), ones) for at, c in enumerate(columns)}
        if report.is_multilabel:
            # A mistake is as confident as the surest label that was wrongly given or left out.
            is_given = flags[given[wrong]]
            sureness = np.where(is_given, table[wrong], 1 - table[wrong])
            errors = sureness.max(axis=1, where=is_given != is_true[wrong], initial=-np.inf)
            errors, bins = np.where(errors == -np.inf, 0, errors), None
        else:
            # A text that got no answer counts with its likeliest class.
            guesses = np.where(is_answered, flags.argmax(axis=1)[given], table.argmax(axis=1))
            cells = np.arange(len(guesses)), guesses
            errors, bins = table[cells][wrong], by_confidence(table[cells], is_true[cells])
    worst = np.argsort(-errors, kind="stable")[:n_mistakes]
    mistakes = [
        Mistake(error, row, answers[true[row]], answers[given[row]], shown and shown[row])
        for error, row in zip(errors[worst].tolist(), wrong[worst].tolist(), strict=True)
    ]
    # A set of labels has no one confidence to calibrate.
    bins = None if report.is_multilabel else bins
    return Evaluation(pairs, mistakes, n_mistakes, declared, curves, bins)


def _read_texts(texts: Documents) -> list[object]:
    require_ordered(texts, "texts", allows_set=True)
    first = np.asarray(texts[:1] if isinstance(texts, list | np.ndarray) else [])
    if first.size and first.dtype.kind == "f" and not np.isnan(first).any():
        raise ValueError("texts holds numbers. If they are scores, pass them as scores=.")
    return list(python_objects(one_column(texts, rows_may_be_documents=True)))


def _plain(label: Label) -> Label:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.generic) else label


def _columns(
    scores: Floats, header: list[Label] | None, classes: list[Label] | None, report: Evaluation
) -> list[Label]:
    """Return the label of each column of ``scores``."""
    classes = report.labels if classes is None else classes
    if scores.shape[1:] != (len(classes),):
        raise ValueError(
            f"scores has shape {scores.shape}, but there are {len(classes)} classes. "
            "Pass the labels of its columns, as in classes=model.classes_."
        )
    if unknown := {c for _, given in report.pairs for c in members(given)}.difference(classes):
        raise ValueError(f"{min(unknown, key=str)!r} was predicted, but is not among classes.")
    return header if header is not None and set(header) == set(classes) else classes
