"""Turning labels into class numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from fastbow.labels.targets import numbered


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
