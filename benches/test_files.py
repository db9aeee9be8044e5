"""The command line as whole processes, and the model file."""

import csv
import io
import pickle
import statistics
import sys
import timeit

import fastbow
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction import text

from benches.case import NEWS, load
from benches.processes import COMMAND, RELEASED, compile_fastbow, timed
from tests.support import assert_same_matrix

SCRIPT = r"""
import pickle, sys, pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

table = pandas.read_csv(sys.argv[1], keep_default_na=False, dtype=str)
vectorizer = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True)
vectorizer.set_params(min_df=2 if len(table) >= 1000 else 1)
model = make_pipeline(vectorizer, MultinomialNB(alpha=0.02)).fit(table["text"], table["label"])
with open(sys.argv[2], "wb") as file:
    pickle.dump(model, file)
"""


def test_the_command_line(tmp_path, note):
    compile_fastbow()
    corpus, data, model = load("imdb"), tmp_path / "imdb.csv", tmp_path / "model"
    table = pd.DataFrame({"text": corpus.texts(), "label": corpus.labels()})
    table.to_csv(data, index=False)
    table[:10].to_csv(tmp_path / "ten.csv", index=False)

    theirs = timed(sys.executable, "-c", SCRIPT, data, tmp_path / "pickle")
    note(
        f"pandas and scikit-learn on imdb as CSV: {theirs.seconds:.1f} s, {theirs.megabytes:.0f} MB"
    )
    for flags in ([], ["--holdout", "0"]):
        ours = timed(COMMAND, "train", data, "-o", model, *flags, rounds=3)
        ratio, name = theirs.seconds / ours.seconds, " ".join(["train", *flags])
        note(f"  {name}: {ours.seconds:.2f} s, {ours.megabytes:.0f} MB, {ratio:.1f}x")

    importing = timed(sys.executable, "-c", "import sklearn.base", rounds=9).seconds
    note(f"import sklearn.base: {importing:.2f} s")
    for name, arguments in (("--help", []), ("predict", [model, tmp_path / "ten.csv"])):
        ours = timed(COMMAND, name, *arguments, rounds=9)
        note(f"  {name}: {ours.seconds:.2f} s")
    expected = pickle.loads((tmp_path / "pickle").read_bytes()).predict_proba(table["text"][:10])
    scores = [float(row["score"]) for row in csv.DictReader(io.StringIO(ours.output))]
    np.testing.assert_allclose(scores, expected.max(axis=1), rtol=1e-9)
    if RELEASED.exists():
        timed(RELEASED, "train", data, "-o", model, "--holdout", "0")
        theirs = timed(RELEASED, "predict", model, tmp_path / "ten.csv", rounds=9)
        note(f"  the release's predict: {theirs.seconds / ours.seconds:.2f} times as long")


SERVICES = {
    "TextModel.load": "from fastbow import TextModel; load = TextModel.load",
    "fastbow.load": "from fastbow import load",
}


def test_serving(tmp_path, note):
    """From a new process to its first label."""
    compile_fastbow()
    corpus, path = load("banking77"), tmp_path / "model"
    model = fastbow.tune(corpus.texts("train"), corpus.labels("train"))
    fastbow.save(model, path)
    note(f"serving a tuned model of {path.stat().st_size / 1e6:.1f} MB:")
    text = corpus.texts("test")[0]
    importing = timed(sys.executable, "-c", "import sklearn.pipeline", rounds=9)
    note(f"  import sklearn.pipeline: {importing.seconds:.2f} s, {importing.megabytes:.0f} MB")
    for name, start in SERVICES.items():
        program = f"{start}; import sys; print(*load(sys.argv[1]).predict(sys.argv[2:]))"
        ours = timed(sys.executable, "-c", program, path, text, rounds=9)
        assert ours.output.strip() == model.predict([text])[0]
        share = ours.seconds / importing.seconds
        note(f"  {name}: {ours.seconds:.3f} s, {share:.2f} of that, {ours.megabytes:.0f} MB")


@pytest.mark.parametrize("is_used", [False, True], ids=["load", "load and transform"])
def test_loading(is_used, tmp_path, note):
    texts, ours, theirs = load(NEWS).texts(), tmp_path / "ours", tmp_path / "theirs"
    fastbow.save(fastbow.TfidfVectorizer(ngram_range=(1, 2)).fit(texts), ours)
    theirs.write_bytes(pickle.dumps(text.TfidfVectorizer(ngram_range=(1, 2)).fit(texts)))
    loads, kept = (lambda: fastbow.load(ours), lambda: pickle.loads(theirs.read_bytes())), []
    assert_same_matrix(*(load().transform(texts[:100]) for load in loads))

    def seconds(load):
        def call():
            kept.append(load())
            return is_used and kept[-1].transform(texts[:1])

        return statistics.median(timeit.repeat(call, kept.clear, number=1, repeat=5))

    fast, slow = map(seconds, loads)
    sizes = [path.stat().st_size / 1e6 for path in (ours, theirs)]
    line = f"{fast * 1000:.0f} ms, {slow / fast:.1f}x pickle"
    if is_used:
        note(f"  and its first transform: {line}")
    else:
        line += f", {sizes[0]:.0f} MB against {sizes[1]:.0f}"
        note(f"loading a 1-2-gram vectorizer: {line}")
