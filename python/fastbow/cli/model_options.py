"""The options for analysis and models, and the estimators that they or a model file give."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

import fastbow
from fastbow.cli.options import POSITIVE, SHARE, Options, choice, count, together
from fastbow.storage import locations

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from fastbow.storage.model_file import ModelFile


def _ngram_range(value: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})(?:[-, ]([0-9]{1,4}))?", value)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise click.BadParameter(f"{value!r} is not a length such as 1, or a range such as 1-2.")
    return int(match[1]), int(match[2] or match[1])


def _count_or_share(value: str) -> float:
    return POSITIVE(value) if value.isdecimal() else SHARE(value)


WEIGHTINGS = ("counts", "binary", "tfidf", "log-tfidf", "bm25")
analysis = together(
    choice("--analyzer", ["word", "char", "char_wb"], "char_wb is characters within words."),
    count("--ngrams", metavar="M-N", type=_ngram_range, help="N-gram lengths, such as 1 or 1-2."),
    click.option("--token-pattern", metavar="REGEX", help="What a word is."),
    choice("--tokenizer", ["standard", "unicode"], "A ready rule for the words of any script."),
    click.option("--keep-case", is_flag=True, help="Do not lowercase."),
    click.option("--strip-accents", is_flag=True, help="Take accents off letters."),
    click.option("--stop-words", metavar="FILE", help="Words to leave out, or 'english'."),
    click.option("--stemmer", metavar="LANGUAGE", help="Such as english."),
    click.option("--lemmatizer", metavar="CODE", help="Such as en."),
    click.option("--negation", is_flag=True, help="Mark the words after not, never and the like."),
    count("--min-df", type=_count_or_share, help="The fewest texts, or share, to have a term."),
    count("--max-df", type=_count_or_share, help="The most texts, or share, to have a term."),
    count("--max-features", help="Keep the commonest terms."),
    choice("--weighting", WEIGHTINGS, "What a term's count becomes."),
    click.option(
        "--hash",
        metavar="COLUMNS",
        type=click.IntRange(1, 2**31 - 1),
        help="Hash terms into so many columns, such as 1048576, and keep no vocabulary.",
    ),
)
_WORDS = ("token_pattern", "tokenizer", "stop_words", "stemmer", "lemmatizer", "negation")
_PRUNING = ("min_df", "max_df", "max_features")
_GENERAL = ("analyzer", "ngrams", "keep_case", "strip_accents", "weighting", "hash")
ANALYSIS = (*_GENERAL, *_WORDS, *_PRUNING)

# The options that each model takes.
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
    for name in _given(options, names):
        flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        raise click.UsageError(f"{flag} does not go with {reason}.")


def _given(options: Options, names: Iterable[str]) -> Options:
    values = ((name, options[name]) for name in names)
    return {n: v for n, v in values if v is not None and v is not False and v != ()}


def comparing_vectorizer(options: Options) -> "BaseEstimator | None":
    """None if no option asks for one. Its tokenizer is the standard one by default."""
    if not _given(options, ANALYSIS):
        return None
    is_free = options["analyzer"] in (None, "word") and not options["token_pattern"]
    tokenizer = options["tokenizer"] or ("standard" if is_free else None)
    return vectorizer_of({**options, "tokenizer": tokenizer})


def vectorizer_of(options: Options, *, classifies: bool = False) -> "BaseEstimator":
    """With no options, this gives ``TfidfVectorizer()``, or TextClassifier's if it classifies."""
    settings = _given(options, ("analyzer", *_WORDS, *_PRUNING))
    if settings.get("analyzer", "word") != "word":
        refuse(options, _WORDS, f"--analyzer {options['analyzer']}")
        settings["ngram_range"] = (2, 4) if classifies else (3, 3)
    elif classifies:
        from fastbow.classifiers.fitting import default_vectorizer

        default = default_vectorizer()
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
    if (path := options["stop_words"]) not in (None, "english"):
        if not locations.status(path):
            raise click.UsageError(f"--stop-words takes 'english' or a file. There is no {path}.")
        with locations.open_bytes(path) as file:
            words = file.read().decode("utf-8-sig")
        words = words if options["keep_case"] else words.lower()
        settings["stop_words"] = sorted(set(words.split()))
    settings["lowercase"] = not options["keep_case"]
    settings["strip_accents"] = "unicode" if options["strip_accents"] else None

    weighting = options["weighting"] or ("log-tfidf" if classifies else "tfidf")
    is_counted = weighting in ("counts", "binary")
    if is_counted:
        # CountVectorizer gives these weights as integers, which Naive Bayes learns in one pass.
        settings["binary"] = weighting == "binary"
    if options["hash"] is None:
        if is_counted:
            return fastbow.CountVectorizer(**settings)
        from fastbow.training import candidates

        return fastbow.TfidfVectorizer(**settings, **candidates.WEIGHTINGS[weighting])
    refuse(options, _PRUNING, "--hash, which keeps no vocabulary")
    if not is_counted:
        refuse(options, ["weighting"], "--hash, unless it is counts or binary")
    settings |= {"norm": None if is_counted else "l2", "n_features": options["hash"]}
    return fastbow.HashingVectorizer(alternate_sign=not (classifies or is_counted), **settings)


def classifier_of(options: Options) -> "BaseEstimator":
    name = options["model"] or "nb"
    refuse(options, set(MODEL_SETTINGS) - set(MODELS[name]), f"--model {name}")
    if name not in _NAIVE_BAYES:
        refuse(options, ["max_terms"], f"--model {name}, which has no cap on its terms")
    if name == "knn":
        refuse(options, ["matrix_memory"], f"--model {name}")
    settings = _given(options, MODELS[name])
    if name == "nb" and options["weighting"] not in ("counts", "binary"):
        from fastbow.classifiers.fitting import default_classifier

        return default_classifier().set_params(**settings)
    if name == "knn":
        from fastbow.training.candidates import KNN

        return fastbow.KNeighborsClassifier(settings.get("neighbors", 5), **KNN)
    if name == "nbsvm":
        return fastbow.NBSVM(**settings, random_state=0)
    if name == "svm":
        return fastbow.LinearSVC(**settings, random_state=0)
    if name == "logistic":
        from fastbow.classifiers.logistic import with_inverse_penalty

        settings = with_inverse_penalty(settings["C"]) if settings else {}
        return fastbow.LogisticRegression(**settings, max_iter=1000)
    return getattr(fastbow, _NAIVE_BAYES[name])(**settings)


def saved_model(source: "str | ModelFile") -> "BaseEstimator":
    """Return the file's estimator, unless it would take texts for file names or anything else."""
    from fastbow.saving import EstimatorFile

    path, contents = (source, None) if isinstance(source, str) else (source.name, source.contents)
    model = (file := EstimatorFile(path, contents)).model()
    if any(getattr(part, "input", "content") != "content" for part in file.estimators):
        raise ValueError(f"{path} reads files or file names, and not text, so use it from Python.")
    if any(getattr(part, "analyzer", None) == "tokens" for part in file.estimators):
        raise ValueError(f"{path} reads lists of tokens, and not text, so use it from Python.")
    readers = ("analyzer", "word_lists", "rules")
    if not any(hasattr(part, name) for part in file.estimators for name in readers):
        raise ValueError(f"{path} holds a {type(model).__name__}, which does not read text.")
    return model
