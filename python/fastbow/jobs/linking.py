"""`match` and `dedupe` for corpora: the table to write, and a sentence that sums it up."""

import warnings
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fastbow.core.types import Integers
from fastbow.corpus.cells import as_strings
from fastbow.corpus.loaded import LoadedCorpus, check_copy, copy_without
from fastbow.corpus.reading import Corpus
from fastbow.corpus.writing import with_results
from fastbow.display import counted
from fastbow.errors import Parameter, ParameterWarning
from fastbow.similarity.deduplication import Likeness, find_duplicates, fitted_rows, grouped_rows
from fastbow.similarity.matching import best_pairs


def match_corpora(
    left: Corpus, right: Corpus, by: Sequence[str], keep: Sequence[str], k: int, threshold: float
) -> tuple[pa.Table, str]:
    """Join two corpora that keep all their columns. ``keep`` limits the columns of the result."""
    sides = ours, theirs = LoadedCorpus(left), LoadedCorpus(right)
    for name in keep:
        # This refuses a column that neither side has.
        (theirs if theirs.column_names([name]) else ours).column_name(name)

    def keys(name: str) -> list[object]:
        """Keys are compared as text, since two files may hold one number in two ways."""
        columns = (as_strings(side.columns[side.column_name(name)]) for side in sides)
        return [cell or None for column in columns for cell in column.to_pylist()]

    def shown(side: LoadedCorpus) -> list[str]:
        wanted = side.column_names([*side.text_names, *by, *keep])
        return [name for name in side.columns if name in wanted or not keep]

    rows, found, scores = best_pairs(
        ours.texts, theirs.texts, {n: keys(n) for n in by}, k, threshold
    )
    columns = {name: ours.columns[name].take(rows) for name in shown(ours)}
    for name in (n for n in shown(theirs) if n not in map(theirs.column_name, by)):
        column = theirs.columns[name].take(pa.array(found, mask=found < 0))
        while name.casefold() in (*map(str.casefold, columns), "score"):
            name = f"{name}_right"
        columns[name] = column
    table = pa.table(with_results(columns, {"score": pa.array(scores, mask=found < 0)}))
    missed, records = (found < 0).sum(), counted(len(ours.texts), "record")
    return table, f"Nothing was found for {missed:,} of {records}." if missed else ""


def dedupe_corpus(
    corpus: Corpus,
    likeness: Likeness,
    against: Corpus | None,
    unique: str | None,
    shows_scores: bool,
    progress: bool,
    guards_formulas: bool,
) -> tuple[pa.Table, str]:
    """List the groups of duplicates, or the records that repeat one of ``against``.

    ``unique`` is a path to which the corpus is copied without its duplicates.
    """
    if unique is not None:
        check_copy(corpus, unique)
    records, others = LoadedCorpus(corpus), None if against is None else LoadedCorpus(against)
    kept, scores = find_duplicates(records.texts, others and others.texts, likeness, None, progress)
    rows: Integers
    if others:
        rows = repeats = np.flatnonzero(kept >= 0)
        before, after = {}, {"match": others.numbers[kept[rows]], "score": scores[rows]}
        summary = f"Found {counted(len(rows), 'record')} that the other data has too."
    else:
        (rows, groups), repeats = grouped_rows(kept), np.flatnonzero(kept != np.arange(len(kept)))
        before = {"group": groups + 1}
        after = {"keep": records.numbers[kept[rows]], "score": scores[rows]} if shows_scores else {}
        sizes = f"{counted(len(rows), 'record')} in {counted(len(rows) - len(repeats), 'group')}"
        summary = f"Found {sizes} of duplicates."
    if unique is not None:
        copy_without(records, repeats, unique, guards_formulas=guards_formulas)
    _warn_of_empty_rows(records.texts, likeness)
    return pa.table(records.described(rows, before, after, records.columns)), summary


def _warn_of_empty_rows(texts: pa.ChunkedArray, likeness: Likeness) -> None:
    rows = fitted_rows(likeness.vectorizer, texts)
    if count := len(texts) if rows is None else (np.diff(rows.indptr) == 0).sum():
        fault = f"{counted(count, 'record')} had no terms, and so matched nothing. "
        method = () if likeness.method == "cosine" else (Parameter("method", "cosine"), " with ")
        advice = "For short texts or symbols, pass ", *method, Parameter("analyzer", "char_wb"), "."
        warnings.warn(ParameterWarning(fault, *advice), stacklevel=3)
