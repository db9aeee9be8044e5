"""Turning Arrow columns of any type into text or lists of labels, keeping values as written."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastbow.display import printable
from fastbow.errors import Message

#: A column of JSON or of a workbook, in which each cell has a kind of its own.
MIXED = pa.struct([("text", pa.large_string()), ("kind", pa.string())])

_SURROGATE = re.compile("[\ud800-\udfff]")
_YES = ("1", "1.0", "1,0", "true", "yes", "y", "x")
_NO = ("0", "0.0", "0,0", "false", "no", "n", "")
_quoted = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True, slots=True)
class Cell:
    """A value as it was typed, and what kind of value it is."""

    text: str
    #: "text", "number", "date", "boolean", "error", or "json" for a list or an object.
    kind: str = "text"


def well_formed(text: str) -> str:
    """UTF-8 cannot hold a lone surrogate, which is what is left of an emoji cut in half."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def cell_of(value: object) -> Cell | None:
    """The cell for a Python value. NaN is null."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool):
        return Cell(str(value).lower(), "boolean")
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return Cell(str(value), "number")
    if isinstance(value, dict):
        pairs = (f"{_quoted(well_formed(str(k)))}: {as_json(cell_of(v))}" for k, v in value.items())
        return Cell(f"{{{', '.join(pairs)}}}", "json")
    if isinstance(value, list | tuple):
        return Cell(f"[{', '.join(as_json(cell_of(item)) for item in value)}]", "json")
    return Cell(value.hex() if isinstance(value, bytes) else well_formed(str(value)))


def as_json(cell: Cell | None) -> str:
    if cell is None:
        return "null"
    if cell.kind == "boolean":
        return cell.text.lower()
    return _quoted(cell.text) if cell.kind in ("text", "date", "error") else cell.text


def cells_of(column: pa.Array) -> list[Cell | None]:
    types, kind = pa.types, column.type
    if kind == MIXED:
        return [value and Cell(**value) for value in column.to_pylist()]
    if types.is_temporal(kind) or types.is_decimal(kind):
        is_date = types.is_date(kind) or (types.is_timestamp(kind) and kind.tz is None)
        name = "date" if is_date else "number" if types.is_decimal(kind) else "text"
        return [text and Cell(text, name) for text in as_strings(column).to_pylist()]
    return list(map(cell_of, column.to_pylist()))


def as_strings(column: pa.Array) -> pa.Array:
    """A list of labels is joined by bars, bytes that are not UTF-8 are hex, and NaN is null."""
    types, kind = pa.types, column.type
    if kind == MIXED:
        return pc.struct_field(column, "text")
    if types.is_floating(kind):
        column = pc.if_else(pc.is_nan(column), None, column)
    if types.is_timestamp(kind) or types.is_date(kind):
        # Arrow writes a notice in place of a time that it cannot spell, such as SQL's infinity.
        if pc.any(pc.starts_with(times := column.cast(pa.large_string()), "<")).as_py():
            raise ValueError("A date is too far off to be written as text. Write .parquet.")
        return pc.replace_substring_regex(times, r"\.0+(\D|$)", r"\1")
    is_label_list = types.is_list(kind) and not types.is_nested(kind.value_type)
    try:
        if is_label_list and not pc.list_flatten(column).null_count:
            column = pc.binary_join(column.cast(pa.list_(pa.string())), "|")
        if not (isinstance(kind, pa.BaseExtensionType) or types.is_duration(kind)):
            return column.cast(pa.large_string())
    except pa.ArrowException:
        pass
    cells = map(cell_of, column.to_pylist())
    return pa.array([cell and cell.text for cell in cells], pa.large_string())


def plain_column(column: pa.Array) -> pa.Array:
    """A whole `MIXED` column as numbers or booleans if it has nothing else, and else as text."""
    if column.type != MIXED:
        return column
    kinds, texts = pc.struct_field(column, "kind").drop_null().unique(), as_strings(column)
    choices = {"number": [pa.int64(), pa.float64()], "boolean": [pa.bool_()]}
    for kind in choices.get(kinds[0].as_py(), ()) if len(kinds) == 1 else ():
        try:
            values = texts.cast(kind)
        except pa.ArrowInvalid:
            continue
        if kind != pa.float64() or as_strings(values).equals(texts):
            return values
    return texts


def from_separated(labels: pa.Array, separator: str) -> pa.Array:
    """Spaces around a label are dropped, and a blank or null cell has no labels."""
    if pa.types.is_list(labels.type):
        return labels
    lists = pc.split_pattern(as_strings(labels).fill_null(""), separator)
    items = pc.utf8_trim_whitespace(lists.flatten())
    is_filled = np.asarray(pc.not_equal(items, ""))
    owners = np.asarray(pc.list_parent_indices(lists))[is_filled]
    return _lists(items.filter(is_filled), np.bincount(owners, minlength=len(labels)))


def from_indicators(
    columns: Sequence[pa.Array], classes: Sequence[str], faults: dict[int, Message]
) -> pa.Array:
    """A cell that says neither yes nor no is added to ``faults``."""
    flags = []
    for column, name in zip(columns, classes, strict=False):
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(as_strings(column).fill_null("")))
        is_yes, is_no = (np.asarray(pc.is_in(cells, pa.array(w, cells.type))) for w in (_YES, _NO))
        for row in np.flatnonzero(~is_yes & ~is_no).tolist():
            cell = printable(cells[row].as_py(), 30)
            faults.setdefault(row, (f"has '{cell}' for the label {name!r}, which is not 0 or 1",))
        flags.append(is_yes)
    table = np.column_stack(flags)
    return _lists(pa.array(classes).take(table.nonzero()[1]), table.sum(axis=1))


def _lists(items: pa.Array, lengths: NDArray[np.intp]) -> pa.Array:
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, items.cast(pa.string()))
