"""A row of answers for each record of a corpus."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from fastbow.corpus.chunks import CheckedChunk
from fastbow.corpus.formats.folders import Folder
from fastbow.corpus.formats.source import Source
from fastbow.corpus.jobs.answers import answers, as_text_model, in_slices
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.corpus.writing import id_name, write_tables
from fastbow.models.decision_rule import DecisionRule
from fastbow.storage.atomic import StrPath


def predict(
    model: Any,
    data: Any,
    output: StrPath | None = None,
    *,
    top: int = 1,
    client: Any = None,
    progress: bool = False,
) -> Any:
    """Give each record, in order, a row with its ``label`` and the ``score`` of that label.

    The rows go to the file ``output``, in the format of its extension, or else are returned as a
    pyarrow table. With ``top``, the next best follow as ``label_2``, ``score_2`` and so on.
    A bad record that is skipped has an empty row. The other parameters are as in :func:`train`.

    >>> from fastbow import corpus
    >>> model = corpus.train(corpus.read("examples/reviews.csv"))
    >>> corpus.predict(model, corpus.read("examples/new-reviews.csv"))["label"].to_pylist()[:2]
    ['positive', 'negative']
    """
    job = Job(data, None, client, progress, _without_labels)
    if not isinstance(top, Integral) or top < 1:
        raise ValueError(f"top must be an integer of at least 1, not {top!r}.")
    model = as_text_model(model)
    top = min(top, len(model.classes))
    tables = _at_least_one(job.results("Predicting", _tables, (model, top)), model, top)
    if model.rule.min_confidence is not None:
        tables = _counting_abstentions(tables, model.rule)
    if output is None:
        return pa.concat_tables(tables, promote_options="permissive")
    return write_tables(tables, output, job.corpus)


def _without_labels(source: Source) -> Source:
    """Predicting needs no labels, so a fault in them must not stop it."""
    # A folder keeps its labels, because without them the files outside class folders would be read.
    if source.lacks_labels or source.options.label is False or isinstance(source, Folder):
        return source
    return type(source)(source.name, source.path, replace(source.options, label=False))


def _at_least_one(tables: Iterator[Any], model: Any, top: int) -> Iterator[Any]:
    """Yield an empty table if there is no other, so that the output still has a header."""
    first = next(tables, None)
    yield _answered(model, top, pa.array([], pa.string())) if first is None else first
    yield from tables


def _counting_abstentions(tables: Iterator[Any], rule: DecisionRule) -> Iterator[Any]:
    abstained = texts = 0
    for table in tables:
        skipped = table["score"].null_count
        texts += len(table) - skipped
        abstained += (
            sum(label in (None, rule.abstain_label) for label in table["label"].to_pylist())
            - skipped
        )
        yield table
    rule.warn_of_abstaining(abstained, texts)


def _tables(shared: tuple[Any, int], parts: Parts) -> Iterator[Any]:
    model, top = shared
    for part in in_slices(model, parts):
        if len(part.is_kept):
            yield _with_gaps(_answered(model, top, part.texts), part)


def _answered(model: Any, top: int, texts: Any) -> Any:
    classes, count = model.classes, len(texts)
    names = pa.array(classes.tolist())
    # Some models refuse an empty input, so one blank text is used to find the columns' types.
    labels, confidences = answers(model, texts if count else pa.array([""]))
    rows = np.arange(len(labels))
    if isinstance(labels, list):
        table = {"label": pa.array(labels, pa.list_(names.type))}
        chosen = np.zeros(len(labels), int) if confidences is None else confidences.argmax(axis=1)
    else:
        places = {label: at for at, label in enumerate(classes.tolist())}
        chosen = np.array([places.get(label, -1) for label in labels.tolist()])
        table = {"label": names.take(pa.array(chosen, mask=chosen < 0))}
        if isinstance(abstention := model.rule.abstain_label, type(names[0].as_py())):
            table["label"] = table["label"].fill_null(abstention)
    if confidences is None:
        return pa.table(table | {"score": pa.nulls(len(labels), pa.float64())}).slice(0, count)

    chosen = np.where(chosen < 0, confidences.argmax(axis=1), chosen)
    table["score"] = confidences[rows, chosen]
    if top > 1:
        others = -confidences
        # The chosen class ranks first, even if a threshold chose one that is not the most likely.
        others[rows, chosen] = -np.inf
        ranked = others.argsort(axis=1, kind="stable")
        for rank, columns in enumerate(ranked.T[1:top], 2):
            table[f"label_{rank}"] = names.take(columns)
            table[f"score_{rank}"] = confidences[rows, columns]
    return pa.table(table).slice(0, count)


def _with_gaps(table: Any, part: CheckedChunk) -> Any:
    """Add the ids, and an empty row for each record that was skipped."""
    if part.ids is not None:
        table = table.add_column(0, id_name(part.source, table.column_names), part.ids)
    if part.is_kept.all():
        return table
    return table.take(pa.array(part.is_kept.cumsum() - 1, mask=~part.is_kept))
