"""Finds what newswire stories are about, once by clustering and once by factorising."""

import os

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

stories = pd.read_json(f"{os.environ['FASTBOW_CORPORA']}/reuters.jsonl.gz", lines=True)
vectorizer = TfidfVectorizer(stop_words="english", token_pattern="[a-z]{3,}", min_df=3, max_df=0.4)
weights = vectorizer.fit_transform(stories["text"])
terms = vectorizer.get_feature_names_out()


def describe(kind, members, centres):
    for size, centre in zip(np.bincount(members, minlength=len(centres)), centres, strict=True):
        print(f"{kind} of {size:4}:", *terms[np.argsort(-centre)[:8]])


svd = TruncatedSVD(100, random_state=3)
clusters = KMeans(12, n_init=5, random_state=3).fit(normalize(svd.fit_transform(weights)))
describe("cluster", clusters.labels_, svd.inverse_transform(clusters.cluster_centers_))

topics = NMF(12, random_state=3, max_iter=400)
describe("topic", topics.fit_transform(weights).argmax(axis=1), topics.components_)
