"""Saving and loading models."""

from typing import Any

from fastbow.storage import container
from fastbow.storage.atomic import StrPath
from fastbow.storage.decoding import ModelFile


def save(obj: Any, path: StrPath) -> None:
    """Write a fitted estimator, index or pipeline as one file that is safe to open.

    The same fit gives the same bytes, and the old file stays whole until the new one is. A
    parameter that is a Python function or another unknown object raises a ``ValueError``.

    >>> import tempfile, fastbow
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(fastbow.CountVectorizer().fit(["red kite"]), f"{folder}/words.fastbow")
    ...     load(f"{folder}/words.fastbow").vocabulary_
    {'kite': 0, 'red': 1}
    """
    from fastbow.storage.encoding import describe

    container.write(path, *describe(obj))


def load(path: StrPath) -> Any:
    """Read what :func:`save` wrote. No code from the file is run.

    A file that is cut short, altered, foreign or from a newer fastbow raises a ``ValueError``.

    >>> load(__file__)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ... is not a fastbow model file.
    """
    return ModelFile(path).model()
