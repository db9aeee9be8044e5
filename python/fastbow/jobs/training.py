"""Training on a corpus. This chooses where its texts are kept, and `training` does the rest."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING

from sklearn.base import BaseEstimator, clone

from fastbow.classifiers.batches import BatchLearner
from fastbow.classifiers.text import TextClassifier, recipe_of
from fastbow.classifiers.whole_words import needs_words
from fastbow.core.csr import MOST_COLUMNS
from fastbow.corpus.chunks import NO_RECORDS, filled_groups
from fastbow.corpus.formats.source import names_of
from fastbow.corpus.reading import Corpus, sources_of
from fastbow.errors import Parameter, ParameterWarning
from fastbow.jobs.counting import MOST_TERMS, can_be_counted, counted
from fastbow.jobs.fitting import NOT_ON_A_CLUSTER, MultilabelError, fitted_in_one_pass
from fastbow.jobs.job import Job
from fastbow.jobs.spooled_examples import SURVEYOR, Needs, SpooledExamples, listed
from fastbow.jobs.spooled_texts import SpooledTexts, has_parts, is_small, spooled_texts
from fastbow.jobs.streamed_models import can_stream
from fastbow.storage.locations import StrPath
from fastbow.training import path
from fastbow.training.examples import ListedExamples
from fastbow.training.path import Findings, Outcome, Plan

if TYPE_CHECKING:
    from dask.typing import DaskCollection
    from distributed import Client


def train(
    data: "Corpus | DaskCollection",
    model: BaseEstimator | None = None,
    *,
    labels: "DaskCollection | None" = None,
    holdout: float = 0.2,
    client: "Client | None" = None,
    max_terms: int = MOST_TERMS,
    progress: bool = False,
    temp_dir: StrPath | None = None,
    matrix_memory: float | None = None,
) -> BaseEstimator:
    """Return a copy of ``model``, fitted on all the records.

    The texts are read once, or twice if a label is spelled in several ways, which are then one
    class. Records with no label are left out.

    With a fastbow vectorizer, Naive Bayes (the default), ``LinearSVC``, ``LogisticRegression`` and
    ``NBSVM`` then learn from counts on disk or on a cluster, so the corpus may exceed the memory.
    Any other model is fitted in memory.

    Parameters
    ----------
    data : corpus, Dask bag or column of a Dask dataframe
    model : estimator that takes raw text, default=None
        A ``TextClassifier`` that has no vectorizer of its own keeps no term that only one text has,
        if there are 1,000 texts or more. Any other follows its vectorizer's ``min_df``, so
        ``TextClassifier().set_params(vectorizer__min_df=1)`` keeps them.
    labels : Dask bag or column, default=None
        The labels of a Dask collection, in the same partitions.
    holdout : float, default=0.2
        A ``TextClassifier`` is calibrated on this share of each class, as scored by a trial model
        that has not seen them. With 0 there is no trial.
    client : distributed.Client, default=None
        The cluster to run on. Its workers read the files, at the same paths.
    max_terms : int, default=25_000_000
        Past this many distinct terms, Naive Bayes, a union or a blend raises a ``ValueError``.
    progress : bool, default=False
    temp_dir : path, default=None
        The folder for the counts. ``None`` is the system's folder for temporary files.
    matrix_memory : float, default=None
        The megabytes that a linear model may use to hold all the rows. More rows stay on disk.
        ``None`` is half of the memory that the process may use.

    Examples
    --------
    >>> from fastbow import corpus
    >>> corpus.train(corpus.read("examples/reviews.csv")).predict(["Great value"]).tolist()
    ['positive']
    """
    job = Job(data, labels, client, progress, temp_dir=temp_dir)
    model = TextClassifier() if model is None else model
    if not (isinstance(holdout, Real) and 0 <= holdout <= 0.5):
        raise ValueError(f"holdout must be a share from 0 to 0.5, not {holdout!r}.")
    if not (matrix_memory is None or (isinstance(matrix_memory, Real) and matrix_memory >= 0)):
        raise ValueError(f"matrix_memory must be 0 or more megabytes, not {matrix_memory!r}.")
    if not isinstance(model, TextClassifier):
        examples = job.with_classes(partial(_listed, needs_ids=False))
        return clone(model).fit(examples.texts, examples.labels)
    # A subclass may have no such parameter, and then chooses its vectorizer itself.
    has_default = model.get_params(deep=False).get("vectorizer", ...) is None
    plan = Plan(model, holdout, drops_single_terms=has_default)
    outcome = train_by_plan(job, plan, max_terms, matrix_memory)
    if failure := outcome.findings.failure:
        advice = " Pass ", Parameter("holdout", 0), " to skip the trial."
        warnings.warn(
            ParameterWarning("The model is not calibrated, as ", *failure, *advice), stacklevel=2
        )
    return outcome.model


def train_by_plan(job: Job, plan: Plan, max_terms: int, matrix_memory: float | None) -> Outcome:
    """Take the cheapest way that the plan allows: sums in one pass, a spool, or texts in memory."""
    return job.with_classes(lambda job: _trained(job, plan, max_terms, matrix_memory))


def _trained(job: Job, plan: Plan, max_terms: int, matrix_memory: float | None) -> Outcome:
    plan, recipe = _remembering_columns(plan, job), recipe_of(plan.template)
    # A subclass may fit in a way of its own.
    is_stock = type(plan.template) is TextClassifier
    if plan.search or (is_stock and has_parts(plan.template)):
        return _trained_on_texts(job, plan, max_terms, matrix_memory)
    is_counted = is_stock and can_be_counted(recipe.vectorizer)
    is_naive_bayes = is_counted and not recipe.obstacle_to_batches()
    if job.client is not None and not (is_counted and can_stream(recipe.classifier)):
        raise ValueError(NOT_ON_A_CLUSTER)
    notes_words = needs_words(recipe.vectorizer)
    if is_naive_bayes and BatchLearner(recipe).can_sum and not (plan.holdout or notes_words):
        with suppress(MultilabelError):
            return Outcome(
                path.finished(fitted_in_one_pass(job, plan, max_terms), plan, Findings()),
                Findings(),
            )
    if not is_counted:
        return path.train(_listed(job, needs_ids=plan.on_report is not None), plan)
    has_trial, has_page = bool(plan.holdout), plan.on_report is not None
    has_texts = notes_words or (has_trial and (has_page or bool(plan.megabytes)))
    needs = Needs(has_trial or notes_words, texts=has_texts, ids=has_page)
    cap = max_terms if is_naive_bayes else MOST_COLUMNS
    with counted(job, filled_groups, needs.describe, recipe.vectorizer, cap, SURVEYOR) as corpus:
        return path.train(SpooledExamples(corpus, matrix_memory), plan)


def _trained_on_texts(job: Job, plan: Plan, max_terms: int, matrix_memory: float | None) -> Outcome:
    with spooled_texts(job, needs_ids=plan.on_report is not None) as (records, survey):
        has_limits = matrix_memory is not None or max_terms != MOST_TERMS
        if is_small(survey) and not has_limits:
            return path.train(listed(list(records.parts(None))), plan)
        return path.train(SpooledTexts(records, survey, max_terms, matrix_memory), plan)


def _listed(job: Job, *, needs_ids: bool) -> ListedExamples:
    if job.client is not None:
        raise ValueError(NOT_ON_A_CLUSTER)
    needs = Needs(signatures=True, texts=True, ids=needs_ids)
    if not (groups := list(map(needs.describe, filled_groups(job.parts("Reading"))))):
        raise ValueError(NO_RECORDS)
    return listed(groups)


def _remembering_columns(plan: Plan, job: Job) -> Plan:
    """Note where the texts and the labels were, so that the model finds them in other files."""
    for source in sources_of(job.corpus)[:1]:
        options = source.options
        if (texts := names_of(options.text)) and plan.template.text_columns is None:
            plan = replace(plan, template=clone(plan.template))
            plan.template.text_columns = texts
        if options.label or options.label_separator:
            columns = {"label": names_of(options.label), "label_separator": options.label_separator}
            plan = replace(plan, label_columns=columns)
    return plan
