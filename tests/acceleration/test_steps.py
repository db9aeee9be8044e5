"""The names that `fastbow run --report` gives to what a program is doing."""

import json
import sys

import fastbow
import numpy as np
import pytest
from fastbow.acceleration.report import step_of
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR


def steps_at(function, work):
    """The step at each call of the Python function of that name."""
    steps = set()

    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_name == function:
            steps.add(step_of(frame))

    sys.setprofile(watch)
    try:
        with fastbow.accelerate():
            work()
    finally:
        sys.setprofile(None)
    return steps


def own_tokenizer(text):
    return [text]


def vectorize(**options):
    return lambda: CountVectorizer(**options).fit(['["red", "kite"]'])


def cross_validate():
    cross_val_score(make_pipeline(SVR()), np.eye(4), np.arange(4), cv=2, scoring=lambda *_: 0)


@pytest.mark.parametrize(
    ("function", "work", "step"),
    [
        ("counted_values", vectorize(), ""),
        (
            "own_tokenizer",
            vectorize(analyzer=own_tokenizer),
            f"test_steps.py, line {own_tokenizer.__code__.co_firstlineno}",
        ),
        ("raw_decode", lambda: json.loads("1"), "json: loads"),
        ("_dense_fit", cross_validate, "SVR.fit"),
        ("<module>", lambda: __import__("tabnanny"), "importing tabnanny"),
    ],
)
def test_a_step_is_named_for_what_the_program_asked(function, work, step):
    assert steps_at(function, work) == {step}
