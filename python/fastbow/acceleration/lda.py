"""Latent Dirichlet allocation.

scikit-learn's own methods run on a copy of the model, check everything and keep the schedule.
Inference, the update of the topics and the bound are taken from them.
"""

from functools import cache

import numpy as np
import scipy.sparse as sp
from joblib import effective_n_jobs, parallel
from sklearn.base import BaseEstimator
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.utils import check_random_state, gen_even_slices

from fastbow.acceleration.models import require_stock_steps
from fastbow.acceleration.patches import declining
from fastbow.core import native
from fastbow.core.csr import Rows, as_rows, plain, sparse_if_mostly_zero
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Csr, Floats, MatrixLike
from fastbow.errors import NotNativeError
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import Hooks, shallow_copy

#: Beside a prior this large, the weights that the core takes as zero cannot matter.
_LEAST_PRIOR = 1e-30
_FLOAT32 = "in float32, the rounding of BLAS decides the results"


@declining
def call(
    owner: type, name: str, /, model: BaseEstimator, X: MatrixLike, *rest: object, **named: object
) -> object:
    require_stock_steps(owner, model)
    if step := Hooks(owner, *internals.LDA_STEPS).overridden(model):
        raise NotNativeError(f"{step} is overridden")
    if model.verbose > 1:
        raise NotNativeError("verbose asks for joblib's log")
    is_fresh = name == "fit" or not hasattr(model, "components_")
    if getattr(X if is_fresh else model.components_, "dtype", None) == np.float32:
        raise NotNativeError(_FLOAT32)
    if not _agrees_with_scikit_learn():
        raise NotNativeError("this scikit-learn takes other steps")
    if not name.endswith("fit"):
        return _on_a_copy(owner, name, model, X, *rest, **named)
    random = check_random_state(model.random_state) if is_fresh else model.random_state_
    state = random.get_state(legacy=False)
    try:
        return _on_a_copy(owner, name, model, X, *rest, **named)
    except BaseException:
        random.set_state(state)
        raise


def _on_a_copy(
    owner: type, name: str, /, model: BaseEstimator, X: MatrixLike, *rest: object, **named: object
) -> object:
    steps = _Steps(draft := shallow_copy(model))
    # The core has the threads, so joblib must not set up any workers.
    draft.n_jobs = 1
    if goes_on := name == "partial_fit" and hasattr(model, "components_"):
        draft.components_ = model.components_.copy()
    with internals.lda_steps(draft, steps.infer, steps.learn, steps.bound):
        result = getattr(owner, name)(draft, X, *rest, **named)
    steps.refresh_weights()
    if goes_on:
        # scikit-learn updates the very array.
        model.components_[:], draft.components_ = draft.components_, model.components_
    # Even `perplexity` sets attributes, which are those of the columns.
    if name not in ("transform", "score"):
        draft.n_jobs = model.n_jobs
        model.__dict__ = vars(draft)
    return model if result is draft else result


class _Steps:
    """Takes the place of a model's private steps for one call."""

    def __init__(self, model: BaseEstimator) -> None:
        self._model, self._threads = model, thread_count(model.n_jobs)
        self._jobs, self._learner = effective_n_jobs(model.n_jobs), native.LdaLearner()
        #: Each topic's total, while the model's ``exp_dirichlet_component_`` is out of date.
        self._totals: Floats | None = None

    def infer(self, X: Csr | Array, cal_sstats: bool, random_init: bool, **_: object) -> object:
        if cal_sstats or random_init:
            raise NotNativeError("this scikit-learn takes other steps")
        self.refresh_weights()
        rows, weights = self._rows(X), self._weights()
        mixtures = np.ones((rows.height, len(weights)))
        native.lda_infer(rows, weights, mixtures, self._inference(), self._threads)
        return mixtures, None

    def learn(self, X: Csr | Array, total_samples: float, batch_update: bool, **_: object) -> None:
        model, rows, weights, pace = self._model, self._rows(X), None, 1.0
        if not batch_update:
            pace = np.power(model.learning_offset + model.n_batch_iter_, -model.learning_decay)
        base, scale = (
            float(pace) * float(model.topic_word_prior_),
            float(total_samples) / rows.height,
        )
        update = 1 - pace, base, float(pace) * scale
        if self._totals is None:
            self._require_positive_topics()
            weights, self._totals = self._weights(), np.empty(len(model.components_))
        topics, starts = (model.components_, self._totals), self._starts(rows.height)
        try:
            self._learner.learn(
                rows, topics, weights, starts, self._inference(), update, self._threads
            )
        except ValueError as error:
            raise NotNativeError(str(error)) from error
        model.n_batch_iter_ += 1

    def bound(self, X: Csr | Array, mixtures: Floats, sub_sampling: bool) -> np.float64:
        self._require_positive_topics()
        model, rows = self._model, self._rows(X)
        topics = plain(model.components_, np.float64)
        priors = model.doc_topic_prior_, model.topic_word_prior_
        of_rows, of_topics = native.lda_bound(rows, topics, mixtures, priors, self._threads)
        scale = float(model.total_samples) / rows.height if sub_sampling else 1
        return np.float64(of_rows * scale + of_topics)

    def refresh_weights(self) -> None:
        """Learning needs only the weights of each batch's terms, so the others wait until now."""
        if self._totals is not None:
            topics = self._model.components_
            weights = native.lda_weights(topics, self._totals, self._threads)
            self._model.exp_dirichlet_component_, self._totals = weights.reshape(topics.shape), None

    def _rows(self, X: Csr | Array) -> Rows:
        model = self._model
        priors = model.doc_topic_prior_, model.topic_word_prior_
        if not X.dtype == model.components_.dtype == np.float64 or np.float32 in map(type, priors):
            raise NotNativeError(_FLOAT32)
        if not min(priors) >= _LEAST_PRIOR:
            raise NotNativeError("a prior is zero, or nearly so")
        rows = X if sp.issparse(X) else sparse_if_mostly_zero(X, 1, self._threads)
        return as_rows(sp.csr_array(X) if rows is None else rows)

    def _weights(self) -> Floats:
        return plain(self._model.exp_dirichlet_component_, np.float64)

    def _inference(self) -> tuple[float, int, float]:
        model = self._model
        return model.doc_topic_prior_, model.max_doc_update_iter, model.mean_change_tol

    def _require_positive_topics(self) -> None:
        topics = self._model.components_
        if len(topics) != self._model.n_components or not topics.min() >= _LEAST_PRIOR / 2:
            raise NotNativeError("components_ is not positive, or does not match n_components")

    def _starts(self, height: int) -> Floats:
        """The mixtures from which scikit-learn starts when it learns."""
        random, topics = self._model.random_state_, len(self._model.components_)
        if self._jobs == 1:
            return random.gamma(100.0, 0.01, (height, topics))
        backend = type(parallel.get_active_backend()[0]).__name__
        if backend not in ("LokyBackend", "MultiprocessingBackend"):
            raise NotNativeError("with n_jobs, the draws depend on this backend of joblib")
        # Each worker process gets a share of the rows, and its own copy of the generator.
        sizes = [share.stop - share.start for share in gen_even_slices(height, self._jobs)]
        state, starts = (
            random.get_state(legacy=False),
            random.gamma(100.0, 0.01, (sizes[0], topics)),
        )
        random.set_state(state)
        return np.vstack([starts[:size] for size in sizes])


@cache
def _agrees_with_scikit_learn() -> bool:
    """Whether both learn the same from a few rows. A better digamma function would show."""
    rows = np.array([[3.0, 0, 1, 0], [0, 2, 0.5, 0], [1, 0, 0, 4]])
    theirs = LatentDirichletAllocation(2, learning_method="online", batch_size=2, random_state=0)
    ours = shallow_copy(theirs.set_params(max_iter=1, mean_change_tol=0.05))
    _on_a_copy(LatentDirichletAllocation, "fit", ours, rows)
    theirs.fit(rows)
    names = "components_", "exp_dirichlet_component_", "bound_"
    return all(np.allclose(getattr(ours, n), getattr(theirs, n), 1e-11, 0) for n in names)
