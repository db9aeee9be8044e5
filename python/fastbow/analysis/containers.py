"""Reading documents and labels from NumPy, pandas, polars and Arrow, importing only NumPy."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.core import native
from fastbow.core.csr import is_sparse_matrix
from fastbow.core.types import Documents

_SLICE_SIZE = 4096


def _is_instance(value: object, module: str, *classes: str) -> bool:
    # If a library has not been imported, nothing can be an instance of its classes.
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, c) for c in classes))


def is_missing(document: object) -> bool:
    if isinstance(document, float | np.floating):
        return bool(document != document)
    pandas = sys.modules.get("pandas")
    return document is None or (
        pandas is not None and (document is pandas.NA or document is pandas.NaT)
    )


def refuse_string(documents: object) -> None:
    if isinstance(documents, str | bytes):
        raise ValueError(
            "Iterable over raw text documents expected, string object received. "
            "Put a single document in a list."
        )


def one_column(documents: Any, *, rows_may_be_documents: bool) -> Any:
    """The documents themselves, or the only column of a table of them."""
    refuse_string(documents)
    if _is_instance(documents, "pandas", "DataFrame"):
        _require_one(list(documents.columns))
        return documents.iloc[:, 0]
    if _is_instance(documents, "polars", "DataFrame"):
        _require_one(documents.columns)
        return documents.to_series()
    if _is_instance(documents, "pyarrow", "Table", "RecordBatch"):
        _require_one(documents.column_names)
        return documents.column(0)
    if isinstance(documents, np.ndarray) and documents.ndim == 2 and not rows_may_be_documents:
        _require_one(list(range(documents.shape[1])))
        return documents[:, 0]
    return documents


def _require_one(columns: list[Hashable]) -> None:
    if len(columns) != 1:
        listed = ", ".join(map(repr, columns[:20])) + (", ..." if len(columns) > 20 else "")
        raise ValueError(
            f"Expected one column of documents, but got a table with {len(columns)} columns: "
            f"{listed}. Pass the column that holds the text. A TextClassifier or a "
            "SimilarityIndex can read several, if you name them in text_columns."
        )


def arrow_streams(column: Any) -> Iterable[object] | None:
    """Export a column of Arrow strings as Arrow C stream capsules. Any other column gives None."""
    if hasattr(type(column), "__arrow_columns__"):
        # A corpus offers its texts in this way, one batch at a time.
        return map(_arrow_stream, column.__arrow_columns__())
    capsule = _arrow_stream(column)
    return None if capsule is None else [capsule]


def _arrow_stream(column: Any) -> object | None:
    if _is_instance(column, "pandas", "Series", "Index"):
        column = column.array
    if _is_instance(column, "pandas.arrays", "ArrowExtensionArray"):
        column = column.__arrow_array__()
    if _is_instance(column, "pyarrow", "Array"):
        column = sys.modules["pyarrow"].chunked_array([column])
    if _is_instance(column, "polars", "Series"):
        if str(column.dtype) == "Object":
            return None
        if str(column.dtype).startswith(("Categorical", "Enum")):
            # Older releases of polars cannot stream these.
            column = column.cast(str)
    if not hasattr(type(column), "__arrow_c_stream__"):
        return None
    try:
        capsule = column.__arrow_c_stream__(None)
    except (ValueError, TypeError):
        # The column holds Python objects that Arrow cannot convert, so they are read as they are.
        if not isinstance(column, Iterable):
            raise
        return None
    return capsule if native.arrow_holds_text(capsule) else None


def python_objects(column: Any) -> Documents:
    """The column's items as plain Python values, made a slice at a time."""
    if _is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        starts = range(0, len(column), _SLICE_SIZE)
        return chain.from_iterable(column.slice(at, _SLICE_SIZE).to_pylist() for at in starts)
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "SUT":
        starts = range(0, len(column), _SLICE_SIZE)
        return chain.from_iterable(column[at : at + _SLICE_SIZE].tolist() for at in starts)
    return column


def plain_column(documents: Any, *, is_plain_text: bool) -> Any:
    """What a loop over the documents would meet: a list where that is quick, or else an iterator.

    If the core alone reads them, as ``is_plain_text`` says, Arrow strings stay as they are.
    """
    if type(documents) in (list, tuple):
        return list(documents)
    if type(documents) is getattr(sys.modules.get("pandas"), "Series", None):
        is_arrow = _is_instance(documents.array, "pandas.arrays", "ArrowExtensionArray")
        if is_arrow and documents.dtype.type is str and is_plain_text:
            return documents
        if documents.dtype.type in (str, np.object_):
            return documents.to_numpy(object).tolist()
    # A user's function could tell NumPy's strings from the plain ones that `tolist` makes.
    kinds = "OU" if is_plain_text else "O"
    if type(documents) is np.ndarray and documents.ndim == 1 and documents.dtype.kind in kinds:
        return documents.tolist()
    return iter(documents)


def require_ordered(values: object, name: str, *, allows_set: bool = False) -> None:
    """Refuse a mapping, which would give its keys, or a set, whose order is arbitrary."""
    if isinstance(values, Mapping):
        advice = f"Pass list({name}.values()), or list({name}) for its keys."
        if isinstance(first := next(iter(values), None), str) and isinstance(values[first], list):
            advice += f" If it is a table, pass one column, such as {name}[{first!r:.40}]."
    elif isinstance(values, set | frozenset) and not allows_set:
        advice = f"A set has no order, so pass a list, such as sorted({name})."
    else:
        return
    raise ValueError(f"{name} must be a sequence, not a {type(values).__name__}. {advice}")


def label_list(labels: Any, name: str = "labels") -> list[Any]:
    """Return each text's label, or its labels as a list, as plain Python values."""
    if labels is None or isinstance(labels, str | bytes):
        raise ValueError(f"Expected a label for each text, not {labels!r}.")
    require_ordered(labels, name)
    if is_sparse_matrix(labels):
        labels = labels.toarray()
    if len(getattr(labels, "shape", ())) == 2:
        table = np.asarray(labels)
        if table.shape[1] > 1 and table.dtype.kind in "iuf" and not np.isin(table, (0, 1)).all():
            row = np.isin(table, (0, 1)).all(axis=1).argmin()
            raise ValueError(
                f"A matrix of labels may hold only 0 and 1, but row {row} is {table[row]}."
            )
        return (table[:, 0] if table.shape[1] == 1 else table).tolist()
    convert = getattr(labels, "tolist", None) or getattr(labels, "to_list", None)
    return convert() if convert else list(python_objects(labels))


def numbered(labels: Any, name: str = "labels") -> tuple[list[Any], NDArray[np.intp]]:
    """Return the distinct labels in order of appearance, and each label's place among them.

    This hashes the labels, which is several times faster than sorting them.
    """
    if is_plain_array(labels, "biuU") and labels.ndim == 1:
        cells = np.ascontiguousarray(labels)
        firsts, numbers = native.number_cells(cells.view(np.uint8), cells.itemsize)
        return cells[firsts].tolist(), numbers
    if type(labels) is not list and (stream := _arrow_stream(labels)) is not None:
        return native.number_texts(stream)
    return native.number_objects(labels if type(labels) is list else label_list(labels, name))


def is_plain_array(labels: object, kinds: str) -> bool:
    """Whether the labels are NumPy's cells, with no mask, of one of these kinds of dtype."""
    dtype = getattr(labels, "dtype", None)
    is_dense = type(labels).__name__ in ("ndarray", "Series")
    return is_dense and isinstance(dtype, np.dtype) and dtype.kind in kinds
