"""Scoring candidates on held-out texts, with each set of features vectorized once.

An SVM's folds and values of C take one run of the solver.
A fold's tf-idf rows are the term frequencies of all the texts, with each column scaled by the
fold's idf and each row by its norm. So the folds can share one matrix, and each pass over it.
"""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.multiclass import OneVsRestClassifier

from fastbow import metrics
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.svm import svm_settings
from fastbow.core.csr import document_frequencies
from fastbow.core.linear import LinearModel, class_sums
from fastbow.core.solvers import LinearFit, Svm, Target, fit_nbsvms, fit_svms, term_contrasts
from fastbow.core.threads import thread_count
from fastbow.core.types import (
    Array,
    Attributes,
    Csr,
    Documents,
    Flags,
    Floats,
)
from fastbow.text_model.calibration import scores_from_chances
from fastbow.text_model.naive_bayes import SparseCounts, label_log_odds, label_sums
from fastbow.text_model.term_statistics import NoTermsError
from fastbow.text_model.weighting import Weighting
from fastbow.training.candidates import CONTRAST, FEATURES, WEIGHTINGS, Candidate
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.parameters import weighting_of
from fastbow.vectorizers.tfidf import TfidfTransformer

# The solver gains nothing from more binary problems at a time, and their weights take memory.
_PROBLEMS_AT_ONCE = 32


@dataclass(frozen=True)
class Fold:
    """One fold's view of a matrix, and the rows that it is to predict."""

    #: Weighted as the training rows are, but without the terms' scales.
    held_out: Csr
    #: 1 for a training row and 0 for any other.
    row_weights: Floats | None = None
    row_scales: Floats | None = None
    term_scales: Floats | None = None


def scaled_fold(
    frequencies: Csr, is_held_out: Flags, term_scales: Floats, has_unit_rows: bool
) -> Fold:
    held_out, row_scales = frequencies[is_held_out], None
    if has_unit_rows:
        lengths = np.sqrt(frequencies.power(2) @ term_scales**2)
        row_scales = 1 / np.where(lengths > 0, lengths, 1)
        held_out.data *= np.repeat(row_scales[is_held_out], np.diff(held_out.indptr))
    return Fold(held_out, np.where(is_held_out, 0.0, 1.0), row_scales, term_scales)


def held_out_scores(
    classifiers: Sequence[BaseEstimator],
    matrix: Csr,
    targets: Array,
    classes: int,
    folds: Sequence[Fold],
) -> list[list[Array]]:
    """For each classifier, its scores in each fold. The classifiers differ only in C.

    ``targets`` are class numbers, or a 0/1 matrix with a column for each label.
    """
    columns = np.ascontiguousarray(targets.reshape(len(targets), -1).T, np.int32)
    class_weights = np.ones(classes)
    pairs = [(classifier.C, fold) for classifier in classifiers for fold in folds]
    svms = [
        Svm(Target(labels, class_weights, fold.row_weights), C, fold.row_scales, fold.term_scales)
        for C, fold in pairs
        for labels in columns
    ]
    fits, threads = _fits(classifiers[0], matrix, svms), thread_count(classifiers[0].n_jobs)
    tables = [np.hstack([_scores(next(fits), fold, threads) for _ in columns]) for _, fold in pairs]
    return [tables[at : at + len(folds)] for at in range(0, len(pairs), len(folds))]


def _fits(classifier: BaseEstimator, matrix: Csr, svms: list[Svm]) -> Iterator[LinearFit]:
    settings, threads = svm_settings(classifier, matrix.shape), thread_count(classifier.n_jobs)
    at_once = max(_PROBLEMS_AT_ONCE // len(svms[0].target.scored_classes), 1)
    for first in range(0, len(svms), at_once):
        arguments = matrix, svms[first : first + at_once], settings, threads
        if isinstance(classifier, NBSVM):
            yield from fit_nbsvms(*arguments, alpha=classifier.alpha, beta=classifier.beta)
        else:
            yield from fit_svms(*arguments)


def _scores(fit: LinearFit, fold: Fold, threads: int) -> Floats:
    weights = fit.weights if fold.term_scales is None else fit.weights * fold.term_scales
    return LinearModel(weights, fit.intercepts).scores(fold.held_out, threads)


_EXPECTED_WARNINGS = "Label .* is present in all|The number of unique classes"
# Older matrices of counts are dropped once they have this many values in all.
_MOST_CACHED_VALUES = 10_000_000
_UNSEEN_GAP = 0.01


def stacked(by_fold: Sequence[Floats], targets: Array, masks: Sequence[Flags]) -> Floats:
    """The folds' scores as one table. A class that a fold never saw gets its lowest score."""
    # An SVM scores only the second of two classes.
    tables = [np.hstack([np.zeros_like(t), t]) if t.shape[1] == 1 else t for t in by_fold]
    for table, mask in zip(tables, masks if targets.ndim == 1 else (), strict=False):
        is_seen = np.bincount(targets[~mask], minlength=table.shape[1]) > 0
        if not is_seen.all():
            table[:, ~is_seen] = table[:, is_seen].min(axis=1, keepdims=True) - _UNSEEN_GAP
    return np.vstack(tables)


@dataclass(frozen=True)
class _Split:
    """One fold's rows, as a vectorizer that was fitted on its training part would weight them."""

    train: Csr
    held_out: Csr
    targets: Array
    #: The terms that such a vectorizer would have. The other columns hold only zeros.
    is_kept: Flags


@dataclass
class Validator:
    """Scores candidates on the texts that each of ``masks`` holds out."""

    texts: Documents
    targets: Array
    masks: list[Flags]
    scoring: str
    seed: int
    options: Attributes
    failure: ValueError | None = None
    _counts: dict[str, Csr | None] = field(default_factory=dict)
    _last_splits: dict[Hashable, list[_Split] | None] = field(default_factory=dict)

    @cached_property
    def truth(self) -> Array:
        """The targets of the held-out texts, fold after fold."""
        return np.concatenate([self.targets[mask] for mask in self.masks])

    @property
    def problems(self) -> int:
        """The number of binary problems that an SVM must solve."""
        if self.targets.ndim == 2:
            return self.targets.shape[1]
        return 1 if self._classes == 2 else self._classes

    @cached_property
    def _classes(self) -> int:
        """The number of classes, or 2 for each label of multilabel targets."""
        return max(int(self.targets.max()) + 1, 2)

    @property
    def is_hashed(self) -> bool:
        return "n_features" in self.options

    @property
    def _threads(self) -> int:
        return thread_count(self.options["n_jobs"])

    def counts(self, features: str) -> Csr:
        """Return the counts of all the texts, which are None if they have no such features."""
        if features not in self._counts:
            self._last_splits.clear()
            if sum(getattr(kept, "nnz", 0) for kept in self._counts.values()) > _MOST_CACHED_VALUES:
                self._counts.clear()
            hashing = partial(HashingVectorizer, norm=None, alternate_sign=False)
            counter = hashing if self.is_hashed else CountVectorizer
            vectorizer = counter(dtype=np.float64, **FEATURES[features], **self.options)
            try:
                self._counts[features] = vectorizer.fit_transform(self.texts)
            except NoTermsError as error:
                self._counts[features], self.failure = None, error
        return self._counts[features]

    def tables(self, candidates: Sequence[Candidate]) -> list[Floats | None]:
        """The scores of the held-out texts, for candidates that differ only in their setting.

        A table is None if some fold has too few terms or texts for the candidate.
        """
        first = candidates[0]
        by_fold: Any
        # The other weights depend on the training part in more than scales, so cannot be shared.
        if first.is_svm and len(self.masks) > 1 and first.weighting not in ("bm25", CONTRAST):
            shared = self._shared_folds(first)
            by_fold = shared and held_out_scores(
                self._models(candidates), shared[0], self.targets, self._classes, shared[1]
            )
        else:
            splits = self._splits(first)
            by_fold = splits and zip(
                *(self._tables(candidates, split) for split in splits), strict=True
            )
        if not by_fold:
            return [None] * len(candidates)
        layout = self.targets, self.masks
        return [None if any(t is None for t in ts) else stacked(ts, *layout) for ts in by_fold]

    def are_right(self, table: Array) -> Flags:
        return (self._answers(table) == self.truth).reshape(len(table), -1).all(axis=1)

    def score(self, table: Array) -> float:
        if self.scoring == "accuracy":
            return float(self.are_right(table).mean())
        return metrics.f1_score(self.truth, self._answers(table), average="macro", zero_division=0)

    def _answers(self, table: Array) -> Array:
        return table.argmax(axis=1) if self.targets.ndim == 1 else (table > 0).astype(np.int8)

    def _models(self, candidates: Sequence[Candidate]) -> list[BaseEstimator]:
        return [candidate.classifier(self.seed, self.options["n_jobs"]) for candidate in candidates]

    def _tables(self, candidates: Sequence[Candidate], split: _Split) -> Sequence[Floats | None]:
        models = self._models(candidates)
        if candidates[0].is_svm:
            # NBSVM's smoothing counts the terms, so it must be told which are left out.
            scales = split.is_kept.astype(np.float64) if candidates[0].model == "NBSVM" else None
            fold = Fold(split.held_out, term_scales=scales)
            tables = held_out_scores(models, split.train, split.targets, self._classes, [fold])
            return [only for (only,) in tables]
        if candidates[0].model == "kNN":
            return [self._neighbor_scores(model, split) for model in models]
        return self._naive_bayes_scores(candidates, split)

    def _neighbor_scores(self, model: BaseEstimator, split: _Split) -> Floats | None:
        if model.n_neighbors > split.train.shape[0]:
            return None
        model = OneVsRestClassifier(model) if (is_multilabel := self.targets.ndim == 2) else model
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _EXPECTED_WARNINGS)
            chances = model.fit(split.train, split.targets).predict_proba(split.held_out)
        if not is_multilabel:
            chances = chances @ (model.classes_[:, np.newaxis] == np.arange(self._classes))
        return scores_from_chances(chances, is_multilabel=is_multilabel)

    def _naive_bayes_scores(self, candidates: Sequence[Candidate], split: _Split) -> list[Floats]:
        train, targets, terms = split.train, split.targets, int(split.is_kept.sum())
        has_prior, totals = candidates[0].model == "MultinomialNB", None
        if targets.ndim == 1:
            documents = np.bincount(targets, minlength=self._classes).astype(np.float64)
            counts = class_sums(train, targets, len(documents), None, self._threads, is_sparse=True)
            kind = "multinomial" if has_prior else "complement"
            prior = np.log(np.maximum(documents, 1)) * has_prior
        else:
            documents, counts = targets.sum(axis=0, dtype=np.float64), label_sums(train, targets)
            kind, totals = "one against the rest", np.ravel(train.sum(axis=0))
            prior = label_log_odds(documents, len(targets), has_prior=has_prior)
        models = (SparseCounts(kind, counts, documents, c.value, totals, terms) for c in candidates)
        return [
            LinearModel(m.weights[0], prior).scores(split.held_out, self._threads) for m in models
        ]

    def _shared_folds(self, candidate: Candidate) -> tuple[Csr, list[Fold]] | None:
        """Return the term frequencies of all the texts, and each fold's view of them."""
        counts, transformer = self.counts(candidate.features), self._transformer(candidate)
        unscaled = self._transformer(candidate).set_params(use_idf=False, norm=None)
        frequencies, folds = unscaled.fit_transform(counts), []
        for mask in self.masks:
            train = counts[~mask]
            if not (is_kept := self._kept_terms(candidate, train)).any():
                return None
            term_scales = is_kept.astype(np.float64)
            if transformer.use_idf:
                term_scales *= transformer.fit(train).idf_
            folds.append(scaled_fold(frequencies, mask, term_scales, transformer.norm == "l2"))
        return frequencies, folds

    def _splits(self, candidate: Candidate) -> list[_Split] | None:
        # Consecutive candidates often have the same rows. Only the latest are kept, to save memory.
        if candidate.rows not in self._last_splits:
            self._last_splits.clear()
            splits: list[Any] = [self._split(candidate, mask) for mask in self.masks]
            self._last_splits[candidate.rows] = splits if all(splits) else None
        return self._last_splits[candidate.rows]

    def _split(self, candidate: Candidate, mask: Flags) -> _Split | None:
        counts, targets = self.counts(candidate.features), self.targets[~mask]
        train, held_out = counts[~mask], counts[mask]
        if not (is_kept := self._kept_terms(candidate, train)).any():
            return None
        for rows in (held_out,) if candidate.rows[2:] == (1, 1.0) else (train, held_out):
            rows.data *= is_kept[rows.indices]
            rows.eliminate_zeros()
        if candidate.weighting == CONTRAST:
            train.data.fill(1)
            weighting = Weighting("l2", term_contrasts(train, targets, self._threads), "binary")
        else:
            weighting = weighting_of(self._transformer(candidate).fit(train))
        train, held_out = (weighting.apply(rows, self._threads) for rows in (train, held_out))
        return _Split(train, held_out, targets, is_kept)

    def _transformer(self, candidate: Candidate) -> TfidfTransformer:
        return TfidfTransformer(n_jobs=self.options["n_jobs"], **WEIGHTINGS[candidate.weighting])

    def _kept_terms(self, candidate: Candidate, train: Csr) -> Flags:
        frequencies, texts = document_frequencies(train), train.shape[0]
        fewest = candidate.min_df * (1 if isinstance(candidate.min_df, Integral) else texts)
        is_kept = (frequencies >= max(fewest, 1)) & (frequencies <= candidate.max_df * texts)
        return is_kept | self.is_hashed
