"""What fastbow does in place of scikit-learn's pairwise functions and its search for neighbours."""

from fastbow.acceleration.models import twin_of
from fastbow.acceleration.patches import declining
from fastbow.classifiers.neighbors import searches_natively
from fastbow.core.csr import require_sparse
from fastbow.core.types import Csr
from fastbow.errors import NotNativeError
from fastbow.similarity import pairwise as native_pairwise


@declining
def search(
    owner: type, _: str, model: object, X: Csr | None = None, *rest: object, **named: object
) -> object:
    if not searches_natively(model, X):
        raise NotNativeError("the rows are dense, or the metric is not cosine or Euclidean")
    return twin_of(owner, model).kneighbors(X, *rest, **named)


@declining
def compare(
    _: object, name: str, X: Csr, Y: Csr | None = None, *rest: object, **named: object
) -> object:
    require_sparse(X)
    return getattr(native_pairwise, name)(X, Y, *rest, **named)
