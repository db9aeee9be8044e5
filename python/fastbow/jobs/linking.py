"""`match` and `dedupe` for corpora: the table to write, and a sentence that sums it up."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow.core.types import Integers
from fastbow.corpus.cells import as_strings
from fastbow.corpus.formats.source import columns_named
from fastbow.corpus.loaded import LoadedCorpus, check_copy, copy_without
from fastbow.corpus.reading import Corpus, reopened, sources_of
from fastbow.corpus.writing import with_results
from fastbow.display import counted
from fastbow.similarity.matching import Compared, Keys, best_pairs

if TYPE_CHECKING:
    from fastbow.similarity.deduplication import Likeness

_WHOLE = r"^(-?[0-9]+)\.0+$"


def _compared(sides: Sequence[LoadedCorpus], by: Sequence[str]) -> Compared:
    """Keys are compared as text, since a CSV has no types."""

    def cells(side: LoadedCorpus, name: str) -> pa.ChunkedArray:
        return as_strings(side.columns[side.column_name(name)]).fill_null("")

    def key(side: LoadedCorpus, name: str) -> list[str]:
        # pandas writes 1999 as 1999.0 if its column has a blank.
        return list(pc.replace_substring_regex(cells(side, name), _WHOLE, r"\1").to_pylist())

    keys: Keys = {n: [cell or None for side in sides for cell in key(side, n)] for n in by}
    apart = [[cells(side, name) for name in _several(side.corpus)] for side in sides]
    return Compared.of([own or [side.texts] for own, side in zip(apart, sides, strict=True)], keys)


def _several(corpus: Corpus) -> list[str]:
    """The names of the text columns, if there is more than one."""
    source = sources_of(corpus)[0]
    names = [source.names[at].strip() for at in source.places("text")]
    return names if len(names) > 1 else []


def _with_nested(corpus: Corpus, by: Sequence[str]) -> Corpus:
    """Keeping all the columns leaves out nested ones, which may be compared."""
    source = sources_of(corpus)[0]
    kept = [name for name, *_ in source.output_columns]
    nested = [n for n in (*_several(corpus), *by) if "." in n and not columns_named(n, kept)]
    return reopened(corpus, keep=(*kept, *nested)) if nested else corpus


def match_corpora(
    left: Corpus,
    right: Corpus,
    by: Sequence[str],
    keep: Sequence[str],
    limits: tuple[int, float, bool],
) -> tuple[pa.Table, str]:
    """Join two corpora that keep all their columns. ``keep`` limits the columns of the result."""
    sides = ours, theirs = [LoadedCorpus(_with_nested(side, by)) for side in (left, right)]
    for name in keep:
        # This refuses a column that neither side has.
        (theirs if theirs.column_names([name]) else ours).column_name(name)

    def shown(side: LoadedCorpus) -> list[str]:
        wanted = side.column_names([*side.text_names, *by, *keep])
        return [name for name in side.columns if name in wanted or not keep]

    rows, found, scores = best_pairs(_compared(sides, by), *limits)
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
    by: Sequence[str],
    likeness: "Likeness",
    against: Corpus | None,
    unique: str | None,
    shows_scores: bool,
    progress: bool,
    guards_formulas: bool,
) -> tuple[pa.Table, str]:
    """List the groups of duplicates, or the records that repeat one of ``against``.

    ``unique`` is a path to which the corpus is copied without its duplicates.
    """
    # It imports scikit-learn, which `match_corpora` has no need of.
    from fastbow.similarity.deduplication import find_duplicates, grouped_rows

    if unique is not None:
        check_copy(corpus, unique)
    shown = [name for name, *_ in sources_of(corpus)[0].output_columns]
    sides = [
        LoadedCorpus(
            reopened(side, keep=(*own, *more)) if (more := [*_several(side), *by]) else side
        )
        for side, own in [(against, []), (corpus, shown)]
        if side is not None
    ]
    records, others = sides[-1], None if against is None else sides[0]
    kept, scores = find_duplicates(_compared(sides, by), bool(others), likeness, None, progress)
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
    return pa.table(records.described(rows, before, after, shown)), summary
