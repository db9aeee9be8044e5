"""A model's labels and confidences for each record of a corpus, whatever kind of model it is."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastbow.core.types import Documents, Floats
from fastbow.corpus.reading import Corpus, sources_of
from fastbow.corpus.writing import (
    TableWriter,
    joined_tables,
    record_rows,
    with_results,
)
from fastbow.errors import Parameter, ParameterError
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.storage.locations import StrPath
from fastbow.text_model.composite_features import EstimatorFeatures
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.model import Answers, TextModel

if TYPE_CHECKING:
    from dask.typing import DaskCollection
    from distributed import Client
    from sklearn.base import BaseEstimator
if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_MOST_ROWS = 1 << 16


def predict(
    model: "BaseEstimator",
    data: "Corpus | DaskCollection",
    output: StrPath | None = None,
    *,
    top: int = 1,
    client: "Client | None" = None,
    progress: bool = False,
    formula_guard: bool = True,
) -> pa.Table | None:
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
    # Predicting needs no labels, so a fault in them must not stop it.
    job = Job(data, None, client, progress, lambda source: source.with_options(label=False))
    if not isinstance(top, Integral) or top < 1:
        raise ParameterError(Parameter("top"), f" must be an integer of at least 1, not {top!r}.")
    tables = _all_tables(job, as_text_model(model), top)
    if output is None:
        return joined_tables(tables)
    copies = any(source.options.keep for source in sources_of(job.corpus))
    writer = TableWriter(output, job.corpus, guards_formulas=formula_guard, copies_cells=copies)
    # If writing fails, this stops the threads that read ahead.
    with closing(tables):
        writer.write_all(tables)
    return None


def _all_tables(job: Job, model: TextModel, top: int) -> Generator[pa.Table]:
    """Yield the tables to write. With no records there is an empty one, to give the header."""
    table, rule, abstained, texts = None, model.rule, 0, 0
    for table, labels in job.results("Predicting", _tables, (model, top)):
        if rule.min_confidence is not None:
            texts += len(labels)
            abstained += sum(label in (None, rule.abstain_label) for label in labels.to_pylist())
        yield table
    if table is None:
        sources = sources_of(job.corpus)[:1]
        copied = {name: pa.nulls(0, kind) for s in sources for name, kind, _ in s.output_columns}
        yield pa.table(with_results(copied, _answered(model, top, pa.array([], pa.string()))))
    rule.warn_of_abstaining(abstained, texts)


def _tables(shared: tuple[TextModel, int], parts: Parts) -> Iterator[tuple[pa.Table, pa.Array]]:
    """Yield each table to write, and the labels that were predicted for it."""
    model, top = shared
    for part in in_slices(model, parts):
        if not len(part.is_kept):
            continue
        results = _answered(model, top, part.texts)
        yield record_rows(part, results), results["label"]


def _answered(model: TextModel, top: int, texts: pa.Array) -> dict[str, pa.Array]:
    """Return the columns of labels and scores."""
    if not len(texts):
        # Some models refuse an empty input, so one blank text is used to find the columns' types.
        return {name: column[:0] for name, column in _answered(model, top, pa.array([""])).items()}
    labels, confidences = answers(model, texts)
    names, rows = pa.array(classes := model.classes.tolist()), np.arange(len(texts))
    if isinstance(labels, list):
        columns, chosen = {"label": pa.array(labels, pa.list_(names.type))}, np.full(len(rows), -1)
    else:
        places = {label: at for at, label in enumerate(classes)}
        chosen = np.array([places.get(label, -1) for label in labels.tolist()])
        columns = {"label": names.take(pa.array(chosen, mask=chosen < 0))}
        if isinstance(abstention := model.rule.abstain_label, type(names[0].as_py())):
            columns["label"] = columns["label"].fill_null(abstention)
    if confidences is None:
        return columns | {"score": pa.nulls(len(rows), pa.float64())}

    chosen = np.where(chosen < 0, confidences.argmax(axis=1), chosen)
    columns["score"] = pa.array(confidences[rows, chosen])
    if top > 1:
        others = -confidences
        # The chosen class ranks first, even if a threshold chose one that is not the most likely.
        others[rows, chosen] = -np.inf
        for rank, ranked in enumerate(others.argsort(axis=1, kind="stable").T[1:top], 2):
            columns[f"label_{rank}"] = names.take(ranked)
            columns[f"score_{rank}"] = pa.array(confidences[rows, ranked])
    return columns


class _Unchanged:
    """Stands for the vectorizer of an estimator that takes the texts themselves."""

    def transform(self, documents: Documents) -> Documents:
        return documents


def as_text_model(model: "BaseEstimator | TextModel") -> TextModel:
    """The model without its shells, which workers do not need."""
    if isinstance(model, TextModel):
        return replace(model, shells=None, counts=None)
    # This import loads scikit-learn, which a model that is already a value does not need.
    from fastbow.classifiers.text import TextClassifier, text_model

    if not hasattr(model, "predict"):
        raise ValueError(f"The model is a {type(model).__name__}, which does not predict labels.")
    if not hasattr(model, "classes_"):
        raise ValueError(f"This {type(model).__name__} is not fitted yet.")
    if isinstance(model, TextClassifier):
        return as_text_model(text_model(model))
    rule = DecisionRule(abstain_label=getattr(model, "abstain_label", None))
    return TextModel(EstimatorFeatures(_Unchanged()), np.asarray(model.classes_), rule, None, model)


def abstaining(model: "BaseEstimator | TextModel", min_confidence: float | None) -> TextModel:
    """The model with another ``min_confidence``, if one is given."""
    model = as_text_model(model)
    if min_confidence is None:
        return model
    if model.rule.is_multilabel or not model.has_confidences:
        cause = "is multilabel" if model.rule.is_multilabel else "has no confidences"
        raise ParameterError(
            f"This model {cause} and does not abstain, so leave ",
            Parameter("min_confidence"),
            " out.",
        )
    return model.with_rule(min_confidence=min_confidence)


def answers(model: TextModel, texts: Documents) -> tuple[Answers, Floats | None]:
    """Each text's label or list of them and, if the model has any, its confidence in each class."""
    labels, confidences = (
        model.answers(texts) if model.has_confidences else (model.labels(texts), None)
    )
    if isinstance(labels, np.ndarray) and labels.ndim == 2:
        labels = [model.classes[row > 0].tolist() for row in labels]
    return labels, confidences


def in_slices(model: TextModel, parts: Parts) -> Parts:
    """Parts short enough that a score for each class takes little memory."""
    length = min(model.texts_at_once, _MOST_ROWS)
    for part in parts:
        starts = range(0, len(part), length)
        yield from (
            (part.select(slice(at, at + length)) for at in starts) if len(starts) > 1 else [part]
        )
