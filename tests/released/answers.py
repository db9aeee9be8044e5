"""The questions that are put to a stored object, through public names only.

A release records each question that it could answer, and the tests put those again. Questions may
be added, but the meaning of one that has been recorded must not change.
"""

import math
from collections.abc import Mapping

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.feature_extraction import text
from sklearn.pipeline import FeatureUnion, Pipeline

from tests.released import texts
from tests.released.texts import QUERIES

_TAKES_TEXT = (
    fastbow.LanguageModelClassifier,
    fastbow.RuleClassifier,
    fastbow.SimilarityIndex,
    fastbow.TextClassifier,
    fastbow.TextStats,
    text.CountVectorizer,
    text.HashingVectorizer,
    FeatureUnion,
    Pipeline,
)


def inputs_for(model, documents):
    """The documents in the form that the model takes: text, bytes, tokens or rows of counts."""
    if not isinstance(model, _TAKES_TEXT) and not hasattr(model, "analysis_path"):
        words = ["the", "red", "grey", "in", "kite", "flies", "fox", "swims", "trout", "run"]
        return text.CountVectorizer(vocabulary=words).transform(documents)
    reader = getattr(model, "vectorizer", None) or model
    if getattr(reader, "analyzer", None) == "tokens":
        return [document.split() for document in documents]
    if getattr(reader, "encoding", "utf-8") != "utf-8":
        return [document.encode(reader.encoding, "ignore") + b"\x81" for document in documents]
    if getattr(reader, "missing", None) == "empty" and documents is QUERIES:
        return [*documents, None]
    return documents


def plain(value):
    """The value as JSON holds it, with the types that a program could depend on."""
    if sp.issparse(value):
        cells = sp.coo_array(value.sorted_indices())
        parts = {"rows": cells.row, "columns": cells.col, "values": cells.data}
        lists = {name: plain(part.tolist()) for name, part in parts.items()}
        return {"shape": list(value.shape), "dtype": value.dtype.name, **lists}
    if isinstance(value, np.ndarray):
        dtype = value.dtype.name if value.dtype.kind == "f" else value.dtype.kind
        return {"dtype": dtype, "values": plain(value.tolist())}
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, Mapping):
        return {k if isinstance(k, str) else repr(plain(k)): plain(v) for k, v in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value))
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float):
        return float(f"{value:.13g}") if math.isfinite(value) else repr(value)
    if isinstance(value, BaseEstimator):
        return type(value).__name__
    return value.__name__ if callable(value) else value


def assert_same(found, expected, tolerance, place="answer"):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for key, value in expected.items():
            assert_same(found[key], value, tolerance, f"{place}[{key!r}]")
    elif isinstance(expected, list):
        assert isinstance(found, list), place
        assert len(found) == len(expected), place
        for at, value in enumerate(expected):
            assert_same(found[at], value, tolerance, f"{place}[{at}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance), place
    else:
        assert (found, type(found)) == (expected, type(expected)), place


def _attributes(names):
    return {name: lambda value, name=name: getattr(value, name) for name in names.split()}


def _on_queries(names):
    return {
        name: lambda model, name=name: getattr(model, name)(inputs_for(model, QUERIES))
        for name in names.split()
    }


def _of_part(part, names):
    return {
        f"{part}.{name}": lambda model, name=name: _thinned(getattr(getattr(model, part), name))
        for name in names.split()
    }


def _thinned(value):
    """Of a wide array, some columns and each row's sum, so that the archive stays small."""
    if isinstance(value, np.ndarray) and value.ndim and value.shape[-1] > 200:
        return [value[..., :: value.shape[-1] // 20], value.sum(axis=-1)]
    return value


def _calibration(calibration):
    names = ("texts", "scale", "power", "offsets", "cutoffs", "gives_best", "median_weight", "goal")
    return {name: getattr(calibration, name) for name in names}


def _shares(pairs):
    """Terms of equal weight may come in either order, and a weight of zero may round either way."""
    return {term: weight for term, weight in pairs if abs(weight) > 1e-5}


def _explanation(reasons):
    names = ("label", "runner_up", "margin", "prior", "unknown", "abstains", "threshold")
    found = {name: getattr(reasons, name) for name in names}
    return found | {"contributions": _shares(reasons.contributions.items())}


def _top_features(features):
    return {label: _shares(pairs) for label, pairs in features.items()}


def _top_weights(features):
    return {label: [weight for _, weight in pairs] for label, pairs in features.items()}


def _trials(trials):
    names = ("features", "weighting", "model", "alpha", "C", "k", "min_df", "max_df", "score")
    rows = [[row.get(name) for name in names] for row in trials]
    return {"rows": rows, "scoring": trials.scoring, "validation": trials.validation}


def _evaluation(report):
    names = ("accuracy", "baseline", "documents", "abstained", "labels", "is_multilabel")
    names += ("one_vs_rest", "per_class", "micro", "macro", "mistakes", "pairs")
    return {name: getattr(report, name) for name in names}


def _curves(report):
    return [line.get_xydata() for line in report.plot_precision_recall(_axes()).lines]


def _axes():
    from matplotlib.figure import Figure

    return Figure().subplots()


def _abstentions(model):
    if model.min_confidence is None:
        raise AttributeError("The model does not abstain.")
    return model.predict(texts.UNKNOWN_QUERIES)


def _is_native(model):
    """An analysis that ran in Python may come to run in Rust, but not the other way round."""
    if not model.analysis_path().native:
        raise ValueError("The analysis runs in Python.")
    return True


def _terms_of_rows(model):
    return model.inverse_transform(model.transform(inputs_for(model, QUERIES)))


_ESTIMATOR = {
    **_on_queries("predict predict_proba confidences decision_function transform search"),
    **_on_queries("predict_joint_log_proba perplexity triggers kneighbors"),
    **_attributes("classes_ multilabel_ vocabulary_ fixed_vocabulary_ idf_ mean_length_"),
    **_attributes("class_count_ feature_count_ class_log_prior_ feature_log_prob_"),
    **_attributes("coef_ intercept_ label_columns_"),
    "feature names": lambda model: model.get_feature_names_out(),
    "inverse_transform": _terms_of_rows,
    "is native": _is_native,
    "vectorizer's terms": lambda model: model.vectorizer_.get_feature_names_out(),
    "classifier's counts": lambda model: model.classifier_.class_count_,
    "abstentions": _abstentions,
    "explain": lambda model: _explanation(model.explain(inputs_for(model, QUERIES)[0])),
    "explain a label": lambda model: _explanation(
        model.explain(inputs_for(model, QUERIES)[2], model.classes_.tolist()[-1])
    ),
    "top_features": lambda model: _top_features(model.top_features(1000)),
    "top weights": lambda model: _top_weights(model.top_features(2)),
    "tuning_": lambda model: _trials(model.tuning_),
    "next_probabilities": lambda model: model.next_probabilities("the red"),
    "duplicates": lambda model: model.duplicates(0.31, chains=True),
    **_attributes("n_documents_ pruning_ min_confidence text_columns"),
    "calibration": lambda model: _calibration(model.calibration_),
    "filtered search": lambda model: model.search(QUERIES, where={"kind": ["bird", "fish"]}),
    **_of_part("vectorizer_", "vocabulary_ idf_ fixed_vocabulary_"),
    **_of_part("classifier_", "classes_ coef_ intercept_ n_features_in_ n_iter_ feature_count_"),
    **_of_part("classifier_", "feature_log_prob_ class_log_prior_ members estimators_"),
    "classes of the parts": lambda model: [model.vectorizer_, model.classifier_],
    "answers of the parts": lambda model: model.classifier_.predict(
        model.vectorizer_.transform(inputs_for(model, QUERIES))
    ),
    "confidences once the parts are read": lambda m: m.confidences(inputs_for(m, QUERIES)),
}
_RESULTS = {
    "Evaluation": {
        **_attributes("confusion_matrix"),
        "figures": _evaluation,
        "added to itself": lambda report: _evaluation(report + report),
        "most_confused": lambda report: report.most_confused(),
        "curves": _curves,
        **_attributes("mistake_ids coverage answered_accuracy calibration_error"),
    },
    "Calibration": {"fields": _calibration},
    "function": {"tokens": lambda tokenize: tokenize("the 中文字 ภาษาไทย naïve")},
    "Explanation": {"fields": _explanation},
    "TopFeatures": {"terms": _top_features},
    "Trials": {"trials": _trials},
    "AnalysisPath": _attributes("native reason"),
    "Mistake": _attributes("confidence row true predicted text"),
    "Confusion": _attributes("true predicted documents"),
    "Batch": {"columns": lambda batch: [column and column.to_pylist() for column in batch]},
    "Corpus": {"texts": list, "labels": lambda corpus: corpus.labels()},
    "Shards": {
        **_attributes("shape"),
        "matrix": lambda shards: shards.matrix(),
        "each shard": list,
        "records": lambda shards: shards.records().to_pydict(),
        "new rows": lambda shards: shards.vectorizer().transform(QUERIES),
    },
}


def questions_for(value):
    """Each question by its name."""
    found = _RESULTS.get(type(value).__name__, _ESTIMATOR)
    return {"class": lambda value: type(value).__name__, **found}


def assert_answers(value, expected, tolerance):
    questions = questions_for(value)
    for name, answer in expected.items():
        assert_same(plain(questions[name](value)), answer, tolerance, name)


def fit(model):
    if isinstance(model, fastbow.SimilarityIndex) and model.vectorizer is None:
        # The changelog gives this step for the analysis that earlier releases had.
        model.set_params(vectorizer=fastbow.TfidfVectorizer())
    """Fit a model that was stored unfitted."""
    return model.fit(inputs_for(model, texts.TEXTS), texts.LABELS)


def learn_more(model):
    """Give the model two more batches."""
    documents, labels = texts.LATER_TEXTS, texts.LATER_LABELS
    if is_classifier(model) and not isinstance(model, fastbow.TextClassifier):
        labels = ["fish", "mammal", "bird"]
    elif is_classifier(model) and model.classes_.dtype.kind == "i":
        labels = texts.LATER_NUMBERS
    for batch in (slice(0, 2), slice(2, 3)):
        model.partial_fit(inputs_for(model, documents[batch]), labels[batch])
    return model


def change_texts(index):
    """Take a text out of an index that has string ids, and add another."""
    return index.remove(["id-1"]).add(["a red fox flies"], ids=["new"], metadata={"kind": ["fish"]})


# What is done to a freshly loaded object before the questions are put.
STAGES = {
    "as loaded": lambda value: value,
    "after fit": fit,
    "after more batches": learn_more,
    "after changes": change_texts,
}
