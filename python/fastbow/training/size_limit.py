"""Pruning a model until its file is no larger than a given size."""

from copy import deepcopy
from dataclasses import replace
from numbers import Real

from sklearn.base import clone

from fastbow.analysis.text_columns import texts_of_table
from fastbow.classifiers.conversion import with_blend
from fastbow.classifiers.text import TextClassifier, adopt, held_out, text_model
from fastbow.core.types import Array, Documents, LabelsLike, Texts
from fastbow.errors import Parameter, ParameterError
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.sklearn_compat.fitted_state import state_of
from fastbow.storage import container
from fastbow.storage.encoding import describe
from fastbow.text_model.pruning import WeightPruner

# The search ends when the file has this share of the size that it may have.
_CLOSE_ENOUGH = 0.97
_MOST_TRIES = 12
# These bytes are left for what is added afterwards: `pruning_`, and numbers that may be longer.
_SPARE_BYTES = 400
_BYTES_PER_WEIGHT = 16


def prune(
    model: TextClassifier, megabytes: float, texts: Documents, labels: LabelsLike
) -> TextClassifier:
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
    whole = text_model(model)
    texts, truth = held_out(whole, texts_of_table(texts, model.text_columns), labels)
    small = pruned(model, megabytes, texts, truth)
    small.calibration_ = text_model(small).renewing(whole.rule.goal, texts, truth).rule.calibration
    return small


def pruned(
    estimator: TextClassifier, megabytes: float, texts: Texts, truth: Array
) -> TextClassifier:
    """A pruned copy that is calibrated on held-out texts, and has no goal for its accuracy."""
    # The size is measured with a calibration in place.
    whole, source = text_model(estimator).calibrated(texts, truth), shallow_copy(estimator)
    source.calibration_ = whole.rule.calibration
    small = within_size(source, megabytes, texts, {})
    model = text_model(small).calibrated(texts, truth)
    small.calibration_ = model.rule.calibration
    small.pruning_ |= {
        "accuracy_before": whole.accuracy(texts, truth),
        "accuracy": model.accuracy(texts, truth),
    }
    return small


def within_size(
    estimator: TextClassifier, megabytes: float, texts: Texts, known: dict[str, float]
) -> TextClassifier:
    """A pruned copy with the same calibration. ``known`` is its trial's ``pruning_``, if any."""
    if not (isinstance(megabytes, Real) and 0 < megabytes < float("inf")):
        raise ParameterError(Parameter("megabytes"), f" must be above 0, not {megabytes!r}.")
    limit, small = megabytes * 1e6 - _SPARE_BYTES, estimator
    if (size := (before := _size(estimator))) > limit:
        small, size, scale = _largest_within(estimator, limit, texts, known.get("scale"))
        known = known if scale is None else known | {"scale": scale}
    # The copy shares no array with the original, since a user may edit either.
    small = deepcopy(small)
    small.pruning_ = known | {"megabytes_before": before / 1e6, "megabytes": size / 1e6}
    return small


def _largest_within(
    estimator: TextClassifier, limit: float, texts: Texts, scale: float | None
) -> tuple[TextClassifier, int, float | None]:
    """The pruned model, its size, and the scale of its weights."""
    whole, state = text_model(estimator), state_of(estimator).finalized
    pruner = WeightPruner(whole, texts, scale)

    def keeping(count: int) -> tuple[TextClassifier, int, float | None]:
        (model, scale), small = pruner.keeping(count), clone(estimator)
        adopt(small, replace(state, model=with_blend(model, whole), given={}, statistics=None))
        return small, _size(small), scale

    best = keeping(kept := 0)
    if (size := best[1]) > limit:
        least = (size + _SPARE_BYTES) // 1000 / 1000 + 0.001
        raise ValueError(f"Even with no weights the model takes {least:.3f} MB. Allow it more.")
    too_many, slope = len(pruner) + 1, float(_BYTES_PER_WEIGHT)
    for _ in range(_MOST_TRIES):
        if size >= _CLOSE_ENOUGH * limit or too_many - kept == 1:
            break
        count = kept + max(int((limit * (1 + _CLOSE_ENOUGH) / 2 - size) / slope), 1)
        count = min(count, too_many - 1)
        needed = (candidate := keeping(count))[1]
        slope = max((needed - size) / (count - kept), 1)
        if needed <= limit:
            best, kept, size = candidate, count, needed
        else:
            too_many = count
    return best


def _size(estimator: TextClassifier) -> int:
    return len(container.serialized(*describe(estimator)))
