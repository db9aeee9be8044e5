"""Rows for what scikit-learn lacks, beside what a user would write instead."""

import re
from functools import partial
from importlib import import_module

import fastbow
import joblib
import numpy as np
import scipy.sparse as sp
from fastbow import reference
from sklearn import base, calibration
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors

from benches.interfaces.rows import (
    HUGE,
    MEDIUM,
    NEARLY,
    STOCK,
    Row,
    agreeing,
    as_good,
    in_tables,
    source_lines,
    text_index,
    text_model,
)
from benches.similarity import best_scores

PHRASES = {"advice": ["should", "must be", "see also"], "faults": ["error", "raise", "not found"]}


def trained(lib, texts, labels):
    model = text_model(lib).fit(texts, labels)
    return lambda: model.predict(texts[:MEDIUM])


def any_of(phrases):
    return re.compile(rf"\b(?:{'|'.join(phrases)})\b", re.IGNORECASE)


def rules_by_regex(texts):
    rules = [(label, any_of(phrases).search) for label, phrases in PHRASES.items()]
    return [next((label for label, find in rules if find(text)), "other") for text in texts]


def stats_by_regex(texts):
    faces = re.compile(r"[:;=]-?(?:[)\]]|[DPp]\b)|<3\b"), re.compile(r"[:;=]['-]?[(\[]")
    patterns = [re.compile(r"\w+"), *faces, *map(any_of, PHRASES.values())]
    return np.array([[len(text), *(len(p.findall(text)) for p in patterns)] for text in texts])


def stats(texts):
    return fastbow.TextStats(PHRASES).transform(texts)


def language_model(lib, texts, labels, queries):
    lib = fastbow if lib is fastbow else reference
    return lib.LanguageModelClassifier().fit(texts, labels).predict(queries)


def nbsvm_by_hand(counts, numbers):
    presence, scores = counts.sign().astype(float), []
    for label in range(numbers.max() + 1):
        inside, outside = (1 + presence[(numbers == label) == side].sum(0).A1 for side in (1, 0))
        scaled = presence.multiply(np.log(inside / inside.sum() * outside.sum() / outside)).tocsr()
        scores.append(STOCK.LinearSVC(tol=1e-3).fit(scaled, numbers == label))
        scores[-1] = scores[-1].decision_function(scaled)
    return np.argmax(scores, axis=0)


def tuned(lib, texts, labels, queries):
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "multinomialnb__alpha": [0.01, 0.1]}
    fit = fastbow.tune if lib is fastbow else GridSearchCV(text_model(lib), grid, cv=3).fit
    model, new = fit(texts, labels), source_lines()[-MEDIUM:]
    return lambda: model.score(*map(list, zip(*new, strict=True)))


def reloaded(lib, saved, queries):
    return (fastbow if lib is fastbow else joblib).load(saved).predict(queries)


def resaved(lib, model, folder, queries):
    (fastbow.save if lib is fastbow else joblib.dump)(model, folder / "copy")
    return lambda: reloaded(lib, folder / "copy", queries)


def top_terms(model):
    order = np.argsort(-model[1].feature_log_prob_, axis=1)[:, :10]
    return len(model[0].get_feature_names_out()[order])


def terms_of_one(model, texts):
    row = model[0].transform(texts[:1])
    weights = model[1].feature_log_prob_[model[1].predict_proba(row).argmax(), row.indices]
    return sorted(dict(zip(model[0].get_feature_names_out()[row.indices], weights, strict=True)))


def calibrated(lib, model, texts, labels):
    if lib is fastbow:
        model = base.clone(model).fit(texts, labels).calibrate(texts, labels)
    else:
        from sklearn.frozen import FrozenEstimator

        frozen = FrozenEstimator(base.clone(model).fit(texts, labels))
        model = calibration.CalibratedClassifierCV(frozen).fit(texts, labels)
    return lambda: model.predict(texts[:MEDIUM])


def best_by_cosine(queries, rows):
    """Each query's ten best scores."""
    search = NearestNeighbors(n_neighbors=min(10, rows.shape[0]), metric="cosine").fit(rows)
    distances = search.kneighbors(queries)[0]
    return np.pad(1 - distances, ((0, 0), (0, 10 - distances.shape[1])))


def searched(index, queries):
    scores = index.search(queries)[1]
    return lambda: np.array([np.pad(found, (0, 10 - len(found))) for found in scores])


def indexed(texts, queries):
    return searched(text_index().fit(texts), queries)


def indexed_by_hand(texts, queries):
    rows = (vectorizer := STOCK.TfidfVectorizer()).fit_transform(texts)
    return best_by_cosine(vectorizer.transform(queries), rows)


def deduped_by_hand(texts):
    rows = STOCK.TfidfVectorizer().fit_transform(texts)
    pairs = import_module("sparse_dot_topn").sp_matmul_topn(rows, rows.T, 10, 0.9, n_threads=2)
    return np.bincount(groups := sp.csgraph.connected_components(pairs)[1])[groups] > 1


def deduped(texts):
    keep = fastbow.dedupe(texts, strict=False)["keep"].to_numpy()
    return lambda: np.bincount(keep)[keep] > 1


def matched_by_rapidfuzz(texts):
    process, fuzz = import_module("rapidfuzz.process"), import_module("rapidfuzz.fuzz")
    typed = [text[1:] for text in texts[:500]]
    return process.cdist(typed, texts, scorer=fuzz.token_sort_ratio, workers=2).argmax(axis=1)


OWN = [
    *in_tables(
        Row("TextClassifier.fit", trained),
        Row("TextClassifier.predict", lambda model, texts: model.predict(texts)),
        Row("TextClassifier.score", lambda model, texts, labels: model.score(texts, labels)),
        Row("TextStats", stats, stats_by_regex, agreeing(0.99)),
        Row(
            "RuleClassifier",
            lambda texts: fastbow.RuleClassifier(PHRASES, "other").predict(texts),
            rules_by_regex,
            NEARLY,
        ),
    ),
    Row("TextClassifier.predict_proba", lambda model, texts: model.predict_proba(texts)),
    Row("TextClassifier.calibrate", calibrated, check=agreeing(0.8), sizes=(MEDIUM, HUGE)),
    Row("TextClassifier.top_features", lambda model: len(model.top_features()), top_terms),
    Row(
        "TextClassifier.explain",
        lambda model, texts: sorted(model.explain(texts[0], by_words=False).contributions),
        terms_of_one,
    ),
    Row("save", resaved),
    Row("load and predict", reloaded),
    Row("tune", tuned, check=as_good, sizes=(MEDIUM, HUGE)),
    Row("LanguageModelClassifier", language_model),
    Row(
        "NBSVM",
        lambda counts, numbers: fastbow.NBSVM(beta=1).fit(counts, numbers).predict(counts),
        nbsvm_by_hand,
        NEARLY,
    ),
    Row(
        "top_k",
        lambda few, rows: partial(best_scores, fastbow.top_k(few, rows), False),
        lambda few, rows: best_by_cosine(few, rows),
    ),
    Row("SimilarityIndex.fit and search", indexed, indexed_by_hand),
    Row(
        "SimilarityIndex.search",
        searched,
        lambda tfidf, queries, rows: best_by_cosine(tfidf.transform(queries), rows),
    ),
    Row("dedupe", deduped, deduped_by_hand, agreeing(0.9), growth=2),
    Row(
        "match",
        lambda texts: fastbow.match([text[1:] for text in texts[:500]], texts)["right_row"],
        matched_by_rapidfuzz,
        agreeing(0.9),
    ),
]
