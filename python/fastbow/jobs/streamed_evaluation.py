"""A report on a model, added up over a corpus."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import expit, logit

from fastbow import metrics
from fastbow.corpus.cells import as_strings
from fastbow.corpus.chunks import NO_RECORDS
from fastbow.corpus.formats.source import Source, listed
from fastbow.jobs.answers import answers, as_text_model, in_slices
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.metrics.evaluation import Evaluation, members, score_groups, with_score_groups

# Curves count confidences in even steps of log-odds, which float64 tells apart up to about 37.
_STEPS = 2048
_WIDEST = 38.0
_LONGEST_MISTAKE = 20_000
_FEWEST_IDS = 20


@dataclass
class _Tally:
    report: Evaluation
    #: A sparse row for each class: texts without it by step of confidence, and then texts with it.
    steps: Any
    size = 1


def evaluate(
    model: Any, data: Any, *, labels: Any = None, client: Any = None, progress: bool = False
) -> Evaluation:
    """Return the :func:`fastbow.metrics.evaluate` report on all the records.

    A label that is written as one of the model's classes counts as it, whatever its type. The
    parameters are as in :func:`train`.

    >>> from fastbow import corpus
    >>> model = corpus.train(corpus.read("examples/reviews.csv"))
    >>> corpus.evaluate(model, corpus.read("examples/new-reviews.csv")).documents
    10
    """
    model = as_text_model(model)
    job = Job(data, labels, client, progress, partial(_as_predict_writes, model))
    if (report := evaluated(job, model)) is None:
        raise ValueError(NO_RECORDS)
    truths = {label for truth, _ in report.pairs for label in members(truth)}
    if unknown := sorted(map(str, truths.difference(model.classes.tolist()))):
        are_ids = len(unknown) > max(report.documents / 2, _FEWEST_IDS)
        hint = " They may be ids: name the column of labels with --label or label=." * are_ids
        warnings.warn(
            f"The model has no class for the labels {listed(unknown)}.{hint}", stacklevel=2
        )
    return report


def _as_predict_writes(model: Any, source: Source) -> Source:
    """For a multilabel model, bars separate labels, and a blank cell has none."""
    has_bars = any("|" in str(label) for label in model.classes.tolist())
    if not model.rule.is_multilabel or source.options.label_separator or has_bars:
        return source
    return source.with_options(label_separator="|")


def evaluated(job: Job, model: Any) -> Evaluation | None:
    job.require_labels()
    classes = (model := as_text_model(model)).classes.tolist()
    if (tally := job.total("Evaluating", _tallies, model, _merged)) is None:
        return None
    if model.rule.min_confidence is not None:
        model.rule.warn_of_abstaining(tally.report.abstained, tally.report.documents)
    scores: dict[Any, tuple[NDArray[Any], ...]] = {}
    for at, label in enumerate(() if tally.steps is None else classes):
        cells = slice(*tally.steps.indptr[at : at + 2])
        has, step = np.divmod(tally.steps.indices[cells], _STEPS)
        confidences = expit((step / (_STEPS - 1) * 2 - 1) * _WIDEST)
        scores[label] = has.astype(bool), confidences, tally.steps.data[cells]
    return with_score_groups(tally.report, scores)


def _merged(tallies: Sequence[_Tally]) -> _Tally:
    report = reduce(add, (tally.report for tally in tallies))
    steps: Any = [tally.steps for tally in tallies]
    return _Tally(report, None if steps[0] is None else reduce(add, steps))


def _tallies(model: Any, parts: Parts) -> Iterator[_Tally]:
    classes = model.classes.tolist()
    for part in in_slices(model, parts):
        if not len(part):
            continue
        predicted, confidences = answers(model, part.documents)
        truth = _as_classes(part.labels.to_pylist(), classes, part.name)
        if isinstance(predicted, list) or isinstance(truth[0], tuple):
            truth = list(map(members, truth))
            predicted = [p if isinstance(p, list) else [p] * (p in classes) for p in predicted]
        report = metrics.evaluate(
            [set(labels) for labels in truth] if isinstance(truth[0], tuple) else truth,
            [set(labels) for labels in predicted] if isinstance(truth[0], tuple) else predicted,
            scores=confidences,
            classes=classes,
            abstain_label=model.rule.abstain_label,
        )
        mistakes = [
            mistake._replace(text=part.texts[mistake.row].as_py()[:_LONGEST_MISTAKE])
            for mistake in (() if part.texts is None else report.mistakes)
        ]
        rows = [] if part.ids is None else [mistake.row for mistake in mistakes]
        ids = as_strings(part.ids.take(rows)).to_pylist() if rows else []
        report = replace(report, mistakes=mistakes, mistake_ids=dict(zip(rows, ids, strict=True)))
        steps = None if confidences is None else _steps(report, classes)
        yield _Tally(with_score_groups(report, {}), steps)


def _steps(report: Evaluation, classes: list[Any]) -> Any:
    columns, counts = [], []
    for label in classes:
        has, confidences, _ = score_groups(report)[label]
        place = (np.nan_to_num(logit(confidences)).clip(-_WIDEST, _WIDEST) / _WIDEST + 1) / 2
        texts = np.bincount(np.rint(place * (_STEPS - 1)).astype(np.intp) + _STEPS * has)
        columns.append(np.flatnonzero(texts))
        counts.append(texts[columns[-1]])
    offsets = np.cumsum([0, *map(len, columns)])
    parts = np.concatenate(counts), np.concatenate(columns), offsets
    return sp.csr_array(parts, shape=(len(classes), 2 * _STEPS))


def _as_classes(labels: list[Any], classes: list[Any], name: str) -> list[Any]:
    """A CSV holds only text, while a model's classes may be numbers; and the other way round."""
    are_text = isinstance(classes[0], str)
    by_text = {text: c for c in classes for text in (str(c), str(c).lower())[: 2 - are_text]}

    # `predict` puts a ' before a label that a spreadsheet would run.
    by_text = {f"'{text}": c for text, c in by_text.items() if text[:1] in "-=+@"} | by_text

    def as_class(label: Any) -> Any:
        if are_text or not isinstance(label, str):
            return by_text.get(str(label), str(label) if are_text else label)
        try:
            is_known = label.lower() in by_text
            return by_text[label.lower()] if is_known else int(label.removesuffix(".0"))
        except ValueError:
            raise ValueError(
                f"{name} has the label {label!r:.40}, but the model's are such as {classes[0]!r}."
            ) from None

    if isinstance(labels[0], list):
        # `predict` joins labels with bars, whichever separator the model was trained with.
        parts = {x: [x] if str(x) in by_text else str(x).split("|") for row in labels for x in row}
        return [tuple(as_class(part) for x in row for part in parts[x]) for row in labels]
    return list(map({label: as_class(label) for label in set(labels)}.__getitem__, labels))
