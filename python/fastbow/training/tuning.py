"""Choosing features and a model on validation data."""

import sys
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastbow.analysis.containers import one_column, python_objects, require_ordered
from fastbow.analysis.text_columns import texts_of_table
from fastbow.classifiers.blend import LinearBlend
from fastbow.classifiers.text import TextClassifier
from fastbow.core.threads import progress_bar
from fastbow.sklearn_compat.labels import (
    find_classes,
    read_targets,
    require_one_each,
    require_two_classes,
)
from fastbow.text_model.calibration_fits import fit_calibration, sample_for_fitting
from fastbow.training.candidates import CONTRAST, Candidate
from fastbow.training.copies import fingerprints
from fastbow.training.search import CandidateSearch
from fastbow.training.split import held_out_masks
from fastbow.training.validation import Validator
from fastbow.vectorizers.union import UnionVectorizer

# Below this many texts one split is too noisy, and cross-validation is cheap. Multilabel targets
# need more texts, since they tend to have rare labels.
_FEW_TEXTS = 2000
_FEW_MULTILABEL_TEXTS = 20_000
_FOLDS = 5

# Character n-grams are costly and seldom help on long texts. They are tried only if the mean text
# or the whole corpus has at most this many characters.
_SHORT_TEXT = 500
_SMALL_CORPUS = 2_000_000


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
    text_columns: Any = None,
) -> TextClassifier:
    """Choose features, weighting and a classifier, and return them fitted on all the texts.

    The classifier may be a blend of a few linear ones. Its probabilities are calibrated.

    Parameters
    ----------
    texts, labels
        As for :meth:`TextClassifier.fit`.
    cv : int, default=None
        The number of stratified folds to cross-validate on, at most one for each text.
    validation_size : float, default=None
        The share of each class to hold out in one split. If neither is given, it is 0.2,
        or there are five folds for under 2,000 texts, or under 20,000 multilabel ones.
    scoring : {"accuracy", "f1_macro"}, default="accuracy"
        The score on held-out texts by which candidates are compared.
    random_state : int, default=0
        Seeds the splits and the solvers.
    missing, n_jobs
        As in :class:`CountVectorizer`.
    progress : bool, default=None
        Whether to show a progress bar. ``None`` shows one in a terminal or a notebook.
    text_columns : column name, or list of them, default=None
        The columns to read if ``texts`` is a table, as in :class:`TextClassifier`.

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
    require_ordered(texts := texts_of_table(texts, text_columns), "texts", allows_set=True)
    texts = list(python_objects(one_column(texts, rows_may_be_documents=False)))
    labels = list(labels) if isinstance(labels, Iterator) else labels
    targets = read_targets(labels).values
    require_one_each(len(texts), len(targets))
    if cv is not None and cv > len(texts):
        raise ValueError(f"cv={cv} is more folds than there are texts: {len(texts):,}.")
    if targets.ndim == 1:
        classes, targets = find_classes(targets)
        require_two_classes(classes)
    few = _FEW_TEXTS if targets.ndim == 1 else _FEW_MULTILABEL_TEXTS
    if cv is None and validation_size is None and len(texts) < few:
        cv = _FOLDS
    keys = fingerprints(texts, n_jobs)
    masks = held_out_masks(targets, cv, validation_size or 1 / _FOLDS, random_state, keys)

    size = sum(len(text) for text in texts if isinstance(text, str | bytes))
    is_short = size <= max(_SHORT_TEXT * len(texts), _SMALL_CORPUS)
    options: dict[str, Any] = {"missing": missing, "n_jobs": n_jobs}
    validator = Validator(texts, targets, masks, scoring, random_state, options)
    search = CandidateSearch(validator, uses_characters=is_short)
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())

    with progress_bar(progress, None, " candidates") as report:
        for count in search.run():
            if report:
                report(count)
        if not (trials := search.trials):
            raise validator.failure or ValueError("The training parts have no terms.")
        (members, table), truth = search.winner(), validator.truth
        del search, validator  # This frees the cached matrices before the final fit.
        sample = sample_for_fitting(truth, table.shape[1])
        calibration = fit_calibration(table[sample].astype(np.float64), truth[sample])
        model = _model_of(members, random_state, options).fit(texts, labels)

    trials.sort(key=lambda row: -row["score"])
    trials.scoring, trials.copies = scoring, len(keys) - len(np.unique(keys))
    trials.validation = f"{len(masks)} folds" if cv else f"{masks[0].sum():,} held-out texts"
    model.tuning_, model.calibration_ = trials, calibration._replace(texts=len(truth))
    return model.set_params(text_columns=text_columns)


def _model_of(
    members: dict[Candidate, float], seed: int, options: dict[str, Any]
) -> TextClassifier:
    blocks, n_jobs = {member.rows: member for member in members}, options["n_jobs"]
    vectorizers, contrasted = dict[str, Any](), []
    for member in blocks.values():
        name = member.features
        name += f" ({len(vectorizers) + 1})" if name in vectorizers else ""
        vectorizers[name] = member.vectorizer(options)
        contrasted += [name] if member.weighting == CONTRAST else []
    vectorizer = vectorizers[name]
    if len(vectorizers) > 1 or contrasted:
        vectorizer = UnionVectorizer(list(vectorizers.items()), contrasted)
    weighted = [
        (list(blocks).index(m.rows), m.classifier(seed, n_jobs), w) for m, w in members.items()
    ]
    classifier = LinearBlend(weighted, n_jobs=n_jobs) if len(members) > 1 else weighted[0][1]
    return TextClassifier(vectorizer, classifier)


def _check_arguments(cv: Any, share: Any, scoring: str) -> None:
    if cv is not None and not (isinstance(cv, Integral) and int(cv) >= 2 and share is None):
        raise ValueError(f"cv must be 2 or more folds, without validation_size, not {cv!r}.")
    if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
        raise ValueError(f"validation_size must be a share between 0 and 1, not {share!r}.")
    if scoring not in ("accuracy", "f1_macro"):
        raise ValueError(f'scoring must be "accuracy" or "f1_macro", not {scoring!r}.')
