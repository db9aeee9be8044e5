"""Errors in writing temporary files, whose folder the user may never have chosen."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def naming_the_folder(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Name another folder for temporary files with --temp-dir, temp_dir= or TMPDIR"
        raise OSError(error.errno, f"{error.strerror}. {advice}", folder) from error
