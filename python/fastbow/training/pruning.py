"""Pruning a linear model to the weights that move its scores most, until its file fits a size."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from fastbow.analysis.text_columns import texts_of_table
from fastbow.classifiers.conversion import with_blend
from fastbow.classifiers.text import TextClassifier, adopt, held_out, text_model
from fastbow.core import native
from fastbow.core.csr import document_frequencies
from fastbow.core.linear import BlockWeights, LinearModel, SparseWeights, Weights
from fastbow.core.types import Array, Documents, Floats, LabelsLike, Texts
from fastbow.errors import Parameter, ParameterError
from fastbow.saving import describe
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.sklearn_compat.fitted_state import state_of
from fastbow.storage import container
from fastbow.text_model.composite_features import Features, UnionFeatures
from fastbow.text_model.features import FittedFeatures, Hashing
from fastbow.text_model.model import TextModel
from fastbow.text_model.vocabulary import Vocabulary

# The search ends when the file has this share of the size that it may have.
_CLOSE_ENOUGH = 0.97
_MOST_TRIES = 12
# These bytes are left for what is added afterwards: `pruning_`, and numbers that may be longer.
_SPARE_BYTES = 400
_BYTES_PER_WEIGHT = 16
# A model's `words_` may take this share of its file.
_SHARE_OF_WORDS = 0.05
_MOST_TEXTS = 3000
_MOST_SCORES = 1 << 20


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
    if state.words:
        ends = np.cumsum([len(json.dumps(word)) + 1 for word in state.words])
        state = replace(state, words=state.words[: (ends <= limit * _SHARE_OF_WORDS).sum()] or None)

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


@dataclass(frozen=True)
class _Block:
    features: Features
    weights: SparseWeights
    #: For each term, the mean square of its value in a row, up to a factor.
    energies: Floats
    #: For each stored cell, how much it moves the scores.
    importances: Floats


class WeightPruner:
    """Makes copies of a model that have fewer weights. They have no shells.

    Each copy's scores of the ``texts`` get the mean and the spread that the model's have. A model's
    scores spread wider on texts that it was trained on. So for a model that has seen the ``texts``,
    pass the ``scale`` that was found for one that had not.
    """

    def __init__(self, model: TextModel, texts: Texts, scale: float | None) -> None:
        if (linear := model.linear) is None:
            raise ValueError("Only Naive Bayes and linear models can be pruned.")
        features, is_multilabel = model.features, model.rule.is_multilabel
        parts: Sequence[Features] = [features]
        blocks = [linear]
        if isinstance(features, UnionFeatures):
            parts, blocks = features.parts, linear.split(features.widths)
        is_pair = len(linear.intercepts) == 2 and not is_multilabel
        self._intercepts = np.diff(linear.intercepts) if is_pair else linear.intercepts
        self._model, self._scale, self._binarize, self._blocks = model, scale, linear.binarize, []
        self._texts = texts[: _MOST_SCORES // len(linear.intercepts) + 1][:_MOST_TEXTS]
        for part, block in zip(parts, blocks, strict=True):
            weights = np.diff(block.weights, axis=0) if is_pair else block.weights
            weights = _sparse(weights, is_multilabel)
            energies = _energies(part, weights.shape[1], self._texts)
            importances = weights.cells.data**2 * energies[weights.cells.indices]
            self._blocks.append(_Block(part, weights, energies, importances))
        self._scores = self._scores_of(model)
        self._ranked = np.sort(np.concatenate([block.importances for block in self._blocks]))[::-1]

    def __len__(self) -> int:
        """The number of weights to choose from."""
        return len(self._ranked)

    def keeping(self, count: int) -> tuple[TextModel, float | None]:
        """A copy with about ``count`` weights and only the terms that have any, and its scale."""
        least = self._ranked[count] if count < len(self) else -1
        parts, blocks = zip(*(_pruned(block, least) for block in self._blocks), strict=True)
        whole = self._model.features
        features = replace(whole, parts=parts) if isinstance(whole, UnionFeatures) else parts[0]
        model = self._model_of(features, blocks, self._intercepts.copy())
        if not self._texts:
            return model, None
        scores = self._scores_of(model)
        spreads = [np.sqrt(table.var(axis=0).sum()) for table in (self._scores, scores)]
        scale = self._scale or (float(spreads[0] / spreads[1]) if min(spreads) > 1e-9 else 1.0)
        shifts = self._scores.mean(axis=0) - scale * scores.mean(axis=0)
        blocks = tuple(block * scale for block in blocks)
        return self._model_of(features, blocks, scale * self._intercepts + shifts), scale

    def _model_of(
        self, features: Features, blocks: tuple[SparseWeights, ...], intercepts: Floats
    ) -> TextModel:
        weights = BlockWeights(blocks) if len(blocks) > 1 else blocks[0]
        linear = LinearModel(weights, intercepts, self._binarize)
        return TextModel(features, self._model.classes.copy(), self._model.rule, linear)

    def _scores_of(self, model: TextModel) -> Floats:
        """A column for each row of a copy's weights. A constant label's scores count as zeros."""
        if not self._texts:
            return np.zeros((0, len(self._intercepts)))
        scores = np.nan_to_num(model.scores(self._texts), posinf=0, neginf=0)
        if model.rule.is_multilabel:
            return scores
        if len(self._intercepts) == 1:
            return np.diff(scores)
        return scores - scores.mean(axis=1, keepdims=True)


def _sparse(weights: Weights, is_multilabel: bool) -> SparseWeights:
    """Take out what most weights have in common, so that the rest are mostly near zero."""
    if isinstance(weights, SparseWeights):
        return weights
    dense, bases = np.array(weights, np.float32), np.zeros(weights.shape[0])
    if not np.isfinite(dense).all():
        raise ValueError("A model with infinite weights cannot be pruned. Set alpha above 0.")
    if len(dense) > 1:
        bases += np.median(dense, axis=1)
        dense -= bases[:, np.newaxis]
        if not is_multilabel:
            # Adding one number to every class's score changes no answer.
            dense -= np.median(dense, axis=0)
    return SparseWeights(sp.csr_array(dense), bases)


def _energies(features: Features, width: int, texts: Texts) -> Floats:
    if not isinstance(features, FittedFeatures) or isinstance(features.columns, Hashing):
        return np.full(width, 1 / width)
    idf, frequencies = features.weighting.idf if features.weighting else None, np.ones(width)
    if features.statistics and features.statistics.size == width:
        frequencies *= features.statistics.frequencies
    elif idf is not None:
        frequencies *= np.exp(-idf)
    else:
        frequencies *= document_frequencies(features.rows(texts)) + 0.5
    energies = frequencies if idf is None else frequencies * np.square(idf)
    return energies / (energies.sum() or 1)


def _pruned(block: _Block, least: float) -> tuple[Features, SparseWeights]:
    features, weights = block.features, block.weights
    cells, is_chosen = weights.cells, block.importances > least
    offsets = np.append(0, np.cumsum(is_chosen, dtype=np.int64))[cells.indptr]
    cells = sp.csr_array((cells.data[is_chosen], cells.indices[is_chosen], offsets), cells.shape)
    is_kept, factor = np.ones(cells.shape[1], bool), 1.0
    if isinstance(features, FittedFeatures) and (learned := _learned_terms(features)):
        is_kept = np.bincount(cells.indices, minlength=cells.shape[1]) > 0
        is_kept[block.energies.argmax()] |= not is_kept.any()
        # With fewer terms, a row of length 1 has larger values.
        if features.weighting and features.weighting.norm == "l2":
            factor = float(np.sqrt(block.energies[is_kept].sum()))
        vocabulary = Vocabulary(native.merge_vocabularies([(learned, is_kept)], 1)[0])
        if (weighting := features.weighting) and weighting.idf is not None:
            weighting = replace(weighting, idf=weighting.idf[is_kept])
        features = replace(features, columns=vocabulary, weighting=weighting, statistics=None)
    cells = (cells[:, is_kept] * factor).astype(np.float32)
    terms = weights.term_bases
    terms = None if terms is None else (terms[is_kept] * factor).astype(np.float32)
    bases = weights.class_bases * factor
    return features, SparseWeights(cells, bases, terms, weights.class_factors)


def _learned_terms(features: FittedFeatures) -> native.Vocabulary | None:
    return None if isinstance(features.columns, Hashing) else features.columns.terms().learned
