"""Input that would give a wrong answer quietly, if the command did not speak up."""

import signal
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from fastbow import corpus

from tests.cli.support import COMMAND, REVIEWS, run
from tests.support import not_on_windows

FRAME = pd.DataFrame({"text": ["red kite", "grey fox"], "label": [0.0, 1.0]})


def test_float_labels_are_alike_in_every_format():
    FRAME.to_csv("a.csv", index=False)
    FRAME.to_parquet("a.parquet")
    FRAME.to_json("a.jsonl", orient="records", lines=True)
    assert corpus.read("a.*").labels() == ["0.0", "1.0"] * 3
    FRAME.astype({"label": int}).to_parquet("whole.parquet")
    run("train", "whole.parquet", "-o", "model", "--holdout", 0)
    assert '"accuracy": 1.0' in run("evaluate", "model", "a.*", "--json").stdout


def test_vectorize_keeps_labels_and_the_records_without_one():
    Path("a.csv").write_text("text,Label\nred,a\ngrey,\n")
    Path("b.jsonl").write_text('{"text": "blue", "label": 7}\n')
    run("vectorize", "a.csv", "b.jsonl", "-o", "out")
    assert corpus.Shards("out").records()["label"].to_pylist() == ["a", "", "7"]


@pytest.mark.parametrize("verb", ["vectorize", "dedupe"])
def test_output_within_the_input_is_refused(verb):
    Path("in").mkdir()
    FRAME.to_csv("in/a.csv")
    assert "within in" in run(verb, "in", "-o", "in/out", status=1).stderr
    assert [path.name for path in Path("in").iterdir()] == ["a.csv"]


@pytest.mark.slow
def test_evaluate_names_unknown_labels(model):
    Path("a.csv").write_text("text,label\ngood,positive\nbad,Spam\n")
    assert "no class for the labels 'Spam'." in run("evaluate", model, "a.csv").stderr
    assert run("evaluate", model, REVIEWS).stderr == ""


def test_dedupe_compares_records_that_are_only_symbols():
    assert "4 records in 2 groups" in run("dedupe", "-", given="ok\nok\n:)\n:)\n").stderr


def test_folders_within_the_classes_draw_a_warning():
    for folder in ("train/pos", "test/pos"):
        Path("tree", folder).mkdir(parents=True)
        Path("tree", folder, "1.txt").write_text("good")
    with pytest.warns(UserWarning, match="outer folders, 'test', 'train'"):
        corpus.read("tree")


@pytest.mark.parametrize(
    ("arguments", "message", "status"),
    [
        (["search", "--queries", "q.csv"], "Choose one with --query-text", 1),
        (["train", "-o", "m", "--model", "svm", "--max-terms", 9], "does not go with", 2),
        (["train", "-o", "m", "--stop-words", "french"], "takes 'english' or a file", 2),
    ],
)
def test_messages(arguments, message, status):
    Path("q.csv").write_text("query\nfree prize\n")
    assert message in run(*arguments, REVIEWS, status=status).stderr


@not_on_windows("a SIGTERM that can be caught")
@pytest.mark.slow
def test_termination_leaves_no_file(model, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen([COMMAND, "predict", model, "-"], stdin=subprocess.PIPE) as process:
        # A write that is larger than the pipe returns only once the copy has begun.
        process.stdin.write(b"good\n" * 100_000)
        process.stdin.flush()
        assert list(tmp_path.iterdir())
        process.terminate()
        process.stdin.close()
        assert process.wait() == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())
