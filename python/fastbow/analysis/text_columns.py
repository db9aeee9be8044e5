"""The ``text_columns`` parameter, with which an estimator takes a table in place of texts."""

from collections.abc import Mapping
from typing import Any

from fastbow.analysis.containers import is_missing, python_objects
from fastbow.core.types import Documents
from fastbow.errors import Parameter, ParameterError


def refuse_weights(columns: object) -> None:
    if isinstance(columns, Mapping):
        cause = " takes no weights, as its columns are read as one text. Pass "
        name = "text_columns"
        raise ParameterError(Parameter(name), cause, Parameter(name, list(columns)), ".")


def texts_of_table(data: Any, columns: object) -> Any:
    """A table's ``columns``, joined into one text for each row. Anything else stays as it is."""
    refuse_weights(columns)
    if columns is None or not (hasattr(data, "keys") or hasattr(data, "columns")):
        return data
    # pyarrow takes a while to import, and most callers never get here.
    from fastbow.analysis.frames import as_frame, listed_names

    names, is_table = listed_names(columns), hasattr(data, "columns")
    # A pandas Series of texts has keys too, which are usually numbers.
    keys = [] if is_table else [name for name in names if isinstance(name, str) and name in data]
    if any(isinstance(data[key], str) for key in keys) and keys == names:
        raise ValueError(
            "Expected a table, but got one row. Pass pandas.DataFrame([row]), or a dict of lists."
        )
    if not (is_table or isinstance(data, Mapping)):
        return data
    frame = as_frame(data, "The table")
    # A lone column can only be the text, whatever its name.
    return frame.texts(None if len(frame.names) == len(names) == 1 else names)


def text_of_row(row: Any, columns: object) -> Any:
    """Does for one row, such as a dict, what `texts_of_table` does for a table."""
    if columns is not None and hasattr(row, "columns"):
        if len(texts := texts_of_table(row, columns)) != 1:
            raise ValueError(f"Expected one row, but the table has {len(texts):,}.")
        return texts[0].as_py()
    if columns is None or not hasattr(row, "keys"):
        return row
    cells = {name: [None if is_missing(row[name]) else row[name]] for name in list(row.keys())}
    return texts_of_table(cells, columns)[0].as_py()


def readable_by(model: object, texts: Documents) -> Documents:
    """Arrow strings in a form that ``model`` takes. Only fastbow's own vectorizers read Arrow."""
    reader = getattr(model, "vectorizer_", getattr(model, "vectorizer", model))
    is_ours = reader is None or hasattr(reader, "analysis_path")
    return texts if is_ours else list(python_objects(texts))


def texts_for(model: Any, data: Documents) -> Documents:
    """What to give the vectorizer of a model that has ``text_columns``."""
    if model.text_columns is None or (texts := texts_of_table(data, model.text_columns)) is data:
        return data
    return readable_by(model, texts)
