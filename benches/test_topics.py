"""``fastbow topics`` beside scikit-learn's LSA and k-means: time, and agreement."""

import sys
from collections import Counter

import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

from benches.processes import COMMAND, compile_fastbow, timed
from tests import corpora

SCRIPT = """
import sys, pandas
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

texts = pandas.read_csv(sys.argv[1], keep_default_na=False, dtype=str)["text"]
tfidf = TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True)
lsa, means = TruncatedSVD(100, random_state=0), KMeans(int(sys.argv[2]), random_state=0)
groups = make_pipeline(tfidf, lsa, Normalizer(), means).fit_predict(texts)
pandas.DataFrame({"topic": groups}).to_csv(sys.argv[3], index=False)
"""


@pytest.mark.parametrize("name", ["20newsgroups", "banking77", "ag_news_7600", "reuters"])
def test_topics(name, tmp_path, note):
    compile_fastbow()
    records, data, output = corpora.load(name).records, tmp_path / "in.csv", tmp_path / "out.csv"
    if name == "reuters":
        # These classes differ in size by a factor of 35.
        records = [r | {"label": r["label"][0]} for r in records if len(r["label"]) == 1]
        largest = dict(Counter(record["label"] for record in records).most_common(10))
        records = [record for record in records if record["label"] in largest]
    (table := pd.DataFrame(records))[["text"]].to_csv(data, index=False)
    count = table["label"].nunique()
    commands = {
        "scikit-learn": (sys.executable, "-c", SCRIPT, data, count, output),
        "fastbow": (COMMAND, "topics", data, "--topics", count, "-o", output),
    }
    for contender, command in commands.items():
        run = timed(*command, rounds=3)
        groups = pd.read_csv(output, skip_blank_lines=False)["topic"].fillna(0)
        agreement = normalized_mutual_info_score(table["label"], groups)
        figures = f"{run.seconds:.2f} s, {run.megabytes:.0f} MB, agreement {agreement:.3f}"
        note(f"{count} topics of {name}, {contender}: {figures}")
