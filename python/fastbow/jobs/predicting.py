"""A row of answers for each record of a corpus."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from fastbow.corpus.chunks import CheckedChunk
from fastbow.corpus.formats.source import Source
from fastbow.corpus.reading import sources_of
from fastbow.corpus.writing import (
    TableWriter,
    id_name,
    shows_id,
    with_results,
    without_mixed_columns,
)
from fastbow.jobs.answers import answers, as_text_model, in_slices
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.storage.locations import StrPath
from fastbow.text_model.decision_rule import DecisionRule


def predict(
    model: Any,
    data: Any,
    output: StrPath | None = None,
    *,
    top: int = 1,
    client: Any = None,
    progress: bool = False,
    formula_guard: bool = True,
) -> Any:
    """Give each record, in order, a row with its ``label`` and the ``score`` of that label.

    The rows go to the file ``output``, in the format of its extension, or else are returned as a
    pyarrow table. With ``top``, the next best follow as ``label_2``, ``score_2`` and so on.
    The columns that the corpus was told to ``keep`` come first. A bad record that is skipped has
    an empty row. With ``formula_guard``, a cell of a CSV that a spreadsheet would run gets a ``'``
    in front. The other parameters are as in :func:`train`.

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
    sources = sources_of(job.corpus)
    results = _at_least_one(job.results("Predicting", _tables, (model, top)), model, top, sources)
    tables = _counting_abstentions(results, model.rule)
    if output is None:
        return pa.concat_tables(map(without_mixed_columns, tables), promote_options="permissive")
    copies = any(source.options.keep for source in sources)
    writer = TableWriter(output, job.corpus, guards_formulas=formula_guard, copies_cells=copies)
    return writer.write_all(tables)


def _without_labels(source: Source) -> Source:
    """Predicting needs no labels, so a fault in them must not stop it."""
    return source.with_options(label=False)


def _at_least_one(
    results: Iterator[tuple[Any, Any]], model: Any, top: int, sources: list[Source]
) -> Iterator[tuple[Any, Any]]:
    """Yield an empty table if there is no other, so that the output still has a header."""
    if (first := next(results, None)) is None:
        found = _answered(model, top, pa.array([], pa.string()))
        copied = {n: pa.nulls(0, kind) for s in sources[:1] for n, kind, _ in s.output_columns}
        first = pa.table(with_results(copied, _columns_of(found))), found["label"]
    yield first
    yield from results


def _counting_abstentions(results: Iterator[tuple[Any, Any]], rule: DecisionRule) -> Iterator[Any]:
    abstained = texts = 0
    for table, labels in results:
        if rule.min_confidence is not None:
            texts += len(labels)
            abstained += sum(label in (None, rule.abstain_label) for label in labels.to_pylist())
        yield table
    if rule.min_confidence is not None:
        rule.warn_of_abstaining(abstained, texts)


def _tables(shared: tuple[Any, int], parts: Parts) -> Iterator[tuple[Any, Any]]:
    """Each table to write, and the labels that were predicted for it."""
    model, top = shared
    for part in in_slices(model, parts):
        if len(part.is_kept):
            found = _answered(model, top, part.texts)
            yield _with_gaps(found, part), found["label"]


def _columns_of(table: Any) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))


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
    """Add the ids and the kept columns, and an empty row for each record that was skipped."""
    columns, copied = _columns_of(table), part.copied
    if part.ids is not None and shows_id(part.source):
        name = next(reversed(with_results(copied, {id_name(part.source, columns): None})))
        copied = {name: part.ids} | copied
    table = pa.table(with_results(copied, columns))
    if part.is_kept.all():
        return table
    return table.take(pa.array(part.is_kept.cumsum() - 1, mask=~part.is_kept))
