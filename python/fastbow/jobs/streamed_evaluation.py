"""A report on a model, added up over a corpus."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from sklearn.base import BaseEstimator

from fastbow import metrics
from fastbow.core.types import Label
from fastbow.corpus.cells import as_strings
from fastbow.corpus.chunks import NO_RECORDS
from fastbow.corpus.formats.source import CorpusError, Source, listed
from fastbow.corpus.labels import class_key
from fastbow.corpus.reading import Corpus, reopened, sources_of
from fastbow.errors import Parameter, ParameterWarning
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.jobs.predicting import answers, as_text_model, in_slices
from fastbow.metrics.evaluation import Evaluation, bounded_sum, members
from fastbow.text_model.model import TextModel

if TYPE_CHECKING:
    from dask.typing import DaskCollection
    from distributed import Client

_LONGEST_MISTAKE = 20_000
_FEWEST_IDS = 20
# `predict` writes all of a score's digits, and people write a few.
_CONFIDENCE = re.compile(r"0[.,]\d{6,}|[\d.]+e-\d+")
_ROUND_CONFIDENCES = {"1", "1.0", "0.5", "0,5", "", None}


def evaluate(
    model: BaseEstimator,
    data: "Corpus | DaskCollection",
    *,
    labels: "DaskCollection | None" = None,
    client: "Client | None" = None,
    progress: bool = False,
) -> Evaluation:
    """Return the :func:`fastbow.metrics.evaluate` report on all the records.

    A label that is written as one of the model's classes counts as it, whatever its type, case
    or outer spaces. The parameters are as in :func:`train`.

    >>> from fastbow import corpus
    >>> model = corpus.train(corpus.read("examples/reviews.csv"))
    >>> corpus.evaluate(model, corpus.read("examples/new-reviews.csv")).documents
    10
    """
    model = as_text_model(model)
    job = Job(data, labels, client, progress, partial(_as_predict_writes, model))
    for source in sources_of(job.corpus):
        _refuse_predictions(source)
    if (
        report := job.with_classes(partial(evaluated, model=model), model.classes.tolist())
    ) is None:
        raise ValueError(NO_RECORDS)
    truths = {label for truth, _ in report.pairs for label in members(truth)}
    if unknown := sorted(map(str, truths.difference(model.classes.tolist()))):
        are_ids = len(unknown) > max(report.documents / 2, _FEWEST_IDS)
        hint = " They may be ids: name the column of labels with ", Parameter("label", ...), "."
        fault = f"The model has no class for the labels {listed(unknown)}."
        warnings.warn(ParameterWarning(fault, *(hint if are_ids else ())), stacklevel=2)
    return report


def _refuse_predictions(source: Source) -> None:
    """A model is always right about the ``label`` that `predict` wrote before its ``score``."""
    names = [name for at in source.places("label") for name in source.names[at : at + 2]]
    if source.options.label or names not in (["label", "score"], ["label", "fastbow_score"]):
        return
    first = next(iter(sources_of(reopened(Corpus([source]), keep=(names[1],)))[0].chunks()), None)
    scores = as_strings(first.copied[names[1]][:100]).to_pylist() if first else []
    others = set(scores) - _ROUND_CONFIDENCES
    if scores and 2 * len(list(filter(_CONFIDENCE.fullmatch, others))) >= len(others):
        raise CorpusError(
            f"The columns 'label' and {names[1]!r} of {source.name} look like predictions. Name "
            "the column of true labels with ",
            Parameter("label", ...),
            ", or pass ",
            Parameter("label", "label"),
            " if it is that one.",
        )


def _as_predict_writes(model: TextModel, source: Source) -> Source:
    """For a multilabel model, bars separate labels, and a blank cell has none."""
    has_bars = any("|" in str(label) for label in model.classes.tolist())
    if not model.rule.is_multilabel or source.options.label_separator or has_bars:
        return source
    return source.with_options(label_separator="|")


def evaluated(job: Job, model: TextModel) -> Evaluation | None:
    """Return the report on the job's records, or None if there are none."""
    report = job.total("Evaluating", _reports, model := as_text_model(model), bounded_sum)
    if report is not None and model.rule.min_confidence is not None:
        model.rule.warn_of_abstaining(report.abstained, report.documents)
    return report


def _reports(model: TextModel, parts: Parts) -> Iterator[Evaluation]:
    known = set(classes := model.classes.tolist())
    for part in filter(len, in_slices(model, parts)):
        predicted: Any
        predicted, confidences = answers(model, part.documents)
        truth = _as_classes(part.labels.to_pylist(), classes, part.name)
        if isinstance(predicted, list) or isinstance(truth[0], tuple):
            truth = [set(members(labels)) for labels in truth]
            predicted = [set(p) if isinstance(p, list) else {p} & known for p in predicted]
        abstention = model.rule.abstain_label
        report = metrics.evaluate(
            truth, predicted, scores=confidences, classes=classes, abstain_label=abstention
        )
        mistakes = [
            mistake._replace(text=part.texts[mistake.row].as_py()[:_LONGEST_MISTAKE])
            for mistake in (() if part.texts is None else report.mistakes)
        ]
        rows = [] if part.ids is None else [mistake.row for mistake in mistakes]
        ids = as_strings(part.ids.take(rows)).to_pylist() if rows else []
        yield replace(report, mistakes=mistakes, mistake_ids=dict(zip(rows, ids, strict=True)))


def _as_classes(labels: list[Any], classes: list[Label], name: str) -> list[Any]:
    """A CSV holds only text, while a model's classes may be numbers; and the other way round."""
    are_text = isinstance(classes[0], str)
    by_key = {class_key(c): c for c in reversed(classes)}
    # `predict` puts a ' before a label that a spreadsheet would run.
    by_key = {f"'{key}": c for key, c in by_key.items() if key[:1] in "-=+@"} | by_key
    # A model that was fitted on lists may have classes that differ only in their spelling.
    by_text = {str(c): c for c in classes}

    def as_class(label: Label) -> Label:
        if (found := by_text.get(str(label), by_key.get(key := class_key(label)))) is not None:
            return found
        try:
            return str(label) if are_text else int(key) if isinstance(label, str) else label
        except ValueError:
            raise ValueError(
                f"{name} has the label {label!r:.40}, but the model's are such as {classes[0]!r}."
            ) from None

    if isinstance(labels[0], list):
        # `predict` joins labels with bars, whichever separator the model was trained with.
        parts = {
            x: [x] if class_key(x) in by_key else str(x).split("|") for row in labels for x in row
        }
        return [tuple(as_class(part) for x in row for part in parts[x]) for row in labels]
    return list(map({label: as_class(label) for label in set(labels)}.__getitem__, labels))
