"""Compares six classifiers on the topics of news items."""

import os

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

news = pd.read_json(f"{os.environ['FASTBOW_CORPORA']}/ag_news_7600.jsonl.gz", lines=True)
train, test = news[news["split"] == "train"], news[news["split"] == "test"]
vectorizer = TfidfVectorizer(stop_words="english", min_df=2)
seen, unseen = vectorizer.fit_transform(train["text"]), vectorizer.transform(test["text"])

for model in (
    MultinomialNB(),
    LogisticRegression(),
    LinearSVC(random_state=3),
    KNeighborsClassifier(15),
    RandomForestClassifier(random_state=3),
    SVC(),
):
    guesses = model.fit(seen, train["label"]).predict(unseen)
    accuracy = accuracy_score(test["label"], guesses)
    f1 = f1_score(test["label"], guesses, average="macro")
    print(f"{type(model).__name__:24}accuracy {accuracy:.3f}  F1 {f1:.3f}")
