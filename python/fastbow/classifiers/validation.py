"""Scoring candidates on held-out texts, with each set of features vectorized once."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsRestClassifier

from fastbow import metrics
from fastbow.classifiers.presets import WEIGHTINGS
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

    def score(self, candidate: Candidate) -> float | None:
        """Score a candidate, or return None if some fold has too few terms or texts for it."""
        truths, predictions = [], []
        for mask, parts in zip(self.masks, self._folds(candidate), strict=True):
            if parts is None or (candidate.model == "kNN" and candidate.value > parts[0].shape[0]):
                return None
            model = candidate.classifier(self.seed, self.options.get("n_jobs"))
            model = OneVsRestClassifier(model) if self.targets.ndim == 2 else model
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", _EXPECTED_WARNINGS)
                predictions.append(model.fit(parts[0], self.targets[~mask]).predict(parts[1]))
            truths.append(self.targets[mask])
        truth, prediction = np.concatenate(truths), np.concatenate(predictions)
        if self.scoring == "accuracy":
            return metrics.accuracy_score(truth, prediction)
        return metrics.f1_score(truth, prediction, average="macro", zero_division=0)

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
        frequencies = document_frequencies(train)
        most = candidate.max_df * train.shape[0]
        is_kept = (frequencies >= candidate.min_df) & (frequencies <= most)
        if not is_kept.any():
            return None
        train, held_out = train[:, is_kept], held_out[:, is_kept]
        weighting = WEIGHTINGS[candidate.weighting]
        transformer = TfidfTransformer(n_jobs=self.options["n_jobs"], **weighting).fit(train)
        return transformer.transform(train, copy=False), transformer.transform(held_out, copy=False)
