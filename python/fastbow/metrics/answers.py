"""Reading true labels and predictions into a form that can be compared row by row."""

from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.containers import is_missing, label_list
from fastbow.sklearn_compat import labels as targets
from fastbow.sklearn_compat.labels import check_kinds, has_label_sets, header_of


def read_answers(
    y_true: Any, y_pred: Any, classes: list[Any] | None, abstain_label: Any
) -> tuple[list[Any], list[Any], list[Any] | None]:
    """Return the truth, the predictions and, if either was a 0/1 matrix, its columns' labels.

    A multilabel text's labels become a sorted tuple, and an abstention becomes None.
    """
    truth, prediction = label_list(y_true, "y_true"), label_list(y_pred, "y_pred")
    if not truth:
        raise ValueError("There is nothing to evaluate: y_true is empty.")
    if len(truth) != len(prediction):
        raise ValueError(f"y_true has {len(truth):,} rows, but y_pred has {len(prediction):,}.")
    targets.refuse_missing(truth, "true label")
    if has_label_sets(truth) != has_label_sets(prediction):
        raise ValueError("y_true and y_pred must both be multilabel, or neither.")
    if not has_label_sets(truth):
        if abstentions := {p for p in set(prediction) if is_missing(p) or p == abstain_label}:
            prediction = [None if label in abstentions else label for label in prediction]
        check_kinds({*truth, *prediction} - {None})
        return truth, prediction, None

    sides, columns = [truth, prediction], None
    look_like_rows = list(map(targets.is_indicator, sides))
    # Scores come with the predictions, so their header takes precedence over the truth's.
    orders = (classes, header_of(y_pred), header_of(y_true))
    names = next((order for order in orders if order and not _are_positions(order)), None)
    for at, (given, rows) in enumerate(zip((y_true, y_pred), sides, strict=True)):
        # A list such as [0, 1] could be two labels. It is read as a row of a 0/1 matrix only if it
        # is as long as `classes` or, without those, if the other side looks like a matrix too.
        fits = all(look_like_rows) if classes is None else len(rows[0]) == len(classes)
        if look_like_rows[at] and (fits or len(getattr(given, "shape", ())) == 2):
            columns = columns or classes or names or list(range(len(rows[0])))
            if len(rows[0]) != len(columns):
                raise ValueError(
                    f"A matrix has {len(rows[0])} columns, but there are {len(columns)} classes."
                )
            own = _in_header_order(header_of(given), columns, names)
            rows = [list(compress(own, row)) for row in rows]
        sides[at] = [set(row.tolist() if isinstance(row, np.ndarray) else row) for row in rows]
    check_kinds(set().union(*sides[0], *sides[1]))
    truth, prediction = ([tuple(sorted(row)) for row in rows] for rows in sides)
    return truth, prediction, columns


def _are_positions(names: list[Any]) -> bool:
    """Whether the names are just 0, 1, 2 and so on, as for a table that has no header."""
    return names == list(range(len(names)))


def _in_header_order(
    header: list[Any] | None, columns: list[Any], names: list[Any] | None
) -> list[Any]:
    """Put ``columns`` in the order of a table's header, which may call them by ``names``."""
    if header is None:
        return columns
    for order in (columns, names or []):
        if set(header) == set(order):
            return list(map(dict(zip(order, columns, strict=True)).__getitem__, header))
    if not _are_positions(header):
        raise ValueError(f"A table has the columns {header}, but the labels are {names}.")
    return columns


def share_right(
    y_true: Any, y_pred: Any, classes: NDArray[Any], abstain_label: Any, weights: Any
) -> float:
    """Compute the accuracy for a classifier's ``score``. An abstention counts as wrong."""
    truth, prediction, _ = read_answers(y_true, y_pred, classes.tolist(), abstain_label)
    is_right = [a == b for a, b in zip(truth, prediction, strict=True)]
    return float(np.average(is_right, weights=weights))


def class_codes(labels: Any, classes: list[Any], *, is_multilabel: bool) -> NDArray[Any]:
    """Each text's class number, or -1 for another label. If multilabel, a row of flags for each."""
    given = label_list(labels)
    if given and has_label_sets(given) != is_multilabel:
        each = "a list of labels" if is_multilabel else "one label"
        raise ValueError(f"The model gives {each} for each text, so these labels must too.")
    # The labels are read as they would be beside predictions, here of nothing.
    nothing: list[Any] = [set() if is_multilabel else None] * len(given)
    is_table = len(getattr(labels, "shape", ())) == 2
    truth = read_answers(labels if is_table else given, nothing, classes, None)[0]
    places = {label: place for place, label in enumerate(classes)}
    if is_multilabel:
        codes = np.zeros((len(truth), len(classes)), bool)
        for row, own in zip(codes, truth, strict=True):
            row[[places[label] for label in own if label in places]] = True
    else:
        codes = np.array([places.get(label, -1) for label in truth])
    if not (codes.any() if is_multilabel else codes.max() >= 0):
        raise ValueError(f"None of the labels is among the model's, such as {classes[0]!r}.")
    return codes
