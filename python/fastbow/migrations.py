"""Turns what each earlier release stored into today's form. No other module knows the old forms.

Version 1 is what fastbow 0.1 stored, and version 2 what 0.2 stored. A pickle has no version, so
each function here goes by the form of the data, and leaves today's form as it is.

Importing fastbow imports this module, so it imports only the standard library.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from numbers import Real
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

Stored = dict[str, Any]
Settings = Callable[[], Stored]

#: What version 1 stored of a `TextClassifier`, and is now derived from the rest.
DROPPED = ("_label_models", "_word_terms")
#: Where version 2 recorded some of the options of a subclass.
OPTIONS_RECORD = "_fastbow_options"

#: The names in older pickles whose modules have gone, and where each is now.
_MOVED = {
    "classifiers.explanation": {
        name: f"text_model.explanation:{name}" for name in ("Explanation", "TopFeatures")
    },
    "corpus.jobs": {},
    "corpus.jobs.shards": {"Shards": "jobs.shards:Shards"},
    "engine": {},
    "engine.scripts": {"tokenize": "analysis.unicode_words:tokenize"},
    "models": {},
    "models.calibration": {"Calibration": "migrations:_CalibrationTuple"},
    "reference.linear": {
        name: f"reference.classifiers:{name}" for name in ("LinearSVC", "LogisticRegression")
    },
    "reference.stats": {"TextStats": "reference.vectorizers:TextStats"},
    "reference.weights": {"TfidfTransformer": "reference.vectorizers:TfidfTransformer"},
}


def add_moved_modules() -> None:
    """Let ``pickle`` import each module that has gone. Its names are looked up on first use."""
    for old, names in _MOVED.items():
        module = sys.modules[f"fastbow.{old}"] = ModuleType(f"fastbow.{old}")
        vars(module)["__getattr__"] = partial(_moved_name, names)


def _moved_name(names: dict[str, str], name: str) -> object:
    if name not in names:
        raise AttributeError(name)
    return resolve_name(f"fastbow.{names[name]}")


class _CalibrationTuple:
    """Version 2 pickled a calibration as a named tuple, which ``pickle`` rebuilds by this call."""

    def __new__(cls, *fields: object) -> Any:
        return resolve_name("fastbow.text_model.calibration:Calibration")(*fields)


def description(node: Any, version: int) -> Any:
    """The JSON of a model file. The states in it are left to the other functions here.

    Both older versions have a second form of the model beside ``model``. See `served_state`.
    """
    if version > 1 or not isinstance(node, dict | list):
        return node
    if isinstance(node, list):
        is_flat = not {dict, list} & set(map(type, node))
        return node if is_flat else [description(item, version) for item in node]
    if node.keys() == {"class", "parameters", "state"}:
        return node | {
            part: {k: description(v, version) for k, v in node[part].items() if k != "label_models"}
            for part in ("parameters", "state")
        }
    node = {key: description(value, version) for key, value in node.items()}
    if list(node) != ["vocabulary"]:
        return node
    # A vocabulary had a kind of its own. It held a dict, or today's tuple without the version.
    terms = node["vocabulary"]
    return {"tuple": [2, *terms]} if isinstance(terms, list) else terms


def served_state(sections: Mapping[str, Any], state: Mapping[str, Any]) -> Stored | None:
    """A `TextClassifier`'s model and shells. Version 2 had the model in a section, as tuples."""
    if "text_model" in state:
        return {"model": state["text_model"], "shells": state["shells"]}
    if (old := sections.get("text_model")) is None:
        return None
    features, (_, _, _, is_multilabel, gives_lists, calibration) = old["features"], old["rule"]
    shells = {"vectorizer": state["vectorizer_"], "classifier": state["classifier_"]}
    if isinstance(features, list):
        settings = shells["vectorizer"].parameters
        names = [name for name, _ in settings["vectorizers"]]
        features = {"parts": list(map(_features, features)), "names": names}
        features["contrasted"] = settings.get("contrasted", ())
    else:
        features = _features(features)
    model = _named("weights intercepts binarize", old["linear"])
    model |= {"version": 2, "stands_alone": True, "counts": None, "classes": old["classes"]}
    model |= {"is_multilabel": is_multilabel, "gives_lists": gives_lists}
    return {"model": model | {"features": features, "calibration": calibration}, "shells": shells}


def _named(names: str, fields: Iterable[object] | None) -> Any:
    return fields and dict(zip(names.split(), fields, strict=True))


def _features(fields: tuple[Any, ...]) -> Stored:
    settings, columns, dtype, binary, weighting = fields
    names = "unit pattern ngram_range stop_words lowercase strip_accents negation forms"
    analysis = _named(names, settings)
    analysis["negation"] = _named("negators scope_ends", analysis["negation"])
    analysis["forms"] = _named("stemmer lemmatizer lowercase strip_accents", analysis["forms"])
    is_hashed = isinstance(columns, tuple) and len(columns) == 2
    return {
        "analysis": analysis,
        "hashing": _named("width is_signed", columns) if is_hashed else None,
        "vocabulary": columns,
        "dtype": dtype,
        "binary": binary,
        "weighting": _named("norm idf tf_scheme log_base bm25", weighting),
        "statistics": None,
    }


def vectorizer(stored: Stored, settings: Settings) -> Stored:
    """A count or tf-idf vectorizer's state. ``settings`` gives those of its parameters."""
    batches = [_term_statistics(batch, settings) for batch in _batches(stored)]
    return stored | {"vocabulary_": _vocabulary(stored.get("vocabulary_")), "_sums": batches}


def text_classifier(
    stored: Stored, min_confidence: float | None, settings: Settings, term_settings: Settings
) -> Stored:
    """Both older versions stored the two estimators. `TextState` makes a model of those."""
    batches = [
        batch
        | {"settings": batch["settings"] if "settings" in batch else settings()}
        | {"terms": batch["terms"] and _term_statistics(batch["terms"], term_settings)}
        for batch in _batches(stored)
    ]
    stored = stored | {"_sums": batches}
    if isinstance(calibration := stored.get("calibration_"), dict) and calibration["goal"]:
        # Version 2 kept the cut-off that it chose for a goal only as the parameter.
        stored["calibration_"] = {"min_confidence": min_confidence} | calibration
    if isinstance(tuning := stored.get("tuning_"), dict) and "rows" in tuning:
        # Some model files of version 1 say "tf-idf" where they mean "log-tfidf".
        renamed = {"weighting": "log-tfidf"}
        rows = [row | renamed if row["weighting"] == "tf-idf" else row for row in tuning["rows"]]
        stored["tuning_"] = tuning | {"rows": rows}
    return stored


def index(stored: Stored) -> Stored:
    """Version 2 had no outlines, postings or column of ids. Version 1 had only weighted rows."""
    if (texts := stored.get("_texts")) is None:
        if (rows := stored.get("_index")) is None:
            return stored
        count = len(rows["offsets"]) - 1
        texts = {"ids": import_module("numpy").arange(count), "metadata": {}, "columns": ()}
        texts |= {"terms": False, "counts": None, "settings": None, "next_position": count}
        texts["obstacle"] = "an earlier release saved it without the texts' counts. Fit it again"
    return stored | {"_texts": dict.fromkeys(["outlines", "postings", "id_column"]) | texts}


def evaluation(stored: Stored) -> Stored:
    """Version 1 had no ids of mistakes."""
    return {"mistake_ids": {}} | stored


def tokenizer_version(stored: Stored) -> int:
    """Version 1 had only the first ``tokenizer="unicode"``, and did not say so."""
    return stored.get("tokenizer_version", 1)


def given_options(subclass: object, names: Iterable[str]) -> Stored:
    """Both older versions took a subclass's attributes for options, unless they recorded others."""
    found = {name: getattr(subclass, name, None) for name in names}
    plain = {k: v for k, v in found.items() if isinstance(v, str | Real | list | tuple | Mapping)}
    # An empty record means that the subclass never called fastbow's constructor.
    kept = vars(subclass).pop(OPTIONS_RECORD, None)
    return plain if kept is None else kept and plain | kept


def _batches(stored: Stored) -> list[Stored]:
    """Both older versions stored a single batch without a list round it."""
    return [batches] if isinstance(batches := stored.get("_sums"), dict) else batches or []


def _term_statistics(batch: Stored, settings: Settings) -> Stored:
    """Version 1 did not record a batch's settings, so those of the parameters are assumed."""
    known = batch["settings"] if "settings" in batch else settings()
    return batch | {"terms": _vocabulary(batch["terms"]), "settings": known}


def _vocabulary(terms: Any) -> Any:
    """Version 1 pickled each word's end, and a term's prefix and last part as one number."""
    if not (isinstance(terms, tuple) and terms[0] == 1):
        return terms
    _, joiner, text, ends, nodes, width = terms
    lengths = ends.copy()
    lengths[1:] -= ends[:-1]
    return (
        2,
        None if joiner is None else joiner.decode(),
        text,
        lengths,
        (nodes >> 32) + 1,
        nodes,
        width,
    )
