"""Searches old newsgroup posts for the subject of each new one."""

import os

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

posts = pd.read_json(f"{os.environ['FASTBOW_CORPORA']}/20newsgroups.jsonl.gz", lines=True)
old, new = posts[posts["split"] == "train"], posts[posts["split"] == "test"].head(400)
vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True)
index = vectorizer.fit_transform(old["text"])

hits = 0
for subject, group in zip(new["text"].str.extract("Subject: (.*)")[0], new["label"], strict=True):
    scores = cosine_similarity(vectorizer.transform([subject]), index).ravel()
    best = old.iloc[scores.argmax()]
    hits += best["label"] == group
    print(f"{scores.max():.3f}  {best['label']:26}{subject!a}")
print(f"{hits} of {len(new)} best matches are in the same group")
