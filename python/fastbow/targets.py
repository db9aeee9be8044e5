"""Reading labels as users hold them: one for each text, or a set for each."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.preprocessing import MultiLabelBinarizer

from fastbow.engine.containers import is_missing, python_objects


class Targets(NamedTuple):
    """``values`` is 1-D or, for multilabel targets, a 0/1 matrix with a column for each name."""

    values: NDArray[Any]
    # The labels of the columns, if they were given as a set for each text.
    names: NDArray[Any] | None = None

    @property
    def is_multilabel(self) -> bool:
        return self.values.ndim == 2


def label_list(labels: Any) -> list[Any]:
    """Each text's label, or its labels as a list, as plain Python values."""
    if labels is None or isinstance(labels, str | bytes):
        raise ValueError(f"Expected a label for each text, not {labels!r}.")
    if sp.issparse(labels):
        labels = labels.toarray()
    if len(getattr(labels, "shape", ())) == 2:
        table = np.asarray(labels)
        return (table[:, 0] if table.shape[1] == 1 else table).tolist()
    for method in ("tolist", "to_list"):
        if hasattr(labels, method):
            return getattr(labels, method)()
    return list(python_objects(labels))


def numbered(labels: Any) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct labels as they come, and each label's place among them.

    Strings are hashed several times faster than they are sorted.
    """
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    return list(places), np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))


def is_label_set(label: Any) -> bool:
    return isinstance(label, list | tuple | set | frozenset | np.ndarray)


def is_indicator(rows: list[Any]) -> bool:
    """Whether lists of labels are in fact the rows of a 0/1 matrix."""
    lengths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    return len(lengths) == 1 and min(lengths) > 1 and {v for row in rows for v in row} <= {0, 1}


def refuse_missing(labels: list[Any], name: str = "label") -> None:
    if not all(issubclass(kind, str | int) for kind in set(map(type, labels))):
        for row, label in enumerate(labels):
            if is_missing(label) or (is_label_set(label) and any(map(is_missing, label))):
                raise ValueError(
                    f"The {name} in row {row} is missing. Fill it in, or drop the row."
                )


def has_label_sets(labels: list[Any]) -> bool:
    kinds = {
        issubclass(kind, list | tuple | set | frozenset | np.ndarray)
        for kind in set(map(type, labels))
    }
    if len(kinds) > 1:
        row = next(row for row, label in enumerate(labels) if not is_label_set(label))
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
        return Targets(np.array(values))
    if is_indicator(values):
        return Targets(np.array(values, dtype=np.int64))
    binarizer = MultiLabelBinarizer()
    matrix = binarizer.fit_transform(values)
    if matrix.shape[1] < 2:
        raise ValueError("Multilabel targets need at least two distinct labels.")
    return Targets(matrix, np.array(binarizer.classes_.tolist()))
