"""Reading labels from any container: one label for each text, or a set of them for each."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from fastbow.analysis.containers import is_missing, label_list, numbered
from fastbow.core.types import Array, Flags, Label, LabelsLike
from fastbow.text_model.decision_rule import LONGEST_LABEL

_LABEL_SETS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class Targets:
    """``values`` is 1-D or, for multilabel targets, a 0/1 matrix with a column for each name."""

    values: Array
    # The labels of the columns, if they were given as a set for each text or by a table's header.
    names: Array | None = None
    were_lists: bool = False

    @property
    def is_multilabel(self) -> bool:
        return self.values.ndim == 2


def label_array(labels: Sequence[Any]) -> Array:
    """Make an array of labels. String enums become their values, which NumPy would garble."""
    kinds = set(map(type, labels))
    if any(issubclass(kind, str) and kind is not str for kind in kinds):
        labels, kinds = list(map(str.__str__, labels)), {str}
    # NumPy would give every string the room of the longest.
    has_long_text = kinds == {str} and max(map(len, labels)) > LONGEST_LABEL
    return np.array(labels, object if has_long_text else None)


def header_of(table: object) -> list[Label] | None:
    """Return a table's column names, if they can serve as labels."""
    # Arrow's `columns` holds the data, so `column_names` is tried first. The lookup is on the class
    # because a pandas object also has an attribute for each of its labels.
    for attribute in ("column_names", "columns"):
        if hasattr(type(table), attribute):
            names = list(getattr(table, attribute))
            are_labels = len(set(names)) == len(names) and tuple not in map(type, names)
            return label_array(names).tolist() if are_labels else None
    return None


def check_kinds(labels: Iterable[object]) -> None:
    """Refuse labels that have fractions, or that mix strings and numbers."""
    examples = {}
    for label in labels:
        examples[isinstance(label, str)] = label
        if isinstance(label, float) and not label.is_integer():
            raise ValueError(f"{label!r} is not a class label. Scores cannot stand in for labels.")
    if len(examples) > 1:
        string, number = examples[True], examples[False]
        raise ValueError(f"The labels mix strings and numbers, such as {string!r} and {number!r}.")


def places_among(classes: Sequence[Label], labels: Iterable[Label]) -> NDArray[np.intp]:
    """Return each label's place among the classes, or -1 if it is not there."""
    places = {label: place for place, label in enumerate(classes)}
    return np.array([places.get(label, -1) for label in labels], np.intp)


def flat_positions(label_sets: Iterable[Iterable[Label]], classes: Sequence[Label]) -> Array:
    """Find the ones of the table that has a row for each set and a column for each class."""
    places, width = {label: place for place, label in enumerate(classes)}, len(classes)
    rows = enumerate(label_sets)
    return np.array([at * width + places[c] for at, own in rows for c in own if c in places], int)


def label_flags(label_sets: Sequence[Iterable[Label]], classes: Sequence[Label]) -> Flags:
    """Say whether each set has each class."""
    flags = np.zeros((len(label_sets), len(classes)), bool)
    flags.put(flat_positions(label_sets, classes), True)
    return flags


def _is_indicator(rows: list[Any]) -> bool:
    """Whether lists of labels are in fact the rows of a 0/1 matrix."""
    lengths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    return len(lengths) == 1 and min(lengths) > 1 and {v for row in rows for v in row} <= {0, 1}


def _refuse_missing(labels: list[object] | Array, name: str = "label") -> None:
    if all(issubclass(kind, str | int) for kind in set(map(type, labels))):
        return
    for row, label in enumerate(labels):
        if is_missing(label) or (isinstance(label, _LABEL_SETS) and any(map(is_missing, label))):
            raise ValueError(f"The {name} in row {row} is missing. Fill it in, or drop the row.")


def _refuse_mixed(distinct: list[object], labels: list[object] | Array) -> None:
    if len({issubclass(kind, str) for kind in set(map(type, distinct))}) > 1:
        _refuse_missing(labels)
        row = next(row for row, label in enumerate(labels) if not isinstance(label, str))
        raise ValueError(f"The labels mix strings with {labels[row]!r}, in row {row}.")


def _has_label_sets(labels: list[object]) -> bool:
    kinds = {issubclass(kind, _LABEL_SETS) for kind in set(map(type, labels))}
    if len(kinds) > 1:
        row = next(row for row, label in enumerate(labels) if not isinstance(label, _LABEL_SETS))
        raise ValueError(f"Some texts have a list of labels, but row {row} has {labels[row]!r}.")
    return kinds == {True}


def read_targets(labels: LabelsLike) -> Targets:
    values = label_list(labels)
    if not values:
        raise ValueError("There are no labels.")
    _refuse_missing(values)
    if not _has_label_sets(values):
        _refuse_mixed(values, values)
        return Targets(label_array(values))
    if _is_indicator(values):
        header = header_of(labels)
        return Targets(np.array(values, np.int64), None if header is None else np.array(header))
    check_kinds(label for row in values for label in row)
    binarizer = MultiLabelBinarizer(sparse_output=True)
    matrix = binarizer.fit_transform(values).astype(np.int8).toarray()
    if matrix.shape[1] < 2:
        raise ValueError("Multilabel targets need at least two distinct labels.")
    return Targets(matrix, label_array(binarizer.classes_.tolist()), were_lists=True)


def find_classes(labels: Array) -> tuple[Array, NDArray[np.intp]]:
    """Return the sorted classes, in scikit-learn's dtype, and each label's place among them."""
    distinct, numbers = _distinct(labels)
    classes = unique_labels(distinct)
    return classes, np.searchsorted(classes, distinct)[numbers]


def sorted_classes(labels: Array) -> tuple[Array, NDArray[np.intp]]:
    """Like `find_classes`, with the checks and the dtype of scikit-learn's linear models."""
    distinct, numbers = _distinct(labels)
    if not (are_strings := isinstance(labels[0], str)) and labels.dtype.kind not in "biu":
        check_classification_targets(labels)
    elif 2 * len(distinct) >= len(labels):
        # Such labels can only draw the warning that most rows have a class of their own.
        check_classification_targets(numbers if are_strings else labels)
    classes, places = np.unique(distinct, return_inverse=True)
    return classes, places[numbers]


def class_numbers(labels: Array, classes: Array) -> NDArray[np.intp]:
    """Return each label's place among ``classes``, which must hold them all."""
    distinct, numbers = _distinct(labels)
    found = places_among(classes.tolist(), distinct.tolist())[numbers]
    if found.min() < 0:
        row = int(found.argmin())
        raise ValueError(
            f"The label {labels[row : row + 1].tolist()[0]!r} in row {row} is not among the "
            f"classes given in the first call to partial_fit: {classes.tolist()}."
        )
    return found


def _distinct(labels: Array) -> tuple[Array, NDArray[np.intp]]:
    if labels.dtype.kind not in "biuOU":
        return np.unique(labels, return_inverse=True)
    distinct, numbers = numbered(labels)
    _refuse_mixed(distinct, labels)
    return np.array(distinct, dtype=labels.dtype), numbers


def require_two_classes(classes: Array) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"Every label is {classes.tolist()[0]!r}. A classifier needs more than one class."
        )


def require_one_each(documents: int, labels: int) -> None:
    if documents != labels:
        raise ValueError(f"There are {documents:,} texts but {labels:,} labels.")


@dataclass(frozen=True)
class Answers:
    """The truth and the predictions, as places among their distinct values."""

    #: Each is a label, a sorted tuple of labels, or None for an abstention.
    distinct: list[Any]
    true: NDArray[np.intp]
    given: NDArray[np.intp]
    #: If either side was a 0/1 matrix, the labels of its columns.
    columns: list[Label] | None


def read_answers(
    y_true: LabelsLike, y_pred: LabelsLike, classes: list[Label] | None, abstain_label: Label
) -> Answers:
    (truth, true), (prediction, given) = _shortened(y_true, "y_true"), _shortened(y_pred, "y_pred")
    if not truth:
        raise ValueError("There is nothing to evaluate: y_true is empty.")
    if len(true) != len(given):
        raise ValueError(f"y_true has {len(true):,} rows, but y_pred has {len(given):,}.")
    if any(map(is_missing, truth)) or isinstance(truth[0], _LABEL_SETS):
        _refuse_missing(list(map(truth.__getitem__, true.tolist())), "true label")
    if (is_multilabel := _has_label_sets(truth)) != _has_label_sets(prediction):
        raise ValueError("y_true and y_pred must both be multilabel, or neither.")
    if is_multilabel:
        truth, prediction, columns = _as_tuples(y_true, y_pred, truth, prediction, classes)
    else:
        prediction = [None if is_missing(p) or p == abstain_label else p for p in prediction]
        check_kinds({*truth, *prediction} - {None})
        columns = None
    distinct, places = numbered(truth + prediction)
    return Answers(distinct, places[true], places[len(truth) :][given], columns)


def _shortened(labels: LabelsLike, name: str) -> tuple[list[Any], NDArray[np.intp]]:
    """Number single labels, so that only the distinct ones are checked. Sets keep a row each."""
    labels = list(labels) if isinstance(labels, Iterator) else labels
    with suppress(TypeError):
        distinct, numbers = numbered(labels, name)
        if not any(isinstance(label, _LABEL_SETS) for label in distinct):
            return distinct, numbers
    return (rows := label_list(labels, name)), np.arange(len(rows))


def _as_tuples(
    y_true: LabelsLike,
    y_pred: LabelsLike,
    truth: list[Any],
    prediction: list[Any],
    classes: list[Label] | None,
) -> tuple[list[Any], list[Any], list[Label] | None]:
    """Sort each text's labels into a tuple. Also return `Answers.columns`."""
    sides, columns = [truth, prediction], None
    look_like_rows = list(map(_is_indicator, sides))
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


def _are_positions(names: list[Label]) -> bool:
    """Whether the names are just 0, 1, 2 and so on, as for a table that has no header."""
    return names == list(range(len(names)))


def _in_header_order(
    header: list[Label] | None, columns: list[Label], names: list[Label] | None
) -> list[Label]:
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
    y_true: LabelsLike,
    y_pred: LabelsLike,
    classes: Array,
    abstain_label: Label,
    weights: Any,
) -> float:
    """Compute the accuracy for a classifier's ``score``. An abstention counts as wrong."""
    answers = read_answers(y_true, y_pred, classes.tolist(), abstain_label)
    return float(np.average(answers.true == answers.given, weights=weights))


def class_codes(labels: LabelsLike, classes: list[Label], *, is_multilabel: bool) -> Array:
    """Each text's class number, or -1 for another label. If multilabel, a row of flags for each."""
    given = label_list(labels)
    if given and _has_label_sets(given) != is_multilabel:
        each = "a list of labels" if is_multilabel else "one label"
        raise ValueError(f"The model gives {each} for each text, so these labels must too.")
    # The labels are read as they would be beside predictions, here of nothing.
    nothing: list[object] = [set() if is_multilabel else None] * len(given)
    is_table = len(getattr(labels, "shape", ())) == 2
    answers = read_answers(labels if is_table else given, nothing, classes, None)
    truth = answers.distinct
    codes: Array = label_flags(truth, classes) if is_multilabel else places_among(classes, truth)
    codes = codes[answers.true]
    if not (codes.any() if is_multilabel else codes.max() >= 0):
        raise ValueError(
            f"None of the labels of the held-out texts is a class, such as {classes[0]!r}."
        )
    return codes
