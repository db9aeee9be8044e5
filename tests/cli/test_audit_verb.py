import csv
import io
from pathlib import Path

import pandas as pd
import pytest

from tests.cli.support import REVIEWS, installed, run
from tests.corpus.test_audit import changed, made_up, write


@pytest.fixture
def tickets():
    texts, labels, _ = made_up()
    texts[9], texts[20] = "=" + texts[9], texts[5]
    given = changed(labels, {9, 20})
    rows = [(f"{at:04}", *pair, "x") for at, pair in enumerate(zip(texts, given, strict=True))]
    write("tickets.csv", [("ticket", "body", "queue", "note"), *rows])
    return "audit", "tickets.csv", "--text", "body", "--label", "queue"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_rows_are_printed_apart_from_the_summary(tickets):
    result = run(*tickets, "--id", "ticket", "--top", 2)
    rows = sorted(rows_of(result.stdout), key=lambda row: row["ticket"])
    assert list(rows[0]) == ["record", "ticket", "label", "suggested", "score", "words", "text"]
    assert [list(row.values())[:4] for row in rows] == [
        ["10", "0009", "bee", "ant"],
        ["21", "0020", "ant", "cat"],
    ]
    assert rows[0]["text"].startswith("'=")
    for part in ("of 300 labels", "most often confused", "2 records in 1 group", "6, 21"):
        assert part in result.stderr
    assert "'=" not in run(*tickets, "--no-formula-guard").stdout


def test_files_get_kept_columns_and_the_summary_is_printed(tickets):
    result = run(*tickets, "--keep-all", "-o", "out.xlsx", "--copies", "copies.jsonl")
    assert "seem wrong" in result.stdout
    table = pd.read_excel("out.xlsx")
    assert list(table) == [
        *("ticket", "body", "queue", "note"),
        *("record", "label", "suggested", "score", "words"),
    ]
    assert (len(table), set(table.record[:2])) == (20, {10, 21})
    copies = pd.read_json("copies.jsonl", lines=True)
    assert copies[["group", "record", "label"]].values.tolist() == [[1, 6, "cat"], [1, 21, "ant"]]


def test_a_kept_label_is_not_shown_twice():
    header = run("audit", REVIEWS, "--keep-all").stdout.splitlines()[0]
    assert header == "id,text,label,record,suggested,score,words"


def test_a_folder_names_its_files():
    texts, labels, _ = made_up(60)
    for at, label in enumerate(changed(labels, {4})):
        Path("mail", label).mkdir(parents=True, exist_ok=True)
        Path("mail", label, f"{at}.txt").write_text(texts[at])
    (row,) = rows_of(run("audit", "mail", "--top", 1).stdout)
    assert (row["file"], row["suggested"]) == ("cat/4.txt", "bee")


@pytest.mark.parametrize(
    ("more", "status", "message"),
    [
        (["-o", "tickets.csv"], 1, "tickets.csv"),
        (["--copies", "tickets.csv"], 1, "tickets.csv"),
        (["--copies", "a.csv", "-o", "a.csv"], 2, "the same file"),
        (["--copies", "-", "-o", "a.csv"], 2, "name of a file"),
        (["-o", "a.doc"], 1, "no known format"),
        (["--top", "0"], 2, "--top"),
        (["--label-separator", "a"], 1, "one label for each record"),
    ],
)
def test_refusals_write_nothing(tickets, more, status, message):
    before = Path("tickets.csv").read_bytes()
    assert message in run(*tickets, *more, status=status).stderr
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("text,label\ngood,a\nbad,b\n", "too few texts"),
        ("text,label\n", "no records"),
        ("text,label\ngood,\n", "Left out 1 record with no label"),
        ("text,id\ngood,1\n", "label"),
    ],
)
def test_data_that_cannot_be_audited(given, message):
    assert message in run("audit", "-", given=given, status=1).stderr


@pytest.mark.slow
def test_every_run_gives_the_same(tickets):
    assert installed(*tickets, "--threads", 1) == installed(*tickets) == run(*tickets).stdout
