"""A `SimilarityIndex` of a corpus. Users give ids and values as text, and count records from 1."""

import re
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from fastbow.corpus.cells import as_column, plain_column
from fastbow.corpus.formats.source import columns_named
from fastbow.corpus.loaded import LoadedCorpus
from fastbow.corpus.reading import Corpus, reopened
from fastbow.errors import Parameter, ParameterWarning
from fastbow.similarity.index import SimilarityIndex
from fastbow.similarity.indexed_texts import IndexedTexts
from fastbow.similarity.records import Id
from fastbow.sklearn_compat.fitted_state import state_of


def update_index(
    index: SimilarityIndex, corpus: Corpus | None, metadata: Sequence[str], remove: Sequence[str]
) -> None:
    """Take out the records that ``remove`` names, and then add those of the corpus."""
    state: IndexedTexts = state_of(index)
    if remove and state.has_ids:
        index.remove(_as_ids(state, remove))
    elif remove:
        positions = {str(position + 1): position for position in state.live_ids.tolist()}
        for number in (number for number in remove if number not in positions):
            raise ValueError(f"The index has no record {number}.")
        index.remove([positions[number] for number in remove])
    if corpus is None:
        return
    # Added records get the columns that the index has, without those being named again.
    names = dict.fromkeys(map(str, [*state.columns, *(_column(state, n) for n in metadata)]))
    records = LoadedCorpus(reopened(corpus, keep=tuple(names)) if names else corpus)
    ids = None if records.ids is None else _distinct_ids(records)
    ids = _as_ids(state, ids) if ids and state.segments else ids
    index.add(records.texts, ids=ids, metadata=_metadata(records, list(names)))
    if ids is None and records.corpus.skipped:
        advice = "the index numbers only the records that it has. To name them, pass "
        warnings.warn(ParameterWarning(advice, Parameter("id", ...), "."), stacklevel=2)


def _distinct_ids(records: LoadedCorpus) -> list[Id]:
    firsts: dict[Id, int] = {}
    for number, key in zip(records.numbers.tolist(), records.ids.to_pylist(), strict=True):
        if key in ("", None):
            raise ValueError(f"Record {number:,} has no id.")
        if isinstance(key, list | dict):
            raise ValueError(f"The id of record {number:,} is not one value, but {key!r:.60}.")
        if firsts.setdefault(key, number) != number:
            raise ValueError(f"Records {firsts[key]:,} and {number:,} have the same id, {key!r}.")
    return list(firsts)


def _as_ids(state: IndexedTexts, given: Sequence[Id]) -> list[Id]:
    """A CSV holds only text while an index may have numbers, and the other way round."""
    if state.live_ids.dtype != object:
        return [int(key) if re.fullmatch("0|-?[1-9][0-9]*", str(key)) else key for key in given]
    known = {str(key): key for key in state.live_ids.tolist()}
    return [known.get(str(key), str(key)) for key in given]


def _metadata(records: LoadedCorpus, names: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    return {name: plain_column(records.columns[records.column_name(name)]) for name in names}


def _column(state: IndexedTexts, wanted: str) -> Hashable:
    """The index's column that a user's name stands for, as in a file. Any other name stays."""
    places = columns_named(wanted, list(map(str, state.columns)))
    return state.columns[places[0]] if places else wanted


@dataclass(frozen=True)
class Search:
    """What to find, and what to show of each match."""

    queries: Sequence[str]
    query_ids: pa.ChunkedArray | None
    top: int
    threshold: float | None
    #: Pairs of a column and a value. Several values for one column are alternatives.
    where: Sequence[tuple[str, str]]
    #: The columns to show. None shows all.
    keep: Sequence[str] | None
    shows_unmatched: bool


def read_queries(
    corpus: Corpus, id: str | None, usual_id: str | None
) -> tuple[list[str], pa.ChunkedArray | None]:
    """The texts of a corpus that keeps all its columns, and its ids if it has any."""
    records = LoadedCorpus(corpus, may_be_empty=True)
    usual = (n for n in ("id", "query_id", usual_id) if n and columns_named(n, [*records.columns]))
    name = id or next(usual, None)
    return records.texts.to_pylist(), records.columns[records.column_name(name)] if name else None


def search(index: SimilarityIndex, corpus: Corpus | None, wanted: Search) -> tuple[pa.Table, str]:
    """The matches of each query, and a sentence about the queries that have none.

    The index is first fitted on any corpus, and a match then shows its number, id and text.
    Otherwise a match shows its id or its number, and its metadata.
    """
    filtered = list(dict(wanted.where))
    if corpus is not None:
        keep = wanted.keep is None or (*wanted.keep, *filtered)
        records = LoadedCorpus(reopened(corpus, keep=keep) if filtered else corpus)
        index.fit(records.texts, metadata=_metadata(records, filtered))
    state: IndexedTexts = state_of(index)
    where = _filters(state, wanted.where)
    found, scores = index.search(wanted.queries, wanted.top, wanted.threshold, where=where or None)

    # Each match gets a row. A query with none may get a row of nulls.
    counts = np.array([len(ids) for ids in found], int)
    owners = np.arange(len(counts)).repeat(np.maximum(counts, int(wanted.shows_unmatched)))
    is_match = counts[owners] > 0
    places = pa.array(is_match.cumsum() - 1, mask=~is_match)
    before = {
        "query": pa.array(wanted.queries, pa.large_string()).take(owners),
        "rank": pa.array(np.arange(len(owners)) - owners.searchsorted(owners) + 1, mask=~is_match),
        "score": pa.array(np.concatenate([np.zeros(0), *scores])).take(places),
    }
    after = {} if wanted.query_ids is None else {"query_id": wanted.query_ids.take(owners)}
    ids = [key for ids in found for key in ids.tolist()]
    if corpus is None:
        own = _indexed_cells(state, ids, wanted.keep or (), [*before, *after])
        columns = before | {name: as_column(own[name]).take(places) for name in own} | after
    else:
        kept = records.columns if wanted.keep is None else records.column_names(wanted.keep)
        columns = records.described(pa.array(ids, pa.int64()).take(places), before, after, kept)
    missed = (counts == 0).sum()
    summary = f"Nothing was found for {missed:,} of {len(counts):,} queries."
    return pa.table(columns), summary if missed else ""


def _indexed_cells(
    state: IndexedTexts, ids: list[Id], keep: Sequence[str], taken: Sequence[str]
) -> dict[str, list[Hashable]]:
    """The ids or the numbers of matches, and their metadata under names that are not ``taken``."""
    state.require_columns(names := dict.fromkeys(_column(state, n) for n in keep) or state.columns)
    cells: dict[str, list[Hashable]]
    cells = {"id": list(ids)} if state.has_ids else {"record": [int(at) + 1 for at in ids]}
    for name in names:
        shown = str(name)
        while shown in (*taken, *cells):
            shown = f"{shown}_metadata"
        rows = np.array([state.records.rows[key] for key in ids], int)
        cells[shown] = state.records.column(name).cells(rows)
    return cells


def _filters(
    state: IndexedTexts, pairs: Sequence[tuple[str, str]]
) -> dict[Hashable, list[Hashable]]:
    """For each column, its values that are written as one of the given texts."""
    where: dict[Hashable, list[Hashable]] = {}
    for typed, text in pairs:
        state.require_columns([name := _column(state, typed)])
        values = [v for v in state.records.column(name).values if _is_written_as(v, text)]
        if not values:
            warnings.warn(f"no record has {text!r} in {name!r}.", stacklevel=3)
        where.setdefault(name, []).extend(values)
    return where


def _is_written_as(value: object, text: str) -> bool:
    if value is None or isinstance(value, bool):
        return text.lower() == ("" if value is None else str(value).lower())
    if isinstance(value, int | float):
        is_number = re.fullmatch(r"-?[0-9]{1,99}(\.[0-9]*)?", text)
        return text == str(value) or bool(is_number and Decimal(text) == Decimal(str(value)))
    if re.match(r"[0-9]{4}-[0-9-]{5} ", text):
        return value in (text, text.replace(" ", "T").removesuffix("T00:00:00"))
    return value == text
