"""Several labels for each record, from one cell with separators or from columns of 0 and 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastbow.corpus.cells import as_strings
from fastbow.display import printable

_YES = ("1", "1.0", "1,0", "true", "yes", "y", "x")
_NO = ("0", "0.0", "0,0", "false", "no", "n", "")


def from_separated(labels: Any, separator: str) -> Any:
    """Spaces around a label are dropped, and a blank or null cell has no labels."""
    if pa.types.is_list(labels.type):
        return labels
    lists = pc.split_pattern(as_strings(labels).fill_null(""), separator)
    items = pc.utf8_trim_whitespace(lists.flatten())
    is_filled = np.asarray(pc.not_equal(items, ""))
    owners = np.asarray(pc.list_parent_indices(lists))[is_filled]
    return _lists(items.filter(is_filled), np.bincount(owners, minlength=len(labels)))


def from_indicators(columns: Sequence[Any], classes: Sequence[str], faults: dict[int, str]) -> Any:
    """A cell that says neither yes nor no is added to ``faults``."""
    flags = []
    for column, name in zip(columns, classes, strict=False):
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(as_strings(column).fill_null("")))
        is_yes, is_no = (np.asarray(pc.is_in(cells, pa.array(w, cells.type))) for w in (_YES, _NO))
        for row in np.flatnonzero(~is_yes & ~is_no).tolist():
            cell = printable(cells[row].as_py(), 30)
            faults.setdefault(row, f"has '{cell}' for the label {name!r}, which is not 0 or 1")
        flags.append(is_yes)
    table = np.column_stack(flags)
    return _lists(pa.array(classes).take(table.nonzero()[1]), table.sum(axis=1))


def _lists(items: Any, lengths: NDArray[Any]) -> Any:
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, items.cast(pa.string()))
