"""Command lines that would lose data, or give a useless model, if they were not refused."""

import os
import shutil
import subprocess
import warnings
from pathlib import Path

import click
import fastbow
import numpy as np
import pytest
from fastbow import cli
from sklearn.linear_model import LogisticRegression

from tests.cli.support import COMMAND, REVIEWS, run
from tests.support import not_on_windows


@pytest.fixture
def inputs(model):
    shutil.copy(REVIEWS, "t.csv")
    shutil.copy(model, "m")
    Path("words.txt").write_text("the\ngood\n")
    os.link("t.csv", "link.csv")
    return {path: path.read_bytes() for path in Path().iterdir()}


def shell(line, **environment):
    environment = os.environ | environment | {"FASTBOW": COMMAND}
    return subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)


@not_on_windows("a POSIX shell")
@pytest.mark.slow
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "arguments",
    ["predict m t.csv", "search t.csv --query the --top 99", "evaluate m t.csv --json", "train -h"],
)
def test_a_short_write_fails(arguments, unbuffered, inputs):
    result = shell(f'ulimit -f 1; "$FASTBOW" {arguments} > out', PYTHONUNBUFFERED=unbuffered)
    if Path("out").stat().st_size < 512:
        pytest.fail("The output is too short to reach the limit.")
    assert (result.returncode, result.stderr) == (1, "Error: File too large.\n")


@not_on_windows("a POSIX shell")
@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "predict m - -o t.csv < t.csv",
        "predict m /dev/stdin -o t.csv < t.csv",
        "predict m t.csv >> t.csv",
        "dedupe - < t.csv >> link.csv",
        "train - -o t.csv < t.csv",
        "train t.csv -o new >> t.csv",
        "evaluate m - --html t.csv < t.csv",
        "search t.csv --queries - -o words.txt < words.txt",
        "explain m - < words.txt >> words.txt",
        "inspect m >> m",
    ],
)
def test_a_redirected_input_is_not_written(arguments, inputs):
    result = shell(f'"$FASTBOW" {arguments}')
    assert result.returncode == 1
    assert "Choose another output" in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == inputs


@pytest.mark.parametrize(
    "arguments",
    [
        "train t.csv --stop-words words.txt -o words.txt",
        "dedupe t.csv --stop-words words.txt -o ./words.txt",
        "search t.csv --query good --stop-words words.txt -o words.txt",
        "search t.csv --queries words.txt -o words.txt",
        "vectorize t.csv --vectorizer m -o m",
        "predict m t.csv -o link.csv",
        "predict m t.csv -o m",
        "evaluate m t.csv --html m",
    ],
)
def test_a_named_input_is_not_written(arguments, inputs):
    assert "Choose another output" in run(*arguments.split(), status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == inputs


def test_the_built_in_stop_words_are_not_a_file():
    Path("english").touch()
    run("dedupe", REVIEWS, "--stop-words", "english", "-o", "english")


@pytest.mark.parametrize(
    "arguments",
    [
        "train t.csv -o new --sheet a --sheet b",
        "train t.csv -o new --id=a --skip-bad --id b",
        "train t.csv -onew --output other",
        "predict m t.csv --id a --id b",
        "search t.csv --queries a --queries b",
        "dedupe t.csv --stop-words english --stop-words words.txt",
        "vectorize t.csv -o new --vectorizer a --vectorizer b",
        "evaluate m t.csv --html a --html b",
        "explain m good --label a --label b",
    ],
)
def test_two_columns_or_files_are_refused(arguments):
    assert "takes one value" in run(*arguments.split(), status=2).stderr


def test_a_repeated_setting_warns_and_the_last_is_used(model):
    result = run("predict", model, REVIEWS, "--top", 1, "--top", 2)
    assert "--top takes one value, but got ['1', '2']. The last is used." in result.stderr
    assert "label_2" in result.stdout


def test_harmless_repeats_pass_in_silence():
    same = ["--text", "text", "--text", "text", "--keep-case", "--keep-case"]
    assert (
        run("search", REVIEWS, "--query", "--text", "--query", "the", *same).stderr.count("\n") < 2
    )


@pytest.mark.parametrize("value", ["nan", "inf", "-inf", "1e999"])
def test_no_number_may_be_nan_or_infinite(value):
    numbers = [
        (verb, option.opts[0])
        for verb, command in cli.main.commands.items()
        for option in command.params
        if isinstance(option, click.Option)
        and option.metavar in ("X", "N", "K", "SHARE", "COLUMNS")
    ]
    assert ("train", "-C") in numbers
    for verb, flag in numbers:
        assert f"Invalid value for '{flag}'" in run(verb, flag, value, status=2).stderr


def test_knn_needs_a_record_for_each_neighbour():
    Path("few.csv").write_text("text,label\nred,a\ngrey,b\nblue,a\n")
    knn = ["train", "few.csv", "-o", "m", "--model", "knn"]
    for more in ([], ["--neighbors", 4], ["--neighbors", 10**30]):
        assert "more --neighbors than there are texts: 3" in run(*knn, *more, status=1).stderr
    assert not Path("m").exists()
    run(*knn, "--neighbors", 3)
    run("predict", "m", "few.csv")


def test_logistic_regression_takes_c_without_a_warning():
    assert run("train", REVIEWS, "-o", "m", "--model", "logistic", "-C", 10).stderr == ""
    model, data = fastbow.load("m"), fastbow.corpus.read(REVIEWS)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        expected = LogisticRegression(C=10, max_iter=1000)
        expected.fit(model.vectorizer_.transform(data), data.labels())
    np.testing.assert_allclose(model.classifier_.coef_, expected.coef_, atol=1e-10)
