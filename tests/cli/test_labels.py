"""What the labels in files mean, and that each input has its own options."""

import json
import re
import warnings
from pathlib import Path

import dask.dataframe as dd
import fastbow
import pandas as pd
import pytest
from fastbow import corpus
from sklearn.pipeline import make_pipeline

from tests.cli.support import run

WORDS = "delayed missing soaked crushed heavy smallest enormous strange old newest urgent duplicate"
POST = [f"{word} parcel" for word in WORDS.split()]
BILL = [text.replace("parcel", "invoice") for text in POST]


def write(labels, texts=POST + BILL, path="t.csv", **more):
    pd.DataFrame({"text": texts, "label": labels, **more}).to_csv(path, index=False)
    return path


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return function(*arguments, **options), " ".join(str(each.message) for each in caught)


@pytest.fixture
def small():
    texts = ["late parcel", "lost parcel", "wrong invoice", "double invoice"]
    fastbow.save(fastbow.TextClassifier().fit(texts, ["post", "post", "bill", "bill"]), "m")
    return "m"


SPELLINGS = [
    (["Post"] * 5 + ["post"] * 7, "post"),
    (["POST"] * 6 + ["post"] * 6, "POST"),
    ([" post"] * 4 + ["post\u00a0"] * 3 + ["Post"] * 5, "post"),
    (["post "] * 12, "post"),
    (["1"] * 7 + ["1.0"] * 3 + ["1,00"] * 2, "1"),
    (["cafe\u0301"] * 5 + ["caf\u00e9"] * 6 + ["CAF\u00c9"], "caf\u00e9"),
]


@pytest.mark.parametrize(("spellings", "name"), SPELLINGS)
@pytest.mark.parametrize("flags", [[], ["--holdout", 0], ["--model", "svm"], ["--model", "knn"]])
def test_spellings_train_the_model_of_a_clean_file(spellings, name, flags):
    clean = run("train", write([name] * 12 + ["bill"] * 12), "-o", "a", *flags)
    messy = run("train", write(spellings + ["bill"] * 12), "-o", "b", *flags)
    assert messy.stdout == clean.stdout
    assert messy.stderr.count("Merged the spellings") == 1
    assert Path("a").read_bytes() == Path("b").read_bytes()


@pytest.mark.parametrize(("spellings", "name"), SPELLINGS)
def test_spellings_in_python(spellings, name):
    data, expected = corpus.read(write(spellings + ["bill"] * 12)), [name] * 12 + ["bill"] * 12
    assert quietly(data.labels)[0] == expected
    pipeline = make_pipeline(fastbow.CountVectorizer(), fastbow.MultinomialNB())
    assert quietly(corpus.train, data, pipeline)[0].predict(POST + BILL).tolist() == expected
    found = quietly(corpus.audit, data, top=24)[0]
    assert sorted(found.suspects["label"].to_pylist()) == sorted(expected)
    model = fastbow.TextClassifier().fit(POST + BILL, expected)
    assert quietly(corpus.evaluate, model, data)[0].accuracy == 1


@pytest.mark.parametrize("labels", [["1", "1,000"], ["1.1", "1.10"], ["7", "007"], ["e", "é"]])
def test_other_labels_stay_apart(labels):
    model = corpus.train(corpus.read(write(sorted(labels * 12))), holdout=0)
    assert model.classes_.tolist() == sorted(labels)


def test_numbers_beside_a_csv_are_its_text():
    pd.DataFrame({"text": POST, "label": 1}).to_parquet("a.parquet")
    data = corpus.read(["a.parquet", write(["1.0"] * 2 + ["2"] * 10, BILL)])
    assert quietly(corpus.train, data, holdout=0)[0].classes_.tolist() == ["1", "2"]


def test_a_late_zero_fraction_in_json_is_a_whole_number():
    Path("t.jsonl").write_text('{"text":"a","label":2}\n' * 200 + '{"text":"b","label":-1.00}')
    assert corpus.read("t.jsonl").labels() == [2] * 200 + [-1]


def test_spellings_among_several_labels():
    write(["post|Late"] * 4 + ["Post|post|late"] * 8 + ["bill"] * 12)
    data = corpus.read("t.csv", label_separator="|")
    assert quietly(corpus.train, data, holdout=0)[0].classes_.tolist() == ["bill", "late", "post"]


def test_estimators_keep_spellings_apart_and_evaluate_obeys_them():
    labels = ["post"] * 12 + ["Post"] * 12
    model = fastbow.TextClassifier().fit(POST + BILL, labels)
    assert model.classes_.tolist() == ["Post", "post"]
    assert corpus.evaluate(model, corpus.read(write(labels))).accuracy == 1


@pytest.mark.parametrize(
    "labels",
    [
        [1000 + 7 * at for at in range(200)],
        [1000 + 7 * (at % 40) for at in range(200)],
        [18 + at % 70 for at in range(200)],
        list(range(1, 201)),
        [f"${at % 30}.50" for at in range(200)],
        [*(at % 50 / 7 for at in range(199)), "unknown"],
    ],
)
def test_a_quantity_is_refused_with_advice_that_works(labels):
    write(labels, [f"parcel {at}" for at in range(200)])
    assert "look like a quantity" in run("audit", "t.csv", status=1).stderr
    error = run("train", "t.csv", "-o", "m", status=1).stderr
    assert not Path("m").exists()
    run("train", "t.csv", "-o", "m", re.search(r"pass (--numeric-labels)\.", error)[1])
    assert len(fastbow.load("m").classes_) == len(set(labels))


@pytest.mark.parametrize("name", [int, lambda n: n + 1, "{:04}".format, lambda n: n % 10 / 2])
def test_numbered_classes_codes_and_ratings_are_no_quantity(name):
    labels = [name(at % 77) for at in range(231)]
    data = corpus.read(write(labels, [f"parcel {at}" for at in range(231)]))
    assert len(corpus.train(data, holdout=0).classes_) == len(set(labels))


@pytest.mark.parametrize(("column", "first"), [("label", 101), ("Product Code", 4000), ("y", -1)])
def test_whole_numbers_that_repeat_are_codes(column, first):
    rows = [f"parcel {at},{first + at % 30}" for at in range(300)]
    Path("t.csv").write_text("\n".join([f"text,{column}", *rows]))
    assert len(corpus.train(corpus.read("t.csv", label=column), holdout=0).classes_) == 30
    Path("t.csv").write_text("\n".join(["text,age", *(f"{row}0" for row in rows)]))
    assert "quantity" in run("train", "t.csv", "--label", "age", "-o", "m", status=1).stderr


def test_only_a_column_of_single_labels_can_be_a_quantity():
    codes = range(500, 650, 5)
    for code in codes:
        Path(f"d/{code}").mkdir(parents=True)
        Path(f"d/{code}/a.txt").write_text(f"parcel {code}")
    Path("t.txt").write_text("".join(f"__label__{code} parcel {code}\n" for code in codes))
    tags = write([f"{code}|500" for code in codes], [f"parcel {code}" for code in codes])
    for data in (corpus.read("d"), corpus.read("t.txt"), corpus.read(tags, label_separator="|")):
        assert len(quietly(corpus.train, data, holdout=0)[0].classes_) == 30


def test_records_with_no_label_are_left_out_and_counted(small):
    Path("t.csv").write_text("text,label\nlate parcel,post\nlost,\nwrong invoice,bill\nfig, \n")
    note = "Left out 2 records with no label. The first: t.csv, line 3."
    assert note in run("train", "t.csv", "--holdout", 0, "-o", "new").stderr
    assert set(fastbow.load("new").vectorizer_.vocabulary_) & {"late", "lost", "fig"} == {"late"}
    result = run("evaluate", small, "t.csv", "--json")
    report = json.loads(result.stdout)
    assert [report[n] for n in ("documents", "accuracy", "skipped", "unlabelled")] == [2, 1, 0, 2]
    assert note in result.stderr
    Path("t.csv").write_text("text,label\nlate parcel,post\nlost,\nwrong,invoice,bill\n")
    assert "line 4" in run("evaluate", small, "t.csv", status=1).stderr


def test_an_audit_counts_records_with_no_label_in_its_numbers():
    write(["", "bill"] + ["post"] * 10 + ["bill"] * 12)
    assert run("audit", "t.csv", "--top", 1).stdout.splitlines()[1].startswith("2,bill,post,")


@pytest.mark.parametrize("name", ["p.csv", "p.jsonl", "p.parquet", "p.xlsx"])
@pytest.mark.parametrize("other", ["stars", "score"])
def test_predictions_are_not_taken_for_the_truth(small, name, other):
    Path("t.csv").write_text(f"text,truth,{other}\nlate parcel,bill,5\nwrong invoice,post,3\n")
    run("predict", small, "t.csv", "--keep-all", "--top", 2, "-o", name)
    assert "true labels with --label" in run("evaluate", small, name, status=1).stderr
    assert "Accuracy 0.0000" in run("evaluate", small, name, "--label", "truth").stdout
    assert "Accuracy 1.0000" in run("evaluate", small, name, "--label", "label").stdout


@pytest.mark.parametrize("scores", [[1, 5], [0.8, 0.667], [1, 0.75]])
def test_ratings_in_a_column_named_score_are_no_predictions(small, scores):
    write(["Post", "Bill"], ["late parcel", "wrong invoice"], score=scores)
    assert "Accuracy 1.0000" in run("evaluate", small, "t.csv").stdout


def test_dask_series_with_other_indexes_are_refused():
    columns = {0: "late parcel", 1: "wrong invoice"}, {1: "bill", 0: "post"}
    texts, labels = (dd.from_pandas(pd.Series(column), 1, sort=False) for column in columns)
    with pytest.raises(ValueError, match="different indexes"):
        corpus.train(texts, labels=labels, holdout=0)
    texts, labels = (column.reset_index(drop=True) for column in (texts, labels))
    assert corpus.train(texts, labels=labels, holdout=0).predict(["late"]).tolist() == ["bill"]


SECOND = {
    "right": ["match", "l.csv", "r.csv"],
    "query": ["search", "l.csv", "--queries", "r.csv"],
    "against": ["dedupe", "l.csv", "--against", "r.csv"],
}


@pytest.mark.parametrize("side", SECOND)
def test_each_input_has_its_own_encoding(side):
    def found(left, right, *flags, status=0):
        for name, encoding in (("l.csv", left), ("r.csv", right)):
            Path(name).write_text("text\nпосылка\n", encoding)
        return run(*SECOND[side], *flags, status=status)

    expected = found("utf-8", "utf-8").stdout
    assert "посылка" in expected
    for right in ("utf-8", "utf-8-sig"):
        assert found("cp1251", right, "--encoding", "cp1251").stdout == expected
    assert f"with --{side}-encoding" in found("utf-8", "cp1251", status=1).stderr
    assert found("utf-8", "cp1251", f"--{side}-encoding", "cp1251").stdout == expected


@pytest.mark.parametrize("side", SECOND)
def test_each_input_has_its_own_layout(side):
    Path("l.csv").write_text("id,text\n1,late parcel\n")
    Path("r.csv").write_text("id,text\n1,late parcel\n")
    expected = run(*SECOND[side]).stdout
    Path("l.csv").write_text("a:b\nid:text\n1:late parcel\n")
    flags = "--delimiter", ":", "--skip-rows", 1
    assert run(*SECOND[side], *flags).stdout.replace(":", ",") == expected
    Path("r.csv").write_text("a:b\nid:text\n1:late parcel\n")
    assert run(*SECOND[side], *flags).stdout.replace(":", ",") == expected


def test_only_columns_that_go_by_number_share_the_lack_of_a_header():
    Path("l.csv").write_text("1,late parcel\n")
    Path("r.csv").write_text("7,late parcel\n")
    flags = "--no-header", "--text", 2
    assert ",7,late parcel,1\n" in run(*SECOND["right"], *flags).stdout
    Path("r.csv").write_text("id,name\n7,late parcel\n")
    assert ",7,late parcel,1\n" in run(*SECOND["right"], *flags, "--right-text", "name").stdout
