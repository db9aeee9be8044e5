"""The linear solvers against other native libraries, and on ten times the rows.

A peer that solves the same problem gets the loosest tolerance at which it reaches fastbow's
objective. Its input is converted before the clock starts, and fastbow's is not.
"""

import statistics
import time
from collections import defaultdict
from functools import partial

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp

from benches.case import THREADS, load, matrices
from benches.linear import FEATURES, LOGISTIC_C, MATRICES, MODELS
from tests import corpora

TOLERANCES = [10 ** (-power / 2) for power in range(15)]
# A peer's objective may be higher than fastbow's by this share.
SLACK = 1e-6
LONGEST_FIT = 120

pytestmark = pytest.mark.filterwarnings("ignore")


def liblinear(options, rows, labels):
    """Returns a function that fits, and one that reads the result's weights and intercepts."""
    tools = pytest.importorskip("liblinear.liblinearutil")
    problem = tools.problem(labels.astype(float), rows, bias=1)

    def fit(tolerance):
        stop = "" if tolerance is None else f"-e {tolerance}"
        return tools.train(problem, f"{options} -B 1 -m {THREADS} {stop} -q")

    def solution(model):
        # It numbers the classes as it meets them, and of two it scores the first.
        classes = np.array(model.get_labels())
        weights = np.ctypeslib.as_array(model.w, (rows.shape[1] + 1, max(len(classes), 2)))
        if len(classes) > 2:
            weights = weights[:, classes.argsort()]
        else:
            weights = weights.reshape(-1, 1)[: len(weights)] * (1 if classes[0] == 1 else -1)
        return weights[:-1].T.copy(), weights[-1].copy()

    return fit, solution


def snapml(name, options, rows, labels):
    cls = getattr(pytest.importorskip("snapml"), name)
    rows, labels = rows.astype(np.float32), labels.astype(np.float32)

    def fit(tolerance):
        stop = {} if tolerance is None else {"tol": tolerance}
        return cls(**options, **stop, fit_intercept=True, n_jobs=THREADS).fit(rows, labels)

    return fit, lambda model: (np.atleast_2d(model.coef_).astype(float), np.ravel(model.intercept_))


PEERS = {
    "LinearSVC": {
        "liblinear-multicore, dual": partial(liblinear, "-s 1"),
        "liblinear-multicore, primal": partial(liblinear, "-s 2"),
        "snapml": partial(snapml, "SupportVectorMachine", {"loss": "squared_hinge"}),
    },
    "LogisticRegression": {
        "liblinear-multicore": partial(liblinear, f"-s 0 -R -c {LOGISTIC_C}"),
        "snapml": partial(snapml, "LogisticRegression", {"regularizer": 1 / LOGISTIC_C}),
    },
}


def objective(name, rows, labels, weights, intercepts):
    signs = np.where(labels[:, None] == np.arange(labels.max() + 1)[-len(weights) :], 1, -1)
    margins, penalty = signs * (rows @ weights.T + intercepts), (weights**2).sum() / 2
    if name == "LinearSVC":
        return penalty + (intercepts**2).sum() / 2 + (np.maximum(1 - margins, 0) ** 2).sum()
    return penalty + LOGISTIC_C * np.logaddexp(0, -margins).sum()


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def training_set(corpus, features):
    rows = matrices(corpus := load(corpus), **FEATURES[features])[0]
    return rows, np.unique(corpus.labels("train"), return_inverse=True)[1]


@pytest.mark.parametrize(("corpus", "features"), MATRICES[: None if corpora.FOLDER else 1])
@pytest.mark.parametrize(("name", "peer"), [(name, p) for name in PEERS for p in PEERS[name]])
def test_peers(corpus, features, name, peer, note):
    rows, labels = training_set(corpus, features)
    fit, solution = PEERS[name][peer](rows, labels)
    ours = partial(MODELS[name](fastbow).fit, rows, labels)
    model = ours()
    # With more than two classes, these peers fit a logistic model for each against the rest.
    is_same_problem = name == "LinearSVC" or labels.max() == 1
    goal = objective(name, rows, labels, model.coef_, model.intercept_)
    for tolerance in TOLERANCES if is_same_problem else [None]:
        before = timed(ours)[1]
        result, seconds = timed(partial(fit, tolerance))
        weights, intercepts = solution(result)
        excess = objective(name, rows, labels, weights, intercepts) / goal - 1
        if excess <= SLACK or seconds > LONGEST_FIT:
            break
    ratio = seconds / statistics.median([before, timed(ours)[1], timed(ours)[1]])

    scores = rows @ weights.T + intercepts
    agreement = np.mean(
        model.predict(rows) == (scores.argmax(1) if labels.max() > 1 else scores.T > 0)
    )
    assert agreement > 0.95
    stop = (
        f"tolerance {tolerance:.0e}, objective {excess:+.0e}" if tolerance else "one against rest"
    )
    note(f"{name}, {corpus} {features}: {peer} {seconds:.2f} s, {ratio:.1f}x ({stop})")


@pytest.mark.parametrize(("corpus", "features"), MATRICES[: None if corpora.FOLDER else 1])
@pytest.mark.parametrize("name", MODELS)
def test_ten_times_the_rows(corpus, features, name, note):
    """Repeated rows leave no term in only one row, so that is the harder of the two steps."""
    rows, labels = training_set(corpus, features)
    tenth = np.random.default_rng(0).permutation(len(labels))[: len(labels) // 10]
    inputs = {
        "tenth": (rows[tenth], labels[tenth]),
        "all": (rows, labels),
        "tenfold": (sp.vstack([rows] * 10, "csr"), np.tile(labels, 10)),
    }
    each = defaultdict(list)
    for size in ("tenth", "all", "tenth", "all", "tenfold", "all", "tenth"):
        model, seconds = timed(partial(MODELS[name](fastbow).fit, *inputs[size]))
        each[size].append(seconds / np.ravel(model.n_iter_)[0])
    tenth, whole, tenfold = (statistics.median(each[size]) for size in inputs)
    note(
        f"{name}, {corpus} {features}: an iteration takes {whole / tenth:.1f}x as long as on a "
        f"tenth of the rows, and {tenfold / whole:.1f}x as long again with each row ten times"
    )
