"""Which candidates `tune` tries, and which of them it blends.

A few that suit most text and blend well are always tried. Others follow while a budget lasts.
The budget is counted in work and not in seconds, so that the choice does not depend on the machine.
"""

import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
from sklearn.base import BaseEstimator

from fastbow.classifiers.trials import Trials
from fastbow.core.threads import progress_bar
from fastbow.core.types import (
    Array,
    Attributes,
    Flags,
    Integers,
    Label,
)
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.labels import find_classes, read_targets, require_two_classes
from fastbow.text_model.calibration import Calibration, fit_calibration, sample_for_fitting
from fastbow.training.blending import MOST_FEATURE_SETS, Blender
from fastbow.training.candidates import CONTRAST, PRESENCE, Candidate, blend_row, estimators_of
from fastbow.training.examples import ListedExamples
from fastbow.training.split import Groups, Survey, independent_texts, interval_of
from fastbow.training.validation import Validator
from fastbow.vectorizers.count import CountVectorizer

_WORDS, _PAIRS = "words", "words and symbols 1-2"
_CHARACTERS = ("characters 1-5", "characters 1-4 across words")
_SHORT_CHARACTERS = "characters 1-3"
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
# Below this many texts one split is too noisy, and cross-validation is cheap. Multilabel targets
# need more texts, since they tend to have rare labels.
_FEW_TEXTS = 2000
_FEW_MULTILABEL_TEXTS = 20_000
_FOLDS = 5
_HALVINGS = 20
# Character n-grams are costly and seldom help on long texts. They are tried only if the mean text
# or the whole corpus has at most this many characters.
_SHORT_TEXT = 500
_SMALL_CORPUS = 2_000_000
# Past this size, the longest n-grams have too many counts and terms, so shorter ones are tried.
_LARGE_CORPUS = 100_000_000


@dataclass(frozen=True)
class Search:
    """The options of a search, which :func:`tune` documents."""

    cv: int | None = None
    validation_size: float | None = None
    scoring: str = "accuracy"
    seed: int = 0
    min_df: float | None = None
    missing: str = "error"
    n_jobs: int | None = None
    progress: bool | None = None
    #: If given, every candidate hashes its terms into so many columns.
    hashed_columns: int | None = None

    def __post_init__(self) -> None:
        cv, share = self.cv, self.validation_size
        if cv is not None and not (isinstance(cv, Integral) and cv >= 2 and share is None):
            raise ValueError(f"cv must be 2 or more folds, without validation_size, not {cv!r}.")
        if share is not None and not (isinstance(share, Real) and 0 < share < 1):
            raise ValueError(f"validation_size must be a share between 0 and 1, not {share!r}.")
        if self.scoring not in ("accuracy", "f1_macro"):
            raise ValueError(f'scoring must be "accuracy" or "f1_macro", not {self.scoring!r}.')
        if self.min_df is not None:
            internals.check_parameters(CountVectorizer(min_df=self.min_df))


@dataclass(frozen=True)
class Winner:
    """The unfitted estimators that a search chose, and what their held-out scores showed."""

    vectorizer: BaseEstimator
    classifier: BaseEstimator
    classes: Sequence[Label]
    #: None if the search saw only a sample, as a model of more texts scores on another scale.
    calibration: Calibration | None
    trials: Trials


def searched(
    examples: ListedExamples, options: Search, corpus: Survey, *, is_sample: bool
) -> Winner:
    """``corpus`` is what the winner is for. The examples are its training part, or a sample."""
    survey, read = examples.survey, read_targets(examples.labels)
    if read.is_multilabel:
        targets = read.values
        classes = np.arange(targets.shape[1]) if read.names is None else read.names
    else:
        classes, targets = find_classes(read.values)
        require_two_classes(classes)
    groups, held_out, has_folds = _folds(survey, copies := Groups.of(survey), options)
    masks = [is_held[groups.places] for is_held in held_out]
    shared: Attributes = {"missing": options.missing, "n_jobs": options.n_jobs}
    if options.hashed_columns:
        shared["n_features"] = options.hashed_columns
    min_df = options.min_df
    if is_sample and isinstance(min_df, int) and min_df > 2:
        min_df = max(round(min_df * survey.texts / corpus.texts), 2)
    validator = Validator(examples.texts, targets, masks, options.scoring, options.seed, shared)
    sizes = replace(corpus if is_sample else survey, labels=corpus.labels)
    search = CandidateSearch(validator, min_df, sizes, is_sample=is_sample)

    if (progress := options.progress) is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    with progress_bar(progress, None, " candidates") as report:
        for count in search.run():
            if report:
                report(count)
    if not (trials := search.trials):
        raise validator.failure or ValueError("The training parts have no terms.")
    places = np.concatenate([groups.places[mask] for mask in masks])
    texts = independent_texts(np.bincount(places))
    (members, table), truth = search.winner(texts), validator.truth
    if groups is copies and not is_sample:
        # Scores on copies of training texts say nothing of new texts.
        trials.interval = interval_of(search.expected_accuracy(places), texts)

    trials.sort(key=lambda row: -row["score"])
    trials.scoring, trials.copies = options.scoring, copies.copies
    trials.validation = f"{len(masks)} folds" if has_folds else f"{masks[0].sum():,} held-out texts"
    if min_df != options.min_df and options.min_df:
        members = {replace(m, min_df=options.min_df): weight for m, weight in members.items()}
    estimators = estimators_of(members, options.seed, shared)
    if is_sample:
        trials.validation += f" of a sample of {survey.texts:,}"
        return Winner(*estimators, classes.tolist(), None, trials)
    sample = sample_for_fitting(truth, table.shape[1])
    calibration = fit_calibration(table[sample].astype(np.float64), truth[sample])
    return Winner(*estimators, classes.tolist(), replace(calibration, texts=len(truth)), trials)


def suits_characters(survey: Survey) -> bool:
    return survey.text_size <= max(_SHORT_TEXT * survey.texts, _SMALL_CORPUS)


def _folds(survey: Survey, groups: Groups, options: Search) -> tuple[Groups, list[Flags], bool]:
    """The groups that stay together, those that each fold holds out, and if there are folds."""
    folds, share = options.cv, options.validation_size or 1 / _FOLDS
    if folds is not None and folds > survey.texts:
        raise ValueError(f"cv={folds} is more folds than there are texts: {survey.texts:,}.")
    few = _FEW_MULTILABEL_TEXTS if None in survey.labels else _FEW_TEXTS
    if folds is None and options.validation_size is None and survey.texts < few:
        folds = _FOLDS
    if not (held_out := groups.held_out(share, folds, options.seed)):
        groups = Groups.of(survey, np.arange(survey.texts, dtype=np.uint64))
        if not (held_out := groups.held_out(share, folds, options.seed)):
            share_too = ", and validation_size must come to a text" * bool(options.validation_size)
            raise ValueError(
                f"There are too few texts to hold any out. Some class needs two or more{share_too}."
            )
        warnings.warn(
            "There are too few distinct texts to hold any out, so the scores are those of copies "
            "of training texts, and are too high.",
            stacklevel=5,
        )
    return groups, held_out, folds is not None


class CandidateSearch:
    """One search. `run` scores the candidates, and `winner` then gives the best or a blend."""

    def __init__(
        self, validator: Validator, min_df: float | None, corpus: Survey, *, is_sample: bool
    ) -> None:
        self._min_df, self._is_sample = min_df, is_sample
        # The search's texts may lack a class, but the winner must fit them all.
        self._has_contrast = validator.problems == 1 and len(corpus.labels) <= 2
        is_large = is_sample and corpus.text_size > _LARGE_CORPUS
        self._contrasted = _PAIRS if is_large else "words and symbols 1-3"
        characters = (_SHORT_CHARACTERS,) if is_large else _CHARACTERS
        self.validator, self.trials = validator, Trials()
        self._features = [_WORDS, _PAIRS, *characters * suits_characters(corpus)]
        self._scores: dict[Candidate, float] = {}
        #: For each candidate, the held-out texts that it gets right.
        self._are_right: list[Flags] = []
        #: The held-out scores of the best candidate, and of those that may join a blend.
        self._tables: dict[Candidate, Array] = {}
        #: For each set of features that has any terms, its numbers of values and of terms.
        self._sizes: dict[str, tuple[int, int]] = {}

    def best(self) -> Candidate:
        """Return the best candidate. A tie goes to the first tried, which is the simplest."""
        return max(self._scores, key=self._scores.__getitem__)

    def run(self) -> Iterator[int]:
        """Score the candidates, and yield the number in each group as it is done."""
        for group in self._usual_candidates():
            yield self._try(self._untried(group), may_blend=self.validator.targets.ndim == 1)
        budget: float = _BUDGET
        for group in self._other_candidates() if self._scores else ():
            if (group := self._untried(group)) and (work := sum(map(self._work, group))) <= budget:
                budget -= work
                yield self._try(group, may_blend=False)

    def _untried(self, group: list[Candidate]) -> list[Candidate]:
        if self.validator.is_hashed:
            # Hashed rows have no idf, and no terms to prune.
            group = [
                replace(c, weighting=PRESENCE) if c.weighting in ("log-tfidf", CONTRAST) else c
                for c in group
            ]
            group = [replace(candidate, min_df=1, max_df=1.0) for candidate in group]
        elif self._min_df is not None:
            group = [replace(candidate, min_df=self._min_df) for candidate in group]
        return [candidate for candidate in group if candidate not in self._scores]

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
            svm = Candidate(_SHORT_CHARACTERS, "log-tfidf", "LinearSVC", 1)
            if self._has_terms(svm.features) and self._is_affordable(svm):
                yield [svm]
        if self._has_contrast and self._has_terms(self._contrasted):
            yield [Candidate(self._contrasted, CONTRAST, "LinearSVC", 1, min_df=2)]

    def _is_affordable(self, svm: Candidate) -> bool:
        work = self._work(svm)
        return (
            work <= _MOST_WORK_ON_CHARACTERS if svm.features.startswith("char") else work < np.inf
        )

    def _other_candidates(self) -> Iterator[list[Candidate]]:
        smallest = min(self._sizes, key=self._sizes.__getitem__)
        if not self._is_sample:
            # This model would hold all the rows.
            yield [Candidate(smallest, "log-tfidf", "kNN", k) for k in (5, 15)]
        best = self.best()
        values = (1, 31) if best.model == "kNN" else (best.value * 3, best.value / 3)
        yield [replace(best, value=float(f"{value:.2g}")) for value in values]
        yield [Candidate(smallest, "binary", "NBSVM", 1)]
        yield [Candidate(self.best().features, "counts", "MultinomialNB", 0.1)]
        yield [replace(self.best(), min_df=2)]
        yield [replace(self.best(), max_df=0.5)]
        if self.best().weighting == "log-tfidf":
            yield [replace(self.best(), weighting="bm25")]
        if _PAIRS in self._sizes:
            self._sizes.setdefault("words 1-2", self._sizes[_PAIRS])
            yield [Candidate(_PAIRS, "binary", "NBSVM", 1)]
            yield [replace(self.best(), features="words 1-2")]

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
            self._are_right.append(validator.are_right(table))
            self.trials.append(candidate.row(self._scores[candidate], seconds))
        for candidate, table in scored.items():
            has_room = table.size <= _SMALL_TABLE or candidate == max(
                scored, key=self._scores.__getitem__
            )
            if (may_blend and has_room) or candidate == self.best():
                self._tables[candidate] = table.astype(np.float32)
        return len(group)

    def winner(self, distinct_texts: float) -> tuple[dict[Candidate, float], Array]:
        """The members of the best model with their weights, and its held-out scores."""
        start, best, truth = time.perf_counter(), self.best(), self.validator.truth
        single = {best: 1.0}, self._tables[best]
        pool = [candidate for candidate in self._tables if candidate.model != "kNN"]
        if truth.ndim == 2 or distinct_texts < _FEWEST_TO_BLEND or len(pool) < 2:
            return single
        blender = Blender([self._tables[candidate] for candidate in pool], truth)
        # A hashed model is to have just the columns that were asked for.
        most_sets = 1 if self.validator.is_hashed else MOST_FEATURE_SETS
        weights, loss = blender.choose([candidate.rows for candidate in pool], most_sets)
        if np.count_nonzero(weights) < 2:
            return single
        alone, own_loss = blender.fit([pool.index(best)]) if best in pool else (weights, np.inf)
        if most_sets == 1 and best.rows != pool[weights.argmax()].rows:
            alone = weights
        for share in _SHARES_OF_BEST:
            mixed = zip(pool, ((1 - share) * weights + share * alone).tolist(), strict=True)
            members = {candidate: float(f"{weight:.4g}") for candidate, weight in mixed if weight}
            table = sum(weight * self._tables[member] for member, weight in members.items())
            if (score := self.validator.score(np.asarray(table))) >= self._scores[best]:
                break
        # A tie in the score is broken by the loss, which counts how sure each answer was.
        is_surer = score < 1 and loss < own_loss * (1 - _LEAST_GAIN_IN_LOSS)
        wins = score > self._scores[best] or (score == self._scores[best] and is_surer)
        self._are_right.append(self.validator.are_right(np.asarray(table)))
        row = blend_row(members, score, time.perf_counter() - start)
        self.trials.insert(0 if wins else len(self.trials), row)
        return (members, np.asarray(table)) if wins else single

    def expected_accuracy(self, groups: Integers) -> float:
        """The winner's accuracy, without the luck that helped it to win.

        The best candidate on half of the held-out texts is scored on the other half, many times
        over. ``groups`` numbers the texts, so that copies stay in one half.
        """
        are_right, random = np.array(self._are_right), np.random.default_rng(0)
        right = 0
        for _ in range(_HALVINGS):
            is_first = (random.random(groups.max() + 1) < 0.5)[groups]
            first, second = (are_right[:, half].sum(axis=1) for half in (is_first, ~is_first))
            right += first[second.argmax()] + second[first.argmax()]
        return right / (_HALVINGS * len(groups))
