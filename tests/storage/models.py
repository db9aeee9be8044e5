"""One small fit of everything that a model file can hold, and what each one answers."""

from pathlib import Path

import fastbow
import numpy as np
import scipy.sparse as sp
from fastbow import (
    NBSVM,
    BernoulliNB,
    ComplementNB,
    CountVectorizer,
    HashingVectorizer,
    KNeighborsClassifier,
    MultinomialNB,
    TextClassifier,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn import linear_model, naive_bayes
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

#: The models that `TextModel.load` opens.
SERVED = "default", "forms", "bernoulli", "hashed", "nbsvm", "logistic", "abstaining"
VERSION_1 = Path(__file__).parent.parent / "data" / "version-1"
TEXTS = [
    "A red kite isn't a hawk",
    "red fox running, and not a dog",
    "the grey heron flies",
    "grey wolves run at night",
    "a naïve trout swims 中文",
    "salmon swim upstream \ud83d",
] * 2
LABELS = ["bird", "mammal", "bird", "mammal", "fish", "fish"] * 2
LABEL_SETS = [
    [label, "animal", *["red"] * ("red" in t)] for label, t in zip(LABELS, TEXTS, strict=True)
]
QUERIES = ["a grey fox runs", "not a red heron", "swims 中文", "", "zebra"]

MAKERS = {
    "counts": lambda: CountVectorizer(ngram_range=(2, 3), dtype=np.int32, stop_words=["the", "at"]),
    "given": lambda: TfidfVectorizer(vocabulary={"red": 1, "grey": 0}, dtype=np.float32),
    "bm25": lambda: TfidfVectorizer(tf_scheme="bm25", idf_scheme="bm25", analyzer="char_wb"),
    "hashing": lambda: HashingVectorizer(n_features=64),
    "stats": lambda: fastbow.TextStats({"colour": {"red", "grey"}}),
    "default": TextClassifier,
    "forms": lambda: TextClassifier(
        TfidfVectorizer(
            negation=True, stemmer="english", lemmatizer={"wolves": "wolf"}, tf_scheme="log1p"
        ),
        ComplementNB(),
    ),
    "bernoulli": lambda: TextClassifier(CountVectorizer(stop_words="english"), BernoulliNB()),
    "abstaining": lambda: TextClassifier(min_confidence=0.6, abstain_label="?"),
    "hashed": lambda: TextClassifier(HashingVectorizer(n_features=512), LinearSVC(random_state=0)),
    "nbsvm": lambda: TextClassifier(TfidfVectorizer(dtype=np.float32, sublinear_tf=True), NBSVM()),
    "logistic": lambda: TextClassifier(None, linear_model.LogisticRegression(C=10)),
    "native-logistic": lambda: TextClassifier(None, fastbow.LogisticRegression(progress=False)),
    "native-svm": lambda: TextClassifier(None, fastbow.LinearSVC(loss="hinge", n_jobs=1)),
    "sgd": lambda: TextClassifier(None, linear_model.SGDClassifier("log_loss", random_state=0)),
    "ridge": lambda: TextClassifier(None, linear_model.RidgeClassifier()),
    "theirs": lambda: TextClassifier(text.TfidfVectorizer(), naive_bayes.MultinomialNB()),
    "neighbours": lambda: TextClassifier(None, KNeighborsClassifier(3, metric="cosine")),
    "multilabel": TextClassifier,
    "language": lambda: fastbow.LanguageModelClassifier(analyzer="char"),
    "rules": lambda: fastbow.RuleClassifier({"bird": {"kite", "red heron"}}, "other"),
    "index": fastbow.SimilarityIndex,
    "pipeline": lambda: make_pipeline(
        make_union(make_pipeline(CountVectorizer(), TfidfTransformer()), fastbow.TextStats()),
        MultinomialNB(class_prior=np.array([0.2, 0.3, 0.5])),
    ),
    "tree": lambda: make_pipeline(
        fastbow.TextStats(), KNeighborsClassifier(1, algorithm="kd_tree")
    ),
}
NAMES = [*MAKERS, "tuned"]


def fitted(name):
    if name == "tuned":
        return fastbow.tune(TEXTS, LABELS, cv=2, progress=False)
    return MAKERS[name]().fit(TEXTS, LABEL_SETS if name == "multilabel" else LABELS)


def answers(model):
    """As plain values, so that they compare exactly."""
    if isinstance(model, fastbow.SimilarityIndex):
        indices, scores = model.search(QUERIES)
        return {"found": [i.tolist() for i in indices], "numbers": np.concatenate(scores).tolist()}
    found = {}
    if hasattr(model, "predict"):
        labels = model.predict(QUERIES)
        found["labels"] = labels if isinstance(labels, list) else labels.tolist()
    for method in ("confidences", "predict_proba", "transform"):
        if hasattr(model, method):
            numbers = getattr(model, method)(QUERIES)
            return found | {"numbers": sp.csr_array(numbers).toarray().ravel().tolist()}
    return found
