"""What fastbow does in place of ``TruncatedSVD``'s methods, and of the SVD that starts ``NMF``."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbow.acceleration.models import require_stock_steps
from fastbow.acceleration.patches import declining
from fastbow.core.csr import NOT_SPARSE
from fastbow.core.linear import product
from fastbow.core.solvers import Svd, randomized_svd
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import shallow_copy

#: The most that rounding may be able to move a component, for each type of float.
_TOLERANCES = {np.dtype(np.float64): 1e-7, np.dtype(np.float32): 1e-2}
#: NMF scales each vector by the root of its singular value, and then cuts it off at 1e-6.
_LARGEST_FOR_NMF = 1e10


def _require_sparse(X: Csr) -> None:
    if not sp.issparse(X):
        raise NotNativeError(NOT_SPARSE)
    if X.dtype not in _TOLERANCES and X.dtype.kind not in "biu":
        raise NotNativeError(f"X holds {X.dtype}")


@contextmanager
def _drawing_from(seed: object) -> Iterator[np.random.RandomState]:
    """The generator is put back after a failure, so that the original makes the same draws."""
    state = (random := check_random_state(seed)).get_state(legacy=False)
    try:
        yield random
    except BaseException:
        random.set_state(state)
        raise


def _require_settled(svd: Svd, unnormalized_rounds: int = 0) -> None:
    """Refuse a result that fastbow's rounding or scikit-learn's has too much of a say in."""
    floats, power = np.finfo(svd.values.dtype), 2 * unnormalized_rounds + 1
    # Products that are not normalized magnify the spread, and may leave the range of the floats.
    bits = np.log2([svd.values[0], svd.values[0] / svd.spread, svd.spread])
    if power * np.abs(bits).max() < floats.maxexp / 3:
        ours = np.finfo(float).eps * max(svd.loss, svd.spread**2)
        noise = max(ours, float(floats.eps) * svd.spread**power)
        if noise < min(svd.gap * _TOLERANCES[floats.dtype], svd.sign_margin):
            return
    raise NotNativeError("rounding could decide a component or its sign")


class _Steps(TruncatedSVD):
    """Methods to call on scikit-learn's object. In a subclass they obey its ``set_output``."""

    @internals.checks_parameters
    def fit_transform(self, X: Csr, y: object = None) -> Array:
        draft = shallow_copy(self)
        X = validate_data(draft, X, accept_sparse=["csr", "csc"], ensure_min_features=2)
        rounds, normalizer = self.n_iter, self.power_iteration_normalizer
        is_normalized = normalizer in ("LU", "QR") or (normalizer == "auto" and rounds > 2)
        if not is_normalized and normalizer not in ("auto", "none"):
            raise NotNativeError(f"the normalizer is {normalizer}")
        with _drawing_from(self.random_state) as random:
            settings = self.n_components, random, thread_count(None)
            svd = randomized_svd(X.tocsr(), *settings, rounds=rounds, extra=self.n_oversamples)
            _require_settled(svd, 0 if is_normalized else rounds)
            draft.components_, draft.explained_variance_ = svd.right.T, np.var(svd.left, axis=0)
            deviations = np.sqrt(draft.explained_variance_ * X.shape[0])
            if np.any(deviations * _TOLERANCES[svd.values.dtype] <= np.spacing(svd.values) * 10):
                raise NotNativeError("rounding could decide a component's variance")
            draft.explained_variance_ratio_ = draft.explained_variance_ / svd.variance
            draft.singular_values_ = svd.values
        self.__dict__ = draft.__dict__
        return svd.left

    def transform(self, X: Csr) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=["csr", "csc"], reset=False)
        return product(X, self.components_.T, thread_count(None))


@declining
def fit(owner: type, _: str, /, model: TruncatedSVD, X: Csr, y: object = None) -> Array:
    _require_sparse(X)
    require_stock_steps(owner, model)
    if model.algorithm != "randomized":
        raise NotNativeError("the algorithm is not the randomized one")
    _require_same_steps()
    return _Steps.fit_transform(model, X)


@declining
def transform(owner: type, _: str, /, model: TruncatedSVD, X: Csr) -> Array:
    _require_sparse(X)
    require_stock_steps(owner, model)
    if type(model.components_) is not np.ndarray or model.components_.dtype not in _TOLERANCES:
        raise NotNativeError("components_ is not an array of floats")
    return _Steps.transform(model, X)


@declining
def start(
    _: object,
    __: str,
    /,
    M: Csr,
    n_components: int,
    *,
    random_state: object = None,
    **options: object,
) -> tuple[Array, Array, Array]:
    """``randomized_svd`` with its defaults, which is how ``NMF`` calls it."""
    _require_sparse(M)
    # NMF cuts off small values, which would magnify any difference in float32.
    if options or M.dtype == np.float32 or M.format not in ("csr", "csc"):
        raise NotNativeError("only NMF's start on float64 is native")
    _require_same_steps()
    rows, rounds = (
        check_array(M, accept_sparse="csr"),
        7 if n_components < 0.1 * min(M.shape) else 4,
    )
    with _drawing_from(random_state) as random:
        settings = n_components, random, thread_count(None)
        _require_settled(svd := randomized_svd(rows, *settings, rounds=rounds, projects=False))
        if svd.values[0] > _LARGEST_FOR_NMF:
            raise NotNativeError("rounding could decide which values NMF cuts off")
    return svd.left, svd.values, svd.right.T


def _require_same_steps() -> None:
    if not _agrees_with_scikit_learn():
        raise NotNativeError("this scikit-learn's randomized SVD takes other steps")


@cache
def _agrees_with_scikit_learn() -> bool:
    """With so few rounds, any other draws or steps would give other components."""
    rows = sp.csr_array(np.random.default_rng(0).random((16, 20)))
    theirs = TruncatedSVD(2, n_iter=1, random_state=0).fit(rows).components_
    ours = randomized_svd(rows, 2, np.random.RandomState(0), 1, rounds=1).right.T
    return bool(np.abs(ours - theirs).max() < 1e-10)
