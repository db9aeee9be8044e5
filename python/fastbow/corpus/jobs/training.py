"""Training a model on a corpus, after a trial on most of it has shown how far to trust it."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

from sklearn.base import clone

from fastbow.classifiers import calibrating
from fastbow.classifiers.text import TextClassifier, text_model
from fastbow.classifiers.tuning import tune
from fastbow.corpus.jobs.fitting import in_memory, trained
from fastbow.corpus.jobs.holdout import Holdout, split
from fastbow.corpus.jobs.job import Job
from fastbow.corpus.jobs.streamed_evaluation import evaluated
from fastbow.corpus.jobs.terms import MOST_TERMS
from fastbow.metrics.evaluation import Evaluation
from fastbow.models.calibration import for_labels
from fastbow.storage.size_limit import prune, within_size


class Plan(NamedTuple):
    """What to train. With ``tunes``, only the ``model``'s thresholds are used."""

    model: Any
    holdout: float
    max_terms: int = MOST_TERMS
    tunes: bool = False
    is_balanced: bool = False
    #: The accuracy to reach by abstaining, and the most megabytes that the saved model may take.
    accuracy: float | None = None
    megabytes: float | None = None
    reports: bool = False


class Outcome(NamedTuple):
    model: Any
    holdout: Holdout | None = None
    #: The trial model's scores on the held-out records.
    report: Evaluation | None = None
    #: Why there was no trial, if one was planned.
    failure: str | None = None


def train(
    data: Any,
    model: Any = None,
    *,
    labels: Any = None,
    holdout: float = 0.2,
    client: Any = None,
    max_terms: int = MOST_TERMS,
    progress: bool = False,
) -> Any:
    """Return a copy of ``model``, fitted on all the records.

    A Naive Bayes :class:`~fastbow.TextClassifier`, which is the default, needs memory only for its
    vocabulary. Any other model, or multilabel data, is fitted in memory and not on a cluster.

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
        Past this many distinct terms, a ``ValueError`` is raised.
    progress : bool, default=False

    Examples
    --------
    >>> from fastbow import corpus
    >>> corpus.train(corpus.read("examples/reviews.csv")).predict(["Great value"]).tolist()
    ['positive']
    """
    job, model = Job(data, labels, client, progress), TextClassifier() if model is None else model
    if not (isinstance(holdout, Real) and 0 <= float(holdout) <= 0.5):
        raise ValueError(f"holdout must be a share from 0 to 0.5, not {holdout!r}.")
    outcome = carry_out(
        job, Plan(model, holdout if isinstance(model, TextClassifier) else 0, max_terms)
    )
    if outcome.failure:
        advice = "Pass holdout=0 to skip the trial."
        warnings.warn(f"The model is not calibrated, as {outcome.failure} {advice}", stacklevel=2)
    return outcome.model


def carry_out(job: Job, plan: Plan) -> Outcome:
    job.require_labels()
    holdout = split(job, plan.holdout) if plan.holdout else None
    template, trial, failure = plan.model, None, None
    if plan.tunes:
        scoring = "f1_macro" if plan.is_balanced else "accuracy"
        texts, labels = in_memory(holdout.rest if holdout else job)
        if plan.is_balanced and isinstance(labels[0], list):
            raise ValueError(
                "--tune gives each of several labels its own cut-off, so leave --class-weight out."
            )
        trial = template = tune(texts, labels, scoring=scoring)
        del texts, labels
        trial.set_params(threshold=plan.model.threshold, min_confidence=plan.model.min_confidence)
    if holdout and not holdout.texts:
        failure = "each class has too few records, apart from copies, to hold one out."
    elif holdout and (trial is None or plan.is_balanced):
        try:
            trial = trained(holdout.rest, template, plan.max_terms, is_balanced=plan.is_balanced)
        except ValueError as error:
            # It has fewer records, so it may fail where the final model does not.
            failure = f"the trial without the held-out records failed: {error}"
    if failure and plan.accuracy is not None:
        raise ValueError(f"No cut-off can be chosen, as {failure}")

    report = None
    if holdout and not failure:
        trial = _calibrated(trial, holdout, plan)
        report = evaluated(holdout.held_out, trial) if plan.reports else None
    if plan.tunes and not holdout and not plan.is_balanced:
        return Outcome(
            template if plan.megabytes is None else within_size(template, plan.megabytes, [])
        )
    findings = _Findings.of(trial, template.tuning_ if plan.tunes else None)
    template = clone(template)
    del trial  # It is never in memory beside the final model.
    model = trained(job, template, plan.max_terms, is_balanced=plan.is_balanced)
    findings.give_to(model)
    if plan.megabytes is not None:
        model = within_size(model, plan.megabytes, holdout.texts if holdout else [])
    return Outcome(model, holdout, report and replace(report, mistakes=[]), failure)


def _calibrated(trial: Any, holdout: Holdout, plan: Plan) -> Any:
    texts, labels = holdout.texts, holdout.labels
    calibrating.check_goal(trial.multilabel_, plan.accuracy)
    if trial.multilabel_:
        labels = [each if isinstance(each, list) else [each] for each in labels]
    # `tune` has calibrated its model already, often on more texts.
    if not hasattr(trial, "calibration_"):
        trial.calibrate(texts, labels)
    if plan.megabytes is not None:
        trial = prune(trial, plan.megabytes, texts, labels)
    if plan.accuracy is not None:
        model = text_model(trial)
        held_out = calibrating.held_out(model, texts, labels)
        trial.min_confidence = calibrating.cutoff_for(model, *held_out, plan.accuracy)
        trial.calibration_ = trial.calibration_._replace(goal=plan.accuracy)
    return trial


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
