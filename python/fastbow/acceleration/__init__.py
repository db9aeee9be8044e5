"""Putting fastbow behind the methods of scikit-learn's and NLTK's own classes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: Those who have asked for acceleration. The libraries are patched for as long as there is one.
holders: list[object] = []


@contextmanager
def collection_paused() -> Iterator[None]:
    """For work that makes many objects and no garbage, which Python would search often."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            # This moves the new objects to the oldest generation unsearched. It would also undo a
            # program's own freeze. Python 3.12 itself freezes a few hundred objects.
            if gc.get_freeze_count() < 1000:
                gc.freeze()
                gc.unfreeze()
            gc.enable()
