"""Choosing features and a model on validation data.

Naive Bayes is cheap, so it tries every set of features. The SVMs then try the sets in the order
that it ranked them, and the best candidate's settings are varied last. The SVMs have a budget,
counted in work and not in seconds, so that the choice does not depend on the machine.
"""

import sys
import time
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

from fastbow.analysis.containers import one_column, python_objects
from fastbow.classifiers.presets import WEIGHTINGS
from fastbow.classifiers.text import TextClassifier
from fastbow.classifiers.trials import FEATURES, Candidate, Trials
from fastbow.classifiers.validation import Validator, held_out_masks
from fastbow.engine.progress import progress_bar
from fastbow.labels.classes import find_classes, require_one_each, require_two_classes
from fastbow.labels.targets import read_targets, require_ordered
from fastbow.vectorizers.tfidf import TfidfVectorizer

# Below this many texts one split is too noisy, and cross-validation is cheap.
_FEW_TEXTS = 2000
_FOLDS = 5

# Character n-grams are costly and seldom help on long texts. They are tried only if the mean text
# or the whole corpus has at most this many characters.
_SHORT_TEXT = 500
_SMALL_CORPUS = 2_000_000

# The work of one SVM fit is the matrix's stored values times the number of binary problems. The
# budget is this many fits on word 1-2-grams, plus about the time that vectorizing those takes.
_BUDGET_IN_FITS = 4
_BUDGET_PER_VALUE = 20
_LEAST_BUDGET = 400_000_000

# SVMs try the features on which Naive Bayes's error rate is near its lowest: at most this many
# times as high, plus a margin for noise.
_ERROR_RATIO = 1.3
_ERROR_MARGIN = 0.003

_NAIVE_BAYES = (
    ("counts", "MultinomialNB", 0.1),
    ("log-tfidf", "MultinomialNB", 0.003),
    ("log-tfidf", "MultinomialNB", 0.02),
    ("log-tfidf", "MultinomialNB", 0.1),
    ("log-tfidf", "ComplementNB", 0.3),
)


class _Search:
    def __init__(self, validator: Validator, features: list[str], problems: int) -> None:
        self.validator, self.features, self.problems = validator, features, problems
        self.scores: dict[Candidate, float] = {}

    def best(self) -> Candidate:
        """Return the best candidate. A tie goes to the first tried, which is the simplest."""
        return max(self.scores, key=self.scores.__getitem__)

    def candidates(self) -> Iterator[list[Candidate]]:
        """Yield candidates that differ only in their model's setting, to be scored together.

        The caller scores each group, and that guides the choice of the next.
        """
        counts = self.validator.counts
        for features in self.features:
            if counts(features) is not None:
                yield from ([Candidate(features, *rest)] for rest in _NAIVE_BAYES)
        if not self.scores:
            return
        ranking = sorted(self.scores, key=self.scores.__getitem__, reverse=True)
        found = list(dict.fromkeys(candidate.features for candidate in ranking))
        smallest = min(found, key=lambda features: counts(features).nnz)
        lowest = 1 - (1 - self.scores[ranking[0]]) * _ERROR_RATIO - _ERROR_MARGIN
        ranked = list(dict.fromkeys(c.features for c in ranking if self.scores[c] >= lowest))
        yield from ([Candidate(smallest, "log-tfidf", "kNN", k)] for k in (5, 15))

        values = counts("words 1-2" if "words 1-2" in found else smallest).nnz
        budget = max(values * (_BUDGET_IN_FITS * self.problems + _BUDGET_PER_VALUE), _LEAST_BUDGET)
        for group in self._costly_candidates(ranked, smallest):
            affordable = []
            for candidate in group:
                fits = self.problems * len(self.validator.masks) if candidate.is_svm else 0
                work = fits * counts(candidate.features).nnz
                if work <= budget and candidate not in self.scores:
                    budget -= work
                    affordable.append(candidate)
            if affordable:
                yield affordable

    def _costly_candidates(self, ranked: list[str], smallest: str) -> Iterator[list[Candidate]]:
        yield [Candidate(smallest, "binary", "NBSVM", 1)]
        for features in ranked:
            yield [Candidate(features, "log-tfidf", "LinearSVC", 1)]
            # NBSVM is made for two classes. With more, it is tried again only if it leads.
            if self.problems == 1 or self.best().model == "NBSVM":
                yield [Candidate(features, "binary", "NBSVM", 1)]
        best = self.best()
        values = (1, 31) if best.model == "kNN" else (best.value * 3, best.value / 3)
        yield [best._replace(value=float(f"{value:.2g}")) for value in values]
        if best.model != "NBSVM":
            yield [self.best()._replace(weighting="bm25")]
        yield [self.best()._replace(min_df=2)]
        yield [self.best()._replace(max_df=0.5)]


def tune(
    texts: Any,
    labels: Any,
    *,
    cv: int | None = None,
    validation_size: float | None = None,
    scoring: str = "accuracy",
    random_state: int = 0,
    missing: str = "error",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> TextClassifier:
    """Choose features, weighting and a classifier, and return them fitted on all the texts.

    Parameters
    ----------
    texts, labels
        As for :meth:`TextClassifier.fit`.
    cv : int, default=None
        The number of stratified folds to cross-validate on, at most one for each text.
    validation_size : float, default=None
        The share of each class to hold out in one split. If neither is given, it is 0.2,
        or for under 2,000 texts there are five folds.
    scoring : {"accuracy", "f1_macro"}, default="accuracy"
        The score on held-out texts by which candidates are compared.
    random_state : int, default=0
        Seeds the splits and the solvers.
    missing, n_jobs
        As in :class:`CountVectorizer`.
    progress : bool, default=None
        Whether to show a progress bar. ``None`` shows one in a terminal or a notebook.

    Returns
    -------
    TextClassifier
        Its ``tuning_`` is the table of what was tried, best first.

    Examples
    --------
    >>> model = tune(["good film", "good plot", "bad film", "bad plot"] * 3, list("++--" * 3))
    >>> model.predict(["a bad cast"]).tolist(), model.tuning_[0]["score"]
    (['-'], 1.0)
    """
    _check_arguments(cv, validation_size, scoring)
    require_ordered(texts, "texts", allows_set=True)
    texts = list(python_objects(one_column(texts, rows_may_be_documents=False)))
    labels = list(labels) if isinstance(labels, Iterator) else labels
    targets = read_targets(labels).values
    require_one_each(len(texts), len(targets))
    if cv is not None and cv > len(texts):
        raise ValueError(f"cv={cv} is more folds than there are texts: {len(texts):,}.")
    if targets.ndim == 1:
        classes, targets = find_classes(targets)
        require_two_classes(classes)
    problems = targets.shape[1] if targets.ndim == 2 else len(classes) if len(classes) > 2 else 1
    if cv is None and validation_size is None and len(texts) < _FEW_TEXTS:
        cv = _FOLDS
    masks = held_out_masks(targets, cv, validation_size or 1 / _FOLDS, random_state)

    size = sum(len(text) for text in texts if isinstance(text, str | bytes))
    is_short = size <= max(_SHORT_TEXT * len(texts), _SMALL_CORPUS)
    features = [name for name in FEATURES if is_short or not name.startswith("characters")]
    options: dict[str, Any] = {"missing": missing, "n_jobs": n_jobs}
    validator = Validator(texts, targets, masks, scoring, random_state, options)
    search = _Search(validator, features, problems)
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())

    trials = Trials()
    with progress_bar(progress, None, " candidates") as report:
        for group in search.candidates():
            start = time.perf_counter()
            scores = validator.scores(group)
            seconds_each = (time.perf_counter() - start) / len(group)
            for candidate, score in zip(group, scores, strict=True):
                if score is not None:
                    search.scores[candidate] = score
                    trials.append(candidate.row(score, seconds_each))
            if report:
                report(len(group))
        if not trials:
            raise validator.failure or ValueError("The training parts have no terms.")
        best = search.best()
        del search, validator  # This frees the cached matrices before the final fit.
        options |= FEATURES[best.features] | WEIGHTINGS[best.weighting]
        vectorizer = TfidfVectorizer(min_df=best.min_df, max_df=best.max_df, **options)
        model = TextClassifier(vectorizer, best.classifier(random_state, n_jobs)).fit(texts, labels)

    trials.sort(key=lambda row: -row["score"])
    trials.scoring = scoring
    trials.validation = f"{len(masks)} folds" if cv else f"{masks[0].sum():,} held-out texts"
    model.tuning_ = trials
    return model


def _check_arguments(cv: Any, share: Any, scoring: str) -> None:
    if cv is not None and not (isinstance(cv, Integral) and int(cv) >= 2 and share is None):
        raise ValueError(f"cv must be 2 or more folds, without validation_size, not {cv!r}.")
    if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
        raise ValueError(f"validation_size must be a share between 0 and 1, not {share!r}.")
    if scoring not in ("accuracy", "f1_macro"):
        raise ValueError(f'scoring must be "accuracy" or "f1_macro", not {scoring!r}.')
