"""Several columns of text or labels, and columns that are copied to the output."""

import csv
import datetime
import io
import json
import uuid
from decimal import Decimal
from pathlib import Path

import fastbow
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastbow import corpus
from pyarrow import parquet

from tests.cli.support import REVIEWS, run

TICKETS = pd.DataFrame(
    {
        "No": [f"{number:03}" for number in range(40)],
        "Subject": ["refund", None, "crash", "bug"] * 10,
        "Body": [f"{word} {n}x" for n in range(10) for word in ("pay", "bill", "freeze", "hang")],
        "Queue": ["billing", "billing", "support", "support"] * 10,
    }
)
JOINED = (TICKETS["Subject"].fillna("") + " " + TICKETS["Body"]).tolist()
SAVERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "json": lambda table, path: table.to_json(path, orient="records", indent=1),
}
COLUMNS = ("--text", "Subject", "--text", "body", "--label", "Queue")


def saved(table, kind):
    SAVERS[kind](table, path := f"in.{kind}")
    return path


def rows(*arguments, delimiter=","):
    return list(csv.DictReader(io.StringIO(run(*arguments).stdout), delimiter=delimiter))


@pytest.mark.parametrize("kind", SAVERS)
def test_a_model_reads_and_remembers_several_columns(kind):
    path = saved(TICKETS, kind)
    assert list(corpus.read(path, ["subject", "Body"])) == JOINED
    run("train", path, *COLUMNS, "-o", "model")
    found = rows("predict", "model", path, "--keep", "no", "--keep", "Queue")
    assert list(found[0]) == ["No", "Queue", "label", "score"]
    assert [(r["No"], r["label"]) for r in found] == list(
        zip(TICKETS.No, TICKETS.Queue, strict=True)
    )
    assert json.loads(run("evaluate", "model", path, "--json").stdout)["accuracy"] == 1


def test_remembered_columns_are_only_a_default():
    run("train", saved(TICKETS, "csv"), *COLUMNS, "-o", "model")
    assert "Subject, body" in run("inspect", "model").stdout
    assert "support" in run("predict", "model", "-", given="a crash\n").stdout
    assert len(rows("predict", "model", REVIEWS)) == 120
    assert len(rows("predict", "model", "in.csv", "--text", "No")) == 40
    path = saved(TICKETS.drop(columns="Body"), "csv")
    assert "no column 'body'" in run("predict", "model", path, status=1).stderr
    path = saved(TICKETS.rename(columns={"Body": "text"}), "csv")
    assert "no column 'body'" in run("predict", "model", path, status=1).stderr


def test_scoring_a_model_on_its_own_answers_is_refused():
    run("train", saved(TICKETS, "csv"), *COLUMNS, "-o", "model")
    run(
        "predict", "model", saved(TICKETS.drop(columns="Queue"), "csv"), "--keep-all", "-o", "p.csv"
    )
    assert "pass --label label" in run("evaluate", "model", "p.csv", status=1).stderr
    assert run("evaluate", "model", "p.csv", "--label", "label").stderr == ""


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_estimators_take_frames(frame):
    columns, labels = ["Subject", "Body"], TICKETS["Queue"].tolist()
    table = frame(pa.table(TICKETS).to_pydict())
    model = fastbow.TextClassifier(text_columns=columns).fit(table, labels)
    expected = fastbow.TextClassifier().fit(JOINED, labels)
    fastbow.save(model, "model")
    for each in (fastbow.load("model"), model.partial_fit([], [])):
        assert each.predict_proba(table).tolist() == expected.predict_proba(JOINED).tolist()
    assert model.explain(TICKETS.iloc[1]) == expected.explain(JOINED[1])
    index = fastbow.SimilarityIndex(text_columns=columns).fit(table).add(table)
    assert index.search(table, 2)[0][5].tolist() == [5, 45]
    with pytest.raises(ValueError, match="no column 'Body'"):
        model.predict(TICKETS[["No", "Subject"]])
    assert model.explain(TICKETS[1:2]) == expected.explain(JOINED[1])
    for row in (TICKETS.iloc[1], TICKETS.iloc[1].to_dict()):
        with pytest.raises(ValueError, match="got one row"):
            model.predict(row)
    assert model.predict(pd.Series(JOINED)).shape == (40,)


def test_tune_takes_a_frame():
    model = fastbow.tune(TICKETS, TICKETS["Queue"], text_columns=["Subject", "Body"])
    assert model.score(TICKETS, TICKETS["Queue"]) == 1


TEXTS = [f"{text} {n}x" for n in range(10) for text in ("wing sky", "wing", "sky", "stone")]
SETS = [["air", "bird"], ["bird"], ["air"], []] * 10


@pytest.mark.parametrize("kind", SAVERS)
@pytest.mark.parametrize("flags", ["--label-separator ;", "--label air --label bird"])
def test_several_labels_go_round(kind, flags):
    columns = {"air": [int("air" in s) for s in SETS], "bird": ["bird" in s for s in SETS]}
    columns = columns if "air" in flags else {"label": ["; ".join(s) or None for s in SETS]}
    path = saved(pd.DataFrame({"text": TEXTS} | columns), kind)
    run("train", path, *flags.split(), "--model", "svm", "--holdout", 0, "-o", "model")
    assert fastbow.load("model").predict(TEXTS) == SETS
    run("predict", "model", path, "--keep", "text", "-o", out := f"out.{kind}")
    for data in ([path], [out, "--label", "label"]):
        report = json.loads(run("evaluate", "model", *data, "--json").stdout)
        assert (report["accuracy"], report["documents"]) == (1, 40)


def test_a_cell_that_is_not_0_or_1_is_a_bad_record():
    Path("a.csv").write_text("text,a,b\nred,1,\nfox,0,2\n")
    with pytest.raises(ValueError, match="line 3: the record has '2' for the label 'b'"):
        corpus.read("a.csv", label=["a", "b"]).labels()


def test_every_cell_stays_as_it_was_typed(model):
    header = "Zip;When;Card;Text;Label;;Zip"
    lines = ['007;03/04/2021;12345678901234567890;"a; ""b""";1,50;x;y', "1e3;;NA;broke;;;"]
    Path("a.csv").write_text("\n".join(["Export", "", header, *lines]))
    run("predict", model, "a.csv", "--keep-all", "-o", "out.csv")
    first, *others = csv.reader(Path("out.csv").read_text().splitlines(), delimiter=";")
    assert first == [*header.split(";")[:-1], "Zip_2", "fastbow_label", "score"]
    assert [row[:-2] for row in others] == list(csv.reader(lines, delimiter=";"))


def test_json_values_stay_as_they_were_typed(model):
    kept = '"n": 1.50, "big": 123456789012345678901, "deep": {"a": [1e3, null, true]}, "s": "7"'
    lines = [f'{{"text": "a", {kept}}}', *['{"text": "b"}'] * 150, '{"text": "c", "late": false}']
    Path("a.jsonl").write_text("\n".join(lines))
    run("predict", model, "a.jsonl", "--keep-all", "-o", "out.jsonl")
    first, *_, last = Path("out.jsonl").read_text().splitlines()
    assert (kept in first, json.loads(last)["late"]) == (True, False)
    assert rows("predict", model, "a.jsonl", "--keep", "deep.a")[0]["deep.a"] == "[1e3, null, true]"


def test_files_with_other_columns_share_an_output(model):
    Path("a.csv").write_text("text,n,only\nred,007,x\n")
    parquet.write_table(pa.table({"N": [8], "Text": ["fox"]}), "b.parquet")
    found = corpus.predict(fastbow.load(model), corpus.read(["a.csv", "b.parquet"], keep=True))
    expected = {"text": ["red", "fox"], "n": ["007", "8"], "only": ["x", None]}
    assert found.drop_columns(["label", "score"]).to_pydict() == expected


def test_the_other_verbs_keep_columns():
    Path("a.csv").write_text("no;text;score\n007;red kite;1\n008;grey fox;2\n009;Red kite;3\n")
    found = rows("search", "a.csv", "--query", "fox", "--keep", "no", delimiter=";")
    assert list(found[0].items())[:2] == [("no", "008"), ("query", "fox")]
    found = rows("dedupe", "a.csv", "--keep-all", "--scores", delimiter=";")
    assert list(found[0]) == ["no", "text", "score", "group", "record", "keep", "fastbow_score"]
    assert [(row["no"], row["score"]) for row in found] == [("007", "1"), ("009", "3")]
    found = rows("match", "a.csv", "a.csv", "--keep", "no", delimiter=";")
    assert list(found[0]) == ["no", "text", "no_right", "text_right", "score"]
    assert "no column 'x'" in run("match", "a.csv", "a.csv", "--keep", "x", status=1).stderr


IDS = {
    "2024-05-06 07:08:09.000000001": pa.array([1714979289000000001], pa.timestamp("ns")),
    "2024-05-06": pa.array([datetime.date(2024, 5, 6)]),
    "1.50": pa.array([Decimal("1.50")]),
    "": pa.array([float("nan")]),
    "ff00": pa.array([b"\xff\0"]),
    "0:00:05": pa.array([5], pa.duration("s")),
    '{"a": 1}': pa.array([{"a": 1}]),
}
if hasattr(pa, "uuid"):
    IDS[str(uuid.UUID(int=7))] = pa.array([uuid.UUID(int=7).bytes], pa.uuid())
if int(pa.__version__.split(".")[0]) >= 21:
    IDS["viewed"] = pa.array(["viewed"], pa.string_view())


@pytest.mark.parametrize("written", IDS)
def test_ids_of_any_type_are_written(written, model):
    parquet.write_table(pa.table({"id": IDS[written], "text": ["red"]}), "a.parquet")
    for verb in (["predict", model], ["search", "--query", "red"]):
        assert rows(*verb, "a.parquet", "--id", "id")[0]["id"] == written
        for kind in ("xlsx", "parquet", "jsonl"):
            run(*verb, "a.parquet", "--id", "id", "-o", f"out.{kind}")
        assert "id" in json.loads(Path("out.jsonl").read_text(), parse_constant=pytest.fail)


def test_mistakes_are_named_by_id():
    table = pd.read_csv(REVIEWS).assign(id=lambda t: "<review>" + t["id"].astype(str))
    texts = dict(zip(table["id"], table["text"], strict=True))
    printed = run("train", saved(table, "csv"), "--id", "id", "--html", "a.html", "-o", "m").stdout
    page = Path("a.html").read_text()
    assert printed.split()[5] in page
    assert ("&lt;review&gt;" in page, "<review>" in page) == (True, False)
    saved(table.assign(label="positive"), "csv")
    mistakes = json.loads(run("evaluate", "m", "in.csv", "--id", "id", "--json").stdout)["mistakes"]
    assert [m["text"] for m in mistakes] == [texts[m["id"]] for m in mistakes] != []
    assert mistakes[0]["id"] in run("evaluate", "m", "in.csv", "--id", "id").stdout


def test_a_model_with_another_separator_reads_what_it_predicted():
    frame = pd.DataFrame({"text": TEXTS, "label": [";".join(labels) for labels in SETS]})
    run("train", saved(frame, "csv"), "--label-separator", ";", "-o", "model")
    run("predict", "model", "in.csv", "--keep", "text", "-o", "p.csv")
    result = run("evaluate", "model", "p.csv", "--label", "label")
    assert (result.stdout[:15], result.stderr) == ("Accuracy 1.0000", "")
