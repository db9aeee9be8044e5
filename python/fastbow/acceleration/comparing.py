"""What fastbow does in place of scikit-learn's pairwise functions."""

import inspect
import traceback
from typing import Any

import scipy.sparse as sp

from fastbow.acceleration.patches import declining
from fastbow.core.types import MatrixLike
from fastbow.errors import NotNativeError
from fastbow.similarity.pairwise import compared


@declining
def compare(
    _: object, name: str, /, X: MatrixLike, Y: MatrixLike | None = None, *rest: Any, **named: Any
) -> object:
    is_sparse = sp.issparse(X) and (Y is None or sp.issparse(Y))
    # Neighbours and clusters can turn on the last bit of a distance, which BLAS rounds its own way.
    if not is_sparse and _caller().startswith("sklearn."):
        raise NotNativeError("the rows are dense, and BLAS's rounding may decide a model's ties")
    if is_sparse and not named.get("dense_output", rest[0] if rest else True):
        raise NotNativeError("a sparse result must have SciPy's order of cells")
    if (results := compared(name, X, Y, *rest, **named)) is None:
        raise NotNativeError("the rows are dense, and are short or not mostly zeros")
    return results


def _caller() -> str:
    """The module that called the pairwise function, past the wrappers that are around it."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        module: str = frame.f_globals.get("__name__") or ""
        if not module.startswith(("fastbow.", "sklearn.utils.")):
            return module
    return ""
