"""Scoring candidates on held-out texts, with each set of features vectorized once."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.multiclass import OneVsRestClassifier

from fastbow import metrics
from fastbow.classifiers.presets import WEIGHTINGS
from fastbow.classifiers.svm_folds import Fold, held_out_predictions, scaled_fold
from fastbow.classifiers.trials import FEATURES, Candidate
from fastbow.sparse.csr import document_frequencies
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.tfidf import TfidfTransformer

Mask = NDArray[np.bool_]
_EXPECTED_WARNINGS = "Label .* is present in all|The number of unique classes"


def held_out_masks(targets: NDArray[Any], cv: int | None, share: float, seed: int) -> list[Mask]:
    """Mark the texts that each fold holds out. Every class stays in every training part."""
    # Multilabel texts are stratified by their whole set of labels.
    _, strata, sizes = np.unique(targets, axis=0, return_inverse=True, return_counts=True)
    strata = strata.ravel()
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    can_hold_out = sizes[strata] > 1 if targets.ndim == 1 else np.ones(len(strata), bool)
    places = np.empty(len(strata), np.intp)
    places[order] = np.arange(len(strata))
    if cv is not None:
        masks = [can_hold_out & (places % cv == fold) for fold in range(cv)]
    else:
        mask = can_hold_out & (np.floor((places + 1) * share) > np.floor(places * share))
        if targets.ndim == 1:
            # If all of a class would be held out, its first text stays for training.
            mask[order[np.cumsum(sizes) - sizes]] &= np.bincount(strata, mask) < sizes
        masks = [mask]
    masks = [mask for mask in masks if mask.any() and not mask.all()]
    if not masks:
        raise ValueError(
            "There are too few texts to hold any out. Some class needs two or more, and "
            "validation_size must come to at least one text."
        )
    return masks


@dataclass
class Validator:
    """Scores candidates on the texts that each of ``masks`` holds out."""

    texts: Any
    targets: NDArray[Any]
    masks: list[Mask]
    scoring: str
    seed: int
    options: dict[str, Any]
    failure: ValueError | None = None
    _counts: dict[str, Any] = field(default_factory=dict)
    _last_folds: dict[Any, list[Any]] = field(default_factory=dict)

    def counts(self, features: str) -> Any:
        """Return the counts of all the texts, or None if they have no such features."""
        if features not in self._counts:
            vectorizer = CountVectorizer(dtype=np.float64, **FEATURES[features], **self.options)
            try:
                self._counts[features] = vectorizer.fit_transform(self.texts)
            except ValueError as error:
                if not str(error).startswith("empty vocabulary"):
                    raise
                self._counts[features], self.failure = None, error
        return self._counts[features]

    def scores(self, candidates: Sequence[Candidate]) -> list[float | None]:
        """Score candidates that differ only in their model's setting.

        A score is None if some fold has too few terms or texts for the candidate.
        """
        if candidates[0].is_svm:
            predictions = self._svm_predictions(candidates) or [None] * len(candidates)
        else:
            predictions = [self._predictions(candidate) for candidate in candidates]
        return [self._score(by_fold) if by_fold else None for by_fold in predictions]

    def _score(self, by_fold: list[Any]) -> float:
        truth = np.concatenate([self.targets[mask] for mask in self.masks])
        if self.scoring == "accuracy":
            return metrics.accuracy_score(truth, np.concatenate(by_fold))
        return metrics.f1_score(truth, np.concatenate(by_fold), average="macro", zero_division=0)

    def _predictions(self, candidate: Candidate) -> list[Any] | None:
        predictions = []
        for mask, parts in zip(self.masks, self._folds(candidate), strict=True):
            if parts is None or (candidate.model == "kNN" and candidate.value > parts[0].shape[0]):
                return None
            model = candidate.classifier(self.seed, self.options["n_jobs"])
            model = OneVsRestClassifier(model) if self.targets.ndim == 2 else model
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", _EXPECTED_WARNINGS)
                predictions.append(model.fit(parts[0], self.targets[~mask]).predict(parts[1]))
        return predictions

    def _svm_predictions(self, candidates: Sequence[Candidate]) -> list[Any] | None:
        first = candidates[0]
        svms = [candidate.classifier(self.seed, self.options["n_jobs"]) for candidate in candidates]
        # BM25's term frequencies depend on the training part, so its folds cannot share a matrix.
        if len(self.masks) > 1 and first.weighting != "bm25":
            shared = self._shared_folds(first)
            return shared and held_out_predictions(svms, shared[0], self.targets, shared[1])
        by_fold = []
        for mask, parts in zip(self.masks, self._folds(first), strict=True):
            if parts is None:
                return None
            fold = Fold(held_out=parts[1])
            by_fold.append(held_out_predictions(svms, parts[0], self.targets[~mask], [fold]))
        return [[only for (only,) in of_candidate] for of_candidate in zip(*by_fold, strict=True)]

    def _shared_folds(self, candidate: Candidate) -> tuple[Any, list[Fold]] | None:
        """Return the term frequencies of all the texts, and each fold's view of them."""
        counts, transformer = self.counts(candidate.features), self._transformer(candidate)
        unscaled = self._transformer(candidate).set_params(use_idf=False, norm=None)
        frequencies, folds = unscaled.fit_transform(counts), []
        for mask in self.masks:
            train = counts[~mask]
            if not (is_kept := _kept_terms(candidate, train)).any():
                return None
            term_scales = is_kept.astype(np.float64)
            if transformer.use_idf:
                term_scales *= transformer.fit(train).idf_
            folds.append(scaled_fold(frequencies, mask, term_scales, transformer.norm == "l2"))
        return frequencies, folds

    def _folds(self, candidate: Candidate) -> list[Any]:
        # Consecutive candidates often have the same rows. Only the latest are kept, to save memory.
        key = (candidate.features, candidate.min_df, candidate.max_df, candidate.weighting)
        if key not in self._last_folds:
            self._last_folds.clear()
            self._last_folds[key] = [self._fold(candidate, mask) for mask in self.masks]
        return self._last_folds[key]

    def _fold(self, candidate: Candidate, mask: Mask) -> tuple[Any, Any] | None:
        """Return the rows that a vectorizer fitted on the training part alone would give."""
        counts = self.counts(candidate.features)
        train, held_out = counts[~mask], counts[mask]
        if not (is_kept := _kept_terms(candidate, train)).any():
            return None
        train, held_out = train[:, is_kept], held_out[:, is_kept]
        transformer = self._transformer(candidate).fit(train)
        return transformer.transform(train, copy=False), transformer.transform(held_out, copy=False)

    def _transformer(self, candidate: Candidate) -> TfidfTransformer:
        return TfidfTransformer(n_jobs=self.options["n_jobs"], **WEIGHTINGS[candidate.weighting])


def _kept_terms(candidate: Candidate, train: Any) -> Mask:
    frequencies = document_frequencies(train)
    return (frequencies >= candidate.min_df) & (frequencies <= candidate.max_df * train.shape[0])
