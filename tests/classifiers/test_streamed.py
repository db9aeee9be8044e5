"""How the solvers read streamed rows. Their answers are tested with `corpus.train`."""

import signal
from itertools import count

import numpy as np
import pytest
import scipy.sparse as sp
from fastbow import LinearSVC, LogisticRegression
from fastbow.classifiers.streamed import fit_streamed
from fastbow.core.solvers import RowBlock, StreamedRows
from fastbow.errors import Parameter
from sklearn.exceptions import ConvergenceWarning

BLOCK = RowBlock(sp.csr_array(np.random.default_rng(0).random((20, 3))), np.int32([4, 0, 2]))
each_model = pytest.mark.parametrize("cls", [LinearSVC, LogisticRegression])


def fit(model, blocks, width=5):
    rows = StreamedRows(blocks, width, 1)
    fit_streamed(model, rows, np.array(["a", "b"]), np.arange(40) % 2, np.float64)


@each_model
def test_ctrl_c_stops_a_fit_within_its_pass(cls):
    passes = count()

    def blocks():
        yield BLOCK
        if next(passes) == 2:
            signal.raise_signal(signal.SIGINT)
        yield BLOCK

    with pytest.raises(KeyboardInterrupt):
        fit(cls(), blocks)
    assert next(passes) == 3


@each_model
@pytest.mark.parametrize(("repeats", "width"), [(1, 5), (3, 5), (2, 4)])
def test_blocks_that_do_not_fit_are_refused(cls, repeats, width):
    with pytest.raises(ValueError, match=f"do not make 40 rows of {width}"):
        fit(cls(), lambda: iter([BLOCK] * repeats), width)


def test_the_advice_to_raise_the_memory_names_its_parameter_as_data():
    with pytest.warns(ConvergenceWarning, match="Liblinear failed to converge") as caught:
        fit(LinearSVC(max_iter=1), lambda: iter([BLOCK] * 2))
    assert Parameter("matrix_memory") in caught[0].message.args
