"""Putting columns of Arrow strings together, side by side or end to end."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def joined_texts(columns: Sequence[Any]) -> Any:
    """Several columns as one text, with a space between them. A null is empty."""
    if len(columns) == 1:
        return columns[0]
    texts = [column.cast(pa.large_string()).fill_null("") for column in columns]
    return pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))


def stacked_texts(columns: Iterable[Any]) -> Any:
    """The texts of several columns, one column after another, as one chunked array."""
    arrays = (array for column in columns for array in getattr(column, "chunks", [column]))
    return pa.chunked_array([array.cast(pa.large_string()) for array in arrays], pa.large_string())
