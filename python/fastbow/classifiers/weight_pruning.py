"""A smaller copy of a linear text model, which keeps the weights that move its scores most."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import clone

from fastbow.classifiers import linear_view
from fastbow.classifiers.blend import LinearBlend, use_weights
from fastbow.classifiers.text import TextClassifier, text_model
from fastbow.core import native
from fastbow.core.linear import BlockWeights, LinearModel, SparseWeights
from fastbow.core.types import Floats
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.sklearn_compat.fitted_state import state_of, swap_state
from fastbow.text_model.vocabulary import Vocabulary
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.learned_terms import LearnedTerms
from fastbow.vectorizers.tfidf import TfidfVectorizer
from fastbow.vectorizers.union import UnionVectorizer, parts_of, widths_of

_MOST_TEXTS = 3000
_MOST_SCORES = 1 << 20


class _Block(NamedTuple):
    vectorizer: Any
    weights: SparseWeights
    #: For each term, the mean square of its value in a row, up to a factor.
    energies: Floats
    #: For each stored cell, how much it moves the scores.
    importances: NDArray[Any]


class WeightPruner:
    """Makes copies of a model that have fewer weights.

    Each copy's scores of the ``texts`` get the mean and the spread that the model's have. A model's
    scores spread wider on texts that it was trained on. So a model that has seen the ``texts``
    should carry, in ``pruning_["scale"]``, the factor found for one that had not.
    """

    def __init__(self, model: TextClassifier, texts: list[Any]) -> None:
        if (linear := text_model(model).linear) is None:
            raise ValueError("Only Naive Bayes and linear models can be pruned.")
        self._model, self._parts = model, state_of(model).finalized
        vectorizer, is_multilabel = self._parts.vectorizer, bool(self._parts.is_multilabel)
        is_union = isinstance(vectorizer, UnionVectorizer)
        blocks = linear.split(widths_of(vectorizer)) if is_union else [linear]
        is_pair = len(linear.intercepts) == 2 and not is_multilabel
        self._intercepts = np.diff(linear.intercepts) if is_pair else linear.intercepts
        self._binarize, self._blocks = linear.binarize, []
        for part, block in zip(parts_of(vectorizer), blocks, strict=True):
            weights = _sparse(
                np.diff(block.weights, axis=0) if is_pair else block.weights, is_multilabel
            )
            energies = _energies(part, weights.shape[1])
            importances = weights.cells.data**2 * energies[weights.cells.indices]
            self._blocks.append(_Block(part, weights, energies, importances))
        self._texts = texts[: _MOST_SCORES // len(linear.intercepts) + 1][:_MOST_TEXTS]
        self._scores = self._scores_of(model)
        self._ranked = np.sort(np.concatenate([block.importances for block in self._blocks]))[::-1]

    def __len__(self) -> int:
        """The number of weights to choose from."""
        return len(self._ranked)

    def _scores_of(self, model: TextClassifier) -> Floats:
        """A column for each row of a copy's weights. A constant label's scores count as zeros."""
        if not self._texts:
            return np.zeros((0, len(self._intercepts)))
        scores = np.nan_to_num(text_model(model).scores(self._texts), posinf=0, neginf=0)
        if self._parts.is_multilabel:
            return scores
        return (
            np.diff(scores)
            if len(self._intercepts) == 1
            else scores - scores.mean(axis=1, keepdims=True)
        )

    def keeping(self, count: int) -> TextClassifier:
        """A copy with about ``count`` weights, and only the terms that have any."""
        least = self._ranked[count] if count < len(self) else -1
        vectorizers, blocks = zip(*(_pruned(block, least) for block in self._blocks), strict=True)
        vectorizer, parts = vectorizers[0], self._parts
        if isinstance(parts.vectorizer, UnionVectorizer):
            vectorizer = clone(parts.vectorizer)
            vectorizer.vectorizers_ = vectorizers
        model = self._model_of(vectorizer, blocks, self._intercepts.copy())
        if not self._texts:
            return model
        scores = self._scores_of(model)
        spreads = [np.sqrt(table.var(axis=0).sum()) for table in (self._scores, scores)]
        slope = float(spreads[0] / spreads[1]) if min(spreads) > 1e-9 else 1.0
        slope = (self._parts.pruning or {}).get("scale", slope)
        shifts = self._scores.mean(axis=0) - slope * scores.mean(axis=0)
        blocks = tuple(block * slope for block in blocks)
        model = self._model_of(vectorizer, blocks, slope * self._intercepts + shifts)
        model.pruning_ = (self._parts.pruning or {}) | {"scale": slope}
        return model

    def _model_of(self, vectorizer: Any, blocks: Any, intercepts: Floats) -> TextClassifier:
        parts = self._parts
        original = parts.classifier.value
        members = original.members if isinstance(original, LinearBlend) else [(0, original, 1.0)]
        blend = clone(LinearBlend(members, n_jobs=getattr(original, "n_jobs", None)))
        linear = LinearModel(BlockWeights(blocks), intercepts, self._binarize)
        use_weights(blend, linear, original.classes_, is_multilabel=bool(parts.is_multilabel))
        fields = {"vectorizer": vectorizer, "classifier": linear_view.watched(blend)}
        fields |= {"calibration": parts.calibration, "pruning": parts.pruning, "statistics": None}
        swap_state(model := clone(self._model), parts.replace(**fields))
        return model


def _sparse(weights: Any, is_multilabel: bool) -> SparseWeights:
    """Take out what most weights have in common, so that the rest are mostly near zero."""
    if isinstance(weights, SparseWeights):
        return weights
    weights, bases = np.array(weights, np.float32), np.zeros(weights.shape[0])
    if not np.isfinite(weights).all():
        raise ValueError("A model with infinite weights cannot be pruned. Set alpha above 0.")
    if len(weights) > 1:
        bases += np.median(weights, axis=1)
        weights -= bases[:, np.newaxis]
        if not is_multilabel:
            # Adding one number to every class's score changes no answer.
            weights -= np.median(weights, axis=0)
    return SparseWeights(sp.csr_array(weights), bases)


def _energies(vectorizer: Any, width: int) -> Floats:
    frequencies, idf = np.ones(width), getattr(vectorizer, "idf_", None)
    state = state_of(vectorizer).finalized if isinstance(vectorizer, CountVectorizer) else None
    if state and state.statistics and len(state.statistics.frequencies) == width:
        frequencies = state.statistics.frequencies.astype(np.float64)
    elif state and idf is not None:
        frequencies = np.exp(-np.asarray(idf, np.float64))
    energies = frequencies if idf is None or not state else frequencies * np.square(idf)
    return energies / (energies.sum() or 1)


def _pruned(block: _Block, least: float) -> tuple[Any, SparseWeights]:
    vectorizer, weights, energies, importances = block
    cells, is_chosen = weights.cells, importances > least
    offsets = np.append(0, np.cumsum(is_chosen, dtype=np.int64))[cells.indptr]
    cells = sp.csr_array((cells.data[is_chosen], cells.indices[is_chosen], offsets), cells.shape)
    is_kept, factor = np.ones(cells.shape[1], bool), 1.0
    if type(vectorizer) in (CountVectorizer, TfidfVectorizer) and vectorizer.vocabulary is None:
        is_kept = np.bincount(cells.indices, minlength=cells.shape[1]) > 0
        is_kept[energies.argmax()] |= not is_kept.any()
        # With fewer terms, a row of length 1 has larger values.
        if getattr(vectorizer, "norm", None) == "l2":
            factor = float(np.sqrt(energies[is_kept].sum()))
        vectorizer = _with_terms(vectorizer, is_kept)
    else:
        vectorizer = deepcopy(vectorizer)
    cells = (cells[:, is_kept] * factor).astype(np.float32)
    terms = weights.term_bases
    terms = None if terms is None else (terms[is_kept] * factor).astype(np.float32)
    return vectorizer, SparseWeights(
        cells, weights.class_bases * factor, terms, weights.class_factors
    )


def _with_terms(vectorizer: Any, is_kept: NDArray[np.bool_]) -> Any:
    state = state_of(vectorizer).finalized
    terms = state.vocabulary.terms()
    transformer = state.transformer and shallow_copy(state.transformer)
    source: Any
    if terms.learned is None:
        source = {term: column for column, term in enumerate(terms.names()[is_kept])}
    else:
        source = native.merge_vocabularies([(terms.learned, is_kept)], 1)[0]
    if transformer is not None:
        transformer.n_features_in_ = int(is_kept.sum())
        if hasattr(transformer, "idf_"):
            transformer.idf_ = transformer.idf_[is_kept]
    swap_state(smaller := clone(vectorizer), LearnedTerms(Vocabulary(source), False, transformer))
    return smaller
