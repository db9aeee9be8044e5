"""Kept columns, ids and copies without duplicates have the values that the input had."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from fastbow import corpus
from pyarrow import parquet

from tests.cli.support import run

TEXTS = ["late parcel", "late parcel", "wrong invoice"]
NOON, LAST = datetime(2026, 3, 1, 12), datetime(9999, 12, 31)
VIEW = pa.string_view()
# A value, its type, and the cell that a CSV gets.
VALUES = [
    (2**64 - 1, pa.uint64(), "18446744073709551615"),
    (-(2**53) - 1, pa.int64(), "-9007199254740993"),
    (np.float16(1.5), pa.float16(), "1.5"),
    (0.1 + 0.2, pa.float64(), "0.30000000000000004"),
    (Decimal("12345678901234567890.10"), pa.decimal128(38, 2), "12345678901234567890.10"),
    (Decimal("-1.50"), pa.decimal256(50, 2), "-1.50"),
    (date(1, 1, 1), pa.date32(), "0001-01-01"),
    (time(1, 2, 3, 4), pa.time64("us"), "01:02:03.000004"),
    (timedelta(hours=1), pa.duration("us"), "1:00:00"),
    (LAST, pa.timestamp("us"), "9999-12-31 00:00:00"),
    (1, pa.timestamp("ns"), "1970-01-01 00:00:00.000000001"),
    (0, pa.timestamp("ms", "Asia/Kolkata"), "1970-01-01 05:30:00+0530"),
    (b"\xff\0", pa.binary(2), "ff00"),
    (None, pa.null(), "parcel,,"),
    ("007", pa.dictionary(pa.int32(), pa.string()), "007"),
    ("007", VIEW, "007"),
    (["a", "b"], pa.list_(VIEW), "a|b"),
    ([1, 2], pa.list_(pa.int8(), 2), "[1, 2]"),
    ([1, 2], pa.list_view(pa.int8()), "[1, 2]"),
    ({"a": "b"}, pa.struct([("a", VIEW)]), '{""a"": ""b""}'),
    ([("a", 1)], pa.map_(VIEW, pa.int8()), '[[""a"", 1]]'),
    ({"a": [NOON]}, pa.struct([("a", pa.list_(pa.timestamp("us")))]), "2026-03-01 12:00:00"),
]


def column(path, name):
    return parquet.read_table(path)[name].to_pylist()


@pytest.mark.parametrize(("value", "kind", "cell"), VALUES, ids=[str(v[1]) for v in VALUES])
def test_each_type_of_parquet(value, kind, cell, model):
    try:
        parquet.write_table(pa.table({"text": TEXTS, "v": pa.array([value] * 3, kind)}), "a.pq")
    except pa.ArrowNotImplementedError:
        pytest.skip("This pyarrow cannot write the type.")
    whole = parquet.read_table("a.pq")
    run("dedupe", "a.pq", "--keep-all", "--unique", "u.pq", "-o", "groups.pq")
    assert parquet.read_table("u.pq").equals(whole[1:])
    for name in ("o.pq", "o.csv", "o.jsonl", "o.xlsx"):
        run("predict", model, "a.pq", "--keep-all", "-o", name)
    run("predict", model, "a.pq", "--id", "v", "-o", "ids.pq")
    assert column("o.pq", "v") == column("ids.pq", "v") == whole["v"].to_pylist()
    assert column("groups.pq", "v") == whole["v"].to_pylist()[:2]
    assert cell in Path("o.csv").read_text()


@pytest.mark.parametrize(
    "times",
    [pa.array([LAST] * 3), pa.array([1] * 3, pa.timestamp("ns")), pa.array([{"a": [LAST]}] * 3)],
)
def test_old_timestamps(times, model):
    table = pa.table({"text": TEXTS, "to": times})
    parquet.write_table(table, "a.pq", use_deprecated_int96_timestamps=True)
    run("predict", model, "a.pq", "--keep", "to", "-o", "o.pq")
    run("dedupe", "a.pq", "--unique", "u.pq")
    assert column("o.pq", "to")[1:] == column("u.pq", "to") == times.to_pylist()[1:]


def test_old_timestamps_that_no_unit_holds(model):
    table = pa.table({"text": ["a"], "to": [LAST], "at": pa.array([1], pa.timestamp("ns"))})
    parquet.write_table(table, "a.pq", use_deprecated_int96_timestamps=True)
    run("predict", model, "a.pq")
    assert "nanoseconds" in run("predict", model, "a.pq", "--keep-all", status=1).stderr


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
def test_a_copy_has_the_columns_that_folders_name(kind):
    for region, texts in (("north", TEXTS[:2]), ("south", TEXTS[2:])):
        (path := Path(f"d/region={region}/0.{kind}")).parent.mkdir(parents=True)
        lines = [json.dumps({"text": text}) for text in texts]
        path.write_text("\n".join(["text", *texts] if kind == "csv" else lines))
        if kind == "parquet":
            parquet.write_table(pa.table({"text": texts}), path)
    run("dedupe", "d", "--unique", f"u.{kind}")
    copy = corpus.read(f"u.{kind}", label="region")
    assert (list(copy), copy.labels()) == (TEXTS[1:], ["north", "south"])


def test_a_copy_of_files_whose_columns_differ():
    parquet.write_table(pa.table({"text": TEXTS[:1], "n": [7], "a": [1]}), "a.pq")
    parquet.write_table(pa.table({"n": ["007"], "text": TEXTS[2:]}), "b.pq")
    run("dedupe", "a.pq", "b.pq", "--unique", "u.pq")
    assert (column("u.pq", "n"), column("u.pq", "a")) == (["7", "007"], [1, None])


def test_a_copy_has_one_way_of_quoting():
    Path("a.tsv").write_text('id\ttext\n@1\t"late ""big"" parcel"\n')
    Path("b.tsv").write_text('id\ttext\n2\t"wrong" invoice\n')
    run("dedupe", "a.tsv", "b.tsv", "--unique", "u.tsv")
    (batch,) = corpus.read("u.tsv", id="id").batches()
    assert batch.texts.to_pylist() == ['late "big" parcel', '"wrong" invoice']
    assert batch.ids.to_pylist() == ["@1", "2"]


def test_a_copy_keeps_an_empty_text():
    Path("a.json").write_text('[{"text": ""}, {"text": "late parcel"}]')
    run("dedupe", "a.json", "--unique", "u.csv")
    assert list(corpus.read("u.csv")) == ["", "late parcel"]


@pytest.mark.parametrize(
    "command",
    [
        "predict {model} a.json --id key -o o.csv",
        "predict {model} a.json --id KEY --keep-all -o o.csv",
        "predict {model} a.json --keep user_id -o o.csv",
        "dedupe a.json --unique o.csv",
        "dedupe a.json --id key -o o.csv",
        "search a.json --id key --query late -o o.csv",
        "search a.json --queries a.json --query-id key -o o.csv",
        "match a.json a.json -o o.csv",
    ],
)
def test_an_id_is_neither_guarded_nor_run(command, model):
    rows = [{"key": "@kim", "user_id": "@kim", "text": text} for text in TEXTS]
    Path("a.json").write_text(json.dumps(rows))
    words = [word.format(model=model) for word in command.split()]
    assert "--no-formula-guard" in run(*words, status=1).stderr
    assert not Path("o.csv").exists()
    assert "guard" not in run(*words, "--no-formula-guard").stderr
    assert "@kim" in (written := Path("o.csv").read_text())
    assert "'" not in written


def test_ids_of_two_types_in_one_parquet_file(model):
    Path("a.jsonl").write_text('{"id": 7, "text": "a"}')
    Path("b.jsonl").write_text('{"id": "007", "text": "b"}')
    run("predict", model, "a.jsonl", "b.jsonl", "--id", "id", "-o", "o.pq")
    assert column("o.pq", "id") == ["7", "007"]


def test_a_time_that_no_text_spells(model):
    never = pa.array([2**63 - 1], pa.timestamp("us"))
    parquet.write_table(pa.table({"text": ["a"], "to": never}), "a.pq")
    assert ".parquet" in run("predict", model, "a.pq", "--keep-all", status=1).stderr
    run("predict", model, "a.pq", "--keep-all", "-o", "o.parquet")
    assert parquet.read_table("o.parquet")["to"].chunk(0) == never
