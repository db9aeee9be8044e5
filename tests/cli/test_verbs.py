"""The command, run as it is installed or, where only the options differ, in this process."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import fastbow
import pyarrow as pa
import pytest
from click.testing import CliRunner
from fastbow import cli
from fastbow.cli import model_options
from fastbow.training.candidates import FEATURES, WEIGHTINGS, Candidate
from pyarrow import parquet
from sklearn.feature_extraction import text
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from tests.cli.support import COMMAND, REVIEWS, installed, run
from tests.support import not_on_windows

ROWS = list(csv.DictReader(Path(REVIEWS).read_text().splitlines()))
TEXTS, LABELS = ([row[name] for row in ROWS] for name in ("text", "label"))
ORACLE = make_pipeline(
    text.TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True),
    MultinomialNB(alpha=0.02),
).fit(TEXTS, LABELS)


def table(output):
    return list(csv.DictReader(io.StringIO(output)))


def write(name):
    """The reviews in the format of this name. Gives their order there."""
    pairs = list(zip(TEXTS, LABELS, strict=True))
    if name == "folder":
        for at, (review, label) in enumerate(pairs):
            Path(name, label).mkdir(parents=True, exist_ok=True)
            Path(name, label, f"{at:03}.txt").write_text(review)
        return sorted(range(len(pairs)), key=LABELS.__getitem__)
    lines = {
        "tsv": ["Label\tTEXT", *(f"{label}\t{review}" for review, label in pairs)],
        "jsonl": list(map(json.dumps, ROWS)),
        "fasttext": [f"__label__{label} {review}" for review, label in pairs],
    }
    if name.endswith("parquet"):
        parquet.write_table(pa.Table.from_pylist(ROWS), name)
    else:
        with pa.output_stream(name) as file:
            file.write("\n".join(lines[name.split(".")[1]]).encode())
    return range(len(pairs))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.tsv.zst", "a.jsonl.gz", "a.parquet", "a.fasttext", "folder"])
def test_each_format_gives_scikit_learns_model(name):
    texts = [TEXTS[at] for at in write(name)]
    installed("train", name, "-o", "model", "--holdout", 0)
    rows = table(installed("predict", "model", name))
    assert [row["label"] for row in rows] == ORACLE.predict(texts).tolist()
    scores = [float(row["score"]) for row in rows]
    assert scores == pytest.approx(ORACLE.predict_proba(texts).max(axis=1), rel=1e-12)
    assert ("file" in rows[0]) == (name == "folder")


@pytest.mark.slow
def test_lines_on_standard_input(model):
    rows = table(installed("predict", model, "-", given=b"It broke\n\nGreat value\n"))
    assert [row["label"] for row in rows] == ORACLE.predict(
        ["It broke", "", "Great value"]
    ).tolist()


@pytest.mark.slow
def test_evaluate(model):
    report = json.loads(installed("evaluate", model, REVIEWS, "--json", "--html", "report.html"))
    assert (report["accuracy"], report["documents"]) == (ORACLE.score(TEXTS, LABELS), 120)
    assert "<svg" in Path("report.html").read_text("utf-8")


@pytest.mark.slow
def test_explain_and_inspect(model):
    assert installed("explain", model, "It broke", "--threads", 1).startswith(
        "negative over positive"
    )
    assert run("explain", model, "-", "--label", "positive", given="It broke").stdout.startswith(
        "positive over negative by -"
    )
    assert f"terms       {len(ORACLE[0].vocabulary_)}\n" in installed("inspect", model)


@pytest.mark.slow
def test_search():
    queries = ["handle cracked", "zebra", "great value"]
    Path("queries.txt").write_text("\n".join(queries))
    rows = table(installed("search", REVIEWS, "--queries", "queries.txt", "--top", 2, "--id", "id"))
    vectorizer = text.TfidfVectorizer(token_pattern=r"\w+").fit(TEXTS)
    scores = cosine_similarity(vectorizer.transform(queries), vectorizer.transform(TEXTS))
    assert [(row["query"], row["rank"]) for row in rows] == [
        (q, r) for q in queries[::2] for r in "12"
    ]
    for row in rows:
        found, at = scores[queries.index(row["query"])], int(row["record"]) - 1
        assert float(row["score"]) == pytest.approx(sorted(found)[-int(row["rank"])])
        assert (float(row["score"]), row["id"], row["text"]) == (
            pytest.approx(found[at]),
            row["record"],
            TEXTS[at],
        )
    assert run("search", REVIEWS, "--query", "zebra").stdout == "query,rank,score,record,text\n"


@pytest.mark.slow
def test_dedupe():
    output = installed("dedupe", "-", given=b"red kite\ngrey heron\n\nRed, kite!\nfox\nkite red\n")
    assert output == 'group,record,text\n1,1,red kite\n1,4,"Red, kite!"\n'
    assert run("dedupe", "-", given="red\nfox\n").stdout == "group,record,text\n"


@pytest.mark.slow
def test_vectorize(model):
    assert "120 rows" in installed("vectorize", REVIEWS, "-o", "tfidf")
    run("vectorize", REVIEWS, "-o", "saved", "--vectorizer", model)
    run("vectorize", REVIEWS, "-o", "hashed", "--hash", 64)
    oracles = {
        "tfidf": text.TfidfVectorizer().fit(TEXTS),
        "saved": ORACLE[0],
        "hashed": text.HashingVectorizer(n_features=64),
    }
    for folder, oracle in oracles.items():
        assert abs(fastbow.corpus.Shards(folder).matrix() - oracle.transform(TEXTS)).max() < 1e-12


@pytest.mark.parametrize("name", ["o.csv", "o.TSV", "o.jsonl.gz", "o.csv.zst", "o.parquet"])
def test_output_formats(name, model):
    run("predict", model, REVIEWS, "-o", name, "--id", "id")
    read = fastbow.corpus.read(name, text="id")
    assert (list(read), read.labels()) == ([r["id"] for r in ROWS], ORACLE.predict(TEXTS).tolist())


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        ("--model svm -C 3 --ngrams 1", "LinearSVC(C=3.0"),
        ("--model nbsvm --weighting binary --negation", "binary=True, negation=True"),
        ("--model logistic --stop-words english --stemmer english", "stemmer='english'"),
        ("--model knn --neighbors 3 --analyzer char_wb", "ngram_range=(2, 4)"),
        ("--model complement --min-df 2 --max-df .5 --max-features 9", "terms       9\n"),
        ("--model bernoulli --hash 256 --keep-case --strip-accents", "alternate_sign=False"),
        ("--weighting bm25 --tokenizer unicode --threshold 0.7", "threshold   0.7"),
        ("--tune", "candidates"),
    ],
)
def test_options(flags, shown):
    assert "Accuracy" in run("train", REVIEWS, "-o", "model", *flags.split()).stdout
    assert shown in run("inspect", "model").stdout
    rows = table(run("predict", "model", REVIEWS).stdout)
    assert [row["label"] for row in rows] == fastbow.load("model").predict(TEXTS).tolist()


@pytest.mark.parametrize("weighting", model_options.WEIGHTINGS)
def test_names_mean_what_they_do_in_tune(weighting):
    run("train", REVIEWS, "-o", "model", "--holdout", 0, "--model", "knn", "--weighting", weighting)
    model, candidate = (
        fastbow.load("model"),
        Candidate("words and symbols 1-2", weighting, "kNN", 5),
    )
    vectorizer = fastbow.TfidfVectorizer(**FEATURES[candidate.features], **WEIGHTINGS[weighting])
    assert (model.vectorizer_.transform(TEXTS) != vectorizer.fit(TEXTS).transform(TEXTS)).nnz == 0
    assert model.classifier_.get_params() == candidate.classifier(0, None).get_params()


def test_held_out_scores_do_not_leak():
    rows = "".join(f"word{at},{at % 2}\n" for at in range(100))
    assert (
        "Accuracy 0.5000 on 20" in run("train", "-", "-o", "m", given=f"text,label\n{rows}").stdout
    )


def test_too_few_records_to_hold_out():
    result = run("train", "-", "-o", "model", given="text,label\nred,007\nfox,NA\n")
    assert "too few texts" in result.stderr
    assert fastbow.load("model").classes_.tolist() == ["007", "NA"]


def test_several_labels_and_abstaining():
    Path("a.txt").write_text(
        "__label__a __label__b red kite\n__label__a red fox\n__label__c elk\n" * 5
    )
    run("train", "a.txt", "-o", "model")
    assert table(run("predict", "model", "a.txt").stdout)[0]["label"] == "a|b"
    assert json.loads(run("evaluate", "model", "a.txt", "--json").stdout)["accuracy"] == 1
    run("train", REVIEWS, "-o", "model", "--min-confidence", 0.6)
    assert table(run("predict", "model", "-", given="zebra").stdout)[0]["label"] == ""


def test_labels_match_classes_as_they_are_written():
    fastbow.save(fastbow.TextClassifier().fit(["red", "fox"], [1, 2]), "model")
    result = run("evaluate", "model", "-", "--json", given="text,label\nred,1\nfox,2\nfox,3\n")
    assert json.loads(result.stdout)["confusion_matrix"] == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]


def test_no_records_give_a_header(model):
    assert run("predict", model, "-", given="text,label\n").stdout == "label,score\n"


HOSTILE = ["=1+1", " @SUM(A1)", "-2+cmd", "-1", 'a,"b"\nc', "\x1b]0;title\x07"]


@pytest.fixture
def hostile():
    words = [f"word{at}" for at in range(len(HOSTILE))]
    fastbow.save(fastbow.TextClassifier().fit(words, HOSTILE), "model")
    rows = [{"text": word, "label": label} for word, label in zip(words, HOSTILE, strict=True)]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))


def test_no_cell_is_a_formula(hostile):
    labels = [row["label"] for row in table(run("predict", "model", "in.jsonl").stdout)]
    assert labels == [f"'{label}" for label in HOSTILE[:3]] + HOSTILE[3:]
    run("predict", "model", "in.jsonl", "-o", "out.jsonl.gz")
    with gzip.open("out.jsonl.gz") as lines:
        assert [json.loads(line)["label"] for line in lines] == HOSTILE


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["predict model in.jsonl", "evaluate model in.jsonl"])
@pytest.mark.skipif(sys.platform != "linux", reason="needs a terminal that holds all the output")
def test_a_terminal_gets_no_escape_from_the_data(verb, hostile):
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run([COMMAND, *verb.split()], stdout=theirs, stderr=theirs, check=True)
    os.write(theirs, b"<end>")
    shown = b""
    while not shown.endswith(b"<end>"):
        shown += os.read(ours, 1 << 16)
    assert b"\\x1b]0;" in shown
    assert b"\x1b]" not in shown
    assert (b"MB/s" in shown) == verb.startswith("evaluate")
    os.close(ours), os.close(theirs)


@not_on_windows("a POSIX shell")
@pytest.mark.slow
def test_a_closed_pipe_is_quiet(model):
    Path("in.txt").write_text("It broke\n" * 50_000)
    command = f"'{COMMAND}' predict '{model}' in.txt | head -1"
    result = subprocess.run(command, shell=True, capture_output=True)
    assert (result.stdout, result.stderr) == (b"label,score\n", b"")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train absent.csv -o m", "absent.csv: No such file"),
        ("train ok.csv", "Missing option '-o'"),
        ("train ok.csv -o ok.csv", "part of the input"),
        ("train ok.csv -o absent/m", "folder does not exist"),
        ("train ok.csv -o m --text body", "'text', 'label'"),
        ("train ok.csv -o m --ngrams 2-1", "range such as 1-2"),
        ("train ok.csv -o m --token-pattern (", "not a regular expression"),
        ("train ok.csv -o m --tune --alpha 2", "--alpha does not go with --tune"),
        ("train ok.csv -o m -C 2", "-C does not go with --model nb"),
        ("train ok.csv -o m --stemmer elvish", "stemmer must be"),
        ("train ok.csv -o m --min-df 9", "min_df"),
        ("train ok.csv -o m --max-terms 1", "--hash"),
        ("train bad.csv -o m", "bad.csv, line 3"),
        ("predict ok.csv ok.csv", "not a fastbow model"),
        ("predict MODEL ok.csv -o out.docx", "no known format"),
        ("predict MODEL ok.csv -o MODEL", "is the model"),
        ("predict opener ok.csv", "file names"),
        ("predict words ok.csv", "does not predict"),
        ("explain words red", "cannot explain"),
        ("search ok.csv", "--query"),
        ("dedupe ok.csv --threshold 2", "--threshold"),
        ("frobnicate", "No such command"),
    ],
)
def test_a_mistake_gets_a_line_or_two(arguments, cause, model):
    Path("ok.csv").write_text("text,label\nred,a\nfox,b\n")
    Path("bad.csv").write_text("text,label\nred,a\nfox,\n")
    fastbow.save(fastbow.HashingVectorizer(input="filename"), "opener")
    fastbow.save(fastbow.HashingVectorizer(), "words")
    before = set(os.listdir())
    result = CliRunner().invoke(cli.main, arguments.replace("MODEL", str(model)).split())
    assert isinstance(result.exception, SystemExit)
    assert (result.exit_code > 0, result.stdout, set(os.listdir())) == (True, "", before)
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) <= 2


@pytest.mark.parametrize("verb", ["", *cli.main.commands])
def test_each_help_has_an_example(verb):
    assert f"Example:\n    fastbow {verb}" in run(*verb.split(), "--help").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "heavy"), [("--help", "numpy"), (f"predict MODEL {REVIEWS}", "sklearn")]
)
def test_a_quick_start_imports_little(arguments, heavy, model):
    command = [sys.executable, "-X", "importtime", "-m", "fastbow"]
    command += arguments.replace("MODEL", str(model)).split(maxsplit=2)
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " click\n" in imports
    assert f" {heavy}\n" not in imports
