import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from fastbow import metrics, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as theirs

from tests.strategies import seeds
from tests.support import assert_close

NAMES = [name for name in metrics.__all__ if name != "evaluate"]
on_recent = pytest.mark.skipif(
    not hasattr(theirs, "confusion_matrix_at_thresholds"), reason="an older scikit-learn"
)
OPTIONS = {
    "average": [None, "binary", "micro", "macro", "weighted", "samples"],
    "zero_division": ["warn", 0, 1, np.nan],
    "beta": [0, 0.5, 1, np.inf],
    "samplewise": [False, True],
    "output_dict": [False, True],
    "digits": [2, 4],
}


def outcome(library, name, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = getattr(library, name)(*arguments, **options)
        except (ValueError, TypeError) as error:
            return next(kind for kind in (ValueError, TypeError) if isinstance(error, kind)), None
    return result, {w.category for w in caught if w.category.__name__ == "UndefinedMetricWarning"}


def assert_same(ours, expected):
    assert type(ours) is type(expected)
    if isinstance(ours, dict):
        assert list(ours) == list(expected)
        ours, expected = tuple(ours.values()), tuple(expected.values())
    if isinstance(ours, tuple):
        for a, b in zip(ours, expected, strict=True):
            assert_same(a, b)
    elif isinstance(ours, np.ndarray | float):
        assert np.asarray(ours).dtype == np.asarray(expected).dtype
        assert_close(ours, expected)
    else:
        assert ours == expected


def compare(name, *arguments, **options):
    ours, expected = (
        outcome(library, name, *arguments, **options) for library in (metrics, theirs)
    )
    assert_same(ours[0], expected[0])
    assert ours[1] == expected[1]
    return ours[0]


@on_recent
@pytest.mark.parametrize("name", NAMES)
def test_signatures(name):
    def described(library):
        parameters = inspect.signature(getattr(library, name)).parameters.values()
        return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]

    # From 1.10, one default is "warn": None, with a warning that it will change.
    expected = [
        (n, kind, None if (n, d) == ("average", "warn") else d) for n, kind, d in described(theirs)
    ]
    assert described(metrics) == expected


@pytest.mark.slow
@on_recent
@settings(max_examples=settings().max_examples * 5)
@given(
    st.sampled_from([name for name in NAMES if "curve" not in name]),
    seeds,
    st.sampled_from(["integers", "strings", "series", "floats", "indicator", "sparse"]),
)
def test_agrees_with_scikit_learn(name, seed, form):
    random = np.random.default_rng(seed)
    size, classes = random.integers(1, 25), random.integers(1, 5)
    pool = (
        np.array(list("dbcae"))
        if form in ("strings", "series")
        else np.arange(5.0 if form == "floats" else 5)
    )
    if form in ("indicator", "sparse"):
        targets = random.integers(2, size=(2, size, classes + 1))
        targets = list(map(sp.csr_matrix, targets)) if form == "sparse" else targets
    else:
        targets = random.choice(pool[:classes], (2, size))
        targets = list(map(pd.Series, targets)) if form == "series" else targets.tolist()
    choices = OPTIONS | {
        "normalize": [True, False] if name == "accuracy_score" else [None, "true", "pred", "all"],
        "labels": [None, None, random.permutation(pool[: classes + 1])[: random.integers(1, 5)]],
        "pos_label": [1, pool[0].item()],
        "sample_weight": [None, None, random.integers(1, 4, size), random.integers(1, 9, size) / 4],
    }
    accepted = inspect.signature(getattr(metrics, name)).parameters
    compare(
        name,
        *targets,
        **{k: v[random.integers(len(v))] for k, v in choices.items() if k in accepted},
    )


@pytest.mark.parametrize("kind", [int, str])
def test_the_curve_of_one_class_among_many_agrees(kind):
    truth, scores = (np.arange(300) % 30).astype(kind), np.arange(300) % 7 / 7
    compare("precision_recall_curve", truth, scores, pos_label=kind(29))


@given(seeds, st.booleans(), st.booleans())
def test_curves_agree(seed, is_weighted, drop_intermediate):
    random = np.random.default_rng(seed)
    truth, scores = np.append(random.integers(2, size=20), 1), random.integers(8, size=21) / 8
    weights = np.append(random.integers(3, size=20), 1) if is_weighted else None
    compare(
        "precision_recall_curve",
        truth,
        scores,
        sample_weight=weights,
        drop_intermediate=drop_intermediate,
    )
    plain = reference.metrics.precision_recall_curve(truth, scores)
    for ours, expected in zip(metrics.precision_recall_curve(truth, scores), plain, strict=True):
        assert_close(ours, expected)


@on_recent
@pytest.mark.parametrize(
    ("name", "truth", "prediction", "options", "expected"),
    [
        ("confusion_matrix", [0, 0, 1], [0, 2, 1], {"labels": [0, 1]}, [[1, 0], [0, 1]]),
        ("confusion_matrix", [0, 0], [0, 1], {"normalize": "true"}, [[0.5, 0.5], [0, 0]]),
        ("precision_score", [1, 0], [0, 0], {}, 0),
        ("precision_score", [0, 1], [0, 0], {"average": "macro", "zero_division": 1}, 0.75),
        ("precision_score", [0, 1], [0, 0], {"average": "macro", "zero_division": np.nan}, 0.5),
        ("f1_score", [1, 0], [0, 0], {"zero_division": 1}, 0),
        ("recall_score", [0, 0], [0, 1], {"average": "macro", "zero_division": 0}, 0.25),
        ("accuracy_score", [0, 1], [0, 1], {"normalize": False}, 2),
        ("f1_score", [0, 1, 2], [0, 1, 2], {}, ValueError),
        ("f1_score", ["a", "b"], ["a", "b"], {}, ValueError),
        ("accuracy_score", ["a"], [1], {}, ValueError),
        ("accuracy_score", [0.5], [1], {}, ValueError),
        ("accuracy_score", [0, 1], [1], {}, ValueError),
        ("precision_recall_curve", ["a", "b"], [0, 1], {}, ValueError),
    ],
)
def test_worked_example(name, truth, prediction, options, expected):
    assert np.asarray(compare(name, truth, prediction, **options)).tolist() == expected


def test_refusals_and_float_support():
    with pytest.raises(ValueError, match="empty"):
        metrics.accuracy_score([], [])
    assert "1.0\n" in metrics.classification_report([0, 1], [1, 0])
