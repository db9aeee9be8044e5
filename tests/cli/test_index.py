"""The filters of search, and the columns that a saved index remembers."""

import csv
import io
import json
from datetime import date
from pathlib import Path

import fastbow
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.cli.support import run

SHOP = {
    "text": ["jam"] * 4,
    "price": [9, 10, 100.5, None],
    "day": [date(2024, 1, 31), date(2024, 2, 1), None, date(2023, 5, 5)],
    "tags": [["raw", "vegan"], ["raw"], [], None],
}


def found(data, *where, query="jam", column="record"):
    flags = [part for each in where for part in ("--where", each)]
    printed = run("search", data, "--query", query, *flags).stdout
    return [row[column] for row in csv.DictReader(io.StringIO(printed))]


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("data", ["a.csv", "a.jsonl", "a.parquet"])
def test_ranges_and_tags(data, is_saved):
    parquet.write_table(pa.table(SHOP), "a.parquet")
    rows = (dict(zip(SHOP, row, strict=True)) for row in zip(*SHOP.values(), strict=True))
    Path("a.jsonl").write_text("\n".join(json.dumps(r, default=str) for r in rows))
    Path("a.csv").write_text(
        "text,price,day,tags\njam,9,2024-01-31,vegan\njam,10,2024-02-01,raw\n"
        "jam,100.5,,\njam,,2023-05-05,\n"
    )
    if is_saved:
        run("index", data, *(f"--metadata={name}" for name in list(SHOP)[1:]), "-o", data := "i")
    assert found(data, "price>=10") == ["2", "3"]
    assert found(data, "Price < 100", "price>1", "price>9") == ["2"]
    assert found(data, "price=9", "price=10", "price<=9") == ["1"]
    assert found(data, "day<2024-02-01") == ["1", "4"]
    assert found(data, "day=2024-02-01") == ["2"]
    assert found(data, "tags=vegan") == ["1"]
    assert found(data, "price>1000") == []


@pytest.mark.parametrize(
    ("where", "status", "message"),
    [
        ("price>1", 1, "record 3 has '1,5', which is not a number"),
        ("price>2024-01-01", 1, "record 1 has '9', which is not a date"),
        ("price>ten", 1, "bounds of a range"),
        ("price!=9", 2, "COL=VALUE"),
    ],
)
def test_a_bad_range_is_refused(where, status, message):
    Path("a.csv").write_text('text,price\njam,9\na,b,c\njam,"1,5"\n')
    command = "search", "a.csv", "--query", "jam", "--skip-bad", "--where", where
    assert message in run(*command, status=status).stderr


def test_an_index_remembers_its_columns():
    Path("1.csv").write_text("sku,title,text\nk1,plum jam,in stock\n")
    Path("2.csv").write_text("text,Title,SKU\nsold out,lime tart,k2\n")
    Path("3.csv").write_text("code,text\nk3,fig roll\n")
    run("index", "1.csv", "--text", 2, "--id", "sku", "-o", "i")
    adding = "index", "3.csv", "--add", "-o", "i"
    assert "no column 'title'" in run(*adding, status=1).stderr
    assert "no column 'sku'" in run(*adding, "--text", "text", status=1).stderr
    run(*adding, "--text", "text", "--id", "code")
    run("index", "2.csv", "--add", "-o", "i")
    assert [found("i", query=q, column="id") for q in ("lime", "sold", "fig")] == [
        ["k2"],
        [],
        ["k3"],
    ]
    index = fastbow.load("i").add({"title": ["pear"], "text": ["sold"]}, ids=["k4"])
    assert index.search("pear")[0].tolist() == ["k4"]


def test_an_index_from_python_adds_by_its_text_columns():
    table = {"title": ["plum"], "body": ["jam"]}
    fastbow.save(fastbow.SimilarityIndex(text_columns=list(table)).fit(table), "i")
    Path("a.csv").write_text("title,body,text\nlime,jam,sold\n")
    run("index", "a.csv", "--add", "-o", "i")
    run("index", "-", "--add", "-o", "i", given="lime jam\n")
    assert (found("i", query="lime"), found("i", query="sold")) == (["2", "3"], [])


def test_a_remembered_number_does_not_take_a_record_for_the_header():
    Path("a.csv").write_text("k1,plum jam\nk2,lime jam\n")
    run("index", "a.csv", "--no-header", "--text", 2, "-o", "i")
    assert "--no-header" in run("index", "a.csv", "--add", "-o", "i", status=1).stderr
    assert "4 records" in run("index", "a.csv", "--add", "--no-header", "-o", "i").stdout


@pytest.mark.parametrize("nanoseconds", [0, 1])
def test_times_with_zones_are_filtered(nanoseconds):
    times = pa.array([10**18 + nanoseconds, 2 * 10**18, None], pa.timestamp("ns", "Asia/Tokyo"))
    parquet.write_table(pa.table({"text": ["jam"] * 3, "at": times}), "a.parquet")
    run("index", "a.parquet", "--metadata", "at", "-o", "i")
    assert found("i", "at<2001-09-09T02:00Z") == found("a.parquet", "at<2020-01-01") == ["1"]
