"""The verbs index, search, match and dedupe."""

import csv
import gzip
import io
import json
import re
from datetime import datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path

import fastbow
import pyarrow as pa
import pytest
from fastbow.jobs import searching
from fastbow.storage.atomic import locked
from pyarrow import parquet

from tests.cli.support import run

ARTICLES = "ID,Text,shelf\n007,red kite,1\n8,red fox,2\n9,grey heron,2\n"


def table(*arguments, delimiter=",", **options):
    printed = io.StringIO(run(*arguments, **options).stdout)
    return list(csv.DictReader(printed, delimiter=delimiter))


def found(*arguments, column="id"):
    return [row[column] for row in table("search", "a.fastbow", "--query", "red", *arguments)]


@pytest.fixture
def articles():
    Path("a.csv").write_text(ARTICLES)
    run(
        "index",
        "a.csv",
        "--id",
        "id",
        "--metadata",
        "shelf",
        "--weighting",
        "bm25",
        "-o",
        "a.fastbow",
    )


def test_an_index_is_built_changed_and_searched(articles):
    assert (found(), found("--where", "shelf=2")) == (["007", "8"], ["8"])
    assert found("--where", "shelf=2", "--where", "shelf=1", column="shelf") == ["1", "2"]
    Path("b.jsonl").write_text('{"id": 9, "text": "red red deer", "shelf": "3"}')
    changed = run("index", "b.jsonl", "--id", "id", "--add", "--remove", "007", "-o", "a.fastbow")
    assert (found(), changed.stdout) == (["9", "8"], "The index has 2 records.\n")
    direct = table("search", "a.csv", "--query", "red", "--where", "shelf=2", "--id", "id")
    assert [row["id"] for row in direct] == ["8"]


def test_an_index_takes_a_column_in_any_letter_case(articles):
    assert found("--where", "Shelf=2", "--keep", "SHELF", column="shelf") == ["2"]
    assert found("--where", "Shelf=2", "--where", "shelf=1") == ["007", "8"]
    Path("b.csv").write_text("id,text,Shelf\n9,red deer,3\n")
    run("index", "b.csv", "--id", "id", "--metadata", "Shelf", "--add", "-o", "a.fastbow")
    assert found("--where", "shelf=3") == ["9"]


def test_records_go_by_number_without_ids():
    run("index", "-", "-o", "a.fastbow", given="red kite\nred fox\n")
    run("index", "-", "--add", "--remove", 1, "-o", "a.fastbow", given="red deer\n")
    assert found(column="record") == ["2", "3"]
    assert "no record 1" in run("index", "--remove", 1, "-o", "a.fastbow", status=1).stderr


def test_an_index_from_python_is_searched():
    metadata = {"shelf": [3, 4], "score": [None, 0.5]}
    fastbow.save(
        fastbow.SimilarityIndex().fit(["red", "red"], ids=[5, 6], metadata=metadata), "a.fastbow"
    )
    assert found("--where", "shelf=4", column="score_metadata") == ["0.5"]
    run("index", "--remove", 5, "-o", "a.fastbow")
    assert found() == ["6"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("index --remove 8 --remove 77 -o a.fastbow", "the id '77'"),
        ("index a.csv a.csv --id id --add -o a.fastbow", "1 and 4 have the same id, '007'"),
        ("index a.csv --id id --add --metadata aisle -o a.fastbow", "no column 'aisle'"),
        ("index a.csv --add --ngrams 2 -o a.fastbow", "--ngrams does not go"),
        ("index a.csv --remove 8 -o a.fastbow", "--add"),
        ("index a.csv -o a.csv", "part of the input"),
        ("search a.fastbow --query x --where aisle=1", "no column 'aisle'"),
        ("search a.fastbow --query x --where shelf", "COL=VALUE"),
        ("search a.fastbow --query x --stemmer english", "saved index"),
        ("search a.fastbow --query x -o a.fastbow", "is the index"),
        ("dedupe a.fastbow", "a fastbow model or index"),
        ("dedupe a.csv --unique a.csv", "part of the input"),
        ("dedupe a.csv --unique b.parquet", "format of a.csv"),
        ("dedupe a.csv --method jaccard --ngrams 2", "does not go"),
        ("match a.csv a.csv --by aisle", "no column 'aisle'"),
    ],
)
def test_mistakes_change_nothing(arguments, message, articles):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status = 2 if any(word in message for word in ("not go", "--add", "COL=", "saved")) else 1
    assert message in run(*arguments.split(), status=status).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_two_changes_at_once_are_refused(articles):
    with locked(Path.cwd()):
        assert "Another job" in run("index", "--remove", 8, "-o", "a.fastbow", status=1).stderr


@pytest.mark.parametrize("data", ["a.csv", "a.fastbow"])
def test_queries_keep_their_ids(data, articles):
    Path("q.csv").write_text("id,text\nq7,heron\nq8,zzz\nq9,heron\n")
    assert [row["query_id"] for row in table("search", data, "--queries", "q.csv")] == ["q7", "q9"]
    rows = table("search", data, "--queries", "q.csv", "--unmatched")
    assert [(row["query_id"], row["rank"]) for row in rows] == [
        ("q7", "1"),
        ("q8", ""),
        ("q9", "1"),
    ]


def test_match():
    Path("l.csv").write_text(
        "Orders\n\nno;customer;Land\n007;Acme Crop;1\n008;Nobody;1\n009;Acme Corp;2\n"
    )
    parquet.write_table(
        pa.table({"name": ["Acme Corp", "Acme Co"], "land": [1, 2], "no": [4, 5]}), "r.parquet"
    )
    rows = table(
        "match",
        "l.csv",
        "r.parquet",
        "--text",
        "customer",
        "--right-text",
        "name",
        "--by",
        "land",
        delimiter=";",
    )
    assert list(rows[0]) == ["no", "customer", "Land", "name", "no_right", "score"]
    assert [(row["no"], row["no_right"]) for row in rows] == [
        ("007", "4"),
        ("008", ""),
        ("009", "5"),
    ]


def test_dedupe_tells_short_words_and_marks_apart():
    texts = "Unit 5 Mill Road\nUnit 7 Mill Road\nकमल नदी\nकमला नदी\nunit 5, mill road\n"
    rows = table("dedupe", "-", "--threshold", 1, "--scores", given=texts)
    assert [(row["record"], row["keep"]) for row in rows] == [("1", "1"), ("5", "1")]


def test_the_copy_has_every_other_byte():
    head, records = (
        "Title\r\n\r\nid;text\r\n",
        ['007;"red\r\nkite"\r\n', "1e3;=fox\r\n", '9;"Red\nkite"\r\n', "x;y;z\r\n"],
    )
    Path("a.csv").write_bytes("".join([head, *records]).encode())
    Path("b.csv").write_bytes(b"id;text\r\n10;=Fox\r\n11;deer\r\n")
    run("dedupe", "a.csv", "b.csv", "--unique", "out.csv.gz", "--skip-bad")
    expected = "".join([head, *records[:2], records[3], "11;deer\r\n"])
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == expected


@pytest.mark.parametrize("method", ["cosine", "jaccard"])
def test_leaks_are_listed_and_left_out(method):
    records = [
        {"text": text, "more": {"n": n}} for n, text in enumerate(["a red kite", "a grey fox"])
    ]
    Path("test.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    parquet.write_table(pa.Table.from_pylist(records), "test.parquet")
    Path("train.txt").write_text("a deer\nA red kite!\n")
    for kind in ("jsonl", "parquet"):
        flags = ("--against", "train.txt", "--method", method, "--unique", f"clean.{kind}")
        assert [(r["record"], r["match"]) for r in table("dedupe", f"test.{kind}", *flags)] == [
            ("1", "2")
        ]
    assert [json.loads(Path("clean.jsonl").read_text())] == records[1:]
    assert parquet.read_table("clean.parquet").to_pylist() == records[1:]


def test_an_added_id_with_zeros_in_front_is_another_id():
    Path("a.jsonl").write_text('{"id": 2, "text": "red fox"}')
    Path("b.csv").write_text("id,text\n002,red kite\n")
    run("index", "a.jsonl", "--id", "id", "-o", "a.fastbow")
    run("index", "b.csv", "--id", "id", "--add", "-o", "a.fastbow")
    assert found() == ["2", "002"]


def test_a_blank_key_agrees_with_nothing():
    Path("a.csv").write_text("text,land\nZenith,\nAcme,UK\n")
    assert [row["score"] for row in table("match", "a.csv", "a.csv", "--by", "land")] == ["", "1"]


@pytest.mark.parametrize(
    ("value", "typed"),
    [
        (3.0, "3"),
        (True, "True"),
        (Decimal("1.50"), "1.50"),
        (datetime(2020, 1, 2, 3), "2020-01-02 03:00:00"),
    ],
)
def test_a_filter_takes_a_value_as_it_is_typed(value, typed):
    parquet.write_table(pa.table({"text": ["red", "red"], "n": [None, value]}), "a.parquet")
    run("index", "a.parquet", "--metadata", "n", "-o", "a.fastbow")
    assert found("--where", f"n={typed}", column="record") == ["2"]
    assert (
        "no record has 'x'" in run("search", "a.fastbow", "--query", "red", "--where", "n=x").stderr
    )


@pytest.mark.parametrize(
    ("command", "flag"),
    [("match l.csv", "--right-text"), ("dedupe l.csv --against", "--against-text")],
)
def test_the_second_file_has_its_own_column(command, flag):
    files = {"l.csv": "name,n\nAcme,1\n", "r.csv": "firm,n\nAcme,2\n", "r.txt": "Acme\n"}
    for name, content in files.items():
        Path(name).write_text(content)
    assert flag in run(*command.split(), "r.csv", "--text", "name", status=1).stderr
    for other in (["r.csv", flag, "firm"], ["r.txt"]):
        assert table(*command.split(), *other, "--text", "name")[0]["score"] == "1"


def test_the_queries_have_their_own_column(articles):
    Path("q.csv").write_text("question,n\nheron,1\n")
    command = ["search", "a.csv", "--queries", "q.csv"]
    assert "--query-text" in run(*command, status=1).stderr
    assert [row["text"] for row in table(*command, "--query-text", "question")] == ["grey heron"]


@pytest.mark.parametrize("method", ["cosine", "jaccard"])
def test_the_advice_for_records_without_terms_works(method):
    command, texts = ["dedupe", "-", "--method", method], ":)\n:)\n"
    advice = re.findall(r"(--\w+) (\w+)", run(*command, given=texts).stderr)
    rows = table(*command, *chain.from_iterable(advice), given=texts)
    assert [row["record"] for row in rows] == ["1", "2"]


def test_an_index_that_has_just_changed_shows_the_new_metadata():
    index = fastbow.SimilarityIndex().fit(["red", "red fox"], ids=[1, 2], metadata={"n": [7, 8]})
    index.add(["red deer"], ids=[1], metadata={"n": [9]})
    wanted = searching.Search(["red", "owl"], None, 5, None, [("N", "=", "9")], None, False)
    matches, summary = searching.search(index, None, wanted)
    assert matches.select(["id", "n"]).to_pylist() == [{"id": 1, "n": 9}]
    assert summary == "Nothing was found for 1 of 2 queries."


def test_one_to_one_uses_each_right_record_once():
    Path("l.csv").write_text("text\nTansy Hal\nTansy Hall\n")
    Path("r.csv").write_text("text,no\nTansy Hall,1\nTansy Hal Farm Shop,2\n")
    assert [row["no"] for row in table("match", "l.csv", "r.csv")] == ["1", "1"]
    assert [row["no"] for row in table("match", "l.csv", "r.csv", "--one-to-one")] == ["2", "1"]


def test_several_text_columns_are_compared_each_with_its_own():
    note = "asked us to send the spring catalogue by post to the same address as last year"
    Path("l.csv").write_text(f"Name,note,x\nWren,{note},1\nIvo,{note},2\nWREN,{note}.,3\n")
    Path("r.csv").write_text(f"who,said\nOla,{note}\nWren,spring catalogue by post\n")
    both = "--text", "name", "--text", "note"
    rows = table("dedupe", "l.csv", *both, "--keep", "x")
    assert [list(row)[:3] for row in rows] == [["x", "group", "record"]] * 2
    assert [row["x"] for row in rows] == ["1", "3"]
    rows = table("match", "l.csv", "r.csv", *both, "--right-text", "who", "--right-text", "said")
    assert rows[0]["who"] == "Wren"


def test_dedupe_compares_only_within_a_shop():
    lines = ["shop,text", "north,blue mug", "south,blue mug", "south,Blue mug.", ",blue mug"]
    Path("a.csv").write_text("\n".join([*lines, ""]))
    Path("b.csv").write_text("Shop,text\nnorth,blue mug\n")
    rows = table("dedupe", "a.csv", "--by", "shop", "--unique", "out.csv")
    assert [list(row.values()) for row in rows] == [["1", "2", "blue mug"], ["1", "3", "Blue mug."]]
    assert Path("out.csv").read_text().splitlines() == [*lines[:3], lines[4]]
    rows = table("dedupe", "a.csv", "--by", "shop", "--against", "b.csv")
    assert [row["record"] for row in rows] == ["1"]


def test_dedupe_is_strict_unless_told_otherwise():
    texts = "cats chase dogs\ndogs chase cats\nset it to -5\nset it to 5\n"
    assert table("dedupe", "-", given=texts) == []
    assert [row["record"] for row in table("dedupe", "-", "--no-strict", given=texts)] == ["1", "2"]


@pytest.mark.parametrize("options", [(), ("--weighting", "bm25"), ("--keep-case",)])
def test_search_finds_short_words_in_any_script(options):
    texts = "vitamin C\nvitamin D\n寿司が好きです\n"
    rows = table("search", "-", "--query", "D", "--query", "寿司", *options, given=texts)
    assert [row["record"] for row in rows] == ["2", "3"]


def test_a_whole_number_agrees_with_itself_written_as_a_float():
    Path("l.csv").write_text("text,year\nWren,1999.0\nWren,1999.5\nWren,01999\nWren,19990\n")
    Path("r.csv").write_text("text,year\nWren,1999\n")
    rows = table("match", "l.csv", "r.csv", "--by", "year")
    assert [row["score"] for row in rows] == ["1", "", "", ""]


def test_match_compares_nested_columns():
    records = [{"n": n, "p": {"a": "mug", "b": "blue", "shop": n}} for n in ("north", "south")]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    columns = "--text", "p.a", "--text", "p.b", "--by", "p.shop"
    rows = table("match", "a.jsonl", "a.jsonl", *columns)
    assert [row["n_right"] for row in rows] == ["north", "south"]


@pytest.mark.parametrize(
    "option",
    ["--text a", "--delimiter ;", "--no-header", "--skip-bad", "--encoding utf-8", "--no-quotes"],
)
def test_reading_options_are_refused_when_no_data_is_read(option):
    run("index", "-", "-o", "a.fastbow", given="red kite\nred fox\n")
    for verb in ("search a.fastbow --query red", "index --remove 1 -o a.fastbow"):
        assert "does not go with" in run(*verb.split(), *option.split(), status=2).stderr


def test_texts_that_the_analysis_leaves_empty_are_counted():
    Path("a.csv").write_text("id,text\n1,the\n2,the\n3,\n4,kite\n")
    assert "2 texts had no terms" in run("dedupe", "a.csv", "--stop-words", "english").stderr
    assert "no terms" not in run("dedupe", "a.csv").stderr
