"""Rows for the jobs on files and for the verbs, beside programs with pandas."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import fastbow
import joblib
import pandas as pd
import scipy.sparse as sp
from fastbow import corpus

from benches.interfaces.rows import (
    HUGE,
    MEDIUM,
    NEARLY,
    SIZES,
    SMALLER,
    Row,
    as_good,
    same,
    source_lines,
)
from benches.processes import COMMAND

# The peers of a job and of its verb. Each program is given the paths `data`, `model` and `output`.
_READ = "import pandas; table = pandas.read_csv(data); texts, labels = table.text, table.label\n"
_LOAD = "import joblib; fitted = joblib.load(model)\n"
_TFIDF = "from sklearn.feature_extraction.text import TfidfVectorizer as Tfidf\n"
_ROWS = f"{_READ}{_TFIDF}tfidf = Tfidf(); rows = tfidf.fit_transform(texts)\n"
PROGRAMS = {
    "train": f"""{_READ}{_TFIDF}
import joblib
from sklearn import metrics, naive_bayes, pipeline
fitted = pipeline.make_pipeline(Tfidf(ngram_range=(1, 2)), naive_bayes.MultinomialNB(alpha=0.1))
cut = len(texts) * 4 // 5
fitted.fit(texts[:cut], labels[:cut])
metrics.classification_report(labels[cut:], fitted.predict(texts[cut:]))
joblib.dump(fitted.fit(texts, labels), output)""",
    "predict": f"""{_READ}{_LOAD}
scores = fitted.predict_proba(texts)
found = dict(label=fitted.classes_[scores.argmax(1)], score=scores.max(1))
pandas.DataFrame(found).to_csv(output)""",
    "evaluate": f"""{_READ}{_LOAD}
from sklearn import metrics
guesses = fitted.predict(texts)
metrics.confusion_matrix(labels, guesses)
accuracy = metrics.classification_report(labels, guesses, output_dict=True)["accuracy"]
pandas.Series(dict(accuracy=accuracy)).to_json(output)""",
    "vectorize": f"""{_ROWS}
import joblib, scipy.sparse
joblib.dump(tfidf, output); scipy.sparse.save_npz(output + ".npz", rows, compressed=False)""",
    "audit": f"""{_ROWS}
from sklearn import linear_model, model_selection
model, numbers = linear_model.LogisticRegression(), labels.factorize(sort=True)[0]
scores = model_selection.cross_val_predict(model, rows, numbers, method="predict_proba")
table.assign(score=scores[table.index, numbers]).nsmallest(50, "score").to_csv(output)""",
    "topics": f"""{_ROWS}
from sklearn import cluster, decomposition, preprocessing
reduced = decomposition.TruncatedSVD(100, random_state=0).fit_transform(rows)
topics = cluster.KMeans(8, random_state=0).fit_predict(preprocessing.normalize(reduced))
pandas.DataFrame(dict(topic=topics)).to_csv(output)""",
    "search": f"""{_ROWS}
scores = (rows @ tfidf.transform(["the value of an array"]).T).toarray()[:, 0]
table.assign(score=scores).nlargest(1, "score").to_csv(output)""",
    "index": f"""{_ROWS}
import joblib; joblib.dump((tfidf, rows, texts), output)""",
    "dedupe": f"""{_ROWS}
import scipy.sparse, sparse_dot_topn
pairs = sparse_dot_topn.sp_matmul_topn(rows, rows.T, 10, 0.9, n_threads=2)
table.assign(group=scipy.sparse.csgraph.connected_components(pairs)[1]).to_csv(output)""",
    "match": f"""{_READ}
from rapidfuzz import fuzz, process
best = process.cdist(texts, texts, scorer=fuzz.token_sort_ratio, workers=2).argmax(axis=1)
table.assign(text_right=texts[best].array).to_csv(output)""",
    "explain": f"""{_LOAD}
row = fitted[0].transform(["the value of an array"])
open(output, "w").write(str(fitted[0].get_feature_names_out()[row.indices]))""",
    "inspect": f"""{_LOAD}
order = fitted[1].feature_log_prob_.argsort()[:, -10:]
open(output, "w").write(str(fitted[0].get_feature_names_out()[order]))""",
}


def column(name):
    return lambda path, _: pd.read_csv(path, skip_blank_lines=False)[name].to_numpy()


def accuracy_of(path, lib):
    texts, labels = map(list, zip(*source_lines()[-MEDIUM:], strict=True))
    return (fastbow if lib is fastbow else joblib).load(path).score(texts, labels)


def matrix_in(path, lib):
    rows = corpus.Shards(path).matrix() if lib is fastbow else sp.load_npz(f"{path}.npz")
    return rows.sum(axis=0).A1 if sp.isspmatrix(rows) else rows.sum(axis=0)


def is_written(path, _):
    return path.stat().st_size > 0


def height(path, _):
    return len(pd.read_csv(path, skip_blank_lines=False))


class Verb(NamedTuple):
    #: `DATA`, `MODEL` and `OUTPUT` stand for paths. Without the last, what it prints is the output.
    arguments: str
    #: From the output's path and the library to what is compared.
    read: Callable
    job: Callable | None = None
    check: Callable = same
    sizes: tuple[int, ...] = SIZES


def evaluation(data, model, output):
    accuracy = corpus.evaluate(fastbow.load(model), corpus.read(data)).accuracy
    pd.Series({"accuracy": accuracy}).to_json(output)


VERBS = {
    "train": Verb(
        "DATA -o OUTPUT",
        accuracy_of,
        lambda data, _, output: fastbow.save(corpus.train(corpus.read(data)), output),
        as_good,
    ),
    "predict": Verb(
        "MODEL DATA -o OUTPUT",
        column("label"),
        lambda data, model, output: corpus.predict(fastbow.load(model), corpus.read(data), output),
    ),
    "evaluate": Verb(
        "MODEL DATA --json",
        lambda path, _: round(pd.read_json(path, typ="series")["accuracy"], 4),
        evaluation,
    ),
    "vectorize": Verb(
        "DATA -o OUTPUT",
        matrix_in,
        lambda data, _, output: corpus.vectorize(corpus.read(data), output),
    ),
    "audit": Verb(
        "DATA --top 50 -o OUTPUT",
        height,
        lambda data, _, output: corpus.audit(corpus.read(data), output, top=50),
        sizes=(MEDIUM,),
    ),
    "topics": Verb(
        "DATA --topics 8 -o OUTPUT",
        height,
        lambda data, _, output: corpus.topics(corpus.read(data), 8, output),
        sizes=(MEDIUM, HUGE),
    ),
    "search": Verb("DATA --query QUERY --top 1 -o OUTPUT", height, sizes=(MEDIUM, HUGE)),
    "index": Verb("DATA -o OUTPUT", is_written),
    "dedupe": Verb("DATA -o OUTPUT", is_written, sizes=SMALLER),
    "match": Verb("DATA DATA --text text -o OUTPUT", column("text_right"), None, NEARLY, SMALLER),
    "explain": Verb("MODEL QUERY", is_written),
    "inspect": Verb("MODEL", is_written),
}


def on_files(name, is_command):
    verb = VERBS[name]

    def call(lib, csv, saved, folder):
        output = Path(mkdtemp(dir=folder), "output" + ".csv" * (verb.read is not matrix_in))
        output = output.with_suffix("") if name in ("train", "index") else output
        paths = {"data": str(csv), "model": str(saved), "output": str(output)}
        if lib is fastbow and is_command:
            words = {key.upper(): path for key, path in paths.items()}
            words["QUERY"] = "the value of an array"
            printed = run(COMMAND, name, *(words.get(w, w) for w in verb.arguments.split()))
            if "OUTPUT" not in verb.arguments:
                output.write_bytes(printed)
        elif lib is fastbow:
            verb.job(*paths.values())
        elif is_command:
            run(sys.executable, "-c", f"globals().update({paths})\n{PROGRAMS[name]}")
        else:
            exec(PROGRAMS[name], paths)
        return partial(verb.read, output, lib)

    # Most of a command's time on 5,000 texts is for starting, which says nothing of more texts.
    title, growth = (f"command {name}", 0) if is_command else (f"corpus.{name}", 1)
    return Row(title, call, check=verb.check, sizes=verb.sizes, growth=growth)


def run(*command):
    return subprocess.run(command, capture_output=True, check=True).stdout


def reading(kind, by_pandas):
    def ours(path):
        batches = list(corpus.read(path).batches())
        return lambda: [text for batch in batches for text in batch.texts.to_pylist()]

    def given_the_file(read):
        return lambda csv, parquet, jsonl: read(
            {"csv": csv, "parquet": parquet, "jsonl": jsonl}[kind]
        )

    theirs = given_the_file(lambda path: by_pandas(path)["text"].tolist)
    return Row(f"corpus.read, {kind}", given_the_file(ours), theirs)


FILES = [
    reading("csv", pd.read_csv),
    reading("parquet", pd.read_parquet),
    reading("jsonl", partial(pd.read_json, lines=True)),
    Row(
        "corpus.read, xlsx",
        lambda xlsx: list(corpus.read(xlsx)),
        lambda xlsx: pd.read_excel(xlsx)["text"].tolist(),
        sizes=SMALLER,
    ),
    *(on_files(name, False) for name, verb in VERBS.items() if verb.job),
    *(on_files(name, True) for name in VERBS),
]
