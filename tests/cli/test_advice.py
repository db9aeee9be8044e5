"""Files as other programs write them. Where a message gives advice, following it works."""

import glob
import gzip
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from fastbow import corpus
from fastbow.corpus.formats import blocks
from pyarrow import parquet

from tests.cli.support import COMMAND, REVIEWS, run
from tests.cli.test_workbooks import saved
from tests.support import not_on_windows

TABLE = [["text", "label"], ["red", "a"], ["fox", "b"]]


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize(
    ("make", "values"),
    [
        (lambda: write("a.csv", 'text,label\n"a 5\\" nail, bent",a\nfox,b\n'), {}),
        (lambda: write("a.csv", 'text,label\n"a 5\\", bent",a\nfox,b\n'), {}),
        (lambda: write("a.csv", 'text,label\n"red,a\nfox,b\n'), {}),
        (lambda: write("a.csv", "__label__a red, red\n__label__b fox\n"), {}),
        (
            lambda: write("a.csv", "text,label\nred,a\nfox,b\n".encode("utf-16")),
            {"--encoding": "utf-16"},
        ),
        (lambda: write("a.csv", "x,y\ntext,label\nred,a\nfox,b\n"), {}),
        (lambda: write("a.xlsx", "text,label\nred,a\nfox,b\n"), {}),
        (lambda: saved({"one": TABLE}, "a.csv"), {}),
        (lambda: saved({"one": TABLE, "two": TABLE}), {"--sheet": "two"}),
        (
            lambda: write("a.json", '[{"d": {"t": "x"}, "label": 1}, {"d": null, "label": 2}]'),
            {"--text": "d.t"},
        ),
    ],
)
def test_an_errors_first_advice_works(make, values):
    command = ["train", make(), "-o", "model", "--holdout", 0, "--token-pattern", r"\w+"]
    message = run(*command, status=1).stderr
    flag, value = re.search(r"(--[a-z-]+)(?: (csv|xlsx|fasttext|utf-16|\d+))?", message).groups()
    assert values.get(flag, "") in message
    assert "2 classes" in run(*command, flag, *filter(None, [values.get(flag, value)])).stdout


def test_backslashes_are_read():
    path = write("a.csv", 'text,label\n"a 5\\" nail, \\\\",neg\nC:\\d,pos\n')
    assert list(corpus.read(path, backslash_escapes=True)) == ['a 5" nail, \\', "C:\\d"]


def test_joined_labels_draw_a_warning_whose_advice_works():
    command = ["train", write("a.csv", "text,label\nred,a|b\nfox,b\nowl,c\n"), "-o", "model"]
    advice = re.search(r"--label-separator '.'", run(*command).stderr)[0]
    assert "read as one" not in run(*command, *shlex.split(advice)).stderr
    assert "3: a, b, c" in run("inspect", "model").stdout


def test_whole_numbers_in_two_spellings_are_one_class():
    with pytest.warns(UserWarning, match="'1.0' as '1'"):
        labels = corpus.read(write("a.csv", "text,label\nred,1\nfox,1.0\nowl,10\n")).labels()
    assert labels == ["1", "1", "10"]


def test_the_formula_guard_warns_and_can_be_turned_off(model):
    command = ["predict", model, write("a.csv", "text\n-Xk3_aQ\n@bird_fan\n"), "--keep-all"]
    guarded = run(*command)
    assert "\n'-Xk3_aQ," in guarded.stdout
    plain = run(*command, re.search(r"--[a-z-]+", guarded.stderr)[0])
    assert (plain.stdout, plain.stderr) == (guarded.stdout.replace("'", ""), "")


def test_folders_that_are_named_one_by_one_are_classes():
    for name in ("pos", "neg", "unsup"):
        write(f"train/{name}/1.txt", name)
    assert corpus.read(["train/pos", "train/neg/"]).labels() == ["pos", "neg"]


def test_a_label_in_a_folders_name():
    table = pa.table({"text": ["red", "fox"], "label": ["a/b", "spam"], "d": [{"n": 1}, None]})
    parquet.write_to_dataset(table, "data", ["label"])
    data = corpus.read("data", id="d.n")
    assert (list(data), data.labels()) == (["red", "fox"], ["a/b", "spam"])
    assert [batch.ids.to_pylist() for batch in data.batches()] == [[1], [None]]


def test_a_glob_that_the_shell_expanded_gives_each_record_once():
    for name in ("d/a.csv", "d/in/b.csv"):
        write(name, f"text\n{name}\n")
    found = corpus.read(sorted(glob.glob("d/**", recursive=True)))
    assert list(found) == list(corpus.read("d/**")) == ["d/a.csv", "d/in/b.csv"]


def test_padded_compressed_files():
    skippable = b"\x50\x2a\x4d\x18\x04\0\0\0abcd" + pa.compress(b"red\n", "zstd", asbytes=True)
    for content in (skippable, gzip.compress(b"red\n") + bytes(512)):
        assert list(corpus.read(write("a.txt", content))) == ["red"]


@pytest.mark.parametrize("size", range(1, 9))
def test_returns_end_lines_and_a_quoted_line_break_is_kept(size, monkeypatch):
    monkeypatch.setattr(blocks, "CHUNK_SIZE", size)
    assert list(corpus.read(write("a.csv", 'text,n\r"a\r\nb",1\rc,2\r'))) == ["a\r\nb", "c"]


@pytest.mark.parametrize("size", [4, 5, 7, 1000])
def test_a_json_array_in_pieces(size, monkeypatch):
    monkeypatch.setattr(blocks, "CHUNK_SIZE", size)
    path = write("a.json", '\ufeff [ {"text": "é]"} ,\n123,{"text": "b"}\n]\n')
    with pytest.warns(UserWarning, match="item 2: the record is not a JSON object"):
        assert list(corpus.read(path, skip_bad=True)) == ["é]", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"text": "a"}, {"text": "b"', "item 2: the array is not valid"),
        ('[{"text": "a"} {"text": "b"}]', "item 2: .*a comma"),
        ('[{"text": "a"}] [{"text": "b"}]', "more text after"),
        ('["a", "b"]', "not objects"),
        ('[{"text": "a"}, ' + "[" * 100_000, "too deep"),
    ],
    ids=range(5),
)
def test_a_broken_json_array(content, message):
    with pytest.raises(ValueError, match=message):
        list(corpus.read(write("a.json", content)))


@not_on_windows("a POSIX shell")
@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    ["predict {} - <&-", "explain {} - <&-", f"predict {{}} {REVIEWS} >&-", "inspect {} >&-"],
)
def test_a_closed_stream_gets_one_line(arguments, model):
    result = subprocess.run(f"{COMMAND} {arguments.format(model)}", shell=True, capture_output=True)
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert b"closed" in result.stderr


@not_on_windows("SIGHUP")
@pytest.mark.slow
def test_a_hang_up_removes_the_copy_of_a_pipe():
    os.mkdir("temp")
    command = [COMMAND, "train", "-", "-o", "model", "--temp-dir", "temp"]

    def as_from_a_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=as_from_a_terminal) as process:
        # This much is written only once the process is copying.
        process.stdin.write(b"red\n" * 100_000)
        process.stdin.flush()
        assert len(os.listdir("temp")) == 1
        process.send_signal(signal.SIGHUP)
        while process.poll() is None:
            process.stdin.close()
            time.sleep(0.01)
    assert (process.returncode, os.listdir("temp")) == (128 + signal.SIGHUP, [])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_table_in_one_json_object(orient, indent):
    frame = pd.DataFrame(TABLE[1:], columns=TABLE[0])
    frame.to_json("a.json", orient=orient, indent=indent)
    with pytest.raises(ValueError, match='orient="records"'):
        corpus.read("a.json")
    frame.to_json("a.json", orient="records", indent=indent)
    assert corpus.read("a.json").labels() == ["a", "b"]


def test_one_json_record_may_hold_lists_of_objects():
    path = write("a.jsonl", '{"d": {"t": "red"}, "text": "fox", "0": [{"url": 1}]}')
    assert [list(corpus.read(path, text)) for text in (None, "d.t")] == [["fox"], ["red"]]
    for value, text in (("null", ""), ("7", "7"), ("1.50", "1.50")):
        assert list(corpus.read(write("a.jsonl", f'{{"text": {value}, "urls": [{{}}]}}'))) == [text]


def test_printed_lists_of_labels_draw_a_warning():
    frame = pd.DataFrame({"text": ["red", "fox"], "label": [["a", "b"], ["b"]]})
    frame.to_csv("a.csv")
    with pytest.warns(UserWarning, match="If they are lists"):
        corpus.read("a.csv").labels()
    frame.to_parquet("a.parquet")
    assert corpus.read("a.parquet").labels() == frame["label"].tolist()


@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_a_copy_of_the_cells_keeps_the_bom(bom, model):
    path = write("a.csv", f"{bom}text;n\ncafé;1\n")
    run("predict", model, path, "--keep-all", "-o", "kept.csv")
    assert run("dedupe", path, "--keep-all", "--unique", "unique.csv").stdout.startswith("text;")
    for name in ("kept.csv", "unique.csv"):
        assert Path(name).read_text("utf-8").startswith(f"{bom}text;n")


def test_a_late_key_is_kept_and_nested_text_stays_readable(model):
    path = write("a.jsonl", '{"text": "red"}\n' * 200 + '{"text": "x", "note": {"é": "é\\u009b"}}')
    command = ["predict", model, path, "--keep", "note"]
    assert '""é"": ""é' in run(*command).stdout
    run(*command, "-o", "out.jsonl")
    assert '{"\\u00e9": "\\u00e9\\u009b"}' in Path("out.jsonl").read_text()


@pytest.mark.slow
def test_the_next_job_removes_the_copy_of_a_killed_one_but_not_of_a_live_one():
    (folder := Path("temp")).mkdir()
    options = ["-o", "model", "--temp-dir", "temp"]
    with subprocess.Popen([COMMAND, "train", "-", *options], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"text,label\n" * 100_000)
        process.stdin.flush()
        run("train", REVIEWS, *options)
        assert len(list(folder.iterdir())) == 1
        process.kill()
    run("train", REVIEWS, *options)
    assert not list(folder.iterdir())


def test_a_list_is_no_id_for_an_index():
    pd.DataFrame({"id": [[1], [2]], "text": ["plum", "pear"]}).to_parquet("a.parquet")
    assert "not one value" in run("index", "a.parquet", "--id", "id", "-o", "i", status=1).stderr
