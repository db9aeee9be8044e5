"""Other people's libraries, unedited, with and without `fastbow.accelerate()`.

    make third-party [ARGS="skrub eli5"]

Each job runs both ways, and its outputs are compared. Only a difference fails the run.
"""

import statistics
import sys
import tempfile
import time
from contextlib import nullcontext
from importlib.metadata import version

import fastbow
import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from benches.case import NEWS, load, machine
from tests import corpora

ROUNDS = 2
TEXTS = 4000


def sample():
    corpus = load(NEWS)
    step = max(len(corpus.texts("train")) // TEXTS, 1)
    return corpus.texts("train")[::step], corpus.labels("train")[::step]


def names():
    if corpora.FOLDER:
        return pd.Series(load("place_names").texts()[::5])
    return pd.Series(
        [line for text in sample()[0] for line in text.split("\n")[:3] if line.strip()]
    )


def bertopic():
    """Its c-TF-IDF on given topics, and then saving and loading."""
    from bertopic import BERTopic
    from bertopic.backend import BaseEmbedder
    from bertopic.cluster import BaseCluster
    from bertopic.dimensionality import BaseDimensionalityReduction

    texts, labels = sample()
    topics = np.unique(labels, return_inverse=True)[1]
    embeddings = np.eye(topics.max() + 1)[topics]

    def job():
        parts = {"umap_model": BaseDimensionalityReduction(), "hdbscan_model": BaseCluster()}
        vectorizer = CountVectorizer(ngram_range=(1, 2), stop_words="english", min_df=2)
        model = BERTopic(embedding_model=BaseEmbedder(), vectorizer_model=vectorizer, **parts)
        model.fit(texts, embeddings, y=topics)
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder, "safetensors", save_embedding_model=False, save_ctfidf=True)
            loaded = BERTopic.load(folder)
        counts = loaded.vectorizer_model.transform(texts[:50])
        return np.concatenate([loaded.c_tf_idf_.toarray().ravel(), counts.toarray().ravel()])

    return job


def skrub():
    from skrub import StringEncoder

    column = names().rename("name")

    def job():
        return StringEncoder(random_state=0).fit_transform(column).to_numpy()

    # skrub's SVD is in float32, where scikit-learn's own result moves by 2e-4 with the BLAS kernel.
    # So fastbow is held to scikit-learn's result for the same rows in float64.
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4))
    rows = tfidf.fit_transform(column).astype(np.float32).astype(np.float64)
    projected = TruncatedSVD(30, random_state=0).fit_transform(rows)
    job.expected = projected / np.sqrt(projected.var(axis=0).sum())
    return job


def string_grouper():
    from string_grouper import match_strings

    column = names()
    return lambda: np.sort(match_strings(column, min_similarity=0.801)["similarity"].to_numpy())


def eli5():
    """Fitting a model, and explaining its weights and one prediction."""
    import eli5

    texts, labels = sample()

    def job():
        vectorizer, model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(
            texts, labels
        )
        weights = eli5.explain_weights_df(model, vec=vectorizer, top=5)
        reasons = eli5.explain_prediction_df(model, texts[0], vec=vectorizer, top=5)
        return np.concatenate([weights["weight"], reasons["weight"]])

    return job


def skops():
    """Fitting, saving, loading with nothing extra trusted, and predicting."""
    from skops import io

    texts, labels = sample()

    def job():
        model = make_pipeline(TfidfVectorizer(min_df=3), MultinomialNB()).fit(texts, labels)
        return io.loads(io.dumps(model)).predict_proba(texts)

    return job


def skl2onnx():
    """Fitting, converting, and predicting with ONNX Runtime."""
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import StringTensorType

    texts, labels = sample()

    def job():
        model = make_pipeline(TfidfVectorizer(min_df=3), LogisticRegression()).fit(texts, labels)
        options = {LogisticRegression: {"zipmap": False}, TfidfVectorizer: {"locale": "C.UTF-8"}}
        types = [("text", StringTensorType([None, 1]))]
        graph = to_onnx(model, initial_types=types, options=options).SerializeToString()
        return InferenceSession(graph).run(None, {"text": np.array(texts[:50])[:, None]})[1]

    return job


JOBS = bertopic, skrub, string_grouper, eli5, skops, skl2onnx


def timed(job, switch):
    # After their work, BLAS's threads spin for a while, and would take a core from the next job.
    time.sleep(0.3)
    start = time.perf_counter()
    with switch() as report:
        return job(), time.perf_counter() - start, report


def main(chosen):
    print(machine())
    for make_job in (each for each in JOBS if each.__name__ in chosen or not chosen):
        job, name, seconds = make_job(), make_job.__name__, []
        for _ in range(ROUNDS):
            expected, plain_seconds, _ = timed(job, nullcontext)
            found, our_seconds, report = timed(job, fastbow.accelerate)
            expected = getattr(job, "expected", expected)
            np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=name)
            seconds.append((plain_seconds, our_seconds))
        if not any(call["native"] for call in report.calls):
            raise SystemExit(f"Nothing in {name} ran natively.")
        plain, ours = map(statistics.mean, zip(*seconds, strict=True))
        gain = f"{plain:.2f} s, accelerated {ours:.2f} s, {plain / ours:.1f}x"
        print(f"\n{name} {version(name)}: {gain}")
        print(report, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
