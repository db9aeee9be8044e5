"""Tells good reviews from bad ones, with a random forest on the tf-idf of their stems."""

import os
import re

import pandas as pd
from nltk.corpus import stopwords
from nltk.stem import PorterStemmer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

reviews = pd.read_json(f"{os.environ['FASTBOW_CORPORA']}/imdb.jsonl.gz", lines=True, nrows=10_000)
stemmer, common = PorterStemmer(), set(stopwords.words("english"))


def clean(review):
    words = re.findall(r"[a-z]+", review.lower().replace("<br />", " "))
    return " ".join([stemmer.stem(word) for word in words if word not in common])


texts = reviews["text"].map(clean)
seen, unseen, known, truth = train_test_split(texts, reviews["label"], random_state=3)
vectorizer = TfidfVectorizer()
forest = RandomForestClassifier(random_state=3).fit(vectorizer.fit_transform(seen), known)
print(classification_report(truth, forest.predict(vectorizer.transform(unseen)), digits=4))
print(pd.Series(forest.feature_importances_, vectorizer.get_feature_names_out()).nlargest(10))
