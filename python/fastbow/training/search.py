"""Which candidates `tune` tries, and which of them it blends.

A few that suit most text and blend well are always tried. Others follow while a budget lasts.
The budget is counted in work and not in seconds, so that the choice does not depend on the machine.
"""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.classifiers.trials import Trials
from fastbow.training.blending import Blender
from fastbow.training.candidates import CONTRAST, Candidate, blend_row
from fastbow.training.validation import Validator

_WORDS, _PAIRS = "words", "words and symbols 1-2"
_CHARACTERS = ("characters 1-5", "characters 1-4 across words")
_ALPHAS = (0.003, 0.02, 0.1)

# A unit of work is one stored value of a matrix, for one binary problem of an SVM.
_BUDGET = 100_000_000
_WORK_PER_VALUE = 20
_MOST_WORK_ON_CHARACTERS = 2_000_000_000
# An SVM is left out if it has more weights than this, and than this many for each stored value.
_MOST_WEIGHTS = 30_000_000
_MOST_WEIGHTS_PER_VALUE = 4

# Fewer held-out texts than this cannot weigh the members of a blend.
_FEWEST_TO_BLEND = 100
# With more held-out scores than this, only the best setting of each model may join a blend.
_SMALL_TABLE = 2_000_000
# A blend that scores below the best single model is moved towards that one in these steps.
_SHARES_OF_BEST = (0, 0.25, 0.5, 0.75)
_LEAST_GAIN_IN_LOSS = 0.02


class CandidateSearch:
    """One search. `run` scores the candidates, and `winner` then gives the best or a blend."""

    def __init__(self, validator: Validator, *, uses_characters: bool) -> None:
        self.validator, self.trials = validator, Trials()
        self._features = [_WORDS, _PAIRS, *_CHARACTERS * uses_characters]
        self._scores: dict[Candidate, float] = {}
        #: The held-out scores of the best candidate, and of those that may join a blend.
        self._tables: dict[Candidate, NDArray[Any]] = {}
        #: For each set of features that has any terms, its numbers of values and of terms.
        self._sizes: dict[str, tuple[int, int]] = {}

    def best(self) -> Candidate:
        """Return the best candidate. A tie goes to the first tried, which is the simplest."""
        return max(self._scores, key=self._scores.__getitem__)

    def run(self) -> Iterator[int]:
        """Score the candidates, and yield the number in each group as it is done."""
        for group in self._usual_candidates():
            yield self._try(group, may_blend=self.validator.targets.ndim == 1)
        budget: float = _BUDGET
        for group in self._other_candidates() if self._scores else ():
            group = [candidate for candidate in group if candidate not in self._scores]
            if group and (work := sum(map(self._work, group))) <= budget:
                budget -= work
                yield self._try(group, may_blend=False)

    def _usual_candidates(self) -> Iterator[list[Candidate]]:
        """The candidates of one group differ only in their model's setting."""
        validator, has_character_svm = self.validator, False
        is_multilabel = validator.targets.ndim == 2
        for features in filter(self._has_terms, self._features):
            yield [Candidate(features, "log-tfidf", "MultinomialNB", alpha) for alpha in _ALPHAS]
            if features == _WORDS:
                yield [Candidate(features, "log-tfidf", "ComplementNB", 0.3)]
            # A rare label needs a closer fit.
            svm = Candidate(features, "log-tfidf", "LinearSVC", 3 if is_multilabel else 1)
            if self._is_affordable(svm):
                has_character_svm |= features in _CHARACTERS
                yield [svm]
        if _CHARACTERS[0] in self._sizes and not has_character_svm:
            svm = Candidate("characters 1-3", "log-tfidf", "LinearSVC", 1)
            if self._has_terms(svm.features) and self._is_affordable(svm):
                yield [svm]
        if validator.problems == 1 and self._has_terms(triples := "words and symbols 1-3"):
            yield [Candidate(triples, CONTRAST, "LinearSVC", 1, min_df=2)]

    def _is_affordable(self, svm: Candidate) -> bool:
        work = self._work(svm)
        return (
            work <= _MOST_WORK_ON_CHARACTERS if svm.features.startswith("char") else work < np.inf
        )

    def _other_candidates(self) -> Iterator[list[Candidate]]:
        smallest = min(self._sizes, key=self._sizes.__getitem__)
        yield [Candidate(smallest, "log-tfidf", "kNN", k) for k in (5, 15)]
        best = self.best()
        values = (1, 31) if best.model == "kNN" else (best.value * 3, best.value / 3)
        yield [best._replace(value=float(f"{value:.2g}")) for value in values]
        yield [Candidate(smallest, "binary", "NBSVM", 1)]
        yield [Candidate(self.best().features, "counts", "MultinomialNB", 0.1)]
        yield [self.best()._replace(min_df=2)]
        yield [self.best()._replace(max_df=0.5)]
        if self.best().weighting == "log-tfidf":
            yield [self.best()._replace(weighting="bm25")]
        if _PAIRS in self._sizes:
            self._sizes.setdefault("words 1-2", self._sizes[_PAIRS])
            yield [Candidate(_PAIRS, "binary", "NBSVM", 1)]
            yield [self.best()._replace(features="words 1-2")]

    def _has_terms(self, features: str) -> bool:
        if (counts := self.validator.counts(features)) is not None:
            self._sizes[features] = counts.nnz, counts.shape[1]
        return counts is not None

    def _work(self, candidate: Candidate) -> float:
        """A rough estimate, which is infinite if the weights would take too much memory."""
        (values, terms), validator = self._sizes[candidate.features], self.validator
        work: float = _WORK_PER_VALUE * values
        if candidate.is_svm:
            if terms * validator.problems > max(_MOST_WEIGHTS, _MOST_WEIGHTS_PER_VALUE * values):
                return np.inf
            # NBSVM's rows are not normalised, so it takes more passes.
            work += (values + terms) * validator.problems * (4 if candidate.model == "NBSVM" else 1)
        elif candidate.model == "kNN":
            searches = validator.problems if validator.targets.ndim == 2 else 1
            work += searches * (values * validator.masks[0].sum() / 20 + 300_000)
        return work * len(validator.masks)

    def _try(self, group: list[Candidate], *, may_blend: bool) -> int:
        start, validator = time.perf_counter(), self.validator
        tables = [] if validator.counts(group[0].features) is None else validator.tables(group)
        seconds = (time.perf_counter() - start) / len(group)
        scored = {c: table for c, table in zip(group, tables, strict=False) if table is not None}
        for candidate, table in scored.items():
            self._scores[candidate] = validator.score(table)
            self.trials.append(candidate.row(self._scores[candidate], seconds))
        for candidate, table in scored.items():
            has_room = table.size <= _SMALL_TABLE or candidate == max(
                scored, key=self._scores.__getitem__
            )
            if (may_blend and has_room) or candidate == self.best():
                self._tables[candidate] = table.astype(np.float32)
        return len(group)

    def winner(self) -> tuple[dict[Candidate, float], NDArray[Any]]:
        """The members of the best model with their weights, and its held-out scores."""
        start, best, truth = time.perf_counter(), self.best(), self.validator.truth
        single = {best: 1.0}, self._tables[best]
        pool = [candidate for candidate in self._tables if candidate.model != "kNN"]
        if truth.ndim == 2 or len(truth) < _FEWEST_TO_BLEND or len(pool) < 2:
            return single
        blender = Blender([self._tables[candidate] for candidate in pool], truth)
        weights, loss = blender.choose([candidate.rows for candidate in pool])
        if np.count_nonzero(weights) < 2:
            return single
        alone, own_loss = blender.fit([pool.index(best)]) if best in pool else (weights, np.inf)
        for share in _SHARES_OF_BEST:
            mixed = zip(pool, ((1 - share) * weights + share * alone).tolist(), strict=True)
            members = {candidate: float(f"{weight:.4g}") for candidate, weight in mixed if weight}
            table = sum(weight * self._tables[member] for member, weight in members.items())
            if (score := self.validator.score(np.asarray(table))) >= self._scores[best]:
                break
        # A tie in the score is broken by the loss, which counts how sure each answer was.
        is_surer = score < 1 and loss < own_loss * (1 - _LEAST_GAIN_IN_LOSS)
        wins = score > self._scores[best] or (score == self._scores[best] and is_surer)
        row = blend_row(members, score, time.perf_counter() - start)
        self.trials.insert(0 if wins else len(self.trials), row)
        return (members, np.asarray(table)) if wins else single
