"""Reading labels from any container: one label for each text, or a set of them for each."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from fastbow.analysis.containers import is_missing, label_list
from fastbow.text_model.decision_rule import LONGEST_LABEL

_LABEL_SETS = (list, tuple, set, frozenset, np.ndarray)


class Targets(NamedTuple):
    """``values`` is 1-D or, for multilabel targets, a 0/1 matrix with a column for each name."""

    values: NDArray[Any]
    # The labels of the columns, if they were given as a set for each text or by a table's header.
    names: NDArray[Any] | None = None
    were_lists: bool = False

    @property
    def is_multilabel(self) -> bool:
        return self.values.ndim == 2


def warn_of_mapping(texts: Any) -> None:
    """A mapping from text to label is fair to train on, but one from id to text is a mistake."""
    if isinstance(texts, Mapping):
        advice = "Pass list(X.values()) if those are the texts, or else list(X)."
        warnings.warn(f"X is a mapping, so its keys are read as the texts. {advice}", stacklevel=4)


def label_array(labels: list[Any]) -> NDArray[Any]:
    """Make an array of labels. String enums become their values, which NumPy would garble."""
    kinds = set(map(type, labels))
    if any(issubclass(kind, str) and kind is not str for kind in kinds):
        labels, kinds = list(map(str.__str__, labels)), {str}
    # NumPy would give every string the room of the longest.
    has_long_text = kinds == {str} and max(map(len, labels)) > LONGEST_LABEL
    return np.array(labels, object if has_long_text else None)


def header_of(table: Any) -> list[Any] | None:
    """Return a table's column names, if they can serve as labels."""
    # Arrow's `columns` holds the data, so `column_names` is tried first. The lookup is on the class
    # because a pandas object also has an attribute for each of its labels.
    for attribute in ("column_names", "columns"):
        if hasattr(type(table), attribute):
            names = list(getattr(table, attribute))
            are_labels = len(set(names)) == len(names) and not any(map(_is_label_set, names))
            return label_array(names).tolist() if are_labels else None
    return None


def check_kinds(labels: Iterable[Any]) -> None:
    """Refuse labels that have fractions, or that mix strings and numbers."""
    examples = {}
    for label in labels:
        examples[isinstance(label, str)] = label
        if isinstance(label, float) and not label.is_integer():
            raise ValueError(f"{label!r} is not a class label. Scores cannot stand in for labels.")
    if len(examples) > 1:
        string, number = examples[True], examples[False]
        raise ValueError(f"The labels mix strings and numbers, such as {string!r} and {number!r}.")


def numbered(labels: Any) -> tuple[list[Any], NDArray[np.intp]]:
    """Return the distinct labels in order of appearance, and each label's place among them.

    This hashes the labels, which for strings is several times faster than sorting them.
    """
    places: dict[Any, int] = defaultdict(count().__next__)
    numbers = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
    return list(places), numbers


def _is_label_set(label: Any) -> bool:
    return isinstance(label, _LABEL_SETS)


def is_indicator(rows: list[Any]) -> bool:
    """Whether lists of labels are in fact the rows of a 0/1 matrix."""
    lengths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    return len(lengths) == 1 and min(lengths) > 1 and {v for row in rows for v in row} <= {0, 1}


def refuse_missing(labels: list[Any], name: str = "label") -> None:
    if all(issubclass(kind, str | int) for kind in set(map(type, labels))):
        return
    for row, label in enumerate(labels):
        if is_missing(label) or (_is_label_set(label) and any(map(is_missing, label))):
            raise ValueError(f"The {name} in row {row} is missing. Fill it in, or drop the row.")


def has_label_sets(labels: list[Any]) -> bool:
    kinds = {issubclass(kind, _LABEL_SETS) for kind in set(map(type, labels))}
    if len(kinds) > 1:
        row = next(row for row, label in enumerate(labels) if not _is_label_set(label))
        raise ValueError(f"Some texts have a list of labels, but row {row} has {labels[row]!r}.")
    return kinds == {True}


def read_targets(labels: Any) -> Targets:
    values = label_list(labels)
    if not values:
        raise ValueError("There are no labels.")
    refuse_missing(values)
    if not has_label_sets(values):
        if len({issubclass(kind, str) for kind in set(map(type, values))}) > 1:
            row = next(row for row, label in enumerate(values) if not isinstance(label, str))
            raise ValueError(f"The labels mix strings with {values[row]!r}, in row {row}.")
        return Targets(label_array(values))
    if is_indicator(values):
        header = header_of(labels)
        return Targets(np.array(values, np.int64), None if header is None else np.array(header))
    check_kinds(label for row in values for label in row)
    binarizer = MultiLabelBinarizer(sparse_output=True)
    matrix = binarizer.fit_transform(values).astype(np.int8).toarray()
    if matrix.shape[1] < 2:
        raise ValueError("Multilabel targets need at least two distinct labels.")
    return Targets(matrix, label_array(binarizer.classes_.tolist()), were_lists=True)


def find_classes(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes, in scikit-learn's dtype, and each label's place among them."""
    distinct, numbers = _distinct(labels)
    classes = unique_labels(distinct)
    return classes, np.searchsorted(classes, distinct)[numbers]


def sorted_classes(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Like `find_classes`, with the checks and the dtype of scikit-learn's linear models."""
    is_text = isinstance(labels[0], str)
    if not is_text:
        check_classification_targets(labels)
    distinct, numbers = _distinct(labels)
    if is_text:
        # This warns as it would for the strings, and need not sort them.
        check_classification_targets(numbers)
    classes, places = np.unique(distinct, return_inverse=True)
    return classes, places[numbers]


def class_numbers(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Return each label's place among ``classes``, which must hold them all."""
    distinct, numbers = _distinct(labels)
    places = {label: place for place, label in enumerate(classes.tolist())}
    found = np.array([places.get(label, -1) for label in distinct.tolist()])[numbers]
    if found.min() < 0:
        row = int(found.argmin())
        raise ValueError(
            f"The label {labels[row : row + 1].tolist()[0]!r} in row {row} is not among the "
            f"classes given in the first call to partial_fit: {classes.tolist()}."
        )
    return found


def _distinct(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    if labels.dtype.kind not in "OU":
        return np.unique(labels, return_inverse=True)
    values = labels.tolist()
    distinct, numbers = numbered(values)
    if len({isinstance(label, str) for label in distinct}) > 1:
        row = next(row for row, label in enumerate(values) if not isinstance(label, str))
        raise ValueError(
            f"The label {values[row]!r} in row {row} is missing or not a string, "
            "while other labels are strings."
        )
    return np.array(distinct, dtype=labels.dtype), numbers


def require_two_classes(classes: NDArray[Any]) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"Every label is {classes.tolist()[0]!r}. A classifier needs more than one class."
        )


def require_one_each(documents: int, labels: int) -> None:
    if documents != labels:
        raise ValueError(f"There are {documents:,} texts but {labels:,} labels.")
