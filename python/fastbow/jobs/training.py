"""Training a model on a corpus, after a trial on most of it has shown how far to trust it."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

from sklearn.base import clone

from fastbow.classifiers import held_out_texts
from fastbow.classifiers.text import TextClassifier, batch_learner, text_model
from fastbow.core.csr import MOST_COLUMNS
from fastbow.corpus.chunks import filled_groups
from fastbow.corpus.formats.source import names_of
from fastbow.corpus.reading import sources_of
from fastbow.jobs import fitting
from fastbow.jobs.counting import MOST_TERMS, Columns, CountedCorpus, can_be_counted, counted
from fastbow.jobs.fitting import Fitting, MultilabelError, in_memory
from fastbow.jobs.holdout import SURVEYOR, distinct_records, split
from fastbow.jobs.job import Job
from fastbow.jobs.labelled_rows import Needs, Subset
from fastbow.jobs.streamed_evaluation import evaluated
from fastbow.metrics.evaluation import Evaluation
from fastbow.sklearn_compat.labels import class_codes
from fastbow.storage.locations import StrPath
from fastbow.storage.size_limit import prune, within_size
from fastbow.text_model.calibration import for_labels
from fastbow.text_model.model import TextModel
from fastbow.text_model.packed_rows import ReadyFeatures
from fastbow.training.tuning import tune


class Plan(NamedTuple):
    """What to train. With ``tunes``, only the ``model``'s thresholds are used."""

    model: Any
    holdout: float
    fitting: Fitting
    max_terms: int = MOST_TERMS
    tunes: bool = False
    #: The accuracy to reach by abstaining, and the most megabytes that the saved model may take.
    accuracy: float | None = None
    megabytes: float | None = None
    #: Whether to score the trial on all the held-out records.
    reports: bool = False
    #: If given, it is called with the trial and a report that has its mistakes.
    on_mistakes: Callable[[Any, Evaluation], None] | None = None


class Outcome(NamedTuple):
    """The trained model, and what its trial found."""

    model: Any
    #: How many records repeat an earlier text, and whether that is an estimate.
    copies: int = 0
    is_estimate: bool = False
    #: The trial model's scores on the held-out records.
    report: Evaluation | None = None
    #: Why there was no trial, if one was planned.
    failure: str | None = None
    #: Some held-out texts, if the model is to be pruned.
    sample: Sequence[str] = ()


def train(
    data: Any,
    model: Any = None,
    *,
    labels: Any = None,
    holdout: float = 0.2,
    client: Any = None,
    max_terms: int = MOST_TERMS,
    progress: bool = False,
    temp_dir: StrPath | None = None,
    matrix_memory: float | None = None,
) -> Any:
    """Return a copy of ``model``, fitted on all the records.

    The texts are read once. With a fastbow vectorizer, Naive Bayes (the default), ``LinearSVC``
    and ``LogisticRegression`` then learn from counts on disk, so the corpus may exceed the memory.
    Any other model, or multilabel data, is fitted in memory. A cluster trains only Naive Bayes.

    Parameters
    ----------
    data : corpus, Dask bag or column of a Dask dataframe
    model : estimator that takes raw text, default=None
    labels : Dask bag or column, default=None
        The labels of a Dask collection, in the same partitions.
    holdout : float, default=0.2
        A ``TextClassifier`` is calibrated on this share of each class, as scored by a trial model
        that has not seen them. With 0 there is no trial, and the result is that of ``fit``.
    client : distributed.Client, default=None
        The cluster to run on. Its workers read the files, at the same paths.
    max_terms : int, default=25_000_000
        Past this many distinct terms for Naive Bayes, a ``ValueError`` is raised.
    progress : bool, default=False
    temp_dir : path, default=None
        The folder for the counts. ``None`` is the system's folder for temporary files.
    matrix_memory : float, default=None
        The megabytes that a linear model may use to hold all the rows, which is much faster than
        leaving them on disk. ``None`` is 600, or what the model's weights need if that is more.

    Examples
    --------
    >>> from fastbow import corpus
    >>> corpus.train(corpus.read("examples/reviews.csv")).predict(["Great value"]).tolist()
    ['positive']
    """
    job = Job(data, labels, client, progress, temp_dir=temp_dir)
    model = TextClassifier() if model is None else model
    if not (isinstance(holdout, Real) and 0 <= float(holdout) <= 0.5):
        raise ValueError(f"holdout must be a share from 0 to 0.5, not {holdout!r}.")
    if not (
        matrix_memory is None or (isinstance(matrix_memory, Real) and float(matrix_memory) >= 0)
    ):
        raise ValueError(f"matrix_memory must be 0 or more megabytes, not {matrix_memory!r}.")
    share = holdout if isinstance(model, TextClassifier) else 0
    outcome = train_by_plan(job, Plan(model, share, Fitting(False, matrix_memory), max_terms))
    if outcome.failure:
        advice = "Pass holdout=0 to skip the trial."
        warnings.warn(f"The model is not calibrated, as {outcome.failure} {advice}", stacklevel=2)
    return outcome.model


def train_by_plan(job: Job, plan: Plan) -> Outcome:
    job.require_labels()
    outcome = _outcome(job, plan)
    _remember_columns(outcome.model, job)
    if plan.megabytes is None:
        return outcome
    return outcome._replace(model=within_size(outcome.model, plan.megabytes, list(outcome.sample)))


def _remember_columns(model: Any, job: Job) -> None:
    for source in sources_of(job.corpus)[: isinstance(model, TextClassifier)]:
        options = source.options
        if (texts := names_of(options.text)) and model.text_columns is None:
            model.text_columns = texts
        if options.label or options.label_separator:
            labels = names_of(options.label)
            model.label_columns_ = {"label": labels, "label_separator": options.label_separator}


def _outcome(job: Job, plan: Plan) -> Outcome:
    """Take the cheapest way that the plan allows: sums in one pass, texts in memory, or a spool."""
    is_ours = type(plan.model) is TextClassifier and not plan.tunes
    learner = batch_learner(plan.model) if is_ours else None
    is_naive_bayes = learner is not None and not learner.obstacle()
    if job.client is not None and not is_naive_bayes:
        raise ValueError(fitting.ONLY_NAIVE_BAYES)
    if learner and is_naive_bayes and learner.can_sum and not plan.holdout:
        with suppress(MultilabelError):
            model = fitting.fitted_in_one_pass(job, plan.model, plan.max_terms, plan.fitting)
            return Outcome(model)
    vectorizer = learner.vectorizer if learner and can_be_counted(learner.vectorizer) else None
    if vectorizer is None and job.client is not None:
        raise ValueError(fitting.ONLY_NAIVE_BAYES)
    if vectorizer is None and not plan.holdout:
        texts, labels = in_memory(job)
        tuned = _tuned(texts, labels, plan) if plan.tunes else None
        if tuned is not None and not plan.fitting.is_balanced:
            return Outcome(tuned)
        model = fitting.fitted_on_texts(texts, labels, tuned or plan.model, plan.fitting)
        _Findings.of(tuned, tuned and tuned.tuning_).give_to(model)
        return Outcome(model)
    shows_texts = bool(plan.holdout) and (plan.on_mistakes or plan.megabytes) is not None
    keeps_texts, keeps_ids = vectorizer is None or shows_texts, plan.on_mistakes is not None
    needs = Needs(keys=bool(plan.holdout), texts=keeps_texts, ids=keeps_ids)
    cap = plan.max_terms if is_naive_bayes else MOST_COLUMNS
    with counted(job, filled_groups, needs.describe, vectorizer, cap, SURVEYOR) as corpus:
        if plan.holdout:
            return _after_a_trial(corpus, plan)
        return Outcome(_fitted(Subset(corpus), None, plan.model, plan)[0])


def _fitted(
    records: Subset, left_out: Subset | None, template: Any, plan: Plan
) -> tuple[Any, Columns | None]:
    if records.corpus.vectorizer is not None:
        return fitting.fitted_on_counts(records, left_out, template, plan.fitting)
    return fitting.fitted_on_texts(*in_memory(records.with_texts()), template, plan.fitting), None


def _tuned(texts: Any, labels: list[Any], plan: Plan) -> Any:
    if plan.fitting.is_balanced and isinstance(labels[0], list):
        raise ValueError(
            "--tune gives each of several labels its own cut-off, so leave --class-weight out."
        )
    model = tune(texts, labels, scoring="f1_macro" if plan.fitting.is_balanced else "accuracy")
    return model.set_params(
        threshold=plan.model.threshold, min_confidence=plan.model.min_confidence
    )


def _after_a_trial(corpus: CountedCorpus, plan: Plan) -> Outcome:
    """Fit a trial without the held-out records, judge it on those, and then fit on all."""
    holdout, template = split(corpus, plan.holdout), plan.model
    trial: Any = None
    columns = failure = report = None
    if plan.tunes:
        trial = template = _tuned(*in_memory(holdout.rest.with_texts()), plan)
    if holdout.sample is None:
        failure = "each class has too few records, apart from copies, to hold one out."
    elif trial is None or plan.fitting.is_balanced:
        try:
            trial, columns = _fitted(holdout.rest, holdout.held_out, template, plan)
        except ValueError as error:
            # It has fewer records, so it may fail where the final model does not.
            failure = f"the trial without the held-out records failed: {error}"
    if failure and plan.accuracy is not None:
        raise ValueError(f"No cut-off can be chosen, as {failure}")

    texts: list[str] = []
    if holdout.sample is not None and plan.megabytes is not None:
        texts, labels = distinct_records(holdout.sample.with_texts())
        if not failure:
            # A pruned model has other columns, so it needs the texts.
            _calibrate(trial, holdout.sample, columns, None)
            trial, columns = prune(trial, plan.megabytes, texts, _labels_for(trial, labels)), None
    if holdout.sample is not None and not failure:
        _calibrate(trial, holdout.sample, columns, plan.accuracy)
        if plan.reports:
            report = evaluated(*_scoring(trial, holdout.held_out, columns))
        if report and plan.on_mistakes:
            plan.on_mistakes(trial, report)
    findings = _Findings.of(trial, template.tuning_ if plan.tunes else None)
    template = clone(template)
    del trial  # It is never in memory beside the final model.
    findings.give_to(model := _fitted(Subset(corpus), None, template, plan)[0])
    report = report and replace(report, mistakes=[], mistake_ids={})
    return Outcome(model, holdout.copies, holdout.is_estimate, report, failure, texts)


def _scoring(trial: Any, records: Subset, columns: Columns | None) -> tuple[Job, TextModel]:
    """A job over the records, and the form of the model that takes its documents."""
    model = text_model(trial)
    if columns is None:
        return records.with_texts(), model
    features: Any = model.features
    return records.with_rows(columns, features), model._replace(features=ReadyFeatures(features))


def _labels_for(trial: Any, labels: list[Any]) -> list[Any]:
    """The labels in the trial's form. Some files of a multilabel corpus may have plain labels."""
    return [x if isinstance(x, list) else [x] for x in labels] if trial.multilabel_ else labels


def _calibrate(trial: Any, sample: Subset, columns: Columns | None, accuracy: float | None) -> None:
    held_out_texts.check_goal(trial.multilabel_, accuracy)
    # `tune` has calibrated its model already, often on more texts.
    if hasattr(trial, "calibration_") and accuracy is None:
        return
    job, model = _scoring(trial, sample, columns)
    documents, labels = distinct_records(job)
    classes = model.classes.tolist()
    truth = class_codes(_labels_for(trial, labels), classes, is_multilabel=trial.multilabel_)
    calibration = model.rule.calibration or held_out_texts.fitted_calibration(
        model, documents, truth
    )
    if accuracy is not None:
        model = model._replace(rule=model.rule._replace(calibration=calibration))
        trial.min_confidence = held_out_texts.cutoff_for(model, documents, truth, accuracy)
    trial.calibration_ = calibration._replace(goal=accuracy)


class _Findings(NamedTuple):
    """What the final model takes over from the trial."""

    attributes: dict[str, Any]
    classes: list[Any]

    @classmethod
    def of(cls, trial: Any, tuning: Any) -> "_Findings":
        if trial is None:
            return cls({}, [])
        names = ("calibration_", "pruning_", "min_confidence")
        found = {name: getattr(trial, name) for name in names if hasattr(trial, name)}
        return cls(found | ({"tuning_": tuning} if tuning else {}), trial.classes_.tolist())

    def give_to(self, model: Any) -> None:
        for name, value in self.attributes.items():
            if name == "calibration_":
                value = for_labels(value, self.classes, model.classes_.tolist())
            setattr(model, name, value)
