"""Finding the records whose labels are likely wrong. `training` judges, and this reports."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow.analysis.containers import require_ordered
from fastbow.analysis.frames import as_frame, stacked_texts
from fastbow.analysis.text_columns import refuse_weights
from fastbow.core.types import Documents, Integers, Label, LabelsLike
from fastbow.corpus.chunks import NO_RECORDS, CheckedChunk, joined_label_columns, texts_of
from fastbow.corpus.formats.source import Source, listed
from fastbow.corpus.loaded import LoadedCorpus
from fastbow.corpus.reading import Corpus, sources_of
from fastbow.corpus.writing import Columns, TableWriter
from fastbow.display import Displayed, Table, counted, printable
from fastbow.errors import Parameter, ParameterError
from fastbow.jobs.job import Job
from fastbow.metrics.evaluation import Confusion
from fastbow.sklearn_compat.labels import read_targets, require_one_each
from fastbow.storage.locations import StrPath
from fastbow.text_model.calibration import logistic
from fastbow.training.cross_checking import FEWEST_IN_CLASS, CrossCheck, cross_check
from fastbow.training.split import Groups, Survey, signatures

if TYPE_CHECKING:
    from dask.typing import DaskCollection

_FEWEST_SUSPECTS = 20
_MOST_SHOWN = 10
_LABELS = Parameter("labels", ...)
_MULTILABEL = (
    "An audit takes one label for each record, but some have several or none. To check one label, "
    "give it a column of its own that says yes or no."
)


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Displayed):
    """What :func:`fastbow.corpus.audit` found. It prints as a summary.

    >>> from fastbow import corpus
    >>> found = corpus.audit(corpus.read("examples/reviews.csv"))
    >>> found.records, found.checked, found.copies.num_rows
    (120, 120, 0)
    """

    #: The records whose labels are most likely wrong, from the likeliest down.
    suspects: pa.Table
    #: The records in each ``group`` of copies and near-copies whose labels differ.
    copies: pa.Table
    #: How often the models preferred each other class to each given one, commonest first.
    confusions: list[Confusion]
    #: The number of records that were read, and of those whose labels could be judged.
    records: int
    checked: int
    #: An estimate of how many of the checked labels are wrong, and a 95% interval for it.
    wrong: int
    interval: tuple[int, int]
    #: The classes that have too few texts to be checked, with their numbers of records.
    small_classes: dict[Label, int]
    #: The number of groups in ``copies``, and a row to show for each of the first few.
    _groups: tuple[int, list[tuple[str, str, str]]]

    def _blocks(self) -> Iterator[str | Table]:
        (low, high), disputed = self.interval, sum(each.documents for each in self.confusions)
        yield (
            f"About {self.wrong:,} of {counted(self.checked, 'label')} "
            f"({self.wrong / self.checked:.1%}) seem wrong, with a 95% interval of {low:,} to "
            f"{high:,}. Held-out models prefer another label for {disputed:,} "
            f"({disputed / self.checked:.1%}), which includes their own mistakes."
        )
        if in_small := sum(self.small_classes.values()):
            yield (
                f"Not checked: {counted(in_small, 'record')} in classes of under "
                f"{FEWEST_IN_CLASS} distinct texts. Look for misspelt labels among them: "
                f"{listed(list(map(str, self.small_classes)))}."
            )
        if unknown := self.records - self.checked - in_small:
            yield f"Not checked: {counted(unknown, 'record')} with no term that other texts have."
        if self.confusions:
            yield "The classes most often confused:"
            rows = [(*each[:2], f"{each.documents:,}") for each in self.confusions[:_MOST_SHOWN]]
            yield Table(("label", "suggested", "records"), rows, "llr")
        if not (groups := self._groups[0]):
            yield "No copies have different labels."
            return
        sizes = f"{counted(len(self.copies), 'record')} in {counted(groups, 'group')}"
        yield f"Copies with different labels: {sizes}."
        yield Table(("records", "labels", "text"), self._groups[1], "lll")


@dataclass(frozen=True)
class _Records:
    texts: pa.ChunkedArray
    labels: pa.Array
    #: Each record's number, which counts the skipped ones too.
    numbers: Integers
    #: Gives the table of some rows, with results before and after the columns that name them.
    table: Callable[[Integers, Columns, Columns], pa.Table]


def audit(
    data: "Corpus | DaskCollection | Documents",
    output: StrPath | None = None,
    *,
    labels: "DaskCollection | LabelsLike | str | None" = None,
    top: int | None = None,
    text_columns: Label | Sequence[Label] = None,
    progress: bool = False,
    formula_guard: bool = True,
) -> Audit:
    """Rank the records by how likely their label is wrong.

    Each record is judged by models that saw neither it nor its copies. All the texts are held in
    memory. The same records always give the same result.

    Parameters
    ----------
    data : corpus, table, list of texts, Dask bag or column of a Dask dataframe
        A table is a pandas, polars or pyarrow one, or a dict of columns.
    output : path, default=None
        A file to write the suspects to, as in :func:`predict`.
    labels : list, Dask bag or column, or column name, default=None
        One for each text, unless ``data`` is a corpus. ``None`` is a table's column "label".
    top : int, default=None
        How many records to list. ``None`` is as many as seem wrong, and at least 20.
    text_columns : column name, or list of them, default=None
        The columns of a table to read as one text. ``None`` is the column "text".
    progress : bool, default=False
    formula_guard : bool, default=True
        As in :func:`predict`.

    Returns
    -------
    Audit
        Its ``suspects`` are a pyarrow table of the ``record``, counted from 1, any id, the given
        ``label``, the ``suggested`` one, the chance that the given one is wrong as ``score``, the
        ``words`` that speak for the suggestion, and the ``text``.

    Examples
    --------
    >>> from fastbow import corpus
    >>> reviews = corpus.read("examples/reviews.csv")
    >>> texts, labels = list(reviews), reviews.labels()
    >>> labels[0] = "negative"
    >>> found = corpus.audit(texts, labels=labels, top=1)
    >>> found.suspects.select(["record", "label", "suggested"]).to_pylist()
    [{'record': 1, 'label': 'negative', 'suggested': 'positive'}]
    """
    if top is not None and (not isinstance(top, Integral) or top < 1):
        raise ParameterError(Parameter("top"), f" must be an integer of at least 1, not {top!r}.")
    if not isinstance(output, str | None) and not hasattr(output, "__fspath__"):
        raise ParameterError("The second argument is a file to write. Pass ", _LABELS, " by name.")
    corpus, writer = data if isinstance(data, Corpus) else Corpus([]), None
    if output is not None:
        keeps = any(source.options.keep for source in sources_of(corpus))
        writer = TableWriter(output, corpus, guards_formulas=formula_guard, copies_cells=keeps)
    refuse_weights(text_columns)
    found = _audited(_records_of(data, labels, text_columns, progress), top, progress)
    if writer:
        writer.write(found.suspects)
    return found


def _records_of(data: Any, labels: Any, text_columns: object, progress: bool) -> _Records:
    if not (isinstance(data, Corpus) or hasattr(data, "__dask_graph__")):
        return _in_memory(data, labels, text_columns)
    if text_columns is not None:
        advice = " is for tables in memory. Name a file's columns in corpus.read."
        raise ParameterError(Parameter("text_columns"), advice)
    return Job(data, labels, None, progress).with_classes(_read)


def _read(job: Job) -> _Records:
    parts = list(job.parts("Reading"))
    if not (filled := [part for part in parts if len(part)]):
        raise ValueError(NO_RECORDS)
    labels = joined_label_columns([part.labels for part in filled])
    if pa.types.is_list(labels.type):
        if (np.asarray(pc.list_value_length(labels)) != 1).any():
            raise ValueError(_MULTILABEL)
        labels = labels.flatten()
    if job.collections:
        return _numbered(texts_of(filled), labels)
    loaded = LoadedCorpus(job.corpus, parts)

    def table(rows: Integers, before: Columns, after: Columns) -> pa.Table:
        after = {**_places_in_files(filled, rows), **after}
        if "label" in loaded.columns and _is_kept_label(filled[0].source):
            del after["label"]
        columns = loaded.described(rows, before, after, loaded.columns)
        if "text" in columns and "text" not in loaded.columns:
            columns["text"] = columns.pop("text")
        return pa.table(columns)

    return _Records(loaded.texts, labels, loaded.numbers, table)


def _is_kept_label(source: Source) -> bool:
    return [source.names[at].strip() for at in source.places("label")] == ["label"]


def _places_in_files(parts: Sequence[CheckedChunk], rows: Integers) -> Columns:
    """Where those rows came from, unless there is one file or they have ids to tell."""
    if len({part.name for part in parts}) < 2 or all(part.ids is not None for part in parts):
        return {}
    owners = np.cumsum([len(part) for part in parts]).searchsorted(rows, "right")
    numbers = np.concatenate([part.first + 1 + np.flatnonzero(part.is_kept) for part in parts])
    names = pa.array([part.name for part in parts])
    return {"file": names.take(owners), "record_in_file": pa.array(numbers[rows])}


def _in_memory(data: Documents, labels: LabelsLike | None, text_columns: object) -> _Records:
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise ValueError(f"To audit a file, pass corpus.read({str(data)!r}).")
    if not hasattr(data, "keys"):
        require_ordered(data, "data")
    frame = as_frame(data, "data")
    if labels is None and frame.is_list:
        raise ParameterError("A list of texts needs ", _LABELS, ".")
    if labels is None or isinstance(labels, str):
        labels = frame.cells(labels or "label")
    texts = stacked_texts([frame.texts("text" if text_columns is None else text_columns)])
    values = (targets := read_targets(labels)).values
    if targets.is_multilabel:
        if (values.sum(axis=1) != 1).any():
            raise ValueError(_MULTILABEL)
        values = values.argmax(axis=1)
        values = values if targets.names is None else targets.names[values]
    require_one_each(len(texts), len(values))
    column = pa.array(values)
    if column.type == pa.string():
        row = pc.index(pc.utf8_trim_whitespace(column), "").as_py()
        if row >= 0:
            raise ValueError(f"The label in row {row} is blank. Fill it in, or drop the row.")
    return _numbered(texts, column)


def _numbered(texts: pa.ChunkedArray, labels: pa.Array) -> _Records:
    def table(rows: Integers, before: Columns, after: Columns) -> pa.Table:
        return pa.table({**before, "record": rows + 1, **after, "text": texts.take(rows)})

    return _Records(texts, labels, np.arange(len(texts)) + 1, table)


def _audited(records: _Records, top: int | None, progress: bool) -> Audit:
    texts, labels = records.texts, records.labels
    classes = (distinct := labels.unique()).take(pc.sort_indices(distinct))
    given, names = np.asarray(pc.index_in(labels, classes)).astype(np.intp), classes.to_pylist()
    survey = Survey(signatures(texts), given, names, len(texts), texts.nbytes)
    check = cross_check(texts, survey, groups := Groups.of(survey), progress)

    checked = int((check.best >= 0).sum())
    wrong, low, high = (round(s * checked) for s in (check.wrong.rate, *check.wrong.interval))
    # NaN sorts last.
    rows = np.argsort(-check.doubts, kind="stable")[: top or max(wrong, _FEWEST_SUSPECTS)]
    is_unchecked = check.rivals[rows] < 0
    results = {
        "label": labels.take(rows),
        "suggested": classes.take(pa.array(check.rivals[rows], mask=is_unchecked)),
        "score": pa.array(logistic(check.doubts[rows]), mask=is_unchecked),
        "words": check.words_for_rivals(rows),
    }
    copies, numbers = _disagreeing_copies(texts, groups, given)
    of_copies = {"group": pa.array(numbers + 1)}, {"label": labels.take(copies)}
    sizes = zip(names, np.bincount(given).tolist(), strict=True)
    return Audit(
        suspects=records.table(rows, {}, results),
        copies=records.table(copies, *of_copies),
        confusions=_confusions(check, given, names),
        records=len(texts),
        checked=checked,
        wrong=wrong,
        interval=(low, high),
        small_classes=dict(compress(sizes, check.is_small)),
        _groups=_first_groups(records, copies, numbers),
    )


def _confusions(check: CrossCheck, given: Integers, names: list[Label]) -> list[Confusion]:
    is_disputed = (check.best >= 0) & (check.best != given)
    pairs, counts = np.unique((given * len(names) + check.best)[is_disputed], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    found = np.column_stack([*np.divmod(pairs, len(names)), counts])[order].tolist()
    return [Confusion(names[label], names[best], count) for label, best, count in found]


def _disagreeing_copies(
    texts: pa.ChunkedArray, groups: Groups, given: Integers
) -> tuple[Integers, Integers]:
    """The rows of the groups that have several labels, and those groups' numbers from 0."""
    any_label, is_mixed = np.zeros(len(groups.keys), int), np.zeros(len(groups.keys), bool)
    any_label[groups.places] = given
    is_mixed[groups.places[given != any_label[groups.places]]] = True
    rows = np.flatnonzero(is_mixed[groups.places])
    # Blank texts are alike, but that says nothing of their labels.
    rows = rows[np.asarray(pc.not_equal(pc.utf8_trim_whitespace(texts.take(rows)), ""))]
    _, firsts, places = np.unique(groups.places[rows], return_index=True, return_inverse=True)
    numbers = np.unique(firsts[places], return_inverse=True)[1]
    order = np.argsort(numbers, kind="stable")
    return rows[order], numbers[order]


def _first_groups(
    records: _Records, rows: Integers, numbers: Integers
) -> tuple[int, list[tuple[str, str, str]]]:
    count, shown = int(numbers.max(initial=-1)) + 1, []
    for own in (rows[numbers == number] for number in range(min(count, _MOST_SHOWN))):
        cells = records.numbers[own[:20]].tolist(), records.labels.take(own).unique().to_pylist()
        places, labels = (printable(", ".join(map(str, cell)), 50) for cell in cells)
        shown.append((places, labels, printable(records.texts[own[0]].as_py(), 50)))
    return count, shown
