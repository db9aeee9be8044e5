"""Tunes a classifier of reviews by cross-validation."""

import os

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

reviews = pd.read_json(f"{os.environ['FASTBOW_CORPORA']}/imdb.jsonl.gz", lines=True, nrows=2500)
train, test = train_test_split(reviews, test_size=0.2, random_state=3)

steps = Pipeline([("terms", TfidfVectorizer(min_df=2)), ("model", LogisticRegression())])
choices = {"terms__ngram_range": [(1, 1), (1, 2)], "model__C": [0.3, 3, 30]}
search = GridSearchCV(steps, choices, cv=3).fit(train["text"], train["label"])

results = search.cv_results_
for choice, score in zip(results["params"], results["mean_test_score"], strict=True):
    print(f"{score:.3f}", choice)
print(
    f"{search.best_params_} scores {search.score(test['text'], test['label']):.3f} on new reviews"
)
