"""Rows that run the same code on fastbow, on scikit-learn, and under `accelerate()`."""

from functools import partial

import fastbow
import numpy as np
from sklearn import base, calibration, cluster, decomposition, ensemble, multiclass, svm, tree

from benches.interfaces.rows import (
    NEARLY,
    SMALLER,
    STOCK,
    TINY,
    Row,
    agreeing,
    in_tables,
    method,
    same,
)


def fitting(name, **options):
    def call(lib, rows, labels):
        model = getattr(lib, name)(**options).fit(rows, labels)
        return lambda: model.predict(rows)

    return call


def pairwise(name):
    return lambda lib, few, rows: getattr(lib, name)(rows, few[:20])


def metric(name, **options):
    return lambda lib, labels, guesses: getattr(lib.metrics, name)(labels, guesses, **options)


def neighbours(lib, rows, labels, few):
    return lib.KNeighborsClassifier(1, metric="cosine").fit(rows, labels).predict(few)


def in_batches(lib, rows, labels, bayes):
    model, step = lib.MultinomialNB(), max(len(labels) // 10, TINY)
    for at in range(0, len(labels), step):
        model.partial_fit(rows[at : at + step], labels[at : at + step], bayes.classes_)
    return model.feature_count_


TWINS = [
    *in_tables(
        Row("TfidfVectorizer.fit_transform", method("TfidfVectorizer", "fit_transform")),
        Row("MultinomialNB.fit", fitting("MultinomialNB")),
        Row("MultinomialNB.score", lambda bayes, rows, labels: bayes.score(rows, labels)),
    ),
    Row("TfidfVectorizer.transform", lambda tfidf, texts: tfidf.transform(texts)),
    Row("CountVectorizer.fit_transform", method("CountVectorizer", "fit_transform")),
    Row("CountVectorizer.transform", lambda counter, texts: counter.transform(texts)),
    Row("get_feature_names_out", lambda counter: counter.get_feature_names_out()),
    Row(
        "inverse_transform",
        lambda counter, counts: partial(np.concatenate, counter.inverse_transform(counts)),
    ),
    Row("HashingVectorizer.transform", method("HashingVectorizer", "transform")),
    Row("TfidfTransformer", lambda lib, counts: lib.TfidfTransformer().fit_transform(counts)),
    *(Row(f"{name}.fit", fitting(name)) for name in ("ComplementNB", "BernoulliNB")),
    Row("MultinomialNB.partial_fit", in_batches),
    Row("MultinomialNB.predict", lambda bayes, rows: bayes.predict(rows)),
    Row("MultinomialNB.predict_proba", lambda bayes, rows: bayes.predict_proba(rows)),
    *(Row(f"{n}.fit", fitting(n), check=NEARLY) for n in ("LogisticRegression", "LinearSVC")),
    Row("LogisticRegression.predict", lambda linear, rows: linear.predict(rows)),
    Row("LogisticRegression.predict_proba", lambda linear, rows: linear.predict_proba(rows)),
    Row("KNeighborsClassifier", neighbours, check=agreeing(0.9)),
    *(Row(name, pairwise(name)) for name in ("cosine_similarity", "cosine_distances")),
    *(Row(name, pairwise(name)) for name in ("euclidean_distances", "linear_kernel")),
]


def unedited(model, answer="predict", check=NEARLY, **options):
    def call(rows, numbers, few):
        return getattr(base.clone(model).fit(rows, numbers), answer)(few)

    return Row(type(model).__name__, call, check=check, **options)


SEEDED = {"random_state": 0}
ONLY_ACCELERATED = [
    unedited(svm.SVC(), sizes=SMALLER),
    unedited(tree.DecisionTreeClassifier(**SEEDED), sizes=SMALLER),
    unedited(ensemble.RandomForestClassifier(10, **SEEDED), sizes=SMALLER),
    unedited(ensemble.ExtraTreesClassifier(10, **SEEDED), sizes=SMALLER),
    unedited(multiclass.OneVsRestClassifier(STOCK.LogisticRegression())),
    unedited(calibration.CalibratedClassifierCV(STOCK.MultinomialNB(), cv=2)),
    unedited(cluster.KMeans(3, **SEEDED)),
    unedited(decomposition.TruncatedSVD(3, **SEEDED), "transform", same),
    unedited(decomposition.NMF(3, **SEEDED), "transform", same),
    unedited(
        decomposition.LatentDirichletAllocation(3, max_iter=1, **SEEDED),
        "transform",
        same,
        sizes=SMALLER,
    ),
]
ACCELERATED = [
    row._replace(name=f"accelerated {row.name}", is_accelerated=True)
    for row in (*TWINS, *ONLY_ACCELERATED)
    if row.container != "polars" and row.name != "inverse_transform"
]


def report_and_matrix(labels, guesses):
    STOCK.metrics.classification_report(labels, guesses)
    return STOCK.metrics.confusion_matrix(labels, guesses)


AVERAGED = "precision_score", "recall_score", "f1_score"
METRICS = [
    *in_tables(
        Row("accuracy_score", metric("accuracy_score")),
        Row("classification_report", metric("classification_report")),
        Row(
            "metrics.evaluate",
            lambda labels, guesses: fastbow.metrics.evaluate(labels, guesses).confusion_matrix,
            report_and_matrix,
        ),
    ),
    *(Row(name, metric(name, average="macro")) for name in AVERAGED),
    Row("fbeta_score", metric("fbeta_score", beta=2, average="macro")),
    *(Row(name, metric(name)) for name in ("confusion_matrix", "multilabel_confusion_matrix")),
    Row("precision_recall_fscore_support", metric("precision_recall_fscore_support")),
    *(
        Row(f"{name}, {kind}", call)
        for name, options in {
            "accuracy_score": {},
            "confusion_matrix": {},
            "f1_score": {"average": "macro"},
        }.items()
        for score in [lambda lib, *y, n=name, o=options: getattr(lib.metrics, n)(*y, **o)]
        for kind, call in {
            "integers": lambda lib, numbers, guessed, f=score: f(lib, numbers, guessed),
            "multilabel": lambda lib, flags, flagged, f=score: f(lib, flags, flagged),
        }.items()
        if (name, kind) != ("confusion_matrix", "multilabel")
    ),
    Row(
        "precision_recall_curve",
        lambda lib, flags, scores: lib.metrics.precision_recall_curve(flags[:, 0], scores),
    ),
]
