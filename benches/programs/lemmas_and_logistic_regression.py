"""Tells good reviews from bad ones by their lemmas, and shows which lemmas count most."""

import os

import pandas as pd
from nltk import WordNetLemmatizer, word_tokenize
from nltk.corpus import stopwords
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

reviews = pd.read_json(f"{os.environ['FASTBOW_CORPORA']}/imdb.jsonl.gz", lines=True, nrows=5000)
lemmatizer, common = WordNetLemmatizer(), set(stopwords.words("english"))


def lemmas(review):
    words = word_tokenize(review.replace("<br />", " "))
    return [lemmatizer.lemmatize(word) for word in words if word.isalpha() and word not in common]


train, test = train_test_split(reviews, test_size=0.2, random_state=3)
vectorizer = TfidfVectorizer(tokenizer=lemmas, token_pattern=None, min_df=2)
model = LogisticRegression().fit(vectorizer.fit_transform(train["text"]), train["label"])
print(classification_report(test["label"], model.predict(vectorizer.transform(test["text"]))))

by_weight = vectorizer.get_feature_names_out()[model.coef_[0].argsort()]
print("worst:", *by_weight[:10])
print("best:", *by_weight[::-1][:10])
