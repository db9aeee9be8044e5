"""Saving and loading models."""

from typing import Any

from fastbow.storage import container
from fastbow.storage.container import PathOrFile
from fastbow.storage.decoding import ModelFile


def save(obj: Any, path: PathOrFile) -> None:
    """Write a fitted estimator, index or pipeline as one file that is safe to open.

    ``path`` may also be a file that is open for writing bytes. The same fit gives the same bytes,
    and an old file at the path stays whole until the new one is. A parameter
    that is a Python function or another unknown object raises a ``ValueError``.

    >>> import tempfile, fastbow
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(fastbow.CountVectorizer().fit(["red kite"]), f"{folder}/words.fastbow")
    ...     load(f"{folder}/words.fastbow").vocabulary_
    {'kite': 0, 'red': 1}
    """
    from fastbow.storage.encoding import describe

    container.write(path, *describe(obj))


def load(path: PathOrFile) -> Any:
    """Read what :func:`save` wrote, from a path or an open file. No code from the file is run.

    A file that is cut short, altered, foreign or from a newer fastbow raises a ``ValueError``.

    >>> load(__file__)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ... is not a fastbow model file.
    """
    return ModelFile(path).model()
