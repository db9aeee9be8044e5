"""The tree builder, against scikit-learn's, node by node."""

import fastbow
import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from tests.acceleration.test_trees import FORESTS, OPTIONS, TREES, assert_same, reasons
from tests.fuzz.choices import any_simd_level

# scikit-learn rounds values to float32, and does not cut between two that are within 1e-7.
_VALUES = [
    [1],
    [1, 1, 1, 2, 3, 0],
    [-2, -1, 0, -0.0, 1, 0.5],
    [-1.2e-7, -6e-8, 1e-60, 1e-45, 6e-8, 1e-7, 1.2e-7, 2e-7],
    [1, 1 + 6e-8, 1 + 1.2e-7, 1 + 2.4e-7, 2**24, 2**24 + 2],
    [3e38, 3.4e38, -3.4e38, 1, 1e-38],
    np.linspace(-1, 3, 251),
]
_WEIGHTS = [[0, 1, 2], [1, 1, 255, 70_000], [0.1, 0.7, 0], [1e-9, 1, 1e9], [2**53, 1], [1, 1, -1]]


def _unsorted(cells):
    """Each column's rows in falling order, with some zeros stored."""
    columns, rows = np.nonzero((cells[::-1].T != 0) | (np.arange(len(cells)) % 7 == 0))
    rows, offsets = len(cells) - 1 - rows, columns.searchsorted(np.arange(cells.shape[1] + 1))
    arrays = cells[rows, columns], rows.astype(np.int32), offsets.astype(np.int32)
    return sp.csc_array(arrays, cells.shape)


def _padded(cells):
    """Dense rows are native only if they are mostly zeros."""
    return np.hstack([cells, np.zeros((len(cells), 10 * cells.shape[1]), cells.dtype)])


def _problem(choices):
    """The bytes choose the kind of matrix. They are too few for its cells, so they seed those."""
    random = np.random.default_rng(choices.randrange(2**24))
    height = 1 + choices.randrange(choices.choice([6, 40, 40, 250, 1500]))
    width = 1 + choices.randrange(choices.choice([3, 12, 70]))
    densities = random.choice([0, 0.02, 0.1, 0.1, 0.5, 0.95, 1], width)
    values = random.choice(choices.choice(_VALUES), (height, width))
    cells = np.where(random.random(values.shape) < densities, values, 0)
    if choices.randrange(3) == 0:
        # Copies of rows and of columns make ties.
        cells = cells[random.integers(height, size=height)][:, random.integers(width, size=width)]
    labels = random.integers(choices.choice([1, 2, 2, 2, 3, 5, 17, 300]), size=height)
    labels *= (cells[:, 0] != 0) | choices.choice([True, False])
    weights = random.choice(choices.choice(_WEIGHTS), height) if choices.randrange(2) else None
    form = choices.choice([sp.csr_array, sp.csc_matrix, _unsorted, _padded])
    return form(cells.astype(choices.choice([np.float64, np.float32]))), labels, weights


def _model(choices):
    options = {name: choices.choice(OPTIONS[name]) for name in OPTIONS if choices.random() > 0.8}
    if (cls := choices.choice(FORESTS + TREES)) in FORESTS:
        options |= {"n_estimators": 1 + choices.randrange(3), "n_jobs": choices.choice([None, 1])}
        options["bootstrap"] = choices.choice([True, False])
        if options["bootstrap"]:
            # A share would be one of the weights' sum, which can be billions of draws.
            options["max_samples"] = choices.choice([None, 5, 30])
            options["oob_score"] = choices.choice([False, True])
    return cls(random_state=choices.randrange(256), **options)


def _outcome(model, rows, labels, weights):
    """The fitted model and its answers, or the error."""
    try:
        model = clone(model).fit(rows.copy(), labels, sample_weight=weights)
        return [model, model.predict_proba(rows.copy()), model.predict(-rows)]
    except (ValueError, ZeroDivisionError) as error:
        return repr(error)


def trees(choices):
    """Under the switch, trees and forests have the nodes and the answers that they have without."""
    model, problem = _model(choices), _problem(choices)
    theirs = _outcome(model, *problem)
    with any_simd_level(choices), fastbow.accelerate() as report:
        ours = _outcome(model, *problem)
    assert_same(ours, theirs)
    # The switch would hide an error in the builder, by calling scikit-learn's.
    errors = {reason for reason in reasons(report) if reason and "raised" in reason}
    assert isinstance(theirs, str) or not errors
