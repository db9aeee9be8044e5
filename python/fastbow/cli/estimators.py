"""From the options for analysis and models to estimators."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import fastbow
from fastbow.classifiers.presets import KNN, WEIGHTINGS
from fastbow.cli.options import Options

_WORDS = ("token_pattern", "tokenizer", "stop_words", "stemmer", "lemmatizer", "negation")
_PRUNING = ("min_df", "max_df", "max_features")
ANALYSIS = (
    "analyzer",
    "ngrams",
    "keep_case",
    "strip_accents",
    "weighting",
    "hash",
    *_WORDS,
    *_PRUNING,
)

# Each model's own options.
MODELS = {
    "nb": ("alpha",),
    "complement": ("alpha",),
    "bernoulli": ("alpha",),
    "nbsvm": ("alpha", "C"),
    "svm": ("C",),
    "logistic": ("C",),
    "knn": ("neighbors",),
}
_NAIVE_BAYES = {"nb": "MultinomialNB", "complement": "ComplementNB", "bernoulli": "BernoulliNB"}
MODEL_SETTINGS = ("alpha", "C", "neighbors")


def refuse(options: Options, names: Iterable[str], reason: str) -> None:
    if given := _given(options, names):
        flag = next(iter(given)).replace("_", "-")
        raise click.UsageError(
            f"{'-' if len(flag) == 1 else '--'}{flag} does not go with {reason}."
        )


def _given(options: Options, names: Iterable[str]) -> Options:
    return {n: options[n] for n in names if options[n] is not None and options[n] is not False}


def vectorizer_of(options: Options, *, classifies: bool = False) -> Any:
    """With no options, it is ``TfidfVectorizer()`` or, to classify, TextClassifier's default."""
    settings = _given(options, ("analyzer", *_WORDS, *_PRUNING))
    if settings.get("analyzer", "word") != "word":
        refuse(options, _WORDS, f"--analyzer {options['analyzer']}")
        settings["ngram_range"] = (2, 4) if classifies else (3, 3)
    elif classifies:
        default = fastbow.TextClassifier()._parts()[0]
        settings["ngram_range"] = default.ngram_range
        if "tokenizer" not in settings:
            settings.setdefault("token_pattern", default.token_pattern)
    if options["tokenizer"]:
        refuse(options, ["token_pattern"], "--tokenizer")
    try:
        re.compile(options["token_pattern"] or "")
    except re.error as error:
        raise click.UsageError(f"--token-pattern is not a regular expression: {error}.") from error
    if options["ngrams"]:
        settings["ngram_range"] = options["ngrams"]
    if options["stop_words"] not in (None, "english"):
        if not Path(options["stop_words"]).exists():
            raise click.UsageError(
                f"--stop-words takes 'english' or a file, and there is no {options['stop_words']}."
            )
        words = Path(options["stop_words"]).read_text("utf-8-sig")
        settings["stop_words"] = sorted(
            set((words if options["keep_case"] else words.lower()).split())
        )
    settings["lowercase"] = not options["keep_case"]
    settings["strip_accents"] = "unicode" if options["strip_accents"] else None

    weighting = options["weighting"] or ("log-tfidf" if classifies else "tfidf")
    is_counted = weighting in ("counts", "binary")
    if is_counted:
        # The same values as the table's, but whole, and Naive Bayes learns them in one pass.
        settings["binary"] = weighting == "binary"
    if options["hash"] is None:
        if is_counted:
            return fastbow.CountVectorizer(**settings)
        return fastbow.TfidfVectorizer(**settings, **WEIGHTINGS[weighting])
    refuse(options, _PRUNING, "--hash, which keeps no vocabulary")
    if is_counted:
        settings["norm"] = None
    else:
        refuse(options, ["weighting"], "--hash, unless it is counts or binary")
    return fastbow.HashingVectorizer(
        n_features=options["hash"], alternate_sign=not (classifies or is_counted), **settings
    )


def classifier_of(options: Options) -> Any:
    name = options["model"] or "nb"
    refuse(options, set(MODEL_SETTINGS) - set(MODELS[name]), f"--model {name}")
    if name not in _NAIVE_BAYES:
        refuse(options, ["max_terms"], f"--model {name}, which trains in memory")
    settings = _given(options, MODELS[name])
    if name == "nb" and options["weighting"] not in ("counts", "binary"):
        return fastbow.TextClassifier()._parts()[1].set_params(**settings)
    if name == "knn":
        return fastbow.KNeighborsClassifier(settings.get("neighbors", 5), **KNN)
    if name == "nbsvm":
        return fastbow.NBSVM(**settings, random_state=0)
    if name == "svm":
        from sklearn.svm import LinearSVC

        return LinearSVC(**settings, random_state=0)
    if name == "logistic":
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(**settings, max_iter=1000)
    return getattr(fastbow, _NAIVE_BAYES[name])(**settings)
