"""The one way from labelled texts to a model: split, fit, calibrate, choose the cut-off, prune.

A trial is fitted without some of the texts, and is calibrated and scored on those. The final model
is fitted on all the texts, and takes over what the trial found.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from sklearn.base import clone

from fastbow.analysis.containers import one_column, python_objects, require_ordered
from fastbow.analysis.text_columns import texts_of_table
from fastbow.classifiers.text import TextClassifier, text_model
from fastbow.classifiers.whole_words import MANY_TEXTS
from fastbow.core.types import Array, Attributes, Documents, Label, LabelsLike, Texts
from fastbow.errors import Message, Parameter, ParameterError, message_of
from fastbow.metrics.evaluation import Evaluation
from fastbow.sklearn_compat.labels import class_codes, read_targets, require_one_each
from fastbow.text_model.calibration import Calibration, for_labels
from fastbow.text_model.decision_rule import check_goal
from fastbow.text_model.model import TextModel
from fastbow.text_model.packed_rows import reading
from fastbow.training.examples import Examples, ListedExamples, Sampled
from fastbow.training.pruning import pruned, within_size
from fastbow.training.search import Search, searched
from fastbow.training.split import Groups, Split, interval_of, signatures


@dataclass(frozen=True)
class Plan:
    """What to train."""

    #: An unfitted model. With a ``search``, only its thresholds and its columns are used.
    template: TextClassifier
    #: The share of the texts to hold out from a trial. With 0 there is no trial.
    holdout: float = 0
    search: Search | None = None
    #: Whether to drop the terms that only one text has, if there are `MANY_TEXTS`.
    drops_single_terms: bool = False
    #: Whether the texts of every class weigh the same in all.
    is_balanced: bool = False
    #: The accuracy to reach by abstaining, and the most megabytes that the saved model may take.
    accuracy: float | None = None
    megabytes: float | None = None
    #: The ``label_columns_`` of the model.
    label_columns: Attributes | None = None
    #: Whether to score the trial on all the held-out texts.
    reports: bool = False
    #: If given, it is called with the trial and a report that has its mistakes.
    on_report: Callable[[TextClassifier, Evaluation], None] | None = None

    def for_corpus_of(self, texts: int) -> "Plan":
        """The plan with its rule for single terms turned into a ``min_df``."""
        if not self.drops_single_terms or texts < MANY_TEXTS:
            return self
        if self.search:
            return replace(self, search=replace(self.search, min_df=2))
        return replace(self, template=clone(self.template).set_params(vectorizer__min_df=2))


@dataclass(frozen=True)
class Findings:
    """What a trial or a search found out, for the final model to take over."""

    #: The classes that the calibration is for.
    classes: Sequence[Label] = ()
    calibration: Calibration | None = None
    pruning: dict[str, float] | None = None
    #: The trial's scores on the held-out texts, without their mistakes.
    report: Evaluation | None = None
    #: 95% intervals for the accuracy on new texts, and on those of them that are answered.
    interval: tuple[float, float] | None = None
    answered_interval: tuple[float, float] | None = None
    #: Why there was no trial, if one was planned.
    failure: Message = ()


@dataclass(frozen=True)
class Outcome:
    model: TextClassifier
    findings: Findings
    #: How many texts repeat another, or nearly.
    copies: int = 0
    #: How many are in groups of copies that are too large to be held out.
    unscored: int = 0
    #: Whether those two numbers come from a sample.
    is_estimate: bool = False


def train(examples: Examples, plan: Plan) -> Outcome:
    survey = examples.survey
    plan, findings, trials = plan.for_corpus_of(survey.texts), Findings(), None
    check_goal(plan.accuracy, is_multilabel=None in survey.labels)
    if plan.search and plan.is_balanced and None in survey.labels:
        fault = "Tuning gives each of several labels its own cut-off, so leave "
        raise ParameterError(fault, Parameter("class_weight"), " out.")
    groups = Groups.of(survey) if plan.holdout else None
    split = groups and Split.of(survey, groups, plan.holdout)

    if plan.search:
        if split and groups and not groups.can_spare(plan.holdout):
            # The search needs so few texts more than the trial does.
            split = None
        rest = examples.chosen(split.is_training) if split else examples
        seen = rest.sample() if isinstance(rest, Sampled) else rest
        assert isinstance(seen, ListedExamples), "A search needs the texts in memory."
        winner = searched(seen, plan.search, survey, is_sample=seen is not rest)
        template = clone(plan.template).set_params(
            vectorizer=winner.vectorizer, classifier=winner.classifier
        )
        plan, trials = replace(plan, template=template), winner.trials
        findings = Findings(winner.classes, winner.calibration, interval=trials.interval)

    texts: Texts = []
    if split and plan.megabytes is not None:
        texts = examples.chosen(split.is_sampled).distinct(None)[0]
    if split:
        findings = _trial(examples, split, plan, findings)
    elif plan.holdout:
        failure = ("there are too few texts, apart from copies, to hold any out.",)
        findings = replace(findings, failure=failure)
    if findings.failure and plan.accuracy is not None:
        raise ParameterError("No cut-off can be chosen, as ", *findings.failure)

    model = examples.fitted(plan.template, is_balanced=plan.is_balanced)
    if trials is not None:
        model.tuning_ = trials
    model = finished(model, plan, findings, texts)
    if not groups:
        return Outcome(model, findings)
    bits, unscored = survey.skipped_bits, int(groups.sizes[groups.is_swamping].sum())
    return Outcome(model, findings, groups.copies << bits, unscored << bits, bits > 0)


def finished(
    model: TextClassifier, plan: Plan, findings: Findings, texts: Texts = ()
) -> TextClassifier:
    """Give a model that was fitted on all the texts the findings, and prune it if it must be."""
    if plan.label_columns:
        model.label_columns_ = plan.label_columns
    if findings.calibration:
        model.calibration_ = for_labels(
            findings.calibration, findings.classes, model.classes_.tolist()
        )
    if plan.megabytes is None:
        return model
    return within_size(model, plan.megabytes, texts, findings.pruning or {})


def _trial(examples: Examples, split: Split, plan: Plan, earlier: Findings) -> Findings:
    """The trial ends with this call, so that it is never in memory beside the final model."""
    try:
        trial = examples.chosen(split.is_training).fitted(
            plan.template, is_balanced=plan.is_balanced
        )
        sample = examples.chosen(split.is_sampled)
        model, documents, truth = _held_out(
            sample, text_model(trial), as_texts=plan.megabytes is not None
        )
    except ValueError as error:
        # It has fewer texts, so it may fail where the final model does not.
        cause = "the trial without the held-out texts failed: ", *message_of(error)
        return replace(earlier, failure=cause)

    if plan.megabytes is not None:
        trial = pruned(trial, plan.megabytes, documents, truth)
        model = text_model(trial)
    elif earlier.calibration and not plan.is_balanced:
        # The search has calibrated this model already, on more texts.
        model = model.with_calibration(earlier.calibration)
    else:
        model = model.calibrated(documents, truth)
    if plan.accuracy is not None:
        model = model.aiming_at(plan.accuracy, documents, truth)
    trial.calibration_ = model.rule.calibration
    findings = Findings(
        model.classes.tolist(), model.rule.calibration, getattr(trial, "pruning_", None)
    )
    if not plan.reports:
        return findings

    report = examples.chosen(split.is_held_out).evaluation(text_model(trial))
    if plan.on_report:
        plan.on_report(trial, report)
    texts, answered = split.independent_texts, report.answered_accuracy
    return replace(
        findings,
        report=replace(report, mistakes=[], mistake_ids={}),
        interval=interval_of(report.accuracy, texts),
        answered_interval=None
        if answered is None
        else interval_of(answered, texts * report.coverage),
    )


def _held_out(
    sample: Examples, model: TextModel, *, as_texts: bool
) -> tuple[TextModel, Texts, Array]:
    """The model in the form that reads the sample, the sample, and its `class_codes`."""
    documents, labels = sample.distinct(None if as_texts else model)
    if is_multilabel := model.rule.is_multilabel:
        # Some files of a multilabel corpus may have plain labels.
        labels = [each if isinstance(each, list) else [each] for each in labels]
    truth = class_codes(labels, model.classes.tolist(), is_multilabel=is_multilabel)
    return replace(model, features=reading(model.features, documents)), documents, truth


def tune(
    texts: Documents,
    labels: LabelsLike,
    *,
    cv: int | None = None,
    validation_size: float | None = None,
    scoring: str = "accuracy",
    random_state: int = 0,
    min_df: float | None = None,
    missing: str = "error",
    n_jobs: int | None = None,
    progress: bool | None = None,
    text_columns: Label | Sequence[Label] = None,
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
    min_df : int or float, default=None
        As in :class:`CountVectorizer`. ``None`` keeps no term that only one text has if there are
        1,000 texts or more, so that a text's names and codes are not in the model.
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
    search = Search(cv, validation_size, scoring, random_state, min_df, missing, n_jobs, progress)
    require_ordered(texts := texts_of_table(texts, text_columns), "texts", allows_set=True)
    texts = list(python_objects(one_column(texts, rows_may_be_documents=False)))
    labels = list(labels) if isinstance(labels, Iterator) else labels
    targets = read_targets(labels)
    require_one_each(len(texts), len(targets.values))
    strata = [None] * len(texts) if targets.is_multilabel else targets.values.tolist()
    examples = ListedExamples.of(texts, labels, strata, signatures(texts, n_jobs))
    template = TextClassifier(text_columns=text_columns)
    return train(examples, Plan(template, search=search, drops_single_terms=min_df is None)).model
