"""Tells good reviews from bad ones, by the counts of their stems."""

import os
import re

import pandas as pd
from nltk.corpus import stopwords
from nltk.stem import PorterStemmer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

reviews = pd.read_json(f"{os.environ['FASTBOW_CORPORA']}/imdb.jsonl.gz", lines=True, nrows=300)
stemmer = PorterStemmer()


def clean(review):
    words = re.sub(r"<.*?>|[^a-z]", " ", review.lower()).split()
    return " ".join(stemmer.stem(word) for word in words if word not in stopwords.words("english"))


counts = CountVectorizer(max_features=4000).fit_transform(reviews["text"].map(clean)).toarray()
print("counts:", counts.shape, counts.sum())

seen, unseen, known, truth = train_test_split(counts, reviews["label"], random_state=3)
for model in MultinomialNB(), BernoulliNB():
    print(model, confusion_matrix(truth, model.fit(seen, known).predict(unseen)), sep="\n")
