"""Pruning a model until its file is no larger than a given size."""

from copy import deepcopy
from numbers import Real
from typing import Any

from fastbow.analysis.text_columns import texts_for
from fastbow.classifiers import held_out_texts
from fastbow.classifiers.text import TextClassifier, text_model
from fastbow.classifiers.weight_pruning import WeightPruner
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.storage import container
from fastbow.storage.encoding import describe

# The search ends when the file has this share of the size that it may have.
_CLOSE_ENOUGH = 0.97
_MOST_TRIES = 12
# These bytes are left for what is added afterwards: `pruning_`, and numbers that may be longer.
_SPARE_BYTES = 400
_BYTES_PER_WEIGHT = 16


def prune(model: TextClassifier, megabytes: float, texts: Any, labels: Any) -> TextClassifier:
    """Return a copy of a linear model whose file takes at most ``megabytes`` million bytes.

    It keeps the weights that move the scores most, and only the terms that have any. ``texts`` and
    ``labels`` are held-out ones. The copy is calibrated on them, and its ``pruning_`` gives the
    size and their accuracy, before and after. If the model was calibrated for an accuracy, the
    copy gets a ``min_confidence`` for the same goal.

    >>> from fastbow import corpus
    >>> model = corpus.train(corpus.read("examples/reviews.csv"))
    >>> small = prune(model, 0.02, ["Great value", "It broke"], ["positive", "negative"])
    >>> small.pruning_["megabytes"] <= 0.02 < small.pruning_["megabytes_before"]
    True
    >>> small.pruning_["accuracy_before"], small.pruning_["accuracy"]
    (1.0, 1.0)
    """
    if not isinstance(model, TextClassifier):
        raise TypeError(
            f"prune takes a TextClassifier, not a {type(model).__name__}. "
            "TextClassifier.from_pipeline makes one from a pipeline."
        )
    texts, truth = held_out_texts.texts_and_truth(
        text_model(model), texts_for(model, texts), labels
    )
    calibration = held_out_texts.fitted_calibration(text_model(model), texts, truth)
    before = held_out_texts.accuracy_of(text_model(model), texts, truth, calibration)
    # The size is measured with a calibration in place.
    source = shallow_copy(model)
    source.calibration_, source.pruning_ = calibration, None
    small = within_size(source, megabytes, texts)
    small.calibration_ = held_out_texts.fitted_calibration(text_model(small), texts, truth)
    after = held_out_texts.accuracy_of(text_model(small), texts, truth, small.calibration_)
    small.pruning_ |= {"accuracy_before": before, "accuracy": after}
    if (goal := getattr(getattr(model, "calibration_", None), "goal", None)) is not None:
        small.min_confidence = held_out_texts.cutoff_for(text_model(small), texts, truth, goal)
        small.calibration_ = small.calibration_._replace(goal=goal)
    return small


def within_size(model: TextClassifier, megabytes: float, texts: list[Any]) -> TextClassifier:
    """A pruned copy, which keeps the model's calibration and any accuracies in its ``pruning_``."""
    if not (isinstance(megabytes, Real) and 0 < float(megabytes) < float("inf")):
        raise ValueError(f"megabytes must be a number above 0, not {megabytes!r}.")
    limit, before = megabytes * 1e6 - _SPARE_BYTES, _size(model)
    small, size = (
        (deepcopy(model), before) if before <= limit else _largest_within(model, limit, texts)
    )
    sizes = {"megabytes_before": before / 1e6, "megabytes": size / 1e6}
    small.pruning_ = (getattr(small, "pruning_", None) or {}) | sizes
    return small


def _largest_within(
    model: TextClassifier, limit: float, texts: list[Any]
) -> tuple[TextClassifier, int]:
    pruner = WeightPruner(model, texts)
    best = pruner.keeping(kept := 0)
    if (size := _size(best)) > limit:
        least = (size + _SPARE_BYTES) // 1000 / 1000 + 0.001
        raise ValueError(f"Even with no weights the model takes {least:.3f} MB. Allow it more.")
    too_many, slope = len(pruner) + 1, float(_BYTES_PER_WEIGHT)
    for _ in range(_MOST_TRIES):
        if size >= _CLOSE_ENOUGH * limit or too_many - kept == 1:
            break
        count = kept + max(int((limit * (1 + _CLOSE_ENOUGH) / 2 - size) / slope), 1)
        count = min(count, too_many - 1)
        needed = _size(candidate := pruner.keeping(count))
        slope = max((needed - size) / (count - kept), 1)
        if needed <= limit:
            best, kept, size = candidate, count, needed
        else:
            too_many = count
    return best, size


def _size(model: TextClassifier) -> int:
    return len(container.serialized(*describe(model)))
